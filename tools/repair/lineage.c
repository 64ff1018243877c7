/* Holding WAL and a backup against the cluster's pages. */
#include "repair/lineage.h"

#include <string.h>

#include "cli/array.h"

/* ---- WAL ---------------------------------------------------------------------------------- */

loose_wal lineage_find_loose(const cluster_past *past)
{
    loose_wal loose = {0};

    /* What a clone's reading has left out is no evidence anyway. */
    for (size_t i = 0; i + past->has_checkpoint < past->stretch_count; i++)
        ARRAY_APPEND(
            loose.stretches, loose.count,
            (loose_stretch){.lsns = {past->stretches[i].start,
                                     slru_min(past->stretches[i].end.lsn, past->cloned_at)}});
    return loose;
}

void lineage_note_page(const loose_wal *loose, uint64_t lsn)
{
    for (size_t i = 0; i < loose->count && lsn > loose->stretches[i].lsns.oldest; i++) {
        uint64_t *newest = loose->stretches[i].newest;
        size_t at = LINEAGE_PAGES - 1;

        if (lsn > loose->stretches[i].lsns.next || lsn <= newest[at])
            continue;
        for (; at > 0 && newest[at - 1] < lsn; at--)
            newest[at] = newest[at - 1];
        newest[at] = lsn;
    }
}

typedef struct stretch_check {
    cluster_past *past;
    const loose_stretch *stretch;
    size_t left; /* of its LSNs */
} stretch_check;

static bool load_segment(void *state, uint64_t segment, file_bytes *loaded)
{
    return wal_files_load(&((stretch_check *)state)->past->files, segment, loaded);
}

static bool check_record(void *state, const wal_record *record)
{
    stretch_check *check = state;

    for (; check->left > 0 && check->stretch->newest[check->left - 1] <= record->end;
         check->left--) {
        const uint64_t lsn = check->stretch->newest[check->left - 1];

        if (lsn > record->lsn && lsn < record->end)
            check->past->diverges_at = check->stretch->lsns.next;
    }
    return check->left > 0;
}

void lineage_check_wal(const loose_wal *loose, cluster_past *past)
{
    const cluster_control *cluster = &past->log->cluster;

    for (size_t i = 0; i < loose->count; i++) {
        stretch_check check = {past, &loose->stretches[i], LINEAGE_PAGES};

        while (check.left > 0 && check.stretch->newest[check.left - 1] == 0)
            check.left--;
        if (check.left == 0)
            continue;

        const uint64_t lsn = check.stretch->newest[check.left - 1] - 1;
        wal_follow(&(wal_walk){cluster, load_segment, check_record, &check},
                   slru_max(lsn - lsn % cluster->wal_segment_bytes, check.stretch->lsns.oldest));
    }
}

/* ---- A backup ----------------------------------------------------------------------------- */

typedef struct row_check {
    const log_copy *copy;
    table_scan scan;
    uint64_t settled_end;
    uint64_t lsn_end; /* a page of the copy that is newer may be torn, or have lost the row since */
    long_text stranger;

    /* Of the copy's page in hand. */
    short_text path;
    uint32_t block;
    uint8_t page[HEAP_PAGE_BYTES];
} row_check;

static bool had_ended(const row_check *check, heap_claim claim)
{
    return claim.kind == CLAIM_NEEDED && !slru_xid_is_reserved(claim.id) &&
           status_map_widen(check->scan.statuses, claim.id) < check->settled_end;
}

/* The server changes some rows of its catalogs in place. */
static bool is_same_row(const row_check *check, const table_row *ours, const heap_row *theirs)
{
    const heap_row *stored = ours->stored;
    const heap_claim deleter = theirs->deleter;

    if (stored->inserter.id != theirs->inserter.id ||
        (had_ended(check, ours->deleter) && deleter.id != ours->deleter.id &&
         (deleter.id == 0 || deleter.kind == CLAIM_NEEDED || deleter.kind == CLAIM_COMMITTED)))
        return false;
    if (stored->column_bytes == theirs->column_bytes &&
        memcmp(stored->columns, theirs->columns, stored->column_bytes) == 0)
        return true;

    const char *name = catalog_name(&check->scan.names, ours->path);
    return name == NULL || strstr(name, ".pg_catalog.") != NULL;
}

static void check_row(void *state, const table_row *row)
{
    row_check *check = state;
    heap_row theirs;

    if (check->stranger.text[0] != '\0' ||
        !(had_ended(check, row->inserter) || had_ended(check, row->deleter)))
        return;
    if (row->block != check->block || strcmp(row->path, check->path.text) != 0) {
        check->path = text_format("%s", row->path);
        check->block = row->block;
        tables_read_page(&check->copy->log, row->path, row->block, check->page);
    }

    const uint64_t lsn = heap_page_lsn(check->page);
    if (lsn == 0 || lsn > check->lsn_end ||
        (heap_has_item(check->page, HEAP_PAGE_BYTES, row->item) &&
         heap_row_at(check->page, HEAP_PAGE_BYTES, row->item, &theirs) &&
         is_same_row(check, row, &theirs)))
        return;
    snprintf(check->stranger.text, sizeof check->stranger.text,
             "(%" PRIu32 ",%" PRIu32 ") of %.2000s", row->block, row->item,
             table_label(&check->scan.names, row->path).text);
}

bool lineage_check_copy(const log_copy *copy, const source *log, const status_map *known)
{
    const cluster_control *theirs = &copy->log.cluster;

    /* A prepared transaction outlasts a shutdown, but writes no more rows. */
    const uint64_t written_end = theirs->start_lsn == theirs->start_checkpoint_lsn
                                     ? theirs->next_xid
                                     : settled_end(log, theirs);
    row_check check = {
        .copy = copy,
        .scan = {.log = log, .statuses = known, .visit = check_row, .state = &check},
        .settled_end = slru_min(copy->trusted_end, written_end),
        .lsn_end = slru_min(slru_min(theirs->start_lsn, log->cluster.start_lsn), copy->shared_end)};

    if (!copy->may_be_clone || theirs->ahead_of_logs || !tables_exist(&copy->log))
        return true;

    const bool read = tables_scan(&check.scan);
    tables_free(&check.scan);
    return read &&
           (check.stranger.text[0] == '\0' ||
            report_failure("%s has another history: it lacks the row %s, which is older than it. "
                           "It comes from a server that was started from a copy, and has used the "
                           "same xids for other transactions. Leave out --from",
                           copy->log.place.cluster, check.stranger.text));
}
