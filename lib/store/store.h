/* The store, which is one process's access to a log's files, and reading pages from them. */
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
    slru_txn_mode txn_mode; /* what this handle starts the log as, if it is the first in */
    uint32_t timeout_ms;    /* for the ledger's locks */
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
 * Reads part of a page, verifying just the sectors that hold it. If the page is written meanwhile,
 * this can fail or mix two versions, so the caller must notice such a write and read again (I6).
 *
 * With `kept_open` it goes through a file that stays open between calls. That is quicker, but if a
 * DBA has replaced the segment since, it shows the old file.
 *
 * Fails with SLRU_EIO, or with SLRU_ECORRUPT and the range of entries.
 */
int slru_store_read(slru_store *store, uint64_t page, uint32_t offset, void *buffer, uint32_t bytes,
                    bool kept_open, slru_error *error);

#endif
