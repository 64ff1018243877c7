/* Committing and aborting trees, and commits that are begun or in doubt. */
#include "api/tests.h"

enum {
    TOP = 1000,
    CHILDREN = 100000,
    STRIDE = 7
};

static uint64_t children[CHILDREN];

/* Spreads the children over 22 pages, more than the cache has. */
static void make_children(slru_client *client, bool shuffled)
{
    random_source random = random_stream(0);
    for (size_t i = 0; i < CHILDREN; i++) {
        /* One in a hundred moves, or nearly every child would cost a page. */
        const size_t other = shuffled && i % 100 == 0 ? (size_t)random_below(&random, i + 1) : i;
        children[i] = children[other];
        children[other] = TOP + STRIDE * (i + 1);
    }
    must_extend(client, TOP + STRIDE * (CHILDREN + 1));
}

static void expect_tree(slru_client *client, slru_status status)
{
    for (uint64_t xid = TOP; xid <= TOP + STRIDE * CHILDREN; xid += STRIDE) {
        expect_status(client, xid, (int)status);
        expect_status(client, xid + 1, SLRU_IN_PROGRESS);
    }
}

START_TEST(a_large_tree_commits)
{
    const slru_config config = small_config(_i % FORMATS);
    test_log test = test_log_open(&config);
    slru_client *client = test.client;
    make_children(client, _i >= FORMATS);
    expect_ok(client, slru_clog_commit_tree(client, TOP, children, CHILDREN, 0));
    expect_ok(client, slru_clog_commit_tree(client, TOP, children, CHILDREN, 0));
    expect_call(client, slru_clog_abort_tree(client, TOP, children, CHILDREN), SLRU_ECONFLICT);
    test_log_reopen(&test, &config);
    expect_tree(test.client, SLRU_COMMITTED);
    test_log_close(test);
}
END_TEST

START_TEST(a_large_tree_aborts)
{
    const slru_config config = small_config(_i % FORMATS);
    test_log test = test_log_open(&config);
    slru_client *client = test.client;
    make_children(client, _i >= FORMATS);
    must_abort(client, children[5]);
    expect_ok(client, slru_clog_abort_tree(client, TOP, children, CHILDREN));
    expect_ok(client, slru_clog_abort_tree(client, TOP, children, CHILDREN));
    expect_call(client, slru_clog_commit_tree(client, TOP, children, CHILDREN, 0), SLRU_ECONFLICT);
    test_log_reopen(&test, &config);
    expect_tree(test.client, SLRU_ABORTED);
    test_log_close(test);
}
END_TEST

START_TEST(one_bad_member_changes_nothing)
{
    slru_config config = small_config(SLRU_FORMAT_NATIVE);
    config.oldest_xid = config.next_xid = 10;
    const test_log test = test_log_open(&config);
    slru_client *client = test.client;
    mark_pages(client, 0, 9);
    const bool committing = _i;
    const struct {
        uint64_t member;
        int code;
    } rows[] = {{mark_of(8) + committing, SLRU_ECONFLICT},
                {9 * PAGE_XIDS, SLRU_EUNASSIGNED},
                {9, SLRU_ETRUNCATED},
                {0, SLRU_EINVAL}};

    for (size_t row = 0; row < COUNT_OF(rows); row++) {
        const uint64_t members[] = {TOP + 1, 3 * PAGE_XIDS, rows[row].member};
        expect_call(client,
                    committing ? slru_clog_commit_tree(client, TOP, members, 3, 0)
                               : slru_clog_abort_tree(client, TOP, members, 3),
                    rows[row].code);
        expect_status(client, TOP, SLRU_IN_PROGRESS);
        expect_status(client, members[0], SLRU_IN_PROGRESS);
        expect_status(client, members[1], SLRU_IN_PROGRESS);
        must_checkpoint(client);
    }
    test_log_close(test);
}
END_TEST

static test_log open_with_one_page(const slru_config *config)
{
    const test_log test = test_log_open(config);
    must_extend(test.client, TOP);
    return test;
}

START_TEST(a_tree_may_be_bare_or_repeat_a_member)
{
    const slru_config config = log_config();
    const test_log test = open_with_one_page(&config);
    slru_client *client = test.client;
    const uint64_t repeated[] = {21, 22, 21};
    expect_ok(client, slru_clog_commit_tree(client, 10, NULL, 0, 0));
    expect_ok(client, slru_clog_abort_tree(client, 11, NULL, 0));
    expect_ok(client, slru_clog_commit_tree(client, 20, repeated, 3, 0));
    expect_status(client, 10, SLRU_COMMITTED);
    expect_status(client, 11, SLRU_ABORTED);
    for (uint64_t xid = 20; xid <= 22; xid++)
        expect_status(client, xid, SLRU_COMMITTED);
    test_log_close(test);
}
END_TEST

START_TEST(a_begun_commit_ends_only_with_its_own_xid)
{
    const slru_config config = log_config();
    const test_log test = open_with_one_page(&config);
    slru_client *client = test.client;
    slru_client *sibling = open_client(test.log);
    const uint64_t child = TOP + 1;
    expect_ok(client, slru_clog_begin_commit(client, TOP));
    expect_call(client, slru_clog_begin_commit(client, 20), SLRU_EINVAL);
    must_abort(client, 21);
    expect_call(client, slru_checkpoint(client), SLRU_EINVAL);
    expect_call(sibling, slru_checkpoint(sibling), SLRU_EINVAL);

    if (_i == 0)
        must_commit(client, TOP);
    else if (_i == 1)
        must_abort(client, TOP);
    else if (_i == 2)
        expect_ok(client, slru_clog_commit_tree(client, TOP, &child, 1, 0));
    else
        expect_ok(client, slru_clog_abort_tree(client, TOP, &child, 1));
    must_checkpoint(sibling);
    slru_client_close(sibling);
    test_log_close(test);
}
END_TEST

static void expect_checkpoint_busy(void *log)
{
    slru_client *client = open_client(log);
    expect_call(client, slru_checkpoint(client), SLRU_EBUSY);
    expect_contains(slru_client_error(client)->message, "1000");
    slru_client_close(client);
}

START_TEST(a_checkpoint_waits_for_a_begun_commit)
{
    slru_config config = log_config();
    config.timeout_ms = 50;
    const test_log test = open_with_one_page(&config);
    expect_ok(test.client, slru_clog_begin_commit(test.client, TOP));
    child_run(expect_checkpoint_busy, test.log);
    must_commit(test.client, TOP);
    must_checkpoint(test.client);
    test_log_close(test);
}
END_TEST

static uint64_t strided_child(void *context, size_t index)
{
    return TOP + *(const uint64_t *)context * (index + 1);
}

START_TEST(a_tree_needs_no_array)
{
    const slru_config config = small_config(SLRU_FORMAT_NATIVE);
    const slru_status outcome = _i == 0 ? SLRU_COMMITTED : SLRU_ABORTED;
    const slru_status opposite = _i == 0 ? SLRU_ABORTED : SLRU_COMMITTED;
    slru_subxids subxids = {CHILDREN + 1, strided_child, &(uint64_t){STRIDE}};
    test_log test = test_log_open(&config);
    slru_client *client = test.client;
    must_extend(client, TOP + STRIDE * (CHILDREN + 1));
    expect_ok(client, slru_clog_finish(client, TOP + STRIDE * (CHILDREN + 1), NULL, opposite, 0));
    expect_call(client, slru_clog_finish(client, TOP, &subxids, outcome, 0), SLRU_ECONFLICT);
    subxids.count--;
    expect_call(client, slru_clog_finish(client, TOP, &subxids, outcome, 1), SLRU_EWAL);
    expect_call(client, slru_clog_finish(client, TOP, &subxids, SLRU_IN_PROGRESS, 0), SLRU_EINVAL);
    expect_call(client, slru_clog_finish(client, TOP, NULL, SLRU_SUB_COMMITTED, 0), SLRU_EINVAL);
    expect_call(client, slru_clog_finish(client, TOP, &(slru_subxids){.count = 1}, outcome, 0),
                SLRU_EINVAL);
    expect_tree(client, SLRU_IN_PROGRESS);
    expect_ok(client, slru_clog_finish(client, TOP, &subxids, outcome, 0));
    test_log_reopen(&test, &config);
    expect_tree(test.client, outcome);
    test_log_close(test);
}
END_TEST

/* Otherwise a crash could keep the abort and lose its record, and redo of a commit would fail. */
START_TEST(an_abort_with_an_lsn_waits_for_the_wal)
{
    const slru_subxids subxids = {(size_t)_i, strided_child, &(uint64_t){PAGE_XIDS}};
    slru_config config = small_config(SLRU_FORMAT_POSTGRES);
    pretend_wal wal = {.failure = 5};
    use_wal(&config, &wal);
    const test_log test = test_log_open(&config);
    slru_client *client = test.client;
    must_extend(client, TOP + PAGE_XIDS);
    must_checkpoint(client);
    expect_ok(client, slru_clog_finish(client, TOP, &subxids, SLRU_ABORTED, 77));
    expect_status(client, TOP + subxids.count * PAGE_XIDS, SLRU_ABORTED);
    expect_equal(slot_of(test.log, subxids.count).lsn, 77);
    expect_call(client, slru_checkpoint(client), SLRU_EWAL);
    expect_equal(file_byte(segment_path(&config, 0), TOP / 4), 0);
    wal.failure = 0;
    must_checkpoint(client);
    expect_equal(wal.flushed_lsn, 77);
    expect_equal(file_byte(segment_path(&config, 0), TOP / 4), SLRU_ABORTED);
    test_log_close(test);
}
END_TEST

static void leave_in_doubt(slru_log *log, uint64_t xid)
{
    slru_client *client = open_client(log);
    expect_ok(client, slru_clog_begin_commit(client, xid));
    slru_client_close(client);
}

START_TEST(commits_in_doubt_are_listed_until_settled)
{
    const slru_config config = log_config();
    const test_log test = open_with_one_page(&config);
    slru_client *client = test.client;
    leave_in_doubt(test.log, 10);
    leave_in_doubt(test.log, 20);
    expect_call(client, slru_checkpoint(client), SLRU_EINDOUBT);
    expect_equal(stats_of(test.log).in_doubt, 2);

    uint64_t xids[2] = {0};
    expect_call(client, slru_clog_in_doubt(client, NULL, 0), 2);
    expect_call(client, slru_clog_in_doubt(client, xids, 1), 2);
    expect_equal(xids[1], 0);
    expect_call(client, slru_clog_in_doubt(client, xids, 2), 2);
    expect((xids[0] == 10 && xids[1] == 20) || (xids[0] == 20 && xids[1] == 10));

    must_commit(client, 10);
    expect_call(client, slru_checkpoint(client), SLRU_EINDOUBT);
    expect_contains(slru_client_error(client)->message, "20");
    must_abort(client, 20);
    expect_call(client, slru_clog_in_doubt(client, NULL, 0), 0);
    must_checkpoint(client);
    test_log_close(test);
}
END_TEST

START_TEST(a_commit_in_doubt_keeps_the_log_from_closing_clean)
{
    const slru_config config = log_config();
    const test_log test = open_with_one_page(&config);
    expect_ok(test.client, slru_clog_begin_commit(test.client, TOP));
    if (_i)
        slru_client_close(test.client);
    expect_result(slru_close(test.log), SLRU_EINDOUBT, NULL);
    if (!_i)
        slru_client_close(test.client);
    expect_open_failure(&config, SLRU_ENEEDRECOVERY, "SLRU_RECOVER");
}
END_TEST

START_TEST(too_many_commits_in_doubt_need_recovery)
{
    const slru_config config = log_config();
    const test_log test = open_with_one_page(&config);
    slru_client *client = test.client;
    const uint64_t count = SLRU_IN_DOUBT_MAX + (uint64_t)_i;
    for (uint64_t xid = 1; xid <= count; xid++)
        leave_in_doubt(test.log, xid);
    expect_call(client, slru_checkpoint(client), SLRU_EINDOUBT);
    for (uint64_t xid = 1; xid <= count; xid++)
        must_commit(client, xid);

    const int outcome = count > SLRU_IN_DOUBT_MAX ? SLRU_EINDOUBT : SLRU_OK;
    expect_call(client, slru_checkpoint(client), outcome);
    slru_client_close(client);
    expect_result(slru_close(test.log), outcome, NULL);
}
END_TEST

void add_tree_tests(Suite *suite)
{
    add_loop_test(suite, a_large_tree_commits, 2 * FORMATS);
    add_loop_test(suite, a_large_tree_aborts, 2 * FORMATS);
    add_loop_test(suite, one_bad_member_changes_nothing, 2);
    add_test(suite, a_tree_may_be_bare_or_repeat_a_member);
    add_loop_test(suite, a_begun_commit_ends_only_with_its_own_xid, 4);
    add_test(suite, a_checkpoint_waits_for_a_begun_commit);
    add_loop_test(suite, a_tree_needs_no_array, 2);
    add_loop_test(suite, an_abort_with_an_lsn_waits_for_the_wal, 2);
    add_test(suite, commits_in_doubt_are_listed_until_settled);
    add_loop_test(suite, a_commit_in_doubt_keeps_the_log_from_closing_clean, 2);
    add_loop_test(suite, too_many_commits_in_doubt_need_recovery, 2);
}
