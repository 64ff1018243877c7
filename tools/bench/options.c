/* Reads and checks the command line. */
#include "options.h"

#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#include "cli/report.h"
#include "cli/xid.h"
#include "draw.h"
#include "host.h"
#include "scenarios.h"

#define EXIT_USAGE 2

const char *const contestant_names[CONTESTANT_COUNT] = {"libslru", "postgres", "flat"};
const char *const lock_policy_names[LOCK_POLICIES] = {
    [SLRU_LOCK_ADAPTIVE] = "adaptive", [SLRU_LOCK_SLEEP] = "sleep", [SLRU_LOCK_SPIN] = "spin"};

struct options options = {.history_xids = 100000000,
                          .duration_ns = 200 * NS_PER_MS,
                          .rounds = 11,
                          .pg_config = "pg_config",
                          .config = SLRU_CONFIG_INIT,
                          .postgres_buffers = POSTGRES_BUFFERS,
                          .abort_percent = ABORT_PERCENT};

static const char options_help[] =
    "\nChoosing rows (each LIST is separated by commas):\n"
    "  -w, --workload LIST       hot, batch, recent, decay, uniform, commit, mixed,\n"
    "                            parents, writes, batch-decay, bursts, batch-uniform\n"
    "  -c, --contestant LIST     libslru, postgres, flat\n"
    "  -p, --processes LIST      numbers from 1 to 128\n"
    "\nMeasuring:\n"
    "  -t, --duration MS         length of a round (200)\n"
    "  -r, --rounds N            rounds, of which the median counts (11)\n"
    "      --history XIDS        length of the history (100000000)\n"
    "      --pg-config PROGRAM   the PostgreSQL to run, 15 or later (pg_config)\n"
    "  -d, --directory DIR       where to make scratch files ($TMPDIR, or /tmp)\n"
    "\nSettings of the custom scenario:\n"
    "      --aborts PERCENT      share of the history that aborted (0.1)\n"
    "      --shared-buffers MIB  the engine's buffer pool, from which libslru's sizes follow\n"
    "      --buffers N           libslru's buffers\n"
    "      --banks N             libslru's banks\n"
    "      --pinned-pages N      libslru's pinned pages; 0 for none\n"
    "      --summary-bytes N     libslru's summary; 0 for none\n"
    "      --lock-policy NAME    adaptive, sleep or spin\n"
    "      --writer              run libslru's background writer\n"
    "      --postgres-buffers N  PostgreSQL's buffers, a multiple of 16 (1024)\n"
    "\nOutput:\n"
    "      --json                print JSON instead of tables\n"
    "  -o, --output DIR          also save results.json, and each table as .md and .tsv\n"
    "  -h, --help                show this help\n"
    "  -V, --version             show the version\n"
    "\nExit status: 0 measured, 1 a wrong answer or another failure, 2 bad usage.\n";

enum {
    OPTION_HISTORY = 256,
    OPTION_PG_CONFIG,
    OPTION_ABORTS,
    OPTION_SHARED_BUFFERS,
    OPTION_BUFFERS,
    OPTION_BANKS,
    OPTION_PINNED_PAGES,
    OPTION_SUMMARY_BYTES,
    OPTION_LOCK_POLICY,
    OPTION_WRITER,
    OPTION_POSTGRES_BUFFERS,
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
    {"aborts", required_argument, NULL, OPTION_ABORTS},
    {"shared-buffers", required_argument, NULL, OPTION_SHARED_BUFFERS},
    {"buffers", required_argument, NULL, OPTION_BUFFERS},
    {"banks", required_argument, NULL, OPTION_BANKS},
    {"pinned-pages", required_argument, NULL, OPTION_PINNED_PAGES},
    {"summary-bytes", required_argument, NULL, OPTION_SUMMARY_BYTES},
    {"lock-policy", required_argument, NULL, OPTION_LOCK_POLICY},
    {"writer", no_argument, NULL, OPTION_WRITER},
    {"postgres-buffers", required_argument, NULL, OPTION_POSTGRES_BUFFERS},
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

void options_refuse(const char *what, const char *value, const char *expected)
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

static uint32_t parse_size_or_none(const char *what, const char *text)
{
    const uint32_t size = number_or_exit(what, text, 0, SLRU_NONE - 1);

    return size == 0 ? SLRU_NONE : size;
}

static double parse_percent(const char *what, const char *text)
{
    char *end;
    const double percent = strtod(text, &end);

    if (end == text || *end || !(percent >= 0 && percent <= 100))
        options_refuse(what, text, "a percentage from 0 to 100");
    return percent;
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

static void take_setting(int option, const char *value)
{
    switch (option) {
    case OPTION_ABORTS:
        options.abort_percent = parse_percent("--aborts", value);
        break;
    case OPTION_SHARED_BUFFERS:
        options.config.shared_buffers =
            (uint64_t)number_or_exit("--shared-buffers", value, 1, UINT32_MAX) << 20;
        break;
    case OPTION_BUFFERS:
        options.config.buffers =
            number_or_exit("--buffers", value, SLRU_BUFFERS_MIN, SLRU_BUFFERS_MAX);
        break;
    case OPTION_BANKS:
        options.config.banks = number_or_exit("--banks", value, 1, SLRU_BUFFERS_MAX);
        break;
    case OPTION_PINNED_PAGES:
        options.config.pinned_pages = parse_size_or_none("--pinned-pages", value);
        break;
    case OPTION_SUMMARY_BYTES:
        options.config.summary_bytes = parse_size_or_none("--summary-bytes", value);
        break;
    case OPTION_LOCK_POLICY:
        options.config.lock_policy =
            (slru_lock_policy)parse_name("--lock-policy", value, lock_policy_names, LOCK_POLICIES);
        break;
    case OPTION_WRITER:
        options.writer = true;
        break;
    case OPTION_POSTGRES_BUFFERS:
        options.postgres_buffers = number_or_exit("--postgres-buffers", value, 16, 65536);
        if (options.postgres_buffers % 16 != 0)
            options_refuse("--postgres-buffers", value, "a multiple of 16");
        break;
    default:
        exit_usage();
    }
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
        take_setting(option, value);
    }
}

int options_parse(int argc, char **argv)
{
    const char *temporary = getenv("TMPDIR");

    options.directory = temporary && *temporary ? temporary : "/tmp";
    for (int option;
         (option = getopt_long(argc, argv, "w:c:p:t:r:d:o:hV", long_options, NULL)) >= 0;)
        take_option(option, optarg);
    return optind;
}

bool selected(const struct selection *selection, uint32_t number)
{
    return !selection->given || selection->chosen[number];
}
