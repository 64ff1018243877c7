/*
 * A source's files, shown to the library's functions through an I/O table, and what each is like.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/report.h"
#include "source/internal.h"
#include "store/listing.h"

typedef struct source_files {
    slru_directory directory;
    slru_listing listing; /* of which the source's own is a view */
    slru_file file;       /* the segment that was read last */
    uint64_t segment;
} source_files;

typedef struct visitor {
    const source *log;
    void (*visit)(void *state, const char *name);
    void *state;
} visitor;

/* ---- The I/O table ------------------------------------------------------------------------ */

static const char *real_name(const source *log, const char *name)
{
    return source_is_lone(log) && strcmp(name, log->lone_alias) == 0 ? log->place.lone_name : name;
}

/* The name under which the file that the library calls `name` is stored. */
static long_text stored_name(const source *log, const char *name)
{
    const char *real = real_name(log, name);
    const char *suffix =
        log->plain_only ? NULL : path_find_suffix(path_join(log->place.directory, real).text);
    long_text stored;

    snprintf(stored.text, sizeof stored.text, "%s%s", real, suffix != NULL ? suffix : "");
    return stored;
}

static int open_file(const source *log, const char *name)
{
    const long_text path = path_join(log->place.directory, real_name(log, name));
    const int file = log->plain_only ? path_open_stored(path.text) : path_open(path.text, NULL);

    if (file != -ENOENT || log->plain_only)
        return file;
    return path_open(path_join(log->place.directory, stored_name(log, name).text).text, NULL);
}

static int open_for_reading(void *context, int directory, const char *name, slru_io_mode mode)
{
    (void)directory;
    return mode == SLRU_IO_READ ? open_file(context, name) : -EROFS;
}

/* Of 0001, 0001.gz and 0001.xz, only the one that opening 0001 leads to is shown as 0001. */
static void visit_stem(void *state, const char *name)
{
    const visitor *outer = state;
    const short_text stem = text_format("%.*s", (int)packed_stem_length(name), name);
    const bool stands_for_stem =
        strcmp(stem.text, name) != 0 && strcmp(stored_name(outer->log, stem.text).text, name) == 0;

    outer->visit(outer->state, stands_for_stem ? stem.text : name);
}

static int list_files(void *context, int directory, void (*visit)(void *state, const char *name),
                      void *state)
{
    const source *log = context;
    visitor outer = {log, visit, state};

    (void)directory;
    if (!source_is_lone(log))
        return path_list(log->place.directory, visit_stem, &outer);
    visit(state, log->lone_alias);
    return 0;
}

bool directory_attach(source *log)
{
    log->files = allocated(malloc(sizeof *log->files));
    *log->files = (source_files){.directory.descriptor = -1, .file.number = -1};

    slru_directory *directory = source_directory(log);
    const char *path = log->place.directory;
    slru_io io = *slru_io_default();
    slru_error error;

    io.context = log;
    io.open = open_for_reading;
    io.list = list_files;
    if (!log->place.in_archive)
        return slru_directory_open(directory, path, &io, 0, &error) == 0 ||
               report_failure("%s", error.message);
    *directory = (slru_directory){.io = io, .descriptor = -1, .path = allocated(strdup(path))};
    snprintf(directory->label, sizeof directory->label, "%.*s", (int)sizeof directory->label - 1,
             path);
    return true;
}

void directory_detach(source *log)
{
    slru_file_finish(&log->files->file, 0, NULL);
    slru_listing_free(&log->files->listing);
    slru_directory_close(source_directory(log));
    free(log->files);
}

slru_directory *source_directory(const source *log)
{
    return &log->files->directory;
}

/* ---- Its names ---------------------------------------------------------------------------- */

bool directory_take_listing(source *log)
{
    slru_listing *listing = &log->files->listing;
    slru_error error;

    slru_listing_free(listing);

    const bool taken =
        slru_listing_take(listing, source_directory(log), &log->geometry, &error) == 0;
    if (!taken)
        *listing = (slru_listing){0};
    log->listing = (source_listing){listing->segments, listing->count, listing->has_temporary,
                                    listing->receipt_files > 0};
    return taken || report_failure("%s", error.message);
}

void directory_rebase(source *log, uint64_t base)
{
    slru_listing_rebase(&log->files->listing, &log->geometry, base);
}

bool directory_infer_range(source *log, slru_range *range)
{
    slru_error error;

    return slru_listing_infer_range(source_directory(log), &log->geometry, &log->files->listing,
                                    range, &error) == 0 ||
           report_failure("%s", error.message);
}

bool source_list(const source *log, void (*visit)(void *state, const char *name), void *state)
{
    slru_error error;

    return slru_directory_list(source_directory(log), visit, state, &error) == 0 ||
           report_failure("%s", error.message);
}

bool source_is_side_file(const char *name)
{
    return slru_is_side_file(name);
}

bool source_is_in(const source *log, const char *directory)
{
    struct stat own;
    struct stat other;

    return fstat(source_directory(log)->descriptor, &own) == 0 && stat(directory, &other) == 0 &&
           same_file(&own, &other);
}

/* ---- One segment -------------------------------------------------------------------------- */

int64_t directory_read_pages(source *log, uint64_t first, uint64_t pages)
{
    source_files *files = log->files;
    slru_error error;
    int64_t result = 0;

    if (files->file.number < 0 || files->segment != first / SLRU_SEGMENT_PAGES) {
        char name[SLRU_NAME_BYTES];

        slru_file_finish(&files->file, 0, NULL);
        files->segment = first / SLRU_SEGMENT_PAGES;
        slru_geometry_name(&log->geometry, files->segment, name);
        result = slru_file_open(&files->file, &files->directory, name, SLRU_IO_READ, &error);
    }
    if (result == 0)
        result = slru_file_read(&files->file, log->buffer.stored,
                                (size_t)pages * log->geometry.stored_page_bytes,
                                slru_geometry_offset(&log->geometry, first), &error);
    if (result == SLRU_ENOTFOUND)
        return -ENOENT;
    return result >= 0 ? result : -(error.system_errno != 0 ? error.system_errno : EIO);
}

long_text source_stored_name(const source *log, uint64_t segment)
{
    char name[SLRU_NAME_BYTES];

    slru_geometry_name(&log->geometry, segment, name);
    return stored_name(log, name);
}

int64_t source_segment_bytes(const source *log, uint64_t segment)
{
    char name[SLRU_NAME_BYTES];
    struct stat status;

    slru_geometry_name(&log->geometry, segment, name);

    /* The usual case needs no opening, and so no permission to read. */
    if (stat(path_join(log->place.directory, real_name(log, name)).text, &status) == 0 &&
        S_ISREG(status.st_mode) && path_is_plain_segment(real_name(log, name), status.st_size))
        return status.st_size;

    const int file = open_file(log, name);
    if (file < 0)
        return -1;

    const bool regular = fstat(file, &status) == 0 && S_ISREG(status.st_mode);
    close(file);
    return regular ? status.st_size : -1;
}

bool source_is_compressed(const source *log, uint64_t segment)
{
    const long_text path = path_join(log->place.directory, source_stored_name(log, segment).text);
    bool expanded;
    const int file = path_open(path.text, &expanded);

    if (file >= 0)
        close(file);
    return expanded;
}

bool source_is_oversized(const source *log, uint64_t segment)
{
    return source_segment_bytes(log, segment) >
           (int64_t)SLRU_SEGMENT_PAGES * log->geometry.stored_page_bytes;
}
