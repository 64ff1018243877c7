/* What this process has open, and what the end of a thread or a fork does to it. */
#include "handle/process.h"

#include <errno.h>

#include "cache/record.h"
#include "os/base.h"
#include "os/error.h"

static pthread_mutex_t process_mutex = PTHREAD_MUTEX_INITIALIZER;

/* Guard: the process lock. */
static int holders_cancel_state;
static slru_log *open_logs;

static pthread_once_t handlers_once = PTHREAD_ONCE_INIT;
static bool handlers_present;

static pthread_once_t thread_key_once = PTHREAD_ONCE_INIT;
static pthread_key_t thread_key;
static bool thread_key_made;

static _Thread_local bool thread_is_ending;

static void end_client(slru_client *client, bool release_record);
static void make_thread_key(void);
static void end_threads_clients(void *value);
static void end_with_thread(slru_client *client);
static void install_handlers(void);
static void before_fork(void);
static void after_fork_in_parent(void);
static void after_fork_in_child(void);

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

/* ---- Handles --------------------------------------------------------------------------------- */

int slru_process_add_log(slru_log *log, slru_error *error)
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

/*
 * The presence is closed under the same lock. Otherwise another thread could fork after the handle
 * has left the list, and the child would keep a descriptor that nothing tells it to close.
 */
void slru_process_remove_log(slru_log *log)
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

void slru_log_free(slru_log *log)
{
    slru_process_remove_log(log);
    slru_shared_unmap(&log->mapping);
    slru_store_close(&log->store);
    (void)pthread_mutex_destroy(&log->joining);
    free(log);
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

/* One log's cached files can use up the descriptors that another needs for its checkpoint. */
bool slru_process_shed_files(void)
{
    bool shed = false;

    slru_process_lock();
    for (slru_log *log = open_logs; log != NULL; log = log->next)
        shed = slru_store_shed_files(&log->store) || shed;
    slru_process_unlock();
    return shed;
}

/* ---- Clients --------------------------------------------------------------------------------- */

void slru_process_add_client(slru_client *client)
{
    slru_log *log = client->log;

    slru_process_lock();
    client->next = log->clients;
    client->link = &log->clients;
    if (client->next != NULL)
        client->next->link = &client->next;
    log->clients = client;
    slru_client_open_fast_paths(client);
    slru_process_unlock();
}

void slru_client_close(slru_client *client)
{
    /* A hook that closed the client that is waiting for it would return into freed memory. */
    if (client == NULL || client->in_hook)
        return;
    slru_process_lock();
    if (client->parts.kind->close_client != NULL)
        client->parts.kind->close_client(client);
    if (client->log != NULL)
        end_client(client, true);
    slru_process_unlock();
    free(client->reservation.xids);
    free(client);
}

void slru_process_end_clients(slru_log *log, bool release_records)
{
    while (log->clients != NULL)
        end_client(log->clients, release_records);
}

static void end_client(slru_client *client, bool release_record)
{
    slru_client_shut_fast_paths(client);
    if (release_record && slru_client_has_record(client))
        slru_record_release(client);
    *client->link = client->next;
    if (client->next != NULL)
        client->next->link = client->link;
    client->record = NULL;
    client->log = NULL;
}

/* ---- The end of a thread --------------------------------------------------------------------- */

int slru_process_bind_thread(slru_error *error)
{
    (void)pthread_once(&thread_key_once, make_thread_key);
    if (!thread_key_made || pthread_setspecific(thread_key, &thread_key) != 0)
        return slru_fail(error, SLRU_ENOMEM,
                         "no thread-specific key is left; SLRU_MOVABLE_CLIENTS needs none");
    return 0;
}

static void make_thread_key(void)
{
    thread_key_made = pthread_key_create(&thread_key, end_threads_clients) == 0;
}

/* After dlclose, a thread that ends would otherwise call a destructor that is no longer mapped. */
__attribute__((destructor(101))) static void delete_thread_key(void)
{
    if (thread_key_made)
        (void)pthread_key_delete(thread_key);
}

/*
 * The engine may have a destructor of its own that finishes a commit and closes the client, and
 * destructors run in no fixed order. So this one lets the first round pass, and acts in the second.
 */
static void end_threads_clients(void *value)
{
    if (!thread_is_ending) {
        thread_is_ending = true;
        if (pthread_setspecific(thread_key, value) == 0)
            return;
    }

    const uint32_t thread_id = slru_host_thread_id();

    slru_process_lock();
    for (const slru_log *log = open_logs; log != NULL; log = log->next) {
        for (slru_client *client = log->clients; client != NULL; client = client->next) {
            if (slru_client_is_bound_to(client, thread_id))
                end_with_thread(client);
        }
    }
    slru_process_unlock();
}

/*
 * The client keeps its pointers to the log and the record, although the record is no longer its
 * own. Every call checks `thread_ended` before it follows them.
 */
static void end_with_thread(slru_client *client)
{
    const bool has_record = slru_client_has_record(client);

    slru_client_shut_fast_paths(client);
    atomic_store(&client->thread_ended, true);
    if (has_record)
        slru_record_release(client);
}

/* ---- Fork ------------------------------------------------------------------------------------ */

static void install_handlers(void)
{
    handlers_present = pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child) == 0;
}

/*
 * A child may join the log after its parent has died. It can then trust the inherited region only
 * if the SLRU_ROLE_FORKED lock has been held ever since the fork: see handle/open.c. The child
 * could not take that lock early enough itself, so the parent takes it here.
 */
static void before_fork(void)
{
    slru_process_lock();
    for (slru_log *log = open_logs; log != NULL; log = log->next) {
        if (!log->present || log->address == 0)
            continue;
        if (!log->bequeathed)
            log->bequeathed = slru_presence_bequeath(&log->store.directory, log->address);
        slru_store_before_fork(&log->store);
    }
    slru_locks_before_fork();
}

static void after_fork_in_parent(void)
{
    const int fork_errno = errno; /* this runs after a failed fork too */

    for (slru_log *log = open_logs; log != NULL; log = log->next) {
        if (log->present)
            slru_presence_renew(&log->presence);
    }
    slru_process_unlock();
    errno = fork_errno;
}

/*
 * The child keeps the region and the files. It gives up whatever speaks for the parent: the locks
 * that show the parent to be alive, its clients and its writer. The child is not one of the log's
 * processes until it opens a client, so a child that only calls exec disturbs nothing.
 */
static void after_fork_in_child(void)
{
    slru_locks_after_fork_in_child();
    for (slru_log *log = open_logs; log != NULL; log = log->next) {
        slru_presence_disown(&log->presence);
        log->present = false;
        log->left_namespace = log->left_namespace || slru_host_left_parents_namespace();

        /* The child has only a copy of a private region, which is out of date from now on. */
        if (slru_log_has(log, SLRU_PRIVATE))
            log->region_id = 0;
        (void)pthread_mutex_init(&log->joining, NULL);
        slru_store_after_fork(&log->store);
        slru_process_end_clients(log, false);
        if (log->writer_after_fork != NULL)
            log->writer_after_fork(log);
    }
    slru_process_unlock();
}
