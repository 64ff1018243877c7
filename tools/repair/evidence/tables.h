/* Reading every table for its hint bits, and for the xids that rows have no hint for. */
#ifndef TOOLS_REPAIR_EVIDENCE_TABLES_H
#define TOOLS_REPAIR_EVIDENCE_TABLES_H

#include "repair/evidence/evidence.h"

#define PLACES_MAX (UINT32_C(1) << 22)
#define SKIPS_LISTED_MAX 1024u

/* The first row that was found to need an undecided xid, or to contradict another source. */
typedef struct row_place {
    uint32_t xid;
    uint32_t relation; /* an index into `relations` */
    uint32_t block;
} row_place;

/* Neighbouring pages that told nothing, or not all, for one reason. */
typedef struct skipped_pages {
    uint32_t relation;
    uint32_t first_block;
    uint32_t last_block;
    const char *reason;
} skipped_pages;

typedef struct table_report {
    uint64_t pages;
    char **relations; /* only those that a place or a skip refers to */
    size_t relation_count;
    row_place *places; /* by xid */
    size_t place_count;
    skipped_pages *skips;
    size_t skip_count;
    uint64_t skipped; /* pages, listed or not */

    /* How far outside the live range the xids lie that rows need; 0 if none does. */
    uint32_t needed_before;
    uint32_t needed_after;
} table_report;

/*
 * Call it after the other witnesses have spoken, so that only what they leave open needs a place.
 * Reports a failure. The report is to be freed either way.
 */
bool tables_read(evidence *facts, const source *log, table_report *report);
void table_report_free(table_report *report);

/* NULL if no row was noted for the xid. */
const row_place *table_place_of(const table_report *report, uint64_t xid);

/* Warns of the pages that were skipped. */
void table_warn(const table_report *report, repair_plan *plan);

#endif
