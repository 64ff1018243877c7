/*
 * Following the rows of misread transactions through the WAL, and looking for them in the tables.
 */
#include "repair/vacuumed.h"

#include <search.h>
#include <string.h>

#include "cli/array.h"
#include "cluster/wal_rows.h"

#define TABLESPACE_DEFAULT 1663u
#define TABLESPACE_SHARED 1664u
#define SECOND_NS INT64_C(1000000000)

/* ---- Which xids need a look --------------------------------------------------------------- */

/* In nanoseconds, or 0. */
static int64_t written_at(const char *path)
{
    struct stat status;

    if (stat(path, &status) != 0 || status.st_mtim.tv_sec < 0 ||
        (int64_t)status.st_mtim.tv_sec >= INT64_MAX / SECOND_NS)
        return 0;
    return status.st_mtim.tv_sec * SECOND_NS + status.st_mtim.tv_nsec;
}

/* pg_control says when a server wrote it, which shows whether a copy has kept the files' times. */
static bool was_damaged_at_rest(const evidence *facts, uint64_t xid)
{
    const source *log = facts->log;
    const cluster_control *cluster = &log->cluster;
    const long_text name = source_stored_name(log, xid / XACT_FILE_XIDS);
    const int64_t damage = written_at(path_join(log->place.directory, name.text).text);
    const int64_t control = written_at(path_join(log->place.cluster, "global/pg_control").text);
    const bool wrote_wal_last = !cluster->shut_down && !cluster->is_backup;

    if (facts->past == NULL || damage <= control ||
        (!cluster->is_backup && control / SECOND_NS - 1 > cluster->written_at_s))
        return false;
    for (size_t i = 0; wrote_wal_last && i < facts->past->files.count; i++) {
        const wal_file *file = &facts->past->files.items[i];

        if (!file->archived && damage <= written_at(file->path))
            return false;
    }
    return true;
}

/* Of an abort that was misread as a commit, the rows are not followed. */
static bool can_follow(const evidence *facts, uint64_t xid)
{
    return xid >= facts->complete_from && status_map_get(&facts->known, xid) == SLRU_COMMITTED;
}

typedef struct misread_census {
    uint64_t followed;
    uint64_t beyond_proof;
    bool all_at_rest;
} misread_census;

static misread_census count_misread(const evidence *facts)
{
    misread_census census = {.all_at_rest = true};
    uint64_t file = UINT64_MAX;
    bool at_rest = false;

    for (uint64_t xid = 0; (xid = evidence_next(facts, xid, MARK_MISREAD)) < facts->log->range.next;
         xid++) {
        if (file != xid / XACT_FILE_XIDS)
            at_rest = was_damaged_at_rest(facts, xid);
        file = xid / XACT_FILE_XIDS;
        census.all_at_rest &= at_rest;
        census.followed += can_follow(facts, xid);
        census.beyond_proof += !at_rest && !can_follow(facts, xid);
    }
    return census;
}

/* ---- Their rows in the WAL ---------------------------------------------------------------- */

typedef struct followed_row {
    uint32_t xid; /* 0 if no misread transaction was the last to change it */
    bool is_deleted;
} followed_row;

typedef struct followed_page {
    wal_block place;     /* the key of the tree */
    uint64_t frozen_lsn; /* the ends of the latest records of ROWS_FROZEN and ROWS_PRUNED */
    uint64_t pruned_lsn;
    uint32_t undone; /* rows that a later record shows to be lost */
    followed_row rows[HEAP_ROWS_MAX + 1];
} followed_page;

typedef struct row_follower {
    const evidence *facts;
    void *tree;
    wal_block *places; /* of those pages */
    size_t page_count;
    uint64_t heard_end;
} row_follower;

static int compare_files(const wal_block *one, const wal_block *other)
{
    return memcmp(one, other, offsetof(wal_block, block));
}

static int compare_places(const void *left, const void *right)
{
    const wal_block *one = left;
    const wal_block *other = right;
    const int order = compare_files(one, other);

    return order != 0 ? order : (one->block > other->block) - (one->block < other->block);
}

static followed_page *page_at(row_follower *follower, wal_block place, bool adds)
{
    followed_page *const *found = tfind(&place, &follower->tree, compare_places);

    if (found != NULL || !adds)
        return found != NULL ? *found : NULL;

    followed_page *page = allocated(calloc(1, sizeof *page));
    page->place = place;
    allocated(tsearch(page, &follower->tree, compare_places));
    ARRAY_APPEND(follower->places, follower->page_count, place);
    return page;
}

static void hear_change(void *state, const wal_record *record, row_change change, wal_block place,
                        uint32_t item)
{
    row_follower *follower = state;
    const evidence *facts = follower->facts;
    const uint64_t xid = status_map_widen(&facts->known, record->xid);

    /* What recovery will replay need not be in the tables yet. */
    const bool is_misread = record->lsn < facts->log->cluster.start_lsn &&
                            (evidence_marks(facts, xid) & MARK_MISREAD) != 0 &&
                            can_follow(facts, xid);
    followed_page *page = page_at(follower, place, is_misread && change <= ROW_DELETED);

    if (page == NULL || item > HEAP_ROWS_MAX ||
        (change > ROW_DELETED && record->lsn > facts->past->last_lsn))
        return;

    followed_row *row = &page->rows[item];
    if (change == ROWS_FROZEN || change == ROWS_PRUNED) {
        *(change == ROWS_FROZEN ? &page->frozen_lsn : &page->pruned_lsn) = record->end;
    } else if (change == ROW_REMOVED) {
        page->undone += row->xid != 0 && !row->is_deleted;
        *row = (followed_row){0};
    } else if (change == ROW_INSERTED || status_map_get(&facts->known, xid) != SLRU_ABORTED) {
        /* A row that is gone cannot be deleted, nor one that is there inserted. */
        page->undone +=
            row->xid != 0 &&
            (change == ROW_DELETED ? row->is_deleted : !row->is_deleted && page->pruned_lsn != 0);
        *row = (followed_row){is_misread ? record->xid : 0, change == ROW_DELETED};
    }
}

static void hear_record(void *state, const wal_record *record, uint64_t since)
{
    row_follower *follower = state;
    const cluster_past *past = follower->facts->past;

    if (since < follower->facts->complete_since || record->end <= follower->heard_end ||
        record->lsn + WAL_SAME_LAP_BYTES < past->log->cluster.checkpoint_lsn)
        return;
    follower->heard_end = record->end;
    wal_visit_rows(record, past->log->cluster.major, hear_change, follower);
}

/* ---- And in the tables -------------------------------------------------------------------- */

static short_text path_of(const cluster_control *cluster, wal_block place)
{
    if (place.tablespace == TABLESPACE_SHARED)
        return text_format("global/%" PRIu32, place.file);
    return text_format("%s/%" PRIu32 "/%" PRIu32,
                       place.tablespace == TABLESPACE_DEFAULT
                           ? "base"
                           : catalog_tablespace_path(cluster, place.tablespace).text,
                       place.database, place.file);
}

/* On a page that is yet to be cleaned again by recovery, only a hint shows what the server knew. */
static bool is_intact(followed_row followed, const uint8_t *page, uint32_t item, bool is_behind)
{
    heap_row row;

    if (!heap_has_item(page, HEAP_PAGE_BYTES, item) ||
        !heap_row_at(page, HEAP_PAGE_BYTES, item, &row))
        return followed.is_deleted;

    const heap_claim claim = followed.is_deleted ? row.deleter : row.inserter;
    return (claim.id == followed.xid || claim.kind == CLAIM_NEEDED_MULTIXACT) &&
           (!is_behind || claim.kind == CLAIM_COMMITTED);
}

typedef struct row_losses {
    uint64_t sure;
    uint64_t possible; /* on pages that are gone, or older or newer than the WAL's end */
    bool is_gone;
} row_losses;

static void count_losses(const row_follower *follower, const followed_page *followed,
                         row_losses *losses)
{
    const evidence *facts = follower->facts;
    const short_text path = path_of(&facts->log->cluster, followed->place);
    uint8_t page[HEAP_PAGE_BYTES];

    losses->sure += followed->undone;
    tables_read_page(facts->log, path.text, followed->place.block, page);
    if (heap_page_lsn(page) == 0) {
        for (uint32_t item = 1; item <= HEAP_ROWS_MAX; item++)
            losses->possible += followed->rows[item].xid != 0 &&
                                !(followed->rows[item].is_deleted && followed->pruned_lsn != 0);
        losses->is_gone = true;
        return;
    }
    for (uint32_t item = 1; item <= HEAP_ROWS_MAX; item++) {
        const followed_row row = followed->rows[item];
        const uint64_t risk =
            slru_max(followed->pruned_lsn, row.is_deleted ? followed->frozen_lsn : 0);
        const bool is_behind = risk > slru_max(heap_page_lsn(page), facts->log->cluster.start_lsn);

        if (row.xid != 0 && risk != 0 && !is_intact(row, page, item, is_behind))
            ++*(is_behind || heap_page_lsn(page) > follower->heard_end ? &losses->possible
                                                                       : &losses->sure);
    }
}

static void warn_of_table(const evidence *facts, wal_block first, row_losses losses,
                          repair_plan *plan)
{
    const long_text table =
        table_label(&facts->tables.names, path_of(&facts->log->cluster, first).text);
    const short_text rows = text_amount(losses.sure > 0 ? losses.sure : losses.possible, "row");

    if (losses.sure > 0)
        plan_warn(plan,
                  "%s has been vacuumed by wrong statuses: it lacks the changes to %s that the WAL "
                  "has, from block %" PRIu32 " on",
                  table.text, rows.text, first.block);
    else
        plan_warn(plan,
                  "%s may have been vacuumed by wrong statuses: it %s, so the changes to %s cannot "
                  "be checked",
                  table.text,
                  losses.is_gone ? "has been cut short, dropped or rewritten"
                                 : "has pages that recovery will replace",
                  rows.text);
}

/* The pages are in order. */
static bool warn_by_table(row_follower *follower, bool all_at_rest, repair_plan *plan)
{
    row_losses losses = {0};
    wal_block first = {0};
    bool any = false;

    for (size_t i = 0; i < follower->page_count; i++) {
        const wal_block *place = &follower->places[i];
        const bool ends_table =
            i + 1 == follower->page_count || compare_files(place, place + 1) != 0;

        if (losses.sure + losses.possible == 0)
            first = *place;
        count_losses(follower, page_at(follower, *place, false), &losses);
        if (all_at_rest)
            losses.possible = 0;
        if (ends_table && losses.sure + losses.possible > 0) {
            warn_of_table(follower->facts, first, losses, plan);
            any = true;
        }
        if (ends_table)
            losses = (row_losses){0};
    }
    return any;
}

bool vacuumed_find(evidence *facts, repair_plan *plan)
{
    const misread_census census = count_misread(facts);
    row_follower follower = {.facts = facts};

    if (census.followed > 0 && facts->past != NULL)
        past_read(facts->past, hear_record, &follower);
    if (follower.page_count > 0)
        qsort(follower.places, follower.page_count, sizeof *follower.places, compare_places);

    const bool found = warn_by_table(&follower, census.all_at_rest, plan);
    for (size_t i = 0; i < follower.page_count; i++) {
        followed_page *page = page_at(&follower, follower.places[i], false);

        tdelete(page, &follower.tree, compare_places);
        free(page);
    }
    free(follower.places);
    if (census.beyond_proof > 0)
        plan_warn(plan,
                  "the server may have run while %s read wrongly, and vacuumed by that: the "
                  "WAL at hand does not show that no row is lost",
                  text_amount(census.beyond_proof, "xid").text);
    return found || census.beyond_proof > 0;
}
