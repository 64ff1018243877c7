/*
 * Transfers in several processes of several threads, while a supervisor kills them, stops them,
 * crashes them all, cuts the power, takes backups and restores them. bank.c checks each snapshot,
 * and this file checks each start.
 *
 * The simulated disk is one directory, so a run has either power cuts or backups. The seed fixes
 * what each process tries, but not how they interleave. SLRU_TEST_ROUNDS multiplies the length.
 */
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "death/victim.h"
#include "disk/disk.h"
#include "txn/bank.h"

enum {
    PROCESSES = 3,
    THREADS = 2,
    EVENTS = 60,
    AUDITS_PER_EVENT = 40,
    YIELD_ODDS = 50, /* at each pause point of the library */
    LIVE_XIDS_MAX = 3 << 20
};

/* The simulated disk, made safe for many callers. Nobody is killed while it has the lock. */
typedef struct shared_disk {
    pthread_mutex_t lock;
    sim_disk *disk;
} shared_disk;

typedef struct saved_backup {
    const char *directory; /* NULL if there is none */
    uint32_t checkpoint;
    uint64_t clock; /* when it began */
} saved_backup;

typedef struct supervisor {
    teller own;
    slru_config config;
    slru_io io;
    shared_disk *shared; /* NULL on real files */
    pid_t processes[PROCESSES];
    unsigned spawned;
    saved_backup backup;
    uint64_t calls_to_cut; /* while a start is to be cut short */
    sim_disk *remains;
} supervisor;

/* ---- The disk ----------------------------------------------------------------------------- */

/* Each process has its own open files, which a child inherits. Guard: the lock of the disk. */
static disk_handle own_handles[DISK_HANDLES_MAX];

static const slru_io *lock_disk(shared_disk *shared)
{
    const int result = pthread_mutex_lock(&shared->lock);

    expect(result == 0 || (result == EOWNERDEAD && pthread_mutex_consistent(&shared->lock) == 0));
    memcpy(shared->disk->handles, own_handles, sizeof own_handles);
    shared->disk->open_handles = 0;
    for (size_t i = 0; i < DISK_HANDLES_MAX; i++)
        shared->disk->open_handles += own_handles[i].file != NULL;
    return &shared->disk->io;
}

static int64_t unlock_disk(shared_disk *shared, int64_t result)
{
    memcpy(own_handles, shared->disk->handles, sizeof own_handles);
    expect_equal(pthread_mutex_unlock(&shared->lock), 0);
    return result;
}

#define LOCKED(type, name, parameters, ...)                                                        \
    static type locked_##name parameters                                                           \
    {                                                                                              \
        const slru_io *io = lock_disk(shared);                                                     \
                                                                                                   \
        return (type)unlock_disk(shared, io->name(io->context, __VA_ARGS__));                      \
    }

/* clang-format off */
LOCKED(int, open, (void *shared, int in, const char *name, slru_io_mode mode), in, name, mode)
LOCKED(int, close, (void *shared, int file), file)
LOCKED(int64_t, read, (void *shared, int file, void *to, size_t bytes, uint64_t at),
       file, to, bytes, at)
LOCKED(int64_t, write, (void *shared, int file, const void *from, size_t bytes, uint64_t at),
       file, from, bytes, at)
LOCKED(int64_t, length, (void *shared, int file), file)
LOCKED(int, resize, (void *shared, int file, uint64_t bytes), file, bytes)
LOCKED(int, sync, (void *shared, int file), file)
LOCKED(int, rename, (void *shared, int in, const char *from, const char *to), in, from, to)
LOCKED(int, remove, (void *shared, int in, const char *name), in, name)
LOCKED(int, list, (void *shared, int in, void (*visit)(void *, const char *), void *state),
       in, visit, state)
LOCKED(int, sync_directory, (void *shared, int in), in)
/* clang-format on */

static int locked_sync_file_system(void *context, int directory)
{
    shared_disk *shared = context;

    (void)directory;
    (void)lock_disk(shared);
    for (size_t i = 0; i < DISK_NAMES_MAX && !shared->disk->halted; i++) {
        if (shared->disk->cached.entries[i].file != NULL)
            sim_file_sync(shared->disk->cached.entries[i].file);
    }
    return (int)unlock_disk(shared, shared->disk->io.sync_directory(shared->disk, directory));
}

static void simulate_disk(supervisor *self)
{
    pthread_mutexattr_t attributes;

    self->shared = shared_memory(sizeof *self->shared);
    self->shared->disk = disk_create();
    expect(pthread_mutexattr_init(&attributes) == 0 &&
           pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED) == 0 &&
           pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST) == 0 &&
           pthread_mutex_init(&self->shared->lock, &attributes) == 0);
    self->io =
        (slru_io){sizeof self->io,       self->shared,           locked_open,   locked_close,
                  locked_read,           locked_write,           locked_length, locked_resize,
                  locked_sync,           locked_rename,          locked_remove, locked_list,
                  locked_sync_directory, locked_sync_file_system};
    self->config.io = &self->io;
    self->config.cached_files = 1;
    self->config.flags &= ~(uint32_t)SLRU_NO_SYNC;
}

static sim_disk *cut_power(supervisor *self)
{
    random_source *random = &self->own.random;
    const cut_fate fate = {.sector_percent = (uint32_t)random_below(random, 101),
                           .length_percent = (uint32_t)random_below(random, 101),
                           .name_percent = (uint32_t)random_below(random, 101),
                           .keeps_between = true,
                           .tears = random_below(random, 2) == 0};

    self->shared->disk->halted = true;
    return disk_cut(self->shared->disk, &fate, random);
}

static void count_down_to_cut(void *context)
{
    supervisor *self = context;

    if (self->calls_to_cut-- == 0)
        self->remains = cut_power(self);
}

/* ---- The tellers' processes --------------------------------------------------------------- */

static void *run_teller(void *argument)
{
    teller *self = argument;

    self->client = open_client(self->log);
    while (!self->bank->closing) {
        const uint64_t choice = random_below(&self->random, 64);

        if (choice == 0 && self->number == 0)
            teller_maintain(self);
        else if (choice < 16)
            teller_audit(self);
        else
            teller_transfer(self);
        if (self->bank->audits > self->bank->audits_wanted)
            (void)usleep(200);
    }
    slru_client_close(self->client);
    return NULL;
}

static void run_process(void *argument)
{
    const teller *first = argument;
    teller tellers[THREADS];
    pthread_t threads[THREADS];

    yield_at_points(first->random, YIELD_ODDS);
    for (unsigned i = 0; i < THREADS; i++) {
        tellers[i] = *first;
        tellers[i].number += i;
        tellers[i].random.state += i;
        expect_equal(pthread_create(&threads[i], NULL, run_teller, &tellers[i]), 0);
    }
    if (first->number == THREADS && first->random.state % 2 == 0)
        (void)slru_writer_start(first->log);
    for (unsigned i = 0; i < THREADS; i++)
        expect_equal(pthread_join(threads[i], NULL), 0);
}

static void spawn(supervisor *self, unsigned process)
{
    teller first = self->own;

    first.number = process * THREADS;
    first.random = random_stream(1000 + self->spawned++);
    self->processes[process] = child_start(run_process, &first);
}

/* The process is stopped while we have the disk, so it is never inside a call of it. */
static void stop(supervisor *self, unsigned process)
{
    int status;

    if (self->shared != NULL)
        (void)lock_disk(self->shared);
    expect_system(kill(self->processes[process], SIGSTOP));
    expect_system(waitpid(self->processes[process], &status, WUNTRACED));
    expect(WIFSTOPPED(status));
}

static void let_disk_go(const supervisor *self)
{
    if (self->shared != NULL)
        (void)unlock_disk(self->shared, 0);
}

static void kill_one(supervisor *self, unsigned process)
{
    stop(self, process);
    child_kill(self->processes[process]);
    let_disk_go(self);
    for (unsigned i = 0; i < THREADS; i++)
        teller_settle(&self->own, self->own.bank->running[process * THREADS + i]);
}

static void await_audits(const supervisor *self)
{
    bank *shared = self->own.bank;

    shared->audits_wanted = shared->audits + AUDITS_PER_EVENT;
    while (shared->audits < shared->audits_wanted) {
        int status;

        if (waitpid(-1, &status, WNOHANG) != 0)
            fail_test("a teller has failed");
        (void)usleep(200);
    }
}

/* ---- Starts ------------------------------------------------------------------------------- */

static int try_to_start(supervisor *self, slru_error *error)
{
    bank *shared = self->own.bank;

    self->config.checkpoint_number = shared->checkpoints[shared->checkpoint].number;
    return slru_txn_open(&self->config, shared->has_wal ? bank_redo : NULL, shared, &self->own.log,
                         error);
}

static void start_and_cut_power(supervisor *self)
{
    sim_disk *disk = self->shared->disk;
    slru_error error;

    self->calls_to_cut = random_below(&self->own.random, 400);
    self->remains = NULL;
    disk->observe = count_down_to_cut;
    disk->observer = self;

    const int result = try_to_start(self, &error);

    if (self->remains == NULL) {
        expect_result(result, SLRU_OK, &error);
        self->remains = cut_power(self);
    }
    slru_abandon(self->own.log);
    self->shared->disk = self->remains;
}

/* Nothing is running, so each transfer has its outcome, and nothing holds the horizon back. */
static void check_settled(supervisor *self)
{
    bank *shared = self->own.bank;
    slru_client *client = self->own.client;
    uint64_t needed;
    uint64_t next;

    expect_ok(client, slru_txn_oldest_needed(client, &needed));
    expect_ok(client, slru_txn_begin(client, &next));
    expect_ok(client, slru_txn_abort(client));
    expect_equal(needed, next);
    expect_at_least(next, shared->fresh_xid);
    shared->fresh_xid = next + 1;
    for (transfer *entry = shared->transfers; entry < shared->transfers + shared->transfer_count;
         entry++) {
        const int status = entry->xid != 0 ? slru_clog_get(client, entry->xid) : SLRU_ETRUNCATED;

        if (status == SLRU_ETRUNCATED)
            continue;
        expect(status == SLRU_COMMITTED || (status == SLRU_ABORTED && !entry->acknowledged));
        if (shared->has_wal)
            expect_equal(status, bank_outcome(shared, entry->xid));
        else if (entry->commit_called == 0)
            expect_equal(status, SLRU_ABORTED);
        if (status == SLRU_ABORTED)
            entry->xid = entry->commit_returned = 0;
    }
    teller_audit(&self->own);
}

static void start(supervisor *self)
{
    slru_error error;

    if (self->shared != NULL && random_below(&self->own.random, 2) == 0)
        start_and_cut_power(self);
    expect_result(try_to_start(self, &error), SLRU_OK, &error);
    self->own.client = open_client(self->own.log);
    self->own.bank->needed = 0;
    teller_finish_prepared(&self->own);
    check_settled(self);

    /* Each start skips a segment of xids, and the simulated directory has room for few. */
    while (self->own.bank->fresh_xid - stats_of(self->own.log).oldest_xid > LIVE_XIDS_MAX)
        teller_maintain(&self->own);
    for (unsigned process = 0; process < PROCESSES; process++)
        spawn(self, process);
}

/* The WAL keeps what was flushed, and any amount of the rest. */
static void crash_all(supervisor *self)
{
    bank *shared = self->own.bank;

    for (unsigned process = 0; process < PROCESSES; process++) {
        stop(self, process);
        child_kill(self->processes[process]);
        let_disk_go(self);
    }

    sim_disk *remains = self->shared != NULL ? cut_power(self) : NULL;
    const uint64_t end = bank_wal_end(shared);

    slru_abandon(self->own.log);
    slru_client_close(self->own.client);
    if (remains != NULL)
        self->shared->disk = remains;
    shared->written = shared->flushed += random_below(&self->own.random, end - shared->flushed + 1);
    for (uint64_t at = shared->flushed; at < end; at++)
        shared->records[at] = 0;
    for (unsigned i = 0; i < TELLERS_MAX; i++)
        shared->running[i] = 0;
}

/* ---- Backups ------------------------------------------------------------------------------ */

static void back_up(supervisor *self)
{
    bank *shared = self->own.bank;
    const saved_backup taken = {.directory = scratch_path("backup-%" PRIu64, ++shared->clock),
                                .checkpoint = shared->checkpoint,
                                .clock = shared->clock};
    const int result = slru_backup(self->own.client, taken.directory);

    if (result == SLRU_EBUSY || result == SLRU_EINDOUBT)
        return;
    expect_ok(self->own.client, result);
    self->backup = taken;
}

/* With no WAL, the commits since the backup began may be gone, and so may their hints. */
static void forget_what_followed(supervisor *self)
{
    bank *shared = self->own.bank;
    slru_config config = self->config;

    config.flags = SLRU_READ_ONLY;
    config.checkpoint_number = 0;

    slru_log *copy = open_log(&config);
    const uint64_t horizon = stats_of(copy).oldest_xid;

    close_log(copy);
    for (uint32_t i = 0; i < shared->transfer_count; i++) {
        if (shared->transfers[i].commit_returned > self->backup.clock)
            shared->transfers[i].acknowledged = false;
    }
    for (account *row = shared->accounts; row < shared->accounts + ACCOUNTS; row++) {
        row->vacuumed = 0;
        for (version *old = row->versions; old->xid != 0; old++)
            old->hint = old->xid >= horizon ? SLRU_IN_PROGRESS : old->hint;
    }
}

/*
 * The rows stay, though a restored engine would have only those in its WAL. So the start is told
 * the next xid, as is one with no WAL whose data was copied after its log.
 */
static void restore(supervisor *self)
{
    crash_all(self);
    scratch_remove(self->config.directory);
    self->config.directory = self->backup.directory;
    self->config.next_xid = self->own.bank->fresh_xid;
    self->own.bank->checkpoint = self->backup.checkpoint;
    if (!self->own.bank->has_wal)
        forget_what_followed(self);
    self->backup.directory = NULL;
    start(self);
    self->config.next_xid = 0;
}

static void cause_event(supervisor *self)
{
    const unsigned process = (unsigned)random_below(&self->own.random, PROCESSES);
    const uint64_t event = random_below(&self->own.random, 12);

    if (event < 5) {
        kill_one(self, process);
        spawn(self, process);
    } else if (event < 8) {
        stop(self, process);
        let_disk_go(self);
        (void)usleep((useconds_t)random_below(&self->own.random, 30000));
        expect_system(kill(self->processes[process], SIGCONT));
    } else if (event < 9 || self->shared != NULL) {
        if (event % 2 == 0)
            teller_skip_page(&self->own);
        crash_all(self);
        start(self);
    } else if (event < 11 || self->backup.directory == NULL) {
        back_up(self);
    } else {
        restore(self);
    }
}

/* By turns with a WAL and without, and on real files and the simulated disk. */
START_TEST(transfers_survive_everything)
{
    const unsigned round = (unsigned)_i;
    supervisor self = {.own = {.bank = bank_create(round % 2 == 0),
                               .random = random_stream(round),
                               .number = TELLERS_MAX - 1},
                       .config = log_config(),
                       .spawned = round * 1000};

    self.config.directory = scratch_path("log-%u", round);
    self.config.flags |= SLRU_NO_SYNC;
    self.config.buffers = 8;
    self.config.timeout_ms = 20;
    self.config.wal_flush = bank_flush;
    self.config.wal_context = self.own.bank;
    if (round / 2 % 2 == 1)
        simulate_disk(&self);
    start(&self);
    for (int event = 0; event < EVENTS; event++) {
        await_audits(&self);
        cause_event(&self);
    }
    for (unsigned process = 0; process < PROCESSES; process++)
        kill_one(&self, process);
    check_settled(&self);
    expect_at_least(self.own.bank->transfer_count, EVENTS);
    test_log_close((test_log){self.own.log, self.own.client});
}
END_TEST

void add_tests(Suite *suite)
{
    const char *rounds = getenv("SLRU_TEST_ROUNDS");

    add_loop_test(suite, transfers_survive_everything,
                  4 * (rounds != NULL ? strtoul(rounds, NULL, 10) : 1));
}
