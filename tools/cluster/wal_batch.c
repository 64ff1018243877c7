/* Links to plain WAL segments, and expanded copies of compressed ones, in a temporary directory. */
#include "cluster/wal_batch.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "cli/report.h"

#define BATCH_BYTES (UINT64_C(256) << 20)
#define BATCH_SEGMENTS_MIN 2u

/* In the header of a segment's first page. */
enum {
    ADDRESS_AT = 8,
    SYSTEM_IDENTIFIER_AT = 24,
    HEADER_BYTES = 32
};

bool wal_batch_open(wal_batch *batch)
{
    const char *variable = getenv("TMPDIR");
    const char *parent = variable != NULL && variable[0] != '\0' ? variable : "/tmp";

    batch->timeline = batch->history->spans[batch->history->count - 1].timeline;
    snprintf(batch->directory, sizeof batch->directory, "%s/slru-repair-XXXXXX", parent);
    return mkdtemp(batch->directory) != NULL ||
           report_failure("cannot make a directory in %s: %s; name another place in TMPDIR", parent,
                          strerror(errno));
}

static long_text laid_out_path(const wal_batch *batch, uint64_t segment)
{
    char name[SLRU_NAME_BYTES];

    wal_segment_name(batch->files, batch->timeline, segment, name);
    return path_join(batch->directory, name);
}

static void clear(wal_batch *batch)
{
    for (; batch->count > 0; batch->count--)
        unlink(laid_out_path(batch, batch->first + batch->count - 1).text);
}

void wal_batch_close(wal_batch *batch)
{
    clear(batch);
    rmdir(batch->directory);
}

/*
 * The LSN up to which a file is this cluster's past, or 0. The first segment of a timeline begins
 * with a copy of its parent's, so it serves whole. The parent's own serves up to the fork.
 */
static uint64_t useful_end(const wal_batch *batch, const wal_file *file)
{
    const uint64_t start = file->segment * batch->files->segment_bytes;
    const uint64_t end = start + batch->files->segment_bytes;
    uint64_t span_start = 0;

    if (file->rejected || file->segment == WAL_HISTORY ||
        (file->archived && file->segment >= batch->archives_end))
        return 0;
    for (size_t i = 0; i < batch->history->count; i++) {
        const timeline_span *span = &batch->history->spans[i];

        if (span->timeline == file->timeline && span_start < end && span->end > start)
            return slru_min(end, span->end);
        span_start = span->end;
    }
    return 0;
}

/* The best file of the first segment from `segment` on that has one, or NULL. */
static wal_file *first_useful(const wal_batch *batch, uint64_t segment)
{
    const wal_files *files = batch->files;
    size_t low = 0;

    for (size_t high = files->count; low < high;) {
        const size_t middle = low + (high - low) / 2;

        if (files->items[middle].segment < segment)
            low = middle + 1;
        else
            high = middle;
    }
    while (low < files->count && useful_end(batch, &files->items[low]) == 0)
        low++;
    return low < files->count ? &files->items[low] : NULL;
}

uint64_t wal_batch_next(const wal_batch *batch, uint64_t segment)
{
    const wal_file *file = first_useful(batch, segment);

    return file != NULL ? file->segment : WAL_NONE;
}

bool wal_batch_replace(const wal_batch *batch, uint64_t segment)
{
    wal_file *file = first_useful(batch, segment);

    if (file == NULL || file->segment != segment)
        return false;

    const uint64_t end = useful_end(batch, file);
    file->rejected = true;

    const wal_file *other = first_useful(batch, segment);
    file->rejected = other != NULL && useful_end(batch, other) == end;
    return file->rejected;
}

/* A segment that the server has renamed for later use still has its old address. */
static bool header_fits(wal_batch *batch, const wal_file *file, const uint8_t *header)
{
    uint64_t address;
    uint64_t system_identifier;

    memcpy(&address, header + ADDRESS_AT, sizeof address);
    memcpy(&system_identifier, header + SYSTEM_IDENTIFIER_AT, sizeof system_identifier);
    if (address != file->segment * batch->files->segment_bytes)
        return false;
    batch->foreign += system_identifier != batch->system_identifier;
    return system_identifier == batch->system_identifier;
}

/* A file that was cut short is padded, so that pg_waldump stops at the cut as at the WAL's end. */
static bool write_expanded(const wal_batch *batch, const file_bytes *expanded, const char *path)
{
    FILE *stream = fopen(path, "wbxe");
    bool written = stream != NULL;

    if (stream != NULL) {
        written = fwrite(expanded->data, expanded->bytes, 1, stream) == 1 && fflush(stream) == 0 &&
                  ftruncate(fileno(stream), (off_t)batch->files->segment_bytes) == 0;
        written = fclose(stream) == 0 && written;
    }
    if (written)
        return true;
    report_failure("cannot write %s: %s; name another place in TMPDIR", path, strerror(errno));
    unlink(path);
    return false;
}

/* Marks the file as rejected if it is not the segment that its name says. Reports a failure. */
static bool lay_out(wal_batch *batch, wal_file *file)
{
    const long_text path = laid_out_path(batch, file->segment);
    const size_t segment_bytes = (size_t)batch->files->segment_bytes;
    const int stored = open(file->path, O_RDONLY | O_CLOEXEC);
    const uint64_t foreign = batch->foreign;
    uint8_t header[HEADER_BYTES];
    file_bytes expanded;

    if (stored < 0)
        return report_failure("cannot read %s: %s", file->path, strerror(errno));

    const bool ready = lseek(stored, 0, SEEK_END) == (off_t)segment_bytes &&
                       pread(stored, header, sizeof header, 0) == (ssize_t)sizeof header &&
                       header_fits(batch, file, header);
    close(stored);
    if (ready)
        return symlink(file->path, path.text) == 0 ||
               report_failure("cannot create %s: %s", path.text, strerror(errno));
    file->rejected = true;
    if (batch->foreign != foreign)
        return true;
    if (path_load(file->path, segment_bytes, &expanded) < 0) {
        report_warning("passing over %s: %s", file->path, expanded.problem.text);
        return true;
    }
    file->rejected = expanded.bytes < HEADER_BYTES || !header_fits(batch, file, expanded.data);

    const bool going = file->rejected || write_expanded(batch, &expanded, path.text);
    free(expanded.data);
    return going;
}

bool wal_batch_fill(wal_batch *batch, uint64_t first, uint64_t end)
{
    const uint64_t segment_bytes = batch->files->segment_bytes;
    const uint64_t capacity = slru_max(BATCH_BYTES / segment_bytes, BATCH_SEGMENTS_MIN);

    clear(batch);
    batch->first = first;
    batch->end = first * segment_bytes;
    batch->full = false;
    while (first + batch->count < end && batch->end % segment_bytes == 0) {
        wal_file *file = first_useful(batch, first + batch->count);

        if (file == NULL || file->segment != first + batch->count)
            break;
        batch->full = batch->count == capacity;
        if (batch->full)
            break;
        if (!lay_out(batch, file))
            return false;
        if (!file->rejected) {
            batch->end = useful_end(batch, file);
            batch->count++;
        }
    }
    return true;
}
