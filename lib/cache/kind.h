/*
 * What a kind of log supplies. The cache moves pages of 8 KiB and knows nothing of what is on them.
 * Wherever the meaning matters, it asks the descriptor that the log was opened with, and that is
 * the only way in which the cache and the handle call upward.
 *
 * To add a kind:
 *
 *  1. Give it the next number in slru_kind, raise SLRU_KINDS, and add a row in format/geometry.c,
 *     which says how its entries divide into pages. The store then treats a page as one whole. If
 *     entries are small and set once, format/sector.h and format/receipt.c can let it do better.
 *  2. Write one file with its descriptor and its public calls. pages/pages.c is the shortest. Its
 *     open passes the descriptor to slru_log_open. Every other call begins with slru_client_enter,
 *     and then reads (read.h), changes (slot.h) or moves the ends of the log (range.h).
 *  3. List the descriptor below and in kinds/kinds.c, and the file and its calls as
 *     docs/contributing.md says.
 *  4. For the tools, list it in tools/source/kind.[ch], and read its entries in tools/dump/entry.c.
 */
#ifndef SLRU_CACHE_KIND_H
#define SLRU_CACHE_KIND_H

#include "os/base.h"
#include <slru/slru.h>

struct slru_digest;
struct slru_parts;
struct slru_record;
struct slru_slot;

/* What a public call is about to do to a log. */
typedef enum slru_change {
    SLRU_CHANGE_EXTEND,
    SLRU_CHANGE_RESERVE,
    SLRU_CHANGE_BEGIN,
    SLRU_CHANGE_FINISH,
    SLRU_CHANGE_TRUNCATE,
    SLRU_CHANGE_MANY, /* a tree or a group */
    SLRU_CHANGE_END_RECOVERY
} slru_change;

/* Only `number` is needed. Any of the functions may be NULL. */
typedef struct slru_log_kind {
    slru_kind number;
    bool writes_slices;    /* so each bank needs an undo area: see slice.h */
    bool may_be_temporary; /* a crash may empty it */
    bool is_native_only;   /* PostgreSQL has no such log */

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

    /* Around each change, which then never takes its fast path. The first may refuse it. */
    int (*admit)(slru_client *client, slru_change change, uint64_t entry);
    void (*conclude)(slru_client *client, slru_change change, uint64_t entry, int result);

    /* The client is about to be freed, and may have lost its log already. It must not wait. */
    void (*close_client)(slru_client *client);

    /* Ends what a dead or closing client has left. It must not wait, and may be repeated. */
    void (*release_record)(const struct slru_parts *parts, struct slru_record *record);

    /* The background writer is starting a sweep. */
    int (*before_sweep)(slru_client *client);

    /* The first may wait, and refuse. The second runs under the maintenance lock, on success. */
    int (*before_checkpoint)(slru_client *client);
    int (*after_checkpoint)(slru_client *client);

    /* It may wait, and refuse. It runs under the range lock. */
    int (*before_truncation)(slru_client *client, uint64_t horizon);

    /*
     * A backup calls the first before its checkpoint, and the last whatever comes of it. In
     * between, it lets the second change each page of the copy, and the copy's oldest running xid.
     */
    int (*before_backup)(slru_client *client);
    void (*edit_backup)(const slru_client *client, uint64_t page, uint64_t *words,
                        uint64_t *oldest_running);
    void (*after_backup)(slru_client *client);
} slru_log_kind;

extern const slru_log_kind slru_clog_kind;
extern const slru_log_kind slru_subtrans_kind;
extern const slru_log_kind slru_pages_kind;

#endif
