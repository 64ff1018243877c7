/*
 * The memory that the benchmark shares with one contestant's worker processes, and the facts that
 * both sides compute. PostgreSQL's module includes it too, so it must not need libslru.
 */
#ifndef BENCH_ARENA_H
#define BENCH_ARENA_H

#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#include "histogram.h"

/* Names the inherited descriptor of the arena in the server's environment. */
#define ARENA_VARIABLE "SLRU_BENCH_ARENA"

#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_SECOND UINT64_C(1000000000)
#define XID_LIMIT UINT64_C(4000000000) /* keeps clear of PostgreSQL's wraparound */

enum {
    FIRST_XID = 3, /* PostgreSQL reserves the ones before */
    PAGE_XIDS = 32768,
    HOT_PAGES = 8,
    BATCH_XIDS = 256,
    MIXED_LOOKUPS = 8,
    TRANSACTION_CHECKS = 8,
    CHECKED_AGE_MAX = 1024, /* in xids */
    BURST_STRETCH_XIDS = 200,
    PARENT_PAGE_XIDS = 2048,
    PARENT_DISTANCE_MAX = 100,
    PARENT_DISTANCE_BITS = 7,
    BLOCK_ENTRIES = 1024, /* what a worker does between two looks at the clock */
    SEQUENCE_BLOCKS_MAX = 4096,
    WORKERS_MAX = 128
};

/* The same numbers in libslru and in PostgreSQL. */
enum answer {
    ANSWER_IN_PROGRESS = 0,
    ANSWER_COMMITTED = 1,
    ANSWER_ABORTED = 2
};

enum workload {
    WORKLOAD_HOT,
    WORKLOAD_BATCH,
    WORKLOAD_DECAY,
    WORKLOAD_UNIFORM,
    WORKLOAD_COMMIT,
    WORKLOAD_MIXED,
    WORKLOAD_PARENTS,
    WORKLOAD_WRITES,
    WORKLOAD_BATCH_DECAY,
    WORKLOAD_BURSTS,
    WORKLOAD_BATCH_UNIFORM,
    WORKLOAD_TRANSACTIONS,
    WORKLOAD_COUNT
};

enum step {
    STEP_PREPARE,    /* record the parents, or open the transactions, that the workload needs */
    STEP_THROUGHPUT, /* run the workload */
    STEP_LATENCY,    /* the same, timing every call */
    STEP_MISSES,     /* report the contestant's count of misses */
    STEP_VERIFY      /* read back all that was committed */
};

/* Every xid from FIRST_XID to just before `next_xid` has ended, a fixed random share aborted. */
struct history {
    uint64_t next_xid;
    uint64_t abort_threshold; /* that share of 2^64 */
    bool bursts;              /* the aborts come in runs, and not one by one */

    /* The xids whose parents are looked up follow it, and this percentage of them have one. */
    uint32_t parent_xids;
    uint32_t child_percent;

    /* Whole transactions follow so many that stay open, with `spacing` commits after each. */
    uint32_t open_transactions;
    uint32_t spacing;
};

/* A worker's corner of the arena. It writes the results before it posts `done`. */
struct station {
    _Alignas(128) sem_t go;
    uint64_t entries; /* of the sequence, used in the latest step */
    uint64_t began_ns;
    uint64_t ended_ns;
    uint64_t cpu_ns;
    uint64_t misses;
    struct histogram latency;
};

struct arena {
    /* Fixed before the workers start. */
    enum workload workload;
    uint32_t workers;
    uint32_t sequence_blocks;
    struct history history;

    /* Reported by the contestant before its workers finish their first step. */
    uint32_t buffers;
    uint64_t memory_bytes;

    /* Set before `go` is posted. */
    enum step step;
    uint64_t start_ns;
    uint64_t deadline_ns;

    sem_t done;
    atomic_bool failure_claimed; /* by the one worker that may write `failure` */
    atomic_bool failed;          /* `failure` is complete */
    char failure[640];

    pthread_mutex_t extension_lock;
    uint64_t extended_xid; /* the first without a page; guarded by extension_lock */
    _Alignas(128) _Atomic uint64_t next_xid;

    struct station stations[WORKERS_MAX];

    /* Random draws, made beforehand so that they cost the workers one load each. */
    _Alignas(4096) uint32_t sequence[SEQUENCE_BLOCKS_MAX * BLOCK_ENTRIES];
};

static inline bool is_batched(enum workload workload)
{
    return workload == WORKLOAD_BATCH || workload == WORKLOAD_BATCH_DECAY ||
           workload == WORKLOAD_BATCH_UNIFORM;
}

/* How many entries of the sequence make one operation. */
static inline uint32_t operation_entries(enum workload workload)
{
    if (workload == WORKLOAD_TRANSACTIONS)
        return TRANSACTION_CHECKS;
    return workload == WORKLOAD_MIXED ? MIXED_LOOKUPS : 1;
}

static inline uint64_t read_clock_ns(clockid_t clock_id)
{
    struct timespec now;

    clock_gettime(clock_id, &now);
    return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

static inline uint64_t now_ns(void)
{
    return read_clock_ns(CLOCK_MONOTONIC);
}

static inline struct timespec timespec_of(uint64_t time_ns)
{
    return (struct timespec){.tv_sec = (time_t)(time_ns / NS_PER_SECOND),
                             .tv_nsec = (long)(time_ns % NS_PER_SECOND)};
}

/* A signal ends it early. */
static inline void sleep_until(uint64_t time_ns)
{
    const struct timespec until = timespec_of(time_ns);

    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
}

/* Deals the workers round the permitted processors, so that no run depends on the balancer. */
static inline void pin_to_processor(uint32_t index)
{
    cpu_set_t permitted;

    if (sched_getaffinity(0, sizeof permitted, &permitted) != 0)
        return;

    const uint32_t wanted = index % (uint32_t)CPU_COUNT(&permitted);
    uint32_t seen = 0;
    for (size_t processor = 0; processor < CPU_SETSIZE; processor++)
        if (CPU_ISSET(processor, &permitted) && seen++ != wanted)
            CPU_CLR(processor, &permitted);
    sched_setaffinity(0, sizeof permitted, &permitted);
}

static inline uint64_t round_up(uint64_t value, uint64_t unit)
{
    return (value + unit - 1) / unit * unit;
}

/* The nth number of the SplitMix64 generator. */
static inline uint64_t scramble(uint64_t number)
{
    number *= UINT64_C(0x9e3779b97f4a7c15);
    number = (number ^ (number >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    number = (number ^ (number >> 27)) * UINT64_C(0x94d049bb133111eb);
    return number ^ (number >> 31);
}

/*
 * A burst aborts the first 1 to 199 xids of a stretch of 200. That is half of the stretch on
 * average, so twice the history's share of stretches have one.
 */
static inline bool is_in_burst(const struct history *history, uint64_t xid)
{
    const uint64_t draw = scramble(xid / BURST_STRETCH_XIDS + 1);

    return draw / 2 < history->abort_threshold &&
           xid % BURST_STRETCH_XIDS <= draw % (BURST_STRETCH_XIDS - 1);
}

/* How `xid` ends. Those that the workers draw, after the history, all commit. */
static inline int outcome_of(const struct history *history, uint64_t xid)
{
    const bool aborted =
        xid < history->next_xid &&
        (history->bursts ? is_in_burst(history, xid) : scramble(xid) < history->abort_threshold);

    return aborted ? ANSWER_ABORTED : ANSWER_COMMITTED;
}

/* The xids whose parents are looked up start on the first new page after the history. */
static inline uint64_t first_child_xid(const struct history *history)
{
    return round_up(history->next_xid + 1, PARENT_PAGE_XIDS);
}

/* How much older the xid's parent is, or 0 if it has none. */
static inline uint32_t parent_distance(const struct history *history, uint64_t xid)
{
    const uint64_t draw = scramble(xid);

    return draw % 100 < history->child_percent ? 1 + (uint32_t)(draw >> 32) % PARENT_DISTANCE_MAX
                                               : 0;
}

static inline uint64_t parent_at(uint64_t xid, uint32_t distance)
{
    return (xid - distance) * (distance != 0);
}

/* In the lookup workloads an entry of the sequence holds an xid and the answer to expect. */
static inline uint32_t entry_of(uint64_t xid, int outcome)
{
    return (uint32_t)(xid << 1) | (outcome == ANSWER_ABORTED);
}

static inline uint64_t entry_xid(uint32_t entry)
{
    return entry >> 1;
}

static inline int entry_outcome(uint32_t entry)
{
    return ANSWER_COMMITTED + (int)(entry & 1);
}

#endif
