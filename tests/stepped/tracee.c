/*
 * A single step takes some 15 microseconds in a virtual machine, and a checksum has thousands. So
 * the tracee is stepped only while it is changing the region. In between it runs at full speed: up
 * to a breakpoint, or with the region read-only, so that its next write there stops it.
 */
#include "stepped/tracee.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define SANITIZED
#elif defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#define SANITIZED
#endif
#endif

enum {
    BREAKPOINT = 0xCC,    /* int3 */
    SYSTEM_CALL = 0x050F, /* syscall */
    SYSTEM_CALL_BYTES = 2,
    QUIET_STEPS = 24 /* without a change, after which it is quicker to run */
};

/* NOLINTBEGIN(performance-no-int-to-ptr): ptrace takes its numbers as pointers */
static uintptr_t peek(const tracee *self, int request, uintptr_t address)
{
    return (uintptr_t)ptrace(request, self->pid, (void *)address, NULL);
}

static void command(const tracee *self, int request, uintptr_t address, uintptr_t value)
{
    expect_system(ptrace(request, self->pid, (void *)address, (void *)value));
}
/* NOLINTEND(performance-no-int-to-ptr) */

/* Returns the signal that stopped it, which is never delivered. SIGSTOP is from tracee_halt. */
static int await_stop(const tracee *self)
{
    int status;

    expect_system(waitpid(self->pid, &status, 0));
    if (!WIFSTOPPED(status))
        fail_test("the traced process ended with wait status %#x", (unsigned)status);
    return WSTOPSIG(status);
}

static int resume(const tracee *self, int request)
{
    command(self, request, 0, 0);
    return await_stop(self);
}

/* Returns false at the finish. */
static bool resume_until_trap(const tracee *self, int request)
{
    const int signal_number = resume(self, request);

    if (signal_number != SIGSTOP)
        expect_equal(signal_number, SIGTRAP);
    return signal_number == SIGTRAP;
}

/* ---- What depends on the processor -------------------------------------------------------- */

#if defined(__x86_64__) && !defined(SANITIZED)

#define PROGRAM_COUNTER offsetof(struct user, regs.rip)

/* Asks the kernel in a child, since an emulator or a sandbox may have no ptrace. */
const char *tracing_obstacle(void)
{
    const pid_t child = fork();
    int status;

    if (child == 0)
        _exit(ptrace(PTRACE_TRACEME, 0, NULL, NULL) == 0 ? EXIT_SUCCESS : EXIT_FAILURE);
    return waitpid(child, &status, 0) == child && status == 0 ? NULL : "ptrace is not permitted";
}

/* Has the tracee call mprotect, and puts its registers back. */
static void protect_region(const tracee *self, unsigned protection)
{
    struct user_regs_struct saved;

    command(self, PTRACE_GETREGS, 0, (uintptr_t)&saved);

    struct user_regs_struct call = saved;

    call.rip = self->system_call;
    call.rax = SYS_mprotect;
    call.rdi = (uintptr_t)self->region;
    call.rsi = self->region_bytes;
    call.rdx = protection;
    command(self, PTRACE_SETREGS, 0, (uintptr_t)&call);
    expect(resume_until_trap(self, PTRACE_SINGLESTEP));
    expect_equal(peek(self, PTRACE_PEEKUSER, offsetof(struct user, regs.rax)), 0);
    command(self, PTRACE_SETREGS, 0, (uintptr_t)&saved);
}

#else

#define PROGRAM_COUNTER 0

const char *tracing_obstacle(void)
{
    return "single-stepping needs x86-64 and no sanitizer";
}

static void protect_region(const tracee *self, unsigned protection)
{
    (void)self;
    (void)protection;
}

#endif

static uintptr_t next_address(const tracee *self)
{
    return peek(self, PTRACE_PEEKUSER, PROGRAM_COUNTER);
}

static bool is_system_call(const tracee *self, uintptr_t address)
{
    return (uint16_t)peek(self, PTRACE_PEEKTEXT, address) == SYSTEM_CALL;
}

/* ---- Running ------------------------------------------------------------------------------ */

tracee tracee_start(child_body *body, void *argument, const slru_config *config)
{
    tracee self = {.region = config->memory,
                   .region_bytes = config->memory_size,
                   .last_seen = shared_memory(config->memory_size)};

    self.pid = expect_system(fork());
    if (self.pid == 0) {
        command(&self, PTRACE_TRACEME, 0, 0);
        body(argument);
        _exit(EXIT_SUCCESS);
    }
    expect_equal(await_stop(&self), SIGSTOP);
    command(&self, PTRACE_SETOPTIONS, 0, PTRACE_O_EXITKILL);
    self.system_call = next_address(&self) - SYSTEM_CALL_BYTES;
    expect(is_system_call(&self, self.system_call));
    return self;
}

void tracee_halt(void)
{
    expect_system(kill(getpid(), SIGSTOP));
}

static bool region_has_changed(const tracee *self)
{
    if (memcmp(self->last_seen, self->region, self->region_bytes) == 0)
        return false;
    memcpy(self->last_seen, self->region, self->region_bytes);
    return true;
}

typedef struct point_list {
    point *points;
    uint32_t count;
    uint32_t capacity;
} point_list;

static void add_point(point_list *list, uintptr_t address)
{
    uint32_t round = 0;

    for (uint32_t i = 0; i < list->count; i++)
        round += list->points[i].address == address;
    expect(list->count < list->capacity);
    list->points[list->count++] = (point){address, round};
}

/* Both of these list the points that they pass, and return false at the finish. */
static bool run_to_next_write(const tracee *self, point_list *list)
{
    int signal_number;

    protect_region(self, PROT_READ);
    while ((signal_number = resume(self, PTRACE_SYSCALL)) == SIGTRAP) {
        expect(resume_until_trap(self, PTRACE_SYSCALL));
        add_point(list, next_address(self) - SYSTEM_CALL_BYTES);
    }
    if (signal_number == SIGSTOP)
        return false;
    expect_equal(signal_number, SIGSEGV);
    protect_region(self, PROT_READ | PROT_WRITE);
    return true;
}

static bool step_until_quiet(const tracee *self, point_list *list)
{
    for (uint32_t quiet = 0; quiet < QUIET_STEPS; quiet++) {
        const uintptr_t address = next_address(self);

        if (!resume_until_trap(self, PTRACE_SINGLESTEP))
            return false;
        if (region_has_changed(self) || is_system_call(self, address)) {
            add_point(list, address);
            quiet = 0;
        }
    }
    return true;
}

uint32_t tracee_list_points(const tracee *self, point *points, uint32_t capacity)
{
    point_list list = {points, 0, capacity};

    memcpy(self->last_seen, self->region, self->region_bytes);
    while (run_to_next_write(self, &list) && step_until_quiet(self, &list))
        continue;
    return list.count;
}

bool tracee_run_past(const tracee *self, point target)
{
    const uintptr_t code = peek(self, PTRACE_PEEKTEXT, target.address);
    const uintptr_t trap = (code & ~(uintptr_t)UINT8_MAX) | BREAKPOINT;

    for (uint32_t round = 0; round <= target.round;) {
        command(self, PTRACE_POKETEXT, target.address, trap);
        if (!resume_until_trap(self, PTRACE_CONT))
            return false;
        command(self, PTRACE_POKETEXT, target.address, code);
        command(self, PTRACE_POKEUSER, PROGRAM_COUNTER, target.address);
        memcpy(self->last_seen, self->region, self->region_bytes);
        if (!resume_until_trap(self, PTRACE_SINGLESTEP))
            return false;
        round += region_has_changed(self) || is_system_call(self, target.address);
    }
    return true;
}

uint32_t tracee_creep(const tracee *self, uint32_t instructions)
{
    uint32_t done = 0;

    memcpy(self->last_seen, self->region, self->region_bytes);
    for (; done < instructions; done++) {
        if (region_has_changed(self) || is_system_call(self, next_address(self)))
            break;
        expect(resume_until_trap(self, PTRACE_SINGLESTEP));
    }
    return done;
}

void tracee_run_to_finish(const tracee *self)
{
    expect_equal(resume(self, PTRACE_CONT), SIGSTOP);
}

void tracee_release(const tracee *self)
{
    command(self, PTRACE_DETACH, 0, 0);
}
