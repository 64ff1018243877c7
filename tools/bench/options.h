/* The command line. */
#ifndef BENCH_OPTIONS_H
#define BENCH_OPTIONS_H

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
extern const char *const lock_policy_names[LOCK_POLICIES];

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

    /* For the custom scenario. */
    slru_config config;
    uint32_t postgres_buffers;
    double abort_percent;
    bool writer;
};

/* Constant once options_parse has returned. */
extern struct options options;

/* Returns the index of the first operand. Exits after --help, --version and bad usage. */
int options_parse(int argc, char **argv);

/* Explains that `value` is not a valid `what`, and exits with status 2. */
_Noreturn void options_refuse(const char *what, const char *value, const char *expected);

bool selected(const struct selection *selection, uint32_t number);

#endif
