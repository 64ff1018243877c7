/* Facts about this process and its machine. */
#include "os/host.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "os/error.h"

/* Mutexes of one size differ inside between C libraries. musl does not name itself. */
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

uint64_t slru_host_pid_namespace(void)
{
    struct stat status;

    return stat("/proc/self/ns/pid", &status) == 0 ? (uint64_t)status.st_ino : 0;
}

uint32_t slru_host_thread_id(void)
{
    return (uint32_t)syscall(SYS_gettid);
}

bool slru_host_process_exists(uint32_t pid)
{
    return kill((pid_t)pid, 0) == 0 || errno != ESRCH;
}

bool slru_host_thread_exists(uint32_t thread_id)
{
    return syscall(SYS_tgkill, getpid(), (pid_t)thread_id, 0) == 0;
}

int slru_host_random(void *buffer, size_t bytes, slru_error *error)
{
    if (getentropy(buffer, bytes) != 0)
        return slru_fail_errno(error, SLRU_EIO, errno, "cannot get random bytes");
    return 0;
}
