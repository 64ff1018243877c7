/*
 * Everything at once: trees, asynchronous and long transactions, checkpoints, truncation, the
 * writer, reopening and readers, each in a process that is killed or stopped at random.
 *
 * The test plays the engine. Its WAL is an array in shared memory, which says for each transaction
 * what it decided. A round ends by killing everyone, recovering from the last checkpoint, and
 * comparing the whole log with that array.
 */
#include "support/all.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum {
    ROUNDS = 3,
    BLOWS = 200, /* kills and stops in a round */
    NUMBERS_MAX = 1 << 22,
    XID_STRIDE = 64, /* between the xids of consecutive numbers, so that pages fill quickly */
    KEPT_NUMBERS = 40000
};

typedef enum role {
    WORKER_FORKED,
    WORKER_MOVABLE,
    WORKER_OPENED,
    CHECKPOINTER,
    WRITER,
    READER,
    ROLES
} role;

/* What a worker has running, for the test to finish if it dies. Numbers stand for xids. */
typedef struct transaction {
    _Atomic uint32_t floor; /* no number of it is lower; 0 if there is none */
    _Atomic uint32_t top;
    _Atomic uint32_t child;
} transaction;

typedef struct engine {
    pretend_wal wal;
    transaction running[CHECKPOINTER][2]; /* each worker's long and short one */
    _Atomic uint32_t next;
    _Atomic uint32_t redo;    /* of the last checkpoint */
    _Atomic uint32_t horizon; /* of the last truncation that was begun */
    _Atomic uint32_t checkpoints;
    _Atomic uint32_t top_of[NUMBERS_MAX];
    _Atomic uint8_t decided[NUMBERS_MAX]; /* by top: its status in the WAL */
    _Atomic bool acknowledged[NUMBERS_MAX];
} engine;

static engine *shared;
static slru_log *inherited;
static random_source source;

static uint64_t xid_of(uint32_t number)
{
    return (uint64_t)number * XID_STRIDE;
}

static bool one_in(uint64_t odds)
{
    return random_below(&source, odds) == 0;
}

static void nap_us(uint64_t microseconds)
{
    expect_system(nanosleep(&(struct timespec){.tv_nsec = (long)microseconds * 1000}, NULL));
}

/* A stopped process costs the others SLRU_EBUSY, and they try again. */
#define PERSIST(client, call)                                                                      \
    do {                                                                                           \
        int result_;                                                                               \
        while ((result_ = (call)) == SLRU_EBUSY)                                                   \
            continue;                                                                              \
        expect_call(client, result_, SLRU_OK);                                                     \
    } while (0)

static slru_config engine_config(uint32_t flags)
{
    slru_config config = log_config();

    config.flags = flags;
    config.buffers = 6;
    config.timeout_ms = 3;
    use_wal(&config, &shared->wal);
    return config;
}

static test_log open_persistently(slru_log *log, uint32_t flags)
{
    const slru_config config = engine_config(flags);
    slru_client *client;
    slru_error error;
    int result = SLRU_OK;

    while (log == NULL && (result = try_open(&config, &log, &error)) == SLRU_EBUSY)
        continue;
    expect_result(result, SLRU_OK, &error);
    while ((result = slru_client_open_with_error(log, &client, &error)) == SLRU_EBUSY)
        continue;
    expect_result(result, SLRU_OK, &error);
    return (test_log){log, client};
}

static void reopen(test_log *opened, uint32_t flags)
{
    const int result = slru_close(opened->log);

    expect(result == SLRU_OK || result == SLRU_EBUSY);
    slru_client_close(opened->client);
    *opened = open_persistently(NULL, flags);
}

static uint32_t assign(slru_client *client, uint32_t top)
{
    while (shared->next > NUMBERS_MAX - 2 * ROLES)
        pause();

    const uint32_t number = shared->next++;

    PERSIST(client, slru_clog_extend(client, xid_of(number)));
    shared->top_of[number] = top != 0 ? top : number;
    return number;
}

static void start(slru_client *client, transaction *self)
{
    self->floor = shared->next;
    self->top = assign(client, 0);
}

/* Brings the log into line with the WAL. It is also what the test does for a dead worker. */
static void settle(slru_client *client, transaction *self)
{
    const uint32_t top = self->top;
    const uint64_t child = xid_of(self->child);
    const size_t children = child != 0;

    if (top != 0 && shared->decided[top] == SLRU_COMMITTED) {
        const uint64_t lsn = one_in(2) ? shared->next : 0;

        if (children > 0)
            PERSIST(client, slru_clog_commit_tree(client, xid_of(top), &child, 1, lsn));
        else
            PERSIST(client, slru_clog_commit(client, xid_of(top), lsn));
    } else if (top != 0) {
        shared->decided[top] = SLRU_ABORTED;
        PERSIST(client, slru_clog_abort_tree(client, xid_of(top), &child, children));
    }
    shared->acknowledged[top] = shared->acknowledged[self->child] = true;
    self->top = 0;
    self->child = 0;
    self->floor = 0;
}

static void decide(slru_client *client, transaction *self)
{
    if (one_in(3))
        self->child = assign(client, self->top);
    if (!one_in(10)) {
        expect_ok(client, slru_clog_begin_commit(client, xid_of(self->top)));
        shared->decided[self->top] = SLRU_COMMITTED;
    }
    settle(client, self);
}

static void run_transactions(role self)
{
    const uint32_t flags = self == WORKER_MOVABLE ? SLRU_MOVABLE_CLIENTS : 0;
    test_log opened = open_persistently(self == WORKER_FORKED ? inherited : NULL, flags);
    transaction *running = shared->running[self];

    for (;;) {
        start(opened.client, &running[0]);
        for (uint64_t i = random_below(&source, 3000); i > 0; i--) {
            start(opened.client, &running[1]);
            decide(opened.client, &running[1]);
        }
        nap_us(500);
        if (one_in(4))
            reopen(&opened, flags);
        decide(opened.client, &running[0]);
    }
}

static uint32_t oldest_running(void)
{
    uint32_t oldest = shared->next;

    for (int i = 0; i < 2 * CHECKPOINTER; i++) {
        const uint32_t floor = shared->running[i / 2][i % 2].floor;

        oldest = floor != 0 && floor < oldest ? floor : oldest;
    }
    return oldest;
}

/* Returns whether the call succeeded. A kill inside a sync makes the later ones fail. */
static bool check_maintenance(test_log opened, int result)
{
    if (result == SLRU_EIO)
        expect(stats_of(opened.log).state & SLRU_STATE_SYNC_FAILED);
    else if (result != SLRU_EBUSY && result != SLRU_EINDOUBT)
        expect_ok(opened.client, result);
    return result == SLRU_OK;
}

static void run_checkpoints(void)
{
    const test_log opened = open_persistently(inherited, 0);

    for (;; nap_us(2000)) {
        const uint32_t redo = oldest_running();

        if (!check_maintenance(opened, slru_checkpoint(opened.client)))
            continue;
        shared->redo = redo;
        shared->checkpoints++;
        if (redo > shared->horizon + 2 * KEPT_NUMBERS) {
            shared->horizon = redo - KEPT_NUMBERS;
            check_maintenance(opened, slru_clog_truncate(opened.client, xid_of(shared->horizon)));
        }
    }
}

static void run_writer(void)
{
    for (test_log opened = open_persistently(NULL, 0);; reopen(&opened, 0)) {
        PERSIST(opened.client, slru_writer_start(opened.log));
        nap_us(20000);
    }
}

/* Returns the status, or an error for which there is a good reason. */
static int check_number(slru_client *client, uint32_t number)
{
    const bool acknowledged = shared->acknowledged[number];
    const int status = slru_clog_get(client, xid_of(number));

    if (status == SLRU_EBUSY || (status == SLRU_ETRUNCATED && number < shared->horizon) ||
        (!acknowledged && (status == SLRU_IN_PROGRESS || status == SLRU_SUB_COMMITTED)))
        return status;
    expect_call(client, status, shared->decided[shared->top_of[number]]);
    return status;
}

static void run_lookups(void)
{
    for (test_log opened = open_persistently(NULL, SLRU_READ_ONLY);;
         reopen(&opened, SLRU_READ_ONLY)) {
        for (int i = 0; i < 3000; i++) {
            const uint32_t next = shared->next;
            const uint32_t reach = one_in(2) ? 8 : 3 * KEPT_NUMBERS;
            const uint32_t number =
                next - (uint32_t)random_below(&source, reach < next ? reach : next);
            const uint32_t top = shared->top_of[number];

            /* No member of a tree reads as committed before its top does. */
            if (top != 0 && check_number(opened.client, number) == SLRU_COMMITTED) {
                const int status = check_number(opened.client, top);

                expect(status == SLRU_COMMITTED || status < 0);
            }
        }
        nap_us(500);
    }
}

static void play(void *argument)
{
    const role self = *(const role *)argument;

    source = random_stream(random_next(&source));
    if (self < CHECKPOINTER)
        run_transactions(self);
    else if (self == CHECKPOINTER)
        run_checkpoints();
    else if (self == WRITER)
        run_writer();
    else
        run_lookups();
}

static void strike(slru_client *client, pid_t *players)
{
    role victim = (role)random_below(&source, ROLES);

    if (one_in(3)) {
        expect_system(kill(players[victim], SIGSTOP));
        nap_us(random_below(&source, 8000));
        expect_system(kill(players[victim], SIGCONT));
        return;
    }
    child_kill(players[victim]);
    for (int i = 0; victim < CHECKPOINTER && i < 2; i++)
        settle(client, &shared->running[victim][i]);
    players[victim] = child_start(play, &victim);
}

static int decided_status(uint32_t number)
{
    return shared->decided[shared->top_of[number]] == SLRU_COMMITTED ? SLRU_COMMITTED
                                                                     : SLRU_ABORTED;
}

static void recover_and_compare(void)
{
    const test_log opened = open_persistently(NULL, SLRU_RECOVER | SLRU_EXCLUSIVE);
    slru_client *client = opened.client;

    for (uint32_t number = shared->redo; number < shared->next; number++) {
        must_extend(client, xid_of(number));
        if (decided_status(number) == SLRU_COMMITTED)
            must_commit(client, xid_of(number));
    }
    expect_ok(client,
              slru_clog_end_recovery(client, xid_of(shared->redo), xid_of(shared->next), NULL, 0));
    for (uint32_t number = shared->horizon; number < shared->next; number++) {
        if (number >= shared->redo || shared->acknowledged[number])
            expect_status(client, xid_of(number), decided_status(number));
    }
    test_log_close(opened);
}

START_TEST(nothing_is_lost_when_everything_happens_at_once)
{
    pid_t players[ROLES];

    source = random_stream((uint64_t)_i);
    shared = shared_memory(sizeof *shared);
    shared->next = shared->redo = shared->horizon = 1;

    const test_log own = open_persistently(NULL, SLRU_CREATE);

    inherited = own.log;
    for (role player = 0; player < ROLES; player++) {
        random_next(&source);
        players[player] = child_start(play, &player);
    }
    for (int i = 0; i < BLOWS; i++) {
        nap_us(random_below(&source, 4000));
        strike(own.client, players);
    }
    for (role player = 0; player < ROLES; player++)
        child_kill(players[player]);
    slru_abandon(own.log);
    slru_client_close(own.client);
    recover_and_compare();
    expect_at_least(shared->next, 100);
    expect_system(dprintf(STDOUT_FILENO, "# %u xids, %u checkpoints, truncated to number %u\n",
                          shared->next, shared->checkpoints, shared->horizon));
}
END_TEST

void add_tests(Suite *suite)
{
    const char *rounds = getenv("SLRU_TEST_ROUNDS");

    add_loop_test(suite, nothing_is_lost_when_everything_happens_at_once,
                  ROUNDS * (rounds != NULL ? strtoul(rounds, NULL, 10) : 1));
}
