/* Whole transactions through <slru/txn.h>, against PostgreSQL's own functions. */
#include <inttypes.h>
#include <math.h>
#include <signal.h>
#include <slru/txn.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "entrant.h"
#include "scenarios.h"
#include "table.h"
#include "transaction_worker.h"

static const struct crowd {
    const char *name;
    uint32_t others;
    uint32_t spacing;
    double targets[TRANSACTION_WORKERS_MAX]; /* times PostgreSQL's rate */
} crowds[] = {{"None", 0, 0, {2, 2}},
              {"1,000, begun together", OTHERS_MAX, 0, {4, 3}},
              {"1,000, scattered over 10 million xids", OTHERS_MAX, 10000, {1, 1}}};

/* A contestant, with its workers ready. */
struct runner {
    struct track *track;
    int descriptor;
    pid_t children[TRANSACTION_WORKERS_MAX]; /* the workers, or the server that has them */
    uint32_t child_count;
    int stop_signal;
    double mops[ROUNDS_MAX];
    double cpu_ns[ROUNDS_MAX];
};

static struct scratch_log library; /* in a worker, its client is the worker's own */

static void run_bare_transaction(bool stays_open)
{
    uint64_t xid;

    log_check(&library, slru_txn_begin(library.client, &xid));
    if (stays_open) {
        if (slru_client_open(library.log, &library.client) < 0)
            fail("cannot open another client");
        return;
    }
    log_check(&library, slru_txn_precommit(library.client));
    log_check(&library, slru_txn_commit(library.client, 0));
}

static inline uint32_t run_transaction(const uint16_t *ages)
{
    slru_client *client = library.client;
    slru_snapshot *snapshot = NULL;
    uint64_t xid = 0;
    uint32_t count = 0;
    int result = slru_txn_begin(client, &xid) | slru_snapshot_take(client, &snapshot);

    for (size_t i = 0; i < TRANSACTION_CHECKS; i++) {
        bool seen;

        result |= slru_snapshot_sees(snapshot, xid - 1 - ages[i], &seen);
        count += seen;
    }
    result |= slru_txn_precommit(client);
    result |= slru_txn_commit(client, 0);
    slru_snapshot_release(snapshot);
    if (result < 0)
        log_check(&library, result);
    return count;
}

static void stop_runner(void *subject)
{
    const struct runner *runner = subject;

    for (uint32_t i = 0; i < runner->child_count; i++) {
        kill(runner->children[i], runner->stop_signal);
        waitpid(runner->children[i], NULL, 0);
    }
    munmap(runner->track, sizeof *runner->track);
    close(runner->descriptor);
}

static void open_runner(struct runner *runner, const struct crowd *crowd, uint32_t workers,
                        int stop_signal)
{
    const int descriptor = memfd_create("slru-bench", MFD_CLOEXEC);
    struct track *track = MAP_FAILED;

    if (descriptor >= 0 && ftruncate(descriptor, sizeof *track) == 0)
        track = mmap(NULL, sizeof *track, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    if (track == MAP_FAILED)
        fail_errno("cannot make shared memory for the workers");
    *track = (struct track){.workers = workers, .others = crowd->others, .spacing = crowd->spacing};
    sem_init(&track->done, 1, 0);
    for (uint32_t index = 0; index < workers; index++)
        sem_init(&track->lanes[index].go, 1, 0);
    *runner = (struct runner){.track = track, .descriptor = descriptor, .stop_signal = stop_signal};
    cleanup_add(stop_runner, runner);
}

static int redo_nothing(void *context, slru_client *client)
{
    (void)context;
    (void)client;
    return 0;
}

static void close_library(void *log)
{
    slru_close(log);
    remove_tree(library.directory.text);
}

static void start_library(struct runner *runner)
{
    slru_config config = SLRU_CONFIG_INIT;
    slru_error error;

    library.directory = scratch_path("transactions");
    config.directory = library.directory.text;
    config.flags = SLRU_CREATE;
    config.max_clients = runner->track->others + runner->track->workers;
    if (slru_txn_open(&config, redo_nothing, NULL, &library.log, &error) < 0)
        fail("%s", error.message);
    cleanup_add(close_library, library.log);
    for (uint32_t index = 0; index < runner->track->workers; index++) {
        const pid_t child = start_child(SIGKILL);

        if (child == 0) {
            setsid(); /* as PostgreSQL's workers do */
            if (slru_client_open_with_error(library.log, &library.client, &error) < 0)
                fail("%s", error.message);
            serve_track(runner->track, index);
        }
        runner->children[runner->child_count++] = child;
    }
    if (slru_writer_start(library.log) < 0)
        fail("cannot start the background writer");
}

static void await_workers(struct runner *runner)
{
    for (uint32_t done = 0; done < runner->track->workers;) {
        const struct timespec until = timespec_of(read_clock_ns(CLOCK_REALTIME) + NS_PER_SECOND);

        done += sem_timedwait(&runner->track->done, &until) == 0;
        check_interrupt();
        for (uint32_t i = 0; i < runner->child_count; i++) {
            siginfo_t ended = {0};

            waitid(P_PID, (id_t)runner->children[i], &ended, WEXITED | WNOHANG | WNOWAIT);
            if (ended.si_pid != 0) {
                show_command_output();
                fail("a worker of the transactions scenario died");
            }
        }
    }
}

/* Nearly every checked xid has committed, so a contestant that sees few is not doing the work. */
static void run_round(struct runner *runner, uint32_t round)
{
    struct track *track = runner->track;
    struct lane total = {.transactions = 0};

    track->start_ns = now_ns() + NS_PER_MS;
    track->deadline_ns = track->start_ns + options.duration_ns;
    for (uint32_t index = 0; index < track->workers; index++)
        sem_post(&track->lanes[index].go);
    await_workers(runner);
    for (const struct lane *lane = track->lanes; lane < track->lanes + track->workers; lane++) {
        total.transactions += lane->transactions;
        total.seen += lane->seen;
        total.cpu_ns += lane->cpu_ns;
        total.ended_ns = lane->ended_ns > total.ended_ns ? lane->ended_ns : total.ended_ns;
    }
    if (total.seen < total.transactions * TRANSACTION_CHECKS / 10 * 9)
        fail("%" PRIu64 " transactions saw only %" PRIu64 " xids", total.transactions, total.seen);
    runner->mops[round] =
        1e3 * (double)total.transactions / (double)(total.ended_ns - track->start_ns);
    runner->cpu_ns[round] = (double)total.cpu_ns / (double)total.transactions;
}

/* The contestants take turns, after a round that is not counted. */
static void measure(struct table *table, const struct crowd *crowd, uint32_t workers)
{
    const bool compared = selected(&options.contestants, CONTESTANT_POSTGRES);
    struct runner ours;
    struct runner theirs = {.mops = {NAN}, .cpu_ns = {NAN}};

    open_runner(&ours, crowd, workers, SIGKILL);
    start_library(&ours);
    await_workers(&ours);
    if (compared) {
        open_runner(&theirs, crowd, workers, SIGQUIT);
        theirs.children[theirs.child_count++] =
            postgres_start_transactions(workers, crowd->others, theirs.descriptor);
        await_workers(&theirs);
    }
    for (uint32_t round = 0; round <= options.rounds; round++) {
        run_round(&ours, round > 0 ? round - 1 : 0);
        if (compared)
            run_round(&theirs, round > 0 ? round - 1 : 0);
    }
    cleanup_run(&theirs);
    cleanup_run(&ours);
    cleanup_run(library.log);

    const double our_mops = median(ours.mops, options.rounds);
    const double their_mops = median(theirs.mops, compared ? options.rounds : 1);

    table_text(table, "others", "Other transactions open", crowd->name);
    table_count(table, "processes", "Processes", workers);
    table_number(table, "libslru_mops", "libslru, million/s", our_mops);
    table_number(table, "postgres_mops", "PostgreSQL", their_mops);
    table_number(table, "libslru_cpu_ns", "libslru, CPU ns", median(ours.cpu_ns, options.rounds));
    table_number(table, "postgres_cpu_ns", "PostgreSQL",
                 median(theirs.cpu_ns, compared ? options.rounds : 1));
    table_number(table, "ratio", "Ratio", our_mops / their_mops);
    table_number(table, "target", "Target", crowd->targets[workers - 1]);
    table_verdict(table, our_mops / their_mops - crowd->targets[workers - 1]);
    table_end_row(table);
}

void scenario_transactions(void)
{
    struct table *table =
        table_open("transactions", "Begin, a snapshot, 8 checks of recent xids, and commit");

    for (const struct crowd *crowd = crowds; crowd < crowds + COUNT_OF(crowds); crowd++)
        for (uint32_t workers = 1; workers <= TRANSACTION_WORKERS_MAX; workers++)
            if (selected(&options.processes, workers))
                measure(table, crowd, workers);
    table_close(table);
}
