/* A client's life, and the checks that its calls begin with. */
#include "cache/client.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "os/error.h"
#include "os/pause.h"

enum {
    /* A record may only look taken, by someone who is reaping it. */
    RECORD_WAIT_MS = 50
};

static _Thread_local bool in_hook;

/* The kernel releases only so many of a dead thread's robust mutexes. */
static _Thread_local uint32_t thread_clients;

bool slru_thread_is_in_hook(void)
{
    return in_hook;
}

static void shut_fast_paths(slru_client *client)
{
    memset(client->countdown, 0, sizeof client->countdown);
    memset(client->writable, 0, sizeof client->writable);
    client->sampling = false;
}

static void open_fast_paths(slru_client *client)
{
    client->writable[client->log->config.kind] = !slru_log_is_read_only(client->log);
}

static int claim_one(slru_client *client, uint32_t first, uint32_t end)
{
    slru_deadline deadline = {.timeout_ms = RECORD_WAIT_MS};
    bool some_await_reaping;

    do {
        some_await_reaping = false;
        for (uint32_t i = first; i < end; i++) {
            slru_record *record = &client->parts.records[i];

            if (slru_record_claim(client, record)) {
                slru_raise(&client->parts.region->records_used, i + 1);
                client->record = record;
                return 0;
            }
            some_await_reaping |= atomic_load(&record->thread_id) == 0;
        }
    } while (slru_deadline_nap(&deadline));
    return some_await_reaping ? SLRU_EBUSY : SLRU_ELIMIT;
}

int slru_client_init(slru_client *client, slru_log *log, uint32_t first, uint32_t end)
{
    *client = (slru_client){.has_wal_hook = log->config.wal_flush != NULL,
                            .parts = log->parts,
                            .log = log,
                            .thread_id = slru_host_thread_id(),
                            .random = (uint32_t)slru_monotonic_ns() | 1};

    const int result = claim_one(client, first, end);

    if (result < 0)
        return result;
    SLRU_PAUSE("client.claimed");
    atomic_store(&client->record->thread_id, client->thread_id);
    atomic_store(&client->record->read_only, slru_log_is_read_only(log));
    atomic_store(&client->record->pid, (uint32_t)getpid());
    thread_clients++;
    open_fast_paths(client);
    return 0;
}

/* A record with a commit begun is left like a dead client's, for a reaper to put in doubt. */
void slru_client_release(slru_client *client)
{
    slru_record *record = client->record;

    if (record == NULL || client->thread_id != slru_host_thread_id())
        return;
    atomic_store(&record->thread_id, 0);
    if (atomic_load(&record->begun) == 0)
        atomic_store(&record->pid, 0);
    slru_lock_release(&record->owner);
    client->record = NULL;
    thread_clients--;
}

int slru_client_create(slru_log *log, uint32_t first, uint32_t end, slru_client **client)
{
    if (in_hook)
        return SLRU_EINVAL;
    if (thread_clients >= SLRU_CLIENTS_PER_THREAD_MAX)
        return SLRU_ELIMIT;

    int result = slru_log_join_inherited(log, NULL);

    if (result < 0)
        return result;
    if (slru_log_is_stale(log))
        return SLRU_ESTALE;

    slru_client *created = malloc(sizeof *created);

    result = created == NULL ? SLRU_ENOMEM : slru_client_init(created, log, first, end);
    if (result < 0) {
        free(created);
        return result;
    }
    slru_process_lock();
    created->next = log->clients;
    log->clients = created;
    slru_process_unlock();
    *client = created;
    return 0;
}

int slru_client_open(slru_log *log, slru_client **client)
{
    if (client != NULL)
        *client = NULL;
    if (log == NULL || client == NULL)
        return SLRU_EINVAL;
    return slru_client_create(log, SLRU_RECORD_FIRST_USER,
                              SLRU_RECORD_FIRST_USER + log->parts.layout.max_clients, client);
}

void slru_client_close(slru_client *client)
{
    if (client == NULL)
        return;
    slru_process_lock();
    if (client->log != NULL) {
        slru_client **link = &client->log->clients;

        while (*link != client)
            link = &(*link)->next;
        *link = client->next;
    }
    slru_client_release(client);
    slru_process_unlock();
    free(client);
}

bool slru_clients_cut_loose(slru_log *log)
{
    bool still_held = false;

    for (slru_client *client = log->clients; client != NULL; client = client->next) {
        slru_client_release(client);
        if (client->record != NULL && slru_host_thread_exists(client->thread_id))
            still_held = true;
        else
            client->record = NULL;
        shut_fast_paths(client);
        client->log = NULL;
    }
    log->clients = NULL;
    return still_held;
}

void slru_clients_after_fork(slru_log *log)
{
    for (slru_client *client = log->clients; client != NULL; client = client->next) {
        shut_fast_paths(client);
        client->record = NULL;
        client->log = NULL;
    }
    log->clients = NULL;
    thread_clients = 0;
}

const slru_error *slru_client_error(const slru_client *client)
{
    static const slru_error no_client = {.code = SLRU_EINVAL, .message = "client is NULL"};

    return client != NULL ? &client->error : &no_client;
}

static int fail_stale(slru_client *client)
{
    return slru_fail(&client->error, SLRU_ESTALE,
                     "the cache of %s was replaced; close this handle and open the log again",
                     client->log->store.directory.label);
}

int slru_client_enter(slru_client *client, slru_kind kind, slru_access access)
{
    if (client == NULL)
        return SLRU_EINVAL;

    const slru_log *log = client->log;
    slru_error *error = &client->error;

    if (client->countdown[kind] < 0)
        client->countdown[kind] = 0;
    if (log == NULL)
        return slru_fail(error, SLRU_EINVAL,
                         "this client was inherited over fork, or its log is closed; open another");
    if (in_hook)
        return slru_fail(error, SLRU_EINVAL, "the WAL hook must not call the library");
    if (kind != log->config.kind)
        return slru_fail(error, SLRU_EINVAL, "this call is for a %s, and %s is a %s",
                         slru_geometry_of(log->config.format, kind).kind_noun,
                         log->store.directory.label, log->store.geometry.kind_noun);
    if (atomic_load(&client->parts.region->retired))
        return fail_stale(client);
    if (access == SLRU_TO_CHANGE && slru_log_is_read_only(log))
        return slru_fail(error, SLRU_EREADONLY, "%s was opened with SLRU_READ_ONLY",
                         log->store.directory.label);
    return 0;
}

int slru_client_enter_any(slru_client *client, slru_access access)
{
    const bool has_log = client != NULL && client->log != NULL;

    return slru_client_enter(client, has_log ? client->log->config.kind : SLRU_KIND_CLOG, access);
}

int slru_client_check_entry(slru_client *client, uint64_t entry, uint64_t page)
{
    const slru_region *region = client->parts.region;
    const slru_store *store = &client->log->store;
    const uint64_t horizon = atomic_load(&region->ledger.horizon);
    const uint64_t end_page = atomic_load(&region->ledger.end_page);

    if (SLRU_LIKELY(entry >= horizon && page < end_page))
        return 0;
    if (atomic_load(&region->retired))
        return fail_stale(client);
    if (entry < horizon)
        return slru_fail(&client->error, SLRU_ETRUNCATED,
                         "%s %" PRIu64 " is older than the horizon of %s, %" PRIu64,
                         store->geometry.entry_noun, entry, store->directory.label, horizon);
    return slru_fail(&client->error, SLRU_EUNASSIGNED,
                     "%s %" PRIu64 " is past the end of %s, %" PRIu64 "; extend the log first",
                     store->geometry.entry_noun, entry, store->directory.label,
                     slru_max(end_page * store->geometry.page_entries, horizon));
}

int slru_client_check_lsn(slru_client *client, uint64_t lsn)
{
    if (lsn == 0 || client->has_wal_hook)
        return 0;
    return slru_fail(&client->error, SLRU_EWAL,
                     "a nonzero LSN needs wal_flush in this process's configuration");
}

int slru_client_fail_busy(slru_client *client, const char *awaited)
{
    return slru_fail(&client->error, SLRU_EBUSY,
                     "waited %" PRIu32 " ms for %s in %s; a process may be stopped; try again",
                     client->log->config.timeout_ms, awaited, client->log->store.directory.label);
}

int slru_client_call_wal_hook(slru_client *client, uint64_t lsn)
{
    const slru_config *config = &client->log->config;

    shut_fast_paths(client);
    in_hook = true;

    const int result = config->wal_flush(config->wal_context, lsn);

    in_hook = false;
    open_fast_paths(client);
    return result;
}
