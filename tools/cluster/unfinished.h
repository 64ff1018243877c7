/*
 * Telling what a crash leaves from what a disk loses. Both are xids that the log has in progress,
 * for ever, and that rows carry. The server takes them for aborted, which is right only after a
 * crash. A hint bit or a WAL record of a commit proves a loss, and WAL that covers a transaction
 * without one clears it. Where neither speaks, there is the shape of the run of such xids:
 *
 * - A disk loses whole sectors. A crash knows nothing of them.
 * - A crash cuts off one transaction for each session. That may have thousands of savepoints, but
 *   only one first command, and each savepoint got its xid by writing a row.
 * - An outdated file lacks the newest outcomes. A crash is seldom the last thing that a cluster
 *   lives through, so at the end of the log far fewer sessions are believed.
 */
#ifndef TOOLS_CLUSTER_UNFINISHED_H
#define TOOLS_CLUSTER_UNFINISHED_H

#include "cluster/status_map.h"

/* Of the xids in a run, those that are neither prepared nor accounted for by the WAL. */
typedef struct run_census {
    uint64_t xids;
    uint64_t with_rows;
    uint64_t with_first_command; /* see heap_row */
} run_census;

/* The run of xids in progress around `xid`, as far as it lies before `end`. */
slru_range unfinished_run(const status_map *statuses, uint64_t xid, uint64_t end);

/* Whether a crash would hardly have left such a run. One that no row carries does not matter. */
bool unfinished_is_doubtful(const source *log, const status_map *statuses, slru_range run,
                            run_census census);

#endif
