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

struct slru_parts;

/* Any of the functions may be NULL. */
typedef struct slru_log_kind {
    slru_kind number;
    bool writes_slices; /* so each bank needs an undo area: see slice.h */

    /* The size of its own part of the region, slru_parts.own, which starts as zeroes. */
    uint64_t (*own_bytes)(const slru_layout *layout);

    /* Told that a lookup must read the page's file. Returns whether it wants the whole page. */
    bool (*page_missed)(slru_client *client, uint64_t page);

    /* Shown a page that has lost its slot or got none, as its file has it, under its bank lock. */
    void (*page_uncached)(slru_client *client, uint64_t page, const uint64_t *words);

    /* The room that the page would take in the summary, or 0 if the page is not in memory. */
    uint32_t (*summary_bytes_for)(const struct slru_parts *parts, uint64_t page);

    /* Removes the doubts that have been resolved. */
    int (*settle_doubts)(slru_client *client);
} slru_log_kind;

#endif
