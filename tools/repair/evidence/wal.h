/* The commits and aborts in whatever is left of a cluster's WAL, along its timeline's history. */
#ifndef TOOLS_REPAIR_EVIDENCE_WAL_H
#define TOOLS_REPAIR_EVIDENCE_WAL_H

#include "cluster/wal_files.h"
#include "repair/evidence/evidence.h"

/* WAL that was read without a break. */
typedef struct wal_stretch {
    uint64_t start;
    uint64_t end;
} wal_stretch;

typedef struct wal_report {
    wal_stretch *stretches; /* the owner frees it */
    size_t stretch_count;

    /* The xids before this one had ended at the `fork` that was asked about. 0 if not known. */
    uint64_t settled_at_fork;
} wal_report;

typedef struct wal_job {
    const source *log;
    wal_files *files;
    const char *program; /* the value of --pg-waldump, or NULL */
    uint64_t fork;
    repair_plan *plan; /* for warnings */
} wal_job;

/* Reports a failure. WAL that is missing or damaged is none. */
bool wal_read(evidence *facts, const wal_job *job, wal_report *report);

#endif
