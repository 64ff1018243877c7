/* The memory of a region, and who is trusted with it. */
#include "os/shared.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "os/clock.h"
#include "os/presence.h"

enum {
    ORPHAN_CHECK_WAIT_MS = 2000
};

typedef struct object {
    const slru_directory *directory;
    struct stat home; /* of the directory */
    char path[SLRU_SHARED_PATH_BYTES];
} object;

/*
 * Names the directory's object or, given an id, the one that was set aside. The owner is part of
 * the name because inode numbers are reused: what a crash left of one user's deleted directory must
 * not block another user's new one.
 */
static int describe_object(object *self, const slru_directory *directory, uint64_t aside_id,
                           slru_error *error)
{
    char suffix[32] = "";

    self->directory = directory;
    if (fstat(directory->descriptor, &self->home) != 0)
        return slru_fail_errno(error, SLRU_EIO, errno, "cannot examine %s", directory->label);
    if (aside_id != 0)
        (void)snprintf(suffix, sizeof suffix, "-retired-%015" PRIx64, aside_id);
    (void)snprintf(self->path, sizeof self->path,
                   SLRU_SHARED_FOLDER "/" SLRU_SHARED_PREFIX "%ju-%ju-%ju%s",
                   (uintmax_t)self->home.st_dev, (uintmax_t)self->home.st_ino,
                   (uintmax_t)self->home.st_uid, suffix);
    return 0;
}

static int open_object(const object *self, int flags)
{
    return open(self->path, flags | O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC,
                S_IRUSR | S_IWUSR);
}

static int fail_on_object(const object *self, int system_errno, const char *verb, slru_error *error)
{
    const bool exhausted = system_errno == ENOSPC || system_errno == ENOMEM ||
                           system_errno == EFBIG || system_errno == EDQUOT;
    const slru_code code = exhausted ? SLRU_ENOMEM : SLRU_EREGION;

    return slru_fail_errno(error, code, system_errno, "cannot %s %s, the cache of %s", verb,
                           self->path, self->directory->label);
}

static bool group_may_write(const object *self)
{
    return (self->home.st_mode & S_IWGRP) != 0;
}

/*
 * Whoever can write to the object can change any status. So it must come from someone who could
 * change the files anyway. Only a member of a group can give a file to that group, so an object of
 * the directory's group was made by a member.
 */
static int check_trust(const object *self, const struct stat *status, slru_error *error)
{
    const bool by_owner = status->st_uid == self->home.st_uid || status->st_uid == 0;
    const bool by_group = group_may_write(self) && status->st_gid == self->home.st_gid;
    const bool by_us = status->st_uid == geteuid() && (self->home.st_mode & S_IWOTH) != 0;
    const mode_t too_open = S_IRWXO | (by_group ? 0 : S_IRWXG);

    if ((by_owner || by_group || by_us) && (status->st_mode & too_open) == 0)
        return 0;
    return slru_fail(error, SLRU_EREGION,
                     "%s (user %ju, mode %03o) is not trusted as the cache of %s (user %ju): "
                     "only those who may change the directory may own or reach it",
                     self->path, (uintmax_t)status->st_uid, (unsigned)(status->st_mode & 0777),
                     self->directory->label, (uintmax_t)self->home.st_uid);
}

/*
 * Takes the shared flock that shows the object to be in use. Only a search for orphans locks it
 * exclusively, and that lets go at once, so a short wait is enough. Returns 0 or an errno.
 */
static int mark_in_use(int descriptor)
{
    slru_deadline deadline = {.timeout_ms = ORPHAN_CHECK_WAIT_MS};

    while (flock(descriptor, LOCK_SH | LOCK_NB) != 0) {
        const int failure = errno;

        if (failure != EWOULDBLOCK || !slru_deadline_nap(&deadline))
            return failure;
    }
    return 0;
}

static int map_object(slru_mapping *mapping, const object *self, int descriptor, slru_error *error)
{
    struct stat status;

    if (fstat(descriptor, &status) != 0)
        return fail_on_object(self, errno, "examine", error);

    const int result = check_trust(self, &status, error);

    if (result < 0 || status.st_size == 0)
        return result;

    const int failure = mark_in_use(descriptor);

    if (failure != 0)
        return fail_on_object(self, failure, "lock", error);

    const size_t bytes = (size_t)status.st_size;
    void *base = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);

    if (base == MAP_FAILED)
        return fail_on_object(self, errno, "map", error);
    *mapping = (slru_mapping){
        .base = base, .bytes = bytes, .device = status.st_dev, .inode = status.st_ino};
    return 0;
}

/*
 * Hands a new object to the directory's owner and group, as far as this process is allowed to, and
 * reserves its memory: on a full tmpfs, the first touch of a page would otherwise raise SIGBUS.
 * Returns 0 or an errno.
 */
static int prepare_object(const object *self, int descriptor, uint64_t bytes)
{
    const uid_t owner = geteuid() == 0 ? self->home.st_uid : (uid_t)-1;
    const bool to_group =
        fchown(descriptor, owner, self->home.st_gid) == 0 && group_may_write(self);
    int failure;

    if (fchmod(descriptor, to_group ? 0660 : 0600) != 0)
        return errno;
    do
        failure = posix_fallocate(descriptor, 0, (off_t)bytes);
    while (failure == EINTR);
    return failure;
}

int slru_shared_create(slru_mapping *mapping, const slru_directory *directory, uint64_t bytes,
                       slru_error *error)
{
    object self;
    int result = describe_object(&self, directory, 0, error);

    *mapping = (slru_mapping){0};
    if (result < 0)
        return result;

    const int descriptor = open_object(&self, O_CREAT | O_EXCL);

    if (descriptor < 0) {
        result = fail_on_object(&self, errno, "create", error);
    } else {
        SLRU_PAUSE("open.region-created");

        const int failure = prepare_object(&self, descriptor, bytes);

        result = failure == 0 ? map_object(mapping, &self, descriptor, error)
                              : fail_on_object(&self, failure, "reserve", error);
        if (failure != 0)
            slru_error_append(error, "; it needs %" PRIu64 " bytes", bytes);
        (void)close(descriptor);
        if (result < 0)
            (void)unlink(self.path);
    }
    if (result < 0)
        slru_error_append(error, "; to do without " SLRU_SHARED_FOLDER
                                 ", set SLRU_PRIVATE, or pass shared memory in config.memory");
    return result;
}

int slru_shared_create_private(slru_mapping *mapping, const slru_directory *directory,
                               uint64_t bytes, slru_error *error)
{
    void *base = MAP_FAILED;

    if (bytes <= SIZE_MAX) {
        const int flags = MAP_PRIVATE | MAP_ANONYMOUS;

        /* cppcheck-suppress invalidFunctionArg ; an anonymous mapping takes -1 as its descriptor */
        base = mmap(NULL, (size_t)bytes, PROT_READ | PROT_WRITE, flags, -1, 0);
    }
    if (base == MAP_FAILED)
        return slru_fail(error, SLRU_ENOMEM, "no memory for the cache of %s, %" PRIu64 " bytes",
                         directory->label, bytes);
    *mapping = (slru_mapping){.base = base, .bytes = (size_t)bytes};
    return 0;
}

int slru_shared_map(slru_mapping *mapping, const slru_directory *directory, slru_error *error)
{
    object self;
    int result = describe_object(&self, directory, 0, error);

    *mapping = (slru_mapping){0};
    if (result < 0)
        return result;

    const int descriptor = open_object(&self, 0);

    if (descriptor < 0)
        return errno == ENOENT ? 0 : fail_on_object(&self, errno, "open", error);
    result = map_object(mapping, &self, descriptor, error);
    (void)close(descriptor);
    return result;
}

void slru_shared_unmap(slru_mapping *mapping)
{
    if (mapping->base != NULL)
        (void)munmap(mapping->base, mapping->bytes);
    *mapping = (slru_mapping){0};
}

bool slru_shared_path(const slru_directory *directory, char path[SLRU_SHARED_PATH_BYTES])
{
    object self;

    if (describe_object(&self, directory, 0, NULL) < 0)
        return false;
    (void)snprintf(path, SLRU_SHARED_PATH_BYTES, "%s", self.path);
    return true;
}

bool slru_shared_is_named(const slru_mapping *mapping, const slru_directory *directory)
{
    object self;
    struct stat status;

    return mapping->inode != 0 && describe_object(&self, directory, 0, NULL) == 0 &&
           lstat(self.path, &status) == 0 && status.st_dev == mapping->device &&
           status.st_ino == mapping->inode;
}

uint64_t slru_shared_address(const slru_directory *directory)
{
    struct stat folder;
    struct stat home;

    if (stat(SLRU_SHARED_FOLDER, &folder) != 0 || fstat(directory->descriptor, &home) != 0)
        return 0;

    const uint64_t place[] = {folder.st_dev, folder.st_ino, home.st_dev, home.st_ino, home.st_uid};

    return XXH3_64bits(place, sizeof place) >> (64 - SLRU_REGION_ID_BITS) | 1;
}

void slru_shared_remove(const slru_directory *directory, uint64_t aside_id)
{
    object self;

    if (describe_object(&self, directory, aside_id, NULL) == 0)
        (void)unlink(self.path);
}

void slru_shared_set_aside(const slru_directory *directory, uint64_t region_id)
{
    object self;
    object aside;

    if (describe_object(&self, directory, 0, NULL) == 0 &&
        describe_object(&aside, directory, region_id, NULL) == 0)
        (void)rename(self.path, aside.path);
}

bool slru_shared_is_set_aside(const slru_directory *directory, uint64_t region_id)
{
    object aside;
    struct stat status;

    return describe_object(&aside, directory, region_id, NULL) == 0 &&
           lstat(aside.path, &status) == 0 && check_trust(&aside, &status, NULL) == 0;
}
