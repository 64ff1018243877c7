/* Whole files, read and replaced with their owner and mode. */
#include "repair/files.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/report.h"

#define MODE_BITS 07777u
#define READ_WRITE_BITS 0666u

static bool refuse(const char *verb, const open_directory *directory, const char *name)
{
    return report_failure("cannot %s %s/%s: %s", verb, directory->path, name, strerror(errno));
}

file_image *file_image_new(void)
{
    return allocated(calloc(1, sizeof(file_image)));
}

bool file_image_equal(const file_image *one, const file_image *other)
{
    return one->exists == other->exists && one->length == other->length &&
           memcmp(one->bytes, other->bytes, one->length) == 0;
}

void file_image_of_control(file_image *file, const slru_control *control)
{
    file->exists = true;
    file->length = SLRU_CONTROL_BYTES;
    slru_control_encode(control, file->bytes);
}

/* ---- Directories --------------------------------------------------------------------------- */

bool directory_open(open_directory *directory, const char *path, bool create)
{
    snprintf(directory->path, sizeof directory->path, "%s", path);
    directory->descriptor = -1;
    if (create && mkdir(path, S_IRWXU) != 0 && errno != EEXIST)
        return report_failure("cannot create the directory %s: %s", path, strerror(errno));
    directory->descriptor = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return directory->descriptor >= 0 ||
           report_failure("cannot open the directory %s: %s", path, strerror(errno));
}

void directory_close(open_directory *directory)
{
    if (directory->descriptor >= 0)
        close(directory->descriptor);
    directory->descriptor = -1;
}

bool directory_is_at_path(const open_directory *directory)
{
    struct stat opened;
    struct stat named;

    return (fstat(directory->descriptor, &opened) == 0 && lstat(directory->path, &named) == 0 &&
            same_file(&opened, &named)) ||
           report_failure("%s is a link, or has changed under this run; remove it",
                          directory->path);
}

bool directory_list(const open_directory *directory, name_list *list)
{
    *list = path_names(directory->path, "*");
    errno = list->error;
    return list->error == 0 || refuse("list", directory, "");
}

bool directory_sync(const open_directory *directory)
{
    return fsync(directory->descriptor) == 0 || refuse("sync", directory, "");
}

/* A parent that we may not read, we cannot sync. */
bool directory_sync_name(const open_directory *directory)
{
    const int parent = openat(directory->descriptor, "..", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    const bool synced =
        (parent >= 0 ? fsync(parent) == 0 : errno == EACCES) || refuse("sync", directory, "..");

    if (parent >= 0)
        close(parent);
    return synced;
}

/* ---- Files --------------------------------------------------------------------------------- */

bool file_remove(const open_directory *directory, const char *name)
{
    return unlinkat(directory->descriptor, name, 0) == 0 || errno == ENOENT ||
           refuse("remove", directory, name);
}

bool file_rename(const open_directory *directory, const char *from, const char *to)
{
    return renameat(directory->descriptor, from, directory->descriptor, to) == 0 ||
           refuse("replace", directory, to);
}

/* O_NONBLOCK keeps a FIFO of that name from hanging us. */
static bool open_with(open_file *file, const open_directory *directory, const char *name, int flags)
{
    *file = (open_file){.directory = directory};
    snprintf(file->name, sizeof file->name, "%s", name);
    file->descriptor =
        openat(directory->descriptor, name, flags | O_NONBLOCK | O_CLOEXEC, S_IRUSR | S_IWUSR);
    return file->descriptor >= 0 || refuse(flags & O_CREAT ? "create" : "open", directory, name);
}

bool file_open(open_file *file, const open_directory *directory, const char *name)
{
    return open_with(file, directory, name, O_RDONLY);
}

void file_close(open_file *file)
{
    if (file->descriptor >= 0)
        close(file->descriptor);
    file->descriptor = -1;
}

int64_t file_read(const open_file *file, void *buffer, size_t bytes, uint64_t offset)
{
    size_t done = 0;

    for (ssize_t got = 1; got > 0 && done < bytes; done += (size_t)got) {
        got = pread(file->descriptor, (char *)buffer + done, bytes - done, (off_t)(offset + done));
        if (got < 0) {
            refuse("read", file->directory, file->name);
            return -1;
        }
    }
    return (int64_t)done;
}

bool file_write(const open_file *file, const void *buffer, size_t bytes, uint64_t offset)
{
    for (size_t done = 0; done < bytes;) {
        errno = ENOSPC; /* if it takes nothing */

        const ssize_t taken = pwrite(file->descriptor, (const char *)buffer + done, bytes - done,
                                     (off_t)(offset + done));
        if (taken <= 0)
            return refuse("write", file->directory, file->name);
        done += (size_t)taken;
    }
    return true;
}

bool file_load(const open_directory *directory, const char *name, file_image *image)
{
    struct stat status;
    open_file file;

    memset(image, 0, sizeof *image);
    if (fstatat(directory->descriptor, name, &status, AT_SYMLINK_NOFOLLOW) != 0)
        return errno == ENOENT || refuse("read", directory, name);
    if (!S_ISREG(status.st_mode))
        return report_failure("%s/%s is not a regular file; put one in its place, or move it away",
                              directory->path, name);
    if ((uint64_t)status.st_size > FILE_BYTES_MAX)
        return report_failure("%s/%s is longer than any file of a log with 8 KiB pages",
                              directory->path, name);
    if (!file_open(&file, directory, name))
        return false;

    const int64_t length = file_read(&file, image->bytes, sizeof image->bytes, 0);
    file_close(&file);
    if (length < 0)
        return report_failure("what cannot be saved for undo is not replaced, so move it away");
    image->exists = true;
    image->length = (size_t)length;
    return true;
}

static bool stat_regular(int directory, const char *name, struct stat *status)
{
    return fstatat(directory, name, status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISREG(status->st_mode);
}

static bool is_segment_name(slru_format format, const char *name)
{
    /* PostgreSQL's subtransaction log has the widest range of names that the library knows. */
    const slru_geometry geometry = slru_geometry_of(format, SLRU_KIND_SUBTRANS);
    uint64_t number;

    return slru_geometry_parse(&geometry, name, &number);
}

bool file_ownership(const open_directory *directory, const char *name, struct stat *ownership)
{
    name_list list;
    bool found = stat_regular(directory->descriptor, name, ownership);

    if (found)
        return true;

    const bool listed = directory_list(directory, &list);
    for (size_t i = 0; i < list.count && !found; i++)
        found = (is_segment_name(SLRU_FORMAT_NATIVE, list.names[i]) ||
                 is_segment_name(SLRU_FORMAT_POSTGRES, list.names[i])) &&
                stat_regular(directory->descriptor, list.names[i], ownership);
    name_list_free(&list);
    if (!listed || found || stat_regular(directory->descriptor, SLRU_CONTROL_NAME, ownership))
        return listed;
    if (fstat(directory->descriptor, ownership) != 0)
        return report_failure("cannot read %s: %s", directory->path, strerror(errno));
    ownership->st_mode &= READ_WRITE_BITS;
    return true;
}

bool file_adopt(int descriptor, const struct stat *ownership, const char *path)
{
    if (fchown(descriptor, ownership->st_uid, ownership->st_gid) == 0 &&
        fchmod(descriptor, ownership->st_mode & MODE_BITS) == 0)
        return true;
    return report_failure("cannot keep the owner %lu:%lu and the mode in %s: %s; run this as that "
                          "user or as root",
                          (unsigned long)ownership->st_uid, (unsigned long)ownership->st_gid, path,
                          strerror(errno));
}

void file_discard(open_file *file)
{
    file_close(file);
    unlinkat(file->directory->descriptor, file->name, 0);
}

/* Exclusively, or root could be led through a link into giving some other file away. */
bool file_create(open_file *file, const open_directory *directory, const char *name,
                 const struct stat *ownership)
{
    if (!file_remove(directory, name) ||
        !open_with(file, directory, name, O_RDWR | O_CREAT | O_EXCL))
        return false;
    if (file_adopt(file->descriptor, ownership, directory->path))
        return true;
    file_discard(file);
    return false;
}

/* Not fdatasync, which may leave the owner and the mode behind. */
bool file_publish(open_file *file, bool written, const char *name)
{
    const open_directory *directory = file->directory;
    const bool published =
        written && (fsync(file->descriptor) == 0 || refuse("sync", directory, file->name)) &&
        file_rename(directory, file->name, name);

    (published ? file_close : file_discard)(file);
    return published;
}

bool file_store(const open_directory *directory, const char *name, const file_image *image,
                const struct stat *ownership)
{
    open_file draft;

    if (!image->exists)
        return file_remove(directory, name);
    return file_create(&draft, directory, FILE_DRAFT_NAME, ownership) &&
           file_publish(&draft, file_write(&draft, image->bytes, image->length, 0), name);
}

/* ---- Paths --------------------------------------------------------------------------------- */

bool path_resolve(const char *path, char resolved[PATH_MAX])
{
    char for_parent[PATH_MAX];
    char for_name[PATH_MAX];
    char parent[PATH_MAX];

    if (realpath(path, resolved) != NULL)
        return true;
    snprintf(for_parent, sizeof for_parent, "%s", path);
    snprintf(for_name, sizeof for_name, "%s", path);
    if (errno != ENOENT || path[0] == '\0' || realpath(dirname(for_parent), parent) == NULL)
        return report_failure("cannot use %s: %s", path, strerror(errno));
    if (snprintf(resolved, PATH_MAX, "%s/%s", parent[1] == '\0' ? "" : parent,
                 basename(for_name)) >= PATH_MAX)
        return report_failure("cannot use %s: %s", path, strerror(ENAMETOOLONG));
    return true;
}
