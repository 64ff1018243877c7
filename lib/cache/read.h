/*
 * Reading a page from its file: for a lookup, which can do so with no lock and no slot, and to load
 * it into a slot for a change.
 *
 * A page that is not cached is current in its file (I6). But while a client is reading it, another
 * may load the page, change it and write it, and the reader would then have an old or a torn copy.
 * So the reader first names the page in its record, which we call watching it, and then checks that
 * the page is not cached. Whoever begins to write a page ends every watch on it. If the reader's
 * watch is intact after the read, what it read is the file's current contents.
 *
 * A client watches one page at a time, and a slow or dead one is in nobody's way.
 */
#ifndef SLRU_CACHE_READ_H
#define SLRU_CACHE_READ_H

#include "cache/slice.h"

/* ---- Looking up ------------------------------------------------------------------------------ */

/* What a read does if the page is not in memory. */
typedef enum slru_on_miss {
    SLRU_READ_AS_EARNED, /* its sectors, or the whole page if that has earned a place in memory */
    SLRU_READ_SECTORS,
    SLRU_READ_AND_CACHE,  /* the whole page, which is offered a place */
    SLRU_READ_IN_PASSING, /* the whole page, which displaces nothing and does not count as used */
    SLRU_READ_NOTHING     /* returns SLRU_EUNCACHED, and leaves the message to the caller */
} slru_on_miss;

typedef struct slru_read {
    uint64_t entry; /* what the caller is after, for the range check and for is_final */
    slru_slice slice;
    void *buffer;
    slru_on_miss on_miss;

    /* Whether the buffer shows a value that can never change, so that any copy will do. Or NULL. */
    bool (*is_final)(const struct slru_read *read);

    uint64_t lsn; /* a result: the highest LSN of the slice's group, or 0 if the page is uncached */
} slru_read;

/* The caller has checked the entry with slru_client_check_entry. Counts as one lookup. */
int slru_cache_read(slru_client *client, slru_read *read);

/* ---- Loading --------------------------------------------------------------------------------- */

/* Finds or loads the page of `entry`. On success the caller has the lock of the page's bank. */
int slru_cache_lock_page(slru_client *client, const slru_bank *bank, uint64_t entry, uint64_t page,
                         slru_slot **slot);

/*
 * Finds or loads the page of `entry`, and holds its slot. The caller ends the hold, before any
 * other call, with slru_slot_finish_change or slru_slot_let_go.
 */
int slru_cache_hold(slru_client *client, uint64_t entry, uint64_t page, slru_slot **slot);

/*
 * Loads the page of `entry` for a change that is about to come, and makes it likely to stay until
 * then. Returns false if that fails, and leaves the client's error as it was.
 */
bool slru_cache_expect_change(slru_client *client, uint64_t entry, uint64_t page);

/* ---- Watches and kept pages ------------------------------------------------------------------ */

/*
 * Erasures are counted from here, and not from the read. Recovery may load the page in between and
 * erase entries in its slot only, which ends no watch. The file still has those entries, and a copy
 * of it would pass for one that was made after the erasure.
 */
static inline void slru_watch_begin(slru_client *client, uint64_t page)
{
    client->reader.kept.watched = false;
    client->reader.erasures_at_watch = atomic_load(&client->parts.region->ledger.erasures);
    atomic_store(&client->record->watched, page + 1);
}

/*
 * The fence keeps the read of the file from being finished after this check. Its partner is the
 * exchange in slru_watches_end, which comes before the write.
 */
static inline bool slru_watch_is_intact(const slru_client *client, uint64_t page)
{
    atomic_thread_fence(memory_order_acquire);
    return atomic_load(&client->record->watched) == page + 1;
}

/*
 * Reads the page that the client watches into its kept page. Fails with SLRU_ECORRUPT or SLRU_EIO,
 * the latter also if a failed sync may have left the file with an older version.
 */
int slru_kept_read(slru_client *client, uint64_t page, slru_error *error);

/* Whether the client keeps some version of the page. The final values in any version are right. */
SLRU_FAST_PATH bool slru_kept_is_of(const slru_client *client, uint64_t page)
{
    const slru_kept_page *kept = &client->reader.kept;

    return kept->tag == page + 1 &&
           kept->erasures == atomic_load(&client->parts.region->ledger.erasures);
}

/*
 * Makes every client forget its kept page. Recovery calls this before it erases final values, and
 * after it has made sure that they cannot be read from the file again, by holding their page in a
 * slot or by putting it past the log's end.
 */
static inline void slru_kept_void_all(const slru_parts *parts)
{
    atomic_fetch_add(&parts->region->ledger.erasures, 1);
}

/* Whether it is the current version too. The caller has just found the page uncached. */
static inline bool slru_kept_is_current(const slru_client *client, uint64_t page)
{
    return client->reader.kept.watched && slru_kept_is_of(client, page) &&
           slru_watch_is_intact(client, page);
}

#endif
