/* Waiting for the commits that other clients have begun. */
#ifndef SLRU_CACHE_BEGUN_H
#define SLRU_CACHE_BEGUN_H

#include "region/client.h"

/* Reaps, and waits until what dead clients had begun is in doubt. Fails with SLRU_EBUSY. */
int slru_doubt_gather(slru_client *client);

/* Waits for the changes begun so far. Fails with SLRU_EINDOUBT, SLRU_EBUSY or SLRU_EINVAL. */
int slru_doubt_clear_way(slru_client *client);

#endif
