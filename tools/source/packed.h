/*
 * Files compressed with gzip, zstd, lz4, xz or bzip2. libarchive tells which from their contents.
 */
#ifndef TOOLS_SOURCE_PACKED_H
#define TOOLS_SOURCE_PACKED_H

#include <archive.h>
#include <stdbool.h>
#include <stdint.h>

#include "cli/text.h"

typedef struct file_bytes {
    uint8_t *data; /* the caller frees it; a zero byte follows the last */
    size_t bytes;
    bool was_compressed;
    short_text problem; /* why loading failed */
} file_bytes;

/* A reader that knows the five compressions, and no format yet. */
struct archive *packed_reader(void);

/* What libarchive says of the reader's last failure. */
short_text packed_problem(struct archive *reader);

/*
 * Loads the data of the reader's current entry. Returns 0, -EFBIG if it is longer than `limit`, or
 * -EBADMSG. After a failure, `loaded` has a problem and no data.
 */
int packed_load_entry(struct archive *reader, size_t limit, file_bytes *loaded);

/* The same for an open file, which is expanded if it is compressed. It is read from its offset. */
int packed_load(int file, size_t limit, file_bytes *loaded);

/* The suffix that compression number `index` gives a name, such as ".gz"; NULL past the last. */
const char *packed_suffix(size_t index);

/* The length of a name without such a suffix. */
size_t packed_stem_length(const char *name);

#endif
