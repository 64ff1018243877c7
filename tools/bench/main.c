/* slru-bench: runs the scenarios that the command line names, and describes the machine. */
#include <inttypes.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

#include "cli/report.h"
#include "entrant.h"
#include "scenarios.h"
#include "table.h"

#ifdef __clang__
#define COMPILER __VERSION__
#else
#define COMPILER "GCC " __VERSION__
#endif

static void scenario_published(void);

static void run_those_above(const char *name)
{
    for (const struct scenario *scenario = scenarios; strcmp(scenario->name, name) != 0;
         scenario++) {
        if (scenario->run != scenario_published)
            scenario->run();
    }
}

static void scenario_published(void)
{
    run_those_above("published");
}

static void scenario_all(void)
{
    run_those_above("all");
}

/* Those that keep the disk busy come after those that its interrupts would disturb. */
const struct scenario scenarios[] = {
    {"targets", "the main comparison, against the ratios aimed for", scenario_targets},
    {"defaults", "both sides at their defaults for the same shared_buffers", scenario_defaults},
    {"old", "old lookups, by share and shape of aborts, at two sizes", scenario_old},
    {"sizes", "libslru against itself, from 16 to 4,096 buffers", scenario_sizes},
    {"parents", "parent lookups in the subtransaction log", scenario_parents},
    {"transactions", "whole transactions, with and without 1,000 others open",
     scenario_transactions},
    {"find", "the rate of slru_clog_find and slru_clog_get_range", scenario_find},
    {"refill", "how soon lookups stop reading files after a restart", scenario_refill},
    {"stalls", "commit latency over time on a slow disk", scenario_stalls},
    {"cliffs", "operations in awkward states, against their usual time", scenario_cliffs},
    {"restart", "opening and recovery with 10 and 100 times the history", scenario_restart},
    {"published", "all of the above, which have the manual's figures", scenario_published},
    {"buffers", "throughput from 16 to 4,096 buffers", scenario_buffers},
    {"locks", "the lock policies from 2 to 128 processes", scenario_locks},
    {"all", "all of the above", scenario_all},
    {"dump", "slru-dump against cat (needs it and slru-repair in PATH)", scenario_dump},
    {"custom", "any workload, with the settings below", scenario_custom},
    {NULL, NULL, NULL},
};

static const struct scenario *find_scenario(const char *name)
{
    for (const struct scenario *scenario = scenarios; scenario->name; scenario++)
        if (strcmp(scenario->name, name) == 0)
            return scenario;
    options_refuse("scenario", name, "one of those in the help");
}

/* What timing a call adds to it. */
static double clock_cost_ns(void)
{
    struct histogram readings = {0};

    while (readings.total < 10000) {
        const uint64_t began_ns = now_ns();

        histogram_add(&readings, now_ns() - began_ns);
    }
    return histogram_percentile_ns(&readings, 50);
}

static void add_fact(struct table *table, const char *name, const char *value)
{
    table_text(table, "name", "Of this run", name);
    table_text(table, "value", "Value", value);
    table_end_row(table);
}

static void report_conditions(void)
{
    struct table *table = table_open("conditions", "Conditions");
    struct utsname system;
    cpu_set_t processors;

    if (uname(&system) != 0 || sched_getaffinity(0, sizeof processors, &processors) != 0)
        fail_errno("cannot describe the machine");
    add_fact(table, "Processor", find_line("/proc/cpuinfo", "model name\t: ").text);
    add_fact(table, "Processors used", path_of("%d", CPU_COUNT(&processors)).text);
    add_fact(table, "System",
             path_of("%s %.*s, %s", system.sysname, (int)strspn(system.release, "0123456789."),
                     system.release, system.machine)
                 .text);
    add_fact(table, "Library", path_of("libslru %s, %s", slru_version(), COMPILER).text);
    if (postgres_version())
        add_fact(table, "Server", postgres_version());
    add_fact(table, "Files", scratch_is_on_disk() ? "on disk" : "in memory");
    add_fact(table, "History", path_of("%" PRIu64 " xids", options.history_xids).text);
    add_fact(
        table, "Rounds",
        path_of("%" PRIu32 " of %" PRIu64 " ms", options.rounds, options.duration_ns / NS_PER_MS)
            .text);
    add_fact(table, "Reading the clock", path_of("%.0f ns", clock_cost_ns()).text);
    table_close(table);
}

int main(int argc, char **argv)
{
    report_start("slru-bench");

    const int first_operand = options_parse(argc, argv);
    /* A misspelt name is refused before the ones ahead of it have taken their minutes. */
    for (int i = first_operand; i < argc; i++)
        find_scenario(argv[i]);
    results_open();
    scratch_open(options.directory);
    if (first_operand == argc)
        scenario_targets();
    for (int i = first_operand; i < argc; i++)
        find_scenario(argv[i])->run();
    report_losses();
    report_conditions();
    results_close();
    scratch_close();
    return EXIT_SUCCESS;
}
