/*
 * A child process under ptrace, which can be halted at any point of its work.
 *
 * A death leaves only shared memory and files behind, so two deaths with no change to either in
 * between are alike. The points are therefore the instructions that change the region, and the
 * system calls.
 */
#ifndef TESTS_STEPPED_TRACEE_H
#define TESTS_STEPPED_TRACEE_H

#include "support/all.h"

typedef struct tracee {
    pid_t pid;
    const void *region;
    size_t region_bytes;
    void *last_seen;       /* a copy of the region */
    uintptr_t system_call; /* the address of some such instruction */
} tracee;

typedef struct point {
    uintptr_t address;
    uint32_t round; /* how many earlier points have the same address */
} point;

/* Why this build or this kernel cannot trace, or NULL if it can. */
const char *tracing_obstacle(void);

/* Forks, and returns once `body` has called tracee_halt. Its next call of that is its finish. */
tracee tracee_start(child_body *body, void *argument, const slru_config *config);
void tracee_halt(void);

/* Runs it to its finish. Returns how many points it passed, which must be within `capacity`. */
uint32_t tracee_list_points(const tracee *self, point *points, uint32_t capacity);

/* Runs it until just after the point. Returns false if it has come to its finish instead. */
bool tracee_run_past(const tracee *self, point target);

/* Executes that many instructions, or up to the first point. Returns how many it did. */
uint32_t tracee_creep(const tracee *self, uint32_t instructions);

void tracee_run_to_finish(const tracee *self);

/* Lets it go on from its finish as an ordinary child. */
void tracee_release(const tracee *self);

#endif
