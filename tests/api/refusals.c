/* Calls that would lose a commit are refused, change nothing, and name the mistake. */
#include "api/tests.h"

#include <string.h>
#include <unistd.h>

#include "format/sector.h"

enum {
    XID = 10,
    CHILD,
    STRANGER = 20
};

static void expect_refusal(slru_client *client, int result, slru_code code, const char *words)
{
    expect_call(client, result, code);
    expect_contains(slru_client_error(client)->message, words);
}

static test_log open_with_pages(slru_config config, uint64_t pages)
{
    config.timeout_ms = 20;

    const test_log test = test_log_open(&config);

    must_extend(test.client, pages * PAGE_XIDS - 1);
    return test;
}

typedef enum beginning {
    ALONE,
    IN_A_GROUP,
    RESERVED,
    BEGINNINGS
} beginning;

static int begin(slru_client *client, beginning how)
{
    const uint64_t xids[] = {STRANGER, XID};

    if (how == RESERVED)
        expect_ok(client, slru_clog_reserve(client, xids, COUNT_OF(xids)));
    return how == IN_A_GROUP ? slru_clog_begin_group(client, xids, COUNT_OF(xids))
                             : slru_clog_begin_commit(client, XID);
}

/* The second half of the rounds has the xid's page out of memory. */
START_TEST(an_aborted_xid_cannot_be_begun)
{
    const test_log test = open_with_pages(small_config(SLRU_FORMAT_NATIVE), 1);
    slru_client *client = test.client;

    must_abort(client, XID);
    if (_i >= BEGINNINGS)
        must_extend(client, 20 * PAGE_XIDS);
    expect_refusal(client, begin(client, (beginning)(_i % BEGINNINGS)), SLRU_ECONFLICT,
                   "xid 10 has already aborted");
    must_checkpoint(client);
    test_log_close(test);
}
END_TEST

START_TEST(a_commit_whose_status_cannot_be_read_is_not_begun)
{
    const slru_config config = small_config(SLRU_FORMAT_POSTGRES);
    const test_log test = open_with_pages(config, SEGMENT_PAGES + 8);

    must_checkpoint(test.client);
    expect_system(truncate(segment_path(&config, 0), 0));
    expect_call(test.client, slru_clog_begin_commit(test.client, XID), SLRU_ECORRUPT);
    expect_call(test.client, slru_clog_in_doubt(test.client, NULL, 0), 0);
    expect_ok(test.client, slru_clog_begin_commit(test.client, SEGMENT_XIDS + XID));
    slru_client_close(test.client);
    slru_abandon(test.log);
}
END_TEST

START_TEST(only_its_own_client_can_abort_a_begun_commit)
{
    const test_log test = open_with_pages(log_config(), 1);
    slru_client *other = open_client(test.log);
    const uint64_t members[] = {CHILD, XID};

    expect_ok(test.client, begin(test.client, (beginning)(_i % BEGINNINGS)));
    expect_refusal(other, slru_clog_abort(other, XID), SLRU_EBUSY, "begun the commit of xid 10");
    expect_call(other, slru_clog_finish(other, XID, NULL, SLRU_ABORTED, 0), SLRU_EBUSY);
    expect_call(other, slru_clog_abort_tree(other, XID, members, 1), SLRU_EBUSY);
    expect_call(other, slru_clog_abort_tree(other, XID - 1, members, 2), SLRU_EBUSY);
    for (uint64_t xid = XID - 1; xid <= CHILD; xid++)
        expect_status(other, xid, SLRU_IN_PROGRESS);
    must_abort(test.client, STRANGER);
    if (_i < BEGINNINGS) {
        must_commit(test.client, XID);
        expect_call(other, slru_clog_abort(other, XID), SLRU_ECONFLICT);
    } else {
        must_abort(test.client, XID);
        must_abort(other, XID);
    }
    slru_client_close(other);
    test_log_close(test);
}
END_TEST

/* A leader that begins the children too keeps them from being aborted one by one. */
START_TEST(a_final_status_decides_although_the_xid_is_begun)
{
    const test_log test = open_with_pages(log_config(), 1);
    slru_client *leader = test.client;
    slru_client *other = open_client(test.log);
    const uint64_t members[] = {XID, CHILD};

    expect_ok(leader, slru_clog_begin_group(leader, members, COUNT_OF(members)));
    expect_call(other, slru_clog_abort(other, CHILD), SLRU_EBUSY);
    expect_ok(leader, slru_clog_commit_tree(leader, XID, members + 1, 1, 0));
    expect_call(other, slru_clog_abort(other, CHILD), SLRU_ECONFLICT);
    must_commit(leader, CHILD);
    slru_client_close(other);
    test_log_close(test);
}
END_TEST

START_TEST(a_begun_tree_with_a_bad_member_is_in_doubt)
{
    const test_log test = open_with_pages(log_config(), 1);
    slru_client *client = test.client;

    expect_ok(client, begin(client, (beginning)_i));
    expect_call(client, slru_clog_commit_tree(client, XID, &(uint64_t){PAGE_XIDS}, 1, 0),
                SLRU_EUNASSIGNED);
    expect_call(client, slru_clog_in_doubt(client, NULL, 0), 1);
    expect_ok(client, slru_clog_commit_tree(client, XID, &(uint64_t){CHILD}, 1, 0));
    must_commit(client, STRANGER);
    test_log_close(test);
}
END_TEST

static void begin_and_die(void *log)
{
    slru_client *client = open_client(log);

    expect_ok(client, slru_clog_begin_commit(client, XID));
}

START_TEST(a_dead_clients_commit_can_be_aborted_before_anyone_has_reaped_it)
{
    const test_log test = open_with_pages(log_config(), 1);

    child_run(begin_and_die, test.log);
    must_abort(test.client, XID);
    expect_equal(stats_of(test.log).in_doubt, 0);
    test_log_close(test);
}
END_TEST

/* So many scattered xids collide in the table of announcements, and then leave gaps in it. */
START_TEST(commits_that_collide_are_each_protected)
{
    static uint64_t xids[SLRU_GROUP_COMMITS_MAX];
    const test_log test = open_with_pages(log_config(), 32);
    slru_client *leader = test.client;
    slru_client *other = open_client(test.log);
    random_source random = random_stream(0);

    for (size_t i = 0; i < COUNT_OF(xids); i++)
        xids[i] = 1000 * i + 2 * random_below(&random, 400) + 10;
    expect_ok(leader, slru_clog_begin_group(leader, xids, COUNT_OF(xids)));
    for (size_t i = 0; i < COUNT_OF(xids); i++) {
        expect_ok(other, slru_clog_begin_commit(other, xids[i] + 1));
        expect_call(other, slru_clog_abort(other, xids[i]), SLRU_EBUSY);
        must_commit(leader, xids[i]);
        expect_call(leader, slru_clog_abort(leader, xids[i] + 1), SLRU_EBUSY);
        must_commit(other, xids[i] + 1);
    }
    must_checkpoint(other);
    slru_client_close(other);
    test_log_close(test);
}
END_TEST

static void truncate_in_vain(void *log)
{
    slru_client *client = open_client(log);

    expect_refusal(client, slru_clog_truncate(client, XID + 1), SLRU_EBUSY, "commit of xid 10");
    slru_client_close(client);
}

START_TEST(truncation_does_not_pass_a_begun_commit)
{
    const test_log test = open_with_pages(log_config(), 1);
    slru_client *client = test.client;

    expect_ok(client, begin(client, (beginning)_i));
    child_run(truncate_in_vain, test.log);
    expect_refusal(client, slru_clog_truncate(client, XID + 1), SLRU_EINVAL, "commit of xid 10");
    expect_ok(client, slru_clog_begin_group(client, &(uint64_t){XID - 1}, 1));
    must_commit(client, XID - 1);
    expect_ok(client, slru_clog_truncate(client, XID));
    must_commit(client, XID);
    expect_ok(client, slru_clog_truncate(client, XID + 1));
    must_commit(client, STRANGER);
    test_log_close(test);
}
END_TEST

START_TEST(truncation_does_not_pass_a_doubt)
{
    const test_log test = open_with_pages(log_config(), 1);
    slru_client *client = test.client;

    child_run(begin_and_die, test.log);
    expect_refusal(client, slru_clog_truncate(client, XID + 1), SLRU_EINDOUBT, "xid 10");
    expect_ok(client, slru_clog_truncate(client, XID));
    expect_call(client, slru_clog_in_doubt(client, NULL, 0), 1);
    must_commit(client, XID);
    expect_ok(client, slru_clog_truncate(client, XID + 1));
    test_log_close(test);
}
END_TEST

static void commit_100_to_199(slru_client *client)
{
    finish_xids(client, 100, 200, UINT64_MAX);
    must_checkpoint(client);
}

static test_log open_to_recover(slru_config config)
{
    config.flags |= SLRU_RECOVER;
    return test_log_open(&config);
}

/* The commits are those of redo, or else those of a checkpoint before the crash. */
START_TEST(the_end_of_recovery_erases_no_commit)
{
    const slru_config config = small_config(_i % FORMATS);

    crash_after(&config, _i < FORMATS ? NULL : commit_100_to_199);

    const test_log test = open_to_recover(config);
    slru_client *client = test.client;

    if (_i < FORMATS)
        finish_xids(client, 100, 200, UINT64_MAX);
    expect_refusal(client, slru_clog_end_recovery(client, 50, 150, NULL, 0), SLRU_ECONFLICT,
                   "xid 150 has committed");
    expect_call(client, slru_clog_end_recovery(client, 50, 199, NULL, 0), SLRU_ECONFLICT);
    expect_status(client, 50, SLRU_IN_PROGRESS);
    expect_status(client, 199, SLRU_COMMITTED);

    must_extend(client, 9 * PAGE_XIDS);
    must_commit(client, 10 * PAGE_XIDS - 1);
    expect_refusal(client, slru_clog_end_recovery(client, 50, 200, NULL, 0), SLRU_ECONFLICT,
                   "slru_clog_rewind");
    expect_ok(client, slru_clog_rewind(client, 50, 150, NULL, 0));
    expect_status(client, 50, SLRU_ABORTED);
    expect_status(client, 149, SLRU_COMMITTED);
    expect_status(client, 150, SLRU_IN_PROGRESS);
    expect_status(client, PAGE_XIDS, SLRU_EUNASSIGNED);
    test_log_close(test);
}
END_TEST

static void commit_on_the_second_page(slru_client *client)
{
    finish_xids(client, PAGE_XIDS, PAGE_XIDS + 1, UINT64_MAX);
    must_extend(client, 3 * PAGE_XIDS);
    must_checkpoint(client);
}

START_TEST(the_end_of_recovery_erases_no_page_that_it_cannot_read)
{
    const slru_config config = small_config(SLRU_FORMAT_NATIVE);

    crash_after(&config, commit_on_the_second_page);

    const test_log test = open_to_recover(config);
    slru_client *client = test.client;

    file_write(segment_path(&config, 0), "damage", 6, SLRU_IMAGE_BYTES + 100);
    expect_call(client, slru_clog_end_recovery(client, 50, 50, NULL, 0), SLRU_ECORRUPT);
    expect_ok(client, slru_clog_rewind(client, 50, 50, NULL, 0));
    test_log_close(test);
}
END_TEST

/* In PostgreSQL's format, two xids of each lap read as committed although nobody committed them. */
START_TEST(the_end_of_recovery_erases_aborts_unasked)
{
    slru_config config = small_config(_i);

    config.oldest_xid = config.next_xid = LAP_XIDS - 100;

    const test_log test = open_to_recover(config);
    slru_client *client = test.client;

    must_extend(client, LAP_XIDS + 100);
    must_abort(client, LAP_XIDS - 10);
    must_abort(client, LAP_XIDS + 10);
    must_checkpoint(client);
    expect_ok(client, slru_clog_end_recovery(client, LAP_XIDS - 50, LAP_XIDS - 50, NULL, 0));
    expect_status(client, LAP_XIDS - 10, SLRU_IN_PROGRESS);
    test_log_close(test);
}
END_TEST

START_TEST(a_checkpoint_does_not_blame_another_process_for_a_movable_client)
{
    slru_config config = log_config();

    config.flags |= SLRU_MOVABLE_CLIENTS;

    const test_log test = open_with_pages(config, 1);
    slru_client *other = open_client(test.log);

    expect_ok(other, slru_clog_begin_commit(other, XID));
    expect_refusal(test.client, slru_checkpoint(test.client), SLRU_EBUSY,
                   "another client of this process");
    expect(strstr(slru_client_error(test.client)->message, "stopped") == NULL);
    must_commit(other, XID);
    slru_client_close(other);
    test_log_close(test);
}
END_TEST

void add_refusal_tests(Suite *suite)
{
    add_loop_test(suite, an_aborted_xid_cannot_be_begun, 2 * BEGINNINGS);
    add_test(suite, a_commit_whose_status_cannot_be_read_is_not_begun);
    add_loop_test(suite, only_its_own_client_can_abort_a_begun_commit, 2 * BEGINNINGS);
    add_test(suite, a_final_status_decides_although_the_xid_is_begun);
    add_loop_test(suite, a_begun_tree_with_a_bad_member_is_in_doubt, BEGINNINGS);
    add_test(suite, a_dead_clients_commit_can_be_aborted_before_anyone_has_reaped_it);
    add_test(suite, commits_that_collide_are_each_protected);
    add_loop_test(suite, truncation_does_not_pass_a_begun_commit, BEGINNINGS);
    add_test(suite, truncation_does_not_pass_a_doubt);
    add_loop_test(suite, the_end_of_recovery_erases_no_commit, 2 * FORMATS);
    add_test(suite, the_end_of_recovery_erases_no_page_that_it_cannot_read);
    add_loop_test(suite, the_end_of_recovery_erases_aborts_unasked, FORMATS);
    add_test(suite, a_checkpoint_does_not_blame_another_process_for_a_movable_client);
}
