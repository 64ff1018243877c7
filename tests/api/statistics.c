/* Counters and the other views of a running log. */
#include "api/tests.h"
#include "api/workload.h"

#include <string.h>
#include <time.h>
#include <unistd.h>

static uint64_t lookups_of(const slru_log *log)
{
    const slru_counters counters = stats_of(log).counters;
    return counters.hits + counters.summary_hits + misses_of(log);
}

START_TEST(each_lookup_counts_once)
{
    slru_config config = make_history(100, 100);
    config.summary_bytes = 0;
    const test_log test = test_log_open(&config);
    random_source random = random_stream(0);
    for (int round = 0; round < 100; round++) {
        uint64_t xids[50];
        int8_t statuses[COUNT_OF(xids)];
        for (size_t i = 0; i < COUNT_OF(xids); i++) {
            uint64_t lsn;
            xids[i] = draw_xid(&random, 100, 1e6);
            look_up(test.client, draw_xid(&random, 100, 1e6));
            expect(slru_clog_get_lsn(test.client, draw_xid(&random, 100, 1e6), &lsn) > 0);
        }
        expect_ok(test.client, slru_clog_get_many(test.client, xids, COUNT_OF(xids), statuses));
        expect_status(test.client, 100 * PAGE_XIDS, SLRU_EUNASSIGNED);
    }
    const slru_counters counters = stats_of(test.log).counters;
    expect_equal(lookups_of(test.log), 100 * 50 * 3);
    expect(counters.hits && counters.summary_hits && counters.cold_reads && counters.page_misses);
    test_log_close(test);
}
END_TEST

START_TEST(changes_and_writes_are_counted_by_cause)
{
    io_spy spy;
    spy_init(&spy);
    slru_config config = small_config(SLRU_FORMAT_POSTGRES);
    config.io = &spy.io;
    const test_log test = test_log_open(&config);
    mark_pages(test.client, 0, 40);
    slru_stats stats = stats_of(test.log);
    expect_equal(stats.counters.changes, 80);
    expect_equal(stats.counters.pages_zeroed, 40);
    expect_equal(stats.counters.evictions, 36);
    expect_equal(stats.counters.foreground_writes, 36);
    expect_equal(stats.dirty_pages, 4);
    expect_equal(lookups_of(test.log), 0);

    const uint64_t syncs = spy.calls[SPY_SYNC] + spy.calls[SPY_SYNC_DIRECTORY];
    must_checkpoint(test.client);
    stats = stats_of(test.log);
    expect_equal(stats.counters.checkpoints, 1);
    expect_equal(stats.counters.checkpoint_writes, 4);
    expect_equal(stats.counters.background_writes, 0);
    expect_equal(spy.calls[SPY_WRITE], 40);
    expect_equal(stats.counters.syncs, spy.calls[SPY_SYNC] + spy.calls[SPY_SYNC_DIRECTORY] - syncs);
    expect_at_least(stats.longest_sync_ns, 1);
    expect_at_least(stats.counters.sync_ns, stats.longest_sync_ns);
    expect_equal(stats.dirty_pages, 0);

    must_commit(test.client, mark_of(1) + 3);
    expect_ok(test.client, slru_clog_truncate(test.client, 1000));
    stats = stats_of(test.log);
    expect_equal(stats.counters.pages_read, 1);
    expect_equal(stats.counters.truncations, 1);
    expect_equal(stats.format, SLRU_FORMAT_POSTGRES);
    expect_equal(stats.kind, SLRU_KIND_CLOG);
    test_log_close(test);
}
END_TEST

static void look_up_and_die(void *log)
{
    expect_marks(open_client(log), 0, 1);
}

START_TEST(counts_outlive_closed_and_dead_clients)
{
    slru_config config = log_config();
    config.max_clients = 2;
    const test_log test = test_log_open(&config);
    slru_client *client = open_client(test.log);
    mark_pages(client, 0, 1);
    expect_marks(client, 0, 1);
    slru_client_close(client);
    child_run(look_up_and_die, test.log);

    slru_client_close(open_client(test.log));
    const slru_stats stats = stats_of(test.log);
    expect_equal(stats.counters.hits, 6);
    expect_equal(stats.counters.changes, 2);
    expect_equal(stats.counters.reaped_clients, 1);
    expect_equal(stats.clients, 1);
    test_log_close(test);
}
END_TEST

START_TEST(a_reset_starts_the_counts_afresh_for_every_handle)
{
    const slru_config config = small_config(SLRU_FORMAT_NATIVE);
    const uint64_t started_ms = (uint64_t)time(NULL) * 1000;
    const test_log test = test_log_open(&config);
    slru_log *other = open_log(&config);
    mark_pages(test.client, 0, 10);
    for (int round = 0; round < 1000; round++)
        expect_marks(test.client, 7, 10);
    must_checkpoint(test.client);

    expect_result(slru_stats_reset(other), SLRU_OK, NULL);
    const slru_stats stats = stats_of(test.log);
    static const slru_stats zero;
    expect(memcmp(&stats.counters, &zero.counters, sizeof zero.counters) == 0);
    expect(memcmp(stats.lookups_by_age, zero.lookups_by_age, sizeof zero.lookups_by_age) == 0);
    expect_equal(stats.longest_sync_ns, 0);
    expect_at_least(stats.since_unix_ms, started_ms);
    expect_at_most(stats.since_unix_ms, ((uint64_t)time(NULL) + 2) * 1000);
    expect_marks(test.client, 9, 10);
    expect_equal(stats_of(other).counters.hits, 3);
    close_log(other);
    test_log_close(test);
}
END_TEST

START_TEST(clients_are_listed_with_what_they_are_doing)
{
    slru_config config = log_config();
    config.max_clients = 3;
    const test_log engine = test_log_open(&config);
    config.flags = SLRU_READ_ONLY;
    const test_log reader = test_log_open(&config);
    mark_pages(engine.client, 0, 1);
    expect_marks(reader.client, 0, 1);
    expect_ok(engine.client, slru_clog_begin_commit(engine.client, 77));

    slru_client_stats client;
    unsigned listed = 0;
    for (uint32_t record = 0; record < config.max_clients; record++) {
        expect_result(slru_stats_client(reader.log, record, &client), SLRU_OK, NULL);
        if (client.pid == 0)
            continue;
        listed++;
        expect_equal(client.pid, getpid());
        expect_equal(client.begun_xid, client.read_only ? 0 : 77);
        expect_equal(client.lookups, client.read_only ? 3 : 0);
        expect_equal(client.changes, client.read_only ? 0 : 2);
    }
    expect_equal(listed, 2);

    const slru_layout layout = stats_of(reader.log).layout;
    slru_bank_stats bank;
    slru_slot_stats slot;
    expect_result(slru_stats_client(reader.log, layout.max_clients, &client), SLRU_EINVAL, NULL);
    expect_result(slru_stats_bank(reader.log, layout.banks, &bank), SLRU_EINVAL, NULL);
    expect_result(slru_stats_slot(reader.log, layout.buffers, &slot), SLRU_EINVAL, NULL);
    must_abort(engine.client, 77);
    test_log_close(reader);
    test_log_close(engine);
}
END_TEST

START_TEST(lookups_are_counted_by_the_age_of_their_page)
{
    const slru_config config = make_history(20, 1000);
    const test_log test = test_log_open(&config);
    /* A period of four, which a sampler with a fixed step would see only one phase of. */
    static const uint64_t ages[] = {0, 0, 4, 7};
    const uint64_t lookups = 1000000;
    for (uint64_t i = 0; i < lookups; i++)
        look_up(test.client, mark_of(19 - ages[i % 4]));

    const slru_stats stats = stats_of(test.log);
    for (int bucket = 0; bucket < SLRU_AGE_BUCKETS; bucket++) {
        const bool used = bucket == 0 || bucket == 3;
        expect_at_least(stats.lookups_by_age[bucket], used ? lookups * 35 / 100 : 0);
        expect_at_most(stats.lookups_by_age[bucket], used ? lookups * 65 / 100 : 0);
    }
    test_log_close(test);
}
END_TEST

void add_statistics_tests(Suite *suite)
{
    add_test(suite, each_lookup_counts_once);
    add_test(suite, changes_and_writes_are_counted_by_cause);
    tcase_set_tags(add_test(suite, counts_outlive_closed_and_dead_clients), "deaths");
    add_test(suite, a_reset_starts_the_counts_afresh_for_every_handle);
    add_test(suite, clients_are_listed_with_what_they_are_doing);
    add_test(suite, lookups_are_counted_by_the_age_of_their_page);
}
