/*
 * Between entries, pages and what people type.
 *
 * In PostgreSQL's format every lap of 2^32 entries starts on a new segment. Where a page's entries
 * do not divide 2^32, the lap's last page is partly used and the rest of its segment is skipped.
 */
#include "source/range.h"

static uint64_t lap_pages(const source *log)
{
    return log->geometry.wrap_segments * SLRU_SEGMENT_PAGES;
}

uint64_t source_page_of(const source *log, uint64_t entry)
{
    if (source_is_native(log))
        return entry / log->geometry.page_entries;
    return entry / XID_LAP * lap_pages(log) + (uint32_t)entry / log->geometry.page_entries;
}

uint64_t source_first_entry(const source *log, uint64_t page)
{
    const uint64_t entries = log->geometry.page_entries;

    if (source_is_native(log))
        return slru_min(page, log->geometry.last_entry / entries + 1) * entries;

    const uint64_t lap = page / lap_pages(log);
    return lap < XID_LAP ? lap * XID_LAP + slru_min(page % lap_pages(log) * entries, XID_LAP)
                         : UINT64_MAX;
}

uint64_t source_page_end(const source *log, uint64_t entry)
{
    return entry == 0 ? 0 : source_page_of(log, entry - 1) + 1;
}

uint64_t source_resolve(const source *log, typed_xid xid)
{
    const slru_range *range = &log->range;
    const uint32_t low = (uint32_t)xid.value;

    if (source_is_native(log) || (xid.has_epoch && log->epoch_known))
        return xid.value;
    if (range->next <= XID_LAP)
        return low;

    const uint32_t past_oldest = low - (uint32_t)range->oldest;
    const uint64_t before_oldest = XID_LAP - past_oldest;
    const uint64_t later = range->oldest + past_oldest;

    if (later < range->next || before_oldest > range->oldest || later - range->next < before_oldest)
        return later;
    return range->oldest - before_oldest;
}

uint64_t source_shown(const source *log, uint64_t entry)
{
    return log->epoch_known ? entry : (uint32_t)entry;
}

void source_align(source *one, source *other)
{
    const bool move_one =
        !one->epoch_known && (other->epoch_known || one->range.next < other->range.next);
    source *moved = move_one ? one : other;
    const source *fixed = move_one ? other : one;

    if (moved->epoch_known)
        return;
    moved->epoch_known = fixed->epoch_known;
    if (fixed->range.next <= moved->range.next)
        return;

    const uint64_t distance = fixed->range.next - moved->range.next;
    const uint64_t laps = slru_min(distance / XID_LAP + (distance % XID_LAP >= XID_LAP / 2),
                                   (UINT64_MAX - moved->range.next) / XID_LAP);
    moved->range.oldest += laps * XID_LAP;
    moved->range.next += laps * XID_LAP;
    moved->durable_end += laps * lap_pages(moved);
    range_renumber(moved);
}

const char *source_file_name(const source *log, uint64_t page, char name[SLRU_NAME_BYTES])
{
    slru_geometry_name(&log->geometry, page / SLRU_SEGMENT_PAGES, name);
    return source_is_lone(log) ? log->place.lone_name : name;
}

void source_adopt_range(source *log, slru_range range)
{
    log->range = range;
    log->durable_end = source_page_end(log, range.next);
    range_renumber(log);
}
