/* The main comparison: every ratio that libslru aims for, over PostgreSQL and the flat array. */
#include <math.h>

#include "draw.h"
#include "match.h"
#include "scenarios.h"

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
