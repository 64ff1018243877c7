/* Logs of plain pages, and temporary logs. */
#include "api/tests.h"

#include <string.h>

static slru_config pages_config(void)
{
    slru_config config = small_config(SLRU_FORMAT_NATIVE);
    config.kind = SLRU_KIND_PAGES;
    return config;
}

/* Extends to each page in [first, end), and puts the page's number in its last bytes. */
static void stamp_pages(slru_client *client, uint64_t first, uint64_t end)
{
    for (uint64_t page = first; page < end; page++) {
        expect_ok(client, slru_pages_extend(client, page));
        expect_ok(client, slru_pages_write(client, page, SLRU_PAGE_BYTES - 8, &page, 8, 0));
    }
}

static void expect_stamp(slru_client *client, uint64_t page, int code, uint64_t wanted)
{
    uint64_t stamp = 0;
    expect_call(client, slru_pages_read(client, page, SLRU_PAGE_BYTES - 8, &stamp, 8), code);
    expect_equal(stamp, wanted);
}

static void expect_stamps(slru_client *client, uint64_t first, uint64_t end)
{
    for (uint64_t page = first; page < end; page++)
        expect_stamp(client, page, SLRU_OK, page);
}

START_TEST(ranges_of_any_size_and_alignment_match_a_model)
{
    static uint8_t model[40][SLRU_PAGE_BYTES];
    const slru_config config = pages_config();
    test_log test = test_log_open(&config);
    expect_ok(test.client, slru_pages_extend(test.client, COUNT_OF(model) - 1));
    random_source random = random_stream(0);
    for (int step = 1; step <= 6000; step++) {
        slru_client *client = test.client;
        const uint64_t page = random_below(&random, step % 2 ? COUNT_OF(model) : 3);
        const size_t bytes = (size_t)random_below(&random, step % 7 ? 40 : SLRU_PAGE_BYTES + 1);
        const uint32_t offset = (uint32_t)random_below(&random, SLRU_PAGE_BYTES - bytes + 1);
        uint8_t *range = model[page] + offset;
        uint8_t found[SLRU_PAGE_BYTES + 1];
        if (step % 3 == 0) {
            random_fill(&random, range, bytes);
            expect_ok(client, slru_pages_write(client, page, offset, range, bytes, 0));
        }
        found[bytes] = 0xA5;
        expect_ok(client, slru_pages_read(client, page, offset, found, bytes));
        expect(memcmp(found, range, bytes) == 0 && found[bytes] == 0xA5);
        if (step % 2000 == 0)
            test_log_reopen(&test, &config);
    }
    for (size_t page = 0; page < COUNT_OF(model); page++) {
        uint8_t found[SLRU_PAGE_BYTES];
        expect_ok(test.client, slru_pages_read(test.client, page, 0, found, sizeof found));
        expect(memcmp(found, model[page], sizeof found) == 0);
    }
    test_log_close(test);
}
END_TEST

START_TEST(a_range_must_lie_inside_one_live_page)
{
    static const struct {
        uint64_t page;
        size_t bytes;
        uint32_t offset;
        int code;
    } rows[] = {{33, 1, SLRU_PAGE_BYTES, SLRU_EINVAL}, {33, SLRU_PAGE_BYTES, 1, SLRU_EINVAL},
                {33, 2, UINT32_MAX, SLRU_EINVAL},      {33, SIZE_MAX, 2, SLRU_EINVAL},
                {32, 1, 0, SLRU_ETRUNCATED},           {40, 1, 0, SLRU_EUNASSIGNED}};
    const slru_config config = pages_config();
    const test_log test = test_log_open(&config);
    slru_client *client = test.client;
    expect_stamp(client, 0, SLRU_EUNASSIGNED, 0);
    stamp_pages(client, 0, 40);
    expect_call(client, slru_pages_truncate(client, 41), SLRU_EUNASSIGNED);
    expect_ok(client, slru_pages_truncate(client, 33));
    expect(!file_exists(segment_path(&config, 0)));

    uint8_t buffer[SLRU_PAGE_BYTES] = {0};
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        const uint64_t page = rows[i].page;
        expect_call(client, slru_pages_read(client, page, rows[i].offset, buffer, rows[i].bytes),
                    rows[i].code);
        expect_call(client,
                    slru_pages_write(client, page, rows[i].offset, buffer, rows[i].bytes, 0),
                    rows[i].code);
    }
    expect_call(client, slru_pages_read(client, 33, 0, NULL, 1), SLRU_EINVAL);
    expect_call(client, slru_pages_write(client, 33, 0, NULL, 1, 0), SLRU_EINVAL);
    expect_call(client, slru_pages_write(client, 33, 0, buffer, 1, 5), SLRU_EWAL);
    expect_call(client, slru_pages_extend(client, 40 + SLRU_EXTEND_PAGES_MAX), SLRU_ELIMIT);
    expect_stamps(client, 33, 40);
    test_log_close(test);
}
END_TEST

START_TEST(page_numbers_reach_the_stated_limit)
{
    slru_config config = pages_config();
    config.oldest_xid = config.next_xid = SLRU_PAGE_MAX - 40;
    test_log test = test_log_open(&config);
    stamp_pages(test.client, SLRU_PAGE_MAX - 40, SLRU_PAGE_MAX + 1);
    expect_call(test.client, slru_pages_extend(test.client, SLRU_PAGE_MAX + 1), SLRU_ELIMIT);
    test_log_reopen(&test, &config);
    expect_stamps(test.client, SLRU_PAGE_MAX - 40, SLRU_PAGE_MAX + 1);
    expect(slru_pages_read(test.client, UINT64_MAX, 0, &config, 1) < 0);
    test_log_close(test);
}
END_TEST

START_TEST(a_plain_page_waits_for_its_wal)
{
    pretend_wal wal = {0};
    slru_config config = pages_config();
    use_wal(&config, &wal);
    const test_log test = test_log_open(&config);
    stamp_pages(test.client, 0, 1);
    expect_ok(test.client, slru_pages_write(test.client, 0, 8000, "b", 1, 70));
    expect_ok(test.client, slru_pages_write(test.client, 0, 0, "a", 1, 60));
    expect_equal(wal.flushed_lsn, 0);
    must_checkpoint(test.client);
    expect_equal(wal.flushed_lsn, 70);
    test_log_close(test);
}
END_TEST

static void checkpoint_50_pages(slru_client *client)
{
    stamp_pages(client, 0, 50);
    must_checkpoint(client);
    expect_ok(client, slru_pages_truncate(client, 5));
}

START_TEST(recovery_sets_the_end_of_plain_pages)
{
    const uint64_t end = _i ? 60 : 20;
    slru_config config = pages_config();
    crash_after(&config, checkpoint_50_pages);
    expect_open_failure(&config, SLRU_ENEEDRECOVERY, config.directory);
    config.flags = SLRU_RECOVER;
    test_log test = test_log_open(&config);
    stamp_pages(test.client, 0, 10);
    expect_call(test.client, slru_pages_end_recovery(test.client, 4), SLRU_EINVAL);
    expect_ok(test.client, slru_pages_end_recovery(test.client, end));
    expect_call(test.client, slru_pages_end_recovery(test.client, end), SLRU_EINVAL);

    config.flags = 0;
    test_log_reopen(&test, &config);
    expect_stamp(test.client, end, SLRU_EUNASSIGNED, 0);
    expect_ok(test.client, slru_pages_extend(test.client, 70));
    for (uint64_t page = 5; page <= 70; page++)
        expect_stamp(test.client, page, SLRU_OK, page < end && page < 50 ? page : 0);
    test_log_close(test);
}
END_TEST

static slru_config temporary_config(void)
{
    slru_config config = pages_config();
    config.flags |= SLRU_TEMPORARY;
    return config;
}

START_TEST(a_temporary_log_is_never_synced)
{
    io_spy spy;
    spy_init(&spy);
    slru_config config = temporary_config();
    config.io = &spy.io;
    const test_log test = test_log_open(&config);
    expect(stats_of(test.log).state & SLRU_STATE_TEMPORARY);
    checkpoint_50_pages(test.client);
    expect_ok(test.client, slru_pages_truncate(test.client, 33));
    expect(!file_exists(segment_path(&config, 0)));

    const test_log second = test_log_open(&config);
    expect_stamps(second.client, 33, 50);
    test_log_close(second);
    test_log_close(test);
    expect_equal(spy.calls[SPY_SYNC] + spy.calls[SPY_SYNC_DIRECTORY], 0);
}
END_TEST

START_TEST(a_temporary_log_starts_empty)
{
    slru_config config = temporary_config();
    if (_i == 0) {
        const test_log first = test_log_open(&config);
        checkpoint_50_pages(first.client);
        test_log_close(first);
    } else {
        crash_after(&config, checkpoint_50_pages);
    }
    /* Never synced, so a power cut can leave anything in it. */
    if (_i == 2)
        file_fill(scratch_path("log/temporary"), 0, 512, 0);

    config.oldest_xid = config.next_xid = 10;
    const test_log test = test_log_open(&config);
    expect(!file_exists(segment_path(&config, 1)));
    expect_stamp(test.client, 10, SLRU_EUNASSIGNED, 0);
    expect_ok(test.client, slru_pages_extend(test.client, 49));
    for (uint64_t page = 10; page < 50; page++)
        expect_stamp(test.client, page, SLRU_OK, 0);
    test_log_close(test);
}
END_TEST

START_TEST(a_durable_log_and_a_temporary_one_are_not_confused)
{
    const slru_config config = _i ? temporary_config() : pages_config();
    const slru_config other = _i ? pages_config() : temporary_config();
    const test_log test = test_log_open(&config);
    checkpoint_50_pages(test.client);
    expect_open_failure(&other, SLRU_EINVAL, "SLRU_TEMPORARY");
    test_log_close(test);
    const uint64_t digest = directory_digest(config.directory);
    expect_open_failure(&other, SLRU_EINVAL, "SLRU_TEMPORARY");
    expect_equal(directory_digest(config.directory), digest);
}
END_TEST

START_TEST(a_temporary_log_of_another_kind_is_not_emptied)
{
    slru_config config = temporary_config();
    crash_after(&config, checkpoint_50_pages);
    config.kind = SLRU_KIND_SUBTRANS;
    expect_open_failure(&config, SLRU_EFORMAT, "plain pages");
    expect(file_exists(segment_path(&config, 1)));
}
END_TEST

START_TEST(a_reader_trusts_nothing_of_a_temporary_log_that_crashed)
{
    slru_config config = temporary_config();
    crash_after(&config, checkpoint_50_pages);
    config.flags = SLRU_READ_ONLY;
    const test_log test = test_log_open(&config);
    expect_stamp(test.client, 10, SLRU_EUNASSIGNED, 0);
    test_log_close(test);
}
END_TEST

START_TEST(a_word_is_swapped_only_if_it_is_as_expected)
{
    const uint32_t last = SLRU_PAGE_BYTES - 8;
    slru_config config = small_config(SLRU_FORMAT_NATIVE);
    pretend_wal wal = {0};
    config.kind = SLRU_KIND_PAGES;
    use_wal(&config, &wal);
    test_log test = test_log_open(&config);
    slru_client *client = test.client;
    uint64_t word = 41;
    expect_ok(client, slru_pages_extend(client, 0));
    expect_ok(client, slru_pages_write(client, 0, last, &word, sizeof word, 0));
    expect_ok(client, slru_pages_extend(client, 9));
    must_checkpoint(client);
    word = 0;
    expect_call(client, slru_pages_compare_swap(client, 0, last, &word, 42, 99), 0);
    expect_equal(word, 41);
    expect_equal(slot_of(test.log, 0).state & SLRU_SLOT_DIRTY, 0);
    expect_call(client, slru_pages_compare_swap(client, 0, last, &word, 42, 77), 1);
    expect_call(client, slru_pages_compare_swap(client, 0, 4, &word, 1, 0), SLRU_EINVAL);
    expect_call(client, slru_pages_compare_swap(client, 0, last + 8, &word, 1, 0), SLRU_EINVAL);
    expect_call(client, slru_pages_compare_swap(client, 0, 0, NULL, 1, 0), SLRU_EINVAL);
    expect_call(client, slru_pages_compare_swap(client, 10, 0, &word, 1, 0), SLRU_EUNASSIGNED);
    test_log_reopen(&test, &config);
    expect_equal(wal.flushed_lsn, 77);
    expect_ok(test.client, slru_pages_read(test.client, 0, last, &word, sizeof word));
    expect_equal(word, 42);
    test_log_close(test);
}
END_TEST

enum {
    COUNTING_PAGES = 6,
    INCREMENTS = 60000
};

static void count_up(void *log)
{
    slru_client *client = open_client(log);
    for (uint64_t i = 0, word = 0; i < INCREMENTS;) {
        const int swapped =
            slru_pages_compare_swap(client, i * COUNTING_PAGES / INCREMENTS, 8, &word, word + 1, 0);
        expect_at_most(swapped, 1);
        i += (uint64_t)swapped;
    }
    slru_client_close(client);
}

START_TEST(swaps_from_two_processes_lose_no_increment)
{
    slru_config config = small_config(SLRU_FORMAT_NATIVE);
    config.kind = SLRU_KIND_PAGES;
    const test_log test = test_log_open(&config);
    expect_ok(test.client, slru_pages_extend(test.client, COUNTING_PAGES));
    const pid_t rival = child_start(count_up, test.log);
    count_up(test.log);
    child_finish(rival);
    for (uint64_t page = 0, word; page < COUNTING_PAGES; page++) {
        expect_ok(test.client, slru_pages_read(test.client, page, 8, &word, sizeof word));
        expect_equal(word, 2 * INCREMENTS / COUNTING_PAGES);
    }
    test_log_close(test);
}
END_TEST

void add_page_tests(Suite *suite)
{
    add_test(suite, a_word_is_swapped_only_if_it_is_as_expected);
    add_test(suite, swaps_from_two_processes_lose_no_increment);
    add_test(suite, ranges_of_any_size_and_alignment_match_a_model);
    add_test(suite, a_range_must_lie_inside_one_live_page);
    add_test(suite, page_numbers_reach_the_stated_limit);
    add_test(suite, a_plain_page_waits_for_its_wal);
    add_loop_test(suite, recovery_sets_the_end_of_plain_pages, 2);
    add_test(suite, a_temporary_log_is_never_synced);
    add_loop_test(suite, a_temporary_log_starts_empty, 3);
    add_loop_test(suite, a_durable_log_and_a_temporary_one_are_not_confused, 2);
    add_test(suite, a_temporary_log_of_another_kind_is_not_emptied);
    add_test(suite, a_reader_trusts_nothing_of_a_temporary_log_that_crashed);
}
