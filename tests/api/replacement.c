/* Which pages the cache keeps, told by its counters: banks, pins, age and reuse. */
#include "api/tests.h"
#include "api/workload.h"

#include <string.h>

enum {
    BUFFERS = 32,
    HISTORY_PAGES = 400
};

static const struct {
    uint32_t buffers;
    uint32_t banks;
} divisions[] = {{48, 3}, {48, 13}, {29, 0}, {13, 0}, {13, 3}, {5, 0}, {100, 29}, {1024, 0}};

START_TEST(every_slot_is_used)
{
    slru_config config = log_config();
    const uint32_t buffers = config.buffers = divisions[_i].buffers;
    config.banks = divisions[_i].banks;
    const test_log test = test_log_open(&config);
    mark_pages(test.client, 0, buffers);
    mark_pages(test.client, 0, buffers);
    const slru_stats stats = stats_of(test.log);
    expect_equal(stats.cached_pages, buffers);
    expect_equal(stats.counters.evictions, 0);
    expect_equal(stats.counters.pages_read, 0);

    uint32_t next_slot = 0;
    for (uint32_t bank = 0; bank < stats.layout.banks; bank++) {
        slru_bank_stats slots;
        expect_result(slru_stats_bank(test.log, bank, &slots), SLRU_OK, NULL);
        expect_equal(slots.first_slot, next_slot);
        for (; next_slot < slots.first_slot + slots.slots; next_slot++) {
            slru_slot_stats slot;
            expect_result(slru_stats_slot(test.log, next_slot, &slot), SLRU_OK, NULL);
            expect_equal(slot.page % stats.layout.banks, bank);
        }
    }
    expect_equal(next_slot, buffers);
    test_log_close(test);
}
END_TEST

START_TEST(the_newest_pages_are_never_evicted)
{
    slru_config config = log_config();
    config.buffers = 12;
    config.banks = (uint32_t)_i + 1;
    config.pinned_pages = 9;
    const test_log test = test_log_open(&config);
    mark_pages(test.client, 0, 60);
    must_checkpoint(test.client);
    for (int round = 0; round < 5; round++) {
        mark_pages(test.client, 0, 51);
        expect_marks(test.client, 0, 51);
    }
    for (uint64_t page = 0; page < 60; page++)
        expect_equal((slot_of(test.log, page).state & SLRU_SLOT_PINNED) != 0, page >= 51);

    const uint64_t misses = misses_of(test.log);
    expect_marks(test.client, 51, 60);
    expect_equal(misses_of(test.log), misses);
    test_log_close(test);
}
END_TEST

/* Strict LRU, with the most recent page first. Returns whether it was a miss. */
static bool touch_lru(uint64_t pages[BUFFERS], uint64_t page)
{
    size_t at = 0;
    while (at < BUFFERS - 1 && pages[at] != page)
        at++;
    const bool missed = pages[at] != page;
    memmove(pages + 1, pages, at * sizeof *pages);
    pages[0] = page;
    return missed;
}

START_TEST(a_fifth_fewer_misses_than_strict_lru)
{
    const slru_config config = make_history(HISTORY_PAGES, 1000);
    const test_log test = test_log_open(&config);
    random_source random = random_stream(0);
    uint64_t lru[BUFFERS] = {0};
    uint64_t lru_misses = 0;
    for (int i = 0; i < 100000; i++) {
        const uint64_t xid = draw_xid(&random, HISTORY_PAGES, _i ? 1e6 : 5e5);
        look_up(test.client, xid);
        lru_misses += touch_lru(lru, xid / PAGE_XIDS);
    }
    expect_at_most(misses_of(test.log), lru_misses * 4 / 5);
    test_log_close(test);
}
END_TEST

START_TEST(a_hot_old_page_stays_cached)
{
    const slru_config config = make_history(HISTORY_PAGES, 1000);
    const test_log test = test_log_open(&config);
    random_source random = random_stream(0);
    uint64_t hot_misses = 0;
    for (int i = 0; i < 5000; i++) {
        for (int other = 0; other < 4; other++)
            look_up(test.client, draw_xid(&random, HISTORY_PAGES, 1e6));
        const uint64_t before = misses_of(test.log);
        look_up(test.client, mark_of(7));
        hot_misses += misses_of(test.log) - before;
    }
    expect_at_most(hot_misses, 100);
    test_log_close(test);
}
END_TEST

static void visit_working_set(slru_client *client, int rounds)
{
    for (int round = 0; round < rounds; round++) {
        for (uint64_t page = HISTORY_PAGES - 24; page < HISTORY_PAGES; page++)
            look_up(client, mark_of(page));
    }
}

START_TEST(a_scan_of_history_does_not_flush_the_working_set)
{
    const slru_config config = make_history(HISTORY_PAGES, 1000);
    const test_log test = test_log_open(&config);
    visit_working_set(test.client, 100);
    const uint64_t step = _i ? PAGE_XIDS : PAGE_XIDS / 100;
    for (uint64_t xid = 3; xid < (HISTORY_PAGES - 24) * PAGE_XIDS; xid += step)
        look_up(test.client, xid);

    const uint64_t misses = misses_of(test.log);
    visit_working_set(test.client, 1);
    expect_at_most(misses_of(test.log) - misses, 2);
    test_log_close(test);
}
END_TEST

START_TEST(the_cache_follows_a_working_set_into_the_past)
{
    const slru_config config = make_history(HISTORY_PAGES, 1000);
    const test_log test = test_log_open(&config);
    visit_working_set(test.client, 100);
    random_source random = random_stream(0);
    uint64_t misses = 0;
    for (int i = 0; i < 40000; i++) {
        if (i == 30000)
            misses = misses_of(test.log);
        look_up(test.client, mark_of(100 + random_below(&random, 20)));
    }
    expect_at_most(misses_of(test.log) - misses, 100);
    test_log_close(test);
}
END_TEST

void add_replacement_tests(Suite *suite)
{
    add_loop_test(suite, every_slot_is_used, COUNT_OF(divisions));
    add_loop_test(suite, the_newest_pages_are_never_evicted, 3);
    add_loop_test(suite, a_fifth_fewer_misses_than_strict_lru, 2);
    add_test(suite, a_hot_old_page_stays_cached);
    add_loop_test(suite, a_scan_of_history_does_not_flush_the_working_set, 2);
    add_test(suite, the_cache_follows_a_working_set_into_the_past);
}
