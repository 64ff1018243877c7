/*
 * Restoring PostgreSQL's multixact offsets, multixact members and commit times. An entry of these
 * is zero until it is written and never changes after that, so a source has it whole or not at all.
 * The WAL has a record for each multixact. Commit times come from the copy alone.
 */
#ifndef TOOLS_REPAIR_ENTRIES_H
#define TOOLS_REPAIR_ENTRIES_H

#include "cluster/past_multixacts.h"
#include "repair/copy.h"

typedef struct entry_repair {
    /* The caller sets these. `copy` may be NULL. */
    repair_target *target;
    past_multixacts logged;
    log_copy *copy;

    updaters *copied; /* the copy's multixacts before `copied_end`, or NULL */
    uint32_t copied_end;
} entry_repair;

/*
 * Plans the target's own log if it is of those kinds, and the logs that go with it: all three if
 * PATH is a whole data directory, and the members if it is the offsets. Reports a failure.
 */
bool entries_plan(entry_repair *repair);
void entries_free(entry_repair *repair);

/* As updaters_find, for a multixact that the target's files lack. */
bool entries_find_updater(entry_repair *repair, uint32_t multixact, uint32_t *xid);

/* Says what to do about entries that stay lost. */
void entries_warn(repair_plan *plan);

#endif
