/* The POSIX shared memory object that belongs to a directory, and who is trusted with it. */
#include "os/shared.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "os/error.h"
#include "os/pause.h"

typedef struct object {
    const slru_directory *directory;
    struct stat home; /* of the directory */
    char name[80];
} object;

/*
 * The owner is part of the name because inodes are reused: what a crash left of a deleted
 * directory must not block another user's.
 */
static int describe(object *self, const slru_directory *directory, slru_error *error)
{
    self->directory = directory;
    if (fstat(directory->descriptor, &self->home) != 0)
        return slru_fail_errno(error, SLRU_EIO, errno, "cannot examine %s", directory->label);
    (void)snprintf(self->name, sizeof self->name, "/slru-%ju-%ju-%ju", (uintmax_t)self->home.st_dev,
                   (uintmax_t)self->home.st_ino, (uintmax_t)self->home.st_uid);
    return 0;
}

static int fail(const object *self, int system_errno, const char *verb, slru_error *error)
{
    const bool exhausted = system_errno == ENOSPC || system_errno == ENOMEM ||
                           system_errno == EFBIG || system_errno == EDQUOT;
    const slru_code code = exhausted ? SLRU_ENOMEM : SLRU_EREGION;

    return slru_fail_errno(error, code, system_errno, "cannot %s /dev/shm%s, the cache of %s", verb,
                           self->name, self->directory->label);
}

static bool group_may_write(const object *self)
{
    return (self->home.st_mode & S_IWGRP) != 0;
}

/* Only a member can give a file to a group, so the object's group vouches for its maker. */
static int check_trust(const object *self, const struct stat *status, slru_error *error)
{
    const bool by_owner = status->st_uid == self->home.st_uid || status->st_uid == 0;
    const bool by_group = group_may_write(self) && status->st_gid == self->home.st_gid;
    const bool by_us = status->st_uid == geteuid() && (self->home.st_mode & S_IWOTH) != 0;
    const mode_t too_open = S_IRWXO | (by_group ? 0 : S_IRWXG);

    if ((by_owner || by_group || by_us) && (status->st_mode & too_open) == 0)
        return 0;
    return slru_fail(
        error, SLRU_EREGION,
        "/dev/shm%s (user %ju, mode %03o) is not trusted as the cache of %s (user %ju): "
        "only those who may change the directory may own or reach it",
        self->name, (uintmax_t)status->st_uid, (unsigned)(status->st_mode & 0777),
        self->directory->label, (uintmax_t)self->home.st_uid);
}

static int map(slru_mapping *mapping, const object *self, int descriptor, slru_error *error)
{
    struct stat status;

    if (fstat(descriptor, &status) != 0)
        return fail(self, errno, "examine", error);

    const int result = check_trust(self, &status, error);

    if (result < 0 || status.st_size == 0)
        return result;

    const size_t bytes = (size_t)status.st_size;
    void *base = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);

    if (base == MAP_FAILED)
        return fail(self, errno, "map", error);
    *mapping = (slru_mapping){.base = base, .bytes = bytes};
    return 0;
}

/* Hands the object to the directory's owner and group, as far as this process is allowed to. */
static int set_access(const object *self, int descriptor)
{
    const uid_t owner = geteuid() == 0 ? self->home.st_uid : (uid_t)-1;
    const bool to_group =
        fchown(descriptor, owner, self->home.st_gid) == 0 && group_may_write(self);

    return fchmod(descriptor, to_group ? 0660 : 0600) == 0 ? 0 : errno;
}

/* Without the reservation, a full tmpfs would answer the first touch of a page with SIGBUS. */
static int reserve(int descriptor, uint64_t bytes)
{
    int failure;

    do
        failure = posix_fallocate(descriptor, 0, (off_t)bytes);
    while (failure == EINTR);
    return failure;
}

int slru_shared_create(slru_mapping *mapping, const slru_directory *directory, uint64_t bytes,
                       slru_error *error)
{
    object self;
    int result = describe(&self, directory, error);

    *mapping = (slru_mapping){0};
    if (result < 0)
        return result;

    const int descriptor = shm_open(self.name, O_RDWR | O_CREAT | O_EXCL, S_IRUSR | S_IWUSR);

    if (descriptor < 0)
        return fail(&self, errno, "create", error);
    SLRU_PAUSE("open.region-created");

    int failure = set_access(&self, descriptor);

    if (failure == 0)
        failure = reserve(descriptor, bytes);
    if (failure == 0) {
        result = map(mapping, &self, descriptor, error);
    } else {
        result = fail(&self, failure, "reserve", error);
        slru_error_append(error, "; it needs %" PRIu64 " bytes", bytes);
    }
    (void)close(descriptor);
    if (result < 0)
        (void)shm_unlink(self.name);
    return result;
}

int slru_shared_map(slru_mapping *mapping, const slru_directory *directory, slru_error *error)
{
    object self;
    int result = describe(&self, directory, error);

    *mapping = (slru_mapping){0};
    if (result < 0)
        return result;

    const int descriptor = shm_open(self.name, O_RDWR, 0);

    if (descriptor < 0)
        return errno == ENOENT ? 0 : fail(&self, errno, "open", error);
    result = map(mapping, &self, descriptor, error);
    (void)close(descriptor);
    return result;
}

void slru_shared_unmap(slru_mapping *mapping)
{
    if (mapping->base != NULL)
        (void)munmap(mapping->base, mapping->bytes);
    *mapping = (slru_mapping){0};
}

void slru_shared_remove(const slru_directory *directory)
{
    object self;

    if (describe(&self, directory, NULL) == 0)
        (void)shm_unlink(self.name);
}
