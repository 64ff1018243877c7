/* The scenarios that set libslru against PostgreSQL and the flat array. */
#include <math.h>

#include "draw.h"
#include "entrant.h"
#include "scenarios.h"
#include "table.h"

#define DEFAULT_BUFFERS 32

/* One row of a comparison: what to run and, once it is played, the results. */
struct match {
    enum workload workload;
    uint32_t processes;
    double abort_percent;
    uint32_t postgres_buffers;
    slru_config config;
    bool writer;
    bool with_flat;
    struct result results[CONTESTANT_COUNT];
};

static struct table *losses; /* open once the two have been compared */
static bool lost;

static struct match usual_match(enum workload workload, uint32_t processes)
{
    return (struct match){.workload = workload,
                          .processes = processes,
                          .abort_percent = ABORT_PERCENT,
                          .postgres_buffers = POSTGRES_BUFFERS};
}

static double ratio_of(const struct match *match)
{
    return match->results[CONTESTANT_LIBSLRU].mops / match->results[CONTESTANT_POSTGRES].mops;
}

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

/* An older server that cannot have the buffers asked for gives no verdict. */
static void add_target(struct table *table, const struct match *match, double target)
{
    const bool sized = match->results[CONTESTANT_POSTGRES].buffers >= match->postgres_buffers;

    table_number(table, "target", "Target", target);
    table_verdict(table, sized ? ratio_of(match) - target : NAN);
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

static void note_loss(const struct match *match)
{
    if (isnan(ratio_of(match)))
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
        table_text(losses, "workload", "Workload", "none");
        table_end_row(losses);
    }
    table_close(losses);
}

static bool takes_part(const struct match *match, enum contestant contestant)
{
    if (!selected(&options.contestants, contestant))
        return false;
    if (match->workload == WORKLOAD_WRITES)
        return contestant == CONTESTANT_LIBSLRU;
    return contestant != CONTESTANT_FLAT || match->with_flat;
}

/* Returns false if the command line leaves the match out. */
static bool play(struct match *match)
{
    struct setup setups[CONTESTANT_COUNT];
    struct result results[CONTESTANT_COUNT];
    size_t count = 0;

    if (!row_selected(match->workload, match->processes))
        return false;
    for (enum contestant contestant = 0; contestant < CONTESTANT_COUNT; contestant++) {
        struct setup setup = {.contestant = contestant,
                              .workload = match->workload,
                              .processes = match->processes,
                              .history = history_of(options.history_xids, match->abort_percent),
                              .config = match->config,
                              .writer = match->writer && contestant == CONTESTANT_LIBSLRU};

        if (contestant == CONTESTANT_POSTGRES)
            setup.config.buffers = match->postgres_buffers;
        if (takes_part(match, contestant))
            setups[count++] = setup;
        match->results[contestant] =
            (struct result){.mops = NAN, .miss_percent = NAN, .buffers = NAN, .memory_kib = NAN};
    }
    if (count == 0)
        return false;
    contest(setups, count, results);
    for (size_t i = 0; i < count; i++)
        match->results[setups[i].contestant] = results[i];
    note_loss(match);
    return true;
}

void scenario_targets(void)
{
    static const struct {
        enum workload workload;
        uint32_t processes;
        double ratio;
        bool starved; /* 10% aborts, and PostgreSQL with as few buffers as libslru */
    } targets[] = {
        {WORKLOAD_HOT, 1, 3, false},       {WORKLOAD_HOT, 2, 5, false},
        {WORKLOAD_BATCH, 1, 5, false},     {WORKLOAD_DECAY, 1, 4, false},
        {WORKLOAD_DECAY, 2, 4, false},     {WORKLOAD_UNIFORM, 2, 25, false},
        {WORKLOAD_COMMIT, 1, 2, false},    {WORKLOAD_COMMIT, 2, 1.2, false},
        {WORKLOAD_COMMIT, 64, 1.5, false}, {WORKLOAD_MIXED, 2, 4, false},
        {WORKLOAD_MIXED, 64, 4, false},    {WORKLOAD_DECAY, 1, 2.5, true},
        {WORKLOAD_DECAY, 2, 2.5, true},
    };
    struct table *table = table_open("targets", "libslru at its defaults against PostgreSQL");
    struct table *details = table_open("details", "The same rows in detail");

    for (size_t i = 0; i < COUNT_OF(targets); i++) {
        struct match match = usual_match(targets[i].workload, targets[i].processes);

        match.with_flat = true;
        if (targets[i].starved) {
            match.abort_percent = 10;
            match.postgres_buffers = DEFAULT_BUFFERS;
        }
        if (!play(&match))
            continue;
        add_conditions(table, &match);
        table_number(table, "postgres_buffers", "PostgreSQL buffers",
                     match.results[CONTESTANT_POSTGRES].buffers);
        add_speeds(table, &match);
        add_target(table, &match, targets[i].ratio);
        table_end_row(table);
        add_details(details, &match);
    }
    table_close(table);
    table_close(details);
}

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

/* The machine drifts between rows, so libslru's sizes are compared with each other in a contest of
 * their own. */
static void play_sizes(enum workload workload, struct result *results)
{
    struct setup setups[COUNT_OF(sizes_compared)];

    for (size_t i = 0; i < COUNT_OF(sizes_compared); i++) {
        setups[i] = default_setup(workload, 2);
        setups[i].config.buffers = sizes_compared[i];
        results[i].mops = NAN;
    }
    if (row_selected(workload, 2) && selected(&options.contestants, CONTESTANT_LIBSLRU))
        contest(setups, COUNT_OF(sizes_compared), results);
}

void scenario_buffers(void)
{
    const double noise = 0.05;
    struct table *table = table_open("buffers", "Throughput against buffers");

    for (size_t i = 0; i < COUNT_OF(far_reaching); i++) {
        struct result by_turns[COUNT_OF(sizes_compared)];
        double best_smaller_mops = NAN;

        play_sizes(far_reaching[i], by_turns);
        for (size_t j = 0; j < COUNT_OF(sizes_compared); j++) {
            struct match match = usual_match(far_reaching[i], 2);

            match.config.buffers = match.postgres_buffers = sizes_compared[j];
            if (!play(&match))
                continue;

            const double mops = by_turns[j].mops;
            add_conditions(table, &match);
            add_buffers(table, &match);
            add_speeds(table, &match);
            table_number(table, "over_best_smaller", "Over best smaller", mops / best_smaller_mops);
            table_verdict(table, mops / best_smaller_mops - (1 - noise));
            table_end_row(table);
            best_smaller_mops = fmax(best_smaller_mops, mops);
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
            add_target(table, &match, 2);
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

            if (play(&match))
                add_details(table, &match);
        }
    }
    table_close(table);
}
