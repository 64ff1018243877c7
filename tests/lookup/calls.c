/*
 * Batches, ranges, searches and lookups without I/O. api/model.c compares their answers at random.
 */
#include "lookup/tests.h"

#include <string.h>

#include "cache/search.h"
#include "clog/clog.h"
#include "format/sector.h"
#include "unit/wrappers.h"

#ifdef SLRU_SEARCH_AVX2
#define HAS_WINDOWS true
#else
#define HAS_WINDOWS false
#endif

enum {
    PAGES = 24,
    ODDS = 20,
    SECTOR_XIDS = 4 * SLRU_SECTOR_PAYLOAD_BYTES
};

static uint32_t sectors_read[PAGES];

static int refuse_second_read(void *context, const spy_call *call)
{
    (void)context;
    if (strstr(call->name, ".receipts"))
        return 0;
    for (uint64_t at = call->offset; call->operation == SPY_READ && at < call->offset + call->bytes;
         at += SLRU_SECTOR_BYTES) {
        const uint32_t sector = UINT32_C(1) << at % SLRU_IMAGE_BYTES / SLRU_SECTOR_BYTES;
        expect_equal(sectors_read[at / SLRU_IMAGE_BYTES] & sector, 0);
        sectors_read[at / SLRU_IMAGE_BYTES] |= sector;
    }
    return 0;
}

static void expect_batch(slru_client *client, const uint64_t *xids, size_t count)
{
    static int8_t statuses[5000];
    expect_ok(client, slru_clog_get_many(client, xids, count, statuses));
    for (size_t i = 0; i < count; i++)
        expect_equal(statuses[i], status_at_odds(xids[i], ODDS));
}

START_TEST(a_batch_reads_no_sector_twice)
{
    static const size_t counts[] = {30, 80, 5000};
    static uint64_t xids[5000];
    slru_config config = small_config(SLRU_FORMAT_NATIVE);
    const test_log test = open_history(&config, PAGES, ODDS);
    random_source random = random_stream((uint64_t)_i);
    for (size_t i = 0; i < counts[_i]; i++)
        xids[i] = i % 9 == 8 ? xids[i / 2] : 1 + random_below(&random, PAGES * PAGE_XIDS - 1);
    history_spy.intercept = refuse_second_read;
    expect_batch(test.client, xids, counts[_i]);
    history_spy.intercept = NULL;
    test_log_close(test);
}
END_TEST

/* With AVX2, the client remembers the slots of the newest pages from one batch to the next. */
START_TEST(a_batch_notices_that_slots_have_changed_pages)
{
    slru_config config = small_config(SLRU_FORMAT_NATIVE);
    const test_log test = open_history(&config, PAGES, ODDS);
    slru_client *other = open_client(test.log);
    random_source random = random_stream(0);
    must_checkpoint(test.client);
    for (int round = 0; round < 300; round++) {
        const uint64_t page = random_below(&random, PAGES - 1);
        uint64_t xids[100];
        for (size_t i = 0; i < COUNT_OF(xids); i++)
            xids[i] = (i % 2 ? page : PAGES - 1) * PAGE_XIDS + 1 + random_below(&random, 32767);
        expect_at_least(slru_clog_load(other, page * PAGE_XIDS + 1), SLRU_COMMITTED);
        expect_batch(test.client, xids, COUNT_OF(xids));
    }
    slru_client_close(other);
    test_log_close(test);
}
END_TEST

/* Pages 32 apart share a window. The older one stays in its slot, whose sequence stays the same. */
START_TEST(a_window_on_an_old_page_does_not_answer_for_a_new_one)
{
    slru_config config = log_config();
    config.buffers = 128;
    config.summary_bytes = SLRU_NONE;
    const test_log test = test_log_open(&config);
    uint64_t xids[64];
    int8_t statuses[COUNT_OF(xids)];
    for (uint64_t page = 1; page <= 33; page += 32) {
        const uint64_t first = page * PAGE_XIDS;
        finish_xids(test.client, first, first + COUNT_OF(xids), page == 1 ? UINT64_MAX : 1);
        for (size_t i = 0; i < COUNT_OF(xids); i++)
            xids[i] = first + i;
        for (int round = 0; round < 3; round++) {
            expect_ok(test.client, slru_clog_get_many(test.client, xids, COUNT_OF(xids), statuses));
            for (size_t i = 0; i < COUNT_OF(xids); i++)
                expect_equal(statuses[i], page == 1 ? SLRU_COMMITTED : SLRU_ABORTED);
        }
    }
    test_log_close(test);
}
END_TEST

/* Each batch has one xid at which the windows must stop: out of range in some way, or uncached. */
START_TEST(a_batch_stops_trusting_its_windows_in_time)
{
    static const struct {
        uint64_t xid;
        int status;
    } strangers[] = {{0, SLRU_EINVAL},
                     {PAGES * PAGE_XIDS, SLRU_EUNASSIGNED},
                     {(UINT64_C(1) << 32) + (PAGES - 1) * PAGE_XIDS, SLRU_EUNASSIGNED},
                     {1, SLRU_COMMITTED}};
    slru_config config = small_config(SLRU_FORMAT_NATIVE);
    const test_log test = open_history(&config, PAGES, ODDS);
    random_source random = random_stream((uint64_t)_i);
    uint64_t xids[200];
    int8_t statuses[COUNT_OF(xids)];
    for (size_t stop = 0; stop < COUNT_OF(xids); stop++) {
        for (size_t i = 0; i < COUNT_OF(xids); i++)
            xids[i] = (PAGES - 3) * PAGE_XIDS + random_below(&random, 3 * PAGE_XIDS);
        xids[stop] = strangers[_i].xid;
        expect_call(test.client, slru_clog_get_many(test.client, xids, COUNT_OF(xids), statuses),
                    strangers[_i].status < 0 ? strangers[_i].status : SLRU_OK);
        for (size_t i = 0; i < COUNT_OF(xids); i++)
            expect_equal(statuses[i],
                         i == stop ? strangers[_i].status : (int)status_at_odds(xids[i], ODDS));

        /* Where there are windows, they take every group of eight before the stranger's. */
        if (HAS_WINDOWS && slru_vectors_work())
            expect_equal(slru_windows_answer(test.client, xids, statuses, COUNT_OF(xids)),
                         stop / SLRU_WINDOW_XIDS * SLRU_WINDOW_XIDS);
    }
    test_log_close(test);
}
END_TEST

START_TEST(try_get_makes_no_call_and_load_brings_what_it_lacked)
{
    slru_config config = small_config(_i % FORMATS);
    const test_log test = open_history(&config, PAGES, ODDS);
    slru_client *client = test.client;
    if (_i >= FORMATS) /* otherwise every buffer is dirty */
        must_checkpoint(client);
    const uint64_t calls = spy_total(&history_spy);
    uint64_t lsn = 1;
    locks = 0;
    for (int i = 0; i < 3000; i++)
        expect_call(client, slru_clog_try_get(client, PAGE_XIDS + 5, &lsn), SLRU_EUNCACHED);
    expect_equal(slru_client_error(client)->code, SLRU_EUNCACHED);
    expect_equal(lsn, 0);
    expect_call(client, slru_clog_try_get(client, PAGES * PAGE_XIDS, NULL), SLRU_EUNASSIGNED);
    expect_equal(spy_total(&history_spy), calls);
    expect_equal(locks, 0);

    const uint64_t writes = history_spy.calls[SPY_WRITE];
    expect_call(client, slru_clog_load(client, PAGE_XIDS), (int)status_at_odds(PAGE_XIDS, ODDS));
    expect_equal(history_spy.calls[SPY_WRITE], writes);
    for (uint64_t xid = PAGE_XIDS; xid < 2 * PAGE_XIDS; xid++)
        expect_call(client, slru_clog_try_get(client, xid, &lsn), (int)status_at_odds(xid, ODDS));
    test_log_close(test);
}
END_TEST

START_TEST(a_flushed_lsn_is_left_out)
{
    pretend_wal wal = {0};
    slru_config config = log_config();
    use_wal(&config, &wal);
    const test_log test = open_history(&config, 0, 1);
    must_extend(test.client, 10);
    expect_ok(test.client, slru_clog_commit(test.client, 10, 700));
    for (uint64_t flushed = 698; flushed < 702; flushed++) {
        uint64_t lsns[2];
        slru_wal_flushed(test.log, flushed);
        expect_call(test.client, slru_clog_get_lsn(test.client, 10, &lsns[0]), SLRU_COMMITTED);
        expect_call(test.client, slru_clog_try_get(test.client, 10, &lsns[1]), SLRU_COMMITTED);
        expect_equal(lsns[0], flushed < 700 ? 700 : 0);
        expect_equal(lsns[1], lsns[0]);
    }
    test_log_close(test);
}
END_TEST

START_TEST(a_scan_reads_each_page_once_and_displaces_nothing)
{
    slru_config config = small_config(_i);
    const test_log test = open_history(&config, PAGES, ODDS);
    slru_client *client = test.client;
    must_checkpoint(client);
    const slru_counters before = stats_of(test.log).counters;
    const uint64_t reads = history_spy.page_reads;
    uint64_t found = 0;
    expect_call(client,
                slru_clog_find(client, 1, PAGES * PAGE_XIDS, 1U << SLRU_IN_PROGRESS, &found), 0);
    for (uint64_t first = 1; first + 1000 < PAGES * PAGE_XIDS; first += 1000) {
        int8_t statuses[1000];
        expect_ok(client, slru_clog_get_range(client, first, COUNT_OF(statuses), statuses));
        for (size_t i = 0; i < COUNT_OF(statuses); i++)
            expect_equal(statuses[i], status_at_odds(first + i, ODDS));
    }
    expect_equal(history_spy.page_reads - reads, 2 * (PAGES - SLRU_BUFFERS_MIN));
    expect_equal(stats_of(test.log).counters.evictions, before.evictions);
    test_log_close(test);
}
END_TEST

START_TEST(a_scan_fails_for_just_the_damaged_xids)
{
    static int8_t statuses[PAGE_XIDS];
    slru_config config = small_config(SLRU_FORMAT_NATIVE);
    const test_log test = open_history(&config, 8, ODDS);
    slru_client *client = test.client;
    for (uint64_t sector = 3; sector <= 5; sector += 2)
        file_write(segment_path(&config, 0), "damage", 6,
                   SLRU_IMAGE_BYTES + sector * SLRU_SECTOR_BYTES);
    uint64_t found = 0;
    expect_call(client,
                slru_clog_find(client, PAGE_XIDS, 8 * PAGE_XIDS, 1U << SLRU_ABORTED, &found), 1);
    expect_equal(status_at_odds(found, ODDS), SLRU_ABORTED);
    expect_equal(slru_client_error(client)->code, SLRU_OK);
    expect_call(client, slru_clog_find(client, 1, 8 * PAGE_XIDS, 1U << SLRU_IN_PROGRESS, &found),
                SLRU_ECORRUPT);
    expect_call(client, slru_clog_get_range(client, PAGE_XIDS, PAGE_XIDS, statuses), SLRU_ECORRUPT);
    expect_equal(slru_client_error(client)->first, PAGE_XIDS + 3 * SECTOR_XIDS);
    for (uint64_t at = 0; at < PAGE_XIDS; at++) {
        const bool damaged = at / SECTOR_XIDS == 3 || at / SECTOR_XIDS == 5;
        expect_equal(statuses[at],
                     damaged ? SLRU_ECORRUPT : (int)status_at_odds(PAGE_XIDS + at, ODDS));
    }
    test_log_close(test);
}
END_TEST

START_TEST(bad_arguments_are_refused)
{
    slru_config config = log_config();
    const test_log test = open_history(&config, 1, ODDS);
    slru_client *client = test.client;
    int8_t statuses[4];
    uint64_t xid;
    expect_call(client, slru_clog_find(client, 1, 9, SLRU_IN_PROGRESS, &xid), SLRU_EINVAL);
    expect_contains(slru_client_error(client)->message, "1u << status");
    expect_call(client, slru_clog_find(client, 1, 9, 16, &xid), SLRU_EINVAL);
    expect_call(client, slru_clog_find(client, 9, 8, 1, &xid), SLRU_EINVAL);
    expect_call(client, slru_clog_find(client, 0, 8, 1, &xid), SLRU_EINVAL);
    expect_call(client, slru_clog_find(client, 1, 9, 1, NULL), SLRU_EINVAL);
    expect_call(client, slru_clog_find(client, 9, 9, 15, &xid), 0);
    expect_call(client, slru_clog_find(client, 1, UINT64_MAX, 1, &xid), SLRU_EUNASSIGNED);
    expect_call(client, slru_clog_get_range(client, 1, 4, NULL), SLRU_EINVAL);
    expect_call(client, slru_clog_get_range(client, UINT64_MAX - 2, 4, statuses), SLRU_EINVAL);
    expect_call(client, slru_clog_get_range(client, UINT64_MAX - 4, 4, statuses), SLRU_EUNASSIGNED);
    expect_ok(client, slru_clog_get_range(client, 1, 0, NULL));
    expect_equal(slru_clog_try_get(NULL, 1, NULL), SLRU_EINVAL);
    expect_equal(slru_clog_load(NULL, 1), SLRU_EINVAL);
    expect_equal(slru_clog_get_range(NULL, 1, 4, statuses), SLRU_EINVAL);
    expect_equal(slru_clog_find(NULL, 1, 9, 1, &xid), SLRU_EINVAL);
    test_log_close(test);
}
END_TEST

void add_call_tests(Suite *suite)
{
    add_loop_test(suite, a_batch_reads_no_sector_twice, 3);
    add_test(suite, a_batch_notices_that_slots_have_changed_pages);
    add_test(suite, a_window_on_an_old_page_does_not_answer_for_a_new_one);
    add_loop_test(suite, a_batch_stops_trusting_its_windows_in_time, 4);
    add_loop_test(suite, try_get_makes_no_call_and_load_brings_what_it_lacked, 2 * FORMATS);
    add_test(suite, a_flushed_lsn_is_left_out);
    add_loop_test(suite, a_scan_reads_each_page_once_and_displaces_nothing, FORMATS);
    add_test(suite, a_scan_fails_for_just_the_damaged_xids);
    add_test(suite, bad_arguments_are_refused);
}
