/* A log's segment files, in any format, and reporting their damage as a range of entries. */
#ifndef SLRU_STORE_SEGMENT_H
#define SLRU_STORE_SEGMENT_H

#include "store/storage.h"

#define SLRU_NO_SEGMENT UINT64_MAX

/* Opens a segment's file. A missing one is SLRU_ECORRUPT, with ENOENT and its range of entries. */
int slru_segment_open(slru_store *store, slru_file *file, uint64_t segment, slru_io_mode mode,
                      slru_error *error);

/* Whether the segment must already exist, because it has a live page before `end_page`. */
bool slru_segment_is_due(const slru_store *store, uint64_t segment, uint64_t end_page);

/* Fails with SLRU_ECORRUPT unless the file is long enough for its pages before `end_page`. */
int slru_segment_check_length(slru_store *store, uint64_t segment, uint64_t end_page,
                              slru_error *error);

/* Does the work of slru_store_read. */
int slru_segment_read(slru_store *store, const slru_wanted *wanted, bool kept_open,
                      slru_error *error);

/* Opens the segment of `page`, which is not dead, for writing. Creates it unless it is due. */
int slru_segment_open_to_write(slru_store *store, slru_file *file, uint64_t page,
                               slru_error *error);

/* Writes a page as it is to be stored, and closes the file. The caller sees to its sync. */
int slru_segment_put(slru_store *store, slru_file *file, uint64_t page, const void *stored,
                     slru_error *error);

/* Encodes a page and writes it, and leaves its sync to the next checkpoint. */
int slru_segment_write(slru_store *store, uint64_t page, uint64_t generation, const void *data,
                       slru_error *error);

/*
 * For a checkpoint up to `end_page`: syncs the segments that slru_segment_write has written, but
 * for `synced`, which the caller has synced since it wrote the checkpoint's pages.
 */
int slru_segments_sync(slru_store *store, uint64_t end_page, uint64_t synced, slru_error *error);

/* Syncs a segment's open file and closes it. */
int slru_segment_sync(slru_store *store, slru_file *file, uint64_t segment, slru_sync_manner manner,
                      slru_error *error);

/* The oldest live segment that can have writes which are neither synced nor in the journal. */
uint64_t slru_segments_first_suspect(const slru_store *store);

/* Shortens the segment of `end_page` to the pages before it. */
int slru_segment_shorten(slru_store *store, uint64_t end_page, slru_error *error);

/* Removes the files of segments [first, end), the oldest first, and syncs the directory. */
int slru_segments_remove(slru_store *store, uint64_t first, uint64_t end, slru_error *error);

/* How many bytes at the start of a page hold only entries below the horizon. */
uint32_t slru_segment_truncated_bytes(const slru_store *store, uint64_t page);

typedef enum slru_fault {
    SLRU_FAULT_CHECKSUM,
    SLRU_FAULT_OUTDATED,
    SLRU_FAULT_UNREADABLE, /* SLRU_EIO, like the next; the others are SLRU_ECORRUPT */
    SLRU_FAULT_DROPPED,
    SLRU_FAULT_MISSING, /* from here on, all is lost up to the end of the segment or of the log */
    SLRU_FAULT_CUT_SHORT,
    SLRU_FAULT_CUT_IN_PAGE
} slru_fault;

/* Fails, since the bytes [from, to) of a page, which begin at `file_offset`, cannot be read. */
int slru_segment_fail(const slru_store *store, slru_fault fault, uint64_t page, uint32_t from,
                      uint32_t to, uint64_t file_offset, slru_error *error);

#endif
