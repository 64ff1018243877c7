/* The part of a restore's plan that is its own: what was read, and which rows are at stake. */
#ifndef TOOLS_REPAIR_FINDINGS_H
#define TOOLS_REPAIR_FINDINGS_H

#include "repair/evidence.h"

#define CONFLICTS_LISTED_MAX 1000u

typedef struct conflict {
    uint64_t xid;
    testimony said;
    short_text path; /* of a row whose hint is overruled, or empty */
    uint32_t block;
} conflict;

typedef struct findings {
    uint64_t from_wal; /* outcomes that the log lacks. An xid counts for each source that adds it */
    uint64_t from_copy;
    uint64_t from_hints;
    uint64_t shown;           /* xids with MARK_SHOWN */
    uint64_t overruled_hints; /* xids for which a row has a false hint */
    conflict *conflicts;      /* ascending; the owner frees it */
    size_t conflict_count;
} findings;

/*
 * Shows what WAL was read, and names every file of an archive that was not. Reports a failure if
 * some of it is of another history.
 */
bool findings_show_wal(const cluster_past *past, repair_plan *plan);

/* Shows how many outcomes each source gives. */
void findings_show_sources(const findings *found, const evidence *facts, repair_plan *plan);

/*
 * Shows the conflicts and, table by table, the rows of the xids with MARK_SHOWN. Reports a failure.
 */
bool findings_show_rows(findings *found, evidence *facts, repair_plan *plan);

/*
 * Warns of rows that could not be read, have xids outside the log, or were in WAL that the server
 * will not replay. Returns whether a server that starts might then be silently wrong.
 */
bool findings_warn_of_rows(const evidence *facts, repair_plan *plan);

#endif
