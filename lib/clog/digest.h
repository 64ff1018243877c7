/*
 * A digest: the statuses of one page, as the summary stores them.
 *
 * Most xids commit, so a digest records the set of those that have not, in the smallest of five
 * encodings. An xid outside the set has committed. One inside it has aborted, unless it lies in one
 * of the runs of unfinished xids at the digest's end; for those the digest has no answer, because
 * they may finish later. Final statuses never change (I1), so a digest never goes out of date.
 *
 *   header                  one word: see below
 *   the set                 as its encoding says
 *   unfinished runs, count  only with SLRU_DIGEST_PARTIAL; the last word counts the runs' words
 *
 * A position is an xid's offset in its page. A run is its first and its last position, 16 bits
 * each. Lists of positions and of runs are sorted, and fill their last word by repeating an item.
 */
#ifndef SLRU_CLOG_DIGEST_H
#define SLRU_CLOG_DIGEST_H

#include "clog/search.h"
#include "format/status.h"

typedef enum slru_encoding {
    SLRU_NO_DIGEST,
    SLRU_AS_LIST, /* up to SLRU_LIST_MAX positions of 16 bits */
    SLRU_AS_RUNS,

    /*
     * The page is cut into 128 buckets of 256 xids, so that a position takes one byte. Before those
     * bytes come the buckets' counts, of 4 or 8 bits each, and before the counts a 16-bit total for
     * each word of them, which says how many positions the earlier words count.
     */
    SLRU_AS_SMALL_BUCKETS,
    SLRU_AS_LARGE_BUCKETS,
    SLRU_AS_BITMAP
} slru_encoding;

/* The header is the page's first xid, with these fields in the 15 low bits that are zero in it. */
#define SLRU_DIGEST_ENCODING UINT64_C(7)
#define SLRU_DIGEST_PARTIAL UINT64_C(8) /* the page had unfinished xids */
#define SLRU_DIGEST_SIZE_SHIFT 5u       /* the size in words, header included */

#define SLRU_BUCKETS 128u
#define SLRU_BITMAP_WORDS (SLRU_CLOG_XIDS_PER_PAGE / 64)
#define SLRU_UNFINISHED_RUNS_MAX 64u
#define SLRU_DIGEST_WORDS_MAX (1 + SLRU_BITMAP_WORDS + SLRU_UNFINISHED_RUNS_MAX / 2 + 1)

/* How far past the largest digest's end a lookup may read, even if the digest is garbage. */
#define SLRU_DIGEST_OVERREAD_WORDS 32u

/* A private copy of a digest. */
typedef struct slru_digest {
    uint32_t size;
    uint64_t words[SLRU_DIGEST_WORDS_MAX];
} slru_digest;

SLRU_FAST_PATH uint32_t slru_header_size(uint64_t header)
{
    return (uint32_t)(header % SLRU_CLOG_XIDS_PER_PAGE >> SLRU_DIGEST_SIZE_SHIFT);
}

SLRU_FAST_PATH uint64_t slru_header_page(uint64_t header)
{
    return header / SLRU_CLOG_XIDS_PER_PAGE;
}

/* Makes the digest of a page, given as its file has it. */
void slru_digest_encode(slru_digest *digest, uint64_t page, const uint64_t *page_words);

/* The reverse. The xids in a partial digest's unfinished runs all come out as in progress. */
void slru_digest_decode(const slru_digest *digest, uint64_t *page_words);

/*
 * The rest reads a digest in the summary, which another process may be overwriting. Its header is
 * read once and passed in, and the caller has checked that the size in it is possible. Every
 * index that comes from another word is limited as well, so garbage gives a wrong answer,
 * which the caller discards, but never a wild read.
 */

SLRU_FAST_PATH uint32_t slru_digest_run(const _Atomic uint64_t *runs, uint32_t index)
{
    return (uint32_t)(slru_digest_word(runs, index / 2) >> index % 2 * 32);
}

/* A binary search for the last run that begins at or before the position. */
SLRU_FAST_PATH bool slru_runs_have(const _Atomic uint64_t *runs, uint32_t words, uint32_t position)
{
    uint32_t at = 0;

    for (uint32_t left = 2 * words; left > 1; left -= left / 2)
        at += (uint16_t)slru_digest_run(runs, at + left / 2) <= position ? left / 2 : 0;

    const uint32_t run = slru_digest_run(runs, at);

    return position - (uint16_t)run <= (run >> 16) - (uint16_t)run;
}

SLRU_FAST_PATH bool slru_buckets_have(const _Atomic uint64_t *set, uint32_t count_bits,
                                      uint32_t position, slru_search search)
{
    const uint64_t low_nibbles = UINT64_C(0x0F0F0F0F0F0F0F0F);
    const uint32_t count_words = SLRU_BUCKETS * count_bits / 64;
    const uint32_t index = position / 256 * count_bits / 64;
    const uint32_t shift = position / 256 * count_bits % 64;
    const uint64_t counts = slru_digest_word(set, count_words / 4 + index);
    uint64_t earlier = counts & ((UINT64_C(1) << shift) - 1);

    if (count_bits == 4)
        earlier = (earlier & low_nibbles) + (earlier >> 4 & low_nibbles);

    /* The multiplication adds up all eight bytes in the top one. */
    const uint32_t first = (uint16_t)(slru_digest_word(set, index / 4) >> index % 4 * 16) +
                           (uint32_t)(earlier * UINT64_C(0x0101010101010101) >> 56);
    const uint32_t count = (uint32_t)(counts >> shift) & (count_bits == 4 ? 15 : SLRU_BUCKET_MAX);

    return search.bucket_has(set + count_words / 4 + count_words,
                             (uint32_t)slru_min(first, SLRU_BITMAP_WORDS * 8), count,
                             (uint8_t)position);
}

SLRU_FAST_PATH bool slru_bitmap_has(const _Atomic uint64_t *set, uint32_t position)
{
    return (slru_digest_word(set, position / 64) >> position % 64 & 1) != 0;
}

/* The quick search also sees whatever follows the list, so a match has to be confirmed. */
SLRU_FAST_PATH bool slru_list_has(const _Atomic uint64_t *set, uint32_t words, uint32_t position,
                                  slru_search search)
{
    if (SLRU_LIKELY(!search.list_has(set, (uint16_t)position)))
        return false;
    for (uint32_t i = 0; i < 4 * words; i++) {
        if ((uint16_t)(slru_digest_word(set, i / 4) >> i % 4 * 16) == position)
            return true;
    }
    return false;
}

SLRU_FAST_PATH bool slru_set_has(const _Atomic uint64_t *set, uint32_t words, uint64_t header,
                                 uint32_t position, slru_search search)
{
    const uint64_t encoding = header & SLRU_DIGEST_ENCODING;

    if (encoding == SLRU_AS_LIST)
        return slru_list_has(set, words, position, search);
    if (encoding == SLRU_AS_SMALL_BUCKETS)
        return slru_buckets_have(set, 4, position, search);
    if (encoding == SLRU_AS_BITMAP)
        return slru_bitmap_has(set, position);
    if (encoding == SLRU_AS_LARGE_BUCKETS)
        return slru_buckets_have(set, 8, position, search);
    return slru_runs_have(set, words, position);
}

/* Returns SLRU_COMMITTED or SLRU_ABORTED, or SLRU_IN_PROGRESS if the digest has no answer. */
SLRU_FAST_PATH slru_status slru_digest_status(const _Atomic uint64_t *digest, uint64_t header,
                                              uint32_t position, slru_search search)
{
    const uint32_t size = slru_header_size(header);

    if (SLRU_LIKELY((header & SLRU_DIGEST_PARTIAL) == 0 && size >= 1))
        return (slru_status)(SLRU_COMMITTED +
                             slru_set_has(digest + 1, size - 1, header, position, search));
    if (size < 2)
        return SLRU_IN_PROGRESS;

    const uint32_t run_words = (uint32_t)slru_min(slru_digest_word(digest, size - 1), size - 2);
    const uint32_t set_words = size - 2 - run_words;

    if (!slru_set_has(digest + 1, set_words, header, position, search))
        return SLRU_COMMITTED;
    return slru_runs_have(digest + 1 + set_words, run_words, position) ? SLRU_IN_PROGRESS
                                                                       : SLRU_ABORTED;
}

#endif
