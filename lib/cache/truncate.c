/*
 * Giving up old pages. The horizon moves first, then the cache lets go of them, and only then are
 * their files removed. In any other order, a write in flight could create a file again (I9).
 */
#include "cache/truncate.h"

#include "cache/bank.h"
#include "cache/checkpoint.h"
#include "store/durable.h"
#include "store/removal.h"

static bool is_outside(const slru_client *client, const slru_slot *slot)
{
    const uint64_t page = atomic_load(&slot->page);

    return page != SLRU_NO_PAGE && (slru_store_is_dead(&client->log->store, page) ||
                                    page >= atomic_load(&client->parts.region->ledger.end_page));
}

/*
 * Taking the I/O lock waits out a write in flight. If a client holds the slot, it cannot be
 * emptied. That is harmless for a dead page, since no write of one begins. But a page past the end
 * of recovery would be written, so its holder is an error.
 */
static int discard_slot(slru_client *client, const slru_bank *bank, slru_slot *slot)
{
    if (slru_lock_take(&slot->io, client->log->config.timeout_ms) == SLRU_REFUSED)
        return slru_client_fail_busy(client, "a page write");

    int result = slru_bank_lock(client, bank);

    if (result == 0) {
        if (is_outside(client, slot)) {
            atomic_store(&slot->flags, 0);
            if (!slru_bank_evict(&client->parts, slot) &&
                !slru_store_is_dead(&client->log->store, atomic_load(&slot->page)))
                result = slru_client_fail_busy(client, "a change past the end of recovery");
        }
        slru_bank_unlock(bank);
    }
    slru_lock_release(&slot->io);
    return result;
}

int slru_cache_discard_outside(slru_client *client)
{
    int result = 0;

    SLRU_ASSERT(slru_lock_is_mine(&client->parts.region->maintenance));
    for (uint32_t index = 0; result == 0 && index < client->parts.layout.banks; index++) {
        const slru_bank bank = slru_bank_at(&client->parts, index);

        /*
         * A client that checked its page against the old bounds may be installing it right now. It
         * holds the bank lock for both, so once we have had that lock, its page is there to see.
         */
        if (slru_bank_lock(client, &bank) < 0)
            return SLRU_EBUSY;
        slru_bank_unlock(&bank);
        for (slru_slot *slot = bank.first; result == 0 && slot < bank.end; slot++) {
            if (is_outside(client, slot))
                result = discard_slot(client, &bank, slot);
        }
    }
    return result;
}

int slru_cache_lock_range(slru_client *client)
{
    if (slru_lock_take(&client->log->store.ledger->range_lock, client->log->config.timeout_ms) ==
        SLRU_REFUSED)
        return slru_client_fail_busy(client, "a backup or a truncation");
    return 0;
}

int slru_cache_unlock_range(const slru_client *client, int result)
{
    slru_lock_release(&client->log->store.ledger->range_lock);
    return result;
}

static int truncate_locked(slru_client *client, uint64_t entry)
{
    slru_store *store = &client->log->store;
    int result = slru_cache_lock_maintenance(client);

    if (result < 0)
        return result;

    /* The horizon may be the first entry of the page that comes next. */
    if (entry > atomic_load(&store->ledger->horizon)) {
        result = slru_client_check_entry(client, entry, (entry - 1) / store->geometry.page_entries);
        if (result == 0)
            result = slru_store_raise_horizon(store, entry, &client->error);
    }
    SLRU_PAUSE("truncate.announced");

    /*
     * An earlier truncation may have died after moving the horizon, so the rest is done even if we
     * have not moved it.
     */
    if (result == 0)
        result = slru_cache_discard_outside(client);
    SLRU_PAUSE("truncate.discarded");
    if (result == 0)
        result = slru_store_remove_dead(store, &client->error);
    if (result == 0)
        SLRU_COUNT(client, truncations, 1);
    return slru_cache_unlock_maintenance(client, result);
}

int slru_cache_truncate(slru_client *client, uint64_t entry)
{
    const int result = slru_cache_lock_range(client);

    return result < 0 ? result : slru_cache_unlock_range(client, truncate_locked(client, entry));
}
