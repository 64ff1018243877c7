/*
 * A data directory that is not on disk as one: its files are in tar archives, or spread over
 * several backups. A compressed archive can only be read from its start, and a base backup has
 * pg_control at its very end, so one pass keeps in memory all that may be needed.
 */
#ifndef TOOLS_SOURCE_TREE_H
#define TOOLS_SOURCE_TREE_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define TREE_FILE_BYTES_MAX ((size_t)2 << 20) /* twice the longest segment */
#define TREE_KEPT_BYTES_MAX ((uint64_t)2 << 30)

/* A file has at most one of data, stored_at and same_as; with none, it was too long to keep. */
typedef struct tree_member {
    char *name;  /* as tree_normalise leaves it */
    mode_t type; /* S_IFREG, S_IFDIR, or S_IFLNK for anything else */
    uint8_t *data;
    size_t bytes;
    char *stored_at; /* the path of a file on disk */
    char *same_as;   /* a hard link's: the name of an earlier member */
    size_t position; /* in the order of adding */
} tree_member;

/* Begin with {0}. It owns what its members point to. */
typedef struct file_tree {
    tree_member *members;
    size_t count;
    uint64_t kept_bytes;
} file_tree;

/* The result lasts until the next is added. Of two with one name, the later counts. */
tree_member *tree_add(file_tree *tree, const char *name, mode_t type);
void tree_free(file_tree *tree);

typedef enum tar_result {
    TAR_ADDED,
    TAR_OTHER_FILE, /* it does not begin as a tar archive does */
    TAR_FAILED      /* and that has been reported, under `path` */
} tar_result;

/* Adds what an open tar archive has, but for bulk, under `directory` of the tree (tar.c). */
tar_result tree_add_tar(file_tree *tree, const char *directory, int file, const char *path);

/* Whether a file is a table or WAL, which are nearly all of a backup and are left out of a tree. */
bool tree_is_bulk(const char *name);

/* Removes ".", ".." and spare slashes from a name, in place. The top is "". */
void tree_normalise(char *name);

/* Comes after the last member is added, and before the two functions below. */
void tree_sort(file_tree *tree);

/* What has that name, or NULL. Follows hard links, and finds a directory that is only implied. */
const tree_member *tree_find(const file_tree *tree, const char *name);

/* Calls `visit` once with each name in a directory. */
void tree_list(const file_tree *tree, const char *directory,
               void (*visit)(void *state, const char *name), void *state);

#endif
