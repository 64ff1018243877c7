/*
 * Retiring the regions of earlier handles, before anyone changes the log's files without them.
 *
 * A handle learns that it is stale from a flag in its region, so whoever replaces a region has to
 * reach it. The region's name in /dev/shm proves nothing: anyone may remove it, and another process
 * may see another /dev/shm. The locks on the directory say which regions are in use, and the rule
 * (I13) is that nobody starts writing while one of those may be unretired.
 *
 * The caller holds the gate, and has found that no other handle has the log open for writing.
 */
#ifndef SLRU_HANDLE_RETIRE_H
#define SLRU_HANDLE_RETIRE_H

#include "os/presence.h"
#include "os/shared.h"

/*
 * Retires the region in the mapping, which the directory's name in /dev/shm leads to, and frees
 * that name.
 */
void slru_retire_named(const slru_presence *presence, const slru_mapping *mapping);

/* Does that to whatever has the name, if anything does. Fails as slru_shared_map does. */
int slru_retire_leftover(const slru_presence *presence, slru_error *error);

/*
 * Fails with SLRU_EBUSY if a read-only handle or a forked child might go on trusting a region other
 * than `own_id`, which may be 0.
 */
int slru_check_all_retired(const slru_presence *presence, uint64_t own_id, slru_error *error);

/* Fails with SLRU_EBUSY and the complaint if another handle has the log open in that role. */
int slru_check_absent(const slru_presence *presence, slru_role role, const char *complaint,
                      slru_error *error);

#endif
