/* Keeping the pages of some xids in the cache, so that their commit needs no I/O. */
#ifndef SLRU_CLOG_RESERVE_H
#define SLRU_CLOG_RESERVE_H

#include "clog/xid.h"

/* After a commit or abort of `xid`, whatever its result: ends the reservation if it has served. */
void slru_clog_spend_reservation(slru_client *client, uint64_t xid);

#endif
