/* The operations on a whole log, which take its control lock. The caller has entered the client. */
#ifndef SLRU_CACHE_CHECKPOINT_H
#define SLRU_CACHE_CHECKPOINT_H

#include "cache/client.h"

int slru_cache_checkpoint(slru_client *client);

/* Raises the horizon to `entry`, and removes what is then dead. */
int slru_cache_truncate(slru_client *client, uint64_t entry);

/*
 * The end of recovery comes in three steps, between which the layer above does its part. The first
 * changes nothing: it checks that the log is in recovery, that it can end at `next_entry` and that
 * no live segment is lost. The second makes the log end there. The third makes that durable, after
 * which the caller clears `recovering`.
 */
int slru_recovery_check(slru_client *client, uint64_t next_entry);
int slru_recovery_cut(slru_client *client, uint64_t next_entry);
int slru_recovery_sync(slru_client *client);

/* All of it, for a log with no part of its own. */
int slru_recovery_end(slru_client *client, uint64_t next_entry);

#endif
