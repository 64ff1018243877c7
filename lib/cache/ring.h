/*
 * The summary's ring: where digests are stored, and how they are read without a lock.
 *
 * A digest is an exact, compressed copy of a page that has no slot. Its first word, the header,
 * gives its page and size; the rest is the business of its kind of log. Digests lie end to end in
 * a ring, and a direct-mapped index leads from a page to its digest. New ones are added at the
 * head, and room is made at the tail. summary.c decides which pages get one.
 *
 * A page can change only in a slot. So its digest is added, under its bank lock, once it has lost
 * its slot, and dropped, under that lock, before it gets one again. Whatever the index leads to is
 * therefore current (I11), even if it says "in progress" or "no parent". There are two races.
 *
 * A reader follows the index to a digest, and is descheduled. The digest is dropped and its words
 * are given to another, which the reader would now take for its own. So a digest leaves the index
 * first, then the tail passes it, and only then are its words reused. The tail only grows, and a
 * reader that finds it the same before and after has read an intact digest.
 *
 * A digest that is worth keeping is moved from the tail to the head, and is in no index entry
 * meanwhile. Suppose that a commit loads its page just then, finds nothing to drop, and changes the
 * page. The mover would bring back a digest that says "in progress" for ever. The commit cannot
 * wait for the mover, which may be stopped. So the mover leaves SLRU_RING_MOVING in the entry, a
 * drop clears that too, and the move ends with a compare-and-swap, which then fails.
 *
 * A death needs no repair. A digest enters the index last and leaves it first, so at most the one
 * that was being added or moved is lost, and the tail passes its words like any other garbage.
 */
#ifndef SLRU_CACHE_RING_H
#define SLRU_CACHE_RING_H

#include <endian.h>

#include "os/base.h"
#include "os/lock.h"

/* A header has the page above the size, which is in words and includes it, above the form. */
#define SLRU_DIGEST_PAGE_SHIFT 15u
#define SLRU_DIGEST_SIZE_SHIFT 5u
#define SLRU_DIGEST_FORM UINT64_C(31) /* says how the kind has encoded the page */
#define SLRU_DIGEST_END_PAGE (UINT64_C(1) << (64 - SLRU_DIGEST_PAGE_SHIFT))
#define SLRU_DIGEST_WORDS_MAX 640u

/*
 * The form of a bare header, which stands for a page that does not fit into a digest. It answers
 * nothing, but keeps the page from being read and tried again until it has changed.
 */
#define SLRU_INCOMPRESSIBLE 0u

/* How far past the largest digest's end a search may read, even if the digest is garbage. */
#define SLRU_DIGEST_OVERREAD_WORDS 32u

/* After the ring, and not counted in summary_bytes. */
#define SLRU_RING_PADDING_WORDS (SLRU_DIGEST_WORDS_MAX + SLRU_DIGEST_OVERREAD_WORDS)

/* A private copy of a digest. Its words are little-endian, here and in the ring. */
typedef struct slru_digest {
    uint32_t size;
    uint64_t words[SLRU_DIGEST_WORDS_MAX];
} slru_digest;

/* An index entry is the word at which a digest begins. The first two stay zero, as no header is. */
enum {
    SLRU_RING_VACANT,
    SLRU_RING_MOVING,
    SLRU_RING_FIRST_WORD
};

/* In the region. The head and the tail count words, and only grow. Guard: `lock`, for writing. */
typedef struct slru_ring {
    _Alignas(SLRU_CACHE_LINE_BYTES) _Atomic uint64_t tail; /* every reader reads it twice */

    _Alignas(SLRU_CACHE_LINE_BYTES) slru_lock lock; /* nobody ever waits for it */
    _Atomic uint64_t head;
    _Atomic int64_t garbage_words; /* between tail and head; a death leaves it too low. No guard */
    _Atomic uint32_t latest_size;  /* for summary.c, like the next */
    uint64_t next_to_age;

    _Alignas(SLRU_CACHE_LINE_BYTES) _Atomic uint64_t words[];
} slru_ring;

/* How much the pages of one index entry are asked for: see summary.c. No guard. */
typedef struct slru_demand {
    _Atomic uint8_t hits;
    _Atomic uint8_t rival;
    _Atomic uint8_t misses;
} slru_demand;

/* Where the summary's parts are in this process. One that is off has one entry, and no room. */
typedef struct slru_summary {
    slru_ring *ring;
    _Atomic uint32_t *index; /* by page */
    uint64_t index_mask;
    uint64_t capacity;   /* in words */
    slru_demand *demand; /* by page, like the index */
} slru_summary;

/* What a summary of so many bytes holds, and what it takes of the region, which starts zeroed. */
uint64_t slru_summary_entries(uint64_t summary_bytes);
uint64_t slru_summary_capacity(uint64_t summary_bytes);
uint64_t slru_summary_room_bytes(uint64_t summary_bytes);
slru_summary slru_summary_locate(void *room, uint64_t summary_bytes);

SLRU_FAST_PATH uint64_t slru_digest_word(const _Atomic uint64_t *words, size_t index)
{
    return le64toh(atomic_load_explicit(&words[index], memory_order_relaxed));
}

SLRU_FAST_PATH uint64_t slru_header_page(uint64_t header)
{
    return header >> SLRU_DIGEST_PAGE_SHIFT;
}

SLRU_FAST_PATH uint32_t slru_header_size(uint64_t header)
{
    return (uint32_t)(header % (1U << SLRU_DIGEST_PAGE_SHIFT) >> SLRU_DIGEST_SIZE_SHIFT);
}

/* Ends the making of a digest whose size is set. */
static inline void slru_digest_set_header(slru_digest *digest, uint64_t page, uint32_t form)
{
    digest->size = form != SLRU_INCOMPRESSIBLE ? digest->size : 1;
    digest->words[0] = htole64(page << SLRU_DIGEST_PAGE_SHIFT |
                               (uint64_t)digest->size << SLRU_DIGEST_SIZE_SHIFT | form);
}

/*
 * Reading: probe, search the digest, and believe the result only if the probe is still valid. The
 * words may be overwritten meanwhile, so a search must limit every offset that it takes from them.
 */
typedef struct slru_probe {
    uint64_t tail;
    const _Atomic uint64_t *digest;
    uint64_t header; /* of this page's digest, of another's, 0, or garbage if the tail has moved */
} slru_probe;

/* The acquire loads pair with the stores of the tail and of the index in ring.c. */
SLRU_FAST_PATH slru_probe slru_ring_probe(const slru_summary *summary, uint64_t page)
{
    const slru_ring *ring = summary->ring;
    slru_probe probe;

    probe.tail = atomic_load_explicit(&ring->tail, memory_order_acquire);
    probe.digest = ring->words + atomic_load_explicit(&summary->index[page & summary->index_mask],
                                                      memory_order_acquire);
    SLRU_PAUSE("summary.indexed");
    probe.header = slru_digest_word(probe.digest, 0);
    SLRU_PAUSE("summary.found");
    return probe;
}

/* Whether the probe has found a digest of the page, of a size that the padding allows for. */
SLRU_FAST_PATH bool slru_probe_found(const slru_probe *probe, uint64_t page)
{
    return slru_header_page(probe->header) == page &&
           (probe->header & SLRU_DIGEST_FORM) != SLRU_INCOMPRESSIBLE &&
           slru_header_size(probe->header) <= SLRU_DIGEST_WORDS_MAX;
}

/* Whether what was read since the probe is intact. The fence pairs with the one in ring.c. */
SLRU_FAST_PATH bool slru_probe_is_valid(const slru_summary *summary, const slru_probe *probe)
{
    const slru_ring *ring = summary->ring;

    SLRU_PAUSE("summary.searched");
    atomic_thread_fence(memory_order_acquire);
    return SLRU_LIKELY(atomic_load_explicit(&ring->tail, memory_order_relaxed) == probe->tail);
}

/* The header of the page's digest, or 0 if it has none. */
uint64_t slru_ring_header(const slru_summary *summary, uint64_t page);

/* Copies the page's digest, if it has one. */
bool slru_ring_copy(const slru_summary *summary, uint64_t page, slru_digest *digest);

/* Drops the page's digest. It takes no lock; the page's bank lock keeps another from coming. */
void slru_ring_drop(const slru_summary *summary, uint64_t page);

/* The same for all pages but [first_page, end_page). */
void slru_ring_drop_outside(const slru_summary *summary, uint64_t first_page, uint64_t end_page);

/* Without the lock, these two answers may be out of date at once. */
bool slru_ring_has_room(const slru_summary *summary, uint32_t size);

/* The header that the page's index entry leads to, which may be another page's, or 0. */
uint64_t slru_ring_occupant(const slru_summary *summary, uint64_t page);

/* The rest need the lock. */

/* Adds a digest, in place of whichever has its index entry. There must be room. */
void slru_ring_add(const slru_summary *summary, const slru_digest *digest);

/* The page of the digest at the tail, which may be garbage. The ring must not be empty. */
uint64_t slru_ring_page_at_tail(const slru_summary *summary);

/* Moves the tail past that digest, and it to the head if it is to be kept. Returns words moved. */
uint32_t slru_ring_advance(const slru_summary *summary, bool keep);

#endif
