/*
 * The backup or replica that --from names. It is evidence only for the history that it shares with
 * the target, and only up to where the target has come.
 *
 * Three things go wrong otherwise. Another cluster has other outcomes altogether. A copy that was
 * started as a server, like the old primary after a failover, gives the same xids to other
 * transactions. And a primary that is ahead of a standby has committed a transfer of which the
 * standby has only the debit. So the copy must show the same system identifier and, unless it has
 * never written WAL of its own, the same WAL. If it may have gone on beyond what is shared, only
 * the xids count that had ended at a checkpoint before that.
 */
#ifndef TOOLS_REPAIR_COPY_H
#define TOOLS_REPAIR_COPY_H

#include "cluster/past.h"
#include "repair/statuses.h"

typedef struct log_copy {
    source log; /* numbered as the target's is */
    guess_set guesses;

    /*
     * If it was closed at a native target's own last checkpoint, where the xids of both end; or 0.
     */
    uint64_t twin_end;

    bool may_be_clone; /* no WAL shows that the two have one history; see lineage.h */

    /* The LSN up to which the two share their history, or NO_FORK if all of the copy is in it. */
    uint64_t shared_end;
    uint64_t trusted_end; /* the first entry that may be from after that, or UINT64_MAX */
} log_copy;

/*
 * Opens --from as a log of the same kind as `log`, and makes it prove itself. `past` is NULL if the
 * log has no pg_control, and its range may then grow. Reports a failure, after which there is
 * nothing to close.
 */
bool copy_open(log_copy *copy, source *log, cluster_past *past, const invocation *call);

/* The same for another log of the two data directories, which needs no new proof. */
bool copy_open_fellow(log_copy *copy, source *log, const log_copy *proved);

/* Numbers it anew, after the range of `log` has changed. */
void copy_align(log_copy *copy, source *log);
void copy_close(log_copy *copy);

/* The end of the entries of `log` that could no longer change at a checkpoint, or 0 if unknown. */
uint64_t settled_end(const source *log, const cluster_control *checkpoint);

bool copy_has_page(const log_copy *copy, uint64_t number);

/* Those that it lacks, has guessed or is not trusted for are STATUS_LOST. Reports a failure. */
bool copy_statuses(log_copy *copy, uint64_t page, uint8_t statuses[PAGE_XIDS]);

/* Warns of what was ignored, and of older xids that the copy has and the repair did not look at. */
void copy_warn(const log_copy *copy, const source *log, repair_plan *plan);

#endif
