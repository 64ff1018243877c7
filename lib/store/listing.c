/* What a directory holds, going by the names in it. */
#include "store/listing.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "format/control.h"
#include "format/frame.h"
#include "format/receipt.h"
#include "os/error.h"

typedef struct collector {
    slru_listing *listing;
    const slru_geometry *geometry;
    size_t capacity;
    bool out_of_memory;
} collector;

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

void slru_listing_rebase(slru_listing *listing, const slru_geometry *geometry, uint64_t base)
{
    for (size_t i = 0; i < listing->count; i++)
        listing->segments[i] = slru_geometry_unwrap(geometry, listing->segments[i], base);
    slru_sort(listing->segments, listing->count);
}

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
    slru_sort(listing->segments, listing->count);
    if (geometry->wrap_segments != 0 && listing->count > 0)
        slru_listing_rebase(listing, geometry, segment_after_widest_gap(listing, geometry));
    return 0;
}

const char *slru_listing_control_name(const slru_listing *listing)
{
    if (listing->has_control)
        return SLRU_CONTROL_NAME;
    return listing->has_temporary ? SLRU_CONTROL_TEMPORARY_NAME : NULL;
}

void slru_listing_free(slru_listing *listing)
{
    free(listing->segments);
    listing->segments = NULL;
    listing->count = 0;
}
