/* The steps of a worker process, which runs under the benchmark or inside PostgreSQL. */
#include "worker.h"

#include <stdio.h>

void arena_fail(struct arena *arena, const char *message)
{
    if (atomic_exchange(&arena->failure_claimed, true))
        return;
    snprintf(arena->failure, sizeof arena->failure, "%s", message);
    atomic_store(&arena->failed, true);
}

bool worker_reject(struct worker *worker, uint64_t xid, int64_t answer, int64_t expected)
{
    char message[sizeof worker->arena->failure];

    if (answer < 0 && worker->operations->last_error)
        snprintf(message, sizeof message, "%s", worker->operations->last_error(worker->context));
    else
        snprintf(message, sizeof message, "wrong answer for %llu: %lld instead of %lld",
                 (unsigned long long)xid, (long long)answer, (long long)expected);
    arena_fail(worker->arena, message);
    return false;
}

bool worker_extend(struct worker *worker, uint64_t xid)
{
    struct arena *arena = worker->arena;
    int result = 0;

    if (xid >= XID_LIMIT) {
        arena_fail(arena, "ran out of 32-bit xids; use a shorter duration or fewer rounds");
        return false;
    }
    pthread_mutex_lock(&arena->extension_lock);
    for (; result == 0 && arena->extended_xid <= xid; arena->extended_xid += PAGE_XIDS)
        result = worker->operations->extend(worker->context, arena->extended_xid);
    worker->extended_xid = arena->extended_xid;
    pthread_mutex_unlock(&arena->extension_lock);
    return result == 0 || worker_reject(worker, xid, result, 0);
}

/* Takes the page faults of the sequence before anything is timed. */
static void touch_sequence(const struct arena *arena)
{
    for (size_t block = 0; block < arena->sequence_blocks; block++)
        (void)*(const volatile uint32_t *)&arena->sequence[block * BLOCK_ENTRIES];
}

static void prepare_parents(struct worker *worker)
{
    const struct history *history = &worker->arena->history;
    const uint64_t first = first_child_xid(history);
    int result = 0;

    for (uint64_t xid = first; result == 0 && xid < first + history->parent_xids; xid++)
        result = worker->operations->set_parent(worker->context, xid,
                                                parent_at(xid, parent_distance(history, xid)));
    if (result == 0)
        result = worker->operations->checkpoint_parents(worker->context);
    if (result != 0)
        worker_reject(worker, first, result, 0);
}

static void prepare_transactions(struct worker *worker)
{
    const struct history *history = &worker->arena->history;
    const uint32_t period = history->spacing + 1;
    const uint32_t spaced = history->open_transactions * period;
    int result = 0;

    for (uint32_t i = 0; result == 0 && i < spaced + CHECKED_AGE_MAX; i++)
        result = worker->operations->bare_transaction(worker, i < spaced && i % period == 0);
    if (result != 0)
        worker_reject(worker, 0, result, 0);
}

/* Blocks come in random order, so no worker trails another and profits from its misses. */
static const uint32_t *random_block(struct worker *worker)
{
    const uint64_t block = scramble(worker->random_state++) % worker->arena->sequence_blocks;

    return &worker->arena->sequence[block * BLOCK_ENTRIES];
}

static bool time_each_call(struct worker *worker, const uint32_t *block, struct histogram *latency)
{
    const enum workload workload = worker->arena->workload;
    const uint32_t entries_per_call =
        is_batched(workload) ? BATCH_XIDS : operation_entries(workload);

    for (uint32_t used = 0; used < BLOCK_ENTRIES; used += entries_per_call) {
        const uint64_t began_ns = now_ns();

        if (!worker->operations->run(worker, block + used, entries_per_call))
            return false;
        histogram_add(latency, now_ns() - began_ns);
    }
    return true;
}

static void run_until_deadline(struct worker *worker, struct station *station)
{
    const struct arena *arena = worker->arena;
    bool (*const run)(struct worker *, const uint32_t *, uint32_t) =
        arena->workload == WORKLOAD_TRANSACTIONS ? worker->operations->transactions
                                                 : worker->operations->run;
    bool right;

    sleep_until(arena->start_ns);
    const uint64_t cpu_before_ns = read_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    station->entries = 0;
    station->began_ns = now_ns();
    do {
        const uint32_t *block = random_block(worker);

        right = arena->step == STEP_LATENCY ? time_each_call(worker, block, &station->latency)
                                            : run(worker, block, BLOCK_ENTRIES);
        station->entries += BLOCK_ENTRIES;
        station->ended_ns = now_ns();
    } while (right && station->ended_ns < arena->deadline_ns);
    station->cpu_ns = read_clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_before_ns;
}

/* Each worker reads back its own stretch of the xids that were drawn. */
static void verify_commits(struct worker *worker)
{
    const struct arena *arena = worker->arena;
    const uint64_t first = arena->history.next_xid;
    const uint64_t drawn = atomic_load(&arena->next_xid) - first;
    const uint64_t end = first + drawn * (worker->index + 1) / arena->workers;

    for (uint64_t xid = first + drawn * worker->index / arena->workers; xid < end; xid++) {
        const int answer = worker->operations->status(worker->context, xid);

        if (answer != ANSWER_COMMITTED) {
            worker_reject(worker, xid, answer, ANSWER_COMMITTED);
            return;
        }
    }
}

static void take_step(struct worker *worker, struct station *station)
{
    switch (worker->arena->step) {
    case STEP_PREPARE:
        touch_sequence(worker->arena);
        if (worker->arena->workload == WORKLOAD_PARENTS && worker->index == 0)
            prepare_parents(worker);
        if (worker->arena->workload == WORKLOAD_TRANSACTIONS && worker->index == 0)
            prepare_transactions(worker);
        break;
    case STEP_THROUGHPUT:
    case STEP_LATENCY:
        run_until_deadline(worker, station);
        break;
    case STEP_MISSES:
        station->misses = worker->operations->misses(worker->context);
        break;
    case STEP_VERIFY:
        verify_commits(worker);
        break;
    }
}

void worker_serve(struct arena *arena, uint32_t index, const struct operations *operations,
                  void *context)
{
    struct station *station = &arena->stations[index];
    struct worker worker = {.operations = operations,
                            .context = context,
                            .arena = arena,
                            .index = index,
                            .random_state = (uint64_t)(index + 1) << 40};

    pin_to_processor(index);
    for (;;) {
        if (sem_wait(&station->go) != 0)
            continue;
        take_step(&worker, station);
        sem_post(&arena->done);
    }
}
