/*
 * PostgreSQL's storage: raw pages in segments, and no other file. So the live range comes from the
 * engine or from the names of the files, and almost the only damage that shows is a short file.
 */
#include "store/storage.h"

#include <string.h>

#include "store/server.h"

static int take_bounds(slru_store *store, slru_listing *listing, slru_range given,
                       slru_error *error);
static int publish_range(slru_store *store, slru_range range, uint64_t oldest_file,
                         slru_error *error);
static int retire_fingerprints(slru_store *store, uint64_t segment, slru_error *error);
static int read_raw(const slru_store *store, slru_open_file *segment, const slru_wanted *wanted,
                    slru_error *error);
static int checkpoint_postgres(slru_store *store, uint64_t end_page, slru_error *error);

/* ---- Opening ------------------------------------------------------------------------------ */

static int check_no_server(const slru_store *store, uint32_t flags, slru_error *error)
{
    return slru_server_check_gone(&store->directory, (flags & SLRU_POSTMASTER) != 0, error);
}

static int examine_postgres(slru_store *store, const slru_config *config, slru_origin *origin,
                            slru_error *error)
{
    const slru_range given = {.oldest = config->oldest_xid, .next = config->next_xid};
    slru_listing listing;
    int result = slru_listing_take(&listing, &store->directory, &store->geometry, error);

    if (result < 0)
        return result;
    if (listing.control_name != NULL)
        result = slru_storage_fail_foreign(store, listing.control_name, error);
    else if (listing.count == 0 && listing.stray[0] != '\0')
        result = slru_storage_fail_foreign(store, listing.stray, error);
    else if (atomic_load(&store->ledger->awaits_range))
        slru_bounds_publish(store->ledger, slru_bounds_empty(&store->geometry, given));
    else if ((result = take_bounds(store, &listing, given, error)) > 0)
        result = slru_storage_plan_new(store, config, origin, error);
    slru_listing_free(&listing);
    return result;
}

static int start_postgres(slru_store *store, const slru_origin *origin, slru_error *error)
{
    const uint64_t end_page = atomic_load(&store->ledger->end_page);

    if (end_page == atomic_load(&store->ledger->durable_end))
        return 0;

    const int result = slru_storage_write_new_pages(store, origin->is_new, error);

    return result < 0 ? result : checkpoint_postgres(store, end_page, error);
}

static int take_postgres_range(slru_store *store, slru_range range, slru_error *error)
{
    slru_listing listing;
    int result = slru_listing_take(&listing, &store->directory, &store->geometry, error);

    if (result == 0)
        result = take_bounds(store, &listing, range, error);
    slru_listing_free(&listing);
    return result;
}

/*
 * Publishes the bounds that the files and the ends of `given` that are not zero come to, or returns
 * 1 if the log is a new one.
 */
static int take_bounds(slru_store *store, slru_listing *listing, slru_range given,
                       slru_error *error)
{
    const slru_geometry *geometry = &store->geometry;
    const uint64_t segment_entries = (uint64_t)geometry->page_entries * SLRU_SEGMENT_PAGES;
    const uint32_t flags = store->ledger->opening_flags;
    const bool may_be_truncated = (flags & SLRU_ALLOW_GAPS) != 0 &&
                                  given.next > slru_max(given.oldest, geometry->first_entry);
    const bool is_empty =
        given.next != 0 && (given.oldest == given.next || given.next <= geometry->first_entry);
    const uint64_t files = listing->count;
    slru_range range = given;

    /*
     * No file need be there if no xid is live, or if a truncation left only pages that were still
     * in the cache. In those cases an empty directory is no sign that files were lost.
     */
    if (files == 0 && (flags & SLRU_CREATE) != 0)
        return 1;
    if (files == 0 && !may_be_truncated)
        return is_empty ? 1 : slru_storage_fail_absent(store, error);

    const int result =
        files > 0 ? slru_listing_infer_range(&store->directory, geometry, listing, &range, error)
                  : 0;
    const uint64_t oldest_file = files > 0 ? listing->segments[0] : UINT64_MAX;

    /*
     * A leading page of zeroes is either a hole or 32,768 xids in progress. Taken for a hole, it
     * makes its xids count as truncated. Outside recovery that is an error for the caller to see,
     * but a commit that redo repeats there would be dropped in silence.
     */
    if (files > 0 && given.oldest == 0 && (flags & SLRU_RECOVER) != 0)
        range.oldest =
            slru_min(range.oldest, slru_max(oldest_file * segment_entries, geometry->first_entry));

    /*
     * The engine's range is that of its last checkpoint, and a truncation since then may have
     * removed the start of the range, or all of it. Redo would fail on the first xid in those
     * segments, so the range begins at the oldest file instead, and redo has nothing to do below
     * that.
     *
     * It never begins later than the segment after the checkpoint's. Segments from there on may be
     * absent just because they were never written, and redo has to build them again.
     */
    if (may_be_truncated) {
        const uint64_t first = slru_min(oldest_file, slru_divide_up(range.next, segment_entries));

        range.oldest = slru_max(range.oldest, first * segment_entries);
        range.next = slru_max(range.next, range.oldest);
    }
    return result < 0 ? result : publish_range(store, range, oldest_file, error);
}

/* Fails with SLRU_ECORRUPT if the newest page is absent. */
static int publish_range(slru_store *store, slru_range range, uint64_t oldest_file,
                         slru_error *error)
{
    const slru_geometry *geometry = &store->geometry;
    const uint64_t end_page = slru_divide_up(range.next, geometry->page_entries);
    const uint64_t last_segment = (end_page - 1) / SLRU_SEGMENT_PAGES;
    slru_bounds bounds = slru_bounds_empty(geometry, (slru_range){.oldest = range.oldest});

    bounds.horizon = slru_max(range.oldest, 1);
    bounds.kept_segment = slru_min(bounds.kept_segment, oldest_file);
    if ((store->ledger->opening_flags & SLRU_ALLOW_GAPS) != 0)
        bounds.first_whole_segment = range.next / geometry->page_entries / SLRU_SEGMENT_PAGES;
    if (end_page != range.oldest / geometry->page_entries) {
        if (last_segment - bounds.kept_segment >= geometry->wrap_segments)
            return slru_fail(error, SLRU_EINVAL,
                             "oldest_xid and next_xid span more than PostgreSQL's file names can");

        const int result = last_segment >= bounds.first_whole_segment
                               ? slru_segment_check_length(store, last_segment, end_page, error)
                               : 0;

        if (result == 0)
            bounds.durable_end = bounds.end_page = end_page;
        else if (result != SLRU_ECORRUPT ||
                 range.oldest != range.next) /* else nothing on it is live */
            return result;
    }
    slru_bounds_publish(store->ledger, bounds);
    return 0;
}

/* ---- Reading and writing ------------------------------------------------------------------ */

/* The hash is made odd, so that it is never 0. */
static uint64_t fingerprint_of(uint64_t page, const void *data)
{
    return slru_fingerprint_make(page, slru_checksum(data, SLRU_PAGE_BYTES) | 1);
}

static bool is_fingerprint_of(uint64_t page, uint64_t fingerprint)
{
    return slru_fingerprint_value(page, fingerprint) != 0;
}

/*
 * A fingerprint lasts until its page is synced. A page that needs another's place first has that
 * one synced, which for pages in order happens once for 32. A log that never syncs just takes it.
 */
static int write_postgres(slru_store *store, uint64_t page, const void *data, slru_error *error)
{
    _Atomic uint64_t *place = &store->ledger->fingerprints[page % SLRU_FINGERPRINTS];
    const uint64_t fingerprint = fingerprint_of(page, data);
    uint64_t found = atomic_load(place);

    if (is_fingerprint_of(page, found))
        (void)atomic_compare_exchange_strong(place, &found, 0);

    int result = slru_segment_write(store, page, 0, data, error);

    for (found = 0; result == 0 && !atomic_compare_exchange_strong(place, &found, fingerprint);) {
        const uint64_t other =
            (found >> SLRU_FINGERPRINT_BITS) * SLRU_FINGERPRINTS + page % SLRU_FINGERPRINTS;

        if (!store->directory.no_sync) {
            result = retire_fingerprints(store, other / SLRU_SEGMENT_PAGES, error);
            found = 0;
        }
    }
    return result;
}

/*
 * Syncs a segment, so that its pages need no fingerprints. Nor do they if it has been truncated, or
 * if the sync fails, after which all reads of it do. Only `segment` modulo a lap is needed.
 */
static int retire_fingerprints(slru_store *store, uint64_t segment, slru_error *error)
{
    const uint64_t first = segment * SLRU_SEGMENT_PAGES;
    _Atomic uint64_t *places = &store->ledger->fingerprints[first % SLRU_FINGERPRINTS];
    uint64_t covered[SLRU_SEGMENT_PAGES];
    slru_error failure;

    for (size_t i = 0; i < SLRU_SEGMENT_PAGES; i++)
        covered[i] = atomic_load(&places[i]);

    /* A process that dies in a sync may take the report with it, and then this is what is owed. */
    slru_segments_add(store->ledger->owed, segment);
    (void)slru_store_check_syncs(store, NULL);

    const int result = slru_segment_sync(store, segment, SLRU_REGARDLESS, true, &failure);

    if (result < 0 && !slru_segments_have(store->ledger->failed, segment))
        return slru_pass_on(result, &failure, error);
    for (size_t i = 0; i < SLRU_SEGMENT_PAGES; i++) {
        if (is_fingerprint_of(first + i, covered[i]))
            (void)atomic_compare_exchange_strong(&places[i], &covered[i], 0);
    }
    return 0;
}

/* What is final needs no check. If the fingerprint has changed, so may the page have. */
static int read_postgres(slru_store *store, slru_open_file *segment, const slru_wanted *wanted,
                         slru_error *error)
{
    const uint64_t page = wanted->page;
    const _Atomic uint64_t *fingerprint = &store->ledger->fingerprints[page % SLRU_FINGERPRINTS];
    const uint64_t expected = atomic_load(fingerprint);
    int result = read_raw(store, segment, wanted, error);

    if (result < 0 || !is_fingerprint_of(page, expected) ||
        !slru_may_have_changed(store->geometry.kind, wanted->buffer, wanted->bytes))
        return result;

    uint8_t data[SLRU_PAGE_BYTES];
    const slru_wanted whole = {.page = page, .bytes = sizeof data, .buffer = data};
    const bool is_whole = wanted->bytes == sizeof data;

    if (!is_whole && (result = read_raw(store, segment, &whole, error)) < 0)
        return result;
    if (fingerprint_of(page, is_whole ? wanted->buffer : data) == expected ||
        atomic_load(fingerprint) != expected)
        return 0;
    return slru_segment_fail(store, SLRU_FAULT_DROPPED, page, 0, SLRU_PAGE_BYTES,
                             slru_geometry_offset(&store->geometry, page), error);
}

/*
 * A file that ends inside a page is damaged, so the whole page must be there however little of it
 * is wanted. What is known of the file's length saves asking each time.
 */
static int read_raw(const slru_store *store, slru_open_file *segment, const slru_wanted *wanted,
                    slru_error *error)
{
    const uint64_t page_at = slru_geometry_offset(&store->geometry, wanted->page);
    const uint64_t page_end = page_at + SLRU_PAGE_BYTES;
    const bool reads_to_end = wanted->offset + wanted->bytes == SLRU_PAGE_BYTES;
    uint32_t unreadable = 0;

    if (!reads_to_end && segment->length < page_end) {
        const int64_t length = slru_file_length(&segment->file, error);

        if (length < 0)
            return (int)length;
        segment->length = (uint64_t)length;
    }

    const int64_t got = reads_to_end || segment->length >= page_end
                            ? slru_file_salvage(&segment->file, wanted->buffer, wanted->bytes,
                                                page_at + wanted->offset, &unreadable, error)
                            : 0;

    if (got < 0)
        return (int)got;
    if (got != wanted->bytes)
        return slru_segment_fail(store, SLRU_FAULT_CUT_IN_PAGE, wanted->page, 0, SLRU_PAGE_BYTES,
                                 page_at, error);
    if (unreadable != 0 && wanted->bytes == SLRU_PAGE_BYTES)
        unreadable >>= slru_segment_truncated_bytes(store, wanted->page) / SLRU_SECTOR_BYTES;
    return unreadable == 0
               ? 0
               : slru_segment_fail(store, SLRU_FAULT_UNREADABLE, wanted->page, wanted->offset,
                                   wanted->offset + wanted->bytes, page_at + wanted->offset, error);
}

static void encode_raw(const slru_identity *identity, uint64_t page, uint64_t generation,
                       const void *data, uint8_t *stored)
{
    (void)identity;
    (void)page;
    (void)generation;
    memcpy(stored, data, SLRU_PAGE_BYTES);
}

/*
 * Only a log of parents is ever temporary. A parent is an ordinary xid, older than its child by
 * less than 2^31, and most words of statuses are no such number.
 */
static bool cannot_hold_parents(const slru_geometry *geometry, uint64_t page, const uint8_t *stored,
                                size_t bytes)
{
    for (size_t i = 0; i < bytes / sizeof(uint32_t); i++) {
        uint32_t parent;

        memcpy(&parent, stored + i * sizeof parent, sizeof parent);

        const uint32_t distance = (uint32_t)(page * geometry->page_entries + i) - parent;

        if (parent != 0 && (parent < 3 || distance == 0 || distance > INT32_MAX))
            return true;
    }
    return false;
}

/* ---- Checkpoints -------------------------------------------------------------------------- */

/*
 * A crashed process may have created a segment and not synced its name, and nothing would show
 * that, so every checkpoint syncs the directory.
 */
static int checkpoint_postgres(slru_store *store, uint64_t end_page, slru_error *error)
{
    _Atomic uint64_t *fingerprints = store->ledger->fingerprints;
    uint64_t covered[SLRU_FINGERPRINTS];

    for (size_t i = 0; i < SLRU_FINGERPRINTS; i++)
        covered[i] = atomic_load(&fingerprints[i]);

    int result = slru_segments_sync(store, end_page, SLRU_NO_SEGMENT, error);

    for (size_t i = 0; result == 0 && i < SLRU_FINGERPRINTS; i++) {
        if (covered[i] != 0)
            (void)atomic_compare_exchange_strong(&fingerprints[i], &covered[i], 0);
    }
    if (result == 0)
        result = slru_sync_directory(store, error);
    if (result == 0)
        slru_raise(&store->ledger->durable_end, end_page);
    return result;
}

const slru_storage slru_postgres_storage = {
    .check_writable = check_no_server,
    .examine = examine_postgres,
    .start = start_postgres,
    .take_range = take_postgres_range,
    .read = read_postgres,
    .write = write_postgres,
    .encode = encode_raw,
    .is_foreign = cannot_hold_parents,
    .checkpoint = checkpoint_postgres,
    .copies_gaps = true,
};
