/* Seeded random numbers, by the SplitMix64 algorithm. */
#include "support/random.h"

#include <stdbool.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

uint64_t random_seed(void)
{
    static uint64_t seed;
    static bool chosen;
    if (!chosen) {
        const char *given = getenv("SLRU_TEST_SEED");
        seed = given ? strtoull(given, NULL, 0) : (uint64_t)time(NULL) * 1000 + (uint64_t)getpid();
        chosen = true;
    }
    return seed;
}

random_source random_stream(uint64_t stream)
{
    random_source mixer = {stream};
    return (random_source){random_seed() ^ random_next(&mixer)};
}

uint64_t random_next(random_source *source)
{
    source->state += UINT64_C(0x9E3779B97F4A7C15);
    uint64_t value = source->state;
    value = (value ^ (value >> 30)) * UINT64_C(0xBF58476D1CE4E5B9);
    value = (value ^ (value >> 27)) * UINT64_C(0x94D049BB133111EB);
    return value ^ (value >> 31);
}

uint64_t random_below(random_source *source, uint64_t bound)
{
    return random_next(source) % bound;
}

void random_fill(random_source *source, void *buffer, size_t bytes)
{
    uint8_t *output = buffer;
    for (size_t i = 0; i < bytes; i++)
        output[i] = (uint8_t)random_next(source);
}
