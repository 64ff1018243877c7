/* Reading a tar archive into a tree. */
#include <archive.h>
#include <archive_entry.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/progress.h"
#include "cli/report.h"
#include "source/manifest.h"
#include "source/path.h"

#define BLOCK_BYTES 65536u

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

static bool keep_data(tar_reader *reader, tree_member *member, int64_t bytes)
{
    const bool is_manifest = strstr(member->name, MANIFEST_OF_BASE_BACKUP) != NULL;

    if ((uint64_t)bytes > (is_manifest ? MANIFEST_BYTES_MAX : TREE_FILE_BYTES_MAX))
        return true;
    member->bytes = (size_t)bytes;
    member->data = allocated(malloc(member->bytes + 1));
    reader->tree->kept_bytes += member->bytes;
    return archive_read_data(reader->archive, member->data, member->bytes) == bytes ||
           refuse(reader);
}

static long_text name_in_tree(const tar_reader *reader, const char *name)
{
    long_text joined = path_join(reader->directory, name);

    tree_normalise(joined.text);
    return joined;
}

static bool keep(tar_reader *reader, struct archive_entry *entry)
{
    const char *own_name = archive_entry_pathname(entry);
    const char *link = archive_entry_hardlink(entry);
    const mode_t type = link != NULL ? S_IFREG : archive_entry_filetype(entry);

    if (own_name == NULL || strlen(own_name) >= PATH_MAX)
        return true;

    const long_text name = name_in_tree(reader, own_name);
    if (type == S_IFREG && tree_is_bulk(name.text))
        return true;

    tree_member *member =
        tree_add(reader->tree, name.text, type == S_IFREG || type == S_IFDIR ? type : S_IFLNK);
    reader->tree->kept_bytes += sizeof *member + strlen(name.text);
    if (link == NULL)
        return type != S_IFREG || keep_data(reader, member, archive_entry_size(entry));
    member->same_as = allocated(strdup(name_in_tree(reader, link).text));
    reader->tree->kept_bytes += strlen(member->same_as);
    return true;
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
