/* The WAL segments and history files in pg_wal and in archives, found by their names. */
#ifndef TOOLS_CLUSTER_WAL_FILES_H
#define TOOLS_CLUSTER_WAL_FILES_H

#include "source/source.h"

#define WAL_HISTORY UINT64_MAX /* the `segment` of a history file */

typedef struct wal_file {
    char *path; /* absolute */
    uint64_t segment;
    uint32_t timeline;
    uint32_t order; /* in which it was found */
    bool partial;
    bool archived; /* not in the cluster's own pg_wal */
    bool rejected; /* it has proved to be of no use */
} wal_file;

/* By segment. Among those of one segment the newest timeline is first, and then the best file. */
typedef struct wal_files {
    wal_file *items;
    size_t count;
    uint64_t segment_bytes;
} wal_files;

/* "pg_wal", or "pg_xlog" before PostgreSQL 10. */
const char *wal_directory_name(const cluster_control *cluster);

/* Reports a failure, such as an archive without any WAL. The list is to be freed either way. */
bool wal_files_find(wal_files *files, const source *log, const char *const *archives, size_t count);
void wal_files_free(wal_files *files);

/* Writes the name that PostgreSQL gives a segment. */
void wal_segment_name(const wal_files *files, uint32_t timeline, uint64_t segment,
                      char name[SLRU_NAME_BYTES]);

#endif
