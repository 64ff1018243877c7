/*
 * Banks: which page is in which slot. As in PostgreSQL, the slots are divided into banks, each with
 * a lock, and a page can be only in the bank that its number gives modulo the number of banks.
 */
#ifndef SLRU_CACHE_BANK_H
#define SLRU_CACHE_BANK_H

#include "cache/slot.h"

/* A bank, and its slots [first, end) in this process. */
typedef struct slru_bank {
    slru_bank_state *state;
    slru_undo *undo; /* or NULL */
    slru_slot *first;
    slru_slot *end;
} slru_bank;

/* The first banks have one slot more than the rest, if the buffers do not divide evenly. */
static inline slru_bank slru_bank_at(const slru_parts *parts, uint32_t index)
{
    const uint32_t each = parts->layout.buffers / parts->layout.banks;
    const uint32_t larger = parts->layout.buffers % parts->layout.banks;
    slru_slot *first = &parts->slots[(size_t)index * each + (size_t)slru_min(index, larger)];

    return (slru_bank){.state = &parts->banks[index],
                       .undo = parts->undos != NULL ? &parts->undos[index] : NULL,
                       .first = first,
                       .end = first + each + (index < larger)};
}

static inline slru_bank slru_bank_of(const slru_parts *parts, uint64_t page)
{
    return slru_bank_at(parts, (uint32_t)(page % parts->layout.banks));
}

static inline bool slru_page_is_pinned(const slru_parts *parts, uint64_t page)
{
    return page + parts->layout.pinned_pages >= atomic_load(&parts->region->ledger.end_page);
}

static inline bool slru_slot_must_stay(const slru_parts *parts, const slru_slot *slot)
{
    return parts->kind->slot_is_reserved != NULL && parts->kind->slot_is_reserved(parts, slot);
}

/* For SLRU_ASSERT: whether the calling thread has the bank's lock. */
#define SLRU_BANK_IS_MINE(bank) slru_lock_is_mine(&(bank).state->lock.robust)

/* Both repair the bank if its last holder died. The first fails with SLRU_EBUSY. */
int slru_bank_lock(slru_client *client, const slru_bank *bank);
bool slru_bank_try_lock(const slru_parts *parts, const slru_bank *bank);
void slru_bank_unlock(const slru_bank *bank);

/*
 * Returns the page's slot, or NULL. Without the lock the answer may be out of date at once: NULL
 * then means that the page was uncached at some moment during the call.
 */
slru_slot *slru_bank_find(const slru_parts *parts, const slru_bank *bank, uint64_t page);

/* The rest need the lock. */

/* Empties the slot, unless it is dirty, reserved or held. One that is held is marked dirty. */
bool slru_bank_evict(const slru_parts *parts, slru_slot *slot);

/* Puts a page into an empty slot: a copy of the file's, or if `words` is NULL a new, dirty one. */
void slru_bank_install(const slru_parts *parts, slru_slot *slot, uint64_t page,
                       const uint64_t *words, uint8_t history);

/* Moves the end of the log past `page`, which was just installed, unless it has been lowered. */
void slru_bank_admit_new_page(const slru_parts *parts, uint64_t page);

#endif
