/*
 * The scenarios that set libslru against PostgreSQL and the flat array. Each row of theirs is a
 * match, in which the contestants run one workload by turns.
 */
#include <math.h>
#include <string.h>

#include "draw.h"
#include "entrant.h"
#include "table.h"

/* ---- Matches ------------------------------------------------------------------------------- */

#define DEFAULT_BUFFERS 32
#define CHILD_PERCENT 10

/* The sides of a match are the contestants, and libslru again with LARGE_SHARED_BUFFERS. */
enum {
    SIDE_LARGE = CONTESTANT_COUNT,
    SIDES
};

struct match {
    enum workload workload;
    uint32_t processes;
    double abort_percent;
    uint32_t parent_xids; /* these two are for the workload `parents` */
    uint32_t child_percent;
    uint32_t postgres_buffers;
    slru_config config;
    bool with_flat;
    bool with_large;
    struct result results[SIDES];
};

#define MATCHES_MAX 128

static struct match played[MATCHES_MAX];
static size_t played_count;

static struct table *losses; /* open once the two have been compared */
static bool lost;

/* libslru at its defaults against PostgreSQL with the most buffers that it chooses by itself. */
static struct match usual_match(enum workload workload, uint32_t processes)
{
    return (struct match){.workload = workload,
                          .processes = processes,
                          .abort_percent = ABORT_PERCENT,
                          .postgres_buffers = POSTGRES_BUFFERS};
}

/* libslru's throughput over PostgreSQL's. */
static double ratio_of(const struct match *match)
{
    return match->results[CONTESTANT_LIBSLRU].mops / match->results[CONTESTANT_POSTGRES].mops;
}

static double flat_ratio_of(const struct match *match)
{
    return match->results[CONTESTANT_LIBSLRU].mops / match->results[CONTESTANT_FLAT].mops;
}

static double large_ratio_of(const struct match *match)
{
    return match->results[SIDE_LARGE].mops / match->results[CONTESTANT_POSTGRES].mops;
}

/* ---- Their columns ------------------------------------------------------------------------- */

static void add_conditions(struct table *table, const struct match *match)
{
    table_text(table, "workload", "Workload", workload_names[match->workload]);
    table_count(table, "processes", "Processes", match->processes);
    table_number(table, "abort_percent", "Aborts %", match->abort_percent);
}

static void add_buffers(struct table *table, const struct match *match)
{
    table_number(table, "libslru_buffers", "libslru buffers",
                 match->results[CONTESTANT_LIBSLRU].buffers);
    table_number(table, "postgres_buffers", "PostgreSQL buffers",
                 match->results[CONTESTANT_POSTGRES].buffers);
}

static void add_speeds(struct table *table, const struct match *match)
{
    table_number(table, "libslru_mops", "libslru Mops/s", match->results[CONTESTANT_LIBSLRU].mops);
    table_number(table, "postgres_mops", "PostgreSQL Mops/s",
                 match->results[CONTESTANT_POSTGRES].mops);
    if (match->with_flat)
        table_number(table, "flat_mops", "Flat Mops/s", match->results[CONTESTANT_FLAT].mops);
    table_number(table, "ratio", "Ratio", ratio_of(match));
}

static void add_misses(struct table *table, const struct match *match)
{
    table_number(table, "libslru_miss_percent", "libslru miss %",
                 match->results[CONTESTANT_LIBSLRU].miss_percent);
    table_number(table, "postgres_miss_percent", "PostgreSQL miss %",
                 match->results[CONTESTANT_POSTGRES].miss_percent);
}

/* For a ratio over PostgreSQL. An older server that cannot have its buffers gives no verdict. */
static void add_target(struct table *table, const struct match *match, double ratio, double target)
{
    const bool sized = match->results[CONTESTANT_POSTGRES].buffers >= match->postgres_buffers;

    table_number(table, "target", "Target", target);
    table_verdict(table, sized ? ratio - target : NAN);
}

/* Adds a whole row for each contestant that played. */
static void add_details(struct table *table, const struct match *match)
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

/* ---- Playing them -------------------------------------------------------------------------- */

static enum contestant contestant_of(size_t side)
{
    return side == SIDE_LARGE ? CONTESTANT_LIBSLRU : (enum contestant)side;
}

static bool takes_part(const struct match *match, size_t side)
{
    if (!selected(&options.contestants, contestant_of(side)))
        return false;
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
                          .config = match->config};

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

/* Fills in the results. Returns false if the command line leaves the match out. */
static bool play_afresh(struct match *match)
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

/*
 * The same for a match in which libslru has its defaults, or only other buffers. If this run has
 * played it before, those results are used, so that two tables never disagree about one row.
 */
static bool play(struct match *match)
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

/* ---- The main comparison: every ratio that libslru aims for -------------------------------- */

/* A match, and the ratios that it should reach. Zero is no target. */
struct target {
    enum workload workload;
    uint32_t processes;
    double abort_percent;
    uint32_t postgres_buffers;
    double over_postgres;
    double over_flat;
    double large_over_postgres;
};

static const struct target targets[] = {
    {WORKLOAD_HOT, 1, ABORT_PERCENT, POSTGRES_BUFFERS, 3, 0.5, 0},
    {WORKLOAD_HOT, 2, ABORT_PERCENT, POSTGRES_BUFFERS, 5, 0, 0},
    {WORKLOAD_BATCH, 1, ABORT_PERCENT, POSTGRES_BUFFERS, 5, 1, 0},
    {WORKLOAD_BATCH_DECAY, 1, ABORT_PERCENT, POSTGRES_BUFFERS, 0, 1, 0},
    {WORKLOAD_BATCH_DECAY, 2, ABORT_PERCENT, POSTGRES_BUFFERS, 0, 1, 0},
    {WORKLOAD_BATCH_UNIFORM, 1, ABORT_PERCENT, POSTGRES_BUFFERS, 0, 1, 0},
    {WORKLOAD_BATCH_UNIFORM, 2, ABORT_PERCENT, POSTGRES_BUFFERS, 0, 1, 0},
    {WORKLOAD_DECAY, 1, ABORT_PERCENT, POSTGRES_BUFFERS, 4, 1, 0},
    {WORKLOAD_DECAY, 2, ABORT_PERCENT, POSTGRES_BUFFERS, 4, 1, 0},
    {WORKLOAD_UNIFORM, 1, ABORT_PERCENT, POSTGRES_BUFFERS, 0, 1, 0},
    {WORKLOAD_UNIFORM, 2, ABORT_PERCENT, POSTGRES_BUFFERS, 25, 1, 0},
    {WORKLOAD_COMMIT, 1, ABORT_PERCENT, POSTGRES_BUFFERS, 2, 0, 0},
    {WORKLOAD_COMMIT, 2, ABORT_PERCENT, POSTGRES_BUFFERS, 1.2, 0, 0},
    {WORKLOAD_COMMIT, 64, ABORT_PERCENT, POSTGRES_BUFFERS, 1.5, 0, 0},
    {WORKLOAD_MIXED, 2, ABORT_PERCENT, POSTGRES_BUFFERS, 4, 0, 0},
    {WORKLOAD_MIXED, 64, ABORT_PERCENT, POSTGRES_BUFFERS, 4, 0, 0},
    {WORKLOAD_DECAY, 1, 10, DEFAULT_BUFFERS, 2.5, 0, 0},
    {WORKLOAD_DECAY, 2, 10, DEFAULT_BUFFERS, 2.5, 0, 0},
    {WORKLOAD_DECAY, 1, 10, POSTGRES_BUFFERS, 0, 0, 15},
    {WORKLOAD_DECAY, 2, 10, POSTGRES_BUFFERS, 0, 0, 15},
    {WORKLOAD_DECAY, 1, 1, POSTGRES_BUFFERS, 4, 0, 15},
    {WORKLOAD_DECAY, 2, 1, POSTGRES_BUFFERS, 4, 0, 15},
};

static void add_over_postgres(struct table *table, const struct match *match, double target)
{
    add_conditions(table, match);
    table_number(table, "postgres_buffers", "PostgreSQL buffers",
                 match->results[CONTESTANT_POSTGRES].buffers);
    add_speeds(table, match);
    add_target(table, match, ratio_of(match), target);
    table_end_row(table);
}

static void add_over_flat(struct table *table, const struct match *match, double target)
{
    add_conditions(table, match);
    table_number(table, "libslru_mops", "libslru Mops/s", match->results[CONTESTANT_LIBSLRU].mops);
    table_number(table, "flat_mops", "Flat Mops/s", match->results[CONTESTANT_FLAT].mops);
    table_number(table, "ratio", "Ratio", flat_ratio_of(match));
    table_number(table, "target", "Target", target);
    table_verdict(table, flat_ratio_of(match) - target);
    table_end_row(table);
}

static void add_large(struct table *table, const struct match *match, double target)
{
    const struct result *large = &match->results[SIDE_LARGE];

    add_conditions(table, match);
    table_number(table, "libslru_kib", "libslru KiB", large->memory_kib);
    table_number(table, "libslru_miss_percent", "libslru miss %", large->miss_percent);
    table_number(table, "libslru_mops", "libslru Mops/s", large->mops);
    table_number(table, "postgres_mops", "PostgreSQL Mops/s",
                 match->results[CONTESTANT_POSTGRES].mops);
    table_number(table, "ratio", "Ratio", large_ratio_of(match));
    add_target(table, match, large_ratio_of(match), target);
    table_end_row(table);
}

/* The quartiles of the ratio, taken round by round, show how far it moves. */
static void add_ratios(struct table *table, const struct match *match)
{
    const struct result *ours = &match->results[CONTESTANT_LIBSLRU];
    const struct result *theirs = &match->results[CONTESTANT_POSTGRES];
    const uint32_t quarter = options.rounds / 4;
    double ratios[ROUNDS_MAX];

    for (uint32_t round = 0; round < options.rounds; round++)
        ratios[round] =
            isnan(ratio_of(match)) ? NAN : ours->round_mops[round] / theirs->round_mops[round];
    median(ratios, options.rounds);
    add_conditions(table, match);
    table_number(table, "libslru_mops", "Mops/s", ours->mops);
    table_number(table, "over_postgres", "Over PostgreSQL", ratio_of(match));
    table_number(table, "lower_quartile", "Lower quartile", ratios[quarter]);
    table_number(table, "upper_quartile", "Upper quartile", ratios[options.rounds - 1 - quarter]);
    table_number(table, "over_flat", "Over flat", flat_ratio_of(match));
    table_end_row(table);
}

static struct match match_of(const struct target *target)
{
    struct match match = usual_match(target->workload, target->processes);

    match.abort_percent = target->abort_percent;
    match.postgres_buffers = target->postgres_buffers;
    match.with_flat = true;
    /* Also where it has no target, since the scenario `old` would otherwise play the row again. */
    match.with_large = target->large_over_postgres > 0 ||
                       (target->workload == WORKLOAD_DECAY && target->processes == 2 &&
                        target->postgres_buffers == POSTGRES_BUFFERS);
    return match;
}

void scenario_targets(void)
{
    struct table *postgres = table_open("targets", "libslru at its defaults against PostgreSQL");
    struct table *flat =
        table_open("targets-flat", "libslru at its defaults against the flat array");
    struct table *large = table_open("targets-large", "Both sized for shared_buffers of 8 GiB");
    struct table *ratios = table_open("ratios", "How far the ratios move, at 0.1% aborts");
    struct table *details = table_open("details", "The same rows in detail");

    for (const struct target *target = targets; target < targets + COUNT_OF(targets); target++) {
        struct match match = match_of(target);

        if (!play(&match))
            continue;
        if (target->over_postgres > 0)
            add_over_postgres(postgres, &match, target->over_postgres);
        if (target->over_flat > 0)
            add_over_flat(flat, &match, target->over_flat);
        if (target->large_over_postgres > 0)
            add_large(large, &match, target->large_over_postgres);
        if (target->abort_percent == ABORT_PERCENT)
            add_ratios(ratios, &match);
        if (target->over_postgres > 0 || target->over_flat > 0)
            add_details(details, &match);
    }
    table_close(postgres);
    table_close(flat);
    table_close(large);
    table_close(ratios);
    table_close(details);
}

/* ---- As one thing varies ------------------------------------------------------------------- */

/* The workloads whose speed depends on what is cached. */
static const enum workload far_reaching[] = {WORKLOAD_DECAY, WORKLOAD_UNIFORM};

/* Returns the ratio with both sides at their defaults for that shared_buffers. */
static double ratio_at_defaults(enum workload workload, uint32_t processes, bool large)
{
    struct match match = usual_match(workload, processes);

    match.config.shared_buffers = large ? LARGE_SHARED_BUFFERS : 0;
    match.postgres_buffers = large ? POSTGRES_BUFFERS : DEFAULT_BUFFERS;
    return play_afresh(&match) ? ratio_of(&match) : NAN;
}

void scenario_defaults(void)
{
    static const enum workload workloads[] = {WORKLOAD_HOT, WORKLOAD_DECAY, WORKLOAD_COMMIT};
    struct table *table =
        table_open("defaults", "Over PostgreSQL, both at their defaults for one shared_buffers");

    for (size_t i = 0; i < COUNT_OF(workloads); i++) {
        for (uint32_t processes = 1; processes <= 2; processes++) {
            if (!row_selected(workloads[i], processes))
                continue;
            table_text(table, "workload", "Workload", workload_names[workloads[i]]);
            table_count(table, "processes", "Processes", processes);
            table_number(table, "small", "At 128 MiB",
                         ratio_at_defaults(workloads[i], processes, false));
            table_number(table, "large", "At 8 GiB",
                         ratio_at_defaults(workloads[i], processes, true));
            table_end_row(table);
        }
    }
    table_close(table);
}

static void add_old_lookups(struct table *table, enum workload workload, double abort_percent)
{
    struct match match = usual_match(workload, 2);

    match.abort_percent = abort_percent;
    match.with_flat = match.with_large = true;
    if (!play(&match))
        return;
    add_conditions(table, &match);
    add_speeds(table, &match);
    table_number(table, "large_mops", "At 8 GiB, Mops/s", match.results[SIDE_LARGE].mops);
    table_number(table, "large_ratio", "Ratio at 8 GiB", large_ratio_of(&match));
    table_number(table, "libslru_kib", "libslru KiB", match.results[CONTESTANT_LIBSLRU].memory_kib);
    table_number(table, "large_kib", "At 8 GiB, KiB", match.results[SIDE_LARGE].memory_kib);
    table_end_row(table);
}

void scenario_old(void)
{
    static const double percents[] = {ABORT_PERCENT, 1, 10};
    struct table *table =
        table_open("old", "Old lookups, at the defaults and with shared_buffers of 8 GiB");

    for (size_t i = 0; i < COUNT_OF(percents); i++)
        add_old_lookups(table, WORKLOAD_DECAY, percents[i]);
    for (size_t i = 0; i < COUNT_OF(percents); i++)
        add_old_lookups(table, WORKLOAD_BURSTS, percents[i]);
    table_close(table);
}

static const uint32_t sizes_compared[] = {16, 32, 48, 128, 1024, 4096};

/*
 * The machine drifts between rows, so libslru's sizes are compared with each other in a contest of
 * their own, which is held once for each of the far-reaching workloads. Returns their results.
 */
static const struct result *play_sizes(size_t reach)
{
    static struct result results[COUNT_OF(far_reaching)][COUNT_OF(sizes_compared)];
    struct setup setups[COUNT_OF(sizes_compared)];

    if (results[reach][0].mops > 0)
        return results[reach];
    for (size_t i = 0; i < COUNT_OF(sizes_compared); i++) {
        setups[i] = default_setup(far_reaching[reach], 2);
        setups[i].config.buffers = sizes_compared[i];
        results[reach][i].mops = NAN;
    }
    if (row_selected(far_reaching[reach], 2) && selected(&options.contestants, CONTESTANT_LIBSLRU))
        contest(setups, COUNT_OF(sizes_compared), results[reach]);
    return results[reach];
}

/* The target is that more buffers are never slower. */
static void add_size_verdict(struct table *table, const struct result *by_size, size_t size)
{
    const double noise = 0.05;
    double best_smaller_mops = NAN;

    for (size_t smaller = 0; smaller < size; smaller++)
        best_smaller_mops = fmax(best_smaller_mops, by_size[smaller].mops);

    const double share = by_size[size].mops / best_smaller_mops;
    table_number(table, "over_best_smaller", "Over best smaller", share);
    table_verdict(table, share - (1 - noise));
}

void scenario_sizes(void)
{
    struct table *table = table_open("sizes", "libslru's sizes against each other");

    for (size_t i = 0; i < COUNT_OF(far_reaching); i++) {
        const struct result *by_size = play_sizes(i);

        for (size_t j = 0; j < COUNT_OF(sizes_compared) && !isnan(by_size[j].mops); j++) {
            table_text(table, "workload", "Workload", workload_names[far_reaching[i]]);
            table_count(table, "buffers", "Buffers", sizes_compared[j]);
            table_number(table, "memory_kib", "KiB", by_size[j].memory_kib);
            table_number(table, "mops", "Mops/s", by_size[j].mops);
            add_size_verdict(table, by_size, j);
            table_end_row(table);
        }
    }
    table_close(table);
}

void scenario_buffers(void)
{
    struct table *table = table_open("buffers", "Throughput against buffers");

    for (size_t i = 0; i < COUNT_OF(far_reaching); i++) {
        const struct result *by_size = play_sizes(i);

        for (size_t j = 0; j < COUNT_OF(sizes_compared); j++) {
            struct match match = usual_match(far_reaching[i], 2);

            match.config.buffers = match.postgres_buffers = sizes_compared[j];
            if (!play(&match))
                continue;
            add_conditions(table, &match);
            add_buffers(table, &match);
            add_speeds(table, &match);
            add_size_verdict(table, by_size, j);
            table_end_row(table);
        }
    }
    table_close(table);
}

/* Targets are for 10% subtransactions at 8 GiB, with one process and with two. */
static const struct parent_span {
    uint32_t xids;
    double targets[2];
} parent_spans[] = {{30000, {2.5, 2.5}}, {1000000, {2, 3}}, {8000000, {20, 20}}};

/* A short history, as for a trial run, shortens the spans too. */
static uint32_t span_xids(const struct parent_span *span)
{
    return (uint32_t)fmin(span->xids, (double)options.history_xids / 12);
}

static void add_parents(struct table *table, bool large, uint32_t child_percent, uint32_t processes)
{
    for (const struct parent_span *span = parent_spans;
         span < parent_spans + COUNT_OF(parent_spans); span++) {
        struct match match = usual_match(WORKLOAD_PARENTS, processes);

        match.parent_xids = span_xids(span);
        match.child_percent = child_percent;
        match.config.shared_buffers = large ? LARGE_SHARED_BUFFERS : 0;
        match.postgres_buffers = large ? POSTGRES_BUFFERS : DEFAULT_BUFFERS;
        if (!play_afresh(&match))
            continue;
        table_text(table, "sizes", "Sizes", large ? "8 GiB" : "defaults");
        table_count(table, "child_percent", "Subtransactions %", child_percent);
        table_count(table, "xids", "Of the last", match.parent_xids);
        table_count(table, "processes", "Processes", processes);
        table_number(table, "libslru_kib", "libslru KiB",
                     match.results[CONTESTANT_LIBSLRU].memory_kib);
        table_number(table, "postgres_kib", "PostgreSQL KiB",
                     match.results[CONTESTANT_POSTGRES].memory_kib);
        add_misses(table, &match);
        add_speeds(table, &match);
        add_target(table, &match, ratio_of(&match),
                   large && child_percent == CHILD_PERCENT ? span->targets[processes - 1] : NAN);
        table_end_row(table);
    }
}

void scenario_parents(void)
{
    static const uint32_t percents[] = {1, CHILD_PERCENT, 75};
    struct table *table = table_open("parents", "Parents of the latest xids, looked up evenly");

    for (int large = 1; large >= 0; large--) {
        for (size_t i = 0; i < COUNT_OF(percents); i++) {
            add_parents(table, large, percents[i], 1);
            if (large && percents[i] == CHILD_PERCENT)
                add_parents(table, large, percents[i], 2);
        }
    }
    table_close(table);
}
