/* How transactions end: by death, after a precommit, prepared, and out of turn. */
#include <errno.h>
#include <pthread.h>
#include <time.h>

#include "death/victim.h"
#include "txn/tests.h"

static test_log start_with_wal(void)
{
    const slru_config config = log_config();

    return start_log(&config, redo_for(WITH_WAL), NULL);
}

static void expect_doubts(slru_client *client, uint64_t xid)
{
    uint64_t listed = 0;

    expect_call(client, slru_clog_in_doubt(client, &listed, 1), xid != 0);
    expect_equal(listed, xid);
}

static void die_running(void *log)
{
    slru_client *client = open_client(log);

    (void)begin(client);
    (void)take(client);
}

static void die_precommitted(void *log)
{
    slru_client *client = open_client(log);

    (void)begin(client);
    expect_ok(client, slru_txn_precommit(client));
}

enum {
    BY_OLDEST_NEEDED,
    BY_CHECKPOINT,
    BY_WRITER,
    BY_BEGINS,
    AFTER_ITS_RECORD_IS_REUSED,
    REAPERS
};

START_TEST(the_transaction_of_a_dead_client_is_aborted)
{
    const test_log started = start_with_wal();
    slru_client *client = started.client;
    slru_client *heir = NULL;
    slru_writer *writer;
    int timeout_ms;

    child_run(die_running, started.log);
    expect_status(client, 1, SLRU_IN_PROGRESS);
    if (_i == AFTER_ITS_RECORD_IS_REUSED) {
        expect_doubts(client, 0);
        heir = open_client(started.log);
        (void)begin(heir);
    }
    if (_i == BY_CHECKPOINT) {
        expect_ok(client, slru_checkpoint(client));
    } else if (_i == BY_WRITER) {
        expect_result(slru_writer_open(started.log, &writer), SLRU_OK, NULL);
        expect_result(slru_writer_step(writer, &timeout_ms), SLRU_OK, NULL);
        slru_writer_close(writer);
    } else if (_i == BY_BEGINS) {
        skip_pages(client, 2);
    } else {
        expect_equal(oldest_needed(client), 2);
    }
    expect_status(client, 1, SLRU_ABORTED);
    slru_client_close(heir);
    test_log_close(started);
}
END_TEST

START_TEST(the_transaction_of_a_closed_client_is_aborted)
{
    const slru_config config = small_config(SLRU_FORMAT_NATIVE);
    const test_log started = start_log(&config, redo_for(_i), NULL);
    slru_client *recent = open_client(started.log);
    slru_client *old = open_client(started.log);
    const uint64_t old_xid = begin(old);

    skip_pages(started.client, 8);

    const uint64_t recent_xid = begin(recent);

    slru_client_close(recent);
    expect_status(started.client, recent_xid, SLRU_ABORTED);
    slru_client_close(old);
    expect_equal(oldest_needed(started.client), recent_xid + 1);
    expect_status(started.client, old_xid, SLRU_ABORTED);
    test_log_close(started);
}
END_TEST

typedef struct log_closer {
    slru_log *log;
    pthread_t thread;
    int joined; /* 0, or why not */
} log_closer;

static void *close_in_thread(void *log)
{
    close_log(log);
    return NULL;
}

/* The thread has to wait for its caller, so the time running out is the right result. */
static void try_to_close(void *context)
{
    log_closer *closer = context;
    struct timespec limit;

    expect_system(clock_gettime(CLOCK_REALTIME, &limit));
    limit.tv_sec++;
    expect_equal(pthread_create(&closer->thread, NULL, close_in_thread, closer->log), 0);
    closer->joined = pthread_timedjoin_np(closer->thread, NULL, &limit);
}

START_TEST(a_client_keeps_its_record_while_its_close_aborts)
{
    const test_log started = start_with_wal();
    log_closer closer = {.log = started.log};

    (void)begin(started.client);
    call_at_point("change.found", try_to_close, &closer);
    slru_client_close(started.client);
    expect_equal(closer.joined, ETIMEDOUT);
    expect_equal(pthread_join(closer.thread, NULL), 0);
}
END_TEST

START_TEST(after_a_precommit_it_is_in_doubt_instead)
{
    const test_log started = start_with_wal();
    slru_client *client = started.client;
    const slru_status outcome = _i % 2 == 0 ? SLRU_COMMITTED : SLRU_ABORTED;

    if (_i < 2) {
        child_run(die_precommitted, started.log);
    } else {
        slru_client *closed = open_client(started.log);

        (void)begin(closed);
        expect_ok(closed, slru_txn_precommit(closed));
        slru_client_close(closed);
    }
    expect_equal(oldest_needed(client), 1);
    expect_status(client, 1, SLRU_IN_PROGRESS);
    expect_call(client, slru_checkpoint(client), SLRU_EINDOUBT);
    expect_doubts(client, 1);
    expect_ok(client, slru_clog_finish(client, 1, NULL, outcome, 0));
    expect_status(client, 1, (int)outcome);
    expect_equal(oldest_needed(client), 2);
    expect_ok(client, slru_checkpoint(client));
    test_log_close(started);
}
END_TEST

START_TEST(an_abort_can_follow_a_precommit)
{
    const test_log started = start_with_wal();
    slru_client *client = started.client;
    const uint64_t xid = begin(client);

    expect_ok(client, slru_txn_precommit(client));
    expect_ok(client, slru_txn_precommit(client));
    expect_ok(client, slru_txn_abort(client));
    expect_status(client, xid, SLRU_ABORTED);
    expect_ok(client, slru_checkpoint(client));
    test_log_close(started);
}
END_TEST

static int fail_every_call(void *context, const spy_call *call)
{
    (void)context;
    return call->operation == SPY_CLOSE ? 0 : -EIO;
}

START_TEST(all_that_can_fail_fails_in_the_precommit)
{
    slru_config config = small_config(SLRU_FORMAT_NATIVE);
    io_spy spy;

    spy_init(&spy);
    config.io = &spy.io;

    const test_log started = start_log(&config, redo_for(WITH_WAL), NULL);
    slru_client *client = open_client(started.log);
    const uint64_t xid = begin(client);

    skip_pages(started.client, 8);
    spy.intercept = fail_every_call;
    expect_call(client, slru_txn_precommit(client), SLRU_EIO);
    expect_call(client, slru_txn_abort(client), SLRU_EIO);
    spy.intercept = NULL;
    expect_doubts(started.client, 0);
    expect_ok(client, slru_txn_precommit(client));
    skip_pages(started.client, 8);
    spy.intercept = fail_every_call;
    expect_ok(client, slru_txn_commit(client, 0));
    spy.intercept = NULL;
    expect_status(client, xid, SLRU_COMMITTED);
    slru_client_close(client);
    test_log_close(started);
}
END_TEST

static void prepare_and_die(void *log)
{
    (void)prepare_one(open_client(log));
}

START_TEST(a_prepared_transaction_outlasts_its_client)
{
    const test_log started = start_with_wal();
    slru_client *client = started.client;

    child_run(prepare_and_die, started.log);
    expect_ok(client, slru_checkpoint(client));
    expect_equal(oldest_needed(client), 1);
    expect_ok(client, slru_txn_detach(client, 1));

    slru_snapshot *snapshot = take(client);

    expect_refusal(client, slru_clog_commit(client, 1, 0), "slru_clog_begin_commit");
    expect_refusal(client, slru_clog_abort(client, 1), "slru_clog_begin_commit");
    finish_detached(client, 1, _i == 0 ? SLRU_COMMITTED : SLRU_ABORTED);
    expect(!sees(snapshot, 1));
    slru_snapshot_release(snapshot);
    snapshot = take(client);
    expect_equal(sees(snapshot, 1), _i == 0);
    slru_snapshot_release(snapshot);
    expect_ok(client, slru_txn_detach(client, 1));
    expect_equal(oldest_needed(client), 2);
    test_log_close(started);
}
END_TEST

static void die_finishing(void *log)
{
    slru_client *client = open_client(log);

    expect_ok(client, slru_clog_begin_commit(client, 1));
}

START_TEST(any_client_detaches_a_doubt)
{
    const test_log started = start_with_wal();
    slru_client *client = started.client;

    child_run(die_precommitted, started.log);
    expect_ok(client, slru_txn_detach(client, 1));
    expect_doubts(client, 0);
    child_run(die_finishing, started.log);
    expect_doubts(client, 1);
    expect_ok(client, slru_txn_detach(client, 1));
    expect_ok(client, slru_checkpoint(client));
    expect_equal(oldest_needed(client), 1);
    child_run(die_finishing, started.log);
    expect_ok(client, slru_clog_commit(client, 1, 0));
    expect_equal(oldest_needed(client), 2);
    test_log_close(started);
}
END_TEST

static void prepare(slru_client *client)
{
    (void)prepare_one(client);
}

/* The finisher may have written its commit record, which no checkpoint must pass. */
START_TEST(a_slow_detach_leaves_a_later_doubt)
{
    const test_log started = start_with_wal();
    victim *owner = victim_halted_at("detach.listed", started.log, prepare);

    child_run(die_finishing, started.log);
    expect_doubts(started.client, 1);
    victim_finish(owner);
    expect_call(started.client, slru_checkpoint(started.client), SLRU_EINDOUBT);
    expect_ok(started.client, slru_clog_commit(started.client, 1, 0));
    test_log_close(started);
}
END_TEST

START_TEST(a_finish_that_cannot_read_leaves_a_doubt)
{
    slru_config config = small_config(SLRU_FORMAT_NATIVE);
    io_spy spy;

    spy_init(&spy);
    config.io = &spy.io;

    const test_log started = start_log(&config, redo_for(WITH_WAL), NULL);
    slru_client *client = open_client(started.log);
    const uint64_t xid = prepare_one(client);

    expect_ok(client, slru_clog_begin_commit(client, xid));
    skip_pages(started.client, 8);
    spy.intercept = fail_every_call;
    expect_call(client, slru_clog_commit(client, xid, 0), SLRU_EIO);
    spy.intercept = NULL;
    expect_doubts(started.client, xid);
    expect_ok(started.client, slru_clog_commit(started.client, xid, 0));
    (void)run_one(client);
    slru_client_close(client);
    test_log_close(started);
}
END_TEST

/* The WAL is from before the log was first started this way, and has a subtransaction. */
static int redo_prepared_tree(void *context, slru_client *client)
{
    (void)context;
    expect_ok(client, slru_clog_extend(client, 4));
    expect_ok(client, slru_txn_detach(client, 3));
    expect_ok(client, slru_clog_commit_tree(client, 3, &(uint64_t){4}, 1, 0));
    return slru_clog_truncate(client, 5);
}

START_TEST(an_xid_that_redo_has_truncated_is_not_running)
{
    const slru_config config = small_config(SLRU_FORMAT_NATIVE);
    const test_log started = start_log(&config, redo_prepared_tree, NULL);

    slru_snapshot_release(take(started.client));
    expect_equal(oldest_needed(started.client), SLRU_CLOG_XIDS_PER_PAGE);
    test_log_close(started);
}
END_TEST

/* Of the four xids, the WAL has the first three prepared, and then the third committed. */
static int redo_prepares(void *context, slru_client *client)
{
    (void)context;
    expect_ok(client, slru_clog_extend(client, 4));
    for (uint64_t xid = 1; xid <= 3; xid++)
        expect_ok(client, slru_txn_detach(client, xid));
    return slru_clog_commit(client, 3, 0);
}

START_TEST(redo_repeats_each_detach)
{
    const slru_config config = log_config();
    test_log started = start_with_wal();

    for (int i = 0; i < 4; i++)
        (void)prepare_one(started.client);
    finish_detached(started.client, 1, SLRU_ABORTED);
    expect_ok(started.client, slru_clog_truncate(started.client, 2));
    test_log_close(started);
    for (int i = 0; i < 2; i++) {
        started = start_log(&config, redo_prepares, NULL);
        expect_equal(oldest_needed(started.client), 2);
        expect_status(started.client, 2, SLRU_IN_PROGRESS);
        expect_status(started.client, 3, SLRU_COMMITTED);
        expect_status(started.client, 4, SLRU_ABORTED);
        expect_ok(started.client, slru_checkpoint(started.client));
        crash(started);
    }
    started = start_with_wal();
    expect_status(started.client, 2, SLRU_ABORTED);
    test_log_close(started);
}
END_TEST

START_TEST(only_so_many_can_be_detached)
{
    const test_log started = start_with_wal();
    slru_client *client = started.client;
    slru_client *other = open_client(started.log);

    for (uint32_t i = 0; i < SLRU_DETACHED_MAX; i++)
        (void)prepare_one(client);

    const uint64_t xid = begin(client);

    expect_ok(client, slru_txn_precommit(client));
    expect_call(client, slru_txn_detach(client, xid), SLRU_ELIMIT);
    finish_detached(other, 500, SLRU_COMMITTED);
    expect_ok(client, slru_txn_detach(client, xid));
    slru_client_close(other);
    test_log_close(started);
}
END_TEST

START_TEST(a_call_out_of_turn_names_the_missing_step)
{
    const test_log started = start_with_wal();
    slru_client *client = started.client;
    slru_client *other = open_client(started.log);
    uint64_t xid;

    expect_refusal(client, slru_txn_precommit(client), "slru_txn_begin");
    expect_refusal(client, slru_txn_commit(client, 0), "slru_txn_begin");
    expect_refusal(client, slru_txn_abort(client), "slru_txn_begin");
    expect_refusal(client, slru_txn_begin(client, NULL), "NULL");
    expect_refusal(client, slru_txn_oldest_needed(client, NULL), "NULL");
    expect_call(client, slru_txn_detach(client, 0), SLRU_EINVAL);
    expect_call(client, slru_txn_detach(client, 1), SLRU_EUNASSIGNED);
    expect_equal(slru_txn_begin(NULL, &xid), SLRU_EINVAL);
    expect_equal(slru_txn_detach(NULL, 1), SLRU_EINVAL);
    xid = begin(client);
    expect_refusal(client, slru_txn_begin(client, &xid), "slru_txn_commit or slru_txn_abort");
    expect_refusal(client, slru_txn_commit(client, 0), "slru_txn_precommit");
    expect_refusal(client, slru_txn_detach(client, xid), "slru_txn_precommit");
    expect_refusal(other, slru_txn_detach(other, xid), "slru_txn_precommit");
    expect_ok(client, slru_txn_precommit(client));
    expect_refusal(other, slru_txn_detach(other, xid), "its own client");
    expect_call(client, slru_txn_commit(client, 7), SLRU_EWAL);
    expect_doubts(other, 0);
    expect_ok(client, slru_txn_commit(client, 0));
    slru_client_close(other);
    test_log_close(started);
}
END_TEST

START_TEST(no_low_level_call_goes_behind_the_layers_back)
{
    const slru_config config = log_config();
    const test_log started = start_log(&config, redo_for(_i % 2), NULL);
    slru_client *owner = open_client(started.log);
    slru_client *client = _i < 2 ? started.client : owner;
    const uint64_t done = run_one(owner);
    const uint64_t xid = begin(owner);

    for (int precommitted = 0; precommitted < 2; precommitted++) {
        for (uint64_t target = xid; target <= xid + 1; target++) {
            const char *words = target == xid ? "slru_txn_commit" : "slru_txn_begin";

            expect_refusal(client, slru_clog_commit(client, target, 0), words);
            expect_refusal(client, slru_clog_abort(client, target), words);
            expect_refusal(client, slru_clog_begin_commit(client, target), words);
            expect_refusal(client, slru_clog_commit_tree(client, target, NULL, 0, 0), "txn");
            expect_refusal(client, slru_clog_commit_tree(client, done, &target, 1, 0), "subtrans");
            expect_refusal(client, slru_clog_abort_tree(client, done, &target, 1), "subtrans");
            expect_refusal(client, slru_clog_begin_group(client, &target, 1), "txn");
        }
        expect_ok(owner, slru_txn_precommit(owner));
    }
    if (_i % 2 == WITH_WAL)
        expect_refusal(owner, slru_clog_reserve(owner, NULL, 0), "slru_txn_precommit");
    expect_refusal(client, slru_clog_extend(client, xid + 1), "slru_txn_begin");
    expect_refusal(client, slru_clog_end_recovery(client, 1, 1, NULL, 0), "slru_txn_open");
    expect_refusal(client, slru_clog_truncate(client, xid + 1), "slru_txn_oldest_needed");
    expect_ok(client, slru_clog_commit(client, done, 0));
    expect_call(client, slru_clog_abort(client, done), SLRU_ECONFLICT);

    slru_snapshot *snapshot = take(client);

    commit(owner);
    expect_refusal(client, slru_clog_truncate(client, xid + 1), "slru_txn_oldest_needed");
    slru_snapshot_release(snapshot);
    expect_ok(client, slru_clog_truncate(client, xid + 1));
    slru_client_close(owner);
    test_log_close(started);
}
END_TEST

void add_ending_tests(Suite *suite)
{
    add_loop_test(suite, the_transaction_of_a_dead_client_is_aborted, REAPERS);
    add_loop_test(suite, the_transaction_of_a_closed_client_is_aborted, MODES);
    add_test(suite, a_client_keeps_its_record_while_its_close_aborts);
    add_loop_test(suite, after_a_precommit_it_is_in_doubt_instead, 4);
    add_test(suite, an_abort_can_follow_a_precommit);
    add_test(suite, all_that_can_fail_fails_in_the_precommit);
    add_loop_test(suite, a_prepared_transaction_outlasts_its_client, 2);
    add_test(suite, any_client_detaches_a_doubt);
    add_test(suite, a_slow_detach_leaves_a_later_doubt);
    add_test(suite, a_finish_that_cannot_read_leaves_a_doubt);
    add_test(suite, an_xid_that_redo_has_truncated_is_not_running);
    add_test(suite, redo_repeats_each_detach);
    add_test(suite, only_so_many_can_be_detached);
    add_test(suite, a_call_out_of_turn_names_the_missing_step);
    add_loop_test(suite, no_low_level_call_goes_behind_the_layers_back, 4);
}
