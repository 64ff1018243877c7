/*
 * The summary's ring and its index: adding digests at the head, and making room at the tail.
 *
 * The death of the lock's holder needs no repair. A digest counts only while the index leads to it,
 * and it enters the index last and leaves it first. So a death at any step loses at most the one
 * digest that was being added or moved, and its words become garbage that the tail passes like any
 * other.
 */
#include "clog/ring.h"

#include "clog/demand.h"
#include "os/pause.h"

enum {
    /* Once the ring is full, this keeps its upkeep to a small part of the misses' cost. */
    MOVED_WORDS_PER_CONTEST = 512,

    /* With more garbage than one part in this many, collecting it is worth more than evicting. */
    GARBAGE_SHARE = 16
};

_Static_assert(SLRU_SUMMARY_PADDING_WORDS >= SLRU_DIGEST_WORDS_MAX + SLRU_DIGEST_OVERREAD_WORDS,
               "no read leaves the region, whatever it finds");

/* Word 0 stays zero, for unused index entries to lead to. The others are used in a circle. */
uint64_t slru_ring_capacity(const slru_parts *parts)
{
    return parts->summary.ring_words - 1;
}

/* The head and the tail count words for ever; this is the place that such a count stands for. */
static uint32_t ring_place(const slru_parts *parts, uint64_t count)
{
    return (uint32_t)(1 + count % slru_ring_capacity(parts));
}

static _Atomic uint32_t *index_entry(const slru_parts *parts, uint64_t page)
{
    return &parts->summary.index[page & parts->summary.index_mask];
}

uint64_t slru_ring_occupant(const slru_parts *parts, uint64_t page)
{
    return slru_digest_word(parts->summary.ring, atomic_load(index_entry(parts, page)));
}

void slru_ring_copy_out(const slru_parts *parts, uint32_t at, uint32_t size, slru_digest *digest)
{
    digest->size = size;
    for (uint32_t i = 0; i == 0 || i < size; i++) /* every digest has a header */
        digest->words[i] = atomic_load_explicit(&parts->summary.ring[at + i], memory_order_relaxed);
}

bool slru_ring_has_room(const slru_parts *parts, uint32_t size)
{
    const uint64_t tail = atomic_load(&parts->region->summary.tail);

    return atomic_load(&parts->region->summary.head) - tail + size <= slru_ring_capacity(parts);
}

/* A digest is never split: one that passes the ring's end goes on into the padding there. */
void slru_ring_append(const slru_parts *parts, const slru_digest *digest)
{
    _Atomic uint64_t *head = &parts->region->summary.head;
    const uint32_t at = ring_place(parts, atomic_load(head));

    SLRU_ASSERT(slru_lock_is_mine(&parts->region->summary.lock));
    SLRU_ASSERT(slru_ring_has_room(parts, digest->size)); /* (I11) */

    /* A reader that sees any of the new words also sees that the tail has passed the old ones. */
    atomic_thread_fence(memory_order_release);
    for (uint32_t i = 0; i < digest->size; i++)
        atomic_store_explicit(&parts->summary.ring[at + i], digest->words[i], memory_order_relaxed);
    SLRU_PAUSE("summary.written");
    atomic_fetch_add(head, digest->size);
    SLRU_PAUSE("summary.appended");
    atomic_store(index_entry(parts, slru_header_page(le64toh(digest->words[0]))), at);
}

void slru_ring_vacate(const slru_parts *parts, uint64_t page)
{
    const uint32_t size = slru_header_size(slru_ring_occupant(parts, page));

    atomic_store(index_entry(parts, page), 0);
    atomic_fetch_add(&parts->region->summary.garbage_words, size);
}

bool slru_ring_is_worth_collecting(const slru_parts *parts)
{
    return atomic_load(&parts->region->summary.garbage_words) >
           slru_ring_capacity(parts) / GARBAGE_SHARE;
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
    const bool stays = in_use && (slru_ring_is_worth_collecting(parts) ||
                                  !slru_demand_outranks(client, page, resident));
    slru_digest moving;

    if (stays)
        slru_ring_copy_out(parts, at, size, &moving);
    if (in_use)
        atomic_store(index_entry(parts, resident), 0);
    else
        atomic_fetch_sub(&state->garbage_words, slru_min(size, atomic_load(&state->garbage_words)));
    SLRU_PAUSE("summary.unlinked");
    atomic_fetch_add(&state->tail, size);
    SLRU_PAUSE("summary.passed");
    if (stays)
        slru_ring_append(parts, &moving);
    return stays ? size : 0;
}

/*
 * Advances the tail until there is room for `size` words. Digests that stay have to be moved to the
 * head, so it gives up once it has moved enough of them. The next contest goes on from there, and
 * so meets other digests.
 */
bool slru_ring_make_room(const slru_client *client, uint64_t page, uint32_t size)
{
    const slru_parts *parts = &client->parts;
    const uint64_t most_moved = slru_min(MOVED_WORDS_PER_CONTEST, slru_ring_capacity(parts));

    if (size > slru_ring_capacity(parts))
        return false;
    for (uint64_t moved = 0; !slru_ring_has_room(parts, size);) {
        if (moved >= most_moved)
            return false;
        moved += advance_tail(client, page);
    }
    return true;
}

bool slru_ring_has_digest(const slru_parts *parts, uint64_t page, const slru_digest *digest)
{
    const _Atomic uint64_t *present = parts->summary.ring + atomic_load(index_entry(parts, page));

    /* The header has the size, so this stops within the digest that is there. */
    for (uint32_t i = 0; i < digest->size; i++) {
        if (atomic_load_explicit(&present[i], memory_order_relaxed) != digest->words[i])
            return false;
    }
    return true;
}

void slru_ring_vacate_outside(const slru_parts *parts, uint64_t first_page, uint64_t end_page)
{
    for (uint64_t entry = 0; entry <= parts->summary.index_mask; entry++) {
        const uint64_t header = slru_ring_occupant(parts, entry);

        if (header != 0 &&
            (slru_header_page(header) < first_page || slru_header_page(header) >= end_page))
            slru_ring_vacate(parts, entry);
    }
}
