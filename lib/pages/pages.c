/* The public functions for a log of plain pages. */
#include <inttypes.h>

#include "cache/range.h"
#include "cache/read.h"
#include "cache/record.h"
#include "cache/sample.h"
#include "cache/writeback.h"
#include "handle/open.h"
#include "os/error.h"

const slru_log_kind slru_pages_kind = {.number = SLRU_KIND_PAGES,
                                       .writes_slices = true,
                                       .may_be_temporary = true,
                                       .is_native_only = true};

int slru_pages_open(const slru_config *config, slru_log **log, slru_error *error)
{
    return slru_log_open(config, &slru_pages_kind, log, error);
}

int slru_pages_extend(slru_client *client, uint64_t page)
{
    const int result = slru_client_enter(client, SLRU_KIND_PAGES, SLRU_TO_CHANGE);

    return result < 0 ? result : slru_cache_extend(client, page);
}

static int enter_slice(slru_client *client, slru_access access, uint32_t offset, const void *buffer,
                       size_t bytes)
{
    const int result = slru_client_enter(client, SLRU_KIND_PAGES, access);

    if (result < 0)
        return result;
    if (buffer == NULL && bytes > 0)
        return slru_fail(&client->error, SLRU_EINVAL, "buffer is NULL");
    if (offset > SLRU_PAGE_BYTES || bytes > SLRU_PAGE_BYTES - offset)
        return slru_fail(&client->error, SLRU_EINVAL,
                         "%zu bytes at offset %" PRIu32 " do not fit in a page of %u", bytes,
                         offset, SLRU_PAGE_BYTES);
    return 0;
}

int slru_pages_read(slru_client *client, uint64_t page, uint32_t offset, void *buffer, size_t bytes)
{
    const bool sampled = slru_sample_is_due(client, SLRU_KIND_PAGES);
    slru_read read = {.entry = page, .slice = {page, offset, (uint32_t)bytes}, .buffer = buffer};
    int result = enter_slice(client, SLRU_TO_READ, offset, buffer, bytes);

    if (result == 0)
        result = slru_client_check_entry(client, page, page);
    if (result < 0 || bytes == 0)
        return result;
    result = slru_cache_read(client, &read);
    if (result == 0 && sampled)
        slru_sample_take(client, page);
    return result;
}

/* Finds or loads the page, and returns with its bank locked and no swap under way on it. */
static int lock_for_write(slru_client *client, const slru_bank *bank, uint64_t page,
                          slru_slot **slot)
{
    slru_deadline deadline = {.timeout_ms = client->log->config.timeout_ms};

    for (;;) {
        const int result = slru_cache_lock_page(client, bank, page, page, slot);

        if (result < 0 || slru_swaps_bar(&client->parts, *slot))
            return result;
        slru_bank_unlock(bank);
        if (slru_deadline_is_running(&deadline))
            slru_reap_all(client);
        if (!slru_deadline_nap(&deadline))
            return slru_client_fail_busy(client, "a compare-and-swap");
    }
}

int slru_pages_write(slru_client *client, uint64_t page, uint32_t offset, const void *buffer,
                     size_t bytes, uint64_t lsn)
{
    int result = enter_slice(client, SLRU_TO_CHANGE, offset, buffer, bytes);

    if (result == 0)
        result = slru_client_check_lsn(client, lsn);
    if (result < 0)
        return result;
    if (slru_client_redo_is_moot(client, page))
        return 0;
    if (bytes == 0)
        return slru_client_check_entry(client, page, page);

    const slru_bank bank = slru_bank_of(&client->parts, page);
    slru_slot *slot;

    result = lock_for_write(client, &bank, page, &slot);
    if (result < 0)
        return result;

    /*
     * The slot is marked first, or a death after the write would leave a changed page that looks
     * clean. No page write can clear the mark in between, since it needs the bank lock to begin.
     */
    const bool was_marked = (atomic_load(&slot->flags) & SLRU_CHANGED) != 0;

    if (!was_marked)
        atomic_fetch_or(&slot->flags, SLRU_CHANGED);
    slru_slot_touch(slot);
    slru_raise(&slot->lsns[offset / SLRU_LSN_GROUP_BYTES], lsn);
    slru_slice_write(&bank, slot, &(slru_slice){page, offset, (uint32_t)bytes}, buffer);
    slru_bank_unlock(&bank);
    SLRU_COUNT(client, changes, 1);
    if (!was_marked)
        slru_wake_writer_for(&client->parts, page);
    return 0;
}

/* The LSN is raised first, so that a page write which copies the new word waits for it (I7). */
static bool swap_word(slru_slot *slot, uint32_t offset, uint64_t *expected, uint64_t desired,
                      uint64_t lsn)
{
    _Atomic uint64_t *word = &slot->words[offset / sizeof desired];
    const uint64_t found = atomic_load(word);

    if (found != *expected) {
        *expected = found;
        return false;
    }
    slru_raise(&slot->lsns[offset / SLRU_LSN_GROUP_BYTES], lsn);
    return atomic_compare_exchange_strong(word, expected, desired);
}

int slru_pages_compare_swap(slru_client *client, uint64_t page, uint32_t offset, uint64_t *expected,
                            uint64_t desired, uint64_t lsn)
{
    int result = enter_slice(client, SLRU_TO_CHANGE, offset, &desired, sizeof desired);

    if (result == 0)
        result = slru_client_check_lsn(client, lsn);
    if (result < 0)
        return result;
    if (expected == NULL)
        return slru_fail(&client->error, SLRU_EINVAL, "expected is NULL");
    if (offset % sizeof desired != 0)
        return slru_fail(&client->error, SLRU_EINVAL,
                         "offset is %" PRIu32 "; it must be a multiple of 8", offset);
    if (slru_client_redo_is_moot(client, page))
        return 1;

    const slru_bank bank = slru_bank_of(&client->parts, page);
    slru_slot *slot = slru_bank_find(&client->parts, &bank, page);

    result = slru_client_check_entry(client, page, page);
    if (result < 0)
        return result;

    const bool needs_lock = slot == NULL || !slru_swap_try_hold(client, slot, page);

    if (needs_lock) {
        result = slru_cache_lock_page(client, &bank, page, page, &slot);
        if (result < 0)
            return result;
        slru_slot_hold_locked(client, slot);
    }

    const bool swapped = swap_word(slot, offset, expected, desired, lsn);

    if (needs_lock)
        slru_bank_unlock(&bank);
    if (swapped) {
        slru_slot_finish_change(client, slot);
    } else {
        slru_slot_touch(slot);
        slru_slot_let_go(client);
    }
    return swapped;
}

int slru_pages_truncate(slru_client *client, uint64_t oldest_page)
{
    const int result = slru_client_enter(client, SLRU_KIND_PAGES, SLRU_TO_CHANGE);

    return result < 0 ? result : slru_cache_truncate(client, oldest_page);
}

int slru_pages_end_recovery(slru_client *client, uint64_t next_page)
{
    const int result = slru_client_enter(client, SLRU_KIND_PAGES, SLRU_TO_CHANGE);

    return result < 0 ? result : slru_recovery_end(client, next_page);
}
