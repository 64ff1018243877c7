/* Read-only handles: they see the live cache, change no file, and know when they are outdated. */
#include "api/tests.h"

static test_log open_reader(slru_config config)
{
    config.flags = SLRU_READ_ONLY;
    return test_log_open(&config);
}

static void mark_40_pages(slru_client *client)
{
    mark_pages(client, 0, 40);
    must_checkpoint(client);
}

static slru_config closed_log(int format)
{
    const slru_config config = small_config(format);
    const test_log test = test_log_open(&config);
    mark_40_pages(test.client);
    test_log_close(test);
    return config;
}

START_TEST(a_reader_follows_a_running_engine)
{
    const slru_config config = small_config(_i);
    const test_log engine = test_log_open(&config);
    const test_log reader = open_reader(config);
    expect_equal(stats_of(reader.log).state & SLRU_STATE_READERS_ONLY, 0);
    for (uint64_t page = 0; page < 40; page++) {
        mark_pages(engine.client, page, page + 1);
        expect_marks(reader.client, 0, page + 1);
    }
    expect_ok(engine.client, slru_clog_truncate(engine.client, SEGMENT_XIDS));
    expect_status(reader.client, mark_of(31), SLRU_ETRUNCATED);
    test_log_close(reader);
    test_log_close(engine);
}
END_TEST

static int refuse_changes(void *context, const spy_call *call)
{
    (void)context;
    const spy_operation operation = call->operation;
    expect(operation == SPY_OPEN || operation == SPY_CLOSE || operation == SPY_READ ||
           operation == SPY_LENGTH || operation == SPY_LIST);
    return 0;
}

START_TEST(a_reader_neither_recovers_nor_cleans)
{
    slru_config config = small_config(_i);
    crash_after(&config, mark_40_pages);
    io_spy spy;
    spy_init(&spy);
    spy.intercept = refuse_changes;
    config.io = &spy.io;
    const test_log reader = open_reader(config);
    expect(stats_of(reader.log).state & SLRU_STATE_READERS_ONLY);
    expect_marks(reader.client, 0, 40);
    test_log_close(reader);
    if (config.format == SLRU_FORMAT_NATIVE)
        expect_open_failure(&config, SLRU_ENEEDRECOVERY, config.directory);
}
END_TEST

static void expect_stale(test_log reader)
{
    slru_client *client = reader.client;
    const uint64_t xid = mark_of(39);
    uint64_t lsn;
    int8_t status;
    slru_stats stats;
    expect_status(client, xid, SLRU_ESTALE);
    expect_call(client, slru_clog_get_many(client, &xid, 1, &status), SLRU_ESTALE);
    expect_call(client, slru_clog_get_lsn(client, xid, &lsn), SLRU_ESTALE);
    expect_result(slru_stats_get(reader.log, &stats), SLRU_ESTALE, NULL);
    expect_result(slru_client_open(reader.log, &client), SLRU_ESTALE, NULL);
}

START_TEST(a_reader_that_came_first_does_not_size_the_log)
{
    slru_config config = closed_log(_i);
    test_log reader = open_reader(config);
    for (int round = 0; round < 100; round++)
        expect_marks(reader.client, 39, 40);

    config.buffers = 20;
    const test_log engine = test_log_open(&config);
    expect_equal(stats_of(engine.log).layout.buffers, 20);
    must_commit(engine.client, mark_of(39) + 2);
    expect_stale(reader);
    test_log_close(reader);

    reader = open_reader(config);
    expect_status(reader.client, mark_of(39) + 2, SLRU_COMMITTED);
    test_log_close(reader);
    test_log_close(engine);
}
END_TEST

START_TEST(a_reader_that_stays_does_not_hold_up_a_clean_close)
{
    const slru_config config = small_config(SLRU_FORMAT_NATIVE);
    test_log engine = test_log_open(&config);
    const test_log reader = open_reader(config);
    mark_pages(engine.client, 0, 40);
    test_log_close(engine);
    expect(stats_of(reader.log).state & SLRU_STATE_READERS_ONLY);
    expect_marks(reader.client, 0, 40);

    engine = test_log_open(&config);
    expect_marks(engine.client, 0, 40);
    expect_stale(reader);
    test_log_close(engine);
    test_log_close(reader);
    expect(!file_exists(scratch_region_path(config.directory)));
}
END_TEST

START_TEST(recovery_outdates_the_readers_of_the_old_cache)
{
    slru_config config = closed_log(_i);
    const test_log reader = open_reader(config);
    expect_marks(reader.client, 39, 40);
    config.flags = SLRU_RECOVER;
    slru_log *engine = open_log(&config);
    expect_stale(reader);
    test_log_close(reader);
    expect(file_exists(scratch_region_path(config.directory)));
    close_log(engine);
}
END_TEST

START_TEST(readers_alone_leave_nothing_behind)
{
    const slru_config config = closed_log(_i);
    const uint64_t digest = directory_digest(config.directory);
    const test_log first = open_reader(config);
    const test_log second = open_reader(config);
    test_log_close(first);
    expect_marks(second.client, 0, 40);
    test_log_close(second);
    expect_equal(directory_digest(config.directory), digest);
    expect(!file_exists(scratch_region_path(config.directory)));
}
END_TEST

void add_reader_tests(Suite *suite)
{
    add_loop_test(suite, a_reader_follows_a_running_engine, FORMATS);
    add_loop_test(suite, a_reader_neither_recovers_nor_cleans, FORMATS);
    add_loop_test(suite, a_reader_that_came_first_does_not_size_the_log, FORMATS);
    add_test(suite, a_reader_that_stays_does_not_hold_up_a_clean_close);
    add_loop_test(suite, recovery_outdates_the_readers_of_the_old_cache, FORMATS);
    add_loop_test(suite, readers_alone_leave_nothing_behind, FORMATS);
}
