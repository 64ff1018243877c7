/* Looking up one status, without sampling. The caller has passed slru_client_enter. */
#ifndef SLRU_CLOG_LOOKUP_H
#define SLRU_CLOG_LOOKUP_H

#include "cache/read.h"
#include "clog/xid.h"

/* The status of any xid. */
int slru_clog_look_up(slru_client *client, uint64_t xid);

/* The same, with a choice of what to do if it is not in memory. */
int slru_clog_look_up_with(slru_client *client, uint64_t xid, slru_on_miss on_miss);

/* Records an xid of a batch as a sample, and starts the countdown to the next. */
void slru_clog_sample_in_batch(slru_client *client, uint64_t xid);

#endif
