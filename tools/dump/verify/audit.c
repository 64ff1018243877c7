/*
 * The tables are read first, and then the WAL, so that even under a running server the WAL is at
 * least as new as any hint. Each leaves marks on xids, and the marks are then judged against the
 * log. Only if something is wrong are the tables read again, to count the rows that it concerns.
 */
#include "dump/verify/audit.h"

#include <string.h>

#include "cli/array.h"
#include "cluster/prepared.h"
#include "cluster/unfinished.h"
#include "source/guesses.h"

#define MARK_PAGE_XIDS 32768u
#define MARK_PAGES (XID_LAP / MARK_PAGE_XIDS)
#define BLOCK_XIDS 16384u

/* A row that is further ahead of all else is taken to be damaged. */
#define AHEAD_PLAUSIBLE_MAX (UINT32_C(1) << 28)

/* A row leaves a mark only if the log does not settle it. */
enum {
    ROW_NEEDS = 1,
    ROW_SAYS_COMMITTED = 2,
    ROW_SAYS_ABORTED = 4,
    ROW_OF_FIRST_COMMAND = 8,
    WAL_COMMITS = 16,
    WAL_FOLLOWS = 32, /* from a time when it had not committed, without a break to the end */
    WAL_REPLAYS = 64, /* its outcome, which replaces the log's; or else its preparation */
    IS_PREPARED = 128,

    ROW_CARRIES = ROW_NEEDS | ROW_SAYS_COMMITTED | ROW_SAYS_ABORTED
};

typedef struct audit_state {
    audit *result;
    source *log;
    status_map statuses;
    crash_judge crashes;
    guess_set guesses;
    frozen_limits frozen;
    prepared_xids files; /* in pg_twophase */
    bool has_strays;
    uint64_t oldest;            /* the xids before this one are truncated, */
    uint64_t judged_end;        /* and those from this one on are left to the WAL */
    table_scan counting;        /* the second reading */
    uint8_t *marks[MARK_PAGES]; /* a byte for each xid, on the pages that have any */
} audit_state;

static uint8_t marks_of(const audit_state *state, uint64_t xid)
{
    const uint8_t *page = state->marks[(uint32_t)xid / MARK_PAGE_XIDS];

    return page != NULL ? page[xid % MARK_PAGE_XIDS] : 0;
}

static uint8_t *marks_at(audit_state *state, uint64_t xid)
{
    uint8_t **page = &state->marks[(uint32_t)xid / MARK_PAGE_XIDS];

    if (*page == NULL)
        *page = allocated(calloc(MARK_PAGE_XIDS, 1));
    return &(*page)[xid % MARK_PAGE_XIDS];
}

/* The first xid in [xid, end) that has one of those marks, or `end`. */
static uint64_t next_marked(const audit_state *state, uint64_t xid, uint64_t end, uint8_t wanted)
{
    while (xid < end && (marks_of(state, xid) & wanted) == 0)
        xid += state->marks[(uint32_t)xid / MARK_PAGE_XIDS] != NULL
                   ? 1
                   : MARK_PAGE_XIDS - xid % MARK_PAGE_XIDS;
    return slru_min(xid, end);
}

/* ---- Hearing the rows and the WAL --------------------------------------------------------- */

static bool is_behind(const audit_state *state, uint32_t xid)
{
    return status_map_widen(&state->statuses, xid) >= state->statuses.range.next &&
           (int32_t)(xid - (uint32_t)state->statuses.range.next) < 0;
}

/*
 * A crash can leave the file of a table that never came to be. Nothing reads or freezes its rows.
 */
static bool is_orphan(const table_scan *scan, const table_row *row)
{
    return scan->names.whole && catalog_name(&scan->names, row->path) == NULL;
}

/* Whether a claim is about an xid outside the log, and the server could care. */
static bool is_stray(const audit_state *state, const table_scan *scan, const table_row *row,
                     heap_claim claim)
{
    if (status_map_settles(&state->statuses, claim) ||
        status_map_widen(&state->statuses, claim.id) < state->statuses.range.next)
        return false;
    if (is_behind(state, claim.id))
        return claim.kind != CLAIM_ABORTED && !is_orphan(scan, row);
    return !state->log->cluster.shut_down || !is_orphan(scan, row);
}

static void hear_claim(audit_state *state, const table_row *row, heap_claim claim, bool wrote_last)
{
    static const uint8_t marks[] = {[CLAIM_NEEDED] = ROW_NEEDS,
                                    [CLAIM_COMMITTED] = ROW_SAYS_COMMITTED,
                                    [CLAIM_ABORTED] = ROW_SAYS_ABORTED,
                                    [CLAIM_NEEDED_MULTIXACT] = 0};

    if (status_map_settles(&state->statuses, claim))
        return;
    if (status_map_widen(&state->statuses, claim.id) < state->statuses.range.next ||
        is_stray(state, &state->result->tables, row, claim))
        *marks_at(state, claim.id) |=
            marks[claim.kind] |
            (wrote_last && row->stored->from_first_command ? ROW_OF_FIRST_COMMAND : 0);
}

static void hear_row(void *state, const table_row *row)
{
    hear_claim(state, row, row->inserter, row->deleter.kind == CLAIM_NONE);
    hear_claim(state, row, row->deleter, true);
}

static void hear_xid(audit_state *state, const wal_record *record, uint32_t xid, bool replayed)
{
    uint8_t *marks = marks_at(state, xid);

    /* The list of running transactions may still have one that has just committed. */
    if (record->kind == WAL_RUNNING &&
        status_map_get(&state->statuses, status_map_widen(&state->statuses, xid)) !=
            SLRU_IN_PROGRESS)
        return;
    *marks |= record->kind == WAL_COMMIT ? WAL_COMMITS : WAL_FOLLOWS;
    if (record->kind == WAL_PREPARE)
        *marks |= IS_PREPARED | (replayed ? WAL_REPLAYS : 0);
    if (record->kind == WAL_COMMIT || record->kind == WAL_ABORT)
        *marks = (uint8_t)((*marks & ~IS_PREPARED) | (replayed ? WAL_REPLAYS : 0));
}

static void hear_record(void *context, const wal_record *record, bool replayed)
{
    audit_state *state = context;

    unfinished_hear(&state->crashes, record);
    if (record->xid != 0)
        hear_xid(state, record, record->xid, replayed);
    for (uint32_t i = 0; i < record->listed_count; i++)
        hear_xid(state, record, wal_listed_xid(record, i), replayed);
}

/* Whatever was running or prepared may have ended in the WAL that is missing. */
static void forget_followed(void *context)
{
    audit_state *state = context;

    unfinished_break_off(&state->crashes);
    for (size_t page = 0; page < MARK_PAGES; page++) {
        for (size_t i = 0; state->marks[page] != NULL && i < MARK_PAGE_XIDS; i++)
            state->marks[page][i] &= (uint8_t) ~(WAL_FOLLOWS | IS_PREPARED);
    }
}

static bool hear_all(audit_state *state, bool reads_tables)
{
    audit *result = state->result;

    unfinished_begin(&state->crashes, state->log, &state->statuses);
    result->tables = (table_scan){
        .log = state->log, .statuses = &state->statuses, .visit = hear_row, .state = state};
    if (reads_tables && !tables_scan(&result->tables))
        return false;
    if (!prepared_load(&state->files, state->log) && state->files.damaged.text[0] == '\0')
        return false;
    result->damaged_prepared = state->files.damaged;

    const bool read = replay_read(&result->wal, state->log,
                                  &(replay_listener){hear_record, forget_followed, state});
    if (!result->wal.has_checkpoint) {
        forget_followed(state);
        result->wal.covered_from = UINT64_MAX;
    }

    /* A file stays until the transaction's end is replayed. */
    for (size_t i = 0; i < state->files.count; i++) {
        uint8_t *marks = marks_at(state, state->files.xids[i]);

        *marks |= (*marks & WAL_REPLAYS) == 0 ? IS_PREPARED : 0;
        unfinished_follow(&state->crashes, state->files.xids[i]);
    }
    return read;
}

/* ---- Judging the xids --------------------------------------------------------------------- */

/* Faults of one kind on one page become one, so that garbage does not make thousands. */
static void add_fault(const audit_state *state, problem cause, slru_range xids)
{
    audit *result = state->result;
    audit_fault *last = result->fault_count > 0 ? &result->faults[result->fault_count - 1] : NULL;

    if (last != NULL && last->cause == cause &&
        source_page_of(state->log, last->xids.next - 1) == source_page_of(state->log, xids.oldest))
        last->xids.next = xids.next;
    else
        ARRAY_APPEND(result->faults, result->fault_count, (audit_fault){cause, xids});
}

static bool is_accounted_for(const audit_state *state, uint64_t xid)
{
    const uint8_t marks = marks_of(state, xid);

    return (marks & (WAL_REPLAYS | IS_PREPARED)) == WAL_REPLAYS ||
           ((marks & (WAL_COMMITS | ROW_SAYS_COMMITTED)) == 0 &&
            ((marks & (WAL_FOLLOWS | IS_PREPARED)) != 0 || xid >= state->result->wal.covered_from));
}

/* A checkpoint gives a file to each prepared transaction that recovery would not hear of. */
static bool lacks_its_file(const audit_state *state, uint64_t xid)
{
    return (marks_of(state, xid) & (IS_PREPARED | WAL_REPLAYS)) == IS_PREPARED &&
           state->result->wal.complete && !prepared_has(&state->files, xid);
}

static bool has_unreadable_page(source *log, slru_range run)
{
    const uint64_t end = source_page_end(log, run.next);

    for (uint64_t page = source_page_of(log, run.oldest); page < end; page++) {
        if (source_read_page(log, page, page + 1)->fault != FAULT_NONE)
            return true;
    }
    return false;
}

static problem name_of_zeroes(source *log, slru_range run)
{
    const uint64_t page = source_page_of(log, run.oldest + (run.next - run.oldest) / 2);

    if (source_page_is_zeroed(log, source_read_page(log, page, page + 1)))
        return PROBLEM_ZERO_PAGE;
    return slru_divide_up(run.oldest, BLOCK_XIDS) < run.next / BLOCK_XIDS ? PROBLEM_ZERO_BLOCK
                                                                          : PROBLEM_UNFINISHED;
}

static void judge_run(audit_state *state, slru_range run)
{
    run_census census = {0};
    uint64_t needed = 0;
    bool has_commit = false;
    uint64_t forgotten = 0;

    for (uint64_t xid = run.oldest; xid < run.next; xid++) {
        const uint8_t marks = marks_of(state, xid);

        if (forgotten == 0 && lacks_its_file(state, xid))
            forgotten = xid;
        if (is_accounted_for(state, xid) || guesses_have(&state->guesses, xid))
            continue;
        unfinished_count(&state->crashes, &census, xid,
                         (xid_rows){.exist = (marks & ROW_CARRIES) != 0,
                                    .are_unread = (marks & ROW_CARRIES) == ROW_NEEDS,
                                    .have_first_command = (marks & ROW_OF_FIRST_COMMAND) != 0});
        needed += (marks & ROW_NEEDS) != 0;
        has_commit |= (marks & (WAL_COMMITS | ROW_SAYS_COMMITTED)) != 0;
    }
    if (has_commit || (census.with_rows > 0 && has_unreadable_page(state->log, run)))
        add_fault(state, PROBLEM_LOST_COMMIT, run);
    else if (unfinished_is_misshapen(&state->crashes, run, census))
        add_fault(state, name_of_zeroes(state->log, run), run);
    else if (forgotten != 0)
        add_fault(state, PROBLEM_NO_PREPARED, (slru_range){forgotten, forgotten + 1});
    else if (census.without_evidence > 0)
        add_fault(state, PROBLEM_CRASH_OR_LOSS, run);
    else
        state->result->cut_off += needed;
}

/* The status that the server will have when it has recovered. */
static slru_status recovered_status(const audit_state *state, uint64_t xid)
{
    const uint8_t marks = marks_of(state, xid);

    if ((marks & (WAL_REPLAYS | IS_PREPARED)) != WAL_REPLAYS)
        return status_map_get(&state->statuses, xid);
    return (marks & WAL_COMMITS) != 0 ? SLRU_COMMITTED : SLRU_ABORTED;
}

static problem judge_outcome(const audit_state *state, uint64_t xid)
{
    const uint8_t marks = marks_of(state, xid);
    const bool knows_all = state->result->wal.complete && (marks & WAL_REPLAYS) == 0;

    if ((marks & IS_PREPARED) != 0 && state->result->wal.complete)
        return PROBLEM_PREPARED;

    /* Recovery would mend this one, but not the older ones that share its false bytes. */
    if (status_map_get(&state->statuses, xid) != SLRU_IN_PROGRESS &&
        status_map_get(&state->statuses, xid) != recovered_status(state, xid))
        return PROBLEM_CONTRADICTED;
    if (recovered_status(state, xid) == SLRU_ABORTED)
        return (marks & (WAL_COMMITS | ROW_SAYS_COMMITTED)) != 0 ? PROBLEM_CONTRADICTED
                                                                 : PROBLEM_NONE;
    if ((marks & (WAL_FOLLOWS | WAL_COMMITS)) == WAL_FOLLOWS && knows_all)
        return PROBLEM_CONTRADICTED;
    return (marks & ROW_SAYS_ABORTED) != 0 ? PROBLEM_MARKED : PROBLEM_NONE;
}

static void judge_live(audit_state *state)
{
    const uint64_t end = state->statuses.range.next;

    for (uint64_t xid = state->oldest; (xid = next_marked(state, xid, end, UINT8_MAX)) < end;) {
        slru_range judged = {xid, xid + 1};
        problem cause = PROBLEM_NONE;

        if (recovered_status(state, xid) != SLRU_IN_PROGRESS) {
            cause = judge_outcome(state, xid);
        } else if (xid < state->judged_end) {
            judged = unfinished_run(&state->statuses, xid, state->judged_end);
            judged.oldest = slru_max(judged.oldest, state->oldest);
            judge_run(state, judged);
        } else if ((marks_of(state, xid) & ROW_SAYS_COMMITTED) != 0 &&
                   state->result->wal.complete) {
            cause = PROBLEM_LOST_COMMIT;
        }
        if (cause != PROBLEM_NONE)
            add_fault(state, cause, judged);
        xid = judged.next;
    }
}

/* Without all its WAL, a cluster's log need only have the xids that ended before its checkpoint. */
static void find_bounds(audit_state *state)
{
    const source *log = state->log;
    const replay *wal = &state->result->wal;
    const uint32_t active = log->cluster.oldest_active_xid;

    state->oldest = log->range.oldest;
    if (wal->oldest_kept[KIND_XACT] != 0)
        state->oldest = slru_max(
            state->oldest, source_resolve(log, (typed_xid){.value = wal->oldest_kept[KIND_XACT]}));
    state->judged_end = source_checkpointed_end(log);
    if (log->cluster.ahead_of_logs)
        state->judged_end = state->oldest;
    else if (!wal->complete && !log->cluster.shut_down && active != 0)
        state->judged_end =
            slru_min(state->judged_end, source_resolve(log, (typed_xid){.value = active}));
}

/*
 * Rows that only the WAL freezes still have their xids, which a later pg_control has left behind.
 */
static problem judge_behind(const audit_state *state, uint32_t xid, uint8_t marks)
{
    const cluster_control *cluster = &state->log->cluster;
    const uint32_t age = (uint32_t)cluster->next_xid - xid;

    if (age > cluster->next_xid)
        return PROBLEM_BAD_ROW;
    if (!cluster->shut_down && (cluster->is_backup || state->log->state == SOURCE_LIVE ||
                                state->result->wal.oldest_kept[KIND_XACT] != 0))
        return PROBLEM_NONE;
    if (age > (uint32_t)cluster->next_xid - state->frozen.xid)
        return PROBLEM_BAD_ROW;
    return (marks & ROW_NEEDS) != 0 ? PROBLEM_ROW_TOO_OLD : PROBLEM_NONE;
}

static problem judge_stray(const audit_state *state, uint32_t xid)
{
    const replay *wal = &state->result->wal;
    const uint8_t marks = marks_of(state, xid);
    const int32_t ahead =
        (int32_t)(xid - (uint32_t)slru_max(wal->next_xid, state->log->range.next));

    if (is_behind(state, xid))
        return judge_behind(state, xid, marks);
    if (ahead > (int32_t)AHEAD_PLAUSIBLE_MAX)
        return PROBLEM_BAD_ROW;
    if (state->log->cluster.shut_down)
        return PROBLEM_ROW_AHEAD;
    if ((marks & WAL_COMMITS) != 0)
        return (marks & ROW_SAYS_ABORTED) != 0 ? PROBLEM_MARKED : PROBLEM_NONE;
    return wal->complete && (marks & ROW_SAYS_COMMITTED) != 0 ? PROBLEM_WAL_SHORT : PROBLEM_NONE;
}

static void judge_strays(audit_state *state)
{
    const source *log = state->log;
    const uint64_t end = log->range.oldest + XID_LAP;

    if (!frozen_load(log->place.cluster, &log->cluster, &state->frozen))
        state->frozen.xid = (uint32_t)log->range.oldest;
    for (uint64_t xid = log->range.next;
         !state->has_strays && (xid = next_marked(state, xid, end, ROW_CARRIES)) < end; xid++)
        state->has_strays = judge_stray(state, (uint32_t)xid) != PROBLEM_NONE;
}

/* ---- Counting the rows -------------------------------------------------------------------- */

static int compare_to_fault(const void *xid, const void *fault)
{
    const slru_range xids = ((const audit_fault *)fault)->xids;

    return (*(const uint64_t *)xid >= xids.next) - (*(const uint64_t *)xid < xids.oldest);
}

static bool is_in_question(const audit_state *state, uint64_t xid)
{
    const audit *result = state->result;

    if (guesses_have(&state->guesses, xid))
        return true;
    if (xid >= state->statuses.range.next)
        return judge_stray(state, (uint32_t)xid) == PROBLEM_ROW_AHEAD;
    if (result->fault_count == 0 || bsearch(&xid, result->faults, result->fault_count,
                                            sizeof *result->faults, compare_to_fault) == NULL)
        return false;
    if (recovered_status(state, xid) == SLRU_IN_PROGRESS)
        return !is_accounted_for(state, xid);

    const problem cause = judge_outcome(state, xid);
    return cause != PROBLEM_NONE && cause != PROBLEM_MARKED;
}

static xid_standing standing_of(void *context, uint64_t xid)
{
    const audit_state *state = context;
    const slru_status status = recovered_status(state, xid);

    if (is_in_question(state, xid))
        return XID_UNDECIDED;
    return status == SLRU_COMMITTED ||
                   (status == SLRU_IN_PROGRESS && (marks_of(state, xid) & ROW_SAYS_COMMITTED) != 0)
               ? XID_COMMITTED
               : XID_NOT_COMMITTED;
}

static void list_stray(audit_state *state, const table_row *row, heap_claim claim, bool is_xmin)
{
    audit *result = state->result;
    const problem cause =
        is_stray(state, &state->counting, row, claim) ? judge_stray(state, claim.id) : PROBLEM_NONE;
    const stray_row *last = &result->strays[result->stray_count - (result->stray_count > 0)];

    if (cause == PROBLEM_NONE)
        return;
    result->stray_rows++;
    if (cause == PROBLEM_ROW_TOO_OLD &&
        (result->oldest_stray == 0 || (int32_t)(claim.id - result->oldest_stray) < 0))
        result->oldest_stray = claim.id;
    if (result->stray_count < AUDIT_ROWS_LISTED_MAX &&
        (cause == PROBLEM_BAD_ROW || cause != last->cause ||
         strcmp(last->path.text, row->path) != 0))
        result->strays[result->stray_count++] = (stray_row){
            cause, text_format("%s", row->path), row->block, row->item, claim.id, is_xmin};
}

static void count_row(void *context, const table_row *row)
{
    audit_state *state = context;

    stakes_add(&state->result->at_stake, &state->counting, row, standing_of, state);
    list_stray(state, row, row->inserter, true);
    list_stray(state, row, row->deleter, false);
}

static void unsettle(const audit_state *state, status_map *map, slru_range xids)
{
    for (uint64_t xid = xids.oldest; xid < xids.next; xid++) {
        if (status_map_get(map, xid) != SLRU_IN_PROGRESS && is_in_question(state, xid))
            status_map_set(map, xid, SLRU_IN_PROGRESS);
    }
}

/* The scan gets a map of its own, which does not settle the xids in question. */
static bool count_rows(audit_state *state)
{
    const audit *result = state->result;
    status_map map;

    if (!status_map_load(&map, state->log))
        return false;
    for (size_t i = 0; i < result->fault_count; i++)
        unsettle(state, &map, result->faults[i].xids);
    for (size_t i = 0; i < state->guesses.count; i++)
        unsettle(state, &map,
                 (slru_range){state->guesses.runs[i].first, state->guesses.runs[i].end});
    state->counting =
        (table_scan){.log = state->log, .statuses = &map, .visit = count_row, .state = state};

    const bool read = tables_scan(&state->counting);
    tables_free(&state->counting);
    status_map_free(&map);
    return read;
}

/* ---- The whole ---------------------------------------------------------------------------- */

bool audit_take(audit *result, source *log, bool reads_tables)
{
    audit_state *state = allocated(calloc(1, sizeof *state));

    *result = (audit){.state = state};
    state->result = result;
    state->log = log;
    if (!status_map_load(&state->statuses, log) || !guesses_load(&state->guesses, log) ||
        !hear_all(state, reads_tables))
        return false;
    if (result->damaged_prepared.text[0] != '\0')
        return true;
    find_bounds(state);
    unfinished_close_hearing(&state->crashes);
    judge_live(state);
    judge_strays(state);
    return !reads_tables ||
           (result->fault_count == 0 && state->guesses.count == 0 && !state->has_strays) ||
           count_rows(state);
}

void audit_free(audit *result)
{
    audit_state *state = result->state;

    if (state == NULL)
        return;
    for (size_t page = 0; page < MARK_PAGES; page++)
        free(state->marks[page]);
    unfinished_end(&state->crashes);
    status_map_free(&state->statuses);
    free(state->guesses.runs);
    free(state->files.xids);
    free(state);
    free(result->faults);
    stakes_free(&result->at_stake);
    tables_free(&result->tables);
}

uint32_t audit_next_unused(const audit *result, uint32_t next)
{
    const uint64_t end = (uint64_t)next + AHEAD_PLAUSIBLE_MAX;
    uint64_t unused = next;

    for (uint64_t xid; result->state != NULL &&
                       (xid = next_marked(result->state, unused, end, ROW_CARRIES)) < end;)
        unused = xid + 1;
    return (uint32_t)unused;
}
