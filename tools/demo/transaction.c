/* Xids, snapshots, savepoints, commit and abort: the order in which an engine calls libslru. */
#include "engine.h"

#include <string.h>

static uint64_t older_of(uint64_t xid, uint64_t other)
{
    return other != NO_XID && other < xid ? other : xid;
}

/* Under xid_lock. */
static void fill_snapshot(engine_session *session)
{
    const shared_state *shared = session->engine->shared;
    xid_snapshot *snapshot = &session->snapshot;

    snapshot->horizon = snapshot->xmin = snapshot->xmax = shared->next_xid;
    for (uint32_t i = 0; i < SESSIONS; i++) {
        snapshot->running[i] = shared->sessions[i].xid;
        snapshot->xmin = older_of(snapshot->xmin, snapshot->running[i]);
        snapshot->horizon = older_of(snapshot->horizon, shared->sessions[i].xmin);
    }
    snapshot->horizon = older_of(snapshot->horizon, snapshot->xmin);
    session->state->xmin = snapshot->xmin;
}

/*
 * Under xid_lock. Both logs are extended first, so that nobody meets an xid that they do not have.
 * If the process dies before it notes the xid down, that one stays in progress, with no rows.
 */
static uint64_t assign_xid(engine_session *session)
{
    shared_state *shared = session->engine->shared;
    const uint64_t xid = shared->next_xid;

    must(session->clog, slru_clog_extend(session->clog, xid));
    must(session->subtrans, slru_subtrans_extend(session->subtrans, xid));
    shared->next_xid = xid + 1;
    return xid;
}

void snapshot_take(engine_session *session)
{
    lock(&session->engine->shared->xid_lock);
    fill_snapshot(session);
    unlock(&session->engine->shared->xid_lock);
}

void snapshot_release(engine_session *session)
{
    session->state->xmin = NO_XID;
}

bool snapshot_sees(engine_session *session, uint64_t xid)
{
    const xid_snapshot *snapshot = &session->snapshot;

    if (xid == FROZEN_XID)
        return true;

    /* A snapshot lists top-level xids only, so a recent xid is judged by the top of its tree. */
    if (xid >= snapshot->xmin) {
        uint64_t top;

        must(session->subtrans, slru_subtrans_get_topmost(session->subtrans, xid, &top));
        if (top == session->state->xid)
            return must(session->clog, slru_clog_get(session->clog, xid)) != SLRU_ABORTED;
        if (top >= snapshot->xmax)
            return false;
        for (uint32_t i = 0; i < SESSIONS; i++)
            if (top == snapshot->running[i])
                return false;
    }
    return must(session->clog, slru_clog_get(session->clog, xid)) == SLRU_COMMITTED;
}

uint64_t transaction_begin(engine_session *session)
{
    lock(&session->engine->shared->xid_lock);
    fill_snapshot(session);
    session->state->xid = assign_xid(session);
    unlock(&session->engine->shared->xid_lock);
    return session->state->xid;
}

uint64_t transaction_current_xid(const engine_session *session)
{
    const session_state *state = session->state;

    return state->subxid_count > 0 ? state->subxids[state->subxid_count - 1] : state->xid;
}

void savepoint_open(engine_session *session)
{
    session_state *state = session->state;
    const uint64_t parent = transaction_current_xid(session);

    if (state->subxid_count == SAVEPOINTS_MAX)
        die("a transaction has at most %d savepoints open", SAVEPOINTS_MAX);

    lock(&session->engine->shared->xid_lock);
    const uint64_t subxid = assign_xid(session);
    state->subxids[state->subxid_count] = subxid;
    state->subxid_count++;
    unlock(&session->engine->shared->xid_lock);

    /* Before the first row carries the new xid, and so before anyone asks for its parent. */
    must(session->subtrans, slru_subtrans_set_parent(session->subtrans, subxid, parent));
}

void savepoint_roll_back(engine_session *session)
{
    must(session->clog, slru_clog_abort(session->clog, transaction_current_xid(session)));
    session->state->subxid_count--;
}

/* Only once the commit log has the outcome may a snapshot take the transaction as finished. */
static void stop_running(session_state *state)
{
    state->xid = NO_XID;
    state->subxid_count = 0;
    state->xmin = NO_XID;
}

static void mark_committed(slru_client *clog, const session_state *state, uint64_t lsn)
{
    must(clog, slru_clog_commit_tree(clog, state->xid, state->subxids, state->subxid_count, lsn));
}

static void mark_aborted(slru_client *clog, const session_state *state)
{
    must(clog, slru_clog_abort_tree(clog, state->xid, state->subxids, state->subxid_count));
}

/* Lists the transaction's xids at `xids`, and returns how many there are. */
static size_t list_xids(const session_state *state, uint64_t *xids)
{
    xids[0] = state->xid;
    memcpy(xids + 1, state->subxids, state->subxid_count * sizeof *xids);
    return 1 + state->subxid_count;
}

/*
 * Loads the xids' pages while a failure can still be answered by an abort. If other commits have
 * reserved all the buffers that can be, this one goes ahead and may have to wait for the disk.
 */
static void reserve(slru_client *clog, const uint64_t *xids, size_t count)
{
    const int result = slru_clog_reserve(clog, xids, count);

    if (result != SLRU_ELIMIT)
        must(clog, result);
}

static uint64_t append_commit_record(wal_state *wal, const session_state *state)
{
    wal_record record = {
        .type = WAL_COMMIT, .xid = state->xid, .subxid_count = (uint16_t)state->subxid_count};

    memcpy(record.subxids, state->subxids, sizeof record.subxids);
    return wal_append(wal, record);
}

static void commit_alone(engine_session *session)
{
    const session_state *state = session->state;
    uint64_t xids[1 + SAVEPOINTS_MAX];

    /* 1. Make sure that step 4 needs no I/O, and so cannot fail. */
    reserve(session->clog, xids, list_xids(state, xids));

    /* 2. Hold checkpoints back. One that passed the record and missed the status would lose it. */
    must(session->clog, slru_clog_begin_commit(session->clog, state->xid));

    /* 3. Write the record. The transaction has now committed, whatever becomes of this process. */
    const uint64_t lsn = append_commit_record(&session->engine->shared->wal, state);

    /* 4. Set the statuses. libslru keeps them off the disk until the WAL is flushed to `lsn`. */
    mark_committed(session->clog, state, lsn);
}

/*
 * Under leader_lock: the same four steps for every queued session, with one flush of the WAL. If
 * the leader dies, its group is in doubt, and the next leader resolves that by committing it again.
 */
static void lead_group(engine_session *leader)
{
    shared_state *shared = leader->engine->shared;
    session_state *members[SESSIONS];
    uint64_t tops[SESSIONS];
    uint64_t xids[SESSIONS * (1 + SAVEPOINTS_MAX)];
    size_t count = 0;
    size_t xid_count = 0;
    uint64_t lsn = 0;

    for (session_state *state = shared->sessions; state < shared->sessions + SESSIONS; state++) {
        if (state->queued) {
            members[count] = state;
            tops[count++] = state->xid;
            xid_count += list_xids(state, xids + xid_count);
        }
    }
    reserve(leader->clog, xids, xid_count);
    must(leader->clog, slru_clog_begin_group(leader->clog, tops, count));
    for (size_t i = 0; i < count; i++)
        lsn = append_commit_record(&shared->wal, members[i]);
    slru_wal_flushed(leader->engine->clog, wal_flush(&shared->wal, lsn));
    for (size_t i = 0; i < count; i++) {
        mark_committed(leader->clog, members[i], 0);
        members[i]->queued = false;
    }
    shared->groups++;
    shared->grouped_commits += count;
}

/* Sessions queue up while one leader flushes, and the first of them to get the lock leads the rest.
 */
static void commit_in_group(engine_session *session)
{
    pthread_mutex_t *leader_lock = &session->engine->shared->leader_lock;

    session->state->queued = true;
    lock(leader_lock);
    if (session->state->queued)
        lead_group(session);
    unlock(leader_lock);
}

void transaction_commit(engine_session *session, commit_mode mode)
{
    if (mode == COMMIT_SYNCHRONOUS)
        commit_in_group(session);
    else
        commit_alone(session);
    stop_running(session->state);
}

void transaction_abort(engine_session *session)
{
    mark_aborted(session->clog, session->state);
    stop_running(session->state);
}

static bool is_in_doubt(slru_client *clog, uint64_t xid)
{
    uint64_t xids[SESSIONS];
    const int count = must(clog, slru_clog_in_doubt(clog, xids, SESSIONS));

    for (int i = 0; i < count; i++)
        if (xids[i] == xid)
            return true;
    return false;
}

/* No checkpoint passes a commit in doubt, so its record, if there is one, follows the latest. */
static bool wal_has_commit(engine_handle *engine, uint64_t xid)
{
    wal_state *wal = &engine->shared->wal;
    wal_reader reader = {.wal = wal, .lsn = engine->checkpoint.redo_lsn};
    const uint64_t end_lsn = wal_flush(wal, wal->end_lsn);

    while (reader.lsn < end_lsn) {
        const wal_record *record = wal_next(&reader);

        if (record == NULL)
            die("the WAL is damaged");
        if (record->type == WAL_COMMIT && record->xid == xid)
            return true;
    }
    return false;
}

static settlement settle_xids(engine_session *server, const session_state *dead)
{
    if (is_in_doubt(server->clog, dead->xid)) {
        if (wal_has_commit(server->engine, dead->xid)) {
            mark_committed(server->clog, dead, 0); /* the search flushed the record */
            return SETTLED_DOUBT_COMMITTED;
        }
        mark_aborted(server->clog, dead);
        return SETTLED_DOUBT_ABORTED;
    }
    if (must(server->clog, slru_clog_get(server->clog, dead->xid)) == SLRU_COMMITTED)
        return SETTLED_NOTHING;
    mark_aborted(server->clog, dead);
    return SETTLED_RUNNING;
}

settlement transaction_settle(engine_session *server, uint32_t number)
{
    shared_state *shared = server->engine->shared;
    session_state *dead = &shared->sessions[number];

    /* No leader may commit the transaction while we decide about it. */
    lock(&shared->leader_lock);
    dead->queued = false;
    unlock(&shared->leader_lock);

    const settlement outcome = dead->xid == NO_XID ? SETTLED_NOTHING : settle_xids(server, dead);

    stop_running(dead);
    return outcome;
}
