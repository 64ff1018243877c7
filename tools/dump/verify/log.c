/* Checking every live page and every file of a log. */
#include "dump/verify/log.h"

#include <string.h>

#include "cluster/multixact.h"
#include "dump/entry.h"
#include "format/frame.h"
#include "format/receipt.h"
#include "source/guesses.h"

/* ---- Blocks that were zeroed or overwritten ----------------------------------------------- */

/*
 * PostgreSQL's files have no checksums, and any bytes are valid statuses. But disks and file
 * systems lose whole blocks, and a block of zeroes or of some other file's data looks like no real
 * workload.
 */

#define BLOCK_BYTES 4096u
#define BLOCK_STATUSES (BLOCK_BYTES * 4)

/* A crash in the middle of a commit leaves sub-committed xids only until the WAL is replayed. */
#define SUB_COMMITTED_PLAUSIBLE_MAX 64u

/*
 * The end of the xids that had all finished when the files were last made whole. Later ones may
 * be in progress for good reason, thousands in a row if they are one transaction's savepoints.
 */
static uint64_t finished_end(const source *log)
{
    const uint64_t end = source_checkpointed_end(log);
    const uint32_t active = log->cluster.oldest_active_xid;

    if (log->cluster.ahead_of_logs)
        return log->range.oldest;
    if (log->cluster.shut_down || active == 0)
        return end;
    return slru_min(end, source_resolve(log, (typed_xid){.value = active}));
}

/* In ASCII no byte has its top bit set, so every fourth xid would have escaped all those aborts. */
static bool looks_like_text(const uint8_t *data, size_t bytes, const tally *counts)
{
    const uint64_t many = slru_max(tally_total(counts) / 16, SOURCE_UNFINISHED_PLAUSIBLE_MAX);

    if (counts->of[ENTRY_IN_PROGRESS] < many || counts->of[ENTRY_ABORTED] < many)
        return false;
    for (size_t i = 0; i < bytes; i++) {
        if (data[i] >= 0x80)
            return false;
    }
    return true;
}

static problem judge_block(reader *input, const source_piece *piece, slru_range block)
{
    const uint64_t count = block.next - block.oldest;
    tally counts = {0};

    tally_add(&counts, input, piece, block);
    if (counts.of[ENTRY_IN_PROGRESS] == count && count > SOURCE_UNFINISHED_PLAUSIBLE_MAX)
        return PROBLEM_ZERO_BLOCK;
    if (counts.of[ENTRY_SUB_COMMITTED] > SUB_COMMITTED_PLAUSIBLE_MAX ||
        looks_like_text(piece->page->data + (block.oldest - piece->page->first) / 4,
                        (size_t)count / 4, &counts))
        return PROBLEM_IMPLAUSIBLE;
    return PROBLEM_NONE;
}

static void suspect_statuses(findings *report, reader *input, const source_piece *piece)
{
    const uint64_t end = slru_min(piece->end, finished_end(&input->log));

    for (uint64_t xid = piece->first; xid < end;) {
        const slru_range block = {xid, slru_min(end, xid - xid % BLOCK_STATUSES + BLOCK_STATUSES)};
        const problem cause = judge_block(input, piece, block);

        if (cause != PROBLEM_NONE && (cause != PROBLEM_ZERO_BLOCK || !report->knows_rows))
            findings_add(report, (finding){.cause = cause, .log = &input->log, .range = block});
        xid = block.next;
    }
}

bool verify_ends_implausibly(reader *input, slru_range range)
{
    const uint64_t last = range.next - 1;

    if (input->log.kind == KIND_MULTIXACT) {
        const uint32_t before = multixact_start(&input->log, last - 1);

        return !multixact_may_span(before, multixact_start(&input->log, last));
    }

    const uint64_t page_first = source_first_entry(&input->log, source_page_of(&input->log, last));
    const uint64_t first =
        slru_max(slru_max(range.oldest, page_first), last - last % BLOCK_STATUSES);
    const source_piece piece = source_read(&input->log, first, range.next);

    return judge_block(input, &piece, (slru_range){piece.first, piece.end}) == PROBLEM_IMPLAUSIBLE;
}

static bool has_commit(reader *statuses, slru_range range)
{
    tally counts = {0};

    for (uint64_t xid = slru_max(range.oldest, statuses->log.range.oldest); xid < range.next;) {
        const source_piece piece = source_read(&statuses->log, xid, range.next);

        tally_add(&counts, statuses, &piece, (slru_range){piece.first, piece.end});
        xid = piece.end;
    }
    return counts.of[ENTRY_COMMITTED] > 0;
}

void verify_commit_times(findings *report, reader *times, reader *statuses)
{
    source *log = &times->log;
    const uint32_t entry_bytes = kind_facts_of(KIND_COMMIT_TS)->group_bytes;
    const uint32_t block_bytes = (uint32_t)slru_min(BLOCK_BYTES, log->page_bytes);
    const slru_range range = {log->range.oldest, finished_end(log)};

    if (range.oldest >= range.next)
        return;
    for (walk path = walk_begin(log, range, "verifying"); walk_next(&path);) {
        const source_page *page = path.piece.page;

        for (uint32_t at = 0; at < log->page_bytes && path.piece.fault == FAULT_NONE;
             at += block_bytes) {
            const slru_range block = {
                slru_max(path.piece.first, page->first + slru_divide_up(at, entry_bytes)),
                slru_min(path.piece.end, page->first + (at + block_bytes) / entry_bytes)};

            if (all_zero(page->data + at, block_bytes) && has_commit(statuses, block))
                findings_add(report,
                             (finding){.cause = PROBLEM_ZERO_BLOCK, .log = log, .range = block});
        }
    }
}

/* ---- Pages -------------------------------------------------------------------------------- */

/* With nothing to say where the log ends, its newest multixact cannot have a known end. */
static bool is_expected(const source *log, const entry_run *run)
{
    return run->value.state == ENTRY_END_UNKNOWN && run->range.next == log->range.next &&
           log->state != SOURCE_CLEAN;
}

/* In a backup of unknown start, the members may have been copied before the newest offsets. */
static uint64_t checked_end(reader *input)
{
    const source *log = &input->log;
    uint64_t end = source_checkpointed_end(log);

    if (log->kind == KIND_MULTIXACT && log->has_cluster && log->cluster.ahead_of_logs) {
        while (end > log->range.oldest && multixact_read(input, end - 1).cause != PROBLEM_NONE)
            end--;
    }
    return end;
}

/*
 * A truncation removes files at once, and records the new limits in pg_control and pg_database only
 * at the next checkpoint. Until then, it looks just like the loss of the oldest files.
 */
static problem judge_fault(const findings *report, const source *log, const source_piece *piece)
{
    const bool leading =
        log->listing.count > 0 && piece->end < log->range.next &&
        source_page_of(log, piece->end) <= log->listing.segments[0] * SLRU_SEGMENT_PAGES;

    if (piece->fault == FAULT_MISSING && leading && log->origin == RANGE_FROM_CLUSTER &&
        log->state != SOURCE_CLEAN && !report->knows_wal)
        return PROBLEM_MAYBE_TRUNCATED;
    return problem_of_fault(piece->fault);
}

static void add_fault(findings *report, const source *log, const source_piece *piece)
{
    const finding found = {.cause = judge_fault(report, log, piece),
                           .log = log,
                           .range = {piece->first, piece->end},
                           .system_errno =
                               piece->fault == FAULT_UNREADABLE ? piece->page->system_errno : 0};

    if (found.cause != PROBLEM_NONE)
        findings_add(report, found);
}

/* That no row depends on such a multixact is known only if every row was read. */
static bool is_left_by_crash(const findings *report, reader *input, const entry_run *run)
{
    if (!report->knows_rows || input->log.kind != KIND_MULTIXACT || !input->has_members)
        return false;

    const bool ends_in_gap = run->value.cause == PROBLEM_END_UNKNOWN;
    const slru_range gap =
        multixact_crash_gap(&input->log, &input->members, run->range.oldest + ends_in_gap);

    multixact_start(&input->log, run->range.oldest); /* the caller's page is the latest again */
    return gap.oldest < gap.next && gap.next >= run->range.next;
}

static void check_entries(findings *report, reader *input, const source_piece *piece)
{
    const source *log = &input->log;

    for (uint64_t number = piece->first; number < piece->end;) {
        const entry_run run = entry_read_run(input, piece, number);

        if (is_expected(log, &run))
            report_note("the end of the newest multixact is unknown");
        else if (run.value.cause != PROBLEM_NONE && !is_left_by_crash(report, input, &run))
            findings_add(report,
                         (finding){.cause = run.value.cause, .log = log, .range = run.range});
        number = run.range.next;
    }
}

/* Reports each file of receipts once. */
static void check_receipt(findings *report, const source *log, const source_page *page,
                          char reported[SLRU_NAME_BYTES])
{
    char name[SLRU_NAME_BYTES];

    if (!log->keeps_receipts || page->receipt != SLRU_NO_RECEIPT ||
        page->number >= log->durable_end)
        return;
    slru_receipts_name(page->number, name);
    if (strcmp(name, reported) != 0) {
        findings_add(report, (finding){.cause = PROBLEM_LOST_RECEIPTS, .log = log, .name = name});
        (void)findings_have(report, PROBLEM_LOST_RECEIPTS); /* prints it, while `name` lasts */
        memcpy(reported, name, sizeof name);
    }
}

static void check_pages(findings *report, reader *input)
{
    source *log = &input->log;
    const slru_range range = {log->range.oldest, checked_end(input)};
    char reported[SLRU_NAME_BYTES] = "";

    for (walk path = walk_begin(log, range, "verifying"); walk_next(&path);) {
        const source_piece *piece = &path.piece;

        if (piece->fault == FAULT_NONE)
            check_receipt(report, log, piece->page, reported);
        if (piece->fault != FAULT_NONE)
            add_fault(report, log, piece);
        else if ((log->kind != KIND_XACT || !report->knows_rows) &&
                 source_page_is_zeroed(log, piece->page))
            findings_add(report, (finding){.cause = PROBLEM_ZERO_PAGE,
                                           .log = log,
                                           .range = {piece->first, piece->end}});
        else if (log->kind == KIND_XACT && log->has_cluster)
            suspect_statuses(report, input, piece);
        else if (log->kind != KIND_XACT && log->kind != KIND_PAGES)
            check_entries(report, input, piece); /* in these two, any bytes are valid */
    }
}

/* Names the files of members that are lost. */
static void check_member_files(findings *report, reader *input)
{
    source *members = &input->members;

    if (!members->has_cluster || members->cluster.ahead_of_logs)
        return;
    multixact_bound_members(input);

    const slru_range range = {members->range.oldest, source_checkpointed_end(members)};
    for (walk path = walk_begin(members, range, "verifying"); walk_next(&path);)
        add_fault(report, members, &path.piece);
}

static void check_lengths(findings *report, const source *log)
{
    for (size_t i = 0; i < log->listing.count; i++) {
        const uint64_t segment = log->listing.segments[i];

        if (source_is_oversized(log, segment))
            findings_add(report,
                         (finding){.cause = PROBLEM_OVERSIZED, .log = log, .segment = segment});
    }
}

/* A cluster's verdict cannot rest on them. Of a log alone, only the files are judged. */
static void check_guesses(findings *report, const source *log)
{
    guess_set guesses;

    if (!guesses_load(&guesses, log)) {
        findings_add(report, (finding){.cause = PROBLEM_GUESSED, .log = log, .name = GUESSES_NAME});
        return;
    }

    const short_text total = text_amount(guesses_total(&guesses), "xid");
    if (guesses.count > 0 && report->whole_cluster)
        findings_add(report, (finding){.cause = PROBLEM_GUESSED,
                                       .log = log,
                                       .name = GUESSES_NAME,
                                       .detail = total.text});
    else if (guesses.count > 0)
        report_warning("the status of %s is a guess; " GUESSES_NAME " has the list", total.text);
    report->guessed += guesses_total(&guesses);
    free(guesses.runs);
}

/* ---- Files that are no part of the log ---------------------------------------------------- */

static void list_leftovers(const findings *report, const source *log)
{
    for (size_t i = 0; i < log->listing.count; i++) {
        const uint64_t page = log->listing.segments[i] * SLRU_SEGMENT_PAGES;

        if (source_first_entry(log, page + SLRU_SEGMENT_PAGES) <= log->range.oldest ||
            source_first_entry(log, page) > log->range.next) {
            char name[SLRU_NAME_BYTES];

            findings_ignore(report, log, source_file_name(log, page, name),
                            "outside the live range");
        }
    }
}

static bool belongs(const source *log, const char *name)
{
    const char *control = log->control.temporary ? SLRU_CONTROL_TEMPORARY_NAME : SLRU_CONTROL_NAME;
    uint64_t segment;

    return slru_geometry_parse(&log->geometry, name, &segment) || strcmp(name, GUESSES_NAME) == 0 ||
           (source_is_native(log) &&
            (strcmp(name, control) == 0 ||
             (source_is_side_file(name) && strcmp(name, SLRU_CONTROL_DRAFT_NAME) != 0)));
}

typedef struct strays {
    const source *log;
    char **names;
    size_t count;
} strays;

static void collect_stray(void *state, const char *name)
{
    strays *found = state;

    if (belongs(found->log, name))
        return;
    found->names = allocated(realloc(found->names, (found->count + 1) * sizeof *found->names));
    found->names[found->count++] = allocated(strdup(name));
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

static void list_ignored(const findings *report, const source *log)
{
    strays found = {.log = log};

    list_leftovers(report, log);
    (void)source_list(log, collect_stray, &found);
    if (found.count > 0)
        qsort(found.names, found.count, sizeof *found.names, compare_names);
    for (size_t i = 0; i < found.count; i++) {
        findings_ignore(report, log, found.names[i], "no part of the log");
        free(found.names[i]);
    }
    free(found.names);
}

void verify_log(findings *report, reader *input)
{
    const source *log = &input->log;

    findings_begin_log(report, input);
    if (log->control_error.code != 0 && !log->control.temporary)
        findings_add(report,
                     (finding){.cause = PROBLEM_CONTROL, .log = log, .name = SLRU_CONTROL_NAME});
    if (log->lacks_commits)
        findings_add(report, (finding){.cause = PROBLEM_MISSING,
                                       .log = log,
                                       .name = SLRU_JOURNAL_NAME,
                                       .advice = "With no WAL, all of it is needed for the latest "
                                                 "commits. Put it back, or lengthen\n"
                                                 "it to 3 MiB with zeroes to have the lost ones "
                                                 "aborted."});
    check_pages(report, input);
    check_lengths(report, log);
    check_guesses(report, log);
    if (input->has_members) {
        check_member_files(report, input);
        check_lengths(report, &input->members);
    }
}

void verify_list_ignored(const findings *report, const reader *input)
{
    list_ignored(report, &input->log);
    if (input->has_members)
        list_ignored(report, &input->members);
}
