/*
 * Changes that a checkpoint must not pass (I8): begun ones, which it waits for, and orphaned ones,
 * which are in doubt until the layer above finds them resolved. An entry is never 0.
 */
#ifndef SLRU_REGION_DOUBT_H
#define SLRU_REGION_DOUBT_H

#include "region/client.h"

typedef struct slru_doubt {
    uint64_t entry;
    bool tree; /* other entries change with it, so its own value does not show that it is done */
} slru_doubt;

/* Puts the client's begun change in doubt. If the wait for the lock times out, it stays begun. */
void slru_doubt_own(const slru_client *client);

/* The same, without waiting, for a record that the caller is reaping. Returns whether none is left.
 */
bool slru_doubt_try_adopt(slru_region *region, slru_record *record);

/* Notes that the whole tree of `entry` has been changed, for whoever else began it. */
int slru_doubt_complete_tree(slru_client *client, uint64_t entry);

/*
 * Finds the first doubt from *position on, and moves past it. Returns 1, or 0 if there is none.
 * This and the next fail with SLRU_EBUSY.
 */
int slru_doubt_next(slru_client *client, uint32_t *position, slru_doubt *doubt);

/* Removes the doubt about that entry, unless it is a tree's and `doubt` is not. */
int slru_doubt_remove(slru_client *client, const slru_doubt *doubt);

/* The same, if it can be done without waiting. */
void slru_doubt_try_remove(const slru_client *client, const slru_doubt *doubt);

#endif
