/*
 * Syncs, and what a failed one means.
 *
 * The kernel reports a write-back error once, to one caller, and then calls the data clean. If two
 * processes synced one file at once, the second could succeed although the data is lost. So syncs
 * take turns, each is on record while it runs, and none starts after one has failed (I10).
 */
#ifndef SLRU_STORE_SYNC_H
#define SLRU_STORE_SYNC_H

#include "store/store.h"

/* Takes one of the ledger's locks, or fails with SLRU_EBUSY. Stores how it was granted. */
int slru_store_lock(const slru_store *store, slru_lock *lock, slru_grant *grant, slru_error *error);

/* Fails with SLRU_EIO if a sync has ever failed, or its process died in it. Never waits. */
int slru_store_check_syncs(const slru_store *store, slru_error *error);

/* Whether a failed sync may have lost writes to the segment of `page`. Needs no lock. */
bool slru_store_may_have_lost(const slru_store *store, uint64_t page);

/*
 * Around any steps that sync. The first fails like the two above, and the second returns `result`.
 */
int slru_store_begin_syncs(const slru_store *store, slru_error *error);
int slru_store_end_syncs(const slru_store *store, int result);

int slru_store_sync_directory(const slru_store *store, slru_error *error);

typedef enum slru_sync_manner {
    /* The usual way, which the top of this file describes. */
    SLRU_ON_RECORD,

    /*
     * The sync runs even after another has failed, and a death inside it is not noticed, though its
     * own failure is recorded. This is only for the holder of the journal lock, who has just
     * written everything that the sync must cover, so that no error reported earlier can concern
     * those bytes. It lets page writes, and so commits, go on after a death inside a sync.
     */
    SLRU_OFF_RECORD
} slru_sync_manner;

/* Syncs an open file and closes it. */
int slru_store_sync_file(const slru_store *store, slru_file *file, slru_sync_manner manner,
                         slru_error *error);

/* Opens and syncs the file with the receipt of `page`, if there is one. */
int slru_store_sync_receipts(const slru_store *store, uint64_t page, slru_sync_manner manner,
                             slru_error *error);

#endif
