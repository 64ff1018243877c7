/* Following the rows of misread transactions through the WAL, and looking for them in the tables.
 */
#include "repair/vacuumed.h"

#include <search.h>
#include <string.h>

#include "cli/array.h"
#include "cluster/wal_rows.h"

#define TABLESPACE_DEFAULT 1663u
#define TABLESPACE_SHARED 1664u
#define CLOCK_SLACK_S 2

/* ---- Which xids need a look --------------------------------------------------------------- */

static struct timespec written_at(const char *directory, const char *name)
{
    struct stat status;

    return stat(path_join(directory, name).text, &status) == 0 ? status.st_mtim
                                                               : (struct timespec){0};
}

static bool is_later(struct timespec one, struct timespec other)
{
    return one.tv_sec != other.tv_sec ? one.tv_sec > other.tv_sec : one.tv_nsec > other.tv_nsec;
}

/* pg_control has the time of its own writing, which shows whether a copy has kept the times. */
static bool was_damaged_at_rest(const evidence *facts, uint64_t xid)
{
    const source *log = facts->log;
    const cluster_control *cluster = &log->cluster;
    const struct timespec control = written_at(log->place.cluster, "global/pg_control");
    const struct timespec damage =
        written_at(log->place.directory, source_stored_name(log, xid / XACT_FILE_XIDS).text);
    const bool wrote_wal_last = !cluster->shut_down && !cluster->is_backup;

    if (facts->past == NULL || !is_later(damage, control) ||
        (!cluster->is_backup && control.tv_sec - CLOCK_SLACK_S > cluster->written_at_s))
        return false;
    for (size_t i = 0; wrote_wal_last && i < facts->past->files.count; i++) {
        const wal_file *file = &facts->past->files.items[i];

        if (!file->archived &&
            !is_later(damage, written_at(path_parent(file->path).text, path_last_name(file->path))))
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

    for (uint64_t xid = facts->log->range.oldest; xid < facts->log->range.next; xid++) {
        if (evidence_page_marks(facts, xid) == 0)
            xid += PAGE_XIDS - 1 - xid % PAGE_XIDS;
        if ((evidence_marks(facts, xid) & MARK_MISREAD) == 0)
            continue;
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
    wal_block place; /* the key of the tree */
    uint64_t cleaned_lsn;
    uint32_t undone; /* rows whose item a later record shows to have been lost */
    followed_row rows[HEAP_ROWS_MAX + 1];
} followed_page;

typedef struct row_follower {
    const evidence *facts;
    void *tree;
    followed_page **pages;
    size_t page_count;
    uint64_t heard_end;
} row_follower;

static int compare_places(const void *left, const void *right)
{
    const wal_block *one = left;
    const wal_block *other = right;
    const int order = memcmp(one, other, offsetof(wal_block, block));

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
    ARRAY_APPEND(follower->pages, follower->page_count, page);
    return page;
}

static void hear_change(void *state, const wal_record *record, row_change change, wal_block place,
                        uint32_t item)
{
    row_follower *follower = state;
    const evidence *facts = follower->facts;
    const uint64_t xid = status_map_widen(&facts->known, record->xid);
    const bool is_misread =
        (evidence_marks(facts, xid) & MARK_MISREAD) != 0 && can_follow(facts, xid);
    followed_page *page = page_at(follower, place, is_misread && change != ROWS_CLEANED);

    if (page == NULL || item > HEAP_ROWS_MAX)
        return;
    if (change == ROWS_CLEANED) {
        page->cleaned_lsn = record->lsn <= facts->past->last_lsn ? record->end : page->cleaned_lsn;
        return;
    }

    /* A row that is there cannot be inserted, nor one that is gone deleted. */
    followed_row *row = &page->rows[item];
    const bool was_undone =
        row->xid != 0 && row->is_deleted == (change == ROW_DELETED) && page->cleaned_lsn != 0;

    page->undone += was_undone;
    if (was_undone || change == ROW_INSERTED || status_map_get(&facts->known, xid) != SLRU_ABORTED)
        *row = (followed_row){is_misread ? record->xid : 0, change == ROW_DELETED};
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
        return followed.is_deleted && !is_behind;

    const heap_claim claim = followed.is_deleted ? row.deleter : row.inserter;
    return (claim.id == followed.xid || claim.kind == CLAIM_NEEDED_MULTIXACT) &&
           (!is_behind || claim.kind == CLAIM_COMMITTED);
}

/* A page that is not at the WAL's end proves nothing, which matters only if a server has run. */
static uint32_t count_undone(const row_follower *follower, const followed_page *followed,
                             bool all_at_rest)
{
    const evidence *facts = follower->facts;
    const short_text path = path_of(&facts->log->cluster, followed->place);
    uint32_t undone = followed->undone;
    uint8_t page[HEAP_PAGE_BYTES];

    if (followed->cleaned_lsn == 0 || catalog_name(&facts->tables.names, path.text) == NULL)
        return 0;
    tables_read_page(facts->log, path.text, followed->place.block, page);

    const bool is_behind = heap_page_lsn(page) < followed->cleaned_lsn &&
                           followed->cleaned_lsn > facts->log->cluster.start_lsn;
    if (all_at_rest && (is_behind || heap_page_lsn(page) > follower->heard_end))
        return undone;
    for (uint32_t item = 1; item <= HEAP_ROWS_MAX; item++)
        undone += followed->rows[item].xid != 0 &&
                  !is_intact(followed->rows[item], page, item, is_behind);
    return undone;
}

static int compare_pages(const void *left, const void *right)
{
    return compare_places(*(followed_page *const *)left, *(followed_page *const *)right);
}

static bool warn_by_table(const row_follower *follower, bool all_at_rest, repair_plan *plan)
{
    const evidence *facts = follower->facts;
    uint64_t rows = 0;
    uint32_t first_block = 0;
    bool any = false;

    for (size_t i = 0; i < follower->page_count; i++) {
        const wal_block place = follower->pages[i]->place;

        first_block = rows == 0 ? place.block : first_block;
        rows += count_undone(follower, follower->pages[i], all_at_rest);
        if (rows == 0 || (i + 1 < follower->page_count &&
                          memcmp(&place, follower->pages[i + 1], offsetof(wal_block, block)) == 0))
            continue;
        plan_warn(plan,
                  "%s has been vacuumed by wrong statuses: the WAL has committed changes to %s "
                  "that it lacks, from block %" PRIu32 " on",
                  table_label(&facts->tables.names, path_of(&facts->log->cluster, place).text).text,
                  text_amount(rows, "row").text, first_block);
        any = true;
        rows = 0;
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
        qsort(follower.pages, follower.page_count, sizeof *follower.pages, compare_pages);

    const bool found = warn_by_table(&follower, census.all_at_rest, plan);
    for (size_t i = 0; i < follower.page_count; i++) {
        tdelete(follower.pages[i], &follower.tree, compare_places);
        free(follower.pages[i]);
    }
    free(follower.pages);
    if (census.beyond_proof > 0)
        plan_warn(plan,
                  "the server may have run while %s read wrongly, and vacuumed by that. Only WAL "
                  "that goes back to them can show that no row is lost",
                  text_amount(census.beyond_proof, "xid").text);
    return found || census.beyond_proof > 0;
}
