/* Row versions: reading, writing and freezing. Every decision here is a commit-log lookup. */
#include "engine.h"

#include <inttypes.h>

/* In progress, committed or aborted, even while another process is halfway through its tree. */
static int outcome_of(engine_session *session, uint64_t xid)
{
    if (xid == FROZEN_XID)
        return SLRU_COMMITTED;
    return must(session->subtrans,
                slru_subtrans_get_outcome(session->subtrans, session->clog, xid));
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

    while (version != NULL && outcome_of(session, version->xid) == SLRU_ABORTED)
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

/* Where `xid` may put a version: over its own, or over one that no snapshot can see. Or NULL. */
static row_version *find_room(engine_session *session, table_row *row, uint64_t xid)
{
    row_version *newest = live_before(session, row, UINT64_MAX);

    if (newest == NULL || !snapshot_sees(session, newest->xid))
        return NULL;
    if (newest->xid == xid)
        return newest;

    /* Every snapshot sees this version or a newer one. */
    const row_version *base = live_before(session, row, session->snapshot.horizon);
    for (row_version *version = row->versions; version < row->versions + ROW_VERSIONS; version++)
        if (version->xid == NO_XID || (base != NULL && version->xid < base->xid) ||
            outcome_of(session, version->xid) == SLRU_ABORTED)
            return version;
    return NULL;
}

bool table_write(engine_session *session, uint32_t account, int64_t balance)
{
    shared_state *shared = session->engine->shared;
    table_row *row = &shared->rows[account];
    const uint64_t xid = transaction_current_xid(session);

    lock(&row->lock);
    row_version *version = find_room(session, row, xid);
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
