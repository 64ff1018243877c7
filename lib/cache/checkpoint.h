/* Checkpoints, and the maintenance lock. The caller has passed slru_client_enter. */
#ifndef SLRU_CACHE_CHECKPOINT_H
#define SLRU_CACHE_CHECKPOINT_H

#include "cache/client.h"

int slru_cache_checkpoint(slru_client *client);

/* Fails with SLRU_EBUSY, or with SLRU_EIO if a sync has failed. */
int slru_cache_lock_maintenance(slru_client *client);

/* Returns `result`. */
int slru_cache_unlock_maintenance(const slru_client *client, int result);

#endif
