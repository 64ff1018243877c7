/* Robust process-shared mutexes, and the three ways of waiting for one. */
#include "os/lock.h"

#include <errno.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* ThreadSanitizer knows pthread_mutex_timedlock, and not always its monotonic sibling. */
#if defined(__SANITIZE_THREAD__)
#undef HAVE_PTHREAD_MUTEX_CLOCKLOCK
#elif defined(__has_feature)
#if __has_feature(thread_sanitizer)
#undef HAVE_PTHREAD_MUTEX_CLOCKLOCK
#endif
#endif

enum {
    /*
     * An unlock wakes one waiter. If that one is killed before it takes the mutex, the others may
     * never be woken, so each wakes by itself this often and tries again.
     */
    SLEEP_SLICE_MS = 100,
    EAGER_POLLS = 256, /* between looks at the clock */
    PAUSES_BETWEEN_POLLS = 32,
    EXTRA_POLLS_MAX = 8
};

#ifdef SLRU_ASSERTIONS

enum {
    HELD_MAX = 2048 /* as many as the kernel releases when a thread dies */
};

/* What this thread holds, so that assertions can check the contracts in the headers. */
static _Thread_local const slru_lock *held_locks[HELD_MAX];
static _Thread_local uint32_t held_count;
static _Thread_local const slru_adaptive_lock *held_adaptive_lock;

static uint32_t position_held(const slru_lock *lock)
{
    uint32_t position = 0;

    while (position < held_count && held_locks[position] != lock)
        position++;
    return position;
}

bool slru_lock_is_mine(const slru_lock *lock)
{
    return position_held(lock) < held_count;
}

bool slru_thread_may_wait(void)
{
    return held_adaptive_lock == NULL;
}

static void note_taken(const slru_lock *lock)
{
    SLRU_ASSERT(held_count < HELD_MAX);
    held_locks[held_count++] = lock;
}

static void note_released(const slru_lock *lock)
{
    const uint32_t position = position_held(lock);

    SLRU_ASSERT(position < held_count);
    held_locks[position] = held_locks[--held_count];
}

#define IF_ASSERTIONS(statement) statement
#else
#define IF_ASSERTIONS(statement) ((void)0)
#endif

int slru_lock_init(slru_lock *lock)
{
    pthread_mutexattr_t attributes;
    int result = pthread_mutexattr_init(&attributes);

    if (result != 0)
        return result;
    result = pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    if (result == 0)
        result = pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    if (result == 0)
        result = pthread_mutex_init(&lock->mutex, &attributes);
    (void)pthread_mutexattr_destroy(&attributes);
    return result;
}

/*
 * A mutex that is unlocked before it is marked consistent becomes unusable for good, so it is
 * marked at once. That is safe although the repair is still to come: if we die during the repair,
 * we die holding the mutex, and the next taker is told in turn.
 */
static slru_grant grant_of(slru_lock *lock, int result)
{
    if (result != 0 && result != EOWNERDEAD)
        return SLRU_REFUSED;
    IF_ASSERTIONS(note_taken(lock));
    if (result == 0)
        return SLRU_GRANTED;
    (void)pthread_mutex_consistent(&lock->mutex);
    return SLRU_INHERITED;
}

slru_grant slru_lock_try(slru_lock *lock)
{
    return grant_of(lock, pthread_mutex_trylock(&lock->mutex));
}

static struct timespec to_timespec(uint64_t ns)
{
    return (struct timespec){.tv_sec = (time_t)(ns / SLRU_NS_PER_SECOND),
                             .tv_nsec = (long)(ns % SLRU_NS_PER_SECOND)};
}

static int lock_within(slru_lock *lock, uint64_t wait_ns)
{
#ifdef HAVE_PTHREAD_MUTEX_CLOCKLOCK
    const struct timespec end = to_timespec(slru_monotonic_ns() + wait_ns);

    return pthread_mutex_clocklock(&lock->mutex, CLOCK_MONOTONIC, &end);
#else
    const struct timespec end = to_timespec(slru_unix_ns() + wait_ns);

    return pthread_mutex_timedlock(&lock->mutex, &end);
#endif
}

static slru_grant sleep_for(slru_lock *lock, uint32_t timeout_ms)
{
    slru_deadline deadline = {.timeout_ms = timeout_ms};

    for (;;) {
        const uint64_t left_ns = slru_deadline_left_ns(&deadline);
        const int result = lock_within(lock, slru_min(left_ns, SLEEP_SLICE_MS * SLRU_NS_PER_MS));

        if (result != ETIMEDOUT || left_ns == 0)
            return grant_of(lock, result);
    }
}

slru_grant slru_lock_take(slru_lock *lock, uint32_t timeout_ms)
{
    SLRU_ASSERT(slru_thread_may_wait());

    const slru_grant grant = slru_lock_try(lock);

    return grant != SLRU_REFUSED ? grant : sleep_for(lock, timeout_ms);
}

void slru_lock_release(slru_lock *lock)
{
    IF_ASSERTIONS(note_released(lock));
    (void)pthread_mutex_unlock(&lock->mutex);
}

/*
 * The kernel finds a dead thread's robust mutexes through a list that runs through the mutexes
 * themselves, in shared memory. musl leaves a forked child with the parent's list, so the child's
 * first lock would rewrite the links of mutexes that the parent holds. So we ask the kernel for the
 * list's head before the fork, and empty the list in the child by pointing the head at itself.
 */
static _Thread_local void **robust_list_head;

void slru_locks_before_fork(void)
{
#ifndef __GLIBC__
    size_t head_bytes;

    if (syscall(SYS_get_robust_list, 0, &robust_list_head, &head_bytes) != 0)
        robust_list_head = NULL;
#endif
}

void slru_locks_after_fork_in_child(void)
{
    IF_ASSERTIONS(held_count = 0);
    if (robust_list_head != NULL)
        *robust_list_head = robust_list_head;
}

/* Every relaxed access below is to a hint or a statistic; the mutex does all the ordering. */

static void relax_processor(void)
{
#if defined(__x86_64__) || defined(__i386__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

static void note_held(slru_adaptive_lock *lock)
{
    IF_ASSERTIONS(held_adaptive_lock = lock);
    atomic_store_explicit(&lock->held, 1, memory_order_relaxed);
}

slru_grant slru_adaptive_lock_try(slru_adaptive_lock *lock)
{
    SLRU_ASSERT(slru_thread_may_wait());

    const slru_grant grant = slru_lock_try(&lock->robust);

    if (grant != SLRU_REFUSED)
        note_held(lock);
    return grant;
}

/*
 * Looks at the `held` hint `polls` times, `pauses` apart. A holder that died leaves the hint set,
 * so the last step is to try the mutex whatever the hint says.
 */
static slru_grant spin(slru_adaptive_lock *lock, uint32_t polls, uint32_t pauses)
{
    for (uint32_t poll = 0; poll < polls; poll++) {
        for (uint32_t i = 0; i < pauses; i++)
            relax_processor();
        if (atomic_load_explicit(&lock->held, memory_order_relaxed) == 0) {
            const slru_grant grant = slru_lock_try(&lock->robust);

            if (grant != SLRU_REFUSED)
                return grant;
        }
    }
    return slru_lock_try(&lock->robust);
}

static slru_grant spin_for(slru_adaptive_lock *lock, uint32_t timeout_ms)
{
    slru_deadline deadline = {.timeout_ms = timeout_ms};
    slru_grant grant = spin(lock, EAGER_POLLS, 1);

    while (grant == SLRU_REFUSED && slru_deadline_left_ns(&deadline) > 0)
        grant = spin(lock, EAGER_POLLS, 1);
    return grant;
}

/*
 * A spin that wins the lock lengthens the next one, and a spin that loses halves it. The polls are
 * far apart because each takes the cache line from the holder: polling eagerly halved throughput.
 */
static slru_grant spin_then_sleep(slru_adaptive_lock *lock, uint32_t timeout_ms)
{
    const uint32_t extra = atomic_load_explicit(&lock->extra_polls, memory_order_relaxed);
    const slru_grant grant = spin(lock, 1 + extra, PAUSES_BETWEEN_POLLS);
    const uint32_t learned =
        grant == SLRU_REFUSED ? extra / 2 : (uint32_t)slru_min(extra + 1, EXTRA_POLLS_MAX);

    if (learned != extra)
        atomic_store_explicit(&lock->extra_polls, learned, memory_order_relaxed);
    return grant != SLRU_REFUSED ? grant : sleep_for(&lock->robust, timeout_ms);
}

static slru_grant wait_by_policy(slru_adaptive_lock *lock, slru_lock_policy policy,
                                 uint32_t timeout_ms)
{
    if (policy == SLRU_LOCK_SLEEP)
        return sleep_for(&lock->robust, timeout_ms);
    if (policy == SLRU_LOCK_SPIN)
        return spin_for(lock, timeout_ms);
    return spin_then_sleep(lock, timeout_ms);
}

slru_grant slru_adaptive_lock_take(slru_adaptive_lock *lock, slru_lock_policy policy,
                                   uint32_t timeout_ms)
{
    slru_grant grant = slru_adaptive_lock_try(lock);

    if (grant != SLRU_REFUSED)
        return grant;

    const uint64_t start_ns = slru_monotonic_ns();

    grant = wait_by_policy(lock, policy, timeout_ms);
    if (grant != SLRU_REFUSED) {
        note_held(lock);
        slru_count(&lock->waits, 1);
        slru_count(&lock->wait_ns, slru_monotonic_ns() - start_ns);
    }
    return grant;
}

void slru_adaptive_lock_release(slru_adaptive_lock *lock)
{
    IF_ASSERTIONS(held_adaptive_lock = NULL);
    atomic_store_explicit(&lock->held, 0, memory_order_relaxed);
    slru_lock_release(&lock->robust);
}
