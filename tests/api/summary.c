/* Lookups of pages that are not cached: the summary, and reads of a single sector. */
#include "api/tests.h"

#include <errno.h>

#include "api/workload.h"

enum {
    FULL_PAGES = 6,
    ABORT_EVERY = 1000
};

static io_spy spy;

/* The first pages are all finished, and have been pushed out of the cache by newer ones. */
static test_log open_with_old_pages(slru_config *config)
{
    spy_init(&spy);
    config->io = &spy.io;
    const test_log test = test_log_open(config);
    finish_xids(test.client, 3, FULL_PAGES * PAGE_XIDS, ABORT_EVERY);
    mark_pages(test.client, FULL_PAGES, 40);
    must_checkpoint(test.client);
    for (uint64_t page = 0; page < FULL_PAGES; page++)
        expect_equal(slot_of(test.log, page).state, 0);
    return test;
}

static int status_of(uint64_t xid)
{
    return xid % ABORT_EVERY ? SLRU_COMMITTED : SLRU_ABORTED;
}

static bool group_has_abort(uint64_t xid)
{
    return (xid | 63) % ABORT_EVERY < 64;
}

START_TEST(the_summary_answers_for_groups_that_all_committed)
{
    slru_config config = small_config(_i);
    config.summary_bytes = 0;
    const test_log test = open_with_old_pages(&config);
    const uint64_t calls = spy_total(&spy);
    uint64_t lookups = 0;
    for (uint64_t xid = 64; xid < FULL_PAGES * PAGE_XIDS; xid++) {
        if (!group_has_abort(xid)) {
            expect_status(test.client, xid, SLRU_COMMITTED);
            lookups++;
        }
    }
    expect_equal(spy_total(&spy), calls);
    expect_equal(stats_of(test.log).counters.summary_hits, lookups);

    for (uint64_t xid = 3; xid < FULL_PAGES * PAGE_XIDS; xid++)
        expect_status(test.client, xid, status_of(xid));
    expect_marks(test.client, FULL_PAGES, 40);
    test_log_close(test);
}
END_TEST

START_TEST(the_summary_yields_to_the_horizon)
{
    slru_config config = small_config(SLRU_FORMAT_NATIVE);
    config.summary_bytes = 0;
    const test_log test = open_with_old_pages(&config);
    const uint64_t xids[] = {PAGE_XIDS + 70, PAGE_XIDS + 69, 100};
    int8_t statuses[3];
    expect_ok(test.client, slru_clog_truncate(test.client, xids[0]));
    expect_call(test.client, slru_clog_get_many(test.client, xids, 3, statuses), SLRU_ETRUNCATED);
    for (size_t i = 0; i < 3; i++) {
        expect_equal(statuses[i], i ? SLRU_ETRUNCATED : SLRU_COMMITTED);
        expect_status(test.client, xids[i], statuses[i]);
    }
    test_log_close(test);
}
END_TEST

START_TEST(pages_that_share_a_summary_entry_are_told_apart)
{
    slru_config config = small_config(SLRU_FORMAT_NATIVE);
    config.summary_bytes = 256;
    const test_log test = open_with_old_pages(&config);
    for (uint64_t page = 0; page < FULL_PAGES; page++) {
        for (uint64_t xid = page * PAGE_XIDS + 3; xid < (page + 1) * PAGE_XIDS; xid += 50)
            expect_status(test.client, xid, status_of(xid));
        expect_marks(test.client, FULL_PAGES, 40);
    }
    test_log_close(test);
}
END_TEST

START_TEST(the_summary_does_not_hide_an_unflushed_commit)
{
    pretend_wal wal = {0};
    slru_config config = log_config();
    use_wal(&config, &wal);
    const test_log test = test_log_open(&config);
    finish_xids(test.client, 1, 200, UINT64_MAX);
    must_checkpoint(test.client);
    for (uint64_t xid = 200; xid < 400; xid++)
        expect_ok(test.client, slru_clog_commit(test.client, xid, 5000));
    uint64_t lsn;
    expect_call(test.client, slru_clog_get_lsn(test.client, 300, &lsn), SLRU_COMMITTED);
    expect_equal(lsn, 5000);
    test_log_close(test);
}
END_TEST

START_TEST(lookups_refill_the_summary_after_a_restart)
{
    const uint64_t pages = 300;
    slru_config config = make_history(pages, ABORT_EVERY);
    config.summary_bytes = 0;
    const test_log test = test_log_open(&config);
    random_source random = random_stream(0);
    uint64_t misses = 0;
    for (int i = 0; i < 40000; i++) {
        if (i == 20000)
            misses = misses_of(test.log);
        look_up(test.client, 3 + random_below(&random, pages * PAGE_XIDS - 3));
    }
    /* One group in 16 has an abort. */
    expect_at_most(misses_of(test.log) - misses, 20000 / 14);
    test_log_close(test);
}
END_TEST

START_TEST(a_cold_lookup_reads_one_sector_and_leaves_the_cache_alone)
{
    slru_config config = small_config(_i);
    const test_log test = open_with_old_pages(&config);
    const slru_counters before = stats_of(test.log).counters;
    const uint64_t bytes = spy.bytes_read;
    const uint64_t reads = spy.calls[SPY_READ];
    const uint64_t opens = spy.calls[SPY_OPEN];
    for (uint64_t page = 0; page < FULL_PAGES; page++) {
        const uint64_t xid = page * PAGE_XIDS + (page + 1) * (PAGE_XIDS / FULL_PAGES);
        expect_status(test.client, xid, status_of(xid));
    }
    const slru_counters after = stats_of(test.log).counters;
    expect_equal(after.cold_reads - before.cold_reads, FULL_PAGES);
    expect_equal(after.evictions, before.evictions);
    expect_equal(spy.calls[SPY_READ] - reads, FULL_PAGES);
    if (config.format == SLRU_FORMAT_NATIVE)
        expect_equal(spy.bytes_read - bytes, FULL_PAGES * 512);
    expect_at_most(spy.calls[SPY_OPEN] - opens, 1);
    test_log_close(test);
}
END_TEST

START_TEST(a_cold_page_that_proves_hot_is_cached)
{
    slru_config config = small_config(_i);
    const test_log test = open_with_old_pages(&config);
    for (uint64_t xid = 3; xid < 1000; xid++)
        expect_status(test.client, xid, SLRU_COMMITTED);
    expect(slot_of(test.log, 0).state & SLRU_SLOT_USED);
    expect_at_most(misses_of(test.log), 50);
    test_log_close(test);
}
END_TEST

static int flush_unless_broken(void *broken, uint64_t lsn)
{
    (void)lsn;
    return *(const bool *)broken ? EIO : 0;
}

START_TEST(an_end_of_recovery_that_fails_leaves_no_digest_of_what_it_erased)
{
    const uint64_t next = 20 * PAGE_XIDS;
    slru_config config = small_config(_i);
    bool broken = false;
    crash_after(&config, NULL);
    config.flags |= SLRU_RECOVER;
    config.summary_bytes = 64 << 10;
    config.wal_flush = flush_unless_broken;
    config.wal_context = &broken;
    const test_log test = test_log_open(&config);
    slru_client *client = test.client;
    finish_xids(client, PAGE_XIDS, next, 1000);
    must_checkpoint(client);
    expect_ok(client, slru_clog_commit(client, 100, 7));
    broken = true;
    expect_call(client, slru_clog_rewind(client, PAGE_XIDS, PAGE_XIDS, NULL, 0), SLRU_EWAL);
    broken = false;

    must_extend(client, next - 1);
    expect_ok(client, slru_clog_end_recovery(client, PAGE_XIDS, next, NULL, 0));
    for (uint64_t xid = PAGE_XIDS + 1; xid < next; xid += PAGE_XIDS)
        expect_status(client, xid, SLRU_ABORTED);
    test_log_close(test);
}
END_TEST

void add_summary_tests(Suite *suite)
{
    add_loop_test(suite, an_end_of_recovery_that_fails_leaves_no_digest_of_what_it_erased, FORMATS);
    add_loop_test(suite, the_summary_answers_for_groups_that_all_committed, FORMATS);
    add_test(suite, the_summary_yields_to_the_horizon);
    add_test(suite, pages_that_share_a_summary_entry_are_told_apart);
    add_test(suite, the_summary_does_not_hide_an_unflushed_commit);
    add_test(suite, lookups_refill_the_summary_after_a_restart);
    add_loop_test(suite, a_cold_lookup_reads_one_sector_and_leaves_the_cache_alone, FORMATS);
    add_loop_test(suite, a_cold_page_that_proves_hot_is_cached, FORMATS);
}
