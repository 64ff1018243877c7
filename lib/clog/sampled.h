/* The upkeep that falls to one lookup in a thousand, so that the others need do none. */
#ifndef SLRU_CLOG_SAMPLED_H
#define SLRU_CLOG_SAMPLED_H

#include "cache/read.h"
#include "clog/xid.h"

/*
 * Records a successful lookup as a sample, and starts the countdown to the next. Unless `on_miss`
 * is SLRU_READ_NOTHING, it may also move the xid's page to where it is quicker to look up.
 */
void slru_clog_take_sample(slru_client *client, uint64_t xid, slru_status status,
                           slru_on_miss on_miss);

/* The same for an xid of a batch, which says nothing about the client's single lookups. */
void slru_clog_sample_in_batch(slru_client *client, uint64_t xid, slru_status status);

#endif
