/*
 * Regions that are no longer the log's: invalidating them, before anyone changes the files without
 * them, and removing those that nobody uses.
 *
 * A handle learns that it is stale from a flag in its region, so whoever replaces a region has to
 * reach it. The region's name in /dev/shm proves nothing: anyone may remove it, and another process
 * may see another /dev/shm. The locks on the directory say which regions are in use, and the rule
 * (I13) is that nobody starts writing while one of those may still be trusted.
 */
#ifndef SLRU_HANDLE_STALE_H
#define SLRU_HANDLE_STALE_H

#include "os/presence.h"
#include "os/shared.h"

/* ---- Invalidating ---------------------------------------------------------------------------- */

/* The caller holds the gate, and has found that no other handle has the log open for writing. */

/*
 * Invalidates the region in the mapping, which the directory's name in /dev/shm leads to, and frees
 * that name.
 */
void slru_invalidate_named(const slru_presence *presence, const slru_mapping *mapping);

/* Does that to whatever has the name, if anything does. Fails as slru_shared_map does. */
int slru_invalidate_leftover(const slru_presence *presence, slru_error *error);

/*
 * Fails with SLRU_EBUSY if a read-only handle or a forked child might go on trusting a region other
 * than `own_id`, which may be 0.
 */
int slru_check_none_trusted(const slru_presence *presence, uint64_t own_id, slru_error *error);

/* Fails with SLRU_EBUSY and the complaint if another handle has the log open in that role. */
int slru_check_absent(const slru_presence *presence, slru_role role, const char *complaint,
                      slru_error *error);

/* For a tool that changes the files, and has no handle. */

/*
 * Fails with SLRU_EBUSY if the log is open anywhere, or its PostgreSQL server is running. Otherwise
 * discards any cache left by dead processes, and makes openers wait until `presence` is closed.
 */
int slru_exclude(slru_presence *presence, const slru_directory *directory, slru_error *error);

/* ---- Orphans --------------------------------------------------------------------------------- */

/*
 * An orphan is a region in /dev/shm that no process has mapped. A crash leaves one behind. The next
 * open of that log removes it, but if the directory was deleted there is no next open. Nobody ever
 * joins an orphan, so removing one loses nothing, and needs no gate.
 */

typedef enum slru_region_use {
    SLRU_REGION_IN_USE,
    SLRU_REGION_ORPHANED,
    SLRU_REGION_REMOVED, /* it was orphaned */
    SLRU_REGION_UNKNOWN  /* of another layout, or unfinished */
} slru_region_use;

typedef struct slru_region_report {
    const char *path;
    uint64_t bytes;
    slru_region_use use;
    int system_errno; /* why it could not be examined or removed, or 0 */
} slru_region_report;

typedef void slru_region_visitor(void *state, const slru_region_report *report);

/* Reports every region in /dev/shm, and removes the orphans if told to. Fails with SLRU_EIO. */
int slru_orphans_visit(bool remove_them, slru_region_visitor *visit, void *state,
                       slru_error *error);

/* Removes the directory's region if it is an orphan. */
void slru_orphan_remove(const slru_directory *directory);

/* Removes the directory's regions that were kept as proof for readers which have since died. */
void slru_orphans_remove_set_aside(const slru_directory *directory);

#endif
