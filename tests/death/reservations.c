/* Reserved pages: what they spare a commit, their limit, and when they are released. */
#include "death/marked.h"

#include <errno.h>

enum {
    SECOND_PAGE = UNCACHED_PAGE + 1,
    THIRD_PAGE
};

static int reserve_spare(slru_client *client, uint64_t page)
{
    return slru_clog_reserve(client, &(uint64_t){spare_xid(page)}, 1);
}

/* That is all that four buffers allow. */
static void reserve_two_pages(slru_client *client)
{
    const uint64_t xids[] = {spare_xid(UNCACHED_PAGE), spare_xid(SECOND_PAGE)};

    expect_ok(client, slru_clog_reserve(client, xids, COUNT_OF(xids)));
}

static int fail_all_io(void *context, const spy_call *call)
{
    (void)context;
    (void)call;
    return -ENOSPC;
}

/* The first round reserves nothing, to show that these conditions do make a commit fail. */
START_TEST(a_reserved_tree_needs_neither_disk_nor_wal)
{
    const uint64_t top = spare_xid(UNCACHED_PAGE);
    const uint64_t xids[] = {top, top + 1, spare_xid(SECOND_PAGE), top + 2};
    slru_config config = small_config(_i % FORMATS);
    pretend_wal wal = {0};
    io_spy spy;

    spy_init(&spy);
    config.io = &spy.io;
    use_wal(&config, &wal);

    const test_log opened = marked_open(&config);
    slru_client *client = opened.client;
    slru_client *other = open_client(opened.log);

    if (_i > 0)
        expect_ok(client, slru_clog_reserve(client, xids, COUNT_OF(xids)));
    crowd_out(other);
    for (uint64_t page = THIRD_PAGE; page < MARKED_PAGES; page++)
        expect_ok(other, slru_clog_commit(other, spare_xid(page), 10 + page));
    must_commit(client, spare_xid(PINNED_PAGE) + 1);
    spy.intercept = fail_all_io;
    wal.failure = EIO;

    const uint64_t calls = spy_total(&spy) + wal.calls;

    expect_call(client, slru_clog_commit_tree(client, top, xids + 1, COUNT_OF(xids) - 1, 99),
                _i > 0 ? SLRU_OK : SLRU_EIO);
    expect_equal(spy_total(&spy) + wal.calls == calls, _i > 0);
    spy.intercept = NULL;
    wal.failure = 0;
    expect_ok(other, slru_clog_commit_tree(other, top, xids + 1, COUNT_OF(xids) - 1, 99));
    slru_client_close(other);
    test_log_close(opened);
}
END_TEST

START_TEST(running_out_is_an_error_and_stops_nobody)
{
    const slru_config config = small_config(SLRU_FORMAT_NATIVE);
    const test_log opened = marked_open(&config);
    slru_client *hoarder = open_client(opened.log);
    slru_client *client = opened.client;
    const uint64_t xids[] = {spare_xid(SECOND_PAGE), spare_xid(PINNED_PAGE)};

    reserve_two_pages(hoarder);
    expect_ok(client, reserve_spare(client, SECOND_PAGE));
    expect_call(client, slru_clog_reserve(client, xids, COUNT_OF(xids)), SLRU_ELIMIT);
    expect_contains(slru_client_error(client)->message, "can reserve 2 pages");
    crowd_out(client);
    must_commit(client, spare_xid(THIRD_PAGE));
    must_checkpoint(client);
    expect(is_cached(opened.log, UNCACHED_PAGE) && is_cached(opened.log, SECOND_PAGE));

    /* The call that failed has kept nothing, or only one page would be free. */
    expect_ok(hoarder, reserve_spare(hoarder, THIRD_PAGE));
    expect_ok(client, reserve_spare(client, PINNED_PAGE));
    slru_client_close(hoarder);
    marked_finish(opened, &config, THIRD_PAGE);
}
END_TEST

START_TEST(the_documented_limits_hold)
{
    static const struct {
        uint32_t buffers;
        uint32_t stride;
        size_t pages;
    } limits[] = {{4, 1, 2}, {8, 1, 5}, {32, 4, 5}, {32, 1, 20}};
    slru_config config = log_config();
    uint64_t xids[21];

    config.buffers = limits[_i].buffers;

    const test_log opened = test_log_open(&config);
    slru_client *client = opened.client;

    mark_pages(client, 0, 64);
    for (size_t i = 0; i < COUNT_OF(xids); i++)
        xids[i] = spare_xid(i * limits[_i].stride);
    expect_call(client, slru_clog_reserve(client, xids, limits[_i].pages + 1), SLRU_ELIMIT);
    expect_ok(client, slru_clog_reserve(client, xids, limits[_i].pages));
    mark_pages(client, 64, 128);
    expect_marks(client, 0, 128);
    for (size_t i = 0; i < limits[_i].pages; i++)
        expect(is_cached(opened.log, i * limits[_i].stride));
    test_log_close(opened);
}
END_TEST

/*
 * Banks 16 apart share their bits in a record. The second reservation has the same pages as the
 * first in the first 16 banks, so its bits cover the marks that it must take away in the others.
 */
START_TEST(a_large_cache_can_be_reserved_to_its_limit_again)
{
    static uint64_t xids[6 * 64];
    slru_config config = log_config();

    config.flags |= SLRU_NO_SYNC;
    config.buffers = 512;
    config.banks = 64;

    const test_log opened = test_log_open(&config);

    must_extend(opened.client, config.buffers * PAGE_XIDS - 1);
    for (uint64_t shift = 0; shift <= 2; shift += 2) {
        for (size_t i = 0; i < COUNT_OF(xids); i++) {
            const uint64_t bank = i / 6;

            xids[i] = spare_xid(64 * (i % 6 + (bank < 16 ? 0 : shift)) + bank);
        }
        expect_ok(opened.client, slru_clog_reserve(opened.client, xids, COUNT_OF(xids)));
    }
    test_log_close(opened);
}
END_TEST

enum {
    BY_COMMIT,
    BY_ABORT,
    BY_CONFLICT,
    BY_RESERVING_NOTHING,
    BY_CLOSING,
    ENDINGS
};

START_TEST(a_reservation_ends)
{
    const slru_config config = small_config(SLRU_FORMAT_NATIVE);
    const test_log opened = marked_open(&config);
    slru_client *client = opened.client;
    slru_client *first = open_client(opened.log);
    const uint64_t xid = spare_xid(SECOND_PAGE);

    reserve_two_pages(first);
    must_commit(first, xid + 1);
    if (_i == BY_CONFLICT)
        must_abort(client, xid);
    expect_call(client, reserve_spare(client, THIRD_PAGE), SLRU_ELIMIT);
    if (_i == BY_COMMIT || _i == BY_CONFLICT)
        expect_call(first, slru_clog_commit(first, xid, 0), _i == BY_COMMIT ? 0 : SLRU_ECONFLICT);
    else if (_i == BY_ABORT)
        must_abort(first, xid);
    else if (_i == BY_RESERVING_NOTHING)
        expect_ok(first, slru_clog_reserve(first, NULL, 0));
    else
        slru_client_close(first);
    crowd_out(client);
    expect(!is_cached(opened.log, UNCACHED_PAGE) && !is_cached(opened.log, SECOND_PAGE));
    if (_i != BY_CLOSING)
        slru_client_close(first);
    test_log_close(opened);
}
END_TEST

START_TEST(a_leaders_reservation_lasts_for_its_group)
{
    const slru_config config = small_config(SLRU_FORMAT_NATIVE);
    const test_log opened = marked_open(&config);
    slru_client *client = opened.client;
    const uint64_t xids[] = {spare_xid(UNCACHED_PAGE), spare_xid(SECOND_PAGE), spare_xid(0)};

    reserve_two_pages(client);
    expect_ok(client, slru_clog_begin_group(client, xids, COUNT_OF(xids)));
    must_commit(client, xids[0]);
    crowd_out(client);
    expect(is_cached(opened.log, SECOND_PAGE));
    must_commit(client, xids[1]);
    must_commit(client, xids[2]);
    mark_pages(client, 16, 24);
    expect(!is_cached(opened.log, UNCACHED_PAGE) && !is_cached(opened.log, SECOND_PAGE));
    test_log_close(opened);
}
END_TEST

static void reserve_and_commit(slru_client *client)
{
    reserve_two_pages(client);
    commit_uncached(client);
}

static const char *const holding_points[] = {"commit.lsn-raised", "commit.finishing"};

START_TEST(a_dead_clients_reservation_ends)
{
    const slru_config config = small_config(SLRU_FORMAT_NATIVE);
    const test_log opened = marked_open(&config);
    slru_client *client = opened.client;
    const uint64_t xids[] = {spare_xid(0), spare_xid(THIRD_PAGE)};
    victim *holder = victim_halted_at(holding_points[_i], opened.log, reserve_and_commit);

    expect_call(client, reserve_spare(client, THIRD_PAGE), SLRU_ELIMIT);
    victim_kill(holder);
    expect_ok(client, slru_clog_reserve(client, xids, COUNT_OF(xids)));
    commit_uncached(client);
    marked_finish(opened, &config, UNCACHED_PAGE);
}
END_TEST

START_TEST(a_reserved_commit_does_not_wait_for_a_stopped_evictor)
{
    const slru_config config = small_config(SLRU_FORMAT_NATIVE);
    const test_log opened = marked_open(&config);

    expect_ok(opened.client, reserve_spare(opened.client, NEXT_EVICTED_PAGE));

    victim *evictor = victim_halted_at("evict.sealed", opened.log, crowd_out);

    commit_cached(opened.client);
    victim_finish(evictor);
    marked_finish(opened, &config, NEXT_EVICTED_PAGE);
}
END_TEST

START_TEST(truncation_passes_a_reservation)
{
    const slru_config config = small_config(SLRU_FORMAT_NATIVE);
    const test_log opened = marked_open(&config);
    slru_client *client = opened.client;

    reserve_two_pages(client);
    mark_pages(client, MARKED_PAGES, SEGMENT_PAGES + 2);
    expect_ok(client, slru_clog_truncate(client, SEGMENT_XIDS));
    expect_call(client, slru_clog_commit(client, spare_xid(SECOND_PAGE), 0), SLRU_ETRUNCATED);
    expect_ok(client, reserve_spare(client, SEGMENT_PAGES));
    mark_pages(client, SEGMENT_PAGES + 2, SEGMENT_PAGES + 8);
    must_checkpoint(client);
    expect(!is_cached(opened.log, SECOND_PAGE) && !file_exists(segment_path(&config, 0)));
    test_log_close(opened);
}
END_TEST

START_TEST(bad_xids_are_refused)
{
    const slru_config config = small_config(SLRU_FORMAT_POSTGRES);
    const test_log opened = marked_open(&config);
    slru_client *client = opened.client;

    expect_ok(client, slru_clog_truncate(client, 100));
    expect_call(client, slru_clog_reserve(client, NULL, 1), SLRU_EINVAL);
    expect_call(client, slru_clog_reserve(client, (uint64_t[]){200, 0}, 2), SLRU_EINVAL);
    expect_call(client, slru_clog_reserve(client, (uint64_t[]){200, 99}, 2), SLRU_ETRUNCATED);
    expect_call(client, reserve_spare(client, MARKED_PAGES), SLRU_EUNASSIGNED);
    expect_ok(client, slru_clog_reserve(client, (uint64_t[]){2, 200}, 2));
    expect_equal(slru_clog_reserve(NULL, NULL, 0), SLRU_EINVAL);
    test_log_close(opened);
}
END_TEST

void add_tests(Suite *suite)
{
    add_loop_test(suite, a_reserved_tree_needs_neither_disk_nor_wal, 1 + FORMATS);
    add_test(suite, running_out_is_an_error_and_stops_nobody);
    add_loop_test(suite, the_documented_limits_hold, 4);
    add_test(suite, a_large_cache_can_be_reserved_to_its_limit_again);
    add_loop_test(suite, a_reservation_ends, ENDINGS);
    add_test(suite, a_leaders_reservation_lasts_for_its_group);
    add_loop_test(suite, a_dead_clients_reservation_ends, COUNT_OF(holding_points));
    add_test(suite, a_reserved_commit_does_not_wait_for_a_stopped_evictor);
    add_test(suite, truncation_passes_a_reservation);
    add_test(suite, bad_xids_are_refused);
}
