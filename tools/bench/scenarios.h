/* The scenarios. Each measures something, and reports it in one table or a few. */
#ifndef BENCH_SCENARIOS_H
#define BENCH_SCENARIOS_H

struct scenario {
    const char *name;
    const char *summary;
    void (*run)(void);
};

/* Ends with a NULL name. */
extern const struct scenario scenarios[];

/* compare.c */
void scenario_targets(void);
void scenario_aborts(void);
void scenario_memory(void);
void scenario_processes(void);
void scenario_buffers(void);
void scenario_parents(void);
void scenario_custom(void);

/* Lists the rows of those scenarios in which PostgreSQL was the faster, if any compared the two. */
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

#endif
