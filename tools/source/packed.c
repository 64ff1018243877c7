/* Expanding compressed files into memory. */
#include "source/packed.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "cli/report.h"
#include "os/base.h"

#define BLOCK_BYTES 65536u

struct archive *packed_reader(void)
{
    struct archive *reader = allocated(archive_read_new());

    archive_read_support_filter_gzip(reader);
    archive_read_support_filter_zstd(reader);
    archive_read_support_filter_lz4(reader);
    archive_read_support_filter_xz(reader);
    archive_read_support_filter_bzip2(reader);
    return reader;
}

short_text packed_problem(struct archive *reader)
{
    const char *message = archive_error_string(reader);

    return text_format("%s", message != NULL ? message : "it is cut short or corrupt");
}

int packed_load_entry(struct archive *reader, size_t limit, file_bytes *loaded)
{
    size_t capacity = 0;
    la_ssize_t bytes = 0;

    *loaded = (file_bytes){0};
    do {
        if (loaded->bytes == capacity) {
            capacity = (size_t)slru_min(2 * (uint64_t)capacity + BLOCK_BYTES, limit + 1);
            loaded->data = allocated(realloc(loaded->data, capacity));
        }
        bytes = archive_read_data(reader, loaded->data + loaded->bytes, capacity - loaded->bytes);
        loaded->bytes += bytes > 0 ? (size_t)bytes : 0;
    } while (bytes > 0 && loaded->bytes <= limit);
    if (bytes == 0) {
        loaded->data = allocated(realloc(loaded->data, loaded->bytes + 1));
        loaded->data[loaded->bytes] = 0;
        return 0;
    }
    free(loaded->data);
    *loaded = (file_bytes){.problem = bytes < 0 ? packed_problem(reader)
                                                : text_format("it holds more than the limit of %s",
                                                              text_bytes(limit).text)};
    return bytes < 0 ? -EBADMSG : -EFBIG;
}

int packed_load(int file, size_t limit, file_bytes *loaded)
{
    struct archive *reader = packed_reader();
    struct archive_entry *entry;
    int result = -EBADMSG;

    archive_read_support_format_raw(reader);
    archive_read_support_format_empty(reader);

    const int header = archive_read_open_fd(reader, file, BLOCK_BYTES) == ARCHIVE_OK
                           ? archive_read_next_header(reader, &entry)
                           : ARCHIVE_FATAL;
    if (header == ARCHIVE_OK) {
        result = packed_load_entry(reader, limit, loaded);
    } else if (header == ARCHIVE_EOF) {
        *loaded = (file_bytes){.data = allocated(calloc(1, 1))};
        result = 0;
    } else {
        *loaded = (file_bytes){.problem = packed_problem(reader)};
    }
    loaded->was_compressed = header == ARCHIVE_FATAL || archive_filter_count(reader) > 1;
    archive_read_free(reader);
    return result;
}

const char *packed_suffix(size_t index)
{
    static const char *const suffixes[] = {".gz", ".zst", ".lz4", ".xz", ".bz2", ".zstd"};

    return index < sizeof suffixes / sizeof suffixes[0] ? suffixes[index] : NULL;
}

size_t packed_stem_length(const char *name)
{
    const char *dot = strrchr(name, '.');

    for (size_t i = 0; dot != NULL && packed_suffix(i) != NULL; i++) {
        if (strcmp(dot, packed_suffix(i)) == 0)
            return (size_t)(dot - name);
    }
    return strlen(name);
}
