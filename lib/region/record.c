/* Clients' records: taking one, giving it back, and tidying up after a client that died. */
#include "region/record.h"

#include <unistd.h>

#include "os/pause.h"
#include "region/doubt.h"
#include "region/group.h"
#include "region/reservation.h"

enum {
    /* A record may only look taken, by someone who is reaping it. */
    RECORD_WAIT_MS = 50
};

/* The kernel releases only so many of a dead thread's robust mutexes. */
static _Thread_local uint32_t thread_clients;

bool slru_thread_may_add_client(void)
{
    return thread_clients < SLRU_CLIENTS_PER_THREAD_MAX;
}

static void mark_held_slot(const slru_parts *parts, const slru_record *record)
{
    const uint32_t held = atomic_load(&record->held);

    if (held != 0)
        atomic_fetch_or(&slru_slot_at(parts, held)->flags, SLRU_CHANGED);
}

void slru_mark_held_slots(const slru_parts *parts)
{
    const uint64_t used = atomic_load(&parts->region->records_used);

    for (uint64_t i = 0; i < used; i++)
        mark_held_slot(parts, &parts->records[i]);
}

bool slru_slot_is_held(const slru_parts *parts, const slru_slot *slot)
{
    const uint32_t offset = slru_slot_offset(parts, slot);
    const uint64_t used = atomic_load(&parts->region->records_used);

    for (uint64_t i = 0; i < used; i++) {
        if (atomic_load(&parts->records[i].held) == offset)
            return true;
    }
    return false;
}

/* Each step records its consequence before it clears its cause, so a second reaper can repeat it.
 */
bool slru_record_claim(slru_client *client, slru_record *record)
{
    if (slru_lock_try(&record->owner) == SLRU_REFUSED)
        return false;
    if (atomic_load(&record->pid) == 0)
        return true;
    atomic_store(&record->thread_id, 0);
    SLRU_PAUSE("reap.claimed");
    mark_held_slot(&client->parts, record);
    SLRU_PAUSE("reap.marked");
    atomic_store(&record->held, 0);
    slru_record_unreserve(&client->parts, record);
    if (!slru_doubt_try_adopt(&client->parts, record)) {
        slru_lock_release(&record->owner);
        return false;
    }
    atomic_store(&record->pid, 0);
    slru_count(&record->counters[SLRU_COUNTER(reaped_clients)], 1);
    return true;
}

void slru_reap(slru_client *client, slru_record *record)
{
    if (record != client->record && atomic_load(&record->pid) != 0 &&
        slru_record_claim(client, record))
        slru_lock_release(&record->owner);
}

void slru_reap_all(slru_client *client)
{
    const uint64_t used = atomic_load(&client->parts.region->records_used);

    for (uint64_t i = 0; i < used; i++)
        slru_reap(client, &client->parts.records[i]);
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
    slru_client_open_fast_paths(client);
    return 0;
}

/* A record with a commit begun is left like a dead client's, for a reaper to put in doubt. */
void slru_client_release(slru_client *client)
{
    slru_record *record = client->record;

    if (record == NULL || client->thread_id != slru_host_thread_id())
        return;
    atomic_store(&record->thread_id, 0);
    slru_record_unreserve(&client->parts, record);
    if (!slru_record_has_begun(record))
        atomic_store(&record->pid, 0);
    slru_lock_release(&record->owner);
    client->record = NULL;
    thread_clients--;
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
        slru_client_shut_fast_paths(client);
        client->log = NULL;
    }
    log->clients = NULL;
    return still_held;
}

void slru_clients_after_fork(slru_log *log)
{
    for (slru_client *client = log->clients; client != NULL; client = client->next) {
        slru_client_shut_fast_paths(client);
        client->record = NULL;
        client->log = NULL;
    }
    log->clients = NULL;
    thread_clients = 0;
}
