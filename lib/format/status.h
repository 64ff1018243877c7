/* Where an xid's two status bits are. The lowest xid has the least significant bits of a byte. */
#ifndef SLRU_FORMAT_STATUS_H
#define SLRU_FORMAT_STATUS_H

#include <slru/clog.h>

#include "os/base.h"

#define SLRU_STATUS_BITS 2u
#define SLRU_STATUS_MASK UINT64_C(3)
#define SLRU_STATUSES_PER_WORD 32u
#define SLRU_WORD_ALL_COMMITTED UINT64_C(0x5555555555555555)

/* PostgreSQL never assigns the first three xids of a lap of 2^32. */
static inline bool slru_xid_is_reserved(uint64_t xid)
{
    return (uint32_t)xid < 3;
}

static inline bool slru_status_is_final(slru_status status)
{
    return status == SLRU_COMMITTED || status == SLRU_ABORTED;
}

/* The position of an xid's bits in a little-endian 64-bit word of its page. */
static inline uint32_t slru_status_shift(uint64_t xid)
{
    return (uint32_t)xid * SLRU_STATUS_BITS % 64;
}

static inline slru_status slru_status_in_word(uint64_t word, uint64_t xid)
{
    return (slru_status)(word >> slru_status_shift(xid) & SLRU_STATUS_MASK);
}

/* The status of the xid at `index` on a page of any size. Only the tools need it. */
__attribute__((unused)) static inline slru_status slru_status_in_page(const uint8_t *page,
                                                                      uint64_t index)
{
    return slru_status_in_word(page[index / 4], index % 4);
}

/* The low bit of each status in the word that is not final. Those are 0 and 3, with equal bits. */
static inline uint64_t slru_unfinished_in_word(uint64_t word)
{
    return ~(word ^ word >> 1) & SLRU_WORD_ALL_COMMITTED;
}

#endif
