/*
 * Whether a data directory's PostgreSQL server is running. The process number in postmaster.pid
 * proves nothing on its own: it may be another container's, be in use by another program by now, or
 * be gone while the server's other processes go on writing.
 */
#ifndef SLRU_STORE_SERVER_H
#define SLRU_STORE_SERVER_H

#include "os/directory.h"

typedef enum slru_server_state {
    SLRU_SERVER_GONE,
    SLRU_SERVER_RUNNING,
    SLRU_SERVER_POSSIBLE, /* the process that it names exists, or its lock file is unreadable */
    SLRU_SERVER_UNSEEN    /* it has left a lock file, and nothing else of it shows from here */
} slru_server_state;

/*
 * Looks for the server of the data directory at `path`, which is relative to the descriptor `at`.
 * Unless it is gone, `finding` gets SLRU_EBUSY, the evidence and what to do, calling it `label`.
 */
slru_server_state slru_server_find(int at, const char *path, const char *label,
                                   slru_error *finding);

/*
 * Fails with SLRU_EBUSY if a log's directory is inside a data directory whose server is not surely
 * gone. With `may_be_it`, the server that is this very process does not count.
 */
int slru_server_check_gone(const slru_directory *directory, bool may_be_it, slru_error *error);

#endif
