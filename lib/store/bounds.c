/* Working out where a log begins and ends, if it has no control file to say so. */
#include "store/bounds.h"

#include "os/error.h"
#include "store/segment.h"

slru_range slru_range_of_new_log(const slru_geometry *geometry, slru_range given)
{
    const bool from_next = given.oldest == 0 && geometry->first_entry != 0;
    const uint64_t oldest = slru_max(from_next ? given.next : given.oldest, geometry->first_entry);

    return (slru_range){.oldest = oldest, .next = slru_max(given.next, oldest)};
}

slru_bounds slru_bounds_empty(const slru_geometry *geometry, uint64_t oldest)
{
    const uint64_t page = oldest / geometry->page_entries;

    return (slru_bounds){.horizon = oldest,
                         .durable_end = page,
                         .end_page = page,
                         .kept_segment = page / SLRU_SEGMENT_PAGES};
}

/* Whether the caller allows gaps, and says that there were xids which a truncation could remove. */
static bool may_have_been_truncated(const slru_geometry *geometry, slru_range given, uint32_t flags)
{
    return (flags & SLRU_ALLOW_GAPS) != 0 &&
           given.next > slru_max(given.oldest, geometry->first_entry);
}

/* Truncation leaves the directory empty if the only live pages were still in the cache. */
bool slru_postgres_is_new(const slru_geometry *geometry, const slru_listing *listing,
                          slru_range given, uint32_t flags)
{
    return listing->count == 0 &&
           ((flags & SLRU_CREATE) != 0 || !may_have_been_truncated(geometry, given, flags));
}

/*
 * The engine's range is that of its last checkpoint, and a truncation since then may have removed
 * the start of the range, or all of it. Redo would fail on the first xid in those segments, so the
 * range begins at the oldest file instead, and redo has nothing to do below that.
 *
 * It never begins later than the segment after the checkpoint's. Segments from there on may be
 * absent just because they were never written, and redo has to build them again.
 */
static void skip_removed_segments(const slru_geometry *geometry, const slru_listing *listing,
                                  slru_range *range)
{
    const uint64_t segment_entries = (uint64_t)geometry->page_entries * SLRU_SEGMENT_PAGES;
    const uint64_t oldest_file = listing->count > 0 ? listing->segments[0] : UINT64_MAX;
    const uint64_t first = slru_min(oldest_file, slru_divide_up(range->next, segment_entries));

    range->oldest = slru_max(range->oldest, first * segment_entries);
    range->next = slru_max(range->next, range->oldest);
}

static int settle_range(const slru_store *store, slru_listing *listing, slru_range given,
                        uint32_t flags, slru_range *range, slru_error *error)
{
    const slru_geometry *geometry = &store->geometry;
    const uint64_t segment_entries = (uint64_t)geometry->page_entries * SLRU_SEGMENT_PAGES;
    int result = 0;

    *range = given;
    if (listing->count > 0)
        result = slru_postgres_infer_range(&store->directory, geometry, listing, range, error);

    /*
     * A leading page of zeroes is either a hole or 32,768 xids in progress. Taken for a hole, it
     * makes its xids count as truncated. Outside recovery that is an error for the caller to see,
     * but a commit that redo repeats there would be dropped in silence.
     */
    if (result == 0 && listing->count > 0 && given.oldest == 0 && (flags & SLRU_RECOVER) != 0)
        range->oldest = slru_min(
            range->oldest, slru_max(listing->segments[0] * segment_entries, geometry->first_entry));
    if (result == 0 && may_have_been_truncated(geometry, given, flags))
        skip_removed_segments(geometry, listing, range);
    return result;
}

int slru_bounds_of_postgres(slru_store *store, slru_listing *listing, slru_range given,
                            uint32_t flags, slru_bounds *bounds, slru_error *error)
{
    const slru_geometry *geometry = &store->geometry;
    slru_range range;
    int result = settle_range(store, listing, given, flags, &range, error);

    if (result < 0)
        return result;

    const uint64_t first_page = range.oldest / geometry->page_entries;
    const uint64_t end_page = slru_divide_up(range.next, geometry->page_entries);
    const uint64_t last_segment = (end_page - 1) / SLRU_SEGMENT_PAGES;

    *bounds = slru_bounds_empty(geometry, slru_max(range.oldest, 1));
    if (listing->count > 0)
        bounds->kept_segment = slru_min(bounds->kept_segment, listing->segments[0]);
    if ((flags & SLRU_ALLOW_GAPS) != 0)
        bounds->first_whole_segment = range.next / geometry->page_entries / SLRU_SEGMENT_PAGES;
    if (end_page == first_page)
        return 0;
    if (last_segment - bounds->kept_segment >= geometry->wrap_segments)
        return slru_fail(error, SLRU_EINVAL,
                         "oldest_xid and next_xid span more than PostgreSQL's file names can");
    if (last_segment >= bounds->first_whole_segment)
        result = slru_store_check_length(store, last_segment, end_page, error);
    if (result == SLRU_ECORRUPT && range.oldest == range.next)
        return 0; /* nothing on that page is live */
    bounds->durable_end = bounds->end_page = end_page;
    return result;
}

/* The end comes last, so that a lookup finds no page in range until the rest is in place. */
void slru_bounds_publish(slru_ledger *ledger, const slru_bounds *bounds)
{
    ledger->first_whole_segment = bounds->first_whole_segment;
    atomic_store(&ledger->kept_segment, bounds->kept_segment);
    atomic_store(&ledger->horizon, bounds->horizon);
    atomic_store(&ledger->durable_end, bounds->durable_end);
    atomic_store(&ledger->end_page, bounds->end_page);
}
