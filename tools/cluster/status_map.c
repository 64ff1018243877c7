/* Loading a commit log into memory, and a look at its last block. */
#include "cluster/status_map.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "cli/report.h"

#define XIDS_PER_BYTE 4u
#define BLOCK_XIDS 16384u
#define FILLED_XIDS_MIN 64u
#define HUGE_PAGE_BYTES ((size_t)2 << 20)

/* Rows ask for statuses from all over the map, and on small pages each would miss the TLB too. */
static uint8_t *allocate_map(size_t bytes)
{
    const size_t unit = bytes > HUGE_PAGE_BYTES ? HUGE_PAGE_BYTES : sizeof(uint64_t);
    const size_t whole = (size_t)slru_divide_up(bytes, unit) * unit;
    uint8_t *statuses = allocated(aligned_alloc(unit, whole));

#ifdef MADV_HUGEPAGE
    if (unit == HUGE_PAGE_BYTES)
        (void)madvise(statuses, whole, MADV_HUGEPAGE);
#endif
    return memset(statuses, 0, whole);
}

static void store(status_map *map, uint64_t xid, slru_status status)
{
    const uint64_t index = xid - map->first;
    const unsigned shift = index % XIDS_PER_BYTE * SLRU_STATUS_BITS;
    uint8_t *packed = &map->statuses[index / XIDS_PER_BYTE];

    *packed = (uint8_t)((*packed & ~(SLRU_STATUS_MASK << shift)) | (unsigned)status << shift);
}

/* What is left of a page that was cut short still counts. */
static void load_page(const status_map *map, const source_page *page)
{
    uint8_t *packed = map->statuses + (page->first - map->first) / XIDS_PER_BYTE;

    if (page->stored_bytes > 0)
        memcpy(packed, page->stored, page->stored_bytes);
    for (size_t at = 0; at < page->stored_bytes; at += sizeof(uint64_t)) {
        uint64_t word;

        memcpy(&word, packed + at, sizeof word);
        word &= ~((word & word >> 1 & SLRU_WORD_ALL_COMMITTED) * SLRU_SUB_COMMITTED);
        memcpy(packed + at, &word, sizeof word);
    }
}

bool status_map_load(status_map *map, source *log)
{
    const uint64_t first_page = source_page_of(log, log->range.oldest);
    const uint64_t end_page = source_page_end(log, log->range.next);

    *map = (status_map){.range = log->range, .first = source_first_entry(log, first_page)};
    map->count = source_first_entry(log, end_page) - map->first;
    map->statuses = allocate_map((size_t)(end_page - first_page + 1) * log->page_bytes);
    for (uint64_t number = first_page; number < end_page; number++)
        load_page(map, source_read_page(log, number, end_page));
    store(map, map->range.next, SLRU_IN_PROGRESS); /* see heap_statuses */
    if (source_was_permitted(log))
        return true;
    status_map_free(map);
    return false;
}

void status_map_free(status_map *map)
{
    free(map->statuses);
    *map = (status_map){0};
}

void status_map_set(status_map *map, uint64_t xid, slru_status status)
{
    if (xid >= map->range.oldest && xid < map->range.next)
        store(map, xid, status);
}

/* No workload leaves a block with many of each status, and none or many in each byte's top bit. */
slru_range status_map_foreign_end(source *log)
{
    const uint64_t end = source_checkpointed_end(log);
    const uint64_t first = (end - 1) - (end - 1) % BLOCK_XIDS;
    const uint64_t number = source_page_of(log, first);
    uint32_t counts[SLRU_SUB_COMMITTED + 1] = {0};
    bool is_text = true;

    if (!log->has_cluster || end <= log->range.oldest)
        return (slru_range){0};

    const source_page *page = source_read_page(log, number, number + 1);
    for (uint64_t xid = first; xid < slru_min(first + BLOCK_XIDS, page->end); xid++) {
        const uint8_t byte = page->data[(xid - page->first) / XIDS_PER_BYTE];

        counts[slru_status_in_page(page->data, xid - page->first)]++;
        is_text &= byte != 0 && byte < 0x80;
    }
    for (slru_status status = SLRU_IN_PROGRESS; status <= SLRU_SUB_COMMITTED; status++) {
        if (counts[status] < BLOCK_XIDS / 32 && !(is_text && status == SLRU_SUB_COMMITTED))
            return (slru_range){0};
    }
    return (slru_range){slru_max(first, log->range.oldest), end};
}

slru_range status_map_filled_end(source *log, uint64_t unused)
{
    const uint64_t first = source_page_of(log, unused);
    const uint64_t end = source_used_end(log, first, first / SLRU_SEGMENT_PAGES);

    if (end < unused + FILLED_XIDS_MIN)
        return (slru_range){0};

    const uint64_t last = source_page_of(log, end - 1);
    if (source_read_page(log, last + 1, last + 2)->stored_bytes > 0)
        return (slru_range){0};

    const source_page *page = source_read_page(log, last, last + 1);
    for (uint64_t xid = slru_max(unused, page->first); xid < page->end; xid++) {
        if (slru_status_in_page(page->data, xid - page->first) != SLRU_COMMITTED)
            return (slru_range){0};
    }
    return (slru_range){unused, end};
}

long_text status_map_advice_on_filled(const source *log, slru_range filled)
{
    const long_text name =
        source_stored_name(log, source_page_of(log, filled.oldest) / SLRU_SEGMENT_PAGES);
    long_text advice;

    snprintf(advice.text, sizeof advice.text,
             "The file was filled with commits, as by dd, so it would show rolled-back work. With "
             "the\n"
             "server stopped, put it aside, and find the true outcomes:\n"
             "    mv DATA/%.32s/%.32s DATA/%.32s.filled\n"
             "    slru-repair restore DATA [--wal ARCHIVE] [--from COPY]",
             log->cluster.major < 1000 ? "pg_clog" : "pg_xact", name.text, name.text);
    return advice;
}
