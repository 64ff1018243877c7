/* An entrant is one contestant, at given sizes, with its worker processes ready for a workload. */
#ifndef BENCH_ENTRANT_H
#define BENCH_ENTRANT_H

#include "bench.h"
#include "logs.h"
#include "worker.h"

struct setup {
    enum contestant contestant;
    enum workload workload;
    uint32_t processes;
    struct history history;
    slru_config config; /* PostgreSQL takes `buffers` from it, and the flat array nothing */
};

/* What was not measured is NAN. */
struct result {
    double mops;                   /* millions of operations a second, in the median round */
    double round_mops[ROUNDS_MAX]; /* in the order of the rounds */
    double slowest_mops;
    double fastest_mops;
    double cpu_ns; /* per operation, in the median round */
    double p50_ns; /* per call, with one reading of the clock */
    double p99_ns;
    double p999_ns;
    double miss_percent;
    double lock_wait_percent; /* operations that found their bank locked; libslru only */
    double buffers;
    double memory_kib;
};

struct entrant {
    struct setup setup;
    struct arena *arena;
    int arena_descriptor;
    pid_t children[WORKERS_MAX]; /* the workers, or the server that has them; 0 once reaped */
    uint32_t child_count;
    int stop_signal;
    struct scratch_log log; /* libslru only */

    /* Of the rounds so far. */
    uint32_t rounds;
    double mops[ROUNDS_MAX];
    double cpu_ns[ROUNDS_MAX];
    uint64_t entries;
    uint64_t misses;
    uint64_t lock_waits;
};

/* Starts the contestant on a fresh copy of the history, and warms it up. */
struct entrant *entrant_open(const struct setup *setup);

/* Times one more round, of at most ROUNDS_MAX. */
void entrant_time_round(struct entrant *entrant);

/* Times single calls, reads back all commits, and frees the entrant. */
struct result entrant_close(struct entrant *entrant);

/* Measures entrants by turns, so that a drift of the machine touches them all alike. */
void contest(const struct setup *setups, size_t count, struct result *results);

/* libslru at its defaults, on the usual history. */
struct setup default_setup(enum workload workload, uint32_t processes);

/* Whether the command line asks for such a row. */
bool row_selected(enum workload workload, uint32_t processes);

/* Sorts `values`. */
double median(double *values, size_t count);

/* Each contestant's way to start its workers, in a file of its own. */
void library_start(struct entrant *entrant);
void postgres_start(struct entrant *entrant);
void flat_start(struct entrant *entrant);

/* From now on, closing or failing ends whatever is in `children` with this signal. */
void entrant_expect_children(struct entrant *entrant, int stop_signal);

/* Forks the workers. Returns true in each of them, with its index, and false in the parent. */
bool entrant_fork_workers(struct entrant *entrant, uint32_t *index);

/* module.c and all of ours that it needs, as one text, which the build generates. */
extern const char module_source[];

/* As pg_config gives it, or NULL if no server was started. */
const char *postgres_version(void);

#endif
