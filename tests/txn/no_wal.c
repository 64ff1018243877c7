/* An engine with no WAL. */
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <string.h>

#include "death/victim.h"
#include "txn/tests.h"

enum {
    COMMITTERS = 16
};

typedef struct spied_log {
    io_spy spy;
    slru_config config;
    test_log started;
    slru_client *observer;
    uint64_t xid;
    _Atomic unsigned interceptions;
} spied_log;

static spied_log *start_spied(void)
{
    spied_log *self = shared_memory(sizeof *self);

    spy_init(&self->spy);
    self->spy.context = self;
    self->config = log_config();
    self->config.io = &self->spy.io;
    self->started = start_log(&self->config, NULL, NULL);
    return self;
}

static uint64_t syncs_of(const spied_log *self)
{
    return self->spy.calls[SPY_SYNC] + self->spy.calls[SPY_SYNC_DIRECTORY];
}

static int look_up_meanwhile(void *context, const spy_call *call)
{
    spied_log *self = context;

    if (call->operation == SPY_SYNC) {
        slru_snapshot *snapshot = take(self->observer);

        expect_status(self->observer, self->xid, SLRU_IN_PROGRESS);
        expect(!sees(snapshot, self->xid));
        slru_snapshot_release(snapshot);
        self->interceptions++;
    }
    return 0;
}

START_TEST(a_commit_is_durable_before_it_shows)
{
    spied_log *self = start_spied();
    slru_client *client = self->started.client;

    self->observer = open_client(self->started.log);
    self->xid = begin(client);
    expect_refusal(client, slru_txn_commit(client, 7), "no WAL");
    expect_refusal(client, slru_txn_detach(client, self->xid), "no WAL");
    self->spy.intercept = look_up_meanwhile;
    expect_ok(client, slru_txn_commit(client, 0));
    self->spy.intercept = NULL;
    expect_equal(self->interceptions, 1);
    expect_status(self->observer, self->xid, SLRU_COMMITTED);
    slru_client_close(self->observer);
    crash(self->started);
    self->started = start_log(&self->config, NULL, NULL);
    expect_status(self->started.client, self->xid, SLRU_COMMITTED);
    test_log_close(self->started);
}
END_TEST

START_TEST(a_commit_costs_one_sync_unless_the_journal_is_full)
{
    spied_log *self = start_spied();
    const uint64_t at_start = syncs_of(self);

    for (int i = 0; i < 600; i++) {
        (void)begin(self->started.client);

        const uint64_t before = syncs_of(self);

        commit(self->started.client);
        expect_at_least(syncs_of(self) - before, 1);
        expect_at_most(syncs_of(self) - before, i < 100 ? 1 : 3);
    }
    expect_at_most(syncs_of(self) - at_start, 610);
    test_log_close(self->started);
}
END_TEST

/* The first sync lasts until every committer has come. */
static int await_committers(void *context, const spy_call *call)
{
    spied_log *self = context;

    if (call->operation != SPY_SYNC || self->interceptions++ > 0)
        return 0;
    for (uint32_t record = 1; record <= COMMITTERS; record++) {
        slru_client_stats stats = {0};

        while (stats.begun_xid == 0 && sched_yield() == 0)
            expect_result(slru_stats_client(self->started.log, record, &stats), SLRU_OK, NULL);
    }
    return 0;
}

static void *commit_in_thread(void *log)
{
    slru_client *client = open_client(log);

    (void)run_one(client);
    slru_client_close(client);
    return NULL;
}

START_TEST(concurrent_commits_share_syncs)
{
    spied_log *self = start_spied();
    const uint64_t before = syncs_of(self);
    pthread_t threads[COMMITTERS];

    self->spy.intercept = await_committers;
    for (size_t i = 0; i < COMMITTERS; i++)
        expect_equal(pthread_create(&threads[i], NULL, commit_in_thread, self->started.log), 0);
    for (size_t i = 0; i < COMMITTERS; i++)
        expect_equal(pthread_join(threads[i], NULL), 0);
    expect_at_most(syncs_of(self) - before, 2);
    crash(self->started);
    self->started = start_log(&self->config, NULL, NULL);
    for (uint64_t xid = 1; xid <= COMMITTERS; xid++)
        expect_status(self->started.client, xid, SLRU_COMMITTED);
    test_log_close(self->started);
}
END_TEST

static int fail_syncs(void *context, const spy_call *call)
{
    (void)context;
    return call->operation == SPY_SYNC ? -EIO : 0;
}

/* After this the log can still be closed cleanly. */
static int fail_page_writes(void *context, const spy_call *call)
{
    (void)context;
    return call->operation == SPY_WRITE ? -EIO : 0;
}

enum {
    REPEATED,
    CLOSED,
    CLOSED_WITH_THE_LOG,
    SEQUELS
};

START_TEST(a_commit_that_has_failed_can_only_commit)
{
    spied_log *self = start_spied();
    slru_client *observer = self->started.client;
    slru_client *client = open_client(self->started.log);
    const uint64_t xid = begin(client);

    self->spy.intercept = _i == CLOSED_WITH_THE_LOG ? fail_page_writes : fail_syncs;
    expect_call(client, slru_txn_commit(client, 0), SLRU_EIO);
    self->spy.intercept = NULL;
    expect_status(observer, xid, SLRU_IN_PROGRESS);
    expect_refusal(client, slru_txn_abort(client), "repeat slru_txn_commit");
    if (_i == REPEATED)
        expect_ok(client, slru_txn_commit(client, 0));
    slru_client_close(client);
    if (_i == CLOSED) {
        expect_refusal(observer, slru_clog_abort(observer, xid), "slru_txn_commit");
        expect_equal(oldest_needed(observer), xid + 1);
    }
    if (_i == CLOSED_WITH_THE_LOG)
        test_log_close(self->started);
    else
        crash(self->started);
    self->started = start_log(&self->config, NULL, NULL);
    expect_status(self->started.client, xid, SLRU_COMMITTED);
    test_log_close(self->started);
}
END_TEST

/* The second commit takes the first along, and still no truncation can pass it. */
START_TEST(a_commit_that_another_has_finished_can_be_repeated)
{
    slru_config config = small_config(SLRU_FORMAT_NATIVE);
    io_spy spy;

    spy_init(&spy);
    config.io = &spy.io;

    const test_log started = start_log(&config, NULL, NULL);
    slru_client *client = open_client(started.log);
    const uint64_t xid = begin(client);

    spy.intercept = fail_page_writes;
    expect_call(client, slru_txn_commit(client, 0), SLRU_EIO);
    spy.intercept = NULL;
    (void)run_one(started.client);
    expect_status(started.client, xid, SLRU_COMMITTED);
    skip_pages(started.client, 1);

    const uint64_t horizon = oldest_needed(started.client);

    expect_at_least(horizon, xid + 1);
    expect_refusal(started.client, slru_clog_truncate(started.client, horizon), "finish it first");
    expect_ok(client, slru_txn_commit(client, 0));
    expect_ok(started.client, slru_clog_truncate(started.client, horizon));
    (void)run_one(client);
    slru_client_close(client);
    test_log_close(started);
}
END_TEST

static int fail_reads(void *context, const spy_call *call)
{
    (void)context;
    return call->operation == SPY_READ ? -EIO : 0;
}

START_TEST(a_commit_that_could_not_read_its_page_is_completed)
{
    slru_config config = small_config(SLRU_FORMAT_NATIVE);
    io_spy spy;

    spy_init(&spy);
    config.io = &spy.io;

    const test_log started = start_log(&config, NULL, NULL);
    slru_client *client = open_client(started.log);
    const uint64_t xid = begin(client);

    skip_pages(started.client, 8);
    spy.intercept = fail_reads;
    expect_call(client, slru_txn_commit(client, 0), SLRU_EIO);
    spy.intercept = NULL;
    slru_client_close(client);
    (void)oldest_needed(started.client);
    expect_status(started.client, xid, SLRU_COMMITTED);
    test_log_close(started);
}
END_TEST

static void begin_the_aborted(slru_client *client)
{
    expect_call(client, slru_clog_begin_commit(client, 1), SLRU_ECONFLICT);
}

START_TEST(a_sync_is_not_shared_with_an_aborted_xid)
{
    spied_log *self = start_spied();

    (void)begin(self->started.client);
    expect_ok(self->started.client, slru_txn_abort(self->started.client));

    victim *mistaken = victim_halted_at("commit.begun", self->started.log, begin_the_aborted);
    const uint64_t xid = run_one(self->started.client);

    victim_finish(mistaken);
    crash(self->started);
    self->started = start_log(&self->config, NULL, NULL);
    expect_status(self->started.client, 1, SLRU_ABORTED);
    expect_status(self->started.client, xid, SLRU_COMMITTED);
    test_log_close(self->started);
}
END_TEST

static void run_the_first(slru_client *client)
{
    expect_equal(run_one(client), 1);
}

static void find_the_first_running(slru_client *client)
{
    expect_status(client, 1, SLRU_IN_PROGRESS);
}

/* Other commits fill the journal, whose drain puts the commit in the segment before the slot. */
START_TEST(a_slow_read_does_not_show_a_commit_before_others_can)
{
    slru_config config = small_config(SLRU_FORMAT_NATIVE);

    config.flags |= SLRU_NO_SYNC;

    const test_log started = start_log(&config, NULL, NULL);
    victim *committer = victim_halted_at("begin.taken", started.log, run_the_first);

    skip_pages(started.client, 8);
    (void)run_one(started.client); /* which renews the lease */

    victim *reader = victim_halted_at("read.absent", started.log, find_the_first_running);

    victim_run_to(committer, "no-wal.durable");
    for (int i = 0; i < 300; i++)
        (void)run_one(started.client);
    victim_finish(reader);
    find_the_first_running(started.client);
    victim_finish(committer);
    test_log_close(started);
}
END_TEST

/* Between the copies of two pages, commits an xid on the first and then one on the second. */
static int commit_meanwhile(void *context, const spy_call *call)
{
    spied_log *self = context;

    if (call->operation == SPY_READ && strstr(call->name, ".slru") != NULL && call->offset > 0) {
        self->spy.intercept = NULL;
        commit(self->observer);
        self->xid = run_one(self->observer);
        expect_ok(self->observer, slru_checkpoint(self->observer));
    }
    return 0;
}

START_TEST(a_backup_is_of_one_instant)
{
    spied_log *self = start_spied();
    slru_client *client = self->started.client;

    self->observer = open_client(self->started.log);

    const uint64_t first = begin(self->observer);

    skip_pages(client, 1);

    const uint64_t earlier = run_one(client);

    expect_ok(client, slru_checkpoint(client));
    self->spy.intercept = commit_meanwhile;
    expect_ok(client, slru_backup(client, scratch_path("copy")));
    expect_equal(self->xid, earlier + 1);
    slru_client_close(self->observer);
    test_log_close(self->started);
    self->config.directory = scratch_path("copy");
    self->started = start_log(&self->config, NULL, NULL);
    expect_status(self->started.client, earlier, SLRU_COMMITTED);
    expect_status(self->started.client, first, SLRU_ABORTED);
    expect_status(self->started.client, self->xid, SLRU_ABORTED);
    test_log_close(self->started);
}
END_TEST

void add_no_wal_tests(Suite *suite)
{
    add_test(suite, a_commit_is_durable_before_it_shows);
    add_test(suite, a_commit_costs_one_sync_unless_the_journal_is_full);
    add_test(suite, concurrent_commits_share_syncs);
    add_loop_test(suite, a_commit_that_has_failed_can_only_commit, SEQUELS);
    add_test(suite, a_commit_that_another_has_finished_can_be_repeated);
    add_test(suite, a_commit_that_could_not_read_its_page_is_completed);
    add_test(suite, a_sync_is_not_shared_with_an_aborted_xid);
    add_test(suite, a_slow_read_does_not_show_a_commit_before_others_can);
    add_test(suite, a_backup_is_of_one_instant);
}
