/*
 * The horizon for vacuum, and the transactions of dead clients.
 *
 * That is slru_txn_oldest_needed, and the log's own horizon, which truncation moves, never passes
 * it. It is the least of the oldest running xid and the bounds that snapshots show in their
 * clients' records. A snapshot may be half taken while we look. So we first find the oldest running
 * xid and publish it, and then read the bounds, while a taker first shows a bound and then reads
 * that xid and the statuses. If we miss its bound, it finds finished all that we did.
 *
 * A running xid belongs to the client whose record names it, to the table of begun commits, or to
 * the table of detached xids, and passes only from one to a later one. A reaper merely zeroes the
 * record. So an xid that we find in none of them, looking in that order, has lost its client, and
 * is aborted. This holds wherever a client or a reaper dies. One whose commit is in doubt is left
 * to the engine, except that with no WAL we commit it (no_wal.c).
 */

#include "txn/txn.h"

static int advance_horizon(slru_client *client, uint32_t timeout_ms);
static int advance_once(slru_client *client, uint32_t timeout_ms);
static int visit_active(slru_client *client, uint32_t timeout_ms, slru_snapshot *list,
                        uint64_t *needed);
static bool visit_records(slru_client *client, uint32_t position, slru_snapshot *list,
                          uint64_t *needed);
static int settle_rest(slru_client *client, slru_snapshot *list);
static void strike_off_all_named(slru_client *client, slru_snapshot *list);
static int settle(slru_client *client, uint64_t xid);
static void strike_off_detached(slru_txn_shared *shared, slru_snapshot *list);

int slru_txn_oldest_needed(slru_client *client, uint64_t *xid)
{
    int result = slru_txn_enter(client, SLRU_TO_CHANGE);

    if (result == 0 && xid == NULL)
        return slru_fail(&client->error, SLRU_EINVAL, "xid is NULL");
    if (result == 0)
        result = advance_horizon(client, client->log->config.timeout_ms);
    if (result == 0)
        *xid = atomic_load(&slru_txn_of(client)->oldest_needed);
    return result;
}

void slru_horizon_try_advance(slru_client *client)
{
    const slru_error earlier = client->error;

    if (atomic_load(&slru_txn_of(client)->started) && slru_txn_enter(client, SLRU_TO_CHANGE) == 0)
        (void)advance_horizon(client, 0);
    client->error = earlier;
}

/* Settles the transactions of dead clients, and raises oldest_running and oldest_needed. */
static int advance_horizon(slru_client *client, uint32_t timeout_ms)
{
    int result = advance_once(client, timeout_ms);

    if (result > 0)
        result = advance_once(client, timeout_ms);
    return result < 0 ? result : 0;
}

/* Returns 1 if it has settled a transaction, so that the horizon may move further. */
static int advance_once(slru_client *client, uint32_t timeout_ms)
{
    slru_txn_shared *shared = slru_txn_of(client);
    slru_snapshot *list;
    int result = slru_snapshot_list(client, &list);

    if (result < 0)
        return result;

    uint64_t needed = list->oldest;

    slru_raise(&shared->oldest_running, needed);
    strike_off_detached(shared, list);
    SLRU_PAUSE("horizon.listed");
    result = visit_active(client, timeout_ms, list, &needed);
    if (result < 0)
        return result;
    slru_raise(&shared->oldest_needed, needed);
    return settle_rest(client, list);
}

static void strike_off(slru_snapshot *list, uint64_t xid)
{
    slru_running *word = slru_snapshot_find(list, xid);

    if (word != NULL)
        word->mask &= ~slru_running_bit(xid);
}

/* ---- The clients that have a transaction or a snapshot --------------------------------------- */

/*
 * Clearing the bits of idle records keeps them from costing anything next time. A client stores to
 * its record and then looks at its bit; we clear the bit and then look again at the record. The
 * lock keeps others from trusting the bits in between, and if we die there, they set them all.
 */
static int visit_active(slru_client *client, uint32_t timeout_ms, slru_snapshot *list,
                        uint64_t *needed)
{
    slru_txn_shared *shared = slru_txn_of(client);
    const slru_grant grant = timeout_ms == 0 ? slru_lock_try(&shared->active_lock)
                                             : slru_lock_take(&shared->active_lock, timeout_ms);

    if (grant == SLRU_REFUSED)
        return slru_client_fail_busy(client, "another search for the oldest needed xid");
    for (uint32_t i = 0; grant == SLRU_INHERITED && i < SLRU_ACTIVE_BITS / 64; i++)
        atomic_store(&shared->active[i], UINT64_MAX);
    for (uint32_t i = 0; i < SLRU_ACTIVE_BITS / 64; i++) {
        for (uint64_t bits = atomic_load(&shared->active[i]); bits != 0; bits &= bits - 1) {
            const uint32_t bit = (uint32_t)__builtin_ctzll(bits);

            if (visit_records(client, i * 64 + bit, list, needed))
                continue;
            SLRU_PAUSE("horizon.idle");
            atomic_fetch_and(&shared->active[i], ~(UINT64_C(1) << bit));
            SLRU_PAUSE("horizon.cleared");
            if (visit_records(client, i * 64 + bit, list, needed))
                atomic_fetch_or(&shared->active[i], UINT64_C(1) << bit);
        }
    }
    slru_lock_release(&shared->active_lock);
    return 0;
}

/*
 * Reaps the records of one bit of `active`, strikes off their xids, and lowers *needed to their
 * bounds. Returns whether any has a transaction or a snapshot.
 */
static bool visit_records(slru_client *client, uint32_t position, slru_snapshot *list,
                          uint64_t *needed)
{
    const uint32_t end = SLRU_RECORD_FIRST_USER + client->parts.layout.max_clients;
    bool active = false;

    for (uint32_t i = position; i < end; i += SLRU_ACTIVE_BITS) {
        slru_record *record = &client->parts.records[i];

        if ((atomic_load(&record->txn.xid) | atomic_load(&record->txn.bound)) == 0)
            continue;
        slru_reap(client, record);

        const uint64_t bound = atomic_load(&record->txn.bound);

        strike_off(list, atomic_load(&record->txn.xid));
        *needed = bound != 0 ? slru_min(*needed, bound) : *needed;
        active = true;
    }
    return active;
}

/* ---- Xids that have lost their client -------------------------------------------------------- */

/* Settles the xids left in the list, of which most have just ended. Returns like settle. */
static int settle_rest(slru_client *client, slru_snapshot *list)
{
    const slru_error earlier = client->error;
    bool searched = false;
    int settled = 0;

    for (slru_running *word = list->running; word < list->running + list->count; word++) {
        while (word->mask != 0) {
            const uint64_t xid = slru_running_oldest(word);
            const bool running = slru_clog_look_up(client, xid) == SLRU_IN_PROGRESS;

            if (running && !searched) {
                strike_off_all_named(client, list);
                searched = true;
                continue;
            }

            const int result = running ? settle(client, xid) : 0;

            if (result < 0)
                return result;
            settled |= result;
            word->mask &= word->mask - 1;
        }
    }
    client->error = earlier;
    return settled;
}

/* A client sets its bit only after it has its xid, so this asks them all. */
static void strike_off_all_named(slru_client *client, slru_snapshot *list)
{
    for (slru_record *record = NULL; (record = slru_record_next(&client->parts, record)) != NULL;) {
        const uint64_t xid = atomic_load(&record->txn.xid);
        const slru_running *word = slru_snapshot_find(list, xid);

        if (word != NULL) {
            slru_reap(client, record);
            strike_off(list, atomic_load(&record->txn.xid));
        }
    }
}

/* For an xid that no record names. Returns 1 if it is now finished, 0 if not, or an error. */
static int settle(slru_client *client, uint64_t xid)
{
    int result;

    if (slru_is_announced(&client->parts, xid)) {
        if (slru_txn_has_wal(client))
            return 0;
        result = slru_no_wal_commit(client, xid);
    } else if (slru_is_detached(slru_txn_of(client), xid) ||
               slru_doubts_overflowed(&client->parts)) {
        return 0;
    } else {
        slru_snapshot_warn(client, xid);
        result = slru_clog_set_one(client, xid, SLRU_ABORTED, 0);
    }
    return result == 0 || result == SLRU_ECONFLICT || result == SLRU_ETRUNCATED ? 1 : result;
}

/* ---- Detached xids --------------------------------------------------------------------------- */

bool slru_is_detached(const slru_txn_shared *shared, uint64_t xid)
{
    const uint64_t end = atomic_load(&shared->detached_end);

    for (uint64_t i = 0; i < end; i++) {
        if (atomic_load(&shared->detached[i]) == xid)
            return true;
    }
    return false;
}

void slru_forget_detached(slru_txn_shared *shared, uint64_t xid)
{
    const uint64_t end = atomic_load(&shared->detached_end);

    for (uint64_t i = 0; i < end; i++) {
        uint64_t expected = xid;

        if (atomic_load(&shared->detached[i]) == xid)
            (void)atomic_compare_exchange_strong(&shared->detached[i], &expected, 0);
    }
}

/* Whoever finishes a detached xid may die before it frees the place. */
static void strike_off_detached(slru_txn_shared *shared, slru_snapshot *list)
{
    const uint64_t end = atomic_load(&shared->detached_end);

    for (uint64_t i = 0; i < end; i++) {
        uint64_t xid = atomic_load(&shared->detached[i]);

        if (xid != 0 && xid < list->next && slru_snapshot_find(list, xid) == NULL)
            (void)atomic_compare_exchange_strong(&shared->detached[i], &xid, 0);
    }
    for (uint64_t i = 0; i < end; i++)
        strike_off(list, atomic_load(&shared->detached[i]));
}
