/* Setting statuses. The caller has entered the client. */
#ifndef SLRU_XACT_COMMIT_H
#define SLRU_XACT_COMMIT_H

#include "xact/xid.h"

/* Fails with SLRU_ECONFLICT, since `xid` has the other final status. */
int slru_clog_fail_conflict(slru_client *client, uint64_t xid, slru_status wanted);

/*
 * Gives the xids a status, holding each page once for a run of them. SLRU_SUB_COMMITTED leaves a
 * committed xid as it is.
 */
int slru_clog_set(slru_client *client, const uint64_t *xids, size_t count, slru_status status,
                  uint64_t lsn);

/* Announces a commit to checkpoints. Fails with SLRU_EINVAL if another is begun. */
int slru_clog_begin(slru_client *client, uint64_t xid);

/* After a commit or an abort of `xid` that ended in `result`: ends or orphans what was begun. */
int slru_clog_finish(slru_client *client, uint64_t xid, slru_status status, int result);

#endif
