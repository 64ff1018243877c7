/*
 * The end of recovery has three steps: check, cut and sync. They are separate so that the commit
 * log can abort unfinished transactions between them. The caller has passed slru_client_enter, and
 * clears `recovering` after the last step.
 */
#ifndef SLRU_CACHE_END_RECOVERY_H
#define SLRU_CACHE_END_RECOVERY_H

#include "cache/client.h"

/*
 * Checks that recovery can end at `next_entry`, and that the segments which the crash may have
 * affected exist and are long enough. It changes nothing.
 */
int slru_recovery_check(slru_client *client, uint64_t next_entry);

/* Zeroes the page of `entry` from that entry on. */
int slru_recovery_erase_entries(slru_client *client, uint64_t entry);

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
