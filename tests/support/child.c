/* Child processes, shared memory and gates. */
#include "support/child.h"

#include "support/expect.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    GATE_TIMEOUT_MS = 60000
};

pid_t child_start(child_body *body, void *argument)
{
    pid_t child = expect_system(fork());
    if (child == 0) {
        body(argument);
        _exit(EXIT_SUCCESS);
    }
    return child;
}

static int wait_status(pid_t child)
{
    int status;
    expect_system(waitpid(child, &status, 0));
    return status;
}

void child_finish(pid_t child)
{
    int status = wait_status(child);
    if (WIFSIGNALED(status))
        fail_test("the child ended by signal %d", WTERMSIG(status));
    expect_equal(WEXITSTATUS(status), EXIT_SUCCESS);
}

void child_run(child_body *body, void *argument)
{
    child_finish(child_start(body, argument));
}

void child_expect_signal(pid_t child, int signal_number)
{
    int status = wait_status(child);
    if (WIFEXITED(status))
        fail_test("the child exited with %d instead of being killed", WEXITSTATUS(status));
    expect_equal(WTERMSIG(status), signal_number);
}

void child_kill(pid_t child)
{
    expect_system(kill(child, SIGKILL));
    child_expect_signal(child, SIGKILL);
}

void *shared_memory(size_t bytes)
{
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    expect(memory != MAP_FAILED);
    return memory;
}

gate gate_create(void)
{
    gate created;
    expect_system(pipe2(created.descriptors, O_CLOEXEC));
    return created;
}

void gate_open(const gate *self)
{
    expect_system(write(self->descriptors[1], "", 1));
}

void gate_wait(const gate *self)
{
    struct pollfd readable = {.fd = self->descriptors[0], .events = POLLIN};
    if (expect_system(poll(&readable, 1, GATE_TIMEOUT_MS)) == 0)
        fail_test("nobody opened the gate");
    char token;
    expect_equal(read(self->descriptors[0], &token, 1), 1);
}

void gate_destroy(const gate *self)
{
    expect_system(close(self->descriptors[0]));
    expect_system(close(self->descriptors[1]));
}
