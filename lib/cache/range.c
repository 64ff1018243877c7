/* Extension, truncation and the end of recovery, as far as they are the same for every kind. */
#include "cache/range.h"

#include <endian.h>
#include <inttypes.h>

#include "cache/bank.h"
#include "cache/checkpoint.h"
#include "cache/read.h"
#include "cache/record.h"
#include "cache/replace.h"
#include "cache/writeback.h"
#include "os/error.h"
#include "store/store.h"

static int check_extension(slru_client *client, uint64_t entry, uint64_t end_page);
static int add_page(slru_client *client, uint64_t page, slru_deadline *deadline);
static int truncate_locked(slru_client *client, uint64_t entry);
static bool is_outside(const slru_client *client, const slru_slot *slot);
static int discard_slot(slru_client *client, const slru_bank *bank, slru_slot *slot);
static int erase_from(slru_client *client, uint64_t page);
static int erase_locked(slru_client *client, uint64_t page);

/* ---- Extension ------------------------------------------------------------------------------- */

/* New pages are zeroed and start dirty, so no file is touched yet. */
int slru_cache_extend(slru_client *client, uint64_t entry)
{
    const uint64_t last_page = entry / client->log->store.geometry.page_entries;
    const _Atomic uint64_t *end_page = &client->parts.region->ledger.end_page;
    uint64_t page = atomic_load(end_page);
    int result = page > last_page ? 0 : check_extension(client, entry, page);

    for (; result == 0 && page <= last_page; page++) {
        slru_deadline deadline = {.timeout_ms = client->log->config.timeout_ms};

        for (uint32_t round = 0; result == 0 && atomic_load(end_page) == page; round++) {
            if (slru_deadline_ends_retries(&deadline, round))
                return slru_client_fail_busy(client, "a buffer");
            result = add_page(client, page, &deadline);
        }
    }
    return result;
}

static int check_extension(slru_client *client, uint64_t entry, uint64_t end_page)
{
    const slru_store *store = &client->log->store;
    const slru_geometry *geometry = &store->geometry;
    const uint64_t page = entry / geometry->page_entries;
    const uint64_t kept = atomic_load(&store->ledger->kept_segment);
    char name[SLRU_NAME_BYTES];

    if (atomic_load(&store->ledger->awaits_range))
        return slru_cache_fail_no_range(client);
    if (entry > geometry->last_entry || page - end_page >= SLRU_EXTEND_PAGES_MAX)
        return slru_fail(&client->error, SLRU_ELIMIT,
                         "%s %" PRIu64 " is %" PRIu64 " pages past the end of %s; one call adds at "
                         "most %u pages, and the last %s is %" PRIu64,
                         geometry->entry_noun, entry, page - end_page + 1, store->directory.label,
                         SLRU_EXTEND_PAGES_MAX, geometry->entry_noun, geometry->last_entry);
    if (geometry->wrap_segments == 0 || page / SLRU_SEGMENT_PAGES - kept < geometry->wrap_segments)
        return 0;
    slru_geometry_name(geometry, kept, name);
    slru_error_set(&client->error, SLRU_ELIMIT, 0,
                   "xid %" PRIu64 " would wrap onto %s/%s, which is still live; truncate first",
                   entry, store->directory.label, name);
    slru_error_locate(&client->error, name, 0);
    return SLRU_ELIMIT;
}

int slru_cache_fail_no_range(slru_client *client)
{
    return slru_fail(&client->error, SLRU_EINVAL,
                     "%s was opened with SLRU_DEFER_RANGE; call slru_set_range first",
                     client->log->store.directory.label);
}

/*
 * Adds `page`, unless another client has done so. If its bank has no clean buffer, this writes one
 * instead, and the caller tries again. Likewise it first completes an erasure that was cut short,
 * since the old contents of the page may still be in a slot, a kept page or a file.
 *
 * The page goes into a slot before the log's end moves past it. If we die in between, the next
 * holder of the bank lock moves the end.
 */
static int add_page(slru_client *client, uint64_t page, slru_deadline *deadline)
{
    const slru_parts *parts = &client->parts;
    const slru_bank bank = slru_bank_of(parts, page);
    const _Atomic uint64_t *end_page = &parts->region->ledger.end_page;

    if (slru_bank_lock(client, &bank) < 0)
        return SLRU_EBUSY;

    const bool erasing = atomic_load(&parts->region->erasing);
    const bool wanted = atomic_load(end_page) == page;
    slru_slot *slot = wanted && !erasing ? slru_bank_free_slot(client, &bank) : NULL;

    if (slot != NULL) {
        slru_bank_install(parts, slot, page, NULL, SLRU_HISTORY_FULL);
        slru_bank_admit_new_page(parts, page);
        SLRU_PAUSE("extend.announced");
        SLRU_COUNT(client, pages_zeroed, 1);
    }
    slru_bank_unlock(&bank);
    if (erasing)
        return erase_from(client, SLRU_NO_PAGE);
    if (wanted && slot == NULL)
        return slru_make_room(client, &bank, deadline);
    slru_wake_writer_for(parts, page + 1);
    return 0;
}

/* ---- Truncation ------------------------------------------------------------------------------ */

int slru_cache_truncate(slru_client *client, uint64_t entry)
{
    const int result = slru_cache_lock_range(client);

    return result < 0 ? result : slru_cache_unlock_range(client, truncate_locked(client, entry));
}

/*
 * The horizon moves first, then the cache lets go of the old pages, and only then are their files
 * removed. In any other order, a write in flight could create a file again (I9).
 */
static int truncate_locked(slru_client *client, uint64_t entry)
{
    slru_store *store = &client->log->store;
    const slru_log_kind *kind = client->log->kind;
    const bool raises = entry > atomic_load(&store->ledger->horizon);
    int result = 0;

    /* The horizon may be the first entry of the page that comes next. */
    if (raises)
        result = slru_client_check_entry(client, entry, (entry - 1) / store->geometry.page_entries);
    if (result == 0 && raises && kind->before_truncation != NULL)
        result = kind->before_truncation(client, entry);
    if (result == 0)
        result = slru_cache_lock_maintenance(client);
    if (result < 0)
        return result;
    if (raises)
        result = slru_store_raise_horizon(store, entry, &client->error);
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

int slru_cache_discard_outside(slru_client *client)
{
    int result = 0;

    SLRU_ASSERT(slru_lock_is_mine(&client->parts.region->maintenance));
    for (uint32_t index = 0; result == 0 && index < client->parts.layout.banks; index++) {
        const slru_bank bank = slru_bank_at(&client->parts, index);

        /*
         * A client that checked its page against the old bounds may be giving it a slot or a
         * digest right now. It holds the bank lock for both, so once we have had that lock, the
         * page is there to see.
         */
        result = slru_bank_lock(client, &bank);
        if (result == 0)
            slru_bank_unlock(&bank);
        for (slru_slot *slot = bank.first; result == 0 && slot < bank.end; slot++) {
            if (is_outside(client, slot))
                result = discard_slot(client, &bank, slot);
        }
    }
    SLRU_PAUSE("range.dropping-digests");
    slru_ring_drop_outside(&client->parts.summary, slru_store_horizon_page(&client->log->store),
                           atomic_load(&client->parts.region->ledger.end_page));
    return result;
}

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

/* ---- The end of recovery --------------------------------------------------------------------- */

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

    uint64_t checked;

    result = slru_store_check_segments(
        store, slru_divide_up(next_entry, store->geometry.page_entries), &checked, &client->error);
    SLRU_COUNT(client, existence_checks, checked);
    return slru_cache_unlock_maintenance(client, result);
}

int slru_recovery_cut(slru_client *client, uint64_t next_entry)
{
    const uint64_t page_entries = client->log->store.geometry.page_entries;
    int result = next_entry > 0 ? slru_cache_extend(client, next_entry - 1) : 0;

    if (result == 0)
        result = erase_from(client, slru_divide_up(next_entry, page_entries));
    SLRU_PAUSE("recovery.erased");
    if (result == 0 && next_entry % page_entries != 0)
        result = slru_recovery_erase_entries(client, next_entry);
    SLRU_PAUSE("recovery.cut");
    return result;
}

/* Gives up the pages from `page` on, and any that an earlier erasure left past the end. */
static int erase_from(slru_client *client, uint64_t page)
{
    int result = slru_cache_lock_range(client);

    if (result < 0)
        return result;
    result = slru_cache_lock_maintenance(client);
    if (result == 0)
        result = slru_cache_unlock_maintenance(client, erase_locked(client, page));
    return slru_cache_unlock_range(client, result);
}

/* While `erasing` is set the end cannot rise, so wherever we die, nothing erased comes back. */
static int erase_locked(slru_client *client, uint64_t page)
{
    slru_region *region = client->parts.region;

    if (page == SLRU_NO_PAGE && !atomic_load(&region->erasing))
        return 0;

    /* A hold that a dead client left would keep its slot from being discarded. */
    slru_reap_all(client);
    atomic_store(&region->erasing, true);
    if (page < atomic_load(&region->ledger.end_page))
        atomic_store(&region->ledger.end_page, page);
    slru_kept_void_all(&client->parts);

    int result = slru_cache_discard_outside(client);

    SLRU_PAUSE("recovery.discarded");
    if (result == 0)
        result = slru_store_erase_past_end(&client->log->store, &client->error);
    if (result == 0)
        atomic_store(&region->erasing, false);
    return result;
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

int slru_recovery_sync(slru_client *client)
{
    /* The crashed processes may have written segments that they never synced. */
    slru_store_note_crash(&client->log->store);
    return slru_cache_checkpoint(client);
}
