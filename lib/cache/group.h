/*
 * Group commit: many commits that one client, their leader, has begun at once.
 *
 * A record has room to announce one commit. A leader announces its group's in a table that all
 * leaders share, and checkpoints and reapers treat each of them like the one in a record (I8).
 * Nothing here takes a lock.
 */
#ifndef SLRU_CACHE_GROUP_H
#define SLRU_CACHE_GROUP_H

#include "cache/client.h"

/* How the table names the client of a record. It is never 0. */
static inline uint32_t slru_group_leader(const slru_parts *parts, const slru_record *record)
{
    return (uint32_t)(record - parts->records) + 1;
}

/* Whether the record's client has begun a commit. The caller owns the record or is reaping it. */
static inline bool slru_record_has_begun(const slru_record *record)
{
    return atomic_load(&record->begun) != 0 || (record->duties & SLRU_LEADING) != 0;
}

bool slru_group_has(const slru_client *client, uint64_t entry);

/* Adds an entry that is not in the client's group yet. Returns false if the table is full. */
bool slru_group_add(slru_client *client, uint64_t entry);

/* Takes the entry out of the client's group, if it is there. */
void slru_group_remove(slru_client *client, uint64_t entry);

/* Empties the group of a record that the caller is reaping, once its commits are in doubt. */
void slru_group_disband(const slru_parts *parts, slru_record *record);

#endif
