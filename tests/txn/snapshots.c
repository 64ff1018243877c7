/* What a snapshot sees, and how it holds the horizon back. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "disk/fault.h"
#include "txn/tests.h"

START_TEST(a_snapshot_sees_earlier_commits_and_its_own_transaction)
{
    const slru_config config = log_config();
    const test_log started = start_log(&config, redo_for(_i), NULL);
    slru_client *client = started.client;
    slru_client *other = open_client(started.log);
    const uint64_t committed = run_one(other);
    const uint64_t aborted = begin(other);

    expect_ok(other, slru_txn_abort(other));

    const uint64_t running = begin(other);
    slru_snapshot *first = take(client);
    const uint64_t own = begin(client);

    commit(other);

    slru_snapshot *second = take(client);
    const uint64_t later = run_one(other);

    expect(sees(first, committed) && !sees(first, aborted) && !sees(first, running));
    expect(sees(second, running) && !sees(second, later));
    expect(sees(first, own) && sees(second, own));
    commit(client);
    expect(!sees(first, own) && !sees(second, own));
    slru_snapshot_release(first);
    slru_snapshot_release(second);
    slru_client_close(other);
    test_log_close(started);
}
END_TEST

START_TEST(an_error_never_passes_for_a_no)
{
    const slru_config config = log_config();
    const test_log started = start_log(&config, redo_for(WITH_WAL), NULL);
    slru_client *client = started.client;
    const uint64_t xids[] = {run_one(client), run_one(client), 3};
    slru_snapshot *snapshot = take(client);
    bool seen[3] = {true, true, true};

    expect_call(client, slru_snapshot_sees(snapshot, 3, seen), SLRU_EUNASSIGNED);
    expect_call(client, slru_snapshot_sees(snapshot, UINT64_MAX, seen), SLRU_EUNASSIGNED);
    expect_call(client, slru_snapshot_sees_many(snapshot, xids, 3, seen), SLRU_EUNASSIGNED);
    expect(!seen[0] && !seen[1] && !seen[2]);
    expect_call(client, slru_snapshot_sees(snapshot, 0, seen), SLRU_EINVAL);
    expect_refusal(client, slru_snapshot_sees(snapshot, 1, NULL), "NULL");
    expect_refusal(client, slru_snapshot_take(client, NULL), "NULL");
    expect_equal(run_one(client), 3);
    expect(!sees(snapshot, 3));
    expect_ok(client, slru_clog_truncate(client, 2));
    expect_call(client, slru_snapshot_sees(snapshot, 1, seen), SLRU_ETRUNCATED);
    expect_call(client, slru_snapshot_sees_many(snapshot, xids, 3, seen), SLRU_ETRUNCATED);
    slru_snapshot_release(snapshot);
    expect_refusal(client, slru_snapshot_sees(snapshot, 2, seen), "released");
    expect_equal(slru_snapshot_sees(NULL, 2, seen), SLRU_EINVAL);
    slru_snapshot_release(NULL);
    test_log_close(started);
}
END_TEST

static void expect_only_release(void *snapshot)
{
    bool seen;

    for (uint64_t xid = 1; xid <= 3; xid++) {
        expect_equal(slru_snapshot_sees(snapshot, xid, &seen), SLRU_EINVAL);
        expect_equal(slru_snapshot_sees_many(snapshot, &xid, 1, &seen), SLRU_EINVAL);
    }
    slru_snapshot_release(snapshot);
}

typedef struct taker {
    test_log opened;
    slru_snapshot *snapshot;
} taker;

static void *take_and_end(void *argument)
{
    taker *self = argument;

    self->opened.client = open_client(self->opened.log);
    self->snapshot = take(self->opened.client);
    return NULL;
}

START_TEST(a_snapshot_whose_client_has_ended_can_only_be_released)
{
    const slru_config config = log_config();
    const test_log started = start_log(&config, redo_for(WITH_WAL), NULL);
    taker other = {.opened.log = started.log};
    pthread_t thread;

    (void)run_one(started.client);
    (void)begin(started.client);
    (void)take_and_end(&other);
    commit(started.client);
    child_run(expect_only_release, other.snapshot);
    expect_equal(oldest_needed(started.client), 2);
    slru_client_close(other.opened.client);
    expect_equal(oldest_needed(started.client), 3);
    expect_only_release(other.snapshot);

    expect_equal(pthread_create(&thread, NULL, take_and_end, &other), 0);
    expect_equal(pthread_join(thread, NULL), 0);
    (void)run_one(started.client);
    expect_equal(oldest_needed(started.client), 4);
    expect_only_release(other.snapshot);
    slru_client_close(other.opened.client);

    slru_snapshot *snapshot = take(started.client);

    close_log(started.log);
    expect_only_release(snapshot);
    slru_client_close(started.client);
}
END_TEST

enum {
    CLIENTS = 12,
    HELD = 3,
    MODEL_XIDS = 1 << 19
};

typedef struct held_snapshot {
    slru_snapshot *snapshot;
    uint32_t commits; /* so far, when it was taken */
    uint64_t oldest;
} held_snapshot;

typedef struct snapshot_model {
    random_source random;
    slru_client *clients[CLIENTS];
    uint64_t running[CLIENTS];
    held_snapshot held[CLIENTS][HELD];
    uint64_t detached[SLRU_DETACHED_MAX];
    size_t detached_count;
    uint64_t next;
    uint32_t commits;
    uint32_t commit_numbers[MODEL_XIDS]; /* from 1 on; 0 unless committed */
} snapshot_model;

static uint64_t model_oldest_running(const snapshot_model *model)
{
    uint64_t oldest = model->detached_count > 0 ? model->detached[0] : model->next;

    for (size_t i = 0; i < model->detached_count; i++)
        oldest = model->detached[i] < oldest ? model->detached[i] : oldest;
    for (size_t i = 0; i < CLIENTS; i++)
        oldest = model->running[i] != 0 && model->running[i] < oldest ? model->running[i] : oldest;
    return oldest;
}

static void check_horizon(const snapshot_model *model, slru_client *client)
{
    uint64_t oldest = model_oldest_running(model);

    for (size_t i = 0; i < (size_t)CLIENTS * HELD; i++) {
        const held_snapshot *held = &model->held[i / HELD][i % HELD];

        oldest = held->snapshot != NULL && held->oldest < oldest ? held->oldest : oldest;
    }
    expect_equal(oldest_needed(client), oldest);
}

static void check_answer(const snapshot_model *model, size_t who, const held_snapshot *held,
                         uint64_t xid)
{
    const uint32_t number = model->commit_numbers[xid];

    if (held->snapshot != NULL)
        expect_equal(sees(held->snapshot, xid),
                     xid == model->running[who] || (number != 0 && number <= held->commits));
}

static void end_detached(snapshot_model *model, size_t who)
{
    uint64_t *place = &model->detached[random_below(&model->random, model->detached_count)];
    const uint64_t xid = *place;
    const bool commits = random_below(&model->random, 4) != 0;
    held_snapshot fresh = {take(model->clients[0]), model->commits, 0};

    finish_detached(model->clients[who], xid, commits ? SLRU_COMMITTED : SLRU_ABORTED);
    model->commit_numbers[xid] = commits ? ++model->commits : 0;
    *place = model->detached[--model->detached_count];
    check_answer(model, 0, &fresh, xid);
    slru_snapshot_release(fresh.snapshot);
    fresh = (held_snapshot){take(model->clients[0]), model->commits, 0};
    check_answer(model, 0, &fresh, xid);
    slru_snapshot_release(fresh.snapshot);
}

static void end_running(snapshot_model *model, size_t who)
{
    slru_client *client = model->clients[who];
    const uint64_t xid = model->running[who];
    const uint64_t way = random_below(&model->random, 40);

    if (way == 0) {
        expect_ok(client, slru_txn_precommit(client));
        expect_ok(client, slru_txn_detach(client, xid));
        model->detached[model->detached_count++] = xid;
    } else if (way < 8) {
        expect_ok(client, slru_txn_abort(client));
    } else {
        commit(client);
        model->commit_numbers[xid] = ++model->commits;
    }
    model->running[who] = 0;
}

/* The later a client, the more seldom it acts, so some fall far behind. */
static void take_a_step(snapshot_model *model)
{
    random_source *random = &model->random;
    const size_t who = (size_t)__builtin_ctzll(random_next(random) | 1U << (CLIENTS - 1));
    held_snapshot *held = &model->held[who][random_below(random, HELD)];
    const uint64_t action = random_below(random, 1000);

    if (action < 300 && model->running[who] == 0) {
        model->running[who] = begin(model->clients[who]);
        expect_equal(model->running[who], model->next++);
    } else if (action < 300) {
        end_running(model, who);
    } else if (action < 500) {
        slru_snapshot_release(held->snapshot);
        *held = (held_snapshot){action < 450 ? take(model->clients[who]) : NULL, model->commits,
                                model_oldest_running(model)};
    } else if (action < 503 && model->detached_count > 40) {
        end_detached(model, who);
    } else if (action < 505) {
        check_horizon(model, model->clients[who]);
    } else if (action == 505 && model->running[who] == 0 && model->next < MODEL_XIDS / 2) {
        for (uint64_t i = random_below(random, 5000); i > 0; i--)
            model->commit_numbers[model->next++] = (run_one(model->clients[who]), ++model->commits);
    } else if (model->next > 1) {
        const uint64_t span = action % 2 == 0 && model->next > 40 ? 40 : model->next - 1;

        check_answer(model, who, held, model->next - 1 - random_below(random, span));
    }
}

START_TEST(snapshots_and_the_horizon_agree_with_a_model)
{
    const slru_config config = _i == 0 ? log_config() : small_config(SLRU_FORMAT_NATIVE);
    const test_log started = start_log(&config, redo_for(WITH_WAL), NULL);
    snapshot_model *model = shared_memory(sizeof *model);

    model->random = random_stream((uint64_t)_i);
    model->next = 1;
    for (size_t i = 0; i < CLIENTS; i++)
        model->clients[i] = open_client(started.log);
    for (int step = 0; step < 150000; step++)
        take_a_step(model);
    for (size_t i = 0; i < (size_t)CLIENTS * HELD; i++)
        slru_snapshot_release(model->held[i / HELD][i % HELD].snapshot);
    for (size_t i = 0; i < CLIENTS; i++)
        slru_client_close(model->clients[i]);
    test_log_close(started);
}
END_TEST

START_TEST(many_xids_are_asked_at_once)
{
    const slru_config config = log_config();
    const test_log started = start_log(&config, redo_for(WITH_WAL), NULL);
    uint64_t xids[999];
    bool seen[COUNT_OF(xids)];

    for (size_t i = COUNT_OF(xids); i-- > 0;)
        xids[i] = i % 3 == 0 ? prepare_one(started.client) : run_one(started.client);

    slru_snapshot *snapshot = take(started.client);

    finish_detached(started.client, xids[300], SLRU_COMMITTED);
    expect_ok(started.client, slru_snapshot_sees_many(snapshot, xids, COUNT_OF(xids), seen));
    for (size_t i = 0; i < COUNT_OF(xids); i++)
        expect_equal(seen[i], i % 3 != 0);
    expect_ok(started.client, slru_snapshot_sees_many(snapshot, NULL, 0, NULL));
    slru_snapshot_release(snapshot);
    test_log_close(started);
}
END_TEST

static int transact_with_two_snapshots(slru_client *client)
{
    slru_snapshot *first = NULL;
    slru_snapshot *second = NULL;

    (void)begin(client);

    int result = slru_snapshot_take(client, &first);

    if (result == 0)
        result = slru_snapshot_take(client, &second);
    slru_snapshot_release(first);
    slru_snapshot_release(second);
    commit(client);
    return result;
}

START_TEST(only_the_first_snapshots_allocate)
{
    static const fault no_memory = {.name = "no memory", .calls = CALL_ALLOCATE};
    const slru_config config = log_config();
    const test_log started = start_log(&config, redo_for(WITH_WAL), NULL);

    for (uint64_t skip = 0; skip < 4; skip++) {
        slru_client *client = open_client(started.log);

        (void)run_one(client);
        fault_arm(&no_memory, skip, FAULT_FOR_EVER);
        expect_call(client, transact_with_two_snapshots(client), SLRU_ENOMEM);
        fault_disarm();
        expect_equal(oldest_needed(started.client), 2 * skip + 3);
        slru_client_close(client);
    }
    for (int i = 0; i < 100000; i++) {
        if (i == 100)
            fault_arm(&no_memory, 0, FAULT_FOR_EVER);
        expect_ok(started.client, transact_with_two_snapshots(started.client));
    }
    fault_disarm();
    test_log_close(started);
}
END_TEST

void add_snapshot_tests(Suite *suite)
{
    add_loop_test(suite, a_snapshot_sees_earlier_commits_and_its_own_transaction, MODES);
    add_test(suite, an_error_never_passes_for_a_no);
    add_test(suite, a_snapshot_whose_client_has_ended_can_only_be_released);
    add_loop_test(suite, snapshots_and_the_horizon_agree_with_a_model, 2);
    add_test(suite, many_xids_are_asked_at_once);
    add_test(suite, only_the_first_snapshots_allocate);
}
