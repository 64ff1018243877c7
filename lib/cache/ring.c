/* Adding, moving and dropping digests. ring.h tells the protocol. */
#include "cache/ring.h"

/*
 * The index has an entry for every so many bytes, which is about what a page takes if 0.1% of its
 * xids abort, or 1% have a parent. A large summary has fewer entries for its size, since it is
 * likelier to be needed for large digests than for billions of xids.
 */
enum {
    BYTES_PER_ENTRY = 96,
    LARGE_SUMMARY_BYTES = 1 << 20,
    LARGE_SUMMARY_BYTES_PER_ENTRY = 128,
    ENTRY_BYTES = sizeof(uint32_t) + sizeof(slru_demand)
};

uint64_t slru_summary_entries(uint64_t summary_bytes)
{
    const uint64_t each =
        summary_bytes > LARGE_SUMMARY_BYTES ? LARGE_SUMMARY_BYTES_PER_ENTRY : BYTES_PER_ENTRY;
    uint64_t entries = 1;

    while (entries * each < summary_bytes)
        entries *= 2;
    return entries;
}

uint64_t slru_summary_capacity(uint64_t summary_bytes)
{
    if (summary_bytes == 0)
        return 0;
    return (summary_bytes - slru_summary_entries(summary_bytes) * ENTRY_BYTES) / sizeof(uint64_t);
}

/* The ring and its padding come first, and then the index and the demand. */
static uint64_t index_offset(uint64_t summary_bytes)
{
    const uint64_t padding = summary_bytes != 0 ? SLRU_RING_PADDING_WORDS : 0;

    return sizeof(slru_ring) +
           (SLRU_RING_FIRST_WORD + slru_summary_capacity(summary_bytes) + padding) *
               sizeof(uint64_t);
}

uint64_t slru_summary_room_bytes(uint64_t summary_bytes)
{
    return index_offset(summary_bytes) + slru_summary_entries(summary_bytes) * ENTRY_BYTES;
}

slru_summary slru_summary_locate(void *room, uint64_t summary_bytes)
{
    const uint64_t entries = slru_summary_entries(summary_bytes);
    _Atomic uint32_t *index = (void *)((char *)room + index_offset(summary_bytes));

    return (slru_summary){.ring = room,
                          .index = index,
                          .index_mask = entries - 1,
                          .capacity = slru_summary_capacity(summary_bytes),
                          .demand = (void *)(index + entries)};
}

/* The head and the tail count words for ever; this is the place that such a count stands for. */
static uint32_t ring_place(const slru_summary *summary, const _Atomic uint64_t *count)
{
    return (uint32_t)(SLRU_RING_FIRST_WORD + atomic_load(count) % summary->capacity);
}

static _Atomic uint32_t *index_entry(const slru_summary *summary, uint64_t page)
{
    return &summary->index[page & summary->index_mask];
}

static bool replace_entry(const slru_summary *summary, uint64_t page, uint32_t from, uint32_t to)
{
    return atomic_compare_exchange_strong(index_entry(summary, page), &from, to);
}

static void copy_digest(const _Atomic uint64_t *from, uint32_t size, slru_digest *digest)
{
    digest->size = size;
    for (uint32_t i = 0; i == 0 || i < size; i++) /* every digest has a header */
        digest->words[i] = atomic_load_explicit(&from[i], memory_order_relaxed);
}

uint64_t slru_ring_header(const slru_summary *summary, uint64_t page)
{
    const slru_probe probe = slru_ring_probe(summary, page);

    return slru_header_page(probe.header) == page && slru_probe_is_valid(summary, &probe)
               ? probe.header
               : 0;
}

bool slru_ring_copy(const slru_summary *summary, uint64_t page, slru_digest *digest)
{
    const slru_probe probe = slru_ring_probe(summary, page);

    if (!slru_probe_found(&probe, page))
        return false;
    copy_digest(probe.digest, slru_header_size(probe.header), digest);
    return slru_probe_is_valid(summary, &probe);
}

/*
 * Vacates the index entry of `page` if it leads to one of the pages [first, first + count), which
 * may wrap, or to a digest on the move, which could be anyone's. It goes round again only if
 * someone else has changed the entry or moved the tail, and so waits for nobody.
 */
static void drop_among(const slru_summary *summary, uint64_t page, uint64_t first, uint64_t count)
{
    slru_ring *ring = summary->ring;

    for (;;) {
        const uint64_t tail = atomic_load(&ring->tail);
        const uint32_t at = atomic_load(index_entry(summary, page));

        if (at == SLRU_RING_VACANT)
            return;
        SLRU_PAUSE("summary.dropping");

        const uint64_t header = slru_digest_word(ring->words, at);

        atomic_thread_fence(memory_order_acquire); /* as in slru_probe_is_valid */
        if (atomic_load(&ring->tail) != tail)
            continue;
        if (at != SLRU_RING_MOVING && slru_header_page(header) - first >= count)
            return;
        if (replace_entry(summary, page, at, SLRU_RING_VACANT)) {
            atomic_fetch_add(&ring->garbage_words, slru_header_size(header));
            return;
        }
    }
}

void slru_ring_drop(const slru_summary *summary, uint64_t page)
{
    drop_among(summary, page, page, 1);
}

void slru_ring_drop_outside(const slru_summary *summary, uint64_t first_page, uint64_t end_page)
{
    const uint64_t outside = first_page < end_page ? first_page - end_page : UINT64_MAX;

    for (uint64_t entry = 0; entry <= summary->index_mask; entry++)
        drop_among(summary, entry, first_page < end_page ? end_page : 0, outside);
}

bool slru_ring_has_room(const slru_summary *summary, uint32_t size)
{
    const uint64_t tail = atomic_load(&summary->ring->tail);

    return atomic_load(&summary->ring->head) - tail + size <= summary->capacity;
}

uint64_t slru_ring_occupant(const slru_summary *summary, uint64_t page)
{
    return slru_digest_word(summary->ring->words, atomic_load(index_entry(summary, page)));
}

/* Returns its place. A digest is never split: at the ring's end it goes on into the padding. */
static uint32_t write_at_head(const slru_summary *summary, const slru_digest *digest)
{
    slru_ring *ring = summary->ring;
    const uint32_t at = ring_place(summary, &ring->head);

    SLRU_ASSERT(slru_lock_is_mine(&ring->lock));
    SLRU_ASSERT(slru_ring_has_room(summary, digest->size)); /* (I11) */

    /* A reader that sees any of the new words also sees that the tail has passed the old ones. */
    atomic_thread_fence(memory_order_release);
    for (uint32_t i = 0; i < digest->size; i++)
        atomic_store_explicit(&ring->words[at + i], digest->words[i], memory_order_relaxed);
    SLRU_PAUSE("summary.written");
    atomic_fetch_add(&ring->head, digest->size);
    SLRU_PAUSE("summary.appended");
    return at;
}

void slru_ring_add(const slru_summary *summary, const slru_digest *digest)
{
    const uint64_t page = slru_header_page(le64toh(digest->words[0]));
    const uint32_t former =
        atomic_exchange(index_entry(summary, page), write_at_head(summary, digest));

    atomic_fetch_add(&summary->ring->garbage_words,
                     slru_header_size(slru_digest_word(summary->ring->words, former)));
}

uint64_t slru_ring_page_at_tail(const slru_summary *summary)
{
    const slru_ring *ring = summary->ring;

    return slru_header_page(slru_digest_word(ring->words, ring_place(summary, &ring->tail)));
}

uint32_t slru_ring_advance(const slru_summary *summary, bool keep)
{
    slru_ring *ring = summary->ring;
    const uint32_t at = ring_place(summary, &ring->tail);
    const uint64_t header = slru_digest_word(ring->words, at);
    const uint64_t page = slru_header_page(header);
    const uint32_t size = slru_header_size(header);
    const bool in_use =
        replace_entry(summary, page, at, keep ? SLRU_RING_MOVING : SLRU_RING_VACANT);
    slru_digest moving;

    SLRU_PAUSE("summary.unlinked");
    if (!in_use)
        atomic_fetch_sub(&ring->garbage_words, size);
    atomic_fetch_add(&ring->tail, size);
    SLRU_PAUSE("summary.passed");
    if (!in_use || !keep)
        return 0;
    copy_digest(ring->words + at, size, &moving);
    if (!replace_entry(summary, page, SLRU_RING_MOVING, write_at_head(summary, &moving)))
        atomic_fetch_add(&ring->garbage_words, size);
    return size;
}
