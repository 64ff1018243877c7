/* Seeded random numbers. A failure is replayed by setting SLRU_TEST_SEED to the seed printed. */
#ifndef TESTS_RANDOM_H
#define TESTS_RANDOM_H

#include <stddef.h>
#include <stdint.h>

typedef struct random_source {
    uint64_t state;
} random_source;

/* SLRU_TEST_SEED, or else a fresh seed, which stays the same in this process and its children. */
uint64_t random_seed(void);

/* A sequence that depends only on the seed and `stream`: give each thread or process its own. */
random_source random_stream(uint64_t stream);

uint64_t random_next(random_source *source);

/* From 0 to bound - 1. */
uint64_t random_below(random_source *source, uint64_t bound);

void random_fill(random_source *source, void *buffer, size_t bytes);

#endif
