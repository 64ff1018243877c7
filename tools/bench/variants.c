/* The scenarios that set libslru against itself, configured in other ways. */
#include <math.h>

#include "draw.h"
#include "entrant.h"
#include "scenarios.h"
#include "table.h"

/* A workload on a history with this share of aborts. */
struct load {
    enum workload workload;
    double abort_percent;
};

static struct setup setup_for(const struct load *load, uint32_t processes, slru_config config)
{
    struct setup setup = default_setup(load->workload, processes);

    setup.history = history_of(options.history_xids, load->abort_percent);
    setup.config = config;
    return setup;
}

static void add_load(struct table *table, const struct load *load)
{
    table_text(table, "workload", "Workload", workload_names[load->workload]);
    table_number(table, "abort_percent", "Aborts %", load->abort_percent);
}

void scenario_levers(void)
{
    static const struct {
        const char *name;
        slru_config config;
    } variants[] = {{"defaults", {0}},
                    {"no pins", {.pinned_pages = SLRU_NONE}},
                    {"one bank", {.banks = 1}},
                    {"no summary", {.summary_bytes = SLRU_NONE}}};
    static const struct load loads[] = {{WORKLOAD_DECAY, ABORT_PERCENT},
                                        {WORKLOAD_RECENT, 10},
                                        {WORKLOAD_MIXED, ABORT_PERCENT},
                                        {WORKLOAD_WRITES, 0}};
    const uint32_t processes = 2;
    struct table *table = table_open("levers", "What pins, banks and the summary contribute");

    for (size_t i = 0; i < COUNT_OF(loads); i++) {
        /* Plain pages have no summary to take away. */
        const size_t count = COUNT_OF(variants) - (loads[i].workload == WORKLOAD_WRITES);
        struct setup setups[COUNT_OF(variants)];
        struct result results[COUNT_OF(variants)];

        if (!row_selected(loads[i].workload, processes))
            continue;
        for (size_t j = 0; j < count; j++)
            setups[j] = setup_for(&loads[i], processes, variants[j].config);
        contest(setups, count, results);
        for (size_t j = 0; j < count; j++) {
            add_load(table, &loads[i]);
            table_text(table, "variant", "Variant", variants[j].name);
            table_number(table, "mops", "Mops/s", results[j].mops);
            table_number(table, "over_defaults", "Over defaults",
                         results[j].mops / results[0].mops);
            table_number(table, "miss_percent", "Miss %", results[j].miss_percent);
            table_number(table, "lock_wait_percent", "Lock waits %", results[j].lock_wait_percent);
            table_end_row(table);
        }
    }
    table_close(table);
}

static void add_policy_speeds(struct table *table, const struct result *results)
{
    const double share = results[SLRU_LOCK_ADAPTIVE].mops /
                         fmax(results[SLRU_LOCK_SLEEP].mops, results[SLRU_LOCK_SPIN].mops);

    table_number(table, "adaptive_mops", "Adaptive Mops/s", results[SLRU_LOCK_ADAPTIVE].mops);
    table_number(table, "sleep_mops", "Sleep Mops/s", results[SLRU_LOCK_SLEEP].mops);
    table_number(table, "spin_mops", "Spin Mops/s", results[SLRU_LOCK_SPIN].mops);
    table_number(table, "lock_wait_percent", "Adaptive waits %",
                 results[SLRU_LOCK_ADAPTIVE].lock_wait_percent);
    table_number(table, "over_better", "Adaptive over the better", share);
    table_verdict(table, share - 0.85);
}

static void add_policy_costs(struct table *table, const struct result *results, double at_two_ns)
{
    const double growth = results[SLRU_LOCK_ADAPTIVE].cpu_ns / at_two_ns;

    table_number(table, "adaptive_cpu_ns", "Adaptive ns", results[SLRU_LOCK_ADAPTIVE].cpu_ns);
    table_number(table, "sleep_cpu_ns", "Sleep ns", results[SLRU_LOCK_SLEEP].cpu_ns);
    table_number(table, "spin_cpu_ns", "Spin ns", results[SLRU_LOCK_SPIN].cpu_ns);
    table_number(table, "growth", "Adaptive over 2 processes", growth);
    table_verdict(table, 1.5 - growth);
}

void scenario_locks(void)
{
    struct table *speeds = table_open("locks", "Lock policies: page writes through one bank");
    struct table *costs = table_open("locks-cpu", "Lock policies: CPU per write");
    double at_two_ns = NAN;

    for (uint32_t processes = 2; processes <= WORKERS_MAX; processes *= 2) {
        struct setup setups[LOCK_POLICIES];
        struct result results[LOCK_POLICIES];

        if (!row_selected(WORKLOAD_WRITES, processes))
            continue;
        for (size_t policy = 0; policy < LOCK_POLICIES; policy++) {
            setups[policy] = default_setup(WORKLOAD_WRITES, processes);
            setups[policy].config.banks = 1;
            setups[policy].config.lock_policy = (slru_lock_policy)policy;
        }
        contest(setups, LOCK_POLICIES, results);
        if (processes == 2)
            at_two_ns = results[SLRU_LOCK_ADAPTIVE].cpu_ns;
        table_count(speeds, "processes", "Processes", processes);
        add_policy_speeds(speeds, results);
        table_end_row(speeds);
        table_count(costs, "processes", "Processes", processes);
        add_policy_costs(costs, results, at_two_ns);
        table_end_row(costs);
    }
    table_close(speeds);
    table_close(costs);
}

static const slru_config other_sizes[] = {{.buffers = 8},
                                          {.buffers = 256},
                                          {.buffers = 16, .summary_bytes = SLRU_NONE},
                                          {.buffers = 512, .summary_bytes = SLRU_NONE}};

/* A prediction from few samples would measure chance, and not the library's model. */
static bool has_full_sample(const struct entrant *entrant)
{
    const uint32_t samples_kept = 2048;
    slru_advice advice;

    return slru_advise(entrant->log.log, &advice) == 0 && advice.samples >= samples_kept;
}

/* Runs the load at the default sizes, and asks what the others would have missed. */
static void predict_misses(const struct load *load, double *ratios)
{
    const struct setup setup = setup_for(load, 1, (slru_config){0});
    struct entrant *entrant = entrant_open(&setup);

    do
        entrant_run_round(entrant);
    while (!has_full_sample(entrant) && entrant->rounds < ROUNDS_MAX);
    for (size_t i = 0; i < COUNT_OF(other_sizes); i++) {
        const int result = slru_predict(entrant->log.log, other_sizes[i].buffers,
                                        other_sizes[i].summary_bytes, &ratios[i]);

        if (result != 0)
            fail("no prediction for the %s workload: %s", workload_names[load->workload],
                 slru_strerror(result));
    }
    entrant_close(entrant);
}

static double measure_miss_percent(const struct load *load, slru_config config)
{
    const struct setup setup = setup_for(load, 1, config);
    struct entrant *entrant = entrant_open(&setup);

    entrant_run_round(entrant);
    return entrant_close(entrant).miss_percent;
}

void scenario_advice(void)
{
    static const struct load loads[] = {
        {WORKLOAD_HOT, ABORT_PERCENT},     {WORKLOAD_BATCH, ABORT_PERCENT},
        {WORKLOAD_DECAY, ABORT_PERCENT},   {WORKLOAD_DECAY, 10},
        {WORKLOAD_UNIFORM, ABORT_PERCENT}, {WORKLOAD_MIXED, ABORT_PERCENT}};
    struct table *table = table_open("advice", "slru_predict at the defaults against a rerun");

    for (size_t i = 0; i < COUNT_OF(loads); i++) {
        double ratios[COUNT_OF(other_sizes)];

        if (!row_selected(loads[i].workload, 1))
            continue;
        predict_misses(&loads[i], ratios);
        for (size_t j = 0; j < COUNT_OF(other_sizes); j++) {
            const double measured = measure_miss_percent(&loads[i], other_sizes[j]);

            add_load(table, &loads[i]);
            table_count(table, "buffers", "Buffers", other_sizes[j].buffers);
            table_text(table, "summary", "Summary",
                       other_sizes[j].summary_bytes == SLRU_NONE ? "none" : "default");
            table_number(table, "predicted_percent", "Predicted miss %", 100 * ratios[j]);
            table_number(table, "measured_percent", "Measured miss %", measured);
            table_verdict(table, 5 - fabs(100 * ratios[j] - measured));
            table_end_row(table);
        }
    }
    table_close(table);
}
