/*
 * The digest of a page of statuses.
 *
 * Most xids commit, so a digest has the set of those that aborted, in the smallest of five
 * encodings. That takes a hundredth of the page's room if 0.1% abort, and half of it at worst. The
 * header's form is the set's encoding.
 *
 * A page with unfinished xids has the form SLRU_AS_THREE_SETS. The word after its header gives the
 * encoding and size of each set in 16 bits, and the sets follow: the xids in progress, the
 * sub-committed and the aborted. An xid in none of them has committed.
 *
 * A position is an xid's offset in its page. A run is its first and its last position, 16 bits
 * each. Lists of positions and of runs are sorted, and fill their last word by repeating an item.
 */
#ifndef SLRU_CLOG_DIGEST_H
#define SLRU_CLOG_DIGEST_H

#include "cache/search.h"
#include "format/status.h"

typedef enum slru_encoding {
    SLRU_AS_LIST = SLRU_INCOMPRESSIBLE + 1, /* up to SLRU_LIST_MAX positions of 16 bits */
    SLRU_AS_RUNS,

    /*
     * The page is cut into 128 buckets of 256 xids, so that a position takes one byte. Before those
     * bytes come the buckets' counts, of 4 or 8 bits each, and before the counts a 16-bit total for
     * each word of them, which says how many positions the earlier words count.
     */
    SLRU_AS_SMALL_BUCKETS,
    SLRU_AS_LARGE_BUCKETS,
    SLRU_AS_BITMAP,
    SLRU_AS_THREE_SETS
} slru_encoding;

#define SLRU_BUCKETS 128u
#define SLRU_BITMAP_WORDS (SLRU_CLOG_XIDS_PER_PAGE / 64)
#define SLRU_SETS 3u
#define SLRU_SET_ENCODING 7u /* in a set's 16 bits, below its size */
#define SLRU_SET_SIZE_SHIFT 3u

/* In place of a status, from a search that has none to give. */
#define SLRU_NO_ANSWER (-1)

/* Makes the digest of a page, given as its file has it. Both formats have the same statuses. */
void slru_statuses_encode(slru_format format, uint64_t page, const uint64_t *page_words,
                          slru_digest *digest);

/*
 * Returns the xid's status, or SLRU_NO_ANSWER. The summary knows nothing past the log's end, so the
 * horizon is the only bound that the caller has to check.
 */
int slru_summary_status(const slru_summary *summary, uint64_t xid);

/* Rebuilds a page from its digest. Returns false, and leaves the words alone, if it has none. */
bool slru_statuses_unpack(const slru_summary *summary, uint64_t page, uint64_t *page_words);

/* The status of the members of each of the three sets. */
SLRU_FAST_PATH slru_status slru_status_of_set(uint32_t set)
{
    return set == 0 ? SLRU_IN_PROGRESS : set == 1 ? SLRU_SUB_COMMITTED : SLRU_ABORTED;
}

/*
 * The rest searches a digest in the ring, which another process may be overwriting. Its header is
 * read once and passed in. Every offset that comes from another word is limited by the size of its
 * set, so garbage gives a wrong answer, which the caller discards, but never a wild read.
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

/* The words of a set in buckets that are totals. Four times as many are counts. */
SLRU_FAST_PATH uint32_t slru_total_words(uint32_t count_bits)
{
    return SLRU_BUCKETS * count_bits / 64 / 4;
}

SLRU_FAST_PATH bool slru_buckets_have(const _Atomic uint64_t *set, uint32_t words,
                                      uint32_t count_bits, uint32_t position, slru_search search)
{
    const uint64_t low_nibbles = UINT64_C(0x0F0F0F0F0F0F0F0F);
    const uint32_t index = position / 256 * count_bits / 64;
    const uint32_t shift = position / 256 * count_bits % 64;
    const uint64_t counts = slru_digest_word(set, slru_total_words(count_bits) + index);
    uint64_t earlier = counts & ((UINT64_C(1) << shift) - 1);

    if (count_bits == 4)
        earlier = (earlier & low_nibbles) + (earlier >> 4 & low_nibbles);

    /* The multiplication adds up all eight bytes in the top one. */
    const uint32_t first = (uint16_t)(slru_digest_word(set, index / 4) >> index % 4 * 16) +
                           (uint32_t)(earlier * UINT64_C(0x0101010101010101) >> 56);
    const uint32_t count = (uint32_t)(counts >> shift) & (count_bits == 4 ? 15 : SLRU_BUCKET_MAX);

    return search.bucket_has(set + (size_t)5 * slru_total_words(count_bits),
                             (uint32_t)slru_min(first, (uint64_t)words * 8), count,
                             (uint8_t)position);
}

/* On pages with many aborts the answer cannot be predicted, so there it decides no branch. */
SLRU_FAST_PATH bool slru_set_has(const _Atomic uint64_t *set, uint32_t words, uint64_t encoding,
                                 uint32_t position, slru_search search)
{
    if (encoding == SLRU_AS_LIST)
        return slru_list_find(set, 4 * words, position, search) < 4 * words;
    if (encoding == SLRU_AS_BITMAP)
        return words == SLRU_BITMAP_WORDS &&
               (slru_digest_word(set, position / 64) >> position % 64 & 1) != 0;
    if (encoding == SLRU_AS_SMALL_BUCKETS)
        return slru_buckets_have(set, words, 4, position, search);
    if (encoding == SLRU_AS_LARGE_BUCKETS)
        return slru_buckets_have(set, words, 8, position, search);
    return slru_runs_have(set, words, position);
}

/*
 * Usually the three sets are short lists, which lie end to end and can be searched as one. If they
 * are not, this returns SLRU_NO_ANSWER.
 */
SLRU_FAST_PATH int slru_three_lists_status(const _Atomic uint64_t *digest, uint32_t size,
                                           uint32_t position, slru_search search)
{
    const uint64_t each_set = UINT64_C(0x000100010001);
    const uint64_t sets = slru_digest_word(digest, 1);

    if (SLRU_UNLIKELY((sets & each_set * SLRU_SET_ENCODING) != each_set * SLRU_AS_LIST ||
                      size > 2 + SLRU_LIST_MAX / 4))
        return SLRU_NO_ANSWER;

    const uint32_t word = search.list_find(digest + 2, (uint16_t)position) / 4;
    const uint32_t in_progress = (uint16_t)sets >> SLRU_SET_SIZE_SHIFT;

    if (word < in_progress)
        return SLRU_IN_PROGRESS;
    if (word + 2 >= size)
        return SLRU_COMMITTED;
    return word - in_progress < (uint32_t)((uint16_t)(sets >> 16) >> SLRU_SET_SIZE_SHIFT)
               ? SLRU_SUB_COMMITTED
               : SLRU_ABORTED;
}

SLRU_FAST_PATH int slru_three_sets_status(const _Atomic uint64_t *digest, uint32_t size,
                                          uint32_t position, slru_search search)
{
    const int status = slru_three_lists_status(digest, size, position, search);
    uint64_t sets = slru_digest_word(digest, 1);

    if (SLRU_LIKELY(status != SLRU_NO_ANSWER))
        return status;

#pragma GCC unroll 3
    for (uint32_t set = 0, at = 2; set < SLRU_SETS; set++, sets >>= 16) {
        const uint32_t words = (uint16_t)sets >> SLRU_SET_SIZE_SHIFT;

        if (words == 0 || at + words > SLRU_DIGEST_WORDS_MAX)
            continue;
        if (slru_set_has(digest + at, words, sets & SLRU_SET_ENCODING, position, search))
            return (int)slru_status_of_set(set);
        at += words;
    }
    return SLRU_COMMITTED;
}

/* Returns the status, or SLRU_NO_ANSWER if the page is incompressible. */
SLRU_FAST_PATH int slru_digest_status(const _Atomic uint64_t *digest, uint64_t header,
                                      uint32_t position, slru_search search)
{
    const _Atomic uint64_t *set = digest + 1;
    const uint64_t form = header & SLRU_DIGEST_FORM;
    const uint32_t most = SLRU_BITMAP_WORDS;

    /* These need not know their size, which saves the commonest a few instructions. */
    if (form == SLRU_AS_BITMAP)
        return SLRU_COMMITTED + slru_set_has(set, most, SLRU_AS_BITMAP, position, search);
    if (form == SLRU_AS_SMALL_BUCKETS)
        return SLRU_COMMITTED + slru_buckets_have(set, most, 4, position, search);
    if (form == SLRU_AS_LARGE_BUCKETS)
        return SLRU_COMMITTED + slru_buckets_have(set, most, 8, position, search);
    if (form == SLRU_AS_THREE_SETS)
        return slru_three_sets_status(digest, slru_header_size(header), position, search);
    if (form == SLRU_INCOMPRESSIBLE)
        return SLRU_NO_ANSWER;

    const uint32_t words = (uint32_t)slru_min(slru_header_size(header) - 1, most);

    return SLRU_COMMITTED + slru_set_has(set, words, form, position, search);
}

_Static_assert(SLRU_CLOG_XIDS_PER_PAGE == 1U << SLRU_DIGEST_PAGE_SHIFT,
               "a header has the same high bits as the xids of its page");

/* The xid's status, or SLRU_NO_ANSWER if the probe has found none or is no longer valid. */
SLRU_FAST_PATH int slru_probed_status(const slru_summary *summary, const slru_probe *probe,
                                      uint64_t xid, slru_search search)
{
    if (SLRU_UNLIKELY((probe->header ^ xid) >= SLRU_CLOG_XIDS_PER_PAGE))
        return SLRU_NO_ANSWER;

    const int status = slru_digest_status(probe->digest, probe->header,
                                          (uint32_t)(xid % SLRU_CLOG_XIDS_PER_PAGE), search);

    return slru_probe_is_valid(summary, probe) ? status : SLRU_NO_ANSWER;
}

/* Whether the header is that of the xid's page, in that form. */
SLRU_FAST_PATH bool slru_header_is(uint64_t header, uint64_t xid, slru_encoding form)
{
    const uint64_t fields = SLRU_CLOG_XIDS_PER_PAGE - 1;
    const uint64_t size = fields & ~SLRU_DIGEST_FORM;

    return (header & ~size) == (xid & ~fields) + form;
}

/* The usual case of slru_probed_status, with few registers: a list that does not have the xid. */
SLRU_FAST_PATH bool slru_probe_shows_commit(const slru_summary *summary, const slru_probe *probe,
                                            uint64_t xid, slru_search search)
{
    return SLRU_LIKELY(
               slru_header_is(probe->header, xid, SLRU_AS_LIST) &&
               !search.list_has(probe->digest + 1, (uint16_t)(xid % SLRU_CLOG_XIDS_PER_PAGE))) &&
           slru_probe_is_valid(summary, probe);
}

#endif
