/* Listing WAL files, and choosing among them. */
#include "cluster/wal_files.h"

#include <errno.h>
#include <string.h>

#include "cli/array.h"
#include "cluster/words.h"

/* pgBackRest keeps a segment as STANZA/15-1/0000000100000000/NAME-CHECKSUM.gz. */
#define ARCHIVE_DEPTH_MAX 4u

/* In the header of a segment's first page. */
enum {
    MAGIC_FAMILY = 0xD, /* the other three digits count versions */
    ADDRESS_AT = 8,
    SYSTEM_IDENTIFIER_AT = 24,
    SEGMENT_BYTES_AT = 32,
    PAGE_BYTES_AT = 36,
    HEADER_BYTES = 40
};

static void pass_over(wal_file *file, const char *reason)
{
    if (file->problem == NULL)
        file->problem = allocated(strdup(reason));
}

/* ---- Listing ------------------------------------------------------------------------------ */

typedef struct directory_walk {
    wal_files *files;
    const char *path;
    bool archived;
    unsigned depth;
    bool going;
    size_t named; /* files that are named as WAL is */
} directory_walk;

static uint32_t hex_word(const char *digits)
{
    return (uint32_t)strtoul(text_format("%.8s", digits).text, NULL, 16);
}

/* What the server and archiving tools keep beside the WAL. */
static bool is_bookkeeping(const char *name)
{
    static const char *const signs[] = {".backup", ".done", ".ready", "archive.info", "xlog.db"};

    for (size_t i = 0; i < sizeof signs / sizeof *signs; i++) {
        if (strstr(name, signs[i]) != NULL)
            return true;
    }
    return false;
}

/* Any suffix is allowed, since archiving tools add their own; the header has the last word. */
static bool parse_name(const wal_files *files, const char *name, wal_file *file)
{
    const uint64_t per_high_word = (UINT64_C(1) << 32) / files->cluster->wal_segment_bytes;
    const size_t digits = strspn(name, "0123456789ABCDEF");

    if (digits == 24 && hex_word(name + 16) < per_high_word)
        file->segment = hex_word(name + 8) * per_high_word + hex_word(name + 16);
    else if (digits != 8 || strncmp(name + digits, ".history", strlen(".history")) != 0)
        return false;
    file->timeline = hex_word(name);
    file->partial = strstr(name, ".partial") != NULL;
    return true;
}

static void list_directory(directory_walk *walk);

static void list_name(void *state, const char *name)
{
    directory_walk *walk = state;
    wal_files *files = walk->files;
    const long_text path = path_join(walk->path, name);
    const mode_t type = path_type(path.text);
    const int cause = errno;
    wal_file file = {
        .segment = NO_SEGMENT, .order = (uint32_t)files->count, .archived = walk->archived};

    /* Only root may read the lost+found of a file system that was made for the archive. */
    if (!walk->going || is_bookkeeping(name) || strcmp(name, "lost+found") == 0)
        return;
    if (type == S_IFDIR && walk->archived && walk->depth < ARCHIVE_DEPTH_MAX) {
        directory_walk inner = {files, path.text, true, walk->depth + 1, true, 0};

        list_directory(&inner);
        walk->going = inner.going;
        walk->named += inner.named;
        return;
    }
    if (type != S_IFREG)
        pass_over(&file, type == 0         ? strerror(cause)
                         : type == S_IFDIR ? "it lies too deep in the archive"
                                           : "it is not a regular file");
    else if (!parse_name(files, name, &file))
        pass_over(&file, "it is not named as this cluster's WAL is");
    walk->named += file.problem == NULL;
    file.path = allocated(strdup(path.text));
    ARRAY_APPEND(files->items, files->count, file);
}

static void list_directory(directory_walk *walk)
{
    const int listed = path_list(walk->path, list_name, walk);

    if (listed < 0 && (walk->archived || (listed != -ENOENT && listed != -ENOTDIR)))
        walk->going = report_failure("cannot read %s: %s", walk->path, strerror(-listed));
}

static int compare_files(const void *left, const void *right)
{
    const wal_file *one = left;
    const wal_file *other = right;

    if (one->segment != other->segment)
        return one->segment < other->segment ? -1 : 1;
    if (one->timeline != other->timeline)
        return one->timeline > other->timeline ? -1 : 1;
    if (one->partial != other->partial)
        return one->partial ? 1 : -1;
    return (one->order > other->order) - (one->order < other->order);
}

/* ---- The history -------------------------------------------------------------------------- */

static bool load_history(wal_files *files)
{
    const uint32_t timeline = timeline_of(files->cluster);
    const wal_file *found = NULL;
    file_bytes text;

    for (size_t i = 0; found == NULL && i < files->count; i++) {
        if (files->items[i].segment == NO_SEGMENT && files->items[i].timeline == timeline)
            found = &files->items[i];
    }
    if (found == NULL || timeline <= 1) {
        files->history_is_lost = timeline > 1;
        ARRAY_APPEND(files->history.spans, files->history.count,
                     (timeline_span){timeline, NO_FORK});
        return true;
    }
    if (path_load(found->path, HISTORY_BYTES_MAX, &text) < 0)
        return report_failure("cannot read %s: %s", found->path, text.problem.text);

    const char *problem =
        history_parse(&files->history, timeline, (const char *)text.data, text.bytes);
    free(text.data);
    return problem == NULL || report_failure("%s is damaged: %s", found->path, problem);
}

/*
 * How many of a file's bytes are this cluster's past. The first segment of a timeline begins with a
 * copy of its parent's, so it serves whole. The parent's own serves up to the fork.
 */
static uint64_t useful_bytes(const wal_files *files, const wal_file *file)
{
    const uint64_t start = file->segment * files->cluster->wal_segment_bytes;
    const uint64_t end = start + files->cluster->wal_segment_bytes;
    uint64_t span_start = 0;

    for (size_t i = 0; i < files->history.count; i++) {
        const timeline_span *span = &files->history.spans[i];

        if (span->timeline == file->timeline && span_start < end && span->end > start)
            return slru_min(end, span->end) - start;
        span_start = span->end;
    }
    return 0;
}

bool wal_files_find(wal_files *files, const source *log, const char *const *archives, size_t count)
{
    const cluster_control *cluster = &log->cluster;
    const long_text own = path_join(log->place.cluster, cluster_wal_directory(cluster));
    directory_walk walk = {files, own.text, .going = true};

    *files = (wal_files){.cluster = cluster};
    if (cluster->wal_segment_bytes < UINT32_C(1) << 20 || cluster->wal_segment_bytes > UINT32_C(1)
                                                                                           << 30)
        return report_failure("pg_control gives an impossible size for WAL segments");
    list_directory(&walk);
    for (size_t i = 0; walk.going && i < count; i++) {
        walk = (directory_walk){files, archives[i], .archived = true, .going = true};
        list_directory(&walk);
        if (walk.going && walk.named == 0)
            return report_failure("--wal: no file in %s is named as WAL is", archives[i]);
    }
    if (files->count > 0)
        qsort(files->items, files->count, sizeof *files->items, compare_files);
    if (!walk.going || !load_history(files))
        return false;
    for (size_t i = 0; i < files->count && files->items[i].segment != NO_SEGMENT; i++) {
        if (useful_bytes(files, &files->items[i]) == 0)
            pass_over(&files->items[i], "it is not in the history of this cluster's timeline");
    }
    return true;
}

void wal_files_free(wal_files *files)
{
    for (size_t i = 0; i < files->count; i++) {
        free(files->items[i].path);
        free(files->items[i].problem);
    }
    free(files->items);
    free(files->history.spans);
}

/* For a cluster that has no history file, as a base backup need not. */
static uint64_t fork_from_ancestor(const timeline_history *history, const wal_files *ancestor)
{
    for (size_t i = 0; i < history->count; i++) {
        if (history->spans[i].timeline == timeline_of(ancestor->cluster))
            return history->spans[i].end;
    }
    return 0;
}

/* Two standbys that are promoted may take the same number, which only their files show. */
uint32_t wal_files_unfollowed_timeline(const wal_files *files)
{
    if (is_standby(files->cluster) || files->cluster->is_backup)
        return 0;
    for (size_t i = 0; i < files->count; i++) {
        const wal_file *file = &files->items[i];

        if (!file->archived && file->segment != NO_SEGMENT &&
            file->timeline > timeline_of(files->cluster))
            return file->timeline;
    }
    return 0;
}

uint64_t wal_files_fork(const wal_files *one, const wal_files *other)
{
    if (one->history_is_lost)
        return fork_from_ancestor(&other->history, one);
    if (other->history_is_lost)
        return fork_from_ancestor(&one->history, other);
    return history_fork(&one->history, &other->history);
}

/* ---- Choosing ----------------------------------------------------------------------------- */

/* The best file of the first segment from `segment` on that has one, or NULL. */
static wal_file *best_from(const wal_files *files, uint64_t segment)
{
    size_t low = 0;

    for (size_t high = files->count; low < high;) {
        const size_t middle = low + (high - low) / 2;

        if (files->items[middle].segment < segment)
            low = middle + 1;
        else
            high = middle;
    }
    while (low < files->count && files->items[low].problem != NULL)
        low++;
    return low < files->count ? &files->items[low] : NULL;
}

wal_file *wal_files_best(const wal_files *files, uint64_t segment)
{
    wal_file *file = best_from(files, segment);

    return file != NULL && file->segment == segment ? file : NULL;
}

void wal_files_end_archives(wal_files *files, uint64_t segment, const char *reason)
{
    for (size_t i = 0; i < files->count && files->items[i].segment != NO_SEGMENT; i++) {
        if (files->items[i].archived && files->items[i].segment >= segment)
            pass_over(&files->items[i], reason);
    }
}

uint64_t wal_files_next(const wal_files *files, uint64_t segment)
{
    const wal_file *file = best_from(files, segment);

    return file != NULL ? file->segment : NO_SEGMENT;
}

/* A segment that the server has renamed for later use still has its old address. */
static const char *check_header(const wal_files *files, uint64_t segment, const file_bytes *loaded)
{
    if (loaded->bytes < HEADER_BYTES)
        return "it is too short";
    if (long_word_at(loaded->data, ADDRESS_AT) != segment * files->cluster->wal_segment_bytes)
        return "its header is damaged, or is that of another segment";
    if (long_word_at(loaded->data, SYSTEM_IDENTIFIER_AT) != files->cluster->system_identifier)
        return "it is of another cluster, or its header is damaged";
    if (half_word_at(loaded->data, 0) >> 12 != MAGIC_FAMILY ||
        word_at(loaded->data, SEGMENT_BYTES_AT) != files->cluster->wal_segment_bytes ||
        word_at(loaded->data, PAGE_BYTES_AT) != files->cluster->wal_page_bytes)
        return "its header is damaged";
    return NULL;
}

bool wal_files_load(wal_files *files, uint64_t segment, file_bytes *loaded)
{
    for (wal_file *file; (file = wal_files_best(files, segment)) != NULL;) {
        if (path_load(file->path, files->cluster->wal_segment_bytes, loaded) < 0) {
            pass_over(file, loaded->problem.text);
            continue;
        }

        const char *problem = check_header(files, segment, loaded);
        if (problem == NULL) {
            const size_t useful = (size_t)slru_min(useful_bytes(files, file), loaded->bytes);

            memset(loaded->data + useful, 0, loaded->bytes - useful);
            return true;
        }
        pass_over(file, problem);
        free(loaded->data);
        loaded->data = NULL;
    }
    return false;
}

bool wal_files_replace(wal_files *files, uint64_t segment, const char *reason)
{
    wal_file *file = wal_files_best(files, segment);

    if (file == NULL)
        return false;
    for (const wal_file *other = file + 1;
         other < files->items + files->count && other->segment == segment; other++) {
        if (other->problem == NULL && other->timeline == file->timeline) {
            pass_over(file, reason);
            return true;
        }
    }
    return false;
}
