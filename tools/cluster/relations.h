/* The files of a data directory that may hold a table's rows, in every tablespace. */
#ifndef TOOLS_CLUSTER_RELATIONS_H
#define TOOLS_CLUSTER_RELATIONS_H

#include "source/source.h"

typedef struct relation_file {
    int directory;
    const char *name;
    const char *relation; /* as pg_relation_filepath gives it: base/5/16384 */
    uint32_t segment;     /* 1 for 16384.1 */
    uint64_t bytes;
} relation_file;

/* Calls `visit` with each, until it fails. Reports a failure, such as a missing tablespace. */
bool relations_walk(const source *log, bool (*visit)(void *state, const relation_file *file),
                    void *state);

/* Whether the log is in a data directory that has tables, as a copy of a few files is not. */
bool relations_exist(const source *log);

#endif
