/* Walking global, base and pg_tblspc. */
#include "cluster/relations.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "cli/report.h"
#include "cli/text.h"

#define DIGITS "0123456789"

typedef struct relation_walk {
    const source *log;
    bool (*visit)(void *state, const relation_file *file);
    void *state;
} relation_walk;

/* `path` is that of `directory`, from the data directory. */
typedef bool entry_step(const relation_walk *walk, int directory, const char *path,
                        const char *name);

static bool for_each_entry(const relation_walk *walk, const char *path, entry_step *step)
{
    const long_text whole = path_join(walk->log->place.cluster, path);
    DIR *directory = opendir(whole.text);
    bool going = true;

    if (directory == NULL)
        return report_failure("cannot read the tables in %s: %s", whole.text, strerror(errno));
    while (going) {
        errno = 0;

        const struct dirent *entry = readdir(directory);
        if (entry == NULL) {
            going = errno == 0 || report_failure("cannot list %s: %s", whole.text, strerror(errno));
            break;
        }
        going = step(walk, dirfd(directory), path, entry->d_name);
    }
    closedir(directory);
    return going;
}

static bool is_oid(const char *name, size_t length)
{
    return length > 0 && length <= 10 && strspn(name, DIGITS) == length;
}

/*
 * Only a number, perhaps with a segment's after a dot, names rows. That leaves out the other forks,
 * and temporary tables, which nothing freezes.
 */
static bool step_in_database(const relation_walk *walk, int directory, const char *path,
                             const char *name)
{
    const size_t length = strcspn(name, ".");
    const char *segment = name[length] == '.' ? name + length + 1 : "0";
    const short_text init_fork = text_format("%.*s_init", (int)length, name);
    struct stat status;

    if (!is_oid(name, length) || !is_oid(segment, strlen(segment)))
        return true;

    /* An unlogged table gets its hints before the commit is durable, and recovery empties it. */
    if (!walk->log->cluster.shut_down && faccessat(directory, init_fork.text, F_OK, 0) == 0)
        return true;
    if (fstatat(directory, name, &status, 0) != 0)
        return report_failure("cannot read %s/%s/%s: %s", walk->log->place.cluster, path, name,
                              strerror(errno));

    const short_text relation = text_format("%s/%.*s", path, (int)length, name);
    return !S_ISREG(status.st_mode) ||
           walk->visit(walk->state, &(relation_file){directory, name, relation.text,
                                                     (uint32_t)strtoul(segment, NULL, 10),
                                                     (uint64_t)status.st_size});
}

static bool step_among_databases(const relation_walk *walk, int directory, const char *path,
                                 const char *name)
{
    (void)directory;
    return !is_oid(name, strlen(name)) ||
           for_each_entry(walk, text_format("%s/%s", path, name).text, step_in_database);
}

/* Clusters of several versions may share a tablespace. Each has its own PG_15_202209061 there. */
static bool step_among_versions(const relation_walk *walk, int directory, const char *path,
                                const char *name)
{
    const char *catalog = strrchr(name, '_');

    (void)directory;
    if (strncmp(name, "PG_", 3) != 0 ||
        (walk->log->has_cluster &&
         strtoul(catalog + 1, NULL, 10) != walk->log->cluster.catalog_version))
        return true;
    return for_each_entry(walk, text_format("%s/%s", path, name).text, step_among_databases);
}

static bool step_among_tablespaces(const relation_walk *walk, int directory, const char *path,
                                   const char *name)
{
    (void)directory;
    return !is_oid(name, strlen(name)) ||
           for_each_entry(walk, text_format("%s/%s", path, name).text, step_among_versions);
}

static bool cluster_has(const source *log, const char *name)
{
    return path_type(path_join(log->place.cluster, name).text) != 0;
}

bool relations_walk(const source *log, bool (*visit)(void *state, const relation_file *file),
                    void *state)
{
    const relation_walk walk = {log, visit, state};

    return for_each_entry(&walk, "global", step_in_database) &&
           for_each_entry(&walk, "base", step_among_databases) &&
           (!cluster_has(log, "pg_tblspc") ||
            for_each_entry(&walk, "pg_tblspc", step_among_tablespaces));
}

bool relations_exist(const source *log)
{
    return !source_is_native(log) && log->place.cluster[0] != '\0' && cluster_has(log, "base");
}
