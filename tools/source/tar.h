/*
 * The small files of a tar archive, in memory. A compressed archive can only be read from its
 * start, and a base backup has pg_control at its very end, so one pass keeps all that may be
 * needed.
 */
#ifndef TOOLS_SOURCE_TAR_H
#define TOOLS_SOURCE_TAR_H

#include <sys/types.h>

#include "source/packed.h"

#define TAR_MEMBER_BYTES_MAX ((size_t)2 << 20) /* twice the longest segment */
#define TAR_KEPT_BYTES_MAX ((uint64_t)2 << 30)

typedef struct tar_member {
    char *name;    /* as tar_normalise leaves it */
    mode_t type;   /* S_IFREG, S_IFDIR, or S_IFLNK for anything else */
    uint8_t *data; /* of a file; NULL if it is longer than TAR_MEMBER_BYTES_MAX */
    size_t bytes;
    size_t position; /* in the archive */
} tar_member;

typedef struct tar_archive {
    tar_member *members; /* sorted by name, the later of two with one name first */
    size_t count;
} tar_archive;

/*
 * Reads an open file, leaving out tables and WAL. Succeeds with no members if it is no tar archive.
 * Reports a failure under `path`, after which there is nothing to free.
 */
bool tar_load(tar_archive *archive, int file, const char *path);
void tar_free(tar_archive *archive);

/* Removes ".", ".." and spare slashes from a name, in place. The top is "". */
void tar_normalise(char *name);

/* The member with that name, or NULL. A directory that is only implied by its files is found too.
 */
const tar_member *tar_find(const tar_archive *archive, const char *name);

/* Calls `visit` once with each name in a directory. */
void tar_list(const tar_archive *archive, const char *directory,
              void (*visit)(void *state, const char *name), void *state);

#endif
