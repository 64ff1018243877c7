/*
 * What fork does to the handles that this process has open.
 *
 * The child keeps the region and the files. It gives up whatever speaks for the parent: the locks
 * that show the parent to be alive, its clients and its writer. The child is not one of the log's
 * processes until it opens a client, so a child that only calls exec disturbs nothing.
 */
#include "handle/fork.h"

#include <errno.h>

#include "cache/process.h"
#include "cache/roster.h"
#include "handle/loop.h"
#include "handle/writer.h"
#include "os/error.h"

static pthread_once_t handlers_once = PTHREAD_ONCE_INIT;
static bool handlers_present;

/*
 * A child may join the log after its parent has died. It can then trust the inherited region only
 * if the SLRU_ROLE_FORKED lock has been held ever since the fork: see handle/attach.c. The child
 * could not take that lock early enough itself, so the parent takes it here.
 */
static void before_fork(void)
{
    slru_process_lock();
    slru_locks_before_fork();
    for (slru_log *log = slru_process_logs(); log != NULL; log = log->next) {
        if (log->present && log->address != 0 && !log->bequeathed)
            log->bequeathed = slru_presence_bequeath(&log->store.directory, log->address);
    }
}

static void after_fork_in_parent(void)
{
    const int fork_errno = errno; /* this runs after a failed fork too */

    for (slru_log *log = slru_process_logs(); log != NULL; log = log->next) {
        if (log->present)
            slru_presence_renew(&log->presence);
    }
    slru_process_unlock();
    errno = fork_errno;
}

static void after_fork_in_child(void)
{
    slru_locks_after_fork_in_child();
    slru_hooks_after_fork();
    for (slru_log *log = slru_process_logs(); log != NULL; log = log->next) {
        slru_presence_disown(&log->presence);
        log->present = false;
        log->left_namespace = log->left_namespace || slru_host_left_parents_namespace();

        /* The child has only a copy of a private region, which is out of date from now on. */
        if (slru_log_has(log, SLRU_PRIVATE))
            log->region_id = 0;
        (void)pthread_mutex_init(&log->joining, NULL);
        slru_open_files_after_fork(&log->store.open_files);
        slru_roster_cut_loose(log, false);
        slru_writer_after_fork(log);
        slru_writer_thread_after_fork(log);
    }
    slru_process_unlock();
}

static void install_handlers(void)
{
    handlers_present = pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child) == 0;
}

int slru_fork_prepare(slru_error *error)
{
    (void)pthread_once(&handlers_once, install_handlers);
    if (!handlers_present)
        return slru_fail(error, SLRU_ENOMEM, "no memory to register the fork handlers");
    return 0;
}
