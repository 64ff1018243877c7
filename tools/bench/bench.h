/* slru-bench: its options and its scenarios. */
#ifndef BENCH_BENCH_H
#define BENCH_BENCH_H

#include <slru/slru.h>

#include "arena.h"

enum contestant {
    CONTESTANT_LIBSLRU,
    CONTESTANT_POSTGRES,
    CONTESTANT_FLAT,
    CONTESTANT_COUNT
};

enum {
    ROUNDS_MAX = 99,
    LOCK_POLICIES = 3,
    POSTGRES_BUFFERS = 1024 /* the most that PostgreSQL 18 chooses by itself */
};

#define ABORT_PERCENT 0.1
#define LARGE_SHARED_BUFFERS (UINT64_C(8) << 30) /* with which it chooses that many */

extern const char *const contestant_names[CONTESTANT_COUNT];

/* A choice among small numbers. */
struct selection {
    bool given; /* if not, everything counts as chosen */
    bool chosen[WORKERS_MAX + 1];
};

struct options {
    struct selection workloads;
    struct selection contestants;
    struct selection processes;

    uint64_t history_xids;
    uint64_t duration_ns;
    uint32_t rounds;
    const char *pg_config;
    const char *directory;
    const char *output; /* or NULL */
    bool json;
};

/* Constant once the command line has been read. */
extern struct options options;

static inline bool selected(const struct selection *selection, uint32_t number)
{
    return !selection->given || selection->chosen[number];
}

/* ---- The scenarios, each of which reports in one table or a few ---------------------------- */

/* compare.c */
void scenario_targets(void);
void scenario_defaults(void);
void scenario_old(void);
void scenario_sizes(void);
void scenario_buffers(void);
void scenario_parents(void);

/* Lists the rows of those scenarios in which PostgreSQL was the faster, if any ran. */
void report_losses(void);

/* restart.c */
void scenario_restart(void);
void scenario_refill(void);

/* The end of recovery, with the longer or the shorter history of the first of those. */
double end_of_recovery_ns(bool longer);

/* Each in the file of its name. */
void scenario_cliffs(void);
void scenario_dump(void);
void scenario_find(void);
void scenario_locks(void);
void scenario_stalls(void);
void scenario_transactions(void);

#endif
