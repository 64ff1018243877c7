/*
 * The subtransaction log: the immediate parent of every xid that has one.
 *
 * Parents matter only while their tree runs, so the log is usually opened with SLRU_TEMPORARY.
 * Its first extension may then go any distance, costs no I/O, and keeps SLRU_EXTEND_PAGES_MAX pages
 * live. A parent is older than its child, by less than 2^32 xids (2^31 in PostgreSQL's format). The
 * rules on results, threads and blocking in <slru/slru.h> and slru(7) apply to every function here.
 */
#ifndef SLRU_SUBTRANS_H
#define SLRU_SUBTRANS_H

#include <slru/clog.h>

#ifdef __cplusplus
extern "C" {
#endif

#define SLRU_SUBTRANS_XIDS_PER_PAGE 2048u

/* Opens a subtransaction log, in every other way like slru_pages_open. */
SLRU_API int slru_subtrans_open(const slru_config *config, slru_log **log, slru_error *error);

/* Like slru_clog_extend. */
SLRU_API int slru_subtrans_extend(slru_client *client, uint64_t xid);

/*
 * Records the parent of `xid`; repeating it succeeds. It blocks like slru_clog_commit.
 * Errors: SLRU_EINVAL (the parent is not older), SLRU_ELIMIT (it is too old),
 * SLRU_ECONFLICT (`xid` has another), and those of slru_clog_get.
 */
SLRU_API int slru_subtrans_set_parent(slru_client *client, uint64_t xid, uint64_t parent);

/*
 * Finds the parent of `xid`, or 0 if it has none. Blocks and fails like slru_clog_get; a stored
 * parent that is not older than its child is SLRU_ECORRUPT.
 */
SLRU_API int slru_subtrans_get_parent(slru_client *client, uint64_t xid, uint64_t *parent);

/*
 * Follows parents to the xid that has none, or to the first that is older than the horizon. Blocks
 * and fails like slru_subtrans_get_parent, so a cycle is SLRU_ECORRUPT.
 */
SLRU_API int slru_subtrans_get_topmost(slru_client *client, uint64_t xid, uint64_t *topmost);

/*
 * The same, but also stops at the first xid that is older than `oldest_xid`, which may be `xid`
 * itself. An engine passes the oldest xid that its snapshot can see as running.
 */
SLRU_API int slru_subtrans_get_topmost_since(slru_client *client, uint64_t xid, uint64_t oldest_xid,
                                             uint64_t *topmost);

/*
 * Returns SLRU_IN_PROGRESS, SLRU_COMMITTED or SLRU_ABORTED, following sub-committed xids towards
 * their top. Once it has shown anyone a member of a tree as committed, it shows no other member as
 * in progress. `clog` is this thread's client of the commit log; failures are kept in `client`.
 * Blocks and fails like the two lookups that it makes; a sub-committed xid without a parent is
 * SLRU_ECORRUPT.
 */
SLRU_API int slru_subtrans_get_outcome(slru_client *client, slru_client *clog, uint64_t xid);

/* Like slru_clog_truncate. */
SLRU_API int slru_subtrans_truncate(slru_client *client, uint64_t oldest_xid);

/*
 * Ends the recovery of a log that is not temporary: erases everything from next_xid up, and makes
 * the rest durable. Blocks and fails like slru_clog_end_recovery.
 */
SLRU_API int slru_subtrans_end_recovery(slru_client *client, uint64_t next_xid);

#ifdef __cplusplus
}
#endif

#endif
