/* Sectors: decoding finds exactly those that were changed or cut off, and returns all the rest. */
#include "format/sector.h"
#include "fuzz/fuzz.h"

typedef struct stored_page {
    slru_identity identity;
    uint64_t number;
    uint8_t data[SLRU_PAGE_BYTES];
    uint8_t image[SLRU_IMAGE_BYTES];
} stored_page;

static void check_decoding(const stored_page *page, const uint8_t *image, size_t image_bytes)
{
    static const uint8_t zeroes[SLRU_SECTOR_PAYLOAD_BYTES];
    uint8_t data[SLRU_PAGE_BYTES];
    const uint32_t invalid =
        slru_image_decode(&page->identity, page->number, image, image_bytes, data);
    for (size_t sector = 0; sector < SLRU_PAGE_SECTORS; sector++) {
        const size_t stored_at = sector * SLRU_SECTOR_BYTES;
        const size_t at = sector * SLRU_SECTOR_PAYLOAD_BYTES;
        const bool intact =
            stored_at + SLRU_SECTOR_BYTES <= image_bytes &&
            memcmp(image + stored_at, page->image + stored_at, SLRU_SECTOR_BYTES) == 0;
        require((invalid >> sector & 1) == !intact);
        require(memcmp(data + at, intact ? page->data + at : zeroes,
                       (size_t)slru_min(sizeof zeroes, SLRU_PAGE_BYTES - at)) == 0);
    }
}

/*
 * The fuzzer watches comparisons, and in time learns the checksum that its own bytes need. Such a
 * sector is as good as any, so all that can be required is that it is whole and returned unchanged.
 */
static void check_raw_bytes(const stored_page *page, const uint8_t *raw, size_t raw_bytes)
{
    static const uint8_t zeroes[SLRU_SECTOR_PAYLOAD_BYTES];
    uint8_t data[SLRU_PAGE_BYTES];
    const uint32_t invalid = slru_image_decode(&page->identity, page->number, raw, raw_bytes, data);
    for (size_t sector = 0; sector < SLRU_PAGE_SECTORS; sector++) {
        const bool valid = (invalid >> sector & 1) == 0;
        require(!valid || (sector + 1) * SLRU_SECTOR_BYTES <= raw_bytes);
        require(memcmp(data + sector * SLRU_SECTOR_PAYLOAD_BYTES,
                       valid ? raw + sector * SLRU_SECTOR_BYTES : zeroes,
                       slru_sector_payload_bytes(sector)) == 0);
    }
}

static void check_label(const stored_page *page, const uint8_t *image)
{
    const size_t last = SLRU_IMAGE_BYTES - SLRU_SECTOR_BYTES;
    const bool intact = memcmp(image + last, page->image + last, SLRU_SECTOR_BYTES) == 0;
    slru_identity identity;
    uint64_t number;
    require(slru_image_identify(image, &identity, &number) == intact);
    require(!intact || (number == page->number && identity.kind == page->identity.kind &&
                        memcmp(identity.uuid, page->identity.uuid, SLRU_UUID_BYTES) == 0));
}

static void damage(fuzz_input *input, uint8_t *image)
{
    uint8_t *sector = image + (size_t)take_below(input, SLRU_PAGE_SECTORS) * SLRU_SECTOR_BYTES;
    const uint16_t how = take_below(input, 3);
    if (how == 0)
        take_bytes(input, sector + take_below(input, SLRU_SECTOR_BYTES), 1);
    else if (how == 1)
        memset(sector, 0, SLRU_SECTOR_BYTES);
    else
        memmove(sector, image + (size_t)take_below(input, SLRU_PAGE_SECTORS) * SLRU_SECTOR_BYTES,
                SLRU_SECTOR_BYTES);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    fuzz_input input = {data, bytes};
    stored_page page = {.identity.kind = (slru_kind)take_below(&input, SLRU_KIND_PAGES + 1)};
    take_bytes(&input, page.identity.uuid, SLRU_UUID_BYTES);
    take_bytes(&input, &page.number, sizeof page.number);
    for (size_t at = 0; bytes > 0 && at < SLRU_PAGE_BYTES; at += bytes)
        memcpy(page.data + at, data, (size_t)slru_min(bytes, SLRU_PAGE_BYTES - at));
    slru_image_encode(&page.identity, page.number, 1, page.data, page.image);

    const size_t cut_length = take_below(&input, SLRU_IMAGE_BYTES + 1);
    uint8_t image[SLRU_IMAGE_BYTES];
    memcpy(image, page.image, sizeof image);
    while (input.bytes > 0)
        damage(&input, image);
    check_decoding(&page, image, sizeof image);
    check_decoding(&page, image, cut_length);
    check_label(&page, image);
    check_raw_bytes(&page, data, bytes);
    return 0;
}
