/*
 * Committing or aborting one xid.
 *
 * The client holds the slot of the xid's page (I4), raises the slot's LSN (I7), and changes two
 * bits by compare-and-swap, unless they are final (I1). It then withdraws the announcement of its
 * begun commit (doubt.c), and ends its reservation (reserve.c).
 */
#include "clog/commit.h"

#include "cache/writeback.h"
#include "clog/doubt.h"
#include "clog/reserve.h"
#include "os/error.h"

static int set_checked(slru_client *client, uint64_t xid, slru_status status, uint64_t lsn);
SLRU_FAST_PATH int commit_one(slru_client *client, uint64_t xid, uint64_t lsn);
static int finish_held(slru_client *client, uint64_t xid, slru_status found, slru_slot *slot);
static int set_any(slru_client *client, uint64_t xid, slru_status status, uint64_t lsn);
SLRU_FAST_PATH int set_run(slru_client *client, const uint64_t *xids, size_t count,
                           slru_status status, uint64_t lsn, size_t *done);
SLRU_FAST_PATH slru_status set_in_slot(slru_slot *slot, uint64_t xid, slru_status status,
                                       uint64_t lsn);
SLRU_FAST_PATH int conclude_success(slru_client *client, uint64_t xid, slru_status status);
static int tie_loose_ends(slru_client *client, uint64_t xid, slru_status status);

int slru_clog_commit(slru_client *client, uint64_t xid, uint64_t lsn)
{
    if (SLRU_UNLIKELY(!slru_clog_is_writable(client)))
        return set_checked(client, xid, SLRU_COMMITTED, lsn);
    return commit_one(client, xid, lsn);
}

int slru_clog_abort(slru_client *client, uint64_t xid)
{
    return slru_clog_finish_one(client, xid, SLRU_ABORTED, 0);
}

int slru_clog_finish_one(slru_client *client, uint64_t xid, slru_status status, uint64_t lsn)
{
    if (SLRU_UNLIKELY(!slru_clog_is_writable(client)))
        return set_checked(client, xid, status, lsn);
    return slru_clog_set_one(client, xid, status, lsn);
}

SLRU_SLOW_PATH int set_checked(slru_client *client, uint64_t xid, slru_status status, uint64_t lsn)
{
    const int result = slru_clog_enter(client, SLRU_CHANGE_FINISH, xid);

    return slru_clog_leave(client, SLRU_CHANGE_FINISH, xid,
                           result < 0 ? result : set_any(client, xid, status, lsn));
}

int slru_clog_set_one(slru_client *client, uint64_t xid, slru_status status, uint64_t lsn)
{
    return status == SLRU_COMMITTED ? commit_one(client, xid, lsn)
                                    : set_any(client, xid, status, lsn);
}

/*
 * A cached commit is two locked instructions, which take nearly all of its time: the hold, which
 * lets it do without a lock, and the compare-and-swap. Adjacent xids share a cache line. Spreading
 * them over lines gains nothing with two committers, since the line that a commit needs is still
 * the one that the other processor wrote last.
 */
SLRU_FAST_PATH int commit_one(slru_client *client, uint64_t xid, uint64_t lsn)
{
    if (SLRU_UNLIKELY(lsn != 0 && !client->has_wal_hook) ||
        !slru_xid_is_ordinary(&client->parts, xid))
        return set_any(client, xid, SLRU_COMMITTED, lsn);

    slru_slot *slot = slru_slot_hinted(&client->parts, slru_clog_page(xid));

    if (!slru_slot_try_hold(client, slot, slru_clog_page(xid)))
        return set_any(client, xid, SLRU_COMMITTED, lsn);

    const slru_status found = set_in_slot(slot, xid, SLRU_COMMITTED, lsn);

    /* Everything unusual is a tail call, so that the usual case needs no stack frame. */
    if (SLRU_UNLIKELY(found != SLRU_COMMITTED || !slru_slot_is_marked(slot)))
        return finish_held(client, xid, found, slot);
    slru_slot_finish_marked_change(client, slot);
    return conclude_success(client, xid, SLRU_COMMITTED);
}

SLRU_SLOW_PATH int finish_held(slru_client *client, uint64_t xid, slru_status found,
                               slru_slot *slot)
{
    slru_slot_finish_change(client, slot);
    return slru_clog_conclude(
        client, xid, SLRU_COMMITTED,
        found == SLRU_COMMITTED ? 0 : slru_fail_conflict(client, xid, SLRU_COMMITTED));
}

/* Any abort, and any commit that the fast path has declined. */
SLRU_SLOW_PATH int set_any(slru_client *client, uint64_t xid, slru_status status, uint64_t lsn)
{
    int result = slru_client_check_lsn(client, lsn);

    if (result == 0)
        result = status == SLRU_ABORTED ? slru_clog_set_aborted(client, xid, lsn)
                                        : slru_clog_set(client, &xid, 1, status, lsn);
    return slru_clog_conclude(client, xid, status, result);
}

/* ---- Setting the bits ------------------------------------------------------------------------ */

int slru_clog_set_aborted(slru_client *client, uint64_t xid, uint64_t lsn)
{
    uint32_t position;
    size_t done;

    if (!slru_xid_is_stored(client, xid))
        return slru_check_unstored(client, xid, SLRU_ABORTED);

    int result = slru_begin_abort(client, xid, &position);

    if (result < 0)
        return result;
    result = set_run(client, &xid, 1, SLRU_ABORTED, lsn, &done);
    slru_end_abort(client, position);
    return result;
}

int slru_clog_set(slru_client *client, const uint64_t *xids, size_t count, slru_status status,
                  uint64_t lsn)
{
    int result = 0;

    for (size_t i = 0, done = 1; result == 0 && i < count; i += done, done = 1) {
        result = slru_xid_is_stored(client, xids[i])
                     ? set_run(client, xids + i, count - i, status, lsn, &done)
                     : slru_check_unstored(client, xids[i], status);
    }
    return result;
}

/* Sets xids[0] and those after it on the same page, and stores how many that was. */
SLRU_FAST_PATH int set_run(slru_client *client, const uint64_t *xids, size_t count,
                           slru_status status, uint64_t lsn, size_t *done)
{
    const uint64_t page = slru_clog_page(xids[0]);
    slru_slot *slot;
    int result = slru_hold_xid(client, xids[0], &slot);

    *done = 0;
    if (result < 0)
        return result;
    do {
        const uint64_t xid = xids[(*done)++];

        if ((set_in_slot(slot, xid, status, lsn) == SLRU_ABORTED) != (status == SLRU_ABORTED))
            result = slru_fail_conflict(client, xid, status);
    } while (result == 0 && *done < count && slru_clog_page(xids[*done]) == page &&
             slru_xid_is_ordinary(&client->parts, xids[*done]));
    SLRU_COUNT(client, changes, *done - 1);
    slru_slot_finish_change(client, slot);
    return result;
}

/*
 * Sets the status of an xid in a held slot, unless it is final (I1), and returns the status that it
 * has afterwards. A page write may copy the slot at any moment, and reads the LSNs after the copy.
 * Raising the LSN first ensures that a copy with the new status also waits for its WAL (I7).
 */
SLRU_FAST_PATH slru_status set_in_slot(slru_slot *slot, uint64_t xid, slru_status status,
                                       uint64_t lsn)
{
    _Atomic uint64_t *word = &slot->words[slru_clog_word(xid)];
    const uint32_t shift = slru_status_shift(xid);

    SLRU_ASSERT(atomic_load(&slot->page) == slru_clog_page(xid)); /* (I4) */
    SLRU_ASSERT(status != SLRU_IN_PROGRESS);                      /* (I1) */
    if (lsn != 0)
        slru_raise(&slot->lsns[slru_clog_word(xid) * sizeof *word / SLRU_LSN_GROUP_BYTES], lsn);
    SLRU_PAUSE("commit.lsn-raised");

    uint64_t stored = atomic_load(word);

    /* The loop would do this too, but the usual case is a few instructions shorter without it. */
    if (SLRU_LIKELY(slru_status_in_word(le64toh(stored), xid) == SLRU_IN_PROGRESS &&
                    atomic_compare_exchange_weak(word, &stored,
                                                 stored | htole64((uint64_t)status << shift))))
        return status;
    for (;;) {
        const slru_status old = slru_status_in_word(le64toh(stored), xid);

        if (slru_status_is_final(old))
            return old;
        if (atomic_compare_exchange_weak(word, &stored,
                                         stored ^ htole64((uint64_t)(old ^ status) << shift)))
            return status;
    }
}

/* ---- Concluding ------------------------------------------------------------------------------ */

int slru_clog_conclude(slru_client *client, uint64_t xid, slru_status status, int result)
{
    if (result == 0)
        return conclude_success(client, xid, status);
    slru_doubt_commit(client, xid);
    slru_spend_reservation(client, xid);
    return result;
}

/* One test covers the usual case: no group, no reservation, and no doubt about this xid. */
SLRU_FAST_PATH int conclude_success(slru_client *client, uint64_t xid, slru_status status)
{
    SLRU_PAUSE("commit.finishing");
    if (SLRU_UNLIKELY(slru_is_suspect(&client->parts, xid) | client->record->duties))
        return tie_loose_ends(client, xid, status);
    slru_end_plain_commit(client, xid);
    return 0;
}

SLRU_SLOW_PATH int tie_loose_ends(slru_client *client, uint64_t xid, slru_status status)
{
    if (slru_is_suspect(&client->parts, xid) || (client->record->duties & SLRU_ANNOUNCING))
        slru_end_commit(client, xid, status);
    else
        slru_end_plain_commit(client, xid);
    slru_spend_reservation(client, xid);
    return 0;
}
