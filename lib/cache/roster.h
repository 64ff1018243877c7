/*
 * The clients that this process has open, and how each one ends: it is closed, its thread ends, its
 * log is closed, or the process forks. These happen under the process lock, so they may come in any
 * order and from any thread. Whichever comes first gives up the record.
 */
#ifndef SLRU_CACHE_ROSTER_H
#define SLRU_CACHE_ROSTER_H

#include "cache/client.h"

/*
 * Readies the calling thread to own another client that is not movable, and arranges for its
 * clients to end with it. Fails with SLRU_ELIMIT or SLRU_ENOMEM.
 */
int slru_roster_admit_thread(uint32_t thread_id, slru_error *error);

/* Adds a client that has just taken a record, and lets it use the fast paths. */
void slru_roster_add(slru_client *client);

/* Ends the client if nothing else has, after which it can be freed. */
void slru_roster_remove(slru_client *client);

/*
 * Makes all of a log's clients unusable, for good. Unless `release_records` is set, it does not
 * touch the region. The caller holds the process lock.
 */
void slru_roster_cut_loose(slru_log *log, bool release_records);

#endif
