/* The log that a command works on, with everyone else kept out. Functions report their failure. */
#ifndef TOOLS_REPAIR_TARGET_H
#define TOOLS_REPAIR_TARGET_H

#include "repair/plan.h"
#include "repair/undo_record.h"
#include "source/users.h"

/* How much of the log a command has to understand. */
typedef enum target_need {
    NEED_DIRECTORY, /* `log` stays closed */
    NEED_ANY_LOG,
    NEED_COMMIT_LOG, /* with 8 KiB pages and, if native, its control file */
    NEED_ORIGINAL,   /* the same, but it is only read, so its segments may be compressed */
    NEED_DURABLE_LOG /* a commit log, or PostgreSQL's multixacts or commit times */
} target_need;

typedef struct repair_target {
    const invocation *call;
    location place;
    open_directory directory;
    log_lock *lock; /* NULL for a mere plan in a data directory */
    undo_records undo;
    bool has_log;
    source log;
    repair_plan plan;
    const char *command;
} repair_target;

/* Opens the first operand, calls `work` and closes it again. Fails if the log is in use. */
tool_status target_run(const invocation *call, const char *command, target_need need,
                       tool_status (*work)(repair_target *target));

/* Whether an open source is of that kind, with pages of 8 KiB. A lone segment can be. */
bool require_repairable(const source *log, log_kind kind);

void target_begin_plan(repair_target *target);

/* Adds a native log's UUID, range and state to the plan. `geometry` is that log's. */
void target_describe_control(repair_target *target, const slru_control *control,
                             const slru_geometry *geometry);

/* Puts a change of a file in the plan and, with --apply, in the undo record. */
bool target_change(repair_target *target, const file_change *entry);

/* With --apply, makes the changes. The plan has been summarised. */
plan_outcome target_apply(repair_target *target);

/* "create", "replace" or "remove". */
const char *change_verb(const file_image *from, const file_image *to);

#endif
