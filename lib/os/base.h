/* Compiler hints, assertions, pause points and small helpers that every layer uses. */
#ifndef SLRU_OS_BASE_H
#define SLRU_OS_BASE_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#define SLRU_NAME_BYTES 32 /* room for the name of any file that the library makes */

#define SLRU_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define SLRU_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define SLRU_PRINTF(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

/* A fast path is inlined whole, and its fallback kept out of line so that it needs no frame. */
#define SLRU_FAST_PATH static inline __attribute__((always_inline))
#define SLRU_SLOW_PATH static __attribute__((noinline))

#define SLRU_CACHE_LINE_BYTES 64

/*
 * Assertions are for our own bugs and never for bad input. They exist only in the tests' build with
 * pause points, and in one configured with --enable-assertions. The released library never aborts.
 */
#ifdef SLRU_ASSERTIONS
#include <assert.h>
#define SLRU_ASSERT(condition) assert(condition)
#else
/* The condition is never evaluated, but is still compiled, so that it cannot rot. */
#define SLRU_ASSERT(condition) ((void)sizeof(!(condition)))
#endif

/* A named point at which a test can stop or kill a process, to force a race. */
#ifdef SLRU_PAUSE_POINTS
void slru_pause(const char *point); /* defined by the program that links such a build */
#define SLRU_PAUSE(point) slru_pause(point)
#else
#define SLRU_PAUSE(point) ((void)0)
#endif

/*
 * Many system calls are cancellation points. A thread that was cancelled in one would leave behind
 * whatever it held: a descriptor, the gate, or a sync whose outcome nobody knows. So cancellation
 * is put off around them. This returns the state to give to slru_cancel_restore.
 */
static inline int slru_cancel_defer(void)
{
    int state;

    (void)pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
    return state;
}

static inline void slru_cancel_restore(int state)
{
    (void)pthread_setcancelstate(state, &state);
}

static inline uint64_t slru_min(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t slru_max(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static inline uint64_t slru_divide_up(uint64_t value, uint64_t unit)
{
    return value / unit + (value % unit != 0);
}

/* Orders uint64_t values, for qsort. */
static inline int slru_compare(const void *left, const void *right)
{
    const uint64_t a = *(const uint64_t *)left;
    const uint64_t b = *(const uint64_t *)right;

    return (a > b) - (a < b);
}

static inline void slru_sort(uint64_t *values, size_t count)
{
    if (count > 0)
        qsort(values, count, sizeof *values, slru_compare);
}

/* Adds to a statistic that only one thread changes at a time, without a locked instruction. */
static inline void slru_count(_Atomic uint64_t *statistic, uint64_t amount)
{
    const uint64_t sum = atomic_load_explicit(statistic, memory_order_relaxed) + amount;

    atomic_store_explicit(statistic, sum, memory_order_relaxed);
}

static inline void slru_raise(_Atomic uint64_t *value, uint64_t at_least)
{
    uint64_t seen = atomic_load(value);

    while (seen < at_least && !atomic_compare_exchange_weak(value, &seen, at_least))
        continue;
}

#endif
