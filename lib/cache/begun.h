/*
 * What a checkpoint and the end of recovery do about commits that are begun or in doubt (I8).
 * cache/doubt.h explains both states.
 */
#ifndef SLRU_CACHE_BEGUN_H
#define SLRU_CACHE_BEGUN_H

#include "cache/client.h"

/*
 * Reaps dead clients, and waits until every commit that they had begun is in the table of doubts.
 * It does not wait for the living. Fails with SLRU_EBUSY.
 */
int slru_doubt_gather(slru_client *client);

/*
 * Waits for every commit that was begun before the call. Fails with SLRU_EINDOUBT if one is then in
 * doubt, with SLRU_EINVAL if it would wait for the caller itself, and with SLRU_EBUSY.
 */
int slru_doubt_clear_way(slru_client *client);

/* Fails with SLRU_EINDOUBT if any commit is begun or in doubt, and with SLRU_EBUSY. */
int slru_doubt_check_none(slru_client *client);

#endif
