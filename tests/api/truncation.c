/* Moving the horizon, and what becomes of the pages and files below it. */
#include "api/tests.h"

#include <string.h>

static void truncate_at(slru_client *client, uint64_t xid)
{
    expect_ok(client, slru_clog_truncate(client, xid));
}

START_TEST(the_horizon_is_exact_and_only_whole_segments_go)
{
    slru_config config = log_config();
    config.format = (slru_format)_i;
    const test_log test = test_log_open(&config);
    slru_client *client = test.client;
    mark_pages(client, 0, 100);
    must_checkpoint(client);
    expect_marks(client, 0, 100);

    const uint64_t horizon = mark_of(95) + 1;
    truncate_at(client, horizon);
    truncate_at(client, 1000);
    expect_equal(stats_of(test.log).oldest_xid, horizon);
    for (uint64_t page = 0; page <= 95; page++)
        expect_status(client, mark_of(page), SLRU_ETRUNCATED);
    expect_call(client, slru_clog_commit(client, horizon - 1, 0), SLRU_ETRUNCATED);
    expect_call(client, slru_clog_begin_commit(client, horizon - 1), SLRU_ETRUNCATED);
    expect_status(client, horizon, SLRU_ABORTED);
    expect_marks(client, 96, 100);
    for (uint64_t segment = 0; segment < 4; segment++)
        expect_equal(file_exists(segment_path(&config, segment)), segment >= 2);
    test_log_close(test);
}
END_TEST

static void truncate_in_page_40(slru_client *client)
{
    mark_pages(client, 0, 50);
    must_checkpoint(client);
    truncate_at(client, mark_of(40));
}

START_TEST(the_horizon_survives_a_crash)
{
    slru_config config = log_config();
    crash_after(&config, truncate_in_page_40);
    config.flags = SLRU_READ_ONLY;
    const test_log test = test_log_open(&config);
    expect_status(test.client, mark_of(40) - 1, SLRU_ETRUNCATED);
    expect_marks(test.client, 40, 50);
    test_log_close(test);
}
END_TEST

START_TEST(the_horizon_cannot_pass_the_end)
{
    const slru_config config = small_config(_i);
    const test_log test = test_log_open(&config);
    mark_pages(test.client, 0, 2);
    expect_call(test.client, slru_clog_truncate(test.client, 2 * PAGE_XIDS + 1), SLRU_EUNASSIGNED);
    expect_marks(test.client, 0, 2);
    test_log_close(test);
}
END_TEST

START_TEST(the_horizon_may_be_on_a_page_yet_to_come)
{
    slru_config config = small_config(_i % FORMATS);
    test_log test = test_log_open(&config);
    mark_pages(test.client, 0, SEGMENT_PAGES);
    truncate_at(test.client, SEGMENT_XIDS);
    expect(!file_exists(segment_path(&config, 0)));
    if (_i >= FORMATS) {
        if (config.format == SLRU_FORMAT_POSTGRES)
            config.oldest_xid = config.next_xid = SEGMENT_XIDS;
        test_log_reopen(&test, &config);
    }
    expect_status(test.client, SEGMENT_XIDS - 1, SLRU_ETRUNCATED);
    expect_status(test.client, SEGMENT_XIDS, SLRU_EUNASSIGNED);
    mark_pages(test.client, SEGMENT_PAGES, SEGMENT_PAGES + 1);

    config.oldest_xid = config.next_xid = 0;
    test_log_reopen(&test, &config);
    expect_marks(test.client, SEGMENT_PAGES, SEGMENT_PAGES + 1);
    test_log_close(test);
}
END_TEST

START_TEST(a_dirty_page_does_not_bring_its_segment_back)
{
    const slru_config config = small_config(_i);
    const test_log test = test_log_open(&config);
    mark_pages(test.client, 0, 40);
    must_commit(test.client, mark_of(5) + 3);
    expect(slot_of(test.log, 5).state & SLRU_SLOT_DIRTY);
    truncate_at(test.client, SEGMENT_XIDS);
    expect_equal(slot_of(test.log, 5).state, 0);

    must_checkpoint(test.client);
    mark_pages(test.client, 40, 50);
    test_log_close(test);
    expect(!file_exists(segment_path(&config, 0)));
}
END_TEST

START_TEST(files_that_are_not_segments_are_left)
{
    static const char *const strays[] = {"00000", "000", "000a", "0000.bak",
                                         "0000000000000000.slru~"};
    const slru_config config = small_config(_i);
    test_log test = test_log_open(&config);
    mark_pages(test.client, 0, 40);
    for (size_t i = 0; i < COUNT_OF(strays); i++)
        file_fill(scratch_path("log/%s", strays[i]), 0xFF, SLRU_PAGE_BYTES, 0);
    test_log_reopen(&test, &config);
    truncate_at(test.client, SEGMENT_XIDS);
    test_log_close(test);
    for (size_t i = 0; i < COUNT_OF(strays); i++)
        expect(file_exists(scratch_path("log/%s", strays[i])));
}
END_TEST

typedef struct call_order {
    bool renamed;
    bool durable;
} call_order;

static int expect_horizon_before_removal(void *context, const spy_call *call)
{
    call_order *order = context;
    if (call->operation == SPY_RENAME && strcmp(call->name, "control") == 0)
        order->renamed = true;
    if (call->operation == SPY_SYNC_DIRECTORY)
        order->durable = order->renamed;
    if (call->operation == SPY_REMOVE && strstr(call->name, ".slru"))
        expect(order->durable);
    return 0;
}

START_TEST(the_horizon_is_durable_before_a_file_goes)
{
    io_spy spy;
    spy_init(&spy);
    slru_config config = small_config(SLRU_FORMAT_NATIVE);
    config.io = &spy.io;
    const test_log test = test_log_open(&config);
    mark_pages(test.client, 0, 70);

    call_order order = {0};
    spy.intercept = expect_horizon_before_removal;
    spy.context = &order;
    truncate_at(test.client, 2 * SEGMENT_XIDS);
    expect_at_least(spy.calls[SPY_REMOVE], 2);
    test_log_close(test);
}
END_TEST

void add_truncation_tests(Suite *suite)
{
    add_loop_test(suite, the_horizon_is_exact_and_only_whole_segments_go, FORMATS);
    add_test(suite, the_horizon_survives_a_crash);
    add_loop_test(suite, the_horizon_cannot_pass_the_end, FORMATS);
    add_loop_test(suite, the_horizon_may_be_on_a_page_yet_to_come, 2 * FORMATS);
    add_loop_test(suite, a_dirty_page_does_not_bring_its_segment_back, FORMATS);
    add_loop_test(suite, files_that_are_not_segments_are_left, FORMATS);
    add_test(suite, the_horizon_is_durable_before_a_file_goes);
}
