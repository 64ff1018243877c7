/* Sampling lookups, for the histogram of ages and for advice. */
#ifndef SLRU_CACHE_SAMPLE_H
#define SLRU_CACHE_SAMPLE_H

#include "cache/client.h"

/* At this rate, sampling costs about 2% of the throughput of lookups on cached pages. */
#define SLRU_LOOKUPS_PER_SAMPLE 1024u

typedef struct slru_sample {
    uint32_t page; /* the low bits, enough to tell pages apart */
    uint32_t age;  /* in pages before the newest */
} slru_sample;

/*
 * Counts a lookup down. Returns true if it must take the slow path, where slru_client_enter may
 * refuse it and otherwise it is sampled.
 */
SLRU_FAST_PATH bool slru_sample_is_due(slru_client *client, slru_kind kind)
{
    return SLRU_UNLIKELY(client == NULL || --client->countdown[kind] < 0);
}

/* Records a successful lookup, and starts the countdown to the next. */
void slru_sample_take(slru_client *client, uint64_t page);

/* Copies out the latest samples, at most SLRU_SAMPLES, and returns how many there are. */
uint32_t slru_samples_copy(const slru_tallies *tallies, slru_sample *samples);

#endif
