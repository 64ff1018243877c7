/*
 * A worker of the transactions scenario, which runs under the benchmark or inside PostgreSQL. The
 * file that includes this defines the two functions below, so that no call in the loop is indirect.
 */
#ifndef BENCH_TRANSACTION_WORKER_H
#define BENCH_TRANSACTION_WORKER_H

#include "arena.h"

enum {
    TRANSACTION_WORKERS_MAX = 2,
    TRANSACTION_CHECKS = 8,
    CHECKED_AGE_MAX = 1024, /* in xids */
    OTHERS_MAX = 1000
};

/* Shared by the benchmark and one contestant's workers. */
struct track {
    uint32_t workers;
    uint32_t others;  /* transactions that stay open */
    uint32_t spacing; /* the xids that commit after each of those */

    uint64_t start_ns; /* these two are set before `go` is posted */
    uint64_t deadline_ns;
    sem_t done;
    struct lane {
        _Alignas(128) sem_t go;
        uint64_t transactions;
        uint64_t seen; /* checks that found their xid visible */
        uint64_t ended_ns;
        uint64_t cpu_ns;
    } lanes[TRANSACTION_WORKERS_MAX];
};

/* Begins a transaction, and leaves it open or else commits it. */
static void run_bare_transaction(bool stays_open);

/*
 * Begins one, takes a snapshot, checks the xids that are older than its own by 1 + each of `ages`,
 * and commits. Returns how many of those it saw.
 */
static inline uint32_t run_transaction(const uint16_t *ages);

static void run_lane(const struct track *track, struct lane *lane, const uint16_t *ages)
{
    sleep_until(track->start_ns);

    const uint64_t cpu_before_ns = read_clock_ns(CLOCK_THREAD_CPUTIME_ID);

    lane->transactions = lane->seen = 0;
    do {
        for (size_t at = 0; at < BLOCK_ENTRIES; at += TRANSACTION_CHECKS)
            lane->seen += run_transaction(ages + at);
        lane->transactions += BLOCK_ENTRIES / TRANSACTION_CHECKS;
        lane->ended_ns = now_ns();
    } while (lane->ended_ns < track->deadline_ns);
    lane->cpu_ns = read_clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_before_ns;
}

/* The first worker opens the other transactions. Each then runs a round whenever it is told to. */
static _Noreturn void serve_track(struct track *track, uint32_t index)
{
    uint16_t ages[BLOCK_ENTRIES];

    for (size_t i = 0; i < BLOCK_ENTRIES; i++)
        ages[i] = (uint16_t)(scramble(i + 1) % CHECKED_AGE_MAX);
    pin_to_processor(index);
    for (uint32_t other = 0; index == 0 && other < track->others; other++) {
        run_bare_transaction(true);
        for (uint32_t i = 0; i < track->spacing; i++)
            run_bare_transaction(false);
    }
    for (uint32_t i = 0; index == 0 && i < CHECKED_AGE_MAX; i++)
        run_bare_transaction(false);
    for (;;) {
        sem_post(&track->done);
        while (sem_wait(&track->lanes[index].go) != 0)
            continue;
        run_lane(track, &track->lanes[index], ages);
    }
}

#endif
