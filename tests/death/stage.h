/*
 * A log on four buffers, with a journal in shared memory of what the library has promised about it.
 * Every call made through an actor goes into the journal, so any process can check the log at any
 * time, whoever has died.
 */
#ifndef TESTS_DEATH_STAGE_H
#define TESTS_DEATH_STAGE_H

#include "death/subject.h"

enum {
    FIRST_PAGE = SEGMENT_PAGES - 2, /* so that a truncation soon has a file to remove */
    PAGES_MAX = 4 * SEGMENT_PAGES
};

/* What is known of a cell. It only rises. */
typedef enum promise {
    UNTOUCHED, /* must read as unset */
    ATTEMPTED, /* may read either way, and is in the WAL */
    SET,       /* acknowledged, or seen by a lookup: must read as set */
    DURABLE    /* set before a checkpoint that succeeded: must be in the files */
} promise;

typedef struct stage {
    const subject *subject;
    slru_config config;
    slru_log *parents; /* for trees, and otherwise NULL */
    uint32_t cells;    /* in use on each page */

    pretend_wal wal;
    _Atomic uint64_t lsn;
    _Atomic uint64_t end_page;          /* cells before it may be set */
    _Atomic uint64_t attempted_horizon; /* pages before it may be gone */
    _Atomic uint64_t horizon;           /* pages before it must be */
    _Atomic uint64_t promises[PAGES_MAX][CELLS_MAX];
} stage;

/* A process's access to a stage. */
typedef struct actor {
    stage *stage;
    slru_log *log;
    slru_client *client;
    slru_client *parents;
} actor;

/* The log is created by the first actor, and has no pages until one extends it. */
stage *stage_create(subject_id id, slru_format format, uint32_t cells, slru_log *parents);

/* Copies the files, as the death of every process would leave them, and checks the copy. */
void stage_check_files(stage *self);

/* Opens the log for recovery, checks what was durable, and redoes the rest. */
actor stage_recover(stage *self);

/* Opens the log, which everyone has closed, checks all of it and closes it. */
void stage_check_closed(stage *self);

/* `config` is the stage's, or a variation of it. */
int actor_try_open(actor *self, stage *on, const slru_config *config);
actor actor_open(stage *on);
int actor_close(const actor *self);

/* These return the library's result. A cell that may be truncated counts as set. */
int actor_set(const actor *self, cell at);
int actor_lead(const actor *self, cell first, cell second); /* as a reserved group of commits */
int actor_extend(const actor *self, uint64_t end_page);
int actor_truncate(const actor *self, uint64_t oldest_page);
int actor_checkpoint(const actor *self);
int actor_end_recovery(const actor *self);

#define expect_done(self, call) expect_ok((self)->client, call)

/* The lookup must succeed and agree with the journal. */
void actor_check(const actor *self, cell at);

/* The same for every cell of which at least `least` is promised. */
void actor_check_all(const actor *self, promise least);

/* Repeats each commit in doubt. */
void actor_resolve_doubts(const actor *self);

bool actor_sees_state(const actor *self, uint32_t state);

/*
 * As the only process left: resolves doubts, closes the log, and checks it after reopening. Returns
 * whether that took a recovery, which only a death inside a sync may cause.
 */
bool actor_wind_up(actor *self);

#endif
