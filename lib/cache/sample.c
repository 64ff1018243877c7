/* Sampling lookups. The accesses are relaxed, since each sample is one word and stands alone. */
#include "cache/sample.h"

#include "cache/summary.h"

#define AGE_MAX ((UINT64_C(1) << 30) - 1)
#define PRESENT (UINT64_C(1) << 63)

/*
 * The intervals are random, because with a fixed one a workload that repeats itself could have the
 * same lookup sampled every time.
 */
static int32_t next_interval(slru_client *client)
{
    client->random ^= client->random << 13;
    client->random ^= client->random >> 17;
    client->random ^= client->random << 5;
    return (int32_t)(SLRU_LOOKUPS_PER_SAMPLE / 2 + client->random % SLRU_LOOKUPS_PER_SAMPLE);
}

/*
 * Each client goes round the ring of samples from a position of its own, and they may overwrite
 * each other. A shared position would need an atomic increment, which would cost more than all the
 * rest.
 */
void slru_sample_take(slru_client *client, uint64_t page)
{
    slru_region *region = client->parts.region;
    const bool first = !client->sampling;

    client->countdown[client->log->config.kind] = next_interval(client);
    client->sampling = true;
    slru_summary_credit_hits(client);

    /*
     * A client's first lookup comes here only because its countdown starts at zero. Sampling it
     * would give short-lived clients far too much weight.
     */
    if (first) {
        client->sample_position = client->random;
        return;
    }

    const uint64_t age = slru_min(atomic_load(&region->ledger.end_page) - 1 - page, AGE_MAX);
    const uint64_t age_bits = age == 0 ? 0 : 64 - (uint64_t)__builtin_clzll(age);
    const size_t stripe = (size_t)(client->record - client->parts.records) % SLRU_AGE_STRIPES;

    atomic_store_explicit(&region->tallies.samples[client->sample_position++ % SLRU_SAMPLES],
                          PRESENT | age << 32 | (uint32_t)page, memory_order_relaxed);
    atomic_fetch_add_explicit(
        &region->tallies.ages[stripe][slru_min(age_bits, SLRU_AGE_BUCKETS - 1)], 1,
        memory_order_relaxed);
}

uint32_t slru_samples_copy(const slru_tallies *tallies, slru_sample *samples)
{
    uint32_t count = 0;

    for (uint32_t i = 0; i < SLRU_SAMPLES; i++) {
        const uint64_t word = atomic_load_explicit(&tallies->samples[i], memory_order_relaxed);

        if ((word & PRESENT) != 0)
            samples[count++] =
                (slru_sample){.page = (uint32_t)word, .age = (uint32_t)(word >> 32 & AGE_MAX)};
    }
    return count;
}
