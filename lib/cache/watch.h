/*
 * Reading an uncached page from its file, with no lock and no slot.
 *
 * A page that is not cached is current in its file (I6). But while a client is reading it, another
 * may load the page, change it and write it, and the reader would then have an old or a torn copy.
 * So the reader first names the page in its record, which we call watching it, and then checks that
 * the page is not cached. Whoever begins to write a page ends every watch on it. If the reader's
 * watch is intact after the read, what it read is the file's current contents.
 *
 * A client watches one page at a time, and a slow or dead one is in nobody's way.
 */
#ifndef SLRU_CACHE_WATCH_H
#define SLRU_CACHE_WATCH_H

#include "cache/client.h"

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

/* Called before a page is written, and while it is cached. */
void slru_watches_end(const slru_parts *parts, uint64_t page);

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

/* Fails with SLRU_EIO if a failed sync may have left the file with an older version of the page. */
int slru_cache_check_not_lost(const slru_client *client, uint64_t page, slru_error *error);

#endif
