/*
 * A timeline and its ancestors. When a standby is promoted its timeline forks from the old one, and
 * from there on the two give the same xids to different transactions.
 */
#ifndef TOOLS_CLUSTER_TIMELINE_H
#define TOOLS_CLUSTER_TIMELINE_H

#include "cluster/control.h"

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

/* A standby, also one that was promoted a moment ago, may be past its checkpoint's timeline. */
static inline uint32_t timeline_of(const cluster_control *cluster)
{
    return (uint32_t)slru_max(cluster->timeline, cluster->min_recovery_timeline);
}

static inline bool is_standby(const cluster_control *cluster)
{
    return cluster->state == CLUSTER_SHUT_DOWN_IN_RECOVERY ||
           cluster->state == CLUSTER_IN_ARCHIVE_RECOVERY;
}

/*
 * A base backup that is simply started as a server forks too, but stays on its timeline. If that is
 * how a data directory began, this returns where the backup did, and otherwise NO_FORK.
 */
uint64_t timeline_cloned_at(const char *data_directory, const cluster_control *cluster);

#endif
