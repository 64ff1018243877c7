/*
 * Retiring the journal: making its images unnecessary, so that its frames can be used again.
 *
 * An image is unnecessary once its segment has it durably and its receipt says so. Recovery after a
 * crash is the same job, with the index read back from the file.
 */
#ifndef SLRU_STORE_RETIRE_H
#define SLRU_STORE_RETIRE_H

#include "store/sync.h"

/* Fails with SLRU_EBUSY. */
int slru_store_lock_journal(const slru_store *store, slru_error *error);

/* Returns `result`. The functions below need the lock. */
int slru_store_unlock_journal(const slru_store *store, int result);

/* Makes durable the images that were added since the last sync. */
int slru_store_sync_journal(const slru_store *store, slru_sync_manner manner, slru_error *error);

/* Empties the journal. If it fails or is cut short, the journal is as it was. */
int slru_store_retire(slru_store *store, slru_error *error);

/* Takes the lock and does that, in a log that has a journal. */
int slru_store_lock_and_retire(slru_store *store, slru_error *error);

#endif
