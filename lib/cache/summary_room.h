/* The summary's room in the region. clog/summary.h says how it is used. It starts as zeroes. */
#ifndef SLRU_CACHE_SUMMARY_ROOM_H
#define SLRU_CACHE_SUMMARY_ROOM_H

#include "os/base.h"
#include "os/lock.h"

#define SLRU_SUMMARY_BYTES_MIN 64u      /* a smaller summary is turned off */
#define SLRU_SUMMARY_PADDING_WORDS 584u /* after the ring, and not counted in summary_bytes */

/*
 * The index has an entry for every so many bytes, which is about what a page takes if 0.1% of its
 * xids abort. A large summary has fewer entries for its size, since it is likelier to be needed for
 * pages with many aborts than for billions of xids.
 */
#define SLRU_SUMMARY_BYTES_PER_ENTRY 96u
#define SLRU_LARGE_SUMMARY_BYTES (UINT64_C(1) << 20)
#define SLRU_LARGE_SUMMARY_BYTES_PER_ENTRY 128u

/* Guard: `lock`, for writing. The head and the tail count words, and only grow. */
typedef struct slru_summary_state {
    _Alignas(SLRU_CACHE_LINE_BYTES) _Atomic uint64_t tail; /* every reader reads it twice (I11) */

    _Alignas(SLRU_CACHE_LINE_BYTES) slru_lock lock;
    _Atomic uint64_t head;
    _Atomic uint32_t latest_size;   /* of a digest, in words */
    _Atomic uint64_t garbage_words; /* between tail and head; a death can leave this too low */
    uint64_t barred_from;           /* one more than the first page that may not enter, or 0 */
    uint64_t next_to_age;           /* an index entry */
} slru_summary_state;

/* How much the pages of one index entry are asked for: see clog/demand.c. No guard. */
typedef struct slru_demand {
    _Atomic uint8_t hits;
    _Atomic uint8_t rival;
    _Atomic uint8_t misses;
} slru_demand;

/* Where its parts are in this process. A summary that is off has one index entry, and no room. */
typedef struct slru_summary_parts {
    _Atomic uint32_t *index; /* by page: the word of the ring at which a digest begins, or 0 */
    uint64_t index_mask;
    _Atomic uint64_t *ring;
    uint64_t ring_words;
    slru_demand *demand; /* by page, like the index */
} slru_summary_parts;

static inline uint64_t slru_summary_entries(uint64_t summary_bytes)
{
    const uint64_t each = summary_bytes > SLRU_LARGE_SUMMARY_BYTES
                              ? SLRU_LARGE_SUMMARY_BYTES_PER_ENTRY
                              : SLRU_SUMMARY_BYTES_PER_ENTRY;
    uint64_t entries = 1;

    while (entries * each < summary_bytes)
        entries *= 2;
    return entries;
}

static inline uint64_t slru_summary_index_bytes(uint64_t summary_bytes)
{
    return slru_summary_entries(summary_bytes) * (sizeof(uint32_t) + sizeof(slru_demand));
}

static inline uint64_t slru_summary_ring_words(uint64_t summary_bytes)
{
    if (summary_bytes == 0)
        return 1;
    return (summary_bytes - slru_summary_index_bytes(summary_bytes)) / sizeof(uint64_t);
}

/* The ring and its padding come first, and then the index. */
static inline uint64_t slru_summary_index_offset(uint64_t summary_bytes)
{
    const uint64_t padding = summary_bytes != 0 ? SLRU_SUMMARY_PADDING_WORDS : 0;

    return (slru_summary_ring_words(summary_bytes) + padding) * sizeof(uint64_t);
}

static inline uint64_t slru_summary_room_bytes(uint64_t summary_bytes)
{
    return slru_summary_index_offset(summary_bytes) + slru_summary_index_bytes(summary_bytes);
}

static inline slru_summary_parts slru_summary_locate(void *room, uint64_t summary_bytes)
{
    const uint64_t entries = slru_summary_entries(summary_bytes);
    _Atomic uint32_t *index = (void *)((char *)room + slru_summary_index_offset(summary_bytes));

    return (slru_summary_parts){.index = index,
                                .index_mask = entries - 1,
                                .ring = room,
                                .ring_words = slru_summary_ring_words(summary_bytes),
                                .demand = (void *)(index + entries)};
}

#endif
