/* From the pages of every table to marks on xids. */
#include "repair/evidence/tables.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "cli/array.h"
#include "cli/progress.h"
#include "cli/text.h"
#include "cluster/heap.h"
#include "cluster/relations.h"
#include "cluster/updaters.h"

/* Small enough that a page is still in the processor's cache when its turn comes. */
#define CHUNK_PAGES 16u
#define SEGMENT_BLOCKS_DEFAULT 131072u
#define SKIPS_SHOWN_MAX 10u

typedef struct table_scan {
    evidence *facts;
    const source *log;
    table_report *report;
    updaters multixacts;
    uint64_t total_bytes;
    uint64_t done_bytes;

    /* Of the page in hand. */
    const relation_file *file;
    uint32_t block;
    heap_claims claims;

    uint8_t *chunk;
} table_scan;

static uint32_t current_relation(const table_scan *scan)
{
    table_report *report = scan->report;
    const char *name = scan->file->relation;

    if (report->relation_count == 0 ||
        strcmp(report->relations[report->relation_count - 1], name) != 0)
        ARRAY_APPEND(report->relations, report->relation_count, allocated(strdup(name)));
    return (uint32_t)report->relation_count - 1;
}

static void skip_page(const table_scan *scan, const char *reason)
{
    table_report *report = scan->report;
    skipped_pages *last = report->skip_count > 0 ? &report->skips[report->skip_count - 1] : NULL;

    report->skipped++;
    if (last != NULL && last->reason == reason && last->last_block + 1 == scan->block &&
        strcmp(report->relations[last->relation], scan->file->relation) == 0)
        last->last_block++;
    else if (report->skip_count < SKIPS_LISTED_MAX)
        ARRAY_APPEND(report->skips, report->skip_count,
                     (skipped_pages){current_relation(scan), scan->block, scan->block, reason});
}

static void note_outsider(const table_scan *scan, uint32_t xid)
{
    table_report *report = scan->report;
    const uint32_t before = (uint32_t)scan->facts->range.oldest - xid;
    const uint32_t after = xid - (uint32_t)scan->facts->range.next + 1;

    if (before < after)
        report->needed_before = (uint32_t)slru_max(report->needed_before, before);
    else
        report->needed_after = (uint32_t)slru_max(report->needed_after, after);
}

static void add_mark(const table_scan *scan, uint64_t xid, uint8_t mark)
{
    evidence *facts = scan->facts;
    table_report *report = scan->report;
    const uint8_t others = evidence_marks(facts, xid);

    evidence_mark(facts, xid, mark);

    const bool notable = mark == MARK_NEEDED ? others == 0 && xid < facts->complete_from
                                             : evidence_rule(facts, xid).contested;
    if (notable && report->place_count < PLACES_MAX)
        ARRAY_APPEND(report->places, report->place_count,
                     (row_place){(uint32_t)xid, current_relation(scan), scan->block});
}

static void hear_claim(const table_scan *scan, heap_claim claim)
{
    const evidence *facts = scan->facts;
    const uint64_t xid = evidence_widen(facts, claim.id);

    if (slru_xid_is_reserved(claim.id))
        return;
    if (xid >= facts->range.next) {
        if (claim.kind == CLAIM_NEEDED)
            note_outsider(scan, claim.id);
        return;
    }

    const slru_status logged = evidence_logged(facts, xid);
    const slru_status hinted = claim.kind == CLAIM_COMMITTED ? SLRU_COMMITTED : SLRU_ABORTED;
    if (claim.kind == CLAIM_NEEDED ? logged != SLRU_IN_PROGRESS : logged == hinted)
        return;

    const uint8_t mark = claim.kind == CLAIM_NEEDED ? MARK_NEEDED : mark_of(WITNESS_HINTS, hinted);
    if ((evidence_marks(facts, xid) & mark) == 0)
        add_mark(scan, xid, mark);
}

/* Nearly every claim only repeats what the log has. This drops most, and returns how many are left.
 */
static size_t keep_news(const evidence *facts, heap_claims *claims)
{
    const uint32_t first = (uint32_t)facts->first;
    const uint64_t end = facts->pages * PAGE_XIDS;
    const uint8_t *all_committed = facts->all_committed;
    const size_t count = claims->count;
    size_t kept = 0;

    for (size_t i = 0; i < count; i++) {
        const heap_claim claim = claims->items[i];
        const uint64_t index = slru_min(claim.id - first, end);
        const unsigned committed = all_committed[index / GROUP_XIDS / 8] >> index / GROUP_XIDS % 8;
        const unsigned agrees = (1u << CLAIM_COMMITTED | 1u << CLAIM_NEEDED) >> claim.kind;

        claims->items[kept] = claim;
        kept += ~(committed & agrees) & 1;
    }
    for (size_t i = 0; i < kept; i++)
        __builtin_prefetch(facts->statuses +
                           slru_min(claims->items[i].id - first, end) / XIDS_PER_BYTE);
    return kept;
}

static void hear_claims(table_scan *scan)
{
    const size_t count = keep_news(scan->facts, &scan->claims);
    bool complete = true;

    for (size_t i = 0; i < count; i++) {
        heap_claim claim = scan->claims.items[i];

        if (claim.kind == CLAIM_NEEDED_MULTIXACT) {
            uint32_t updater = 0;

            complete &= updaters_find(&scan->multixacts, claim.id, &updater);
            claim = (heap_claim){updater, CLAIM_NEEDED};
        }
        hear_claim(scan, claim);
    }
    if (!complete)
        skip_page(scan, "a row was updated in a multixact whose members cannot be read");
}

static heap_verdict read_page(table_scan *scan, const uint8_t *page)
{
    const heap_verdict verdict = heap_page_read(page, &scan->claims);

    scan->report->pages++;
    if (verdict == HEAP_BAD_HEADER)
        skip_page(scan, "the page header is damaged");
    else if (verdict == HEAP_BAD_ROW)
        skip_page(scan, "a row or its line pointer is damaged");
    else if (verdict != HEAP_NEW && scan->log->cluster.data_checksum_version != 0 &&
             !heap_page_checksum_holds(page, scan->block))
        skip_page(scan, "the checksum is wrong");
    else
        hear_claims(scan);
    return verdict;
}

/* Reads from `offset` on, and returns how many pages that dealt with. */
static size_t read_chunk(table_scan *scan, int file, uint64_t offset, size_t *foreign)
{
    ssize_t bytes = pread(file, scan->chunk, CHUNK_PAGES * HEAP_PAGE_BYTES, (off_t)offset);

    if (bytes < 0) /* a bad block must not condemn its neighbours */
        bytes = pread(file, scan->chunk, HEAP_PAGE_BYTES, (off_t)offset);
    if (bytes < (ssize_t)HEAP_PAGE_BYTES) {
        skip_page(scan, bytes < 0 ? "the page cannot be read" : "the file ends within the page");
        scan->block++;
        return 1;
    }

    const size_t pages = (size_t)bytes / HEAP_PAGE_BYTES;
    for (size_t i = 0; i < pages; i++, scan->block++)
        *foreign += read_page(scan, scan->chunk + i * HEAP_PAGE_BYTES) == HEAP_FOREIGN;
    return pages;
}

static bool read_file(void *state, const relation_file *file)
{
    table_scan *scan = state;
    const uint32_t segment_blocks =
        scan->log->has_cluster ? scan->log->cluster.relation_segment_pages : SEGMENT_BLOCKS_DEFAULT;

    if (file->bytes == 0)
        return true;

    const int descriptor = openat(file->directory, file->name, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return report_failure("cannot read %s/%s: %s", scan->log->place.cluster, file->relation,
                              strerror(errno));
    posix_fadvise(descriptor, 0, 0, POSIX_FADV_SEQUENTIAL);
    scan->file = file;
    scan->block = file->segment * segment_blocks;

    /* A whole chunk of an index's pages is no accident, so the rest of that file is passed over. */
    size_t foreign = 0;
    for (uint64_t offset = 0; offset < file->bytes && foreign < CHUNK_PAGES;) {
        foreign = 0;
        offset += read_chunk(scan, descriptor, offset, &foreign) * HEAP_PAGE_BYTES;
        progress_update(scan->done_bytes + offset);
    }
    scan->done_bytes += file->bytes;
    close(descriptor);
    return true;
}

static bool measure_file(void *state, const relation_file *file)
{
    ((table_scan *)state)->total_bytes += file->bytes;
    return true;
}

static int compare_places(const void *left, const void *right)
{
    const uint32_t one = ((const row_place *)left)->xid;
    const uint32_t other = ((const row_place *)right)->xid;

    return (one > other) - (one < other);
}

bool tables_read(evidence *facts, const source *log, table_report *report)
{
    table_scan *scan = allocated(calloc(1, sizeof *scan));

    *report = (table_report){0};
    scan->facts = facts;
    scan->log = log;
    scan->report = report;
    scan->chunk = allocated(aligned_alloc(HEAP_PAGE_BYTES, CHUNK_PAGES * HEAP_PAGE_BYTES));
    updaters_init(&scan->multixacts, log);

    bool going = relations_walk(log, measure_file, scan);
    progress_begin("reading tables", scan->total_bytes);
    going = going && relations_walk(log, read_file, scan);
    progress_end();
    updaters_close(&scan->multixacts);
    free(scan->chunk);
    free(scan);
    if (report->place_count > 0)
        qsort(report->places, report->place_count, sizeof *report->places, compare_places);
    return going;
}

void table_report_free(table_report *report)
{
    for (size_t i = 0; i < report->relation_count; i++)
        free(report->relations[i]);
    free(report->relations);
    free(report->places);
    free(report->skips);
}

const row_place *table_place_of(const table_report *report, uint64_t xid)
{
    const row_place wanted = {.xid = (uint32_t)xid};

    if (report->place_count == 0)
        return NULL;
    return bsearch(&wanted, report->places, report->place_count, sizeof wanted, compare_places);
}

void table_warn(const table_report *report, repair_plan *plan)
{
    for (size_t i = 0; i < slru_min(report->skip_count, SKIPS_SHOWN_MAX); i++) {
        const skipped_pages *skip = &report->skips[i];
        const short_text blocks =
            skip->first_block == skip->last_block
                ? text_format("block %" PRIu32, skip->first_block)
                : text_format("blocks %" PRIu32 "-%" PRIu32, skip->first_block, skip->last_block);

        plan_warn(plan, "skipped %s, %s: %s", report->relations[skip->relation], blocks.text,
                  skip->reason);
    }
    if (report->skipped > 0)
        plan_warn(plan, "%s skipped in all; rows there may need xids that this plan does not name",
                  text_amount(report->skipped, "table page").text);
}
