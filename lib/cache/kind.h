/*
 * What a kind of log supplies. The cache moves pages of 8 KiB and knows nothing of what is on them.
 * Wherever the meaning matters, it asks the descriptor that the log was opened with.
 *
 * To add a kind:
 *
 *  1. Give it a number in slru_kind, and a row in format/geometry.c, which says how its entries
 *     divide into pages.
 *  2. Write one file with its descriptor and its public calls. pages/pages.c is the shortest. Its
 *     open passes the descriptor to slru_log_open. Every other call begins with slru_client_enter,
 *     and then reads (read.h), changes (slot.h) or moves the ends of the log (range.h).
 *  3. List the descriptor in kinds/kinds.c.
 */
#ifndef SLRU_CACHE_KIND_H
#define SLRU_CACHE_KIND_H

#include "os/base.h"
#include <slru/slru.h>

struct slru_digest;
struct slru_parts;

/* Any of the functions may be NULL. */
typedef struct slru_log_kind {
    slru_kind number;
    bool writes_slices; /* so each bank needs an undo area: see slice.h */

    /* The size of its own part of the region, slru_parts.own, which starts as zeroes. */
    uint64_t (*own_bytes)(const slru_layout *layout);

    /*
     * Makes the digest of a page, given as its file has it: see ring.h. The cache keeps digests
     * current, and the kind's lookups search them. Without this, the log has no summary.
     */
    void (*encode)(slru_format format, uint64_t page, const uint64_t *words,
                   struct slru_digest *digest);

    /* Removes the doubts that have been resolved. */
    int (*settle_doubts)(slru_client *client);
} slru_log_kind;

#endif
