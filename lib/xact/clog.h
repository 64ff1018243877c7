/* What the parts of the commit log share. Each expects a client that has been entered. */
#ifndef SLRU_XACT_CLOG_H
#define SLRU_XACT_CLOG_H

#include <endian.h>

#include "cache/slot.h"
#include "xact/status.h"

static inline uint64_t slru_clog_page(uint64_t xid)
{
    return xid / SLRU_CLOG_XIDS_PER_PAGE;
}

static inline uint64_t slru_clog_word(uint64_t xid)
{
    return xid / SLRU_STATUSES_PER_WORD % SLRU_PAGE_WORDS;
}

/* Whether the xid has no status in the log: 0, or in PostgreSQL's format the first three of a lap.
 */
static inline bool slru_xid_is_special(const slru_client *client, uint64_t xid)
{
    return slru_xid_is_reserved(xid) &&
           (xid == 0 || client->log->config.format == SLRU_FORMAT_POSTGRES);
}

/* Whether the fast paths may take the xid. They leave the first three of every lap to the slow. */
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

/*
 * Sets the status of an xid in a held slot, unless it is final (I1). Returns the status that it has
 * afterwards. The LSN goes first, so that no copy of the page has the status without it (I7).
 */
SLRU_FAST_PATH slru_status slru_clog_set_in_slot(slru_slot *slot, uint64_t xid, slru_status status,
                                                 uint64_t lsn)
{
    _Atomic uint64_t *word = &slot->words[slru_clog_word(xid)];
    const uint32_t shift = slru_status_shift(xid);

    if (lsn != 0)
        slru_raise(&slot->lsns[slru_clog_word(xid) * sizeof *word / SLRU_LSN_GROUP_BYTES], lsn);
    SLRU_PAUSE("commit.lsn-raised");

    uint64_t stored = atomic_load(word);

    for (;;) {
        const slru_status old = slru_status_in_word(le64toh(stored), xid);

        if (SLRU_UNLIKELY(slru_status_is_final(old)))
            return old;
        if (atomic_compare_exchange_weak(word, &stored,
                                         stored ^ htole64((uint64_t)(old ^ status) << shift)))
            return status;
    }
}

/* ---- lookup.c ----------------------------------------------------------------------------- */

/* The status of any xid, without being sampled. */
int slru_clog_look_up(slru_client *client, uint64_t xid);

/* Fails with SLRU_EINVAL. */
int slru_fail_invalid_xid(slru_client *client, uint64_t xid);

/* ---- commit.c ----------------------------------------------------------------------------- */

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

/* ---- in_doubt.c --------------------------------------------------------------------------- */

/* Removes the doubts that their status shows to be resolved. */
int slru_clog_settle_doubts(slru_client *client);

#endif
