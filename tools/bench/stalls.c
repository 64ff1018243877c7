/* The scenario that times each commit on a slow disk, with the background writer and without. */
#include <math.h>
#include <string.h>

#include "bench.h"
#include "draw.h"
#include "logs.h"
#include "table.h"
#include "watch.h"

#define BUFFERS 32u
#define COMMITS_PER_SECOND 200000u
#define RUN_DURATIONS 20u /* a run lasts this many times --duration */
#define WINDOWS 100u      /* into which its timeline is cut */
#define SLOW_IO_NS (20 * NS_PER_MS)
#define CHECKPOINT_DURATIONS 5u /* a second, by default */
#define ALLOWED_P999_US 20.0

struct paced_run {
    bool writer;
    bool checkpoints;

    struct scratch_log log;
    uint64_t began_ns;
    pthread_t checkpointer;
    int checkpoint_result;

    uint64_t commits;
    struct io_counts io;        /* by the committing thread */
    uint64_t stalls;            /* calls that took half of SLOW_IO_NS or more */
    struct histogram call;      /* from the start of the extension to the end of the commit */
    struct histogram since_due; /* the same, with any wait behind earlier commits */
    uint64_t window_longest_ns[WINDOWS];
};

static uint64_t run_length_ns(void)
{
    return RUN_DURATIONS * options.duration_ns;
}

static void *make_checkpoints(void *subject)
{
    struct paced_run *run = subject;
    const uint64_t period_ns = CHECKPOINT_DURATIONS * options.duration_ns;
    slru_client *client = NULL;
    int result = slru_client_open(run->log.log, &client);

    for (uint64_t at_ns = period_ns / 2; result == 0 && at_ns < run_length_ns();
         at_ns += period_ns) {
        sleep_until(run->began_ns + at_ns);
        result = slru_checkpoint(client);
    }
    slru_client_close(client);
    run->checkpoint_result = result;
    return NULL;
}

static void join_checkpointer(void *thread)
{
    pthread_join(*(pthread_t *)thread, NULL);
}

static void start_checkpointer(struct paced_run *run)
{
    const int error = pthread_create(&run->checkpointer, NULL, make_checkpoints, run);

    if (error != 0)
        fail("cannot start a thread: %s", strerror(error));
    cleanup_add(join_checkpointer, &run->checkpointer);
}

static void commit_on_schedule(struct paced_run *run, uint64_t first_xid)
{
    const uint64_t period_ns = NS_PER_SECOND / COMMITS_PER_SECOND;

    run->commits = run_length_ns() / period_ns;
    for (uint64_t i = 0; i < run->commits; i++) {
        const uint64_t due_ns = run->began_ns + i * period_ns;
        uint64_t *longest_ns = &run->window_longest_ns[i * WINDOWS / run->commits];
        uint64_t called_ns;

        check_interrupt();
        do
            called_ns = now_ns();
        while (called_ns < due_ns);
        log_check(&run->log, slru_clog_extend(run->log.client, first_xid + i));
        log_check(&run->log, slru_clog_commit(run->log.client, first_xid + i, 0));

        const uint64_t call_ns = now_ns() - called_ns;
        histogram_add(&run->call, call_ns);
        histogram_add(&run->since_due, called_ns - due_ns + call_ns);
        run->stalls += call_ns >= SLOW_IO_NS / 2;
        *longest_ns = call_ns > *longest_ns ? call_ns : *longest_ns;
    }
}

/* Opens a log in which every buffer is in use, and returns its next xid. */
static uint64_t open_full_log(struct scratch_log *log, bool writer)
{
    const struct history history = history_of((uint64_t)BUFFERS * PAGE_XIDS, 0);

    log_create(log, (slru_config){.buffers = BUFFERS, .io = watched_io()}, NULL);
    log_fill(log, &history, FIRST_XID);
    if (writer) {
        log_check(log, slru_writer_start(log->log));
        sleep_until(now_ns() + options.duration_ns); /* to clear the backlog of the filling */
    }
    return history.next_xid;
}

static void run_paced(struct paced_run *run)
{
    const struct history all_committed = {0};
    const uint64_t first_xid = open_full_log(&run->log, run->writer);

    /* A log that has checkpoints is never found with all of its buffers dirty. */
    if (run->checkpoints)
        log_check(&run->log, slru_checkpoint(run->log.client));
    watched_set_delay(SLOW_IO_NS);

    const struct stopwatch watch = stopwatch_start();
    run->began_ns = watch.began_ns;
    if (run->checkpoints)
        start_checkpointer(run);
    commit_on_schedule(run, first_xid);
    run->io = stopwatch_read(watch, 1).io;
    watched_set_delay(0);
    cleanup_run(&run->checkpointer);
    if (run->checkpoint_result != 0)
        fail("a checkpoint failed: %s", slru_strerror(run->checkpoint_result));
    for (uint64_t i = 0; i < run->commits; i++)
        log_expect(&run->log, &all_committed, first_xid + i);
    log_close(&run->log);
}

static const char *on_or_off(bool on)
{
    return on ? "on" : "off";
}

static void add_run_name(struct table *table, const struct paced_run *run)
{
    table_text(table, "checkpoints", "Checkpoints", on_or_off(run->checkpoints));
    table_text(table, "writer", "Writer", on_or_off(run->writer));
}

static void add_stalls(struct table *table, const struct paced_run *run)
{
    const uint64_t io_calls = run->io.reads + run->io.writes + run->io.syncs;
    const double p999_us = histogram_percentile_ns(&run->call, 99.9) / 1000;
    const double margin = io_calls + run->stalls > 0 ? -1 : ALLOWED_P999_US - p999_us;

    add_run_name(table, run);
    table_count(table, "committer_io", "I/O by the committer", io_calls);
    table_count(table, "stalls", "Calls over 10 ms", run->stalls);
    table_number(table, "p50_us", "p50 us", histogram_percentile_ns(&run->call, 50) / 1000);
    table_number(table, "p999_us", "p99.9 us", p999_us);
    table_number(table, "longest_us", "Longest us", (double)run->call.longest_ns / 1000);
    table_number(table, "p99_since_due_us", "p99 since due, us",
                 histogram_percentile_ns(&run->since_due, 99) / 1000);
    table_verdict(table, run->writer ? margin : NAN);
    table_end_row(table);
}

static void add_timeline(struct table *table, const struct paced_run *run)
{
    const double window_seconds = (double)run_length_ns() / NS_PER_SECOND / WINDOWS;

    for (uint32_t window = 0; window < WINDOWS; window++) {
        add_run_name(table, run);
        table_number(table, "seconds", "Seconds", window * window_seconds);
        table_number(table, "longest_us", "Longest us",
                     (double)run->window_longest_ns[window] / 1000);
        table_end_row(table);
    }
}

void scenario_stalls(void)
{
    struct table *table = table_open("stalls", "200,000 commits a second on a disk 20 ms slow");
    struct table *timeline = table_open("timeline", NULL);

    for (int checkpoints = 1; checkpoints >= 0; checkpoints--) {
        for (int writer = 1; writer >= 0; writer--) {
            struct paced_run run = {.writer = writer, .checkpoints = checkpoints};

            run_paced(&run);
            add_stalls(table, &run);
            add_timeline(timeline, &run);
        }
    }
    table_close(table);
    table_close(timeline);
}
