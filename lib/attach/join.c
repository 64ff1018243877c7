/* How a process joins a log, and a thread opens a client of it. */
#include "attach/join.h"

#include "attach/attach.h"
#include "os/error.h"
#include "os/pause.h"
#include "region/process.h"
#include "region/record.h"

int slru_pass_gate(slru_log *log, const slru_layout *layout, slru_error *error)
{
    slru_process_lock();

    int result = slru_presence_open(&log->presence, &log->store.directory, error);

    slru_process_unlock();
    if (result == 0)
        result = slru_presence_enter_gate(&log->presence, log->config.timeout_ms, error);
    SLRU_PAUSE("open.in-gate");
    if (result == 0)
        result = layout != NULL ? slru_attach(log, layout, error) : slru_reattach(log, error);
    SLRU_PAUSE("open.announced");
    slru_process_lock();
    log->present = result == 0;
    if (log->present)
        slru_presence_leave_gate(&log->presence);
    else
        slru_presence_close(&log->presence);
    slru_process_unlock();
    return result;
}

/* In a forked child, makes the process one of the log's. Anywhere else it does nothing. */
static int join_inherited(slru_log *log, slru_error *error)
{
    (void)pthread_mutex_lock(&log->joining);
    slru_process_lock();

    const bool present = log->present;

    slru_process_unlock();

    const int result = present ? 0 : slru_pass_gate(log, NULL, error);

    (void)pthread_mutex_unlock(&log->joining);
    return result;
}

int slru_client_create(slru_log *log, uint32_t first, uint32_t end, slru_client **client,
                       slru_error *error)
{
    if (slru_thread_is_in_hook())
        return slru_fail(error, SLRU_EINVAL, "the WAL hook must not open a client");
    if (!slru_thread_may_add_client())
        return slru_fail(error, SLRU_ELIMIT, "this thread has %u clients open",
                         SLRU_CLIENTS_PER_THREAD_MAX);

    int result = join_inherited(log, error);

    if (result < 0)
        return result;
    if (slru_log_is_stale(log))
        return slru_fail(error, SLRU_ESTALE, "%s", slru_strerror(SLRU_ESTALE));

    slru_client *created = malloc(sizeof *created);

    result = created == NULL ? SLRU_ENOMEM : slru_client_init(created, log, first, end);
    if (result < 0) {
        free(created);
        return slru_fail(error, result, "cannot open a client of %s, whose max_clients is %u: %s",
                         log->store.directory.label, (unsigned)log->parts.layout.max_clients,
                         slru_strerror(result));
    }
    slru_process_lock();
    created->next = log->clients;
    log->clients = created;
    slru_process_unlock();
    *client = created;
    return 0;
}

int slru_client_open_with_error(slru_log *log, slru_client **client, slru_error *error)
{
    if (client != NULL)
        *client = NULL;
    if (log == NULL || client == NULL)
        return slru_fail(error, SLRU_EINVAL, "log or client is NULL");
    return slru_client_create(log, SLRU_RECORD_FIRST_USER,
                              SLRU_RECORD_FIRST_USER + log->parts.layout.max_clients, client,
                              error);
}

int slru_client_open(slru_log *log, slru_client **client)
{
    return slru_client_open_with_error(log, client, NULL);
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
    free(client->reservation.xids);
    free(client);
}
