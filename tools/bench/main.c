/* slru-bench: runs the scenarios that the command line names, and describes the machine. */
#include <getopt.h>
#include <inttypes.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

#include "cli/report.h"
#include "cli/xid.h"
#include "draw.h"
#include "entrant.h"
#include "table.h"

#ifdef __clang__
#define COMPILER __VERSION__
#else
#define COMPILER "GCC " __VERSION__
#endif

static void scenario_published(void);

/* Those that keep the disk busy come after those that its interrupts would disturb. */
static const struct scenario {
    const char *name;
    const char *summary;
    void (*run)(void);
} scenarios[] = {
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
    {"dump", "slru-dump against cat (needs it and slru-repair in PATH)", scenario_dump},
    {NULL, NULL, NULL},
};

static void scenario_published(void)
{
    for (const struct scenario *scenario = scenarios; scenario->run != scenario_published;
         scenario++)
        scenario->run();
}

/* ---- The command line ---------------------------------------------------------------------- */

#define EXIT_USAGE 2

const char *const contestant_names[CONTESTANT_COUNT] = {"libslru", "postgres", "flat"};

struct options options = {.history_xids = 100000000,
                          .duration_ns = 200 * NS_PER_MS,
                          .rounds = 11,
                          .pg_config = "pg_config"};

static const char options_help[] =
    "\nChoosing rows (each LIST is separated by commas):\n"
    "  -w, --workload LIST       hot, batch, decay, uniform, commit, mixed, parents,\n"
    "                            writes, batch-decay, bursts, batch-uniform,\n"
    "                            transactions\n"
    "  -c, --contestant LIST     libslru, postgres, flat\n"
    "  -p, --processes LIST      numbers from 1 to 128\n"
    "\nMeasuring:\n"
    "  -t, --duration MS         length of a round (200)\n"
    "  -r, --rounds N            rounds, of which the median counts (11)\n"
    "      --history XIDS        length of the history (100000000)\n"
    "      --pg-config PROGRAM   the PostgreSQL to run, 15 or later (pg_config)\n"
    "  -d, --directory DIR       where to make scratch files ($TMPDIR, or /tmp)\n"
    "\nOutput:\n"
    "      --json                print JSON instead of tables\n"
    "  -o, --output DIR          also save results.json, and each table as .md and .tsv\n"
    "  -h, --help                show this help\n"
    "  -V, --version             show the version\n"
    "\nExit status: 0 measured, 1 a wrong answer or another failure, 2 bad usage.\n";

enum {
    OPTION_HISTORY = 256,
    OPTION_PG_CONFIG,
    OPTION_JSON
};

static const struct option long_options[] = {
    {"workload", required_argument, NULL, 'w'},
    {"contestant", required_argument, NULL, 'c'},
    {"processes", required_argument, NULL, 'p'},
    {"duration", required_argument, NULL, 't'},
    {"rounds", required_argument, NULL, 'r'},
    {"history", required_argument, NULL, OPTION_HISTORY},
    {"pg-config", required_argument, NULL, OPTION_PG_CONFIG},
    {"directory", required_argument, NULL, 'd'},
    {"json", no_argument, NULL, OPTION_JSON},
    {"output", required_argument, NULL, 'o'},
    {"help", no_argument, NULL, 'h'},
    {"version", no_argument, NULL, 'V'},
    {NULL, 0, NULL, 0},
};

static _Noreturn void exit_usage(void)
{
    fputs("Try 'slru-bench --help'.\n", stderr);
    exit(EXIT_USAGE);
}

/* Explains that `value` is not a valid `what`. */
static _Noreturn void options_refuse(const char *what, const char *value, const char *expected)
{
    report_failure("%s: '%.80s' is not %s", what, value, expected);
    exit_usage();
}

static _Noreturn void show_help(void)
{
    puts("Usage: slru-bench [OPTION]... [SCENARIO]...\n"
         "Measures libslru beside PostgreSQL's commit log and a flat array.\n"
         "\nScenarios (default: targets):");
    for (const struct scenario *scenario = scenarios; scenario->name; scenario++)
        printf("  %-14s%s\n", scenario->name, scenario->summary);
    fputs(options_help, stdout);
    exit(EXIT_SUCCESS);
}

static uint32_t number_or_exit(const char *what, const char *text, uint32_t least, uint32_t most)
{
    uint64_t number;

    if (!number_argument(what, text, least, most, &number))
        exit_usage();
    return (uint32_t)number;
}

static uint32_t parse_name(const char *what, const char *text, const char *const *names,
                           uint32_t count)
{
    struct path expected = {"one of"};

    for (uint32_t i = 0; i < count; i++) {
        if (strcmp(text, names[i]) == 0)
            return i;
        expected = path_of("%s%s %s", expected.text, i > 0 ? "," : "", names[i]);
    }
    options_refuse(what, text, expected.text);
}

/* The items are among `count` names or, without names, numbers from 1 to `count`. */
static void parse_selection(struct selection *selection, const char *what, char *list,
                            const char *const *names, uint32_t count)
{
    selection->given = true;
    for (const char *item; (item = strsep(&list, ","));)
        selection->chosen[names ? parse_name(what, item, names, count)
                                : number_or_exit(what, item, 1, count)] = true;
}

static void take_option(int option, char *value)
{
    switch (option) {
    case 'w':
        parse_selection(&options.workloads, "--workload", value, workload_names, WORKLOAD_COUNT);
        break;
    case 'c':
        parse_selection(&options.contestants, "--contestant", value, contestant_names,
                        CONTESTANT_COUNT);
        break;
    case 'p':
        parse_selection(&options.processes, "--processes", value, NULL, WORKERS_MAX);
        break;
    case 't':
        options.duration_ns = number_or_exit("--duration", value, 1, 60000) * NS_PER_MS;
        break;
    case 'r':
        options.rounds = number_or_exit("--rounds", value, 1, ROUNDS_MAX);
        break;
    case OPTION_HISTORY:
        options.history_xids = number_or_exit("--history", value, 1000000, 200000000);
        break;
    case OPTION_PG_CONFIG:
        options.pg_config = value;
        break;
    case 'd':
        options.directory = value;
        break;
    case OPTION_JSON:
        options.json = true;
        break;
    case 'o':
        options.output = value;
        break;
    case 'h':
        show_help();
    case 'V':
        printf("slru-bench (libslru) %s\n", slru_version());
        exit(EXIT_SUCCESS);
    default:
        exit_usage();
    }
}

/* Returns the index of the first operand. Exits after --help, --version and bad usage. */
static int options_parse(int argc, char **argv)
{
    const char *temporary = getenv("TMPDIR");

    options.directory = temporary && *temporary ? temporary : "/tmp";
    for (int option;
         (option = getopt_long(argc, argv, "w:c:p:t:r:d:o:hV", long_options, NULL)) >= 0;)
        take_option(option, optarg);
    return optind;
}

static const struct scenario *find_scenario(const char *name)
{
    for (const struct scenario *scenario = scenarios; scenario->name; scenario++)
        if (strcmp(scenario->name, name) == 0)
            return scenario;
    options_refuse("scenario", name, "one of those in the help");
}

/* ---- The machine --------------------------------------------------------------------------- */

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
        fail("cannot describe the machine: %m");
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
