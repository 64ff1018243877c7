/* slru-dump advise: the miss ratio that other cache sizes would give, and the sizes to use. */
#include <inttypes.h>

#include "cli/emit.h"
#include "cli/text.h"
#include "dump/chart.h"
#include "dump/reader.h"

#define POINTS_MAX 20 /* every power of two that buffers can be, and two other sizes */
#define BAR_CELLS 32
#define VISIBLE_RATIO 0.001

typedef struct curve_point {
    uint32_t buffers;
    double miss_ratio;         /* with the summary in force */
    double advised_miss_ratio; /* with the advised one */
} curve_point;

typedef struct counsel {
    slru_stats stats;
    slru_advice advice;
    curve_point points[POINTS_MAX];
    size_t point_count;
} counsel;

static uint64_t as_setting(uint64_t size)
{
    return size == 0 ? SLRU_NONE : size;
}

static uint64_t as_size(uint64_t setting)
{
    return setting == SLRU_NONE ? 0 : setting;
}

/* The next power of two, unless the size in force or the advised one comes first. */
static uint32_t size_after(const counsel *result, uint32_t buffers)
{
    const uint32_t marked[] = {result->stats.layout.buffers, result->advice.buffers};
    uint32_t next = SLRU_BUFFERS_MIN;

    while (next <= buffers)
        next *= 2;
    for (size_t i = 0; i < 2; i++) {
        if (marked[i] > buffers && marked[i] < next)
            next = marked[i];
    }
    return next;
}

static int gather(const slru_log *handle, counsel *result)
{
    int outcome = slru_stats_get(handle, &result->stats);

    if (outcome == 0)
        outcome = slru_advise(handle, &result->advice);
    if (outcome < 0)
        return outcome;

    const slru_layout *layout = &result->stats.layout;
    const uint64_t largest = slru_min(
        slru_max(slru_max(layout->buffers, result->advice.buffers) * 4, 256), SLRU_BUFFERS_MAX);

    for (uint32_t buffers = SLRU_BUFFERS_MIN; buffers <= largest && outcome == 0;
         buffers = size_after(result, buffers)) {
        curve_point *point = &result->points[result->point_count++];

        point->buffers = buffers;
        outcome =
            slru_predict(handle, buffers, as_setting(layout->summary_bytes), &point->miss_ratio);
        if (outcome == 0)
            outcome = slru_predict(handle, buffers, result->advice.summary_bytes,
                                   &point->advised_miss_ratio);
    }
    return outcome;
}

/* Whether the advised summary gives a curve that could be told from the present one. */
static bool summary_matters(const counsel *result)
{
    for (size_t i = 0; i < result->point_count; i++) {
        const double gain = result->points[i].miss_ratio - result->points[i].advised_miss_ratio;

        if (gain > VISIBLE_RATIO || gain < -VISIBLE_RATIO)
            return true;
    }
    return false;
}

static void print_curve(const counsel *result, bool advised)
{
    const slru_layout *layout = &result->stats.layout;
    const uint64_t summary =
        advised ? as_size(result->advice.summary_bytes) : layout->summary_bytes;
    const bool shows_advice = advised || !summary_matters(result);
    double worst = 0.01;

    for (size_t i = 0; i < result->point_count; i++) {
        const curve_point *point = &result->points[i];

        worst = point->miss_ratio > worst ? point->miss_ratio : worst;
        worst = point->advised_miss_ratio > worst ? point->advised_miss_ratio : worst;
    }
    printf("\n%sbuffers  lookups that would read a file, with %s%s\n", paint(COLOUR_BOLD),
           summary > 0 ? text_format("a summary of %s", text_bytes(summary).text).text
                       : "no summary",
           paint(COLOUR_OFF));
    for (size_t i = 0; i < result->point_count; i++) {
        const curve_point *point = &result->points[i];
        const double ratio = advised ? point->advised_miss_ratio : point->miss_ratio;
        const bool is_now = point->buffers == layout->buffers && !advised;
        const bool is_best = point->buffers == result->advice.buffers && shows_advice;

        printf("%7" PRIu32 "  ", point->buffers);
        chart_bar(ratio / worst, BAR_CELLS, is_best ? COLOUR_GREEN : COLOUR_BLUE);
        printf(" %5.1f%%%s%s\n", ratio * 100, is_now ? "  <- now" : "",
               is_best ? "  <- advised" : "");
    }
}

static void print_setting(const char *name, uint64_t setting)
{
    printf("    config.%s = %s;\n", name,
           setting == SLRU_NONE ? "SLRU_NONE" : text_format("%" PRIu64, setting).text);
}

/* 100 / sqrt(samples), rounded up: two standard errors of a share of one half, the least sure. */
static uint32_t margin_points(uint32_t samples)
{
    uint32_t points = 1;

    while (points * points * samples < 100 * 100)
        points++;
    return points;
}

static void print_counsel(const char *path, const counsel *result)
{
    const slru_advice *advice = &result->advice;

    printf("%s: estimated from %s, so allow for %" PRIu32 " points either way\n",
           text_safe(path).text, text_amount(advice->samples, "sampled lookup").text,
           margin_points(advice->samples));
    print_curve(result, false);
    if (summary_matters(result))
        print_curve(result, true);
    printf("\nExpect %.1f%% of lookups to read a file, against %.1f%% now, with:\n\n",
           advice->miss_ratio * 100, advice->current_miss_ratio * 100);
    print_setting("buffers", advice->buffers);
    print_setting("pinned_pages", advice->pinned_pages);
    if (result->stats.kind != SLRU_KIND_PAGES)
        print_setting("summary_bytes", advice->summary_bytes);
}

static json_t *sizes_json(uint32_t buffers, uint64_t pinned_pages, uint64_t summary_bytes,
                          double miss_ratio)
{
    return json_pack("{s:i, s:i, s:o, s:f}", "buffers", (int)buffers, "pinned_pages",
                     (int)as_size(pinned_pages), "summary_bytes",
                     emit_number(as_size(summary_bytes)), "miss_ratio", miss_ratio);
}

static void emit_counsel(const char *path, const counsel *result)
{
    const slru_layout *layout = &result->stats.layout;
    const slru_advice *advice = &result->advice;

    emit_begin(json_pack("{s:o, s:i, s:o, s:o}", "path", emit_text(path), "samples",
                         (int)advice->samples, "current",
                         sizes_json(layout->buffers, layout->pinned_pages, layout->summary_bytes,
                                    advice->current_miss_ratio),
                         "advised",
                         sizes_json(advice->buffers, advice->pinned_pages, advice->summary_bytes,
                                    advice->miss_ratio)));
    emit_array_begin("curve");
    for (size_t i = 0; i < result->point_count; i++) {
        const curve_point *point = &result->points[i];

        emit_item(json_pack("{s:i, s:f, s:f}", "buffers", (int)point->buffers, "miss_ratio",
                            point->miss_ratio, "miss_ratio_with_advised_summary",
                            point->advised_miss_ratio));
    }
    emit_array_end();
    emit_end(NULL);
}

tool_status run_advise(const invocation *call)
{
    const char *path = call->operands[0];
    counsel result = {0};
    slru_log *handle;

    if (!attach_to_engine(call, &handle))
        return TOOL_FAILED;

    const int outcome = gather(handle, &result);
    slru_close(handle);
    if (outcome == SLRU_EBUSY) {
        report_failure("too few lookups have been sampled yet: advice needs %u samples, and about "
                       "one lookup in 1,000 is one",
                       SLRU_ADVICE_SAMPLES_MIN);
        return TOOL_FINDINGS;
    }
    if (outcome < 0) {
        report_failure("cannot work out advice: %s", slru_strerror(outcome));
        return TOOL_FAILED;
    }
    (has_option(call, OPTION_JSON) ? emit_counsel : print_counsel)(path, &result);
    return TOOL_OK;
}
