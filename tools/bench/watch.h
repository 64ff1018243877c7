/* An I/O table that counts each thread's transfers, and can make the disk slow. */
#ifndef BENCH_WATCH_H
#define BENCH_WATCH_H

#include <slru/slru.h>

struct io_counts {
    uint64_t reads;
    uint64_t writes;
    uint64_t syncs;
};

const slru_io *watched_io(void);

/* What the calling thread has done through the table so far. */
struct io_counts watched_counts(void);

/* From now on every write and sync, by any thread, takes this much longer. */
void watched_set_delay(uint64_t delay_ns);

#endif
