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

#endif
