/* Opening a source: which format and kind it is, whose it is, and whether it is in use. */
#include <stdlib.h>
#include <string.h>

#include "cli/report.h"
#include "source/backup.h"
#include "source/internal.h"
#include "source/users.h"

/* ---- PostgreSQL's format ------------------------------------------------------------------ */

static bool choose_page_size(source *log, const char *typed)
{
    uint64_t bytes = log->has_cluster ? log->cluster.page_bytes : SLRU_PAGE_BYTES;

    if (typed != NULL && !number_argument("--page-size", typed, SOURCE_PAGE_BYTES_MIN,
                                          SOURCE_PAGE_BYTES_MAX, &bytes))
        return false;
    if (bytes < SOURCE_PAGE_BYTES_MIN || bytes > SOURCE_PAGE_BYTES_MAX ||
        (bytes & (bytes - 1)) != 0)
        return report_failure("the page size must be a power of two from %u to %u",
                              SOURCE_PAGE_BYTES_MIN, SOURCE_PAGE_BYTES_MAX);
    log->page_bytes = (uint32_t)bytes;
    return true;
}

/* Only its name says which segment a file is. A copy may have a suffix: 0A3F.bak. */
static bool name_postgres_segment(source *log)
{
    const char *name = log->place.lone_name;
    uint64_t segment;

    snprintf(log->lone_alias, sizeof log->lone_alias, "%.*s", (int)strcspn(name, ".-_~ "), name);
    if (!slru_geometry_parse(&log->geometry, log->lone_alias, &segment))
        return report_failure("%s/%s is not a segment: it has no native page, and no name like "
                              "0A3F",
                              log->place.directory, name);

    /* 0A3F.zip or 0A3F.gpg would otherwise be read as statuses. */
    if (strcmp(name, log->lone_alias) != 0 && !source_is_compressed(log, segment) &&
        source_segment_bytes(log, segment) % SOURCE_PAGE_BYTES_MIN > 0)
        return report_failure("%s/%s is neither whole pages nor compressed with gzip, zstd, lz4, "
                              "xz or bzip2; if it is a segment that was cut short, name it %s",
                              log->place.directory, name, log->lone_alias);
    return true;
}

/* The members are bare xids before 9.3, and the offsets have 64 bits after 18. */
static bool has_other_multixacts(const cluster_control *cluster)
{
    const uint32_t first_major = 903;
    const uint32_t first_version = 937;

    if (cluster->major != 0)
        return cluster->major < first_major || cluster->major > CLUSTER_MAJOR_NEWEST;
    return cluster->version != 0 &&
           (cluster->version < first_version || cluster->version > CLUSTER_MAJOR_NEWEST);
}

static bool open_cluster(source *log, const source_options *options)
{
    const cluster_control *cluster = &log->cluster;

    if (log->place.cluster[0] == '\0')
        return true;
    log->has_cluster =
        cluster_control_load(log->place.cluster, &log->cluster) && !options->without_pg_control;
    if (!kind_facts_of(log->kind)->keyed_by_xid && has_other_multixacts(cluster))
        return report_failure("%s cannot be read: multixacts are stored differently before "
                              "PostgreSQL 9.3 and after 18",
                              log->place.directory);
    if (cluster->problem.text[0] != '\0' && !options->without_pg_control)
        report_note("going on without %s/global/pg_control: %s", log->place.cluster,
                    cluster->problem.text);
    return true;
}

static bool refuse_empty(const char *path, const slru_error *control_error)
{
    if (control_error->code == SLRU_ECORRUPT)
        return report_failure("%s, and there are no segments", control_error->message);

    const long_text inner = backup_find_below(path);
    if (inner.text[0] != '\0')
        return report_failure("%s holds no log of its own; name one backup or data directory in "
                              "it, such as %s",
                              path, inner.text);
    return report_failure("%s holds no log: no control file and no segments; if it is a PostgreSQL "
                          "log that has lost them all, give --next-xid",
                          path);
}

static bool open_postgres(source *log, const source_options *options, const given_range *given)
{
    const char *path = log->place.directory;
    const slru_error control_error = log->control_error;

    log->control_error = (slru_error){0};
    log->kind = log->place.kind;
    if (log->kind == KIND_PAGES)
        return report_failure("%s is not a native log, as a log of plain pages must be", path);
    if (!open_cluster(log, options))
        return false;
    if (!choose_page_size(log, options->page_size))
        return false;
    log->geometry = kind_geometry(log->kind, SLRU_FORMAT_POSTGRES, log->page_bytes);
    if ((source_is_lone(log) && !name_postgres_segment(log)) || !directory_take_listing(log))
        return false;
    if (log->listing.count == 0 && !log->has_cluster && !log->has_writer && given->next.value == 0)
        return refuse_empty(path, &control_error);
    if (log->has_writer || (log->place.cluster[0] != '\0' && server_is_running(log->place.cluster)))
        log->state = SOURCE_LIVE;
    else if (log->has_cluster)
        log->state = log->cluster.shut_down ? SOURCE_CLEAN : SOURCE_CRASHED;
    return range_of_postgres(log, given);
}

/* ---- Either ------------------------------------------------------------------------------- */

static void confine_to_segment(source *log)
{
    const uint64_t page = log->listing.segments[0] * SLRU_SEGMENT_PAGES;
    const uint64_t first = source_first_entry(log, page);
    const uint64_t end = source_first_entry(log, page + SLRU_SEGMENT_PAGES);

    log->range.oldest = slru_min(slru_max(log->range.oldest, first), end);
    log->range.next = slru_max(slru_min(log->range.next, end), log->range.oldest);
}

static bool parse_given(const source_options *options, given_range *given)
{
    *given = (given_range){0};
    return (options->oldest_xid == NULL ||
            xid_argument("--oldest-xid", options->oldest_xid, &given->oldest)) &&
           (options->next_xid == NULL ||
            xid_argument("--next-xid", options->next_xid, &given->next));
}

bool source_open(source *log, const char *path, const source_options *options)
{
    given_range given;
    bool native = false;

    *log = (source){.plain_only = options->plain_only};
    if (!parse_given(options, &given) || !location_find(&log->place, path, options->kind))
        return false;
    log->has_writer = !log->place.in_archive && engine_is_writing(log->place.directory);
    log->buffer.stored = allocated(
        aligned_alloc(SLRU_CACHE_LINE_BYTES, (size_t)SLRU_SEGMENT_PAGES * SOURCE_PAGE_BYTES_MAX));
    log->buffer.decoded = allocated(aligned_alloc(SLRU_CACHE_LINE_BYTES, SOURCE_PAGE_BYTES_MAX));
    if (!directory_attach(log) || !native_detect(log, &native) ||
        !(native ? native_open(log, options, &given) : open_postgres(log, options, &given))) {
        source_close(log);
        return false;
    }
    if (source_is_lone(log) && log->listing.count == 1)
        confine_to_segment(log);
    log->buffer.page.data = NULL; /* it was judged before durable_end was known */
    return true;
}

void source_close(source *log)
{
    free(log->buffer.stored);
    free(log->buffer.decoded);
    native_close(log);
    directory_detach(log);
}
