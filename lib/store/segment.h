/* A log's segment files: opening and writing them, and reporting damage as a range of entries. */
#ifndef SLRU_STORE_SEGMENT_H
#define SLRU_STORE_SEGMENT_H

#include "store/store.h"

/*
 * Fails with SLRU_ECORRUPT unless the segment's file is long enough for its pages before
 * `end_page`.
 */
int slru_store_check_length(slru_store *store, uint64_t segment, uint64_t end_page,
                            slru_error *error);

/* Opens a segment's file. A missing one is SLRU_ECORRUPT, with ENOENT and its range of entries. */
int slru_store_open_segment(slru_store *store, slru_file *file, uint64_t segment, slru_io_mode mode,
                            slru_error *error);

/* Whether the segment must already exist, because it has a live page before `end_page`. */
bool slru_store_segment_is_due(const slru_store *store, uint64_t segment, uint64_t end_page);

/* Opens the segment of `page`, which is not dead, for writing. Creates it unless it is due. */
int slru_store_open_to_write(slru_store *store, slru_file *file, uint64_t page, slru_error *error);

/* Writes a page as it is to be stored, closes the file, and records that it needs a sync. */
int slru_store_put_page(slru_store *store, slru_file *file, uint64_t page, const void *stored,
                        slru_error *error);

/*
 * Fails with SLRU_ECORRUPT, since the file lacks everything from `from_byte` of `page` to the end
 * of its segment or of the log. `predicate` says so in words.
 */
int slru_store_fail_absent(const slru_store *store, const char *predicate, uint64_t page,
                           uint32_t from_byte, uint64_t file_offset, slru_error *error);

typedef enum slru_sector_fault {
    SLRU_SECTORS_INVALID,
    SLRU_SECTORS_OUTDATED,
    SLRU_SECTORS_CUT_OFF
} slru_sector_fault;

/* Fails with SLRU_ECORRUPT, from the first to the last sector in the mask `bad`. */
int slru_store_fail_sectors(const slru_store *store, uint64_t page, uint32_t bad,
                            slru_sector_fault fault, slru_error *error);

#endif
