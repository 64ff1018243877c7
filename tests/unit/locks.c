/* Locks between processes under each policy, and waits that end. */
#include "unit/tests.h"

#include "os/lock.h"

#include <sched.h>
#include <unistd.h>

enum {
    POLICIES = 3,
    SHORT_WAIT_MS = 20,
    LONG_WAIT_MS = 60000,
    INCREMENTS = 20000
};

typedef struct contest {
    slru_adaptive_lock lock;
    slru_lock_policy policy;
    gate taken;
    volatile uint64_t count; /* guard: the lock */
} contest;

static contest *new_contest(int policy)
{
    contest *shared = shared_memory(sizeof *shared);
    expect_equal(slru_lock_init(&shared->lock.robust), 0);
    shared->policy = (slru_lock_policy)policy;
    shared->taken = gate_create();
    return shared;
}

static void increment(void *argument)
{
    contest *shared = argument;
    for (int i = 0; i < INCREMENTS; i++) {
        expect_equal(slru_adaptive_lock_take(&shared->lock, shared->policy, LONG_WAIT_MS),
                     SLRU_GRANTED);
        const uint64_t seen = shared->count;
        if (i % (INCREMENTS / 4) == 0)
            sched_yield();
        shared->count = seen + 1;
        slru_adaptive_lock_release(&shared->lock);
    }
}

START_TEST(an_adaptive_lock_excludes_other_processes)
{
    contest *shared = new_contest(_i);
    pid_t children[4];
    for (size_t i = 0; i < COUNT_OF(children); i++)
        children[i] = child_start(increment, shared);
    for (size_t i = 0; i < COUNT_OF(children); i++)
        child_finish(children[i]);
    expect_equal(shared->count, COUNT_OF(children) * INCREMENTS);
}
END_TEST

static void hold_for_good(void *argument)
{
    contest *shared = argument;
    expect(slru_adaptive_lock_try(&shared->lock) != SLRU_REFUSED);
    gate_open(&shared->taken);
    for (;;)
        pause();
}

START_TEST(a_live_holder_outlasts_a_wait_and_a_dead_one_is_reported)
{
    contest *shared = new_contest(_i);
    /* The second holder inherits the lock, and dies in its turn. */
    for (int holders = 0; holders < 2; holders++) {
        const pid_t holder = child_start(hold_for_good, shared);
        gate_wait(&shared->taken);
        const uint64_t start_ns = slru_monotonic_ns();
        expect_equal(slru_adaptive_lock_try(&shared->lock), SLRU_REFUSED);
        expect_equal(slru_adaptive_lock_take(&shared->lock, shared->policy, SHORT_WAIT_MS),
                     SLRU_REFUSED);
        expect_equal(slru_lock_take(&shared->lock.robust, SHORT_WAIT_MS), SLRU_REFUSED);
        expect_at_least(slru_monotonic_ns() - start_ns, 2 * SHORT_WAIT_MS * SLRU_NS_PER_MS);
        child_kill(holder);
    }
    expect_equal(slru_adaptive_lock_take(&shared->lock, shared->policy, LONG_WAIT_MS),
                 SLRU_INHERITED);
    slru_adaptive_lock_release(&shared->lock);
    expect_equal(slru_adaptive_lock_try(&shared->lock), SLRU_GRANTED);
    slru_adaptive_lock_release(&shared->lock);
}
END_TEST

static void hold_briefly_and_die(void *argument)
{
    contest *shared = argument;
    expect_equal(slru_adaptive_lock_try(&shared->lock), SLRU_GRANTED);
    gate_open(&shared->taken);
    usleep(SHORT_WAIT_MS * 1000);
}

START_TEST(a_waiter_inherits_from_a_holder_that_dies_and_is_counted)
{
    contest *shared = new_contest(_i);
    /* On a loaded machine the holder may be gone before the wait begins. */
    for (int tries = 0; tries < 100 && shared->lock.waits == 0; tries++) {
        expect_equal(shared->lock.wait_ns, 0);
        shared->lock.extra_polls = 100;
        const pid_t holder = child_start(hold_briefly_and_die, shared);
        gate_wait(&shared->taken);
        expect_equal(slru_adaptive_lock_take(&shared->lock, shared->policy, LONG_WAIT_MS),
                     SLRU_INHERITED);
        slru_adaptive_lock_release(&shared->lock);
        child_finish(holder);
    }
    expect_equal(shared->lock.waits, 1);
    expect_at_least(shared->lock.wait_ns, 1);
    expect_equal(shared->lock.extra_polls != 100, shared->policy == SLRU_LOCK_ADAPTIVE);
}
END_TEST

START_TEST(polling_ends_at_its_deadline_without_spinning)
{
    slru_deadline deadline = {.timeout_ms = SHORT_WAIT_MS};
    const uint64_t start_ns = slru_monotonic_ns();
    unsigned naps = 0;
    while (slru_deadline_nap(&deadline))
        naps++;
    expect_at_least(slru_monotonic_ns() - start_ns, SHORT_WAIT_MS * SLRU_NS_PER_MS);
    expect_equal(slru_deadline_left_ns(&deadline), 0);
    expect_at_most(naps, 500);
}
END_TEST

void add_lock_tests(Suite *suite)
{
    add_loop_test(suite, an_adaptive_lock_excludes_other_processes, POLICIES);
    tcase_set_tags(
        add_loop_test(suite, a_live_holder_outlasts_a_wait_and_a_dead_one_is_reported, POLICIES),
        "deaths");
    tcase_set_tags(
        add_loop_test(suite, a_waiter_inherits_from_a_holder_that_dies_and_is_counted, POLICIES),
        "deaths");
    add_test(suite, polling_ends_at_its_deadline_without_spinning);
}
