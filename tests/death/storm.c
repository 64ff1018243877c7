/*
 * Six workers share four buffers and are killed at random instructions, 2,000 times in all. A hang
 * would end in SLRU_EBUSY, which no worker accepts. SLRU_STORM_FACTOR multiplies the kills.
 */
#include "death/stage.h"
#include "death/victim.h"

#include "os/base.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>

enum {
    WORKERS = 6,
    STORMS = 20,
    KILLS_PER_STORM = 100,
    KILLS_PER_PAGE = 2, /* new pages keep up the supply of unset cells */
    BUSY_PAGES = 8,     /* changes go to the newest */
    LIVE_PAGES = 24,
    LAST_END_PAGE = FIRST_PAGE + BUSY_PAGES + (KILLS_PER_STORM + WORKERS) / KILLS_PER_PAGE,
    CALLS_BEFORE_FUSE_MAX = 150,
    FUSE_MAX_NS = 200000,
    YIELD_ODDS = 64
};

typedef struct worker {
    stage *stage;
    uint64_t stream;
    uint64_t end_page; /* what it extends the log to */
} worker;

/* A timer interrupts a process that is running, which a signal from a busy parent seldom would. */
static void light_fuse(random_source *random)
{
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
    const struct itimerspec delay = {.it_value.tv_nsec =
                                         1 + (long)random_below(random, FUSE_MAX_NS)};
    timer_t timer;

    expect_system(timer_create(CLOCK_MONOTONIC, &event, &timer));
    expect_system(timer_settime(timer, 0, &delay, NULL));
}

static cell pick_cell(const stage *on, random_source *random, uint64_t newest_pages)
{
    const uint64_t end_page = on->end_page;
    const uint64_t age = random_below(random, slru_min(newest_pages, end_page - FIRST_PAGE));

    return (cell){end_page - 1 - age, (uint32_t)random_below(random, CELLS_MAX)};
}

/* Checkpoints and truncations may meet what an earlier death left, and nothing else. */
static void expect_upkeep(const actor *self, int result)
{
    if (result == SLRU_EIO)
        expect_contains(slru_client_error(self->client)->message, "died while syncing");
    else if (result != SLRU_EINDOUBT)
        expect_done(self, result);
}

static void write_in_background(const actor *self)
{
    slru_writer *writer;
    int timeout_ms;
    const int result = slru_writer_open(self->log, &writer);

    if (result == SLRU_EBUSY)
        return;
    expect_equal(result, SLRU_OK);
    expect_equal(slru_writer_step(writer, &timeout_ms), SLRU_OK);
    slru_writer_close(writer);
}

static void make_call(const actor *self, const worker *orders, random_source *random)
{
    const uint64_t roll = random_below(random, 400);
    const uint64_t end_page = self->stage->end_page;

    if (roll < 180)
        actor_check(self, pick_cell(self->stage, random, roll < 120 ? BUSY_PAGES : PAGES_MAX));
    else if (roll < 380)
        expect_done(self, actor_set(self, pick_cell(self->stage, random, BUSY_PAGES)));
    else if (roll < 390)
        expect_done(self, actor_extend(self, orders->end_page));
    else if (roll < 394)
        actor_resolve_doubts(self);
    else if (roll < 397)
        write_in_background(self);
    else if (roll < 399)
        expect_upkeep(self, actor_checkpoint(self));
    else if (end_page > FIRST_PAGE + LIVE_PAGES)
        expect_upkeep(self, actor_truncate(self, end_page - LIVE_PAGES));
}

/* One worker in ten has its fuse lit before it opens the log. */
static void work_until_killed(void *argument)
{
    const worker *orders = argument;
    random_source random = random_stream(orders->stream);
    const uint64_t calls_before_fuse =
        random_below(&random, 10) == 0 ? 0 : 1 + random_below(&random, CALLS_BEFORE_FUSE_MAX);

    yield_at_points(random_stream(~orders->stream), YIELD_ODDS);
    if (calls_before_fuse == 0)
        light_fuse(&random);

    const actor self = actor_open(orders->stage);

    for (uint64_t calls = 1;; calls++) {
        if (calls == calls_before_fuse)
            light_fuse(&random);
        make_call(&self, orders, &random);
    }
}

/* A worker that exits has said what failed, which another message would replace. */
static void await_kill(void)
{
    int status;

    expect_system(wait(&status));
    if (WIFEXITED(status))
        _Exit(EXIT_FAILURE);
    expect_equal(WTERMSIG(status), SIGKILL);
}

START_TEST(storm_loses_nothing)
{
    const subject_id id = (subject_id)(_i % SUBJECTS);
    slru_log *parents =
        id == TREES ? open_tree_parents(FIRST_PAGE, LAST_END_PAGE, CELLS_MAX) : NULL;
    stage *on = stage_create(id, SLRU_FORMAT_NATIVE, CELLS_MAX, parents);

    on->config.banks = 1 + (uint32_t)_i / SUBJECTS % 2;
    on->config.lock_policy = _i % 3 == 0 ? SLRU_LOCK_SLEEP : SLRU_LOCK_ADAPTIVE;

    actor survivor = actor_open(on);

    expect_done(&survivor, actor_extend(&survivor, FIRST_PAGE + BUSY_PAGES));
    for (uint64_t started = 0; started < KILLS_PER_STORM; started++) {
        if (started >= WORKERS)
            await_kill();
        child_start(work_until_killed,
                    &(worker){on, (uint64_t)_i * KILLS_PER_STORM + started,
                              FIRST_PAGE + BUSY_PAGES + started / KILLS_PER_PAGE});
    }
    for (int i = 0; i < WORKERS; i++)
        await_kill();

    const slru_counters counters = stats_of(survivor.log).counters;

    expect_at_least(counters.changes, KILLS_PER_STORM);
    expect_at_least(counters.evictions, KILLS_PER_STORM);
    expect_at_least(counters.reaped_clients, KILLS_PER_STORM / 2);
    (void)actor_wind_up(&survivor);
    close_log(parents);
}
END_TEST

void add_tests(Suite *suite)
{
    const char *factor = getenv("SLRU_STORM_FACTOR");

    add_loop_test(suite, storm_loses_nothing,
                  STORMS * (factor != NULL ? (size_t)strtoul(factor, NULL, 10) : 1));
}
