/* The commit log as a kind of log. */
#ifndef SLRU_CLOG_CLOG_H
#define SLRU_CLOG_CLOG_H

#include "cache/kind.h"

extern const slru_log_kind slru_clog_kind;

/* Fails with SLRU_EINVAL, saying that `xid` can name no transaction. */
int slru_fail_invalid_xid(slru_client *client, uint64_t xid);

#endif
