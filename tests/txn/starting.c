/* Starting a log, mixing the two ways to use one, and xids that are never given out twice. */
#include <errno.h>
#include <stdlib.h>

#include "txn/tests.h"

typedef struct replay {
    uint64_t extended; /* these are 0 if the WAL has no such record */
    uint64_t committed;
    int result;
    unsigned calls;
} replay;

static int redo_replay(void *context, slru_client *client)
{
    replay *wal = context;

    wal->calls++;
    if (wal->extended != 0)
        expect_ok(client, slru_clog_extend(client, wal->extended));
    if (wal->committed != 0)
        (void)slru_clog_commit(client, wal->committed, 0);
    return wal->result;
}

START_TEST(no_xid_is_given_out_twice)
{
    const slru_config config = log_config();
    uint64_t last = 0;

    for (int round = 0; round < 6; round++) {
        const test_log started = start_log(&config, redo_for(_i), NULL);
        const uint64_t first = begin(started.client);

        expect(round == 0 ? first == 1 : first > last);
        if (round > 0)
            expect_status(started.client, last, SLRU_ABORTED);
        expect_equal(oldest_needed(started.client), first);
        commit(started.client);
        skip_pages(started.client, round == 2 ? 40 : round == 4);
        last = begin(started.client);
        if (round % 2 == 0)
            crash(started);
        else
            test_log_close(started);
    }
}
END_TEST

START_TEST(redo_runs_at_every_start_and_nothing_is_erased)
{
    slru_config config = log_config();
    replay wal = {.calls = 0};

    test_log_close(start_log(&config, redo_replay, &wal));
    wal.extended = wal.committed = 5000000;

    test_log started = start_log(&config, redo_replay, &wal);

    expect_equal(wal.calls, 2);
    expect_at_least(begin(started.client), wal.committed + 1);
    test_log_close(started);
    config.next_xid = 7000001;
    started = start_log(&config, redo_for(WITH_WAL), NULL);
    expect_equal(begin(started.client), config.next_xid);
    expect_status(started.client, wal.committed, SLRU_COMMITTED);
    expect_status(started.client, config.next_xid - 1, SLRU_ABORTED);
    test_log_close(started);
    config.next_xid = 2;
    started = start_log(&config, redo_for(WITH_WAL), NULL);
    expect_at_least(begin(started.client), 7000002);
    test_log_close(started);
}
END_TEST

START_TEST(a_redo_that_fails_aborts_nothing)
{
    const slru_config config = log_config();
    test_log started = start_log(&config, redo_for(WITH_WAL), NULL);
    const uint64_t xid = begin(started.client);

    expect_ok(started.client, slru_checkpoint(started.client));
    crash(started);
    expect_start_failure(&config, redo_replay, &(replay){.result = 1}, SLRU_EWAL, "returned 1");
    expect_start_failure(&config, redo_replay, &(replay){.result = -99}, SLRU_EWAL, "-99");
    expect_start_failure(&config, redo_replay, &(replay){.result = SLRU_EIO}, SLRU_EIO, "redo");
    expect_start_failure(&config, redo_replay, &(replay){.committed = 900000}, SLRU_EUNASSIGNED,
                         "extend the log first");
    started = start_log(&config, redo_replay, &(replay){.committed = xid});
    expect_status(started.client, xid, SLRU_COMMITTED);
    test_log_close(started);
}
END_TEST

/* Makes one change that fails, through another client, and pretends that all went well. */
static int redo_carelessly(void *context, slru_client *own)
{
    slru_log **log = ((void **)context)[0];
    const int *which = ((void **)context)[1];
    slru_client *client = open_client(*log);
    const uint64_t far = 900000;

    (void)own;
    const int result = *which == 0   ? slru_clog_abort(client, far)
                       : *which == 1 ? slru_clog_commit_tree(client, far, &far, 1, 0)
                       : *which == 2 ? slru_clog_abort_tree(client, far, &far, 1)
                       : *which == 3 ? slru_clog_extend(client, UINT64_MAX)
                       : *which == 4 ? slru_clog_truncate(client, far)
                       : *which == 5 ? slru_clog_begin_commit(client, far)
                       : *which == 6 ? slru_clog_begin_group(client, &far, 1)
                       : *which == 7 ? slru_txn_detach(client, far)
                       : *which == 8 ? slru_clog_finish(client, far, NULL, SLRU_COMMITTED, 0)
                                     : slru_clog_end_recovery(client, 1, 1, NULL, 0);

    expect(result < 0);
    slru_client_close(client);
    return 0;
}

START_TEST(any_change_that_fails_in_redo_fails_the_start)
{
    const slru_config config = log_config();
    slru_error error;
    slru_log *log;

    expect(slru_txn_open(&config, redo_carelessly, (void *[]){&log, &_i}, &log, &error) < 0);
    expect_contains(error.message, "a change failed in redo");
}
END_TEST

static int redo_beside_a_reader(void *context, slru_client *client)
{
    slru_config config = log_config();

    (void)context;
    (void)client;
    config.flags = SLRU_READ_ONLY;

    const test_log reader = test_log_open(&config);

    expect_call(reader.client, slru_clog_abort(reader.client, 1), SLRU_EREADONLY);
    expect_call(reader.client, slru_clog_extend(reader.client, 1), SLRU_EREADONLY);
    expect_call(reader.client, slru_txn_detach(reader.client, 1), SLRU_EREADONLY);
    test_log_close(reader);
    return 0;
}

START_TEST(a_reader_cannot_fail_the_start)
{
    const slru_config config = log_config();

    test_log_close(start_log(&config, redo_beside_a_reader, NULL));
}
END_TEST

static int redo_too_early(void *log, slru_client *client)
{
    slru_client *other = open_client(*(slru_log **)log);
    slru_snapshot *snapshot;
    uint64_t xid;

    expect_call(client, slru_txn_begin(client, &xid), SLRU_EBUSY);
    expect_call(other, slru_snapshot_take(other, &snapshot), SLRU_EBUSY);
    expect_call(other, slru_txn_oldest_needed(other, &xid), SLRU_EBUSY);
    expect_status(client, 900000, SLRU_EUNASSIGNED); /* a lookup is no change */
    slru_client_close(other);
    return 0;
}

START_TEST(transactions_wait_for_the_end_of_redo)
{
    const slru_config config = log_config();
    slru_error error;
    slru_log *log;

    expect_result(slru_txn_open(&config, redo_too_early, &log, &log, &error), SLRU_OK, &error);
    close_log(log);
}
END_TEST

static void join_and_commit(void *config)
{
    const test_log joined = test_log_open(config);

    expect_equal(run_one(joined.client), 2);
    expect_refusal(joined.client, slru_clog_commit(joined.client, 1, 0), "slru_txn_commit");
    test_log_close(joined);
}

START_TEST(a_start_is_exclusive_and_others_join)
{
    slru_config config = log_config();
    const test_log started = start_log(&config, redo_for(_i), NULL);

    expect_equal(begin(started.client), 1);
    child_run(join_and_commit, &config);
    config.timeout_ms = 10;
    expect_start_failure(&config, redo_for(_i), NULL, SLRU_EBUSY, "SLRU_EXCLUSIVE");
    config.flags = SLRU_READ_ONLY;
    expect_start_failure(&config, redo_for(_i), NULL, SLRU_EINVAL, "SLRU_READ_ONLY");

    const test_log reader = test_log_open(&config);
    slru_snapshot *snapshot = take(reader.client);
    uint64_t xid;

    commit(started.client);
    expect(!sees(snapshot, 1) && sees(snapshot, 2));
    expect_equal(oldest_needed(started.client), 1);
    expect_call(reader.client, slru_txn_begin(reader.client, &xid), SLRU_EREADONLY);
    slru_snapshot_release(snapshot);
    test_log_close(reader);
    test_log_close(started);
    config.flags = SLRU_CREATE;
    config.format = SLRU_FORMAT_POSTGRES;
    expect_start_failure(&config, redo_for(_i), NULL, SLRU_EINVAL, "native");
}
END_TEST

START_TEST(an_existing_log_can_be_started_and_then_only_so)
{
    slru_config config = log_config();
    test_log opened = test_log_open(&config);
    slru_snapshot *snapshot;
    uint64_t xid;

    expect_ok(opened.client, slru_clog_extend(opened.client, 100000));
    expect_ok(opened.client, slru_clog_commit(opened.client, 1, 0));
    expect_ok(opened.client, slru_clog_commit(opened.client, 100000, 0));
    expect_refusal(opened.client, slru_txn_begin(opened.client, &xid), "slru_txn_open");
    expect_refusal(opened.client, slru_snapshot_take(opened.client, &snapshot), "slru_txn_open");
    test_log_close(opened);

    opened = start_log(&config, redo_for(_i), NULL);
    expect_at_least(run_one(opened.client), 100001);
    snapshot = take(opened.client);
    expect(sees(snapshot, 1) && !sees(snapshot, 2) && sees(snapshot, 100000));
    expect_status(opened.client, 2, SLRU_ABORTED);
    slru_snapshot_release(snapshot);
    test_log_close(opened);
    (void)expect_open_failure(&config, SLRU_EINVAL, "slru_txn_open");
    config.flags = SLRU_RECOVER;
    (void)expect_open_failure(&config, SLRU_EINVAL, "slru_txn_open");

    config.flags = SLRU_READ_ONLY;
    opened = test_log_open(&config);
    expect_status(opened.client, 100000, SLRU_COMMITTED);
    expect_refusal(opened.client, slru_snapshot_take(opened.client, &snapshot), "slru_txn_open");
    test_log_close(opened);
}
END_TEST

START_TEST(a_crash_with_a_wal_needs_its_redo)
{
    const slru_config config = log_config();

    crash(test_log_open(&config));
    expect_start_failure(&config, NULL, NULL, SLRU_ENEEDRECOVERY, "redo");
    crash(start_log(&config, redo_for(WITH_WAL), NULL));
    expect_start_failure(&config, NULL, NULL, SLRU_ENEEDRECOVERY, "redo");
    test_log_close(start_log(&config, redo_for(WITH_WAL), NULL));
    crash(start_log(&config, NULL, NULL));
    test_log_close(start_log(&config, NULL, NULL));
}
END_TEST

START_TEST(a_backup_is_started_like_its_original)
{
    slru_config config = log_config();
    test_log started = start_log(&config, redo_for(WITH_WAL), NULL);
    const uint64_t committed = run_one(started.client);
    const uint64_t running = begin(started.client);

    expect_ok(started.client, slru_backup(started.client, scratch_path("copy")));
    commit(started.client);
    skip_pages(started.client, 2);

    const uint64_t last = run_one(started.client);

    test_log_close(started);
    config.directory = scratch_path("copy");
    config.flags = SLRU_RECOVER;
    (void)expect_open_failure(&config, SLRU_EINVAL, "slru_txn_open");
    expect_start_failure(&config, NULL, NULL, SLRU_ENEEDRECOVERY, "redo");
    started = start_log(&config, redo_for(WITH_WAL), NULL);
    expect_status(started.client, committed, SLRU_COMMITTED);
    expect_status(started.client, running, SLRU_ABORTED);
    expect_at_least(begin(started.client), last + 1);
    test_log_close(started);
}
END_TEST

START_TEST(a_log_older_than_the_checkpoint_is_refused)
{
    slru_config config = log_config();
    const test_log started = start_log(&config, redo_for(WITH_WAL), NULL);

    expect_ok(started.client, slru_backup(started.client, scratch_path("copy")));
    (void)run_one(started.client);
    expect_ok(started.client, slru_checkpoint(started.client));
    config.checkpoint_number = stats_of(started.log).checkpoint_number;
    crash(started);
    test_log_close(start_log(&config, redo_for(WITH_WAL), NULL));
    config.directory = scratch_path("copy");
    expect_start_failure(&config, redo_for(WITH_WAL), NULL, SLRU_ECORRUPT, "checkpoint");
    config.directory = scratch_path("absent");
    expect_start_failure(&config, redo_for(WITH_WAL), NULL, SLRU_ECORRUPT, "");
}
END_TEST

static int fail_writes(void *context, const spy_call *call)
{
    (void)context;
    return call->operation == SPY_WRITE ? -EIO : 0;
}

/* The aborts before it never reached the files, so the next start has to make them. */
START_TEST(the_oldest_running_xid_is_stored_only_by_a_checkpoint_that_succeeds)
{
    slru_config config = log_config();
    io_spy spy;

    spy_init(&spy);
    config.io = &spy.io;

    test_log started = start_log(&config, redo_for(WITH_WAL), NULL);

    skip_pages(started.client, 1);
    spy.intercept = fail_writes;
    expect_call(started.client, slru_checkpoint(started.client), SLRU_EIO);
    spy.intercept = NULL;
    expect_ok(started.client, slru_clog_truncate(started.client, 2)); /* saves the control file */
    crash(started);
    started = start_log(&config, redo_for(WITH_WAL), NULL);
    expect_status(started.client, 7, SLRU_ABORTED);
    test_log_close(started);
}
END_TEST

START_TEST(no_xid_is_given_out_while_the_lease_cannot_be_stored)
{
    slru_config config = log_config();
    io_spy spy;
    uint64_t last = 0;

    spy_init(&spy);
    config.io = &spy.io;
    config.buffers = 64;

    test_log started = start_log(&config, redo_for(_i), NULL);

    spy.intercept = fail_writes;
    while (slru_txn_begin(started.client, &last) == 0)
        expect_ok(started.client, slru_txn_abort(started.client));
    expect_equal(slru_client_error(started.client)->code, SLRU_EIO);
    spy.intercept = NULL;
    expect_equal(begin(started.client), last + 1);
    crash(started);
    started = start_log(&config, redo_for(_i), NULL);
    expect_at_least(begin(started.client), last + 2);
    test_log_close(started);
}
END_TEST

START_TEST(with_a_writer_begin_does_no_io)
{
    slru_config config = log_config();
    slru_writer *writer;
    io_spy spy;

    spy_init(&spy);
    config.io = &spy.io;

    const test_log started = start_log(&config, redo_for(_i), NULL);

    expect_result(slru_writer_open(started.log, &writer), SLRU_OK, NULL);
    for (int page = 0; page < 48; page++) {
        for (int timeout_ms = 0; timeout_ms == 0;)
            expect_result(slru_writer_step(writer, &timeout_ms), SLRU_OK, NULL);

        const uint64_t calls = spy_total(&spy);

        for (uint32_t i = 0; i < SLRU_CLOG_XIDS_PER_PAGE; i++) {
            (void)begin(started.client);
            expect_ok(started.client, slru_txn_abort(started.client));
        }
        expect_equal(spy_total(&spy), calls);
    }
    slru_writer_close(writer);
    test_log_close(started);
}
END_TEST

/* Returns the calls of a start after a crash and of a first snapshot, after so long a history. */
static uint64_t cost_of_start(uint64_t pages)
{
    slru_config config = log_config();
    io_spy spy;

    spy_init(&spy);
    config.directory = scratch_path("%" PRIu64, pages);
    config.io = &spy.io;

    test_log started =
        start_log(&config, redo_replay, &(replay){.extended = pages * SLRU_CLOG_XIDS_PER_PAGE});

    (void)run_one(started.client);
    crash(started);

    const uint64_t before = spy_total(&spy);

    started = start_log(&config, redo_for(WITH_WAL), NULL);
    slru_snapshot_release(take(started.client));

    const slru_counters counters = stats_of(started.log).counters;
    const uint64_t cost = spy_total(&spy) - before + counters.hits + counters.summary_hits;

    test_log_close(started);
    return cost;
}

START_TEST(a_start_and_a_first_snapshot_do_not_read_history)
{
    /* But for its receipts, of which one read takes 512. */
    expect_at_most(cost_of_start(128 + 1024), cost_of_start(128) + 2);
}
END_TEST

START_TEST(the_last_xid_is_given_out_once)
{
    slru_config config = log_config();
    uint64_t xid;

    config.oldest_xid = config.next_xid = SLRU_XID_MAX - 1;

    const test_log started = start_log(&config, redo_for(_i), NULL);

    expect_equal(run_one(started.client), SLRU_XID_MAX - 1);
    expect_equal(run_one(started.client), SLRU_XID_MAX);
    expect_call(started.client, slru_txn_begin(started.client, &xid), SLRU_ELIMIT);
    test_log_close(started);
}
END_TEST

void add_starting_tests(Suite *suite)
{
    add_loop_test(suite, no_xid_is_given_out_twice, MODES);
    add_test(suite, redo_runs_at_every_start_and_nothing_is_erased);
    add_test(suite, a_redo_that_fails_aborts_nothing);
    add_test(suite, a_reader_cannot_fail_the_start);
    add_loop_test(suite, any_change_that_fails_in_redo_fails_the_start, 10);
    add_test(suite, transactions_wait_for_the_end_of_redo);
    add_loop_test(suite, a_start_is_exclusive_and_others_join, MODES);
    add_loop_test(suite, an_existing_log_can_be_started_and_then_only_so, MODES);
    add_test(suite, a_crash_with_a_wal_needs_its_redo);
    add_test(suite, a_backup_is_started_like_its_original);
    add_test(suite, a_log_older_than_the_checkpoint_is_refused);
    add_test(suite, the_oldest_running_xid_is_stored_only_by_a_checkpoint_that_succeeds);
    add_loop_test(suite, no_xid_is_given_out_while_the_lease_cannot_be_stored, MODES);
    add_loop_test(suite, with_a_writer_begin_does_no_io, MODES);
    add_test(suite, a_start_and_a_first_snapshot_do_not_read_history);
    add_loop_test(suite, the_last_xid_is_given_out_once, MODES);
}
