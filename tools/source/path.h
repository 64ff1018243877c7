/*
 * Reading files the way backups keep them. A path may lead into a backup that backup.h has
 * mounted, as base.tar.gz/pg_xact/0000 does. A file may be compressed, under its own name or with a
 * suffix such as .gz. Functions that return an int return a negative errno if
 * they fail, and report nothing.
 */
#ifndef TOOLS_SOURCE_PATH_H
#define TOOLS_SOURCE_PATH_H

#include <limits.h>
#include <sys/stat.h>

#include "source/packed.h"
#include "source/tree.h"

/* `directory/name`. If that is too long, so is the result for every system call. */
long_text path_join(const char *directory, const char *name);

long_text path_add(const char *path, const char *suffix);

/* What follows the last slash, and what precedes it or else ".". */
const char *path_last_name(const char *path);
long_text path_parent(const char *path);

/* Whether `path` is `directory` or inside it, going by their names alone. */
bool path_is_within(const char *path, const char *directory);

/* Takes the tree over, and shows it in place of whatever is at `path` until the program ends. */
void path_mount(const char *path, const file_tree *tree);

bool path_is_mounted(const char *path);

/* S_IFREG, S_IFDIR and so on, following links; or 0 with errno set. A mount is a directory. */
mode_t path_type(const char *path);

/* What to add to `path` to name a file that exists: "", a suffix such as ".gz", or NULL. */
const char *path_find_suffix(const char *path);

/* `path` with that added, if there is one. */
long_text path_with_suffix(const char *path);

/* Opens a file just as it is stored, without waiting on a FIFO. */
int path_open_stored(const char *path);

/*
 * A segment has no header, so its first entries may happen to look like gzip's. One that has no
 * suffix and a whole number of pages is therefore taken as it is, and never expanded.
 */
bool path_is_plain_segment(const char *name, int64_t bytes);

/*
 * Opens a segment or a control file, and expands it if it is compressed. One that cannot be
 * expanded gives -EBADMSG or -EFBIG, and a note. `expanded` may be NULL.
 */
int path_open(const char *path, bool *expanded);

/* Loads any file, with or without a suffix, and expands it. If it fails, `loaded` says why. */
int path_load(const char *path, size_t limit, file_bytes *loaded);

/* Calls `visit` with every name in a directory but "." and "..", in any order. */
int path_list(const char *directory, void (*visit)(void *state, const char *name), void *state);

typedef struct name_list {
    const char *pattern;
    char **names; /* sorted */
    size_t count;
    int error; /* an errno, if the directory could not be read to its end */
} name_list;

/* Those of the same names that match a pattern of the shell's. */
name_list path_names(const char *directory, const char *pattern);
void name_list_free(const name_list *list);

#endif
