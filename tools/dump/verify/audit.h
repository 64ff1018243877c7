/*
 * Holding a cluster's commit log against its rows and its WAL, which both repeat some of what the
 * log says. The question is what the server will make of each row once it has recovered.
 */
#ifndef TOOLS_DUMP_VERIFY_AUDIT_H
#define TOOLS_DUMP_VERIFY_AUDIT_H

#include "cluster/stakes.h"
#include "dump/problem.h"
#include "dump/verify/replay.h"

#define AUDIT_ROWS_LISTED_MAX 20u

typedef struct audit_fault {
    problem cause;
    slru_range xids;
} audit_fault;

/* A row with an xid that is outside the log. */
typedef struct stray_row {
    problem cause;
    short_text path;
    uint32_t block;
    uint32_t item;
    uint32_t xid;
    bool is_xmin;
} stray_row;

typedef struct audit {
    table_scan tables;
    replay wal;
    short_text damaged_prepared; /* a file of pg_twophase; if there is one, no xid was judged */

    audit_fault *faults; /* of live xids, ascending */
    size_t fault_count;
    stakes at_stake;
    stray_row strays[AUDIT_ROWS_LISTED_MAX]; /* the first, and no two alike in one table */
    size_t stray_count;
    uint64_t stray_rows;
    uint32_t oldest_stray; /* of those with PROBLEM_ROW_TOO_OLD */
    uint64_t cut_off;      /* xids that rows need, and that were judged by the shape of their run */

    struct audit_state *state;
} audit;

/* Reports a failure. The result is to be freed either way. */
bool audit_take(audit *result, source *log, bool reads_tables);
void audit_free(audit *result);

/* The first xid from `next` on that is past all that rows carry, damaged rows aside. */
uint32_t audit_next_unused(const audit *result, uint32_t next);

#endif
