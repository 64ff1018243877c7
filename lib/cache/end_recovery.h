/*
 * The end of recovery, in three steps between which the layer above does its part. The caller has
 * entered the client, and clears `recovering` after the last.
 */
#ifndef SLRU_CACHE_END_RECOVERY_H
#define SLRU_CACHE_END_RECOVERY_H

#include "region/client.h"

/* Changes nothing: checks that recovery can end at `next_entry`, and that no live segment is lost.
 */
int slru_recovery_check(slru_client *client, uint64_t next_entry);

/* Zeroes the page of `entry` from that entry on. */
int slru_recovery_erase_entries(slru_client *client, uint64_t entry);

/* Makes the log end just before `next_entry`. */
int slru_recovery_cut(slru_client *client, uint64_t next_entry);

/* Makes the whole log durable. */
int slru_recovery_sync(slru_client *client);

/* All of it, for a log with no part of its own. */
int slru_recovery_end(slru_client *client, uint64_t next_entry);

#endif
