/* Clients, logs, threads and the engine's memory may end in any order, on any thread. */
#include "life/tests.h"

#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    XID = 10
};

static test_log open_extended(const slru_config *config)
{
    const test_log opened = test_log_open(config);

    must_extend(opened.client, 2 * XID);
    return opened;
}

static void *open_and_begin(void *log)
{
    slru_client *client = open_client(log);

    expect_ok(client, slru_clog_begin_commit(client, XID));
    return client;
}

static void *close_client(void *client)
{
    slru_client_close(client);
    return NULL;
}

static void expect_one_doubt(slru_client *client)
{
    uint64_t xid = 0;

    expect_call(client, slru_checkpoint(client), SLRU_EINDOUBT);
    expect_call(client, slru_clog_in_doubt(client, &xid, 1), 1);
    expect_equal(xid, XID);
    must_commit(client, XID);
    must_checkpoint(client);
}

START_TEST(a_client_can_be_closed_by_another_thread)
{
    const slru_config config = log_config();
    const test_log test = open_extended(&config);

    in_thread(close_client, open_and_begin(test.log));
    expect_one_doubt(test.client);
    for (uint32_t i = 0; i < 200; i++)
        in_thread(close_client, open_client(test.log));
    expect_equal(stats_of(test.log).clients, 1);
    test_log_close(test);
}
END_TEST

static void *open_and_warm(void *log)
{
    slru_client *client = open_client(log);

    must_commit(client, XID + 1);
    expect_status(client, XID + 1, SLRU_COMMITTED);
    return client;
}

START_TEST(a_client_ends_with_its_thread)
{
    const slru_config config = log_config();
    const test_log test = open_extended(&config);
    slru_client *left = in_thread(open_and_warm, test.log);
    slru_client *heir = open_and_begin(test.log);

    expect_call(left, slru_clog_commit(left, XID, 0), SLRU_EINVAL);
    expect_contains(slru_client_error(left)->message, "SLRU_MOVABLE_CLIENTS");
    expect_status(left, XID + 1, SLRU_EINVAL);
    slru_client_close(left);
    expect_equal(stats_of(test.log).clients, 2);
    slru_client_close(heir);
    expect_one_doubt(test.client);
    test_log_close(test);
}
END_TEST

static pthread_key_t engine_key;

static void commit_and_close(void *client)
{
    must_commit(client, XID);
    slru_client_close(client);
}

static void *leave_to_destructor(void *log)
{
    expect_equal(pthread_setspecific(engine_key, open_and_begin(log)), 0);
    return NULL;
}

START_TEST(an_engines_destructor_can_still_use_its_client)
{
    const slru_config config = log_config();
    const test_log test = open_extended(&config);

    expect_equal(pthread_key_create(&engine_key, commit_and_close), 0);
    in_thread(leave_to_destructor, test.log);
    must_checkpoint(test.client);
    expect_equal(stats_of(test.log).counters.reaped_clients, 0);
    test_log_close(test);
}
END_TEST

static void *begin_and_exec(void *log)
{
    open_and_begin(log);
    expect_system(execlp("true", "true", (char *)NULL));
    return NULL;
}

static void exec_from_a_thread(void *log)
{
    in_thread(begin_and_exec, log);
}

START_TEST(exec_from_any_thread_ends_the_clients)
{
    slru_config config = log_config();

    config.timeout_ms = 5000;

    const test_log test = open_extended(&config);

    child_run(exec_from_a_thread, test.log);
    expect_one_doubt(test.client);
    test_log_close(test);
}
END_TEST

static slru_config in_engine_memory(void)
{
    slru_config config = log_config();
    slru_layout layout;

    expect_result(slru_plan(&config, &layout, NULL), SLRU_OK, NULL);
    config.memory_size = (size_t)layout.bytes;
    config.memory = shared_memory(config.memory_size);
    return config;
}

/* A thread that keeps a client until it is told to close it, or else to end. */
typedef struct keeper {
    slru_log *log;
    bool closes;
    slru_client *client;
    gate opened;
    gate finish;
    pthread_t thread;
} keeper;

static void *keep_client(void *argument)
{
    keeper *self = argument;

    self->client = open_client(self->log);
    gate_open(&self->opened);
    gate_wait(&self->finish);
    if (self->closes)
        slru_client_close(self->client);
    return NULL;
}

static void keeper_start(keeper *self, slru_log *log, bool closes)
{
    *self =
        (keeper){.log = log, .closes = closes, .opened = gate_create(), .finish = gate_create()};
    expect_equal(pthread_create(&self->thread, NULL, keep_client, self), 0);
    gate_wait(&self->opened);
}

static void keeper_finish(keeper *self)
{
    gate_open(&self->finish);
    expect_equal(pthread_join(self->thread, NULL), 0);
    if (!self->closes)
        slru_client_close(self->client);
}

START_TEST(a_leftover_client_does_not_touch_freed_memory)
{
    const slru_config config = in_engine_memory();
    slru_log *log = open_log(&config);
    keeper leftover;

    keeper_start(&leftover, log, _i);
    close_log(log);
    expect_system(mprotect(config.memory, config.memory_size, PROT_NONE));
    keeper_finish(&leftover);
}
END_TEST

START_TEST(a_leftover_client_does_not_touch_the_next_log_in_that_memory)
{
    const slru_config config = in_engine_memory();
    slru_log *log = open_log(&config);
    slru_client_stats record;
    keeper leftover;

    keeper_start(&leftover, log, _i);
    close_log(log);

    const test_log next = open_extended(&config);

    keeper_finish(&leftover);
    expect_result(slru_stats_client(next.log, 0, &record), SLRU_OK, NULL);
    expect_equal(record.pid, getpid());
    test_log_close(next);
}
END_TEST

START_TEST(a_leftover_reader_does_not_touch_another_log_in_that_memory)
{
    slru_config config = in_engine_memory();
    slru_config read_only = config;
    const test_log engine = open_extended(&config);
    keeper leftover;

    read_only.flags = SLRU_READ_ONLY;

    const test_log reader = test_log_open(&read_only);

    keeper_start(&leftover, reader.log, false);
    test_log_close(engine);
    config.directory = scratch_path("other");

    const test_log next = open_extended(&config);
    slru_client *others[] = {open_client(next.log), open_client(next.log)};

    if (_i)
        expect_status(reader.client, PAGE_XIDS, SLRU_ESTALE);
    keeper_finish(&leftover);
    test_log_close(reader);
    must_checkpoint(next.client);
    expect_equal(stats_of(next.log).clients, 1 + COUNT_OF(others));
    for (size_t i = 0; i < COUNT_OF(others); i++)
        slru_client_close(others[i]);
    test_log_close(next);
}
END_TEST

START_TEST(abandoning_needs_no_memory)
{
    const slru_config config = in_engine_memory();
    const test_log test = open_extended(&config);

    expect_system(mprotect(config.memory, config.memory_size, PROT_NONE));
    slru_abandon(test.log);
    expect_status(test.client, XID, SLRU_EINVAL);
    slru_client_close(test.client);
}
END_TEST

typedef struct doomed {
    slru_config config;
    pid_t child;
    bool got_through;
} doomed;

static int flush_at_a_cancellation_point(void *context, uint64_t lsn)
{
    (void)context;
    (void)lsn;
    pthread_testcancel();
    return 0;
}

static void exit_at_once(void *argument)
{
    (void)argument;
}

/*
 * A request is pending throughout, so the first cancellation point that it meets ends the thread.
 */
static void *live_while_cancelled(void *argument)
{
    doomed *self = argument;
    slru_writer *writer;
    int timeout_ms;

    expect_equal(pthread_cancel(pthread_self()), 0);

    const test_log test = test_log_open(&self->config);

    expect_result(slru_writer_start(test.log), SLRU_OK, NULL);
    expect_result(slru_writer_stop(test.log), SLRU_OK, NULL);
    expect_result(slru_writer_open(test.log, &writer), SLRU_OK, NULL);
    mark_pages(test.client, 0, 10);
    expect_marks(test.client, 0, 10);
    expect_ok(test.client, slru_clog_commit(test.client, XID, 7));
    must_checkpoint(test.client);
    expect_result(slru_writer_step(writer, &timeout_ms), SLRU_OK, NULL);
    slru_writer_close(writer);
    self->child = child_start(exit_at_once, NULL);
    slru_abandon(open_log(&self->config));
    test_log_close(test);
    self->got_through = true;
    pthread_testcancel();
    return NULL;
}

START_TEST(no_call_is_a_cancellation_point)
{
    const unsigned descriptors = open_descriptors();
    doomed plan = {.config = small_config(_i)};

    plan.config.wal_flush = flush_at_a_cancellation_point;
    expect(in_thread(live_while_cancelled, &plan) == PTHREAD_CANCELED);
    expect(plan.got_through);
    child_finish(plan.child);
    expect_equal(open_descriptors(), descriptors);
    close_log(open_log(&plan.config));
}
END_TEST

typedef struct writer_plan {
    slru_log *log;
    gate never;
} writer_plan;

static void *run_writer_while_cancelled(void *argument)
{
    const writer_plan *plan = argument;

    expect_equal(pthread_cancel(pthread_self()), 0);
    (void)slru_writer_run(plan->log, plan->never.descriptors[0]);
    return NULL;
}

START_TEST(a_cancelled_writer_leaves_nothing_behind)
{
    const slru_config config = config_with(SLRU_MOVABLE_CLIENTS);
    writer_plan plan = {open_log(&config), gate_create()};
    const unsigned descriptors = open_descriptors();

    expect(in_thread(run_writer_while_cancelled, &plan) == PTHREAD_CANCELED);
    expect_equal(open_descriptors(), descriptors);
    expect_result(slru_writer_start(plan.log), SLRU_OK, NULL);
    close_log(plan.log);
}
END_TEST

typedef struct hook_plan {
    slru_client *waiting;
    slru_client *other;
    slru_client *of_another_thread;
    bool called;
} hook_plan;

static void *commit_elsewhere(void *client)
{
    must_commit(client, mark_of(9) + 3);
    return NULL;
}

static int call_from_hook(void *context, uint64_t lsn)
{
    hook_plan *plan = context;

    (void)lsn;
    expect_call(plan->other, slru_clog_commit(plan->other, mark_of(0) + 2, 0), SLRU_EINVAL);
    for (uint64_t page = 0; page < 10; page += 9) {
        expect_status(plan->other, mark_of(page), SLRU_COMMITTED);
        expect_status(plan->waiting, mark_of(page), SLRU_EINVAL);
    }
    in_thread(commit_elsewhere, plan->of_another_thread);
    slru_client_close(plan->waiting);
    plan->called = true;
    return 0;
}

/* Page 9 is cached. Page 0 is not, so a change to it would need a buffer. */
START_TEST(the_wal_hook_may_look_up_and_may_not_change)
{
    slru_config config = small_config(SLRU_FORMAT_NATIVE);
    hook_plan plan = {0};
    keeper neighbour;

    config.flags |= _i ? SLRU_MOVABLE_CLIENTS : 0;
    config.wal_flush = call_from_hook;
    config.wal_context = &plan;

    const test_log test = test_log_open(&config);

    keeper_start(&neighbour, test.log, true);
    plan = (hook_plan){test.client, open_client(test.log), neighbour.client, false};
    mark_pages(plan.other, 0, 10);
    expect_ok(test.client, slru_clog_commit(test.client, mark_of(9) + 4, 7));
    must_checkpoint(test.client);
    expect(plan.called);
    expect_status(test.client, mark_of(0) + 2, SLRU_IN_PROGRESS);
    must_commit(plan.other, mark_of(0) + 2);
    keeper_finish(&neighbour);
    slru_client_close(plan.other);
    test_log_close(test);
}
END_TEST

/* The files that are in the way belong to another log, or to the one that is closing. */
START_TEST(a_log_closes_cleanly_without_a_spare_descriptor)
{
    slru_config config = small_config(SLRU_FORMAT_NATIVE);
    const test_log closing = test_log_open(&config);
    slru_config other_config = config;

    other_config.directory = scratch_path("other");

    const test_log other = test_log_open(&other_config);
    slru_client *hoarder = _i ? other.client : closing.client;

    mark_pages(hoarder, 0, 5 * (uint64_t)SEGMENT_PAGES);
    for (uint64_t page = 0; page < 4 * (uint64_t)SEGMENT_PAGES; page += SEGMENT_PAGES)
        expect_marks(hoarder, page, page + 1);
    must_extend(closing.client, 6 * SEGMENT_XIDS);
    limit_descriptors(lowest_free_descriptor());
    test_log_close(closing);
    unlimit_descriptors();
    test_log_close(other);
    config.flags = 0;
    close_log(open_log(&config));
}
END_TEST

void add_closing_tests(Suite *suite)
{
    add_test(suite, a_client_can_be_closed_by_another_thread);
    add_test(suite, a_client_ends_with_its_thread);
    add_test(suite, an_engines_destructor_can_still_use_its_client);
    add_test(suite, exec_from_any_thread_ends_the_clients);
    add_loop_test(suite, a_leftover_client_does_not_touch_freed_memory, 2);
    add_loop_test(suite, a_leftover_client_does_not_touch_the_next_log_in_that_memory, 2);
    add_loop_test(suite, a_leftover_reader_does_not_touch_another_log_in_that_memory, 2);
    add_test(suite, abandoning_needs_no_memory);
    add_loop_test(suite, no_call_is_a_cancellation_point, FORMATS);
    add_test(suite, a_cancelled_writer_leaves_nothing_behind);
    add_loop_test(suite, the_wal_hook_may_look_up_and_may_not_change, 2);
    add_loop_test(suite, a_log_closes_cleanly_without_a_spare_descriptor, 2);
}
