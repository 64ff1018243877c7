/* Clients' records: taking one, giving it back, and reaping the record of a client that is gone. */
#include "cache/record.h"

#include "os/base.h"

/*
 * The values of a record's `owner`:
 *
 *   0                      free
 *   token                  a client of that handle uses it
 *   CLIENT_GONE            its client is gone, and anyone may reap it
 *   CLIENT_GONE | token    that handle is reaping it
 *
 * Whoever finds a token whose handle is dead may replace it with CLIENT_GONE and its own token.
 * Tokens are never used twice, so that compare-and-swap cannot take a record from the living.
 */
#define CLIENT_GONE (UINT64_C(1) << 63)

enum {
    /* How long to keep looking when all records are taken: one may be in the middle of reaping. */
    RECORD_WAIT_MS = 50,
    LIVING_REMEMBERED = 61
};

static void mark_held_slot(const slru_parts *parts, const slru_record *record)
{
    const uint32_t held = atomic_load(&record->held);

    if (held != 0)
        atomic_fetch_or(&slru_slot_at(parts, held)->flags, SLRU_CHANGED);
}

void slru_mark_held_slots(const slru_parts *parts)
{
    for (const slru_record *record = NULL; (record = slru_record_next(parts, record)) != NULL;)
        mark_held_slot(parts, record);
}

bool slru_slot_is_held(const slru_parts *parts, const slru_slot *slot)
{
    const uint32_t offset = slru_slot_offset(parts, slot);

    for (const slru_record *record = NULL; (record = slru_record_next(parts, record)) != NULL;) {
        if (atomic_load(&record->held) == offset)
            return true;
    }
    return false;
}

bool slru_record_is_alive(const slru_record *record)
{
    const uint64_t owner = atomic_load(&record->owner);

    return owner != 0 && (owner & CLIENT_GONE) == 0;
}

bool slru_record_is_callers(const slru_client *client, const slru_record *record)
{
    return record == client->record || (slru_record_is_alive(record) &&
                                        atomic_load(&record->thread_id) == slru_host_thread_id());
}

static void leave_to_reaper(slru_record *record)
{
    atomic_store(&record->owner, CLIENT_GONE);
}

/* The last step of both closing and reaping. The caller owns the record. */
static void free_record(const slru_parts *parts, slru_record *record)
{
    const size_t index = (size_t)(record - parts->records);

    atomic_store(&record->txn.xid, 0);
    atomic_store(&record->txn.bound, 0);
    atomic_store(&record->thread_id, 0);
    atomic_store(&record->pid, 0);
    atomic_fetch_and(&parts->taken[index / 64], ~(UINT64_C(1) << index % 64));
    atomic_store(&record->owner, 0);
}

static void release_for_kind(const slru_parts *parts, slru_record *record)
{
    if (parts->kind->release_record != NULL)
        parts->kind->release_record(parts, record);
}

/* A client that still has a hold was interrupted in a call, and is left to a reaper. */
void slru_record_release(const slru_client *client)
{
    slru_record *record = client->record;

    if (atomic_load(&record->held) != 0) {
        leave_to_reaper(record);
        return;
    }
    release_for_kind(&client->parts, record);
    free_record(&client->parts, record);
}

static bool take_for_reaping(const slru_log *log, slru_record *record)
{
    uint64_t owner = atomic_load(&record->owner);
    const uint64_t token = owner & ~CLIENT_GONE;

    if (owner == 0 || token == log->token ||
        (token != 0 && slru_presence_handle_lives(&log->store.directory, token)))
        return false;
    return atomic_compare_exchange_strong(&record->owner, &owner, CLIENT_GONE | log->token);
}

/*
 * A dead client may have changed the slot that it held without marking it as changed, and the
 * change would then never be written. The reaper can die too, so it marks the slot before it clears
 * the hold. The next reaper then simply does it all again.
 */
void slru_reap(slru_client *client, slru_record *record)
{
    if (!take_for_reaping(client->log, record))
        return;
    SLRU_PAUSE("reap.claimed");
    mark_held_slot(&client->parts, record);
    SLRU_PAUSE("reap.marked");
    atomic_store(&record->held, 0);
    release_for_kind(&client->parts, record);
    if (atomic_exchange(&record->pid, 0) != 0)
        slru_count(&record->counters[SLRU_COUNTER(reaped_clients)], 1);
    free_record(&client->parts, record);
}

slru_record *slru_reap_some(slru_client *client, slru_record *record, uint32_t calls)
{
    uint64_t living[LIVING_REMEMBERED] = {0}; /* by token */

    while (calls > 0 && (record = slru_record_next(&client->parts, record)) != NULL) {
        const uint64_t owner = atomic_load(&record->owner);
        uint64_t *known = &living[owner % LIVING_REMEMBERED];

        if (*known == owner)
            continue;
        slru_reap(client, record);
        if (atomic_load(&record->owner) == owner && owner != CLIENT_GONE) {
            *known = owner;
            calls--;
        }
    }
    return record;
}

void slru_reap_all(slru_client *client)
{
    (void)slru_reap_some(client, NULL, UINT32_MAX);
}

/* Takes the lowest free record of [first, end). */
static bool claim_record(slru_client *client, uint32_t first, uint32_t end)
{
    const slru_parts *parts = &client->parts;

    for (uint32_t i = first; i < end; i++) {
        const uint64_t taken = atomic_load(&parts->taken[i / 64]);
        slru_record *record = &parts->records[i];
        uint64_t nobody = 0;

        if (taken == UINT64_MAX)
            i |= 63;
        if ((taken >> i % 64 & 1) != 0)
            continue;
        slru_reap(client, record);
        if (atomic_compare_exchange_strong(&record->owner, &nobody, client->log->token)) {
            SLRU_PAUSE("client.claiming");
            slru_raise(&parts->region->records_used, i + 1);
            atomic_fetch_or(&parts->taken[i / 64], UINT64_C(1) << i % 64);
            client->record = record;
            return true;
        }
    }
    return false;
}

/* Finding the dead costs system calls, so it is left until no record is free. */
static int wait_for_record(slru_client *client, uint32_t first, uint32_t end)
{
    slru_deadline deadline = {.timeout_ms = RECORD_WAIT_MS};

    do {
        slru_reap_all(client);
        if (claim_record(client, first, end))
            return 0;
    } while (slru_deadline_nap(&deadline));
    for (uint32_t i = first; i < end; i++) {
        if (!slru_record_is_alive(&client->parts.records[i]))
            return SLRU_EBUSY;
    }
    return SLRU_ELIMIT;
}

int slru_client_init(slru_client *client, slru_log *log, uint32_t thread_id, uint32_t first,
                     uint32_t end)
{
    *client = (slru_client){.has_wal_hook = log->config.wal_flush != NULL,
                            .parts = log->parts,
                            .log = log,
                            .thread_id = thread_id,
                            .random = (uint32_t)slru_monotonic_ns() | 1};

    const int result = claim_record(client, first, end) ? 0 : wait_for_record(client, first, end);

    if (result < 0)
        return result;
    SLRU_PAUSE("client.claimed");
    atomic_store(&client->record->thread_id, thread_id);
    atomic_store(&client->record->read_only, slru_log_is_read_only(log));
    atomic_store(&client->record->pid, log->pid);
    return 0;
}

/*
 * We may miss a watch that begins after we have looked at its record. That is safe: the page stays
 * cached until the write is done, and a client that finds it cached does not read the file.
 */
void slru_watches_end(const slru_parts *parts, uint64_t page)
{
    for (slru_record *record = NULL; (record = slru_record_next(parts, record)) != NULL;) {
        _Atomic uint64_t *watched = &record->watched;
        uint64_t expected = page + 1;

        if (atomic_load(watched) == expected)
            (void)atomic_compare_exchange_strong(watched, &expected, 0);
    }
}
