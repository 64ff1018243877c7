/* Finding and running the server's own pg_waldump, which alone knows its version's records. */
#ifndef TOOLS_CLUSTER_WALDUMP_H
#define TOOLS_CLUSTER_WALDUMP_H

#include "cluster/wal_line.h"
#include "source/source.h"

typedef struct waldump {
    char program[PATH_MAX];
    uint32_t major;
    char zone[16];
    char complaint[256]; /* why the latest run stopped early */
} waldump;

/* `chosen` is the value of --pg-waldump, or NULL. Reports a failure. */
bool waldump_find(waldump *dumper, const cluster_control *cluster, const char *chosen);

typedef struct waldump_request {
    const char *directory;
    uint32_t timeline; /* in the names of all the files */
    uint64_t start;
    uint64_t end;
    void (*visit)(void *state, wal_record *record);
    void *state;
} waldump_request;

typedef enum waldump_result {
    WALDUMP_FINISHED,
    WALDUMP_STOPPED, /* at a record that is not valid, as also at the end of the WAL */
    WALDUMP_FAILED   /* which it reports */
} waldump_result;

/*
 * Visits the records of transactions and checkpoints, each kind in order, and sets `reached` to the
 * start of the last record known to be valid.
 */
waldump_result waldump_run(waldump *dumper, const waldump_request *request, uint64_t *reached);

#endif
