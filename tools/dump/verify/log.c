/* Checking every live page and every file of a log. */
#include "dump/verify/log.h"

#include <string.h>

#include "dump/multixact.h"
#include "dump/verify/suspect.h"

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
static problem judge_fault(const source *log, const source_piece *piece)
{
    const bool leading =
        log->listing.count > 0 && piece->end < log->range.next &&
        source_page_of(log, piece->end) <= log->listing.segments[0] * SLRU_SEGMENT_PAGES;

    if (piece->fault == FAULT_MISSING && leading && log->origin == RANGE_FROM_CLUSTER &&
        log->state != SOURCE_CLEAN)
        return PROBLEM_MAYBE_TRUNCATED;
    return problem_of_fault(piece->fault);
}

static void add_fault(findings *report, const source *log, const source_piece *piece)
{
    const finding found = {.cause = judge_fault(log, piece),
                           .log = log,
                           .range = {piece->first, piece->end},
                           .system_errno =
                               piece->fault == FAULT_UNREADABLE ? piece->page->system_errno : 0};

    if (found.cause != PROBLEM_NONE)
        findings_add(report, found);
}

static void check_entries(findings *report, reader *input, const source_piece *piece)
{
    const source *log = &input->log;

    for (uint64_t number = piece->first; number < piece->end;) {
        const entry_run run = entry_read_run(input, piece, number);

        if (is_expected(log, &run))
            report_note("the end of the newest multixact is unknown");
        else if (run.value.cause != PROBLEM_NONE)
            findings_add(report,
                         (finding){.cause = run.value.cause, .log = log, .range = run.range});
        number = run.range.next;
    }
}

static void check_pages(findings *report, reader *input)
{
    source *log = &input->log;
    slru_range range = {log->range.oldest, checked_end(input)};

    /* The library needs the whole of the oldest page to verify, not just its live part. */
    if (source_is_native(log) && range.oldest < range.next)
        range.oldest = slru_max(source_first_entry(log, source_page_of(log, range.oldest)),
                                log->geometry.first_entry);
    for (walk path = walk_begin(log, range, "verifying"); walk_next(&path);) {
        const source_piece *piece = &path.piece;

        if (piece->fault != FAULT_NONE)
            add_fault(report, log, piece);
        else if (source_page_is_zeroed(log, piece->page))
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

    return slru_geometry_parse(&log->geometry, name, &segment) ||
           (source_is_native(log) &&
            (strcmp(name, control) == 0 ||
             (slru_is_side_file(name) && strcmp(name, SLRU_CONTROL_DRAFT_NAME) != 0)));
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
    slru_error error;

    list_leftovers(report, log);
    if (slru_directory_list(&log->directory, collect_stray, &found, &error) < 0)
        report_note("%s", error.message);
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
    check_pages(report, input);
    check_lengths(report, log);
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
