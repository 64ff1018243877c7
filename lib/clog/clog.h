/*
 * The commit log, for its own files and the layers above it. Where a function takes a client, the
 * caller has passed slru_client_enter. Begun commits are in doubt.h, and digests in digest.h.
 */
#ifndef SLRU_CLOG_CLOG_H
#define SLRU_CLOG_CLOG_H

#include <endian.h>
#include <inttypes.h>

#include "cache/read.h"
#include "format/status.h"
#include "os/error.h"

/* ---- The kind of log: clog.c ----------------------------------------------------------------- */

/* What two descriptors share: that of clog.c, and that of a log with transactions (txn/open.c). */
#define SLRU_CLOG_KIND                                                                             \
    .number = SLRU_KIND_CLOG, .encode = slru_statuses_encode, .own_bytes = slru_clog_own_bytes,    \
    .slot_is_reserved = slru_slot_is_reserved, .release_record = slru_clog_release_record,         \
    .before_truncation = slru_await_commits_before

uint64_t slru_clog_own_bytes(const slru_layout *layout);
void slru_clog_release_record(const slru_parts *parts, slru_record *record);

/* ---- Looking up, without sampling: lookup.c and window.c ------------------------------------- */

/* The status of any xid. The second has a choice of what to do if it is not in memory. */
int slru_clog_look_up(slru_client *client, uint64_t xid);
int slru_clog_look_up_with(slru_client *client, uint64_t xid, slru_on_miss on_miss);

/* Records an xid of a batch as a sample, and starts the countdown to the next. */
void slru_clog_sample_in_batch(slru_client *client, uint64_t xid);

#define SLRU_WINDOW_XIDS 8u /* that are taken at a time */

/*
 * Answers and counts xids from the first on, for as long as windows show eight in a row, and
 * returns how many that was. It may be called only if slru_vectors_work().
 */
size_t slru_windows_answer(slru_client *client, const uint64_t *xids, int8_t *statuses,
                           size_t count);

/* ---- Committing and aborting: commit.c ------------------------------------------------------- */

/* The whole of a commit or abort of one xid. */
int slru_clog_set_one(slru_client *client, uint64_t xid, slru_status status, uint64_t lsn);

/* Only gives the xids a status. SLRU_SUB_COMMITTED leaves a committed xid as it is. */
int slru_clog_set(slru_client *client, const uint64_t *xids, size_t count, slru_status status,
                  uint64_t lsn);

/*
 * The last step of a commit or abort of `xid`, which so far has come to `result`. If the client had
 * begun the commit, success withdraws the announcement and failure puts it in doubt. A reservation
 * that has served is ended. Returns `result`.
 */
int slru_clog_conclude(slru_client *client, uint64_t xid, slru_status status, int result);

/* ---- Reservations: reserve.c ----------------------------------------------------------------- */

/* This is slru_clog_reserve. */
int slru_reserve(slru_client *client, const uint64_t *xids, size_t count);

/* After a commit or abort of `xid`, whatever its result: ends the reservation if it has served. */
void slru_spend_reservation(slru_client *client, uint64_t xid);

/* Ends the reservation, if any, of the record's client, which may be closing or dead. */
void slru_unreserve_record(slru_record *record);

/* Whether the slot must keep its page (I14). */
bool slru_slot_is_reserved(const slru_parts *parts, const slru_slot *slot);

/* ---- Where an xid is, and whether it has a status there -------------------------------------- */

static inline uint64_t slru_clog_page(uint64_t xid)
{
    return xid / SLRU_CLOG_XIDS_PER_PAGE;
}

static inline uint64_t slru_clog_word(uint64_t xid)
{
    return xid / SLRU_STATUSES_PER_WORD % SLRU_PAGE_WORDS;
}

/* The end of the xid's page, or `limit` if that comes first. */
static inline uint64_t slru_end_within_page(uint64_t xid, uint64_t limit)
{
    return xid + slru_min(limit - xid, SLRU_CLOG_XIDS_PER_PAGE - xid % SLRU_CLOG_XIDS_PER_PAGE);
}

/* Xid 0 has no status in any log. In PostgreSQL's format, nor have the first three of each 2^32. */
static inline bool slru_xid_is_special(const slru_client *client, uint64_t xid)
{
    return slru_xid_is_reserved(xid) && (xid == 0 || client->log->store.geometry.reserves_xids);
}

/* Whether committing or aborting the xid writes a status. */
static inline bool slru_xid_is_stored(const slru_client *client, uint64_t xid)
{
    return !slru_xid_is_special(client, xid) && !slru_client_redo_is_moot(client, xid);
}

/*
 * Whether the fast paths may take the xid. To save looking at the format, they leave the first
 * three xids of each 2^32 to the slow paths in every log.
 */
SLRU_FAST_PATH bool slru_xid_is_ordinary(const slru_parts *parts, uint64_t xid)
{
    /* Relaxed: an answer from just before a truncation is as right as the error would be. */
    return SLRU_LIKELY(
        !slru_xid_is_reserved(xid) &&
        xid >= atomic_load_explicit(&parts->region->ledger.horizon, memory_order_relaxed));
}

/* Whether a change may skip slru_client_enter. */
SLRU_FAST_PATH bool slru_clog_is_writable(const slru_client *client)
{
    return client != NULL && client->writable[SLRU_KIND_CLOG];
}

/* slru_client_enter for a change, which a log that slru_txn_open has started may also refuse. */
static inline int slru_clog_enter(slru_client *client, slru_change change, uint64_t xid)
{
    const int result = slru_client_enter(client, SLRU_KIND_CLOG, SLRU_TO_CHANGE);

    return result == 0 && client->parts.kind->admit != NULL
               ? client->parts.kind->admit(client, change, xid)
               : result;
}

/* The last step of a change that began so, whatever its result, which it returns. */
static inline int slru_clog_leave(slru_client *client, slru_change change, uint64_t xid, int result)
{
    if (client != NULL && client->parts.kind->conclude != NULL)
        client->parts.kind->conclude(client, change, xid, result);
    return result;
}

/* Like slru_cache_hold for the xid's page, and quicker if that is where its hint says. */
SLRU_FAST_PATH int slru_hold_xid(slru_client *client, uint64_t xid, slru_slot **slot)
{
    *slot = slru_slot_hinted(&client->parts, slru_clog_page(xid));
    if (slru_xid_is_ordinary(&client->parts, xid) &&
        slru_slot_try_hold(client, *slot, slru_clog_page(xid)))
        return 0;
    return slru_cache_hold(client, xid, slru_clog_page(xid), slot);
}

/* Fails with SLRU_EINVAL, saying that `xid` can name no transaction. */
int slru_fail_invalid_xid(slru_client *client, uint64_t xid);

/* Fails with SLRU_ECONFLICT, since `xid` has the other final status. */
static inline int slru_fail_conflict(slru_client *client, uint64_t xid, slru_status wanted)
{
    return slru_fail(&client->error, SLRU_ECONFLICT, "xid %" PRIu64 " has already %s", xid,
                     wanted == SLRU_ABORTED ? "committed" : "aborted");
}

/*
 * In place of a change to an xid that has no stored status, because it is special or because redo
 * has come to one that was truncated. Xid 0 is refused, and so is the abort of one of PostgreSQL's
 * two permanent xids.
 */
static inline int slru_check_unstored(slru_client *client, uint64_t xid, slru_status status)
{
    if (slru_log_is_stale(client->log))
        return slru_log_fail_stale(client->log, &client->error);
    if (!slru_xid_is_special(client, xid))
        return 0;
    if ((uint32_t)xid == 0)
        return slru_fail_invalid_xid(client, xid);
    return status == SLRU_ABORTED ? slru_fail_conflict(client, xid, status) : 0;
}

#endif
