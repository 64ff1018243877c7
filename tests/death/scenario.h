/* What the victims of the sweeps do. Between them, the scenarios pass every pause point. */
#ifndef TESTS_DEATH_SCENARIO_H
#define TESTS_DEATH_SCENARIO_H

#include "death/stage.h"
#include "death/victim.h"

enum {
    OLD_PAGE = SEGMENT_PAGES, /* starts out in its file only */
    NEW_PAGE = OLD_PAGE + 4,  /* the newest, which starts out cached and clean */
    END_PAGE
};

/* Who sets which cell of a page. */
enum {
    CELL_OF_SETUP,
    CELL_OF_PREPARATION,
    CELL_OF_VICTIM,
    CELL_ABORTED_BY_VICTIM,
    CELL_OF_SECOND_VICTIM,
    CELL_OF_BYSTANDER,
    CELL_OF_SURVIVOR,
    SCENARIO_CELLS
};

typedef enum company {
    WITH_SURVIVOR, /* another process has the log open */
    ALONE,         /* the log is closed, and the victim opens it */
    FROM_NOTHING   /* the same, and there is no log yet */
} company;

typedef void action(actor *self);

typedef struct scenario {
    const char *name;
    subject_id subject;
    action *act;
    action *prepare; /* by the process that made the log, or NULL */
    company company;

    /* If set, an earlier victim does this, and is killed at that point. */
    action *first_act;
    const char *first_point;
    bool first_lingers; /* it is killed only once the victim has halted */
} scenario;

/* Those with a survivor come first. */
extern const scenario scenarios[];
extern const size_t scenario_count;

/* A scenario under way. */
typedef struct performance {
    stage *stage;
    actor survivor; /* unless the victim is alone */
    victim *victim; /* halted before its first point */
    victim *lingering;
} performance;

/* The subtransaction log for a scenario's trees, or NULL. It can serve many performances. */
slru_log *scenario_open_parents(const scenario *script);

performance scenario_begin(const scenario *script, slru_format format, slru_log *parents);

#endif
