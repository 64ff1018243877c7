/* Long histories, and lookups over them whose misses are counted. */
#ifndef TESTS_API_WORKLOAD_H
#define TESTS_API_WORKLOAD_H

#include "support/all.h"

/*
 * Makes a closed log of that many pages, all committed but for one xid in `abort_every`. It is in
 * PostgreSQL's format, which can be written directly, and has no summary.
 */
slru_config make_history(uint64_t pages, uint64_t abort_every);

/* An xid of a history of `pages` pages, whose age is exponential with that mean. */
uint64_t draw_xid(random_source *random, uint64_t pages, double mean_age);

/* Looks up a finished xid. */
void look_up(slru_client *client, uint64_t xid);

/* The lookups that have read a file. */
uint64_t misses_of(const slru_log *log);

#endif
