/* slru-dump verify: checks every live page and every file, and goes on past damage. */
#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "dump/findings.h"

/* With nothing to say where the log ends, its newest multixact cannot have a known end. */
static bool is_expected(const source *log, const entry_run *run)
{
    return run->value.state == ENTRY_END_UNKNOWN && run->range.next == log->range.next &&
           log->state != SOURCE_CLEAN;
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
    slru_range range = log->range;

    /* The library needs the whole of the oldest page to verify, not just its live part. */
    if (source_is_native(log) && range.oldest < range.next)
        range.oldest = slru_max(source_first_entry(log, source_page_of(log, range.oldest)),
                                log->geometry.first_entry);
    for (walk path = walk_begin(log, range, "verifying"); walk_next(&path);) {
        const source_piece *piece = &path.piece;
        finding found = {.log = log, .range = {piece->first, piece->end}};

        if (piece->fault != FAULT_NONE)
            found.cause = problem_of_fault(piece->fault);
        else if (source_page_is_zeroed(log, piece->page))
            found.cause = PROBLEM_ZERO_PAGE;
        else if (log->kind != KIND_XACT && log->kind != KIND_PAGES)
            check_entries(report, input, piece); /* in these two, any bytes are valid */
        if (found.cause == PROBLEM_UNREADABLE)
            found.system_errno = piece->page->system_errno;
        if (found.cause != PROBLEM_NONE)
            findings_add(report, found);
    }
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

    return slru_geometry_parse(&log->geometry, name, &segment) || strcmp(name, ".") == 0 ||
           strcmp(name, "..") == 0 || (source_is_native(log) && strcmp(name, control) == 0);
}

static void list_ignored(const findings *report, const source *log)
{
    struct dirent **names = NULL;

    list_leftovers(report, log);
    if (source_is_lone(log))
        return;

    const int count = scandir(log->place.directory, &names, NULL, alphasort);
    if (count < 0)
        report_note("cannot list %s: %s", log->place.directory, strerror(errno));
    for (int i = 0; i < count; i++) {
        if (!belongs(log, names[i]->d_name))
            findings_ignore(report, log, names[i]->d_name, "no part of the log");
        free(names[i]);
    }
    free(names);
}

static tool_status verify(reader *input, const invocation *call)
{
    const source *log = &input->log;

    reader_note_state(input);
    if (log->origin == RANGE_FROM_FILES && log->control_error.code == 0)
        report_note("the live range is inferred from the files, so a loss at either end of it "
                    "would not show; --oldest-xid and --next-xid give the true one");

    findings report = findings_begin(input, has_option(call, OPTION_JSON));
    if (log->control_error.code != 0 && !log->control.temporary)
        findings_add(&report, (finding){.cause = PROBLEM_CONTROL, .log = log});
    check_pages(&report, input);
    check_lengths(&report, log);
    if (input->has_members)
        check_lengths(&report, &input->members);
    findings_begin_ignored(&report);
    list_ignored(&report, log);
    if (input->has_members)
        list_ignored(&report, &input->members);
    return findings_end(&report);
}

tool_status run_verify(const invocation *call)
{
    return with_reader(call, verify);
}
