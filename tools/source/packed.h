/*
 * Files compressed with gzip, zstd, lz4, xz or bzip2, which are told apart by their contents.
 *
 * A compressor puts its checksum after the data, so nothing that was read counts until the read
 * that returns 0. libarchive never compares gzip's checksum, so zlib reads that format.
 */
#ifndef TOOLS_SOURCE_PACKED_H
#define TOOLS_SOURCE_PACKED_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "cli/text.h"

#define PACKED_FORMATS "gzip, zstd, lz4, xz or bzip2"

typedef struct packed_stream {
    struct gzFile_s *gzip;
    struct archive *other; /* both are NULL for an empty file */
    bool is_compressed;
    short_text problem; /* why a call failed */
} packed_stream;

/*
 * Begins at the start of an open file, which need not be compressed. Close it even if this fails.
 */
bool packed_open(packed_stream *stream, int file);
void packed_close(packed_stream *stream);

/* Returns the number of bytes read, 0 at an end whose checksum holds, or -1. */
int64_t packed_read(packed_stream *stream, void *data, size_t bytes);

typedef struct file_bytes {
    uint8_t *data; /* the caller frees it; a zero byte follows the last */
    size_t bytes;
    bool was_compressed;
    short_text problem; /* why loading failed */
} file_bytes;

/*
 * Loads a whole open file. Returns 0, -EFBIG if it expands to more than `limit`, or -EBADMSG. After
 * a failure, `loaded` has a problem and no data.
 */
int packed_load(int file, size_t limit, file_bytes *loaded);

/* The suffix that compression number `index` gives a name, such as ".gz"; NULL past the last. */
const char *packed_suffix(size_t index);

/* The length of a name without such a suffix. */
size_t packed_stem_length(const char *name);

#endif
