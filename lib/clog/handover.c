/* Choosing the pages that move from a slot to the summary: see handover.h. */
#include "clog/handover.h"

#include "cache/bank.h"
#include "clog/summary.h"

static bool is_old_in_large_cache(const slru_parts *parts, uint64_t page)
{
    return parts->layout.buffers > SLRU_QUICK_SLOTS && !slru_page_is_pinned(parts, page) &&
           page + SLRU_QUICK_SLOTS < atomic_load(&parts->region->ledger.end_page);
}

/*
 * Whether every status in the slot is final, that is, has two different bits. Relaxed: if the slot
 * changes meanwhile, we keep a page that could have gone, or hand over one that a commit will load
 * again.
 */
static bool is_finished(const slru_slot *slot)
{
    for (uint32_t i = 0; i < SLRU_PAGE_WORDS; i++) {
        const uint64_t word = atomic_load_explicit(&slot->words[i], memory_order_relaxed);

        if ((~(word ^ word >> 1) & SLRU_WORD_ALL_COMMITTED) != 0)
            return false;
    }
    return true;
}

void slru_handover_consider(slru_client *client, uint64_t page)
{
    const slru_parts *parts = &client->parts;

    if (!is_old_in_large_cache(parts, page) || !slru_summary_has_spare_room(parts, page))
        return;

    const slru_bank bank = slru_bank_of(parts, page);
    slru_slot *slot = slru_bank_find(parts, &bank, page);

    if (slot == NULL || slru_slot_is_dirty(slot) || !is_finished(slot) ||
        !slru_bank_try_lock(parts, &bank))
        return;
    if (atomic_load(&slot->page) == page)
        slru_summary_take_over(client, slot, page);
    slru_bank_unlock(&bank);
}
