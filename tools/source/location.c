/* From a PATH to the directory of segments, its kind and the data directory around it. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "cli/report.h"
#include "source/backup.h"
#include "source/source.h"

#define OLD_XACT_DIRECTORY "pg_clog"

static bool has_file(const char *directory, const char *name)
{
    const long_text path = path_join(directory, name);
    const char *suffix = path_find_suffix(path.text);

    return suffix != NULL && (suffix[0] != '\0' || path_type(path.text) == S_IFREG);
}

static bool has_directory(const char *directory, const char *name)
{
    return path_type(path_join(directory, name).text) == S_IFDIR;
}

/* `cp -r backup/pg_xact data/pg_xact` leaves one pg_xact in another. The outer one is the log. */
static bool is_log_itself(const char *directory)
{
    struct stat own;
    struct stat named;

    return has_file(directory, SLRU_CONTROL_NAME) ||
           (stat(directory, &own) == 0 &&
            stat(path_join(directory, "../pg_xact").text, &named) == 0 && same_file(&own, &named));
}

static bool descend(location *place, const char *name)
{
    const size_t used = strlen(place->directory);

    if (used + strlen(name) + 2 > sizeof place->directory)
        return report_failure("%s: %s", place->directory, strerror(ENAMETOOLONG));
    snprintf(place->directory + used, sizeof place->directory - used, "/%s", name);
    return true;
}

static bool split(location *place, const char *path)
{
    const mode_t type = path_type(path);

    if (type == 0)
        return report_failure("cannot read %s: %s", path, strerror(errno));
    if (type != S_IFDIR && type != S_IFREG)
        return report_failure("%s is neither a directory nor a regular file", path);

    size_t length = strlen(path);
    if (type == S_IFREG) {
        snprintf(place->lone_name, sizeof place->lone_name, "%s", path_last_name(path));
        length -= strlen(path_last_name(path));
    }
    while (length > 1 && path[length - 1] == '/')
        length--;
    snprintf(place->directory, sizeof place->directory, "%.*s", length > 0 ? (int)length : 1,
             length > 0 ? path : ".");
    return true;
}

/* A tar archive may have its contents under var/lib/postgresql/data, or any path without a fork. */
static bool skip_lone_directories(location *place)
{
    bool fits = true;

    for (bool is_lone = path_is_mounted(place->directory); is_lone && fits;) {
        const name_list inner = path_names(place->directory, "*");

        is_lone = inner.count == 1 && has_directory(place->directory, inner.names[0]);
        fits = !is_lone || descend(place, inner.names[0]);
        name_list_free(&inner);
    }
    return fits;
}

static bool is_cluster(const char *directory)
{
    return has_file(directory, "global/pg_control") ||
           (has_file(directory, "PG_VERSION") && has_directory(directory, "global"));
}

/* Steps from a data directory or from pg_multixact down to where the segments are. */
static bool enter(location *place)
{
    const char *inner = kind_facts_of(place->kind)->directory;
    const bool old = has_directory(place->directory, OLD_XACT_DIRECTORY);
    const bool modern = has_directory(place->directory, kind_facts_of(KIND_XACT)->directory);

    if (is_log_itself(place->directory))
        return true;
    if (has_directory(place->directory, "offsets")) {
        place->kind = place->kind == KIND_XACT ? KIND_MULTIXACT : place->kind;
        return descend(place, place->kind == KIND_MEMBERS ? "members" : "offsets");
    }
    if (inner == NULL || !(old || modern || is_cluster(place->directory)))
        return true;
    return descend(place, place->kind == KIND_XACT && old && !modern ? OLD_XACT_DIRECTORY : inner);
}

/* Finds the directory or the file that PATH stands for. */
static bool reach(location *place, const char *path)
{
    if (!backup_mount_along(path) || !split(place, path))
        return false;
    if (place->lone_name[0] == '\0' && !is_cluster(place->directory) &&
        !is_log_itself(place->directory) &&
        !(backup_enter(place->directory) && skip_lone_directories(place)))
        return false;
    place->in_archive = path_is_mounted(place->directory);
    return true;
}

bool location_find_cluster(char directory[PATH_MAX], const char *path)
{
    location place = {.kind = KIND_XACT};

    if (!reach(&place, path))
        return false;

    const bool found = place.lone_name[0] == '\0' && !is_log_itself(place.directory) &&
                       is_cluster(place.directory);
    snprintf(directory, PATH_MAX, "%s", found ? place.directory : "");
    return true;
}

/* A plain word, unlike pg_subtrans, may begin any name: members.old counts, membership does not. */
static bool is_named_after(const char *name, const char *model)
{
    return begins_with(name, model) &&
           (begins_with(model, "pg_") || strcspn(name, ".") == strlen(model));
}

/* A copy such as pg_subtrans.old still tells its kind, but pg_control does not describe it. */
static bool recognise_as(location *place, const char *path, const char *inner, log_kind kind)
{
    const size_t length = strlen(path);

    if (!is_named_after(path_last_name(path), path_last_name(inner)) &&
        !is_named_after(path_last_name(path), kind_facts_of(kind)->name))
        return false;
    place->kind = kind;
    if (length >= strlen(inner)) {
        const size_t outer = length - strlen(inner);

        if (strcmp(path + outer, inner) == 0 && (outer == 0 || path[outer - 1] == '/'))
            snprintf(place->cluster, sizeof place->cluster, "%.*s.", (int)outer, path);
    }
    return true;
}

static bool recognise(location *place, const char *path)
{
    for (size_t kind = 0; kind < KIND_COUNT; kind++) {
        const char *inner = kind_facts_of((log_kind)kind)->directory;

        if (inner != NULL && recognise_as(place, path, inner, (log_kind)kind))
            return true;
    }
    return recognise_as(place, path, OLD_XACT_DIRECTORY, KIND_XACT);
}

bool location_find(location *place, const char *path, const char *kind_name)
{
    char resolved[PATH_MAX];

    *place = (location){.kind = KIND_XACT};
    if (kind_name != NULL && !kind_parse(kind_name, &place->kind))
        return false;

    const log_kind asked = place->kind;
    if (!reach(place, path) || (place->lone_name[0] == '\0' && !enter(place)))
        return false;
    memcpy(resolved, place->directory, sizeof resolved);
    if (place->in_archive ? path_type(resolved) == 0 : realpath(place->directory, resolved) == NULL)
        return report_failure(
            "cannot read %s: %s%s", place->directory, strerror(errno),
            errno == ENOENT && !place->in_archive
                ? "; to repair that log, first make its directory, as the server's user"
                : "");

    /* The path as given comes first, since pg_xact may be a link to a directory of any name. */
    recognise(place, place->directory);
    if (place->cluster[0] == '\0')
        recognise(place, resolved);
    if (kind_name != NULL && place->kind != asked) {
        place->kind = asked;
        place->cluster[0] = '\0';
    }
    if (kind_name == NULL && (begins_with(path_last_name(resolved), "pg_serial") ||
                              begins_with(path_last_name(resolved), "pg_notify")))
        return report_failure("%s: pg_serial and pg_notify cannot be read", path);
    return true;
}
