/* The writer as a thread and as a blocking call: starting, stopping, and being the only one. */
#include "writer/tests.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

typedef struct setting {
    io_spy spy;
    gate wrote; /* opened by each write of a page that the test's own thread did not make */
    test_log test;
    slru_config config;
    bool expect_signals_blocked;
    gate stop;
} setting;

static _Thread_local bool is_test_thread;

static int announce_write(void *context, const spy_call *call)
{
    const setting *self = context;
    if (call->operation != SPY_WRITE || is_test_thread)
        return 0;
    sigset_t blocked;
    expect_equal(pthread_sigmask(SIG_BLOCK, NULL, &blocked), 0);
    for (int number = SIGHUP; self->expect_signals_blocked && number <= SIGQUIT; number++)
        expect(sigismember(&blocked, number) && sigismember(&blocked, SIGTERM));
    gate_open(&self->wrote);
    return 0;
}

static void open_setting(setting *self)
{
    is_test_thread = true;
    *self = (setting){.wrote = gate_create(), .config = log_config(), .stop = gate_create()};
    spy_init(&self->spy);
    self->spy.intercept = announce_write;
    self->spy.context = self;
    self->config.io = &self->spy.io;
    self->test = test_log_open(&self->config);
}

static void expect_writer_to_work(const setting *self)
{
    mark_pages(self->test.client, 0, 32);
    gate_wait(&self->wrote);
}

static void expect_no_second_writer(void *log)
{
    slru_writer *writer = log;
    const gate stop = gate_create();
    expect_result(slru_writer_start(log), SLRU_EBUSY, NULL);
    expect_result(slru_writer_run(log, stop.descriptors[0]), SLRU_EBUSY, NULL);
    expect_result(slru_writer_open(log, &writer), SLRU_EBUSY, NULL);
    expect(writer == NULL);
    gate_destroy(&stop);
}

static void stop_and_close_in_child(void *log)
{
    slru_writer *writer;
    expect_result(slru_writer_open(log, &writer), SLRU_EBUSY, NULL);
    expect_result(slru_writer_stop(log), SLRU_OK, NULL);
    close_log(log);
}

START_TEST(a_thread_runs_from_start_until_stop_or_close)
{
    const unsigned threads = directory_entries("/proc/self/task");
    const unsigned descriptors = open_descriptors();
    setting self;
    open_setting(&self);
    self.expect_signals_blocked = true;
    slru_log *log = self.test.log;
    expect_equal(directory_entries("/proc/self/task"), threads);
    for (int round = 0; round < 3; round++) {
        expect_result(slru_writer_stop(log), SLRU_OK, NULL);
        expect_equal(stats_of(log).state & SLRU_STATE_WRITER, 0);
        expect_result(slru_writer_start(log), SLRU_OK, NULL);
        expect(stats_of(log).state & SLRU_STATE_WRITER);
    }
    sigset_t blocked;
    expect_equal(pthread_sigmask(SIG_BLOCK, NULL, &blocked), 0);
    expect(!sigismember(&blocked, SIGTERM));

    expect_no_second_writer(log);
    child_run(stop_and_close_in_child, log);
    expect_writer_to_work(&self);
    test_log_close(self.test);
    gate_destroy(&self.wrote);
    gate_destroy(&self.stop);
    expect_equal(open_descriptors(), descriptors);
}
END_TEST

static void run_until_stopped(void *argument)
{
    const setting *self = argument;
    is_test_thread = false;
    expect_system(close(self->stop.descriptors[1]));
    expect_result(slru_writer_run(self->test.log, self->stop.descriptors[0]), SLRU_OK, NULL);
    close_log(self->test.log);
}

static void wait_to_be_killed(void *argument)
{
    (void)argument;
    for (;;)
        pause();
}

START_TEST(a_writer_process_leaves_when_its_owner_dies)
{
    const bool dies_first = _i;
    setting self;
    open_setting(&self);
    const pid_t owner = child_start(wait_to_be_killed, NULL);
    if (dies_first)
        child_kill(owner);
    const pid_t writer = child_start(run_until_stopped, &self);
    expect_system(close(self.stop.descriptors[1]));
    if (!dies_first) {
        expect_writer_to_work(&self);
        expect_equal(stats_of(self.test.log).writer_pid, writer);
        child_kill(owner);
    }
    child_finish(writer);
    expect_equal(stats_of(self.test.log).state & SLRU_STATE_WRITER, 0);
    test_log_close(self.test);
}
END_TEST

START_TEST(a_killed_writer_is_replaced_at_once)
{
    setting self;
    open_setting(&self);
    const pid_t writer = child_start(run_until_stopped, &self);
    expect_writer_to_work(&self);
    expect_no_second_writer(self.test.log);
    child_kill(writer);
    expect_result(slru_writer_start(self.test.log), SLRU_OK, NULL);
    expect_equal(stats_of(self.test.log).writer_pid, getpid());
    mark_pages(self.test.client, 32, 70);
    test_log_reopen(&self.test, &self.config);
    expect_marks(self.test.client, 0, 70);
    test_log_close(self.test);
}
END_TEST

START_TEST(an_idle_writer_wakes_at_most_once_a_second)
{
    const slru_config config = log_config();
    slru_log *log = open_log(&config);
    expect_result(slru_writer_start(log), SLRU_OK, NULL);
    const time_t start = time(NULL);
    usleep(200000);
    const uint64_t wakeups = stats_of(log).counters.writer_wakeups;
    expect_at_most(wakeups, 2 + time(NULL) - start);
    close_log(log);
}
END_TEST

START_TEST(a_signal_descriptor_stops_the_call_and_is_not_read)
{
    const slru_config config = log_config();
    slru_log *log = open_log(&config);
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGUSR1);
    expect_equal(pthread_sigmask(SIG_BLOCK, &signals, NULL), 0);
    const int stop = expect_system(signalfd(-1, &signals, SFD_NONBLOCK));
    expect_equal(raise(SIGUSR1), 0);
    expect_result(slru_writer_run(log, stop), SLRU_OK, NULL);
    struct signalfd_siginfo information;
    expect_equal(read(stop, &information, sizeof information), sizeof information);
    close_log(log);
}
END_TEST

START_TEST(a_writer_needs_a_writable_log_and_a_real_descriptor)
{
    slru_config config = log_config();
    config.max_clients = 1;
    slru_log *log = open_log(&config);
    const int file = expect_system(open(scratch_path("log/control"), O_RDONLY));
    expect_result(slru_writer_run(log, file), SLRU_EINVAL, NULL);
    expect_system(close(file));
    expect_result(slru_writer_run(log, file), SLRU_EINVAL, NULL);
    expect_result(slru_writer_run(log, -1), SLRU_EINVAL, NULL);
    expect_result(slru_writer_open(log, NULL), SLRU_EINVAL, NULL);
    expect_result(slru_writer_start(NULL), SLRU_EINVAL, NULL);
    expect_result(slru_writer_stop(NULL), SLRU_EINVAL, NULL);
    expect_result(slru_writer_descriptor(NULL), SLRU_EINVAL, NULL);

    slru_client *client = open_client(log);
    config.flags = SLRU_READ_ONLY;
    slru_log *reader = open_log(&config);
    expect_result(slru_writer_start(reader), SLRU_EREADONLY, NULL);
    close_log(reader);

    /* It does not count against max_clients. */
    expect_result(slru_writer_start(log), SLRU_OK, NULL);
    slru_client_close(client);
    close_log(log);
}
END_TEST

START_TEST(a_process_descriptor_stops_the_call)
{
    const slru_config config = log_config();
    slru_log *log = open_log(&config);
    const pid_t owner = child_start(wait_to_be_killed, NULL);
    const int stop = expect_system(syscall(SYS_pidfd_open, owner, 0));
    expect_system(kill(owner, SIGKILL));
    expect_result(slru_writer_run(log, stop), SLRU_OK, NULL);
    child_expect_signal(owner, SIGKILL);
    close_log(log);
}
END_TEST

START_TEST(the_writer_makes_room_for_a_handle_without_a_wal_hook)
{
    pretend_wal wal = {0};
    slru_config config = small_config(SLRU_FORMAT_NATIVE);
    const test_log hookless = test_log_open(&config);
    use_wal(&config, &wal);
    const test_log engine = test_log_open(&config);
    for (uint64_t page = 0; page < config.buffers; page++) {
        must_extend(engine.client, mark_of(page));
        expect_ok(engine.client, slru_clog_commit(engine.client, mark_of(page), 1 + page));
    }
    expect_call(hookless.client, slru_clog_extend(hookless.client, mark_of(4)), SLRU_EWAL);
    expect_result(slru_writer_start(engine.log), SLRU_OK, NULL);
    mark_pages(hookless.client, 4, 20);
    test_log_close(hookless);
    test_log_close(engine);
}
END_TEST

void add_running_tests(Suite *suite)
{
    add_test(suite, a_thread_runs_from_start_until_stop_or_close);
    add_loop_test(suite, a_writer_process_leaves_when_its_owner_dies, 2);
    tcase_set_tags(add_test(suite, a_killed_writer_is_replaced_at_once), "deaths");
    add_test(suite, an_idle_writer_wakes_at_most_once_a_second);
    add_test(suite, a_signal_descriptor_stops_the_call_and_is_not_read);
    add_test(suite, a_writer_needs_a_writable_log_and_a_real_descriptor);
    add_test(suite, a_process_descriptor_stops_the_call);
    add_test(suite, the_writer_makes_room_for_a_handle_without_a_wal_hook);
}
