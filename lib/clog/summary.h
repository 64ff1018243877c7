/*
 * The summary: the digests of pages that have no slot. It answers old lookups from memory, in a
 * hundredth of the room of their pages if 0.1% of transactions abort, and in half of it at worst.
 *
 * Digests differ in size, so they lie end to end in a ring, and a direct-mapped index leads from a
 * page to its digest. New ones are added at the ring's head, and room is made at its tail.
 *
 * A reader takes no lock. The danger is that it follows the index to a digest, and that the digest
 * is dropped and overwritten before it has been read. So a digest leaves the index first, then the
 * tail moves past it, and only then may its words be reused. The tail never returns to an earlier
 * value, and a reader that finds it the same before and after has read an intact digest (I11).
 */
#ifndef SLRU_CLOG_SUMMARY_H
#define SLRU_CLOG_SUMMARY_H

#include "cache/client.h"
#include "clog/digest.h"
#include "os/pause.h"

/* What a reader found when it followed a page's index entry. */
typedef struct slru_sighting {
    uint64_t tail;
    uint32_t at;     /* in the ring */
    uint64_t header; /* of this page's digest, of another's, 0, or garbage if the tail has moved */
} slru_sighting;

/* The acquire loads pair with the stores of the tail and of the index in ring.c. */
SLRU_FAST_PATH slru_sighting slru_summary_sight(const slru_parts *parts, uint64_t page)
{
    const slru_summary_parts *summary = &parts->summary;
    slru_sighting seen;

    seen.tail = atomic_load_explicit(&parts->region->summary.tail, memory_order_acquire);
    seen.at =
        atomic_load_explicit(&summary->index[page & summary->index_mask], memory_order_acquire);
    SLRU_PAUSE("summary.indexed");
    seen.header = slru_digest_word(summary->ring, seen.at);
    SLRU_PAUSE("summary.found");
    return seen;
}

/* Whether the header is that page's, with a size that the ring's padding allows for. */
SLRU_FAST_PATH bool slru_sighting_is_of(const slru_sighting *seen, uint64_t page)
{
    return slru_header_page(seen->header) == page && seen->at != 0 &&
           slru_header_size(seen->header) <= SLRU_DIGEST_WORDS_MAX;
}

/* Whether what was read since the sighting is intact. The fence pairs with the one in ring.c. */
SLRU_FAST_PATH bool slru_sighting_holds(const slru_parts *parts, const slru_sighting *seen)
{
    SLRU_PAUSE("summary.searched");
    atomic_thread_fence(memory_order_acquire);
    return SLRU_LIKELY(atomic_load_explicit(&parts->region->summary.tail, memory_order_relaxed) ==
                       seen->tail);
}

/* What slru_summary_glance returns besides SLRU_COMMITTED and SLRU_ABORTED. */
enum {
    SLRU_GLANCE_ABSENT = SLRU_IN_PROGRESS,  /* the page has no digest */
    SLRU_GLANCE_UNSURE = SLRU_SUB_COMMITTED /* slru_summary_status has to be asked */
};

/* Whether the sighting is of the xid's page, and that is a list with no unfinished xid. */
SLRU_FAST_PATH bool slru_sighting_is_list_for(const slru_sighting *seen, uint64_t xid)
{
    const uint64_t fields = SLRU_CLOG_XIDS_PER_PAGE - 1;
    const uint64_t size = fields >> SLRU_DIGEST_SIZE_SHIFT << SLRU_DIGEST_SIZE_SHIFT;

    return SLRU_LIKELY((seen->header & ~size) == (xid & ~fields) + SLRU_AS_LIST);
}

/* Whether such a list shows that the xid committed. If not, slru_summary_status has to be asked. */
SLRU_FAST_PATH bool slru_list_shows_commit(const slru_parts *parts, const slru_sighting *seen,
                                           uint64_t xid, slru_search search)
{
    return SLRU_LIKELY(!search.list_has(parts->summary.ring + seen->at + 1,
                                        (uint16_t)(xid % SLRU_CLOG_XIDS_PER_PAGE))) &&
           slru_sighting_holds(parts, seen);
}

/*
 * The glance at a sighting that is no such list. Whether the xid aborted decides no branch, since
 * that cannot be predicted on these pages.
 */
SLRU_FAST_PATH int slru_glance_past_lists(const slru_parts *parts, const slru_sighting *seen,
                                          uint64_t xid, slru_search search)
{
    const _Atomic uint64_t *set = parts->summary.ring + seen->at + 1;
    const uint32_t position = (uint32_t)(xid % SLRU_CLOG_XIDS_PER_PAGE);
    const uint64_t form = seen->header & (SLRU_DIGEST_ENCODING | SLRU_DIGEST_PARTIAL);
    int status = SLRU_GLANCE_UNSURE;

    if (SLRU_UNLIKELY((seen->header ^ xid) >= SLRU_CLOG_XIDS_PER_PAGE))
        return SLRU_GLANCE_ABSENT;
    if (form == SLRU_AS_BITMAP)
        status = SLRU_COMMITTED + slru_bitmap_has(set, position);
    else if (form == SLRU_AS_SMALL_BUCKETS)
        status = SLRU_COMMITTED + slru_buckets_have(set, 4, position, search);
    else if (form == SLRU_AS_LARGE_BUCKETS)
        status = SLRU_COMMITTED + slru_buckets_have(set, 8, position, search);
    else if (form == SLRU_NO_DIGEST)
        return SLRU_GLANCE_ABSENT;
    return slru_sighting_holds(parts, seen) ? status : SLRU_GLANCE_UNSURE;
}

/* Settles the usual cases, on pages with no unfinished xid, in few instructions and with no loop.
 */
SLRU_FAST_PATH int slru_summary_glance(const slru_parts *parts, uint64_t xid, slru_search search)
{
    const slru_sighting seen = slru_summary_sight(parts, xid / SLRU_CLOG_XIDS_PER_PAGE);

    if (!slru_sighting_is_list_for(&seen, xid))
        return slru_glance_past_lists(parts, &seen, xid, search);
    return slru_list_shows_commit(parts, &seen, xid, search) ? SLRU_COMMITTED : SLRU_GLANCE_UNSURE;
}

/*
 * Returns SLRU_COMMITTED or SLRU_ABORTED, or SLRU_IN_PROGRESS if the summary has no answer. It
 * knows nothing past the log's end, so the horizon is the only bound that the caller has to check.
 * It goes round again only if someone else has moved the tail, and so waits for nobody.
 */
SLRU_FAST_PATH slru_status slru_summary_status(const slru_parts *parts, uint64_t xid,
                                               slru_search search)
{
    const uint64_t page = xid / SLRU_CLOG_XIDS_PER_PAGE;

    for (;;) {
        const slru_sighting seen = slru_summary_sight(parts, page);

        if (!slru_sighting_is_of(&seen, page))
            return SLRU_IN_PROGRESS;

        const slru_status status =
            slru_digest_status(parts->summary.ring + seen.at, seen.header,
                               (uint32_t)(xid % SLRU_CLOG_XIDS_PER_PAGE), search);

        if (slru_sighting_holds(parts, &seen))
            return status;
    }
}

/* Counts a lookup that the summary has answered. */
SLRU_FAST_PATH void slru_summary_count_hit(slru_client *client, uint64_t xid)
{
    client->reader.last_summary_xid = xid;
    SLRU_COUNT(client, summary_hits, 1);
}

/* Returns the header of the page's digest, or 0 if it has none. */
uint64_t slru_summary_header(const slru_parts *parts, uint64_t page);

/*
 * Rebuilds a page from its digest, as slru_digest_decode does. Returns false, and leaves `words`
 * alone, if it has none, or if the digest is partial and `whole` is set.
 */
bool slru_summary_read_page(const slru_parts *parts, uint64_t page, bool whole, uint64_t *words);

/* For the commit log's descriptor: see cache/kind.h. */
bool slru_summary_wants(slru_client *client, uint64_t page);
void slru_summary_add(slru_client *client, uint64_t page, const uint64_t *words);
uint32_t slru_summary_bytes_for(const slru_parts *parts, uint64_t page);

/* Whether any digest of the page could be fitted in, and displace none but the page's own. */
bool slru_summary_has_spare_room(const slru_parts *parts, uint64_t page);

/*
 * Under the page's bank lock: evicts the page from `slot` and adds its digest, or does neither if
 * there is no spare room, the slot is in use or the summary is locked.
 */
void slru_summary_take_over(slru_client *client, slru_slot *slot, uint64_t page);

/* Frees the room of the pages before the horizon, unless that would mean waiting. */
void slru_summary_drop_truncated(const slru_client *client);

/*
 * Drops the digests from the page of `xid` on, lets none of those pages enter again, and makes
 * every client forget its kept page. Fails with SLRU_EBUSY.
 */
int slru_summary_bar(slru_client *client, uint64_t xid);

/*
 * The same, but all pages may enter afterwards. No file or write in flight may still have an old
 * copy of one that was barred.
 */
int slru_summary_forget_from(slru_client *client, uint64_t xid);

#endif
