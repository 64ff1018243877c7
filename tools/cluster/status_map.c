/* Loading a commit log, and testing claims against it at the speed at which tables are read. */
#include "cluster/status_map.h"

#include <stdlib.h>
#include <string.h>

#include "cli/report.h"

#define XIDS_PER_BYTE 4u
#define GROUP_XIDS 64u

/* What is left of a page that was cut short still counts. */
static void load_page(status_map *map, const source_page *page)
{
    const uint64_t index = page->first - map->first;
    uint8_t *packed = map->statuses + index / XIDS_PER_BYTE;

    if (page->stored_bytes > 0)
        memcpy(packed, page->stored, page->stored_bytes);
    for (size_t at = 0; at < page->stored_bytes; at += GROUP_XIDS / XIDS_PER_BYTE) {
        const uint64_t group = (index + at * XIDS_PER_BYTE) / GROUP_XIDS;
        uint64_t words[2];

        memcpy(words, packed + at, sizeof words);
        for (size_t i = 0; i < 2; i++)
            words[i] &= ~((words[i] & words[i] >> 1 & SLRU_WORD_ALL_COMMITTED) * 3);
        memcpy(packed + at, words, sizeof words);
        if (words[0] == SLRU_WORD_ALL_COMMITTED && words[1] == SLRU_WORD_ALL_COMMITTED &&
            group * GROUP_XIDS >= map->range.oldest - map->first &&
            (group + 1) * GROUP_XIDS <= map->range.next - map->first)
            map->all_committed[group / 8] |= (uint8_t)(1u << group % 8);
    }
}

bool status_map_load(status_map *map, source *log)
{
    const uint64_t first_page = source_page_of(log, log->range.oldest);
    const uint64_t end_page = source_page_end(log, log->range.next);

    *map = (status_map){.range = log->range, .first = source_first_entry(log, first_page)};
    map->count = source_first_entry(log, end_page) - map->first;

    /* Each has a byte to spare, which stays zero and stands for every xid outside. */
    map->statuses = allocated(calloc((size_t)(map->count / XIDS_PER_BYTE) + 1, 1));
    map->all_committed = allocated(calloc((size_t)(map->count / GROUP_XIDS / 8) + 1, 1));
    for (uint64_t number = first_page; number < end_page; number++)
        load_page(map, source_read_page(log, number, end_page));
    if (source_was_permitted(log))
        return true;
    status_map_free(map);
    return false;
}

void status_map_free(status_map *map)
{
    free(map->statuses);
    free(map->all_committed);
    *map = (status_map){0};
}

void status_map_set(status_map *map, uint64_t xid, slru_status status)
{
    if (xid < map->range.oldest || xid >= map->range.next)
        return;

    const uint64_t index = xid - map->first;
    const unsigned shift = index % XIDS_PER_BYTE * SLRU_STATUS_BITS;
    uint8_t *packed = &map->statuses[index / XIDS_PER_BYTE];

    *packed = (uint8_t)((*packed & ~(SLRU_STATUS_MASK << shift)) | (unsigned)status << shift);
    if (status != SLRU_COMMITTED)
        map->all_committed[index / GROUP_XIDS / 8] &= (uint8_t) ~(1u << index / GROUP_XIDS % 8);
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

/* Nearly every claim is of a group that committed whole. The rest are fetched side by side. */
bool status_map_settles_all(const status_map *map, heap_claims *claims)
{
    const uint32_t first = (uint32_t)map->first;
    const uint64_t end = map->count;
    const uint8_t *all_committed = map->all_committed;
    const size_t count = claims->count;
    size_t kept = 0;

    for (size_t i = 0; i < count; i++) {
        const heap_claim claim = claims->items[i];
        const uint64_t group = slru_min(claim.id - first, end) / GROUP_XIDS;
        const unsigned committed = (unsigned)all_committed[group / 8] >> group % 8;
        const unsigned agrees = (1u << CLAIM_COMMITTED | 1u << CLAIM_NEEDED) >> claim.kind;

        claims->items[kept] = claim;
        kept += ~(committed & agrees) & 1;
    }
    for (size_t i = 0; i < kept; i++)
        __builtin_prefetch(map->statuses + slru_min(claims->items[i].id - first, end) / XIDS_PER_BYTE);
    for (size_t i = 0; i < kept; i++) {
        if (!status_map_settles(map, claims->items[i]))
            return false;
    }
    return true;
}
