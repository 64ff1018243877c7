/* slru-dump live: snapshots of a running engine's statistics, once or at an interval. */
#include "dump/live/snapshot.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "dump/reader.h"

/* clang-format off */
#define COUNTER(name, help) {#name, offsetof(slru_counters, name), help}
/* clang-format on */

const counter counters[] = {
    COUNTER(hits, "Lookups answered from a buffer."),
    COUNTER(summary_hits, "Lookups answered from the summary."),
    COUNTER(cold_reads, "Lookups answered from one sector of a file."),
    COUNTER(page_misses, "Lookups answered from a whole page of a file."),
    COUNTER(changes, "Statuses, parents or ranges set."),
    COUNTER(pages_zeroed, "Pages added by extension."),
    COUNTER(pages_read, "Whole pages read."),
    COUNTER(evictions, "Pages that gave up their buffer."),
    COUNTER(foreground_writes, "Pages written by a client that needed the buffer."),
    COUNTER(background_writes, "Pages written by the background writer."),
    COUNTER(checkpoint_writes, "Pages written by a checkpoint."),
    COUNTER(wal_flushes, "Calls of the WAL hook."),
    COUNTER(existence_checks, "Segments checked for presence and length."),
    COUNTER(checkpoints, "Checkpoints."),
    COUNTER(truncations, "Truncations."),
    COUNTER(syncs, "Syncs of segments and of the directory."),
    COUNTER(reaped_clients, "Clients that died and were cleaned up."),
    COUNTER(writer_wakeups, "Times that the background writer woke."),
    COUNTER(writer_errors, "Failures of the background writer."),
    {NULL, 0, NULL},
};

const flag_name state_flags[] = {
    {SLRU_STATE_RECOVERING, "recovering"}, {SLRU_STATE_SYNC_FAILED, "sync_failed"},
    {SLRU_STATE_TEMPORARY, "temporary"},   {SLRU_STATE_READERS_ONLY, "readers_only"},
    {SLRU_STATE_WRITER, "writer"},         {0, NULL},
};

const flag_name slot_flags[] = {
    {SLRU_SLOT_DIRTY, "dirty"},
    {SLRU_SLOT_WRITING, "writing"},
    {SLRU_SLOT_PINNED, "pinned"},
    {SLRU_SLOT_REFERENCED, "referenced"},
    {0, NULL},
};

uint64_t counter_value(const slru_counters *values, const counter *which)
{
    uint64_t value;

    memcpy(&value, (const char *)values + which->offset, sizeof value);
    return value;
}

double counter_rate(const snapshot *taken, const counter *which)
{
    return (double)counter_value(&taken->recent, which) / taken->recent_seconds;
}

uint64_t lookups_in(const slru_counters *values)
{
    return values->hits + values->summary_hits + values->cold_reads + values->page_misses;
}

double hit_ratio(const snapshot *taken)
{
    const uint64_t misses = taken->recent.cold_reads + taken->recent.page_misses;

    return 1 - (double)misses / (double)slru_max(lookups_in(&taken->recent), 1);
}

uint64_t bucket_age_max(size_t bucket)
{
    return (UINT64_C(1) << bucket) - 1;
}

/* The wall clock can step back. */
static double seconds_since(const snapshot *taken, uint64_t unix_ms)
{
    return (double)(taken->taken_unix_ms - slru_min(unix_ms, taken->taken_unix_ms)) / 1000;
}

double writer_idle_seconds(const snapshot *taken)
{
    return seconds_since(taken, taken->stats.writer_step_unix_ms);
}

const char *holder_name(const snapshot *taken)
{
    static const char *const names[] = {[SLRU_HELD_BY_NOBODY] = "nobody",
                                        [SLRU_HELD_BY_TRANSACTION] = "transaction",
                                        [SLRU_HELD_BY_SNAPSHOT] = "snapshot",
                                        [SLRU_HELD_BY_PREPARED] = "prepared",
                                        [SLRU_HELD_BY_DOUBT] = "doubt"};

    return names[taken->stats.holder];
}

double held_seconds(const snapshot *taken)
{
    const uint64_t since_unix_ms = taken->stats.held_since_unix_ms;

    return since_unix_ms != 0 ? seconds_since(taken, since_unix_ms) : 0;
}

/* ---- Taking one ---------------------------------------------------------------------------- */

static void snapshot_free(const snapshot *taken)
{
    free(taken->banks);
    free(taken->slots);
    free(taken->clients);
    free(taken->report);
}

static int copy_report(snapshot *taken, const slru_log *handle)
{
    for (size_t capacity = 4096;; capacity *= 4) {
        taken->report = allocated(realloc(taken->report, capacity));

        const int length = slru_stats_report(handle, taken->report, capacity);

        if (length < 0 || (size_t)length < capacity)
            return length;
    }
}

static int copy_statistics(snapshot *taken, const slru_log *handle)
{
    const slru_layout *layout = &taken->stats.layout;
    int result = slru_stats_get(handle, &taken->stats);

    if (result < 0)
        return result;
    taken->banks = allocated(calloc(layout->banks, sizeof *taken->banks));
    taken->slots = allocated(calloc(layout->buffers, sizeof *taken->slots));
    taken->clients = allocated(calloc(layout->max_clients, sizeof *taken->clients));
    for (uint32_t i = 0; i < layout->banks && result == 0; i++)
        result = slru_stats_bank(handle, i, &taken->banks[i]);
    for (uint32_t i = 0; i < layout->buffers && result == 0; i++)
        result = slru_stats_slot(handle, i, &taken->slots[i]);
    for (uint32_t i = 0; i < layout->max_clients && result == 0; i++)
        result = slru_stats_client(handle, i, &taken->clients[i]);
    return result < 0 ? result : copy_report(taken, handle);
}

/* After a reset or a restart of the engine, the counts begin again and so do the rates. */
static void measure_recent(snapshot *taken, const snapshot *previous)
{
    const bool continues =
        previous != NULL && previous->stats.since_unix_ms == taken->stats.since_unix_ms;

    taken->recent = taken->stats.counters;
    taken->recent_seconds =
        seconds_since(taken, continues ? previous->taken_unix_ms : taken->stats.since_unix_ms);
    if (taken->recent_seconds < 0.001)
        taken->recent_seconds = 0.001;
    for (const counter *which = counters; continues && which->name != NULL; which++) {
        const uint64_t now = counter_value(&taken->stats.counters, which);
        const uint64_t gain = now - slru_min(counter_value(&previous->stats.counters, which), now);

        memcpy((char *)&taken->recent + which->offset, &gain, sizeof gain);
    }
}

/* Rates are measured from `previous`, which may be NULL. Reports a failure. */
static bool snapshot_take(snapshot *taken, const invocation *call, const snapshot *previous)
{
    struct timespec now;
    slru_log *handle;

    *taken = (snapshot){.path = call->operands[0]};
    if (!attach_to_engine(call, &handle))
        return false;

    const int result = copy_statistics(taken, handle);
    clock_gettime(CLOCK_REALTIME, &now);
    slru_close(handle);
    if (result < 0) {
        snapshot_free(taken);
        report_failure("cannot read the statistics: %s", slru_strerror(result));
        return false;
    }
    taken->taken_unix_ms = (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
    measure_recent(taken, previous);
    return true;
}

/* ---- The command --------------------------------------------------------------------------- */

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
