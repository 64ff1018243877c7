/* What the summary answers, what it keeps when it is too small, and how large it is by default. */
#include "lookup/tests.h"

#include <pthread.h>
#include <stdlib.h>

#include "unit/wrappers.h"

#define KIB (UINT64_C(1) << 10)
#define MIB (UINT64_C(1) << 20)

static const uint64_t abort_odds[] = {1000, 100, 20, 10, 2};

static slru_config config_with_summary(uint64_t bytes)
{
    slru_config config = small_config(SLRU_FORMAT_NATIVE);
    config.summary_bytes = bytes;
    return config;
}

START_TEST(old_lookups_need_no_read_and_no_lock_at_any_abort_rate)
{
    slru_config config = config_with_summary(64 * KIB);
    test_log test = open_history(&config, 12, abort_odds[_i]);
    locks = 0;
    expect_equal(reads_for_lookups(test.client, 0, 12, abort_odds[_i], 200000), 0);
    expect_equal(locks, 0);

    /* After a restart each page costs a sector and then itself. */
    test_log_reopen(&test, &config);
    expect_at_most(reads_for_lookups(test.client, 0, 12, abort_odds[_i], 200000), 2 * 12);
    test_log_close(test);
}
END_TEST

START_TEST(an_xid_that_finishes_late_enters_the_summary)
{
    slru_config config = config_with_summary(8 * KIB);
    const test_log test = open_history(&config, 0, 1);
    finish_xids(test.client, 1, 500, 7);
    finish_xids(test.client, 501, 10 * PAGE_XIDS, 5000);
    const uint64_t reads = history_spy.calls[SPY_READ];
    expect_status(test.client, 497, SLRU_ABORTED);
    expect_status(test.client, 501, SLRU_COMMITTED);
    expect_status(test.client, 500, SLRU_IN_PROGRESS);
    expect_equal(history_spy.calls[SPY_READ], reads);

    must_abort(test.client, 500);
    finish_xids(test.client, 10 * PAGE_XIDS, 20 * PAGE_XIDS, 5000);
    slru_client *other = open_client(test.log);
    expect_call(other, slru_clog_try_get(other, 500, NULL), SLRU_ABORTED);
    slru_client_close(other);
    test_log_close(test);
}
END_TEST

/* However many there are, and whichever call asks. */
START_TEST(old_unfinished_xids_need_no_read)
{
    static const uint64_t gaps[] = {PAGE_XIDS, 1000, 37};
    slru_config config = config_with_summary(32 * KIB);
    const test_log test = open_history(&config, 0, 1);
    slru_client *client = test.client;
    const uint64_t end = 8 * PAGE_XIDS;
    for (uint64_t xid = 0; xid < end; xid += gaps[_i])
        finish_xids(client, xid + 1, xid + gaps[_i], 500);
    mark_pages(client, 9, 9 + SLRU_BUFFERS_MIN);
    const uint64_t reads = history_spy.calls[SPY_READ];
    for (uint64_t xid = gaps[_i]; xid < end; xid += gaps[_i]) {
        int8_t status;
        uint64_t found;
        expect_status(client, xid, SLRU_IN_PROGRESS);
        expect_call(client, slru_clog_try_get(client, xid, NULL), SLRU_IN_PROGRESS);
        expect_ok(client, slru_clog_get_many(client, &xid, 1, &status));
        expect_equal(status, SLRU_IN_PROGRESS);
        expect_call(client, slru_clog_find(client, xid - 1, end, 1U << SLRU_IN_PROGRESS, &found),
                    1);
        expect_equal(found, xid);
    }
    expect_equal(history_spy.calls[SPY_READ], reads);
    test_log_close(test);
}
END_TEST

static uint64_t parent_at_odds(uint64_t xid, uint64_t odds)
{
    return xid > 200 && status_at_odds(xid, odds) == SLRU_ABORTED ? xid - 1 - xid % 100 : 0;
}

static test_log open_parents(slru_config *config, uint64_t end, uint64_t odds)
{
    config->kind = SLRU_KIND_SUBTRANS;
    config->flags |= SLRU_TEMPORARY;
    const test_log test = open_history(config, 0, 1);
    for (uint64_t xid = 1; xid < end; xid++) {
        expect_ok(test.client, slru_subtrans_extend(test.client, xid));
        if (parent_at_odds(xid, odds) != 0)
            expect_ok(test.client,
                      slru_subtrans_set_parent(test.client, xid, parent_at_odds(xid, odds)));
    }
    return test;
}

static void look_up_parents(slru_client *client, uint64_t end, uint64_t odds, int count)
{
    random_source random = random_stream(0);
    for (int i = 0; i < count; i++) {
        const uint64_t xid = 1 + random_below(&random, end - 1);
        uint64_t parent;
        expect_ok(client, slru_subtrans_get_parent(client, xid, &parent));
        expect_equal(parent, parent_at_odds(xid, odds));
    }
}

START_TEST(the_parents_of_a_million_xids_need_no_read_and_no_lock_by_default)
{
    const uint64_t odds = _i ? 100 : 10;
    slru_config config = log_config();
    const test_log test = open_parents(&config, 1000000, odds);
    const uint64_t reads = history_spy.calls[SPY_READ];
    locks = 0;
    look_up_parents(test.client, 1000000, odds, 300000);
    expect_equal(history_spy.calls[SPY_READ], reads);
    expect_equal(locks, 0);
    expect_at_least(stats_of(test.log).counters.summary_hits, 250000);

    /* About one lookup in a thousand is sampled, and the advice keeps a summary that will do. */
    slru_advice advice;
    expect_result(slru_advise(test.log, &advice), SLRU_OK, NULL);
    expect_at_most(advice.samples, 400);
    expect_at_most(advice.buffers, 16);
    expect_at_most(advice.summary_bytes, odds == 10 ? 310 * KIB : 56 * KIB);
    test_log_close(test);
    config.buffers = advice.buffers;
    config.summary_bytes = advice.summary_bytes;
    const test_log advised = open_parents(&config, 1000000, odds);
    look_up_parents(advised.client, 1000000, odds, 100000);
    expect_at_most(history_spy.page_reads, 5000);
    test_log_close(advised);
}
END_TEST

START_TEST(a_large_cache_hands_over_pages_of_parents)
{
    const uint64_t end = 40 * SLRU_SUBTRANS_XIDS_PER_PAGE;
    slru_config config = log_config();
    config.buffers = 128;
    const test_log test = open_parents(&config, end, 10);
    must_checkpoint(test.client);
    look_up_parents(test.client, end, 10, 1200000);
    expect_equal(stats_of(test.log).cached_pages, 32);
    test_log_close(test);
}
END_TEST

/* Each child has a far parent of its own. The page is read whole only once, to find that out. */
START_TEST(an_incompressible_page_is_not_tried_again_and_again)
{
    const uint64_t first = 64 * SLRU_SUBTRANS_XIDS_PER_PAGE;
    slru_config config = config_with_summary(64 * KIB);
    const test_log test = open_parents(&config, first + 200, UINT32_MAX);
    slru_client *client = test.client;
    uint64_t parent;
    for (uint64_t i = 0; i < 100; i++)
        expect_ok(client, slru_subtrans_set_parent(client, first + i, 10 + i));
    expect_ok(client, slru_subtrans_extend(client, 2 * first));
    const uint64_t pages_read = stats_of(test.log).counters.pages_read;
    for (uint64_t i = 0; i < 100; i++) {
        expect_ok(client, slru_subtrans_get_parent(client, first + i, &parent));
        expect_equal(parent, 10 + i);
        look_up_parents(client, first, UINT32_MAX, 50);
    }
    expect_at_most(stats_of(test.log).counters.pages_read - pages_read, 1);
    test_log_close(test);
}
END_TEST

/* There is room for about 18 pages of the 100, at first the newest. */
START_TEST(a_small_summary_keeps_the_pages_that_are_asked_for)
{
    slru_config config = config_with_summary(8 * KIB);
    const test_log test = open_history(&config, 100, 100);
    must_checkpoint(test.client);
    expect_equal(reads_for_lookups(test.client, 84, 100, 100, 50000), 0);

    (void)reads_for_lookups(test.client, 10, 26, 100, 50000);
    expect_at_most(reads_for_lookups(test.client, 10, 26, 100, 10000), 100);

    /* Neither new pages nor a pass over all the others pushes them out. */
    finish_xids(test.client, 100 * PAGE_XIDS, 140 * PAGE_XIDS, 100);
    for (uint64_t page = 26; page < 100; page++)
        (void)reads_for_lookups(test.client, page, page + 1, 100, 50);
    expect_at_most(reads_for_lookups(test.client, 10, 26, 100, 10000), 1000);
    test_log_close(test);
}
END_TEST

enum {
    CHURNED_PAGES = 40
};

/* Each thread wants other pages from moment to moment, singly and in batches. */
static void *churn(void *log)
{
    slru_client *client = open_client(log);
    random_source random = random_stream((uint64_t)(uintptr_t)client);
    for (int round = 0; round < 3000; round++) {
        const uint64_t first = random_below(&random, CHURNED_PAGES - 2) * PAGE_XIDS + 1;
        uint64_t xids[64];
        int8_t statuses[COUNT_OF(xids)];
        for (size_t i = 0; i < COUNT_OF(xids); i++)
            xids[i] = first + random_below(&random, 2 * PAGE_XIDS);
        expect_ok(client, slru_clog_get_many(client, xids, COUNT_OF(xids), statuses));
        for (size_t i = 0; i < COUNT_OF(xids); i++) {
            expect_equal(statuses[i], status_at_odds(xids[i], 30));
            expect_status(client, xids[i], statuses[i]);
        }
    }
    slru_client_close(client);
    return NULL;
}

START_TEST(lookups_stay_right_while_others_replace_digests_and_slots)
{
    slru_config config = config_with_summary(16 * KIB);
    const test_log test = open_history(&config, CHURNED_PAGES, 30);
    pthread_t threads[3];
    must_checkpoint(test.client);
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        expect_equal(pthread_create(&threads[i], NULL, churn, test.log), 0);
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        expect_equal(pthread_join(threads[i], NULL), 0);
    expect_at_least(stats_of(test.log).counters.summary_hits, 10000);
    expect_at_least(stats_of(test.log).counters.evictions, 1000);
    test_log_close(test);
}
END_TEST

START_TEST(the_default_summary_follows_shared_buffers)
{
    static const uint64_t rows[][3] = {{16 * MIB, 32 * KIB, 192 * KIB},
                                       {128 * MIB, 368 * KIB, 768 * KIB},
                                       {256 * MIB, 368 * KIB, 768 * KIB},
                                       {8192 * MIB, 8 * MIB, 9 * MIB},
                                       {UINT64_MAX, 16 * MIB, 17 * MIB}};
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        slru_config config = SLRU_CONFIG_INIT;
        slru_layout layout;
        config.shared_buffers = rows[i][0];
        expect_result(slru_plan(&config, &layout, NULL), SLRU_OK, NULL);
        expect_equal(layout.summary_bytes, rows[i][1]);
        expect_at_most(layout.bytes, rows[i][2]);
    }
}
END_TEST

/* The size is what libslru 1.0 needed at any shared_buffers from 128 MiB up. */
START_TEST(only_a_default_summary_shrinks_to_fit_the_engines_memory)
{
    slru_config config = log_config();
    config.shared_buffers = 8192 * MIB;
    config.memory_size = 619 * KIB + (size_t)_i % 2;
    config.memory = shared_memory(config.memory_size);
    const test_log test = _i < 2 ? open_history(&config, 40, 100) : open_parents(&config, 99, 10);
    const slru_layout layout = stats_of(test.log).layout;
    expect_at_most(layout.bytes, config.memory_size);
    expect_at_least(layout.summary_bytes, 200 * KIB);
    if (config.kind == SLRU_KIND_CLOG)
        expect_equal(reads_for_lookups(test.client, 0, 40, 100, 10000), 0);
    test_log_close(test);

    config.summary_bytes = 8 * MIB;
    (void)expect_open_failure(&config, SLRU_EINVAL, "memory_size");
}
END_TEST

void add_summary_tests(Suite *suite)
{
    add_loop_test(suite, old_lookups_need_no_read_and_no_lock_at_any_abort_rate,
                  COUNT_OF(abort_odds));
    add_test(suite, an_xid_that_finishes_late_enters_the_summary);
    add_loop_test(suite, old_unfinished_xids_need_no_read, 3);
    add_loop_test(suite, the_parents_of_a_million_xids_need_no_read_and_no_lock_by_default, 2);
    add_test(suite, a_large_cache_hands_over_pages_of_parents);
    add_test(suite, an_incompressible_page_is_not_tried_again_and_again);
    add_test(suite, a_small_summary_keeps_the_pages_that_are_asked_for);
    add_test(suite, lookups_stay_right_while_others_replace_digests_and_slots);
    add_test(suite, the_default_summary_follows_shared_buffers);
    add_loop_test(suite, only_a_default_summary_shrinks_to_fit_the_engines_memory, 4);
}
