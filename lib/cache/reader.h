/* What a client keeps to itself in order to look things up. It all starts as zeroes. */
#ifndef SLRU_CACHE_READER_H
#define SLRU_CACHE_READER_H

#include "cache/region.h"

#define SLRU_SPARE_HINTS 256u
#define SLRU_WINDOWS 32u

/*
 * The last whole page that the client read from a file. It answers when the page can have neither a
 * slot nor room in the summary, as when every buffer is dirty, since a lookup may not write one
 * out. cache/read.h says when it can be trusted. A client that reads on through a digest also
 * unpacks it here: see clog/lookup.c.
 */
typedef struct slru_kept_page {
    uint64_t tag;      /* the page's number plus one, or 0 if there is none */
    uint64_t erasures; /* the ledger's count from before the page was found uncached */
    bool watched;      /* the client has watched the page, and no other, since before that */
    bool unpacked;     /* it came from a digest, so its answers count as the summary's */
    uint64_t words[SLRU_PAGE_WORDS];
} slru_kept_page;

/* By page: see clog/window.h. */
typedef struct slru_windows {
    uint32_t slots[SLRU_WINDOWS]; /* the slot's offset in the region, or 0 if the window is shut */
    uint64_t sequences[SLRU_WINDOWS];
} slru_windows;

typedef struct slru_reader {
    bool asks_summary_first; /* see clog/lookup.c */

    /* For clog/lookup.c: the latest sampled lookup. */
    bool sampled_from_summary;
    uint64_t sampled_xid;

    /* For cache/summary.c, which learns from these what the summary is used for. */
    uint64_t last_summary_xid; /* the latest xid that the summary answered for */
    uint64_t credited_hits;    /* the client's count of summary hits when it last passed them on */
    uint32_t unmet_misses;     /* misses that found the summary full */

    /* The offsets of slots whose page shares its hint with another cached page, or 0. */
    uint32_t spare_hints[SLRU_SPARE_HINTS];
    slru_windows windows;
    uint64_t erasures_at_watch; /* the ledger's count when the latest watch began */
    slru_kept_page kept;
} slru_reader;

/* Pages that share a hint have the same low bits, so this hashes the higher bits in as well. */
SLRU_FAST_PATH uint32_t *slru_spare_hint(slru_reader *reader, uint64_t page)
{
    return &reader->spare_hints[(uint32_t)page * UINT32_C(0x9E3779B1) >> 24];
}

#endif
