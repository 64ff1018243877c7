/* A swap on a plain page takes no lock, and no slice write or its repair may undo one. */
#include "death/victim.h"

enum {
    TIMEOUT_MS = 30
};

static test_log open_page(void)
{
    slru_config config = small_config(SLRU_FORMAT_NATIVE);

    config.kind = SLRU_KIND_PAGES;
    config.timeout_ms = TIMEOUT_MS;

    const test_log opened = test_log_open(&config);

    expect_ok(opened.client, slru_pages_extend(opened.client, 0));
    return opened;
}

static int try_swap(slru_client *client, uint64_t from, uint64_t to)
{
    return slru_pages_compare_swap(client, 0, 0, &from, to, 0);
}

static int try_write(slru_client *client)
{
    const uint64_t words[2] = {7, 7};

    return slru_pages_write(client, 0, 0, words, sizeof words, 0);
}

static uint64_t first_word(slru_client *client)
{
    uint64_t word;

    expect_ok(client, slru_pages_read(client, 0, 0, &word, sizeof word));
    return word;
}

static void swap_first(slru_client *client)
{
    expect_call(client, try_swap(client, 0, 1), 1);
}

static void write_both(slru_client *client)
{
    expect_ok(client, try_write(client));
}

START_TEST(a_write_waits_for_a_swap_and_outlasts_its_death)
{
    const test_log opened = open_page();
    victim *swapper = victim_halted_at("change.made", opened.log, swap_first);

    expect_call(opened.client, try_swap(opened.client, 1, 2), 1);
    for (int attempt = 0; attempt < 2; attempt++)
        expect_call(opened.client, try_write(opened.client), SLRU_EBUSY);
    expect_call(opened.client, try_swap(opened.client, 2, 3), 1);
    victim_kill(swapper);
    write_both(opened.client);
    expect_equal(first_word(opened.client), 7);
    test_log_close(opened);
}
END_TEST

/* Were the swap let in, the repair would put the saved word back over it. */
START_TEST(a_swap_stays_out_of_a_write_that_may_be_rolled_back)
{
    const test_log opened = open_page();
    victim *writer = victim_halted_at("range.word-written", opened.log, write_both);

    expect_call(opened.client, try_swap(opened.client, 7, 8), SLRU_EBUSY);
    victim_kill(writer);
    swap_first(opened.client);
    expect_equal(first_word(opened.client), 1);
    test_log_close(opened);
}
END_TEST

static void swap_after_the_write(slru_client *client)
{
    expect_call(client, try_swap(client, 7, 8), SLRU_EBUSY);
}

/* The swapper has found the slot open, and the write begins before the hold is published. */
START_TEST(a_late_swap_notices_the_write)
{
    const test_log opened = open_page();
    victim *swapper = victim_halted_at("change.found", opened.log, swap_after_the_write);
    victim *writer = victim_halted_at("range.word-written", opened.log, write_both);

    victim_finish(swapper);
    victim_finish(writer);
    expect_equal(first_word(opened.client), 7);
    test_log_close(opened);
}
END_TEST

void add_tests(Suite *suite)
{
    add_test(suite, a_write_waits_for_a_swap_and_outlasts_its_death);
    add_test(suite, a_swap_stays_out_of_a_write_that_may_be_rolled_back);
    add_test(suite, a_late_swap_notices_the_write);
}
