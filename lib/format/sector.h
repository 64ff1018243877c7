/*
 * The native format of a page: an image of 17 sectors. Each has a checksum of its own, so that a
 * lookup can read and verify just one, and damage to one spares the others. Each also carries the
 * generation of the write that made it, a number that grows with every write to the log.
 * docs/formats.md has the bytes.
 */
#ifndef SLRU_FORMAT_SECTOR_H
#define SLRU_FORMAT_SECTOR_H

#include <slru/slru.h>

#include "os/base.h"

#define SLRU_FORMAT_VERSION 2u /* the one that is written; version 1 is read too */
#define SLRU_UUID_BYTES 16u
#define SLRU_SECTOR_BYTES 512u
#define SLRU_SECTOR_PAYLOAD_BYTES 496u /* a sector begins with these bytes of the page */
#define SLRU_PAGE_SECTORS 17u
#define SLRU_IMAGE_BYTES 8704u                  /* a page as stored */
#define SLRU_GENERATION_MAX (UINT64_C(3) << 61) /* far beyond any that is written */
#define SLRU_ALL_SECTORS ((UINT32_C(1) << SLRU_PAGE_SECTORS) - 1)

/* What ties a file to its log. */
typedef struct slru_identity {
    uint8_t uuid[SLRU_UUID_BYTES];
    slru_kind kind;
} slru_identity;

/* Whether entries are small and set once, so that sectors of different writes go together. */
static inline bool slru_sectors_stand_alone(slru_kind kind)
{
    return kind == SLRU_KIND_CLOG || kind == SLRU_KIND_SUBTRANS;
}

/* XXH3, 64 bits. */
uint64_t slru_checksum(const void *data, size_t bytes);

/* A number on its own in a file, with a checksum that ties it to its log and to `place`. */
#define SLRU_NUMBER_BYTES 16u
void slru_number_encode(const slru_identity *identity, uint64_t place, uint64_t number,
                        uint8_t stored[SLRU_NUMBER_BYTES]);

/* Returns 0 if it is damaged. */
uint64_t slru_number_decode(const slru_identity *identity, uint64_t place,
                            const uint8_t stored[SLRU_NUMBER_BYTES]);

/* Whether `stored` is sector number `sector` of that page of that log, undamaged. */
bool slru_sector_valid(const slru_identity *identity, uint64_t page, uint32_t sector,
                       const uint8_t stored[SLRU_SECTOR_BYTES]);

/* The generation of a valid sector. It is 0 in one that format 1 wrote. */
uint64_t slru_sector_generation(const uint8_t stored[SLRU_SECTOR_BYTES]);

/* How many bytes of the page a sector holds. */
size_t slru_sector_payload_bytes(size_t sector);

/* Turns SLRU_PAGE_BYTES of `data` into what is stored. Generation 0 gives an image of format 1. */
void slru_image_encode(const slru_identity *identity, uint64_t page, uint64_t generation,
                       const void *data, uint8_t image[SLRU_IMAGE_BYTES]);

/*
 * Recovers SLRU_PAGE_BYTES of `data` from the `image_bytes` that the file had. Returns a mask of
 * the sectors that are absent or invalid, whose part of `data` is zeroed.
 */
uint32_t slru_image_decode(const slru_identity *identity, uint64_t page, const uint8_t *image,
                           size_t image_bytes, void *data);

/* A mask of the sectors that are absent, invalid, or of a generation before `generation`. */
uint32_t slru_image_lacks(const slru_identity *identity, uint64_t page, const uint8_t *image,
                          size_t image_bytes, uint64_t generation);

/*
 * The same, but a plain page is all or nothing, since its entries may cross sectors: unless it is
 * one whole write, every sector is in the mask.
 */
uint32_t slru_image_unusable(const slru_identity *identity, uint64_t page, const uint8_t *image,
                             size_t image_bytes, uint64_t generation);

/* Whether all sectors have the same generation. */
bool slru_image_is_one_write(const uint8_t image[SLRU_IMAGE_BYTES]);

/*
 * Learns from a page's last sector which log and page it belongs to, for a reader without the
 * control file. Returns false if that sector is damaged.
 */
bool slru_image_identify(const uint8_t image[SLRU_IMAGE_BYTES], slru_identity *identity,
                         uint64_t *page);

#endif
