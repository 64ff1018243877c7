/* Little-endian integers at any alignment. */
#ifndef SLRU_FORMAT_BYTES_H
#define SLRU_FORMAT_BYTES_H

#include <endian.h>
#include <stdint.h>
#include <string.h>

static inline uint32_t slru_get32(const uint8_t *at)
{
    uint32_t value;

    memcpy(&value, at, sizeof value);
    return le32toh(value);
}

static inline uint64_t slru_get64(const uint8_t *at)
{
    uint64_t value;

    memcpy(&value, at, sizeof value);
    return le64toh(value);
}

static inline void slru_put32(uint8_t *at, uint32_t value)
{
    const uint32_t stored = htole32(value);

    memcpy(at, &stored, sizeof stored);
}

static inline void slru_put64(uint8_t *at, uint64_t value)
{
    const uint64_t stored = htole64(value);

    memcpy(at, &stored, sizeof stored);
}

#endif
