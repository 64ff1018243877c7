/*
 * The digest of a page of parents: which of its xids have one, and then a code for each of those.
 *
 * If they are few, they are listed by their positions in the page, 16 bits each, after their count.
 * Otherwise there is a bitmap. Each of its words has the bits of 52 xids, and above them the number
 * of bits that are set in the earlier words, so that one load leads to an xid's code.
 *
 * A code is how much older the parent is, in one byte or, on some pages, two. But the children of a
 * long transaction are far from it, so the highest 64 codes stand for parents that are given in
 * full, backwards from the digest's last word. A page that would need more of those has no digest.
 */
#ifndef SLRU_SUBTRANS_DIGEST_H
#define SLRU_SUBTRANS_DIGEST_H

#include <slru/subtrans.h>

#include "cache/search.h"

/* A form is one of the two layouts, with SLRU_WIDE_CODES or without. */
enum {
    SLRU_WIDE_CODES = 1,
    SLRU_CHILDREN_LISTED = 2,
    SLRU_CHILDREN_MAPPED = 4
};

#define SLRU_CHILDREN_PER_WORD 52u
#define SLRU_CHILD_MAP_WORDS (SLRU_SUBTRANS_XIDS_PER_PAGE / SLRU_CHILDREN_PER_WORD + 1)
#define SLRU_FAR_PARENTS_MAX 64u
#define SLRU_COUNT_MARK 0x8000u /* added to a list's count, which then equals no position */

/* Makes the digest of a page, given as its file has it. A damaged page is incompressible. */
void slru_parents_encode(slru_format format, uint64_t page, const uint64_t *page_words,
                         slru_digest *digest);

SLRU_FAST_PATH uint32_t slru_code_max(uint32_t wide)
{
    return wide ? UINT16_MAX : UINT8_MAX;
}

SLRU_FAST_PATH bool slru_code_is_far(uint32_t code, uint32_t wide)
{
    return code > slru_code_max(wide) - SLRU_FAR_PARENTS_MAX;
}

/* Gives 0 for the code 0, without a branch. */
SLRU_FAST_PATH uint64_t slru_near_parent(uint64_t xid, uint32_t code)
{
    return (xid - code) & -(uint64_t)(code != 0);
}

/* The code at that byte of the digest. */
SLRU_FAST_PATH uint32_t slru_code_at(const _Atomic uint64_t *digest, uint32_t byte, uint32_t wide)
{
    return (uint32_t)(slru_digest_word(digest, byte / 8) >> byte % 8 * 8) & slru_code_max(wide);
}

/* These two return the code of the xid at that position, or 0 if it has no parent. */
SLRU_FAST_PATH uint32_t slru_listed_code(const _Atomic uint64_t *digest, uint32_t position,
                                         uint32_t wide, slru_search search)
{
    const uint32_t items = 1 + (uint8_t)slru_digest_word(digest, 1);
    const uint32_t item = slru_list_find(digest + 1, items, position, search);

    return item < items ? slru_code_at(digest, 8 + 2 * items + ((item - 1) << wide), wide) : 0;
}

/* Whether there is a parent decides no branch, since that cannot be predicted on these pages. */
SLRU_FAST_PATH uint32_t slru_mapped_code(const _Atomic uint64_t *digest, uint32_t position,
                                         uint32_t wide)
{
    const uint64_t word = slru_digest_word(digest, 1 + position / SLRU_CHILDREN_PER_WORD);
    const uint64_t up_to_it = word << (63 - position % SLRU_CHILDREN_PER_WORD);
    const uint32_t is_child = -(uint32_t)(up_to_it >> 63);
    const uint32_t rank =
        (uint32_t)(word >> SLRU_CHILDREN_PER_WORD) + (uint32_t)__builtin_popcountll(up_to_it) - 1;
    const uint32_t limited = rank % SLRU_SUBTRANS_XIDS_PER_PAGE;

    return slru_code_at(digest, 8 * (1 + SLRU_CHILD_MAP_WORDS) + ((limited & is_child) << wide),
                        wide) &
           is_child;
}

/*
 * The xid's parent, or 0, for a header that slru_probe_found has accepted. Another process may be
 * overwriting the digest. That gives a wrong answer, which the caller discards, but no wild read.
 */
SLRU_FAST_PATH uint64_t slru_digest_parent(const _Atomic uint64_t *digest, uint64_t header,
                                           uint64_t xid, slru_search search)
{
    const uint32_t position = (uint32_t)(xid % SLRU_SUBTRANS_XIDS_PER_PAGE);
    const uint32_t wide = (uint32_t)header & SLRU_WIDE_CODES;
    const uint32_t code = (header & SLRU_CHILDREN_MAPPED) != 0
                              ? slru_mapped_code(digest, position, wide)
                              : slru_listed_code(digest, position, wide, search);
    const uint32_t size = slru_header_size(header);

    if (SLRU_LIKELY(!slru_code_is_far(code, wide)))
        return slru_near_parent(xid, code);
    return slru_digest_word(digest,
                            size - (uint32_t)slru_min(slru_code_max(wide) - code + 1, size));
}

#endif
