/* Whole files, read and replaced with their owner and mode. Every function reports its failure. */
#ifndef TOOLS_REPAIR_FILES_H
#define TOOLS_REPAIR_FILES_H

#include "source/source.h"

#define FILE_BYTES_MAX ((size_t)SLRU_SEGMENT_PAGES * SLRU_IMAGE_BYTES)

/* Neither libslru nor PostgreSQL takes this for a file of the log. */
#define FILE_DRAFT_NAME "slru-repair.new"

typedef struct file_image {
    bool exists;
    size_t length;
    uint8_t bytes[FILE_BYTES_MAX]; /* zero from `length` on */
} file_image;

/* A descriptor is -1 when closed. */
typedef struct open_directory {
    int descriptor;
    char path[PATH_MAX];
} open_directory;

typedef struct open_file {
    const open_directory *directory;
    int descriptor;
    char name[SLRU_NAME_BYTES];
} open_file;

/* An image of a file that does not exist, to be freed by the caller. */
file_image *file_image_new(void);
bool file_image_equal(const file_image *one, const file_image *other);
void file_image_of_control(file_image *file, const slru_control *control);

/* With `create`, it is first made if it is absent. */
bool directory_open(open_directory *directory, const char *path, bool create);
void directory_close(open_directory *directory);

/* Whether the directory is still what its path names, and that is no symbolic link. */
bool directory_is_at_path(const open_directory *directory);

/* Free the list even if this fails. */
bool directory_list(const open_directory *directory, name_list *list);

bool directory_sync(const open_directory *directory);

/* Makes the directory's own name durable. */
bool directory_sync_name(const open_directory *directory);

/* A file that is already gone is no failure. */
bool file_remove(const open_directory *directory, const char *name);
bool file_rename(const open_directory *directory, const char *from, const char *to);

/* For reading. */
bool file_open(open_file *file, const open_directory *directory, const char *name);
void file_close(open_file *file);

/* Returns the bytes read, which are fewer than asked only at the end of the file; or -1. */
int64_t file_read(const open_file *file, void *buffer, size_t bytes, uint64_t offset);
bool file_write(const open_file *file, const void *buffer, size_t bytes, uint64_t offset);

/* A missing file is no failure. One that is not regular, or longer than any segment, is. */
bool file_load(const open_directory *directory, const char *name, file_image *image);

/* The owner and mode for `name`: its own, else those of a fellow file, else the directory's. */
bool file_ownership(const open_directory *directory, const char *name, struct stat *ownership);

/* Gives an open file or directory that owner and mode. */
bool file_adopt(int descriptor, const struct stat *ownership, const char *path);

/* Makes an empty file, in place of any that a killed run left. On failure it is left closed. */
bool file_create(open_file *file, const open_directory *directory, const char *name,
                 const struct stat *ownership);

/* Closes and removes it. */
void file_discard(open_file *file);

/* If `written` is set, syncs and closes it and gives it a new name. On failure it is discarded. */
bool file_publish(open_file *file, bool written, const char *name);

/* Atomically replaces, creates or removes a file. It lasts once the directory is synced. */
bool file_store(const open_directory *directory, const char *name, const file_image *image,
                const struct stat *ownership);

/* Like realpath, but the last component need not exist. */
bool path_resolve(const char *path, char resolved[PATH_MAX]);

#endif
