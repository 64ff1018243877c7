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
#define OLD_PAGES 64u /* of the filled pages, which have lost their buffers by default */
#define CROWD_CLIENTS 10000u
#define CROWD_CALLS 200u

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

static uint64_t watched_xid(uint64_t page)
{
    return page * PAGE_XIDS + FIRST_XID + scramble(page + 1) % (PAGE_XIDS - FIRST_XID);
}

/* One xid of each old page, in random order. Usually they have committed. */
static struct timing look_up_old_unfinished(bool awkward)
{
    const struct history history = history_of((uint64_t)FILLED_PAGES * PAGE_XIDS, ABORT_PERCENT);
    const int wanted = awkward ? SLRU_IN_PROGRESS : SLRU_COMMITTED;
    uint64_t *xids = allocate(OPERATIONS * sizeof *xids);
    struct scratch_log log;
    uint64_t state = 0;

    log_create(&log, (slru_config){.io = watched_io()}, NULL);
    for (uint64_t page = 0; page < FILLED_PAGES; page++) {
        struct history so_far = history;

        so_far.next_xid = watched_xid(page);
        log_fill(&log, &so_far, page > 0 ? watched_xid(page - 1) + 1 : FIRST_XID);
        log_check(&log, slru_clog_extend(log.client, watched_xid(page)));
        if (!awkward)
            log_check(&log, slru_clog_commit(log.client, watched_xid(page), 0));
    }
    for (uint32_t i = 0; i < OPERATIONS; i++)
        xids[i] = watched_xid(draw_between(&state, 1, OLD_PAGES));

    const struct stopwatch watch = stopwatch_start();
    for (uint32_t i = 0; i < OPERATIONS; i++)
        if (slru_clog_get(log.client, xids[i]) != wanted)
            fail("libslru: wrong answer for %" PRIu64, xids[i]);

    const struct timing timing = stopwatch_read(watch, OPERATIONS);
    log_close(&log);
    free(xids);
    return timing;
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

/* Opens a crowd of clients, closes all but the last `staying`, and then times `work`. */
static struct timing time_in_crowd(uint32_t opened, uint32_t staying,
                                   struct timing (*work)(const struct scratch_log *log))
{
    static slru_client *crowd[CROWD_CLIENTS];
    struct scratch_log log;

    log_create(&log, (slru_config){.max_clients = CROWD_CLIENTS + 2, .io = unsynced_io()}, NULL);
    log_check(&log, slru_clog_extend(log.client, FIRST_XID + OPERATIONS));
    for (uint32_t i = 0; i < opened; i++)
        log_check(&log, slru_client_open(log.log, &crowd[i]));
    for (uint32_t i = 0; i < opened - staying; i++)
        slru_client_close(crowd[i]);
    log_check(&log, slru_checkpoint(log.client));

    const struct timing timing = work(&log);
    for (uint32_t i = opened - staying; i < opened; i++)
        slru_client_close(crowd[i]);
    log_close(&log);
    /* cppcheck-suppress returnDanglingLifetime ; a timing has no pointers */
    return timing;
}

/* A top and three children each, whose commit is begun first, as with a WAL. */
static struct timing commit_small_trees(const struct scratch_log *log)
{
    const uint32_t trees = OPERATIONS / 16;
    const struct stopwatch watch = stopwatch_start();

    for (uint64_t top = FIRST_XID; top < FIRST_XID + 4 * trees; top += 4) {
        const uint64_t children[] = {top + 1, top + 2, top + 3};

        log_check(log, slru_clog_begin_commit(log->client, top));
        log_check(log, slru_clog_commit_tree(log->client, top, children, COUNT_OF(children), 0));
    }
    return stopwatch_read(watch, trees);
}

static struct timing commit_and_checkpoint(const struct scratch_log *log)
{
    const struct stopwatch watch = stopwatch_start();

    for (uint64_t xid = FIRST_XID; xid < FIRST_XID + CROWD_CALLS; xid++) {
        log_check(log, slru_clog_commit(log->client, xid, 0));
        log_check(log, slru_checkpoint(log->client));
    }
    return stopwatch_read(watch, CROWD_CALLS);
}

static struct timing open_and_close_client(const struct scratch_log *log)
{
    const struct stopwatch watch = stopwatch_start();

    for (uint32_t i = 0; i < CROWD_CALLS; i++) {
        slru_client *client;

        log_check(log, slru_client_open(log->log, &client));
        slru_client_close(client);
    }
    return stopwatch_read(watch, CROWD_CALLS);
}

/* Usually there has only ever been one other client. */
static struct timing tree_after_crowd(bool awkward)
{
    return time_in_crowd(awkward ? CROWD_CLIENTS : 1, 0, commit_small_trees);
}

static struct timing tree_beside_last_of_crowd(bool awkward)
{
    return time_in_crowd(awkward ? CROWD_CLIENTS : 1, 1, commit_small_trees);
}

static struct timing checkpoint_beside_last_of_crowd(bool awkward)
{
    return time_in_crowd(awkward ? CROWD_CLIENTS : 1, 1, commit_and_checkpoint);
}

static struct timing checkpoint_in_crowd(bool awkward)
{
    const uint32_t others = awkward ? CROWD_CLIENTS : 1;

    return time_in_crowd(others, others, commit_and_checkpoint);
}

static struct timing open_in_crowd(bool awkward)
{
    const uint32_t others = awkward ? CROWD_CLIENTS : 1;

    return time_in_crowd(others, others, open_and_close_client);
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
    const struct path directory = awkward ? pg_xact_of(&history) : log_of_history(&history);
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

/* What a target says of the files, besides the time. */
enum reading {
    READS_ANYTHING,
    READS_NOTHING,
    READS_AS_USUAL /* both states read files, and the limit holds for the bytes as well */
};

static const struct cliff {
    const char *name;
    struct timing (*run)(bool awkward);
    enum reading reading;
} cliffs[] = {
    {"Lookup with the LSN", look_up_with_lsn, READS_NOTHING},
    {"The same before the WAL is flushed", look_up_unflushed, READS_NOTHING},
    {"Old xids in order, all buffers dirty", scan_past_dirty_buffers, READS_ANYTHING},
    {"The same with no summary", scan_without_summary, READS_ANYTHING},
    {"Old xid that is still unfinished", look_up_old_unfinished, READS_NOTHING},
    {"Large tree on evicted pages", commit_evicted_tree, READS_ANYTHING},
    {"Commit beside one in doubt", commit_beside_doubt, READS_NOTHING},
    {"Commit, cached pages 256 apart", commit_on_shared_hint, READS_NOTHING},
    {"Lookup, cached pages 256 apart", look_up_on_shared_hint, READS_NOTHING},
    {"Tree after 10,000 clients have closed", tree_after_crowd, READS_ANYTHING},
    {"Tree while the last of them stays", tree_beside_last_of_crowd, READS_ANYTHING},
    {"Checkpoint while the last stays", checkpoint_beside_last_of_crowd, READS_ANYTHING},
    {"Unsynced checkpoint beside 10,000", checkpoint_in_crowd, READS_ANYTHING},
    {"Opening a client beside 10,000", open_in_crowd, READS_ANYTHING},
    {"Slow read beside constant checkpoints", read_beside_checkpoints, READS_ANYTHING},
    {"Cold read in PostgreSQL's format", read_postgres_format, READS_AS_USUAL},
    {"Recovery with tenfold history", end_long_recovery, READS_ANYTHING},
};

/*
 * A round times both states, one right after the other, and the median of the rounds' ratios
 * counts. The machine's speed can double between rounds, but seldom within one.
 */
static void measure_cliff(struct table *table, const struct cliff *cliff)
{
    double usual_ns[ROUNDS_MAX];
    double awkward_ns[ROUNDS_MAX];
    double ratios[ROUNDS_MAX];
    struct timing usual = {0};
    struct timing awkward = {0};

    for (uint32_t round = 0; round < options.rounds; round++) {
        check_interrupt();
        usual = cliff->run(false);
        awkward = cliff->run(true);
        usual_ns[round] = usual.ns;
        awkward_ns[round] = awkward.ns;
        ratios[round] = awkward.ns / usual.ns;
    }

    const double ratio = median(ratios, options.rounds);
    const double bytes_ratio = cliff->reading == READS_AS_USUAL
                                   ? (double)awkward.io.read_bytes / (double)usual.io.read_bytes
                                   : NAN;
    const bool read_wrongly = cliff->reading == READS_NOTHING && awkward.io.reads > 0;
    table_text(table, "state", "State", cliff->name);
    table_number(table, "usual_ns", "Usual ns", median(usual_ns, options.rounds));
    table_number(table, "ns", "ns", median(awkward_ns, options.rounds));
    table_number(table, "reads", "Reads", awkward.io.reads > 0 ? (double)awkward.io.reads : NAN);
    table_number(table, "bytes_ratio", "Bytes over usual", bytes_ratio);
    table_number(table, "ratio", "Over usual", ratio);
    table_number(table, "target", "Target", SLOWDOWN_MAX);
    table_verdict(table, read_wrongly ? -1 : SLOWDOWN_MAX - fmax(ratio, bytes_ratio));
    table_end_row(table);
}

void scenario_cliffs(void)
{
    struct table *table = table_open("cliffs", "Operations in awkward states");

    for (size_t i = 0; i < COUNT_OF(cliffs); i++)
        measure_cliff(table, &cliffs[i]);
    table_close(table);
}
