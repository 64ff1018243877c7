/* The end of recovery, as far as it is the same for every kind of log. */
#include "cache/end_recovery.h"

#include <endian.h>
#include <inttypes.h>

#include "cache/checkpoint.h"
#include "cache/extend.h"
#include "cache/load.h"
#include "cache/record.h"
#include "cache/truncate.h"
#include "cache/watch.h"
#include "cache/writeback.h"
#include "os/error.h"
#include "store/durable.h"
#include "store/removal.h"
#include "store/segment.h"

int slru_recovery_check(slru_client *client, uint64_t next_entry)
{
    slru_store *store = &client->log->store;
    const uint64_t horizon = atomic_load(&store->ledger->horizon);

    if (!atomic_load(&client->parts.region->recovering))
        return slru_fail(&client->error, SLRU_EINVAL,
                         "%s is not in recovery: that has ended, or the first process to open it "
                         "did not set SLRU_RECOVER",
                         store->directory.label);
    if (atomic_load(&store->ledger->awaits_range))
        return slru_cache_fail_no_range(client);
    if (next_entry < horizon)
        return slru_fail(&client->error, SLRU_EINVAL,
                         "the next %s, %" PRIu64 ", is older than the horizon, %" PRIu64,
                         store->geometry.entry_noun, next_entry, horizon);

    int result = slru_cache_lock_maintenance(client);

    if (result < 0)
        return result;

    const uint64_t due_end = slru_min(atomic_load(&store->ledger->durable_end),
                                      slru_divide_up(next_entry, store->geometry.page_entries));
    const uint64_t first = slru_max(slru_ledger_first_suspect_segment(store->ledger),
                                    store->ledger->first_whole_segment);

    for (uint64_t segment = slru_max(slru_store_horizon_page(store) / SLRU_SEGMENT_PAGES, first);
         result == 0 && slru_store_segment_is_due(store, segment, due_end); segment++) {
        SLRU_COUNT(client, existence_checks, 1);
        result = slru_store_check_length(store, segment, due_end, &client->error);
    }
    return slru_cache_unlock_maintenance(client, result);
}

static int erase_pages(slru_client *client, uint64_t end_page)
{
    slru_store *store = &client->log->store;
    int result = slru_cache_lock_maintenance(client);

    if (result < 0)
        return result;
    /* A hold that a dead client left would keep its slot from being discarded. */
    slru_reap_all(client);
    atomic_store(&store->ledger->end_page, end_page);
    slru_kept_void_all(&client->parts);
    result = slru_cache_discard_outside(client);
    SLRU_PAUSE("recovery.discarded");
    if (result == 0)
        result = slru_store_erase_past_end(store, &client->error);
    return slru_cache_unlock_maintenance(client, result);
}

/*
 * Entries are packed from the low bits of little-endian words. So this clears the word of `entry`
 * from that entry's lowest bit up, and then the rest of the page.
 */
int slru_recovery_erase_entries(slru_client *client, uint64_t entry)
{
    const uint64_t page_entries = client->log->store.geometry.page_entries;
    const uint64_t first_bit = entry % page_entries * (SLRU_PAGE_WORDS * 64 / page_entries);
    slru_slot *slot;
    const int result = slru_cache_hold(client, entry, entry / page_entries, &slot);

    if (result < 0)
        return result;
    slru_kept_void_all(&client->parts);
    atomic_fetch_and(&slot->words[first_bit / 64], htole64((UINT64_C(1) << first_bit % 64) - 1));
    for (uint64_t i = first_bit / 64 + 1; i < SLRU_PAGE_WORDS; i++)
        atomic_store(&slot->words[i], 0);
    slru_slot_finish_change(client, slot);
    return 0;
}

int slru_recovery_cut(slru_client *client, uint64_t next_entry)
{
    const uint64_t page_entries = client->log->store.geometry.page_entries;
    int result = next_entry > 0 ? slru_cache_extend(client, next_entry - 1) : 0;

    if (result == 0)
        result = slru_cache_lock_range(client);
    if (result == 0)
        result = slru_cache_unlock_range(
            client, erase_pages(client, slru_divide_up(next_entry, page_entries)));
    SLRU_PAUSE("recovery.erased");
    if (result == 0 && next_entry % page_entries != 0)
        result = slru_recovery_erase_entries(client, next_entry);
    SLRU_PAUSE("recovery.cut");
    return result;
}

int slru_recovery_sync(slru_client *client)
{
    /* The crashed processes may have written segments that they never synced. */
    slru_ledger_note_all_written(&client->parts.region->ledger);
    return slru_cache_checkpoint(client);
}

int slru_recovery_end(slru_client *client, uint64_t next_entry)
{
    int result = slru_recovery_check(client, next_entry);

    if (result == 0)
        result = slru_recovery_cut(client, next_entry);
    if (result == 0)
        result = slru_recovery_sync(client);
    if (result == 0)
        atomic_store(&client->parts.region->recovering, false);
    return result;
}
