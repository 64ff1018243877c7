/*
 * Using a slot without a lock: reading a word of it (I3), and holding it in order to change one
 * (I4). In both cases the danger is that the slot is given to another page meanwhile.
 */
#ifndef SLRU_CACHE_SLOT_H
#define SLRU_CACHE_SLOT_H

#include "cache/client.h"
#include "os/base.h"

/* The slot that may hold the page. Relaxed, since whoever uses it checks the slot's page. */
SLRU_FAST_PATH slru_slot *slru_slot_hinted(const slru_parts *parts, uint64_t page)
{
    return slru_slot_at(parts,
                        atomic_load_explicit(parts->region->hints + (page & parts->hint_mask),
                                             memory_order_relaxed));
}

/* Marks the slot as used. It stores only if it must, so that processors can share the line. */
SLRU_FAST_PATH void slru_slot_touch(slru_slot *slot)
{
    if (SLRU_UNLIKELY(atomic_load_explicit(&slot->referenced, memory_order_relaxed) == 0))
        atomic_store_explicit(&slot->referenced, 1, memory_order_relaxed);
}

/*
 * Reads word `index` of the page and, unless `lsn` is NULL, the LSN of that word's group. Returns
 * false if the slot does not have the page.
 *
 * The page may be evicted after we have seen it here, and another page's words be copied in.
 * Checking the page again would not be enough, since the first page may have come back by then. But
 * every arrival advances the slot's sequence before it touches a word, so we check that.
 *
 * The acquire loads keep their order, and pair with the release fence in slru_bank_install. A
 * commit raises the LSN before it sets the status, so an LSN read after the word covers it (I7).
 * The word's load is stronger so that all snapshots agree on the order of commits.
 */
SLRU_FAST_PATH bool slru_slot_peek_in(slru_slot *slot, uint64_t page, uint64_t index,
                                      uint64_t *word, uint64_t *lsn)
{
    const uint64_t sequence = atomic_load_explicit(&slot->sequence, memory_order_acquire);

    if (SLRU_UNLIKELY(atomic_load_explicit(&slot->page, memory_order_acquire) != page))
        return false;
    SLRU_PAUSE("lookup.found");
    *word = atomic_load(slot->words + index);
    if (lsn != NULL)
        *lsn = atomic_load_explicit(slot->lsns + index / (SLRU_PAGE_WORDS / SLRU_LSN_GROUPS),
                                    memory_order_acquire);
    if (SLRU_UNLIKELY(atomic_load_explicit(&slot->sequence, memory_order_relaxed) != sequence))
        return false;
    slru_slot_touch(slot);
    return true;
}

/* The same in the slot that the page's hint names. */
SLRU_FAST_PATH bool slru_slot_peek(const slru_parts *parts, uint64_t page, uint64_t index,
                                   uint64_t *word)
{
    return slru_slot_peek_in(slru_slot_hinted(parts, page), page, index, word, NULL);
}

/* Ends a hold. The release pairs with the load of `held` by an eviction or a checkpoint. */
SLRU_FAST_PATH void slru_slot_let_go(const slru_client *client)
{
    atomic_store_explicit(&client->record->held, 0, memory_order_release);
}

/*
 * Holds the slot if it has the page, so that the page cannot be evicted while we change it.
 *
 * An eviction may be under way at this very moment. We first publish the hold in our record and
 * then look for a seal on the slot, while an eviction first seals the slot and then looks for
 * holds. So at least one of us sees the other, and backs off.
 *
 * We publish before we know that the slot has the page, because that saves a check. If it has not,
 * the worst that can happen is that someone marks it dirty for our sake, and writes it needlessly.
 */
SLRU_FAST_PATH bool slru_slot_try_hold(const slru_client *client, slru_slot *slot, uint64_t page)
{
    SLRU_PAUSE("change.found");
    atomic_store(&client->record->held, slru_slot_offset(&client->parts, slot));
    SLRU_PAUSE("change.published");
    if (SLRU_LIKELY((atomic_load(&slot->flags) & SLRU_SEALED) == 0 &&
                    atomic_load(&slot->page) == page))
        return true;
    slru_slot_let_go(client);
    return false;
}

/* The same under the bank lock, which keeps evictions away. */
static inline void slru_slot_hold_locked(const slru_client *client, const slru_slot *slot)
{
    atomic_store(&client->record->held, slru_slot_offset(&client->parts, slot));
}

/*
 * Whether the slot is marked as changed. If it is so after our change, we need not mark it: a write
 * that clears the mark from now on copies the page afterwards, and so includes our change.
 */
SLRU_FAST_PATH bool slru_slot_is_marked(const slru_slot *slot)
{
    SLRU_PAUSE("change.made");
    return (atomic_load(&slot->flags) & SLRU_CHANGED) != 0;
}

SLRU_FAST_PATH void slru_slot_finish_marked_change(const slru_client *client, slru_slot *slot)
{
    SLRU_COUNT(client, changes, 1);
    slru_slot_touch(slot);
    slru_slot_let_go(client);
}

static inline bool slru_slot_is_dirty(const slru_slot *slot)
{
    return (atomic_load(&slot->flags) & (SLRU_CHANGED | SLRU_WRITING)) != 0;
}

static inline uint64_t slru_slot_highest_lsn(const slru_slot *slot)
{
    uint64_t highest = 0;

    for (uint32_t i = 0; i < SLRU_LSN_GROUPS; i++)
        highest = slru_max(highest, atomic_load(&slot->lsns[i]));
    return highest;
}

#endif
