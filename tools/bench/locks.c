/* The scenario that sets the three policies of the bank locks against each other. */
#include <math.h>

#include "entrant.h"
#include "table.h"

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
