/* Banks: their lock and its repair, and moving pages into and out of slots. */
#include "cache/bank.h"

#include "cache/record.h"
#include "cache/slice.h"

/*
 * Cleans up after a process that died with the bank lock. It can have left three things half done.
 * An eviction leaves its seal, which would keep everyone from holding the slot. A slice write
 * leaves some of its words written, and is rolled back. An extension leaves a new page in a slot
 * without having moved the log's end past it, so that the next extension would install the page
 * twice. An erasure that was cut short also leaves pages past the end, but those must stay there.
 */
static void repair(const slru_parts *parts, const slru_bank *bank)
{
    for (slru_slot *slot = bank->first; slot < bank->end; slot++) {
        SLRU_PAUSE("repair.slot");
        atomic_fetch_and(&slot->flags, ~(uint32_t)SLRU_SEALED);
        slru_slice_roll_back(bank, slot);
    }

    /* The end comes first, since an erasure announces itself before it lowers the end. */
    const uint64_t end_page = atomic_load(&parts->region->ledger.end_page);

    if (!atomic_load(&parts->region->erasing) && slru_bank_find(parts, bank, end_page) != NULL)
        slru_bank_admit_new_page(parts, end_page);
    SLRU_PAUSE("repair.extended");
}

void slru_bank_admit_new_page(const slru_parts *parts, uint64_t page)
{
    uint64_t end_page = page;

    (void)atomic_compare_exchange_strong(&parts->region->ledger.end_page, &end_page, page + 1);
}

static bool accept_bank(const slru_parts *parts, const slru_bank *bank, slru_grant grant)
{
    if (grant == SLRU_INHERITED)
        repair(parts, bank);
    return grant != SLRU_REFUSED;
}

int slru_bank_lock(slru_client *client, const slru_bank *bank)
{
    const slru_config *config = &client->log->config;
    const slru_grant grant =
        slru_adaptive_lock_take(&bank->state->lock, config->lock_policy, config->timeout_ms);

    return accept_bank(&client->parts, bank, grant) ? 0
                                                    : slru_client_fail_busy(client, "a bank lock");
}

bool slru_bank_try_lock(const slru_parts *parts, const slru_bank *bank)
{
    return accept_bank(parts, bank, slru_adaptive_lock_try(&bank->state->lock));
}

void slru_bank_unlock(const slru_bank *bank)
{
    slru_adaptive_lock_release(&bank->state->lock);
}

static void set_hint(const slru_parts *parts, uint64_t page, const slru_slot *slot)
{
    atomic_store_explicit(&parts->region->hints[page & parts->hint_mask],
                          slru_slot_offset(parts, slot), memory_order_relaxed);
}

static bool shares_hint(const slru_parts *parts, uint64_t page, uint64_t other)
{
    return other != SLRU_NO_PAGE && ((other ^ page) & parts->hint_mask) == 0;
}

slru_slot *slru_bank_find(const slru_parts *parts, const slru_bank *bank, uint64_t page)
{
    const uint64_t hinted_page = atomic_load(&slru_slot_hinted(parts, page)->page);

    for (slru_slot *slot = bank->first; slot < bank->end; slot++) {
        if (atomic_load(&slot->page) != page)
            continue;

        /*
         * If the hint leads to no page that it could serve, point it here. If another cached page
         * shares it, leave it alone: the two would take it from each other on every lookup.
         */
        if (!shares_hint(parts, page, hinted_page))
            set_hint(parts, page, slot);
        return slot;
    }
    return NULL;
}

/*
 * A lookup may read the slot that its page's hint names before it tries the summary. So a hint that
 * is no longer needed goes back to the first slot, which stays in the processor's cache.
 */
static void empty_slot(const slru_parts *parts, slru_slot *slot)
{
    const uint64_t page = atomic_exchange(&slot->page, SLRU_NO_PAGE);

    if (slru_slot_hinted(parts, page) == slot)
        set_hint(parts, page, parts->slots);
}

bool slru_bank_evict(const slru_parts *parts, slru_slot *slot)
{
    uint32_t clean = 0;

    SLRU_ASSERT(atomic_load(&slot->page) == SLRU_NO_PAGE ||
                SLRU_BANK_IS_MINE(slru_bank_of(parts, atomic_load(&slot->page))));
    if (slru_slot_must_stay(parts, slot))
        return false;
    SLRU_PAUSE("evict.chosen");
    if (!atomic_compare_exchange_strong(&slot->flags, &clean, SLRU_SEALED))
        return false;
    SLRU_PAUSE("evict.sealed");
    if (slru_slot_is_held(parts, slot))
        atomic_fetch_or(&slot->flags, SLRU_CHANGED);

    /*
     * A client may have taken its hold just before the seal, and let go again before we looked for
     * holds. It has then marked the slot as changed, so the flags tell us about it too.
     */
    const bool evicted = atomic_load(&slot->flags) == SLRU_SEALED;

    SLRU_PAUSE("evict.checked");
    if (evicted)
        empty_slot(parts, slot);
    SLRU_PAUSE("evict.decided");
    atomic_fetch_and(&slot->flags, ~(uint32_t)SLRU_SEALED);
    return evicted;
}

void slru_bank_install(const slru_parts *parts, slru_slot *slot, uint64_t page,
                       const uint64_t *words, uint8_t history)
{
    SLRU_ASSERT(SLRU_BANK_IS_MINE(slru_bank_of(parts, page)));
    SLRU_ASSERT(atomic_load(&slot->page) == SLRU_NO_PAGE); /* (I4) */
    SLRU_ASSERT(atomic_load(&slot->sequence) % 2 == 0);    /* (I3, I5) */

    slru_ring_drop(&parts->summary, page); /* before anyone can change the page (I11) */

    /* The fence pairs with a reader's acquire: one that sees a new word sees the new sequence. */
    atomic_fetch_add(&slot->sequence, 2);
    atomic_thread_fence(memory_order_release);
    for (uint32_t i = 0; i < SLRU_LSN_GROUPS; i++)
        atomic_store_explicit(&slot->lsns[i], 0, memory_order_relaxed);
    for (uint32_t i = 0; i < SLRU_PAGE_WORDS; i++)
        atomic_store_explicit(&slot->words[i], words != NULL ? words[i] : 0, memory_order_relaxed);
    atomic_store_explicit(&slot->referenced, 0, memory_order_relaxed);
    atomic_store_explicit(&slot->history, history, memory_order_relaxed);
    atomic_store_explicit(&slot->swaps, SLRU_SWAPS_NONE, memory_order_relaxed);
    atomic_store(&slot->flags, words != NULL ? 0 : SLRU_CHANGED);
    SLRU_PAUSE("install.filled");

    /* An old page must not take the hint of a newer one, which commits are likelier to need. */
    const uint64_t hinted_page = atomic_load(&slru_slot_hinted(parts, page)->page);

    if (!shares_hint(parts, page, hinted_page) || hinted_page < page)
        set_hint(parts, page, slot);
    atomic_store(&slot->page, page);
    SLRU_PAUSE("install.done");
}
