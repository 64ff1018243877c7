/*
 * The harness's memory: a stack, shared with forked children. It keeps the harness off malloc, so
 * that every allocation that is counted or failed is the library's.
 */
#ifndef TESTS_DISK_ARENA_H
#define TESTS_DISK_ARENA_H

#include <stddef.h>

/* Memory with arbitrary contents, which lasts until an earlier mark is released. */
void *arena_take(size_t bytes);

size_t arena_mark(void);
void arena_release(size_t mark);

#endif
