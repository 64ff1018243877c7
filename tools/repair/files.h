/* Whole files, read and replaced with their owner and mode. Every function reports its failure. */
#ifndef TOOLS_REPAIR_FILES_H
#define TOOLS_REPAIR_FILES_H

#include <limits.h>
#include <sys/stat.h>

#include "format/geometry.h"
#include "format/sector.h"
#include "os/directory.h"
#include "source/location.h"

#define FILE_BYTES_MAX ((size_t)SLRU_SEGMENT_PAGES * SLRU_IMAGE_BYTES)

/* Neither libslru nor PostgreSQL takes this for a file of the log. */
#define FILE_DRAFT_NAME "slru-repair.new"

typedef struct file_image {
    bool exists;
    size_t length;
    uint8_t bytes[FILE_BYTES_MAX]; /* zero from `length` on */
} file_image;

/* Passes on whether a call of the library succeeded, reporting it if not. */
bool succeeded(int64_t result, const slru_error *error);

/* An image of a file that does not exist, to be freed by the caller. */
file_image *file_image_new(void);
bool file_image_equal(const file_image *one, const file_image *other);

/* Whether the directory is still what its path names, and that is no symbolic link. */
bool directory_is_at_path(const slru_directory *directory);

bool directory_sync(const slru_directory *directory);

/* A missing file is no failure. One that is not regular, or longer than any segment, is. */
bool file_load(const slru_directory *directory, const char *name, file_image *image);

/* The owner and mode for `name`: its own, else those of a fellow file, else the directory's. */
bool file_ownership(const slru_directory *directory, const char *name, struct stat *ownership);

/* Gives an open file or directory that owner and mode. */
bool file_adopt(int descriptor, const struct stat *ownership, const char *path);

/* Makes an empty file, in place of any that a killed run left. On failure it is left closed. */
bool file_create(slru_file *file, const slru_directory *directory, const char *name,
                 const struct stat *ownership);

/* Syncs and closes a file and, if all that worked and `written` is set, gives it a new name. */
bool file_publish(slru_file *file, bool written, const char *name);

/* Atomically replaces, creates or removes a file. It lasts once the directory is synced. */
bool file_store(const slru_directory *directory, const char *name, const file_image *image,
                const struct stat *ownership);

/* Like realpath, but the last component need not exist. */
bool path_resolve(const char *path, char resolved[PATH_MAX]);

/* Whether the resolved `path` is the resolved `directory`, or inside it. */
bool path_is_within(const char *path, const char *directory);

#endif
