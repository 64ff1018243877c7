/* The replacement policy: which pages deserve a slot. The choices are advice, and need no lock. */
#ifndef SLRU_CACHE_REPLACE_H
#define SLRU_CACHE_REPLACE_H

#include "cache/bank.h"

/* The history that a page starts with: a bit for each of the last eight periods that used it. */
enum {
    SLRU_HISTORY_NONE = 0x00,
    SLRU_HISTORY_HOT = 0x0F,
    SLRU_HISTORY_FULL = 0xFF
};

typedef enum slru_among {
    SLRU_AMONG_CLEAN,
    SLRU_AMONG_DIRTY
} slru_among;

/* The least valuable such slot that is not pinned, or NULL. An empty one counts as clean. */
slru_slot *slru_replace_choose(const slru_client *client, const slru_bank *bank, slru_among among);

/* Ages every slot of the bank by one period. */
void slru_replace_end_period(const slru_bank *bank);

typedef enum slru_verdict {
    SLRU_DESERVES_NOTHING,
    SLRU_DESERVES_KEEPING, /* it is wanted again and again, but no slot is clean */
    SLRU_DESERVES_SLOT
} slru_verdict;

/* Notes that a lookup missed. For SLRU_DESERVES_SLOT it stores the history to start with. */
slru_verdict slru_replace_admit(slru_client *client, const slru_bank *bank, uint64_t page,
                                uint8_t *history);

/*
 * Under the bank lock: empties the least valuable clean slot and returns it, or returns NULL if
 * there is none. The page that it had is offered to the summary.
 */
slru_slot *slru_replace_free_slot(slru_client *client, const slru_bank *bank);

#endif
