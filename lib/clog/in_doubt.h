/* Commits in doubt. */
#ifndef SLRU_CLOG_IN_DOUBT_H
#define SLRU_CLOG_IN_DOUBT_H

#include "clog/xid.h"

/* Removes the doubts that their status shows to be resolved. */
int slru_clog_settle_doubts(slru_client *client);

#endif
