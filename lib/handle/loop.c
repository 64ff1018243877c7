/* The background writer as a blocking call, and as a thread that makes that call. */
#include "handle/loop.h"

#include <errno.h>
#include <fcntl.h>
#include <semaphore.h>
#include <signal.h>
#include <unistd.h>

#include "cache/client.h"
#include "cache/process.h"
#include "handle/writer.h"
#include "os/cancel.h"
#include "os/wait.h"

enum {
    STOP,
    DOORBELL,
    MEMBERS
};

typedef struct slru_writer_thread {
    slru_log *log;
    pthread_t thread;
    int stop_pipe[2];
    sem_t started;
    int start_result;
} slru_writer_thread;

typedef struct loop {
    slru_writer *writer;
    slru_wait_set set;
} loop;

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

static void close_loop(void *argument)
{
    loop *self = argument;
    const int cancel_state = slru_cancel_defer();

    slru_wait_close(&self->set);
    slru_writer_close(self->writer);
    slru_cancel_restore(cancel_state);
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

/* The wait between two steps is the library's only cancellation point. */
static int run_loop(loop *self)
{
    int result;

    pthread_cleanup_push(close_loop, self);
    result = step_until_stopped(self);
    pthread_cleanup_pop(1);
    return result;
}

int slru_writer_run(slru_log *log, int stop_descriptor)
{
    loop self;
    const int cancel_state = slru_cancel_defer();
    const int result = open_loop(&self, log, stop_descriptor);

    slru_cancel_restore(cancel_state);
    return result < 0 ? result : run_loop(&self);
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

static void free_thread(slru_writer_thread *thread)
{
    (void)close(thread->stop_pipe[0]);
    (void)close(thread->stop_pipe[1]);
    (void)sem_destroy(&thread->started);
    free(thread);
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

int slru_writer_start(slru_log *log)
{
    if (log == NULL || slru_thread_is_in_hook())
        return SLRU_EINVAL;

    const int cancel_state = slru_cancel_defer();
    const int result = start_thread(log);

    slru_cancel_restore(cancel_state);
    return result;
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

int slru_writer_stop(slru_log *log)
{
    if (log == NULL || slru_thread_is_in_hook() || slru_writer_is_reporting(log))
        return SLRU_EINVAL;
    slru_process_lock();

    slru_writer_thread *thread = log->writer_thread;

    log->writer_thread = NULL;
    slru_process_unlock();
    if (thread != NULL)
        stop_thread(thread);
    return 0;
}

void slru_writer_thread_after_fork(slru_log *log)
{
    if (log->writer_thread != NULL)
        free_thread(log->writer_thread);
    log->writer_thread = NULL;
}
