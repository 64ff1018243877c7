/* Giving lost xids a status that the user has chosen, for `fill` and `merge --fill`. */
#ifndef TOOLS_REPAIR_GUESS_H
#define TOOLS_REPAIR_GUESS_H

#include "repair/rewrite.h"

typedef struct status_guess {
    const source *log;
    uint8_t status;
    assigned_end assigned;
} status_guess;

/*
 * Fills the xid at `index`, which is live and lost. One that was never assigned must not get a
 * final status, since the engine will use it; where that cannot be told, this reports a failure.
 */
bool guess_xid(const status_guess *guess, page_edit *page, uint32_t index);

/* Says what giving transactions this status does to the data if it is wrong. */
void guess_warn(repair_plan *plan, uint8_t status);

#endif
