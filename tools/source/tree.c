/* A backup's files, sorted so that they are found by name. */
#include "source/tree.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/array.h"

void tree_normalise(char *name)
{
    size_t used = 0;

    for (const char *part = name; *part != '\0';) {
        const size_t length = strcspn(part, "/");
        const char *next = part + length + (part[length] == '/');

        if (length == 2 && strncmp(part, "..", 2) == 0) {
            while (used > 0 && name[--used] != '/')
                continue;
        } else if (length > 1 || (length == 1 && part[0] != '.')) {
            if (used > 0)
                name[used++] = '/';
            memmove(name + used, part, length);
            used += length;
        }
        part = next;
    }
    name[used] = '\0';
}

bool tree_is_bulk(const char *name)
{
    static const char *const patterns[] = {"base/[0-9]*/*", "PG_[0-9]*/[0-9]*/*", "pg_wal/*",
                                           "pg_xlog/*"};

    if (strstr(name, ".history") != NULL)
        return false;
    for (const char *part = name; part != NULL; part = strchr(part, '/')) {
        part += *part == '/';
        for (size_t i = 0; i < sizeof patterns / sizeof patterns[0]; i++) {
            if (fnmatch(patterns[i], part, FNM_PATHNAME) == 0)
                return true;
        }
    }
    return false;
}

tree_member *tree_add(file_tree *tree, const char *name, mode_t type)
{
    const tree_member member = {allocated(strdup(name)), type, .position = tree->count};

    tree_normalise(member.name);
    ARRAY_APPEND(tree->members, tree->count, member);
    return &tree->members[tree->count - 1];
}

void tree_free(file_tree *tree)
{
    for (size_t i = 0; i < tree->count; i++) {
        free(tree->members[i].name);
        free(tree->members[i].data);
        free(tree->members[i].stored_at);
        free(tree->members[i].same_as);
    }
    free(tree->members);
    *tree = (file_tree){0};
}

/* A slash sorts before any other character, so that a directory's contents follow it at once. */
static int compare_names(const char *left, const char *right)
{
    while (*left != '\0' && *left == *right) {
        left++;
        right++;
    }
    return (*left == '/' ? 1 : 2 * (unsigned char)*left) -
           (*right == '/' ? 1 : 2 * (unsigned char)*right);
}

static int compare_members(const void *left, const void *right)
{
    const tree_member *one = left;
    const tree_member *other = right;
    const int order = compare_names(one->name, other->name);

    return order != 0 ? order
                      : (one->position < other->position) - (one->position > other->position);
}

void tree_sort(file_tree *tree)
{
    if (tree->count > 0)
        qsort(tree->members, tree->count, sizeof *tree->members, compare_members);
}

static size_t first_not_before(const file_tree *tree, const char *name)
{
    size_t low = 0;

    for (size_t high = tree->count; low < high;) {
        const size_t middle = low + (high - low) / 2;

        if (compare_names(tree->members[middle].name, name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* The rest of a name that is `directory` or lies within it, or else NULL. */
static const char *below(const char *name, const char *directory)
{
    const size_t length = strlen(directory);

    if (strncmp(name, directory, length) != 0)
        return NULL;
    if (length == 0 || name[length] == '\0')
        return name + length;
    return name[length] == '/' ? name + length + 1 : NULL;
}

/* A link means the member that had the name when the link was added, which a later one may hide. */
static const tree_member *follow(const file_tree *tree, const tree_member *link)
{
    for (size_t i = first_not_before(tree, link->same_as);
         i < tree->count && strcmp(tree->members[i].name, link->same_as) == 0; i++) {
        if (tree->members[i].position < link->position)
            return &tree->members[i];
    }
    return NULL;
}

const tree_member *tree_find(const file_tree *tree, const char *name)
{
    static const tree_member implied = {.type = S_IFDIR};
    static const tree_member dangling = {.type = S_IFLNK};
    const size_t index = first_not_before(tree, name);
    const char *rest = index < tree->count ? below(tree->members[index].name, name) : NULL;

    if (rest == NULL)
        return NULL;

    const tree_member *member = *rest == '\0' ? &tree->members[index] : &implied;
    while (member != NULL && member->same_as != NULL)
        member = follow(tree, member);
    return member != NULL ? member : &dangling;
}

void tree_list(const file_tree *tree, const char *directory,
               void (*visit)(void *state, const char *name), void *state)
{
    char previous[PATH_MAX] = "";

    for (size_t i = first_not_before(tree, directory); i < tree->count; i++) {
        const char *rest = below(tree->members[i].name, directory);

        if (rest == NULL)
            break;
        if (*rest != '\0' && (previous[0] == '\0' || below(rest, previous) == NULL)) {
            snprintf(previous, sizeof previous, "%.*s", (int)strcspn(rest, "/"), rest);
            visit(state, previous);
        }
    }
}
