/*
 * Whether a data directory's PostgreSQL server is gone. That the process in postmaster.pid does not
 * exist here proves nothing: it may be in another container, or have left backends behind.
 */
#ifndef TOOLS_CLUSTER_SERVER_H
#define TOOLS_CLUSTER_SERVER_H

#include <stdbool.h>

/* Whether one is seen to be running. */
bool server_is_running(const char *data_directory);

/*
 * Fails if a server is seen to be running. If it can be shown neither to run nor to be gone, that
 * is a failure when `will_write` is set and a warning otherwise. Reports a failure.
 */
bool server_check_gone(const char *data_directory, bool will_write);

#endif
