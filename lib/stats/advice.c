/*
 * Predicting the miss ratio at other sizes, from the sampled lookups.
 *
 * The model follows the two policies, of the buffers and of the summary: room goes to the newest
 * pages, and to older ones only where those are plainly wanted more. There are too few samples to
 * rate each page. So pages of about the same age, a band, are rated together as a group, and only a
 * page with far more samples than the rest of its band is a group of its own.
 *
 * What a page would take in the summary is measured on those pages of its group that are in memory.
 */
#include "cache/plan.h"
#include "cache/sample.h"
#include "cache/summary.h"

enum {
    BANDS_PER_DOUBLING = 4,
    BANDS = 32 * BANDS_PER_DOUBLING,
    STANDOUT_SAMPLES = 8,
    STANDOUT_FACTOR = 4,
    GROUPS = BANDS + SLRU_SAMPLES / STANDOUT_SAMPLES,
    USUAL_DIGEST_BYTES = 96,
    SUMMARY_STEP_BYTES = 4096,
    SIZES_PER_DOUBLING = 16,
    BUSY_BUFFERS_MAX = 32
};

#define GOOD_ENOUGH 0.01   /* more misses than the best, as a share of lookups */
#define WORTH_PINNING 0.01 /* of the lookups, for one page */

typedef struct group {
    uint32_t index; /* its band, or for a single page a number from BANDS up */
    uint32_t pages;
    uint32_t samples;
    double rating;        /* samples a page, as the policy would see it */
    double summary_bytes; /* for each of its pages */
} group;

typedef struct model {
    const slru_log *log;
    uint32_t count;
    uint32_t oldest_age;
    double summary_bytes; /* for all the groups together */
    slru_sample samples[SLRU_SAMPLES];
    uint32_t group_of[SLRU_SAMPLES];
    group groups[GROUPS]; /* by index while it is built, and then the best rated first */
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

static void form_bands(model *self)
{
    for (uint32_t i = 0; i < self->count; i++) {
        self->oldest_age = (uint32_t)slru_max(self->oldest_age, self->samples[i].age);
        self->groups[band_of(self->samples[i].age)].samples++;
    }
    for (uint32_t age = 0; age <= self->oldest_age; age += UINT32_C(1) << band_shift(age))
        self->groups[band_of(age)].pages =
            (uint32_t)slru_min(UINT32_C(1) << band_shift(age), self->oldest_age + 1 - age);
}

static bool stands_out(uint32_t samples, double pages, double usual_rating)
{
    return samples >= STANDOUT_SAMPLES && samples / pages >= (double)STANDOUT_FACTOR * usual_rating;
}

/* Moves each page that stands out from its band into a group of its own. */
static void single_out_pages(model *self)
{
    uint32_t next = BANDS;

    qsort(self->samples, self->count, sizeof self->samples[0], compare_pages);
    for (uint32_t first = 0, end = 0; first < self->count; first = end) {
        const group *band = &self->groups[band_of(self->samples[first].age)];

        while (end < self->count && self->samples[end].page == self->samples[first].page)
            end++;

        const bool single = stands_out(end - first, 1, (double)band->samples / band->pages);

        for (uint32_t i = first; i < end; i++)
            self->group_of[i] = single ? next : band_of(self->samples[i].age);
        if (single)
            self->groups[next++] = (group){.pages = 1, .rating = end - first};
    }
    for (uint32_t i = 0; i < self->count; i++)
        self->groups[band_of(self->samples[i].age)].samples -= self->group_of[i] >= BANDS;
}

/*
 * Chance often gives a band more samples a page than a younger one, but the policies would still
 * prefer the younger. So a band is rated no higher than those, unless it stands out from them.
 */
static void rate_bands(model *self)
{
    double ceiling = self->count;
    double younger_samples = 0;
    double younger_pages = 0;

    for (group *band = self->groups; band < self->groups + BANDS && band->pages > 0; band++) {
        const double own = (double)band->samples / band->pages;
        const bool exempt = younger_pages > 0 &&
                            stands_out(band->samples, band->pages, younger_samples / younger_pages);

        if (!exempt && own < ceiling)
            ceiling = own;
        band->rating = exempt ? own : ceiling;
        younger_samples += band->samples;
        younger_pages += band->pages;
    }
}

/* The full number of a sampled page, which has only the low bits of it. */
static uint64_t page_of_sample(const slru_parts *parts, const slru_sample *sample)
{
    const uint64_t newest = atomic_load(&parts->region->ledger.end_page) - 1;

    return newest - (uint32_t)((uint32_t)newest - sample->page);
}

/*
 * A group with no sampled page in memory is taken to be like the average of the others. The newest
 * page is left out, since it is not full yet. The samples are in the order of their pages.
 */
static void measure_groups(model *self)
{
    const slru_log *log = self->log;
    uint32_t measured[GROUPS] = {0};
    double all_bytes = 0;
    uint32_t all_measured = 0;

    for (uint32_t i = 0; i < self->count; i++) {
        const slru_sample *sample = &self->samples[i];

        if (sample->age == 0 || (i > 0 && sample->page == sample[-1].page))
            continue;

        const uint32_t bytes = slru_summary_bytes_for(log, page_of_sample(&log->parts, sample));

        self->groups[self->group_of[i]].summary_bytes += bytes;
        measured[self->group_of[i]] += bytes != 0;
        all_bytes += bytes;
        all_measured += bytes != 0;
    }

    const double usual = all_measured > 0 ? all_bytes / all_measured : USUAL_DIGEST_BYTES;

    for (uint32_t i = 0; i < GROUPS; i++) {
        group *next = &self->groups[i];

        next->summary_bytes = measured[i] > 0 ? next->summary_bytes / measured[i] : usual;
        self->summary_bytes += next->pages * (next->summary_bytes + USUAL_DIGEST_BYTES);
    }
}

static int compare_groups(const void *left, const void *right)
{
    const group *a = left;
    const group *b = right;
    const int by_rating = (a->rating < b->rating) - (a->rating > b->rating);

    return by_rating != 0 ? by_rating : (a->index > b->index) - (a->index < b->index);
}

static int build_model(const slru_log *log, const void *output, model **built)
{
    if (log == NULL || output == NULL)
        return SLRU_EINVAL;
    if (slru_log_is_stale(log))
        return SLRU_ESTALE;

    model *self = calloc(1, sizeof *self);

    if (self == NULL)
        return SLRU_ENOMEM;
    self->log = log;
    self->count = slru_samples_copy(&log->parts.region->tallies, self->samples);
    if (self->count < SLRU_ADVICE_SAMPLES_MIN) {
        free(self);
        return SLRU_EBUSY;
    }
    form_bands(self);
    single_out_pages(self);
    rate_bands(self);
    measure_groups(self);
    for (uint32_t i = 0; i < GROUPS; i++)
        self->groups[i].index = i;
    qsort(self->groups, GROUPS, sizeof self->groups[0], compare_groups);
    *built = self;
    return 0;
}

/* The room that a layout has left, as it is handed out to the groups. */
typedef struct room_left {
    double buffers;
    double ring_bytes;
    double entries;
} room_left;

static double least(double a, double b)
{
    return a < b ? a : b;
}

/* Gives a group what room it can use, and returns how many of its samples still miss. */
static double serve(const group *served, uint32_t samples, room_left *room)
{
    const double pages = served->pages;
    const double summarised =
        served->summary_bytes > SLRU_DIGEST_WORDS_MAX * sizeof(uint64_t)
            ? 0
            : least(pages, least(room->entries, room->ring_bytes / served->summary_bytes));
    const double cached = least(pages - summarised, room->buffers);

    room->entries -= summarised;
    room->ring_bytes -= summarised * served->summary_bytes;
    room->buffers -= cached;
    return samples * (1 - (summarised + cached) / pages);
}

static double predict(const model *self, const slru_layout *layout)
{
    room_left room = {.buffers = layout->buffers - layout->pinned_pages,
                      .ring_bytes = (double)slru_summary_capacity(layout->summary_bytes) * 8,
                      .entries = (double)slru_summary_entries(layout->summary_bytes)};
    uint32_t unpinned[GROUPS] = {0};
    double misses = 0;

    for (uint32_t i = 0; i < self->count; i++)
        unpinned[self->group_of[i]] += self->samples[i].age >= layout->pinned_pages;
    for (const group *next = self->groups; next < self->groups + GROUPS; next++) {
        if (unpinned[next->index] > 0)
            misses += serve(next, unpinned[next->index], &room);
    }
    return misses / self->count;
}

/* An engine that has chosen its number of banks is taken to keep it. */
static int plan(const slru_log *log, uint32_t buffers, uint64_t summary_bytes,
                uint32_t pinned_pages, slru_layout *layout)
{
    const slru_layout *present = &log->parts.layout;
    slru_config config = SLRU_CONFIG_INIT;

    config.kind = log->config.kind;
    config.buffers = buffers;
    config.banks = present->banks != slru_default_banks(present->buffers) ? present->banks : 0;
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

/* The newest page, which takes the changes, and those before it that are each wanted often. */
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

static uint32_t common_divisor(uint32_t a, uint32_t b)
{
    while (b != 0) {
        const uint32_t rest = a % b;

        a = b;
        b = rest;
    }
    return a;
}

/*
 * Whether the reservations that the log has seen would be granted in that layout. Each of its banks
 * gets pages from some of the present ones, which could all be at their worst at once. A bank keeps
 * a slot besides those that are pinned or reserved (I14).
 */
static bool has_room_for_reservations(const slru_parts *parts, const slru_layout *layout)
{
    const uint32_t merged =
        parts->layout.banks / common_divisor(parts->layout.banks, layout->banks);
    const uint64_t reserved = merged * atomic_load(&parts->region->tallies.most_reserved);

    return slru_divide_up(layout->pinned_pages, layout->banks) + reserved <
           layout->buffers / layout->banks;
}

/* The sizes to try are `unit` apart, and later a fraction of a power of two. */
static uint64_t next_size(uint64_t size, uint64_t unit)
{
    const uint64_t power = UINT64_C(1) << (63 - __builtin_clzll(size | 1));

    return size + slru_max(power / SIZES_PER_DOUBLING, unit);
}

/* A search for the smallest layout that misses at most `goal`. */
typedef struct size_search {
    double goal;
    slru_layout best;
} size_search;

static void try_summaries(const model *self, uint32_t buffers, uint32_t pins, size_search *found)
{
    const uint64_t ample = 2 * (uint64_t)self->summary_bytes + SUMMARY_STEP_BYTES;

    for (uint64_t bytes = 0; bytes <= ample; bytes = next_size(bytes, SUMMARY_STEP_BYTES)) {
        slru_layout layout;

        if (plan(self->log, buffers, bytes == 0 ? SLRU_NONE : bytes, pins, &layout) < 0 ||
            layout.bytes >= found->best.bytes || (bytes != 0 && layout.summary_bytes == 0) ||
            !has_room_for_reservations(&self->log->parts, &layout))
            return;
        if (predict(self, &layout) <= found->goal)
            found->best = layout;
    }
}

/*
 * The summary could answer for the busy newest pages too, but they get buffers, which are quicker
 * and which their late commits need. If only the present sizes suit the reservations, they stay.
 */
static slru_layout smallest_good_layout(const model *self)
{
    const slru_layout *present = &self->log->parts.layout;
    const uint32_t pins = pages_worth_pinning(self);
    const slru_layout largest = {
        .buffers = SLRU_BUFFERS_MAX,
        .summary_bytes = self->log->parts.kind->encode != NULL ? SLRU_SUMMARY_BYTES_MAX : 0};
    size_search found = {.goal = predict(self, &largest) + GOOD_ENOUGH, .best.bytes = UINT64_MAX};

    for (uint32_t buffers = (uint32_t)slru_max(SLRU_BUFFERS_MIN, slru_min(pins, BUSY_BUFFERS_MAX));
         buffers <= SLRU_BUFFERS_MAX; buffers = (uint32_t)next_size(buffers, 1))
        try_summaries(self, buffers, (uint32_t)slru_min(pins, buffers / 4), &found);
    return found.best.bytes != UINT64_MAX ? found.best : *present;
}

int slru_advise(const slru_log *log, slru_advice *advice)
{
    model *self = NULL;
    const int result = build_model(log, advice, &self);

    if (result < 0)
        return result;

    const slru_layout layout = smallest_good_layout(self);

    *advice =
        (slru_advice){.samples = self->count,
                      .buffers = layout.buffers,
                      .summary_bytes = layout.summary_bytes != 0 ? layout.summary_bytes : SLRU_NONE,
                      .pinned_pages = layout.pinned_pages != 0 ? layout.pinned_pages : SLRU_NONE,
                      .miss_ratio = predict(self, &layout),
                      .current_miss_ratio = predict(self, &log->parts.layout)};
    free(self);
    return 0;
}
