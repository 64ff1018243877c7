/* Every wait behind a stopped process ends in SLRU_EBUSY, and what needs no wait goes on. */
#include "death/marked.h"

#include "os/clock.h"

enum {
    TIMEOUT_MS = 30,
    LOCK_POLICIES = 3
};

typedef int attempt(slru_client *client);

static int try_load(slru_client *client)
{
    return slru_clog_commit(client, mark_of(0), 0);
}

static int try_extension(slru_client *client)
{
    return slru_clog_extend(client, MARKED_PAGES * PAGE_XIDS);
}

static int try_truncation(slru_client *client)
{
    return slru_clog_truncate(client, 10);
}

static int try_listing(slru_client *client)
{
    return slru_clog_in_doubt(client, NULL, 0);
}

static void write_for_room(slru_client *client)
{
    mark_pages(client, NEXT_EVICTED_PAGE, MARKED_PAGES);
    commit_uncached(client);
}

static slru_log *shared_log;

static void begin_and_die(void *log)
{
    slru_client *client = open_client(log);

    expect_ok(client, slru_clog_begin_commit(client, mark_of(PINNED_PAGE)));
}

/* The dead client was only repeating a commit, so the doubt is resolved as soon as it is made. */
static void reap_a_committer(slru_client *client)
{
    child_run(begin_and_die, shared_log);
    expect_equal(try_listing(client), 0);
}

/* A checkpoint that has nothing to write syncs nothing. */
static void change_and_checkpoint(slru_client *client)
{
    mark_pages(client, PINNED_PAGE, PINNED_PAGE + 1);
    must_checkpoint(client);
}

static const struct {
    halt_plan holder;
    attempt *call;
    const char *awaited;
} waits[] = {
    {{"load.locked", commit_uncached}, try_load, "a bank lock"},
    {{"install.filled", commit_uncached}, try_extension, "a bank lock"},
    {{"write.begun", write_for_room}, try_load, "a bank lock"},
    {{"write.copied", write_for_room}, slru_checkpoint, "a page write"},
    {{"checkpoint.locked", take_checkpoint}, slru_checkpoint, "a checkpoint or truncation"},
    {{"sync.running", change_and_checkpoint}, try_truncation, "a checkpoint or truncation"},
    {{"commit.begun", begin_and_commit}, slru_checkpoint, "begun commit"},
    {{"reap.claimed", reap_a_committer}, try_listing, "begun commit"},
};

static slru_config impatient_config(void)
{
    slru_config config = small_config(SLRU_FORMAT_NATIVE);

    config.timeout_ms = TIMEOUT_MS;
    return config;
}

static void expect_timeout(slru_client *client, attempt *call, const char *awaited)
{
    const uint64_t start_ns = slru_monotonic_ns();

    expect_call(client, call(client), SLRU_EBUSY);
    expect_at_least(slru_monotonic_ns() - start_ns, TIMEOUT_MS * SLRU_NS_PER_MS);
    expect_contains(slru_client_error(client)->message, awaited);
}

static void expect_free_to_work(slru_client *client)
{
    expect_marks(client, 0, MARKED_PAGES);
    must_commit(client, spare_xid(PINNED_PAGE));
}

/* The first three rows wait for a bank lock, each under another policy. */
START_TEST(wait_ends_after_the_timeout_and_can_be_repeated)
{
    slru_config config = impatient_config();

    config.lock_policy = (slru_lock_policy)(_i % LOCK_POLICIES);

    const test_log opened = marked_open(&config);

    shared_log = opened.log;

    victim *holder = victim_halted_at(waits[_i].holder.point, opened.log, waits[_i].holder.work);

    expect_timeout(opened.client, waits[_i].call, waits[_i].awaited);
    expect_free_to_work(opened.client);
    victim_finish(holder);
    expect_ok(opened.client, waits[_i].call(opened.client));
    marked_finish(opened, &config, PINNED_PAGE);
}
END_TEST

static uint64_t page_to_hold;

static void hold_page(slru_client *client)
{
    must_commit(client, mark_of(page_to_hold));
}

START_TEST(wait_for_a_buffer_ends_when_a_holder_is_killed)
{
    const slru_config config = impatient_config();
    const test_log opened = marked_open(&config);
    victim *holders[PINNED_PAGE];

    for (page_to_hold = NEXT_EVICTED_PAGE; page_to_hold < PINNED_PAGE; page_to_hold++)
        holders[page_to_hold] = victim_halted_at("change.made", opened.log, hold_page);
    expect_timeout(opened.client, try_load, "a buffer");
    expect_free_to_work(opened.client);
    victim_kill(holders[NEXT_EVICTED_PAGE]);
    expect_ok(opened.client, try_load(opened.client));
    for (uint64_t page = NEXT_EVICTED_PAGE + 1; page < PINNED_PAGE; page++)
        victim_finish(holders[page]);
    marked_finish(opened, &config, PINNED_PAGE);
}
END_TEST

static void open_and_close(void *argument)
{
    victim_ready();
    close_log(open_log(argument));
}

static const char *const gate_points[] = {"open.in-gate", "close.in-gate"};

START_TEST(wait_at_the_gate_ends_after_the_timeout)
{
    slru_config config = impatient_config();
    const test_log opened = marked_open(&config);
    victim *visitor = victim_start(open_and_close, &config);

    victim_run_to(visitor, gate_points[_i]);

    const uint64_t start_ns = slru_monotonic_ns();

    (void)expect_open_failure(&config, SLRU_EBUSY, "another process");
    expect_at_least(slru_monotonic_ns() - start_ns, TIMEOUT_MS * SLRU_NS_PER_MS);
    expect_free_to_work(opened.client);
    victim_finish(visitor);
    marked_finish(opened, &config, PINNED_PAGE);
}
END_TEST

static io_spy spy;

static int halt_in_first_read(void *context, const spy_call *call)
{
    (void)context;
    if (call->operation == SPY_READ) {
        spy.intercept = NULL;
        victim_ready();
    }
    return 0;
}

static void load_slowly(void *argument)
{
    slru_client *client = open_client(argument);

    spy.intercept = halt_in_first_read;
    must_commit(client, mark_of(UNCACHED_PAGE));
}

START_TEST(slow_read_delays_nobody)
{
    slru_config config = impatient_config();

    spy_init(&spy);
    config.io = &spy.io;

    const test_log opened = marked_open(&config);
    victim *loader = victim_start(load_slowly, opened.log);

    expect_free_to_work(opened.client);
    commit_uncached(opened.client);
    crowd_out(opened.client);
    must_checkpoint(opened.client);
    victim_finish(loader);
    marked_finish(opened, &config, UNCACHED_PAGE);
}
END_TEST

START_TEST(record_that_cannot_be_reaped_yet_is_busy_and_not_a_limit)
{
    slru_config config = impatient_config();

    config.max_clients = 3;

    const test_log opened = marked_open(&config);

    shared_log = opened.log;

    victim *reaper = victim_halted_at("doubt.made", opened.log, reap_a_committer);
    slru_client *client;

    expect_equal(slru_client_open(opened.log, &client), SLRU_EBUSY);
    victim_finish(reaper);
    slru_client_close(open_client(opened.log));
    test_log_close(opened);
}
END_TEST

/* With the journal's lock, and without it. */
static const char *const overwrite_points[] = {"journal.appended", "write.opened"};

/* The two old pages would be the first to go, but they need the journal, and newer ones do not. */
START_TEST(a_stopped_checkpointer_does_not_hold_up_extension)
{
    slru_config config = impatient_config();

    config.buffers = 32;

    const test_log opened = test_log_open(&config);

    mark_pages(opened.client, 0, 2);
    must_checkpoint(opened.client);
    must_commit(opened.client, spare_xid(0));
    must_commit(opened.client, spare_xid(1));

    victim *checkpointer = victim_halted_at(overwrite_points[_i], opened.log, take_checkpoint);

    mark_pages(opened.client, 2, 100);
    victim_finish(checkpointer);
    expect_marks(opened.client, 0, 100);
    test_log_close(opened);
}
END_TEST

void add_tests(Suite *suite)
{
    add_test(suite, record_that_cannot_be_reaped_yet_is_busy_and_not_a_limit);
    add_loop_test(suite, wait_ends_after_the_timeout_and_can_be_repeated, COUNT_OF(waits));
    add_test(suite, wait_for_a_buffer_ends_when_a_holder_is_killed);
    add_loop_test(suite, wait_at_the_gate_ends_after_the_timeout, COUNT_OF(gate_points));
    add_loop_test(suite, a_stopped_checkpointer_does_not_hold_up_extension,
                  COUNT_OF(overwrite_points));
    add_test(suite, slow_read_delays_nobody);
}
