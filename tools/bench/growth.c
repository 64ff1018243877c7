/* The scenarios that show a cost staying level as the cache or the history grows. */
#include <math.h>
#include <stdlib.h>

#include "draw.h"
#include "entrant.h"
#include "scenarios.h"
#include "table.h"

#define PROBE_LOOKUPS 100000u
#define OPENINGS 21

void probe_lookups(const char *directory)
{
    const struct history history = history_of(options.history_xids, ABORT_PERCENT);
    const uint64_t first_xid = newest_pages_xid(&history, HOT_PAGES);
    struct scratch_log log;
    uint64_t state = 0;

    log_open(&log, directory, (slru_config){0});
    for (uint32_t i = 0; i < PROBE_LOOKUPS; i++)
        log_expect(&log, &history, draw_between(&state, first_xid, history.next_xid));
    log_close(&log);
}

/* Runs this program again under callgrind, as a second process on the open log. */
static double count_probe_instructions(const struct scratch_log *log)
{
    const struct path profile = scratch_path("callgrind.out");
    struct path self;

    if (!realpath("/proc/self/exe", self.text))
        fail_errno("cannot find this program's own file");
    run_command((const char *[]){
        "valgrind", "--tool=callgrind", "--vgdb=no", "--toggle-collect=slru_clog_get",
        path_of("--callgrind-out-file=%s", profile.text).text, self.text, "--history",
        path_of("%llu", (unsigned long long)options.history_xids).text, "--probe",
        log->directory.text, NULL});

    const double instructions = strtod(find_line(profile.text, "summary:").text, NULL);
    if (instructions <= 0)
        fail("callgrind counted no instruction in slru_clog_get");
    return instructions;
}

/* The cache holds as much of the history as fits, and the hot pages have their statuses. */
static double instructions_per_lookup(uint32_t buffers)
{
    const struct history history = history_of(options.history_xids, ABORT_PERCENT);
    struct scratch_log log;

    log_create(&log, (slru_config){.buffers = buffers}, NULL);
    log_fill(&log, &history, newest_pages_xid(&history, HOT_PAGES));

    const double instructions = count_probe_instructions(&log);
    if (log_misses(&log) > 0)
        fail("%u buffers do not hold the %d hot pages", buffers, HOT_PAGES);
    log_close(&log);
    return instructions / PROBE_LOOKUPS;
}

void scenario_instructions(void)
{
    const uint32_t sizes[] = {32, options.config.buffers > 0 ? options.config.buffers : 32768};
    struct table *table = table_open("instructions", "Instructions in a cached lookup");
    double smallest = NAN;

    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        const double instructions = instructions_per_lookup(sizes[i]);

        table_count(table, "buffers", "Buffers", sizes[i]);
        table_number(table, "instructions", "Instructions", instructions);
        table_verdict(table, round(smallest) - round(instructions));
        table_end_row(table);
        smallest = instructions;
    }
    table_close(table);
}

/* From nothing to the first answer. */
static double time_opening_us(const struct history *history)
{
    const struct path directory = log_of_history(&this_release, history);
    const uint64_t began_ns = now_ns();
    struct scratch_log log;

    log_open(&log, directory.text, (slru_config){0});
    log_expect(&log, history, history->next_xid - 1);

    const uint64_t elapsed_ns = now_ns() - began_ns;
    log_close(&log);
    return (double)elapsed_ns / 1000;
}

static void add_growth(struct table *table, const char *cost, double usual, double tenfold)
{
    const double noise = 0.1;

    table_text(table, "cost", "Cost", cost);
    table_count(table, "history_xids", "History", options.history_xids);
    table_number(table, "at_history", "At that", usual);
    table_number(table, "at_tenfold", "At ten times that", tenfold);
    table_number(table, "growth", "Growth", tenfold / usual);
    table_verdict(table, 1 + noise - tenfold / usual);
    table_end_row(table);
}

void scenario_history(void)
{
    struct setup setups[] = {default_setup(WORKLOAD_HOT, 1), default_setup(WORKLOAD_HOT, 1)};
    struct result results[COUNT_OF(setups)];
    double openings_us[COUNT_OF(setups)][OPENINGS];
    struct table *table = table_open("history", "Costs against the length of the history");

    setups[1].history.next_xid *= 10;
    for (size_t opening = 0; opening < OPENINGS; opening++)
        for (size_t i = 0; i < COUNT_OF(setups); i++)
            openings_us[i][opening] = time_opening_us(&setups[i].history);
    add_growth(table, "opening, us", median(openings_us[0], OPENINGS),
               median(openings_us[1], OPENINGS));
    contest(setups, COUNT_OF(setups), results);
    add_growth(table, "cached lookup, ns", results[0].cpu_ns, results[1].cpu_ns);
    table_close(table);
}
