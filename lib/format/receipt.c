/* Receipts: where they are kept, and judging a page by one. */
#include "format/receipt.h"

#include "format/bytes.h"

_Static_assert(SLRU_RECEIPTS_PER_FILE % SLRU_SEGMENT_PAGES == 0, "a segment's are in one file");

/* Their files are named like the segments of a log whose pages have this many entries. */
static const slru_geometry receipt_files = {.page_entries =
                                                SLRU_RECEIPTS_PER_FILE / SLRU_SEGMENT_PAGES,
                                            .last_entry = SLRU_PAGE_MAX,
                                            .name_digits = 16,
                                            .name_suffix = ".receipts"};

const char *slru_receipts_name(uint64_t page, char name[SLRU_NAME_BYTES])
{
    return slru_geometry_name(&receipt_files, page / SLRU_RECEIPTS_PER_FILE, name);
}

bool slru_receipts_parse(const char *name, uint64_t *first_page)
{
    const bool is_valid = slru_geometry_parse(&receipt_files, name, first_page);

    *first_page *= SLRU_RECEIPTS_PER_FILE;
    return is_valid;
}

static uint64_t generation_in(const uint8_t *image, size_t sector)
{
    return slru_sector_generation(image + sector * SLRU_SECTOR_BYTES);
}

static bool has_generations(const uint8_t *image, uint32_t invalid)
{
    for (size_t sector = 0; sector < SLRU_PAGE_SECTORS; sector++) {
        if ((invalid >> sector & 1) == 0 && generation_in(image, sector) != 0)
            return true;
    }
    return false;
}

/* A hash speaks of a whole page, so it needs every sector valid and none written since format 1. */
static bool is_hashable(const uint8_t *image, uint32_t invalid)
{
    return invalid == 0 && !has_generations(image, invalid);
}

static uint64_t hash_receipt(const uint8_t *data)
{
    return slru_checksum(data, SLRU_PAGE_BYTES) | SLRU_RECEIPT_IS_HASH;
}

/* A power cut may mix the sectors of two writes. Only in a plain page is the older part wrong. */
uint64_t slru_receipt_for(const slru_identity *identity, uint64_t page, const uint8_t *image,
                          size_t image_bytes)
{
    uint8_t data[SLRU_PAGE_BYTES];
    const uint32_t invalid = slru_image_decode(identity, page, image, image_bytes, data);
    uint64_t oldest = UINT64_MAX;
    uint64_t newest = 0;

    if (is_hashable(image, invalid))
        return hash_receipt(data);
    for (size_t sector = 0; sector < SLRU_PAGE_SECTORS; sector++) {
        if ((invalid >> sector & 1) == 0) {
            oldest = slru_min(oldest, generation_in(image, sector));
            newest = slru_max(newest, generation_in(image, sector));
        }
    }

    const uint64_t receipt = slru_sectors_stand_alone(identity->kind) ? oldest : newest;

    return receipt < SLRU_GENERATION_MAX ? receipt : SLRU_NO_RECEIPT;
}

/* A status is unfinished if its two bits are equal, so the order of the bytes does not matter. */
static bool has_unfinished_status(const uint8_t *data, size_t bytes)
{
    uint64_t differ = UINT64_MAX;

    for (size_t at = 0; at < bytes; at += sizeof differ) {
        uint64_t word;

        memcpy(&word, data + at, sizeof word);
        differ &= word ^ word >> 1;
    }
    return (~differ & UINT64_C(0x5555555555555555)) != 0;
}

static bool has_unset_parent(const uint8_t *data, size_t bytes)
{
    for (size_t at = 0; at < bytes; at += sizeof(uint32_t)) {
        if (slru_get32(data + at) == 0)
            return true;
    }
    return false;
}

bool slru_may_have_changed(slru_kind kind, const uint8_t *data, size_t bytes)
{
    if (kind == SLRU_KIND_CLOG && bytes % sizeof(uint64_t) == 0)
        return has_unfinished_status(data, bytes);
    if (kind == SLRU_KIND_SUBTRANS && bytes % sizeof(uint32_t) == 0)
        return has_unset_parent(data, bytes);
    return true;
}

static uint32_t outdated_sectors(slru_kind kind, const uint8_t *image, uint32_t invalid,
                                 const uint8_t *data, const slru_standard *standard)
{
    const uint64_t receipt = standard->receipt;
    const bool by_hash = (receipt & SLRU_RECEIPT_IS_HASH) != 0;
    const bool other_contents =
        by_hash && is_hashable(image, invalid) && hash_receipt(data) != receipt;

    /*
     * A receipt by hash covers the whole page as format 1 wrote it. If some sectors have a
     * generation, the page has been written since, as by a repair, and the hash cannot be checked.
     * The sectors that have none then count as older than the receipt.
     */
    const uint64_t wanted = by_hash ? has_generations(image, invalid) : receipt;
    uint32_t outdated = 0;

    for (size_t sector = 0; sector < SLRU_PAGE_SECTORS; sector++) {
        if ((invalid >> sector & 1) == 0 &&
            (other_contents || generation_in(image, sector) < wanted) &&
            (generation_in(image, sector) < standard->erased_before ||
             slru_may_have_changed(kind, data + sector * SLRU_SECTOR_PAYLOAD_BYTES,
                                   slru_sector_payload_bytes(sector))))
            outdated |= UINT32_C(1) << sector;
    }
    return outdated;
}

slru_bad_sectors slru_page_judge(const slru_identity *identity, uint64_t page, const uint8_t *image,
                                 size_t image_bytes, const slru_standard *standard, uint8_t *data)
{
    const uint32_t invalid = slru_image_decode(identity, page, image, image_bytes, data);

    if (!standard->is_new)
        return (slru_bad_sectors){
            .invalid = invalid,
            .outdated = outdated_sectors(identity->kind, image, invalid, data, standard)};

    /* A sector from before the log was last opened is a leftover. */
    const uint32_t unwritten =
        slru_image_unusable(identity, page, image, image_bytes, standard->first_generation);

    for (size_t sector = 0; sector < SLRU_PAGE_SECTORS; sector++) {
        if ((unwritten >> sector & 1) != 0)
            memset(data + sector * SLRU_SECTOR_PAYLOAD_BYTES, 0, slru_sector_payload_bytes(sector));
    }
    return (slru_bad_sectors){.invalid = unwritten};
}
