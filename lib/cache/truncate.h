/* Giving up pages. The caller has passed slru_client_enter. */
#ifndef SLRU_CACHE_TRUNCATE_H
#define SLRU_CACHE_TRUNCATE_H

#include "cache/client.h"

/*
 * Keeps others from giving pages up. It comes before the maintenance lock, and a dead holder leaves
 * nothing to repair. The first fails with SLRU_EBUSY, and the second returns `result`.
 */
int slru_cache_lock_range(slru_client *client);
int slru_cache_unlock_range(const slru_client *client, int result);

/* Raises the horizon to `entry`, and removes what is then dead. */
int slru_cache_truncate(slru_client *client, uint64_t entry);

/*
 * Discards the cached pages that are past the end, or whose segment is wholly below the horizon.
 * The caller holds the maintenance lock.
 */
int slru_cache_discard_outside(slru_client *client);

#endif
