/* A worker process: what it needs from a contestant, how it serves the benchmark, and its loops. */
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

    /* run_transactions, compiled likewise, and a bare one that commits or stays open. Optional. */
    bool (*transactions)(struct worker *worker, const uint32_t *ages, uint32_t count);
    int (*bare_transaction)(struct worker *worker, bool stays_open);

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

/* ---- The timed loops ----------------------------------------------------------------------- */

/*
 * They are the same source for every contestant, and are inlined into each, where the
 * table of operations is a constant. Each returns false after reporting a wrong answer.
 */
#define TIMED_LOOP static inline __attribute__((always_inline)) bool

TIMED_LOOP run_lookups(struct worker *worker, const struct operations *operations,
                       const uint32_t *entries, uint32_t count)
{
    void *const context = worker->context;

    for (const uint32_t *end = entries + count; entries < end; entries++) {
        const uint32_t entry = *entries;
        const int answer = operations->status(context, entry_xid(entry));

        if (answer != entry_outcome(entry))
            return worker_reject(worker, entry_xid(entry), answer, entry_outcome(entry));
    }
    return true;
}

/* The loops around the call have a fixed length and no branch, so that they are vectorised. */
TIMED_LOOP run_batches(struct worker *worker, const struct operations *operations,
                       const uint32_t *entries, uint32_t count)
{
    uint64_t xids[BATCH_XIDS];
    int8_t answers[BATCH_XIDS];

    for (const uint32_t *end = entries + count; entries < end; entries += BATCH_XIDS) {
        int differences = 0;

        for (size_t i = 0; i < BATCH_XIDS; i++)
            xids[i] = entry_xid(entries[i]);
        operations->statuses(worker->context, xids, answers); /* errors show in the answers */
        for (size_t i = 0; i < BATCH_XIDS; i++)
            differences |= answers[i] ^ entry_outcome(entries[i]);
        for (size_t i = 0; differences != 0 && i < BATCH_XIDS; i++)
            if (answers[i] != entry_outcome(entries[i]))
                return worker_reject(worker, xids[i], answers[i], entry_outcome(entries[i]));
    }
    return true;
}

TIMED_LOOP commit_next(struct worker *worker, const struct operations *operations, uint64_t *xid)
{
    *xid = atomic_fetch_add(&worker->arena->next_xid, 1);
    if (*xid >= worker->extended_xid && !worker_extend(worker, *xid))
        return false;

    const int result = operations->commit(worker->context, *xid);
    return result == 0 || worker_reject(worker, *xid, result, 0);
}

TIMED_LOOP run_commits(struct worker *worker, const struct operations *operations, uint32_t count)
{
    uint64_t xid;

    for (uint32_t i = 0; i < count; i++)
        if (!commit_next(worker, operations, &xid))
            return false;
    return true;
}

/* Here the entries are ages. An xid that another worker drew may still be in progress. */
TIMED_LOOP run_mixed(struct worker *worker, const struct operations *operations,
                     const uint32_t *ages, uint32_t count)
{
    const struct history history = worker->arena->history;
    const bool alone = worker->arena->workers == 1;
    void *const context = worker->context;
    uint64_t newest;

    for (const uint32_t *end = ages + count; ages < end; ages += MIXED_LOOKUPS) {
        if (!commit_next(worker, operations, &newest))
            return false;
        for (size_t i = 0; i < MIXED_LOOKUPS; i++) {
            const uint64_t xid = newest - ages[i];
            const int answer = operations->status(context, xid);

            if (answer != outcome_of(&history, xid) &&
                (answer != ANSWER_IN_PROGRESS || alone || xid < history.next_xid || xid == newest))
                return worker_reject(worker, xid, answer, outcome_of(&history, xid));
        }
    }
    return true;
}

/* Here an entry is an xid, counted from the first child, above the distance to its parent. */
TIMED_LOOP run_parents(struct worker *worker, const struct operations *operations,
                       const uint32_t *entries, uint32_t count)
{
    const uint64_t first_xid = first_child_xid(&worker->arena->history);
    void *const context = worker->context;

    for (uint32_t i = 0; i < count; i++) {
        const uint64_t xid = first_xid + (entries[i] >> PARENT_DISTANCE_BITS);
        const int64_t parent = (int64_t)parent_at(xid, entries[i] % (1U << PARENT_DISTANCE_BITS));
        const int64_t answer = operations->parent(context, xid);

        if (answer != parent)
            return worker_reject(worker, xid, answer, parent);
    }
    return true;
}

/* Uses up `count` entries, which must be a whole number of calls. */
TIMED_LOOP workload_run(struct worker *worker, const struct operations *operations,
                        const uint32_t *entries, uint32_t count)
{
    const enum workload workload = worker->arena->workload;

    if (is_batched(workload) && operations->statuses)
        return run_batches(worker, operations, entries, count);
    if (workload == WORKLOAD_COMMIT)
        return run_commits(worker, operations, count);
    if (workload == WORKLOAD_MIXED)
        return run_mixed(worker, operations, entries, count);
    if (workload == WORKLOAD_PARENTS)
        return run_parents(worker, operations, entries, count);
    return run_lookups(worker, operations, entries, count);
}

/* For callers of the loop below, whose place in a cache line can move the time by a tenth. */
#define LINE_ALIGNED __attribute__((aligned(64)))

/*
 * `transaction` begins, takes a snapshot, checks the xids that are older than its own by 1 + each
 * of its ages, and commits. It returns how many of those it saw. Nearly all of them have committed,
 * so a contestant that sees few is not doing the work.
 */
TIMED_LOOP run_transactions(struct worker *worker, int (*transaction)(void *, const uint32_t *),
                            const uint32_t *ages, uint32_t count)
{
    void *const context = worker->context;
    uint32_t seen = 0;

    for (const uint32_t *end = ages + count; ages < end; ages += TRANSACTION_CHECKS) {
        const int result = transaction(context, ages);

        if (result < 0)
            return worker_reject(worker, 0, result, 0);
        seen += (uint32_t)result;
    }
    if (seen >= count / 10 * 9)
        return true;
    arena_fail(worker->arena, "its snapshots saw too few of the xids that had committed");
    return false;
}

#endif
