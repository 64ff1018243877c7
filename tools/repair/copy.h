/* The backup or replica that --from names, and how much of it is this log's own past. */
#ifndef TOOLS_REPAIR_COPY_H
#define TOOLS_REPAIR_COPY_H

#include "cluster/lineage.h"
#include "repair/statuses.h"

typedef struct log_copy {
    source log;    /* numbered as the repaired log is */
    uint64_t fork; /* the LSN at which their timelines part, or NO_FORK */

    /* From this entry on, what the copy has may come from after the fork. UINT64_MAX without one.
     */
    uint64_t trusted_end;
} log_copy;

/*
 * Opens `path` as a log of the same kind as `log`, and checks that it is a copy. `archives` may be
 * NULL. A log without pg_control may get a wider range. Reports a failure, after which there is
 * nothing to close.
 */
bool copy_open(log_copy *copy, const char *path, source *log, const invocation *call,
               const wal_files *archives);
void copy_close(log_copy *copy);

/* Whether anything in it is known to be from before the fork. Reports a failure. */
bool copy_is_usable(const log_copy *copy, const source *log, const char *remedy);

bool copy_has_page(const log_copy *copy, uint64_t number);

/* Those that it lacks, or that cannot be trusted, are STATUS_LOST. Reports a failure. */
bool copy_statuses(log_copy *copy, uint64_t page, uint8_t statuses[PAGE_XIDS]);

/* Warns of a fork, and of older xids that the copy has and the repair did not look at. */
void copy_warn(const log_copy *copy, const source *log, repair_plan *plan);

#endif
