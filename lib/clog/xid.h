/* Where an xid is in the commit log, and whether it has a status there. */
#ifndef SLRU_CLOG_XID_H
#define SLRU_CLOG_XID_H

#include <endian.h>
#include <inttypes.h>

#include "cache/read.h"
#include "cache/slot.h"
#include "clog/clog.h"
#include "format/status.h"
#include "os/error.h"

static inline uint64_t slru_clog_page(uint64_t xid)
{
    return xid / SLRU_CLOG_XIDS_PER_PAGE;
}

static inline uint64_t slru_clog_word(uint64_t xid)
{
    return xid / SLRU_STATUSES_PER_WORD % SLRU_PAGE_WORDS;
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

SLRU_FAST_PATH bool slru_xid_is_assigned(const slru_parts *parts, uint64_t xid)
{
    return SLRU_LIKELY(slru_clog_page(xid) < atomic_load(&parts->region->ledger.end_page));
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
