/* The timeline that a data directory is on, and where two data directories parted. */
#ifndef TOOLS_CLUSTER_LINEAGE_H
#define TOOLS_CLUSTER_LINEAGE_H

#include "cluster/timeline.h"
#include "cluster/wal_files.h"

uint32_t lineage_timeline(const cluster_control *cluster);

/*
 * Loads the history of a cluster's timeline from its pg_wal or from `archives`, which may be NULL.
 * Without such a file the history is left empty. Reports a failure.
 */
bool lineage_load(timeline_history *history, const source *log, const wal_files *archives);

/*
 * Sets `fork` to the LSN at which two copies of a cluster parted, to NO_FORK if they are on one
 * timeline, and to 0 if no history file says. Reports a failure.
 */
bool lineage_fork(const source *one, const source *other, const wal_files *archives,
                  uint64_t *fork);

#endif
