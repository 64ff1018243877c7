/*
 * Which pages have a digest.
 *
 * While there is room, every page gets one as it loses its slot, or at its second miss. After that
 * pages compete. Newer ones are likelier to be wanted, so a newer page outranks an older one unless
 * the older is plainly asked for more. To tell that, each index entry counts demand: the hits of
 * the page whose digest it leads to, and the misses of a rival page that would need the same entry.
 *
 * A hit must not write to shared memory, so it only notes its xid in the client. At its next miss
 * or sampled lookup, the client credits all its hits since then to the page of the last one. That
 * is right on average, and it is the more exact the more lookups miss, which is when it matters.
 */
#include "cache/summary.h"

#include "cache/bank.h"

enum {
    /* The first miss reads one sector, since the page may never be wanted again. */
    MISSES_TO_ENTER = 2,

    /* Once the summary is full, these keep its upkeep to a small part of the misses' cost. */
    MISSES_PER_CONTEST = 16,
    MOVED_WORDS_PER_CONTEST = 512,

    /* With more garbage than one part in this many, collecting it is worth more than evicting. */
    GARBAGE_SHARE = 16,

    /* Counts are noisy, and pages that are wanted about equally must not keep changing places. */
    PLAINLY_FACTOR = 3,
    PLAINLY_MARGIN = 8,
    ENTRIES_AGED_PER_CONTEST = 2
};

/* ---- Demand. The accesses are relaxed: a lost update can cost a miss, and nothing else. ---- */

static slru_demand *demand_for(const slru_summary *summary, uint64_t page)
{
    return &summary->demand[page & summary->index_mask];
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
static uint8_t rival_tag(const slru_summary *summary, uint64_t page)
{
    return (uint8_t)(page >> __builtin_ctzll(summary->index_mask + 1));
}

static uint32_t misses_of_page(const slru_summary *summary, uint64_t page)
{
    const slru_demand *demand = demand_for(summary, page);

    return get_count(&demand->rival) == rival_tag(summary, page) ? get_count(&demand->misses) : 0;
}

void slru_summary_credit_hits(slru_client *client)
{
    slru_reader *reader = &client->reader;
    const uint64_t hits = atomic_load_explicit(
        &client->record->counters[SLRU_COUNTER(summary_hits)], memory_order_relaxed);

    /* A record's counters include the hits of the clients that had it earlier. */
    if (reader->last_summary_xid != 0) {
        slru_demand *demand =
            demand_for(&client->parts.summary,
                       reader->last_summary_xid / client->log->store.geometry.page_entries);

        set_count(&demand->hits, get_count(&demand->hits) + (hits - reader->credited_hits));
    }
    reader->credited_hits = hits;
}

/*
 * An index entry counts the misses of only one page, its rival. A miss of another page lowers that
 * count, and takes the rival's place when the count runs out. So the page that misses most remains.
 */
static void note_miss(const slru_summary *summary, uint64_t page)
{
    slru_demand *demand = demand_for(summary, page);
    const uint8_t tag = rival_tag(summary, page);
    const uint32_t misses = get_count(&demand->misses);

    if (get_count(&demand->rival) == tag) {
        set_count(&demand->misses, misses + 1);
    } else if (misses > 1) {
        set_count(&demand->misses, misses - 1);
    } else {
        set_count(&demand->rival, tag);
        set_count(&demand->misses, 1);
    }
}

static bool is_plainly_more(uint32_t count, uint32_t other)
{
    return count > PLAINLY_FACTOR * other + PLAINLY_MARGIN;
}

/* Whether `page`, which has no digest, should have the room of the digest of `resident`. */
static bool outranks(const slru_client *client, uint64_t page, uint64_t resident)
{
    const slru_summary *summary = &client->parts.summary;
    const uint32_t misses = misses_of_page(summary, page);
    const uint32_t hits = get_count(&demand_for(summary, resident)->hits);

    if (resident < slru_store_horizon_page(&client->log->store))
        return true;
    return page > resident ? !is_plainly_more(hits, misses) : is_plainly_more(misses, hits);
}

/* The page has been given a digest, or (`admitted` false) was read for one in vain. */
static void settle_demand(const slru_summary *summary, uint64_t page, bool admitted)
{
    slru_demand *demand = demand_for(summary, page);
    const uint32_t misses = misses_of_page(summary, page);

    if (admitted)
        set_count(&demand->hits, misses);
    if (misses > 0)
        set_count(&demand->misses, 0);
}

/* Counts age only while pages compete for room, so a summary that is large enough never ages. */
static void age_demand(const slru_summary *summary)
{
    for (uint32_t i = 0; i < ENTRIES_AGED_PER_CONTEST; i++) {
        slru_demand *demand = demand_for(summary, summary->ring->next_to_age++);

        set_count(&demand->hits, get_count(&demand->hits) / 2);
        set_count(&demand->misses, get_count(&demand->misses) / 2);
    }
}

/* ---- Competing for room ---- */

static bool is_worth_collecting(const slru_summary *summary)
{
    return atomic_load(&summary->ring->garbage_words) >
           (int64_t)(summary->capacity / GARBAGE_SHARE);
}

/*
 * Under the lock: advances the tail until there is room for `size` words, at the cost of the
 * digests that the page outranks. The others have to be moved to the head, so it gives up once it
 * has moved enough of them. The next contest goes on from there, and so meets other digests.
 */
static bool make_room_in_ring(const slru_client *client, uint64_t page, uint32_t size)
{
    const slru_summary *summary = &client->parts.summary;
    const uint64_t most_moved = slru_min(MOVED_WORDS_PER_CONTEST, summary->capacity);

    if (size > summary->capacity)
        return false;
    for (uint64_t moved = 0; !slru_ring_has_room(summary, size);) {
        if (moved >= most_moved)
            return false;
        moved += slru_ring_advance(summary,
                                   is_worth_collecting(summary) ||
                                       !outranks(client, page, slru_ring_page_at_tail(summary)));
    }
    return true;
}

/* A digest's size is unknown until it is made, so the previous one's serves as a guess. */
static uint32_t likely_size(const slru_summary *summary)
{
    return (uint32_t)slru_min(
        atomic_load_explicit(&summary->ring->latest_size, memory_order_relaxed), summary->capacity);
}

static bool is_uncontested(const slru_summary *summary, uint64_t page)
{
    return slru_ring_occupant(summary, page) == 0 &&
           slru_ring_has_room(summary, likely_size(summary));
}

/* Under the lock: tries to clear the way for a digest of the page, unless it has one. */
static bool contest(const slru_client *client, uint64_t page)
{
    const slru_summary *summary = &client->parts.summary;
    const uint64_t occupant = slru_ring_occupant(summary, page);

    if (occupant != 0 && slru_header_page(occupant) == page)
        return false;
    if (is_uncontested(summary, page))
        return true;

    const bool won = (occupant == 0 || outranks(client, page, slru_header_page(occupant))) &&
                     make_room_in_ring(client, page, likely_size(summary));

    age_demand(summary);
    return won;
}

static bool may_have_digest(const slru_summary *summary, uint64_t page)
{
    return summary->capacity != 0 && page < SLRU_DIGEST_END_PAGE;
}

bool slru_summary_wants(slru_client *client, uint64_t page)
{
    const slru_summary *summary = &client->parts.summary;

    if (!may_have_digest(summary, page))
        return false;
    slru_summary_credit_hits(client);
    note_miss(summary, page);
    if (misses_of_page(summary, page) < MISSES_TO_ENTER)
        return false;
    if (!is_uncontested(summary, page) && ++client->reader.unmet_misses % MISSES_PER_CONTEST != 0)
        return false;
    if (slru_lock_try(&summary->ring->lock) == SLRU_REFUSED)
        return false;

    const bool wanted = contest(client, page);

    slru_lock_release(&summary->ring->lock);
    return wanted;
}

/* ---- Entering ---- */

/* Whoever moves an end of the log takes every bank lock and then drops the digests beyond it. */
static bool try_lock_to_add(const slru_client *client, uint64_t page)
{
    const slru_parts *parts = &client->parts;

    SLRU_ASSERT(SLRU_BANK_IS_MINE(slru_bank_of(parts, page)));
    return may_have_digest(&parts->summary, page) &&
           page >= slru_store_horizon_page(&client->log->store) &&
           page < atomic_load(&parts->region->ledger.end_page) &&
           slru_lock_try(&parts->summary.ring->lock) != SLRU_REFUSED;
}

static void encode_and_add(const slru_client *client, uint64_t page, const uint64_t *words)
{
    const slru_summary *summary = &client->parts.summary;
    const slru_log *log = client->log;
    slru_digest digest;

    log->parts.kind->encode(log->config.format, page, words, &digest);
    atomic_store_explicit(&summary->ring->latest_size, digest.size, memory_order_relaxed);

    const bool fits = make_room_in_ring(client, page, digest.size);

    if (fits)
        slru_ring_add(summary, &digest);
    settle_demand(summary, page, fits);
}

void slru_summary_offer(slru_client *client, uint64_t page, const uint64_t *words)
{
    if (!try_lock_to_add(client, page))
        return;
    if (contest(client, page))
        encode_and_add(client, page, words);
    slru_lock_release(&client->parts.summary.ring->lock);
}

/* Whether any digest of the page could be fitted in, and displace none. */
static bool has_spare_room(const slru_summary *summary, uint64_t page)
{
    return summary->capacity >= SLRU_DIGEST_WORDS_MAX && slru_ring_occupant(summary, page) == 0 &&
           (slru_ring_has_room(summary, SLRU_DIGEST_WORDS_MAX) || is_worth_collecting(summary));
}

/*
 * Only the eviction proves that the slot is clean, and that nobody is changing it. It therefore
 * comes before the digest, and the room is made sure of before both. Nobody can change the words of
 * an empty slot, so they need not be read atomically.
 */
void slru_summary_hand_over(slru_client *client, uint64_t page,
                            bool (*will_change)(const _Atomic uint64_t *words))
{
    const slru_parts *parts = &client->parts;

    if (parts->layout.buffers <= SLRU_QUICK_SLOTS || slru_page_is_pinned(parts, page) ||
        page + SLRU_QUICK_SLOTS >= atomic_load(&parts->region->ledger.end_page) ||
        !has_spare_room(&parts->summary, page))
        return;

    const slru_bank bank = slru_bank_of(parts, page);
    slru_slot *slot = slru_bank_find(parts, &bank, page);

    if (slot == NULL || slru_slot_is_dirty(slot) ||
        (will_change != NULL && will_change(slot->words)) ||
        slru_summary_bytes_for(client->log, page) == SLRU_PAGE_BYTES ||
        !slru_bank_try_lock(parts, &bank))
        return;
    if (atomic_load(&slot->page) == page && try_lock_to_add(client, page)) {
        if (has_spare_room(&parts->summary, page) &&
            make_room_in_ring(client, page, SLRU_DIGEST_WORDS_MAX) &&
            slru_bank_evict(parts, slot)) {
            SLRU_COUNT(client, evictions, 1);
            encode_and_add(client, page, (const void *)slot->words);
        }
        slru_lock_release(&parts->summary.ring->lock);
    }
    slru_bank_unlock(&bank);
}

/* Only the size is used, so it does not matter if the slot changes while it is being copied. */
static uint64_t header_for_slot(const slru_log *log, const slru_slot *slot, uint64_t page)
{
    uint64_t words[SLRU_PAGE_WORDS];
    slru_digest digest;

    for (uint32_t i = 0; i < SLRU_PAGE_WORDS; i++)
        words[i] = atomic_load_explicit(&slot->words[i], memory_order_relaxed);
    log->parts.kind->encode(log->config.format, page, words, &digest);
    return le64toh(digest.words[0]);
}

uint32_t slru_summary_bytes_for(const slru_log *log, uint64_t page)
{
    if (log->parts.kind->encode == NULL || page >= SLRU_DIGEST_END_PAGE)
        return SLRU_PAGE_BYTES;

    const slru_bank bank = slru_bank_of(&log->parts, page);
    const slru_slot *slot = slru_bank_find(&log->parts, &bank, page);
    const uint64_t header = slot != NULL ? header_for_slot(log, slot, page)
                                         : slru_ring_header(&log->parts.summary, page);

    if (header != 0 && (header & SLRU_DIGEST_FORM) == SLRU_INCOMPRESSIBLE)
        return SLRU_PAGE_BYTES;
    return slru_header_size(header) * (uint32_t)sizeof(uint64_t);
}
