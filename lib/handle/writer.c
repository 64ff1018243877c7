/*
 * The background writer: a step, a loop of steps, and a thread that runs that loop.
 *
 * It sweeps the slots once when a bank runs short of clean ones, and otherwise once a second. A
 * sweep starts at the bank of the next new page, so that extension finds a buffer ready.
 *
 * A client checks its bank only when it dirties a clean slot or adds a page, and rings the doorbell
 * only if the bank is short, so an ordinary commit makes no system call. If a ring is lost, the
 * writer comes at its next regular sweep.
 */
#include <errno.h>
#include <fcntl.h>
#include <semaphore.h>
#include <signal.h>
#include <unistd.h>

#include "cache/client.h"
#include "cache/record.h"
#include "cache/writeback.h"
#include "handle/open.h"
#include "handle/process.h"
#include "os/base.h"
#include "os/doorbell.h"
#include "os/wait.h"

enum {
    TICK_MS = 1000,
    HANDLES_PER_TICK = 128, /* that are checked for life */
    BACKOFF_MIN_MS = 20,
    BACKOFF_MAX_MS = 5000
};

enum {
    STOP,
    DOORBELL,
    MEMBERS
};

struct slru_writer {
    slru_client *client;
    int doorbell;
    uint64_t tick_ns;   /* when the next regular sweep is due */
    uint64_t resume_ns; /* after an error, nothing happens until then */
    uint32_t backoff_ms;
    bool stepping;
    slru_record *reaped_to; /* where the search for dead clients goes on, or NULL */

    /* The sweep under way, if banks_left is not 0. */
    uint32_t banks_left;
    uint32_t bank;
    uint32_t slot;         /* within the bank */
    uint64_t spared_pages; /* how many of the newest it skips, as they would be dirtied again */
    bool failed;
};

typedef struct loop {
    slru_writer *writer;
    slru_wait_set set;
} loop;

typedef struct slru_writer_thread {
    slru_log *log;
    pthread_t thread;
    int stop_pipe[2];
    sem_t started;
    int start_result;
} slru_writer_thread;

/* The handle whose log hook this thread is in. */
static _Thread_local const slru_log *log_being_reported;

static void forget_writer(slru_log *log);
static int become_writer(slru_log *log, slru_writer **writer);
static int work(slru_writer *writer);
static bool was_called(const slru_writer *writer);
static void begin_sweep(slru_writer *writer, uint64_t now_ns);
static int write_next(slru_writer *writer);
static void back_off(slru_writer *writer);
static void end_sweep(slru_writer *writer);
static int until_next_step_ms(const slru_writer *writer);
static int open_loop(loop *self, slru_log *log, int stop_descriptor);
static int run_loop(loop *self);
static int step_until_stopped(loop *self);
static void close_loop(void *argument);
static int start_thread(slru_log *log);
static int launch(slru_writer_thread *thread);
static void *thread_main(void *argument);
static void stop_thread(slru_writer_thread *thread);
static void free_thread(slru_writer_thread *thread);

/* ---- Steps ----------------------------------------------------------------------------------- */

int slru_writer_open(slru_log *log, slru_writer **writer)
{
    if (writer != NULL)
        *writer = NULL;
    if (log == NULL || writer == NULL)
        return SLRU_EINVAL;
    if (slru_log_is_read_only(log))
        return SLRU_EREADONLY;

    const int cancel_state = slru_cancel_defer();
    const int result = become_writer(log, writer);

    slru_cancel_restore(cancel_state);
    return result;
}

/* There is one record for the writer, so whoever gets it is the only writer. */
static int become_writer(slru_log *log, slru_writer **writer)
{
    uint64_t number;
    slru_writer *opened = calloc(1, sizeof *opened);

    if (opened == NULL)
        return SLRU_ENOMEM;

    int result = slru_host_random(&number, sizeof number, NULL);

    opened->doorbell = result == 0 ? slru_doorbell_open(number) : -1;
    if (opened->doorbell < 0)
        result = SLRU_EIO;
    else
        result = slru_client_create(log, SLRU_RECORD_WRITER, SLRU_RECORD_WRITER + 1,
                                    &opened->client, NULL);
    if (result < 0) {
        slru_writer_close(opened);
        return result == SLRU_ELIMIT ? SLRU_EBUSY : result;
    }
    atomic_store(&log->parts.region->writer.doorbell, number);
    atomic_store(&log->parts.region->writer.listening, true);
    slru_process_lock();
    log->writer = opened;
    log->writer_after_fork = forget_writer;
    slru_process_unlock();
    *writer = opened;
    return 0;
}

void slru_writer_close(slru_writer *writer)
{
    /* A hook that closed the writer in the middle of its step would return into freed memory. */
    if (writer == NULL || writer->stepping)
        return;
    slru_process_lock();

    slru_log *log = writer->client != NULL ? writer->client->log : NULL;

    if (log != NULL && log->writer == writer) {
        log->writer = NULL;
        atomic_store(&log->parts.region->writer.listening, false);
    }
    if (writer->doorbell >= 0)
        (void)close(writer->doorbell);
    slru_process_unlock();
    slru_client_close(writer->client);
    free(writer);
}

int slru_writer_descriptor(const slru_writer *writer)
{
    return writer != NULL && writer->doorbell >= 0 ? writer->doorbell : SLRU_EINVAL;
}

int slru_writer_step(slru_writer *writer, int *timeout_ms)
{
    if (timeout_ms != NULL)
        *timeout_ms = TICK_MS;
    if (writer == NULL || timeout_ms == NULL)
        return SLRU_EINVAL;

    int result = slru_client_enter_any(writer->client, SLRU_TO_CHANGE);

    if (result < 0)
        return result;

    const int cancel_state = slru_cancel_defer();

    writer->stepping = true;
    slru_doorbell_drain(writer->doorbell);
    result = work(writer);
    writer->stepping = false;
    slru_cancel_restore(cancel_state);
    *timeout_ms = until_next_step_ms(writer);
    return result;
}

static int work(slru_writer *writer)
{
    slru_writer_state *state = &writer->client->parts.region->writer;
    const slru_log_kind *kind = writer->client->parts.kind;
    const uint64_t now_ns = slru_monotonic_ns();
    int result = 0;

    atomic_store(&state->step_unix_ms, slru_unix_ns() / SLRU_NS_PER_MS);
    if (now_ns < writer->resume_ns)
        return 0;
    if (writer->banks_left == 0) {
        if (now_ns < writer->tick_ns && !was_called(writer))
            return 0;
        begin_sweep(writer, now_ns);
        if (kind->before_sweep != NULL)
            result = kind->before_sweep(writer->client);
    }
    if (result == 0)
        result = write_next(writer);
    if (result < 0)
        back_off(writer);
    else if (writer->banks_left == 0)
        end_sweep(writer);
    return result;
}

/*
 * Whether a client has asked for a sweep. The doorbell only wakes the writer up and cannot tell,
 * because a ring may be lost, or be drained by a step in the middle of an earlier sweep.
 */
static bool was_called(const slru_writer *writer)
{
    return !atomic_load(&writer->client->parts.region->writer.listening);
}

/*
 * A sweep that a client has asked for is meant to free buffers quickly. It skips the pinned pages,
 * which cannot be evicted anyway, and leaves them and the search for dead clients to the regular
 * one.
 */
static void begin_sweep(slru_writer *writer, uint64_t now_ns)
{
    const slru_parts *parts = &writer->client->parts;

    SLRU_COUNT(writer->client, writer_wakeups, 1);
    writer->banks_left = parts->layout.banks;
    writer->bank = (uint32_t)(atomic_load(&parts->region->ledger.end_page) % parts->layout.banks);
    writer->slot = 0;
    writer->failed = false;
    writer->spared_pages = slru_max(parts->layout.pinned_pages, 1);

    /*
     * A slot may be dirtied after the sweep has passed it, so clients can ask for the next sweep
     * from the start of this one.
     */
    atomic_store(&parts->region->writer.listening, true);
    if (now_ns >= writer->tick_ns) {
        writer->tick_ns = now_ns + TICK_MS * SLRU_NS_PER_MS;
        writer->spared_pages = 1;
        writer->reaped_to = slru_reap_some(writer->client, writer->reaped_to, HANDLES_PER_TICK);
    }
}

/* Goes on with the sweep until it has written a page or is over. */
static int write_next(slru_writer *writer)
{
    const slru_parts *parts = &writer->client->parts;
    const uint64_t end_page = atomic_load(&parts->region->ledger.end_page);

    for (; writer->banks_left > 0; writer->banks_left--) {
        const slru_bank bank = slru_bank_at(parts, writer->bank);

        while (bank.first + writer->slot < bank.end) {
            slru_slot *slot = bank.first + writer->slot++;
            const uint64_t page = atomic_load(&slot->page);

            if (page != SLRU_NO_PAGE && page + writer->spared_pages < end_page &&
                slru_slot_is_dirty(slot)) {
                const int result = slru_write_slot(writer->client, &bank, slot, SLRU_FOR_WRITER);

                return result < 0 ? result : 0;
            }
        }
        writer->slot = 0;
        writer->bank = (writer->bank + 1) % parts->layout.banks;
    }
    return 0;
}

/*
 * Reports an error and pauses. The sweep then goes on with the next slot instead of starting again,
 * so that one page that cannot be written does not keep the others dirty.
 */
static void back_off(slru_writer *writer)
{
    slru_client *client = writer->client;
    const slru_config *config = &client->log->config;
    slru_writer_state *state = &client->parts.region->writer;

    SLRU_COUNT(client, writer_errors, 1);
    atomic_store(&state->error, client->error.code);
    atomic_store(&state->system_errno, client->error.system_errno);
    writer->failed = true;
    writer->backoff_ms =
        (uint32_t)slru_min(slru_max(writer->backoff_ms * 2, BACKOFF_MIN_MS), BACKOFF_MAX_MS);
    writer->resume_ns = slru_monotonic_ns() + writer->backoff_ms * SLRU_NS_PER_MS;
    if (config->log_hook != NULL) {
        log_being_reported = client->log;
        config->log_hook(config->log_context, &client->error);
        log_being_reported = NULL;
    }
}

/* A sweep that met an error is repeated at once; one that met none ends the back-off. */
static void end_sweep(slru_writer *writer)
{
    slru_writer_state *state = &writer->client->parts.region->writer;

    if (writer->failed) {
        writer->tick_ns = 0;
        return;
    }
    writer->backoff_ms = 0;
    atomic_store(&state->error, 0);
    atomic_store(&state->system_errno, 0);
}

static int until_next_step_ms(const slru_writer *writer)
{
    const uint64_t now_ns = slru_monotonic_ns();
    const bool wanted = writer->banks_left > 0 || was_called(writer);
    const uint64_t next_ns = slru_max(writer->resume_ns, wanted ? 0 : writer->tick_ns);

    return next_ns > now_ns ? (int)slru_divide_up(next_ns - now_ns, SLRU_NS_PER_MS) : 0;
}

/* ---- The loop -------------------------------------------------------------------------------- */

int slru_writer_run(slru_log *log, int stop_descriptor)
{
    loop self;
    const int cancel_state = slru_cancel_defer();
    const int result = open_loop(&self, log, stop_descriptor);

    slru_cancel_restore(cancel_state);
    return result < 0 ? result : run_loop(&self);
}

static int open_loop(loop *self, slru_log *log, int stop_descriptor)
{
    /*
     * If the caller's descriptor is closed, the doorbell that we are about to open could get its
     * number, and the mistake would go unnoticed. So it is checked first.
     */
    if (fcntl(stop_descriptor, F_GETFD) < 0)
        return SLRU_EINVAL;

    int result = slru_writer_open(log, &self->writer);

    if (result < 0)
        return result;

    const int members[MEMBERS] = {
        [STOP] = stop_descriptor, [DOORBELL] = slru_writer_descriptor(self->writer)};

    result = slru_wait_open(&self->set, members, MEMBERS);
    if (result == 0)
        return 0;
    slru_writer_close(self->writer);
    return result == -EBADF || result == -EPERM ? SLRU_EINVAL : SLRU_EIO;
}

/* The wait between two steps is the library's only cancellation point. */
static int run_loop(loop *self)
{
    int result;

    pthread_cleanup_push(close_loop, self);
    result = step_until_stopped(self);
    pthread_cleanup_pop(1);
    return result;
}

/* Looks for the stop before the first step and after each, however busy the writer is. */
static int step_until_stopped(loop *self)
{
    int timeout_ms = 0;
    int ready;

    /* A step reports its own error to the log hook, and gives the pause after it as the timeout. */
    while ((ready = slru_wait(&self->set, timeout_ms)) >= 0 && (ready & 1 << STOP) == 0)
        (void)slru_writer_step(self->writer, &timeout_ms);
    return ready < 0 ? SLRU_EIO : 0;
}

static void close_loop(void *argument)
{
    loop *self = argument;
    const int cancel_state = slru_cancel_defer();

    slru_wait_close(&self->set);
    slru_writer_close(self->writer);
    slru_cancel_restore(cancel_state);
}

/* ---- The thread ------------------------------------------------------------------------------ */

int slru_writer_start(slru_log *log)
{
    if (log == NULL || slru_thread_is_in_hook())
        return SLRU_EINVAL;

    const int cancel_state = slru_cancel_defer();
    const int result = start_thread(log);

    slru_cancel_restore(cancel_state);
    return result;
}

static int start_thread(slru_log *log)
{
    slru_writer_thread *thread = calloc(1, sizeof *thread);

    if (thread == NULL)
        return SLRU_ENOMEM;
    if (pipe2(thread->stop_pipe, O_CLOEXEC) != 0) {
        free(thread);
        return SLRU_EIO;
    }
    thread->log = log;
    (void)sem_init(&thread->started, 0, 0);

    const int result = launch(thread);

    if (result < 0) {
        free_thread(thread);
        return result;
    }
    slru_process_lock();
    log->writer_thread = thread;
    slru_process_unlock();
    return 0;
}

/*
 * A thread inherits its creator's signal mask. Blocking all signals here, and not in the new
 * thread, leaves no moment at which one of the engine's handlers could run on it.
 */
static int launch(slru_writer_thread *thread)
{
    sigset_t all;
    sigset_t before;

    (void)sigfillset(&all);
    (void)pthread_sigmask(SIG_SETMASK, &all, &before);

    const int failure = pthread_create(&thread->thread, NULL, thread_main, thread);

    (void)pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (failure != 0)
        return SLRU_ENOMEM;
    while (sem_wait(&thread->started) != 0)
        continue;
    if (thread->start_result < 0)
        (void)pthread_join(thread->thread, NULL);
    return thread->start_result;
}

static void *thread_main(void *argument)
{
    slru_writer_thread *thread = argument;
    loop self;
    const int result = open_loop(&self, thread->log, thread->stop_pipe[0]);

    thread->start_result = result;
    (void)sem_post(&thread->started);
    if (result == 0)
        (void)run_loop(&self);
    return NULL;
}

int slru_writer_stop(slru_log *log)
{
    if (log == NULL || slru_thread_is_in_hook() || log_being_reported == log)
        return SLRU_EINVAL;
    slru_process_lock();

    slru_writer_thread *thread = log->writer_thread;

    log->writer_thread = NULL;
    slru_process_unlock();
    if (thread != NULL)
        stop_thread(thread);
    return 0;
}

/* Closing the pipe would not do, because a spawned child may hold a copy of its writing end. */
static void stop_thread(slru_writer_thread *thread)
{
    const int cancel_state = slru_cancel_defer();

    while (write(thread->stop_pipe[1], "", 1) < 0 && errno == EINTR)
        continue;
    (void)pthread_join(thread->thread, NULL);
    free_thread(thread);
    slru_cancel_restore(cancel_state);
}

static void free_thread(slru_writer_thread *thread)
{
    (void)close(thread->stop_pipe[0]);
    (void)close(thread->stop_pipe[1]);
    (void)sem_destroy(&thread->started);
    free(thread);
}

/* Under the process lock, in a forked child, which has neither the writer nor its thread. */
static void forget_writer(slru_log *log)
{
    if (log->writer != NULL) {
        (void)close(log->writer->doorbell);
        log->writer->doorbell = -1;
    }
    if (log->writer_thread != NULL)
        free_thread(log->writer_thread);
    log->writer = NULL;
    log->writer_thread = NULL;
}
