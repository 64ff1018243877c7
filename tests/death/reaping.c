/* What dead processes and threads held goes to the living, without the engine's help. */
#include "death/marked.h"

#include <pthread.h>

enum {
    DEATHS = 20
};

/* One record for the test's own client, and one for everybody else. */
static slru_config cramped_config(void)
{
    slru_config config = small_config(SLRU_FORMAT_NATIVE);

    config.max_clients = 2;
    return config;
}

START_TEST(records_of_dead_processes_are_reused)
{
    const slru_config config = cramped_config();
    const test_log opened = marked_open(&config);
    victim *living = victim_halted_at("change.made", opened.log, commit_cached);
    slru_client *refused;

    expect_equal(slru_client_open(opened.log, &refused), SLRU_ELIMIT);
    victim_kill(living);
    for (int i = 1; i < DEATHS; i++)
        kill_at("change.made", opened.log, commit_cached);
    slru_client_close(open_client(opened.log));
    expect_equal(stats_of(opened.log).counters.reaped_clients, DEATHS);
    expect_equal(stats_of(opened.log).clients, 1);
    marked_finish(opened, &config, NEXT_EVICTED_PAGE);
}
END_TEST

static void open_a_client(void *log)
{
    victim_ready();
    (void)open_client(log);
}

/* The record has an owner but does not count as taken, so no walk over the clients comes to it. */
START_TEST(a_record_that_was_half_taken_is_reused)
{
    const slru_config config = cramped_config();
    const test_log opened = marked_open(&config);
    victim *opener = victim_start(open_a_client, opened.log);

    victim_run_to(opener, "client.claiming");
    victim_kill(opener);
    slru_client_close(open_client(opened.log));
    test_log_close(opened);
}
END_TEST

static void *begin_and_exit(void *argument)
{
    slru_client *client = open_client(argument);

    expect_ok(client, slru_clog_begin_commit(client, spare_xid(NEXT_EVICTED_PAGE)));
    return client;
}

START_TEST(records_of_dead_threads_are_reused)
{
    const slru_config config = cramped_config();
    const test_log opened = marked_open(&config);
    void *clients[DEATHS];

    for (int i = 0; i < DEATHS; i++) {
        pthread_t thread;

        expect_equal(pthread_create(&thread, NULL, begin_and_exit, opened.log), 0);
        expect_equal(pthread_join(thread, &clients[i]), 0);
    }
    expect_call(opened.client, slru_clog_in_doubt(opened.client, NULL, 0), 1);
    expect_equal(stats_of(opened.log).clients, 1);

    /* Freeing what they left must not disturb the record's new owner. */
    slru_client *heir = open_client(opened.log);

    for (int i = 0; i < DEATHS; i++)
        slru_client_close(clients[i]);
    expect_equal(stats_of(opened.log).clients, 2);
    commit_cached(heir);
    slru_client_close(heir);
    marked_finish(opened, &config, NEXT_EVICTED_PAGE);
}
END_TEST

/* The dead client never marked the slot, and its record no longer holds it. */
START_TEST(reaping_keeps_a_change_that_was_never_marked)
{
    const slru_config config = cramped_config();
    const test_log opened = marked_open(&config);

    kill_at("change.made", opened.log, commit_cached);
    expect_status(opened.client, spare_xid(NEXT_EVICTED_PAGE), SLRU_COMMITTED);
    slru_client_close(open_client(opened.log));
    must_checkpoint(opened.client);
    crowd_out(opened.client);
    expect(!is_cached(opened.log, NEXT_EVICTED_PAGE));
    marked_finish(opened, &config, NEXT_EVICTED_PAGE);
}
END_TEST

static void be_the_writer(void *argument)
{
    slru_writer *writer;

    expect_equal(slru_writer_open(argument, &writer), SLRU_OK);
    victim_ready();
    step_until_idle(writer);
}

START_TEST(killed_writer_is_replaced_and_its_page_written)
{
    const slru_config config = small_config(SLRU_FORMAT_POSTGRES);
    const test_log opened = marked_open(&config);
    slru_writer *successor;

    commit_cached(opened.client);

    victim *first = victim_start(be_the_writer, opened.log);

    victim_run_to(first, "write.opened");
    expect_equal(slru_writer_open(opened.log, &successor), SLRU_EBUSY);
    victim_kill(first);
    expect_equal(stored_status(&config, spare_xid(NEXT_EVICTED_PAGE)), SLRU_IN_PROGRESS);
    expect_equal(slru_writer_open(opened.log, &successor), SLRU_OK);
    step_until_idle(successor);
    expect_equal(stored_status(&config, spare_xid(NEXT_EVICTED_PAGE)), SLRU_COMMITTED);
    expect_equal(stats_of(opened.log).dirty_pages, 0);
    slru_writer_close(successor);
    test_log_close(opened);
}
END_TEST

void add_tests(Suite *suite)
{
    add_test(suite, records_of_dead_processes_are_reused);
    add_test(suite, a_record_that_was_half_taken_is_reused);
    add_test(suite, records_of_dead_threads_are_reused);
    add_test(suite, reaping_keeps_a_change_that_was_never_marked);
    add_test(suite, killed_writer_is_replaced_and_its_page_written);
}
