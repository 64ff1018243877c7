/* Facts about this process and its machine. */
#include "os/host.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "os/error.h"

#define GET_PID_NAMESPACE _IO(0xFF, 5) /* PIDFD_GET_PID_NAMESPACE, which older headers lack */

/* Two C libraries can lay out a mutex of the same size differently. musl defines no macro. */
#ifdef __GLIBC__
#define C_LIBRARY "glibc"
#else
#define C_LIBRARY "other libc"
#endif

#if defined(__x86_64__) || defined(__i386__)
#define PROCESSOR "x86"
#elif defined(__aarch64__) || defined(__arm__)
#define PROCESSOR "arm"
#else
#define PROCESSOR "other processor"
#endif

void slru_host_abi(char abi[SLRU_ABI_BYTES])
{
    memset(abi, 0, SLRU_ABI_BYTES);
    (void)snprintf(abi, SLRU_ABI_BYTES, "%s, %zu-bit %s-endian, %s, mutex %zu", PROCESSOR,
                   sizeof(void *) * 8, __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? "big" : "little",
                   C_LIBRARY, sizeof(pthread_mutex_t));
}

/* Linux 6.11 and later name a process's namespaces through a pidfd, which needs no /proc. */
static bool examine_namespace_by_pidfd(struct stat *status)
{
    const int process = (int)syscall(SYS_pidfd_open, getpid(), 0);

    if (process < 0)
        return false;

    const int space = ioctl(process, GET_PID_NAMESPACE, 0);
    const bool found = space >= 0 && fstat(space, status) == 0;

    if (space >= 0)
        (void)close(space);
    (void)close(process);
    return found;
}

uint64_t slru_host_pid_namespace(void)
{
    struct stat status;

    if (stat("/proc/self/ns/pid", &status) != 0 && !examine_namespace_by_pidfd(&status))
        return 0;
    return (uint64_t)status.st_ino;
}

/*
 * getppid returns 0 if the parent is outside the caller's PID namespace. If that parent has died
 * already, the process that adopts the caller is outside it too.
 */
bool slru_host_left_parents_namespace(void)
{
    return getppid() == 0;
}

uint32_t slru_host_thread_id(void)
{
    return (uint32_t)syscall(SYS_gettid);
}

bool slru_host_process_exists(uint32_t pid)
{
    return kill((pid_t)pid, 0) == 0 || errno != ESRCH;
}

int slru_host_random(void *buffer, size_t bytes, slru_error *error)
{
    if (getentropy(buffer, bytes) != 0)
        return slru_fail_errno(error, SLRU_EIO, errno, "cannot get random bytes");
    return 0;
}
