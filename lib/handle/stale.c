/* Regions that are no longer the log's: see stale.h. */
#include "handle/stale.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cache/region.h"
#include "os/base.h"
#include "os/error.h"
#include "store/server.h"

enum {
    EXCLUDE_TIMEOUT_MS = 2000
};

static int check_readers_stale(const slru_presence *presence, slru_role role, uint64_t own_id,
                               slru_error *error);
static int check_children_will_notice(const slru_presence *presence, slru_error *error);
static int visit_matches(const char *pattern, bool remove_them, slru_region_visitor *visit,
                         void *state, slru_error *error);
static bool examine_object(slru_region_report *report, const char *path, bool remove_it);
static void judge_object(slru_region_report *report, int descriptor, const struct stat *status,
                         bool remove_it);
static void remove_locked(slru_region_report *report, const struct stat *locked);

/* ---- Invalidating ---------------------------------------------------------------------------- */

int slru_invalidate_leftover(const slru_presence *presence, slru_error *error)
{
    slru_mapping leftover;
    const int result = slru_shared_map(&leftover, presence->directory, error);

    if (result == 0)
        slru_invalidate_named(presence, &leftover);
    slru_shared_unmap(&leftover);
    return result;
}

/*
 * A read-only handle may stay open, stale, while the engine restarts many times. Its lock goes on
 * naming the region, and each of those starts has to know that the region was invalidated. So the
 * object is kept under another name as the proof, until the last such handle is closed.
 * A region of another layout cannot be marked, so it gets no proof, and its readers keep writable
 * handles out until they close.
 */
void slru_invalidate_named(const slru_presence *presence, const slru_mapping *mapping)
{
    slru_region *region = mapping->base;
    const bool is_ours = slru_region_check(region, mapping->bytes, NULL) == 0;
    const uint64_t region_id = is_ours && region->inode == mapping->inode ? region->id : 0;
    uint64_t readers = 0;

    if (is_ours)
        slru_region_invalidate(region);
    SLRU_PAUSE("open.retired");
    if (region_id != 0)
        (void)slru_presence_find(presence, SLRU_ROLE_READ_ONLY, region_id, &readers, NULL);
    if (readers != 0)
        slru_shared_set_aside(presence->directory, region_id);
    else
        slru_shared_remove(presence->directory, 0);
}

int slru_check_none_trusted(const slru_presence *presence, uint64_t own_id, slru_error *error)
{
    int result = 0;

    for (int role = SLRU_ROLE_READ_ONLY_1_0; result == 0 && role <= SLRU_ROLE_READ_ONLY; role++)
        result = check_readers_stale(presence, (slru_role)role, own_id, error);
    return result < 0 ? result : check_children_will_notice(presence, error);
}

static int check_readers_stale(const slru_presence *presence, slru_role role, uint64_t own_id,
                               slru_error *error)
{
    uint64_t region_id = 0;
    int result;

    while ((result = slru_presence_next(presence, role, &region_id, error)) == 0 &&
           region_id != 0) {
        if (region_id != own_id && !slru_shared_is_set_aside(presence->directory, region_id))
            return slru_fail(
                error, SLRU_EBUSY,
                "%s is still open read-only, with a cache that cannot be marked "
                "stale from here: it is another release's, private, in the engine's memory, in "
                "another /dev/shm or removed from this one; close that handle first",
                presence->directory->label);
    }
    return result;
}

/*
 * A forked child that has not joined yet will check that its region still has the name in /dev/shm.
 * If that is our /dev/shm too, we have taken the name away or it was gone already, and the child
 * will give up. In another /dev/shm, the child would find everything as it left it.
 */
static int check_children_will_notice(const slru_presence *presence, slru_error *error)
{
    uint64_t address = 0;
    int result;

    while ((result = slru_presence_next(presence, SLRU_ROLE_FORKED, &address, error)) == 0 &&
           address != 0) {
        if (address != slru_shared_address(presence->directory))
            return slru_fail(error, SLRU_EBUSY,
                             "a forked process has inherited %s, with a cache in another /dev/shm "
                             "that cannot be marked stale from here; end that process first",
                             presence->directory->label);
    }
    return result;
}

int slru_check_absent(const slru_presence *presence, slru_role role, const char *complaint,
                      slru_error *error)
{
    uint64_t number;
    const int result = slru_presence_find(presence, role, 0, &number, error);

    if (result < 0 || number == 0)
        return result;
    return slru_fail(error, SLRU_EBUSY, "%s %s", presence->directory->label, complaint);
}

int slru_exclude(slru_presence *presence, const slru_directory *directory, slru_error *error)
{
    int result = slru_presence_open(presence, directory, error);

    if (result == 0)
        result = slru_presence_enter_gate(presence, EXCLUDE_TIMEOUT_MS, error);
    for (int role = SLRU_ROLE_WRITABLE; result == 0 && role <= SLRU_ROLE_READ_ONLY; role++)
        result =
            slru_check_absent(presence, (slru_role)role, "is in use; stop what has it open", error);
    if (result == 0)
        result = slru_server_check_gone(directory, false, error);
    if (result == 0)
        result = slru_invalidate_leftover(presence, error);
    if (result == 0)
        result = slru_check_none_trusted(presence, 0, error);
    if (result < 0)
        slru_presence_close(presence);
    return result;
}

/* ---- Orphans --------------------------------------------------------------------------------- */

int slru_orphans_visit(bool remove_them, slru_region_visitor *visit, void *state, slru_error *error)
{
    return visit_matches(SLRU_SHARED_FOLDER "/" SLRU_SHARED_PREFIX "[0-9]*", remove_them, visit,
                         state, error);
}

void slru_orphan_remove(const slru_directory *directory)
{
    char path[SLRU_SHARED_PATH_BYTES];
    slru_region_report report;

    if (slru_shared_path(directory, path))
        (void)examine_object(&report, path, true);
}

void slru_orphans_remove_set_aside(const slru_directory *directory)
{
    char path[SLRU_SHARED_PATH_BYTES];
    char pattern[SLRU_SHARED_PATH_BYTES + 2];

    if (slru_shared_path(directory, path) && snprintf(pattern, sizeof pattern, "%s-*", path) > 0)
        (void)visit_matches(pattern, true, NULL, NULL, NULL);
}

/* `visit` may be NULL. */
static int visit_matches(const char *pattern, bool remove_them, slru_region_visitor *visit,
                         void *state, slru_error *error)
{
    glob_t found;
    const int failure = glob(pattern, GLOB_ERR, NULL, &found);

    if (failure == GLOB_NOMATCH || (failure == GLOB_ABORTED && errno == ENOENT))
        return 0;
    if (failure != 0)
        return slru_fail_errno(error, SLRU_EIO, errno, "cannot list " SLRU_SHARED_FOLDER);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        slru_region_report report;

        if (examine_object(&report, found.gl_pathv[i], remove_them) && visit != NULL)
            visit(state, &report);
    }
    globfree(&found);
    return 0;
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

/*
 * Every mapping holds a shared flock on its object, so an object that we can lock exclusively is an
 * orphan. One that has just been created has no such lock yet, but neither has it a stamp, so
 * objects without one are left alone. So are those of another layout, whose users may take no lock.
 */
static void judge_object(slru_region_report *report, int descriptor, const struct stat *status,
                         bool remove_it)
{
    slru_stamp stamp;

    if (pread(descriptor, &stamp, sizeof stamp, 0) != (ssize_t)sizeof stamp ||
        !slru_stamp_is_ours(&stamp))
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
