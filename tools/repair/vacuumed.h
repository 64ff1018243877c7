/*
 * Whether a loss that gave no error has already cost rows. A server that ran on it took committed
 * work for aborted. Where it only read such rows it left false hints, which the tables show. But
 * where it pruned or vacuumed, inserted rows are gone and deleted ones are back, and nothing in the
 * tables says so. The right statuses would then make the cluster look sound.
 *
 * No row is lost so if the file was damaged after the server last wrote, or if a copy that is as
 * new as the cluster still has the outcome. Otherwise the WAL must have the whole transaction, and
 * no later record may prune a row that it inserted, or revive one that it deleted. Where a record
 * does not say which rows it concerns, they are looked for in the table.
 */
#ifndef TOOLS_REPAIR_VACUUMED_H
#define TOOLS_REPAIR_VACUUMED_H

#include "repair/evidence.h"

/*
 * Looks at the xids with MARK_MISREAD, and warns of each table that has or may have lost rows.
 * Returns whether there is any.
 */
bool vacuumed_find(evidence *facts, repair_plan *plan);

#endif
