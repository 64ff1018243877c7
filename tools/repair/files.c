/* Whole files, read and replaced with their owner and mode. */
#include "repair/files.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/report.h"
#include "format/control.h"

#define MODE_BITS 07777u
#define READ_WRITE_BITS 0666u

bool succeeded(int64_t result, const slru_error *error)
{
    return result >= 0 || report_failure("%s", error->message);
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

bool directory_is_at_path(const slru_directory *directory)
{
    struct stat opened;
    struct stat named;

    return (fstat(directory->descriptor, &opened) == 0 && lstat(directory->path, &named) == 0 &&
            same_file(&opened, &named)) ||
           report_failure("%s is a link, or has changed under this run; remove it",
                          directory->path);
}

bool directory_sync(const slru_directory *directory)
{
    slru_error error;

    return succeeded(slru_directory_sync(directory, &error), &error);
}

bool file_load(const slru_directory *directory, const char *name, file_image *image)
{
    struct stat status;
    slru_error error;
    slru_file file;

    memset(image, 0, sizeof *image);
    if (fstatat(directory->descriptor, name, &status, AT_SYMLINK_NOFOLLOW) != 0)
        return errno == ENOENT ||
               report_failure("cannot read %s/%s: %s", directory->path, name, strerror(errno));
    if (!S_ISREG(status.st_mode))
        return report_failure("%s/%s is not a regular file; put one in its place, or move it away",
                              directory->path, name);
    if ((uint64_t)status.st_size > FILE_BYTES_MAX)
        return report_failure("%s/%s is longer than any file of a log with 8 KiB pages",
                              directory->path, name);
    if (!succeeded(slru_file_open(&file, directory, name, SLRU_IO_READ, &error), &error))
        return false;

    const int64_t length = slru_file_read(&file, image->bytes, sizeof image->bytes, 0, &error);
    if (slru_file_finish(&file, (int)length, &error) < 0)
        return report_failure("%s; what cannot be saved for undo is not replaced, so move it away",
                              error.message);
    image->exists = true;
    image->length = (size_t)length;
    return true;
}

typedef struct fellow_search {
    int directory;
    struct stat *ownership;
    bool found;
} fellow_search;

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

static void consider_fellow(void *state, const char *name)
{
    fellow_search *search = state;

    if (!search->found &&
        (is_segment_name(SLRU_FORMAT_NATIVE, name) || is_segment_name(SLRU_FORMAT_POSTGRES, name)))
        search->found = stat_regular(search->directory, name, search->ownership);
}

bool file_ownership(const slru_directory *directory, const char *name, struct stat *ownership)
{
    fellow_search search = {.directory = directory->descriptor, .ownership = ownership};
    slru_error error;

    if (stat_regular(directory->descriptor, name, ownership))
        return true;
    if (!succeeded(slru_directory_list(directory, consider_fellow, &search, &error), &error))
        return false;
    if (search.found || stat_regular(directory->descriptor, SLRU_CONTROL_NAME, ownership))
        return true;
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

bool file_create(slru_file *file, const slru_directory *directory, const char *name,
                 const struct stat *ownership)
{
    slru_error error;

    *file = (slru_file){.directory = directory, .handle = -1};
    snprintf(file->name, sizeof file->name, "%s", name);
    if (!succeeded(slru_directory_remove(directory, name, &error), &error))
        return false;

    /* Exclusively, or root could be led through a link into giving some other file away. */
    file->handle = openat(directory->descriptor, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC,
                          S_IRUSR | S_IWUSR);
    if (file->handle < 0)
        return report_failure("cannot create %s/%s: %s", directory->path, name, strerror(errno));
    return file_adopt(file->handle, ownership, directory->path) || file_publish(file, false, NULL);
}

bool file_publish(slru_file *file, bool written, const char *name)
{
    const slru_directory *directory = file->directory;
    slru_error error;

    /* Not slru_file_sync, which may leave the owner and the mode behind. */
    if (written && fsync(file->handle) != 0)
        written =
            report_failure("cannot sync %s/%s: %s", directory->path, file->name, strerror(errno));

    const int closed = slru_file_finish(file, 0, &error);
    if (written && succeeded(closed, &error) &&
        succeeded(slru_directory_rename(directory, file->name, name, &error), &error))
        return true;
    slru_directory_remove(directory, file->name, NULL);
    return false;
}

bool file_store(const slru_directory *directory, const char *name, const file_image *image,
                const struct stat *ownership)
{
    slru_error error;
    slru_file draft;

    if (!image->exists)
        return succeeded(slru_directory_remove(directory, name, &error), &error);
    if (!file_create(&draft, directory, FILE_DRAFT_NAME, ownership))
        return false;

    const int written = slru_file_write(&draft, image->bytes, image->length, 0, &error);
    return file_publish(&draft, succeeded(written, &error), name);
}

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

bool path_is_within(const char *path, const char *directory)
{
    const size_t length = strlen(directory);

    return strncmp(path, directory, length) == 0 && (path[length] == '\0' || path[length] == '/');
}
