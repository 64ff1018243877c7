/*
 * Committing and aborting: one xid, or a transaction together with its subtransactions.
 *
 * The client holds the slot of the xid's page (I4), raises the slot's LSN (I7), and changes two
 * bits by compare-and-swap, unless they are final (I1). It then withdraws the announcement of its
 * begun commit (doubt.c), and ends its reservation (reserve.c).
 *
 * The members of a tree may lie on many pages, so they cannot change at once. First the children
 * become sub-committed, which sends a reader to their top for the answer. Then the top commits, and
 * that is the moment of commit for them all (I2). Last, the children become committed. The commit
 * is begun throughout, even if the engine did not begin it, so that no checkpoint has half a tree.
 */
#include "cache/writeback.h"
#include "clog/doubt.h"

enum {
    CHILDREN_AT_ONCE = 128
};

/* The children are in `array` or, if that is NULL, come from `source`. */
typedef struct xid_tree {
    size_t count;
    const uint64_t *array;
    const slru_subxids *source;
} xid_tree;

typedef struct child_batch {
    const uint64_t *xids;
    size_t count;
    uint64_t room[CHILDREN_AT_ONCE];
} child_batch;

static int finish_checked(slru_client *client, uint64_t xid, const xid_tree *tree,
                          slru_status outcome, uint64_t lsn);
SLRU_FAST_PATH int commit_one(slru_client *client, uint64_t xid, uint64_t lsn);
static int finish_held(slru_client *client, uint64_t xid, slru_status found, slru_slot *slot);
static int abort_ordinary(slru_client *client, uint64_t xid);
static int set_any(slru_client *client, uint64_t xid, slru_status status, uint64_t lsn);
static int commit_tree(slru_client *client, uint64_t top, const xid_tree *tree, uint64_t lsn);
static int abort_tree(slru_client *client, uint64_t top, const xid_tree *tree, uint64_t lsn);
static int check_tree(slru_client *client, uint64_t top, const xid_tree *tree, slru_status wanted,
                      uint64_t lsn);
static int check_member(slru_client *client, uint64_t xid, slru_status wanted, bool *loading);
static int set_children(slru_client *client, const xid_tree *tree, slru_status status,
                        uint64_t lsn);
static void fetch_children(const xid_tree *tree, size_t first, child_batch *batch);
SLRU_FAST_PATH int abort_one(slru_client *client, uint64_t xid, uint64_t lsn);
SLRU_FAST_PATH int set_run(slru_client *client, const uint64_t *xids, size_t count,
                           slru_status status, uint64_t lsn);
SLRU_FAST_PATH slru_status set_in_slot(slru_slot *slot, uint64_t xid, slru_status status,
                                       uint64_t lsn);
SLRU_FAST_PATH int conclude_success(slru_client *client, uint64_t xid, slru_status status);
static int tie_loose_ends(slru_client *client, uint64_t xid, slru_status status);

int slru_clog_commit(slru_client *client, uint64_t xid, uint64_t lsn)
{
    if (SLRU_UNLIKELY(!slru_clog_is_writable(client)))
        return finish_checked(client, xid, NULL, SLRU_COMMITTED, lsn);
    return commit_one(client, xid, lsn);
}

int slru_clog_abort(slru_client *client, uint64_t xid)
{
    if (SLRU_UNLIKELY(!slru_clog_is_writable(client)))
        return finish_checked(client, xid, NULL, SLRU_ABORTED, 0);
    return slru_clog_set_one(client, xid, SLRU_ABORTED, 0);
}

int slru_clog_commit_tree(slru_client *client, uint64_t xid, const uint64_t *subxids, size_t count,
                          uint64_t lsn)
{
    return finish_checked(client, xid, &(xid_tree){count, subxids, NULL}, SLRU_COMMITTED, lsn);
}

int slru_clog_abort_tree(slru_client *client, uint64_t xid, const uint64_t *subxids, size_t count)
{
    return finish_checked(client, xid, &(xid_tree){count, subxids, NULL}, SLRU_ABORTED, 0);
}

int slru_clog_finish(slru_client *client, uint64_t xid, const slru_subxids *subxids,
                     slru_status outcome, uint64_t lsn)
{
    if (subxids != NULL && subxids->count > 0)
        return finish_checked(client, xid, &(xid_tree){subxids->count, NULL, subxids}, outcome,
                              lsn);
    if (SLRU_UNLIKELY(!slru_clog_is_writable(client) || !slru_status_is_final(outcome)))
        return finish_checked(client, xid, NULL, outcome, lsn);
    return slru_clog_set_one(client, xid, outcome, lsn);
}

/* `tree` is NULL for an xid alone. That differs from a tree with no children, which is begun. */
SLRU_SLOW_PATH int finish_checked(slru_client *client, uint64_t xid, const xid_tree *tree,
                                  slru_status outcome, uint64_t lsn)
{
    const slru_change change =
        tree != NULL && tree->count > 0 ? SLRU_CHANGE_MANY : SLRU_CHANGE_FINISH;
    int result = slru_clog_enter(client, change, xid);

    if (result == 0 && !slru_status_is_final(outcome))
        result =
            slru_fail(&client->error, SLRU_EINVAL,
                      "outcome is %d; it must be SLRU_COMMITTED or SLRU_ABORTED", (int)outcome);
    if (result == 0 && tree == NULL)
        result = set_any(client, xid, outcome, lsn);
    else if (result == 0)
        result = slru_clog_conclude(client, xid, outcome,
                                    outcome == SLRU_COMMITTED ? commit_tree(client, xid, tree, lsn)
                                                              : abort_tree(client, xid, tree, lsn));
    return slru_clog_leave(client, change, xid, result);
}

/* ---- One xid --------------------------------------------------------------------------------- */

int slru_clog_set_one(slru_client *client, uint64_t xid, slru_status status, uint64_t lsn)
{
    if (status == SLRU_COMMITTED)
        return commit_one(client, xid, lsn);
    if (SLRU_UNLIKELY(lsn != 0) || !slru_xid_is_ordinary(&client->parts, xid))
        return set_any(client, xid, SLRU_ABORTED, lsn);
    return abort_ordinary(client, xid);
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

SLRU_SLOW_PATH int abort_ordinary(slru_client *client, uint64_t xid)
{
    const int result = abort_one(client, xid, 0);

    return SLRU_LIKELY(result > 0) ? conclude_success(client, xid, SLRU_ABORTED)
                                   : slru_clog_conclude(client, xid, SLRU_ABORTED, result);
}

/* Whatever the fast paths have declined. */
SLRU_SLOW_PATH int set_any(slru_client *client, uint64_t xid, slru_status status, uint64_t lsn)
{
    const int result = slru_client_check_lsn(client, lsn);

    return slru_clog_conclude(client, xid, status,
                              result < 0 ? result : slru_clog_set(client, &xid, 1, status, lsn));
}

/* ---- Trees ----------------------------------------------------------------------------------- */

static bool is_callers_mistake(int result)
{
    return result == SLRU_EINVAL || result == SLRU_ECONFLICT || result == SLRU_ETRUNCATED ||
           result == SLRU_EUNASSIGNED || result == SLRU_EWAL;
}

/*
 * If the checks find a mistake of the caller's, nothing has changed, so a commit that only we have
 * begun is withdrawn. One that the engine began may have a WAL record, and goes into doubt.
 */
static int commit_tree(slru_client *client, uint64_t top, const xid_tree *tree, uint64_t lsn)
{
    const int begun_here = slru_begin_tree(client, top, tree->count > 0);
    int result = begun_here < 0 ? begun_here : check_tree(client, top, tree, SLRU_COMMITTED, lsn);

    if (result < 0) {
        if (begun_here > 0 && is_callers_mistake(result))
            slru_end_commit(client, top, SLRU_IN_PROGRESS);
        return result;
    }
    result = set_children(client, tree, SLRU_SUB_COMMITTED, 0);
    SLRU_PAUSE("tree.children-marked");
    if (result == 0)
        result = slru_clog_set(client, &top, 1, SLRU_COMMITTED, lsn);
    SLRU_PAUSE("tree.top-committed");
    if (result == 0)
        result = set_children(client, tree, SLRU_COMMITTED, lsn);
    SLRU_PAUSE("tree.children-committed");
    if (result == 0)
        slru_flag_tree(client, top, false);
    return result;
}

/* The top goes first, so that a child which is still sub-committed can never read as committed. */
static int abort_tree(slru_client *client, uint64_t top, const xid_tree *tree, uint64_t lsn)
{
    int result = check_tree(client, top, tree, SLRU_ABORTED, lsn);

    if (result == 0)
        result = slru_clog_set(client, &top, 1, SLRU_ABORTED, lsn);
    SLRU_PAUSE("tree.top-aborted");
    return result < 0 ? result : set_children(client, tree, SLRU_ABORTED, lsn);
}

/* Finds what would stop the call part-way, before anything has changed. */
static int check_tree(slru_client *client, uint64_t top, const xid_tree *tree, slru_status wanted,
                      uint64_t lsn)
{
    child_batch batch;
    bool loading = true;
    int result = slru_client_check_lsn(client, lsn);

    if (result == 0 && tree->count > 0 && tree->array == NULL &&
        (tree->source == NULL || tree->source->at == NULL))
        return slru_fail(&client->error, SLRU_EINVAL, "subxids is NULL");
    if (result == 0)
        result = check_member(client, top, wanted, &loading);
    for (size_t first = 0; result == 0 && first < tree->count; first += batch.count) {
        fetch_children(tree, first, &batch);
        for (size_t i = 0; result == 0 && i < batch.count; i++)
            result = check_member(client, batch.xids[i], wanted, &loading);
    }
    return result;
}

/*
 * A member's page is about to change, so one that has no slot is loaded now, and read only once,
 * even if the summary could answer. If that fails, *loading is cleared and plain lookups do the
 * checking; the change reports the cause.
 */
static int check_member(slru_client *client, uint64_t xid, slru_status wanted, bool *loading)
{
    if (slru_client_redo_is_moot(client, xid) && xid != 0)
        return 0;

    int status = slru_clog_look_up_with(client, xid, SLRU_READ_NOTHING);

    if (SLRU_UNLIKELY(status == SLRU_EUNCACHED || client->reader.last_summary_xid == xid) &&
        !slru_status_is_final((slru_status)status)) {
        *loading = *loading && slru_cache_expect_change(client, xid, slru_clog_page(xid));
        status = slru_clog_look_up(client, xid);
    }
    if (status == (wanted == SLRU_COMMITTED ? SLRU_ABORTED : SLRU_COMMITTED))
        return slru_fail_conflict(client, xid, wanted);
    if (status < 0)
        return status;
    return wanted == SLRU_ABORTED ? slru_check_rivals(client, xid, true) : 0;
}

static int set_children(slru_client *client, const xid_tree *tree, slru_status status, uint64_t lsn)
{
    child_batch batch;
    int result = 0;

    for (size_t first = 0; result == 0 && first < tree->count; first += batch.count) {
        fetch_children(tree, first, &batch);
        result = slru_clog_set(client, batch.xids, batch.count, status, lsn);
    }
    return result;
}

/* Fetches children from `first` on. The engine's function never runs while a slot is held. */
static void fetch_children(const xid_tree *tree, size_t first, child_batch *batch)
{
    batch->count = tree->count - first;
    if (tree->array != NULL) {
        batch->xids = tree->array + first;
        return;
    }
    batch->xids = batch->room;
    batch->count = (size_t)slru_min(batch->count, CHILDREN_AT_ONCE);
    for (size_t i = 0; i < batch->count; i++)
        batch->room[i] = tree->source->at(tree->source->context, first + i);
}

/* ---- Setting the bits ------------------------------------------------------------------------ */

int slru_clog_set(slru_client *client, const uint64_t *xids, size_t count, slru_status status,
                  uint64_t lsn)
{
    for (size_t i = 0; i < count;) {
        int done;

        if (!slru_xid_is_stored(client, xids[i]))
            done = slru_check_unstored(client, xids[i], status);
        else if (status == SLRU_ABORTED)
            done = abort_one(client, xids[i], lsn);
        else
            done = set_run(client, xids + i, count - i, status, lsn);
        if (done < 0)
            return done;
        i += done > 0 ? (size_t)done : 1;
    }
    return 0;
}

/* An abort is announced for as long as it takes, so that it cannot overtake a begun commit. */
SLRU_FAST_PATH int abort_one(slru_client *client, uint64_t xid, uint64_t lsn)
{
    const int position = slru_begin_abort(client, xid);

    if (position < 0)
        return position;

    const int result = set_run(client, &xid, 1, SLRU_ABORTED, lsn);

    slru_withdraw(client, position);
    return result;
}

/* Sets xids[0] and some after it on the same page. Returns how many that was, or an error. */
SLRU_FAST_PATH int set_run(slru_client *client, const uint64_t *xids, size_t count,
                           slru_status status, uint64_t lsn)
{
    const uint64_t page = slru_clog_page(xids[0]);
    const size_t most = (size_t)slru_min(count, SLRU_CLOG_XIDS_PER_PAGE);
    size_t done = 0;
    slru_slot *slot;
    int result = slru_hold_xid(client, xids[0], &slot);

    if (result < 0)
        return result;
    do {
        const uint64_t xid = xids[done++];

        if ((set_in_slot(slot, xid, status, lsn) == SLRU_ABORTED) != (status == SLRU_ABORTED))
            result = slru_fail_conflict(client, xid, status);
    } while (result == 0 && done < most && slru_clog_page(xids[done]) == page &&
             slru_xid_is_ordinary(&client->parts, xids[done]));
    SLRU_COUNT(client, changes, done - 1);
    slru_slot_finish_change(client, slot);
    return result < 0 ? result : (int)done;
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
