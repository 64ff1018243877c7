/* Reading a tar archive, and finding its members by name. */
#include "source/tar.h"

#include <archive_entry.h>
#include <errno.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/progress.h"
#include "cli/report.h"

#define BLOCK_BYTES 65536u

void tar_normalise(char *name)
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

/* Tables and WAL are nearly all of a base backup. The timelines' history files are kept. */
static bool is_bulk(const char *name)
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

static mode_t type_of(struct archive_entry *entry)
{
    if (archive_entry_filetype(entry) == AE_IFDIR)
        return S_IFDIR;
    return archive_entry_filetype(entry) == AE_IFREG && archive_entry_hardlink(entry) == NULL
               ? S_IFREG
               : S_IFLNK;
}

/* Returns the bytes of memory that the member takes, or -EBADMSG. */
static int64_t keep(tar_archive *archive, struct archive *reader, struct archive_entry *entry)
{
    const char *name = archive_entry_pathname(entry);
    file_bytes loaded = {0};

    if (name == NULL || strlen(name) >= PATH_MAX)
        return 0;

    tar_member member = {allocated(strdup(name)), type_of(entry), .position = archive->count};
    tar_normalise(member.name);
    if (member.type == S_IFREG && is_bulk(member.name)) {
        free(member.name);
        return 0;
    }

    const int result =
        member.type == S_IFREG ? packed_load_entry(reader, TAR_MEMBER_BYTES_MAX, &loaded) : 0;
    member.data = loaded.data;
    member.bytes = loaded.bytes;
    if ((archive->count & (archive->count - 1)) == 0)
        archive->members =
            allocated(realloc(archive->members, (2 * archive->count + 1) * sizeof member));
    archive->members[archive->count++] = member;
    return result == -EBADMSG ? result : (int64_t)(member.bytes + strlen(name) + sizeof member);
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
    const tar_member *one = left;
    const tar_member *other = right;
    const int order = compare_names(one->name, other->name);

    return order != 0 ? order
                      : (one->position < other->position) - (one->position > other->position);
}

static bool read_members(tar_archive *archive, struct archive *reader, const char *path)
{
    struct archive_entry *entry;
    uint64_t kept = 0;

    for (bool first = true;; first = false) {
        const int header = archive_read_next_header(reader, &entry);
        const bool sound = header == ARCHIVE_OK || header == ARCHIVE_WARN;

        if (header == ARCHIVE_EOF || (first && !sound))
            return true;

        const int64_t bytes = sound ? keep(archive, reader, entry) : -EBADMSG;
        if (bytes < 0)
            return report_failure("cannot read the archive %s: %s", path,
                                  packed_problem(reader).text);
        kept += (uint64_t)bytes;
        if (kept > TAR_KEPT_BYTES_MAX)
            return report_failure("%s expands to more than %s, apart from tables and WAL: unpack "
                                  "it, and name the directory",
                                  path, text_bytes(TAR_KEPT_BYTES_MAX).text);
        progress_update((uint64_t)archive_filter_bytes(reader, -1));
    }
}

bool tar_load(tar_archive *archive, int file, const char *path)
{
    struct archive *reader = packed_reader();
    struct stat status;

    *archive = (tar_archive){0};
    archive_read_support_format_tar(reader);
    progress_begin("reading the archive", fstat(file, &status) == 0 ? (uint64_t)status.st_size : 0);

    const bool loaded = archive_read_open_fd(reader, file, BLOCK_BYTES) != ARCHIVE_OK ||
                        read_members(archive, reader, path);
    progress_end();
    archive_read_free(reader);
    if (!loaded)
        tar_free(archive);
    else if (archive->count > 0)
        qsort(archive->members, archive->count, sizeof *archive->members, compare_members);
    return loaded;
}

void tar_free(tar_archive *archive)
{
    for (size_t i = 0; i < archive->count; i++) {
        free(archive->members[i].name);
        free(archive->members[i].data);
    }
    free(archive->members);
    *archive = (tar_archive){0};
}

static size_t first_not_before(const tar_archive *archive, const char *name)
{
    size_t low = 0;

    for (size_t high = archive->count; low < high;) {
        const size_t middle = low + (high - low) / 2;

        if (compare_names(archive->members[middle].name, name) < 0)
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

const tar_member *tar_find(const tar_archive *archive, const char *name)
{
    static const tar_member implied = {.type = S_IFDIR};
    const size_t index = first_not_before(archive, name);
    const char *rest = index < archive->count ? below(archive->members[index].name, name) : NULL;

    if (rest == NULL)
        return NULL;
    return *rest == '\0' ? &archive->members[index] : &implied;
}

void tar_list(const tar_archive *archive, const char *directory,
              void (*visit)(void *state, const char *name), void *state)
{
    char previous[PATH_MAX] = "";

    for (size_t i = first_not_before(archive, directory); i < archive->count; i++) {
        const char *rest = below(archive->members[i].name, directory);

        if (rest == NULL)
            break;
        if (*rest != '\0' && (previous[0] == '\0' || below(rest, previous) == NULL)) {
            snprintf(previous, sizeof previous, "%.*s", (int)strcspn(rest, "/"), rest);
            visit(state, previous);
        }
    }
}
