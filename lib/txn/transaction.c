/*
 * A client's transaction: begin, commit, abort and detach.
 *
 * With a WAL, the precommit is a reservation and a begun commit, and the rest is the commit log's
 * own protocol. horizon.c tells what becomes of the transaction of a client that dies.
 */
#include <inttypes.h>

#include "cache/writeback.h"
#include "txn/txn.h"

enum {
    COURTESY_MS = 1 /* that a new transaction waits for a starving snapshot */
};

static int fail_out_of_turn(slru_client *client, const char *advice)
{
    if (client->txn.xid == 0)
        return slru_fail(&client->error, SLRU_EINVAL,
                         "this client has no transaction; call slru_txn_begin first");
    return slru_fail(&client->error, SLRU_EINVAL, "this client is running xid %" PRIu64 "; %s",
                     client->txn.xid, advice);
}

/* The taker may be dead or stopped, so its request ends with our wait. A live one asks again. */
SLRU_SLOW_PATH void let_snapshot_finish(slru_txn_shared *shared)
{
    slru_deadline deadline = {.timeout_ms = COURTESY_MS};

    while (atomic_load(&shared->starving) && slru_deadline_nap(&deadline))
        continue;
    atomic_store(&shared->starving, false);
}

/* Once a page. Without a writer, this is also when the transactions of dead clients are ended. */
SLRU_SLOW_PATH int prepare_xid(slru_client *client, uint64_t xid)
{
    if (!slru_record_is_alive(&client->parts.records[SLRU_RECORD_WRITER]))
        slru_horizon_try_advance(client);
    return slru_lease_cover(client, xid);
}

/*
 * The record names an xid before we try for it, so no xid is ever without an owner while its client
 * lives. The compare-and-swap publishes that store.
 */
int slru_txn_begin(slru_client *client, uint64_t *xid)
{
    int result = slru_txn_enter(client, SLRU_TO_CHANGE);

    if (result < 0)
        return result;
    if (xid == NULL)
        return slru_fail(&client->error, SLRU_EINVAL, "xid is NULL");
    if (client->txn.phase != SLRU_TXN_IDLE)
        return fail_out_of_turn(client, "call slru_txn_commit or slru_txn_abort first");

    slru_txn_shared *shared = slru_txn_of(client);
    slru_txn_record *record = &client->record->txn;

    if (SLRU_UNLIKELY(atomic_load_explicit(&shared->starving, memory_order_relaxed)))
        let_snapshot_finish(shared);
    atomic_store_explicit(&record->xid_unix_ms, slru_coarse_unix_ms(), memory_order_relaxed);

    uint64_t next = atomic_load(&shared->next_xid);

    do {
        if (SLRU_UNLIKELY(next >= atomic_load(&shared->ready_end))) {
            atomic_store(&record->xid, 0);
            result = prepare_xid(client, next);
            if (result < 0)
                return result;
        }
        atomic_store_explicit(&record->xid, next, memory_order_relaxed);
        SLRU_PAUSE("begin.named");
    } while (!atomic_compare_exchange_weak(&shared->next_xid, &next, next + 1));
    SLRU_PAUSE("begin.taken");
    slru_txn_mark_active(client);
    client->txn.phase = SLRU_TXN_RUNNING;
    *xid = client->txn.xid = next;
    return 0;
}

/* The release keeps the xid's status, or its new owner, before its leaving the record. */
SLRU_FAST_PATH int end_transaction(slru_client *client, int result)
{
    if (SLRU_UNLIKELY(result < 0))
        return result;
    SLRU_PAUSE("txn.ending");
    atomic_store_explicit(&client->record->txn.xid, 0, memory_order_release);
    client->txn.phase = SLRU_TXN_IDLE;
    client->txn.xid = 0;
    return 0;
}

int slru_txn_precommit(slru_client *client)
{
    int result = slru_txn_enter(client, SLRU_TO_CHANGE);

    if (result < 0)
        return result;
    if (client->txn.phase == SLRU_TXN_IDLE)
        return fail_out_of_turn(client, "");
    if (client->txn.phase != SLRU_TXN_RUNNING || !slru_txn_has_wal(client))
        return 0;
    result = slru_reserve(client, &client->txn.xid, 1);
    if (result == 0)
        result = slru_begin_commit(client, client->txn.xid);
    if (result == 0)
        client->txn.phase = SLRU_TXN_PRECOMMITTED;
    else
        slru_spend_reservation(client, client->txn.xid);
    return result;
}

SLRU_SLOW_PATH int commit_without_wal(slru_client *client, uint64_t lsn)
{
    const uint64_t xid = client->txn.xid;

    if (lsn != 0)
        return slru_fail(&client->error, SLRU_EINVAL,
                         "lsn is %" PRIu64 ", but slru_txn_open was given no redo, so there is no "
                         "WAL; pass 0",
                         lsn);
    client->txn.phase = SLRU_TXN_COMMITTING;

    /* As a tree of one, since that needs no read, which could fail with nothing begun. */
    const int result = slru_begin_tree(client, xid, false);

    /* Another's sync can carry it once it is announced, and only a finished xid is truncated. */
    if (result == SLRU_ETRUNCATED)
        return end_transaction(client, slru_clog_conclude(client, xid, SLRU_COMMITTED, 0));
    return end_transaction(client, result < 0 ? result : slru_no_wal_commit(client, xid));
}

int slru_txn_commit(slru_client *client, uint64_t lsn)
{
    const int result = slru_txn_enter(client, SLRU_TO_CHANGE);

    if (result < 0)
        return result;
    if (SLRU_UNLIKELY(client->txn.phase != SLRU_TXN_PRECOMMITTED)) {
        if (client->txn.phase != SLRU_TXN_IDLE && !slru_txn_has_wal(client))
            return commit_without_wal(client, lsn);
        return fail_out_of_turn(client, "call slru_txn_precommit before writing its commit record");
    }
    if (SLRU_UNLIKELY(lsn != 0 && !client->has_wal_hook))
        return slru_client_check_lsn(client, lsn);
    slru_snapshot_warn(client, client->txn.xid);
    return end_transaction(client, slru_clog_set_one(client, client->txn.xid, SLRU_COMMITTED, lsn));
}

int slru_txn_abort(slru_client *client)
{
    const int result = slru_txn_enter(client, SLRU_TO_CHANGE);

    if (result < 0)
        return result;
    if (client->txn.phase == SLRU_TXN_IDLE || client->txn.phase == SLRU_TXN_COMMITTING)
        return fail_out_of_turn(client, "its commit may be on disk, so repeat slru_txn_commit");
    slru_snapshot_warn(client, client->txn.xid);
    return end_transaction(client, slru_clog_set_one(client, client->txn.xid, SLRU_ABORTED, 0));
}

/* Closing never waits, so the abort is left to horizon.c unless the page is at hand. */
void slru_txn_close_client(slru_client *client)
{
    const uint64_t xid = client->txn.xid;

    if (client->txn.phase == SLRU_TXN_RUNNING && slru_client_has_record(client)) {
        slru_slot *slot = slru_slot_hinted(&client->parts, slru_clog_page(xid));

        slru_snapshot_warn(client, xid);
        if (slru_slot_try_hold(client, slot, slru_clog_page(xid))) {
            atomic_fetch_or(&slot->words[slru_clog_word(xid)],
                            htole64((uint64_t)SLRU_ABORTED << slru_status_shift(xid)));
            slru_slot_finish_change(client, slot);
        }
    }
    slru_snapshot_end_all(client);
}

/* ---- Prepared transactions ---------------------------------------------------------------- */

/* The end is raised first, so that whoever looks for the xid later goes far enough. */
static bool try_to_list(slru_txn_shared *shared, uint64_t xid)
{
    if (slru_is_detached(shared, xid))
        return true;
    for (uint32_t i = 0; i < SLRU_DETACHED_MAX; i++) {
        uint64_t nobody = 0;

        if (atomic_load(&shared->detached[i]) != 0)
            continue;
        slru_raise(&shared->detached_end, i + 1);
        if (atomic_compare_exchange_strong(&shared->detached[i], &nobody, xid)) {
            if (i < SLRU_DETACHED_TIMED)
                atomic_store(&shared->detached_unix_seconds[i],
                             (uint32_t)(slru_coarse_unix_ms() / 1000));
            return true;
        }
    }
    return false;
}

/* The xid is listed before its begun commit or doubt ends, so it always has an owner. */
static int detach_xid(slru_client *client, uint64_t xid)
{
    if (!try_to_list(slru_txn_of(client), xid)) {
        slru_horizon_try_advance(client); /* which frees the places of those finished */
        if (!try_to_list(slru_txn_of(client), xid))
            return slru_fail(&client->error, SLRU_ELIMIT,
                             "%u transactions are detached, which is the most; finish one first",
                             SLRU_DETACHED_MAX);
    }
    SLRU_PAUSE("detach.listed");

    /* This sets no status. A doubt of our own xid is that of a finisher who has overtaken us. */
    slru_end_commit(client, xid, xid == client->txn.xid ? SLRU_IN_PROGRESS : SLRU_ABORTED);
    slru_spend_reservation(client, xid);
    return 0;
}

/* For an xid that is not the client's own. */
static int detach_other(slru_client *client, uint64_t xid, bool in_redo)
{
    if (!in_redo && xid >= atomic_load(&slru_txn_of(client)->next_xid))
        return slru_fail(&client->error, SLRU_EUNASSIGNED, "xid %" PRIu64 " has not been given out",
                         xid);

    /* The status comes last, since the xid may be finished while we look. */
    const bool in_doubt = in_redo || slru_is_in_doubt(client, xid);
    const bool detached = slru_is_detached(slru_txn_of(client), xid);
    const int status = slru_clog_look_up(client, xid);

    if (status != SLRU_IN_PROGRESS && status != SLRU_SUB_COMMITTED)
        return status < 0 && status != SLRU_ETRUNCATED ? status : 0;
    if (in_doubt)
        return detach_xid(client, xid);
    if (detached)
        return 0;
    return slru_fail(&client->error, SLRU_EINVAL,
                     "xid %" PRIu64 " is neither this client's nor in doubt; its own client calls "
                     "slru_txn_precommit, writes the record, and detaches it",
                     xid);
}

int slru_txn_detach(slru_client *client, uint64_t xid)
{
    int result = slru_txn_enter(client, SLRU_TO_CHANGE);
    const bool in_redo = result == SLRU_EBUSY && atomic_load(&client->parts.region->recovering);

    if (result < 0 && !in_redo)
        return result;
    if (!slru_txn_has_wal(client))
        return slru_fail(&client->error, SLRU_EINVAL,
                         "with no WAL, nothing would remember a prepared transaction; pass "
                         "slru_txn_open a redo");
    if (xid == 0 || xid != client->txn.xid) {
        result = detach_other(client, xid, in_redo);
        slru_txn_note_result(client, result);
        return result;
    }
    if (client->txn.phase != SLRU_TXN_PRECOMMITTED)
        return fail_out_of_turn(client,
                                "call slru_txn_precommit before writing its prepare record");
    return end_transaction(client, detach_xid(client, xid));
}
