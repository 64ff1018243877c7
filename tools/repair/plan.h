/* What a command will do and how it ended, as text or as one JSON object on standard output. */
#ifndef TOOLS_REPAIR_PLAN_H
#define TOOLS_REPAIR_PLAN_H

#include "cli/emit.h"
#include "repair/repair.h"
#include "source/source.h"

/* Beside the four values of slru_status: the files do not say. */
#define STATUS_LOST 4

/* What becomes of an xid. */
typedef enum plan_action {
    ACTION_NONE,
    ACTION_RESTORE,       /* lost or unfinished, and decided by the evidence */
    ACTION_OVERRULE,      /* its sources disagree, and the most reliable is followed */
    ACTION_UNUSED,        /* lost, and past all that the engine has assigned */
    ACTION_KEEP_PREPARED, /* lost, and of a prepared transaction */
    ACTION_UNCOMMITTED,   /* lost, and without a commit in WAL that would have it */
    ACTION_UNNEEDED,      /* lost, undecided, and of no concern to any row */
    ACTION_UNDECIDED,     /* lost and undecided, though a row may depend on it */
    ACTION_KEEP_GUESS,    /* guessed by an earlier repair, and still undecided */
    ACTION_FILL,
    ACTION_SET,
    ACTION_LEAVE_LOST,
    ACTION_CONFLICT,
    ACTION_COUNT
} plan_action;

typedef enum plan_outcome {
    OUTCOME_NOTHING_TO_DO,
    OUTCOME_PLANNED,
    OUTCOME_APPLIED,
    OUTCOME_REFUSED, /* because of what the plan shows; nothing was changed */
    OUTCOME_FAILED
} plan_outcome;

typedef struct plan_run {
    plan_action action;
    const source *log;
    uint64_t first;
    uint64_t end;
    uint8_t from; /* statuses, or 0 where the action does not show them */
    uint8_t to;
} plan_run;

typedef struct repair_plan {
    bool json;
    const source *log;                          /* whose numbering xids are shown in */
    plan_run run;                               /* still growing */
    uint64_t xids[ACTION_COUNT];                /* of the commit log */
    uint64_t entries[KIND_COUNT][ACTION_COUNT]; /* of every log */
    uint64_t runs[KIND_COUNT][ACTION_COUNT];
    uint64_t file_count;
    bool incomplete; /* a row may be wrong or the server not start, though no log stays damaged */

    json_t *files; /* these three are held back to the end of the object */
    json_t *warnings;
    json_t *details;
} repair_plan;

/* `log` may be NULL if no xids will be listed. Every plan that is begun must be ended. */
void plan_begin(repair_plan *plan, const invocation *call, const char *command, const char *path,
                const source *log);

/* Xids come in ascending order, and neighbours that fare alike are shown as one run. */
void plan_xid(repair_plan *plan, plan_action action, uint64_t xid, uint8_t from, uint8_t to);

/* The same for any of a data directory's logs. Call plan_flush before that log is closed. */
void plan_entry(repair_plan *plan, const source *log, plan_action action, uint64_t entry);
void plan_flush(repair_plan *plan);

/* Of all the logs together. */
uint64_t plan_total(const repair_plan *plan, plan_action action);

/* A file, and what is done to it: "create", "replace" or "remove". */
void plan_file(repair_plan *plan, const char *name, const char *verb);

/* A line of the plan, and a member of the JSON object. */
void plan_detail(repair_plan *plan, const char *key, const char *value);

/* Only the line, and only the member, whose reference is taken over. */
void plan_line(const repair_plan *plan, const char *label, const char *format, ...) SLRU_PRINTF(3);
void plan_member(repair_plan *plan, const char *key, json_t *value);

/* Prints what is held back and the totals. Returns false if the plan could not be written out. */
bool plan_summarise(repair_plan *plan);

void plan_warn(repair_plan *plan, const char *format, ...) SLRU_PRINTF(2);

/* Lines of text that say what to do next. JSON has none. */
void plan_advise(const repair_plan *plan, const char *lines);

/* Says how it ended, and returns the exit status. */
tool_status plan_end(repair_plan *plan, plan_outcome outcome);

#endif
