/*
 * What the engine needs from the system: errors, shared memory, locks and processes.
 *
 * Any error ends the process. For a worker that is a death like any other, and for the server it is
 * a crash, from which the next start recovers.
 */
#ifndef DEMO_SYSTEM_H
#define DEMO_SYSTEM_H

#include <pthread.h>
#include <stdbool.h>
#include <sys/types.h>

#include <slru/slru.h>

void die(const char *format, ...) __attribute__((noreturn, format(printf, 1, 2)));

/* Each returns the result of a call that succeeded. They differ in where the reason is found. */
int must(const slru_client *client, int result);
int must_code(const char *action, int result);
int must_errno(const char *action, int result);

void write_fully(int file, const void *data, size_t bytes, uint64_t offset);

/* Returns the bytes read, which are fewer than asked only at the end of the file. */
size_t read_fully(int file, void *data, size_t bytes, uint64_t offset);

/* Zeroed memory, shared with the children forked afterwards and gone when they all are. */
void *share_memory(size_t bytes);

/*
 * A lock between processes, which the death of its holder releases. Nothing is repaired then: every
 * change under a lock takes effect with its last store, so there is no halfway state.
 */
void lock_init(pthread_mutex_t *mutex);
void lock(pthread_mutex_t *mutex);
void unlock(pthread_mutex_t *mutex);

/* Like fork, but the child is killed when its parent dies. */
pid_t fork_dependent(void);

void sleep_us(long duration_us);

#endif
