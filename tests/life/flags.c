/* The flags that shape a handle's life, slru_abandon, and what a refusal says. */
#include "life/tests.h"

#include <signal.h>
#include <string.h>
#include <unistd.h>

enum {
    XID = 10,
    ENGINE_MEMORY_BYTES = 64 << 20
};

typedef struct engine_plan {
    slru_config config;
    gate ready;
} engine_plan;

/* Its commit never reaches the WAL, and its memory makes it slow to die. */
static void run_large_engine(void *argument)
{
    engine_plan *plan = argument;
    pretend_wal wal = {0};

    use_wal(&plan->config, &wal);

    const test_log engine = test_log_open(&plan->config);

    must_extend(engine.client, XID);
    must_checkpoint(engine.client);
    expect_ok(engine.client, slru_clog_commit(engine.client, XID, 7));
    memset(shared_memory(ENGINE_MEMORY_BYTES), 1, ENGINE_MEMORY_BYTES);
    gate_open(&plan->ready);
    pause();
}

START_TEST(an_exclusive_engine_outwaits_its_dying_predecessor)
{
    engine_plan plan = {config_with(_i ? SLRU_PRIVATE : SLRU_EXCLUSIVE), gate_create()};
    const pid_t predecessor = child_start(run_large_engine, &plan);
    slru_config impatient = plan.config;

    gate_wait(&plan.ready);
    impatient.timeout_ms = 5;
    expect_open_failure(&impatient, SLRU_EBUSY, "open in another process");

    expect_system(kill(predecessor, SIGKILL));
    plan.config.flags |= SLRU_RECOVER;
    plan.config.timeout_ms = SLRU_NONE;

    const test_log engine = test_log_open(&plan.config);

    expect(stats_of(engine.log).state & SLRU_STATE_RECOVERING);
    expect_status(engine.client, XID, SLRU_IN_PROGRESS);
    child_expect_signal(predecessor, SIGKILL);
    test_log_close(engine);
}
END_TEST

START_TEST(others_may_join_an_exclusive_engine)
{
    slru_config config = config_with(SLRU_EXCLUSIVE);
    const test_log engine = test_log_open(&config);

    mark_pages(engine.client, 0, 1);
    config.timeout_ms = 5;
    expect_open_failure(&config, SLRU_EBUSY, "already open in this process");
    config = log_config();

    const test_log worker = test_log_open(&config);

    expect_marks(worker.client, 0, 1);
    test_log_close(engine);
    test_log_close(worker);
}
END_TEST

static void *open_and_begin(void *log)
{
    slru_client *client = open_client(log);

    must_extend(client, XID);
    expect_ok(client, slru_clog_begin_commit(client, XID));
    return client;
}

static void *finish_commit(void *client)
{
    must_commit(client, XID);
    return NULL;
}

START_TEST(a_movable_client_outlives_its_threads)
{
    slru_config config = config_with(_i ? SLRU_PRIVATE : SLRU_MOVABLE_CLIENTS);

    config.timeout_ms = 20;

    const test_log test = test_log_open(&config);
    slru_client *task = in_thread(open_and_begin, test.log);

    expect_call(test.client, slru_checkpoint(test.client), SLRU_EBUSY);
    expect_call(task, slru_checkpoint(task), SLRU_EINVAL);
    in_thread(finish_commit, task);
    must_checkpoint(test.client);
    expect_status(task, XID, SLRU_COMMITTED);
    expect_equal(stats_of(test.log).counters.reaped_clients, 0);
    slru_client_close(task);

    /* Two tasks on one thread wait for each other like any two clients. */
    task = open_and_begin(test.log);
    expect_call(test.client, slru_checkpoint(test.client), SLRU_EBUSY);
    slru_client_close(task);
    test_log_close(test);
}
END_TEST

static void begin_and_exit(void *log)
{
    open_and_begin(log);
}

START_TEST(a_movable_client_ends_with_its_process)
{
    const slru_config config = config_with(SLRU_MOVABLE_CLIENTS);
    const test_log test = test_log_open(&config);

    child_run(begin_and_exit, test.log);
    expect_call(test.client, slru_clog_in_doubt(test.client, NULL, 0), 1);
    must_abort(test.client, XID);
    test_log_close(test);
}
END_TEST

START_TEST(only_max_clients_limits_movable_clients)
{
    static slru_client *clients[SLRU_CLIENTS_PER_THREAD_MAX + 5];
    slru_config config = config_with(SLRU_MOVABLE_CLIENTS);
    slru_client *extra;
    slru_error error;

    config.max_clients = COUNT_OF(clients);

    slru_log *log = open_log(&config);

    for (size_t i = 0; i < COUNT_OF(clients); i++)
        clients[i] = open_client(log);
    expect_result(slru_client_open_with_error(log, &extra, &error), SLRU_ELIMIT, &error);
    expect(extra == NULL);
    expect_equal(error.code, SLRU_ELIMIT);
    expect_contains(error.message, "1029 clients open, which is its max_clients");
    close_log(log);
    for (size_t i = 0; i < COUNT_OF(clients); i++)
        slru_client_close(clients[i]);
}
END_TEST

static void try_private_log(void *log)
{
    slru_client *client;
    slru_error error;
    slru_stats stats;

    expect_result(slru_client_open_with_error(log, &client, &error), SLRU_EREGION, &error);
    expect_contains(error.message, "SLRU_PRIVATE");
    expect_result(slru_stats_get(log, &stats), SLRU_ESTALE, NULL);
    close_log(log);
}

START_TEST(nobody_joins_a_private_log)
{
    const slru_config config = config_with(SLRU_PRIVATE);
    slru_config other = log_config();
    test_log test = test_log_open(&config);

    mark_pages(test.client, 0, 2);
    expect(!file_exists(scratch_region_path(config.directory)));
    expect_open_failure(&other, SLRU_EREGION, "already open in this process");
    other.flags = SLRU_READ_ONLY;
    expect_open_failure(&other, SLRU_EREGION, "SLRU_PRIVATE");

    const uint64_t digest = directory_digest(config.directory);

    child_run(try_private_log, test.log);
    expect_equal(directory_digest(config.directory), digest);

    other.flags = SLRU_READ_ONLY | SLRU_PRIVATE;
    test_log_reopen(&test, &other);
    expect_marks(test.client, 0, 2);
    other = log_config();
    expect_open_failure(&other, SLRU_EBUSY, "read-only");
    test_log_close(test);

    other = config;
    other.memory_size = 1 << 20;
    other.memory = shared_memory(other.memory_size);
    expect_open_failure(&other, SLRU_EINVAL, "SLRU_PRIVATE");
}
END_TEST

static void mark_and_checkpoint(slru_client *client)
{
    mark_pages(client, 0, 40);
    must_checkpoint(client);
    expect_ok(client, slru_clog_truncate(client, SEGMENT_XIDS));
}

START_TEST(an_unsynced_log_survives_a_kill)
{
    io_spy *spy = shared_memory(sizeof *spy);
    slru_config config = small_config(_i);

    spy_init(spy);
    config.io = &spy->io;
    config.flags |= SLRU_NO_SYNC;
    crash_after(&config, mark_and_checkpoint);
    config.flags |= SLRU_RECOVER;

    const test_log test = test_log_open(&config);

    expect_marks(test.client, SEGMENT_PAGES, 40);
    test_log_close(test);
    expect_at_least(spy->calls[SPY_WRITE], 40);
    expect_equal(spy->calls[SPY_SYNC] + spy->calls[SPY_SYNC_DIRECTORY], 0);
}
END_TEST

START_TEST(a_handle_that_wants_syncs_always_gets_them)
{
    const slru_config unsynced = config_with(SLRU_NO_SYNC);
    slru_config config = log_config();
    slru_log *first = open_log(&unsynced);

    expect_open_failure(&config, SLRU_EINVAL, "SLRU_NO_SYNC");
    config.flags = SLRU_READ_ONLY;
    close_log(open_log(&config));
    close_log(first);

    config.flags = 0;
    first = open_log(&config);

    const test_log second = test_log_open(&unsynced);
    const uint64_t syncs = stats_of(first).counters.syncs;

    mark_pages(second.client, 0, 1);
    must_checkpoint(second.client);
    expect_at_least(stats_of(first).counters.syncs, syncs + 1);
    test_log_close(second);
    close_log(first);
}
END_TEST

START_TEST(abandoning_is_a_crash)
{
    const unsigned descriptors = open_descriptors();
    slru_config config = config_with(_i ? SLRU_PRIVATE : 0);
    pretend_wal wal = {0};

    use_wal(&config, &wal);

    const test_log test = test_log_open(&config);

    expect_result(slru_writer_start(test.log), SLRU_OK, NULL);
    must_extend(test.client, XID);
    expect_ok(test.client, slru_clog_commit(test.client, XID, 7));

    const uint64_t digest = directory_digest(config.directory);

    slru_abandon(test.log);
    slru_abandon(NULL);
    slru_client_close(test.client);
    expect_equal(directory_digest(config.directory), digest);
    expect_equal(wal.calls, 0);
    expect_equal(open_descriptors(), descriptors);
    expect(!file_exists(scratch_region_path(config.directory)));
    expect_open_failure(&config, SLRU_ENEEDRECOVERY, config.directory);
}
END_TEST

START_TEST(the_others_go_on_after_a_handle_is_abandoned)
{
    const slru_config config = log_config();
    const test_log survivor = test_log_open(&config);
    slru_log *doomed = open_log(&config);
    slru_client *left = open_and_begin(doomed);

    slru_abandon(doomed);
    expect_call(survivor.client, slru_checkpoint(survivor.client), SLRU_EINDOUBT);
    must_commit(survivor.client, XID);
    slru_client_close(left);
    close_log(open_log(&config));
    test_log_close(survivor);
}
END_TEST

void add_flag_tests(Suite *suite)
{
    add_loop_test(suite, an_exclusive_engine_outwaits_its_dying_predecessor, 2);
    add_test(suite, others_may_join_an_exclusive_engine);
    add_loop_test(suite, a_movable_client_outlives_its_threads, 2);
    add_test(suite, a_movable_client_ends_with_its_process);
    add_test(suite, only_max_clients_limits_movable_clients);
    add_test(suite, nobody_joins_a_private_log);
    add_loop_test(suite, an_unsynced_log_survives_a_kill, FORMATS);
    add_test(suite, a_handle_that_wants_syncs_always_gets_them);
    add_loop_test(suite, abandoning_is_a_crash, 2);
    add_test(suite, the_others_go_on_after_a_handle_is_abandoned);
}
