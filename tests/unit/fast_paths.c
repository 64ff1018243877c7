/* What lookups and commits do without: allocation, locks and shared writes. */
#include "unit/tests.h"
#include "unit/wrappers.h"

#include <stdlib.h>
#include <string.h>

START_TEST(a_cached_page_needs_no_lock_and_no_file)
{
    pretend_wal wal = {0};
    io_spy spy;
    spy_init(&spy);
    slru_config config = log_config();
    config.io = &spy.io;
    use_wal(&config, &wal);
    const test_log test = test_log_open(&config);
    slru_client *client = test.client;
    must_extend(client, 32 * PAGE_XIDS - 1);
    must_checkpoint(client);
    expect_at_least(locks, 1);

    locks = 0;
    const uint64_t calls = spy_total(&spy);
    for (uint64_t xid = 1000; xid < 32 * PAGE_XIDS - 3; xid += 101) {
        const uint64_t members[] = {xid + 1, xid + 2};
        int8_t statuses[2];
        uint64_t lsn;
        must_extend(client, xid + 3);
        expect_ok(client, slru_clog_begin_commit(client, xid));
        expect_ok(client, slru_clog_commit(client, xid, xid));
        expect_ok(client, slru_clog_commit_tree(client, xid, members, 2, xid));
        must_abort(client, xid + 3);
        expect_status(client, xid, SLRU_COMMITTED);
        expect_call(client, slru_clog_get_lsn(client, xid, &lsn), SLRU_COMMITTED);
        expect_ok(client, slru_clog_get_many(client, members, 2, statuses));
    }
    expect_equal(stats_of(test.log).dirty_pages, 32);
    expect_equal(locks, 0);
    expect_equal(spy_total(&spy), calls);
    test_log_close(test);
}
END_TEST

START_TEST(nothing_is_allocated_once_a_client_is_open)
{
    allocations = 0;
    slru_config config = small_config(_i);
    config.summary_bytes = 0;
    const test_log test = test_log_open(&config);
    slru_client *client = test.client;
    expect_at_least(allocations, 1);

    allocations = 0;
    const uint64_t members[] = {60 * PAGE_XIDS, 7 * PAGE_XIDS, 30 * PAGE_XIDS};
    int8_t statuses[COUNT_OF(members)];
    mark_pages(client, 0, 70);
    expect_marks(client, 0, 70);
    expect_ok(client, slru_clog_commit_tree(client, 10, members, COUNT_OF(members), 0));
    expect_ok(client, slru_clog_get_many(client, members, COUNT_OF(members), statuses));
    expect_equal(allocations, 0);
    test_log_close(test);
}
END_TEST

/* The 64-byte lines of the region that change while `client` looks up cached pages. */
static size_t lines_written(slru_client *client, const char *region, uint8_t *counts)
{
    const size_t bytes = (size_t)file_length(region);
    uint8_t *before = malloc(2 * bytes);
    expect(before != NULL);
    file_read(region, before, bytes, 0);
    expect_marks(client, 0, 32);
    file_read(region, before + bytes, bytes, 0);
    size_t written = 0;
    for (size_t at = 0; at < bytes; at += 64) {
        if (memcmp(before + at, before + bytes + at, 64) != 0) {
            written++;
            counts[at / 64]++;
        }
    }
    free(before);
    return written;
}

START_TEST(two_clients_that_look_up_write_no_line_in_common)
{
    static uint8_t counts[768 * 1024 / 64];
    const slru_config config = log_config();
    const test_log test = test_log_open(&config);
    slru_client *other = open_client(test.log);
    const char *region = scratch_region_path(config.directory);
    mark_pages(test.client, 0, 32);
    expect_marks(test.client, 0, 32);

    /*
     * A round in which a lookup is sampled for advice does write more, so one clean round passes.
     */
    bool clean = false;
    for (int round = 0; round < 20 && !clean; round++) {
        memset(counts, 0, sizeof counts);
        clean = lines_written(test.client, region, counts) == 1 &&
                lines_written(other, region, counts) == 1 && !memchr(counts, 2, sizeof counts);
    }
    expect(clean);
    slru_client_close(other);
    test_log_close(test);
}
END_TEST

void add_fast_path_tests(Suite *suite)
{
    add_test(suite, a_cached_page_needs_no_lock_and_no_file);
    add_loop_test(suite, nothing_is_allocated_once_a_client_is_open, FORMATS);
    add_test(suite, two_clients_that_look_up_write_no_line_in_common);
}
