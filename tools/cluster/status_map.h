/* A cluster's commit log in memory, at two bits for each live xid, to hold rows against. */
#ifndef TOOLS_CLUSTER_STATUS_MAP_H
#define TOOLS_CLUSTER_STATUS_MAP_H

#include "cluster/heap.h"
#include "format/status.h"
#include "source/source.h"

typedef struct status_map {
    slru_range range;
    uint64_t first;    /* the xid at index 0, which begins a page */
    uint64_t count;    /* of xids on its pages, live or not */
    uint8_t *statuses; /* packed as on a page; what is lost or sub-committed is in progress */
} status_map;

/* Reads the whole log. Reports a failure, after which there is nothing to free. */
bool status_map_load(status_map *map, source *log);
void status_map_free(status_map *map);

/* The xid with these low 32 bits in the lap that begins at the oldest live xid. */
static inline uint64_t status_map_widen(const status_map *map, uint32_t xid)
{
    return map->range.oldest + (uint32_t)(xid - (uint32_t)map->range.oldest);
}

/* In progress for an xid that is not live. */
static inline slru_status status_map_get(const status_map *map, uint64_t xid)
{
    return xid >= map->range.oldest && xid < map->range.next
               ? slru_status_in_page(map->statuses, xid - map->first)
               : SLRU_IN_PROGRESS;
}

/* Changes the map alone. An xid that is not live is ignored. */
void status_map_set(status_map *map, uint64_t xid, slru_status status);

/* Whether the map has a final status for a row's claim, and no hint of the row says otherwise. */
static inline bool status_map_settles(const status_map *map, heap_claim claim)
{
    if (claim.kind == CLAIM_NEEDED_MULTIXACT)
        return false;
    if (claim.kind == CLAIM_NONE || slru_xid_is_reserved(claim.id))
        return true;

    const slru_status status = status_map_get(map, status_map_widen(map, claim.id));
    if (claim.kind == CLAIM_NEEDED)
        return status != SLRU_IN_PROGRESS;
    return status == (claim.kind == CLAIM_COMMITTED ? SLRU_COMMITTED : SLRU_ABORTED);
}

/*
 * The live xids in the block of 4 KiB that has the last checkpoint's newest, if that block is text
 * or noise; or else none. They may be too few to show it themselves.
 */
slru_range status_map_foreign_end(source *log);

/*
 * A well-known recipe fills a lost file with commits, which run on past the xids in use to the end
 * of a page. Returns those from `unused` on, the first xid that pg_control and the WAL leave free;
 * or none. A pg_control that is merely old leaves a log that ends anywhere.
 */
slru_range status_map_filled_end(source *log, uint64_t unused);

/* What to do about such a file. */
long_text status_map_advice_on_filled(const source *log, slru_range filled);

static inline heap_statuses status_map_view(const status_map *map)
{
    return (heap_statuses){map->statuses, (uint32_t)map->range.oldest,
                           (uint32_t)(map->range.oldest - map->first),
                           (uint32_t)(map->range.next - map->range.oldest)};
}

#endif
