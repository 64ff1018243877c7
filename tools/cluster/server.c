/* Looking for a PostgreSQL server by its lock file, its shared memory and its processes. */
#include "cluster/server.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/shm.h>
#include <unistd.h>

#include "cli/report.h"
#include "cli/text.h"
#include "source/location.h"

/* The lines of postmaster.pid that matter here, counted from 1. */
enum {
    LINE_PROCESS = 1,
    LINE_START_TIME = 3,
    LINE_SEGMENT = 7
};

typedef struct lock_file {
    long process; /* 0 where the file does not say, as are the others */
    long long started;
    unsigned long segment_key;
    unsigned long segment_id;
} lock_file;

/* Reads the start of a file as a string. Returns false, with errno set, if it cannot be read. */
static bool read_text(int directory, const char *name, char *text, size_t capacity)
{
    const int file = openat(directory, name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);

    if (file < 0)
        return false;

    const ssize_t bytes = read(file, text, capacity - 1);
    close(file);
    text[bytes > 0 ? bytes : 0] = '\0';
    return bytes >= 0;
}

static lock_file parse_lock_file(char *text)
{
    lock_file lock = {0};

    for (int number = 1; text != NULL; number++) {
        char *line = strsep(&text, "\n");

        if (number == LINE_PROCESS) /* a server in single-user mode negates it */
            lock.process = strtol(line + (line[0] == '-'), NULL, 10);
        if (number == LINE_START_TIME)
            lock.started = strtoll(line, NULL, 10);
        if (number == LINE_SEGMENT) {
            lock.segment_key = strtoul(line, &line, 10);
            lock.segment_id = strtoul(line, NULL, 10);
        }
    }
    return lock;
}

/*
 * Every process of a server is attached to one small System V segment, which outlives a server that
 * is killed. Returns how many are attached, or -1 if that segment cannot be seen from here. Ids are
 * reused, and each container has its own, so the key and the time of creation must fit as well.
 */
static long attached_processes(const lock_file *lock)
{
    struct shmid_ds segment;

    if (lock->segment_key == 0 || lock->segment_id > INT_MAX ||
        shmctl((int)lock->segment_id, IPC_STAT, &segment) != 0 ||
        (uint32_t)segment.shm_perm.__key != (uint32_t)lock->segment_key ||
        segment.shm_ctime < lock->started)
        return -1;
    return (long)segment.shm_nattch;
}

/*
 * A server works in its data directory, so this finds one whose lock file has been removed, and
 * from a container's host one in the container. Returns its process id, or 0.
 */
static long find_server_process(const char *data_directory)
{
    struct stat wanted;
    DIR *processes = stat(data_directory, &wanted) == 0 ? opendir("/proc") : NULL;
    long found = 0;

    if (processes == NULL)
        return 0;
    for (const struct dirent *entry; found == 0 && (entry = readdir(processes)) != NULL;) {
        const long process = strtol(entry->d_name, NULL, 10);
        struct stat working;
        char name[32];

        if (process > 0 &&
            read_text(dirfd(processes), text_format("%ld/comm", process).text, name, sizeof name) &&
            (strcmp(name, "postgres\n") == 0 || strcmp(name, "postmaster\n") == 0) &&
            fstatat(dirfd(processes), text_format("%ld/cwd", process).text, &working, 0) == 0 &&
            same_file(&working, &wanted))
            found = process;
    }
    closedir(processes);
    return found;
}

static bool process_exists(long process)
{
    return process > 0 && process <= INT_MAX && (kill((pid_t)process, 0) == 0 || errno == EPERM);
}

static bool check_gone(const char *data_directory, bool will_write)
{
    static const char advice[] = "Remove that file only when you know that no postgres process "
                                 "uses this directory, on any host or in any container: after a "
                                 "reboot, in a copy, or once its container has stopped";
    const long process = find_server_process(data_directory);
    char path[PATH_MAX + sizeof "/postmaster.pid"];
    char text[3 * PATH_MAX];

    if (process != 0)
        return report_failure("%s belongs to a running PostgreSQL server (process %ld works in "
                              "it); stop it first",
                              data_directory, process);
    snprintf(path, sizeof path, "%s/postmaster.pid", data_directory);
    if (!read_text(AT_FDCWD, path, text, sizeof text))
        return errno == ENOENT || report_failure("cannot read %s: %s", path, strerror(errno));

    const lock_file lock = parse_lock_file(text);
    const long attached = attached_processes(&lock);

    if (attached > 0)
        return report_failure(
            "%s belongs to a running PostgreSQL server (its shared memory, System "
            "V segment %lu, has %ld attached); stop all its processes first",
            data_directory, lock.segment_id, attached);
    if (process_exists(lock.process))
        return report_failure("%s names process %ld, which exists, so there may be a running "
                              "PostgreSQL server. %s",
                              path, lock.process, advice);
    if (attached == 0)
        return true;
    if (will_write)
        return report_failure("%s names a server that cannot be seen from here, and may be running "
                              "elsewhere. %s",
                              path, advice);
    report_warning("%s names a server that may be running elsewhere, so --apply will refuse. %s",
                   path, advice);
    return true;
}

bool server_check_gone(const char *data_directory, bool will_write)
{
    char resolved[PATH_MAX];

    return check_gone(realpath(data_directory, resolved) != NULL ? resolved : data_directory,
                      will_write);
}
