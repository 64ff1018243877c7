/* Running one function in several threads or processes at once, each with a client of its own. */
#ifndef TESTS_CONCURRENT_CREW_H
#define TESTS_CONCURRENT_CREW_H

#include "support/all.h"

enum {
    CREW_SIZE = 4,
    POLICIES = 3 /* for a loop test over slru_lock_policy */
};

typedef struct worker {
    unsigned index; /* below CREW_SIZE */
    slru_client *client;
    random_source random;
    void *shared; /* must come from shared_memory, if it is written */
} worker;

/*
 * Like add_loop_test, three times over: with a crew of threads, of children that inherit the log,
 * and of processes that open its directory. The last two have the tag "processes".
 */
void add_crew_test(Suite *suite, const TTest *test, size_t count);

/* Returns once all have finished. `log` is open with `config`. */
void run_crew(const slru_config *config, slru_log *log, void (*work)(worker *), void *shared);

/* Makes some I/O calls give up the processor, so that even one core sees them overlap. */
void use_uneven_io(slru_config *config);

#endif
