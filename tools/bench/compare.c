/* The scenarios that set libslru against PostgreSQL and the flat array, as one thing varies. */
#include <math.h>

#include "draw.h"
#include "match.h"
#include "scenarios.h"

/* The workloads whose speed depends on what is cached. */
static const enum workload far_reaching[] = {WORKLOAD_DECAY, WORKLOAD_UNIFORM};

void scenario_aborts(void)
{
    static const double percents[] = {0, 0.1, 1, 10};
    struct table *table = table_open("aborts", "The effect of aborts, at the sizes of the targets");

    for (size_t i = 0; i < COUNT_OF(percents); i++) {
        for (size_t j = 0; j < COUNT_OF(far_reaching); j++) {
            struct match match = usual_match(far_reaching[j], 2);

            match.abort_percent = percents[i];
            if (!play(&match))
                continue;
            add_conditions(table, &match);
            add_speeds(table, &match);
            add_misses(table, &match);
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

void scenario_memory(void)
{
    /* libslru's buffers, then PostgreSQL's, which come in steps of 16. */
    static const uint32_t sizes[][2] = {{DEFAULT_BUFFERS, 48}, {1000, POSTGRES_BUFFERS}};
    static const struct {
        enum workload workload;
        double abort_percent;
    } rows[] = {{WORKLOAD_DECAY, ABORT_PERCENT},
                {WORKLOAD_DECAY, 10},
                {WORKLOAD_UNIFORM, ABORT_PERCENT},
                {WORKLOAD_MIXED, ABORT_PERCENT}};
    struct table *table = table_open("memory", "Equal memory");

    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        for (size_t j = 0; j < COUNT_OF(rows); j++) {
            struct match match = usual_match(rows[j].workload, 2);

            match.abort_percent = rows[j].abort_percent;
            match.config.buffers = sizes[i][0];
            match.postgres_buffers = sizes[i][1];
            if (!play(&match))
                continue;
            add_conditions(table, &match);
            table_number(table, "libslru_kib", "libslru KiB",
                         match.results[CONTESTANT_LIBSLRU].memory_kib);
            table_number(table, "postgres_kib", "PostgreSQL KiB",
                         match.results[CONTESTANT_POSTGRES].memory_kib);
            add_speeds(table, &match);
            table_end_row(table);
        }
    }
    table_close(table);
}

void scenario_processes(void)
{
    static const enum workload workloads[] = {WORKLOAD_HOT, WORKLOAD_DECAY, WORKLOAD_COMMIT,
                                              WORKLOAD_MIXED};
    static const uint32_t counts[] = {1, 2, 8, 64};
    struct table *table = table_open("processes", "Throughput against processes");

    for (size_t i = 0; i < COUNT_OF(workloads); i++) {
        for (size_t j = 0; j < COUNT_OF(counts); j++) {
            struct match match = usual_match(workloads[i], counts[j]);

            match.with_flat = true;
            if (!play(&match))
                continue;
            add_conditions(table, &match);
            add_speeds(table, &match);
            table_end_row(table);
        }
    }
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

void scenario_parents(void)
{
    static const uint32_t sizes[] = {32, 128};
    struct table *table = table_open("parents", "Random parent lookups over 100 pages");

    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        for (uint32_t processes = 1; processes <= 2; processes++) {
            struct match match = usual_match(WORKLOAD_PARENTS, processes);

            match.config.buffers = match.postgres_buffers = sizes[i];
            if (!play(&match))
                continue;
            table_count(table, "processes", "Processes", processes);
            add_buffers(table, &match);
            add_misses(table, &match);
            add_speeds(table, &match);
            add_target(table, &match, ratio_of(&match), 2);
            table_end_row(table);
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
