/*
 * How a parent is stored: four bytes an xid, zero for none.
 *
 * PostgreSQL stores the parent's low 32 bits in the host's byte order. Any other format stores how
 * much older the parent is, little-endian, so that a 64-bit xid needs no more room.
 */
#ifndef SLRU_FORMAT_PARENT_H
#define SLRU_FORMAT_PARENT_H

#include <endian.h>

#include <slru/subtrans.h>

#include "os/base.h"

#define SLRU_PARENT_BYTES 4u

static inline uint64_t slru_parent_distance_max(slru_format format)
{
    return format != SLRU_FORMAT_POSTGRES ? UINT32_MAX : INT32_MAX;
}

/*
 * Returns the four bytes to store, as memcpy would load them. The caller has checked that `parent`
 * is older than `xid`, by at most slru_parent_distance_max.
 */
static inline uint32_t slru_parent_encode(slru_format format, uint64_t xid, uint64_t parent)
{
    return format != SLRU_FORMAT_POSTGRES ? htole32((uint32_t)(xid - parent)) : (uint32_t)parent;
}

/* Stores the parent, or 0 for none. Returns false if what is stored is no xid older than `xid`. */
static inline bool slru_parent_decode(slru_format format, uint64_t xid, uint32_t stored,
                                      uint64_t *parent)
{
    uint32_t distance = le32toh(stored);
    bool older = true;

    /* Whether there is a parent decides no branch, since that cannot be predicted. */
    if (format == SLRU_FORMAT_POSTGRES) {
        distance = ((uint32_t)xid - stored) & -(uint32_t)(stored != 0);
        older = distance <= slru_parent_distance_max(format) && (distance != 0) == (stored != 0);
    }
    if (SLRU_UNLIKELY(!older || distance >= xid)) {
        *parent = 0;
        return stored == 0;
    }
    *parent = (xid - distance) & -(uint64_t)(distance != 0);
    return true;
}

#endif
