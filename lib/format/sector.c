/* The native format of a page: encoding and verifying its sectors. */
#include "format/sector.h"

#include <pthread.h>
#include <xxhash.h>

/*
 * Choosing vector instructions at run time makes a lookup that reads a file about 6% faster. Only
 * the shared libxxhash can do it.
 */
#if defined(HAVE_XXH_DISPATCH) && defined(PIC)
#include <xxh_x86dispatch.h>
#endif

#include "format/bytes.h"
#include "format/geometry.h"

enum {
    GENERATION_AT = 496,
    CHECKSUM_AT = 504, /* it covers all before it */

    /* The page ends part-way through its last sector, whose spare room names the page. */
    LAST_SECTOR = SLRU_PAGE_SECTORS - 1,
    LABEL_UUID_AT = 256,
    LABEL_PAGE_AT = 272,
    LABEL_KIND_AT = 280,
    LABEL_VERSION_AT = 284
};

_Static_assert(LAST_SECTOR *SLRU_SECTOR_PAYLOAD_BYTES + LABEL_UUID_AT == SLRU_PAGE_BYTES,
               "the label follows the page");
_Static_assert(SLRU_IMAGE_BYTES == SLRU_PAGE_SECTORS * SLRU_SECTOR_BYTES, "whole sectors");

/*
 * xxHash 0.8.1 chooses its instructions when it first hashes a long input, with no synchronisation.
 * Two threads doing that at once would race, so one hashes something ahead of all the others.
 */
static void choose_instructions(void)
{
    static const uint8_t long_input[SLRU_SECTOR_BYTES];
    volatile uint64_t unused = XXH3_64bits(long_input, sizeof long_input);

    (void)unused;
}

uint64_t slru_checksum(const void *data, size_t bytes)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    (void)pthread_once(&once, choose_instructions);
    return XXH3_64bits(data, bytes);
}

static uint64_t number_checksum(const slru_identity *identity, uint64_t place, uint64_t number)
{
    uint8_t covered[SLRU_UUID_BYTES + sizeof place + sizeof number];

    memcpy(covered, identity->uuid, SLRU_UUID_BYTES);
    slru_put64(covered + SLRU_UUID_BYTES, place);
    slru_put64(covered + SLRU_UUID_BYTES + sizeof place, number);
    return slru_checksum(covered, sizeof covered);
}

void slru_number_encode(const slru_identity *identity, uint64_t place, uint64_t number,
                        uint8_t stored[SLRU_NUMBER_BYTES])
{
    slru_put64(stored, number);
    slru_put64(stored + sizeof number, number_checksum(identity, place, number));
}

uint64_t slru_number_decode(const slru_identity *identity, uint64_t place,
                            const uint8_t stored[SLRU_NUMBER_BYTES])
{
    const uint64_t number = slru_get64(stored);

    return slru_get64(stored + sizeof number) == number_checksum(identity, place, number) ? number
                                                                                          : 0;
}

/*
 * The checksum covers where the sector belongs, so that one from another log or place fails it.
 * That takes a second hash: a seeded one would derive its whole secret anew for every sector.
 */
static uint64_t sector_checksum(const slru_identity *identity, uint64_t page, uint32_t sector,
                                const uint8_t *stored)
{
    uint8_t place[SLRU_UUID_BYTES + sizeof page + sizeof sector];

    memcpy(place, identity->uuid, SLRU_UUID_BYTES);
    slru_put64(place + SLRU_UUID_BYTES, page);
    slru_put32(place + SLRU_UUID_BYTES + sizeof page, sector);
    return slru_checksum(stored, CHECKSUM_AT) ^ slru_checksum(place, sizeof place);
}

bool slru_sector_valid(const slru_identity *identity, uint64_t page, uint32_t sector,
                       const uint8_t stored[SLRU_SECTOR_BYTES])
{
    return slru_get64(stored + CHECKSUM_AT) == sector_checksum(identity, page, sector, stored);
}

uint64_t slru_sector_generation(const uint8_t stored[SLRU_SECTOR_BYTES])
{
    return slru_get64(stored + GENERATION_AT);
}

size_t slru_sector_payload_bytes(size_t sector)
{
    return sector == LAST_SECTOR ? LABEL_UUID_AT : SLRU_SECTOR_PAYLOAD_BYTES;
}

void slru_image_encode(const slru_identity *identity, uint64_t page, uint64_t generation,
                       const void *data, uint8_t image[SLRU_IMAGE_BYTES])
{
    for (size_t sector = 0; sector < SLRU_PAGE_SECTORS; sector++) {
        uint8_t *stored = image + sector * SLRU_SECTOR_BYTES;
        const size_t bytes = slru_sector_payload_bytes(sector);

        memcpy(stored, (const uint8_t *)data + sector * SLRU_SECTOR_PAYLOAD_BYTES, bytes);
        memset(stored + bytes, 0, GENERATION_AT - bytes);
        slru_put64(stored + GENERATION_AT, generation);
        if (sector == LAST_SECTOR) {
            memcpy(stored + LABEL_UUID_AT, identity->uuid, SLRU_UUID_BYTES);
            slru_put64(stored + LABEL_PAGE_AT, page);
            slru_put32(stored + LABEL_KIND_AT, (uint32_t)identity->kind);
            slru_put32(stored + LABEL_VERSION_AT, generation != 0 ? SLRU_FORMAT_VERSION : 1);
        }
        slru_put64(stored + CHECKSUM_AT, sector_checksum(identity, page, (uint32_t)sector, stored));
    }
}

uint32_t slru_image_decode(const slru_identity *identity, uint64_t page, const uint8_t *image,
                           size_t image_bytes, void *data)
{
    const uint32_t invalid = slru_image_lacks(identity, page, image, image_bytes, 0);

    for (size_t sector = 0; sector < SLRU_PAGE_SECTORS; sector++) {
        uint8_t *payload = (uint8_t *)data + sector * SLRU_SECTOR_PAYLOAD_BYTES;

        if ((invalid >> sector & 1) == 0)
            memcpy(payload, image + sector * SLRU_SECTOR_BYTES, slru_sector_payload_bytes(sector));
        else
            memset(payload, 0, slru_sector_payload_bytes(sector));
    }
    return invalid;
}

uint32_t slru_image_lacks(const slru_identity *identity, uint64_t page, const uint8_t *image,
                          size_t image_bytes, uint64_t generation)
{
    uint32_t lacking = 0;

    for (uint32_t sector = 0; sector < SLRU_PAGE_SECTORS; sector++) {
        const size_t at = (size_t)sector * SLRU_SECTOR_BYTES;

        if (at + SLRU_SECTOR_BYTES > image_bytes ||
            slru_sector_generation(image + at) < generation ||
            !slru_sector_valid(identity, page, sector, image + at))
            lacking |= UINT32_C(1) << sector;
    }
    return lacking;
}

uint32_t slru_image_unusable(const slru_identity *identity, uint64_t page, const uint8_t *image,
                             size_t image_bytes, uint64_t generation)
{
    const uint32_t lacking = slru_image_lacks(identity, page, image, image_bytes, generation);

    if (slru_sectors_stand_alone(identity->kind))
        return lacking;
    return lacking == 0 && slru_image_is_one_write(image) ? 0 : SLRU_ALL_SECTORS;
}

bool slru_image_is_one_write(const uint8_t image[SLRU_IMAGE_BYTES])
{
    for (size_t at = SLRU_SECTOR_BYTES; at < SLRU_IMAGE_BYTES; at += SLRU_SECTOR_BYTES) {
        if (slru_sector_generation(image + at) != slru_sector_generation(image))
            return false;
    }
    return true;
}

bool slru_image_identify(const uint8_t image[SLRU_IMAGE_BYTES], slru_identity *identity,
                         uint64_t *page)
{
    const uint8_t *stored = image + (size_t)LAST_SECTOR * SLRU_SECTOR_BYTES;
    const uint32_t kind = slru_get32(stored + LABEL_KIND_AT);
    const uint32_t version = slru_get32(stored + LABEL_VERSION_AT);

    if (kind >= SLRU_KINDS || version == 0 || version > SLRU_FORMAT_VERSION)
        return false;
    memcpy(identity->uuid, stored + LABEL_UUID_AT, SLRU_UUID_BYTES);
    identity->kind = (slru_kind)kind;
    *page = slru_get64(stored + LABEL_PAGE_AT);
    return slru_sector_valid(identity, *page, LAST_SECTOR, stored);
}
