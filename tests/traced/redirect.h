/*
 * Comes first in every traced source. The compiler reports no access that the C library makes, so
 * these functions go to trace.c as well.
 */
#ifndef TESTS_TRACED_REDIRECT_H
#define TESTS_TRACED_REDIRECT_H

#define aligned_alloc trace_aligned_alloc
#define calloc trace_calloc
#define free trace_free
#define malloc trace_malloc
#define realloc trace_realloc
#define strdup trace_strdup

#define memcpy trace_memmove
#define memmove trace_memmove
#define memset trace_memset

#define pthread_mutex_clocklock trace_mutex_clocklock
#define pthread_mutex_lock trace_mutex_lock
#define pthread_mutex_timedlock trace_mutex_timedlock
#define pthread_mutex_trylock trace_mutex_trylock
#define pthread_mutex_unlock trace_mutex_unlock

#define nanosleep trace_nanosleep
#define sched_yield trace_sched_yield

#endif
