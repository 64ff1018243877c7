/* Begun and orphaned changes, which a checkpoint must not pass. */
#include "region/doubt.h"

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

    SLRU_ASSERT(entry != 0 && slru_lock_is_mine(&doubts->lock)); /* (I8) */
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
