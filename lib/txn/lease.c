/*
 * Why no xid is given out twice.
 *
 * A row may reach the disk with an xid of which neither the WAL nor the log has a trace. If a start
 * after a crash gave that xid to another transaction, the row would commit with it. So xids are
 * leased ahead: none is given out until the control file has a lease past it, and a start goes on
 * from the lease. The background writer renews it early, and begin does when it has run out.
 *
 * With no WAL, a commit is made durable in the journal, which counts only for pages that a
 * checkpoint has covered. There the lease is that checkpoint, of pages that are added ahead.
 */
#include <inttypes.h>

#include "cache/checkpoint.h"
#include "cache/range.h"
#include "cache/writeback.h"
#include "store/store.h"
#include "txn/txn.h"

/* A crash skips what is left of the lease, and the next start writes that many aborts. */
#define LEASE_XIDS (UINT64_C(32) * SLRU_CLOG_XIDS_PER_PAGE)

/* Each start skips these, even after a close. So many are renewed as their last page is begun. */
#define NO_WAL_LEASE_XIDS (UINT64_C(3) * SLRU_CLOG_XIDS_PER_PAGE / 2)

int slru_txn_check_started(slru_client *client, slru_access access)
{
    const int result = slru_client_enter(client, SLRU_KIND_CLOG, access);

    if (result < 0)
        return result;

    const slru_region *region = client->parts.region;
    const char *label = client->log->store.directory.label;

    if (atomic_load(&region->txn.started)) {
        client->txn.number = (uint32_t)(client->record - client->parts.records);
        client->txn.ready[access] = true;
        return 0;
    }
    if (region->ledger.txn_mode != SLRU_TXN_OFF && !atomic_load(&region->readers_only))
        return slru_fail(&client->error, SLRU_EBUSY,
                         "%s is in redo; try again once slru_txn_open has returned", label);
    return slru_fail(&client->error, SLRU_EINVAL,
                     "the cache of %s has no transactions; start the log with slru_txn_open",
                     label);
}

static uint64_t page_end_after(uint64_t xid)
{
    return (slru_clog_page(slru_min(xid, SLRU_XID_MAX)) + 1) * SLRU_CLOG_XIDS_PER_PAGE;
}

static uint64_t leased_end(const slru_client *client)
{
    const slru_ledger *ledger = &client->parts.region->ledger;

    return slru_txn_has_wal(client) ? atomic_load(&ledger->lease)
                                    : atomic_load(&ledger->durable_end) * SLRU_CLOG_XIDS_PER_PAGE;
}

/* Where the lease should end, or 0 while enough of it is left. */
static uint64_t wanted_end(const slru_client *client)
{
    const uint64_t ahead = slru_txn_has_wal(client) ? LEASE_XIDS : NO_WAL_LEASE_XIDS;
    const uint64_t next = slru_min(atomic_load(&slru_txn_of(client)->next_xid), SLRU_XID_MAX);
    const uint64_t left = SLRU_XID_MAX - next;

    if (leased_end(client) > next + slru_min(ahead / 4 * 3, left))
        return 0;
    return page_end_after(next + slru_min(ahead, left));
}

int slru_lease_renew(slru_client *client)
{
    const uint64_t end = wanted_end(client);
    int result = 0;

    if (end == 0)
        return 0;
    if (!slru_txn_has_wal(client)) {
        result = slru_cache_extend(client, end - 1);
        return result < 0 ? result : slru_cache_checkpoint(client);
    }
    result = slru_cache_lock_maintenance(client);
    if (result < 0)
        return result;
    if (wanted_end(client) != 0)
        result = slru_store_raise_lease(&client->log->store, wanted_end(client), &client->error);
    return slru_cache_unlock_maintenance(client, result);
}

int slru_lease_cover(slru_client *client, uint64_t xid)
{
    int result = xid < leased_end(client) ? 0 : slru_lease_renew(client);

    if (result == 0)
        result = slru_cache_extend(client, xid);
    if (result < 0)
        return result;
    slru_raise(&slru_txn_of(client)->ready_end, page_end_after(xid));
    if (wanted_end(client) != 0)
        slru_wake_writer(&client->parts);
    return 0;
}

/*
 * A start reads the log from the stored xid on. Any later save of the control file carries the new
 * one, so it is worth syncs of its own only if it spares that start more than a lease costs it.
 */
int slru_lease_after_checkpoint(slru_client *client)
{
    slru_store *store = &client->log->store;
    const uint64_t oldest_running = client->txn.checkpoint_oldest;
    const uint64_t earlier = atomic_load(&store->ledger->oldest_running);

    slru_raise(&store->ledger->oldest_running, oldest_running);
    if (oldest_running / LEASE_XIDS <= earlier / LEASE_XIDS)
        return 0;
    return slru_store_raise_lease(store, atomic_load(&store->ledger->lease), &client->error);
}
