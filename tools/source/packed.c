/* Expanding compressed files. */
#include "source/packed.h"

#include <archive.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#include "cli/report.h"

#define BLOCK_BYTES 65536u

static bool fail(packed_stream *stream, const char *message)
{
    stream->problem = text_format("%s", message != NULL ? message : "it is cut short or corrupt");
    return false;
}

static bool open_gzip(packed_stream *stream, int file)
{
    const int own = fcntl(file, F_DUPFD_CLOEXEC, 0);

    stream->is_compressed = true;
    if (own < 0)
        return fail(stream, strerror(errno));
    stream->gzip = allocated(gzdopen(own, "rb"));
    gzbuffer(stream->gzip, BLOCK_BYTES);
    return true;
}

static bool open_other(packed_stream *stream, int file)
{
    struct archive *reader = allocated(archive_read_new());
    struct archive_entry *entry;

    archive_read_support_filter_zstd(reader);
    archive_read_support_filter_lz4(reader);
    archive_read_support_filter_xz(reader);
    archive_read_support_filter_bzip2(reader);
    archive_read_support_format_raw(reader);
    archive_read_support_format_empty(reader);

    const int header = archive_read_open_fd(reader, file, BLOCK_BYTES) == ARCHIVE_OK
                           ? archive_read_next_header(reader, &entry)
                           : ARCHIVE_FATAL;

    stream->is_compressed = header == ARCHIVE_FATAL || archive_filter_count(reader) > 1;
    if (header == ARCHIVE_OK) {
        stream->other = reader;
        return true;
    }

    const bool is_empty = header == ARCHIVE_EOF || fail(stream, archive_error_string(reader));
    archive_read_free(reader);
    return is_empty;
}

bool packed_open(packed_stream *stream, int file)
{
    static const uint8_t gzip_magic[] = {0x1F, 0x8B, Z_DEFLATED};
    uint8_t start[sizeof gzip_magic] = {0};

    *stream = (packed_stream){0};
    if (pread(file, start, sizeof start, 0) < 0 || lseek(file, 0, SEEK_SET) != 0)
        return fail(stream, strerror(errno));
    return memcmp(start, gzip_magic, sizeof start) == 0 ? open_gzip(stream, file)
                                                        : open_other(stream, file);
}

void packed_close(packed_stream *stream)
{
    if (stream->gzip != NULL)
        gzclose(stream->gzip);
    if (stream->other != NULL)
        archive_read_free(stream->other);
}

/* Of a stream that is cut short, zlib returns what there is, and tells only when it is asked. */
static int64_t read_gzip(packed_stream *stream, void *data, size_t bytes)
{
    const int result = gzread(stream->gzip, data, bytes < INT_MAX ? (unsigned)bytes : INT_MAX);
    int code;

    gzerror(stream->gzip, &code);
    if (code == Z_OK)
        return result;
    if (code == Z_ERRNO)
        fail(stream, strerror(errno));
    else
        fail(stream, code == Z_BUF_ERROR ? "it is cut short" : "it fails gzip's checks");
    return -1;
}

int64_t packed_read(packed_stream *stream, void *data, size_t bytes)
{
    if (stream->gzip != NULL)
        return read_gzip(stream, data, bytes);

    const int64_t result =
        stream->other != NULL ? archive_read_data(stream->other, data, bytes) : 0;
    if (result >= 0)
        return result;
    fail(stream, archive_error_string(stream->other));
    return -1;
}

static int load_stream(packed_stream *stream, size_t limit, file_bytes *loaded)
{
    size_t capacity = 0;

    while (loaded->bytes <= limit) {
        if (loaded->bytes == capacity) {
            capacity = 2 * capacity + BLOCK_BYTES < limit ? 2 * capacity + BLOCK_BYTES : limit + 1;
            loaded->data = allocated(realloc(loaded->data, capacity));
        }

        const int64_t bytes =
            packed_read(stream, loaded->data + loaded->bytes, capacity - loaded->bytes);
        if (bytes < 0)
            return -EBADMSG;
        if (bytes == 0) {
            loaded->data[loaded->bytes] = 0;
            return 0;
        }
        loaded->bytes += (size_t)bytes;
    }
    stream->problem = text_format("it holds more than the limit of %s", text_bytes(limit).text);
    return -EFBIG;
}

int packed_load(int file, size_t limit, file_bytes *loaded)
{
    packed_stream stream;

    *loaded = (file_bytes){0};

    const int result = packed_open(&stream, file) ? load_stream(&stream, limit, loaded) : -EBADMSG;
    if (result < 0) {
        free(loaded->data);
        *loaded = (file_bytes){.problem = stream.problem};
    }
    loaded->was_compressed = stream.is_compressed;
    packed_close(&stream);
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
