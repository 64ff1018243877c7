/* The linker's --wrap sends the library's allocations and unlocks through these counters. */
#ifndef TESTS_UNIT_WRAPPERS_H
#define TESTS_UNIT_WRAPPERS_H

#include <stdint.h>

extern uint64_t allocations;

/* The allocation that brings the count to this number fails. */
extern uint64_t failing_allocation;

/* Counted as they are released, since there are many ways to take one. */
extern uint64_t locks;

#endif
