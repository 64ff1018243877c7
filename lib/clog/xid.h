/* Where an xid is in the commit log, and whether it has a status there. */
#ifndef SLRU_CLOG_XID_H
#define SLRU_CLOG_XID_H

#include <endian.h>

#include "cache/slot.h"
#include "format/status.h"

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
    return slru_xid_is_reserved(xid) &&
           (xid == 0 || client->log->config.format == SLRU_FORMAT_POSTGRES);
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

#endif
