/*
 * A log's directory and the files in it, reached through the I/O table.
 *
 * Interrupted calls are repeated and short transfers continued. Every failure is SLRU_EIO with the
 * file, offset and errno, unless it says otherwise.
 */
#ifndef SLRU_OS_DIRECTORY_H
#define SLRU_OS_DIRECTORY_H

#include <slru/slru.h>

#include "os/error.h"

typedef struct slru_directory {
    slru_io io;      /* with every member set, except perhaps sync_file_system */
    int descriptor;  /* -1 when closed */
    char *path;      /* as it was given */
    char label[160]; /* the same, cut at the front to leave room in a message */
    bool no_sync;    /* syncs do nothing */

    /* Closes files that are open only for speed, and returns whether there were any. Or NULL. */
    bool (*spare_descriptors)(void);
} slru_directory;

typedef struct slru_file {
    const slru_directory *directory;
    int number; /* from the I/O table; -1 when closed */
    char name[SLRU_NAME_BYTES];
} slru_file;

/*
 * Opens `path`. With SLRU_CREATE in `flags`, it is first made if it is absent. With SLRU_NO_SYNC,
 * nothing is synced, not even the parents that it makes. `io` may be NULL. A missing directory is
 * SLRU_ENOTFOUND. On failure it is left closed.
 */
int slru_directory_open(slru_directory *directory, const char *path, const slru_io *io,
                        uint32_t flags, slru_error *error);
void slru_directory_close(slru_directory *directory);

int slru_directory_list(const slru_directory *directory,
                        void (*visit)(void *state, const char *name), void *state,
                        slru_error *error);
int slru_directory_rename(const slru_directory *directory, const char *from, const char *to,
                          slru_error *error);
/* A file that is already gone is no failure. */
int slru_directory_remove(const slru_directory *directory, const char *name, slru_error *error);
int slru_directory_sync(const slru_directory *directory, slru_error *error);
/* Makes the directory's own name durable. */
int slru_directory_sync_name(const slru_directory *directory, slru_error *error);

/* Returns a new descriptor of the directory, which shares nothing with the first, or -1. */
int slru_directory_reopen(const slru_directory *directory);

/* Calls the table's member of that name on such a descriptor. Returns 0 or an errno. */
int slru_directory_sync_file_system(const slru_directory *directory, int descriptor);

/* A missing file is SLRU_ENOTFOUND. On failure it is left closed. */
int slru_file_open(slru_file *file, const slru_directory *directory, const char *name,
                   slru_io_mode mode, slru_error *error);

/*
 * Closes the file, if it is open, at the end of work whose outcome was `result`. Returns that
 * result if it is a failure, and otherwise the outcome of closing.
 */
int slru_file_finish(slru_file *file, int result, slru_error *error);

/* Returns the bytes read, which are fewer than asked only at the end of the file. */
int64_t slru_file_read(const slru_file *file, void *buffer, size_t bytes, uint64_t offset,
                       slru_error *error);

/*
 * The same, but a sector that the device cannot read is no failure. It reads as zeroes, and has its
 * bit set in *unreadable, if that is not NULL, where the last bit stands for all from there on. A
 * whole page's worth without one readable sector still fails, since it is more likely that the
 * device is out of reach.
 */
int64_t slru_file_salvage(const slru_file *file, void *buffer, size_t bytes, uint64_t offset,
                          uint32_t *unreadable, slru_error *error);

int slru_file_write(const slru_file *file, const void *buffer, size_t bytes, uint64_t offset,
                    slru_error *error);
int64_t slru_file_length(const slru_file *file, slru_error *error);
int slru_file_resize(const slru_file *file, uint64_t bytes, slru_error *error);
int slru_file_sync(const slru_file *file, slru_error *error);

/* These open a file, do the one thing, and close it. */
int64_t slru_read_at(const slru_directory *directory, const char *name, void *buffer, size_t bytes,
                     uint64_t offset, slru_error *error);
int slru_write_at(const slru_directory *directory, const char *name, slru_io_mode mode,
                  const void *buffer, size_t bytes, uint64_t offset, slru_error *error);
int64_t slru_length_of(const slru_directory *directory, const char *name, slru_error *error);

/* Like slru_fail, for a message whose subject is a file: it begins with the path. */
#define slru_fail_file(error, code, directory, name, offset, ...)                                  \
    (slru_error_set(error, code, 0, "%s/%s ", (directory)->label, name),                           \
     slru_error_append(error, __VA_ARGS__), slru_error_locate(error, name, offset), (int)(code))

#endif
