/*
 * Regions in /dev/shm that no process has mapped.
 *
 * A crash leaves the log's region behind. The next open of that log removes it, but if the
 * directory was deleted there is no next open. Nobody ever joins a region that nobody has mapped,
 * so removing one loses nothing, whether or not its log still exists. None of this needs the gate.
 */
#ifndef SLRU_HANDLE_ORPHANS_H
#define SLRU_HANDLE_ORPHANS_H

#include "os/shared.h"

typedef enum slru_region_use {
    SLRU_REGION_IN_USE,
    SLRU_REGION_ORPHANED,
    SLRU_REGION_REMOVED, /* it was orphaned */
    SLRU_REGION_UNKNOWN  /* made by libslru 1.0, whose users leave no mark on it, or unfinished */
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

#endif
