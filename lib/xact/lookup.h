/* Looking up a status. The caller has entered the client. */
#ifndef SLRU_XACT_LOOKUP_H
#define SLRU_XACT_LOOKUP_H

#include "xact/xid.h"

/* The status of any xid, without being sampled. */
int slru_clog_look_up(slru_client *client, uint64_t xid);

/* Fails with SLRU_EINVAL. */
int slru_fail_invalid_xid(slru_client *client, uint64_t xid);

#endif
