/* Banks: their lock and its repair, and moving pages into and out of slots. */
#include "cache/bank.h"

#include "cache/range.h"
#include "cache/replace.h"

/* Everything done under the lock leaves one of these three traces if it is cut short. */
static void repair(const slru_view *view, const slru_span *span)
{
    _Atomic uint64_t *end_page = &view->region->ledger.end_page;

    for (slru_slot *slot = span->first; slot < span->end; slot++) {
        SLRU_PAUSE("repair.slot");
        atomic_fetch_and(&slot->flags, ~(uint32_t)SLRU_SEALED);
        slru_range_roll_back(span, slot);
    }
    if (atomic_load(&span->bank->extending)) {
        const uint64_t page = atomic_load(end_page);

        if (slru_bank_find(view, span, page) != NULL)
            atomic_store(end_page, page + 1);
        SLRU_PAUSE("repair.extended");
        atomic_store(&span->bank->extending, false);
    }
}

static bool accept(const slru_view *view, const slru_span *span, slru_grant grant)
{
    if (grant == SLRU_INHERITED)
        repair(view, span);
    return grant != SLRU_REFUSED;
}

int slru_bank_lock(slru_client *client, const slru_span *span)
{
    const slru_config *config = &client->log->config;
    const slru_grant grant =
        slru_latch_take(&span->bank->latch, config->lock_policy, config->timeout_ms);

    return accept(&client->view, span, grant) ? 0 : slru_client_fail_busy(client, "a bank lock");
}

bool slru_bank_try_lock(const slru_view *view, const slru_span *span)
{
    return accept(view, span, slru_latch_try(&span->bank->latch));
}

void slru_bank_unlock(const slru_span *span)
{
    slru_latch_release(&span->bank->latch);
}

static void set_hint(const slru_view *view, uint64_t page, const slru_slot *slot)
{
    atomic_store_explicit(&view->hints[page & view->hint_mask], slru_slot_offset(view, slot),
                          memory_order_relaxed);
}

slru_slot *slru_bank_find(const slru_view *view, const slru_span *span, uint64_t page)
{
    const uint64_t hinted_page = atomic_load(&slru_slot_hinted(view, page)->page);

    for (slru_slot *slot = span->first; slot < span->end; slot++) {
        if (atomic_load(&slot->page) != page)
            continue;

        /* Take back a hint that is of no use to anyone, but never fight another page for it. */
        if (hinted_page == SLRU_NO_PAGE || ((hinted_page ^ page) & view->hint_mask) != 0)
            set_hint(view, page, slot);
        return slot;
    }
    return NULL;
}

bool slru_bank_evict(const slru_view *view, slru_slot *slot)
{
    uint32_t clean = 0;

    if (!atomic_compare_exchange_strong(&slot->flags, &clean, SLRU_SEALED))
        return false;
    SLRU_PAUSE("evict.sealed");
    if (slru_slot_is_held(view, slot))
        atomic_fetch_or(&slot->flags, SLRU_CHANGED);

    /* A holder that has come and gone since the seal has left its mark. */
    const bool evicted = atomic_load(&slot->flags) == SLRU_SEALED;

    SLRU_PAUSE("evict.checked");
    if (evicted)
        atomic_store(&slot->page, SLRU_NO_PAGE);
    SLRU_PAUSE("evict.decided");
    atomic_fetch_and(&slot->flags, ~(uint32_t)SLRU_SEALED);
    return evicted;
}

/* Each failed eviction leaves its slot dirty, and no write can begin without the lock. */
slru_slot *slru_bank_free_slot(slru_client *client, const slru_span *span)
{
    for (;;) {
        slru_slot *slot = slru_replace_choose(client, span, SLRU_AMONG_CLEAN);

        if (slot == NULL || atomic_load(&slot->page) == SLRU_NO_PAGE)
            return slot;
        if (slru_bank_evict(&client->view, slot)) {
            SLRU_COUNT(client, evictions, 1);
            return slot;
        }
    }
}

void slru_bank_install(const slru_view *view, slru_slot *slot, uint64_t page, const uint64_t *words,
                       uint8_t history)
{
    /* The fence pairs with a reader's acquire: one that sees a new word sees the new sequence. */
    atomic_fetch_add(&slot->sequence, 2);
    atomic_thread_fence(memory_order_release);
    for (uint32_t i = 0; i < SLRU_LSN_GROUPS; i++)
        atomic_store_explicit(&slot->lsns[i], 0, memory_order_relaxed);
    for (uint32_t i = 0; i < SLRU_PAGE_WORDS; i++)
        atomic_store_explicit(&slot->words[i], words != NULL ? words[i] : 0, memory_order_relaxed);
    atomic_store_explicit(&slot->referenced, 0, memory_order_relaxed);
    atomic_store_explicit(&slot->history, history, memory_order_relaxed);
    atomic_store(&slot->flags, words != NULL ? 0 : SLRU_CHANGED);
    SLRU_PAUSE("install.filled");
    set_hint(view, page, slot);
    atomic_store(&slot->page, page);
    SLRU_PAUSE("install.done");
}
