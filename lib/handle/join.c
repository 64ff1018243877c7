/* How a handle passes the gate, and how it opens and closes clients. */
#include "handle/join.h"

#include <inttypes.h>

#include "cache/process.h"
#include "cache/record.h"
#include "cache/roster.h"
#include "handle/attach.h"
#include "os/cancel.h"
#include "os/error.h"
#include "os/pause.h"

/* An exclusive opener waits outside the gate, since the handles in its way need it to close. */
static int attach_in_gate(slru_log *log, const slru_layout *layout, slru_error *error)
{
    slru_deadline deadline = {.timeout_ms = log->config.timeout_ms};

    for (;;) {
        int result = slru_presence_enter_gate(&log->presence, log->config.timeout_ms, error);

        SLRU_PAUSE("open.in-gate");
        if (result < 0)
            return result;
        if (layout == NULL)
            return slru_reattach(log, error);
        result = slru_attach(log, layout, error);
        if (result != SLRU_EBUSY || !slru_log_has(log, SLRU_EXCLUSIVE) || log->token != 0)
            return result;
        slru_presence_leave_gate(&log->presence);
        if (!slru_deadline_nap(&deadline))
            return result;
    }
}

/*
 * The presence is opened and closed under the process lock, so that a fork by another thread either
 * finds the descriptor in the handle, and closes it in the child, or does not copy it at all.
 */
int slru_pass_gate(slru_log *log, const slru_layout *layout, slru_error *error)
{
    slru_process_lock();

    int result = slru_presence_open(&log->presence, &log->store.directory, error);

    slru_process_unlock();
    if (result == 0)
        result = attach_in_gate(log, layout, error);
    SLRU_PAUSE("open.announced");
    slru_process_lock();
    log->present = result == 0;
    if (result == 0)
        slru_presence_leave_gate(&log->presence);
    else
        slru_presence_close(&log->presence);
    slru_process_unlock();
    return result;
}

/* In a forked child, makes the process one of the log's. Anywhere else it does nothing. */
static int join_inherited(slru_log *log, slru_error *error)
{
    if (log->present)
        return 0;

    const int cancel_state = slru_cancel_defer();

    (void)pthread_mutex_lock(&log->joining);

    const int result = log->present ? 0 : slru_pass_gate(log, NULL, error);

    (void)pthread_mutex_unlock(&log->joining);
    slru_cancel_restore(cancel_state);
    return result;
}

static int fail_without_record(const slru_log *log, int result, slru_error *error)
{
    if (result == SLRU_EBUSY)
        return slru_fail(error, SLRU_EBUSY,
                         "the only client record left in %s is being reaped; try again, or raise "
                         "max_clients",
                         log->store.directory.label);
    return slru_fail(error, SLRU_ELIMIT,
                     "%s has %" PRIu32 " clients open, which is its max_clients; close one, or "
                     "raise max_clients where the log is first opened",
                     log->store.directory.label, log->parts.layout.max_clients);
}

int slru_client_create(slru_log *log, uint32_t first, uint32_t end, slru_client **client,
                       slru_error *error)
{
    if (slru_thread_is_in_hook())
        return slru_fail(error, SLRU_EINVAL, "the WAL hook must not open a client");

    const uint32_t thread_id = slru_log_has(log, SLRU_MOVABLE_CLIENTS) ? 0 : slru_host_thread_id();
    int result = thread_id != 0 ? slru_roster_admit_thread(thread_id, error) : 0;

    if (result == 0)
        result = join_inherited(log, error);
    if (result < 0)
        return result;
    if (slru_log_is_stale(log))
        return slru_log_fail_stale(log, error);

    slru_client *created = malloc(sizeof *created);

    if (created == NULL)
        return slru_fail(error, SLRU_ENOMEM, "no memory for a client of %s",
                         log->store.directory.label);
    result = slru_client_init(created, log, thread_id, first, end);
    if (result < 0) {
        free(created);
        return fail_without_record(log, result, error);
    }
    slru_roster_add(created);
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
    /* A hook that closed the client that is waiting for it would return into freed memory. */
    if (client == NULL || client->in_hook)
        return;
    slru_roster_remove(client);
    free(client->reservation.xids);
    free(client);
}
