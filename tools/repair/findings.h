/* The part of restore's plan that is its own: what each source gave, and what stays open. */
#ifndef TOOLS_REPAIR_FINDINGS_H
#define TOOLS_REPAIR_FINDINGS_H

#include "repair/evidence/tables.h"
#include "repair/evidence/wal.h"

#define CONFLICTS_LISTED_MAX 1000u

typedef struct restore_findings {
    evidence facts;
    wal_report wal;
    table_report tables;
    bool has_copy;
    bool *place_is_lost; /* for each of the tables' places: the log had lost that xid */
    uint64_t conflicts[CONFLICTS_LISTED_MAX];
    size_t conflict_count;
} restore_findings;

/* Shows how many outcomes each source gives. */
void findings_show_sources(const restore_findings *found, repair_plan *plan);

/* Shows the conflicts and the undecided xids. `found` must last until the plan has ended. */
void findings_show_open(const restore_findings *found, repair_plan *plan);

#endif
