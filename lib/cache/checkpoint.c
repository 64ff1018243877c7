/* The operations on a whole log: checkpoint, truncation, and the end of recovery. */
#include "cache/checkpoint.h"

#include <endian.h>
#include <inttypes.h>

#include "cache/doubt.h"
#include "cache/load.h"
#include "cache/writeback.h"
#include "os/error.h"

/* A dead holder leaves nothing to repair, except a sync whose outcome nobody knows (I10). */
static int lock_control(slru_client *client)
{
    slru_lock *control = &client->view.region->control;

    if (slru_lock_take(control, client->log->config.timeout_ms) == SLRU_REFUSED)
        return slru_client_fail_busy(client, "a checkpoint or truncation");

    const int result = slru_store_check_syncs(&client->log->store, &client->error);

    if (result < 0)
        slru_lock_release(control);
    return result;
}

static int unlock_control(const slru_client *client, int result)
{
    slru_lock_release(&client->view.region->control);
    return result;
}

static int write_dirty_slots(slru_client *client)
{
    const slru_view *view = &client->view;
    int result = 0;

    slru_mark_held_slots(view);
    for (uint32_t bank = 0; result == 0 && bank < view->layout.banks; bank++) {
        const slru_span span = slru_bank_span(view, bank);

        for (slru_slot *slot = span.first; result == 0 && slot < span.end; slot++) {
            if (slru_slot_is_dirty(slot))
                result = slru_write_slot(client, &span, slot, SLRU_FOR_CHECKPOINT);
        }
    }
    return result;
}

int slru_cache_checkpoint(slru_client *client)
{
    int result = slru_doubt_clear_way(client);

    SLRU_PAUSE("checkpoint.cleared");
    if (result == 0)
        result = lock_control(client);
    if (result < 0)
        return result;

    /* Pages before this end were born dirty, so each is in its file when the writing is done. */
    const uint64_t end_page = atomic_load(&client->view.region->ledger.end_page);

    SLRU_PAUSE("checkpoint.locked");
    result = write_dirty_slots(client);
    SLRU_PAUSE("checkpoint.written");
    if (result == 0)
        result = slru_store_make_durable(&client->log->store, end_page, &client->error);
    if (result == 0)
        SLRU_COUNT(client, checkpoints, 1);
    return unlock_control(client, result);
}

int slru_checkpoint(slru_client *client)
{
    const int result = slru_client_enter_any(client, SLRU_TO_CHANGE);

    return result < 0 ? result : slru_cache_checkpoint(client);
}

static bool is_outside(const slru_client *client, const slru_slot *slot)
{
    const uint64_t page = atomic_load(&slot->page);

    return page != SLRU_NO_PAGE && (slru_store_is_dead(&client->log->store, page) ||
                                    page >= atomic_load(&client->view.region->ledger.end_page));
}

/* Waits out a write in flight. A dead page that is held stays, and no write of it will begin. */
static int discard_slot(slru_client *client, const slru_span *span, slru_slot *slot)
{
    if (slru_lock_take(&slot->io, client->log->config.timeout_ms) == SLRU_REFUSED)
        return slru_client_fail_busy(client, "a page write");

    int result = slru_bank_lock(client, span);

    if (result == 0) {
        if (is_outside(client, slot)) {
            atomic_store(&slot->flags, 0);
            if (!slru_bank_evict(&client->view, slot) &&
                !slru_store_is_dead(&client->log->store, atomic_load(&slot->page)))
                result = slru_client_fail_busy(client, "a change past the end of recovery");
        }
        slru_bank_unlock(span);
    }
    slru_lock_release(&slot->io);
    return result;
}

/* Discards the cached pages of dead segments, and those past the end (I9). */
static int discard_outside(slru_client *client)
{
    int result = 0;

    for (uint32_t bank = 0; result == 0 && bank < client->view.layout.banks; bank++) {
        const slru_span span = slru_bank_span(&client->view, bank);

        /* Whoever installs a page after this has seen the new bounds. */
        if (slru_bank_lock(client, &span) < 0)
            return SLRU_EBUSY;
        slru_bank_unlock(&span);
        for (slru_slot *slot = span.first; result == 0 && slot < span.end; slot++) {
            if (is_outside(client, slot))
                result = discard_slot(client, &span, slot);
        }
    }
    return result;
}

int slru_cache_truncate(slru_client *client, uint64_t entry)
{
    slru_store *store = &client->log->store;
    int result = lock_control(client);

    if (result < 0)
        return result;

    /* The horizon may be the first entry of the page that comes next. */
    if (entry > atomic_load(&store->ledger->horizon)) {
        result = slru_client_check_entry(client, entry, (entry - 1) / store->shape.page_entries);
        if (result == 0)
            result = slru_store_raise_horizon(store, entry, &client->error);
    }
    SLRU_PAUSE("truncate.announced");

    /* Also if the horizon has not moved, which finishes a truncation that was cut short. */
    if (result == 0)
        result = discard_outside(client);
    SLRU_PAUSE("truncate.discarded");
    if (result == 0)
        result = slru_store_remove_dead(store, &client->error);
    if (result == 0)
        SLRU_COUNT(client, truncations, 1);
    return unlock_control(client, result);
}

int slru_recovery_check(slru_client *client, uint64_t next_entry)
{
    slru_store *store = &client->log->store;
    const uint64_t horizon = atomic_load(&store->ledger->horizon);

    if (!atomic_load(&client->view.region->recovering))
        return slru_fail(&client->error, SLRU_EINVAL,
                         "%s is not in recovery: that has ended, or the first process to open it "
                         "did not set SLRU_RECOVER",
                         store->directory.label);
    if (next_entry < horizon)
        return slru_fail(&client->error, SLRU_EINVAL,
                         "the next %s, %" PRIu64 ", is older than the horizon, %" PRIu64,
                         store->shape.entry_noun, next_entry, horizon);

    int result = lock_control(client);

    if (result < 0)
        return result;

    const uint64_t due_end = slru_min(atomic_load(&store->ledger->durable_end),
                                      slru_divide_up(next_entry, store->shape.page_entries));

    for (uint64_t segment = slru_store_horizon_page(store) / SLRU_SEGMENT_PAGES;
         result == 0 && slru_store_segment_is_due(store, segment, due_end); segment++) {
        SLRU_COUNT(client, existence_checks, 1);
        result = slru_store_check_length(store, segment, due_end, &client->error);
    }
    return unlock_control(client, result);
}

static int erase_pages(slru_client *client, uint64_t end_page)
{
    slru_store *store = &client->log->store;
    int result = lock_control(client);

    if (result < 0)
        return result;
    slru_reap_all(client);
    atomic_store(&store->ledger->end_page, end_page);
    result = discard_outside(client);
    SLRU_PAUSE("recovery.discarded");
    if (result == 0)
        result = slru_store_erase_past_end(store, &client->error);
    return unlock_control(client, result);
}

/* Zeroes a page from `entry` on. Entries are packed from the low bits of little-endian words. */
static int erase_entries(slru_client *client, uint64_t entry)
{
    const uint64_t page_entries = client->log->store.shape.page_entries;
    const uint64_t first_bit = entry % page_entries * (SLRU_PAGE_WORDS * 64 / page_entries);
    slru_slot *slot;
    const int result = slru_cache_hold(client, entry, entry / page_entries, &slot);

    if (result < 0)
        return result;
    atomic_fetch_and(&slot->words[first_bit / 64], htole64((UINT64_C(1) << first_bit % 64) - 1));
    for (uint64_t i = first_bit / 64 + 1; i < SLRU_PAGE_WORDS; i++)
        atomic_store(&slot->words[i], 0);
    slru_slot_finish_change(client, slot);
    return 0;
}

int slru_recovery_cut(slru_client *client, uint64_t next_entry)
{
    const uint64_t page_entries = client->log->store.shape.page_entries;
    int result = next_entry > 0 ? slru_cache_extend(client, next_entry - 1) : 0;

    if (result == 0)
        result = erase_pages(client, slru_divide_up(next_entry, page_entries));
    SLRU_PAUSE("recovery.erased");
    if (result == 0 && next_entry % page_entries != 0)
        result = erase_entries(client, next_entry);
    return result;
}

int slru_recovery_sync(slru_client *client)
{
    slru_ledger_note_all_written(&client->view.region->ledger);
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
        atomic_store(&client->view.region->recovering, false);
    return result;
}
