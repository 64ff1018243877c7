/* States in which an operation could cost far more than usual, told by its reads and locks. */
#include "lookup/tests.h"

#include <string.h>

#include "cache/read.h"
#include "cache/search.h"
#include "cache/slot.h"
#include "unit/wrappers.h"

START_TEST(a_scan_behind_dirty_buffers_reads_each_page_once)
{
    slru_config config = log_config();
    config.summary_bytes = _i ? SLRU_NONE : 0;
    const test_log test = open_history(&config, 48, 20);
    const slru_stats before = stats_of(test.log);
    expect_equal(before.dirty_pages, before.layout.buffers);
    const uint64_t reads = history_spy.page_reads;
    const uint64_t writes = history_spy.calls[SPY_WRITE];
    locks = 0;
    for (uint64_t xid = 1; xid < 6 * PAGE_XIDS; xid++)
        expect_status(test.client, xid, (int)status_at_odds(xid, 20));

    /* The first lookup of a page cannot know that more will follow, and reads one sector. */
    expect_equal(history_spy.page_reads - reads, _i ? 2 * 6 : 0);
    expect_equal(history_spy.calls[SPY_WRITE], writes);
    expect_equal(locks, 0);
    test_log_close(test);
}
END_TEST

/* Page 0 has unfinished xids and page 1 has none. */
START_TEST(a_scan_through_the_summary_unpacks_each_digest)
{
    static const uint64_t odds[] = {1000, 100, 20, 2};
    slru_config config = log_config();
    const test_log test = open_history(&config, 40, odds[_i]);
    const uint64_t reads = history_spy.page_reads;
    for (uint64_t xid = 1; xid < 2 * PAGE_XIDS; xid++) {
        expect_status(test.client, xid, (int)status_at_odds(xid, odds[_i]));
        expect(xid % PAGE_XIDS < 4000 || (slru_kept_is_of(test.client, xid / PAGE_XIDS) &&
                                          !test.client->reader.asks_summary_first));
    }
    expect_equal(stats_of(test.log).counters.summary_hits, 2 * PAGE_XIDS - 1);
    expect_equal(history_spy.page_reads, reads);
    test_log_close(test);
}
END_TEST

START_TEST(an_unpacked_digest_hides_no_later_commit)
{
    slru_config config = log_config();
    const test_log test = open_history(&config, 0, 1);
    slru_client *other = open_client(test.log);
    finish_xids(other, 1, 30000, UINT64_MAX);
    finish_xids(other, 30001, 40 * PAGE_XIDS, UINT64_MAX);
    for (uint64_t xid = 1; xid < 30000; xid++)
        expect_status(test.client, xid, SLRU_COMMITTED);
    expect(slru_kept_is_of(test.client, 0));
    expect_status(test.client, 30000, SLRU_IN_PROGRESS);
    must_abort(other, 30000);
    expect_status(test.client, 30000, SLRU_ABORTED);
    slru_client_close(other);
    test_log_close(test);
}
END_TEST

static int flush_nothing(void *context, uint64_t lsn)
{
    (void)context;
    (void)lsn;
    return 0;
}

/* The late commit is on a page that had a digest before it. */
START_TEST(a_client_that_asks_the_summary_first_still_finds_the_rest)
{
    slru_config config = log_config();
    config.wal_flush = flush_nothing;
    const test_log test = open_history(&config, 0, 1);
    uint64_t lsn;
    finish_xids(test.client, 1, 500, UINT64_MAX);
    finish_xids(test.client, 501, 64 * PAGE_XIDS, UINT64_MAX);
    must_extend(test.client, 64 * PAGE_XIDS);
    expect_ok(test.client, slru_clog_commit(test.client, 500, 77));
    for (uint64_t i = 0; i < 5000; i++)
        expect_status(test.client, (1 + i % 20) * PAGE_XIDS, SLRU_COMMITTED);
    expect_equal(test.client->reader.asks_summary_first, slru_vectors_work());

    expect_call(test.client, slru_clog_get_lsn(test.client, 500, &lsn), SLRU_COMMITTED);
    expect_equal(lsn, 77);
    expect_status(test.client, 64 * PAGE_XIDS, SLRU_IN_PROGRESS);
    expect_status(test.client, 65 * PAGE_XIDS, SLRU_EUNASSIGNED);
    for (uint64_t i = 0; i < 5000; i++)
        expect_status(test.client, 63 * PAGE_XIDS + i, SLRU_COMMITTED);
    expect(!test.client->reader.asks_summary_first);
    test_log_close(test);
}
END_TEST

START_TEST(a_tree_on_evicted_pages_reads_each_once)
{
    static uint64_t members[300000];
    const uint64_t pages = COUNT_OF(members) / PAGE_XIDS + 1;
    slru_config config = log_config();
    const test_log test = open_history(&config, 0, 1);
    mark_pages(test.client, pages, 60);
    for (size_t i = 0; i < COUNT_OF(members); i++)
        members[i] = 2 + i;
    const uint64_t reads = history_spy.page_reads;
    locks = 0;
    expect_ok(test.client, slru_clog_commit_tree(test.client, 1, members, COUNT_OF(members), 0));
    expect_equal(history_spy.page_reads - reads, pages);
    expect_at_most(locks, 10 * pages);
    test_log_close(test);
}
END_TEST

START_TEST(a_cold_lookup_reads_a_sector_at_most_in_either_format)
{
    slru_config config = small_config(_i);
    const test_log test = open_history(&config, 12, 20);
    const uint64_t reads = history_spy.page_reads;
    const uint64_t bytes = history_spy.bytes_read;
    for (uint64_t page = 0; page < 8; page++)
        (void)reads_for_lookups(test.client, page, page + 1, 20, 1);
    expect_equal(history_spy.page_reads - reads, 8);
    expect_at_most(history_spy.bytes_read - bytes, 8 * 512);
    test_log_close(test);
}
END_TEST

static slru_client *busy_client;
static uint64_t busy_xid;

static int write_during_read(void *context, const spy_call *call)
{
    (void)context;
    if (call->operation != SPY_READ || strstr(call->name, ".receipts"))
        return 0;
    history_spy.intercept = NULL;
    must_commit(busy_client, busy_xid++);
    must_checkpoint(busy_client);
    history_spy.intercept = write_during_read;
    return 0;
}

/* Pages 0 and 256 share whatever is kept by the low bits of a page's number. */
START_TEST(writes_of_another_page_do_not_disturb_a_read)
{
    slru_config config = small_config(SLRU_FORMAT_NATIVE);
    config.timeout_ms = 1000;
    const test_log test = open_history(&config, 0, 1);
    busy_client = open_client(test.log);
    busy_xid = 256 * PAGE_XIDS;
    must_extend(test.client, busy_xid);
    history_spy.intercept = write_during_read;
    expect_status(test.client, 77, SLRU_IN_PROGRESS);
    expect_at_most(busy_xid - 256 * PAGE_XIDS, 2);
    history_spy.intercept = NULL;
    slru_client_close(busy_client);
    test_log_close(test);
}
END_TEST

START_TEST(a_kept_page_does_not_hide_a_later_commit)
{
    slru_config config = small_config(_i);
    const test_log test = open_history(&config, 0, 1);
    slru_client *other = open_client(test.log);
    mark_pages(test.client, 1, 10);
    expect_call(test.client, slru_clog_load(test.client, 77), SLRU_IN_PROGRESS);
    expect_call(test.client, slru_clog_try_get(test.client, 77, NULL), SLRU_IN_PROGRESS);
    must_commit(other, 77);
    mark_pages(other, 10, 20);
    expect_equal(slot_of(test.log, 0).state, 0);
    expect_status(test.client, 77, SLRU_COMMITTED);
    slru_client_close(other);
    test_log_close(test);
}
END_TEST

START_TEST(a_kept_page_does_not_outlive_the_end_of_recovery)
{
    slru_config config = small_config(SLRU_FORMAT_NATIVE);
    config.flags |= SLRU_RECOVER;
    const test_log test = open_history(&config, 8, 1000000);
    slru_client *other = open_client(test.log);
    expect_at_least(slru_clog_load(other, 500), SLRU_COMMITTED);
    expect_ok(test.client, slru_clog_rewind(test.client, 400, 400, NULL, 0));
    mark_pages(test.client, 1, 10);
    expect_status(other, 500, SLRU_IN_PROGRESS);
    slru_client_close(other);
    test_log_close(test);
}
END_TEST

/* Without its hint, every commit on the newest page would have to search its bank. */
START_TEST(an_old_page_does_not_take_the_hint_of_the_newest)
{
    slru_config config = small_config(SLRU_FORMAT_NATIVE);
    const test_log test = open_history(&config, 0, 1);
    const uint64_t newest = test.client->parts.hint_mask + 1;
    must_extend(test.client, newest * PAGE_XIDS);
    must_commit(test.client, 77);
    expect(slot_of(test.log, 0).state & SLRU_SLOT_USED);
    expect_equal(atomic_load(&slru_slot_hinted(&test.client->parts, newest)->page), newest);
    expect_status(test.client, 77, SLRU_COMMITTED);
    expect_equal(
        atomic_load(
            &slru_slot_at(&test.client->parts, *slru_spare_hint(&test.client->reader, 0))->page),
        0);
    test_log_close(test);
}
END_TEST

void add_cliff_tests(Suite *suite)
{
    add_loop_test(suite, a_scan_behind_dirty_buffers_reads_each_page_once, 2);
    add_loop_test(suite, a_scan_through_the_summary_unpacks_each_digest, 4);
    add_test(suite, an_unpacked_digest_hides_no_later_commit);
    add_test(suite, a_client_that_asks_the_summary_first_still_finds_the_rest);
    add_test(suite, a_tree_on_evicted_pages_reads_each_once);
    add_loop_test(suite, a_cold_lookup_reads_a_sector_at_most_in_either_format, FORMATS);
    add_test(suite, writes_of_another_page_do_not_disturb_a_read);
    add_loop_test(suite, a_kept_page_does_not_hide_a_later_commit, FORMATS);
    add_test(suite, a_kept_page_does_not_outlive_the_end_of_recovery);
    add_test(suite, an_old_page_does_not_take_the_hint_of_the_newest);
}
