/* What the engine needs from the system: errors, shared memory, locks and processes. */
#include "system.h"

#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

void die(const char *format, ...)
{
    char message[1024];
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    (void)fprintf(stderr, "slru-demo: %s\n", message);
    _exit(EXIT_FAILURE);
}

int must(const slru_client *client, int result)
{
    if (result < 0)
        die("%s", slru_client_error(client)->message);
    return result;
}

int must_code(const char *action, int result)
{
    if (result < 0)
        die("cannot %s: %s", action, slru_strerror(result));
    return result;
}

int must_errno(const char *action, int result)
{
    if (result < 0)
        die("cannot %s: %s", action, strerror(errno));
    return result;
}

void write_fully(int file, const void *data, size_t bytes, uint64_t offset)
{
    for (size_t done = 0; done < bytes;) {
        const ssize_t written =
            pwrite(file, (const char *)data + done, bytes - done, (off_t)(offset + done));

        if (written < 0)
            die("cannot write a file: %s", strerror(errno));
        done += (size_t)written;
    }
}

size_t read_fully(int file, void *data, size_t bytes, uint64_t offset)
{
    size_t done = 0;

    while (done < bytes) {
        const ssize_t got = pread(file, (char *)data + done, bytes - done, (off_t)(offset + done));

        if (got < 0)
            die("cannot read a file: %s", strerror(errno));
        if (got == 0)
            break;
        done += (size_t)got;
    }
    return done;
}

void *share_memory(size_t bytes)
{
    /* cppcheck-suppress invalidFunctionArg ; -1 is the descriptor for anonymous memory */
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    if (memory == MAP_FAILED)
        die("cannot map shared memory: %s", strerror(errno));
    return memory;
}

void lock_init(pthread_mutex_t *mutex)
{
    pthread_mutexattr_t attributes;

    if (pthread_mutexattr_init(&attributes) != 0 ||
        pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED) != 0 ||
        pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST) != 0 ||
        pthread_mutex_init(mutex, &attributes) != 0)
        die("cannot make a robust mutex");
    pthread_mutexattr_destroy(&attributes);
}

void lock(pthread_mutex_t *mutex)
{
    int result = pthread_mutex_trylock(mutex);

    /* A waiter that is woken and then killed takes the wake-up with it, so no wait is endless. */
    while (result == EBUSY || result == ETIMEDOUT) {
        struct timespec deadline;

        clock_gettime(CLOCK_REALTIME, &deadline);
        deadline.tv_sec++;
        result = pthread_mutex_timedlock(mutex, &deadline);
    }
    if (result == EOWNERDEAD)
        result = pthread_mutex_consistent(mutex);
    if (result != 0)
        die("cannot take a lock: %s", strerror(result));
}

void unlock(pthread_mutex_t *mutex)
{
    pthread_mutex_unlock(mutex);
}

pid_t fork_dependent(void)
{
    const pid_t parent = getpid();
    const pid_t child = must_errno("fork", fork());

    if (child == 0) {
        must_errno("follow the parent", prctl(PR_SET_PDEATHSIG, SIGKILL));
        if (getppid() != parent)
            (void)raise(SIGKILL);
    }
    return child;
}

void sleep_us(long duration_us)
{
    const struct timespec duration = {duration_us / 1000000, duration_us % 1000000 * 1000};

    nanosleep(&duration, NULL);
}
