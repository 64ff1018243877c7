/*
 * The files in a cluster's pg_wal and in archives, and which of them holds each segment of its
 * timeline's history. Every file of an archive is either offered, or has a reason why it was not.
 */
#ifndef TOOLS_CLUSTER_WAL_FILES_H
#define TOOLS_CLUSTER_WAL_FILES_H

#include "cluster/timeline.h"
#include "source/source.h"

#define NO_SEGMENT UINT64_MAX

typedef struct wal_file {
    char *path;
    uint64_t segment; /* NO_SEGMENT for a history file or a stranger */
    uint32_t timeline;
    uint32_t order; /* in which it was found */
    bool partial;
    bool archived; /* not in the cluster's own pg_wal */
    char *problem; /* why it is passed over, or NULL */
} wal_file;

typedef struct wal_files {
    const cluster_control *cluster;
    timeline_history history;
    bool history_is_lost; /* then `history` has the cluster's own timeline alone */

    /* By segment. Among those of one segment the newest timeline is first, then the best file. */
    wal_file *items;
    size_t count;
} wal_files;

/* Reports a failure, such as an archive without any WAL. The list is to be freed either way. */
bool wal_files_find(wal_files *files, const source *log, const char *const *archives, size_t count);
void wal_files_free(wal_files *files);

/* Passes over the archives' files from that segment on. */
void wal_files_end_archives(wal_files *files, uint64_t segment, const char *reason);

/* The first segment from `segment` on that has a file, or NO_SEGMENT. */
uint64_t wal_files_next(const wal_files *files, uint64_t segment);

/* The best file of a segment that is not yet passed over, or NULL. */
wal_file *wal_files_best(const wal_files *files, uint64_t segment);

/* Loads that file, expanded, and cut off where its timeline was left. */
bool wal_files_load(wal_files *files, uint64_t segment, file_bytes *loaded);

/* Gives that file up if there is another to try, and returns whether it did. */
bool wal_files_replace(wal_files *files, uint64_t segment, const char *reason);

/*
 * A timeline after the cluster's own of which its pg_wal has a segment, or 0. Only a standby or a
 * backup follows one, so in any other cluster it shows that pg_control is from before a promotion.
 */
uint32_t wal_files_unfollowed_timeline(const wal_files *files);

/* The LSN at which two copies of a cluster parted: NO_FORK on one timeline, 0 if no file says. */
uint64_t wal_files_fork(const wal_files *one, const wal_files *other);

#endif
