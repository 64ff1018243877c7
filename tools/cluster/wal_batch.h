/*
 * Choosing the WAL segments that are on a cluster's history, and laying a run of them out for
 * pg_waldump, which wants plain files of one timeline in one directory.
 */
#ifndef TOOLS_CLUSTER_WAL_BATCH_H
#define TOOLS_CLUSTER_WAL_BATCH_H

#include "cluster/timeline.h"
#include "cluster/wal_files.h"

#define WAL_NONE UINT64_MAX

typedef struct wal_batch {
    wal_files *files;
    const timeline_history *history;
    uint64_t system_identifier;
    uint64_t archives_end; /* the first segment that is taken from pg_wal only */
    uint64_t foreign;      /* files that were of another cluster */

    char directory[PATH_MAX]; /* temporary */
    uint32_t timeline;        /* in the names there */
    uint64_t first;           /* the segments that are laid out */
    uint64_t count;
    uint64_t end; /* the LSN up to which they are of use */
    bool full;    /* the next segment may well be there too */
} wal_batch;

/* Makes the directory, given the members before `foreign`. Reports a failure. */
bool wal_batch_open(wal_batch *batch);
void wal_batch_close(wal_batch *batch);

/* The first segment from `segment` on that has a file not yet found useless, or WAL_NONE. */
uint64_t wal_batch_next(const wal_batch *batch, uint64_t segment);

/* Lays out neighbouring segments of [first, end), as far as they go. Reports a failure. */
bool wal_batch_fill(wal_batch *batch, uint64_t first, uint64_t end);

/* Gives up the file in use for a segment if there is another to try, and returns whether it did. */
bool wal_batch_replace(const wal_batch *batch, uint64_t segment);

#endif
