/* Scratch directories. */
#include "support/scratch.h"

#include "support/expect.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct kept_path {
    struct kept_path *next;
    char text[];
} kept_path;

static char current[PATH_MAX];
static unsigned depth;
static kept_path *kept_paths;
static pthread_mutex_t kept_paths_lock = PTHREAD_MUTEX_INITIALIZER;

void scratch_enter(void)
{
    if (depth++ == 0) {
        const char *base = getenv("TMPDIR");
        expect(realpath(base && *base ? base : "/dev/shm", current) != NULL);
    }
    size_t used = strlen(current);
    size_t room = sizeof current - used;
    expect((size_t)snprintf(current + used, room, "/test-XXXXXX") < room);
    expect(mkdtemp(current) != NULL);
    /* Tests that give up root must still reach their files. */
    expect_system(chmod(current, 0755));
}

void scratch_leave(void)
{
    scratch_remove(current);
    char *last_slash = strrchr(current, '/');
    expect(last_slash != NULL);
    *last_slash = '\0';
    depth--;
    while (kept_paths) {
        kept_path *path = kept_paths;
        kept_paths = path->next;
        free(path);
    }
}

const char *scratch_path(const char *format, ...)
{
    char name[PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(name, sizeof name, format, arguments);
    va_end(arguments);
    expect((size_t)length < sizeof name);

    size_t bytes = strlen(current) + (size_t)length + sizeof "/";
    kept_path *path = malloc(sizeof *path + bytes);
    expect(path != NULL);
    expect(snprintf(path->text, bytes, "%s/%s", current, name) > 0);
    pthread_mutex_lock(&kept_paths_lock);
    path->next = kept_paths;
    kept_paths = path;
    pthread_mutex_unlock(&kept_paths_lock);
    return path->text;
}

const char *scratch_region_path(const char *directory)
{
    static char path[96];
    struct stat status;
    expect_system(stat(directory, &status));
    expect(snprintf(path, sizeof path, "/dev/shm/slru-%ju-%ju-%ju", (uintmax_t)status.st_dev,
                    (uintmax_t)status.st_ino, (uintmax_t)status.st_uid) > 0);
    return path;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)type;
    (void)walk;
    /* First, while no other directory can have this inode number. */
    if (S_ISDIR(status->st_mode))
        unlink(scratch_region_path(path));
    return remove(path);
}

void scratch_remove(const char *path)
{
    struct stat status;
    if (lstat(path, &status) == 0)
        expect_system(nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS));
}

bool kernel_proves_syncs(void)
{
    const int directory = expect_system(open(scratch_path("."), O_RDONLY | O_CLOEXEC));
    const int result = slru_io_default()->sync_file_system(NULL, directory);

    expect_system(close(directory));
    return result != -ENOSYS;
}
