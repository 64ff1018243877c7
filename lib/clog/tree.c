/*
 * Committing and aborting a transaction together with its subtransactions.
 *
 * The members may lie on many pages, so they cannot change at once. First the children become
 * sub-committed, which sends a reader to their top for the answer. Then the top commits, and that
 * is the moment of commit for them all (I2). Last, the children become committed. The commit is
 * begun throughout, even if the engine did not begin it, so that no checkpoint stores half a tree.
 */
#include "clog/commit.h"
#include "clog/doubt.h"
#include "clog/lookup.h"

enum {
    CHILDREN_AT_ONCE = 128
};

/* The children are in `array` or, if that is NULL, come from `source`. */
typedef struct xid_tree {
    uint64_t top;
    size_t count;
    const uint64_t *array;
    const slru_subxids *source;
} xid_tree;

typedef struct child_batch {
    const uint64_t *xids;
    size_t count;
    uint64_t room[CHILDREN_AT_ONCE];
} child_batch;

static int finish_tree(slru_client *client, const xid_tree *tree, slru_status outcome,
                       uint64_t lsn);
static int commit_tree(slru_client *client, const xid_tree *tree, uint64_t lsn);
static bool is_callers_mistake(int result);
static int commit_members(slru_client *client, const xid_tree *tree, uint64_t lsn);
static int abort_tree(slru_client *client, const xid_tree *tree, uint64_t lsn);
static int set_children(slru_client *client, const xid_tree *tree, slru_status status,
                        uint64_t lsn);
static int check_tree(slru_client *client, const xid_tree *tree, slru_status wanted, uint64_t lsn);
static int check_member(slru_client *client, uint64_t xid, slru_status wanted, bool *loading);
static int look_up_member(slru_client *client, uint64_t xid, bool *loading);
static void fetch_children(const xid_tree *tree, size_t first, child_batch *batch);

int slru_clog_commit_tree(slru_client *client, uint64_t xid, const uint64_t *subxids, size_t count,
                          uint64_t lsn)
{
    return finish_tree(client, &(xid_tree){.top = xid, .count = count, .array = subxids},
                       SLRU_COMMITTED, lsn);
}

int slru_clog_abort_tree(slru_client *client, uint64_t xid, const uint64_t *subxids, size_t count)
{
    return finish_tree(client, &(xid_tree){.top = xid, .count = count, .array = subxids},
                       SLRU_ABORTED, 0);
}

int slru_clog_finish(slru_client *client, uint64_t xid, const slru_subxids *subxids,
                     slru_status outcome, uint64_t lsn)
{
    if (subxids == NULL || subxids->count == 0) {
        if (slru_status_is_final(outcome))
            return slru_clog_finish_one(client, xid, outcome, lsn);
        return finish_tree(client, &(xid_tree){.top = xid}, outcome, lsn);
    }

    const xid_tree tree = {
        .top = xid, .count = subxids->count, .source = subxids->at != NULL ? subxids : NULL};

    return finish_tree(client, &tree, outcome, lsn);
}

static int finish_tree(slru_client *client, const xid_tree *tree, slru_status outcome, uint64_t lsn)
{
    const slru_change change = tree->count > 0 ? SLRU_CHANGE_MANY : SLRU_CHANGE_FINISH;
    int result = slru_clog_enter(client, change, tree->top);

    if (result == 0 && !slru_status_is_final(outcome))
        result =
            slru_fail(&client->error, SLRU_EINVAL,
                      "outcome is %d; it must be SLRU_COMMITTED or SLRU_ABORTED", (int)outcome);
    if (result == 0)
        result = slru_clog_conclude(client, tree->top, outcome,
                                    outcome == SLRU_COMMITTED ? commit_tree(client, tree, lsn)
                                                              : abort_tree(client, tree, lsn));
    return slru_clog_leave(client, change, tree->top, result);
}

/*
 * If the checks find a mistake of the caller's, nothing has changed, so a commit that only we have
 * begun is withdrawn. One that the engine began may have a WAL record, and goes into doubt.
 */
static int commit_tree(slru_client *client, const xid_tree *tree, uint64_t lsn)
{
    const int begun_here = slru_begin_tree(client, tree->top, tree->count > 0);
    const int result = begun_here < 0 ? begun_here : check_tree(client, tree, SLRU_COMMITTED, lsn);

    if (result == 0)
        return commit_members(client, tree, lsn);
    if (begun_here > 0 && is_callers_mistake(result))
        slru_end_commit(client, tree->top, SLRU_IN_PROGRESS);
    return result;
}

static bool is_callers_mistake(int result)
{
    return result == SLRU_EINVAL || result == SLRU_ECONFLICT || result == SLRU_ETRUNCATED ||
           result == SLRU_EUNASSIGNED || result == SLRU_EWAL;
}

static int commit_members(slru_client *client, const xid_tree *tree, uint64_t lsn)
{
    int result = set_children(client, tree, SLRU_SUB_COMMITTED, 0);

    SLRU_PAUSE("tree.children-marked");
    if (result == 0)
        result = slru_clog_set(client, &tree->top, 1, SLRU_COMMITTED, lsn);
    SLRU_PAUSE("tree.top-committed");
    if (result == 0)
        result = set_children(client, tree, SLRU_COMMITTED, lsn);
    SLRU_PAUSE("tree.children-committed");
    if (result == 0)
        slru_complete_tree(client, tree->top);
    return result;
}

/* The top goes first, so that a child which is still sub-committed can never read as committed. */
static int abort_tree(slru_client *client, const xid_tree *tree, uint64_t lsn)
{
    child_batch batch;
    int result = check_tree(client, tree, SLRU_ABORTED, lsn);

    if (result == 0)
        result = slru_clog_set_aborted(client, tree->top, lsn);
    SLRU_PAUSE("tree.top-aborted");
    for (size_t first = 0; result == 0 && first < tree->count; first += batch.count) {
        fetch_children(tree, first, &batch);
        for (size_t i = 0; result == 0 && i < batch.count; i++)
            result = slru_clog_set_aborted(client, batch.xids[i], lsn);
    }
    return result;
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

/* Finds what would stop the call part-way, before anything has changed. */
static int check_tree(slru_client *client, const xid_tree *tree, slru_status wanted, uint64_t lsn)
{
    child_batch batch;
    bool loading = true;
    int result = slru_client_check_lsn(client, lsn);

    if (result == 0 && tree->count > 0 && tree->array == NULL && tree->source == NULL)
        return slru_fail(&client->error, SLRU_EINVAL, "subxids is NULL");
    if (result == 0)
        result = check_member(client, tree->top, wanted, &loading);
    for (size_t first = 0; result == 0 && first < tree->count; first += batch.count) {
        fetch_children(tree, first, &batch);
        for (size_t i = 0; result == 0 && i < batch.count; i++)
            result = check_member(client, batch.xids[i], wanted, &loading);
    }
    return result;
}

static int check_member(slru_client *client, uint64_t xid, slru_status wanted, bool *loading)
{
    const slru_status opposite = wanted == SLRU_COMMITTED ? SLRU_ABORTED : SLRU_COMMITTED;

    if (xid != 0 && slru_client_redo_is_moot(client, xid))
        return 0;

    const int status = look_up_member(client, xid, loading);

    if (status == (int)opposite)
        return slru_fail_conflict(client, xid, wanted);
    if (status < 0)
        return status;
    return wanted == SLRU_ABORTED ? slru_check_abort(client, xid) : 0;
}

/*
 * A member's page is about to change, so one that has no slot is loaded now, and read only
 * once. If that fails, *loading is cleared and plain lookups do the checking; the change reports
 * the cause.
 */
static int look_up_member(slru_client *client, uint64_t xid, bool *loading)
{
    const int status = slru_clog_look_up_with(client, xid, SLRU_READ_NOTHING);

    /* The summary can answer for an unfinished xid, but its page is needed all the same. */
    if (SLRU_LIKELY(status != SLRU_EUNCACHED && client->reader.last_summary_xid != xid) ||
        slru_status_is_final((slru_status)status))
        return status;
    *loading = *loading && slru_cache_expect_change(client, xid, slru_clog_page(xid));
    return slru_clog_look_up(client, xid);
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
