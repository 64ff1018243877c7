/*
 * Writing pages. The caller holds the I/O lock of the page's slot, so each page has one write at a
 * time, and it has flushed the WAL for what it passes in.
 */
#ifndef SLRU_STORE_WRITE_H
#define SLRU_STORE_WRITE_H

#include "store/store.h"

/* Whether a checkpoint has vouched for the page, or is about to, so that it needs the journal. */
static inline bool slru_store_is_guarded(const slru_store *store, uint64_t page)
{
    return page < atomic_load(&store->ledger->guarded_end);
}

/*
 * Writes a page of a segment that is not dead, and records that it needs a sync. A guarded page
 * goes into the journal first, which is synced unless it already has a durable image of the page.
 */
int slru_store_write(slru_store *store, uint64_t page, const void *data, slru_error *error);

/* Whether the page is guarded and the journal has no image of it. Without a lock, it is a guess. */
bool slru_store_write_would_sync(const slru_store *store, uint64_t page);

/* Only adds an image of a guarded page to the journal, so that one sync can serve many writes. */
int slru_store_save(slru_store *store, uint64_t page, const void *data, slru_error *error);

/*
 * Makes a page before the durable end outlast a crash, with one sync, of the journal. Its segment
 * stays as it is, so the caller keeps the page dirty. It can be repeated after any failure.
 */
int slru_store_save_durably(slru_store *store, uint64_t page, const void *data, slru_error *error);

#endif
