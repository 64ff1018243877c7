/* The logs that this process has open, and what fork does to them. */
#include "log/fork.h"

#include <errno.h>

#include "os/error.h"
#include "region/process.h"
#include "region/record.h"
#include "writer/loop.h"
#include "writer/writer.h"

static slru_log *open_logs; /* guard: the process lock */

static pthread_once_t handlers_once = PTHREAD_ONCE_INIT;
static bool handlers_present;

static void before_fork(void)
{
    slru_process_lock();
    slru_locks_before_fork();
}

static void after_fork_in_parent(void)
{
    const int fork_errno = errno; /* this runs after a failed fork too */

    for (slru_log *log = open_logs; log != NULL; log = log->next) {
        if (log->present)
            slru_presence_renew(&log->presence, log->role, log->region_id);
    }
    slru_process_unlock();
    errno = fork_errno;
}

/* The child keeps the region and the files, and nothing that speaks for the parent. */
static void after_fork_in_child(void)
{
    slru_locks_after_fork_in_child();
    for (slru_log *log = open_logs; log != NULL; log = log->next) {
        slru_presence_disown(&log->presence);
        log->present = false;
        (void)pthread_mutex_init(&log->joining, NULL);
        slru_open_files_after_fork(&log->store.open_files);
        slru_clients_after_fork(log);
        slru_writer_after_fork(log);
        slru_writer_thread_after_fork(log);
    }
    slru_process_unlock();
}

static void install_handlers(void)
{
    handlers_present = pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child) == 0;
}

int slru_process_add(slru_log *log, slru_error *error)
{
    (void)pthread_once(&handlers_once, install_handlers);
    if (!handlers_present)
        return slru_fail(error, SLRU_ENOMEM, "no memory to register the fork handlers");
    slru_process_lock();
    log->next = open_logs;
    open_logs = log;
    slru_process_unlock();
    return 0;
}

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
