/* Looking for a PostgreSQL server by its lock file, its shared memory and its processes. */
#include "store/server.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <unistd.h>

#include "os/error.h"
#include "os/host.h"

#define LOCK_NAME "postmaster.pid"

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

static int check_parent(const slru_directory *directory, int at, const char *path, bool may_be_it,
                        slru_error *error);
static slru_server_state judge_lock_file(const lock_file *lock, const char *label,
                                         slru_error *finding);
static long attached_processes(const lock_file *lock);
static long find_server_process(int at, const char *path);
static int read_lock_file(int at, const char *path, lock_file *lock);
static int read_text(int at, const char *name, char *text, size_t capacity);

/* The directory may be a symbolic link out of the data directory, whose ".." leads elsewhere. */
int slru_server_check_gone(const slru_directory *directory, bool may_be_it, slru_error *error)
{
    char beside[PATH_MAX];
    size_t length = strlen(directory->path);

    while (length > 0 && directory->path[length - 1] == '/')
        length--;
    while (length > 0 && directory->path[length - 1] != '/')
        length--;
    (void)snprintf(beside, sizeof beside, "%.*s.", (int)length, directory->path);

    const int result = check_parent(directory, directory->descriptor, "..", may_be_it, error);

    return result < 0 ? result : check_parent(directory, AT_FDCWD, beside, may_be_it, error);
}

/*
 * A matching pid is no proof that we are the server, since a server and a tool can each be process
 * 1 of a container. So the caller must say so as well.
 */
static int check_parent(const slru_directory *directory, int at, const char *path, bool may_be_it,
                        slru_error *error)
{
    lock_file lock;
    const int failure = read_lock_file(at, path, &lock);
    char version[PATH_MAX + sizeof "/PG_VERSION"];

    (void)snprintf(version, sizeof version, "%s/PG_VERSION", path);
    if (failure == 0 ? may_be_it && lock.process == getpid() : faccessat(at, version, F_OK, 0) != 0)
        return 0; /* in the second case it is no data directory */
    return slru_server_find(at, path, directory->label, error) == SLRU_SERVER_GONE ? 0 : SLRU_EBUSY;
}

slru_server_state slru_server_find(int at, const char *path, const char *label, slru_error *finding)
{
    const long process = find_server_process(at, path);
    lock_file lock;

    if (process != 0) {
        slru_error_set(finding, SLRU_EBUSY, 0,
                       "%s belongs to a running PostgreSQL server (process %ld works in it); stop "
                       "it first",
                       label, process);
        return SLRU_SERVER_RUNNING;
    }

    const int failure = read_lock_file(at, path, &lock);

    if (failure == ENOENT)
        return SLRU_SERVER_GONE;
    if (failure != 0) {
        slru_error_set(finding, SLRU_EBUSY, failure, "cannot read the " LOCK_NAME " of %s", label);
        return SLRU_SERVER_POSSIBLE;
    }
    return judge_lock_file(&lock, label, finding);
}

static slru_server_state judge_lock_file(const lock_file *lock, const char *label,
                                         slru_error *finding)
{
    static const char advice[] = "Remove that file only when you know that no postgres process "
                                 "uses this directory, on any host or in any container: after a "
                                 "reboot, in a copy, or once its container has stopped";
    const long attached = attached_processes(lock);

    if (attached > 0) {
        slru_error_set(finding, SLRU_EBUSY, 0,
                       "%s belongs to a running PostgreSQL server (its shared memory, System V "
                       "segment %lu, has %ld attached); stop all its processes first",
                       label, lock->segment_id, attached);
        return SLRU_SERVER_RUNNING;
    }
    if (attached == 0)
        return SLRU_SERVER_GONE;
    if (lock->process > 0 && lock->process <= INT_MAX &&
        slru_host_process_exists((uint32_t)lock->process)) {
        slru_error_set(finding, SLRU_EBUSY, 0,
                       "%s: " LOCK_NAME " names process %ld, which exists, so there may be a "
                       "running PostgreSQL server. %s",
                       label, lock->process, advice);
        return SLRU_SERVER_POSSIBLE;
    }
    slru_error_set(finding, SLRU_EBUSY, 0,
                   "%s: " LOCK_NAME " names a server that cannot be seen from here, and may be "
                   "running elsewhere. %s",
                   label, advice);
    return SLRU_SERVER_UNSEEN;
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
static long find_server_process(int at, const char *path)
{
    struct stat wanted;
    DIR *processes = fstatat(at, path, &wanted, 0) == 0 ? opendir("/proc") : NULL;
    long found = 0;

    if (processes == NULL)
        return 0;
    for (const struct dirent *entry; found == 0 && (entry = readdir(processes)) != NULL;) {
        const long process = strtol(entry->d_name, NULL, 10);
        struct stat working;
        char name[32];
        char command[32];

        (void)snprintf(name, sizeof name, "%ld/cwd", process);
        if (process <= 0 || fstatat(dirfd(processes), name, &working, 0) != 0 ||
            working.st_dev != wanted.st_dev || working.st_ino != wanted.st_ino)
            continue;
        (void)snprintf(name, sizeof name, "%ld/comm", process);
        if (read_text(dirfd(processes), name, command, sizeof command) == 0 &&
            (strcmp(command, "postgres\n") == 0 || strcmp(command, "postmaster\n") == 0))
            found = process;
    }
    (void)closedir(processes);
    return found;
}

/* Returns 0 or an errno. */
static int read_lock_file(int at, const char *path, lock_file *lock)
{
    char name[PATH_MAX + sizeof "/" LOCK_NAME];
    char text[3 * PATH_MAX];
    char *rest = text;

    (void)snprintf(name, sizeof name, "%s/" LOCK_NAME, path);

    const int failure = read_text(at, name, text, sizeof text);

    *lock = (lock_file){0};
    for (int number = 1; failure == 0 && rest != NULL; number++) {
        char *line = strsep(&rest, "\n");

        if (number == LINE_PROCESS) /* a server in single-user mode negates it */
            lock->process = strtol(line + (line[0] == '-'), NULL, 10);
        if (number == LINE_START_TIME)
            lock->started = strtoll(line, NULL, 10);
        if (number == LINE_SEGMENT) {
            lock->segment_key = strtoul(line, &line, 10);
            lock->segment_id = strtoul(line, NULL, 10);
        }
    }
    return failure;
}

/* Reads the start of a file as a string. Returns 0 or an errno. */
static int read_text(int at, const char *name, char *text, size_t capacity)
{
    const int file = openat(at, name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);

    text[0] = '\0';
    if (file < 0)
        return errno;

    const ssize_t bytes = read(file, text, capacity - 1);
    const int failure = bytes < 0 ? errno : 0;

    (void)close(file);
    text[bytes > 0 ? bytes : 0] = '\0';
    return failure;
}
