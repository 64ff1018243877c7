/* The scenarios that set libslru against PostgreSQL and the flat array, as one thing varies. */
#include <math.h>

#include "draw.h"
#include "match.h"
#include "scenarios.h"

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

void scenario_custom(void)
{
    const uint32_t most_processes = options.processes.given ? WORKERS_MAX : 1;
    struct table *table = table_open("custom", "With the settings of the command line");

    for (enum workload workload = 0; workload < WORKLOAD_COUNT; workload++) {
        for (uint32_t processes = 1; processes <= most_processes; processes++) {
            struct match match = {.workload = workload,
                                  .processes = processes,
                                  .abort_percent = options.abort_percent,
                                  .parent_xids = span_xids(&parent_spans[1]),
                                  .child_percent = CHILD_PERCENT,
                                  .postgres_buffers = options.postgres_buffers,
                                  .config = options.config,
                                  .writer = options.writer,
                                  .with_flat = true};

            if (play_afresh(&match))
                add_details(table, &match);
        }
    }
    table_close(table);
}
