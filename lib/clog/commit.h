/* Setting statuses. Except for slru_clog_set_one, the caller has passed slru_client_enter. */
#ifndef SLRU_CLOG_COMMIT_H
#define SLRU_CLOG_COMMIT_H

#include "clog/xid.h"

/* Fails with SLRU_ECONFLICT, since `xid` has the other final status. */
int slru_clog_fail_conflict(slru_client *client, uint64_t xid, slru_status wanted);

/*
 * Gives the xids a status, holding each page once for a run of them. SLRU_SUB_COMMITTED leaves a
 * committed xid as it is.
 */
int slru_clog_set(slru_client *client, const uint64_t *xids, size_t count, slru_status status,
                  uint64_t lsn);

/* The whole of a commit or abort of one xid, with all its checks. */
int slru_clog_set_one(slru_client *client, uint64_t xid, slru_status status, uint64_t lsn);

/* Announces a commit in the client's record. Fails with SLRU_EINVAL if it announces another. */
int slru_clog_begin(slru_client *client, uint64_t xid);

/*
 * The last step of a commit or abort of `xid`, which so far has come to `result`. If the client had
 * begun the commit, success withdraws the announcement and failure puts it in doubt. Returns
 * `result`.
 */
int slru_clog_conclude(slru_client *client, uint64_t xid, slru_status status, int result);

#endif
