/* An I/O table that counts each thread's transfers, and can make the disk slow. */
#ifndef BENCH_WATCH_H
#define BENCH_WATCH_H

#include <slru/slru.h>

struct io_counts {
    uint64_t reads;
    uint64_t writes;
    uint64_t syncs;
    uint64_t read_bytes;
};

const slru_io *watched_io(void);

struct stopwatch {
    struct io_counts io;
    uint64_t began_ns;
};

/* What the calling thread spent since it started a stopwatch. */
struct timing {
    double ns;           /* for one operation */
    struct io_counts io; /* for all of them */
};

struct stopwatch stopwatch_start(void);
struct timing stopwatch_read(struct stopwatch watch, uint64_t operations);

/* From now on every write and sync, by any thread, takes this much longer. */
void watched_set_delay(uint64_t delay_ns);

/* The same for the reads of the calling thread. */
void watched_set_read_delay(uint64_t delay_ns);

/*
 * A table that leaves out every sync, to build a large log quickly. Call scratch_sync afterwards.
 */
const slru_io *unsynced_io(void);

#endif
