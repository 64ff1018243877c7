/* The scenarios. Each measures something, and reports it in one table or a few. */
#ifndef BENCH_SCENARIOS_H
#define BENCH_SCENARIOS_H

#include "release.h"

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
void scenario_old(void);
void scenario_sizes(void);
void scenario_aborts(void);
void scenario_memory(void);
void scenario_processes(void);
void scenario_buffers(void);
void scenario_parents(void);
void scenario_custom(void);

/* match.c: lists the rows of those scenarios in which PostgreSQL was the faster, if any ran. */
void report_losses(void);

/* variants.c */
void scenario_levers(void);
void scenario_locks(void);
void scenario_advice(void);

/* growth.c */
void scenario_instructions(void);
void scenario_history(void);

/* The process that scenario_instructions runs under callgrind. */
void probe_lookups(const char *directory);

/* replacement.c */
void scenario_replacement(void);

/* writer.c */
void scenario_writer(void);
void scenario_stalls(void);
void scenario_idle(void);

/* The reads, writes and syncs of a committer beside the writer and regular checkpoints. */
uint64_t count_committer_io(const struct release *release);

/* find.c */
void scenario_find(void);

/* refill.c */
void scenario_refill(void);

/* cliffs.c */
void scenario_cliffs(void);

/* restart.c */
void scenario_restart(void);

/* The end of recovery, with the longer or the shorter history of that scenario. */
double end_of_recovery_ns(bool longer);

/* baseline.c */
void scenario_baseline(void);

/* dump.c */
void scenario_dump(void);

#endif
