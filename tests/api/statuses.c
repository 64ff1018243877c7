/* Setting and looking up single statuses, extension, and the ends of the range. */
#include "api/tests.h"

START_TEST(a_final_status_never_changes)
{
    const slru_config config = small_config(_i);
    test_log test = test_log_open(&config);
    mark_pages(test.client, 0, 1);
    /* On the cached page, then on one that has been evicted, then after reopening. */
    for (int round = 0; round < 3; round++) {
        slru_client *client = test.client;
        expect_call(client, slru_clog_abort(client, mark_of(0)), SLRU_ECONFLICT);
        expect_call(client, slru_clog_commit(client, mark_of(0) + 1, 0), SLRU_ECONFLICT);
        expect_contains(slru_client_error(client)->message, "101");
        mark_pages(client, 0, 20);
        expect_marks(client, 0, 20);
        if (round == 1)
            test_log_reopen(&test, &config);
    }
    test_log_close(test);
}
END_TEST

START_TEST(a_new_log_is_unassigned_until_extended)
{
    const slru_config config = small_config(_i);
    const test_log test = test_log_open(&config);
    slru_client *client = test.client;
    expect_status(client, 3, SLRU_EUNASSIGNED);
    expect_call(client, slru_clog_commit(client, 3, 0), SLRU_EUNASSIGNED);

    must_extend(client, 3);
    expect_status(client, PAGE_XIDS - 1, SLRU_IN_PROGRESS);
    expect_status(client, PAGE_XIDS, SLRU_EUNASSIGNED);
    expect_status(client, SLRU_XID_MAX, SLRU_EUNASSIGNED);
    expect_call(client, slru_clog_abort(client, PAGE_XIDS), SLRU_EUNASSIGNED);
    expect_call(client, slru_clog_begin_commit(client, PAGE_XIDS), SLRU_EUNASSIGNED);
    test_log_close(test);
}
END_TEST

START_TEST(xid_zero_is_invalid)
{
    const slru_config config = small_config(_i);
    const test_log test = test_log_open(&config);
    slru_client *client = test.client;
    mark_pages(client, 0, 1);
    expect_marks(client, 0, 1);
    expect_status(client, 0, SLRU_EINVAL);
    expect_call(client, slru_clog_extend(client, 0), SLRU_EINVAL);
    expect_call(client, slru_clog_commit(client, 0, 0), SLRU_EINVAL);
    expect_call(client, slru_clog_abort(client, 0), SLRU_EINVAL);
    expect_call(client, slru_clog_begin_commit(client, 0), SLRU_EINVAL);
    test_log_close(test);
}
END_TEST

START_TEST(extension_fills_a_gap_and_never_erases)
{
    const slru_config config = small_config(_i);
    test_log test = test_log_open(&config);
    mark_pages(test.client, 0, 2);
    mark_pages(test.client, 100, 101);
    must_extend(test.client, 3);
    must_extend(test.client, 100 * PAGE_XIDS);
    test_log_reopen(&test, &config);

    expect_equal(stats_of(test.log).end_xid, 101 * PAGE_XIDS);
    must_extend(test.client, 101 * PAGE_XIDS);
    expect_equal(stats_of(test.log).durable_end_xid, 101 * PAGE_XIDS);
    expect_marks(test.client, 0, 2);
    expect_marks(test.client, 100, 101);
    for (uint64_t page = 2; page < 100; page++)
        expect_status(test.client, mark_of(page), SLRU_IN_PROGRESS);
    test_log_close(test);
}
END_TEST

START_TEST(an_absurd_extension_is_refused_with_its_limit)
{
    const slru_config config = small_config(_i);
    const test_log test = test_log_open(&config);
    slru_client *client = test.client;
    mark_pages(client, 0, 1);
    must_checkpoint(client);
    const uint64_t digest = directory_digest(config.directory);

    const uint64_t too_far = (1 + SLRU_EXTEND_PAGES_MAX) * PAGE_XIDS + 3;
    expect_call(client, slru_clog_extend(client, too_far), SLRU_ELIMIT);
    expect_contains(slru_client_error(client)->message, "65536");
    expect_call(client, slru_clog_extend(client, SLRU_XID_MAX), SLRU_ELIMIT);
    expect(slru_clog_extend(client, UINT64_MAX) < 0);

    must_checkpoint(client);
    expect_equal(stats_of(test.log).end_xid, PAGE_XIDS);
    expect_equal(directory_digest(config.directory), digest);
    test_log_close(test);
}
END_TEST

START_TEST(what_precedes_the_start_is_truncated)
{
    slru_config config = small_config(_i);
    config.oldest_xid = config.next_xid = 3309568;
    test_log test = test_log_open(&config);
    mark_pages(test.client, 101, 102);
    config.oldest_xid = config.next_xid = 0;
    for (int round = 0; round < 2; round++) {
        expect_status(test.client, 3200000, SLRU_ETRUNCATED);
        expect_status(test.client, 3309567, SLRU_ETRUNCATED);
        expect_status(test.client, 3309568, SLRU_IN_PROGRESS);
        expect_call(test.client, slru_clog_commit(test.client, 3200000, 0), SLRU_ETRUNCATED);
        test_log_reopen(&test, &config);
    }
    test_log_close(test);
}
END_TEST

START_TEST(a_log_can_start_with_a_range)
{
    slru_config config = small_config(_i);
    config.oldest_xid = PAGE_XIDS + 5;
    config.next_xid = 40 * PAGE_XIDS + 1;
    test_log test = test_log_open(&config);
    test_log_reopen(&test, &config);
    expect_status(test.client, config.oldest_xid - 1, SLRU_ETRUNCATED);
    for (uint64_t page = 1; page <= 40; page++)
        expect_status(test.client, page * PAGE_XIDS + 5, SLRU_IN_PROGRESS);
    expect_status(test.client, 41 * PAGE_XIDS, SLRU_EUNASSIGNED);
    test_log_close(test);
}
END_TEST

START_TEST(native_xids_use_all_64_bits)
{
    static const uint64_t boundaries[] = {LAP_XIDS, UINT64_C(1) << 47, UINT64_C(1) << 63,
                                          SLRU_XID_MAX - 9};
    const uint64_t first = boundaries[_i] - 10;
    const uint64_t end = boundaries[_i] + 10;
    slru_config config = log_config();
    config.oldest_xid = config.next_xid = first;
    test_log test = test_log_open(&config);
    finish_xids(test.client, first, end, 3);

    config = log_config();
    test_log_reopen(&test, &config);
    for (uint64_t xid = first; xid < end; xid++)
        expect_status(test.client, xid, xid % 3 ? SLRU_COMMITTED : SLRU_ABORTED);
    expect_status(test.client, 5, SLRU_ETRUNCATED);
    expect(slru_clog_extend(test.client, SLRU_XID_MAX + 1) < 0);
    expect(slru_clog_get(test.client, UINT64_MAX) < 0);
    test_log_close(test);
}
END_TEST

START_TEST(a_batch_answers_every_item_and_returns_the_first_error)
{
    slru_config config = small_config(_i);
    config.oldest_xid = config.next_xid = 50;
    const test_log test = test_log_open(&config);
    slru_client *client = test.client;
    mark_pages(client, 0, 10);

    const uint64_t xids[] = {mark_of(9), mark_of(1) + 1, mark_of(2) + 2, 10 * PAGE_XIDS, 49,
                             0,          mark_of(3)};
    const int8_t wanted[] = {SLRU_COMMITTED,  SLRU_ABORTED, SLRU_IN_PROGRESS, SLRU_EUNASSIGNED,
                             SLRU_ETRUNCATED, SLRU_EINVAL,  SLRU_COMMITTED};
    int8_t statuses[COUNT_OF(xids)] = {0};
    expect_ok(client, slru_clog_get_many(client, NULL, 0, NULL));
    expect_ok(client, slru_clog_get_many(client, xids, 3, statuses));
    expect_equal(statuses[3], 0);
    expect_call(client, slru_clog_get_many(client, xids, COUNT_OF(xids), statuses),
                SLRU_EUNASSIGNED);
    ck_assert_mem_eq(statuses, wanted, sizeof wanted);
    expect_equal(slru_client_error(client)->code, SLRU_EUNASSIGNED);
    test_log_close(test);
}
END_TEST

void add_status_tests(Suite *suite)
{
    add_loop_test(suite, a_final_status_never_changes, FORMATS);
    add_loop_test(suite, a_new_log_is_unassigned_until_extended, FORMATS);
    add_loop_test(suite, xid_zero_is_invalid, FORMATS);
    add_loop_test(suite, extension_fills_a_gap_and_never_erases, FORMATS);
    add_loop_test(suite, an_absurd_extension_is_refused_with_its_limit, FORMATS);
    add_loop_test(suite, what_precedes_the_start_is_truncated, FORMATS);
    add_loop_test(suite, a_log_can_start_with_a_range, FORMATS);
    add_loop_test(suite, native_xids_use_all_64_bits, 4);
    add_loop_test(suite, a_batch_answers_every_item_and_returns_the_first_error, FORMATS);
}
