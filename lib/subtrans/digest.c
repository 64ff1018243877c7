/* Turning a page of parents into its digest. digest.h describes the encodings. */
#include "subtrans/digest.h"

#include <string.h>

#include "format/parent.h"

enum {
    PAGE_XIDS = SLRU_SUBTRANS_XIDS_PER_PAGE,
    TOO_MANY = SLRU_FAR_PARENTS_MAX + 1
};

_Static_assert(1 + SLRU_CHILD_MAP_WORDS + PAGE_XIDS * 2 / 8 + SLRU_FAR_PARENTS_MAX <=
                   SLRU_DIGEST_WORDS_MAX,
               "the largest digest fits");

/* A page as its file has it. */
typedef struct parent_page {
    slru_format format;
    uint64_t first_xid;
    const uint8_t *bytes;
} parent_page;

/* The codes of one width, and the parents that are too far for them. */
typedef struct code_book {
    uint32_t wide;
    uint32_t far_count; /* or TOO_MANY */
    uint64_t far[SLRU_FAR_PARENTS_MAX];
} code_book;

/* Returns false if what is stored is damaged. */
static bool parent_at(const parent_page *page, uint32_t position, uint64_t *parent)
{
    uint32_t stored;

    memcpy(&stored, page->bytes + (size_t)position * SLRU_PARENT_BYTES, sizeof stored);
    *parent = 0;
    return stored == 0 ||
           slru_parent_decode(page->format, page->first_xid + position, stored, parent);
}

/* Enters the parent into the book if it is far and new. */
static uint32_t code_for(code_book *book, uint64_t xid, uint64_t parent)
{
    const uint32_t most = slru_code_max(book->wide);
    uint32_t index = 0;

    if (xid - parent <= most - SLRU_FAR_PARENTS_MAX || book->far_count == TOO_MANY)
        return (uint32_t)(xid - parent);
    while (index < book->far_count && book->far[index] != parent)
        index++;
    if (index == book->far_count && ++book->far_count != TOO_MANY)
        book->far[index] = parent;
    return most - index;
}

static uint32_t bytes_with(const code_book *book, uint32_t children)
{
    return book->far_count == TOO_MANY ? UINT32_MAX
                                       : (children << book->wide) + 8 * book->far_count;
}

static void put_number(uint8_t *at, uint32_t number, uint32_t wide)
{
    at[0] = (uint8_t)number;
    if (wide)
        at[1] = (uint8_t)(number >> 8);
}

/* Writes all but the header, and returns the form. */
static uint32_t write_children(const parent_page *page, uint32_t children, code_book *book,
                               slru_digest *digest)
{
    const bool listed = children < SLRU_LIST_MAX;
    const uint32_t index_bytes = listed ? 2 * (1 + children) : 8 * SLRU_CHILD_MAP_WORDS;
    uint64_t *map = digest->words + 1;
    uint8_t *body = (uint8_t *)map;

    digest->size = 1 + (uint32_t)slru_divide_up(index_bytes + bytes_with(book, children), 8);
    memset(body, 0, (digest->size - 1) * sizeof *map);
    if (listed)
        put_number(body, SLRU_COUNT_MARK + children, true);
    for (uint32_t position = 0, rank = 0; position < PAGE_XIDS; position++) {
        uint64_t parent;

        if (!listed && position % SLRU_CHILDREN_PER_WORD == 0)
            map[position / SLRU_CHILDREN_PER_WORD] =
                htole64((uint64_t)rank << SLRU_CHILDREN_PER_WORD);
        if (!parent_at(page, position, &parent) || parent == 0)
            continue;
        if (listed)
            put_number(body + (size_t)2 * (1 + rank), position, true);
        else
            map[position / SLRU_CHILDREN_PER_WORD] |=
                htole64(UINT64_C(1) << position % SLRU_CHILDREN_PER_WORD);
        put_number(body + index_bytes + (rank++ << book->wide),
                   code_for(book, page->first_xid + position, parent), book->wide);
    }
    for (uint32_t i = 0; i < book->far_count; i++)
        digest->words[digest->size - 1 - i] = htole64(book->far[i]);
    return (listed ? SLRU_CHILDREN_LISTED : SLRU_CHILDREN_MAPPED) | book->wide;
}

static uint32_t write_smallest(const parent_page *page, slru_digest *digest)
{
    code_book narrow = {.wide = 0};
    code_book wide = {.wide = SLRU_WIDE_CODES};
    uint32_t children = 0;

    for (uint32_t position = 0; position < PAGE_XIDS; position++) {
        uint64_t parent;

        if (!parent_at(page, position, &parent))
            return SLRU_INCOMPRESSIBLE;
        if (parent == 0)
            continue;
        children++;
        (void)code_for(&narrow, page->first_xid + position, parent);
        (void)code_for(&wide, page->first_xid + position, parent);
    }
    if (wide.far_count == TOO_MANY)
        return SLRU_INCOMPRESSIBLE;
    return write_children(
        page, children,
        bytes_with(&narrow, children) <= bytes_with(&wide, children) ? &narrow : &wide, digest);
}

void slru_parents_encode(slru_format format, uint64_t page, const uint64_t *page_words,
                         slru_digest *digest)
{
    const parent_page source = {format, page * PAGE_XIDS, (const uint8_t *)page_words};

    digest->size = 1;
    slru_digest_set_header(digest, page, write_smallest(&source, digest));
}
