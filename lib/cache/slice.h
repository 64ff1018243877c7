/* Copying a slice out of a slot and into one, so that nobody sees half a write (I5). */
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

/* These two need the bank lock. */
void slru_slice_write(const slru_bank *bank, slru_slot *slot, const slru_slice *slice,
                      const void *buffer);

/* Undoes the slice write that a dead holder of the lock left unfinished, if there is one. */
void slru_slice_roll_back(const slru_bank *bank, slru_slot *slot);

#endif
