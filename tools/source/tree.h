/*
 * A data directory that is not on disk as one: its files are in tar archives, or spread over
 * several backups. A compressed archive can only be read from its start, and a base backup has
 * pg_control at its very end, so one pass keeps in memory all that may be needed.
 */
#ifndef TOOLS_SOURCE_TREE_H
#define TOOLS_SOURCE_TREE_H

#include <stdbool.h>
#include <stdint.h>

#include <jansson.h>

#define TREE_FILE_BYTES_MAX ((size_t)2 << 20) /* twice the longest segment */
#define TREE_KEPT_BYTES_MAX ((uint64_t)2 << 30)

/*
 * Begin with {0}, and end with json_decref(top). The nodes are Jansson's values, whose strings hold
 * any bytes, and a hard link is one more reference to a node:
 *
 *     an object   a directory, with its contents by name
 *     a string    a file's contents
 *     an array    a file that is on disk, at the path that is its one item
 *     true        a file that was too long to keep
 *     null        anything else, such as a symbolic link
 */
typedef struct file_tree {
    json_t *top;
    uint64_t kept_bytes;
} file_tree;

/*
 * Takes the node over, and makes the directories above it. Of two with one name the later counts,
 * but a directory that is added again keeps its contents.
 */
void tree_add(file_tree *tree, const char *name, json_t *node);

/* The node of that name, or NULL. The top is "". */
json_t *tree_find(const file_tree *tree, const char *name);

typedef enum tar_result {
    TAR_ADDED,
    TAR_OTHER_FILE, /* it does not begin as a tar archive does */
    TAR_FAILED      /* and that has been reported, under `path` */
} tar_result;

/* Adds what an open tar archive has, but for bulk, under `directory` of the tree. */
tar_result tree_add_tar(file_tree *tree, const char *directory, int file, const char *path);

/* Whether a file is a table or WAL, which are nearly all of a backup and are left out of a tree. */
bool tree_is_bulk(const char *name);

#endif
