/* A backup's files in memory, and reading a tar archive into them. */
#include "source/tree.h"

#include <archive.h>
#include <archive_entry.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/report.h"
#include "source/backup.h"

#define BLOCK_BYTES 65536u
#define NODE_BYTES 512u /* what an empty directory takes, at most */

/* Removes ".", ".." and spare slashes from a name. The top is "". */
static long_text normalise(const char *given)
{
    long_text result = path_add(given, "");
    char *name = result.text;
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
    return result;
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

json_t *tree_find(const file_tree *tree, const char *name)
{
    long_text parts = normalise(name);
    json_t *node = tree->top;

    for (char *rest = parts.text; rest != NULL && *rest != '\0';)
        node = json_object_get(node, strsep(&rest, "/"));
    return node;
}

/* The directory of that name in `parent`, made in place of anything else. */
static json_t *enter(file_tree *tree, json_t *parent, const char *name)
{
    if (!json_is_object(json_object_get(parent, name))) {
        json_object_set_new_nocheck(parent, name, allocated(json_object()));
        tree->kept_bytes += NODE_BYTES + strlen(name);
    }
    return allocated(json_object_get(parent, name));
}

void tree_add(file_tree *tree, const char *name, json_t *node)
{
    long_text parts = normalise(name);
    char *rest = parts.text;
    const char *part = strsep(&rest, "/");

    if (tree->top == NULL)
        tree->top = allocated(json_object());

    json_t *parent = tree->top;
    for (; rest != NULL; part = strsep(&rest, "/"))
        parent = enter(tree, parent, part);
    if (part[0] != '\0' && json_is_object(node))
        enter(tree, parent, part);
    else if (part[0] != '\0')
        json_object_set_nocheck(parent, part, allocated(node));
    tree->kept_bytes += NODE_BYTES + strlen(part);
    json_decref(node);
}

/* ---- Tar archives -------------------------------------------------------------------------- */

typedef struct tar_reader {
    file_tree *tree;
    const char *directory;
    const char *path;
    int file;
    packed_stream stream;
    struct archive *archive;
    uint8_t block[BLOCK_BYTES];
} tar_reader;

static bool refuse(const tar_reader *reader)
{
    const char *problem = reader->stream.problem.text;

    if (problem[0] == '\0')
        problem = archive_error_string(reader->archive);
    return report_failure("cannot read the archive %s: %s", reader->path,
                          problem != NULL ? problem : "it is cut short or corrupt");
}

/* Returns NULL after reporting a failure. */
static json_t *read_file(tar_reader *reader, const char *name, int64_t bytes)
{
    const bool is_manifest = strstr(name, MANIFEST_OF_BASE_BACKUP) != NULL;

    if ((uint64_t)bytes > (is_manifest ? MANIFEST_BYTES_MAX : TREE_FILE_BYTES_MAX))
        return json_true();

    char *data = allocated(malloc((size_t)bytes + 1));
    const bool whole =
        archive_read_data(reader->archive, data, (size_t)bytes) == bytes || refuse(reader);
    json_t *node = whole ? allocated(json_stringn_nocheck(data, (size_t)bytes)) : NULL;

    reader->tree->kept_bytes += (uint64_t)bytes;
    free(data);
    return node;
}

static bool keep(tar_reader *reader, struct archive_entry *entry)
{
    const char *own_name = archive_entry_pathname(entry);
    const char *link = archive_entry_hardlink(entry);
    const mode_t type = link != NULL ? S_IFREG : archive_entry_filetype(entry);

    if (own_name == NULL || strlen(own_name) >= PATH_MAX)
        return true;

    const long_text name = normalise(path_join(reader->directory, own_name).text);
    json_t *node = json_null();

    if (type == S_IFREG && tree_is_bulk(name.text))
        return true;
    if (link != NULL) {
        json_t *earlier = tree_find(reader->tree, path_join(reader->directory, link).text);

        if (earlier != NULL && !json_is_object(earlier))
            node = json_incref(earlier);
    } else if (type == S_IFREG) {
        node = read_file(reader, name.text, archive_entry_size(entry));
    } else if (type == S_IFDIR) {
        node = allocated(json_object());
    }
    if (node != NULL)
        tree_add(reader->tree, name.text, node);
    return node != NULL;
}

static la_ssize_t read_block(struct archive *archive, void *state, const void **block)
{
    tar_reader *reader = state;

    (void)archive;
    *block = reader->block;
    progress_update((uint64_t)lseek(reader->file, 0, SEEK_CUR));
    return (la_ssize_t)packed_read(&reader->stream, reader->block, sizeof reader->block);
}

/* The compressor's checksum comes after the archive's end marker and padding. */
static bool read_to_end(tar_reader *reader)
{
    int64_t bytes = reader->stream.is_compressed;

    while (bytes > 0)
        bytes = packed_read(&reader->stream, reader->block, sizeof reader->block);
    return (bytes == 0 && reader->stream.problem.text[0] == '\0') || refuse(reader);
}

static bool is_sound(int header)
{
    return header == ARCHIVE_OK || header == ARCHIVE_WARN;
}

static bool read_members(tar_reader *reader, struct archive_entry *entry)
{
    int header = ARCHIVE_OK;

    for (; is_sound(header); header = archive_read_next_header(reader->archive, &entry)) {
        if (!keep(reader, entry))
            return false;
        if (reader->tree->kept_bytes > TREE_KEPT_BYTES_MAX)
            return report_failure("%s expands to more than %s, apart from tables and WAL: unpack "
                                  "it, and name the directory",
                                  reader->path, text_bytes(TREE_KEPT_BYTES_MAX).text);
        progress_update((uint64_t)lseek(reader->file, 0, SEEK_CUR));
    }
    return header == ARCHIVE_EOF ? read_to_end(reader) : refuse(reader);
}

/* A plain archive is given to libarchive as a file, so that it can seek past the tables. */
static bool open_archive(tar_reader *reader)
{
    archive_read_support_format_tar(reader->archive);
    if (!packed_open(&reader->stream, reader->file))
        return false;
    if (reader->stream.is_compressed)
        return archive_read_open(reader->archive, reader, NULL, read_block, NULL) == ARCHIVE_OK;
    return lseek(reader->file, 0, SEEK_SET) == 0 &&
           archive_read_open_fd(reader->archive, reader->file, BLOCK_BYTES) == ARCHIVE_OK;
}

static tar_result read_archive(tar_reader *reader)
{
    struct archive_entry *first;

    if (open_archive(reader) && is_sound(archive_read_next_header(reader->archive, &first)))
        return read_members(reader, first) ? TAR_ADDED : TAR_FAILED;

    /* Damage can hide even the first header, and then only the name says what the file was. */
    if (reader->stream.is_compressed && strstr(path_last_name(reader->path), ".tar") != NULL)
        return read_to_end(reader) ? TAR_OTHER_FILE : TAR_FAILED;
    return TAR_OTHER_FILE;
}

tar_result tree_add_tar(file_tree *tree, const char *directory, int file, const char *path)
{
    tar_reader reader = {tree, directory, path, file, .archive = allocated(archive_read_new())};
    struct stat status;

    progress_begin("reading the archive", fstat(file, &status) == 0 ? (uint64_t)status.st_size : 0);

    const tar_result result = read_archive(&reader);
    progress_end();
    archive_read_free(reader.archive);
    packed_close(&reader.stream);
    return result;
}
