/*
 * Kills a process at every instruction that could matter, and checks what the survivors see.
 *
 * Each scenario's call is traced once, to list its points (see tracee.h). Each trial then makes the
 * call afresh, and kills it just after one of them.
 *
 * With SLRU_EVERY_INSTRUCTION set, as by `make soak`, every point is tried with every sequel.
 * Otherwise a seeded sample is, which passes over most rounds of long loops.
 */
#include "stepped/scenarios.h"
#include "stepped/tracee.h"

#include <dlfcn.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    POINTS_MAX = 1 << 14,
    SAMPLED_TRIALS = 100, /* for each scenario, about */
    SAMPLED_ROUNDS = 4,   /* of each loop, about */
    READER_STEPS_MAX = 600
};

/* What the survivors do first. Looking comes in both ways, since a lookup may repair something. */
enum {
    LOOKS_FIRST = 1,
    REPEATS_THE_CALL = 2,
    SEQUELS = 4
};

/* In shared memory, since each trial is a process of its own. */
typedef struct sweep {
    const scenario *script;
    slru_format format;
    uint32_t reader_steps_max;
    uint32_t point_count;
    point points[POINTS_MAX];

    /* The current trial. */
    point kill_at;
    unsigned sequel;
    uint32_t reader_steps;
    stage on;
    model whole;
    gate settled;

    uint32_t trials;
    uint32_t kills;
} sweep;

/* ---- The processes ------------------------------------------------------------------------ */

static void be_victim(void *argument)
{
    const sweep *self = argument;
    slru_client *client = open_client(self->on.log);

    tracee_halt();
    expect_ok(client, self->script->call(client));
    tracee_halt();
}

/*
 * Its lookup spans the victim's whole call, and must leave it with nothing that misleads it later.
 */
static void be_reader(void *argument)
{
    const sweep *self = argument;
    slru_client *client = open_client(self->on.log);

    /* The first call also runs the dynamic linker. */
    expect_call(client, slru_clog_load(client, start_of_page(PAGES)), SLRU_EUNASSIGNED);
    tracee_halt();

    const int answer = slru_clog_load(client, probe_xid(KEPT_PAGE, 0));

    if (answer != model_answer(&self->whole, KEPT_PAGE, 0))
        expect_call(client, answer, model_answer(&self->on.expected, KEPT_PAGE, 0));
    tracee_halt();
    gate_wait(&self->settled);
    expect_either(client, &self->on.expected, &self->on.expected, KEPT_PAGE);
    slru_client_close(client);
    close_log(self->on.log);
}

/* Returns a client that has read KEPT_PAGE often enough to keep a copy. */
static slru_client *set_stage(sweep *self)
{
    stage_create(&self->on, self->script, self->format);
    self->whole = self->on.expected;
    self->script->predict(&self->whole);

    slru_client *keeper = open_client(self->on.log);
    int8_t status;

    (void)slru_clog_get_range(keeper, probe_xid(KEPT_PAGE, 0), 1, &status);
    expect_call(keeper, status, model_answer(&self->on.expected, KEPT_PAGE, 0));
    return keeper;
}

static void list_points(void *argument)
{
    sweep *self = argument;

    set_stage(self);

    const tracee reader = tracee_start(be_reader, self, &self->on.config);
    const tracee victim = tracee_start(be_victim, self, &self->on.config);

    self->reader_steps_max = tracee_creep(&reader, READER_STEPS_MAX);
    self->point_count = tracee_list_points(&victim, self->points, POINTS_MAX);
    child_kill(victim.pid);
    child_kill(reader.pid);
}

/* ---- One trial ---------------------------------------------------------------------------- */

static bool is_in_state(const stage *on, uint32_t state)
{
    return (stats_of(on->log).state & state) != 0;
}

static void survive(sweep *self)
{
    stage *on = &self->on;

    if (self->sequel & LOOKS_FIRST)
        expect_either(on->client, &on->expected, &self->whole, 0);
    if (self->sequel & REPEATS_THE_CALL) {
        expect_ok(on->client, self->script->call(on->client));
        on->expected = self->whole;
        expect_either(on->client, &on->expected, &on->expected, 0);
    } else {
        self->script->carry_on(on, &self->whole);
    }
    stage_churn(on);
}

/* All that the survivors saw must be in the files after a checkpoint. */
static void crash_and_compare(stage *on)
{
    const uint64_t end = start_of_page(PAGES);

    if (is_in_state(on, SLRU_STATE_RECOVERING))
        expect_ok(on->client, slru_clog_end_recovery(on->client, end, end, NULL, 0));
    expect_ok(on->client, slru_checkpoint(on->client));
    stage_crash(on);
    expect_either(on->client, &on->expected, &on->expected, 0);
    expect_ok(on->client, slru_clog_end_recovery(on->client, end, end, NULL, 0));
}

static void run_trial(void *argument)
{
    sweep *self = argument;
    stage *on = &self->on;
    slru_client *keeper = set_stage(self);

    self->settled = gate_create();

    const tracee reader = tracee_start(be_reader, self, &on->config);
    const tracee victim = tracee_start(be_victim, self, &on->config);

    /* It stops where it has made up its mind and has yet to tell anyone, or before. */
    tracee_creep(&reader, self->reader_steps);
    self->kills += tracee_run_past(&victim, self->kill_at);
    child_kill(victim.pid);
    tracee_run_to_finish(&reader);
    survive(self);
    expect_either(keeper, &on->expected, &on->expected, KEPT_PAGE);
    slru_client_close(keeper);
    tracee_release(&reader);
    gate_open(&self->settled);
    child_finish(reader.pid);
    expect_either(on->client, &on->expected, &on->expected, 0);
    crash_and_compare(on);
}

/* ---- The sweep ---------------------------------------------------------------------------- */

/* The trial has said what failed, so this only adds where: an offset for addr2line. */
static void try_point(sweep *self, uint32_t index)
{
    const pid_t trial = child_start(run_trial, self);
    Dl_info object;
    int status;

    expect_system(waitpid(trial, &status, 0));
    scratch_remove(scratch_path("log"));
    self->trials++;
    if (status == 0)
        return;
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    expect(dladdr((void *)self->kill_at.address, &object) != 0);
    printf("# %s, format %d: point %" PRIu32 ", at %s+%#" PRIxPTR ", sequel %u, the reader after "
           "%" PRIu32 " steps (wait status %d)\n",
           self->script->name, (int)self->format, index, object.dli_fname,
           self->kill_at.address - (uintptr_t)object.dli_fbase, self->sequel, self->reader_steps,
           status);
    expect_equal(fflush(stdout), 0);
    _exit(EXIT_FAILURE);
}

/* Keeps the first rounds of each loop, and later ones with falling odds. */
static void thin_out_loops(sweep *self, random_source *source)
{
    uint32_t kept = 0;

    for (uint32_t i = 0; i < self->point_count; i++) {
        if (random_below(source, self->points[i].round + 1) < SAMPLED_ROUNDS)
            self->points[kept++] = self->points[i];
    }
    self->point_count = kept;
}

/* A step then takes no signal between processors, which halves its cost. */
static void stay_on_this_processor(void)
{
    cpu_set_t only;

    CPU_ZERO(&only);
    CPU_SET((size_t)expect_system(sched_getcpu()), &only);
    expect_system(sched_setaffinity(0, sizeof only, &only));
}

static bool is_exhaustive(void)
{
    return getenv("SLRU_EVERY_INSTRUCTION") != NULL;
}

/* A sample has only the native format, whose writes have more steps. */
START_TEST(survivors_agree_with_the_model)
{
    sweep *self = shared_memory(sizeof *self);
    random_source source = random_stream((uint64_t)_i);

    stay_on_this_processor();
    self->script = &scenarios[(size_t)_i % scenario_count];
    self->format = (slru_format)((size_t)_i / scenario_count);
    child_run(list_points, self);
    scratch_remove(scratch_path("log"));

    const uint32_t listed = self->point_count;

    if (!is_exhaustive())
        thin_out_loops(self, &source);
    for (uint32_t i = 0; i < self->point_count * SEQUELS; i++) {
        if (!is_exhaustive() &&
            random_below(&source, self->point_count * SEQUELS) >= SAMPLED_TRIALS)
            continue;
        self->kill_at = self->points[i / SEQUELS];
        self->sequel = i % SEQUELS;
        self->reader_steps = (uint32_t)random_below(&source, self->reader_steps_max + 1);
        try_point(self, i / SEQUELS);
    }
    printf("# %s, format %d: %" PRIu32 " points, %" PRIu32 " kills in %" PRIu32 " trials\n",
           self->script->name, (int)self->format, listed, self->kills, self->trials);
    expect_equal(fflush(stdout), 0);

    /* A few points are not reached again, such as a store of the time. */
    expect(self->kills > self->trials * 9 / 10);
}
END_TEST

void add_tests(Suite *suite)
{
    const char *obstacle = tracing_obstacle();

    if (obstacle != NULL)
        skip_program(obstacle);
    add_loop_test(suite, survivors_agree_with_the_model,
                  scenario_count * (is_exhaustive() ? FORMATS : 1));
}
