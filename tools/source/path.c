/* One way to reach files, whether they are plain, compressed or in a backup. */
#include "source/path.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/array.h"

/* The length of every sound segment, in either format, is a multiple of this. */
#define SEGMENT_UNIT_BYTES 512

typedef struct mount {
    struct mount *next;
    char path[PATH_MAX];
    file_tree contents;
} mount;

static mount *mounts;

long_text path_join(const char *directory, const char *name)
{
    long_text path;

    snprintf(path.text, sizeof path.text, "%s/%s", directory, name);
    return path;
}

long_text path_add(const char *path, const char *suffix)
{
    long_text longer;

    snprintf(longer.text, sizeof longer.text, "%s%s", path, suffix);
    return longer;
}

const char *path_last_name(const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash != NULL ? slash + 1 : path;
}

long_text path_parent(const char *path)
{
    long_text parent = path_add(strchr(path, '/') != NULL ? path : ".", "");
    size_t length = (size_t)(path_last_name(path) - path);

    while (length > 1 && path[length - 1] == '/')
        length--;
    if (length > 0 && length < sizeof parent.text)
        parent.text[length] = '\0';
    return parent;
}

bool path_is_within(const char *path, const char *directory)
{
    const size_t length = strlen(directory);

    return strncmp(path, directory, length) == 0 && (path[length] == '\0' || path[length] == '/');
}

/* Whether a path leads into a mount. If so, `node` is what is there, or NULL. */
static bool find_mounted(const char *path, json_t **node)
{
    for (const mount *known = mounts; known != NULL; known = known->next) {
        if (path_is_within(path, known->path)) {
            *node = tree_find(&known->contents, path + strlen(known->path));
            return true;
        }
    }
    return false;
}

bool path_is_mounted(const char *path)
{
    json_t *node;

    return find_mounted(path, &node);
}

void path_mount(const char *path, const file_tree *tree)
{
    mount *added = allocated(malloc(sizeof *added));

    *added = (mount){.next = mounts, .contents = *tree};
    snprintf(added->path, sizeof added->path, "%s", path);
    mounts = added;
}

mode_t path_type(const char *path)
{
    json_t *node;
    struct stat status;

    if (!find_mounted(path, &node))
        return stat(path, &status) == 0 ? status.st_mode & S_IFMT : 0;
    errno = ENOENT;
    if (node == NULL)
        return 0;
    return json_is_object(node) ? S_IFDIR : json_is_null(node) ? S_IFLNK : S_IFREG;
}

const char *path_find_suffix(const char *path)
{
    if (path_type(path) != 0 || (errno != ENOENT && errno != ENOTDIR))
        return "";
    for (size_t i = 0; packed_suffix(i) != NULL; i++) {
        if (path_type(path_add(path, packed_suffix(i)).text) == S_IFREG)
            return packed_suffix(i);
    }
    return NULL;
}

long_text path_with_suffix(const char *path)
{
    const char *suffix = path_find_suffix(path);

    return path_add(path, suffix != NULL ? suffix : "");
}

/* A descriptor lets the library's own functions read these bytes like any file's. */
static int open_bytes(const void *data, size_t bytes)
{
    const int file = memfd_create("slru", MFD_CLOEXEC);

    if (file < 0)
        return -errno;
    if (pwrite(file, data, bytes, 0) == (ssize_t)bytes)
        return file;
    close(file);
    return -ENOMEM;
}

static int open_on_disk(const char *path)
{
    const int file = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);

    if (file < 0)
        return -errno;
    return file;
}

int path_open_stored(const char *path)
{
    json_t *node;

    if (!find_mounted(path, &node))
        return open_on_disk(path);
    if (node == NULL)
        return -ENOENT;
    if (json_is_string(node))
        return open_bytes(json_string_value(node), json_string_length(node));
    if (json_is_array(node))
        return open_on_disk(json_string_value(json_array_get(node, 0)));
    return json_is_object(node) ? -EISDIR : json_is_true(node) ? -EFBIG : -ENOTSUP;
}

/* A file is opened again for each of its pages that cannot be read, but one note is enough. */
static void note_problem(const char *path, const char *problem)
{
    static long_text noted;

    if (strcmp(noted.text, path) != 0)
        report_note("cannot expand %s: %s", path, problem);
    noted = path_add(path, "");
}

bool path_is_plain_segment(const char *name, int64_t bytes)
{
    return name[packed_stem_length(name)] == '\0' && bytes % SEGMENT_UNIT_BYTES == 0;
}

int path_open(const char *path, bool *expanded)
{
    const bool has_suffix = path[packed_stem_length(path)] != '\0';
    const int file = path_open_stored(path);
    struct stat status;
    file_bytes loaded;

    if (expanded != NULL)
        *expanded = false;
    if (file < 0 || fstat(file, &status) != 0 || !S_ISREG(status.st_mode) ||
        path_is_plain_segment(path, status.st_size))
        return file;

    int result = packed_load(file, TREE_FILE_BYTES_MAX, &loaded);
    if (!loaded.was_compressed && !has_suffix) {
        free(loaded.data);
        return file;
    }
    close(file);
    if (!loaded.was_compressed) {
        loaded.problem = text_format("it is not compressed, though its name says so");
        result = -EBADMSG;
    }
    if (result < 0)
        note_problem(path, loaded.problem.text);
    else
        result = open_bytes(loaded.data, loaded.bytes);
    if (expanded != NULL)
        *expanded = true;
    free(loaded.data);
    return result;
}

int path_load(const char *path, size_t limit, file_bytes *loaded)
{
    const int file = path_open_stored(path_with_suffix(path).text);

    if (file < 0) {
        *loaded = (file_bytes){.problem = text_format("%s", strerror(-file))};
        return file;
    }

    const int result = packed_load(file, limit, loaded);
    close(file);
    return result;
}

int path_list(const char *directory, void (*visit)(void *state, const char *name), void *state)
{
    json_t *node;

    if (find_mounted(directory, &node)) {
        for (void *at = json_object_iter(node); at != NULL; at = json_object_iter_next(node, at))
            visit(state, json_object_iter_key(at));
        return json_is_object(node) ? 0 : -ENOENT;
    }

    DIR *stream = opendir(directory);
    if (stream == NULL)
        return -errno;
    errno = 0;
    for (const struct dirent *found; (found = readdir(stream)) != NULL; errno = 0) {
        if (strcmp(found->d_name, ".") != 0 && strcmp(found->d_name, "..") != 0)
            visit(state, found->d_name);
    }

    const int failure = errno;
    closedir(stream);
    return -failure;
}

static void add_match(void *state, const char *name)
{
    name_list *list = state;

    if (fnmatch(list->pattern, name, 0) == 0)
        ARRAY_APPEND(list->names, list->count, allocated(strdup(name)));
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

name_list path_names(const char *directory, const char *pattern)
{
    name_list list = {.pattern = pattern};

    list.error = -path_list(directory, add_match, &list);
    if (list.count > 0)
        qsort(list.names, list.count, sizeof *list.names, compare_names);
    return list;
}

void name_list_free(const name_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->names[i]);
    free(list->names);
}
