/* File names: a listing yields the segments whose names printf would have made, and no others. */
#include "fuzz/fuzz.h"
#include "store/survey.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* Names, each ended by a zero byte. */
typedef struct listing {
    char names[1024];
    size_t bytes;
} listing;

static int list(void *context, int directory, void (*visit)(void *state, const char *name),
                void *state)
{
    (void)directory;
    const listing *self = context;
    for (size_t at = 0; at < self->bytes; at += strlen(self->names + at) + 1)
        visit(state, self->names + at);
    return 0;
}

static bool names_segment(const slru_shape *shape, const char *name, uint64_t *number)
{
    char printed[SLRU_NAME_BYTES];
    *number = strtoull(name, NULL, 16);
    snprintf(printed, sizeof printed,
             shape->format == SLRU_FORMAT_NATIVE ? "%016" PRIX64 ".slru" : "%04" PRIX64, *number);
    const uint64_t last_entry =
        shape->format == SLRU_FORMAT_NATIVE ? shape->last_entry : UINT32_MAX;
    return strcmp(name, printed) == 0 &&
           *number <= last_entry / shape->page_entries / SLRU_SEGMENT_PAGES;
}

typedef struct tally {
    const slru_shape *shape;
    const slru_survey *survey;
    size_t segments;
} tally;

static void check_name(void *state, const char *name)
{
    tally *self = state;
    uint64_t wanted;
    uint64_t number;
    const bool is_segment = names_segment(self->shape, name, &wanted);
    require(slru_shape_parse(self->shape, name, &number) == is_segment);
    if (!is_segment)
        return;
    require(number == wanted);
    self->segments++;

    char surveyed[SLRU_NAME_BYTES] = "";
    for (size_t i = 0; strcmp(surveyed, name) != 0; i++) {
        require(i < self->survey->count);
        slru_shape_name(self->shape, self->survey->segments[i], surveyed);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    fuzz_input input = {data, bytes};
    const slru_format format = (slru_format)take_below(&input, 2);
    const slru_kind kind = (slru_kind)take_below(&input, format == SLRU_FORMAT_NATIVE ? 3 : 2);
    const slru_shape shape = slru_shape_of(format, kind);
    listing files = {.bytes = (size_t)slru_min(input.bytes, sizeof files.names - 1)};
    take_bytes(&input, files.names, files.bytes);

    const slru_directory directory = {.io = {.context = &files, .list = list}};
    slru_survey survey;
    require(slru_survey_take(&survey, &directory, &shape, NULL) == SLRU_OK);
    tally seen = {&shape, &survey, 0};
    list(&files, -1, check_name, &seen);
    require(seen.segments == survey.count);
    for (size_t i = 1; i < survey.count; i++) {
        require(survey.segments[i - 1] <= survey.segments[i]);
        require(shape.wrap_segments == 0 ||
                survey.segments[i] - survey.segments[0] < shape.wrap_segments);
    }
    slru_survey_free(&survey);
    return 0;
}
