/* Begin, commit and abort: the order in which an engine calls libslru. */
#include "engine.h"

void snapshot_take(engine_session *session)
{
    must(session->clog, slru_snapshot_take(session->clog, &session->snapshot));
}

void snapshot_release(engine_session *session)
{
    slru_snapshot_release(session->snapshot);
    session->snapshot = NULL;
}

bool snapshot_sees(engine_session *session, uint64_t xid)
{
    bool seen = true;

    if (xid != FROZEN_XID)
        must(session->clog, slru_snapshot_sees(session->snapshot, xid, &seen));
    return seen;
}

/* The snapshot comes first, so that the new xid is higher than all that it sees. */
void transaction_begin(engine_session *session)
{
    snapshot_take(session);
    must(session->clog, slru_txn_begin(session->clog, &session->xid));
}

void transaction_commit(engine_session *session, commit_mode mode)
{
    wal_state *wal = &session->engine->shared->wal;

    /* 1. Whatever can fail fails here, and checkpoints wait from here on. */
    must(session->clog, slru_txn_precommit(session->clog));

    /* 2. Write the record. The transaction has now committed, whatever becomes of this process. */
    const uint64_t lsn = wal_append(wal, (wal_record){.type = WAL_COMMIT, .xid = session->xid});

    if (mode == COMMIT_SYNCHRONOUS)
        slru_wal_flushed(session->engine->clog, wal_flush(wal, lsn));

    /* 3. Show it. libslru keeps the status off the disk until the WAL is flushed to `lsn`. */
    must(session->clog, slru_txn_commit(session->clog, lsn));
    snapshot_release(session);
}

void transaction_abort(engine_session *session)
{
    must(session->clog, slru_txn_abort(session->clog));
    snapshot_release(session);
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

bool transaction_settle(engine_session *server, uint64_t xid)
{
    const bool committed = wal_has_commit(server->engine, xid);

    /* The search has flushed the record, so there is no LSN to wait for. */
    must(server->clog,
         committed ? slru_clog_commit(server->clog, xid, 0) : slru_clog_abort(server->clog, xid));
    return committed;
}
