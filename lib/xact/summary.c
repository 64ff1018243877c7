/*
 * Keeping the summary: adding digests at the head of its ring, and making room at the tail.
 *
 * All changes are made under the summary's lock. Nobody waits for that lock except the end of
 * recovery: whoever finds it taken leaves the summary as it is, and a later miss adds the page.
 *
 * A holder's death needs no repair. A digest counts only while the index leads to it, and it enters
 * the index last and leaves it first. So a death at any step loses at most the one digest that was
 * being added or moved, and its words become garbage that the tail passes like any other.
 */
#include "xact/summary.h"

#include "cache/bank.h"
#include "xact/demand.h"

enum {
    /* The first miss reads one sector, since the page may never be wanted again. */
    MISSES_TO_ENTER = 2,

    /* Once the summary is full, these two keep its upkeep to a small part of the misses' cost. */
    MISSES_PER_CONTEST = 16,
    MOVED_WORDS_PER_CONTEST = 512,

    /* With more garbage than one part in this many, collecting it is worth more than evicting. */
    GARBAGE_SHARE = 16
};

_Static_assert(SLRU_SUMMARY_PADDING_WORDS >= SLRU_DIGEST_WORDS_MAX + SLRU_DIGEST_OVERREAD_WORDS,
               "no read leaves the region, whatever it finds");

/* Word 0 stays zero, for unused index entries to lead to. The others are used in a circle. */
static uint64_t ring_capacity(const slru_parts *parts)
{
    return parts->summary.ring_words - 1;
}

/* The head and the tail count words for ever; this is the place that such a count stands for. */
static uint32_t ring_place(const slru_parts *parts, uint64_t count)
{
    return (uint32_t)(1 + count % ring_capacity(parts));
}

static _Atomic uint32_t *index_entry(const slru_parts *parts, uint64_t page)
{
    return &parts->summary.index[page & parts->summary.index_mask];
}

/* The header that the page's index entry leads to, which may be another page's, or 0. */
static uint64_t occupant_of(const slru_parts *parts, uint64_t page)
{
    return slru_digest_word(parts->summary.ring, atomic_load(index_entry(parts, page)));
}

static void copy_out(const slru_parts *parts, uint32_t at, uint32_t size, slru_digest *digest)
{
    digest->size = size;
    for (uint32_t i = 0; i < size; i++)
        digest->words[i] = atomic_load_explicit(&parts->summary.ring[at + i], memory_order_relaxed);
}

static bool has_room(const slru_parts *parts, uint32_t size)
{
    const uint64_t tail = atomic_load(&parts->region->summary.tail);

    return atomic_load(&parts->region->summary.head) - tail + size <= ring_capacity(parts);
}

/* A digest is never split: one that passes the ring's end goes on into the padding there. */
static void append_digest(const slru_parts *parts, const slru_digest *digest)
{
    _Atomic uint64_t *head = &parts->region->summary.head;
    const uint32_t at = ring_place(parts, atomic_load(head));

    SLRU_ASSERT(slru_lock_is_mine(&parts->region->summary.lock));
    SLRU_ASSERT(has_room(parts, digest->size)); /* (I11) */

    /* A reader that sees any of the new words also sees that the tail has passed the old ones. */
    atomic_thread_fence(memory_order_release);
    for (uint32_t i = 0; i < digest->size; i++)
        atomic_store_explicit(&parts->summary.ring[at + i], digest->words[i], memory_order_relaxed);
    SLRU_PAUSE("summary.written");
    atomic_fetch_add(head, digest->size);
    SLRU_PAUSE("summary.appended");
    atomic_store(index_entry(parts, slru_header_page(le64toh(digest->words[0]))), at);
}

/* Turns whatever digest has the page's index entry into garbage. */
static void vacate(const slru_parts *parts, uint64_t page)
{
    const uint32_t size = slru_header_size(occupant_of(parts, page));

    atomic_store(index_entry(parts, page), 0);
    parts->region->summary.garbage_words += size;
}

/*
 * Moves the tail past one digest. One that is in use is added again at the head, unless `page`
 * outranks it. Returns how many words were moved so.
 */
static uint32_t advance_tail(const slru_client *client, uint64_t page)
{
    const slru_parts *parts = &client->parts;
    slru_summary_state *state = &parts->region->summary;
    const uint32_t at = ring_place(parts, atomic_load(&state->tail));
    const uint64_t header = slru_digest_word(parts->summary.ring, at);
    const uint64_t resident = slru_header_page(header);
    const uint32_t size = slru_header_size(header);
    const bool in_use = atomic_load(index_entry(parts, resident)) == at;
    const bool stays = in_use && (state->garbage_words > ring_capacity(parts) / GARBAGE_SHARE ||
                                  !slru_demand_outranks(client, page, resident));
    slru_digest moving;

    if (stays)
        copy_out(parts, at, size, &moving);
    if (in_use)
        atomic_store(index_entry(parts, resident), 0);
    else
        state->garbage_words -= slru_min(size, state->garbage_words);
    SLRU_PAUSE("summary.unlinked");
    atomic_fetch_add(&state->tail, size);
    SLRU_PAUSE("summary.passed");
    if (stays)
        append_digest(parts, &moving);
    return stays ? size : 0;
}

/*
 * Advances the tail until there is room for `size` words. Digests that stay have to be moved to the
 * head, so it gives up once it has moved enough of them. The next contest goes on from there, and
 * so meets other digests.
 */
static bool make_room_in_ring(const slru_client *client, uint64_t page, uint32_t size)
{
    const slru_parts *parts = &client->parts;
    const uint64_t most_moved = slru_min(MOVED_WORDS_PER_CONTEST, ring_capacity(parts));

    if (size > ring_capacity(parts))
        return false;
    for (uint64_t moved = 0; !has_room(parts, size);) {
        if (moved >= most_moved)
            return false;
        moved += advance_tail(client, page);
    }
    return true;
}

/* Whether the page may have its index entry: a page's own digest is replaced only if partial. */
static bool may_take_entry(const slru_client *client, uint64_t page)
{
    const uint64_t occupant = occupant_of(&client->parts, page);

    if (occupant == 0)
        return true;
    if (slru_header_page(occupant) == page)
        return (occupant & SLRU_DIGEST_PARTIAL) != 0;
    return slru_demand_outranks(client, page, slru_header_page(occupant));
}

/* A digest's size is unknown until it is made, so the previous one's serves as a guess. */
static uint32_t likely_size(const slru_parts *parts)
{
    return atomic_load_explicit(&parts->region->summary.latest_size, memory_order_relaxed);
}

static bool is_uncontested(const slru_parts *parts, uint64_t page)
{
    return atomic_load(index_entry(parts, page)) == 0 && has_room(parts, likely_size(parts));
}

/* Under the lock: tries to clear the way for a digest of the page. */
static bool contest(const slru_client *client, uint64_t page)
{
    const slru_parts *parts = &client->parts;
    const uint32_t size = (uint32_t)slru_min(likely_size(parts), ring_capacity(parts));

    if (is_uncontested(parts, page))
        return true;

    const bool won = may_take_entry(client, page) && make_room_in_ring(client, page, size);

    slru_demand_age(parts);
    return won;
}

static bool try_lock_summary(const slru_parts *parts)
{
    return slru_lock_try(&parts->region->summary.lock) != SLRU_REFUSED;
}

bool slru_summary_wants(slru_client *client, uint64_t page)
{
    const slru_parts *parts = &client->parts;

    if (parts->layout.summary_bytes == 0 || slru_demand_note_miss(client, page) < MISSES_TO_ENTER)
        return false;
    if (!is_uncontested(parts, page) && ++client->reader.unmet_misses % MISSES_PER_CONTEST != 0)
        return false;
    if (!try_lock_summary(parts))
        return false;

    const bool wanted = contest(client, page);

    slru_lock_release(&parts->region->summary.lock);
    return wanted;
}

static bool is_present(const slru_parts *parts, uint64_t page, const slru_digest *digest)
{
    const _Atomic uint64_t *present = parts->summary.ring + atomic_load(index_entry(parts, page));

    /* The header has the size, so this stops within the digest that is there. */
    for (uint32_t i = 0; i < digest->size; i++) {
        if (atomic_load_explicit(&present[i], memory_order_relaxed) != digest->words[i])
            return false;
    }
    return true;
}

static void encode_and_add(const slru_client *client, uint64_t page, const uint64_t *words)
{
    const slru_parts *parts = &client->parts;
    slru_digest digest;

    slru_digest_encode(&digest, page, words);
    atomic_store_explicit(&parts->region->summary.latest_size, digest.size, memory_order_relaxed);

    const bool added =
        !is_present(parts, page, &digest) && make_room_in_ring(client, page, digest.size);

    if (added) {
        vacate(parts, page);
        append_digest(parts, &digest);
    }
    slru_demand_settle(parts, page, added);
}

/* The bank lock keeps a truncation or the end of recovery from overtaking the check of the range.
 */
static bool try_lock_to_add(const slru_client *client, uint64_t page)
{
    const slru_parts *parts = &client->parts;

    SLRU_ASSERT(SLRU_BANK_IS_MINE(slru_bank_of(parts, page)));
    return parts->layout.summary_bytes != 0 &&
           page >= slru_store_horizon_page(&client->log->store) &&
           page < atomic_load(&parts->region->ledger.end_page) && try_lock_summary(parts);
}

void slru_summary_add(slru_client *client, uint64_t page, const uint64_t *words)
{
    if (!try_lock_to_add(client, page))
        return;
    if (contest(client, page))
        encode_and_add(client, page, words);
    slru_lock_release(&client->parts.region->summary.lock);
}

bool slru_summary_has_spare_room(const slru_parts *parts, uint64_t page)
{
    const uint64_t occupant = occupant_of(parts, page);

    return (occupant == 0 || slru_header_page(occupant) == page) &&
           has_room(parts, SLRU_DIGEST_WORDS_MAX);
}

/*
 * Only the eviction proves that the slot is clean, and so that its statuses have their WAL flushed.
 * It therefore comes before the digest, and the room is made sure of before both. Nobody can change
 * the words of an empty slot, so they need not be read atomically.
 */
void slru_summary_take_over(slru_client *client, slru_slot *slot, uint64_t page)
{
    const slru_parts *parts = &client->parts;

    if (!try_lock_to_add(client, page))
        return;
    if (slru_summary_has_spare_room(parts, page) && slru_bank_evict(parts, slot)) {
        SLRU_COUNT(client, evictions, 1);
        encode_and_add(client, page, (const void *)slot->words);
    }
    slru_lock_release(&parts->region->summary.lock);
}

uint64_t slru_summary_header(const slru_parts *parts, uint64_t page)
{
    const slru_sighting seen = slru_summary_sight(parts, page);

    return slru_sighting_is_of(&seen, page) && slru_sighting_holds(parts, &seen) ? seen.header : 0;
}

bool slru_summary_read_page(const slru_parts *parts, uint64_t page, bool whole, uint64_t *words)
{
    const slru_sighting seen = slru_summary_sight(parts, page);
    const uint32_t size = slru_header_size(seen.header);
    slru_digest digest;

    if (!slru_sighting_is_of(&seen, page) || (whole && (seen.header & SLRU_DIGEST_PARTIAL) != 0))
        return false;
    copy_out(parts, seen.at, size, &digest);
    if (!slru_sighting_holds(parts, &seen))
        return false;
    slru_digest_decode(&digest, words);
    return true;
}

/* This is only for advice, so it does not matter if the slot changes while it is being copied. */
uint32_t slru_summary_bytes_for(const slru_parts *parts, uint64_t page)
{
    const slru_bank bank = slru_bank_of(parts, page);
    const slru_slot *slot = slru_bank_find(parts, &bank, page);
    uint64_t words[SLRU_PAGE_WORDS];
    slru_digest digest;

    if (slot == NULL)
        return slru_header_size(slru_summary_header(parts, page)) * (uint32_t)sizeof(uint64_t);
    for (uint32_t i = 0; i < SLRU_PAGE_WORDS; i++)
        words[i] = atomic_load_explicit(&slot->words[i], memory_order_relaxed);
    slru_digest_encode(&digest, page, words);
    return digest.size * (uint32_t)sizeof(uint64_t);
}

int slru_summary_forget_from(slru_client *client, uint64_t xid)
{
    const slru_parts *parts = &client->parts;
    slru_lock *lock = &parts->region->summary.lock;

    if (slru_lock_take(lock, client->log->config.timeout_ms) == SLRU_REFUSED)
        return slru_client_fail_busy(client, "the summary's lock");
    for (uint64_t entry = 0; entry <= parts->summary.index_mask; entry++) {
        if (slru_header_page(occupant_of(parts, entry)) >= xid / SLRU_CLOG_XIDS_PER_PAGE)
            vacate(parts, entry);
    }
    slru_lock_release(lock);
    atomic_fetch_add(&parts->region->ledger.erasures, 1);
    return 0;
}
