/* Setting statuses. Except in the first function, the caller has checked the client. */
#ifndef SLRU_CLOG_COMMIT_H
#define SLRU_CLOG_COMMIT_H

#include "clog/xid.h"

/* The whole of a commit or abort of one xid, with and without the check of the client. */
int slru_clog_finish_one(slru_client *client, uint64_t xid, slru_status status, uint64_t lsn);
int slru_clog_set_one(slru_client *client, uint64_t xid, slru_status status, uint64_t lsn);

/*
 * Gives the xids a status, holding each page once for a run of them. SLRU_SUB_COMMITTED leaves a
 * committed xid as it is. An abort must go through slru_clog_set_aborted.
 */
int slru_clog_set(slru_client *client, const uint64_t *xids, size_t count, slru_status status,
                  uint64_t lsn);

/* Aborts an xid, unless another client has begun its commit. */
int slru_clog_set_aborted(slru_client *client, uint64_t xid, uint64_t lsn);

/*
 * The last step of a commit or abort of `xid`, which so far has come to `result`. If the client had
 * begun the commit, success withdraws the announcement and failure puts it in doubt. A reservation
 * that has served is ended. Returns `result`.
 */
int slru_clog_conclude(slru_client *client, uint64_t xid, slru_status status, int result);

#endif
