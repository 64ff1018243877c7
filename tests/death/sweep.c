/*
 * Each scenario is played again and again, with its victim halted one pause point later each time.
 * The victim is then killed, or left stopped for a while, and the log must keep its promises.
 */
#include "death/scenario.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct trial trial;

typedef struct treatment {
    const char *name;
    slru_format format; /* where the scenario allows it */
    void (*with_survivor)(performance *show, trial *current);
    void (*alone)(performance *show, trial *current);
} treatment;

/* In shared memory, since each is a process of its own. */
struct trial {
    const scenario *script;
    const treatment *treatment;
    slru_log *parents;
    uint32_t step;
    const char *point; /* where the victim halted; NULL if it had fewer steps */
};

/* Returns false if the victim finished first. */
static bool halt(performance *show, trial *current)
{
    current->point = victim_step(show->victim, current->step);
    if (show->lingering != NULL)
        victim_kill(show->lingering);
    return current->point != NULL;
}

/* Where the kernel cannot show that a death in a sync lost nothing, recovery has to follow. */
static bool needs_recovery(const trial *current)
{
    return current->point != NULL && strncmp(current->point, "sync.", strlen("sync.")) == 0 &&
           !kernel_proves_syncs();
}

/* ---- Killing ------------------------------------------------------------------------------ */

/* Whatever a lookup shows now, it must show from now on. */
static void kill_and_look(performance *show, trial *current)
{
    const actor *survivor = &show->survivor;

    if (halt(show, current))
        victim_kill(show->victim);
    actor_check_all(survivor, UNTOUCHED);
    if (actor_sees_state(survivor, SLRU_STATE_RECOVERING))
        expect_call(survivor->client, actor_end_recovery(survivor),
                    needs_recovery(current) ? SLRU_EIO : SLRU_OK);
}

/* Changes every page, which takes each through the cache and out to its file. */
static void carry_on(const actor *survivor)
{
    const stage *on = survivor->stage;
    slru_writer *writer;

    for (uint64_t page = FIRST_PAGE; page < on->end_page; page++)
        expect_done(survivor, actor_set(survivor, (cell){page, CELL_OF_SURVIVOR}));
    expect_done(survivor, actor_extend(survivor, END_PAGE + 2));
    expect_equal(slru_writer_open(survivor->log, &writer), SLRU_OK);
    slru_writer_close(writer);
}

static void wind_up(actor *survivor, bool sync_abandoned)
{
    const stage *on = survivor->stage;

    /* Repeating a truncation that was cut short finishes it. */
    if (on->attempted_horizon > FIRST_PAGE && !sync_abandoned) {
        actor_resolve_doubts(survivor);
        expect_done(survivor, actor_truncate(survivor, on->attempted_horizon));
        expect(!file_exists(segment_path(&on->config, 0)));
    }
    expect_equal(actor_wind_up(survivor), sync_abandoned);
}

static void kill_then_evict(performance *show, trial *current)
{
    kill_and_look(show, current);
    if (!actor_sees_state(&show->survivor, SLRU_STATE_RECOVERING))
        carry_on(&show->survivor);
    wind_up(&show->survivor, needs_recovery(current));
}

static void kill_then_checkpoint(performance *show, trial *current)
{
    actor *survivor = &show->survivor;

    kill_and_look(show, current);

    int result = actor_checkpoint(survivor);

    if (result == SLRU_EINDOUBT) {
        actor_resolve_doubts(survivor);
        result = actor_checkpoint(survivor);
    }
    expect_call(survivor->client, result, needs_recovery(current) ? SLRU_EIO : SLRU_OK);
    stage_check_files(show->stage);
    wind_up(survivor, needs_recovery(current));
}

/* A log that opens without recovery has to be complete without it. */
static void kill_then_reopen(performance *show, trial *current)
{
    actor next;

    if (halt(show, current))
        victim_kill(show->victim);
    if (actor_try_open(&next, show->stage, &show->stage->config) != SLRU_OK) {
        expect(current->point != NULL);
        next = stage_recover(show->stage);
    }
    actor_check_all(&next, UNTOUCHED);
    carry_on(&next);
    wind_up(&next, false);
}

/* ---- Stopping ----------------------------------------------------------------------------- */

static int open_impatient(actor *self, stage *on)
{
    slru_config config = on->config;

    config.timeout_ms = 1;
    return actor_try_open(self, on, &config);
}

/* A commit that gave up may still be begun, and closing its client puts it in doubt. */
static void expect_done_or_busy(actor *self, int result)
{
    if (result == SLRU_OK)
        return;
    if (result != SLRU_EINDOUBT)
        expect_call(self->client, result, SLRU_EBUSY);
    slru_client_close(self->client);
    self->client = open_client(self->log);
}

/* Any lookup must succeed, and anything else must succeed or give up. */
static void work_around(actor *bystander)
{
    actor_check_all(bystander, UNTOUCHED);
    if (actor_sees_state(bystander, SLRU_STATE_RECOVERING))
        return;
    for (uint64_t page = END_PAGE; page-- > FIRST_PAGE;)
        expect_done_or_busy(bystander, actor_set(bystander, (cell){page, CELL_OF_BYSTANDER}));
    expect_done_or_busy(bystander, actor_extend(bystander, END_PAGE + 1));
    expect_done_or_busy(bystander, actor_checkpoint(bystander));
    stage_check_files(bystander->stage);
    expect_done_or_busy(bystander, actor_truncate(bystander, SEGMENT_PAGES));
    actor_check_all(bystander, UNTOUCHED);
}

static void stop_and_work(performance *show, trial *current)
{
    actor bystander;

    expect_equal(open_impatient(&bystander, show->stage), SLRU_OK);
    if (halt(show, current)) {
        work_around(&bystander);
        victim_finish(show->victim);
    }
    expect_equal(actor_close(&bystander), SLRU_OK);
    stage_check_files(show->stage);
    wind_up(&show->survivor, false);
}

/* A newcomer is kept waiting at the gate, or else joins the victim. */
static void stop_and_join(performance *show, trial *current)
{
    actor newcomer;

    if (halt(show, current)) {
        const int result = open_impatient(&newcomer, show->stage);

        if (result != SLRU_EBUSY) {
            expect_equal(result, SLRU_OK);
            actor_check_all(&newcomer, DURABLE);
            expect_equal(actor_close(&newcomer), SLRU_OK);
        }
        victim_finish(show->victim);
    }
    stage_check_closed(show->stage);
}

/* ---- The sweep ---------------------------------------------------------------------------- */

static void run_trial(void *argument)
{
    trial *current = argument;
    const scenario *script = current->script;
    const treatment *how = current->treatment;
    const bool plain = subjects[script->subject].kind == SLRU_KIND_PAGES;
    performance show =
        scenario_begin(script, plain ? SLRU_FORMAT_NATIVE : how->format, current->parents);

    (script->company == WITH_SURVIVOR ? how->with_survivor : how->alone)(&show, current);
}

/* The trial has said what failed, so this only adds where. */
static void await_trial(pid_t child, const trial *current)
{
    int status;

    expect_system(waitpid(child, &status, 0));
    if (status == 0)
        return;
    printf("# %s, of %s: %s at step %" PRIu32 ", %s (wait status %d)\n", current->script->name,
           subjects[current->script->subject].name, current->treatment->name, current->step,
           current->point != NULL ? current->point : "no point", status);
    expect_equal(fflush(stdout), 0);
    _exit(EXIT_FAILURE);
}

static void sweep(const scenario *script, const treatment *how)
{
    trial *current = shared_memory(sizeof *current);

    *current = (trial){script, how, scenario_open_parents(script), 0, NULL};
    do {
        current->step++;
        current->point = NULL;
        await_trial(child_start(run_trial, current), current);
        scratch_remove(scratch_path("log"));
    } while (current->point != NULL);
    expect_at_least(current->step, 2);
    close_log(current->parents);
}

START_TEST(survivors_evict_after_a_kill)
{
    sweep(&scenarios[_i],
          &(treatment){"killed", SLRU_FORMAT_NATIVE, kill_then_evict, kill_then_reopen});
}
END_TEST

/* PostgreSQL's format has no clean flag, so a victim that is alone has nothing more to show. */
START_TEST(survivors_checkpoint_after_a_kill)
{
    sweep(&scenarios[_i], &(treatment){"killed", SLRU_FORMAT_POSTGRES, kill_then_checkpoint, NULL});
}
END_TEST

START_TEST(others_work_around_a_stop)
{
    sweep(&scenarios[_i],
          &(treatment){"stopped", SLRU_FORMAT_NATIVE, stop_and_work, stop_and_join});
}
END_TEST

void add_tests(Suite *suite)
{
    size_t with_survivor = 0;

    while (scenarios[with_survivor].company == WITH_SURVIVOR)
        with_survivor++;
    add_loop_test(suite, survivors_evict_after_a_kill, scenario_count);
    add_loop_test(suite, survivors_checkpoint_after_a_kill, with_survivor);
    add_loop_test(suite, others_work_around_a_stop, scenario_count);
}
