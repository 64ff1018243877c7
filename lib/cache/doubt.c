/*
 * The table of commits in doubt.
 *
 * It is a hash table. A doubt takes the first free position from its xid modulo the table's size,
 * and never moves. `reach` says how many positions a search must try, so that a commit can see in a
 * load or two, and without the lock, that it is not one of those in doubt.
 */
#include "cache/doubt.h"

#include "cache/group.h"
#include "os/pause.h"

/*
 * Rebuilds what is derived from the table's entries: their count, the reach, and `suspects`, a
 * filter by which a commit sees in one load that its xid is not in doubt. A doubt enters or leaves
 * the table by a single store, so these three are all that a process can leave wrong by dying with
 * the lock.
 */
static void recount_doubts(slru_region *region)
{
    uint32_t count = 0;
    uint64_t reach = 0;
    uint8_t suspects[SLRU_SUSPECTS] = {0};

    for (uint32_t i = 0; i < SLRU_IN_DOUBT_MAX; i++) {
        const uint64_t entry = atomic_load(&region->doubts.entries[i]);

        if (entry != 0) {
            count++;
            suspects[entry % SLRU_SUSPECTS] = 1;
            reach = slru_max(reach, (i - entry) % SLRU_IN_DOUBT_MAX + 1);
        }
    }
    for (uint32_t i = 0; i < SLRU_SUSPECTS; i++)
        atomic_store_explicit(&region->doubts.suspects[i], suspects[i], memory_order_relaxed);
    atomic_store(&region->doubts.reach, (uint32_t)reach);
    atomic_store(&region->doubt_count, count);
}

static bool accept_doubts(slru_region *region, slru_grant grant)
{
    if (grant == SLRU_INHERITED)
        recount_doubts(region);
    return grant != SLRU_REFUSED;
}

static bool try_lock_doubts(slru_region *region)
{
    return accept_doubts(region, slru_lock_try(&region->doubts.lock));
}

static bool wait_for_doubts(const slru_client *client)
{
    slru_region *region = client->parts.region;

    return accept_doubts(region,
                         slru_lock_take(&region->doubts.lock, client->log->config.timeout_ms));
}

static int lock_doubts(slru_client *client)
{
    return wait_for_doubts(client) ? 0 : slru_client_fail_busy(client, "the commits in doubt");
}

/*
 * Adds a doubt. An xid that is in the table already is not added twice, but it is marked as a tree
 * if the caller knows it to be one.
 */
static void insert_doubt(slru_doubts *doubts, uint64_t entry, bool tree)
{
    const uint32_t known = slru_doubt_find(doubts, entry);

    SLRU_ASSERT(entry != 0 && slru_lock_is_mine(&doubts->lock)); /* (I8) */
    if (known < SLRU_IN_DOUBT_MAX) {
        if (tree)
            atomic_store(&doubts->trees[known], true);
        return;
    }
    for (uint32_t distance = 0; distance < SLRU_IN_DOUBT_MAX; distance++) {
        const uint64_t position = (entry + distance) % SLRU_IN_DOUBT_MAX;

        if (atomic_load(&doubts->entries[position]) != 0)
            continue;
        if (distance >= atomic_load(&doubts->reach))
            atomic_store(&doubts->reach, distance + 1);
        atomic_store(&doubts->trees[position], tree);
        atomic_store(&doubts->entries[position], entry);
        return;
    }
    /*
     * The table is full, so the xid is dropped and the engine cannot be told which commit to
     * repeat. No checkpoint may pass that commit, so this flag makes them all fail until recovery
     * builds a new region and replays the WAL (I8).
     */
    atomic_store(&doubts->overflowed, true);
}

/*
 * Moves the commit that a record announces into the table. A checkpoint looks at the announcements
 * first and at the table afterwards, so the doubt is inserted and counted before the announcement
 * is withdrawn. In the other order, the checkpoint could see neither.
 */
static void adopt_single(slru_region *region, slru_record *record)
{
    const uint64_t entry = atomic_load(&record->begun);

    insert_doubt(&region->doubts, entry, atomic_load(&record->begun_tree) == entry);
    SLRU_PAUSE("doubt.inserted");
    recount_doubts(region);
    atomic_store(&record->begun, 0);
}

/* The same, in the same order, for all the commits of a dead leader's group. */
static void adopt_group(const slru_parts *parts, slru_record *record)
{
    slru_region *region = parts->region;
    const uint32_t leader = slru_group_leader(parts, record);

    for (uint32_t i = 0; i < SLRU_GROUP_COMMITS_MAX; i++) {
        if (atomic_load(&region->groups.leaders[i]) != leader)
            continue;

        /* It is 0 if the leader died after taking the position and before filling it. */
        const uint64_t entry = atomic_load(&region->groups.entries[i]);

        if (entry != 0)
            insert_doubt(&region->doubts, entry, false);
        SLRU_PAUSE("doubt.member-inserted");
    }
    recount_doubts(region);
    slru_group_disband(parts, record);
}

/*
 * A group announces its members as single xids. While the leader commits one of them as a tree, its
 * record announces that xid too, and only the record says that it is a tree. Suppose that the
 * group's announcement entered the table first, and we then died. The table would show a single
 * xid, which a committed top resolves even if its children are still sub-committed. So here and in
 * slru_doubt_try_adopt, the record's announcement is moved before the group's.
 */
void slru_doubt_own(slru_client *client, uint64_t entry)
{
    slru_region *region = client->parts.region;
    const bool single = entry != 0 && atomic_load(&client->record->begun) == entry;
    const bool member = slru_group_has(client, entry);

    if (!(single || member) || !wait_for_doubts(client))
        return;
    if (single)
        adopt_single(region, client->record);
    if (member) {
        insert_doubt(&region->doubts, entry, false);
        recount_doubts(region);
        slru_group_remove(client, entry);
    }
    slru_lock_release(&region->doubts.lock);
}

bool slru_doubt_try_adopt(const slru_parts *parts, slru_record *record)
{
    if (!slru_record_has_begun(record))
        return true;
    if (!try_lock_doubts(parts->region))
        return false;
    if (atomic_load(&record->begun) != 0)
        adopt_single(parts->region, record);
    if (record->duties & SLRU_LEADING)
        adopt_group(parts, record);
    slru_lock_release(&parts->region->doubts.lock);
    return true;
}

/*
 * A tree in doubt is resolved only once somebody has committed all of it, which no status shows. So
 * whoever completes a tree turns its doubt into that of a single xid, which the committed top then
 * resolves. The engine may repeat the commit before anyone has reaped the client that died in it,
 * so the same is done to any record that still announces the tree.
 *
 * The tree is committed whatever happens here. If the wait for the lock times out, the doubt merely
 * stays, and the engine repeats the commit once more.
 */
void slru_doubt_complete_tree(slru_client *client, uint64_t entry)
{
    const slru_parts *parts = &client->parts;
    const uint64_t used = atomic_load(&parts->region->records_used);
    slru_doubts *doubts = &parts->region->doubts;
    bool begun_elsewhere = false;

    /* The records come before the table, since a reaper may be moving the commit between them. */
    for (uint64_t i = 0; i < used; i++)
        begun_elsewhere |=
            &parts->records[i] != client->record && atomic_load(&parts->records[i].begun) == entry;
    if (!(begun_elsewhere || slru_is_in_doubt(parts->region, entry)) || !wait_for_doubts(client))
        return;

    const uint32_t position = slru_doubt_find(doubts, entry);

    if (position < SLRU_IN_DOUBT_MAX)
        atomic_store(&doubts->trees[position], false);
    for (uint64_t i = 0; i < used; i++) {
        uint64_t expected = entry;

        (void)atomic_compare_exchange_strong(&parts->records[i].begun_tree, &expected, 0);
    }
    slru_lock_release(&doubts->lock);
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
    slru_lock_release(&region->doubts.lock);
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

/*
 * A client may die after slru_clog_begin_commit but before slru_clog_commit_tree, so its doubt is
 * recorded as a single xid. When another client repeats that commit as a tree, the top turns
 * committed before the children do, and the doubt looks resolved. Keep it until the tree is
 * complete, or a checkpoint could pass while the children are still sub-committed.
 *
 * A caller that sets `doubt->tree` has seen the top aborted or truncated, since it knows that a
 * committed top proves nothing. No child is left to wait for then, so the doubt is simply removed.
 */
static void remove_doubt_and_unlock(const slru_parts *parts, const slru_doubt *doubt)
{
    slru_doubts *doubts = &parts->region->doubts;
    const uint32_t position = slru_doubt_find(doubts, doubt->entry);

    if (position < SLRU_IN_DOUBT_MAX &&
        (doubt->tree || !(doubts->trees[position] || tree_is_under_way(parts, doubt->entry))))
        atomic_store(&doubts->entries[position], 0);
    SLRU_PAUSE("doubt.removed");
    recount_doubts(parts->region);
    slru_lock_release(&doubts->lock);
}

int slru_doubt_remove(slru_client *client, const slru_doubt *doubt)
{
    const int result = lock_doubts(client);

    if (result == 0)
        remove_doubt_and_unlock(&client->parts, doubt);
    return result;
}

void slru_doubt_try_remove(const slru_client *client, const slru_doubt *doubt)
{
    if (try_lock_doubts(client->parts.region))
        remove_doubt_and_unlock(&client->parts, doubt);
}
