/* What a PATH leads to, going by names alone. */
#ifndef TOOLS_SOURCE_LOCATION_H
#define TOOLS_SOURCE_LOCATION_H

#include <limits.h>
#include <sys/stat.h>

#include "source/kind.h"
#include "source/path.h"

typedef struct location {
    char directory[PATH_MAX];     /* where the segments are */
    char lone_name[NAME_MAX + 1]; /* the file in it that PATH names, or empty */
    char cluster[PATH_MAX];       /* where global/pg_control would be, or empty */
    log_kind kind;                /* as asked, else as the directory is named, else KIND_XACT */
    bool in_archive;
} location;

/* `kind_name` is the value of --kind, or NULL. Reports a failure. */
bool location_find(location *place, const char *path, const char *kind_name);

/* Sets `directory` to the data directory that PATH names as a whole, or to "". Reports a failure.
 */
bool location_find_cluster(char directory[PATH_MAX], const char *path);

static inline bool same_file(const struct stat *one, const struct stat *other)
{
    return one->st_dev == other->st_dev && one->st_ino == other->st_ino;
}

#endif
