/*
 * The live range of a log, and how its ends move. Extension raises the end, truncation raises the
 * horizon, and the end of recovery may lower the end. The caller has passed slru_client_enter.
 */
#ifndef SLRU_CACHE_RANGE_H
#define SLRU_CACHE_RANGE_H

#include "cache/client.h"

/* Adds zeroed pages up to that of `entry`. The caller has passed slru_client_enter. */
int slru_cache_extend(slru_client *client, uint64_t entry);

/*
 * Keeps others from giving pages up. It comes before the maintenance lock, and a dead holder leaves
 * nothing to repair. The first fails with SLRU_EBUSY, and the second returns `result`.
 */
int slru_cache_lock_range(slru_client *client);
int slru_cache_unlock_range(const slru_client *client, int result);

/* Raises the horizon to `entry`, and removes what is then dead. */
int slru_cache_truncate(slru_client *client, uint64_t entry);

/*
 * The end of recovery has three steps: check, cut and sync. They are separate so that a kind of log
 * can do its own work between them. The caller clears `recovering` after the last.
 */

/*
 * Checks that recovery can end at `next_entry`, and that the segments which the crash may have
 * affected exist and are long enough. It changes nothing.
 */
int slru_recovery_check(slru_client *client, uint64_t next_entry);

/*
 * Makes the log end just before `next_entry`, by extending it or by erasing what lies beyond. Those
 * entries will be assigned again, so nothing from before the crash may remain in them (I1).
 */
int slru_recovery_cut(slru_client *client, uint64_t next_entry);

/* Makes the whole log durable. */
int slru_recovery_sync(slru_client *client);

/* All three steps, for a kind of log that has nothing to do between them. */
int slru_recovery_end(slru_client *client, uint64_t next_entry);

#endif
