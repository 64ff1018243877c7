/* Listing WAL files. */
#include "cluster/wal_files.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "cli/array.h"
#include "cli/text.h"

/* pgBackRest keeps a segment as STANZA/15-1/0000000100000000/NAME-CHECKSUM.gz. */
#define ARCHIVE_DEPTH_MAX 4u

const char *wal_directory_name(const cluster_control *cluster)
{
    return cluster->major < 1000 ? "pg_xlog" : "pg_wal";
}

static uint64_t segments_per_high_word(const wal_files *files)
{
    return (UINT64_C(1) << 32) / files->segment_bytes;
}

void wal_segment_name(const wal_files *files, uint32_t timeline, uint64_t segment,
                      char name[SLRU_NAME_BYTES])
{
    snprintf(name, SLRU_NAME_BYTES, "%08" PRIX32 "%08" PRIX32 "%08" PRIX32, timeline,
             (uint32_t)(segment / segments_per_high_word(files)),
             (uint32_t)(segment % segments_per_high_word(files)));
}

static uint32_t hex_word(const char *digits)
{
    return (uint32_t)strtoul(text_format("%.8s", digits).text, NULL, 16);
}

/* Any suffix is allowed, since archiving tools add their own; the file's header has the last word.
 */
static bool parse_name(const wal_files *files, const char *name, wal_file *file)
{
    const size_t digits = strspn(name, "0123456789ABCDEF");
    const char *suffix = name + digits;

    file->timeline = hex_word(name);
    file->segment = WAL_HISTORY;
    if (strstr(suffix, ".backup") != NULL || strstr(suffix, ".done") != NULL ||
        strstr(suffix, ".ready") != NULL)
        return false;
    if (digits != 24)
        return digits == 8 && strncmp(suffix, ".history", strlen(".history")) == 0;
    file->segment = hex_word(name + 8) * segments_per_high_word(files) + hex_word(name + 16);
    file->partial = strstr(suffix, ".partial") != NULL;
    return hex_word(name + 16) < segments_per_high_word(files);
}

static bool list_directory(wal_files *files, const char *path, bool archived, unsigned depth)
{
    DIR *directory = opendir(path);
    bool going = true;

    /* Only root may read the lost+found of a file system that was made for the archive. */
    if (directory == NULL)
        return (depth > 0 && strstr(path, "/lost+found") != NULL) ||
               report_failure("cannot read %s: %s", path, strerror(errno));
    for (const struct dirent *entry; going && (entry = readdir(directory)) != NULL;) {
        wal_file file = {.order = (uint32_t)files->count, .archived = archived};
        const long_text joined = path_join(path, entry->d_name);
        const char *inner = joined.text;
        struct stat status;

        if (entry->d_name[0] == '.' || stat(inner, &status) != 0)
            continue;
        if (S_ISDIR(status.st_mode) && archived && depth < ARCHIVE_DEPTH_MAX)
            going = list_directory(files, inner, archived, depth + 1);
        if (S_ISREG(status.st_mode) && parse_name(files, entry->d_name, &file)) {
            file.path = allocated(strdup(inner));
            ARRAY_APPEND(files->items, files->count, file);
        }
    }
    closedir(directory);
    return going;
}

static int compare_files(const void *left, const void *right)
{
    const wal_file *one = left;
    const wal_file *other = right;

    if (one->segment != other->segment)
        return one->segment < other->segment ? -1 : 1;
    if (one->timeline != other->timeline)
        return one->timeline > other->timeline ? -1 : 1;
    if (one->partial != other->partial)
        return one->partial ? 1 : -1;
    return (one->order > other->order) - (one->order < other->order);
}

bool wal_files_find(wal_files *files, const source *log, const char *const *archives, size_t count)
{
    const long_text own = path_join(log->place.cluster, wal_directory_name(&log->cluster));
    char path[PATH_MAX];

    *files = (wal_files){.segment_bytes = log->cluster.wal_segment_bytes};
    if (files->segment_bytes < UINT32_C(1) << 20 || files->segment_bytes > UINT32_C(1) << 30)
        return report_failure("pg_control gives an impossible size for WAL segments");
    if (realpath(own.text, path) != NULL && !list_directory(files, path, false, 0))
        return false;
    for (size_t i = 0; i < count; i++) {
        const size_t before = files->count;

        if (realpath(archives[i], path) == NULL)
            return report_failure("--wal: cannot read %s: %s", archives[i], strerror(errno));
        if (!list_directory(files, path, true, 0))
            return false;
        if (files->count == before)
            return report_failure("--wal: no file in %s is named as WAL is", archives[i]);
    }
    if (files->count > 0)
        qsort(files->items, files->count, sizeof *files->items, compare_files);
    return true;
}

void wal_files_free(wal_files *files)
{
    for (size_t i = 0; i < files->count; i++)
        free(files->items[i].path);
    free(files->items);
}
