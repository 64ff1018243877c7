/* Checkpoints, and the maintenance lock that they share with truncation and the end of recovery. */
#include "cache/checkpoint.h"

#include "cache/begun.h"
#include "cache/writeback.h"
#include "region/record.h"
#include "store/durable.h"

/* A dead holder leaves nothing to repair, except a sync whose outcome nobody knows (I10). */
int slru_cache_lock_maintenance(slru_client *client)
{
    slru_lock *lock = &client->parts.region->maintenance;

    if (slru_lock_take(lock, client->log->config.timeout_ms) == SLRU_REFUSED)
        return slru_client_fail_busy(client, "a checkpoint or truncation");

    const int result = slru_store_check_syncs(&client->log->store, &client->error);

    if (result < 0)
        slru_lock_release(lock);
    return result;
}

int slru_cache_unlock_maintenance(const slru_client *client, int result)
{
    slru_lock_release(&client->parts.region->maintenance);
    return result;
}

static int write_dirty_slots(slru_client *client)
{
    const slru_parts *parts = &client->parts;
    int result = 0;

    slru_mark_held_slots(parts);
    for (uint32_t index = 0; result == 0 && index < parts->layout.banks; index++) {
        const slru_bank bank = slru_bank_at(parts, index);

        for (slru_slot *slot = bank.first; result == 0 && slot < bank.end; slot++) {
            if (slru_slot_is_dirty(slot))
                result = slru_write_slot(client, &bank, slot, SLRU_FOR_CHECKPOINT);
        }
    }
    return result;
}

int slru_cache_checkpoint(slru_client *client)
{
    int result = slru_doubt_clear_way(client);

    SLRU_PAUSE("checkpoint.cleared");
    if (result == 0)
        result = slru_cache_lock_maintenance(client);
    if (result < 0)
        return result;

    /* Pages before this end were born dirty, so each is in its file when the writing is done. */
    const uint64_t end_page = atomic_load(&client->parts.region->ledger.end_page);

    SLRU_PAUSE("checkpoint.locked");
    result = write_dirty_slots(client);
    SLRU_PAUSE("checkpoint.written");
    if (result == 0)
        result = slru_store_make_durable(&client->log->store, end_page, &client->error);
    if (result == 0)
        SLRU_COUNT(client, checkpoints, 1);
    return slru_cache_unlock_maintenance(client, result);
}

int slru_checkpoint(slru_client *client)
{
    const int result = slru_client_enter_any(client, SLRU_TO_CHANGE);

    return result < 0 ? result : slru_cache_checkpoint(client);
}
