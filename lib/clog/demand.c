/*
 * Which pages deserve room in the summary, when it is too small for all of them.
 *
 * Newer pages are likelier to be wanted, so a newer page outranks an older one unless the older is
 * plainly asked for more. To tell that, each index entry has two counts: the hits of the page whose
 * digest it leads to, and the misses of a rival page that would need the same entry.
 *
 * A hit must not write to shared memory, so it only notes its xid in the client. At its next miss
 * or sampled lookup, the client credits all its hits since then to the page of the last one. That
 * is right on average, and it is the more exact the more lookups miss, which is when it matters.
 *
 * The accesses are relaxed and may race: a lost update can cost a miss, and nothing else.
 */
#include "clog/demand.h"

enum {
    PLAINLY_FACTOR = 3,
    PLAINLY_MARGIN = 8,
    ENTRIES_AGED_AT_ONCE = 2
};

static slru_demand *demand_for(const slru_parts *parts, uint64_t page)
{
    return &parts->summary.demand[page & parts->summary.index_mask];
}

static uint8_t get_count(const _Atomic uint8_t *count)
{
    return atomic_load_explicit(count, memory_order_relaxed);
}

/* Saturates, and leaves the cache line alone if nothing changes. */
static void set_count(_Atomic uint8_t *count, uint64_t value)
{
    const uint8_t limited = (uint8_t)slru_min(value, UINT8_MAX);

    if (get_count(count) != limited)
        atomic_store_explicit(count, limited, memory_order_relaxed);
}

/* Tells apart the pages that share an index entry, well enough for counting. */
static uint8_t rival_tag(const slru_parts *parts, uint64_t page)
{
    return (uint8_t)(page >> __builtin_ctzll(parts->summary.index_mask + 1));
}

static uint32_t misses_of_page(const slru_parts *parts, uint64_t page)
{
    const slru_demand *demand = demand_for(parts, page);

    return get_count(&demand->rival) == rival_tag(parts, page) ? get_count(&demand->misses) : 0;
}

void slru_demand_credit_hits(slru_client *client)
{
    slru_reader *reader = &client->reader;
    const uint64_t hits = atomic_load_explicit(
        &client->record->counters[SLRU_COUNTER(summary_hits)], memory_order_relaxed);
    slru_demand *demand =
        demand_for(&client->parts, reader->last_summary_xid / SLRU_CLOG_XIDS_PER_PAGE);

    /* A record's counters include the hits of the clients that had it earlier. */
    if (reader->last_summary_xid != 0)
        set_count(&demand->hits, get_count(&demand->hits) + (hits - reader->credited_hits));
    reader->credited_hits = hits;
}

/*
 * An index entry counts the misses of only one page, its rival. A miss of another page lowers that
 * count, and takes the rival's place when the count runs out. So the page that misses most remains.
 */
uint32_t slru_demand_note_miss(slru_client *client, uint64_t page)
{
    slru_demand *demand = demand_for(&client->parts, page);
    const uint8_t tag = rival_tag(&client->parts, page);
    const uint32_t misses = get_count(&demand->misses);

    slru_demand_credit_hits(client);
    if (get_count(&demand->rival) == tag) {
        set_count(&demand->misses, misses + 1);
    } else if (misses > 1) {
        set_count(&demand->misses, misses - 1);
    } else {
        set_count(&demand->rival, tag);
        set_count(&demand->misses, 1);
    }
    return misses_of_page(&client->parts, page);
}

/* The counts are noisy, and pages that are wanted about equally must not keep changing places. */
static bool is_plainly_more(uint32_t count, uint32_t other)
{
    return count > PLAINLY_FACTOR * other + PLAINLY_MARGIN;
}

bool slru_demand_outranks(const slru_client *client, uint64_t page, uint64_t resident)
{
    const uint32_t misses = misses_of_page(&client->parts, page);
    const uint32_t hits = get_count(&demand_for(&client->parts, resident)->hits);

    if (resident < slru_store_horizon_page(&client->log->store))
        return true;
    return page > resident ? !is_plainly_more(hits, misses) : is_plainly_more(misses, hits);
}

void slru_demand_settle(const slru_parts *parts, uint64_t page, bool admitted)
{
    slru_demand *demand = demand_for(parts, page);
    const uint32_t misses = misses_of_page(parts, page);

    if (admitted)
        set_count(&demand->hits, misses);
    if (misses > 0)
        set_count(&demand->misses, 0);
}

/* Counts age only while pages compete for room, so a summary that is large enough never ages. */
void slru_demand_age(const slru_parts *parts)
{
    for (uint32_t i = 0; i < ENTRIES_AGED_AT_ONCE; i++) {
        slru_demand *demand = demand_for(parts, parts->region->summary.next_to_age++);

        set_count(&demand->hits, get_count(&demand->hits) / 2);
        set_count(&demand->misses, get_count(&demand->misses) / 2);
    }
}
