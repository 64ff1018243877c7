/*
 * Random sequences of life-cycle events, against a model of the statuses.
 *
 * Each actor is a process with at most one handle. The test tells one at a time to open, fork,
 * join, commit, checkpoint, close, abandon, exec or chroot, kills them, and unlinks their regions.
 * Where the kernel allows it, an actor has one of two different /dev/shm.
 *
 * Recovery replays only what came after the last checkpoint, so a commit that a stale handle erases
 * stays lost. After every event, every handle that has a client looks up every xid.
 */
#include "support/all.h"
#include "support/container.h"

#include <errno.h>
#include <glob.h>
#include <sched.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    ACTORS = 5,
    EVENTS = 250,
    SEQUENCES = 25,
    XID_STRIDE = 5000,
    PLACES = 2
};

/* The actor does those up to DO_CHECK itself, and ends with those from DO_CLOSE to DO_EXEC. */
typedef enum event {
    DO_OPEN,
    DO_FORK,
    DO_JOIN,
    DO_COMMIT,
    DO_CHECKPOINT,
    DO_CLOSE,
    DO_ABANDON,
    DO_EXEC,
    DO_CHROOT,
    DO_CHECK,
    DO_KILL,
    DO_UNLINK
} event;

typedef struct actor {
    sem_t go;
    event order;
    pid_t pid; /* 0 if there is none */
    uint32_t flags;
    unsigned place; /* which /dev/shm it sees */
    unsigned era;   /* in which its handle was opened */
    bool joined;
    bool chrooted;
} actor;

/* In shared memory. One process at a time touches it. */
typedef struct world {
    sem_t done;
    actor actors[ACTORS];
    actor *spare; /* for the child of DO_FORK */
    bool containers;
    uint64_t finished;     /* transactions */
    uint64_t checkpointed; /* those of them that recovery does not replay */
    bool clean;
    unsigned era;     /* goes up with each first writer */
    int live_place;   /* where its region has a name, or -1 */
    unsigned refused; /* opens */
    unsigned stale;   /* joins */
    unsigned heirs;   /* children that carried on alone */
} world;

static world *model;

static uint64_t xid_of(uint64_t transaction)
{
    return 10 + transaction * XID_STRIDE;
}

static int outcome_of(uint64_t transaction)
{
    return transaction % 5 == 3 ? SLRU_ABORTED : SLRU_COMMITTED;
}

static bool writes(const actor *self)
{
    return self->pid != 0 && self->joined && (self->flags & SLRU_READ_ONLY) == 0;
}

static unsigned count_actors(bool only_writers)
{
    unsigned count = 0;

    for (const actor *other = model->actors; other < model->actors + ACTORS; other++)
        count += only_writers ? writes(other) : other->pid != 0;
    return count;
}

/* ---- In an actor -------------------------------------------------------------------------- */

static test_log handle;

static void finish(uint64_t transaction)
{
    must_extend(handle.client, xid_of(transaction));
    if (outcome_of(transaction) == SLRU_COMMITTED)
        must_commit(handle.client, xid_of(transaction));
    else
        must_abort(handle.client, xid_of(transaction));
}

static void recover(void)
{
    const uint64_t next_xid = xid_of(model->finished);

    for (uint64_t i = model->checkpointed; i < model->finished; i++)
        finish(i);
    expect_ok(handle.client, slru_clog_end_recovery(handle.client, next_xid, next_xid, NULL, 0));
    model->checkpointed = model->finished;
}

static slru_config actor_config(uint32_t flags)
{
    slru_config config = small_config(SLRU_FORMAT_NATIVE);

    config.directory = "log";
    config.flags = flags | SLRU_NO_SYNC;
    config.summary_bytes = 0;
    config.timeout_ms = (flags & (SLRU_EXCLUSIVE | SLRU_PRIVATE)) != 0 ? 1 : config.timeout_ms;
    return config;
}

/* A refusal needs a reason that the model knows of. Returns whether the actor has a handle. */
static bool open_handle(actor *self)
{
    const bool first = count_actors(true) == 0;
    const bool writable = (self->flags & SLRU_READ_ONLY) == 0;
    const bool exclusive = (self->flags & (SLRU_EXCLUSIVE | SLRU_PRIVATE)) != 0;
    const bool recovers = first && writable && !model->clean;
    const slru_config config = actor_config(self->flags | (recovers ? SLRU_RECOVER : 0));
    slru_error error;
    const int result = try_open(&config, &handle.log, &error);

    if (!first && (exclusive || model->live_place != (int)self->place))
        expect_result(result, exclusive ? SLRU_EBUSY : SLRU_EREGION, &error);
    else if (!(first && writable && result == SLRU_EBUSY && count_actors(false) > 1))
        expect_result(result, SLRU_OK, &error);
    model->refused += result < 0;
    if (result < 0)
        return false;
    handle.client = open_client(handle.log);
    if (recovers)
        recover();
    if (first && writable) {
        model->era++;
        model->clean = false;
        model->live_place = (self->flags & SLRU_PRIVATE) != 0 ? -1 : (int)self->place;
    }
    self->era = first && !writable ? 0 : model->era;
    self->joined = true;
    return true;
}

static void join_handle(actor *self)
{
    const bool alone = count_actors(true) == 0;
    slru_error error;
    const int result = slru_client_open_with_error(handle.log, &handle.client, &error);

    if ((self->flags & SLRU_PRIVATE) != 0)
        expect_result(result, SLRU_EREGION, &error);
    else if (!alone || result != SLRU_OK)
        expect_result(result, !alone && self->era == model->era ? SLRU_OK : SLRU_ESTALE, &error);
    self->joined = result == SLRU_OK;
    model->stale += result == SLRU_ESTALE;
    model->heirs += alone && writes(self);
    expect(!writes(self) || (self->era == model->era && !model->clean));
}

/* After a crash, a reader may find only what was checkpointed, until an engine has recovered. */
static void check_statuses(const actor *self)
{
    const bool current = count_actors(true) > 0;

    for (uint64_t i = 0; i < model->finished; i++) {
        const int status = slru_clog_get(handle.client, xid_of(i));

        if (status == SLRU_ESTALE && !writes(self) && !(current && self->era == model->era))
            return;
        if (current || i < model->checkpointed ||
            (status != SLRU_IN_PROGRESS && status != SLRU_EUNASSIGNED))
            expect_call(handle.client, status, outcome_of(i));
    }
}

static void close_handle(const actor *self)
{
    test_log_close(handle);
    if (writes(self) && count_actors(true) == 1) {
        model->checkpointed = model->finished;
        model->clean = true;
    }
}

/* The middle process exits at once, so that the test adopts the new actor and can wait for it. */
static actor *fork_actor(actor *self)
{
    actor *child = model->spare;
    const pid_t middle = expect_system(fork());

    if (middle != 0) {
        child_finish(middle);
        return self;
    }

    const pid_t pid = expect_system(fork());

    if (pid != 0) {
        child->pid = pid;
        child->flags = self->flags;
        child->place = self->place;
        child->era = self->era;
        child->chrooted = self->chrooted;
        _exit(EXIT_SUCCESS);
    }
    slru_client_close(handle.client);
    handle.client = NULL;
    return child;
}

/* Returns false if the actor is to end. */
static bool obey(actor *self)
{
    switch (self->order) {
    case DO_OPEN:
        return open_handle(self);
    case DO_JOIN:
        join_handle(self);
        break;
    case DO_COMMIT:
        finish(model->finished++);
        break;
    case DO_CHECKPOINT:
        must_checkpoint(handle.client);
        model->checkpointed = model->finished;
        break;
    case DO_CLOSE:
        close_handle(self);
        return false;
    case DO_ABANDON:
        slru_abandon(handle.log);
        return false;
    case DO_EXEC:
        return expect_system(execlp("true", "true", (char *)NULL));
    case DO_CHROOT:
        expect_system(chroot("log"));
        self->chrooted = true;
        break;
    default:
        check_statuses(self);
    }
    return true;
}

static void act(void *argument)
{
    actor *self = argument;

    if (model->containers) {
        expect_system(unshare(CLONE_NEWNS));
        expect_system(mount(self->place ? "shm1" : "shm0", "/dev/shm", NULL, MS_BIND, NULL));
    }
    for (;;) {
        while (sem_wait(&self->go) != 0)
            expect_equal(errno, EINTR);

        const actor *before = self;

        if (self->order == DO_FORK)
            self = fork_actor(self);
        else if (!obey(self))
            return;
        if (self == before)
            expect_system(sem_post(&model->done));
    }
}

/* ---- In the test -------------------------------------------------------------------------- */

static void vacate(actor *self)
{
    *self = (actor){0};
    expect_system(sem_init(&self->go, 1, 0));
}

/* The actor answers or ends, and if it ends it must not have failed. */
static void command(actor *self, event order)
{
    self->order = order;
    expect_system(sem_post(&self->go));
    while (order < DO_CLOSE || order > DO_EXEC) {
        struct timespec soon;
        siginfo_t ended = {0};

        expect_system(clock_gettime(CLOCK_REALTIME, &soon));
        soon.tv_sec += (soon.tv_nsec + 1000000) / 1000000000;
        soon.tv_nsec = (soon.tv_nsec + 1000000) % 1000000000;
        if (sem_timedwait(&model->done, &soon) == 0)
            return;
        expect_system(waitid(P_PID, (id_t)self->pid, &ended, WEXITED | WNOHANG | WNOWAIT));
        if (ended.si_pid != 0)
            break;
    }
    child_finish(self->pid);
    vacate(self);
}

static void unlink_regions(unsigned place)
{
    char pattern[128];
    glob_t found;

    expect(snprintf(pattern, sizeof pattern, "%s*",
                    !model->containers ? scratch_region_path("log")
                    : place            ? "shm1/"
                                       : "shm0/") > 0);
    if (glob(pattern, 0, NULL, &found) == 0) {
        for (size_t i = 0; i < found.gl_pathc; i++)
            expect_system(unlink(found.gl_pathv[i]));
        globfree(&found);
    }
    if (model->live_place == (int)place)
        model->live_place = -1;
}

static void start_actor(actor *self, uint32_t flags, unsigned place)
{
    self->flags = flags;
    self->place = place;

    const pid_t pid = child_start(act, self);

    self->pid = pid;
    command(self, DO_OPEN);
}

static void kill_actor(actor *self)
{
    child_kill(self->pid);
    vacate(self);
}

/*
 * Idle children mostly stay alive and idle while an engine runs, since the hard cases come after.
 */
static bool is_possible(const actor *self, event order, bool seldom)
{
    if (!self->joined && order != DO_JOIN && order != DO_UNLINK && !seldom)
        return false;
    switch (order) {
    case DO_FORK:
        return model->spare != NULL;
    case DO_JOIN:
        return !self->joined && (count_actors(true) == 0 || seldom);
    case DO_COMMIT:
    case DO_CHECKPOINT:
        return writes(self);
    case DO_EXEC:
    case DO_CHROOT:
        return !self->chrooted && (order == DO_EXEC || model->containers);
    default:
        return true;
    }
}

static void take_step(random_source *source)
{
    static const uint32_t flags[] = {
        0, 0, 0, SLRU_EXCLUSIVE, SLRU_PRIVATE, SLRU_READ_ONLY, SLRU_READ_ONLY};
    static const event events[] = {DO_FORK,   DO_FORK,       DO_FORK,   DO_JOIN,   DO_JOIN,
                                   DO_JOIN,   DO_JOIN,       DO_COMMIT, DO_COMMIT, DO_COMMIT,
                                   DO_COMMIT, DO_CHECKPOINT, DO_CLOSE,  DO_CLOSE,  DO_ABANDON,
                                   DO_EXEC,   DO_CHROOT,     DO_KILL,   DO_KILL,   DO_UNLINK};
    actor *self = &model->actors[random_below(source, ACTORS)];
    const event order = events[random_below(source, COUNT_OF(events))];

    model->spare = NULL;
    for (actor *other = model->actors; other < model->actors + ACTORS; other++)
        model->spare = other->pid == 0 ? other : model->spare;
    if (self->pid == 0 && random_below(source, count_actors(false) > 0 ? 8 : 1) == 0)
        start_actor(self, flags[random_below(source, COUNT_OF(flags))],
                    model->containers && random_below(source, 4) == 0);
    else if (self->pid == 0 || !is_possible(self, order, random_below(source, 4) == 0))
        return;
    else if (order == DO_UNLINK)
        unlink_regions(self->place);
    else if (order == DO_KILL)
        kill_actor(self);
    else
        command(self, order);

    if (order == DO_JOIN && self->pid != 0 && !self->joined && count_actors(true) == 0)
        command(self, DO_CLOSE);

    /* This is how a daemon starts, and how a crash leaves a worker behind. */
    if (order == DO_FORK && self->pid != 0 && random_below(source, 3) == 0)
        kill_actor(self);
    for (actor *other = model->actors; other < model->actors + ACTORS; other++) {
        if (other->joined)
            command(other, DO_CHECK);
    }
}

static void run_sequence(uint64_t number)
{
    random_source source = random_stream(number);

    model->finished = model->checkpointed = 0;
    model->clean = true;
    start_actor(model->actors, SLRU_CREATE, 0);
    for (int i = 0; i < EVENTS; i++)
        take_step(&source);
    for (actor *self = model->actors; self < model->actors + ACTORS; self++) {
        if (self->pid != 0)
            kill_actor(self);
    }
    start_actor(model->actors, 0, 0);
    command(model->actors, DO_CHECK);
    command(model->actors, DO_CLOSE);
    for (unsigned place = 0; place < PLACES; place++)
        unlink_regions(place);
    scratch_remove("log");
}

START_TEST(every_handle_agrees_with_the_model_or_is_refused)
{
    const char *rounds = getenv("SLRU_TEST_ROUNDS");
    const uint64_t sequences = SEQUENCES * (rounds != NULL ? strtoull(rounds, NULL, 10) : 1);

    model = shared_memory(sizeof *model);
    model->containers = may_use_namespaces() && enter_mount_namespace();
    expect_system(sem_init(&model->done, 1, 0));
    for (actor *self = model->actors; self < model->actors + ACTORS; self++)
        vacate(self);
    expect_system(prctl(PR_SET_CHILD_SUBREAPER, 1));
    expect_system(chdir(scratch_path(".")));
    expect_system(mkdir("shm0", 0700));
    expect_system(mkdir("shm1", 0700));
    for (uint64_t i = 0; i < sequences; i++)
        run_sequence(i);
    expect_system(dprintf(STDOUT_FILENO,
                          "# %u first writers, %u refused opens, %u stale joins, %u children that "
                          "carried on alone; %s /dev/shm\n",
                          model->era, model->refused, model->stale, model->heirs,
                          model->containers ? "two" : "one"));
}
END_TEST

void add_tests(Suite *suite)
{
    tcase_set_timeout(add_test(suite, every_handle_agrees_with_the_model_or_is_refused), 600);
}
