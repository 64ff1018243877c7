/*
 * Merging PostgreSQL's multixact offsets, multixact members and commit times. An entry of these is
 * zero until it is written and never changes after that, so a copy has it whole or not at all.
 * Functions report their failure.
 */
#ifndef TOOLS_REPAIR_ENTRIES_H
#define TOOLS_REPAIR_ENTRIES_H

#include "repair/target.h"

/* Plans the merge of the target's own log, which is of one of those kinds. */
bool entries_merge(repair_target *target);

/*
 * The same for the logs that go with it, as far as the copy has them: all three if PATH is a whole
 * data directory, and the members if it is the offsets.
 */
bool entries_merge_fellows(repair_target *target);

/* Refuses a summarised plan in which entries conflict, and applies any other. */
plan_outcome entries_conclude(repair_target *target);

#endif
