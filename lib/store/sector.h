/*
 * The native format of a page: 17 sectors, each with a checksum of its own, so that a torn write
 * leaves every sector valid. docs/formats.md has the bytes.
 */
#ifndef SLRU_STORE_SECTOR_H
#define SLRU_STORE_SECTOR_H

#include <slru/slru.h>

#include "os/base.h"

#define SLRU_FORMAT_VERSION 1u
#define SLRU_UUID_BYTES 16u
#define SLRU_SECTOR_BYTES 512u
#define SLRU_SECTOR_PAYLOAD_BYTES 496u /* a sector begins with these bytes of the page */
#define SLRU_PAGE_SECTORS 17u
#define SLRU_IMAGE_BYTES 8704u /* a page as stored */
#define SLRU_ALL_SECTORS ((UINT32_C(1) << SLRU_PAGE_SECTORS) - 1)

/* What ties a file to its log. */
typedef struct slru_identity {
    uint8_t uuid[SLRU_UUID_BYTES];
    slru_kind kind;
} slru_identity;

/* XXH3, 64 bits. */
uint64_t slru_checksum(const void *data, size_t bytes);

/* Whether `stored` is sector number `sector` of that page of that log, undamaged. */
bool slru_sector_valid(const slru_identity *identity, uint64_t page, uint32_t sector,
                       const uint8_t stored[SLRU_SECTOR_BYTES]);

/* Turns SLRU_PAGE_BYTES of `data` into what is stored. */
void slru_image_encode(const slru_identity *identity, uint64_t page, const void *data,
                       uint8_t image[SLRU_IMAGE_BYTES]);

/*
 * Recovers SLRU_PAGE_BYTES of `data` from the `image_bytes` that the file had. Returns a mask of
 * the sectors that are absent or invalid, whose part of `data` is zeroed.
 */
uint32_t slru_image_decode(const slru_identity *identity, uint64_t page, const uint8_t *image,
                           size_t image_bytes, void *data);

/*
 * Learns from a page's last sector which log and page it belongs to, for a reader without the
 * control file. Returns false if that sector is damaged.
 */
bool slru_image_identify(const uint8_t image[SLRU_IMAGE_BYTES], slru_identity *identity,
                         uint64_t *page);

#endif
