/*
 * The replacement policy.
 *
 * Newer pages are likelier to be wanted, so the victim is the oldest page that has not been reused
 * lately. Reading one sector is cheap, so a lookup displaces nothing until its page has missed
 * repeatedly.
 *
 * Time is measured in periods, and a period ends after a number of such repeated misses. So slots
 * age only while other pages are kept waiting. A cache that satisfies everyone does not age, and
 * neither does one that is being scanned, since a scan never comes back to a page.
 */
#include "cache/replace.h"
#include "cache/summary.h"

enum {
    /* A page is reused if it was used in this many of the current and the last eight periods. */
    REUSED_PERIODS = 4,

    /*
     * A page is hot once a client has missed it this often in quick succession, or as often as the
     * victim's worth if that is more. Quick means within half as many lookups as there are buffers.
     */
    HOT_STREAK = 3,
    HOT_GAP_MIN = 8
};

/* What a slot is worth; lower is evicted sooner. A reused page is worth its count of periods. */
enum {
    WORTH_NOTHING = 0,
    WORTH_ITS_AGE = 1
};

/* Relaxed throughout: a lost or stale update can cost a miss, and nothing else. */
static uint8_t peek(const _Atomic uint8_t *value)
{
    return atomic_load_explicit(value, memory_order_relaxed);
}

static uint32_t worth_of(const slru_slot *slot, uint64_t page, uint64_t horizon_page)
{
    const uint32_t periods =
        (uint32_t)__builtin_popcount(peek(&slot->history)) + peek(&slot->referenced);

    if (page < horizon_page)
        return WORTH_NOTHING;
    return periods < REUSED_PERIODS ? WORTH_ITS_AGE : periods;
}

typedef struct choice {
    slru_slot *slot;
    uint64_t page;
    uint32_t worth;
} choice;

static choice choose(const slru_client *client, const slru_bank *bank, slru_among among)
{
    const uint64_t horizon_page = slru_store_horizon_page(&client->log->store);
    choice best = {.worth = UINT32_MAX};

    for (slru_slot *slot = bank->first; slot < bank->end; slot++) {
        const uint64_t page = atomic_load(&slot->page);

        if (page == SLRU_NO_PAGE && among == SLRU_AMONG_CLEAN)
            return (choice){.slot = slot, .worth = WORTH_NOTHING};
        if (page == SLRU_NO_PAGE || slru_page_is_pinned(&client->parts, page) ||
            slru_slot_is_dirty(slot) != (among == SLRU_AMONG_DIRTY))
            continue;

        const uint32_t worth = worth_of(slot, page, horizon_page);

        if ((worth < best.worth || (worth == best.worth && page < best.page)) &&
            !slru_slot_must_stay(&client->parts, slot))
            best = (choice){.slot = slot, .page = page, .worth = worth};
    }
    return best;
}

slru_slot *slru_replace_choose(const slru_client *client, const slru_bank *bank, slru_among among)
{
    return choose(client, bank, among).slot;
}

void slru_replace_end_period(const slru_bank *bank)
{
    for (slru_slot *slot = bank->first; slot < bank->end; slot++) {
        const uint8_t history = (uint8_t)(peek(&slot->history) << 1 | peek(&slot->referenced));

        atomic_store_explicit(&slot->history, history, memory_order_relaxed);
        atomic_store_explicit(&slot->referenced, 0, memory_order_relaxed);
    }
}

/* A bank's period ends after as many repeated misses as it has slots. */
static void note_repeated_miss(const slru_bank *bank)
{
    const uint32_t misses =
        atomic_fetch_add_explicit(&bank->state->repeat_misses, 1, memory_order_relaxed) + 1;

    if (misses % (uint32_t)(bank->end - bank->first) == 0)
        slru_replace_end_period(bank);
}

/* Returns how many lookups ago this client last missed the page, or 0 if it does not remember. */
static uint32_t remember_miss(slru_client *client, uint64_t page, uint32_t *streak)
{
    const uint32_t clock = (uint32_t)slru_record_lookups(client->record);
    const uint64_t hot_gap = slru_max(client->parts.layout.buffers / 2, HOT_GAP_MIN);
    slru_miss *miss = &client->misses[page % SLRU_RECENT_MISSES];
    const uint32_t gap = miss->streak != 0 && miss->page == page ? clock - miss->clock : 0;

    *streak = gap != 0 && gap <= hot_gap ? miss->streak + 1 : 1;
    *miss = (slru_miss){.page = page, .clock = clock, .streak = *streak};
    return gap;
}

/*
 * With no background writer, a busy log soon has only dirty buffers, and a lookup may not write
 * one. Without a copy of its own, a client that reads on through an old page would then read the
 * file for every xid. The streak starts afresh, since the client keeps only one page.
 */
static slru_verdict judge_without_slot(slru_client *client, uint64_t page, uint32_t streak,
                                       bool scanning)
{
    if (!scanning && streak < HOT_STREAK)
        return SLRU_DESERVES_NOTHING;
    client->misses[page % SLRU_RECENT_MISSES].streak = 0;
    return SLRU_DESERVES_KEEPING;
}

slru_verdict slru_replace_admit(slru_client *client, const slru_bank *bank, uint64_t page,
                                uint8_t *history)
{
    uint32_t streak;
    const uint32_t gap = remember_miss(client, page, &streak);
    const bool scanning = gap == 1;

    if (gap > 1)
        note_repeated_miss(bank);

    const choice victim = choose(client, bank, SLRU_AMONG_CLEAN);

    if (victim.slot == NULL)
        return judge_without_slot(client, page, streak, scanning);
    *history = SLRU_HISTORY_FULL;
    if (victim.worth == WORTH_NOTHING || slru_page_is_pinned(&client->parts, page))
        return SLRU_DESERVES_SLOT;
    *history = scanning ? SLRU_HISTORY_NONE : SLRU_HISTORY_HOT;
    if (streak >= slru_max(HOT_STREAK, victim.worth))
        return SLRU_DESERVES_SLOT;
    *history = SLRU_HISTORY_NONE;
    return gap > 1 && victim.worth == WORTH_ITS_AGE && page > victim.page ? SLRU_DESERVES_SLOT
                                                                          : SLRU_DESERVES_NOTHING;
}

/*
 * The loop ends: a failed eviction leaves its slot dirty, and it cannot turn clean again, because
 * a write needs the bank lock to begin.
 */
slru_slot *slru_replace_free_slot(slru_client *client, const slru_bank *bank)
{
    SLRU_ASSERT(SLRU_BANK_IS_MINE(*bank));
    for (;;) {
        slru_slot *slot = slru_replace_choose(client, bank, SLRU_AMONG_CLEAN);
        const uint64_t page = slot != NULL ? atomic_load(&slot->page) : SLRU_NO_PAGE;

        if (page == SLRU_NO_PAGE)
            return slot;
        if (!slru_bank_evict(&client->parts, slot))
            continue;
        SLRU_COUNT(client, evictions, 1);

        /* Nobody can change the words of an empty slot, so they need not be read atomically. */
        slru_summary_offer(client, page, (const void *)slot->words);
        return slot;
    }
}
