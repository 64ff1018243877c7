/*
 * A log's directory and the files in it, reached through the I/O table.
 *
 * Interrupted calls are repeated and short transfers continued. Every failure is SLRU_EIO with the
 * file, offset and errno, unless it says otherwise.
 */
#ifndef SLRU_OS_DIRECTORY_H
#define SLRU_OS_DIRECTORY_H

#include <slru/slru.h>

#include "os/base.h"

typedef enum slru_sync_state {
    SLRU_SYNC_IDLE,
    SLRU_SYNC_RUNNING,
    SLRU_SYNC_FAILED,
    SLRU_SYNC_ABANDONED /* its process died, perhaps holding the only report of an error */
} slru_sync_state;

/*
 * What became of a directory's syncs, for all processes to see. Linux reports a failed write-back
 * to one sync only, and then treats the lost data as clean. If that report went to another process,
 * or to one that died, our own sync would succeed although the data is not on the disk (I10).
 * Guard: only one thread syncs at a time.
 */
typedef struct slru_sync_record {
    _Atomic uint32_t state; /* an slru_sync_state */
    int32_t failed_errno;
    char name[SLRU_NAME_BYTES]; /* what was being synced */
    _Atomic uint64_t count;
    _Atomic uint64_t total_ns;
    _Atomic uint64_t longest_ns;
} slru_sync_record;

typedef struct slru_directory {
    slru_io io;                    /* with every member set */
    int descriptor;                /* -1 when closed */
    char *path;                    /* as it was given */
    char label[160];               /* the same, cut at the front to leave room in a message */
    bool no_sync;                  /* syncs do nothing */
    slru_sync_record *sync_record; /* or NULL */

    /* Closes files that are open only for speed, and returns whether there were any. Or NULL. */
    bool (*spare_descriptors)(void);
} slru_directory;

typedef struct slru_file {
    const slru_directory *directory;
    int handle; /* -1 when closed */
    char name[SLRU_NAME_BYTES];
} slru_file;

/*
 * Opens `path`, first making it if it is absent and `create` is set. `io` may be NULL.
 * A missing directory is SLRU_ENOTFOUND. On failure it is left closed.
 */
int slru_directory_open(slru_directory *directory, const char *path, const slru_io *io, bool create,
                        slru_error *error);

/* The same with `create` set. With `no_sync`, nothing is synced, not even the parents it makes. */
int slru_directory_create(slru_directory *directory, const char *path, const slru_io *io,
                          bool no_sync, slru_error *error);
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
int slru_file_write(const slru_file *file, const void *buffer, size_t bytes, uint64_t offset,
                    slru_error *error);
int64_t slru_file_length(const slru_file *file, slru_error *error);
int slru_file_resize(const slru_file *file, uint64_t bytes, slru_error *error);
int slru_file_sync(const slru_file *file, slru_error *error);

#endif
