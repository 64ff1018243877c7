/* Row versions: reading, writing and freezing. Every decision here is a commit-log lookup. */
#include "engine.h"

#include <inttypes.h>

static bool is_aborted(engine_session *session, uint64_t xid)
{
    return xid != FROZEN_XID &&
           must(session->clog, slru_clog_get(session->clog, xid)) == SLRU_ABORTED;
}

/* The newest version that is older than `limit`, or NULL. */
static row_version *newest_before(table_row *row, uint64_t limit)
{
    row_version *newest = NULL;

    for (row_version *version = row->versions; version < row->versions + ROW_VERSIONS; version++)
        if (version->xid != NO_XID && version->xid < limit &&
            (newest == NULL || version->xid > newest->xid))
            newest = version;
    return newest;
}

/* The newest version that is older than `limit` and not aborted, or NULL. */
static row_version *live_before(engine_session *session, table_row *row, uint64_t limit)
{
    row_version *version = newest_before(row, limit);

    while (version != NULL && is_aborted(session, version->xid))
        version = newest_before(row, version->xid);
    return version;
}

int64_t table_read(engine_session *session, uint32_t account)
{
    table_row *row = &session->engine->shared->rows[account];

    lock(&row->lock);
    const row_version *version = newest_before(row, UINT64_MAX);
    while (version != NULL && !snapshot_sees(session, version->xid))
        version = newest_before(row, version->xid);
    if (version == NULL)
        die("no version of account %" PRIu32 " is visible", account);
    const int64_t balance = version->balance;
    unlock(&row->lock);

    return balance;
}

/* A version that no snapshot can see, or NULL. */
static row_version *find_dead(engine_session *session, table_row *row)
{
    /* Every snapshot sees this version or a newer one. */
    const row_version *base = live_before(session, row, session->horizon);

    for (row_version *version = row->versions; version < row->versions + ROW_VERSIONS; version++)
        if (version->xid == NO_XID || (base != NULL && version->xid < base->xid) ||
            is_aborted(session, version->xid))
            return version;
    return NULL;
}

/* Where the session may put a version: over its own, or over a dead one. Or NULL. */
static row_version *find_room(engine_session *session, table_row *row)
{
    row_version *newest = live_before(session, row, UINT64_MAX);

    if (newest == NULL || !snapshot_sees(session, newest->xid))
        return NULL;

    row_version *room = newest->xid == session->xid ? newest : find_dead(session, row);
    if (room != NULL)
        return room;
    must(session->clog, slru_txn_oldest_needed(session->clog, &session->horizon));
    return find_dead(session, row);
}

bool table_write(engine_session *session, uint32_t account, int64_t balance)
{
    shared_state *shared = session->engine->shared;
    table_row *row = &shared->rows[account];
    const uint64_t xid = session->xid;

    lock(&row->lock);
    row_version *version = find_room(session, row);
    if (version != NULL) {
        wal_append(&shared->wal, (wal_record){.type = WAL_VERSION,
                                              .xid = xid,
                                              .account = account,
                                              .slot = (uint32_t)(version - row->versions),
                                              .balance = balance});
        version->balance = balance; /* nobody reads the version that it was, even if we die here */
        version->xid = xid;
    }
    unlock(&row->lock);

    return version != NULL;
}

void table_freeze(engine_session *session, uint64_t horizon)
{
    for (uint32_t account = 0; account < ACCOUNTS; account++) {
        table_row *row = &session->engine->shared->rows[account];

        lock(&row->lock);
        row_version *kept = live_before(session, row, horizon);
        for (uint32_t slot = 0; slot < ROW_VERSIONS; slot++)
            if (&row->versions[slot] != kept && row->versions[slot].xid < horizon)
                row->versions[slot].xid = NO_XID;
        if (kept != NULL)
            kept->xid = FROZEN_XID;
        unlock(&row->lock);
    }
}
