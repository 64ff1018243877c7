/*
 * A page's receipt, and judging the page by it. store/receipts.c says what they are for.
 *
 * A receipt is the generation of the page's latest write. A page that format 1 wrote has no
 * generation, and its receipt is a hash of its contents. A receipt that is absent or damaged is
 * SLRU_NO_RECEIPT, which any valid sector satisfies. docs/formats.md has the bytes.
 */
#ifndef SLRU_FORMAT_RECEIPT_H
#define SLRU_FORMAT_RECEIPT_H

#include "format/geometry.h"
#include "format/sector.h"

#define SLRU_RECEIPTS_PER_FILE 4096u
#define SLRU_NO_RECEIPT UINT64_C(0)
#define SLRU_RECEIPT_IS_HASH (UINT64_C(1) << 63)

/* The oldest generation that satisfies a receipt. */
static inline uint64_t slru_receipt_generation(uint64_t receipt)
{
    return (receipt & SLRU_RECEIPT_IS_HASH) != 0 ? 0 : receipt;
}

/* The first page past those whose receipts share a file with this one's. */
static inline uint64_t slru_receipts_file_end(uint64_t page)
{
    return (page / SLRU_RECEIPTS_PER_FILE + 1) * SLRU_RECEIPTS_PER_FILE;
}

/* The name of the file with that page's receipt, and the first page of the file with that name. */
const char *slru_receipts_name(uint64_t page, char name[SLRU_NAME_BYTES]);
#define SLRU_RECEIPTS_NAME(page) slru_receipts_name(page, (char[SLRU_NAME_BYTES]){0})
bool slru_receipts_parse(const char *name, uint64_t *first_page);

/* Where in its file a page's receipt is. It is stored as a number whose place is the page. */
static inline uint64_t slru_receipt_offset(uint64_t page)
{
    return page % SLRU_RECEIPTS_PER_FILE * SLRU_NUMBER_BYTES;
}

/* What stands in for a lost receipt: the one that the valid sectors of the page speak for. */
uint64_t slru_receipt_for(const slru_identity *identity, uint64_t page, const uint8_t *image,
                          size_t image_bytes);

/*
 * Whether a later write could have changed these bytes of a page: they hold an unfinished status or
 * an xid without a parent, or are of a plain page. Otherwise every version of them is the current
 * one.
 */
bool slru_may_have_changed(slru_kind kind, const uint8_t *data, size_t bytes);

/* What a stored page is judged by. */
typedef struct slru_standard {
    uint64_t receipt;
    uint64_t erased_before; /* as slru_cut_erased_before gives it, for the cut that says most */

    /* It is past the durable end of a crashed log, whose control file has this generation. */
    bool is_new;
    uint64_t first_generation;
} slru_standard;

/* Masks of sectors. */
typedef struct slru_bad_sectors {
    uint32_t invalid;  /* absent or damaged or, in a new page, never written */
    uint32_t outdated; /* valid, but older than the receipt, and may have changed since */
} slru_bad_sectors;

/*
 * Recovers SLRU_PAGE_BYTES of `data` from the `image_bytes` that a segment has, once the journal
 * has mended them. Invalid sectors give zeroes.
 */
slru_bad_sectors slru_page_judge(const slru_identity *identity, uint64_t page, const uint8_t *image,
                                 size_t image_bytes, const slru_standard *standard, uint8_t *data);

#endif
