/* What the threads of this process share: the list of open handles, and the lock on it. */
#include "cache/process.h"

#include "os/cancel.h"

static pthread_mutex_t process_mutex = PTHREAD_MUTEX_INITIALIZER;

/* Guard: the process lock. */
static int holders_cancel_state;
static slru_log *open_logs;

void slru_process_lock(void)
{
    const int cancel_state = slru_cancel_defer();

    (void)pthread_mutex_lock(&process_mutex);
    holders_cancel_state = cancel_state;
}

void slru_process_unlock(void)
{
    const int cancel_state = holders_cancel_state;

    (void)pthread_mutex_unlock(&process_mutex);
    slru_cancel_restore(cancel_state);
}

slru_log *slru_process_logs(void)
{
    return open_logs;
}

void slru_process_add(slru_log *log)
{
    slru_process_lock();
    log->next = open_logs;
    open_logs = log;
    slru_process_unlock();
}

/*
 * The presence is closed under the same lock. Otherwise another thread could fork after the handle
 * has left the list, and the child would keep a descriptor that nothing tells it to close.
 */
void slru_process_remove(slru_log *log)
{
    slru_log **link = &open_logs;

    slru_process_lock();
    slru_presence_close(&log->presence);
    while (*link != NULL && *link != log)
        link = &(*link)->next;
    if (*link != NULL)
        *link = log->next;
    slru_process_unlock();
}

bool slru_process_uses_region(uint64_t region_id)
{
    bool found = false;

    slru_process_lock();
    for (const slru_log *log = open_logs; log != NULL && !found; log = log->next)
        found = log->present && log->region_id == region_id;
    slru_process_unlock();
    return found;
}
