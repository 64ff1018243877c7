/* Reading a slice of a slot, writing one and swapping a word, each wholly or not at all (I5). */
#ifndef SLRU_CACHE_SLICE_H
#define SLRU_CACHE_SLICE_H

#include "cache/bank.h"

/* Part of a page; `bytes` is not 0. */
typedef struct slru_slice {
    uint64_t page;
    uint32_t offset;
    uint32_t bytes;
} slru_slice;

/*
 * Copies the slice, and the LSN of its first byte, without a lock. Returns false if the slot did
 * not hold the page, or a slice write began or ended meanwhile.
 */
bool slru_slice_read(const slru_bank *bank, const slru_slot *slot, const slru_slice *slice,
                     void *buffer, uint64_t *lsn);

/*
 * A swap is the processor's compare-and-swap, under a hold and with no lock. It must not meet a
 * slice write, which rewrites whole words and may put old ones back, and so could undo it. A
 * swapper holds the slot and then looks at its state; a slice write changes the state and then, if
 * there may be swappers, looks for holds. So at least one of them sees the other.
 */
typedef enum slru_swaps {
    SLRU_SWAPS_NONE, /* since the page was installed or last written */
    SLRU_SWAPS_OPEN,
    SLRU_SWAPS_BARRED /* by a slice write that waits or is under way, so a swap needs the lock */
} slru_swaps;

/* Holds the slot for a swap. Returns false if it is barred or does not have the page. */
bool slru_swap_try_hold(const slru_client *client, slru_slot *slot, uint64_t page);

/* The rest need the bank lock. */

/* Bars swaps until the next slice write. Returns false if one may still be under way. */
bool slru_swaps_bar(const slru_parts *parts, slru_slot *slot);

/* Swaps must have been barred. */
void slru_slice_write(const slru_bank *bank, slru_slot *slot, const slru_slice *slice,
                      const void *buffer);

/* Undoes the slice write that a dead holder of the lock left unfinished, if there is one. */
void slru_slice_roll_back(const slru_bank *bank, slru_slot *slot);

#endif
