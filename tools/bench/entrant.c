/* Orders an entrant's workers through their steps, and turns their counts into results. */
#include "entrant.h"

#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "draw.h"

/* With more workers than this, a round is doubled to give each several turns on a processor. */
#define CROWD_WORKERS 32

static void open_arena(struct entrant *entrant)
{
    const int descriptor = memfd_create("slru-bench", MFD_CLOEXEC);
    struct arena *arena = MAP_FAILED;
    pthread_mutexattr_t shared;

    if (descriptor >= 0 && ftruncate(descriptor, sizeof *arena) == 0)
        arena = mmap(NULL, sizeof *arena, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    if (arena == MAP_FAILED)
        fail("cannot make shared memory for the workers: %m");
    entrant->arena = arena;
    entrant->arena_descriptor = descriptor;

    arena->workload = entrant->setup.workload;
    arena->workers = entrant->setup.processes;
    arena->history = entrant->setup.history;
    arena->extended_xid = round_up(arena->history.next_xid, PAGE_XIDS);
    atomic_init(&arena->next_xid, arena->history.next_xid);
    draw_sequence(arena);

    pthread_mutexattr_init(&shared);
    pthread_mutexattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
    pthread_mutex_init(&arena->extension_lock, &shared);
    pthread_mutexattr_destroy(&shared);
    sem_init(&arena->done, 1, 0);
    for (uint32_t index = 0; index < arena->workers; index++)
        sem_init(&arena->stations[index].go, 1, 0);
}

static void stop_children(void *subject)
{
    const struct entrant *entrant = subject;

    for (uint32_t i = 0; i < entrant->child_count; i++)
        if (entrant->children[i] > 0)
            kill(entrant->children[i], entrant->stop_signal);
    for (uint32_t i = 0; i < entrant->child_count; i++)
        if (entrant->children[i] > 0)
            waitpid(entrant->children[i], NULL, 0);
}

void entrant_expect_children(struct entrant *entrant, int stop_signal)
{
    entrant->stop_signal = stop_signal;
    cleanup_add(stop_children, entrant);
}

bool entrant_fork_workers(struct entrant *entrant, uint32_t *index)
{
    entrant_expect_children(entrant, SIGKILL);
    for (*index = 0; *index < entrant->setup.processes; ++*index) {
        const pid_t child = start_child(entrant->stop_signal);

        if (child == 0) {
            /* As PostgreSQL's workers do: the scheduler may share time out by session. */
            setsid();
            return true;
        }
        entrant->children[entrant->child_count++] = child;
    }
    return false;
}

static void notice_deaths(struct entrant *entrant)
{
    for (uint32_t i = 0; i < entrant->child_count; i++) {
        if (waitpid(entrant->children[i], NULL, WNOHANG) != 0) {
            entrant->children[i] = 0;
            arena_fail(entrant->arena, "a process died");
            return;
        }
    }
}

static void await_worker(struct entrant *entrant)
{
    for (bool done = false; !done;) {
        const struct timespec until = timespec_of(read_clock_ns(CLOCK_REALTIME) + NS_PER_SECOND);

        done = sem_timedwait(&entrant->arena->done, &until) == 0;
        check_interrupt();
        if (!done)
            notice_deaths(entrant);
        if (atomic_load(&entrant->arena->failed)) {
            if (entrant->setup.contestant == CONTESTANT_POSTGRES)
                show_command_output();
            fail("%s, %s workload: %s", contestant_names[entrant->setup.contestant],
                 workload_names[entrant->setup.workload], entrant->arena->failure);
        }
    }
}

static void order_step(struct entrant *entrant, enum step step, uint64_t duration_ns)
{
    struct arena *arena = entrant->arena;

    arena->step = step;
    /* A moment ahead, or the first workers would keep this process from waking the rest. */
    arena->start_ns = now_ns() + NS_PER_MS + arena->workers * (NS_PER_MS / 32);
    arena->deadline_ns = arena->start_ns + duration_ns;
    for (uint32_t index = 0; index < arena->workers; index++)
        sem_post(&arena->stations[index].go);
    for (uint32_t index = 0; index < arena->workers; index++)
        await_worker(entrant);
}

/* The worker that reported last has seen the misses of all. */
static uint64_t count_misses(struct entrant *entrant)
{
    uint64_t misses = 0;

    order_step(entrant, STEP_MISSES, 0);
    for (uint32_t index = 0; index < entrant->arena->workers; index++)
        if (entrant->arena->stations[index].misses > misses)
            misses = entrant->arena->stations[index].misses;
    return misses;
}

static uint64_t count_lock_waits(const struct entrant *entrant)
{
    return entrant->log.log ? log_stats(&entrant->log).lock_waits : 0;
}

static double operations_in(const struct entrant *entrant, uint64_t entries)
{
    return (double)entries / operation_entries(entrant->setup.workload);
}

struct entrant *entrant_open(const struct setup *setup)
{
    static void (*const start[CONTESTANT_COUNT])(struct entrant *) = {
        [CONTESTANT_LIBSLRU] = library_start,
        [CONTESTANT_POSTGRES] = postgres_start,
        [CONTESTANT_FLAT] = flat_start};
    struct entrant *entrant = allocate(sizeof *entrant);

    entrant->setup = *setup;
    open_arena(entrant);
    start[setup->contestant](entrant);
    order_step(entrant, STEP_PREPARE, 0);
    order_step(entrant, STEP_THROUGHPUT, options.duration_ns);
    return entrant;
}

void entrant_time_round(struct entrant *entrant)
{
    const uint64_t factor = entrant->setup.processes > CROWD_WORKERS ? 2 : 1;
    uint64_t cpu_ns = 0;
    uint64_t began_ns = UINT64_MAX;
    uint64_t ended_ns = 0;
    uint64_t entries = 0;

    order_step(entrant, STEP_THROUGHPUT, options.duration_ns * factor);
    for (uint32_t index = 0; index < entrant->arena->workers; index++) {
        const struct station *station = &entrant->arena->stations[index];

        began_ns = station->began_ns < began_ns ? station->began_ns : began_ns;
        ended_ns = station->ended_ns > ended_ns ? station->ended_ns : ended_ns;
        entries += station->entries;
        cpu_ns += station->cpu_ns;
    }

    const double operations = operations_in(entrant, entries);
    entrant->mops[entrant->rounds] = operations * 1000 / (double)(ended_ns - began_ns);
    entrant->cpu_ns[entrant->rounds] = (double)cpu_ns / operations;
    entrant->entries += entries;
    entrant->rounds++;
}

static void take_turn(struct entrant *entrant)
{
    /* Another entrant has had the processors' caches since the last round. */
    order_step(entrant, STEP_THROUGHPUT, options.duration_ns / 10);

    const uint64_t misses = count_misses(entrant);
    const uint64_t lock_waits = count_lock_waits(entrant);
    entrant_time_round(entrant);
    entrant->lock_waits += count_lock_waits(entrant) - lock_waits;
    entrant->misses += count_misses(entrant) - misses;
}

static int compare_doubles(const void *left, const void *right)
{
    const double first = *(const double *)left;
    const double second = *(const double *)right;

    return (first > second) - (first < second);
}

double median(double *values, size_t count)
{
    qsort(values, count, sizeof *values, compare_doubles);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

static struct result summarise(const struct entrant *entrant)
{
    const struct arena *arena = entrant->arena;
    const bool looks_up = arena->workload != WORKLOAD_COMMIT && arena->workload != WORKLOAD_WRITES;
    double mops[ROUNDS_MAX];
    double cpu_ns[ROUNDS_MAX];
    const double lock_waits = entrant->log.log ? (double)entrant->lock_waits : NAN;
    struct histogram latency = {0};

    for (uint32_t index = 0; index < arena->workers; index++)
        histogram_merge(&latency, &arena->stations[index].latency);
    memcpy(mops, entrant->mops, sizeof mops);
    memcpy(cpu_ns, entrant->cpu_ns, sizeof cpu_ns);

    const double median_mops = median(mops, entrant->rounds);
    struct result result = {
        .mops = median_mops,
        .slowest_mops = mops[0],
        .fastest_mops = mops[entrant->rounds - 1],
        .cpu_ns = median(cpu_ns, entrant->rounds),
        .p50_ns = histogram_percentile_ns(&latency, 50),
        .p99_ns = histogram_percentile_ns(&latency, 99),
        .p999_ns = histogram_percentile_ns(&latency, 99.9),
        .miss_percent = looks_up ? 100 * (double)entrant->misses / (double)entrant->entries : NAN,
        .lock_wait_percent = 100 * lock_waits / operations_in(entrant, entrant->entries),
        .buffers = arena->buffers > 0 ? (double)arena->buffers : NAN,
        .memory_kib = (double)arena->memory_bytes / 1024};
    memcpy(result.round_mops, entrant->mops, sizeof result.round_mops);
    return result;
}

struct result entrant_close(struct entrant *entrant)
{
    if (entrant->setup.workload != WORKLOAD_TRANSACTIONS)
        order_step(entrant, STEP_LATENCY, options.duration_ns / 4);
    order_step(entrant, STEP_VERIFY, 0);

    const struct result result = summarise(entrant);
    cleanup_run(entrant);
    if (entrant->log.log)
        log_close(&entrant->log);
    munmap(entrant->arena, sizeof *entrant->arena);
    close(entrant->arena_descriptor);
    free(entrant);
    return result;
}

void contest(const struct setup *setups, size_t count, struct result *results)
{
    struct entrant **entrants = allocate(count * sizeof(struct entrant *));

    for (size_t i = 0; i < count; i++)
        entrants[i] = entrant_open(&setups[i]);
    for (uint32_t round = 0; round < options.rounds; round++)
        for (size_t turn = 0; turn < count; turn++)
            take_turn(entrants[(round + turn) % count]);
    /* Latest first, since later workers hold copies of the earlier entrants' descriptors. */
    for (size_t i = count; i-- > 0;)
        results[i] = entrant_close(entrants[i]);
    free(entrants);
}

struct setup default_setup(enum workload workload, uint32_t processes)
{
    return (struct setup){.contestant = CONTESTANT_LIBSLRU,
                          .workload = workload,
                          .processes = processes,
                          .history = history_of(options.history_xids, ABORT_PERCENT)};
}

bool row_selected(enum workload workload, uint32_t processes)
{
    return selected(&options.workloads, workload) && selected(&options.processes, processes);
}
