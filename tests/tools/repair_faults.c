/*
 * Linked into a copy of slru-repair, these take the place of every system call by which it changes
 * a file, and count them.
 *
 *   KILL_AT=N   the Nth is not made, or if it is a write only half made, and the process is killed
 *   FAIL_AT=N   the Nth fails with EIO
 *   TRACE=1     each is named on standard error, with the file that it changes
 */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

static long calls;

static bool is_call(const char *variable, long number)
{
    const char *value = getenv(variable);

    return value != NULL && strtol(value, NULL, 10) == number;
}

/* `descriptor` is the file, or the directory that `name` is in. */
static void trace(const char *call, int descriptor, const char *name)
{
    char link[64];
    char path[PATH_MAX] = "";

    snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    if (getenv("TRACE") != NULL && readlink(link, path, sizeof path - 1) > 0)
        fprintf(stderr, "trace: %s %s%s%s\n", call, path, name[0] != '\0' ? "/" : "", name);
}

/* Returns whether the call goes ahead. */
static bool allow(const char *call, int descriptor, const char *name)
{
    trace(call, descriptor, name);
    if (is_call("KILL_AT", ++calls))
        raise(SIGKILL);
    if (!is_call("FAIL_AT", calls))
        return true;
    fputs("injected a failure\n", stderr);
    errno = EIO;
    return false;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's are reserved */

ssize_t pwrite(int file, const void *buffer, size_t bytes, off_t offset)
{
    struct iovec part = {.iov_len = bytes};

    memcpy(&part.iov_base, &buffer, sizeof buffer);
    if (is_call("KILL_AT", calls + 1)) {
        part.iov_len /= 2;
        if (pwritev(file, &part, 1, offset) < 0)
            abort();
    }
    return allow("write", file, "") ? pwritev(file, &part, 1, offset) : -1;
}

/* What has been synced matters only to a power cut, which the trace stands in for. */
int fsync(int file)
{
    return allow("sync", file, "") ? 0 : -1;
}

int fchown(int file, uid_t owner, gid_t group)
{
    return allow("chown", file, "") ? fchownat(file, "", owner, group, AT_EMPTY_PATH) : -1;
}

int renameat(int from_directory, const char *from, int to_directory, const char *to)
{
    return allow("rename", to_directory, to)
               ? (int)syscall(SYS_renameat2, from_directory, from, to_directory, to, 0)
               : -1;
}

int rename(const char *from, const char *to)
{
    return renameat(AT_FDCWD, from, AT_FDCWD, to);
}

int unlinkat(int directory, const char *name, int flags)
{
    return allow("remove", directory, name) ? (int)syscall(SYS_unlinkat, directory, name, flags)
                                            : -1;
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
