/* Copying a range of bytes out of a slot and into one, so that nobody sees half a write (I5). */
#ifndef SLRU_CACHE_RANGE_H
#define SLRU_CACHE_RANGE_H

#include "cache/bank.h"

/* Part of a page; `bytes` is not 0. */
typedef struct slru_extent {
    uint64_t page;
    uint32_t offset;
    uint32_t bytes;
} slru_extent;

/*
 * Copies the range, and the LSN of its first byte, without a lock. Returns false if the slot did
 * not hold the page, or a range write began or ended meanwhile.
 */
bool slru_range_read(const slru_span *span, const slru_slot *slot, const slru_extent *extent,
                     void *buffer, uint64_t *lsn);

/* These two need the bank lock. */
void slru_range_write(const slru_span *span, slru_slot *slot, const slru_extent *extent,
                      const void *buffer);

/* Undoes the range write that a dead holder of the lock left unfinished, if there is one. */
void slru_range_roll_back(const slru_span *span, slru_slot *slot);

#endif
