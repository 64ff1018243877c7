/* Regions in /dev/shm that no process has mapped. */
#include "handle/orphans.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cache/region.h"

typedef struct orphan_search {
    bool remove_them;
    slru_region_visitor *visit;
    void *state;
} orphan_search;

/*
 * The log may have been reopened since we opened the object, and the name would then lead to a live
 * region. That cannot happen after this check, because an opener maps the old object before it
 * frees the name, and has to wait for our lock to do so.
 */
static void remove_locked(slru_region_report *report, const struct stat *locked)
{
    struct stat named;

    if (lstat(report->path, &named) == 0 && named.st_ino == locked->st_ino &&
        unlink(report->path) != 0)
        report->system_errno = errno;
    else
        report->use = SLRU_REGION_REMOVED;
}

/*
 * Every mapping holds a shared flock on its object, so an object that we can lock exclusively is an
 * orphan. One that has just been created has no such lock yet, but neither has it a stamp, so
 * objects without one are left alone. So are those of region version 1, whose users took no lock.
 */
static void judge_object(slru_region_report *report, int descriptor, const struct stat *status,
                         bool remove_it)
{
    slru_stamp stamp;

    if (pread(descriptor, &stamp, sizeof stamp, 0) != (ssize_t)sizeof stamp ||
        slru_stamp_version(&stamp) < 2)
        return;
    if (flock(descriptor, LOCK_EX | LOCK_NB) != 0) {
        if (errno == EWOULDBLOCK)
            report->use = SLRU_REGION_IN_USE;
        else
            report->system_errno = errno;
        return;
    }
    report->use = SLRU_REGION_ORPHANED;
    if (remove_it)
        remove_locked(report, status);

    /*
     * Closing alone would leave the lock with any child that another thread has forked meanwhile.
     */
    (void)flock(descriptor, LOCK_UN);
}

/* Returns false if the path does not lead to a file. */
static bool examine_object(slru_region_report *report, const char *path, bool remove_it)
{
    struct stat status;

    if (lstat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return false;
    *report = (slru_region_report){
        .path = path, .bytes = (uint64_t)status.st_size, .use = SLRU_REGION_UNKNOWN};

    const int descriptor = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);

    if (descriptor < 0 || fstat(descriptor, &status) != 0)
        report->system_errno = errno;
    else
        judge_object(report, descriptor, &status, remove_it);
    if (descriptor >= 0)
        (void)close(descriptor);
    return report->system_errno != ENOENT;
}

static void visit_object_name(void *state, const char *name)
{
    const orphan_search *search = state;
    char path[SLRU_SHARED_PATH_BYTES];
    slru_region_report report;

    const size_t prefix = strlen(SLRU_SHARED_PREFIX);

    if (strncmp(name, SLRU_SHARED_PREFIX, prefix) == 0 && strspn(name + prefix, "0123456789") > 0 &&
        (size_t)snprintf(path, sizeof path, SLRU_SHARED_FOLDER "/%s", name) < sizeof path &&
        examine_object(&report, path, search->remove_them))
        search->visit(search->state, &report);
}

int slru_orphans_visit(bool remove_them, slru_region_visitor *visit, void *state, slru_error *error)
{
    orphan_search search = {remove_them, visit, state};
    slru_directory folder;
    int result = slru_directory_open(&folder, SLRU_SHARED_FOLDER, NULL, false, error);

    if (result < 0)
        return result == SLRU_ENOTFOUND ? 0 : result;
    result = slru_directory_list(&folder, visit_object_name, &search, error);
    slru_directory_close(&folder);
    return result;
}

void slru_orphan_remove(const slru_directory *directory)
{
    char path[SLRU_SHARED_PATH_BYTES];
    slru_region_report report;

    if (slru_shared_path(directory, path))
        (void)examine_object(&report, path, true);
}
