/* Recognising a backup by its names, and mounting it as one data directory. */
#include "source/backup.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/array.h"
#include "cli/emit.h"

#define PGBACKREST_DATA "pg_data"
#define WAL_G_PARTS "tar_partitions"
#define WAL_G_SENTINEL "_backup_stop_sentinel.json"
#define BARMAN_INFO "backup.info"

enum {
    INFO_BYTES_MAX = 1 << 20,
    DELTAS_MAX = 256,
    SEARCH_DEPTH_MAX = 4, /* from Barman's home: SERVER/base/ID/data */
    SEARCH_NAMES_MAX = 20000
};

static bool has(const char *directory, const char *name)
{
    return path_type(path_join(directory, name).text) != 0;
}

/* The path of the first match, or "". */
static long_text first_match(const char *directory, const char *pattern)
{
    name_list found = path_names(directory, pattern);
    const long_text path = found.count > 0 ? path_join(directory, found.names[0]) : (long_text){""};

    name_list_free(&found);
    return path;
}

/* ---- Tar archives ------------------------------------------------------------------------- */

static tar_result add_tar(file_tree *tree, const char *directory, const char *path)
{
    const int file = path_open_stored(path);

    if (file < 0) {
        report_failure("cannot read %s: %s", path, strerror(-file));
        return TAR_FAILED;
    }

    const tar_result result = tree_add_tar(tree, directory, file, path);
    close(file);
    if (result != TAR_OTHER_FILE || fnmatch("*.tar*", path_last_name(path), 0) != 0)
        return result;
    report_failure("cannot read the archive %s: it is encrypted, damaged, or compressed with "
                   "something other than " PACKED_FORMATS "; unpack it with the tool that made it, "
                   "and name the directory",
                   path);
    return TAR_FAILED;
}

static bool add_tars(file_tree *tree, const char *directory, const char *parent,
                     const char *pattern)
{
    name_list found = path_names(parent, pattern);
    bool added = true;

    for (size_t i = 0; i < found.count && added; i++)
        added = add_tar(tree, directory, path_join(parent, found.names[i]).text) == TAR_ADDED;
    name_list_free(&found);
    return added;
}

static bool mount_if(bool whole, const char *path, const file_tree *tree)
{
    if (whole)
        path_mount(path, tree);
    else
        json_decref(tree->top);
    return whole;
}

static bool prove_with(const char *manifest_path, const char *data_directory)
{
    manifest list;
    const bool proved =
        manifest_read(&list, manifest_path) && manifest_prove(&list, data_directory);

    manifest_free(&list);
    return proved;
}

/* pg_wal.tar is read for its timelines' history files. Barman goes on from data.tar in parts. */
static bool mount_tar(const char *path)
{
    const long_text parent = path_parent(path);
    const long_text manifest_path = path_join(parent.text, MANIFEST_OF_BASE_BACKUP);
    const bool is_base = fnmatch("base.tar*", path_last_name(path), 0) == 0;
    const bool is_data = fnmatch("data.tar*", path_last_name(path), 0) == 0;
    file_tree tree = {0};
    const tar_result result = add_tar(&tree, "", path);

    if (result == TAR_OTHER_FILE)
        return true;
    return mount_if(result == TAR_ADDED &&
                        (!is_base || add_tars(&tree, "pg_wal", parent.text, "pg_wal.tar*")) &&
                        (!is_data || add_tars(&tree, "", parent.text, "data_[0-9]*.tar*")),
                    path, &tree) &&
           (!is_base || path_find_suffix(manifest_path.text) == NULL ||
            prove_with(manifest_path.text, path));
}

/* ---- pgBackRest --------------------------------------------------------------------------- */

static bool is_pgbackrest(const char *directory)
{
    return has(directory, MANIFEST_OF_PGBACKREST) || has(directory, MANIFEST_OF_PGBACKREST ".copy");
}

static bool add_listed(file_tree *tree, const char *backup, const manifest *list, const char *name)
{
    const json_t *entry = json_object_get(list->files, name);
    const char *reference = json_string_value(json_object_get(entry, "reference"));
    const long_text holder = reference != NULL ? path_join(path_join(backup, "..").text, reference)
                                               : path_join(backup, ".");
    const long_text stored = path_add(name, list->suffix.text);

    /* An empty file may have no copy at all. */
    if (json_number_value(json_object_get(entry, "size")) < 1) {
        tree_add(tree, name, json_string(""));
        return true;
    }
    if (json_object_get(entry, "bni") != NULL || json_object_get(entry, "bim") != NULL)
        return report_failure("%s is a bundled backup (repo-bundle): restore it into a scratch "
                              "directory with pgbackrest, and name that",
                              backup);
    if (reference != NULL && path_type(holder.text) != S_IFDIR)
        return report_failure("%s is an incremental backup, and its base, %s, is not beside it",
                              backup, reference);

    const long_text path = path_join(path_join(holder.text, PGBACKREST_DATA).text, stored.text);
    tree_add(tree, stored.text, json_pack("[o]", json_string_nocheck(path.text)));
    return true;
}

static bool mount_pgbackrest(const char *backup, const char *path)
{
    file_tree tree = {0};
    manifest list;

    if (!has(backup, MANIFEST_OF_PGBACKREST))
        return report_failure("%s is a backup that pgBackRest has not finished", backup);

    bool whole = manifest_read(&list, path_join(backup, MANIFEST_OF_PGBACKREST).text);
    for (void *at = json_object_iter(list.directories); at != NULL;
         at = json_object_iter_next(list.directories, at))
        tree_add(&tree, json_object_iter_key(at), json_object());
    for (void *at = json_object_iter(list.files); at != NULL && whole;
         at = json_object_iter_next(list.files, at))
        whole = add_listed(&tree, backup, &list, json_object_iter_key(at));
    whole = mount_if(whole, path, &tree) && manifest_prove(&list, path);
    manifest_free(&list);
    return whole;
}

/* ---- WAL-G -------------------------------------------------------------------------------- */

/* Returns NULL after reporting a failure. A system identifier overflows Jansson's integers. */
static json_t *load_json(const char *path)
{
    file_bytes text;

    if (path_load(path, MANIFEST_BYTES_MAX, &text) < 0) {
        report_failure("cannot read %s: %s", path, text.problem.text);
        return NULL;
    }

    json_t *whole = json_loadb((char *)text.data, text.bytes, JSON_DECODE_INT_AS_REAL, NULL);
    if (whole == NULL)
        report_failure("%s is damaged or encrypted", path);
    free(text.data);
    return whole;
}

/*
 * Leaves in the tree of a base only the files that its delta passed over as unchanged. An increment
 * has just the changed pages of a file, and is meant for tables. But WAL-G goes by a file's path,
 * and so may take a segment for a table, whose increment would read as wrong statuses.
 */
static bool keep_skipped(file_tree *tree, const char *delta)
{
    const long_text path = path_join(delta, "files_metadata.json");
    json_t *whole = load_json(path.text);
    json_t *files = json_object_get(whole, "Files");
    const file_tree base = *tree;
    bool usable =
        whole != NULL && (json_is_object(files) || report_failure("%s lists no files", path.text));

    tree->top = NULL;
    for (void *at = json_object_iter(files); at != NULL && usable;
         at = json_object_iter_next(files, at)) {
        const char *name = json_object_iter_key(at);
        const json_t *facts = json_object_iter_value(at);
        json_t *node = tree_find(&base, name);

        if (json_is_true(json_object_get(facts, "IsSkipped")) && node != NULL)
            tree_add(tree, name, json_incref(node));
        if (json_is_true(json_object_get(facts, "IsIncremented")) &&
            manifest_covers(name + (name[0] == '/')))
            usable = report_failure("%s has only an increment of %s: fetch it into a scratch "
                                    "directory with wal-g, and name that",
                                    delta, name);
    }
    json_decref(base.top);
    json_decref(whole);
    return usable;
}

/* The sentinel is written last, beside the backup's directory. A delta's names its base. */
static bool read_sentinel(const char *backup, long_text *base)
{
    const long_text path = path_add(backup, WAL_G_SENTINEL);

    if (path_type(path.text) == 0)
        return report_failure("%s is a backup that WAL-G has not finished, or it was copied "
                              "without %s",
                              backup, path_last_name(path.text));

    json_t *sentinel = load_json(path.text);
    const bool read = sentinel != NULL;

    *base = path_add(path_last_name(text_at(sentinel, "DeltaFrom")), "");
    json_decref(sentinel);
    return read;
}

/* Lists the backup, its base if it is a delta, that one's base, and so on. */
static bool list_chain(const char *backup, name_list *chain)
{
    char *path = realpath(backup, NULL);

    if (path == NULL)
        return report_failure("cannot read %s: %s", backup, strerror(errno));
    while (chain->count < DELTAS_MAX) {
        long_text name = {""};

        ARRAY_APPEND(chain->names, chain->count, path);
        if (!read_sentinel(path, &name))
            return false;
        if (name.text[0] == '\0')
            return true;

        const long_text base = path_join(path_parent(path).text, name.text);
        if (!has(base.text, WAL_G_PARTS))
            return report_failure("%s is an incremental backup, and its base, %s, is not beside it",
                                  path, name.text);
        path = allocated(strdup(base.text));
    }
    free(path);
    return report_failure("%s builds on more than %d backups", backup, DELTAS_MAX - 1);
}

/* The parts may have the label of some other backup, so backup_label.tar is read after them. */
static bool add_parts(file_tree *tree, const char *backup)
{
    const long_text parts = path_join(backup, WAL_G_PARTS);

    return add_tars(tree, "", parts.text, "[!b]*.tar*") &&
           add_tars(tree, "", parts.text, "backup_label.tar*");
}

static bool mount_wal_g(const char *backup, const char *path)
{
    name_list chain = {0};
    file_tree tree = {0};
    bool whole = list_chain(backup, &chain);

    for (size_t i = chain.count; whole && i-- > 0;)
        whole = (i + 1 == chain.count || keep_skipped(&tree, chain.names[i])) &&
                add_parts(&tree, chain.names[i]);
    name_list_free(&chain);
    return mount_if(whole, path, &tree);
}

/* ---- Barman ------------------------------------------------------------------------------- */

/* One that waits for its WAL to be archived has all its files. */
static bool barman_has_finished(const char *backup)
{
    file_bytes info;

    if (path_load(path_join(backup, BARMAN_INFO).text, INFO_BYTES_MAX, &info) < 0)
        return report_failure("cannot read %s/" BARMAN_INFO ": %s", backup, info.problem.text);

    const bool finished = strstr((char *)info.data, "status=DONE") != NULL ||
                          strstr((char *)info.data, "status=WAITING_FOR_WALS") != NULL;
    free(info.data);
    return finished || report_failure("%s is a backup that Barman has not finished", backup);
}

/* ---- Any ---------------------------------------------------------------------------------- */

/* Mounts at `path`, a name in the directory `backup`, if that is the place of a backup's data. */
static bool mount_at(const char *backup, const char *path)
{
    const char *name = path_last_name(path);

    if (path_is_mounted(path))
        return true;
    if (strcmp(name, PGBACKREST_DATA) == 0 && is_pgbackrest(backup))
        return mount_pgbackrest(backup, path);
    if (strcmp(name, WAL_G_PARTS) == 0 && path_type(path) == S_IFDIR)
        return mount_wal_g(backup, path);
    return path_type(path) != S_IFREG || mount_tar(path);
}

bool backup_mount_along(const char *path)
{
    for (size_t length = 0; length < PATH_MAX && path[length] != '\0';) {
        long_text start;

        length += strspn(path + length, "/");
        length += strcspn(path + length, "/");
        snprintf(start.text, sizeof start.text, "%.*s", (int)length, path);
        if (!mount_at(path_parent(start.text).text, start.text))
            return false;
    }
    return true;
}

/* The path of what holds the data in a backup's directory, or "". */
static long_text data_of(const char *directory)
{
    if (is_pgbackrest(directory))
        return path_join(directory, PGBACKREST_DATA);
    if (has(directory, WAL_G_PARTS))
        return path_join(directory, WAL_G_PARTS);
    if (has(directory, BARMAN_INFO) && has(directory, "data"))
        return path_join(directory, "data");
    return first_match(directory, has(directory, BARMAN_INFO) ? "data.tar*" : "base.tar*");
}

bool backup_enter(char directory[PATH_MAX])
{
    while (!has(directory, "global") && !path_is_mounted(directory)) {
        const long_text data = data_of(directory);

        if (data.text[0] == '\0')
            break;
        if (strlen(data.text) >= PATH_MAX)
            return report_failure("%s: %s", directory, strerror(ENAMETOOLONG));
        if ((has(directory, BARMAN_INFO) && !barman_has_finished(directory)) ||
            !mount_at(directory, data.text))
            return false;
        memcpy(directory, data.text, PATH_MAX);
    }
    return true;
}

/* Backups are named by when they began, so the search goes from the last name to the first. */
// NOLINTNEXTLINE(misc-no-recursion): it goes SEARCH_DEPTH_MAX deep
static bool search(long_text *path, unsigned depth, size_t *names_left)
{
    if (depth > 0 && (has(path->text, "global/pg_control") || data_of(path->text).text[0] != '\0'))
        return true;
    if (depth == SEARCH_DEPTH_MAX)
        return false;

    const long_text directory = *path;
    name_list inner = path_names(directory.text, "*");
    bool found = false;

    for (size_t i = inner.count; !found && *names_left > 0 && i-- > 0;) {
        --*names_left;
        *path = path_join(directory.text, inner.names[i]);
        found = path_type(path->text) == S_IFDIR && search(path, depth + 1, names_left);
    }
    name_list_free(&inner);
    return found;
}

long_text backup_find_below(const char *directory)
{
    long_text path = path_add(directory, "");
    size_t names_left = SEARCH_NAMES_MAX;

    return search(&path, 0, &names_left) ? path : (long_text){""};
}
