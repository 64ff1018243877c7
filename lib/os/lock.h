/*
 * Locks in shared memory that outlive their holder.
 *
 * Whoever takes a lock from a dead holder is told, and repairs what it guards. If the repairer dies
 * too, the next taker is told again, so a repair must be repeatable.
 *
 * The library has no condition variables, because one that a killed process was waiting on can hang
 * whoever signals it.
 */
#ifndef SLRU_OS_LOCK_H
#define SLRU_OS_LOCK_H

#include <pthread.h>
#include <stdatomic.h>

#include <slru/slru.h>

#include "os/clock.h"

typedef enum slru_grant {
    SLRU_REFUSED,  /* another thread has it */
    SLRU_GRANTED,  /* the caller has it */
    SLRU_INHERITED /* the caller has it, and its last holder died */
} slru_grant;

/* For long holds: waiters sleep. */
typedef struct slru_lock {
    pthread_mutex_t mutex;
} slru_lock;

/* Returns 0 or an errno. */
int slru_lock_init(slru_lock *lock);
slru_grant slru_lock_try(slru_lock *lock);
slru_grant slru_lock_take(slru_lock *lock, uint32_t timeout_ms);
void slru_lock_release(slru_lock *lock);

/* Around a fork: the child must not think that it holds what the forking thread holds. */
void slru_locks_before_fork(void);
void slru_locks_after_fork_in_child(void);

/* For short holds: waiters follow a policy. It starts zeroed, and with its lock initialised. */
typedef struct slru_adaptive_lock {
    slru_lock robust;
    _Atomic uint32_t held; /* a hint, so that spinners only read; a dead holder leaves it set */
    _Atomic uint32_t extra_polls; /* learned; racing updates are harmless */
    _Atomic uint64_t waits;       /* guard: the lock, for writing */
    _Atomic uint64_t wait_ns;     /* guard: the lock, for writing */
} slru_adaptive_lock;

slru_grant slru_adaptive_lock_try(slru_adaptive_lock *lock);
slru_grant slru_adaptive_lock_take(slru_adaptive_lock *lock, slru_lock_policy policy,
                                   uint32_t timeout_ms);
void slru_adaptive_lock_release(slru_adaptive_lock *lock);

/* These two are for SLRU_ASSERT, and are defined only in a build with assertions. */
bool slru_lock_is_mine(const slru_lock *lock);

/* False while the thread holds an adaptive lock, under which it may not wait, lock or do I/O. */
bool slru_thread_may_wait(void);

#endif
