/* What the threads of this process share: the list of open handles, and the lock on it. */
#ifndef SLRU_CACHE_PROCESS_H
#define SLRU_CACHE_PROCESS_H

#include "cache/handle.h"

/* The process lock is held briefly, and over every fork. Its holder cannot be cancelled. */
void slru_process_lock(void);
void slru_process_unlock(void);

/* The first handle, or NULL; `next` leads to the others. The caller holds the process lock. */
slru_log *slru_process_logs(void);

/* These take the process lock. Removing a handle that was never added is harmless. */
void slru_process_add(slru_log *log);
void slru_process_remove(slru_log *log);

/* Whether a handle of this process has joined that region. Takes the process lock. */
bool slru_process_uses_region(uint64_t region_id);

#endif
