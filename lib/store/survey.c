/* What a directory holds, going by the names in it. */
#include "store/survey.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "os/error.h"
#include "store/control.h"

typedef struct listing {
    slru_survey *survey;
    const slru_shape *shape;
    size_t capacity;
    bool out_of_memory;
} listing;

static void add_segment(listing *state, uint64_t number)
{
    slru_survey *survey = state->survey;

    if (survey->count == state->capacity) {
        const size_t capacity = state->capacity * 2 + 64;
        uint64_t *grown = realloc(survey->segments, capacity * sizeof *grown);

        if (grown == NULL) {
            state->out_of_memory = true;
            return;
        }
        survey->segments = grown;
        state->capacity = capacity;
    }
    survey->segments[survey->count++] = number;
}

static void visit(void *context, const char *name)
{
    listing *state = context;
    slru_survey *survey = state->survey;
    uint64_t number;

    if (slru_shape_parse(state->shape, name, &number))
        add_segment(state, number);
    else if (strcmp(name, SLRU_CONTROL_NAME) == 0)
        survey->has_control = true;
    else if (strcmp(name, SLRU_CONTROL_TEMPORARY_NAME) == 0)
        survey->has_temporary = true;
    else if (strcmp(name, SLRU_CONTROL_DRAFT_NAME) != 0 && strcmp(name, "lost+found") != 0)
        (void)snprintf(survey->stray, sizeof survey->stray, "%s", name);
}

void slru_survey_rebase(slru_survey *survey, const slru_shape *shape, uint64_t base)
{
    for (size_t i = 0; i < survey->count; i++)
        survey->segments[i] = slru_shape_unwrap(shape, survey->segments[i], base);
    slru_sort(survey->segments, survey->count);
}

/* `survey` is sorted by name, and not empty. */
static uint64_t segment_after_widest_gap(const slru_survey *survey, const slru_shape *shape)
{
    const uint64_t *segments = survey->segments;
    uint64_t found = segments[0];
    uint64_t widest = segments[0] + shape->wrap_segments - segments[survey->count - 1];

    for (size_t i = 1; i < survey->count; i++) {
        if (segments[i] - segments[i - 1] > widest) {
            widest = segments[i] - segments[i - 1];
            found = segments[i];
        }
    }
    return found;
}

int slru_survey_take(slru_survey *survey, const slru_directory *directory, const slru_shape *shape,
                     slru_error *error)
{
    listing state = {.survey = survey, .shape = shape};

    *survey = (slru_survey){0};

    int result = slru_directory_list(directory, visit, &state, error);

    if (result == 0 && state.out_of_memory)
        result = slru_fail(error, SLRU_ENOMEM, "no memory to list %s", directory->label);
    if (result < 0) {
        slru_survey_free(survey);
        return result;
    }
    slru_sort(survey->segments, survey->count);
    if (shape->wrap_segments != 0 && survey->count > 0)
        slru_survey_rebase(survey, shape, segment_after_widest_gap(survey, shape));
    return 0;
}

void slru_survey_free(slru_survey *survey)
{
    free(survey->segments);
    survey->segments = NULL;
    survey->count = 0;
}
