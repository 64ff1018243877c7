/* The scenarios. Each measures something, and reports it in one table or a few. */
#ifndef BENCH_SCENARIOS_H
#define BENCH_SCENARIOS_H

#include <stdbool.h>

struct scenario {
    const char *name;
    const char *summary;
    void (*run)(void);
};

/* Ends with a NULL name. */
extern const struct scenario scenarios[];

/* targets.c */
void scenario_targets(void);

/* compare.c */
void scenario_defaults(void);
void scenario_old(void);
void scenario_sizes(void);
void scenario_buffers(void);
void scenario_parents(void);
void scenario_custom(void);

/* match.c: lists the rows of those scenarios in which PostgreSQL was the faster, if any ran. */
void report_losses(void);

/* locks.c */
void scenario_locks(void);

/* stalls.c */
void scenario_stalls(void);

/* find.c */
void scenario_find(void);

/* transactions.c */
void scenario_transactions(void);

/* refill.c */
void scenario_refill(void);

/* cliffs.c */
void scenario_cliffs(void);

/* restart.c */
void scenario_restart(void);

/* The end of recovery, with the longer or the shorter history of that scenario. */
double end_of_recovery_ns(bool longer);

/* dump.c */
void scenario_dump(void);

#endif
