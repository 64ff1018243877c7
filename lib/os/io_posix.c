/* The default I/O table: one POSIX call for each member. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <slru/slru.h>

#include "os/base.h"

static int64_t or_errno(int64_t result)
{
    return result < 0 ? -errno : result;
}

/* A new file is as accessible to the group as its directory, and closed to others. */
static int create_file(int directory, const char *name)
{
    struct stat status;

    if (fstat(directory, &status) != 0)
        return -errno;

    const mode_t mode = S_IRUSR | S_IWUSR | (status.st_mode & (S_IRGRP | S_IWGRP));

    return (int)or_errno(openat(directory, name, O_RDWR | O_CREAT | O_CLOEXEC | O_NONBLOCK, mode));
}

static int posix_open(void *context, int directory, const char *name, slru_io_mode mode)
{
    (void)context;
    if (mode == SLRU_IO_CREATE)
        return create_file(directory, name);

    /* O_NONBLOCK changes nothing for a file, and keeps a FIFO of that name from hanging us. */
    const int flags = (mode == SLRU_IO_READ ? O_RDONLY : O_RDWR) | O_CLOEXEC | O_NONBLOCK;

    return (int)or_errno(openat(directory, name, flags));
}

static int posix_close_file(void *context, int file)
{
    (void)context;
    return (int)or_errno(close(file));
}

static int64_t posix_read(void *context, int file, void *buffer, size_t bytes, uint64_t offset)
{
    (void)context;
    return or_errno(pread(file, buffer, bytes, (off_t)offset));
}

static int64_t posix_write(void *context, int file, const void *buffer, size_t bytes,
                           uint64_t offset)
{
    (void)context;
    return or_errno(pwrite(file, buffer, bytes, (off_t)offset));
}

static int64_t posix_length(void *context, int file)
{
    struct stat status;

    (void)context;
    return fstat(file, &status) != 0 ? -errno : (int64_t)status.st_size;
}

static int posix_resize(void *context, int file, uint64_t bytes)
{
    (void)context;
    return (int)or_errno(ftruncate(file, (off_t)bytes));
}

static int posix_sync(void *context, int file)
{
    (void)context;
    return (int)or_errno(fdatasync(file));
}

static int posix_rename(void *context, int directory, const char *from, const char *to)
{
    (void)context;
    return (int)or_errno(renameat(directory, from, directory, to));
}

static int posix_remove(void *context, int directory, const char *name)
{
    (void)context;
    return (int)or_errno(unlinkat(directory, name, 0));
}

static int posix_list(void *context, int directory, void (*visit)(void *state, const char *name),
                      void *state)
{
    (void)context;

    /* Threads and forked children share the read position of `directory`, so open it afresh. */
    const int descriptor = openat(directory, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    if (descriptor < 0)
        return -errno;

    DIR *stream = fdopendir(descriptor);

    if (stream == NULL) {
        const int result = -errno;

        (void)close(descriptor);
        return result;
    }
    for (;;) {
        errno = 0;

        const struct dirent *entry = readdir(stream);

        if (entry == NULL)
            break;
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            visit(state, entry->d_name);
    }

    const int result = -errno;

    (void)closedir(stream);
    return result;
}

static int posix_sync_directory(void *context, int directory)
{
    (void)context;
    return (int)or_errno(fsync(directory));
}

/*
 * Before Linux 5.8, syncfs reported no write-back error. It still knows of none that a file system
 * keeps to itself or leaves to another, as overlayfs does, so only these are believed.
 */
static bool syncfs_reports_errors(int directory)
{
    static const uint32_t believed[] = {0xEF53 /* ext4 */, 0x58465342 /* XFS */,
                                        0x9123683E /* Btrfs */, 0xF2F52010 /* F2FS */,
                                        0x01021994 /* tmpfs */};
    struct utsname system;
    struct statfs status;
    char *rest;

    if (uname(&system) != 0 || fstatfs(directory, &status) != 0)
        return false;

    const unsigned long major = strtoul(system.release, &rest, 10);
    const unsigned long minor = strtoul(rest + (*rest == '.'), NULL, 10);

    for (size_t i = 0; i < sizeof believed / sizeof *believed; i++) {
        if ((uint32_t)status.f_type == believed[i])
            return major > 5 || (major == 5 && minor >= 8);
    }
    return false;
}

static int posix_sync_file_system(void *context, int directory)
{
    (void)context;
    return syncfs_reports_errors(directory) ? (int)or_errno(syncfs(directory)) : -ENOSYS;
}

/*
 * Programs copy this table, size and all, into a struct that may be as short as it first was. So
 * the size never grows, or we would read past the end of their copy.
 */
const slru_io *slru_io_default(void)
{
    static const slru_io table = {
        .size = offsetof(slru_io, sync_file_system),
        .open = posix_open,
        .close = posix_close_file,
        .read = posix_read,
        .write = posix_write,
        .length = posix_length,
        .resize = posix_resize,
        .sync = posix_sync,
        .rename = posix_rename,
        .remove = posix_remove,
        .list = posix_list,
        .sync_directory = posix_sync_directory,
        .sync_file_system = posix_sync_file_system,
    };

    return &table;
}
