/*
 * The summary: for each recent page that is in its file, a bit for every 64 xids that have all
 * committed. It answers most old lookups in a hundredth of the room that their pages would take.
 *
 * A page has one place, which only a newer page can take from it. So a tag never returns to an
 * earlier value, and serves as its own sequence count (I11).
 */
#ifndef SLRU_XACT_SUMMARY_H
#define SLRU_XACT_SUMMARY_H

#include "os/pause.h"
#include "region/region.h"
#include "xact/status.h"

#define SLRU_GROUP_XIDS 64u
#define SLRU_GROUP_BYTES 16u
#define SLRU_PAGE_GROUPS (SLRU_CLOG_XIDS_PER_PAGE / SLRU_GROUP_XIDS)

/* Guard: the bank lock of its pages, for writing. */
typedef struct slru_summary_place {
    _Atomic uint64_t tag; /* 0 if unused; one less than its page's tag while that page moves in */
    _Atomic uint64_t groups[SLRU_PAGE_GROUPS / 64];
} slru_summary_place;

static inline uint64_t slru_summary_tag(uint64_t page)
{
    return 2 * page + 2;
}

/* The summary must be on. */
static inline slru_summary_place *slru_summary_place_of(const slru_parts *parts, uint64_t page)
{
    return (slru_summary_place *)parts->summary + page % parts->summary_pages;
}

static inline bool slru_group_is_committed(const uint64_t words[2])
{
    return words[0] == SLRU_WORD_ALL_COMMITTED && words[1] == SLRU_WORD_ALL_COMMITTED;
}

/* The acquire loads keep their order, and pair with the stores in slru_summary_add. */
SLRU_FAST_PATH bool slru_summary_says_committed(const slru_parts *parts, uint64_t xid)
{
    if (parts->summary_pages == 0)
        return false;

    const uint64_t page = xid / SLRU_CLOG_XIDS_PER_PAGE;
    const uint64_t group = xid / SLRU_GROUP_XIDS % SLRU_PAGE_GROUPS;
    const slru_summary_place *place = slru_summary_place_of(parts, page);

    if (atomic_load_explicit(&place->tag, memory_order_acquire) != slru_summary_tag(page))
        return false;
    SLRU_PAUSE("summary.found");

    const uint64_t bits = atomic_load_explicit(&place->groups[group / 64], memory_order_acquire);

    return (bits >> group % 64 & 1) != 0 &&
           atomic_load_explicit(&place->tag, memory_order_relaxed) == slru_summary_tag(page);
}

/* Whether slru_summary_add would keep this page. */
bool slru_summary_has_room(const slru_parts *parts, uint64_t page);

/* Summarises a page as its file has it. The caller holds the page's bank lock. */
void slru_summary_add(const slru_parts *parts, uint64_t page, const uint64_t *words);

/* Forgets the pages from that of `xid` on, which no file or write in flight has an old copy of. */
int slru_summary_forget_from(slru_client *client, uint64_t xid);

#endif
