/* The lock-free protocol on a slot: reading a word of it (I3), and holding it to change one (I4).
 */
#ifndef SLRU_CACHE_SLOT_H
#define SLRU_CACHE_SLOT_H

#include "os/pause.h"
#include "region/client.h"

/* The slot that may hold the page. Relaxed, since whoever uses it checks the slot's page. */
SLRU_FAST_PATH slru_slot *slru_slot_hinted(const slru_parts *parts, uint64_t page)
{
    return slru_slot_at(
        parts, atomic_load_explicit(&parts->hints[page & parts->hint_mask], memory_order_relaxed));
}

/* Writes only if the bit is clear, so that the line stays shared. */
SLRU_FAST_PATH void slru_slot_touch(slru_slot *slot)
{
    if (SLRU_UNLIKELY(atomic_load_explicit(&slot->referenced, memory_order_relaxed) == 0))
        atomic_store_explicit(&slot->referenced, 1, memory_order_relaxed);
}

/*
 * Reads word `index` of the page, if the hinted slot holds it throughout. The acquire loads keep
 * their order, and pair with the release fence in slru_bank_install.
 */
SLRU_FAST_PATH bool slru_slot_peek(const slru_parts *parts, uint64_t page, uint64_t index,
                                   uint64_t *word)
{
    slru_slot *slot = slru_slot_hinted(parts, page);
    const uint64_t sequence = atomic_load_explicit(&slot->sequence, memory_order_acquire);

    if (SLRU_UNLIKELY(atomic_load_explicit(&slot->page, memory_order_acquire) != page))
        return false;
    SLRU_PAUSE("lookup.found");
    *word = atomic_load_explicit(&slot->words[index], memory_order_acquire);
    if (SLRU_UNLIKELY(atomic_load_explicit(&slot->sequence, memory_order_relaxed) != sequence))
        return false;
    slru_slot_touch(slot);
    return true;
}

/* The release pairs with the load of `held` by an evictor or a checkpoint. */
SLRU_FAST_PATH void slru_slot_let_go(const slru_client *client)
{
    atomic_store_explicit(&client->record->held, 0, memory_order_release);
}

/*
 * Holds the slot if it has the page, so that it keeps it. We publish and then look for a seal, and
 * an evictor seals and then looks for holders, so at least one of us sees the other. A
 * moment's hold on the wrong slot can at worst get that slot marked, and is cheaper than looking
 * first.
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

/* Asked after a change: a write that clears the mark later still copies that change. */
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
