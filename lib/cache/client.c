/* The checks that a client's calls begin with. */
#include "cache/client.h"

#include <inttypes.h>
#include <string.h>

#include "os/base.h"
#include "os/error.h"

static _Thread_local bool thread_in_hook;

bool slru_thread_is_in_hook(void)
{
    return thread_in_hook;
}

void slru_client_shut_fast_paths(slru_client *client)
{
    memset(client->countdown, 0, sizeof client->countdown);
    memset(client->writable, 0, sizeof client->writable);
    memset(client->txn.ready, 0, sizeof client->txn.ready);
    client->sampling = false;
}

void slru_client_open_fast_paths(slru_client *client)
{
    client->writable[client->log->config.kind] =
        !slru_log_is_read_only(client->log) && client->parts.kind->admit == NULL;
}

const slru_error *slru_client_error(const slru_client *client)
{
    static const slru_error no_client = {.code = SLRU_EINVAL, .message = "client is NULL"};

    return client != NULL ? &client->error : &no_client;
}

int slru_log_fail_stale(const slru_log *log, slru_error *error)
{
    return slru_fail(error, SLRU_ESTALE,
                     "the cache of %s was replaced; close this handle and open the log again",
                     log->store.directory.label);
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
    if (atomic_load(&client->thread_ended))
        return slru_fail(error, SLRU_EINVAL,
                         "the thread that opened this client has ended; open another, or open the "
                         "log with SLRU_MOVABLE_CLIENTS");
    if (client->in_hook || (thread_in_hook && access == SLRU_TO_CHANGE))
        return slru_client_fail_in_hook(client);
    if (kind != log->config.kind)
        return slru_fail(error, SLRU_EINVAL, "this call is for a %s, and %s is a %s",
                         slru_geometry_of(log->config.format, kind).kind_noun,
                         log->store.directory.label, log->store.geometry.kind_noun);
    if (slru_log_is_stale(log))
        return slru_log_fail_stale(client->log, &client->error);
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
    if (slru_log_is_stale(client->log))
        return slru_log_fail_stale(client->log, &client->error);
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

int slru_client_fail_in_hook(slru_client *client)
{
    return slru_fail(&client->error, SLRU_EINVAL,
                     "the WAL hook may only look up, and only through another client than the one "
                     "that is waiting for it");
}

int slru_client_fail_busy(slru_client *client, const char *awaited)
{
    return slru_fail(&client->error, SLRU_EBUSY,
                     "waited %" PRIu32 " ms for %s in %s; a process may be stopped; try again",
                     client->log->config.timeout_ms, awaited, client->log->store.directory.label);
}

/*
 * A change from inside the WAL hook could need a buffer, and wait for the very page write that
 * called the hook. So the thread notes where it is, and such a change is refused.
 * One that finds its page cached may go unnoticed.
 */
int slru_client_call_wal_hook(slru_client *client, uint64_t lsn)
{
    const slru_config *config = &client->log->config;
    const int cancel_state = slru_cancel_defer();

    thread_in_hook = true;
    slru_client_shut_fast_paths(client);
    client->in_hook = true;

    const int result = config->wal_flush(config->wal_context, lsn);

    client->in_hook = false;
    thread_in_hook = false;
    slru_client_open_fast_paths(client);
    slru_cancel_restore(cancel_state);
    return result;
}
