/* LSNs, and the rule that the WAL reaches the disk before the statuses that it covers. */
#include "api/tests.h"

#include <errno.h>

static pretend_wal wal;

static test_log open_with_wal(slru_config *config)
{
    use_wal(config, &wal);
    const test_log test = test_log_open(config);
    must_extend(test.client, 3);
    return test;
}

static void commit_at(slru_client *client, uint64_t xid, uint64_t lsn)
{
    expect_ok(client, slru_clog_commit(client, xid, lsn));
}

static uint64_t lsn_of(slru_client *client, uint64_t xid)
{
    uint64_t lsn = UINT64_MAX;
    expect_call(client, slru_clog_get_lsn(client, xid, &lsn), SLRU_COMMITTED);
    return lsn;
}

START_TEST(an_lsn_needs_a_hook)
{
    const slru_config config = log_config();
    const test_log test = test_log_open(&config);
    slru_client *client = test.client;
    const uint64_t child = 11;
    must_extend(client, 10);
    expect_call(client, slru_clog_commit(client, 10, 1), SLRU_EWAL);
    expect_contains(slru_client_error(client)->message, "wal_flush");
    expect_call(client, slru_clog_commit_tree(client, 10, &child, 1, 1), SLRU_EWAL);
    expect_status(client, 10, SLRU_IN_PROGRESS);
    expect_status(client, child, SLRU_IN_PROGRESS);
    must_abort(client, 10);
    test_log_close(test);
}
END_TEST

START_TEST(neighbours_share_their_highest_lsn)
{
    slru_config config = log_config();
    const test_log test = open_with_wal(&config);
    slru_client *client = test.client;
    const uint64_t high = UINT64_C(1) << 63;
    commit_at(client, 1024, 500);
    commit_at(client, 2047, 300);
    commit_at(client, 2048, high);
    commit_at(client, 1023, 0);
    expect_equal(lsn_of(client, 1024), 500);
    expect_equal(lsn_of(client, 2047), 500);
    expect_equal(lsn_of(client, 2048), high);
    expect_equal(lsn_of(client, 1023), 0);
    expect_equal(slot_of(test.log, 0).lsn, high);
    expect_equal(wal.calls, 0);

    must_checkpoint(client);
    expect_equal(wal.flushed_lsn, high);
    expect_equal(stats_of(test.log).flushed_lsn, high);
    expect_equal(stats_of(test.log).counters.wal_flushes, wal.calls);
    test_log_close(test);
}
END_TEST

START_TEST(every_member_of_a_tree_gets_its_lsn)
{
    slru_config config = log_config();
    const test_log test = open_with_wal(&config);
    const uint64_t members[] = {11, 5000, mark_of(1), mark_of(4)};
    must_extend(test.client, mark_of(4));
    expect_ok(test.client, slru_clog_commit_tree(test.client, 10, members, 4, 77));
    expect_equal(lsn_of(test.client, 10), 77);
    for (size_t i = 0; i < COUNT_OF(members); i++)
        expect_equal(lsn_of(test.client, members[i]), 77);
    test_log_close(test);
}
END_TEST

START_TEST(the_hook_is_spared_for_what_is_known_flushed)
{
    slru_config config = log_config();
    const test_log test = open_with_wal(&config);
    commit_at(test.client, 10, 500);
    slru_wal_flushed(test.log, 500);
    slru_wal_flushed(test.log, 400);
    expect_equal(stats_of(test.log).flushed_lsn, 500);
    test_log_close(test);
    expect_equal(wal.calls, 0);
}
END_TEST

/* In PostgreSQL's format a write shows its statuses. Each commit's LSN is its xid. */
static int expect_wal_first(void *context, const spy_call *call)
{
    uint64_t *commits_seen = context;
    for (uint64_t i = 0; call->operation == SPY_WRITE && i < 4 * call->bytes; i++) {
        if ((((const uint8_t *)call->buffer)[i / 4] >> i % 4 * 2 & 3) == SLRU_COMMITTED) {
            expect_at_least(wal.flushed_lsn, 4 * call->offset + i);
            ++*commits_seen;
        }
    }
    return 0;
}

START_TEST(no_commit_reaches_a_file_before_its_wal)
{
    uint64_t commits_seen = 0;
    io_spy spy;
    spy_init(&spy);
    spy.intercept = expect_wal_first;
    spy.context = &commits_seen;
    slru_config config = small_config(SLRU_FORMAT_POSTGRES);
    config.io = &spy.io;
    const test_log test = open_with_wal(&config);

    const uint64_t commits = 500;
    for (uint64_t i = 1; i <= commits; i++) {
        const uint64_t xid = i * (SEGMENT_XIDS / (commits + 1));
        must_extend(test.client, xid);
        commit_at(test.client, xid, xid);
        if (i % 200 == 0)
            must_checkpoint(test.client);
    }
    expect_at_least(stats_of(test.log).counters.foreground_writes, 10);
    test_log_close(test);
    expect_at_least(commits_seen, commits);
}
END_TEST

START_TEST(a_failing_hook_holds_the_page_back)
{
    slru_config config = small_config(SLRU_FORMAT_POSTGRES);
    const test_log test = open_with_wal(&config);
    slru_client *client = test.client;
    must_checkpoint(client);
    commit_at(client, 40, 9);
    wal.failure = _i ? ENOSPC : -ENOSPC;
    expect_call(client, slru_checkpoint(client), SLRU_EWAL);
    expect_equal(slru_client_error(client)->system_errno, ENOSPC);
    expect_equal(file_byte(segment_path(&config, 0), 10), 0);
    expect_equal(lsn_of(client, 40), 9);

    wal.failure = 0;
    must_checkpoint(client);
    expect_equal(file_byte(segment_path(&config, 0), 10), SLRU_COMMITTED);
    test_log_close(test);
}
END_TEST

START_TEST(a_handle_without_a_hook_writes_only_what_is_flushed)
{
    slru_config config = small_config(SLRU_FORMAT_NATIVE);
    const slru_config without_hook = config;
    const test_log engine = open_with_wal(&config);
    const test_log other = test_log_open(&without_hook);
    commit_at(engine.client, 10, 900);
    expect_call(other.client, slru_checkpoint(other.client), SLRU_EWAL);

    /* It gets by with the other buffers. */
    mark_pages(other.client, 1, 20);
    expect(slot_of(engine.log, 0).state & SLRU_SLOT_DIRTY);

    slru_wal_flushed(engine.log, 900);
    must_checkpoint(other.client);
    expect_equal(wal.calls, 0);
    test_log_close(other);
    test_log_close(engine);
}
END_TEST

START_TEST(lookups_neither_write_nor_call_the_hook)
{
    io_spy spy;
    spy_init(&spy);
    slru_config config = small_config(_i);
    config.io = &spy.io;
    const test_log test = open_with_wal(&config);
    mark_pages(test.client, 0, 20);
    must_checkpoint(test.client);
    for (uint64_t page = 0; page < 20; page++) {
        if (slot_of(test.log, page).state)
            commit_at(test.client, mark_of(page) + 3, 100 + page);
    }
    expect_equal(stats_of(test.log).dirty_pages, config.buffers);

    const uint64_t writes = spy.calls[SPY_WRITE];
    for (int round = 0; round < 50; round++)
        expect_marks(test.client, 0, 20);
    expect_equal(spy.calls[SPY_WRITE], writes);
    expect_equal(wal.calls, 0);
    test_log_close(test);
}
END_TEST

START_TEST(a_failed_close_frees_the_handle_and_asks_for_recovery)
{
    const unsigned descriptors = open_descriptors();
    slru_config config = log_config();
    const test_log test = open_with_wal(&config);
    commit_at(test.client, 10, 9);
    slru_client_close(test.client);
    wal.failure = EIO;
    expect_result(slru_close(test.log), SLRU_EWAL, NULL);
    expect_equal(open_descriptors(), descriptors);
    expect(!file_exists(scratch_region_path(config.directory)));
    expect_open_failure(&config, SLRU_ENEEDRECOVERY, config.directory);
}
END_TEST

void add_wal_tests(Suite *suite)
{
    add_test(suite, an_lsn_needs_a_hook);
    add_test(suite, neighbours_share_their_highest_lsn);
    add_test(suite, every_member_of_a_tree_gets_its_lsn);
    add_test(suite, the_hook_is_spared_for_what_is_known_flushed);
    add_test(suite, no_commit_reaches_a_file_before_its_wal);
    add_loop_test(suite, a_failing_hook_holds_the_page_back, 2);
    add_test(suite, a_handle_without_a_hook_writes_only_what_is_flushed);
    add_loop_test(suite, lookups_neither_write_nor_call_the_hook, FORMATS);
    add_test(suite, a_failed_close_frees_the_handle_and_asks_for_recovery);
}
