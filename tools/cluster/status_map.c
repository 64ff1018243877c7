/* Loading a commit log, and testing a row's claims against it. */
#include "cluster/status_map.h"

#include <stdlib.h>
#include <string.h>

#include "cli/report.h"

#define XIDS_PER_BYTE 4u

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
    map->statuses = allocated(calloc((size_t)(end_page - first_page + 1), log->page_bytes));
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

bool status_map_settles(const status_map *map, heap_claim claim)
{
    const slru_status status = status_map_get(map, status_map_widen(map, claim.id));

    if (claim.kind == CLAIM_NEEDED_MULTIXACT)
        return false;
    if (claim.kind == CLAIM_NONE || slru_xid_is_reserved(claim.id))
        return true;
    if (claim.kind == CLAIM_NEEDED)
        return status != SLRU_IN_PROGRESS;
    return status == (claim.kind == CLAIM_COMMITTED ? SLRU_COMMITTED : SLRU_ABORTED);
}
