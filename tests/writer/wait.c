/* The wait set, on whichever back end was configured, and the doorbell that wakes the writer. */
#include "writer/tests.h"

#include "os/clock.h"
#include "os/doorbell.h"
#include "os/wait.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/time.h>
#include <unistd.h>

enum {
    LONG_WAIT_MS = 60000
};

static gate gates[SLRU_WAIT_MEMBERS_MAX];

static slru_wait_set open_set(void)
{
    int descriptors[SLRU_WAIT_MEMBERS_MAX];
    for (size_t i = 0; i < COUNT_OF(gates); i++) {
        gates[i] = gate_create();
        descriptors[i] = gates[i].descriptors[0];
    }
    slru_wait_set set;
    expect_equal(slru_wait_open(&set, descriptors, SLRU_WAIT_MEMBERS_MAX), 0);
    return set;
}

START_TEST(each_ready_member_is_reported_until_it_is_read)
{
    slru_wait_set set = open_set();
    for (int mask = 0; mask < 1 << SLRU_WAIT_MEMBERS_MAX; mask++) {
        for (size_t i = 0; i < COUNT_OF(gates); i++) {
            if (mask >> i & 1)
                gate_open(&gates[i]);
        }
        expect_equal(slru_wait(&set, 0), mask);
        expect_equal(slru_wait(&set, 0), mask);
        for (size_t i = 0; i < COUNT_OF(gates); i++) {
            if (mask >> i & 1)
                gate_wait(&gates[i]);
        }
    }
    slru_wait_close(&set);
}
END_TEST

START_TEST(a_hang_up_is_ready_even_if_it_came_first)
{
    slru_wait_set set = open_set();
    expect_system(close(gates[2].descriptors[1]));
    expect_equal(slru_wait(&set, LONG_WAIT_MS), 1 << 2);
    expect_equal(slru_wait(&set, LONG_WAIT_MS), 1 << 2);
    slru_wait_close(&set);
    expect_equal(slru_wait_open(&set, gates[2].descriptors, 1), 0);
    expect_equal(slru_wait(&set, LONG_WAIT_MS), 1);
    slru_wait_close(&set);
}
END_TEST

static void ignore_signal(int signal_number)
{
    (void)signal_number;
}

START_TEST(a_wait_ends_at_its_timeout_or_at_a_signal)
{
    slru_wait_set set = open_set();
    const uint64_t start_ns = slru_monotonic_ns();
    expect_equal(slru_wait(&set, 30), 0);
    expect_at_least(slru_monotonic_ns() - start_ns, 30 * SLRU_NS_PER_MS);

    /* Longer than the test is allowed, and the timer repeats in case the first signal is early. */
    const struct sigaction action = {.sa_handler = ignore_signal};
    expect_system(sigaction(SIGALRM, &action, NULL));
    expect_system(setitimer(ITIMER_REAL, &(struct itimerval){{0, 5000}, {0, 5000}}, NULL));
    expect_equal(slru_wait(&set, 100 * LONG_WAIT_MS), 0);
    expect_system(setitimer(ITIMER_REAL, &(struct itimerval){{0, 0}, {0, 0}}, NULL));
    slru_wait_close(&set);
}
END_TEST

START_TEST(a_set_is_close_on_exec_and_leaves_its_members_open)
{
    slru_wait_set set = open_set();
    const int queue = set.queue;
    expect(queue < 0 || fcntl(queue, F_GETFD) == FD_CLOEXEC);
    slru_wait_close(&set);
    expect_equal(fcntl(queue, F_GETFD), -1);
    for (size_t i = 0; i < COUNT_OF(gates); i++)
        gate_destroy(&gates[i]);
}
END_TEST

START_TEST(what_cannot_be_waited_on_is_refused)
{
    slru_wait_set set;
    const int descriptors[SLRU_WAIT_MEMBERS_MAX + 1] = {
        expect_system(open(scratch_path("file"), O_RDWR | O_CREAT, 0600))};
    const unsigned before = open_descriptors();
    expect_equal(slru_wait_open(&set, descriptors, 1), -EPERM);
    expect_equal(slru_wait_open(&set, descriptors, COUNT_OF(descriptors)), -EINVAL);
    expect_system(close(descriptors[0]));
    expect_equal(slru_wait_open(&set, descriptors, 1), -EBADF);
    expect_equal(open_descriptors(), before - 1);
}
END_TEST

static void ring(void *number)
{
    slru_doorbell_ring(*(uint64_t *)number);
}

START_TEST(another_process_can_ring_a_doorbell)
{
    /* Not from the seed, which two runs at once may share. */
    uint64_t number = slru_unix_ns() ^ (uint64_t)getpid() << 40;
    const int bell = expect_system(slru_doorbell_open(number));
    expect_equal(slru_doorbell_open(number), -EADDRINUSE);
    expect_equal(fcntl(bell, F_GETFD), FD_CLOEXEC);
    slru_wait_set set;
    expect_equal(slru_wait_open(&set, &bell, 1), 0);
    const pid_t child = child_start(ring, &number);
    expect_equal(slru_wait(&set, LONG_WAIT_MS), 1);
    child_finish(child);
    ring(&number);
    slru_doorbell_drain(bell);
    expect_equal(slru_wait(&set, 0), 0);

    /* More than its queue holds: ringing must not block. */
    for (int i = 0; i < 1000; i++)
        ring(&number);
    slru_wait_close(&set);
    expect_system(close(bell));
}
END_TEST

void add_wait_tests(Suite *suite)
{
    add_test(suite, each_ready_member_is_reported_until_it_is_read);
    add_test(suite, a_hang_up_is_ready_even_if_it_came_first);
    add_test(suite, a_wait_ends_at_its_timeout_or_at_a_signal);
    add_test(suite, a_set_is_close_on_exec_and_leaves_its_members_open);
    add_test(suite, what_cannot_be_waited_on_is_refused);
    add_test(suite, another_process_can_ring_a_doorbell);
}
