/*
 * Predicting the miss ratio at other sizes, from the sampled lookups.
 *
 * The model is a cache that keeps the most wanted pages, which the replacement policy comes close
 * to. There are too few samples to rate each page, so pages of about the same age share a rating,
 * except for those sampled so often that they plainly stand out.
 */
#include "cache/sample.h"

enum {
    BANDS_PER_DOUBLING = 4,
    BANDS = 32 * BANDS_PER_DOUBLING,
    STANDOUT_SAMPLES = 8,
    STANDOUT_FACTOR = 4,
    GROUPS = BANDS + SLRU_SAMPLES / STANDOUT_SAMPLES,
    SUMMARY_STEP_BYTES = 8192
};

#define GOOD_ENOUGH 0.01   /* more misses than the best, as a share of lookups */
#define WORTH_PINNING 0.01 /* of the lookups, for one page */

/* Pages that share a rating, and the sampled lookups that need a buffer to hit them. */
typedef struct group {
    uint32_t pages;
    uint32_t wanted;
} group;

typedef struct model {
    const slru_log *log;
    uint32_t count;
    uint32_t oldest_age;
    slru_sample samples[SLRU_SAMPLES];
    uint32_t group_of[SLRU_SAMPLES];
    uint32_t band_pages[BANDS];
} model;

/* Young ages have a band each; later, each doubling of age has BANDS_PER_DOUBLING. */
static uint32_t band_shift(uint32_t age)
{
    return age < 2 * BANDS_PER_DOUBLING ? 0 : 29 - (uint32_t)__builtin_clz(age);
}

static uint32_t band_of(uint32_t age)
{
    return band_shift(age) * BANDS_PER_DOUBLING + (age >> band_shift(age));
}

static int compare_pages(const void *left, const void *right)
{
    const slru_sample *a = left;
    const slru_sample *b = right;

    return (a->page > b->page) - (a->page < b->page);
}

/* Gives each page that stands out from its band a group of its own. */
static void assign_groups(model *self, const uint32_t *band_samples)
{
    uint32_t next_group = BANDS;

    qsort(self->samples, self->count, sizeof self->samples[0], compare_pages);
    for (uint32_t first = 0, end = 0; first < self->count; first = end) {
        const uint32_t band = band_of(self->samples[first].age);

        while (end < self->count && self->samples[end].page == self->samples[first].page)
            end++;

        const bool stands_out =
            end - first >= STANDOUT_SAMPLES && (uint64_t)(end - first) * self->band_pages[band] >=
                                                   (uint64_t)STANDOUT_FACTOR * band_samples[band];

        for (uint32_t i = first; i < end; i++)
            self->group_of[i] = stands_out ? next_group : band_of(self->samples[i].age);
        next_group += stands_out;
    }
}

static int build_model(const slru_log *log, const void *output, model **built)
{
    uint32_t band_samples[BANDS] = {0};

    if (log == NULL || output == NULL)
        return SLRU_EINVAL;
    if (slru_log_is_stale(log))
        return SLRU_ESTALE;

    model *self = calloc(1, sizeof *self);

    if (self == NULL)
        return SLRU_ENOMEM;
    self->log = log;
    self->count = slru_samples_copy(&log->view.region->tallies, self->samples);
    if (self->count < SLRU_ADVICE_SAMPLES_MIN) {
        free(self);
        return SLRU_EBUSY;
    }
    for (uint32_t i = 0; i < self->count; i++)
        self->oldest_age = (uint32_t)slru_max(self->oldest_age, self->samples[i].age);
    for (uint32_t i = 0; i < self->count; i++) {
        const uint32_t age = self->samples[i].age;
        const uint32_t width = UINT32_C(1) << band_shift(age);

        band_samples[band_of(age)]++;
        self->band_pages[band_of(age)] =
            (uint32_t)slru_min(width, self->oldest_age + 1 - age / width * width);
    }
    assign_groups(self, band_samples);
    *built = self;
    return 0;
}

/* The most wanted per page first. */
static int compare_groups(const void *left, const void *right)
{
    const group *a = left;
    const group *b = right;
    const uint64_t a_rating = (uint64_t)a->wanted * b->pages;
    const uint64_t b_rating = (uint64_t)b->wanted * a->pages;

    return (a_rating < b_rating) - (a_rating > b_rating);
}

static double predict(const model *self, const slru_layout *layout)
{
    const uint64_t covered = slru_summary_pages(layout->summary_bytes, layout->banks);
    uint64_t buffers = layout->buffers - layout->pinned_pages;
    group groups[GROUPS];
    double misses = 0;

    for (uint32_t i = 0; i < GROUPS; i++)
        groups[i] = (group){.pages = i < BANDS ? (uint32_t)slru_max(self->band_pages[i], 1) : 1};
    for (uint32_t i = 0; i < self->count; i++) {
        const slru_sample *sample = &self->samples[i];

        if (sample->age >= layout->pinned_pages && !(sample->summarisable && sample->age < covered))
            groups[self->group_of[i]].wanted++;
    }
    qsort(groups, GROUPS, sizeof groups[0], compare_groups);
    for (uint32_t i = 0; i < GROUPS && groups[i].wanted > 0; i++) {
        const uint64_t cached = slru_min(groups[i].pages, buffers);

        misses += groups[i].wanted * (1 - (double)cached / groups[i].pages);
        buffers -= cached;
    }
    return misses / self->count;
}

static int plan(const slru_log *log, uint32_t buffers, uint64_t summary_bytes,
                uint32_t pinned_pages, slru_layout *layout)
{
    slru_config config = SLRU_CONFIG_INIT;

    config.kind = log->config.kind;
    config.buffers = buffers;
    config.summary_bytes = summary_bytes;
    config.pinned_pages = pinned_pages;
    return slru_plan(&config, layout, NULL);
}

int slru_predict(const slru_log *log, uint32_t buffers, uint64_t summary_bytes, double *miss_ratio)
{
    slru_layout layout;
    model *self = NULL;
    int result = log == NULL ? SLRU_EINVAL : plan(log, buffers, summary_bytes, 0, &layout);

    if (result == 0)
        result = build_model(log, miss_ratio, &self);
    if (result == 0)
        *miss_ratio = predict(self, &layout);
    free(self);
    return result;
}

/* The run of newest pages that are each wanted often, and always the page that takes the changes.
 */
static uint32_t pages_worth_pinning(const model *self)
{
    uint32_t pages = 1;

    for (;; pages++) {
        uint32_t wanted = 0;

        for (uint32_t i = 0; i < self->count; i++)
            wanted += self->samples[i].age == pages;
        if (wanted < WORTH_PINNING * self->count)
            return pages;
    }
}

/* Tries every size, in doublings, and returns the smallest layout that misses at most `goal`. */
static slru_layout smallest_within(const model *self, double goal, double *lowest)
{
    const uint64_t whole_history = ((uint64_t)self->oldest_age + 1) * SLRU_SUMMARY_PAGE_BYTES;
    const uint32_t pins = pages_worth_pinning(self);
    slru_layout best = {.bytes = UINT64_MAX};

    *lowest = 1;
    for (uint32_t buffers = SLRU_BUFFERS_MIN; buffers <= SLRU_BUFFERS_MAX; buffers *= 2) {
        for (uint64_t summary = 0; summary / 2 < whole_history + SUMMARY_STEP_BYTES;
             summary = slru_max(summary * 2, SUMMARY_STEP_BYTES)) {
            slru_layout layout;

            if (plan(self->log, buffers, summary == 0 ? SLRU_NONE : summary,
                     (uint32_t)slru_min(pins, buffers / 4), &layout) < 0)
                break;

            const double ratio = predict(self, &layout);

            *lowest = ratio < *lowest ? ratio : *lowest;
            if (ratio <= goal && layout.bytes < best.bytes)
                best = layout;
        }
    }
    return best;
}

int slru_advise(const slru_log *log, slru_advice *advice)
{
    model *self = NULL;
    double lowest;
    const int result = build_model(log, advice, &self);

    if (result < 0)
        return result;
    (void)smallest_within(self, 0, &lowest);

    const slru_layout layout = smallest_within(self, lowest + GOOD_ENOUGH, &lowest);

    *advice =
        (slru_advice){.samples = self->count,
                      .buffers = layout.buffers,
                      .summary_bytes = layout.summary_bytes != 0 ? layout.summary_bytes : SLRU_NONE,
                      .pinned_pages = layout.pinned_pages,
                      .miss_ratio = predict(self, &layout),
                      .current_miss_ratio = predict(self, &log->view.layout)};
    free(self);
    return 0;
}
