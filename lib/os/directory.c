/* A log's directory and the files in it, reached through the I/O table. */
#include "os/directory.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A call that is interrupted this many times in a row counts as failed, so that it cannot hang. */
enum {
    INTERRUPTIONS_MAX = 1000
};

#define DEVICE_SECTOR_BYTES 512u

#define EXCHANGE_NAMES 2 /* RENAME_EXCHANGE, which musl does not define */

#define CALL_IO(result, directory, member, ...)                                                    \
    do {                                                                                           \
        const int cancel_state_ = slru_cancel_defer();                                             \
        int tries_ = 0;                                                                            \
        do                                                                                         \
            (result) = (directory)->io.member((directory)->io.context, __VA_ARGS__);               \
        while (may_repeat(directory, result) && ++tries_ < INTERRUPTIONS_MAX);                     \
        slru_cancel_restore(cancel_state_);                                                        \
    } while (0)

/* Whether a call was interrupted, or lacked a descriptor and some have now been freed for it. */
static bool may_repeat(const slru_directory *directory, int64_t result)
{
    return result == -EINTR ||
           ((result == -EMFILE || result == -ENFILE) && directory->spare_descriptors != NULL &&
            directory->spare_descriptors());
}

static slru_io complete_table(const slru_io *given)
{
    const slru_io *fallback = slru_io_default();
    slru_io io = SLRU_IO_INIT;

    if (given != NULL)
        memcpy(&io, given, (size_t)slru_min(given->size, sizeof io));
#define DEFAULT(member) io.member = io.member != NULL ? io.member : fallback->member
    DEFAULT(open);
    DEFAULT(close);
    DEFAULT(read);
    DEFAULT(write);
    DEFAULT(length);
    DEFAULT(resize);
    DEFAULT(sync);
    DEFAULT(rename);
    DEFAULT(remove);
    DEFAULT(list);
    DEFAULT(sync_directory);
#undef DEFAULT

    /* The kernel's proof says nothing of files that the table keeps or syncs in its own way. */
    if (io.sync_file_system == NULL || io.sync_file_system == fallback->sync_file_system)
        io.sync_file_system = io.open == fallback->open && io.sync == fallback->sync &&
                                      io.sync_directory == fallback->sync_directory
                                  ? fallback->sync_file_system
                                  : NULL;
    return io;
}

/* Makes the directory's own name durable. Returns 0 or an errno. */
static int sync_parent(int descriptor)
{
    const int parent = openat(descriptor, "..", O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    if (parent < 0)
        return errno == EACCES ? 0 : errno; /* a parent that we cannot read, we cannot sync */

    const int failure = fsync(parent) == 0 ? 0 : errno;

    (void)close(parent);
    return failure;
}

/*
 * Opens `path`, making it and its missing parents. The parents' names are synced here, and its own
 * when the log in it is created. Returns the descriptor, or a negative errno.
 */
static int make_path(char *path, bool no_sync)
{
    /* Usually only the last part is missing, and the walk can start there. */
    const bool made_last = mkdir(path, S_IRWXU) == 0;

    for (char *end = path + (made_last ? strlen(path) : strspn(path, "/"));; end++) {
        const char kept = *end;

        if (kept != '/' && kept != '\0')
            continue;
        *end = '\0';

        const bool made = mkdir(path, S_IRWXU) == 0;
        int failure = made || errno == EEXIST ? 0 : errno;
        const int descriptor = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

        *end = kept;
        if (descriptor >= 0)
            failure = made && kept != '\0' && !no_sync ? sync_parent(descriptor) : 0;
        else if (failure == 0 && (kept == '\0' || errno != EACCES))
            failure = errno;
        if (failure == 0 && kept == '\0')
            return descriptor;
        if (descriptor >= 0)
            (void)close(descriptor);
        if (failure != 0)
            return -failure;
    }
}

int slru_directory_open(slru_directory *directory, const char *path, const slru_io *io,
                        uint32_t flags, slru_error *error)
{
    const bool create = (flags & SLRU_CREATE) != 0;
    const size_t length = strlen(path);
    const size_t kept = (size_t)slru_min(length, sizeof directory->label - sizeof "...");

    *directory = (slru_directory){.io = complete_table(io),
                                  .descriptor = -1,
                                  .path = strdup(path),
                                  .no_sync = (flags & SLRU_NO_SYNC) != 0};
    (void)snprintf(directory->label, sizeof directory->label, "%s%s", kept < length ? "..." : "",
                   path + (length - kept));
    if (directory->path == NULL)
        return slru_fail(error, SLRU_ENOMEM, "no memory to open %s", directory->label);

    int result = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    if (result < 0)
        result =
            create && errno == ENOENT ? make_path(directory->path, directory->no_sync) : -errno;
    if (result >= 0) {
        directory->descriptor = result;
        return 0;
    }
    slru_directory_close(directory);

    const slru_code code = result == -ENOENT || result == -ENOTDIR ? SLRU_ENOTFOUND : SLRU_EIO;

    return slru_fail_errno(error, code, -result, "cannot %s the directory %s",
                           create ? "open or create" : "open", directory->label);
}

void slru_directory_close(slru_directory *directory)
{
    if (directory->descriptor >= 0)
        (void)close(directory->descriptor);
    free(directory->path);
    directory->descriptor = -1;
    directory->path = NULL;
}

/* Turns what the table returned into a result. `name` is empty for the directory itself. */
static int check(const slru_directory *directory, int64_t result, const char *verb,
                 const char *name, slru_error *error)
{
    if (result >= 0)
        return 0;
    slru_error_set(error, SLRU_EIO, (int)-result, "cannot %s %s/%s", verb, directory->label, name);
    slru_error_locate(error, name, 0);
    return SLRU_EIO;
}

static int fail_at(const slru_file *file, int64_t result, const char *verb, uint64_t offset,
                   slru_error *error)
{
    slru_error_set(error, SLRU_EIO, (int)-result, "cannot %s %s/%s at offset %" PRIu64, verb,
                   file->directory->label, file->name, offset);
    slru_error_locate(error, file->name, offset);
    return SLRU_EIO;
}

int slru_directory_list(const slru_directory *directory,
                        void (*visit)(void *state, const char *name), void *state,
                        slru_error *error)
{
    int result;

    CALL_IO(result, directory, list, directory->descriptor, visit, state);
    return check(directory, result, "list", "", error);
}

/*
 * When a rename replaces a file, ext4 at once starts writing the new one to the disk, to protect
 * programs that forget to sync. That doubles the time that an unsynced log takes to open and close.
 * Swapping the two names is just as atomic, and writes nothing.
 */
static bool swap_names(const slru_directory *directory, const char *from, const char *to)
{
    return directory->no_sync && directory->io.rename == slru_io_default()->rename &&
           syscall(SYS_renameat2, directory->descriptor, from, directory->descriptor, to,
                   EXCHANGE_NAMES) == 0;
}

int slru_directory_rename(const slru_directory *directory, const char *from, const char *to,
                          slru_error *error)
{
    int result;

    if (swap_names(directory, from, to))
        return slru_directory_remove(directory, from, error);
    CALL_IO(result, directory, rename, directory->descriptor, from, to);
    return check(directory, result, "replace", to, error);
}

int slru_directory_remove(const slru_directory *directory, const char *name, slru_error *error)
{
    int result;

    CALL_IO(result, directory, remove, directory->descriptor, name);
    return result == -ENOENT ? 0 : check(directory, result, "remove", name, error);
}

int slru_directory_reopen(const slru_directory *directory)
{
    return openat(directory->descriptor, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

int slru_directory_sync_file_system(const slru_directory *directory, int descriptor)
{
    int result;

    CALL_IO(result, directory, sync_file_system, descriptor);
    return result < 0 ? -result : 0;
}

int slru_directory_sync(const slru_directory *directory, slru_error *error)
{
    int result = 0;

    if (!directory->no_sync)
        CALL_IO(result, directory, sync_directory, directory->descriptor);
    return check(directory, result, "sync", "", error);
}

int slru_directory_sync_name(const slru_directory *directory, slru_error *error)
{
    const int failure = directory->no_sync ? 0 : sync_parent(directory->descriptor);

    return check(directory, -failure, "sync", "..", error);
}

int slru_file_open(slru_file *file, const slru_directory *directory, const char *name,
                   slru_io_mode mode, slru_error *error)
{
    int result;

    *file = (slru_file){.directory = directory, .number = -1};
    memcpy(file->name, name, strnlen(name, sizeof file->name - 1));
    CALL_IO(result, directory, open, directory->descriptor, name, mode);
    if (result == -ENOENT) {
        slru_error_set(error, SLRU_ENOTFOUND, ENOENT, "cannot open %s/%s", directory->label, name);
        slru_error_locate(error, name, 0);
        return SLRU_ENOTFOUND;
    }
    if (result >= 0)
        file->number = result;
    return check(directory, result, "open", name, error);
}

int slru_file_finish(slru_file *file, int result, slru_error *error)
{
    if (file->number < 0)
        return result;

    /* An interrupted close has still freed the number, so a retry could close another file. */
    const slru_io *io = &file->directory->io;
    const int cancel_state = slru_cancel_defer();
    const int closed = io->close(io->context, file->number);

    slru_cancel_restore(cancel_state);
    file->number = -1;
    if (result < 0 || closed == -EINTR)
        return result;
    return check(file->directory, closed, "close", file->name, error);
}

int64_t slru_file_read(const slru_file *file, void *buffer, size_t bytes, uint64_t offset,
                       slru_error *error)
{
    size_t done = 0;

    while (done < bytes) {
        int64_t result;

        CALL_IO(result, file->directory, read, file->number, (char *)buffer + done, bytes - done,
                offset + done);
        if (result < 0)
            return fail_at(file, result, "read", offset + done, error);
        if (result == 0)
            break;
        done += (size_t)result;
    }
    return (int64_t)done;
}

/* What Linux's file systems say of a bad sector, or of data that fails their own checksum. */
static bool is_bad_sector(const slru_error *failure)
{
    const int number = failure->system_errno;

    return number == EIO || number == EBADMSG || number == EILSEQ || number == ENODATA;
}

int64_t slru_file_salvage(const slru_file *file, void *buffer, size_t bytes, uint64_t offset,
                          uint32_t *unreadable, slru_error *error)
{
    slru_error failure;
    int64_t got = slru_file_read(file, buffer, bytes, offset, &failure);
    size_t done = 0;
    size_t lost = 0;

    if (unreadable != NULL)
        *unreadable = 0;
    if (got >= 0)
        return got;
    for (uint32_t sector = 0; done < bytes && is_bad_sector(&failure); sector++) {
        const size_t piece = (size_t)slru_min(
            bytes - done, DEVICE_SECTOR_BYTES - (offset + done) % DEVICE_SECTOR_BYTES);

        got = slru_file_read(file, (char *)buffer + done, piece, offset + done, &failure);
        if (got >= 0 && (size_t)got < piece)
            return (int64_t)done + got;
        if (got < 0) {
            memset((char *)buffer + done, 0, piece);
            if (unreadable != NULL)
                *unreadable |= UINT32_C(1) << slru_min(sector, 31);
            lost += piece;
        }
        done += piece;
    }
    if (!is_bad_sector(&failure) || (lost == bytes && bytes >= SLRU_PAGE_BYTES))
        return slru_pass_on(SLRU_EIO, &failure, error);
    return (int64_t)done;
}

int slru_file_write(const slru_file *file, const void *buffer, size_t bytes, uint64_t offset,
                    slru_error *error)
{
    size_t done = 0;

    while (done < bytes) {
        int64_t result;

        CALL_IO(result, file->directory, write, file->number, (const char *)buffer + done,
                bytes - done, offset + done);
        if (result <= 0)
            return fail_at(file, result == 0 ? -ENOSPC : result, "write", offset + done, error);
        done += (size_t)result;
    }
    return 0;
}

int64_t slru_file_length(const slru_file *file, slru_error *error)
{
    int64_t result;

    CALL_IO(result, file->directory, length, file->number);
    return result >= 0 ? result : check(file->directory, result, "measure", file->name, error);
}

int slru_file_resize(const slru_file *file, uint64_t bytes, slru_error *error)
{
    int result;

    CALL_IO(result, file->directory, resize, file->number, bytes);
    return result >= 0 ? 0 : fail_at(file, result, "cut", bytes, error);
}

int slru_file_sync(const slru_file *file, slru_error *error)
{
    int result = 0;

    if (!file->directory->no_sync)
        CALL_IO(result, file->directory, sync, file->number);
    return check(file->directory, result, "sync", file->name, error);
}

/* Failing to close a file that was only read loses nothing. */
int64_t slru_read_at(const slru_directory *directory, const char *name, void *buffer, size_t bytes,
                     uint64_t offset, slru_error *error)
{
    slru_file file;
    int64_t got = slru_file_open(&file, directory, name, SLRU_IO_READ, error);

    if (got == 0)
        got = slru_file_read(&file, buffer, bytes, offset, error);
    (void)slru_file_finish(&file, 0, NULL);
    return got;
}

int slru_write_at(const slru_directory *directory, const char *name, slru_io_mode mode,
                  const void *buffer, size_t bytes, uint64_t offset, slru_error *error)
{
    slru_file file;
    int result = slru_file_open(&file, directory, name, mode, error);

    if (result == 0)
        result = slru_file_write(&file, buffer, bytes, offset, error);
    return slru_file_finish(&file, result, error);
}

int64_t slru_length_of(const slru_directory *directory, const char *name, slru_error *error)
{
    slru_file file;
    int64_t length = slru_file_open(&file, directory, name, SLRU_IO_READ, error);

    if (length == 0)
        length = slru_file_length(&file, error);
    (void)slru_file_finish(&file, 0, NULL);
    return length;
}
