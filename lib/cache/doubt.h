/*
 * The table of commits in doubt.
 *
 * An engine writes a commit record to its WAL and then sets the status. If a checkpoint fell
 * between the two and the machine then crashed, redo would start after the record and the commit
 * would be lost. So a client announces a commit before it writes the record, and checkpoints wait
 * for announced commits (I8). Such a commit is "begun".
 *
 * If the client dies, closes or fails with a commit begun, nobody is left to wait for, and only the
 * WAL knows whether the transaction committed. The commit then moves to this table, and checkpoints
 * fail until the engine has repeated or aborted it. This layer cannot read a status, so it is
 * clog/in_doubt.c that decides when a doubt is resolved.
 */
#ifndef SLRU_CACHE_DOUBT_H
#define SLRU_CACHE_DOUBT_H

#include "cache/client.h"

typedef struct slru_doubt {
    uint64_t entry; /* the xid, which is never 0 */

    /*
     * It has subtransactions. The top of a tree turns committed before its children do, so a
     * committed top does not show that the commit is complete.
     */
    bool tree;
} slru_doubt;

/*
 * Returns where the table has `entry`, or SLRU_IN_DOUBT_MAX. It needs no lock: a doubt stays in one
 * position, and is found if it is in the table throughout the call.
 */
static inline uint32_t slru_doubt_find(const slru_doubts *doubts, uint64_t entry)
{
    const uint32_t reach = atomic_load(&doubts->reach);

    for (uint64_t probe = entry; probe - entry < reach; probe++) {
        if (atomic_load(&doubts->entries[probe % SLRU_IN_DOUBT_MAX]) == entry)
            return (uint32_t)(probe % SLRU_IN_DOUBT_MAX);
    }
    return SLRU_IN_DOUBT_MAX;
}

/*
 * Returns 0 for nearly every xid that is not in doubt, in one load. It may also do so for a doubt
 * that is only just being added, so no guarantee may rest on it.
 */
SLRU_FAST_PATH uint32_t slru_is_suspect(const slru_region *region, uint64_t entry)
{
    return atomic_load_explicit(&region->doubts.suspects[entry % SLRU_SUSPECTS],
                                memory_order_relaxed);
}

static inline bool slru_is_in_doubt(const slru_region *region, uint64_t entry)
{
    return slru_doubt_find(&region->doubts, entry) < SLRU_IN_DOUBT_MAX;
}

/*
 * Puts the commit of `entry` in doubt after it has failed, if this client had begun it. If the wait
 * for the table's lock times out, the commit stays begun, which holds checkpoints back as well.
 */
void slru_doubt_own(slru_client *client, uint64_t entry);

/*
 * Puts in doubt every commit that a dead or closed client had begun. The caller is reaping that
 * client's record. Returns false, without waiting, if somebody else has the table's lock.
 */
bool slru_doubt_try_adopt(const slru_parts *parts, slru_record *record);

/* Tells whoever else began the commit of this tree that the caller has committed all of it. */
void slru_doubt_complete_tree(slru_client *client, uint64_t entry);

/*
 * Finds the first doubt at or after *position, and moves *position past it. Returns 1, 0 if there
 * is none, or SLRU_EBUSY.
 */
int slru_doubt_next(slru_client *client, uint32_t *position, slru_doubt *doubt);

/*
 * Removes a doubt that the caller has seen resolved. If the caller took it for a single xid and it
 * has since turned out to be a tree, it stays. Fails with SLRU_EBUSY.
 */
int slru_doubt_remove(slru_client *client, const slru_doubt *doubt);

/* The same, but does nothing if somebody else has the table's lock. */
void slru_doubt_try_remove(const slru_client *client, const slru_doubt *doubt);

#endif
