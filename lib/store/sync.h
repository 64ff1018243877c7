/* Syncs that all processes know of. sync.c has the rules. */
#ifndef SLRU_STORE_SYNC_H
#define SLRU_STORE_SYNC_H

#include "store/ledger.h"

/*
 * Fails with SLRU_EIO if any sync has failed. If one has lost its process, this first finds out
 * whether that hid a failure, which takes as long as syncing the whole file system.
 */
int slru_store_check_syncs(const slru_store *store, slru_error *error);

/* After a read: fails with SLRU_EIO if a failed sync may have lost a write of the page. */
int slru_store_check_not_lost(const slru_store *store, uint64_t page, slru_error *error);

/* Whenever a writable handle joins, a forked one too: readies it to outlive a death in a sync. */
int slru_store_join(slru_store *store, slru_error *error);

/* In the parent, if the ledger is surely mapped. */
void slru_store_before_fork(const slru_store *store);

/* ---- For the rest of the store ------------------------------------------------------------ */

/* Takes one of the ledger's locks, or fails with SLRU_EBUSY. Stores how it was granted. */
int slru_store_lock(const slru_store *store, slru_lock *lock, slru_grant *grant, slru_error *error);

/*
 * Around steps that sync for a checkpoint or a truncation. The first fails like the above, or like
 * slru_store_check_syncs. The second returns `result`.
 */
int slru_sync_begin(const slru_store *store, slru_error *error);
int slru_sync_end(const slru_store *store, int result);

int slru_sync_directory(const slru_store *store, slru_error *error);

typedef enum slru_sync_manner {
    SLRU_IF_ALL_IS_WELL, /* between slru_sync_begin and slru_sync_end */

    /* Even after a mishap, for a caller that has written again all that the sync must cover. */
    SLRU_REGARDLESS,

    /*
     * Also without a turn, so that a commit never waits for a checkpoint's sync, and with no notice
     * of a death. Only for the journal, whose own lock serves both ends.
     */
    SLRU_OUT_OF_TURN
} slru_sync_manner;

/* Syncs an open file and closes it. */
int slru_sync_file(const slru_store *store, slru_file *file, slru_sync_manner manner,
                   slru_error *error);

/* Counts the syncs that have failed or lost their process. Never waits. */
uint64_t slru_sync_mishaps(const slru_store *store);

void slru_sync_drop_witness(slru_store *store);

#endif
