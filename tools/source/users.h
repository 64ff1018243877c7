/*
 * Who else is using a log, and keeping them out: an engine, which shows in its locks on the log's
 * directory, or a PostgreSQL server, which knows nothing of those. The library's own rules decide.
 */
#ifndef TOOLS_SOURCE_USERS_H
#define TOOLS_SOURCE_USERS_H

#include <stdbool.h>

/* Whether a process has the log in that directory open for writing, through this library. */
bool engine_is_writing(const char *directory);

/* Whether a data directory's server is seen to be running. */
bool server_is_running(const char *data_directory);

/*
 * Fails if it is. That the process in postmaster.pid does not exist here proves nothing: it may be
 * in another container, or have left backends behind. A server that can be shown neither to run nor
 * to be gone is a failure when `will_write` is set, and a warning otherwise. Reports a failure.
 */
bool server_check_gone(const char *data_directory, bool will_write);

typedef struct log_lock log_lock;

/*
 * Reports a failure, and returns NULL, if the log in that directory is in use. Otherwise it
 * discards any cache that dead processes left, and engines wait until the lock is released.
 */
log_lock *lock_take(const char *directory);

/* Takes NULL too. */
void lock_release(log_lock *lock);

/* Fails, and reports it, if a server has been started around the directory since it was locked. */
bool lock_check_alone(const log_lock *lock);

#endif
