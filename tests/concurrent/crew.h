/* Running one function in several threads or processes at once, each with a client of its own. */
#ifndef TESTS_CONCURRENT_CREW_H
#define TESTS_CONCURRENT_CREW_H

#include "support/all.h"

enum {
    CREW_SIZE = 4
};

typedef enum crew_kind {
    CREW_THREADS,
    CREW_CHILDREN,  /* that inherit the log */
    CREW_STRANGERS, /* processes that open the directory */
    CREW_KINDS
} crew_kind;

typedef struct worker {
    unsigned index; /* below CREW_SIZE */
    slru_client *client;
    random_source random;
    void *shared; /* must come from shared_memory, if it is written */
} worker;

/* Returns once all have finished. `log` is open with `config`, and `variant` is taken modulo. */
void run_crew(int variant, const slru_config *config, slru_log *log, void (*work)(worker *),
              void *shared);

/* Makes some I/O calls give up the processor, so that even one core sees them overlap. */
void use_uneven_io(slru_config *config);

#endif
