/* File names: a directory_names yields the segments whose names printf would have made, and no
 * others. */
#include "fuzz/fuzz.h"
#include "store/listing.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* Names, each ended by a zero byte. */
typedef struct directory_names {
    char names[1024];
    size_t bytes;
} directory_names;

static int list(void *context, int directory, void (*visit)(void *state, const char *name),
                void *state)
{
    (void)directory;
    const directory_names *self = context;
    for (size_t at = 0; at < self->bytes; at += strlen(self->names + at) + 1)
        visit(state, self->names + at);
    return 0;
}

static bool names_segment(const slru_geometry *geometry, const char *name, uint64_t *number)
{
    char printed[SLRU_NAME_BYTES];
    *number = strtoull(name, NULL, 16);
    snprintf(printed, sizeof printed,
             geometry->format == SLRU_FORMAT_NATIVE ? "%016" PRIX64 ".slru" : "%04" PRIX64,
             *number);
    const uint64_t last_entry =
        geometry->format == SLRU_FORMAT_NATIVE ? geometry->last_entry : UINT32_MAX;
    return strcmp(name, printed) == 0 &&
           *number <= last_entry / geometry->page_entries / SLRU_SEGMENT_PAGES;
}

typedef struct tally {
    const slru_geometry *geometry;
    const slru_listing *listing;
    size_t segments;
} tally;

static void check_name(void *state, const char *name)
{
    tally *self = state;
    uint64_t wanted;
    uint64_t number;
    const bool is_segment = names_segment(self->geometry, name, &wanted);
    require(slru_geometry_parse(self->geometry, name, &number) == is_segment);
    if (!is_segment)
        return;
    require(number == wanted);
    self->segments++;

    char listed[SLRU_NAME_BYTES] = "";
    for (size_t i = 0; strcmp(listed, name) != 0; i++) {
        require(i < self->listing->count);
        slru_geometry_name(self->geometry, self->listing->segments[i], listed);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    fuzz_input input = {data, bytes};
    const slru_format format = (slru_format)take_below(&input, 2);
    const slru_kind kind = (slru_kind)take_below(&input, format == SLRU_FORMAT_NATIVE ? 3 : 2);
    const slru_geometry geometry = slru_geometry_of(format, kind);
    directory_names files = {.bytes = (size_t)slru_min(input.bytes, sizeof files.names - 1)};
    take_bytes(&input, files.names, files.bytes);

    const slru_directory directory = {.io = {.context = &files, .list = list}};
    slru_listing listing;
    require(slru_listing_take(&listing, &directory, &geometry, NULL) == SLRU_OK);
    tally seen = {&geometry, &listing, 0};
    list(&files, -1, check_name, &seen);
    require(seen.segments == listing.count);
    for (size_t i = 1; i < listing.count; i++) {
        require(listing.segments[i - 1] <= listing.segments[i]);
        require(geometry.wrap_segments == 0 ||
                listing.segments[i] - listing.segments[0] < geometry.wrap_segments);
    }
    slru_listing_free(&listing);
    return 0;
}
