/* The pause points' hook, and steering a child from one point to another. */
#include "death/victim.h"

#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* For the hook's prototype. */
#define SLRU_PAUSE_POINTS
#include "os/base.h"

enum {
    VISITS_IN_A_ROW_MAX = 4
};

/* In shared memory. The parent writes it only while the child is stopped. */
struct victim {
    pid_t pid;
    const char *wanted;   /* the name of the points that count, or NULL for all */
    uint32_t points_left; /* 0 if it is not to halt again */
    const char *reached;  /* a string of the library's, so valid in the parent too */
};

static victim *own; /* NULL unless this process is a victim */
static random_source yield_source;
static uint32_t yield_odds;
static _Thread_local const char *call_point;
static _Thread_local void (*call_work)(void *context);
static _Thread_local void *call_context;

/* A tight loop is sampled at its start, or one over thousands of empty bits would swamp a sweep. */
static bool counts(const char *point)
{
    static const char *previous = "";
    static uint32_t repeats;

    repeats = point == previous ? repeats + 1 : 0;
    previous = point;
    return own->wanted != NULL ? strcmp(own->wanted, point) == 0 : repeats < VISITS_IN_A_ROW_MAX;
}

void slru_pause(const char *point)
{
    if (yield_odds != 0 && random_below(&yield_source, yield_odds) == 0)
        sched_yield();
    if (call_point != NULL && strcmp(call_point, point) == 0) {
        call_point = NULL;
        call_work(call_context);
    }
    if (own == NULL || own->points_left == 0 || !counts(point) || --own->points_left > 0)
        return;
    own->reached = point;
    expect_system(raise(SIGSTOP));
}

void call_at_point(const char *point, void (*work)(void *context), void *context)
{
    call_point = point;
    call_work = work;
    call_context = context;
}

void yield_at_points(random_source source, uint32_t odds)
{
    yield_source = source;
    yield_odds = odds;
}

void victim_ready(void)
{
    expect_system(raise(SIGSTOP));
}

/* Returns false if it finished instead. */
static bool await_halt(const victim *self)
{
    int status;

    expect_system(waitpid(self->pid, &status, WUNTRACED));
    if (WIFSIGNALED(status))
        fail_test("the victim ended by signal %d", WTERMSIG(status));

    /* It has said what failed, which another message would replace. */
    if (WIFEXITED(status) && WEXITSTATUS(status) != EXIT_SUCCESS)
        _exit(EXIT_FAILURE);
    return WIFSTOPPED(status);
}

victim *victim_start(child_body *body, void *argument)
{
    victim *started = shared_memory(sizeof *started);

    own = started;

    const pid_t pid = child_start(body, argument);

    own = NULL;
    expect(await_halt(&(victim){.pid = pid}));
    started->pid = pid;
    return started;
}

static void resume(victim *self, const char *wanted, uint32_t points)
{
    self->wanted = wanted;
    self->points_left = points;
    expect_system(kill(self->pid, SIGCONT));
}

void victim_run_to(victim *self, const char *point)
{
    resume(self, point, 1);
    if (!await_halt(self))
        fail_test("the victim finished without reaching %s", point);
}

const char *victim_step(victim *self, uint32_t points)
{
    resume(self, NULL, points);
    return await_halt(self) ? self->reached : NULL;
}

void victim_release(victim *self)
{
    resume(self, NULL, 0);
}

void victim_await(const victim *self)
{
    expect(!await_halt(self));
}

void victim_finish(victim *self)
{
    victim_release(self);
    victim_await(self);
}

void victim_kill(victim *self)
{
    child_kill(self->pid);
}

typedef struct errand {
    slru_log *log;
    victim_work *work;
} errand;

static void run_errand(void *argument)
{
    const errand *given = argument;
    slru_client *client = open_client(given->log);

    victim_ready();
    given->work(client);
    slru_client_close(client);
}

victim *victim_halted_at(const char *point, slru_log *log, victim_work *work)
{
    victim *started = victim_start(run_errand, &(errand){log, work});

    victim_run_to(started, point);
    return started;
}

void kill_at(const char *point, slru_log *log, victim_work *work)
{
    victim_kill(victim_halted_at(point, log, work));
}
