/* The statistics of transactions, and the report. */
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "txn/tests.h"

static void expect_holder(const slru_log *log, uint64_t xid, slru_holder holder, const char *words)
{
    const slru_stats stats = stats_of(log);
    const bool has_pid = holder == SLRU_HELD_BY_TRANSACTION || holder == SLRU_HELD_BY_SNAPSHOT;
    char report[2000];

    expect_equal(stats.oldest_needed_xid, xid);
    expect_equal(stats.holder, holder);
    expect_equal(stats.holder_pid, has_pid ? getpid() : 0);
    if (has_pid || holder == SLRU_HELD_BY_PREPARED)
        expect_at_most((uint64_t)time(NULL) + 1 - stats.held_since_unix_ms / 1000, 600);
    expect_at_most(slru_stats_report(log, report, sizeof report), sizeof report - 1);
    expect_contains(report, words);
}

START_TEST(the_statistics_say_who_holds_the_horizon)
{
    slru_config config = log_config();

    config.flags |= SLRU_PRIVATE;

    const test_log started = start_log(&config, redo_for(WITH_WAL), NULL);
    slru_client *reader = started.client;
    slru_client *writer = open_client(started.log);
    slru_client_stats client;

    expect_holder(started.log, 1, SLRU_HELD_BY_NOBODY,
                  "next 1; 0 running, 0 prepared\nhorizon    1\n");
    (void)begin(writer);

    slru_snapshot *snapshot = take(reader);

    expect_holder(started.log, 1, SLRU_HELD_BY_TRANSACTION,
                  "1 behind, held by a transaction of pid");
    expect_result(slru_stats_client(started.log, 1, &client), SLRU_OK, NULL);
    expect(client.xid == 1 && client.xid_since_unix_ms != 0 && client.snapshot_xid == 0);
    commit(writer);
    (void)prepare_one(writer);
    (void)begin(writer);
    expect_holder(started.log, 1, SLRU_HELD_BY_SNAPSHOT, "next 4; 1 running, 1 prepared");
    expect_holder(started.log, 1, SLRU_HELD_BY_SNAPSHOT, "snapshot at 1 for ");
    slru_snapshot_release(snapshot);
    expect_holder(started.log, 2, SLRU_HELD_BY_PREPARED, "held by a prepared transaction for ");
    finish_detached(reader, 2, SLRU_COMMITTED);
    expect_holder(started.log, 3, SLRU_HELD_BY_TRANSACTION, "running 3 for ");
    expect_ok(writer, slru_txn_precommit(writer));
    slru_client_close(writer);
    expect_equal(oldest_needed(reader), 3);
    expect_holder(started.log, 3, SLRU_HELD_BY_DOUBT, "held by a commit in doubt\n");
    expect_ok(reader, slru_clog_abort(reader, 3));
    test_log_close(started);
}
END_TEST

START_TEST(a_report_is_cut_short_like_snprintf)
{
    slru_config config = log_config();
    char whole[2000];
    char part[21];

    config.directory = scratch_path("a\033b");

    const test_log opened = test_log_open(&config);
    const int length = slru_stats_report(opened.log, whole, sizeof whole);

    expect_equal(length, strlen(whole));
    expect_contains(whole, "a?b: commit log");
    expect(strstr(whole, "horizon") == NULL);
    expect_equal(slru_stats_report(opened.log, part, sizeof part), length);
    expect(strlen(part) == sizeof part - 1 && strncmp(part, whole, sizeof part - 1) == 0);
    expect_equal(slru_stats_report(opened.log, NULL, 0), length);
    expect_result(slru_stats_report(opened.log, NULL, 1), SLRU_EINVAL, NULL);
    expect_result(slru_stats_report(NULL, part, 1), SLRU_EINVAL, NULL);
    test_log_close(opened);
}
END_TEST

void add_watching_tests(Suite *suite)
{
    add_test(suite, the_statistics_say_who_holds_the_horizon);
    add_test(suite, a_report_is_cut_short_like_snprintf);
}
