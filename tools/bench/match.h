/* A match is one row of a comparison: the contestants run one workload by turns. */
#ifndef BENCH_MATCH_H
#define BENCH_MATCH_H

#include "entrant.h"
#include "table.h"

#define DEFAULT_BUFFERS 32
#define CHILD_PERCENT 10

/* The sides of a match are the contestants, and libslru again with LARGE_SHARED_BUFFERS. */
enum {
    SIDE_LARGE = CONTESTANT_COUNT,
    SIDES
};

struct match {
    enum workload workload;
    uint32_t processes;
    double abort_percent;
    uint32_t parent_xids; /* these two are for the workload `parents` */
    uint32_t child_percent;
    uint32_t postgres_buffers;
    slru_config config;
    bool writer;
    bool with_flat;
    bool with_large;
    struct result results[SIDES];
};

/* libslru at its defaults against PostgreSQL with the most buffers that it chooses by itself. */
struct match usual_match(enum workload workload, uint32_t processes);

/* Fills in the results. Returns false if the command line leaves the match out. */
bool play_afresh(struct match *match);

/*
 * The same for a match in which libslru has its defaults, or only other buffers. If this run has
 * played it before, those results are used, so that two tables never disagree about one row.
 */
bool play(struct match *match);

double ratio_of(const struct match *match);       /* libslru's throughput over PostgreSQL's */
double flat_ratio_of(const struct match *match);  /* ... over the flat array's */
double large_ratio_of(const struct match *match); /* the large side's over PostgreSQL's */

/* Each adds some columns to the row that is being filled. */
void add_conditions(struct table *table, const struct match *match);
void add_buffers(struct table *table, const struct match *match);
void add_speeds(struct table *table, const struct match *match);
void add_misses(struct table *table, const struct match *match);

/* For a ratio over PostgreSQL. An older server that cannot have its buffers gives no verdict. */
void add_target(struct table *table, const struct match *match, double ratio, double target);

/* Adds a whole row for each contestant that played. */
void add_details(struct table *table, const struct match *match);

#endif
