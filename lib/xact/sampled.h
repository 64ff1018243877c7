/* The upkeep that falls to one lookup in a thousand, so that the others need do none. */
#ifndef SLRU_XACT_SAMPLED_H
#define SLRU_XACT_SAMPLED_H

#include "cache/read.h"
#include "xact/xid.h"

/*
 * Records a successful lookup as a sample, and starts the countdown to the next. Unless `on_miss`
 * is SLRU_READ_NOTHING, it may also move the xid's page to where it is quicker to look up.
 */
void slru_clog_take_sample(slru_client *client, uint64_t xid, slru_status status,
                           slru_on_miss on_miss);

#endif
