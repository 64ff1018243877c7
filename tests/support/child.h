/* Child processes whose end is always checked, and the means to keep in step with them. */
#ifndef TESTS_CHILD_H
#define TESTS_CHILD_H

#include <stddef.h>
#include <sys/types.h>

typedef void child_body(void *argument);

/* Forks. When `body` returns, the child exits with 0 at once, closing nothing. */
pid_t child_start(child_body *body, void *argument);

/* Waits for the child, which must exit with 0. */
void child_finish(pid_t child);

/* child_start and child_finish. */
void child_run(child_body *body, void *argument);

/* Waits for the child, which must end by that signal. */
void child_expect_signal(pid_t child, int signal_number);

/* Kills and waits for the child, which must not have ended in another way. */
void child_kill(pid_t child);

/* Zeroed memory that later children share with the caller. It lasts until the test ends. */
void *shared_memory(size_t bytes);

/* A counting signal between the processes or threads that come after its creation. */
typedef struct gate {
    int descriptors[2];
} gate;

gate gate_create(void);
void gate_open(const gate *self); /* lets one gate_wait through */
void gate_wait(const gate *self); /* fails the test after a minute */
void gate_destroy(const gate *self);

#endif
