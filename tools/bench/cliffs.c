/*
 * The scenario that looks for cliffs: states of the log in which an operation takes far longer than
 * usual. Each function below times one operation, either in its awkward state or in the usual one.
 */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "draw.h"
#include "entrant.h"
#include "scenarios.h"
#include "table.h"
#include "watch.h"

#define SLOWDOWN_MAX 2.0
#define OPERATIONS 200000u
#define TREE_XIDS 300000u
#define COLD_LOOKUPS 20000u
#define FILLED_PAGES 100u
#define ROOMY_BUFFERS 128u /* which hold all of those pages */
#define BUSY_PAGE 4096u    /* a table of any smaller power of two gives it the entry of page 0 */
#define HINT_PAGES 256u    /* with 32 buffers, pages this far apart share a hint */
#define SLOW_READ_NS (30 * NS_PER_MS)
#define CHECKPOINT_PAUSE_NS (5 * NS_PER_MS)

/* Makes a log and ends its xids from `first_xid` on, with no writer and no checkpoint. */
static struct history fill_pages(struct scratch_log *log, slru_config config, uint32_t pages,
                                 uint64_t first_xid)
{
    const struct history history = history_of((uint64_t)pages * PAGE_XIDS, 5);

    config.io = watched_io();
    log_create(log, config, NULL);
    log_fill(log, &history, first_xid);
    return history;
}

/* The answers are checked afterwards, since working them out costs as much as a lookup. */
static struct timing look_up_run(const struct scratch_log *log, const struct history *history,
                                 uint64_t first_xid, bool with_lsn)
{
    static int8_t answers[OPERATIONS];
    const struct stopwatch watch = stopwatch_start();
    uint64_t lsn;

    for (uint32_t i = 0; i < OPERATIONS; i++)
        answers[i] = (int8_t)(with_lsn ? slru_clog_get_lsn(log->client, first_xid + i, &lsn)
                                       : slru_clog_get(log->client, first_xid + i));

    const struct timing timing = stopwatch_read(watch, OPERATIONS);
    for (uint32_t i = 0; i < OPERATIONS; i++)
        log_check_answer(log, history, first_xid + i, answers[i]);
    return timing;
}

/* Usually without the LSN. */
static struct timing look_up_with_lsn(bool awkward)
{
    struct scratch_log log;
    const struct history history = fill_pages(&log, (slru_config){0}, HOT_PAGES, FIRST_XID);
    const struct timing timing = look_up_run(&log, &history, FIRST_XID, awkward);

    log_close(&log);
    return timing;
}

static int flush_no_wal(void *context, uint64_t lsn)
{
    (void)context;
    (void)lsn;
    return 0;
}

/* Lookups of asynchronous commits whose WAL is not flushed yet. Usually it is. */
static struct timing look_up_unflushed(bool awkward)
{
    const struct history all_committed = {0};
    const uint64_t end_xid = FIRST_XID + OPERATIONS;
    struct scratch_log log;

    log_create(&log, (slru_config){.io = watched_io(), .wal_flush = flush_no_wal}, NULL);
    log_check(&log, slru_clog_extend(log.client, end_xid));
    for (uint64_t xid = FIRST_XID; xid < end_xid; xid++)
        log_check(&log, slru_clog_commit(log.client, xid, xid));
    if (!awkward)
        slru_wal_flushed(log.log, end_xid);

    const struct timing timing = look_up_run(&log, &all_committed, FIRST_XID, true);
    log_close(&log);
    return timing;
}

/* Consecutive old xids, while no buffer can be had without a write. Usually they are cached. */
static struct timing scan_old_xids(bool awkward, uint64_t summary_bytes)
{
    const slru_config config = {.buffers = awkward ? 0 : ROOMY_BUFFERS,
                                .summary_bytes = summary_bytes};
    struct scratch_log log;
    const struct history history = fill_pages(&log, config, FILLED_PAGES, FIRST_XID);
    const struct timing timing = look_up_run(&log, &history, FIRST_XID, false);

    log_close(&log);
    return timing;
}

static struct timing scan_past_dirty_buffers(bool awkward)
{
    return scan_old_xids(awkward, 0);
}

static struct timing scan_without_summary(bool awkward)
{
    return scan_old_xids(awkward, SLRU_NONE);
}

/* The oldest xids of the same log commit as one ordered tree. Usually their pages are cached. */
static struct timing commit_evicted_tree(bool awkward)
{
    const slru_config config = {.buffers = awkward ? 0 : ROOMY_BUFFERS};
    const struct history all_committed = {0};
    uint64_t *xids = allocate(TREE_XIDS * sizeof *xids);
    struct scratch_log log;

    fill_pages(&log, config, FILLED_PAGES, FIRST_XID + TREE_XIDS);
    for (uint32_t i = 0; i < TREE_XIDS; i++)
        xids[i] = FIRST_XID + i;

    const struct stopwatch watch = stopwatch_start();
    log_check(&log, slru_clog_commit_tree(log.client, xids[0], xids + 1, TREE_XIDS - 1, 0));

    const struct timing timing = stopwatch_read(watch, TREE_XIDS);
    for (uint32_t i = 0; i < TREE_XIDS; i++)
        log_expect(&log, &all_committed, xids[i]);
    log_close(&log);
    free(xids);
    return timing;
}

static struct timing commit_run(const struct scratch_log *log, uint64_t first_xid)
{
    const struct stopwatch watch = stopwatch_start();

    for (uint64_t xid = first_xid; xid < first_xid + OPERATIONS; xid++)
        log_check(log, slru_clog_commit(log->client, xid, 0));
    return stopwatch_read(watch, OPERATIONS);
}

/*
 * Caches the oldest pages beside the newest. These share their hints in the awkward state, and
 * usually do not. Then it times commits on the newest, or lookups on the oldest.
 */
static struct timing use_both_ends(bool awkward, bool commits)
{
    const struct history all_committed = {0};
    const uint64_t new_xid = (uint64_t)(awkward ? HINT_PAGES : HINT_PAGES / 2) * PAGE_XIDS;
    struct scratch_log log;

    log_create(&log, (slru_config){.io = watched_io()}, NULL);
    log_check(&log, slru_clog_extend(log.client, new_xid + OPERATIONS));
    commit_run(&log, FIRST_XID);

    const struct timing timing =
        commits ? commit_run(&log, new_xid) : look_up_run(&log, &all_committed, FIRST_XID, true);
    log_close(&log);
    return timing;
}

static struct timing commit_on_shared_hint(bool awkward)
{
    return use_both_ends(awkward, true);
}

static struct timing look_up_on_shared_hint(bool awkward)
{
    return use_both_ends(awkward, false);
}

static void leave_in_doubt(const struct scratch_log *log, uint64_t xid)
{
    slru_client *client;
    uint64_t doubted;

    log_check(log, slru_client_open(log->log, &client));

    const int result = slru_clog_begin_commit(client, xid);
    slru_client_close(client);
    if (result != 0 || slru_clog_in_doubt(log->client, &doubted, 1) != 1)
        fail("libslru: xid %" PRIu64 " did not come to be in doubt", xid);
}

static struct timing commit_beside_doubt(bool awkward)
{
    struct scratch_log log;

    log_create(&log, (slru_config){.io = watched_io()}, NULL);
    log_check(&log, slru_clog_extend(log.client, FIRST_XID + OPERATIONS));
    if (awkward)
        leave_in_doubt(&log, FIRST_XID);

    const struct timing timing = commit_run(&log, FIRST_XID + 1);
    log_check(&log, slru_clog_commit(log.client, FIRST_XID, 0));
    log_close(&log);
    return timing;
}

/* A thread that changes and checkpoints BUSY_PAGE until it is told to stop. */
struct rewriter {
    slru_log *log;
    pthread_t thread;
    atomic_bool stop;
    int result;
};

static void *rewrite_busy_page(void *subject)
{
    static uint64_t xid = (uint64_t)BUSY_PAGE * PAGE_XIDS; /* each round goes on from the last */
    struct rewriter *rewriter = subject;
    slru_client *client = NULL;
    int result = slru_client_open(rewriter->log, &client);

    while (result == 0 && !atomic_load(&rewriter->stop)) {
        result = slru_clog_commit(client, xid++, 0);
        if (result == 0)
            result = slru_checkpoint(client);
        sleep_until(now_ns() + CHECKPOINT_PAUSE_NS);
    }
    slru_client_close(client);
    rewriter->result = result;
    return NULL;
}

/* Opens a log that ends with BUSY_PAGE and has the history's outcomes on page 0, uncached. */
static void open_far_log(struct scratch_log *log, const struct history *history)
{
    const struct path directory = scratch_path("far");

    if (access(directory.text, F_OK) != 0) {
        log_open(log, directory.text, (slru_config){.flags = SLRU_CREATE, .io = unsynced_io()});
        log_fill(log, history, FIRST_XID);
        log_check(log, slru_clog_extend(log->client, (uint64_t)BUSY_PAGE * PAGE_XIDS));
        log_close(log);
        scratch_sync();
    }
    log_open(log, directory.text, (slru_config){.timeout_ms = 500, .io = watched_io()});
}

/* One slow read of page 0, while another page is written again and again. Usually none is. */
static struct timing read_beside_checkpoints(bool awkward)
{
    const struct history history = history_of(PAGE_XIDS, 5);
    struct scratch_log log;

    open_far_log(&log, &history);

    struct rewriter rewriter = {.log = log.log, .stop = !awkward};
    const int error = pthread_create(&rewriter.thread, NULL, rewrite_busy_page, &rewriter);
    if (error != 0)
        fail("cannot start a thread: %s", strerror(error));
    watched_set_read_delay(SLOW_READ_NS);

    const struct stopwatch watch = stopwatch_start();
    const int answer = slru_clog_get(log.client, FIRST_XID);
    const struct timing timing = stopwatch_read(watch, 1);

    watched_set_read_delay(0);
    atomic_store(&rewriter.stop, true);
    pthread_join(rewriter.thread, NULL);
    if (rewriter.result != 0)
        fail("a checkpoint failed: %s", slru_strerror(rewriter.result));
    /* A lookup that gives up has taken the whole timeout, which its row then shows. */
    if (answer != SLRU_EBUSY)
        log_check_answer(&log, &history, FIRST_XID, answer);
    log_close(&log);
    return timing;
}

static struct path pg_xact_of(const struct history *history)
{
    const struct path directory = scratch_path("history-pg_xact");

    if (access(directory.text, F_OK) != 0) {
        size_t bytes;
        const uint8_t *statuses = packed_history(history, &bytes);

        write_pg_xact(directory.text, statuses, bytes);
    }
    return directory;
}

/* Lookups all over the history with no summary. Usually the format is the native one. */
static struct timing read_postgres_format(bool awkward)
{
    const struct history history = history_of(options.history_xids, ABORT_PERCENT);
    const struct path directory =
        awkward ? pg_xact_of(&history) : log_of_history(&this_release, &history);
    slru_config config = {.summary_bytes = SLRU_NONE, .io = watched_io()};
    struct scratch_log log;
    uint64_t state = 0;

    config.format = awkward ? SLRU_FORMAT_POSTGRES : SLRU_FORMAT_NATIVE;
    log_open(&log, directory.text, config);

    const struct stopwatch watch = stopwatch_start();
    for (uint32_t i = 0; i < COLD_LOOKUPS; i++)
        log_expect(&log, &history, draw_between(&state, FIRST_XID, history.next_xid));

    const struct timing timing = stopwatch_read(watch, COLD_LOOKUPS);
    log_close(&log);
    return timing;
}

/* The scenario `restart` has the rounds. Usually the history is a tenth as long. */
static struct timing end_long_recovery(bool awkward)
{
    return (struct timing){.ns = end_of_recovery_ns(awkward)};
}

static const struct cliff {
    const char *name;
    struct timing (*run)(bool awkward);
    bool same_bytes; /* both states read files, so the target holds for the bytes read as well */
} cliffs[] = {
    {"Lookup with the LSN", look_up_with_lsn, false},
    {"The same before the WAL is flushed", look_up_unflushed, false},
    {"Old xids in order, all buffers dirty", scan_past_dirty_buffers, false},
    {"The same with no summary", scan_without_summary, false},
    {"Large tree on evicted pages", commit_evicted_tree, false},
    {"Commit beside one in doubt", commit_beside_doubt, false},
    {"Commit, cached pages 256 apart", commit_on_shared_hint, false},
    {"Lookup, cached pages 256 apart", look_up_on_shared_hint, false},
    {"Slow read beside constant checkpoints", read_beside_checkpoints, false},
    {"Cold read in PostgreSQL's format", read_postgres_format, true},
    {"Recovery with tenfold history", end_long_recovery, false},
};

static struct timing quicker(struct timing a, struct timing b)
{
    return a.ns <= b.ns ? a : b;
}

/*
 * Most of these timings last under a millisecond, so a busy neighbour on the same core doubles one
 * of them whole or not at all. Two medians could then differ by that factor; the quickest rounds do
 * not.
 */
static void measure_cliff(struct table *table, const struct cliff *cliff)
{
    struct timing usual = {.ns = INFINITY};
    struct timing awkward = {.ns = INFINITY};

    for (uint32_t round = 0; round < options.rounds; round++) {
        check_interrupt();
        usual = quicker(cliff->run(false), usual);
        awkward = quicker(cliff->run(true), awkward);
    }

    const double bytes_ratio =
        cliff->same_bytes ? (double)awkward.io.read_bytes / (double)usual.io.read_bytes : NAN;
    table_text(table, "state", "State", cliff->name);
    table_number(table, "usual_ns", "Usual ns", usual.ns);
    table_number(table, "ns", "ns", awkward.ns);
    table_number(table, "reads", "Reads", awkward.io.reads > 0 ? (double)awkward.io.reads : NAN);
    table_number(table, "bytes_ratio", "Bytes over usual", bytes_ratio);
    table_number(table, "ratio", "Over usual", awkward.ns / usual.ns);
    table_number(table, "target", "Target", SLOWDOWN_MAX);
    table_verdict(table, SLOWDOWN_MAX - fmax(awkward.ns / usual.ns, bytes_ratio));
    table_end_row(table);
}

void scenario_cliffs(void)
{
    struct table *table = table_open("cliffs", "Operations in awkward states");

    for (size_t i = 0; i < COUNT_OF(cliffs); i++)
        measure_cliff(table, &cliffs[i]);
    table_close(table);
}
