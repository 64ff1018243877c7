/* Giving lost xids a status that the user has chosen, where nothing better is known. */
#ifndef TOOLS_REPAIR_GUESS_H
#define TOOLS_REPAIR_GUESS_H

#include "cluster/prepared.h"
#include "repair/evidence/tables.h"
#include "repair/rewrite.h"

typedef struct status_guess {
    const source *log;
    uint8_t status;
    assigned_end assigned;
    prepared_xids prepared;
    uint64_t running_from; /* the xids from here on may have been running at the last checkpoint */
    bool has_hints;
    evidence hints;
} status_guess;

/*
 * `status` is as typed, or NULL if nothing will be guessed. Reports a failure, after which there is
 * nothing to close.
 */
bool guess_open(status_guess *guess, source *log, const invocation *call, const char *status);
void guess_close(status_guess *guess);

/* Reads the tables, if the log has any, so that no guess contradicts a hint. Reports a failure. */
bool guess_read_hints(status_guess *guess, source *log, repair_plan *plan);

/* Gives the lost xid at `index` the status of its hint bits, and returns whether it has any. */
bool guess_follow_hint(const status_guess *guess, page_edit *page, uint32_t index);

/*
 * Fills the xid at `index`, which is live and lost. One that was never assigned must not get a
 * final status, since the engine will use it; where that cannot be told, this reports a failure.
 */
bool guess_xid(const status_guess *guess, page_edit *page, uint32_t index);

/* Says what giving transactions this status does to the data if it is wrong. */
void guess_warn(repair_plan *plan, uint8_t status);

#endif
