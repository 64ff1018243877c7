/*
 * A timeline and its ancestors. When a standby is promoted its timeline forks from the old one, and
 * from there on the two give the same xids to different transactions.
 */
#ifndef TOOLS_CLUSTER_TIMELINE_H
#define TOOLS_CLUSTER_TIMELINE_H

#include "os/base.h"

#define HISTORY_BYTES_MAX (UINT32_C(1) << 20)
#define NO_FORK UINT64_MAX

/* The WAL before `end` that no earlier span covers was written on `timeline`. */
typedef struct timeline_span {
    uint32_t timeline;
    uint64_t end; /* NO_FORK for the last */
} timeline_span;

typedef struct timeline_history {
    timeline_span *spans; /* oldest first; the owner frees it */
    size_t count;
} timeline_history;

/*
 * Parses the text of `timeline`'s .history file, which for timeline 1 is empty. Returns NULL, or
 * else what is wrong with it, and then there is nothing to free.
 */
const char *history_parse(timeline_history *history, uint32_t timeline, const char *text,
                          size_t bytes);

/* The LSN up to which two histories are the same, or NO_FORK. */
uint64_t history_fork(const timeline_history *one, const timeline_history *other);

#endif
