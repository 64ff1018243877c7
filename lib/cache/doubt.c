/* Begun and orphaned changes, which a checkpoint must not pass. */
#include "cache/doubt.h"

#include <inttypes.h>
#include <stdio.h>

#include "os/error.h"
#include "os/pause.h"

/* The table is changed one store at a time, so the count is all that a death can leave wrong. */
static void unlock_doubts(slru_region *region)
{
    uint32_t count = 0;

    for (uint32_t i = 0; i < SLRU_IN_DOUBT_MAX; i++)
        count += region->doubts.entries[i] != 0;
    atomic_store(&region->doubt_count, count);
    slru_lock_release(&region->doubts.lock);
}

static bool wait_for_doubts(const slru_client *client)
{
    return slru_lock_take(&client->parts.region->doubts.lock, client->log->config.timeout_ms) !=
           SLRU_REFUSED;
}

static int lock_doubts(slru_client *client)
{
    return wait_for_doubts(client) ? 0 : slru_client_fail_busy(client, "the commits in doubt");
}

/* Returns SLRU_IN_DOUBT_MAX if it is not there. */
static uint32_t position_of(const slru_doubts *doubts, uint64_t entry)
{
    uint32_t position = 0;

    while (position < SLRU_IN_DOUBT_MAX && doubts->entries[position] != entry)
        position++;
    return position;
}

static void insert(slru_doubts *doubts, uint64_t entry, bool tree)
{
    const uint32_t known = position_of(doubts, entry);
    const uint32_t position = known < SLRU_IN_DOUBT_MAX ? known : position_of(doubts, 0);

    if (position == SLRU_IN_DOUBT_MAX) {
        atomic_store(&doubts->overflowed, true);
        return;
    }
    doubts->trees[position] = tree || (position == known && doubts->trees[position]);
    doubts->entries[position] = entry;
}

static void adopt_and_unlock(slru_region *region, slru_record *record)
{
    const uint64_t entry = atomic_load(&record->begun);

    insert(&region->doubts, entry, atomic_load(&record->begun_tree) == entry);
    SLRU_PAUSE("doubt.inserted");

    /* Counted before the record lets go, so that whoever misses the one sees the other. */
    atomic_fetch_add(&region->doubt_count, 1);
    atomic_store(&record->begun, 0);
    unlock_doubts(region);
}

void slru_doubt_own(const slru_client *client)
{
    if (wait_for_doubts(client))
        adopt_and_unlock(client->parts.region, client->record);
}

bool slru_doubt_try_adopt(slru_region *region, slru_record *record)
{
    if (atomic_load(&record->begun) == 0)
        return true;
    if (slru_lock_try(&region->doubts.lock) == SLRU_REFUSED)
        return false;
    adopt_and_unlock(region, record);
    return true;
}

int slru_doubt_complete_tree(slru_client *client, uint64_t entry)
{
    const slru_parts *parts = &client->parts;
    const uint64_t used = atomic_load(&parts->region->records_used);
    slru_doubts *doubts = &parts->region->doubts;
    bool begun_elsewhere = false;

    for (uint64_t i = 0; i < used; i++)
        begun_elsewhere |=
            &parts->records[i] != client->record && atomic_load(&parts->records[i].begun) == entry;
    if (!begun_elsewhere && atomic_load(&parts->region->doubt_count) == 0)
        return 0;
    if (lock_doubts(client) < 0)
        return SLRU_EBUSY;

    const uint32_t position = position_of(doubts, entry);

    if (position < SLRU_IN_DOUBT_MAX)
        doubts->trees[position] = false;

    /* The engine may repeat a commit before anyone has reaped the client that began it. */
    for (uint64_t i = 0; i < used; i++) {
        uint64_t expected = entry;

        (void)atomic_compare_exchange_strong(&parts->records[i].begun_tree, &expected, 0);
    }
    unlock_doubts(parts->region);
    return 0;
}

int slru_doubt_next(slru_client *client, uint32_t *position, slru_doubt *doubt)
{
    slru_region *region = client->parts.region;

    if (atomic_load(&region->doubt_count) == 0)
        return 0;
    if (lock_doubts(client) < 0)
        return SLRU_EBUSY;
    while (*position < SLRU_IN_DOUBT_MAX && region->doubts.entries[*position] == 0)
        ++*position;

    const bool found = *position < SLRU_IN_DOUBT_MAX;

    if (found) {
        *doubt = (slru_doubt){region->doubts.entries[*position], region->doubts.trees[*position]};
        ++*position;
    }
    unlock_doubts(region);
    return found;
}

static bool tree_is_under_way(const slru_parts *parts, uint64_t entry)
{
    const uint64_t used = atomic_load(&parts->region->records_used);

    for (uint64_t i = 0; i < used; i++) {
        if (atomic_load(&parts->records[i].begun) == entry &&
            atomic_load(&parts->records[i].begun_tree) == entry)
            return true;
    }
    return false;
}

/* A client that died before its tree began left a plain doubt, which the repeat shows to be more.
 */
static void remove_and_unlock(const slru_parts *parts, const slru_doubt *doubt)
{
    slru_doubts *doubts = &parts->region->doubts;
    const uint32_t position = position_of(doubts, doubt->entry);

    if (position < SLRU_IN_DOUBT_MAX &&
        (doubt->tree || !(doubts->trees[position] || tree_is_under_way(parts, doubt->entry))))
        doubts->entries[position] = 0;
    SLRU_PAUSE("doubt.removed");
    unlock_doubts(parts->region);
}

int slru_doubt_remove(slru_client *client, const slru_doubt *doubt)
{
    const int result = lock_doubts(client);

    if (result == 0)
        remove_and_unlock(&client->parts, doubt);
    return result;
}

void slru_doubt_try_remove(const slru_client *client, const slru_doubt *doubt)
{
    slru_region *region = client->parts.region;

    if (atomic_load(&region->doubt_count) != 0 &&
        slru_lock_try(&region->doubts.lock) != SLRU_REFUSED)
        remove_and_unlock(&client->parts, doubt);
}

static int fail_waiting(slru_client *client, const slru_record *record, uint64_t entry)
{
    char awaited[80];

    (void)snprintf(awaited, sizeof awaited,
                   "the begun commit of xid %" PRIu64 " (process %" PRIu32 ")", entry,
                   atomic_load(&record->pid));
    return slru_client_fail_busy(client, awaited);
}

/* Waits until the record's begun change is done or in doubt, unless its client is to be spared. */
static int wait_for_begun(slru_client *client, slru_record *record, bool spare_living,
                          slru_deadline *deadline)
{
    const uint64_t entry = atomic_load(&record->begun);

    for (;;) {
        slru_reap(client, record);

        const uint32_t thread_id = atomic_load(&record->thread_id);

        if (entry == 0 || atomic_load(&record->begun) != entry || (spare_living && thread_id != 0))
            return 0;
        if (thread_id == client->thread_id)
            return slru_fail(&client->error, SLRU_EINVAL,
                             "this thread has begun the commit of xid %" PRIu64
                             ", which a checkpoint would wait for; finish it first",
                             entry);
        SLRU_PAUSE("checkpoint.waiting");
        if (!slru_deadline_nap(deadline))
            return fail_waiting(client, record, entry);
    }
}

static int wait_for_records(slru_client *client, bool spare_living)
{
    const uint64_t used = atomic_load(&client->parts.region->records_used);
    slru_deadline deadline = {.timeout_ms = client->log->config.timeout_ms};
    int result = 0;

    for (uint64_t i = 0; result == 0 && i < used; i++)
        result = wait_for_begun(client, &client->parts.records[i], spare_living, &deadline);
    return result;
}

int slru_doubt_gather(slru_client *client)
{
    return wait_for_records(client, true);
}

static int check_none_in_doubt(slru_client *client)
{
    slru_region *region = client->parts.region;
    slru_doubt doubt;
    uint32_t position = 0;

    if (atomic_load(&region->doubts.overflowed))
        return slru_fail(&client->error, SLRU_EINDOUBT,
                         "more than %u commits were in doubt at once; close the log everywhere, "
                         "open it with SLRU_RECOVER and replay WAL",
                         SLRU_IN_DOUBT_MAX);

    const int found = slru_doubt_next(client, &position, &doubt);

    if (found <= 0)
        return found;
    return slru_fail(&client->error, SLRU_EINDOUBT,
                     "the commit of xid %" PRIu64 " is in doubt; repeat or abort each commit that "
                     "slru_clog_in_doubt lists",
                     doubt.entry);
}

int slru_doubt_clear_way(slru_client *client)
{
    const slru_hooks *hooks = &client->log->hooks;
    int result = wait_for_records(client, false);

    if (result == 0 && hooks->settle_doubts != NULL)
        result = hooks->settle_doubts(client);
    return result < 0 ? result : check_none_in_doubt(client);
}
