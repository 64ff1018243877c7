/* Which pages a large cache hands over to the summary, and which it keeps. */
#include "lookup/tests.h"

#include <pthread.h>

#include "cache/slot.h"
#include "cache/summary.h"
#include "unit/wrappers.h"

enum {
    OLD_PAGES = 8,
    PAGES = OLD_PAGES + SLRU_QUICK_SLOTS,
    ODDS = 100,
    LOOKUPS_PER_PAGE = 30000 /* about 30 samples, so that no page goes unnoticed */
};

/* Every page is cached, and dirty. */
static test_log open_large_cache(slru_config *config)
{
    config->buffers = 128;
    return open_history(config, PAGES, ODDS);
}

static uint64_t reads_for_pages(slru_client *client, uint64_t first, uint64_t end)
{
    return reads_for_lookups(client, first, end, ODDS, (int)(end - first) * LOOKUPS_PER_PAGE);
}

static bool has_slot(const test_log *test, uint64_t page)
{
    return slot_of(test->log, page).state & SLRU_SLOT_USED;
}

/* Page 0 stays as well, because xid 0 never finishes. */
START_TEST(a_large_cache_hands_over_its_old_pages_once_they_are_clean)
{
    slru_config config = log_config();
    const test_log test = open_large_cache(&config);
    expect_equal(reads_for_pages(test.client, 0, PAGES), 0);
    expect_equal(stats_of(test.log).cached_pages, PAGES);

    must_checkpoint(test.client);
    expect_equal(reads_for_pages(test.client, 0, PAGES), 0);
    for (uint64_t page = 0; page < PAGES; page++)
        expect_equal(has_slot(&test, page), page == 0 || page >= OLD_PAGES);

    /* Their lookups no longer look at the slots that they had, and take no lock. */
    for (uint64_t page = 1; page < OLD_PAGES; page++)
        expect(slru_slot_hinted(&test.client->parts, page) == test.client->parts.slots);
    locks = 0;
    expect_equal(reads_for_pages(test.client, 0, PAGES), 0);
    expect_equal(locks, 0);
    test_log_close(test);
}
END_TEST

START_TEST(no_page_is_handed_over_to_a_summary_that_lacks_room)
{
    slru_config config = log_config();
    config.summary_bytes = _i ? SLRU_NONE : 6000;
    const test_log test = open_large_cache(&config);
    must_checkpoint(test.client);
    expect_equal(reads_for_pages(test.client, 0, PAGES), 0);
    expect_at_least(stats_of(test.log).cached_pages, _i ? PAGES : SLRU_QUICK_SLOTS + 2);
    expect_at_most(stats_of(test.log).cached_pages, _i ? PAGES : PAGES - 1);
    test_log_close(test);
}
END_TEST

/* The summary has room for about 40 pages, and the first 64 fill it. */
START_TEST(truncation_makes_room_for_pages_to_be_handed_over)
{
    const uint64_t first = 64;
    slru_config config = log_config();
    config.buffers = 128;
    config.summary_bytes = 20000;
    const test_log test = open_history(&config, first + PAGES, ODDS);
    must_checkpoint(test.client);
    expect_equal(reads_for_pages(test.client, 0, first), 0);

    expect_ok(test.client, slru_clog_truncate(test.client, first * PAGE_XIDS));
    expect_at_least(stats_of(test.log).cached_pages, SLRU_QUICK_SLOTS + 1);
    expect_equal(reads_for_pages(test.client, first, first + PAGES), 0);
    expect_equal(stats_of(test.log).cached_pages, SLRU_QUICK_SLOTS);
    test_log_close(test);
}
END_TEST

START_TEST(pinned_and_reserved_pages_are_not_handed_over)
{
    slru_config config = log_config();
    config.pinned_pages = PAGES - 4;
    const test_log test = open_large_cache(&config);
    slru_client *other = open_client(test.log);
    const uint64_t reserved = 2 * PAGE_XIDS;
    expect_ok(other, slru_clog_reserve(other, &reserved, 1));
    must_checkpoint(test.client);
    expect_equal(reads_for_pages(test.client, 0, OLD_PAGES), 0);
    for (uint64_t page = 0; page < OLD_PAGES; page++)
        expect_equal(has_slot(&test, page), page != 1 && page != 3);
    slru_client_close(other);
    test_log_close(test);
}
END_TEST

/* Releasing a lock can be a system call, which slru_clog_try_get promises not to make. */
START_TEST(try_get_hands_nothing_over)
{
    slru_config config = log_config();
    const test_log test = open_large_cache(&config);
    must_checkpoint(test.client);
    locks = 0;
    for (uint64_t xid = PAGE_XIDS; xid < 2 * PAGE_XIDS; xid++)
        expect_call(test.client, slru_clog_try_get(test.client, xid, NULL),
                    (int)status_at_odds(xid, ODDS));
    expect_equal(locks, 0);
    test_log_close(test);
}
END_TEST

static void *look_up_old_pages(void *log)
{
    slru_client *client = open_client(log);
    for (int round = 0; round < 4; round++) {
        for (uint64_t xid = PAGE_XIDS; xid < OLD_PAGES * PAGE_XIDS; xid++)
            expect_status(client, xid, (int)status_at_odds(xid, ODDS));
    }
    slru_client_close(client);
    return NULL;
}

START_TEST(lookups_stay_right_while_their_pages_are_handed_over)
{
    slru_config config = log_config();
    const test_log test = open_large_cache(&config);
    pthread_t threads[3];
    must_checkpoint(test.client);
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        expect_equal(pthread_create(&threads[i], NULL, look_up_old_pages, test.log), 0);
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        expect_equal(pthread_join(threads[i], NULL), 0);
    expect_at_most(stats_of(test.log).cached_pages, PAGES - 1);
    test_log_close(test);
}
END_TEST

void add_handover_tests(Suite *suite)
{
    add_test(suite, a_large_cache_hands_over_its_old_pages_once_they_are_clean);
    add_loop_test(suite, no_page_is_handed_over_to_a_summary_that_lacks_room, 2);
    add_test(suite, truncation_makes_room_for_pages_to_be_handed_over);
    add_test(suite, pinned_and_reserved_pages_are_not_handed_over);
    add_test(suite, try_get_hands_nothing_over);
    add_test(suite, lookups_stay_right_while_their_pages_are_handed_over);
}
