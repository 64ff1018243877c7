/*
 * Catching a source that comes from a clone: a server that was started from a plain copy of the
 * files. It has the cluster's identifier and timeline, and gives the same xids and LSNs to other
 * work. Unbroken WAL rules that out. Where there is none, the cluster's own pages are the
 * witnesses:
 *
 * - A page has the LSN at which the record of its last change ends. If that lies in a stretch of
 *   WAL, a record of the stretch must end there.
 * - A row stays where it is for life. If its transaction had ended when a backup began, the backup
 *   must have that very row in that place.
 */
#ifndef TOOLS_REPAIR_LINEAGE_H
#define TOOLS_REPAIR_LINEAGE_H

#include "cluster/tables.h"
#include "repair/copy.h"

#define LINEAGE_PAGES 32u

/* A stretch that does not reach the checkpoint. A clone's may begin as the cluster's own. */
typedef struct loose_stretch {
    slru_range lsns;
    uint64_t newest[LINEAGE_PAGES]; /* of the pages' LSNs in it, descending; then zeroes */
} loose_stretch;

typedef struct loose_wal {
    loose_stretch *stretches; /* the owner frees it */
    size_t count;
} loose_wal;

/* In this order: after a reading of the WAL, with each page of the tables, and at the end. */
loose_wal lineage_find_loose(const cluster_past *past);
void lineage_note_page(const loose_wal *loose, uint64_t lsn);
void lineage_check_wal(const loose_wal *loose, cluster_past *past); /* sets `diverges_at` */

/* Looks in the copy for the rows that `known` does not settle. Reports a failure. */
bool lineage_check_copy(const log_copy *copy, const source *log, const status_map *known);

#endif
