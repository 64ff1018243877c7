/*
 * The table in which leaders announce the commits of their groups.
 *
 * A commit takes the first free position from its xid modulo the table's size. A leader takes a
 * position by storing its own name there, and fills in the xid afterwards; it gives the position
 * back in the opposite order. Wherever it dies, a reaper can tell which positions were its.
 */
#include "cache/group.h"

#include "os/pause.h"

/* Returns SLRU_GROUP_COMMITS_MAX if the entry is not in the client's group. */
static uint32_t find_member(const slru_client *client, uint64_t entry)
{
    const slru_groups *groups = &client->parts.region->groups;

    for (uint32_t distance = 0; distance < client->group_reach; distance++) {
        const uint32_t position = (uint32_t)((entry + distance) % SLRU_GROUP_COMMITS_MAX);

        if (atomic_load(&groups->entries[position]) == entry &&
            atomic_load(&groups->leaders[position]) ==
                slru_group_leader(&client->parts, client->record))
            return position;
    }
    return SLRU_GROUP_COMMITS_MAX;
}

/* The first release pairs with the load by a waiting checkpoint, which must see the status. */
static void vacate_position(slru_groups *groups, uint32_t position)
{
    atomic_store_explicit(&groups->entries[position], 0, memory_order_release);
    SLRU_PAUSE("group.withdrawn");
    atomic_store_explicit(&groups->leaders[position], 0, memory_order_release);
}

bool slru_group_has(const slru_client *client, uint64_t entry)
{
    return find_member(client, entry) < SLRU_GROUP_COMMITS_MAX;
}

bool slru_group_add(slru_client *client, uint64_t entry)
{
    slru_groups *groups = &client->parts.region->groups;
    const uint32_t leader = slru_group_leader(&client->parts, client->record);

    SLRU_ASSERT(entry != 0 && !slru_group_has(client, entry));
    slru_record_set_duty(client->record, SLRU_LEADING, true);
    for (uint32_t distance = 0; distance < SLRU_GROUP_COMMITS_MAX; distance++) {
        const uint64_t position = (entry + distance) % SLRU_GROUP_COMMITS_MAX;
        uint32_t nobody = 0;

        if (atomic_load(&groups->leaders[position]) != 0 ||
            !atomic_compare_exchange_strong(&groups->leaders[position], &nobody, leader))
            continue;
        SLRU_PAUSE("group.position-taken");
        atomic_store(&groups->entries[position], entry);
        client->group_size++;
        client->group_reach = (uint32_t)slru_max(client->group_reach, distance + 1);
        return true;
    }
    slru_record_set_duty(client->record, SLRU_LEADING, client->group_size > 0);
    return false;
}

void slru_group_remove(slru_client *client, uint64_t entry)
{
    const uint32_t position = find_member(client, entry);

    if (position == SLRU_GROUP_COMMITS_MAX)
        return;
    vacate_position(&client->parts.region->groups, position);
    if (--client->group_size == 0) {
        client->group_reach = 0;
        slru_record_set_duty(client->record, SLRU_LEADING, false);
    }
}

void slru_group_disband(const slru_parts *parts, slru_record *record)
{
    slru_groups *groups = &parts->region->groups;

    for (uint32_t i = 0; i < SLRU_GROUP_COMMITS_MAX; i++) {
        if (atomic_load(&groups->leaders[i]) == slru_group_leader(parts, record))
            vacate_position(groups, i);
    }
    slru_record_set_duty(record, SLRU_LEADING, false);
}
