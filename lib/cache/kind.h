/*
 * What a kind of log supplies. The cache moves pages of 8 KiB and knows nothing of what is on them.
 * Wherever the meaning matters, it asks the descriptor that the log was opened with.
 *
 * To add a kind:
 *
 *  1. Give it the next number in slru_kind, raise SLRU_KINDS, and add a row in format/geometry.c,
 *     which says how its entries divide into pages. The store then treats a page as one whole.
 *  2. Write one file with its descriptor and its public calls. pages/pages.c is the shortest. Its
 *     open passes the descriptor to slru_log_open. Every other call begins with slru_client_enter,
 *     and then reads (read.h), changes (slot.h) or moves the ends of the log (range.h).
 *  3. List the descriptor in kinds/kinds.c, and the file and calls as docs/contributing.md says.
 *
 * A kind may be temporary or in any format, unless plan.c forbids that. The tools need it in their
 * own list, tools/source/kind.h.
 */
#ifndef SLRU_CACHE_KIND_H
#define SLRU_CACHE_KIND_H

#include "os/base.h"
#include <slru/slru.h>

struct slru_digest;
struct slru_parts;
struct slru_record;
struct slru_slot;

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

    /* Whether the slot must keep its page, although it may be clean and unheld. */
    bool (*slot_is_reserved)(const struct slru_parts *parts, const struct slru_slot *slot);

    /* Ends what a dead or closing client has left. It must not wait, and may be repeated. */
    void (*release_record)(const struct slru_parts *parts, struct slru_record *record);

    /* These may wait, and refuse. The second runs under the range lock. */
    int (*before_checkpoint)(slru_client *client);
    int (*before_truncation)(slru_client *client, uint64_t horizon);
} slru_log_kind;

#endif
