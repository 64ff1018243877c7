/* Setting statuses, and announcing commits to checkpoints. */
#include "clog/commit.h"

#include <inttypes.h>

#include "cache/doubt.h"
#include "cache/group.h"
#include "cache/read.h"
#include "cache/record.h"
#include "cache/writeback.h"
#include "clog/lookup.h"
#include "clog/reserve.h"
#include "os/error.h"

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

int slru_clog_fail_conflict(slru_client *client, uint64_t xid, slru_status wanted)
{
    return slru_fail(&client->error, SLRU_ECONFLICT, "xid %" PRIu64 " has already %s", xid,
                     wanted == SLRU_ABORTED ? "committed" : "aborted");
}

static bool conflicts(slru_status found, slru_status wanted)
{
    return (found == SLRU_ABORTED) != (wanted == SLRU_ABORTED);
}

/*
 * For an xid that has no stored status, because it is special or because redo has come to one that
 * was truncated. Xid 0 is refused, and so is the abort of one of PostgreSQL's two permanent xids.
 */
static int set_unstored(slru_client *client, uint64_t xid, slru_status status)
{
    if (!slru_xid_is_special(client, xid))
        return 0;
    if ((uint32_t)xid == 0)
        return slru_fail_invalid_xid(client, xid);
    return conflicts(SLRU_COMMITTED, status) ? slru_clog_fail_conflict(client, xid, status) : 0;
}

/* Sets xids[0] and those after it on the same page, and stores how many that was. */
static int set_run(slru_client *client, const uint64_t *xids, size_t count, slru_status status,
                   uint64_t lsn, size_t *done)
{
    const uint64_t page = slru_clog_page(xids[0]);
    slru_slot *slot;
    int result = slru_cache_hold(client, xids[0], page, &slot);

    *done = 0;
    if (result < 0)
        return result;
    do {
        const uint64_t xid = xids[(*done)++];

        if (conflicts(set_in_slot(slot, xid, status, lsn), status))
            result = slru_clog_fail_conflict(client, xid, status);
    } while (result == 0 && *done < count && slru_clog_page(xids[*done]) == page &&
             slru_xid_is_ordinary(&client->parts, xids[*done]));
    SLRU_COUNT(client, changes, *done - 1);
    slru_slot_finish_change(client, slot);
    return result;
}

int slru_clog_set(slru_client *client, const uint64_t *xids, size_t count, slru_status status,
                  uint64_t lsn)
{
    int result = 0;

    for (size_t i = 0, done = 1; result == 0 && i < count; i += done, done = 1) {
        result = slru_xid_is_stored(client, xids[i])
                     ? set_run(client, xids + i, count - i, status, lsn, &done)
                     : set_unstored(client, xids[i], status);
    }
    return result;
}

int slru_clog_begin(slru_client *client, uint64_t xid)
{
    const uint64_t begun = atomic_load_explicit(&client->record->begun, memory_order_relaxed);

    if (begun != 0 && begun != xid)
        return slru_fail(&client->error, SLRU_EINVAL,
                         "this client has begun the commit of xid %" PRIu64 "; finish it first",
                         begun);
    atomic_store(&client->record->begun, xid);
    SLRU_PAUSE("commit.begun");
    return 0;
}

/* Returns 1 if a commit of the xid would store a status, 0 if it would not, or an error. */
static int check_beginning(slru_client *client, uint64_t xid)
{
    if (!slru_xid_is_stored(client, xid))
        return set_unstored(client, xid, SLRU_COMMITTED);

    const int result = slru_client_check_entry(client, xid, slru_clog_page(xid));

    return result < 0 ? result : 1;
}

SLRU_SLOW_PATH int begin_checked(slru_client *client, uint64_t xid)
{
    int result = slru_client_enter(client, SLRU_KIND_CLOG, SLRU_TO_CHANGE);

    if (result == 0)
        result = check_beginning(client, xid);
    return result <= 0 ? result : slru_clog_begin(client, xid);
}

int slru_clog_begin_commit(slru_client *client, uint64_t xid)
{
    if (SLRU_LIKELY(client != NULL && client->writable[SLRU_KIND_CLOG]) &&
        slru_xid_is_ordinary(&client->parts, xid) && slru_xid_is_assigned(&client->parts, xid))
        return slru_clog_begin(client, xid);
    return begin_checked(client, xid);
}

static int add_to_group(slru_client *client, uint64_t xid)
{
    if (slru_group_add(client, xid))
        return 0;

    /* Some of the commits in the way may be those of dead leaders. */
    slru_reap_all(client);
    if (slru_group_add(client, xid))
        return 0;
    return slru_fail(&client->error, SLRU_ELIMIT,
                     "the groups of all clients can hold %u commits at once; begin fewer, or try "
                     "again when others have finished",
                     SLRU_GROUP_COMMITS_MAX);
}

int slru_clog_begin_group(slru_client *client, const uint64_t *xids, size_t count)
{
    bool added[SLRU_GROUP_COMMITS_MAX];
    size_t done = 0;
    int result = slru_client_enter(client, SLRU_KIND_CLOG, SLRU_TO_CHANGE);

    if (result < 0)
        return result;
    if (xids == NULL && count > 0)
        return slru_fail(&client->error, SLRU_EINVAL, "xids is NULL");
    if (count > SLRU_GROUP_COMMITS_MAX)
        return slru_fail(&client->error, SLRU_ELIMIT, "a group has at most %u commits, not %zu",
                         SLRU_GROUP_COMMITS_MAX, count);
    for (; result >= 0 && done < count; done++) {
        result = check_beginning(client, xids[done]);
        added[done] = result > 0 && !slru_group_has(client, xids[done]);
        if (added[done])
            result = add_to_group(client, xids[done]);
    }
    if (result >= 0)
        return 0;

    /* No WAL record has been written for these yet, so they can simply be withdrawn. */
    while (done-- > 0) {
        if (added[done])
            slru_group_remove(client, xids[done]);
    }
    return result;
}

/* The release pairs with the load by a waiting checkpoint, which must see the status. */
SLRU_FAST_PATH void end_begun(slru_record *record, uint64_t xid)
{
    SLRU_PAUSE("commit.finishing");
    if (atomic_load_explicit(&record->begun, memory_order_relaxed) == xid)
        atomic_store_explicit(&record->begun, 0, memory_order_release);
}

/*
 * Removing the doubt here only keeps the statistics current. A checkpoint finds resolved doubts by
 * their statuses, so nothing is lost if the lock is busy or the xid is put in doubt later. An abort
 * of the top resolves even a tree, so for an abort we pass `tree`, which removes a doubt of either
 * kind.
 */
SLRU_SLOW_PATH int tie_loose_ends(slru_client *client, uint64_t xid, slru_status status)
{
    slru_group_remove(client, xid);
    if (client->record->duties & SLRU_RESERVING)
        slru_clog_spend_reservation(client, xid);
    if (slru_is_in_doubt(client->parts.region, xid))
        slru_doubt_try_remove(client, &(slru_doubt){.entry = xid, .tree = status == SLRU_ABORTED});
    return 0;
}

/* One test covers the usual case: no group, no reservation, and no doubt about this xid. */
SLRU_FAST_PATH int conclude_success(slru_client *client, uint64_t xid, slru_status status)
{
    slru_record *record = client->record;
    const slru_region *region = client->parts.region;

    end_begun(record, xid);
    if (SLRU_UNLIKELY(slru_is_suspect(region, xid) | record->duties))
        return tie_loose_ends(client, xid, status);
    return 0;
}

int slru_clog_conclude(slru_client *client, uint64_t xid, slru_status status, int result)
{
    if (result == 0)
        return conclude_success(client, xid, status);
    slru_doubt_own(client, xid);
    slru_clog_spend_reservation(client, xid);
    return result;
}

SLRU_SLOW_PATH int set_checked(slru_client *client, uint64_t xid, slru_status status, uint64_t lsn)
{
    int result = slru_client_enter(client, SLRU_KIND_CLOG, SLRU_TO_CHANGE);

    if (result < 0)
        return result;
    result = slru_client_check_lsn(client, lsn);
    if (result == 0)
        result = slru_clog_set(client, &xid, 1, status, lsn);
    return slru_clog_conclude(client, xid, status, result);
}

SLRU_SLOW_PATH int finish_held(slru_client *client, uint64_t xid, slru_status status,
                               slru_status found, slru_slot *slot)
{
    slru_slot_finish_change(client, slot);
    return slru_clog_conclude(client, xid, status,
                              found == status ? 0 : slru_clog_fail_conflict(client, xid, status));
}

/*
 * A cached commit is two locked instructions, which take nearly all of its time: the hold, which
 * lets it do without a lock, and the compare-and-swap. Adjacent xids share a cache line. Spreading
 * them over lines gains nothing with two committers, since the line that a commit needs is still
 * the one that the other processor wrote last.
 */
SLRU_FAST_PATH int set_one(slru_client *client, uint64_t xid, slru_status status, uint64_t lsn)
{
    if (SLRU_UNLIKELY(client == NULL || !client->writable[SLRU_KIND_CLOG] ||
                      (lsn != 0 && !client->has_wal_hook)) ||
        !slru_xid_is_ordinary(&client->parts, xid))
        return set_checked(client, xid, status, lsn);

    slru_slot *slot = slru_slot_hinted(&client->parts, slru_clog_page(xid));

    if (!slru_slot_try_hold(client, slot, slru_clog_page(xid)))
        return set_checked(client, xid, status, lsn);

    const slru_status found = set_in_slot(slot, xid, status, lsn);

    /* Everything unusual is a tail call, so that the usual case needs no stack frame. */
    if (SLRU_UNLIKELY(found != status || !slru_slot_is_marked(slot)))
        return finish_held(client, xid, status, found, slot);
    slru_slot_finish_marked_change(client, slot);
    return conclude_success(client, xid, status);
}

int slru_clog_set_one(slru_client *client, uint64_t xid, slru_status status, uint64_t lsn)
{
    return set_one(client, xid, status, lsn);
}

int slru_clog_commit(slru_client *client, uint64_t xid, uint64_t lsn)
{
    return set_one(client, xid, SLRU_COMMITTED, lsn);
}

int slru_clog_abort(slru_client *client, uint64_t xid)
{
    return set_one(client, xid, SLRU_ABORTED, 0);
}
