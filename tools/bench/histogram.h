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

void histogram_add(struct histogram *histogram, uint64_t duration_ns);
void histogram_merge(struct histogram *into, const struct histogram *from);

/* The duration that `percent` of the samples do not exceed, rounded up to its bucket's end. */
double histogram_percentile_ns(const struct histogram *histogram, double percent);

#endif
