/* A worker process: what it needs from a contestant, and how it serves the benchmark. */
#ifndef BENCH_WORKER_H
#define BENCH_WORKER_H

#include "arena.h"

struct worker;

/* A contestant, as its workers see it. A negative result is an error. */
struct operations {
    /* workload_run, compiled for this very table so that no call below is indirect. */
    bool (*run)(struct worker *worker, const uint32_t *entries, uint32_t count);

    int (*status)(void *context, uint64_t xid);
    int (*statuses)(void *context, const uint64_t *xids, int8_t *statuses); /* optional */
    int (*extend)(void *context, uint64_t first_xid_of_page);
    int (*commit)(void *context, uint64_t xid);

    /* Here 0 stands for no parent. */
    int64_t (*parent)(void *context, uint64_t xid);
    int (*set_parent)(void *context, uint64_t xid, uint64_t parent); /* for every xid in order */
    int (*checkpoint_parents)(void *context);

    /* Lookups that read a file, by at least every worker that has made this call. */
    uint64_t (*misses)(void *context);
    const char *(*last_error)(void *context); /* optional */
};

struct worker {
    const struct operations *operations;
    void *context;
    struct arena *arena;
    uint32_t index;
    uint64_t random_state;
    uint64_t extended_xid; /* the arena's, when this worker last looked */
};

/* Carries out each step that the arena orders, until the process is killed. */
_Noreturn void worker_serve(struct arena *arena, uint32_t index,
                            const struct operations *operations, void *context);

/* Ends the benchmark with `message`, unless another worker has done so. */
void arena_fail(struct arena *arena, const char *message);

/* Reports a wrong answer or an error about `xid`. Returns false, for the caller to pass on. */
__attribute__((cold)) bool worker_reject(struct worker *worker, uint64_t xid, int64_t answer,
                                         int64_t expected);

/* Makes sure that the page of `xid` exists, as an engine does under its xid allocation lock. */
bool worker_extend(struct worker *worker, uint64_t xid);

#endif
