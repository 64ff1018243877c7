/* From a data directory to its tablespaces, databases, files, pages and rows. */
#include "cluster/tables.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "cli/array.h"
#include "cli/report.h"
#include "cluster/multixact.h"

#define LINKS "pg_tblspc/"
#define DIGITS "0123456789"
#define SEGMENT_BLOCKS_DEFAULT 131072u

/* Small enough that a page is still in the processor's cache when its turn comes. */
#define CHUNK_PAGES 16u
#define CHUNK_BYTES ((size_t)CHUNK_PAGES * HEAP_PAGE_BYTES)

typedef struct table_file {
    char *place;      /* where it is */
    char *path;       /* of its table */
    uint32_t segment; /* 1 for 16384.1 */
    uint64_t bytes;
} table_file;

typedef struct table_reader {
    table_scan *scan;
    const source *log;
    bool going;
    table_file *files;
    size_t file_count;
    uint64_t done_bytes;
    updaters multixacts;
    uint8_t *chunk;

    /* Of the page in hand. */
    const table_file *file;
    uint32_t block;
} table_reader;

static void add_gap(table_scan *scan, gap_cause cause, const char *path, uint32_t block)
{
    table_gap *last = scan->listed_gaps > 0 ? &scan->gaps[scan->listed_gaps - 1] : NULL;

    if (last != NULL && last->cause == cause && block - last->last_block <= 1 &&
        strcmp(last->path, path) == 0)
        last->last_block = block;
    else if (scan->gap_count++ < TABLE_GAPS_LISTED_MAX)
        ARRAY_APPEND(scan->gaps, scan->listed_gaps,
                     (table_gap){cause, allocated(strdup(path)), block, block});
}

/* ---- Finding the files -------------------------------------------------------------------- */

typedef struct directory_walk {
    table_reader *reader;
    const char *path; /* from the data directory */
    long_text place;
} directory_walk;

static bool is_oid(const char *name, size_t length)
{
    return length > 0 && length <= 10 && strspn(name, DIGITS) == length;
}

/* A running server drops tables and databases while they are read. */
static void fail_to_read(table_reader *reader, const char *place, int cause)
{
    if (reader->going && (cause != ENOENT || reader->log->state != SOURCE_LIVE))
        reader->going = report_failure("cannot read %s: %s", place, strerror(cause));
}

static void walk_directory(table_reader *reader, const char *path,
                           void (*step)(void *walk, const char *name))
{
    directory_walk walk = {reader, path, catalog_locate(reader->log, path)};
    const int listed = path_list(walk.place.text, step, &walk);

    if (listed < 0)
        fail_to_read(reader, walk.place.text, -listed);
}

/*
 * Only a number, perhaps with a segment's after a dot, names rows. That leaves out the other forks,
 * and temporary tables, which nothing freezes.
 */
static void step_in_database(void *state, const char *name)
{
    const directory_walk *walk = state;
    table_reader *reader = walk->reader;
    const size_t length = strcspn(name, ".");
    const char *segment = name[length] == '.' ? name + length + 1 : "0";
    struct stat status;

    if (strncmp(name, "INCREMENTAL.", strlen("INCREMENTAL.")) == 0)
        add_gap(reader->scan, GAP_INCREMENTAL, walk->path, 0);
    if (!is_oid(name, length) || !is_oid(segment, strlen(segment)))
        return;

    /* An unlogged table gets its hints before the commit is durable, and recovery empties it. */
    const short_text init_fork = text_format("%.*s_init", (int)length, name);
    if (!reader->log->cluster.shut_down &&
        access(path_join(walk->place.text, init_fork.text).text, F_OK) == 0)
        return;

    const long_text place = path_join(walk->place.text, name);
    const short_text path = text_format("%s/%.*s", walk->path, (int)length, name);
    if (stat(place.text, &status) != 0) {
        fail_to_read(reader, place.text, errno);
    } else if (S_ISREG(status.st_mode) && status.st_size > 0) {
        ARRAY_APPEND(reader->files, reader->file_count,
                     (table_file){allocated(strdup(place.text)), allocated(strdup(path.text)),
                                  (uint32_t)strtoul(segment, NULL, 10), (uint64_t)status.st_size});
        reader->scan->total_bytes += (uint64_t)status.st_size;
    }
}

static void step_among_databases(void *state, const char *name)
{
    const directory_walk *walk = state;

    if (is_oid(name, strlen(name)))
        walk_directory(walk->reader, text_format("%s/%s", walk->path, name).text, step_in_database);
}

static bool is_absent(const source *log, const char *path)
{
    return path_type(catalog_locate(log, path).text) == 0 && errno != EACCES;
}

static void walk_tablespace(table_reader *reader, uint32_t tablespace)
{
    const short_text path = catalog_tablespace_path(&reader->log->cluster, tablespace);

    if (is_absent(reader->log, path.text))
        add_gap(reader->scan, GAP_TABLESPACE, path.text, 0);
    else
        walk_directory(reader, path.text, step_among_databases);
}

static void step_among_links(void *state, const char *name)
{
    if (is_oid(name, strlen(name)))
        walk_tablespace(state, (uint32_t)strtoul(name, NULL, 10));
}

static void step_among_mapped(void *state, uint32_t tablespace, const char *target)
{
    table_reader *reader = state;
    const short_text link = text_format("pg_tblspc/%" PRIu32, tablespace);
    struct stat status;

    (void)target;
    if (lstat(path_join(reader->log->place.cluster, link.text).text, &status) != 0)
        walk_tablespace(reader, tablespace);
}

/*
 * A primary keeps a dropped table's file until a checkpoint has written the catalogs. Recovery
 * removes it at once, and a backup or a running server may have pg_class from before the drop.
 * There, only the loss of a whole tablespace is sure, since dropping that waits for a checkpoint
 * too.
 */
static void find_missing(table_reader *reader)
{
    const source *log = reader->log;
    const cluster_control *cluster = &log->cluster;
    const catalog *names = &reader->scan->names;
    const bool keeps_files =
        cluster->shut_down || (cluster->state == CLUSTER_IN_PRODUCTION && !cluster->is_backup &&
                               log->state != SOURCE_LIVE);

    for (size_t i = 0; i < names->count; i++) {
        const char *path = names->entries[i].path;
        short_text needed = text_format("%s", path);

        if (!keeps_files && strncmp(path, LINKS, strlen(LINKS)) != 0)
            continue;
        if (!keeps_files)
            needed =
                catalog_tablespace_path(cluster, (uint32_t)strtoul(path + strlen(LINKS), NULL, 10));
        if (names->entries[i].must_exist && is_absent(log, needed.text))
            add_gap(reader->scan, GAP_MISSING, path, 0);
    }
}

static int compare_files(const void *left, const void *right)
{
    const table_file *one = left;
    const table_file *other = right;
    const int order = strcmp(one->path, other->path);

    return order != 0 ? order : (one->segment > other->segment) - (one->segment < other->segment);
}

static void find_files(table_reader *reader)
{
    const long_text links = path_join(reader->log->place.cluster, "pg_tblspc");

    walk_directory(reader, "global", step_in_database);
    walk_directory(reader, "base", step_among_databases);

    const int listed = path_list(links.text, step_among_links, reader);
    if (listed < 0 && listed != -ENOENT)
        fail_to_read(reader, links.text, -listed);
    catalog_list_mapped(reader->log, step_among_mapped, reader);
    find_missing(reader);
    if (reader->file_count > 0)
        qsort(reader->files, reader->file_count, sizeof *reader->files, compare_files);
}

/* ---- Reading them ------------------------------------------------------------------------- */

static uint32_t segment_blocks(const source *log)
{
    return log->has_cluster && log->cluster.relation_segment_pages != 0
               ? log->cluster.relation_segment_pages
               : SEGMENT_BLOCKS_DEFAULT;
}

static void skip_page(const table_reader *reader, gap_cause cause)
{
    add_gap(reader->scan, cause, reader->file->path, reader->block);
}

static heap_claim updater_of(table_reader *reader, uint32_t multixact)
{
    const table_scan *scan = reader->scan;
    uint32_t xid = 0;

    if (!updaters_find(&reader->multixacts, multixact, &xid) &&
        (scan->find_updater == NULL || !scan->find_updater(scan->state, multixact, &xid))) {
        skip_page(reader, GAP_MULTIXACT);
        xid = 0;
    }
    return (heap_claim){xid, xid != 0 ? CLAIM_NEEDED : CLAIM_NONE};
}

static bool is_settled(const table_scan *scan, const heap_row *row)
{
    return status_map_settles(scan->statuses, row->inserter) &&
           status_map_settles(scan->statuses, row->deleter);
}

/* Which chunk of all the files, laid end to end, has a byte of the one in hand. */
static size_t chunk_at(const table_reader *reader, uint64_t offset)
{
    return (size_t)((reader->done_bytes + slru_min(offset, reader->file->bytes)) / CHUNK_BYTES);
}

static void visit_rows(table_reader *reader, const uint8_t *page, const heap_statuses *statuses)
{
    const table_scan *scan = reader->scan;
    bool stays_open = false;

    for (uint32_t item = 0; (item = heap_next_open(page, statuses, item)) != 0;) {
        heap_row row;

        if (!heap_row_at(page, HEAP_PAGE_BYTES, item, &row))
            continue;
        if (row.deleter.kind == CLAIM_NEEDED_MULTIXACT)
            row.deleter = updater_of(reader, row.deleter.id);
        if (is_settled(scan, &row))
            continue;
        scan->visit(scan->state, &(table_row){reader->file->path, reader->block, item, row.inserter,
                                              row.deleter, &row});
        stays_open = stays_open || !is_settled(scan, &row);
    }
    scan->open_chunks[chunk_at(reader, (uint64_t)(reader->block % segment_blocks(reader->log)) *
                                           HEAP_PAGE_BYTES)] |= stays_open;
}

/* A page that was written while it was copied or cut off is in the WAL whole, and replaced. */
static bool may_be_torn(const source *log, const uint8_t *page)
{
    return log->has_cluster && !log->cluster.shut_down &&
           heap_page_lsn(page) > log->cluster.start_lsn;
}

static heap_verdict read_page(table_reader *reader, const uint8_t *page)
{
    table_scan *scan = reader->scan;
    const heap_statuses statuses = status_map_view(scan->statuses);
    const heap_verdict verdict = heap_page_check(page, &statuses);

    scan->pages++;
    if (verdict == HEAP_NEW || verdict == HEAP_FOREIGN)
        return verdict;
    if (verdict == HEAP_BAD_HEADER) {
        skip_page(reader, GAP_BAD_HEADER);
        return verdict;
    }
    if (scan->note_lsn != NULL)
        scan->note_lsn(scan->state, heap_page_lsn(page));
    if (heap_page_lsn(page) > scan->newest_lsn) {
        scan->newest_lsn = heap_page_lsn(page);
        if (strcmp(scan->newest_path.text, reader->file->path) != 0)
            scan->newest_path = text_format("%s", reader->file->path);
    }
    if (verdict == HEAP_BAD_ROW || (reader->log->cluster.data_checksum_version != 0 &&
                                    !heap_page_checksum_holds(page, reader->block))) {
        if (!may_be_torn(reader->log, page))
            skip_page(reader, verdict == HEAP_BAD_ROW ? GAP_BAD_ROW : GAP_CHECKSUM);
    } else if (verdict == HEAP_ROWS) {
        visit_rows(reader, page, &statuses);
    }
    return verdict;
}

/* Reads from `offset` on, and returns how many pages that dealt with. */
static size_t read_chunk(table_reader *reader, int file, uint64_t offset, size_t *foreign)
{
    ssize_t bytes = pread(file, reader->chunk, CHUNK_BYTES, (off_t)offset);

    if (bytes < 0) /* a bad block must not condemn its neighbours */
        bytes = pread(file, reader->chunk, HEAP_PAGE_BYTES, (off_t)offset);
    if (bytes < (ssize_t)HEAP_PAGE_BYTES) {
        /* A server that has not shut down may have been extending or truncating the file. */
        if (bytes < 0 || reader->log->cluster.shut_down)
            skip_page(reader, bytes < 0 ? GAP_UNREADABLE : GAP_SHORT);
        return 1;
    }

    const size_t pages = (size_t)bytes / HEAP_PAGE_BYTES;
    for (size_t i = 0; i < pages; i++, reader->block++)
        *foreign += read_page(reader, reader->chunk + i * HEAP_PAGE_BYTES) == HEAP_FOREIGN;
    return pages;
}

static bool is_wanted(const table_reader *reader, uint64_t offset)
{
    const table_scan *earlier = reader->scan->earlier;

    return earlier == NULL || earlier->total_bytes != reader->scan->total_bytes ||
           earlier->open_chunks[chunk_at(reader, offset)] ||
           earlier->open_chunks[chunk_at(reader, offset + CHUNK_BYTES - 1)];
}

static void read_file(table_reader *reader, const table_file *file)
{
    const int descriptor = open(file->place, O_RDONLY | O_CLOEXEC);

    if (descriptor < 0) {
        fail_to_read(reader, file->place, errno);
        return;
    }
    posix_fadvise(descriptor, 0, 0, POSIX_FADV_SEQUENTIAL);
    reader->file = file;

    /* A whole chunk of an index's pages is no accident, so the rest of that file is passed over. */
    size_t foreign = 0;
    for (uint64_t offset = 0; offset < file->bytes && foreign < CHUNK_PAGES;) {
        foreign = 0;
        reader->block =
            file->segment * segment_blocks(reader->log) + (uint32_t)(offset / HEAP_PAGE_BYTES);
        offset += is_wanted(reader, offset)
                      ? read_chunk(reader, descriptor, offset, &foreign) * HEAP_PAGE_BYTES
                      : CHUNK_BYTES;
        progress_update(reader->done_bytes + offset);
    }
    reader->done_bytes += file->bytes;
    close(descriptor);
}

void tables_read_page(const source *log, const char *path, uint32_t block,
                      uint8_t page[HEAP_PAGE_BYTES])
{
    const uint32_t segment = block / segment_blocks(log);
    const short_text name =
        segment > 0 ? text_format("%s.%" PRIu32, path, segment) : text_format("%s", path);
    const int file = open(catalog_locate(log, name.text).text, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    const off_t offset = (off_t)(block % segment_blocks(log)) * HEAP_PAGE_BYTES;

    if (file < 0 || pread(file, page, HEAP_PAGE_BYTES, offset) != (ssize_t)HEAP_PAGE_BYTES)
        memset(page, 0, HEAP_PAGE_BYTES);
    if (file >= 0)
        close(file);
}

bool tables_exist(const source *log)
{
    return !source_is_native(log) && log->place.cluster[0] != '\0' && !log->place.in_archive &&
           !is_absent(log, "base");
}

bool tables_scan(table_scan *scan)
{
    if (scan->log->page_bytes != HEAP_PAGE_BYTES) {
        add_gap(scan, GAP_PAGE_SIZE, "base", 0);
        return true;
    }

    table_reader *reader = allocated(calloc(1, sizeof *reader));
    reader->scan = scan;
    reader->log = scan->log;
    reader->going = true;
    reader->chunk = allocated(aligned_alloc(HEAP_PAGE_BYTES, CHUNK_BYTES));
    updaters_init(&reader->multixacts, scan->log);
    catalog_load(&scan->names, scan->log, scan->statuses);
    find_files(reader);
    scan->open_chunks =
        allocated(calloc((size_t)(scan->total_bytes / CHUNK_BYTES + 1), sizeof(bool)));
    progress_begin("reading tables", scan->total_bytes);
    for (size_t i = 0; i < reader->file_count; i++) {
        if (reader->going && !output_failed())
            read_file(reader, &reader->files[i]);
        free(reader->files[i].place);
        free(reader->files[i].path);
    }
    progress_end();

    const bool read = reader->going && !output_failed();
    updaters_close(&reader->multixacts);
    free(reader->files);
    free(reader->chunk);
    free(reader);
    return read;
}

void tables_free(table_scan *scan)
{
    for (size_t i = 0; i < scan->listed_gaps; i++)
        free(scan->gaps[i].path);
    free(scan->gaps);
    free(scan->open_chunks);
    catalog_free(&scan->names);
}

/* ---- Words -------------------------------------------------------------------------------- */

long_text table_label(const catalog *names, const char *path)
{
    const char *name = catalog_name(names, path);
    long_text label;

    if (name == NULL)
        return text_safe(path);
    snprintf(label.text, sizeof label.text, "%s (%s)", name, path);
    return text_safe(label.text);
}

const char *gap_reason(gap_cause cause)
{
    static const char *const reasons[] = {
        [GAP_BAD_HEADER] = "the page header is damaged",
        [GAP_BAD_ROW] = "a row or its line pointer is damaged",
        [GAP_CHECKSUM] = "the checksum is wrong",
        [GAP_UNREADABLE] = "the page cannot be read",
        [GAP_SHORT] = "the file ends within the page",
        [GAP_MULTIXACT] = "a row was updated in a multixact whose members cannot be read",
        [GAP_MISSING] = "its files are missing",
        [GAP_TABLESPACE] = "the tablespace is empty or not mounted",
        [GAP_INCREMENTAL] = "it is part of an incremental backup, which needs pg_combinebackup",
        [GAP_PAGE_SIZE] = "only tables with pages of 8,192 bytes can be read"};

    return reasons[cause];
}

short_text gap_detail(const table_gap *gap)
{
    const char *reason = gap_reason(gap->cause);

    if (gap->cause >= GAP_MISSING)
        return text_format("%s", reason);
    if (gap->first_block == gap->last_block)
        return text_format("block %" PRIu32 ": %s", gap->first_block, reason);
    return text_format("blocks %" PRIu32 "-%" PRIu32 ": %s", gap->first_block, gap->last_block,
                       reason);
}

long_text gap_describe(const catalog *names, const table_gap *gap)
{
    long_text whole;

    snprintf(whole.text, sizeof whole.text, "%.2000s%s %s", table_label(names, gap->path).text,
             gap->cause < GAP_MISSING ? "," : ":", gap_detail(gap).text);
    return whole;
}
