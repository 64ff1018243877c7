/* Checkpoints, the clean flag, and recovery after the last process has died. */
#include "api/tests.h"

#include <string.h>
#include <unistd.h>

static test_log open_to_recover(slru_config config)
{
    config.flags = SLRU_RECOVER;
    const test_log test = test_log_open(&config);
    expect(stats_of(test.log).state & SLRU_STATE_RECOVERING);
    return test;
}

static void end_recovery(slru_client *client, uint64_t oldest_running, uint64_t next_xid)
{
    expect_ok(client, slru_clog_end_recovery(client, oldest_running, next_xid, NULL, 0));
}

static void checkpoint_70_pages(slru_client *client)
{
    mark_pages(client, 0, 70);
    must_checkpoint(client);
    must_commit(client, mark_of(69) + 3);
}

START_TEST(a_crash_keeps_the_checkpoint_and_drops_the_cache)
{
    const slru_config config = small_config(_i);
    crash_after(&config, checkpoint_70_pages);
    const test_log test = open_to_recover(config);
    expect_marks(test.client, 0, 70);
    expect_status(test.client, mark_of(69) + 3, SLRU_IN_PROGRESS);
    end_recovery(test.client, 70 * PAGE_XIDS, 70 * PAGE_XIDS);
    expect_equal(stats_of(test.log).state & SLRU_STATE_RECOVERING, 0);
    test_log_close(test);
}
END_TEST

START_TEST(an_unclean_log_stays_unclean_until_recovery_ends)
{
    slru_config config = log_config();
    close_log(open_log(&config));
    crash_after(&config, checkpoint_70_pages);
    const uint64_t digest = directory_digest(config.directory);
    expect_open_failure(&config, SLRU_ENEEDRECOVERY, "SLRU_RECOVER");
    expect_equal(directory_digest(config.directory), digest);

    test_log test = open_to_recover(config);
    must_checkpoint(test.client);
    test_log_close(test);
    expect_open_failure(&config, SLRU_ENEEDRECOVERY, config.directory);

    test = open_to_recover(config);
    end_recovery(test.client, 70 * PAGE_XIDS, 70 * PAGE_XIDS);
    test_log_reopen(&test, &config);
    expect_marks(test.client, 0, 70);
    test_log_close(test);
}
END_TEST

START_TEST(only_the_first_opener_starts_recovery)
{
    slru_config config = log_config();
    const test_log first = test_log_open(&config);
    mark_pages(first.client, 0, 1);
    config.flags = SLRU_RECOVER;
    const test_log second = test_log_open(&config);
    expect_marks(second.client, 0, 1);
    expect_call(second.client, slru_clog_end_recovery(second.client, 1, 1, NULL, 0), SLRU_EINVAL);
    expect_marks(first.client, 0, 1);
    test_log_close(second);
    test_log_close(first);
}
END_TEST

START_TEST(the_end_aborts_the_unfinished_and_erases_the_unassigned)
{
    const slru_config config = small_config(_i);
    crash_after(&config, checkpoint_70_pages);
    test_log test = open_to_recover(config);
    const uint64_t oldest = mark_of(28) + 3;
    const uint64_t next = mark_of(34) + 1;
    const uint64_t prepared[] = {next - 2, oldest, 31 * PAGE_XIDS, 50};
    expect_ok(test.client, slru_clog_rewind(test.client, oldest, next, prepared, 4));

    for (int round = 0; round < 2; round++) {
        expect_marks(test.client, 0, 29);
        for (uint64_t xid = oldest; xid < 35 * PAGE_XIDS; xid++) {
            int wanted = xid == mark_of(xid / PAGE_XIDS) ? SLRU_COMMITTED : SLRU_ABORTED;
            if (xid >= next || xid == prepared[0] || xid == prepared[1] || xid == prepared[2])
                wanted = SLRU_IN_PROGRESS;
            expect_status(test.client, xid, wanted);
        }
        expect_status(test.client, 35 * PAGE_XIDS, SLRU_EUNASSIGNED);
        test_log_reopen(&test, &config);
    }
    must_extend(test.client, 70 * PAGE_XIDS);
    for (uint64_t page = 35; page < 70; page++)
        expect_status(test.client, mark_of(page), SLRU_IN_PROGRESS);
    must_commit(test.client, next);
    must_commit(test.client, prepared[0]);
    test_log_close(test);
}
END_TEST

START_TEST(erased_xids_leave_the_summary)
{
    slru_config config = small_config(_i);
    config.summary_bytes = 0;
    config.flags |= SLRU_RECOVER;
    const test_log test = test_log_open(&config);
    finish_xids(test.client, 3, 3 * PAGE_XIDS, UINT64_MAX);
    mark_pages(test.client, 3, 10);
    must_checkpoint(test.client);

    expect_ok(test.client, slru_clog_rewind(test.client, PAGE_XIDS + 70, PAGE_XIDS + 70, NULL, 0));
    /* A client takes its fast path only once a lookup has succeeded. */
    expect_status(test.client, 100, SLRU_COMMITTED);
    expect_status(test.client, 2 * PAGE_XIDS + 100, SLRU_EUNASSIGNED);
    mark_pages(test.client, 3, 20);
    for (uint64_t xid = PAGE_XIDS; xid < 3 * PAGE_XIDS; xid += 23)
        expect_status(test.client, xid, xid < PAGE_XIDS + 70 ? SLRU_COMMITTED : SLRU_IN_PROGRESS);
    test_log_close(test);
}
END_TEST

START_TEST(the_end_extends_to_the_next_xid)
{
    const slru_config config = small_config(_i);
    crash_after(&config, checkpoint_70_pages);
    const test_log test = open_to_recover(config);
    end_recovery(test.client, 70 * PAGE_XIDS, 75 * PAGE_XIDS + 1);
    expect_status(test.client, 75 * PAGE_XIDS, SLRU_ABORTED);
    expect_status(test.client, 75 * PAGE_XIDS + 1, SLRU_IN_PROGRESS);
    test_log_close(test);
}
END_TEST

START_TEST(redo_below_the_horizon_does_nothing)
{
    slru_config config = log_config();
    config.oldest_xid = config.next_xid = 40 * PAGE_XIDS;
    crash_after(&config, NULL);
    const test_log test = open_to_recover(config);
    slru_client *client = test.client;
    const uint64_t members[] = {mark_of(39), mark_of(40) + 3};
    mark_pages(client, 0, 41);
    expect_ok(client, slru_clog_commit_tree(client, 10, members, 2, 0));
    expect_ok(client, slru_clog_abort_tree(client, 11, members, 1));
    expect_status(client, mark_of(39), SLRU_ETRUNCATED);
    expect_status(client, members[1], SLRU_COMMITTED);

    end_recovery(client, 5, 41 * PAGE_XIDS);
    expect_call(client, slru_clog_commit(client, 10, 0), SLRU_ETRUNCATED);
    expect(!file_exists(segment_path(&config, 0)));
    test_log_close(test);
}
END_TEST

START_TEST(bad_arguments_leave_recovery_running)
{
    slru_config config = log_config();
    config.oldest_xid = 500;
    config.next_xid = 1000;
    crash_after(&config, NULL);
    const test_log test = open_to_recover(config);
    slru_client *client = test.client;
    expect_call(client, slru_clog_end_recovery(client, 901, 900, NULL, 0), SLRU_EINVAL);
    expect_call(client, slru_clog_end_recovery(client, 499, 499, NULL, 0), SLRU_EINVAL);
    expect_call(client, slru_clog_end_recovery(client, 600, 900, NULL, 1), SLRU_EINVAL);
    expect_call(client, slru_clog_end_recovery(client, 600, LAP_XIDS, NULL, 0), SLRU_ELIMIT);
    expect_status(client, 600, SLRU_IN_PROGRESS);
    end_recovery(client, 600, 900);
    expect_call(client, slru_clog_end_recovery(client, 600, 900, NULL, 0), SLRU_EINVAL);
    test_log_close(test);
}
END_TEST

START_TEST(a_lost_segment_is_not_filled_with_zeroes)
{
    slru_config config = small_config(_i);
    crash_after(&config, checkpoint_70_pages);
    expect_system(unlink(segment_path(&config, 1)));

    const test_log test = open_to_recover(config);
    slru_client *client = test.client;
    expect_call(client, slru_clog_end_recovery(client, 3, 70 * PAGE_XIDS, NULL, 0), SLRU_ECORRUPT);
    expect_equal(slru_client_error(client)->first, SEGMENT_XIDS);
    expect_equal(slru_client_error(client)->last, 2 * SEGMENT_XIDS - 1);
    expect_contains(slru_client_error(client)->message, "1048576");
    expect_marks(client, 0, 32);
    expect_status(client, mark_of(40), SLRU_ECORRUPT);
    expect_marks(client, 64, 70);
    slru_client_close(client);
    expect_result(slru_close(test.log), SLRU_ECORRUPT, NULL);
    expect(!file_exists(segment_path(&config, 1)));
}
END_TEST

static int note_segment_sync(void *context, const spy_call *call)
{
    unsigned *synced = context;
    if (call->operation == SPY_SYNC && strstr(call->name, ".slru"))
        *synced |= 1U << (call->name[15] - '0');
    return 0;
}

START_TEST(syncs_happen_at_checkpoints_and_cover_evicted_pages)
{
    unsigned synced = 0;
    io_spy spy;
    spy_init(&spy);
    spy.intercept = note_segment_sync;
    spy.context = &synced;
    slru_config config = small_config(SLRU_FORMAT_NATIVE);
    config.io = &spy.io;
    const test_log evicting = test_log_open(&config);
    test_log test = test_log_open(&config);
    mark_pages(evicting.client, 0, 70);
    test_log_close(evicting);
    expect_equal(synced, 0);
    must_checkpoint(test.client);
    expect_equal(synced, 7);

    synced = 0;
    must_checkpoint(test.client);
    expect_equal(synced, 0);
    must_commit(test.client, mark_of(40));
    test_log_close(test);
    expect_equal(synced, 2);

    test = open_to_recover(config);
    synced = 0;
    end_recovery(test.client, 70 * PAGE_XIDS, 70 * PAGE_XIDS);
    expect_equal(synced, 7);
    test_log_close(test);
}
END_TEST

void add_recovery_tests(Suite *suite)
{
    add_loop_test(suite, a_crash_keeps_the_checkpoint_and_drops_the_cache, FORMATS);
    add_test(suite, an_unclean_log_stays_unclean_until_recovery_ends);
    add_test(suite, only_the_first_opener_starts_recovery);
    add_loop_test(suite, the_end_aborts_the_unfinished_and_erases_the_unassigned, FORMATS);
    add_loop_test(suite, erased_xids_leave_the_summary, FORMATS);
    add_loop_test(suite, the_end_extends_to_the_next_xid, FORMATS);
    add_test(suite, redo_below_the_horizon_does_nothing);
    add_test(suite, bad_arguments_leave_recovery_running);
    add_loop_test(suite, a_lost_segment_is_not_filled_with_zeroes, FORMATS);
    add_test(suite, syncs_happen_at_checkpoints_and_cover_evicted_pages);
}
