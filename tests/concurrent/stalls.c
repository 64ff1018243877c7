/* One thread is held inside an I/O call, or ends, while another goes on using the log. */
#include "concurrent/tests.h"

#include <pthread.h>
#include <string.h>

typedef struct hold {
    io_spy spy;
    slru_config config;
    test_log test;
    spy_operation operation;
    void (*work)(slru_client *client);
    pthread_t thread;
    gate reached;
    gate resume;
} hold;

static _Thread_local bool hold_next_call;

static int hold_call(void *context, const spy_call *call)
{
    const hold *self = context;
    if (hold_next_call && call->operation == self->operation &&
        strcmp(call->name, "journal") != 0 && !strstr(call->name, ".receipts")) {
        hold_next_call = false;
        gate_open(&self->reached);
        gate_wait(&self->resume);
    }
    return 0;
}

static void *run_held(void *argument)
{
    const hold *self = argument;
    slru_client *client = open_client(self->test.log);
    hold_next_call = true;
    self->work(client);
    slru_client_close(client);
    return NULL;
}

/* A log with one bank of 8 buffers, and 32 pages that are all in their file. */
static void open_hold(hold *self, int format, uint32_t timeout_ms)
{
    *self =
        (hold){.config = small_config(format), .reached = gate_create(), .resume = gate_create()};
    spy_init(&self->spy);
    self->spy.intercept = hold_call;
    self->spy.context = self;
    self->config.io = &self->spy.io;
    self->config.buffers = 8;
    self->config.banks = 1;
    self->config.timeout_ms = timeout_ms;
    self->test = test_log_open(&self->config);
    mark_pages(self->test.client, 0, SEGMENT_PAGES);
    must_checkpoint(self->test.client);
}

/* Returns once `work`, in a new thread, is inside its first call of that kind on a segment. */
static void begin_hold(hold *self, spy_operation operation, void (*work)(slru_client *))
{
    self->operation = operation;
    self->work = work;
    expect_equal(pthread_create(&self->thread, NULL, run_held, self), 0);
    gate_wait(&self->reached);
}

static void end_hold(hold *self)
{
    gate_open(&self->resume);
    expect_equal(pthread_join(self->thread, NULL), 0);
}

static void commit_on_page_1(slru_client *client)
{
    must_commit(client, mark_of(1) + 3);
}

static void checkpoint(slru_client *client)
{
    must_checkpoint(client);
}

/* The slow write is of a new page: old ones take turns, since they go through the journal. */
START_TEST(a_slow_call_stalls_nobody_else)
{
    static const spy_operation operations[] = {SPY_READ, SPY_WRITE, SPY_SYNC};
    hold self;
    open_hold(&self, SLRU_FORMAT_NATIVE, 60000);
    slru_client *client = self.test.client;
    must_commit(client, mark_of(31) + 3);
    mark_pages(client, 32, 34);
    begin_hold(&self, operations[_i], _i == 0 ? commit_on_page_1 : checkpoint);
    must_commit(client, mark_of(31) + 4);
    must_commit(client, mark_of(1) + 4);
    mark_pages(client, 0, 50);
    expect_marks(client, 0, 50);
    end_hold(&self);

    test_log_reopen(&self.test, &self.config);
    expect_status(self.test.client, mark_of(31) + 4, SLRU_COMMITTED);
    expect_status(self.test.client, mark_of(1) + 4, SLRU_COMMITTED);
    expect_status(self.test.client, mark_of(1) + 3, _i == 0 ? SLRU_COMMITTED : SLRU_IN_PROGRESS);
    test_log_close(self.test);
}
END_TEST

START_TEST(two_writers_that_create_one_segment_both_keep_their_page)
{
    hold self;
    open_hold(&self, _i % FORMATS, 60000);
    mark_pages(self.test.client, 32, 34);
    begin_hold(&self, _i < FORMATS ? SPY_OPEN : SPY_WRITE, checkpoint);
    mark_pages(self.test.client, 34, 60);
    expect(file_exists(segment_path(&self.config, 1)));
    end_hold(&self);
    test_log_reopen(&self.test, &self.config);
    expect_marks(self.test.client, 0, 60);
    test_log_close(self.test);
}
END_TEST

START_TEST(a_wait_behind_a_slow_checkpoint_ends_and_can_be_repeated)
{
    hold self;
    open_hold(&self, SLRU_FORMAT_NATIVE, 20);
    slru_client *client = self.test.client;
    mark_pages(client, 32, 33);
    begin_hold(&self, SPY_WRITE, checkpoint);
    expect(slot_of(self.test.log, 32).state & SLRU_SLOT_WRITING);
    expect_call(client, slru_checkpoint(client), SLRU_EBUSY);
    expect_call(client, slru_clog_truncate(client, 1000), SLRU_EBUSY);
    end_hold(&self);
    must_checkpoint(client);
    expect_ok(client, slru_clog_truncate(client, 1000));
    test_log_close(self.test);
}
END_TEST

static void *begin_and_exit(void *log)
{
    slru_client *client = open_client(log);
    expect_ok(client, slru_clog_begin_commit(client, 7));
    return client;
}

START_TEST(the_client_of_a_thread_that_ended_is_reaped)
{
    const slru_config config = log_config();
    const test_log test = test_log_open(&config);
    must_extend(test.client, 7);
    pthread_t thread;
    void *abandoned;
    expect_equal(pthread_create(&thread, NULL, begin_and_exit, test.log), 0);
    expect_equal(pthread_join(thread, &abandoned), 0);
    expect_call(test.client, slru_checkpoint(test.client), SLRU_EINDOUBT);
    must_abort(test.client, 7);

    /* Freeing it must not disturb the record's next user. */
    slru_client *successor = open_client(test.log);
    slru_client_close(abandoned);
    expect_equal(stats_of(test.log).clients, 2);
    expect_equal(stats_of(test.log).in_doubt, 0);
    must_checkpoint(successor);
    slru_client_close(successor);
    test_log_close(test);
}
END_TEST

static void *outlive_log(void *argument)
{
    const hold *self = argument;
    slru_client *client = open_client(self->test.log);
    expect_marks(client, 31, 32);
    gate_open(&self->reached);
    gate_wait(&self->resume);
    expect_status(client, mark_of(31), SLRU_EINVAL);

    slru_client_close(client);
    return NULL;
}

START_TEST(a_log_can_be_closed_before_the_client_of_another_thread)
{
    hold self;
    open_hold(&self, SLRU_FORMAT_NATIVE, 60000);
    expect_equal(pthread_create(&self.thread, NULL, outlive_log, &self), 0);
    gate_wait(&self.reached);
    test_log_close(self.test);
    end_hold(&self);
}
END_TEST

static void make_page_1_hot(slru_client *client)
{
    for (int i = 0; i < 100; i++)
        expect_status(client, mark_of(1), SLRU_COMMITTED);
}

/* A whole page is read through a file of its own, so at its closing the copy has been taken. */
START_TEST(a_page_that_changed_while_it_was_read_is_not_cached)
{
    hold self;
    open_hold(&self, SLRU_FORMAT_NATIVE, 60000);
    slru_client *client = self.test.client;
    begin_hold(&self, SPY_CLOSE, _i ? make_page_1_hot : commit_on_page_1);
    must_commit(client, mark_of(1) + 4);
    mark_pages(client, 32, 50);
    must_checkpoint(client);
    expect_equal(slot_of(self.test.log, 1).state, 0);
    end_hold(&self);
    expect(slot_of(self.test.log, 1).state & SLRU_SLOT_USED);
    expect_status(client, mark_of(1) + 4, SLRU_COMMITTED);
    test_log_close(self.test);
}
END_TEST

static void expect_page_1_truncated(slru_client *client)
{
    expect_status(client, mark_of(1), SLRU_ETRUNCATED);
}

START_TEST(a_lookup_whose_file_is_truncated_away_says_so)
{
    hold self;
    open_hold(&self, _i, 60000);
    begin_hold(&self, SPY_OPEN, expect_page_1_truncated);
    expect_ok(self.test.client, slru_clog_truncate(self.test.client, SEGMENT_XIDS));
    end_hold(&self);
    test_log_close(self.test);
}
END_TEST

void add_stall_tests(Suite *suite)
{
    add_loop_test(suite, a_slow_call_stalls_nobody_else, 3);
    add_loop_test(suite, two_writers_that_create_one_segment_both_keep_their_page, 2 * FORMATS);
    add_test(suite, a_wait_behind_a_slow_checkpoint_ends_and_can_be_repeated);
    tcase_set_tags(add_test(suite, the_client_of_a_thread_that_ended_is_reaped), "deaths");
    add_test(suite, a_log_can_be_closed_before_the_client_of_another_thread);
    add_loop_test(suite, a_page_that_changed_while_it_was_read_is_not_cached, 2);
    add_loop_test(suite, a_lookup_whose_file_is_truncated_away_says_so, FORMATS);
}
