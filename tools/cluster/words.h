/* Numbers as PostgreSQL stores them: in this machine's byte order, and not always aligned. */
#ifndef TOOLS_CLUSTER_WORDS_H
#define TOOLS_CLUSTER_WORDS_H

#include <stdint.h>
#include <string.h>

static inline uint16_t half_word_at(const uint8_t *stored, size_t offset)
{
    uint16_t word;

    memcpy(&word, stored + offset, sizeof word);
    return word;
}

static inline uint32_t word_at(const uint8_t *stored, size_t offset)
{
    uint32_t word;

    memcpy(&word, stored + offset, sizeof word);
    return word;
}

static inline uint64_t long_word_at(const uint8_t *stored, size_t offset)
{
    uint64_t word;

    memcpy(&word, stored + offset, sizeof word);
    return word;
}

/* CRC-32C, a bit at a time: only a few hundred bytes are ever checked. */
static inline uint32_t crc32c(const uint8_t *data, size_t bytes)
{
    uint32_t remainder = UINT32_MAX;

    for (size_t i = 0; i < bytes; i++) {
        remainder ^= data[i];
        for (int bit = 0; bit < 8; bit++)
            remainder = remainder >> 1 ^ ((remainder & 1) != 0 ? UINT32_C(0x82F63B78) : 0);
    }
    return ~remainder;
}

#endif
