/* What the writer does, driven one step at a time so that nothing depends on timing. */
#include "writer/tests.h"

#include "os/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

static slru_writer *open_writer(slru_log *log)
{
    slru_writer *writer;
    expect_result(slru_writer_open(log, &writer), SLRU_OK, NULL);
    return writer;
}

static bool is_woken(const slru_writer *writer)
{
    struct pollfd bell = {.fd = slru_writer_descriptor(writer), .events = POLLIN};
    return expect_system(poll(&bell, 1, 0)) > 0;
}

/* Returns the timeout that the writer then asks for. */
static int step_until_idle(const slru_log *log, slru_writer *writer)
{
    int timeout_ms = 0;
    for (int steps = 0; timeout_ms == 0; steps++) {
        const uint64_t writes = stats_of(log).counters.background_writes;
        expect_result(slru_writer_step(writer, &timeout_ms), SLRU_OK, NULL);
        expect_at_most(stats_of(log).counters.background_writes - writes, 1);
        expect_at_most(steps, 2000);
    }
    expect(!is_woken(writer));
    return timeout_ms;
}

static const uint32_t buffer_counts[] = {4, 5, 13, 32, 256};

START_TEST(a_writer_that_answers_its_bell_spares_clients_every_write)
{
    slru_config config = log_config();
    config.buffers = buffer_counts[_i];
    const uint64_t pages = config.buffers + 100;
    const test_log test = test_log_open(&config);
    slru_writer *writer = open_writer(test.log);
    step_until_idle(test.log, writer);
    uint64_t wakeups = 0;
    for (uint64_t xid = 1; xid < pages * PAGE_XIDS; xid += PAGE_XIDS / 16) {
        must_extend(test.client, xid);
        must_commit(test.client, xid);
        /* A straggler, which finishes after the next page has begun. */
        if (xid > PAGE_XIDS / 8)
            must_commit(test.client, xid - PAGE_XIDS / 8 + 1);
        if (is_woken(writer)) {
            step_until_idle(test.log, writer);
            wakeups++;
        }
    }
    const slru_counters counters = stats_of(test.log).counters;
    expect_equal(counters.foreground_writes, 0);
    expect_at_least(counters.background_writes, 100);
    expect_at_most(counters.background_writes, 3 * pages);
    expect_at_most(wakeups, 3 * pages);
    slru_writer_close(writer);
    test_log_close(test);
}
END_TEST

START_TEST(the_hot_page_is_left_alone_and_an_idle_writer_sleeps)
{
    const slru_config config = log_config();
    const test_log test = test_log_open(&config);
    const uint64_t start_ms = slru_monotonic_ns() / SLRU_NS_PER_MS;
    slru_writer *writer = open_writer(test.log);
    mark_pages(test.client, 0, 40);
    step_until_idle(test.log, writer);
    expect(slot_of(test.log, 39).state & SLRU_SLOT_DIRTY);
    const uint64_t writes = stats_of(test.log).counters.background_writes;
    for (uint64_t xid = mark_of(39) + 3; xid < mark_of(39) + 100; xid++) {
        must_commit(test.client, xid);
        expect(!is_woken(writer));
        const uint64_t timeout_ms = (uint64_t)step_until_idle(test.log, writer);
        expect_at_least(slru_monotonic_ns() / SLRU_NS_PER_MS + timeout_ms, start_ms + 1000);
    }
    expect_equal(stats_of(test.log).counters.background_writes, writes);
    expect_equal(stats_of(test.log).dirty_pages, 1);
    slru_writer_close(writer);
    test_log_close(test);
}
END_TEST

static void dirty_old_pages(void *log)
{
    slru_client *client = open_client(log);
    for (uint64_t page = 70; page < 100; page++)
        must_commit(client, mark_of(page) + 3);
    slru_client_close(client);
}

START_TEST(another_process_wakes_the_writer_by_dirtying_old_pages)
{
    const slru_config config = log_config();
    const test_log test = test_log_open(&config);
    slru_writer *writer = open_writer(test.log);
    mark_pages(test.client, 0, 100);
    must_checkpoint(test.client);
    step_until_idle(test.log, writer);
    child_run(dirty_old_pages, test.log);
    expect(is_woken(writer));
    step_until_idle(test.log, writer);
    expect_at_most(stats_of(test.log).dirty_pages, 8);
    slru_writer_close(writer);
    test_log_close(test);
}
END_TEST

static void begin_and_die(void *log)
{
    slru_client *client = open_client(log);
    expect_ok(client, slru_clog_begin_commit(client, 7));
}

START_TEST(the_writer_reaps_dead_clients)
{
    const slru_config config = log_config();
    const test_log test = test_log_open(&config);
    slru_writer *writer = open_writer(test.log);
    must_extend(test.client, 7);
    child_run(begin_and_die, test.log);
    step_until_idle(test.log, writer);
    expect_equal(stats_of(test.log).counters.reaped_clients, 1);
    expect_equal(stats_of(test.log).in_doubt, 1);
    must_abort(test.client, 7);
    slru_writer_close(writer);
    test_log_close(test);
}
END_TEST

typedef struct trouble {
    bool disk_full;
    unsigned reports;
    slru_error latest;
} trouble;

static int refuse_writes(void *context, const spy_call *call)
{
    return ((const trouble *)context)->disk_full && call->operation == SPY_WRITE ? -ENOSPC : 0;
}

static void keep_report(void *context, const slru_error *error)
{
    trouble *state = context;
    state->reports++;
    state->latest = *error;
}

START_TEST(errors_are_reported_and_retried_ever_later)
{
    const int code = _i ? SLRU_EWAL : SLRU_EIO;
    trouble state = {0};
    pretend_wal wal = {0};
    io_spy spy;
    spy_init(&spy);
    spy.intercept = refuse_writes;
    slru_config config = log_config();
    config.io = &spy.io;
    config.log_hook = keep_report;
    config.log_context = spy.context = &state;
    use_wal(&config, &wal);
    const test_log test = test_log_open(&config);
    slru_writer *writer = open_writer(test.log);
    for (uint64_t page = 0; page < 32; page++) {
        must_extend(test.client, mark_of(page));
        expect_ok(test.client, slru_clog_commit(test.client, mark_of(page), 5));
    }

    state.disk_full = code == SLRU_EIO;
    wal.failure = code == SLRU_EWAL ? ENOSPC : 0;
    int delays_ms[4];
    for (size_t i = 0; i < COUNT_OF(delays_ms); i++) {
        expect_result(slru_writer_step(writer, &delays_ms[i]), code, NULL);
        expect_system(poll(NULL, 0, delays_ms[i]));
    }
    /* What is left of each delay when the step returns, which on a loaded machine is less. */
    expect_at_most(delays_ms[0], 50);
    expect(delays_ms[2] > 50 || delays_ms[3] > 50);
    const slru_stats stats = stats_of(test.log);
    expect_equal(stats.counters.writer_errors, COUNT_OF(delays_ms));
    expect_equal(state.reports, COUNT_OF(delays_ms));
    expect(stats.writer_error == code && stats.writer_errno == ENOSPC);
    expect(state.latest.code == code && state.latest.system_errno == ENOSPC);
    expect_equal(stats.dirty_pages, 32);

    state.disk_full = false;
    wal.failure = 0;
    step_until_idle(test.log, writer);
    expect_equal(stats_of(test.log).writer_error, SLRU_OK);
    expect_at_least(stats_of(test.log).counters.background_writes, 1);
    slru_writer_close(writer);
    test_log_close(test);
}
END_TEST

START_TEST(the_writer_shows_in_the_statistics_and_leaves_nothing)
{
    const slru_config config = log_config();
    slru_log *log = open_log(&config);
    const unsigned descriptors = open_descriptors();
    slru_writer *writer = open_writer(log);
    expect_equal(fcntl(slru_writer_descriptor(writer), F_GETFD), FD_CLOEXEC);
    step_until_idle(log, writer);
    const slru_stats stats = stats_of(log);
    expect(stats.state & SLRU_STATE_WRITER);
    expect_equal(stats.writer_pid, getpid());
    expect_at_least(stats.writer_step_unix_ms, stats.since_unix_ms);

    slru_writer_close(writer);
    expect_equal(stats_of(log).state & SLRU_STATE_WRITER, 0);
    expect_equal(stats_of(log).clients, 0);
    expect_equal(open_descriptors(), descriptors);
    close_log(log);
}
END_TEST

static void try_and_close(void *writer)
{
    int timeout_ms = 0;
    expect_result(slru_writer_step(writer, &timeout_ms), SLRU_EINVAL, NULL);
    expect_at_least(timeout_ms, 1);
    slru_writer_close(writer);
}

START_TEST(a_writer_that_is_inherited_or_outlives_its_log_can_only_be_closed)
{
    const slru_config config = log_config();
    slru_log *log = open_log(&config);
    slru_writer *writer = open_writer(log);
    child_run(try_and_close, writer);
    expect(stats_of(log).state & SLRU_STATE_WRITER);
    expect_result(slru_writer_step(writer, NULL), SLRU_EINVAL, NULL);
    step_until_idle(log, writer);
    close_log(log);
    try_and_close(writer);
    try_and_close(NULL);
}
END_TEST

void add_step_tests(Suite *suite)
{
    add_loop_test(suite, a_writer_that_answers_its_bell_spares_clients_every_write,
                  COUNT_OF(buffer_counts));
    add_test(suite, the_hot_page_is_left_alone_and_an_idle_writer_sleeps);
    add_test(suite, another_process_wakes_the_writer_by_dirtying_old_pages);
    tcase_set_tags(add_test(suite, the_writer_reaps_dead_clients), "deaths");
    add_loop_test(suite, errors_are_reported_and_retried_ever_later, 2);
    add_test(suite, the_writer_shows_in_the_statistics_and_leaves_nothing);
    add_test(suite, a_writer_that_is_inherited_or_outlives_its_log_can_only_be_closed);
}
