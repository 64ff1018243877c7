/* Plays matches, remembers them, and turns their results into columns. */
#include "match.h"

#include <math.h>
#include <string.h>

#include "draw.h"
#include "scenarios.h"

#define MATCHES_MAX 128

static struct match played[MATCHES_MAX];
static size_t played_count;

static struct table *losses; /* open once the two have been compared */
static bool lost;

struct match usual_match(enum workload workload, uint32_t processes)
{
    return (struct match){.workload = workload,
                          .processes = processes,
                          .abort_percent = ABORT_PERCENT,
                          .postgres_buffers = POSTGRES_BUFFERS};
}

double ratio_of(const struct match *match)
{
    return match->results[CONTESTANT_LIBSLRU].mops / match->results[CONTESTANT_POSTGRES].mops;
}

double flat_ratio_of(const struct match *match)
{
    return match->results[CONTESTANT_LIBSLRU].mops / match->results[CONTESTANT_FLAT].mops;
}

double large_ratio_of(const struct match *match)
{
    return match->results[SIDE_LARGE].mops / match->results[CONTESTANT_POSTGRES].mops;
}

void add_conditions(struct table *table, const struct match *match)
{
    table_text(table, "workload", "Workload", workload_names[match->workload]);
    table_count(table, "processes", "Processes", match->processes);
    table_number(table, "abort_percent", "Aborts %", match->abort_percent);
}

void add_buffers(struct table *table, const struct match *match)
{
    table_number(table, "libslru_buffers", "libslru buffers",
                 match->results[CONTESTANT_LIBSLRU].buffers);
    table_number(table, "postgres_buffers", "PostgreSQL buffers",
                 match->results[CONTESTANT_POSTGRES].buffers);
}

void add_speeds(struct table *table, const struct match *match)
{
    table_number(table, "libslru_mops", "libslru Mops/s", match->results[CONTESTANT_LIBSLRU].mops);
    table_number(table, "postgres_mops", "PostgreSQL Mops/s",
                 match->results[CONTESTANT_POSTGRES].mops);
    if (match->with_flat)
        table_number(table, "flat_mops", "Flat Mops/s", match->results[CONTESTANT_FLAT].mops);
    table_number(table, "ratio", "Ratio", ratio_of(match));
}

void add_misses(struct table *table, const struct match *match)
{
    table_number(table, "libslru_miss_percent", "libslru miss %",
                 match->results[CONTESTANT_LIBSLRU].miss_percent);
    table_number(table, "postgres_miss_percent", "PostgreSQL miss %",
                 match->results[CONTESTANT_POSTGRES].miss_percent);
}

void add_target(struct table *table, const struct match *match, double ratio, double target)
{
    const bool sized = match->results[CONTESTANT_POSTGRES].buffers >= match->postgres_buffers;

    table_number(table, "target", "Target", target);
    table_verdict(table, sized ? ratio - target : NAN);
}

void add_details(struct table *table, const struct match *match)
{
    for (size_t contestant = 0; contestant < CONTESTANT_COUNT; contestant++) {
        const struct result *result = &match->results[contestant];

        if (isnan(result->mops))
            continue;
        add_conditions(table, match);
        table_text(table, "contestant", "Contestant", contestant_names[contestant]);
        table_number(table, "mops", "Mops/s", result->mops);
        table_number(table, "slowest_mops", "Slowest", result->slowest_mops);
        table_number(table, "fastest_mops", "Fastest", result->fastest_mops);
        table_number(table, "cpu_ns", "CPU ns/op", result->cpu_ns);
        table_number(table, "p50_ns", "p50 ns", result->p50_ns);
        table_number(table, "p99_ns", "p99 ns", result->p99_ns);
        table_number(table, "p999_ns", "p99.9 ns", result->p999_ns);
        table_number(table, "miss_percent", "Miss %", result->miss_percent);
        table_number(table, "memory_kib", "KiB", result->memory_kib);
        table_end_row(table);
    }
}

/* The rows of parents differ in other columns, and all are in one table anyway. */
static void note_loss(const struct match *match)
{
    if (isnan(ratio_of(match)) || match->workload == WORKLOAD_PARENTS)
        return;
    if (!losses)
        losses = table_open("losses", "Rows in which PostgreSQL was faster");
    if (ratio_of(match) >= 1)
        return;

    struct match without_flat = *match;
    without_flat.with_flat = false;
    add_conditions(losses, match);
    add_buffers(losses, match);
    add_speeds(losses, &without_flat);
    table_end_row(losses);
    lost = true;
}

void report_losses(void)
{
    if (!losses)
        return;
    if (!lost) {
        static const struct match none = {
            .results = {[CONTESTANT_LIBSLRU] = {.mops = NAN, .buffers = NAN},
                        [CONTESTANT_POSTGRES] = {.mops = NAN, .buffers = NAN}}};

        table_text(losses, "workload", "Workload", "none");
        table_number(losses, "processes", "Processes", NAN);
        table_number(losses, "abort_percent", "Aborts %", NAN);
        add_buffers(losses, &none);
        add_speeds(losses, &none);
        table_end_row(losses);
    }
    table_close(losses);
}

static enum contestant contestant_of(size_t side)
{
    return side == SIDE_LARGE ? CONTESTANT_LIBSLRU : (enum contestant)side;
}

static bool takes_part(const struct match *match, size_t side)
{
    if (!selected(&options.contestants, contestant_of(side)))
        return false;
    if (match->workload == WORKLOAD_WRITES)
        return side == CONTESTANT_LIBSLRU;
    if (side == SIDE_LARGE)
        return match->with_large;
    return side != CONTESTANT_FLAT || match->with_flat;
}

static struct setup setup_of(const struct match *match, size_t side)
{
    struct setup setup = {.contestant = contestant_of(side),
                          .workload = match->workload,
                          .processes = match->processes,
                          .history = history_of(options.history_xids, match->abort_percent),
                          .config = match->config,
                          .writer = match->writer && side == CONTESTANT_LIBSLRU};

    setup.history.bursts = match->workload == WORKLOAD_BURSTS;
    setup.history.parent_xids = match->parent_xids;
    setup.history.child_percent = match->child_percent;
    if (side == CONTESTANT_POSTGRES)
        setup.config.buffers = match->postgres_buffers;
    if (side == SIDE_LARGE)
        setup.config.shared_buffers = LARGE_SHARED_BUFFERS;
    return setup;
}

/* Whether `earlier` has measured everything that `match` asks for. */
static bool covers(const struct match *earlier, const struct match *match)
{
    return earlier->workload == match->workload && earlier->processes == match->processes &&
           earlier->abort_percent == match->abort_percent &&
           earlier->postgres_buffers == match->postgres_buffers &&
           earlier->config.buffers == match->config.buffers &&
           earlier->with_flat >= match->with_flat && earlier->with_large >= match->with_large;
}

bool play_afresh(struct match *match)
{
    struct setup setups[SIDES];
    struct result results[SIDES];
    size_t count = 0;

    for (size_t side = 0; side < SIDES; side++)
        if (takes_part(match, side))
            setups[count++] = setup_of(match, side);
    if (count == 0 || !row_selected(match->workload, match->processes))
        return false;
    contest(setups, count, results);

    const struct result absent = {
        .mops = NAN, .miss_percent = NAN, .buffers = NAN, .memory_kib = NAN};
    for (size_t side = 0, next = 0; side < SIDES; side++)
        match->results[side] = takes_part(match, side) ? results[next++] : absent;
    note_loss(match);
    return true;
}

bool play(struct match *match)
{
    for (size_t i = 0; i < played_count; i++) {
        if (covers(&played[i], match)) {
            memcpy(match->results, played[i].results, sizeof match->results);
            return true;
        }
    }
    if (!play_afresh(match))
        return false;
    if (played_count < MATCHES_MAX)
        played[played_count++] = *match;
    return true;
}
