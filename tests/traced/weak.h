/*
 * Running a few threads on a machine with the weakest memory that C11 allows, in one interleaving
 * after another. The threads are Relacy's fibers, and their code must be traced.
 */
#ifndef TESTS_TRACED_WEAK_H
#define TESTS_TRACED_WEAK_H

#include <stdint.h>

enum {
    WEAK_THREADS = 3
};

typedef void weak_body(void *state);

typedef struct weak_program {
    weak_body *threads[WEAK_THREADS]; /* the last may be NULL */
    weak_body *conclude;              /* when they have ended; may be NULL */
    void *state;
} weak_program;

/*
 * Each run starts from the regions and the traced heap as they are now. A data race in a region or
 * a livelock fails the test. These are read from the environment:
 *
 * SLRU_SHOW_EVENTS  Prints the operations on words that threads share.
 * SLRU_SHOW_ORDERS  Prints the site of each order that could be weakened.
 * SLRU_WEAKEN       The sites whose order is taken one step down, in hexadecimal.
 */
void weak_run(const weak_program *program, uint32_t runs);

#endif
