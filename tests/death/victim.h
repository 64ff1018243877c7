/*
 * Child processes that halt at the library's pause points. A halted victim is stopped by SIGSTOP,
 * with whatever locks it holds, until the test lets it go on or kills it.
 */
#ifndef TESTS_DEATH_VICTIM_H
#define TESTS_DEATH_VICTIM_H

#include "support/all.h"

typedef struct victim victim;

/* Forks, and returns once `body` has called victim_ready. Points before that are passed. */
victim *victim_start(child_body *body, void *argument);
void victim_ready(void);

/* Starts a victim that calls `work` with a client of its own, and halts it at `point`. */
typedef void victim_work(slru_client *client);
victim *victim_halted_at(const char *point, slru_log *log, victim_work *work);

/* For a table of such victims. */
typedef struct halt_plan {
    const char *point;
    victim_work *work;
} halt_plan;

/* Halts a victim likewise, and kills it there. */
void kill_at(const char *point, slru_log *log, victim_work *work);

/* Runs it to its next visit of `point`, which it must reach. */
void victim_run_to(victim *self, const char *point);

/*
 * Runs it over that many points of any name, counting at most four visits in a row of one. Returns
 * the last, or NULL if it has finished.
 */
const char *victim_step(victim *self, uint32_t points);

/* Lets it run on, and later waits for its end, which must be a success. */
void victim_release(victim *self);
void victim_await(const victim *self);

/* Both at once. */
void victim_finish(victim *self);

void victim_kill(victim *self);

/* Makes this thread call `work` at its next visit of `point`. */
void call_at_point(const char *point, void (*work)(void *context), void *context);

/* Makes this process give up the processor at about one point in `odds`, to vary interleavings. */
void yield_at_points(random_source source, uint32_t odds);

#endif
