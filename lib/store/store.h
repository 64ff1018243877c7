/* The store: reading and writing a log's pages in its segment files. */
#ifndef SLRU_STORE_STORE_H
#define SLRU_STORE_STORE_H

#include "store/ledger.h"
#include "store/open_files.h"

/* Private to a process, and safe for its threads. */
typedef struct slru_store {
    slru_directory directory;
    slru_geometry geometry;
    slru_open_files open_files;
    slru_ledger *ledger;
} slru_store;

static inline uint64_t slru_store_horizon_page(const slru_store *store)
{
    return atomic_load(&store->ledger->horizon) / store->geometry.page_entries;
}

/* Whether the page's whole segment is below the horizon, so that its file must not be touched. */
static inline bool slru_store_is_dead(const slru_store *store, uint64_t page)
{
    return page / SLRU_SEGMENT_PAGES < slru_store_horizon_page(store) / SLRU_SEGMENT_PAGES;
}

/*
 * Reads part of a page, verifying just the sectors that hold it. A concurrent write of the page can
 * make it fail or mix two versions, which the caller must rule out. With `kept_open` it goes
 * through a file that stays open, which may since have been replaced by a restored copy. Fails with
 * SLRU_EIO, or with SLRU_ECORRUPT and the range of entries.
 */
int slru_store_read(slru_store *store, uint64_t page, uint32_t offset, void *buffer, uint32_t bytes,
                    bool kept_open, slru_error *error);

/* Writes a page of a segment that is not dead, and records that it needs a sync. */
int slru_store_write(slru_store *store, uint64_t page, const void *data, slru_error *error);

/* Fails with SLRU_ECORRUPT unless the segment's file is long enough for its pages before
 * `end_page`. */
int slru_store_check_length(slru_store *store, uint64_t segment, uint64_t end_page,
                            slru_error *error);

/* Opens a segment's file. A missing one is SLRU_ECORRUPT, with ENOENT and its range of entries. */
int slru_store_open_segment(slru_store *store, slru_file *file, uint64_t segment, slru_io_mode mode,
                            slru_error *error);

/* Whether the segment must already exist, because it has a live page before `end_page`. */
bool slru_store_segment_is_due(const slru_store *store, uint64_t segment, uint64_t end_page);

#endif
