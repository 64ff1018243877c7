/*
 * Compressed files and tar archives. libFuzzer would not guess a tar header's checksum, so the
 * input is also taken for a list of names, of which an archive is made and read back.
 */
#include "fuzz/fuzz.h"
#include "source/path.h"

#include <archive.h>
#include <archive_entry.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    LIMIT_BYTES = 4096
};

/* Every node must be found by its name, and count towards the limit on memory. */
// NOLINTNEXTLINE(misc-no-recursion): a name is shorter than PATH_MAX
static uint64_t check_directory(const file_tree *archive, json_t *directory, const char *path)
{
    uint64_t nodes = 0;

    for (void *at = json_object_iter(directory); at != NULL;
         at = json_object_iter_next(directory, at)) {
        const char *name = json_object_iter_key(at);
        char *inner;

        require(asprintf(&inner, "%s/%s", path, name) >= 0);
        require(name[0] != '\0' && strchr(name, '/') == NULL);
        require(tree_find(archive, inner) == json_object_iter_value(at));
        nodes += 1 + check_directory(archive, json_object_iter_value(at), inner);
        free(inner);
    }
    return nodes;
}

static void read_as_archive(int file)
{
    file_tree archive = {0};

    (void)tree_add_tar(&archive, "", file, "input");
    require(check_directory(&archive, archive.top, "") * sizeof(json_t) <= archive.kept_bytes);
    json_decref(archive.top);
}

static void write_archive(int file, char *names)
{
    struct archive *writer = archive_write_new();
    char *rest = NULL;

    require(ftruncate(file, 0) == 0 && lseek(file, 0, SEEK_SET) == 0);
    archive_write_set_format_gnutar(writer);
    require(archive_write_open_fd(writer, file) == ARCHIVE_OK);
    for (char *name = strtok_r(names, ":", &rest); name; name = strtok_r(NULL, ":", &rest)) {
        struct archive_entry *entry = archive_entry_new();

        archive_entry_set_pathname(entry, name);
        archive_entry_set_filetype(entry, strlen(name) % 3 == 0 ? AE_IFDIR : AE_IFREG);
        if (strlen(name) % 3 == 1)
            archive_entry_set_hardlink(entry, name + 1);
        archive_entry_set_size(entry, 1);
        archive_write_header(writer, entry);
        archive_entry_free(entry);
    }
    archive_write_free(writer);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    const int file = memfd_create("input", MFD_CLOEXEC);
    char *names = strndup((const char *)data, bytes);
    file_bytes loaded;

    require(file >= 0 && names != NULL && pwrite(file, data, bytes, 0) == (ssize_t)bytes);
    if (packed_load(file, LIMIT_BYTES, &loaded) == 0) {
        require(loaded.bytes <= LIMIT_BYTES && loaded.data[loaded.bytes] == 0);
        require(loaded.was_compressed ||
                (loaded.bytes == bytes && memcmp(loaded.data, data, bytes) == 0));
    }
    free(loaded.data);
    read_as_archive(file);
    write_archive(file, names);
    read_as_archive(file);
    free(names);
    require(close(file) == 0);
    return 0;
}
