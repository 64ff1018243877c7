/*
 * Receipts: for each page, a note of the version that its segment must have.
 *
 * A checksum cannot tell a current sector from one that was valid last week, as after a write that
 * the device dropped or a segment restored from an old backup. So what was last written is noted in
 * a second file, and a sector that is older than its page's receipt is outdated.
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

/* The name of the file with that page's receipt, and the first page of the file with that name. */
void slru_receipts_name(uint64_t page, char name[SLRU_NAME_BYTES]);
bool slru_receipts_parse(const char *name, uint64_t *first_page);

/* Where in its file a page's receipt is. It is stored as a number whose place is the page. */
uint64_t slru_receipt_offset(uint64_t page);

/* The receipt that an image satisfies as it is, given what slru_image_decode made of it. */
uint64_t slru_receipt_for(const uint8_t *image, uint32_t invalid, const uint8_t *data);

/*
 * Whether a later write could have changed these bytes of a page: they hold an unfinished status or
 * an xid without a parent, or are of a plain page. Otherwise every version of them is the current
 * one.
 */
bool slru_may_have_changed(slru_kind kind, const uint8_t *data, size_t bytes);

/* A mask of an image's valid sectors that are older than the receipt and may have changed since. */
uint32_t slru_image_outdated(slru_kind kind, const uint8_t *image, uint32_t invalid,
                             const uint8_t *data, uint64_t receipt);

#endif
