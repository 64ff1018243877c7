/* Opening a log as a server does: before it knows the range, and with segments gone. */
#include "api/tests.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    SEGMENT_BYTES = SEGMENT_PAGES * SLRU_PAGE_BYTES,
    ALL_COMMITTED = 0x55,
    ALL_ABORTED = 0xAA
};

/* A pg_xact with full segments [first, end), in which everything has committed. */
static slru_config pg_xact_of(uint64_t first, uint64_t end, uint32_t flags)
{
    slru_config config = small_config(SLRU_FORMAT_POSTGRES);
    config.flags = flags;
    expect_system(mkdir(config.directory, 0700));
    for (uint64_t segment = first; segment < end; segment++)
        file_fill(segment_path(&config, segment), ALL_COMMITTED, SEGMENT_BYTES, 0);
    return config;
}

static slru_config temporary_parents(int format)
{
    slru_config config = small_config(format);
    config.kind = SLRU_KIND_SUBTRANS;
    config.flags |= SLRU_TEMPORARY;
    return config;
}

static void write_postmaster_pid(pid_t pid)
{
    char line[32];
    (void)snprintf(line, sizeof line, "%ld\n", (long)pid);
    file_write(scratch_path("postmaster.pid"), line, strlen(line), 0);
}

START_TEST(only_the_postmaster_itself_writes_under_its_lock_file)
{
    slru_config config = pg_xact_of(0, 1, 0);
    write_postmaster_pid(getpid());
    expect_open_failure(&config, SLRU_EBUSY, "postmaster.pid");
    config.flags = SLRU_POSTMASTER;
    close_log(open_log(&config));
    write_postmaster_pid(getppid());
    expect_open_failure(&config, SLRU_EBUSY, "postmaster.pid");
}
END_TEST

START_TEST(a_log_without_its_range_changes_nothing)
{
    const slru_config config = pg_xact_of(0, 2, SLRU_DEFER_RANGE | SLRU_RECOVER);
    const uint64_t digest = directory_digest(config.directory);
    const test_log test = test_log_open(&config);
    slru_client *client = test.client;
    expect_status(client, 100, SLRU_EUNASSIGNED);
    expect_call(client, slru_clog_extend(client, 100), SLRU_EINVAL);
    expect_contains(slru_client_error(client)->message, "slru_set_range");
    expect_call(client, slru_clog_commit(client, 100, 0), SLRU_EUNASSIGNED);
    expect_call(client, slru_clog_truncate(client, SEGMENT_XIDS), SLRU_EUNASSIGNED);
    expect_call(client, slru_clog_end_recovery(client, 3, 3, NULL, 0), SLRU_EINVAL);
    must_checkpoint(client);
    test_log_close(test);
    expect_equal(directory_digest(config.directory), digest);
}
END_TEST

START_TEST(the_range_comes_later_and_once)
{
    const uint64_t oldest = 7 * LAP_XIDS + SEGMENT_XIDS;
    const slru_config config = pg_xact_of(1, 2, SLRU_DEFER_RANGE);
    const test_log test = test_log_open(&config);
    slru_client *client = test.client;
    slru_client *other = open_client(test.log);
    expect_call(client, slru_set_range(client, oldest, oldest - 1), SLRU_EINVAL);
    expect_call(client, slru_set_range(client, oldest, oldest + SEGMENT_XIDS + 1), SLRU_ECORRUPT);
    expect_status(other, oldest + 5, SLRU_EUNASSIGNED);
    expect_ok(client, slru_set_range(client, _i ? oldest : 0, oldest + 1000));
    expect_status(other, oldest + 5, SLRU_COMMITTED);
    expect_status(other, oldest - 1, SLRU_ETRUNCATED);
    expect_status(other, oldest + PAGE_XIDS, SLRU_EUNASSIGNED);
    expect_call(client, slru_set_range(client, oldest, oldest + 1000), SLRU_EINVAL);
    slru_client_close(other);
    test_log_close(test);
}
END_TEST

START_TEST(a_temporary_log_takes_its_range_later)
{
    const uint64_t oldest = 3 * LAP_XIDS - 20000;
    const uint64_t next = 3 * LAP_XIDS + 20000;
    slru_config config = temporary_parents(_i);
    config.flags |= SLRU_DEFER_RANGE;
    const test_log test = test_log_open(&config);
    slru_client *client = test.client;
    uint64_t parent = 1;
    expect_ok(client, slru_set_range(client, oldest, next));
    expect_ok(client, slru_subtrans_set_parent(client, next - 1, oldest));
    expect_ok(client, slru_subtrans_get_parent(client, oldest, &parent));
    expect_equal(parent, 0);
    expect_ok(client, slru_subtrans_get_topmost(client, next - 1, &parent));
    expect_equal(parent, oldest);
    expect_call(client, slru_subtrans_get_parent(client, oldest - 1, &parent), SLRU_ETRUNCATED);
    test_log_close(test);
}
END_TEST

START_TEST(deferring_is_refused_where_the_range_is_known)
{
    slru_config config = small_config(_i);
    config.flags |= SLRU_DEFER_RANGE;
    config.next_xid = _i == SLRU_FORMAT_POSTGRES ? 1000 : 0;
    expect_open_failure(&config, SLRU_EINVAL, "SLRU_DEFER_RANGE");
}
END_TEST

START_TEST(an_abort_from_after_the_checkpoint_gives_way_to_redo)
{
    const slru_config config = pg_xact_of(0, 0, SLRU_DEFER_RANGE | SLRU_RECOVER);
    file_fill(segment_path(&config, 0), ALL_ABORTED, SLRU_PAGE_BYTES, 0);
    const test_log test = test_log_open(&config);
    expect_ok(test.client, slru_set_range(test.client, 3, 100));
    must_commit(test.client, 100);
    expect_status(test.client, 99, SLRU_ABORTED);
    expect_status(test.client, 100, SLRU_COMMITTED);
    test_log_close(test);
}
END_TEST

static int fail_reads(void *context, const spy_call *call)
{
    (void)context;
    return call->operation == SPY_READ ? -EIO : 0;
}

START_TEST(setting_the_range_can_be_repeated_until_it_succeeds)
{
    slru_config config = pg_xact_of(0, 0, SLRU_DEFER_RANGE | SLRU_RECOVER);
    io_spy spy;
    spy_init(&spy);
    config.io = &spy.io;
    file_fill(segment_path(&config, 0), ALL_ABORTED, SLRU_PAGE_BYTES, 0);
    const test_log test = test_log_open(&config);
    slru_client *client = test.client;
    spy.intercept = fail_reads;
    expect_call(client, slru_set_range(client, 3, 100), SLRU_EIO);
    spy.intercept = NULL;
    expect_call(client, slru_set_range(client, 3, 50), SLRU_EINVAL);
    expect_ok(client, slru_set_range(client, 3, 100));
    must_commit(client, 100);
    expect_call(client, slru_set_range(client, 3, 100), SLRU_EINVAL);
    expect_status(client, 99, SLRU_ABORTED);
    expect_status(client, 100, SLRU_COMMITTED);
    test_log_close(test);
}
END_TEST

/* The checkpoint was in segment 1. The first and end of the files that a truncation then left. */
static const struct {
    uint64_t first, end, horizon;
} truncations[] = {{1, 2, 1}, {2, 3, 2}, {0, 0, 2}, {3, 4, 2}};

START_TEST(redo_passes_segments_that_a_later_truncation_removed)
{
    const uint64_t next = 4 * SEGMENT_XIDS;
    slru_config config =
        pg_xact_of(truncations[_i].first, truncations[_i].end, SLRU_RECOVER | SLRU_ALLOW_GAPS);
    config.oldest_xid = 700;
    config.next_xid = SEGMENT_XIDS + 1000;
    const test_log test = test_log_open(&config);
    slru_client *client = test.client;
    expect_equal(stats_of(test.log).oldest_xid, truncations[_i].horizon * SEGMENT_XIDS);
    must_commit(client, 800);
    must_commit(client, SEGMENT_XIDS + 999);
    must_extend(client, next - 1);
    must_abort(client, 2 * SEGMENT_XIDS + 5);
    expect_ok(client, slru_clog_end_recovery(client, next, next, NULL, 0));
    expect_status(client, 800, SLRU_ETRUNCATED);
    expect_status(client, 2 * SEGMENT_XIDS + 5, SLRU_ABORTED);
    test_log_close(test);
}
END_TEST

static void fill_three_segments(slru_client *client)
{
    mark_pages(client, 0, 2 * SEGMENT_PAGES + 1);
    must_checkpoint(client);
}

START_TEST(recovery_ends_despite_a_lost_segment_only_when_asked)
{
    const uint64_t next = 2 * SEGMENT_XIDS + PAGE_XIDS;
    slru_config config = small_config(_i);
    crash_after(&config, fill_three_segments);
    expect_system(unlink(segment_path(&config, 1)));
    config.flags = SLRU_RECOVER;
    test_log test = test_log_open(&config);
    expect_call(test.client, slru_clog_end_recovery(test.client, next, next, NULL, 0),
                SLRU_ECORRUPT);
    slru_client_close(test.client);
    expect_equal(slru_close(test.log), SLRU_ECORRUPT);

    config.flags |= SLRU_ALLOW_GAPS;
    test = test_log_open(&config);
    slru_client *client = test.client;
    expect_call(client, slru_clog_commit(client, SEGMENT_XIDS + 9, 0), SLRU_ECORRUPT);
    expect_ok(client, slru_clog_end_recovery(client, next, next, NULL, 0));
    expect_status(client, SEGMENT_XIDS + 9, SLRU_ECORRUPT);
    expect_marks(client, 0, SEGMENT_PAGES);
    mark_pages(client, 2 * SEGMENT_PAGES + 1, 2 * SEGMENT_PAGES + 9);
    must_checkpoint(client);
    test_log_close(test);
    expect(!file_exists(segment_path(&config, 1)));
}
END_TEST

/*
 * As after pg_resetwal -x: at the start of a segment the log needs no file, and inside one it does.
 */
START_TEST(the_segment_of_the_next_xid_is_never_a_gap)
{
    slru_config config = pg_xact_of(0, 1, SLRU_RECOVER | SLRU_ALLOW_GAPS);
    config.next_xid = 5 * SEGMENT_XIDS + 1;
    expect_open_failure(&config, SLRU_ECORRUPT, "0005");

    const uint64_t next = --config.next_xid;
    const test_log test = test_log_open(&config);
    expect_ok(test.client, slru_clog_end_recovery(test.client, next, next, NULL, 0));
    expect_status(test.client, 100, SLRU_COMMITTED);
    expect_status(test.client, next - 1, SLRU_ECORRUPT);
    finish_xids(test.client, next, next + 10, 3);
    test_log_close(test);
    expect_equal(directory_entries(config.directory), 2);
}
END_TEST

START_TEST(redo_reaches_a_first_page_that_is_all_in_progress)
{
    const uint64_t xid = SEGMENT_XIDS + 5;
    const slru_config config = pg_xact_of(1, 2, SLRU_RECOVER);
    file_fill(segment_path(&config, 1), 0, SLRU_PAGE_BYTES, 0);
    const test_log test = test_log_open(&config);
    must_commit(test.client, xid);
    expect_status(test.client, xid, SLRU_COMMITTED);
    test_log_close(test);
    expect_equal(file_byte(segment_path(&config, 1), 1), SLRU_COMMITTED << 2);
}
END_TEST

START_TEST(a_temporary_log_spares_a_commit_log)
{
    const slru_config commit_log = small_config(_i);
    const test_log test = test_log_open(&commit_log);
    finish_xids(test.client, 3, 1000, 7);
    test_log_close(test);
    if (_i == SLRU_FORMAT_NATIVE)
        expect_system(unlink(scratch_path("log/control")));

    const uint64_t digest = directory_digest(commit_log.directory);
    const slru_config config = temporary_parents(_i);
    expect_open_failure(&config, SLRU_EFORMAT, "SLRU_TEMPORARY");
    expect_equal(directory_digest(commit_log.directory), digest);
}
END_TEST

/* Aborts could be parents, and commits could not, so in both cases only the name can decide. */
START_TEST(a_temporary_log_knows_the_directories_of_a_cluster)
{
    slru_config config = temporary_parents(SLRU_FORMAT_POSTGRES);
    config.directory = scratch_path("pg_xact");
    expect_system(mkdir(config.directory, 0700));
    file_fill(segment_path(&config, 0), ALL_ABORTED, SLRU_PAGE_BYTES, 0);
    expect_open_failure(&config, SLRU_EFORMAT, "is PostgreSQL's pg_xact");
    expect_equal(directory_entries(config.directory), 1);

    config.directory = scratch_path("pg_subtrans");
    expect_system(mkdir(config.directory, 0700));
    file_fill(segment_path(&config, 0), ALL_COMMITTED, SLRU_PAGE_BYTES, 0);
    close_log(open_log(&config));
    expect_equal(directory_entries(config.directory), 0);
}
END_TEST

START_TEST(the_search_for_a_top_stops_at_the_given_xid)
{
    static const uint64_t tops[][2] = {{0, 10}, {10, 10}, {20, 10}, {21, 20}, {31, 30}, {41, 40}};
    const slru_config config = temporary_parents(_i);
    const test_log test = test_log_open(&config);
    slru_client *client = test.client;
    uint64_t top = 0;
    expect_ok(client, slru_subtrans_extend(client, 40));
    for (uint64_t xid = 20; xid <= 40; xid += 10)
        expect_ok(client, slru_subtrans_set_parent(client, xid, xid - 10));
    for (size_t i = 0; i < COUNT_OF(tops); i++) {
        expect_ok(client, slru_subtrans_get_topmost_since(client, 40, tops[i][0], &top));
        expect_equal(top, tops[i][1]);
    }
    expect_ok(client, slru_subtrans_truncate(client, 35));
    expect_ok(client, slru_subtrans_get_topmost_since(client, 20, 35, &top));
    expect_equal(top, 20);
    expect_call(client, slru_subtrans_get_topmost_since(client, 20, 0, &top), SLRU_ETRUNCATED);
    expect_call(client, slru_subtrans_get_topmost_since(client, 20, 35, NULL), SLRU_EINVAL);
    test_log_close(test);
}
END_TEST

void add_embedding_tests(Suite *suite)
{
    add_test(suite, only_the_postmaster_itself_writes_under_its_lock_file);
    add_test(suite, a_log_without_its_range_changes_nothing);
    add_loop_test(suite, the_range_comes_later_and_once, 2);
    add_loop_test(suite, a_temporary_log_takes_its_range_later, FORMATS);
    add_loop_test(suite, deferring_is_refused_where_the_range_is_known, FORMATS);
    add_test(suite, an_abort_from_after_the_checkpoint_gives_way_to_redo);
    add_test(suite, setting_the_range_can_be_repeated_until_it_succeeds);
    add_loop_test(suite, redo_passes_segments_that_a_later_truncation_removed,
                  COUNT_OF(truncations));
    add_loop_test(suite, recovery_ends_despite_a_lost_segment_only_when_asked, FORMATS);
    add_test(suite, the_segment_of_the_next_xid_is_never_a_gap);
    add_test(suite, redo_reaches_a_first_page_that_is_all_in_progress);
    add_loop_test(suite, a_temporary_log_spares_a_commit_log, FORMATS);
    add_test(suite, a_temporary_log_knows_the_directories_of_a_cluster);
    add_loop_test(suite, the_search_for_a_top_stops_at_the_given_xid, FORMATS);
}
