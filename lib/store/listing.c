/* What a directory holds, going by the names in it, and the range that they stand for. */
#include "store/listing.h"

#include <stdio.h>
#include <string.h>

#include "format/control.h"
#include "format/frame.h"
#include "format/receipt.h"

typedef struct collector {
    slru_listing *listing;
    const slru_geometry *geometry;
    size_t capacity;
    bool out_of_memory;
} collector;

static void note_name(void *context, const char *name);
static void add_segment(collector *state, uint64_t number);
static void add_receipts(slru_listing *listing, uint64_t first_page);
static uint64_t segment_after_widest_gap(const slru_listing *listing,
                                         const slru_geometry *geometry);
static void place_listing(slru_listing *listing, const slru_geometry *geometry,
                          const slru_range *range);
static int find_first_page(const slru_directory *directory, const slru_geometry *geometry,
                           uint64_t segment, uint64_t *first_page, slru_error *error);

int slru_listing_take(slru_listing *listing, const slru_directory *directory,
                      const slru_geometry *geometry, slru_error *error)
{
    collector state = {.listing = listing, .geometry = geometry};

    *listing = (slru_listing){0};

    int result = slru_directory_list(directory, note_name, &state, error);

    if (result == 0 && state.out_of_memory)
        result = slru_fail(error, SLRU_ENOMEM, "no memory to list %s", directory->label);
    if (result < 0) {
        slru_listing_free(listing);
        return result;
    }
    if (listing->has_control || listing->has_temporary)
        listing->control_name =
            listing->has_control ? SLRU_CONTROL_NAME : SLRU_CONTROL_TEMPORARY_NAME;
    slru_sort(listing->segments, listing->count);
    if (geometry->wrap_segments != 0 && listing->count > 0)
        slru_listing_rebase(listing, geometry, segment_after_widest_gap(listing, geometry));
    return 0;
}

static void note_name(void *context, const char *name)
{
    collector *state = context;
    slru_listing *listing = state->listing;
    uint64_t number;

    if (slru_geometry_parse(state->geometry, name, &number))
        add_segment(state, number);
    else if (slru_receipts_parse(name, &number))
        add_receipts(listing, number);
    else if (strcmp(name, SLRU_CONTROL_NAME) == 0)
        listing->has_control = true;
    else if (strcmp(name, SLRU_CONTROL_TEMPORARY_NAME) == 0)
        listing->has_temporary = true;
    else if (!slru_is_side_file(name) && strcmp(name, "lost+found") != 0)
        (void)snprintf(listing->stray, sizeof listing->stray, "%s", name);
}

static void add_segment(collector *state, uint64_t number)
{
    slru_listing *listing = state->listing;

    if (listing->count == state->capacity) {
        const size_t capacity = state->capacity * 2 + 64;
        uint64_t *grown = realloc(listing->segments, capacity * sizeof *grown);

        if (grown == NULL) {
            state->out_of_memory = true;
            return;
        }
        listing->segments = grown;
        state->capacity = capacity;
    }
    listing->segments[listing->count++] = number;
}

static void add_receipts(slru_listing *listing, uint64_t first_page)
{
    if (listing->receipt_files++ == 0 || first_page < listing->first_receipt_page)
        listing->first_receipt_page = first_page;
}

bool slru_is_side_file(const char *name)
{
    uint64_t first_page;

    return strcmp(name, SLRU_CONTROL_DRAFT_NAME) == 0 ||
           strcmp(name, SLRU_CONTROL_SPARE_NAME) == 0 || strcmp(name, SLRU_JOURNAL_NAME) == 0 ||
           slru_receipts_parse(name, &first_page);
}

void slru_listing_free(slru_listing *listing)
{
    free(listing->segments);
    listing->segments = NULL;
    listing->count = 0;
}

/* ---- Where names wrap ----------------------------------------------------------------------- */

/*
 * PostgreSQL's file names wrap around with the xids, so the lowest name need not be the oldest
 * segment. Seen as a circle, the names have their widest gap between the newest segment and the
 * oldest. `listing` is sorted by name, and not empty.
 */
static uint64_t segment_after_widest_gap(const slru_listing *listing, const slru_geometry *geometry)
{
    const uint64_t *segments = listing->segments;
    uint64_t found = segments[0];
    uint64_t widest = segments[0] + geometry->wrap_segments - segments[listing->count - 1];

    for (size_t i = 1; i < listing->count; i++) {
        if (segments[i] - segments[i - 1] > widest) {
            widest = segments[i] - segments[i - 1];
            found = segments[i];
        }
    }
    return found;
}

void slru_listing_rebase(slru_listing *listing, const slru_geometry *geometry, uint64_t base)
{
    for (size_t i = 0; i < listing->count; i++)
        listing->segments[i] = slru_geometry_unwrap(geometry, listing->segments[i], base);
    slru_sort(listing->segments, listing->count);
}

int slru_listing_infer_range(const slru_directory *directory, const slru_geometry *geometry,
                             slru_listing *listing, slru_range *range, slru_error *error)
{
    uint64_t page = 0;
    int result = 0;

    place_listing(listing, geometry, range);
    if (range->next == 0) {
        const uint64_t last = listing->segments[listing->count - 1];
        const int64_t length = slru_length_of(directory, SLRU_SEGMENT_NAME(geometry, last), error);

        if (length < 0)
            return (int)length;
        page = last * SLRU_SEGMENT_PAGES +
               slru_min(slru_divide_up((uint64_t)length, geometry->stored_page_bytes),
                        SLRU_SEGMENT_PAGES);
        range->next = slru_max(page * geometry->page_entries, range->oldest);
        range->next = slru_max(range->next, geometry->first_entry);
    }
    if (range->oldest == 0) {
        result = find_first_page(directory, geometry, listing->segments[0], &page, error);
        range->oldest = slru_max(page * geometry->page_entries, geometry->first_entry);
        range->oldest = slru_min(range->oldest, range->next);
    }
    return result;
}

/*
 * A file's name gives its segment only modulo a lap of 2^32 xids, so this uses a known end of the
 * range to tell which lap each file is in. PostgreSQL keeps its live xids within half a lap. So a
 * file that seems further than that before `next` really lies after it. If only `oldest` is known,
 * a file up to a quarter of a lap before it is taken to be awaiting removal, and all others to be
 * newer.
 */
static void place_listing(slru_listing *listing, const slru_geometry *geometry,
                          const slru_range *range)
{
    const uint64_t segment_entries = (uint64_t)geometry->page_entries * SLRU_SEGMENT_PAGES;
    const uint64_t lap = geometry->wrap_segments;
    const uint64_t known = (range->next != 0 ? range->next : range->oldest) / segment_entries;
    const uint64_t behind = range->next != 0 ? lap / 2 + 1 : lap / 4;
    uint64_t base = known - slru_min(known, behind);

    if (range->oldest != 0)
        base = slru_min(base, range->oldest / segment_entries);
    if (range->oldest != 0 || range->next != 0)
        slru_listing_rebase(listing, geometry, base);
}

/*
 * Finds the segment's first page that is not all zeroes, or failing that its last. A log that began
 * in the middle of a segment has a hole before its first page. In segment 0, where a new cluster
 * begins, the first page is always taken.
 */
static int find_first_page(const slru_directory *directory, const slru_geometry *geometry,
                           uint64_t segment, uint64_t *first_page, slru_error *error)
{
    static const uint8_t zeroes[1024]; /* the smallest page that PostgreSQL can be built with */
    const uint64_t segment_bytes = (uint64_t)SLRU_SEGMENT_PAGES * geometry->stored_page_bytes;
    slru_file file;
    int result =
        slru_file_open(&file, directory, SLRU_SEGMENT_NAME(geometry, segment), SLRU_IO_READ, error);

    *first_page = segment * SLRU_SEGMENT_PAGES;
    for (uint64_t at = 0; result == 0 && segment != 0 && at < segment_bytes; at += sizeof zeroes) {
        uint8_t chunk[sizeof zeroes];
        uint32_t unreadable;
        const int64_t bytes = slru_file_salvage(&file, chunk, sizeof chunk, at, &unreadable, error);

        if (bytes <= 0)
            return slru_file_finish(&file, (int)bytes, error);
        *first_page = segment * SLRU_SEGMENT_PAGES + at / geometry->stored_page_bytes;
        if (unreadable != 0 || memcmp(chunk, zeroes, (size_t)bytes) != 0)
            break;
    }
    return slru_file_finish(&file, result, error);
}
