/* Adding pages. */
#ifndef SLRU_CACHE_EXTEND_H
#define SLRU_CACHE_EXTEND_H

#include "cache/client.h"

/* Adds zeroed pages up to that of `entry`. The caller has passed slru_client_enter. */
int slru_cache_extend(slru_client *client, uint64_t entry);

/* Fails with SLRU_EINVAL, saying that the log awaits its range. */
int slru_cache_fail_no_range(slru_client *client);

#endif
