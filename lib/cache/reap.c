/* What other clients are doing, and tidying up after those that died doing it. */
#include "cache/client.h"

#include "cache/doubt.h"
#include "cache/slot.h"
#include "os/pause.h"

static void mark_held_slot(const slru_parts *parts, const slru_record *record)
{
    const uint32_t held = atomic_load(&record->held);

    if (held != 0)
        atomic_fetch_or(&slru_slot_at(parts, held)->flags, SLRU_CHANGED);
}

void slru_mark_held_slots(const slru_parts *parts)
{
    const uint64_t used = atomic_load(&parts->region->records_used);

    for (uint64_t i = 0; i < used; i++)
        mark_held_slot(parts, &parts->records[i]);
}

bool slru_slot_is_held(const slru_parts *parts, const slru_slot *slot)
{
    const uint32_t offset = slru_slot_offset(parts, slot);
    const uint64_t used = atomic_load(&parts->region->records_used);

    for (uint64_t i = 0; i < used; i++) {
        if (atomic_load(&parts->records[i].held) == offset)
            return true;
    }
    return false;
}

/* Each step records its consequence before it clears its cause, so a second reaper can repeat it.
 */
bool slru_record_claim(slru_client *client, slru_record *record)
{
    if (slru_lock_try(&record->owner) == SLRU_REFUSED)
        return false;
    if (atomic_load(&record->pid) == 0)
        return true;
    atomic_store(&record->thread_id, 0);
    SLRU_PAUSE("reap.claimed");
    mark_held_slot(&client->parts, record);
    SLRU_PAUSE("reap.marked");
    atomic_store(&record->held, 0);
    if (!slru_doubt_try_adopt(client->parts.region, record)) {
        slru_lock_release(&record->owner);
        return false;
    }
    atomic_store(&record->pid, 0);
    slru_count(&record->counters[SLRU_COUNTER(reaped_clients)], 1);
    return true;
}

void slru_reap(slru_client *client, slru_record *record)
{
    if (record != client->record && atomic_load(&record->pid) != 0 &&
        slru_record_claim(client, record))
        slru_lock_release(&record->owner);
}

void slru_reap_all(slru_client *client)
{
    const uint64_t used = atomic_load(&client->parts.region->records_used);

    for (uint64_t i = 0; i < used; i++)
        slru_reap(client, &client->parts.records[i]);
}
