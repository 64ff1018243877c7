/*
 * What this process has open, and how each thing ends. A client ends when it is closed, its thread
 * ends, its log is closed, or the process forks. These happen under the process lock, so they may
 * come in any order and from any thread. Whichever comes first gives up the client's record.
 */
#ifndef SLRU_HANDLE_PROCESS_H
#define SLRU_HANDLE_PROCESS_H

#include "cache/client.h"

/* The process lock is held briefly, and over every fork. Its holder cannot be cancelled. */
void slru_process_lock(void);
void slru_process_unlock(void);

/* The rest take that lock, unless they say otherwise. */

/* Lists a handle that is about to be opened. Fails with SLRU_ENOMEM. */
int slru_process_add_log(slru_log *log, slru_error *error);

/* Also closes its presence. It is harmless if the handle was never added. */
void slru_process_remove_log(slru_log *log);

/* Frees a handle that has no clients, and leaves its region and files as they are. */
void slru_log_free(slru_log *log);

/* Whether a handle of this process has joined that region. */
bool slru_process_uses_region(uint64_t region_id);

/* Closes the files that handles keep open for lookups. Returns whether there were any. */
bool slru_process_shed_files(void);

/* Arranges for the calling thread's clients to end with it. Fails with SLRU_ENOMEM. */
int slru_process_bind_thread(slru_error *error);

/* Lists a client that has just taken a record, and lets it use the fast paths. */
void slru_process_add_client(slru_client *client);

/*
 * Makes all of a log's clients unusable, for good. Unless `release_records` is set, it does not
 * touch the region. The caller holds the process lock.
 */
void slru_process_end_clients(slru_log *log, bool release_records);

#endif
