/* slru-dump live: reports on a running engine, once or at an interval. */
#include <stdlib.h>
#include <time.h>

#include "cli/xid.h"
#include "dump/live/snapshot.h"

#define INTERVAL_MIN_SECONDS 0.01
#define INTERVAL_MAX_SECONDS 86400.0

typedef struct schedule {
    struct timespec interval;
    uint64_t reports;
} schedule;

static bool parse_schedule(const invocation *call, schedule *plan)
{
    const char *typed = call->values[OPTION_INTERVAL];
    double seconds = 1;

    plan->reports = typed != NULL ? UINT64_MAX : 1;
    if (typed != NULL) {
        char *end;

        seconds = strtod(typed, &end);
        if (*end != '\0' || !(seconds >= INTERVAL_MIN_SECONDS && seconds <= INTERVAL_MAX_SECONDS))
            return report_failure("--interval: '%.80s' is not a number of seconds from %g to %g",
                                  typed, INTERVAL_MIN_SECONDS, INTERVAL_MAX_SECONDS);
    }
    plan->interval.tv_sec = (time_t)seconds;
    plan->interval.tv_nsec = (long)((seconds - (double)plan->interval.tv_sec) * 1e9);
    if (has_option(call, OPTION_JSON) && has_option(call, OPTION_PROMETHEUS))
        return report_failure("give --json or --prometheus, not both");
    return !has_option(call, OPTION_REPORTS) ||
           number_argument("--count", call->values[OPTION_REPORTS], 1, UINT32_MAX, &plan->reports);
}

static void print_report(const snapshot *taken, const invocation *call, bool repeating)
{
    if (has_option(call, OPTION_JSON)) {
        snapshot_print_json(taken);
    } else if (has_option(call, OPTION_PROMETHEUS)) {
        snapshot_print_prometheus(taken);
    } else {
        if (repeating)
            fputs(is_terminal(stdout) ? "\033[H\033[2J" : "\n", stdout);
        snapshot_print(taken);
    }
    fflush(stdout);
}

tool_status run_live(const invocation *call)
{
    schedule plan = {0};
    snapshot previous;

    if (!parse_schedule(call, &plan))
        return TOOL_FAILED;
    for (uint64_t report = 0; report < plan.reports && !output_failed(); report++) {
        snapshot taken;

        if (report > 0)
            nanosleep(&plan.interval, NULL);
        if (!snapshot_take(&taken, call, report > 0 ? &previous : NULL))
            return TOOL_FAILED;
        print_report(&taken, call, plan.reports > 1);
        snapshot_free(&taken);
        previous = taken;
    }
    return TOOL_OK;
}
