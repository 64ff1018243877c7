/*
 * Committing and aborting a transaction together with its subtransactions.
 *
 * The children become sub-committed, then the top commits, and then the children do. Setting the
 * top is the moment of commit: by then no child reads as in progress (I2).
 */
#include "os/error.h"
#include "region/doubt.h"
#include "xact/commit.h"
#include "xact/lookup.h"

typedef struct tree {
    uint64_t top;
    const uint64_t *children;
    size_t count;
} tree;

static int check_member(slru_client *client, uint64_t xid, slru_status wanted)
{
    const slru_status opposite = wanted == SLRU_COMMITTED ? SLRU_ABORTED : SLRU_COMMITTED;

    if (xid != 0 && slru_client_redo_is_moot(client, xid))
        return 0;

    const int status = slru_clog_look_up(client, xid);

    if (status == (int)opposite)
        return slru_clog_fail_conflict(client, xid, wanted);
    return status < 0 ? status : 0;
}

/* Finds what would stop the tree part-way, before anything has changed. */
static int check_tree(slru_client *client, const tree *members, slru_status wanted)
{
    if (members->children == NULL && members->count > 0)
        return slru_fail(&client->error, SLRU_EINVAL, "subxids is NULL");

    int result = check_member(client, members->top, wanted);

    for (size_t i = 0; result == 0 && i < members->count; i++)
        result = check_member(client, members->children[i], wanted);
    return result;
}

static bool is_callers_mistake(int result)
{
    return result == SLRU_EINVAL || result == SLRU_ECONFLICT || result == SLRU_ETRUNCATED ||
           result == SLRU_EUNASSIGNED || result == SLRU_EWAL;
}

static int commit_members(slru_client *client, const tree *members, uint64_t lsn)
{
    int result = slru_clog_set(client, members->children, members->count, SLRU_SUB_COMMITTED, 0);

    SLRU_PAUSE("tree.children-marked");
    if (result == 0)
        result = slru_clog_set(client, &members->top, 1, SLRU_COMMITTED, lsn);
    SLRU_PAUSE("tree.top-committed");
    if (result == 0)
        result = slru_clog_set(client, members->children, members->count, SLRU_COMMITTED, lsn);
    SLRU_PAUSE("tree.children-committed");
    return result < 0 ? result : slru_doubt_complete_tree(client, members->top);
}

int slru_clog_commit_tree(slru_client *client, uint64_t xid, const uint64_t *subxids, size_t count,
                          uint64_t lsn)
{
    const tree members = {xid, subxids, count};
    int result = slru_client_enter(client, SLRU_KIND_CLOG, SLRU_TO_CHANGE);

    if (result < 0)
        return result;

    slru_record *record = client->record;
    const bool was_begun = atomic_load(&record->begun) == xid;

    /* Before it is begun, so that no death makes it look like a plain commit. */
    atomic_store(&record->begun_tree, count > 0 ? xid : 0);
    result = slru_clog_begin(client, xid);
    if (result == 0)
        result = slru_client_check_lsn(client, lsn);
    if (result == 0)
        result = check_tree(client, &members, SLRU_COMMITTED);
    if (result == 0)
        result = commit_members(client, &members, lsn);
    else if (is_callers_mistake(result) && !was_begun && atomic_load(&record->begun) == xid)
        atomic_store(&record->begun, 0);
    result = slru_clog_finish(client, xid, SLRU_COMMITTED, result);
    if (atomic_load(&record->begun) != xid)
        atomic_store(&record->begun_tree, 0);
    return result;
}

int slru_clog_abort_tree(slru_client *client, uint64_t xid, const uint64_t *subxids, size_t count)
{
    const tree members = {xid, subxids, count};
    int result = slru_client_enter(client, SLRU_KIND_CLOG, SLRU_TO_CHANGE);

    if (result < 0)
        return result;
    result = check_tree(client, &members, SLRU_ABORTED);
    if (result == 0)
        result = slru_clog_set(client, &xid, 1, SLRU_ABORTED, 0);
    SLRU_PAUSE("tree.top-aborted");
    if (result == 0)
        result = slru_clog_set(client, subxids, count, SLRU_ABORTED, 0);
    return slru_clog_finish(client, xid, SLRU_ABORTED, result);
}
