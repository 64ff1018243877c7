/* The clients that this process has open, and how each one ends. */
#include "cache/roster.h"

#include "cache/process.h"
#include "cache/record.h"
#include "os/error.h"

static pthread_once_t thread_key_once = PTHREAD_ONCE_INIT;
static pthread_key_t thread_key;
static bool thread_key_made;

/* At least the number of this thread's clients. Closing one does not lower it. */
static _Thread_local uint32_t thread_clients_bound;
static _Thread_local bool thread_is_ending;

/*
 * A read-only handle can outlast the engine, which may then build a new region in the same memory.
 * The place of this client's record then belongs to a client of that region, and is left alone.
 */
static bool still_has_record(const slru_client *client)
{
    return !atomic_load(&client->thread_ended) &&
           client->parts.region->id == client->log->region_id;
}

/*
 * The client keeps its pointers to the log and the record, although the record is no longer its
 * own. Every call checks `thread_ended` before it follows them.
 */
static void end_with_thread(slru_client *client)
{
    const bool has_record = still_has_record(client);

    slru_client_shut_fast_paths(client);
    atomic_store(&client->thread_ended, true);
    if (has_record)
        slru_record_orphan(client->record);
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
    for (const slru_log *log = slru_process_logs(); log != NULL; log = log->next) {
        for (slru_client *client = log->clients; client != NULL; client = client->next) {
            if (slru_client_is_bound_to(client, thread_id))
                end_with_thread(client);
        }
    }
    slru_process_unlock();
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

static uint32_t count_threads_clients(uint32_t thread_id)
{
    uint32_t count = 0;

    slru_process_lock();
    for (const slru_log *log = slru_process_logs(); log != NULL; log = log->next) {
        for (const slru_client *client = log->clients; client != NULL; client = client->next)
            count += slru_client_is_bound_to(client, thread_id);
    }
    slru_process_unlock();
    return count;
}

int slru_roster_admit_thread(uint32_t thread_id, slru_error *error)
{
    (void)pthread_once(&thread_key_once, make_thread_key);
    if (!thread_key_made || pthread_setspecific(thread_key, &thread_key) != 0)
        return slru_fail(error, SLRU_ENOMEM,
                         "no thread-specific key is left; SLRU_MOVABLE_CLIENTS needs none");
    if (thread_clients_bound >= SLRU_CLIENTS_PER_THREAD_MAX)
        thread_clients_bound = count_threads_clients(thread_id);
    if (thread_clients_bound >= SLRU_CLIENTS_PER_THREAD_MAX)
        return slru_fail(error, SLRU_ELIMIT,
                         "this thread has %u clients open; close one, or open the log with "
                         "SLRU_MOVABLE_CLIENTS",
                         SLRU_CLIENTS_PER_THREAD_MAX);
    thread_clients_bound++;
    return 0;
}

void slru_roster_add(slru_client *client)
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

static void end_client(slru_client *client, bool release_record)
{
    slru_client_shut_fast_paths(client);
    if (release_record && still_has_record(client))
        slru_record_release(client);
    *client->link = client->next;
    if (client->next != NULL)
        client->next->link = client->link;
    client->record = NULL;
    client->log = NULL;
}

void slru_roster_remove(slru_client *client)
{
    slru_process_lock();
    if (client->log != NULL)
        end_client(client, true);
    slru_process_unlock();
}

void slru_roster_cut_loose(slru_log *log, bool release_records)
{
    while (log->clients != NULL)
        end_client(log->clients, release_records);
}
