/* Giving up pages. The caller has entered the client. */
#ifndef SLRU_CACHE_TRUNCATE_H
#define SLRU_CACHE_TRUNCATE_H

#include "region/client.h"

/* Raises the horizon to `entry`, and removes what is then dead. */
int slru_cache_truncate(slru_client *client, uint64_t entry);

/* Under the maintenance lock: discards the cached pages of dead segments, and those past the end.
 */
int slru_cache_discard_outside(slru_client *client);

#endif
