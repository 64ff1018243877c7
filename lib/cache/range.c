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

static int use_first(slru_client *client, uint64_t entry);
static int fail_no_range(slru_client *client);
static int check_extension(slru_client *client, uint64_t entry, uint64_t end_page);
static int add_page(slru_client *client, uint64_t page, slru_deadline *deadline);
static int truncate_locked(slru_client *client, uint64_t entry);
static int discard_outside(slru_client *client);
static bool is_outside(const slru_client *client, const slru_slot *slot);
static int discard_slot(slru_client *client, const slru_bank *bank, slru_slot *slot);
static int erase_from(slru_client *client, uint64_t page);
static int erase_locked(slru_client *client, uint64_t page);
static int erase_entries(slru_client *client, uint64_t entry);
static int take_or_resume_range(slru_client *client, slru_range range);
static int check_given_range(slru_client *client, slru_range range);
static int erase_after_checkpoint(slru_client *client, uint64_t next);
static int extend_over_range(slru_client *client, uint64_t next);

/* ---- Extension ------------------------------------------------------------------------------- */

/* New pages are zeroed and start dirty, so no file is touched yet. */
int slru_cache_extend(slru_client *client, uint64_t entry)
{
    const uint64_t last_page = entry / client->log->store.geometry.page_entries;
    const _Atomic uint64_t *end_page = &client->parts.region->ledger.end_page;
    int result = atomic_load(&client->parts.region->ledger.unused) ? use_first(client, entry) : 0;
    uint64_t page = atomic_load(end_page);

    if (result == 0 && page <= last_page)
        result = check_extension(client, entry, page);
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

/* An empty temporary log starts where it is first used, if getting there would cost writes. */
static int use_first(slru_client *client, uint64_t entry)
{
    slru_store *store = &client->log->store;
    const uint64_t page = entry / store->geometry.page_entries;

    if (atomic_load(&store->ledger->awaits_range) || entry > store->geometry.last_entry)
        return 0; /* the extension is about to be refused */

    const int result = slru_cache_lock_maintenance(client);

    if (result < 0)
        return result;
    if (atomic_load(&store->ledger->unused) &&
        page >= atomic_load(&store->ledger->end_page) + client->parts.layout.buffers)
        slru_store_skip_to(store, page);
    atomic_store(&store->ledger->unused, false);
    return slru_cache_unlock_maintenance(client, 0);
}

static int check_extension(slru_client *client, uint64_t entry, uint64_t end_page)
{
    const slru_store *store = &client->log->store;
    const slru_geometry *geometry = &store->geometry;
    const uint64_t page = entry / geometry->page_entries;
    const uint64_t kept = atomic_load(&store->ledger->kept_segment);
    char name[SLRU_NAME_BYTES];

    if (atomic_load(&store->ledger->awaits_range))
        return fail_no_range(client);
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

static int fail_no_range(slru_client *client)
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
    slru_slot *slot = wanted && !erasing ? slru_replace_free_slot(client, &bank) : NULL;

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
    const slru_log_kind *kind = client->parts.kind;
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
        result = discard_outside(client);
    SLRU_PAUSE("truncate.discarded");
    if (result == 0)
        result = slru_store_remove_dead(store, &client->error);
    if (result == 0)
        SLRU_COUNT(client, truncations, 1);
    return slru_cache_unlock_maintenance(client, result);
}

/* Discards the cached pages that are past the end, or in a dead segment. */
static int discard_outside(slru_client *client)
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
        return fail_no_range(client);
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
        result = erase_entries(client, next_entry);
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

    int result = discard_outside(client);

    SLRU_PAUSE("recovery.discarded");
    if (result == 0)
        result = slru_store_erase_past_end(&client->log->store, &client->error);
    if (result == 0)
        atomic_store(&region->erasing, false);
    return result;
}

/*
 * Zeroes the page of `entry` from that entry on. Entries are packed from the low bits of
 * little-endian words. So this clears the word of `entry` from that entry's lowest bit up, and then
 * the rest of the page.
 */
static int erase_entries(slru_client *client, uint64_t entry)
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

/* ---- A range that is given late -------------------------------------------------------------- */

/*
 * The range lock is held throughout. Otherwise a second caller could take a call that is under way
 * for one that failed, and erase what redo has written since the first returned.
 */
int slru_set_range(slru_client *client, uint64_t oldest_xid, uint64_t next_xid)
{
    int result = slru_client_enter_any(client, SLRU_TO_CHANGE);

    if (result == 0)
        result = slru_cache_lock_range(client);
    if (result < 0)
        return result;
    result = take_or_resume_range(client, (slru_range){.oldest = oldest_xid, .next = next_xid});
    if (result == 0)
        result = erase_after_checkpoint(client, next_xid);
    if (result == 0)
        result = extend_over_range(client, next_xid);
    if (result == 0)
        client->log->store.ledger->range_unfinished = false;
    return slru_cache_unlock_range(client, result);
}

/*
 * The log needs its range before it can be erased or extended, and either of those can fail. So the
 * arguments are noted, and a call that repeats them goes on with the work that is left.
 */
static int take_or_resume_range(slru_client *client, slru_range range)
{
    slru_store *store = &client->log->store;
    slru_ledger *ledger = store->ledger;

    if (!atomic_load(&ledger->awaits_range) && ledger->range_unfinished) {
        if (range.oldest == ledger->given_oldest && range.next == ledger->given_next)
            return 0;
        return slru_fail(&client->error, SLRU_EINVAL,
                         "setting the range of %s was cut short; repeat it with oldest_xid %" PRIu64
                         " and next_xid %" PRIu64,
                         store->directory.label, ledger->given_oldest, ledger->given_next);
    }

    int result = slru_cache_lock_maintenance(client);

    if (result < 0)
        return result;
    result = check_given_range(client, range);
    if (result == 0) {
        ledger->given_oldest = range.oldest;
        ledger->given_next = range.next;
        ledger->range_unfinished = true;
        result = slru_store_take_range(store, range, &client->error);
    }
    return slru_cache_unlock_maintenance(client, result);
}

static int check_given_range(slru_client *client, slru_range range)
{
    const slru_store *store = &client->log->store;

    if (!atomic_load(&store->ledger->awaits_range))
        return slru_fail(&client->error, SLRU_EINVAL,
                         "%s has its range: it was set before, or the first process to open the "
                         "log did not set SLRU_DEFER_RANGE",
                         store->directory.label);
    if (range.next > store->geometry.last_entry || range.oldest > store->geometry.last_entry ||
        (range.next != 0 && range.oldest > range.next))
        return slru_fail(
            &client->error, SLRU_EINVAL,
            "oldest_xid, %" PRIu64 ", and next_xid, %" PRIu64
            ", are no range; xids are 64-bit, so add the epoch to one that has wrapped",
            range.oldest, range.next);
    return 0;
}

/*
 * Xids from `next` on were assigned after the checkpoint, so redo has all that is true of them. The
 * file may have more: say that xid 100 was aborted, its page was written, and the WAL of the abort
 * was lost. A promoted replica assigns 100 again and commits it, and when this log replays that
 * commit, it would conflict with the abort. Later pages are zeroed by extension; this does the same
 * for the rest of the last one.
 */
static int erase_after_checkpoint(slru_client *client, uint64_t next)
{
    const slru_region *region = client->parts.region;
    const slru_geometry *geometry = &client->log->store.geometry;

    if (!atomic_load(&region->recovering) || next % geometry->page_entries == 0 ||
        next < atomic_load(&region->ledger.horizon) ||
        next / geometry->page_entries >= atomic_load(&region->ledger.end_page))
        return 0;
    return erase_entries(client, next);
}

/* In steps, since one extension is limited and a temporary log's range is not. */
static int extend_over_range(slru_client *client, uint64_t next)
{
    const slru_store *store = &client->log->store;
    const uint64_t step = (uint64_t)(SLRU_EXTEND_PAGES_MAX - 1) * store->geometry.page_entries;
    int result = 0;

    for (uint64_t end = atomic_load(&store->ledger->horizon); result == 0 && end < next;) {
        end += slru_min(next - end, step);
        result = slru_cache_extend(client, end - 1);
    }
    return result;
}
