/* Hearing the WAL, the copy and the tables, in that order. */
#include "repair/evidence.h"

#include <string.h>
#include <sys/mman.h>

#include "cli/array.h"
#include "cluster/prepared.h"

/* ---- Marks -------------------------------------------------------------------------------- */

static bool is_mapped(const evidence *facts, uint64_t xid)
{
    return xid - facts->known.first < facts->known.count;
}

static size_t page_index(const evidence *facts, uint64_t xid)
{
    return (size_t)((xid - facts->known.first) / PAGE_XIDS);
}

unsigned evidence_page_marks(const evidence *facts, uint64_t xid)
{
    return is_mapped(facts, xid) ? facts->page_marks[page_index(facts, xid)] : 0;
}

unsigned evidence_marks(const evidence *facts, uint64_t xid)
{
    return evidence_page_marks(facts, xid) != 0 ? facts->marks[xid - facts->known.first] : 0;
}

uint64_t evidence_next(const evidence *facts, uint64_t xid, unsigned wanted)
{
    const uint64_t end = facts->log->range.next;

    xid = slru_max(xid, facts->log->range.oldest);
    while (xid < end && (evidence_marks(facts, xid) & wanted) == 0)
        xid += evidence_page_marks(facts, xid) != 0 ? 1 : PAGE_XIDS - xid % PAGE_XIDS;
    return slru_min(xid, end);
}

void evidence_mark(evidence *facts, uint64_t xid, unsigned mark)
{
    if (is_mapped(facts, xid)) {
        facts->marks[xid - facts->known.first] |= (uint16_t)mark;
        facts->page_marks[page_index(facts, xid)] |= PAGE_MARKED;
    }
}

/*
 * Holds a source's outcome for a live xid against the log. `is_due` says that it had ended at the
 * checkpoint, so that the log should have it.
 */
static void check_log(evidence *facts, uint64_t xid, slru_status status, bool is_due)
{
    const slru_status known = status_map_get(&facts->known, xid);

    if (known == SLRU_IN_PROGRESS && is_due && !guesses_have(&facts->guesses, xid))
        facts->page_marks[page_index(facts, xid)] |= PAGE_OUTDATED;
    if (known != SLRU_IN_PROGRESS && known != status && facts->overrules &&
        (evidence_marks(facts, xid) & MARK_WAL) == 0)
        facts->page_marks[page_index(facts, xid)] |= PAGE_DISCREDITED;
}

/*
 * The WAL is the record from which all else is made, and a copy was taken before the damage. A
 * server that ran on a damaged log took every lost xid for aborted and left hints that say so,
 * which makes those the weakest word of all.
 */
slru_status testimony_verdict(testimony said)
{
    const unsigned word = said.wal != 0                        ? said.wal
                          : said.copy != 0                     ? said.copy
                          : (said.hints & SLRU_COMMITTED) != 0 ? SLRU_COMMITTED
                          : said.log != 0                      ? said.log
                                                               : said.hints;

    return (word & SLRU_COMMITTED) != 0 ? SLRU_COMMITTED : (slru_status)word;
}

/* ---- The WAL ------------------------------------------------------------------------------ */

typedef struct wal_outcome {
    uint32_t xid;
    slru_status status;
    uint64_t lsn;
} wal_outcome;

typedef struct wal_listener {
    evidence *facts;
    uint64_t own_start;
    uint64_t since; /* these are of the stretch in hand */
    uint64_t complete_from;

    /*
     * Records have xids of 32 bits, and an archive may go back to an earlier lap of the same
     * numbers. Only checkpoints tell the lap, so outcomes wait for the first after each gap.
     */
    uint64_t nearby_xid; /* 0 until then */
    wal_outcome *waiting;
    size_t waiting_count;
} wal_listener;

static uint64_t xid_near(uint64_t nearby, uint32_t xid)
{
    return nearby + (uint64_t)(int64_t)(int32_t)(xid - (uint32_t)nearby);
}

static void hear_outcome(wal_listener *listener, wal_outcome outcome)
{
    evidence *facts = listener->facts;
    const cluster_control *cluster = &facts->log->cluster;
    const bool first_lap = facts->log->range.next <= XID_LAP;
    const uint64_t xid = first_lap ? outcome.xid : xid_near(listener->nearby_xid, outcome.xid);

    if (!first_lap && listener->nearby_xid == 0) {
        ARRAY_APPEND(listener->waiting, listener->waiting_count, outcome);
    } else if (xid_is_live(facts->log, xid) &&
               (status_map_get(&facts->known, xid) != outcome.status || facts->overrules ||
                evidence_marks(facts, xid) != 0)) {
        check_log(facts, xid, outcome.status, outcome.lsn < cluster->start_lsn);
        evidence_mark(facts, xid, (unsigned)outcome.status << MARK_WAL_SHIFT);
        status_map_set(&facts->known, xid, outcome.status);
    }
}

static void learn_lap(wal_listener *listener, uint64_t lsn, uint64_t next_xid)
{
    const size_t count = listener->waiting_count;

    listener->nearby_xid = slru_max(next_xid, 1);
    listener->waiting_count = 0;
    for (size_t i = 0; i < count; i++) {
        if (listener->waiting[i].lsn + WAL_SAME_LAP_BYTES >= lsn)
            hear_outcome(listener, listener->waiting[i]);
    }
}

static void hear_checkpoint(wal_listener *listener, const wal_record *record)
{
    evidence *facts = listener->facts;
    log_copy *copy = facts->copy;
    cluster_control checkpoint = facts->log->cluster;

    if (!cluster_checkpoint_decode(record->data, record->bytes, &checkpoint))
        return;
    checkpoint.shut_down = false; /* prepared transactions may outlast even that */
    learn_lap(listener, record->lsn, checkpoint.next_xid);

    /*
     * The next xid was read after the redo point and before the record was written. A transaction
     * from that xid on can thus have committed between the two, but no earlier.
     */
    if (checkpoint.redo_lsn >= listener->since)
        listener->complete_from = slru_min(listener->complete_from, checkpoint.next_xid);
    if (past_is_checkpoint(facts->past, record))
        facts->complete_from = slru_min(facts->complete_from, listener->complete_from);
    if (copy != NULL && record->lsn < copy->shared_end)
        copy->trusted_end = slru_max(copy->trusted_end, settled_end(facts->log, &checkpoint));
}

static void hear_xid(wal_listener *listener, const wal_record *record, uint32_t xid)
{
    evidence *facts = listener->facts;
    const cluster_control *cluster = &facts->log->cluster;
    const bool is_past = record->lsn <= facts->past->last_lsn;

    if (is_past && (record->kind == WAL_COMMIT || record->kind == WAL_ABORT))
        hear_outcome(listener,
                     (wal_outcome){xid, record->kind == WAL_COMMIT ? SLRU_COMMITTED : SLRU_ABORTED,
                                   record->lsn});
    else if (record->lsn >= cluster->start_lsn)
        evidence_mark(facts, xid_near(cluster->next_xid, xid),
                      is_past && record->kind == WAL_PREPARE ? MARK_PREPARED : MARK_RUNNING);
    else if (record->kind == WAL_PREPARE &&
             record->lsn + WAL_SAME_LAP_BYTES >= cluster->start_lsn &&
             status_map_get(&facts->known, xid_near(cluster->next_xid, xid)) == SLRU_IN_PROGRESS)
        evidence_mark(facts, xid_near(cluster->next_xid, xid), MARK_PREPARING);
}

static void note_use(evidence *facts, const wal_record *record)
{
    const int32_t ahead = (int32_t)(record->xid - (uint32_t)facts->unused_from);

    if (record->xid != 0 && record->lsn >= facts->log->cluster.start_lsn && ahead >= 0)
        facts->unused_from += (uint64_t)ahead + 1;
}

static void hear_record(void *state, const wal_record *record, uint64_t since)
{
    wal_listener *listener = state;

    note_use(listener->facts, record);
    if (since != listener->since) {
        listener->since = listener->facts->complete_since = since;
        listener->complete_from = UINT64_MAX;
        listener->nearby_xid = 0;
        unfinished_break_off(&listener->facts->crashes);
    }
    past_multixacts_hear(&listener->facts->multixacts->logged, record);
    if (record->lsn >= listener->own_start)
        unfinished_hear(&listener->facts->crashes, record);
    if (record->kind == WAL_CHECKPOINT && record->lsn <= listener->facts->past->last_lsn)
        hear_checkpoint(listener, record);

    /* A list of running transactions proves nothing: it may have one whose commit is written. */
    if (record->kind > WAL_PREPARE || record->xid == 0)
        return;
    hear_xid(listener, record, record->xid);
    for (uint32_t i = 0; i < record->listed_count; i++)
        hear_xid(listener, record, wal_listed_xid(record, i));
}

/*
 * A checkpoint gives a file to each transaction that is still prepared. A backup may lack one that
 * ended while it ran.
 */
static void find_unfiled(evidence *facts)
{
    const uint64_t end = facts->log->cluster.is_backup ? 0 : facts->log->range.next;

    for (uint64_t xid = facts->complete_from;
         (xid = evidence_next(facts, xid, MARK_PREPARING)) < end; xid++) {
        if ((evidence_marks(facts, xid) & (MARK_WAL | MARKS_OF_RECOVERY)) != 0)
            continue;
        evidence_mark(facts, xid, MARK_PREPARED);
        facts->unfiled_xid = facts->unfiled_xid != 0 ? facts->unfiled_xid : xid;
    }
}

static void hear_wal(evidence *facts)
{
    const cluster_control *cluster = &facts->log->cluster;
    wal_listener listener = {.facts = facts, .own_start = past_own_start(facts->past)};

    past_read(facts->past, hear_record, &listener);
    facts->loose = lineage_find_loose(facts->past);
    if (!facts->past->has_checkpoint)
        unfinished_break_off(&facts->crashes);
    learn_lap(&listener, cluster->checkpoint_lsn, cluster->next_xid);
    free(listener.waiting);

    /* Recovery replays all that the xids do which were assigned after its checkpoint. */
    if (cluster->shut_down)
        return;
    facts->complete_from = slru_min(facts->complete_from, cluster->next_xid);
    if (cluster->start_lsn == cluster->start_checkpoint_lsn ||
        (facts->past->replays_all && facts->past->has_checkpoint))
        facts->running_from = cluster->next_xid;
    else
        facts->running_from = settled_end(facts->log, cluster);
}

/* ---- The copy ----------------------------------------------------------------------------- */

/* It leaves no marks, since it can be asked again. */
static bool hear_copy_page(evidence *facts, uint64_t first)
{
    const uint8_t *known = facts->known.statuses + (first - facts->known.first) / XIDS_PER_BYTE;
    const uint64_t number = first / PAGE_XIDS;
    uint8_t statuses[PAGE_XIDS];

    if (!copy_has_page(facts->copy, number) ||
        memcmp(known, statuses_read(&facts->copy->log, number)->data, SLRU_PAGE_BYTES) == 0)
        return true;
    if (!copy_statuses(facts->copy, number, statuses))
        return false;
    for (uint64_t xid = first; xid < first + PAGE_XIDS; xid++) {
        const uint8_t status = statuses[xid - first];

        if (!slru_status_is_final(status) || !xid_is_live(facts->log, xid) ||
            (evidence_marks(facts, xid) & MARKS_OF_RECOVERY) != 0)
            continue;
        check_log(facts, xid, status, xid < facts->running_from);
        if (status_map_get(&facts->known, xid) == SLRU_IN_PROGRESS)
            status_map_set(&facts->known, xid, status);
    }
    return true;
}

/* ---- The tables --------------------------------------------------------------------------- */

/* A cluster that was not shut down has rows of xids that only its WAL knows of. */
static void note_stray(evidence *facts, const table_row *row, heap_claim claim)
{
    const uint32_t before = (uint32_t)facts->log->range.oldest - claim.id;
    const uint32_t after = claim.id - (uint32_t)facts->log->range.next + 1;
    stray_row *stray = before < after ? &facts->too_old : &facts->too_new;
    const uint32_t distance = (uint32_t)slru_min(before, after);
    const bool matters = before < after
                             ? claim.kind == CLAIM_NEEDED
                             : claim.kind != CLAIM_ABORTED && facts->log->cluster.shut_down;

    if (matters && distance > stray->distance)
        *stray =
            (stray_row){distance, claim.id, text_format("%s", row->path), row->block, row->item};
}

/* Such a hint decides, so the transaction's other rows need no look. */
static void hear_hinted_commit(evidence *facts, uint64_t xid)
{
    check_log(facts, xid, SLRU_COMMITTED, xid < facts->running_from);
    if (status_map_get(&facts->known, xid) == SLRU_IN_PROGRESS &&
        !guesses_have(&facts->guesses, xid))
        status_map_set(&facts->known, xid, SLRU_COMMITTED);
}

static void hear_claim(evidence *facts, const table_row *row, heap_claim claim, bool wrote_last)
{
    const uint64_t xid = status_map_widen(&facts->known, claim.id);

    if (status_map_settles(&facts->known, claim))
        return;
    if (xid >= facts->log->range.next) {
        note_stray(facts, row, claim);
        return;
    }
    if (claim.kind == CLAIM_COMMITTED)
        hear_hinted_commit(facts, xid);
    if (wrote_last && row->stored->from_first_command)
        evidence_mark(facts, xid, MARK_FIRST_COMMAND);
    evidence_mark(facts, xid,
                  claim.kind == CLAIM_NEEDED      ? MARK_NEEDED
                  : claim.kind == CLAIM_COMMITTED ? SLRU_COMMITTED
                                                  : SLRU_ABORTED);
}

static void hear_row(void *state, const table_row *row)
{
    hear_claim(state, row, row->inserter, row->deleter.kind == CLAIM_NONE);
    hear_claim(state, row, row->deleter, true);
}

typedef struct row_visitor {
    evidence *facts;
    void (*visit)(void *state, const table_row *row);
    void *state;
} row_visitor;

static void visit_row(void *state, const table_row *row)
{
    const row_visitor *visitor = state;

    visitor->visit(visitor->state, row);
}

static bool find_updater(void *state, uint32_t multixact, uint32_t *xid)
{
    const row_visitor *visitor = state;

    return entries_find_updater(visitor->facts->multixacts, multixact, xid);
}

static void note_lsn(void *state, uint64_t lsn)
{
    lineage_note_page(&((const row_visitor *)state)->facts->loose, lsn);
}

bool evidence_scan(evidence *facts, table_scan *scan, const table_scan *earlier,
                   void (*visit)(void *state, const table_row *row), void *state)
{
    row_visitor visitor = {facts, visit, state};

    *scan = (table_scan){.log = facts->log,
                         .statuses = &facts->known,
                         .visit = visit_row,
                         .state = &visitor,
                         .find_updater = find_updater,
                         .note_lsn = note_lsn,
                         .earlier = earlier};

    const bool read = tables_scan(scan);
    scan->state = NULL;
    return read;
}

/* ---- Losses that read without an error ---------------------------------------------------- */

/*
 * What the WAL clears does not count against the rest of a run. It is marked all the same if the
 * whole run looks wrong, so that it is stored as aborted, and outlasts that WAL.
 */
static void judge_run(evidence *facts, slru_range run)
{
    run_census whole = {0};
    run_census uncleared = {0};

    for (uint64_t xid = run.oldest; xid < run.next; xid++) {
        const unsigned marks = evidence_marks(facts, xid);
        const xid_rows rows = {.exist = (marks & MARKS_OF_ROWS) != 0,
                               .are_unread = (marks & MARKS_OF_ROWS) == MARK_NEEDED,
                               .have_first_command = (marks & MARK_FIRST_COMMAND) != 0};

        if ((marks & MARKS_OF_RECOVERY) != 0 || guesses_have(&facts->guesses, xid))
            continue;
        unfinished_count(&facts->crashes, &whole, xid, rows);
        if (xid < facts->complete_from && !unfinished_is_followed(&facts->crashes, xid))
            unfinished_count(&facts->crashes, &uncleared, xid, rows);
    }
    if (!unfinished_is_doubtful(&facts->crashes, run, uncleared))
        run.oldest = unfinished_is_doubtful(&facts->crashes, run, whole)
                         ? slru_max(run.oldest, facts->complete_from)
                         : run.next;
    for (uint64_t xid = run.oldest; xid < run.next; xid++) {
        if ((evidence_marks(facts, xid) & MARKS_OF_ROWS) != 0)
            evidence_mark(facts, xid, MARK_DOUBTED);
    }
}

static void judge_runs(evidence *facts)
{
    const uint64_t end = source_checkpointed_end(facts->log);

    for (uint64_t xid = 0; (xid = evidence_next(facts, xid, MARKS_OF_ROWS)) < end;) {
        slru_range run = {xid, xid + 1};

        if (status_map_get(&facts->known, xid) == SLRU_IN_PROGRESS) {
            run = unfinished_run(&facts->known, xid, end);
            judge_run(facts, run);
        }
        xid = run.next;
    }
}

/*
 * A page that reads well and lacks an outcome is from an older copy of its file, or was partly
 * zeroed. Then no zero in that file can be taken for a transaction that a crash cut off.
 */
static void spread_outdated(evidence *facts)
{
    const uint64_t first = facts->known.first / PAGE_XIDS;
    const uint64_t end = first + facts->known.count / PAGE_XIDS;

    for (uint64_t start = first, stop; start < end; start = stop) {
        bool outdated = false;

        stop = slru_min(end, (start / SLRU_SEGMENT_PAGES + 1) * SLRU_SEGMENT_PAGES);
        for (uint64_t page = start; page < stop; page++)
            outdated |= (facts->page_marks[page - first] & PAGE_OUTDATED) != 0 &&
                        statuses_read(facts->log, page)->damaged == 0;
        for (uint64_t page = start; page < stop; page++) {
            facts->page_marks[page - first] &= (uint8_t)~PAGE_OUTDATED;
            facts->page_marks[page - first] |= outdated ? PAGE_OUTDATED : 0;
        }
    }
}

/*
 * A page with one false outcome may be an older release's guess, or another file's bytes. Takes all
 * but the WAL's word out of the map for such pages, and returns whether there are any.
 */
static bool forget_discredited(evidence *facts)
{
    bool any = false;

    for (uint64_t first = facts->known.first; is_mapped(facts, first); first += PAGE_XIDS) {
        if ((evidence_page_marks(facts, first) & PAGE_DISCREDITED) == 0)
            continue;
        any = true;
        for (uint64_t xid = first; xid < first + PAGE_XIDS; xid++) {
            if ((evidence_marks(facts, xid) & MARK_WAL) == 0)
                status_map_set(&facts->known, xid, SLRU_IN_PROGRESS);
        }
    }
    return any;
}

/* ---- All of them -------------------------------------------------------------------------- */

static size_t marks_bytes(const evidence *facts)
{
    return (size_t)(facts->known.count + 1) * sizeof *facts->marks;
}

/* Only the parts that are written take memory. */
static void *reserve(size_t bytes)
{
    const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    /* cppcheck-suppress invalidFunctionArg */
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, flags, -1, 0);

    if (memory == MAP_FAILED)
        return allocated(NULL);
    return memory;
}

static bool load_log(evidence *facts)
{
    if (!status_map_load(&facts->known, facts->log))
        return false;
    unfinished_begin(&facts->crashes, facts->log, &facts->known);

    const size_t pages = (size_t)(facts->known.count / PAGE_XIDS);
    facts->marks = reserve(marks_bytes(facts));
    facts->page_marks = allocated(calloc(pages + 1, 1));

    const slru_range foreign = status_map_foreign_end(facts->log);
    facts->ends_foreign = foreign.oldest < foreign.next;
    if (facts->ends_foreign && facts->overrules)
        facts->page_marks[page_index(facts, foreign.oldest)] |= PAGE_DISCREDITED;
    for (size_t i = 0; i < facts->guesses.count; i++) {
        const guessed_run *run = &facts->guesses.runs[i];

        for (uint64_t xid = run->first; xid < slru_min(run->end, facts->log->range.next); xid++)
            status_map_set(&facts->known, xid, SLRU_IN_PROGRESS);
    }
    return true;
}

static bool hear_prepared_and_wal(evidence *facts)
{
    prepared_xids prepared;

    if (!prepared_load(&prepared, facts->log))
        return false;
    for (size_t i = 0; i < prepared.count; i++)
        evidence_mark(facts, prepared.xids[i], MARK_PREPARED);
    if (facts->past != NULL)
        hear_wal(facts);
    find_unfiled(facts);
    for (size_t i = 0; i < prepared.count; i++)
        unfinished_follow(&facts->crashes, prepared.xids[i]);
    unfinished_close_hearing(&facts->crashes);
    free(prepared.xids);
    return true;
}

static bool hear_copy_and_tables(evidence *facts)
{
    for (uint64_t at = 0; facts->copy != NULL && at < facts->known.count; at += PAGE_XIDS) {
        if (!hear_copy_page(facts, facts->known.first + at))
            return false;
    }
    tables_free(&facts->tables);
    facts->tables = (table_scan){0};
    return !facts->has_tables || evidence_scan(facts, &facts->tables, NULL, hear_row, facts);
}

bool evidence_hear_wal(evidence *facts)
{
    facts->complete_from = facts->running_from = UINT64_MAX;
    facts->unused_from = facts->log->cluster.next_xid;
    facts->has_tables = tables_exist(facts->log);
    facts->in_cluster = facts->has_tables || facts->past != NULL;
    if (!guesses_load(&facts->guesses, facts->log))
        return false;
    return !facts->in_cluster || (load_log(facts) && hear_prepared_and_wal(facts));
}

bool evidence_hear_rest(evidence *facts)
{
    if (!facts->in_cluster)
        return true;
    if (facts->copy != NULL && facts->has_tables &&
        !lineage_check_copy(facts->copy, facts->log, &facts->known))
        return false;
    if (!hear_copy_and_tables(facts) || (forget_discredited(facts) && !hear_copy_and_tables(facts)))
        return false;
    if (facts->past != NULL)
        lineage_check_wal(&facts->loose, facts->past);
    judge_runs(facts);
    spread_outdated(facts);
    return true;
}

void evidence_free(evidence *facts)
{
    if (facts->marks != NULL)
        munmap(facts->marks, marks_bytes(facts));
    free(facts->page_marks);
    free(facts->loose.stretches);
    free(facts->guesses.runs);
    tables_free(&facts->tables);
    unfinished_end(&facts->crashes);
    status_map_free(&facts->known);
}
