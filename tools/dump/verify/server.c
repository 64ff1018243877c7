/* Checks that matter only because a server is to run on these files. */
#include "dump/verify/server.h"

#include <errno.h>
#include <inttypes.h>

#include "dump/verify/log.h"

/* A backup in an archive, or compressed file by file, is unpacked before any server sees it. */
static bool stat_control(const char *data_directory, struct stat *control)
{
    return stat(path_join(data_directory, "global/pg_control").text, control) == 0;
}

/*
 * The server runs as the owner of pg_control, so a file that root has copied in from a backup
 * stops it. A cluster that is root's or read-only throughout is a copy.
 */
static bool is_servers_own(const char *data_directory, struct stat *control)
{
    struct stat top;

    return stat_control(data_directory, control) && control->st_uid != 0 &&
           stat(data_directory, &top) == 0 && ((control->st_mode | top.st_mode) & S_IWUSR) != 0;
}

static bool is_accessible(const char *data_directory, const char *path, mode_t needed)
{
    struct stat control;
    struct stat file;

    if (!is_servers_own(data_directory, &control) || stat(path, &file) != 0)
        return true;

    const unsigned shift = file.st_uid == control.st_uid   ? 6
                           : file.st_gid == control.st_gid ? 3
                                                           : 0;
    return (file.st_mode >> shift & needed) == needed;
}

problem server_directory_problem(const char *data_directory, const char *name)
{
    const long_text path = path_join(data_directory, name);

    if (path_type(path.text) != S_IFDIR)
        return errno == EACCES ? PROBLEM_NO_ACCESS : PROBLEM_NO_DIRECTORY;
    return is_accessible(data_directory, path.text, S_IRWXO) ? PROBLEM_NONE : PROBLEM_NO_ACCESS;
}

problem server_segment_problem(const source *log, uint64_t segment)
{
    const long_text path = path_join(log->place.directory, source_stored_name(log, segment).text);
    struct stat control;

    if (stat_control(log->place.cluster, &control) && source_is_compressed(log, segment))
        return PROBLEM_COMPRESSED;

    /* The server writes to the newest segment, and replaying the WAL may write to any. */
    const bool is_written = log->state == SOURCE_CRASHED ||
                            segment >= source_page_of(log, log->range.next) / SLRU_SEGMENT_PAGES;
    return is_accessible(log->place.cluster, path.text, S_IROTH | (is_written ? S_IWOTH : 0))
               ? PROBLEM_NONE
               : PROBLEM_NO_ACCESS;
}

/* Of pg_subtrans only one segment matters: the server starts by clearing it. */
static problem parents_problem(const char *data_directory, const cluster_control *control,
                               short_text *name)
{
    const kind_facts *facts = kind_facts_of(KIND_SUBTRANS);
    const uint32_t segment_xids = control->page_bytes / facts->group_bytes * SLRU_SEGMENT_PAGES;

    *name = text_format("%s/%04" PRIX32, facts->directory,
                        (uint32_t)control->next_xid / (uint32_t)slru_max(segment_xids, 1));

    const long_text path = path_join(data_directory, name->text);
    return path_type(path.text) != S_IFDIR && is_accessible(data_directory, path.text, S_IWOTH)
               ? PROBLEM_NONE
               : PROBLEM_NO_ACCESS;
}

/* Copies made through git or an object store lose the empty ones. */
static void check_directories(findings *report, const char *data_directory,
                              const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const problem cause = server_directory_problem(data_directory, names[i]);
        long_text advice;

        snprintf(
            advice.text, sizeof advice.text,
            "As the server's user, make it, and verify again to see whether its files are needed:\n"
            "    mkdir -p DATA/%s",
            names[i]);
        if (cause != PROBLEM_NONE)
            findings_add(report,
                         (finding){.cause = cause,
                                   .name = names[i],
                                   .advice = cause == PROBLEM_NO_DIRECTORY ? advice.text : NULL});
    }
}

void server_check_file(findings *report, const char *data_directory, const char *name)
{
    if (!is_accessible(data_directory, path_join(data_directory, name).text, S_IROTH | S_IWOTH))
        findings_add(report, (finding){.cause = PROBLEM_NO_ACCESS, .name = name});
}

static void check_top(findings *report, const char *data_directory, const cluster_control *control)
{
    const char *const names[] = {
        "base",        cluster_wal_directory(control), "pg_tblspc",
        "pg_replslot", "pg_logical/snapshots",         "pg_logical/mappings"};
    const mode_t forbidden = S_IRWXO | (control->major >= 1100 ? S_IWGRP : S_IRWXG);
    struct stat owner;
    struct stat top;

    check_directories(report, data_directory, names, sizeof names / sizeof names[0]);
    if (path_type(path_join(data_directory, "PG_VERSION").text) != S_IFREG)
        findings_add(report, (finding){.cause = PROBLEM_MISSING,
                                       .name = "PG_VERSION",
                                       .advice = "Each database has a copy of it:\n"
                                                 "    cp -p DATA/base/1/PG_VERSION DATA"});
    if (report->first != NULL && report->first->log.state != SOURCE_LIVE &&
        path_type(path_join(data_directory, "postmaster.pid").text) != 0)
        report_note("postmaster.pid is there, but its server does not show from here; make sure "
                    "that none runs on this directory in another container or on another host");
    if (control->has_stale_label)
        findings_add(report, (finding){.cause = PROBLEM_STALE_LABEL, .name = "backup_label"});
    if (!is_servers_own(data_directory, &owner) || stat(data_directory, &top) != 0) {
        if (stat_control(data_directory, &owner))
            report_note("%s is root's or read-only, so owners and modes were not checked; a server "
                        "needs it to be its own user's",
                        data_directory);
        return;
    }
    if (top.st_uid != owner.st_uid)
        findings_add(report, (finding){.cause = PROBLEM_NO_ACCESS, .name = "."});
    if ((top.st_mode & forbidden) != 0)
        findings_add(report, (finding){.cause = PROBLEM_OPEN_MODE, .name = "."});
    server_check_file(report, data_directory, "global/pg_control");
}

void server_check_layout(findings *report, const char *data_directory, const char *xact_name,
                         const cluster_control *control)
{
    const char *const names[] = {xact_name,      "pg_multixact/offsets", "pg_multixact/members",
                                 "pg_commit_ts", "pg_subtrans",          "pg_notify",
                                 "pg_serial",    "pg_twophase"};
    const char *suffix = path_find_suffix(path_join(data_directory, "global/pg_control").text);
    short_text parents;

    /* A tool that compresses a backup file by file lists empty directories in a manifest. */
    check_directories(report, data_directory, names,
                      suffix != NULL && suffix[0] != '\0' ? 3 : sizeof names / sizeof names[0]);
    if (control->page_bytes != 0 &&
        parents_problem(data_directory, control, &parents) != PROBLEM_NONE)
        findings_add(report, (finding){.cause = PROBLEM_NO_ACCESS, .name = parents.text});
    if (report->startable)
        check_top(report, data_directory, control);
}

static void check_segments(findings *report, const source *log)
{
    const uint64_t first = source_page_of(log, log->range.oldest) / SLRU_SEGMENT_PAGES;
    const uint64_t last = source_page_of(log, log->range.next) / SLRU_SEGMENT_PAGES;

    for (size_t i = 0; i < log->listing.count; i++) {
        const uint64_t segment = log->listing.segments[i];
        const problem cause = segment >= first && segment <= last
                                  ? server_segment_problem(log, segment)
                                  : PROBLEM_NONE;

        if (cause != PROBLEM_NONE)
            findings_add(report, (finding){.cause = cause, .log = log, .segment = segment});
    }
}

/*
 * The server starts by clearing the rest of the next entry's page, even if nothing on it is live.
 * Newer servers make a page of offsets one multixact early, and then recovery expects it.
 */
static void check_first_read(findings *report, source *log, bool is_made_early)
{
    const uint64_t next = source_checkpointed_end(log);
    const uint64_t number = source_page_of(log, next);
    const bool is_read =
        source_first_entry(log, number) == next ? is_made_early : log->range.oldest >= next;

    if (!is_read || log->kind == KIND_COMMIT_TS ||
        (log->kind == KIND_MEMBERS && log->cluster.next_member == 0))
        return;

    const source_page *page = source_read_page(log, number, number + 1);
    if (page->fault != FAULT_NONE || page->unwritten != 0)
        findings_add(
            report,
            (finding){.cause =
                          page->fault != FAULT_NONE ? problem_of_fault(page->fault) : PROBLEM_SHORT,
                      .log = log,
                      .segment = number / SLRU_SEGMENT_PAGES,
                      .system_errno = page->fault == FAULT_UNREADABLE ? page->system_errno : 0});
}

/*
 * A server that was shut down has written nothing past its counters. If there is something,
 * pg_control is older than the logs or was guessed by pg_resetwal, and the server would erase those
 * entries and assign their numbers again. A file after a gap is a leftover of the lap before,
 * unless the counter is still in its very first segment.
 */
static void check_past_end(findings *report, reader *input)
{
    source *log = &input->log;
    const uint64_t next = log->range.next;
    uint64_t segment = source_page_of(log, next) / SLRU_SEGMENT_PAGES;
    const bool from_start = segment == 0 && log->cluster.next_xid < XID_LAP;

    for (size_t i = 0; i < log->listing.count; i++) {
        if (log->listing.segments[i] == segment + 1 || (from_start && log->kind == KIND_XACT))
            segment = log->listing.segments[i];
    }

    const uint64_t end = source_used_end(log, source_page_of(log, next), segment);

    /* Newer servers store the next multixact's offset in advance. */
    if (end <= next + (log->kind == KIND_MULTIXACT))
        return;

    const slru_range past = {next, end};
    const bool is_junk = verify_ends_implausibly(input, past);

    /* The server clears those, and the live offsets show for themselves whether they are hit. */
    if (is_junk && log->kind == KIND_MULTIXACT)
        return;
    findings_add(report, (finding){.cause = is_junk ? PROBLEM_IMPLAUSIBLE : PROBLEM_PAST_END,
                                   .log = log,
                                   .range = past});
}

void server_check_log(findings *report, reader *input, bool reads_next_offset)
{
    source *log = &input->log;

    check_segments(report, log);
    check_first_read(report, log, log->kind == KIND_MULTIXACT && reads_next_offset);
    if (log->state == SOURCE_CLEAN && log->kind != KIND_COMMIT_TS)
        check_past_end(report, input);
    if (input->has_members) {
        check_segments(report, &input->members);
        check_first_read(report, &input->members, false);
    }
}
