/* A histogram of durations, exact below 64 ns and within about 3% above. */
#ifndef BENCH_HISTOGRAM_H
#define BENCH_HISTOGRAM_H

#include <stdint.h>

enum {
    HISTOGRAM_STEP_BITS = 5, /* each doubling has this many bits of steps */
    HISTOGRAM_BUCKETS = (64 - HISTOGRAM_STEP_BITS + 1) << HISTOGRAM_STEP_BITS
};

struct histogram {
    uint64_t total;
    uint64_t longest_ns;
    uint64_t counts[HISTOGRAM_BUCKETS];
};

static inline uint32_t bucket_of(uint64_t duration_ns)
{
    uint32_t shift = 0;

    while (duration_ns >> shift >= 2u << HISTOGRAM_STEP_BITS)
        shift++;
    return (shift << HISTOGRAM_STEP_BITS) + (uint32_t)(duration_ns >> shift);
}

static inline uint64_t bucket_end_ns(uint32_t bucket)
{
    const uint32_t doubling = bucket >> HISTOGRAM_STEP_BITS;
    const uint32_t shift = doubling > 0 ? doubling - 1 : 0;

    return ((uint64_t)(bucket - (shift << HISTOGRAM_STEP_BITS) + 1) << shift) - 1;
}

static inline void histogram_add(struct histogram *histogram, uint64_t duration_ns)
{
    histogram->counts[bucket_of(duration_ns)]++;
    histogram->total++;
    if (duration_ns > histogram->longest_ns)
        histogram->longest_ns = duration_ns;
}

static inline void histogram_merge(struct histogram *into, const struct histogram *from)
{
    for (uint32_t bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++)
        into->counts[bucket] += from->counts[bucket];
    into->total += from->total;
    if (from->longest_ns > into->longest_ns)
        into->longest_ns = from->longest_ns;
}

/* The duration that `percent` of the samples do not exceed, rounded up to its bucket's end. */
static inline double histogram_percentile_ns(const struct histogram *histogram, double percent)
{
    const double wanted = (double)histogram->total * percent / 100;
    uint64_t seen = 0;

    for (uint32_t bucket = 0; bucket_end_ns(bucket) < histogram->longest_ns; bucket++) {
        seen += histogram->counts[bucket];
        if ((double)seen >= wanted)
            return (double)bucket_end_ns(bucket);
    }
    return (double)histogram->longest_ns;
}

#endif
