/*
 * slru-dump verify. Of one log, or a copy of a cluster's logs, it says whether the files are whole.
 * Of a data directory it says whether a server may start, and yes means that every row will be as
 * it would have been. So whatever could not be checked is a finding too, though only a suspicion:
 *
 *   server.c   directories, owners and modes, and the logs' ends against pg_control
 *   log.c      each log's own pages and files
 *   replay.c   the WAL that recovery needs
 *   audit.c    every row and every outcome in the WAL, against the commit log
 */
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "dump/verify/log.h"
#include "dump/verify/reset.h"
#include "dump/verify/server.h"

enum {
    LOG_STATUSES,
    LOG_MULTIXACTS,
    LOG_TIMES,
    LOG_COUNT
};

typedef struct cluster_check {
    char directory[PATH_MAX];
    const char *xact_name;
    source_options options;
    cluster_control control;
    bool has_control;
    reader *logs[LOG_COUNT]; /* NULL where the directory is missing, or the log is not kept */
    long_text paths[LOG_COUNT];
    bool reads_tables;
    bool is_audited;
    audit audited;
    findings report;
} cluster_check;

static tool_status verify_one(reader *input, const invocation *call)
{
    const source *log = &input->log;
    findings report = {.json = has_option(call, OPTION_JSON), .first = input};

    reader_note_state(input);
    if (log->origin == RANGE_FROM_FILES && log->control_error.code == 0)
        report_note("the live range is inferred from the files, so a loss at either end of it "
                    "would not show; --oldest-xid and --next-xid give the true one");
    findings_begin(&report, reader_json(input));
    verify_log(&report, input);
    findings_begin_ignored(&report);
    verify_list_ignored(&report, input);
    return findings_end(&report);
}

static bool has_directory(const cluster_check *check, const char *name)
{
    return path_type(path_join(check->directory, name).text) == S_IFDIR;
}

static bool read_control(cluster_check *check)
{
    const cluster_control *control = &check->control;
    const long_text path = path_join(check->directory, "global/pg_control");

    if (access(path.text, R_OK) != 0 && errno == EACCES)
        return report_failure("permission to read %s is denied, which is not damage: run this as "
                              "its owner",
                              path.text);
    check->has_control = cluster_control_load(check->directory, &check->control);
    check->options.without_pg_control = !check->has_control;
    check->xact_name =
        (control->major != 0 ? control->major < 1000 : has_directory(check, "pg_clog")) &&
                !has_directory(check, "pg_xact")
            ? "pg_clog"
            : "pg_xact";
    if (cluster_is_unsupported(control))
        return report_failure("cannot judge %s%s%s: only the pg_control of PostgreSQL 9.6 to 18 is "
                              "understood, from a 64-bit machine of this byte order; name %s/%s "
                              "to check the commit log alone",
                              check->directory, control->major != 0 ? ", of PostgreSQL " : "",
                              control->major != 0 ? cluster_major_text(control->major).text : "",
                              check->directory, check->xact_name);
    if (!check->has_control)
        report_note("going on without %s: %s", path.text,
                    control->problem.text[0] != '\0' ? control->problem.text : strerror(ENOENT));
    return true;
}

static bool open_log(cluster_check *check, size_t which, const char *name)
{
    check->paths[which] = path_join(check->directory, name);
    if (!has_directory(check, name) ||
        (!check->has_control && !has_segments(check->directory, name)))
        return true;
    check->logs[which] = reader_open_path(check->paths[which].text, &check->options);
    return check->logs[which] != NULL;
}

/*
 * pg_subtrans, pg_serial and pg_notify start afresh with the server, so their files do not count.
 */
static bool open_logs(cluster_check *check)
{
    const char *members = kind_facts_of(KIND_MEMBERS)->directory;
    const bool keeps_times = !check->has_control || check->control.oldest_commit_ts_xid != 0;
    const bool has_members = check->has_control ? has_directory(check, members)
                                                : has_segments(check->directory, members);

    return open_log(check, LOG_STATUSES, check->xact_name) &&
           (!has_members ||
            open_log(check, LOG_MULTIXACTS, kind_facts_of(KIND_MULTIXACT)->directory)) &&
           (!keeps_times || open_log(check, LOG_TIMES, kind_facts_of(KIND_COMMIT_TS)->directory));
}

static json_t *heading_of(const cluster_check *check, const char *path)
{
    const reader *statuses = check->logs[LOG_STATUSES];

    return json_pack("{s:o, s:s, s:s, s:s, s:s?}", "path", emit_text(path), "format",
                     format_word(SLRU_FORMAT_POSTGRES), "kind", kind_facts_of(KIND_XACT)->name,
                     "state", statuses != NULL ? state_word(&statuses->log) : "unknown", "version",
                     check->control.major != 0 ? cluster_major_text(check->control.major).text
                                               : NULL);
}

static void check_logs(cluster_check *check)
{
    for (size_t i = 0; i < LOG_COUNT; i++) {
        reader *input = check->logs[i];

        if (input == NULL)
            continue;
        verify_log(&check->report, input);
        if (!check->has_control)
            continue;
        server_check_log(&check->report, input, check->audited.wal.reads_next_offset);
        if (i == LOG_TIMES && check->logs[LOG_STATUSES] != NULL)
            verify_commit_times(&check->report, input, check->logs[LOG_STATUSES]);
    }
}

/* ---- The WAL and the tables --------------------------------------------------------------- */

/* A truncation removes files at once, and pg_control learns of it at the next checkpoint. */
static void follow_truncations(cluster_check *check)
{
    for (size_t i = 0; i < LOG_COUNT; i++) {
        source *log = check->logs[i] != NULL ? &check->logs[i]->log : NULL;
        const uint32_t kept = log != NULL ? check->audited.wal.oldest_kept[log->kind] : 0;

        if (kept == 0)
            continue;

        const uint64_t oldest = source_resolve(log, (typed_xid){.value = kept});
        log->range.oldest = slru_min(slru_max(log->range.oldest, oldest), log->range.next);
    }
}

static bool take_audit(cluster_check *check)
{
    reader *statuses = check->logs[LOG_STATUSES];
    findings *report = &check->report;

    if (!report->startable || !check->has_control || statuses == NULL)
        return true;

    const bool reads_tables = check->reads_tables && tables_exist(&statuses->log);
    if (!audit_take(&check->audited, &statuses->log, reads_tables))
        return false;
    follow_truncations(check);
    check->is_audited = true;
    report->knows_rows = reads_tables && !check->control.ahead_of_logs;
    report->knows_wal = check->audited.wal.complete && check->control.major >= 1000;
    report->at_stake = &check->audited.at_stake;
    return true;
}

/* A running server may have made a checkpoint while its tables were read, and dropped older WAL. */
static bool has_moved_on(const cluster_check *check)
{
    cluster_control now;

    return check->report.first->log.state == SOURCE_LIVE &&
           cluster_control_load(check->directory, &now) &&
           now.checkpoint_lsn > check->control.checkpoint_lsn;
}

static void report_wal(cluster_check *check)
{
    const replay *wal = &check->audited.wal;
    const table_scan *tables = &check->audited.tables;
    findings *report = &check->report;
    finding found = {.name = wal->last_file.text};
    long_text detail;

    snprintf(detail.text, sizeof detail.text, "at " LSN_FORMAT ", %s", LSN_HALVES(wal->end.lsn),
             wal->end.reason);
    server_check_file(report, check->directory, wal->first_file.text);
    if (wal->unfollowed_timeline != 0 && !cluster_fetches_wal(check->directory))
        findings_add(report,
                     (finding){.cause = PROBLEM_LATER_TIMELINE, .name = "global/pg_control"});
    if (!wal->complete && check->control.is_backup) {
        snprintf(
            report->proviso.text, sizeof report->proviso.text,
            "the backup is sound, but needs its WAL from %s on, in %s or through restore_command",
            path_last_name(wal->last_file.text), cluster_wal_directory(&check->control));
    } else if (!wal->complete && has_moved_on(check)) {
        report_note(
            "the server has gone on meanwhile, so its newest transactions were not checked");
    } else if (!wal->complete) {
        found.cause = cluster_fetches_wal(check->directory) ? PROBLEM_WAL_ELSEWHERE
                      : wal->has_checkpoint                 ? PROBLEM_WAL_SHORT
                                                            : PROBLEM_NO_WAL;
    } else if (tables->newest_lsn > wal->end.lsn) {
        found.cause = PROBLEM_WAL_SHORT;
        snprintf(detail.text, sizeof detail.text,
                 "at " LSN_FORMAT ", %s, but %.2000s was changed at " LSN_FORMAT,
                 LSN_HALVES(wal->end.lsn), wal->end.reason,
                 table_label(&tables->names, tables->newest_path.text).text,
                 LSN_HALVES(tables->newest_lsn));
    }
    found.detail = detail.text;
    if (found.cause != PROBLEM_NONE)
        findings_add(report, found);
}

static void report_foreign_end(cluster_check *check)
{
    source *log = &check->logs[LOG_STATUSES]->log;
    const slru_range xids = status_map_foreign_end(log);

    if (xids.oldest < xids.next && !findings_have(&check->report, PROBLEM_IMPLAUSIBLE))
        findings_add(&check->report,
                     (finding){.cause = PROBLEM_IMPLAUSIBLE, .log = log, .range = xids});
}

/* Returns the xids, if any. A running server is ahead of the WAL that was read. */
static slru_range report_filled_end(cluster_check *check)
{
    const audit *audited = &check->audited;
    findings *report = &check->report;
    source *log = &check->logs[LOG_STATUSES]->log;

    if (!audited->wal.complete || log->state == SOURCE_LIVE ||
        findings_have(report, PROBLEM_ROW_AHEAD) || findings_have(report, PROBLEM_WAL_SHORT))
        return (slru_range){0};

    const slru_range xids = status_map_filled_end(log, audited->wal.next_xid);
    if (xids.oldest < xids.next && !findings_touch(report, xids))
        findings_add(report, (finding){.cause = PROBLEM_PAST_END, .log = log, .range = xids});
    return xids;
}

static void report_gaps(cluster_check *check)
{
    const table_scan *tables = &check->audited.tables;
    findings *report = &check->report;

    for (size_t i = 0; i < tables->listed_gaps; i++) {
        const table_gap *gap = &tables->gaps[i];
        const problem cause = gap->cause == GAP_INCREMENTAL ? PROBLEM_INCREMENTAL
                              : gap->cause == GAP_MISSING || gap->cause == GAP_TABLESPACE
                                  ? PROBLEM_NO_TABLE
                                  : PROBLEM_BAD_TABLE;

        findings_add(report, (finding){.cause = cause,
                                       .name = table_label(&tables->names, gap->path).text,
                                       .detail = gap_detail(gap).text,
                                       .advice = gap->cause == GAP_MULTIXACT
                                                     ? problem_advice(PROBLEM_BAD_MEMBERS,
                                                                      &report->first->log)
                                                     : NULL});
    }
    if (tables->gap_count > tables->listed_gaps)
        report_note("%s more could not be read",
                    text_amount(tables->gap_count - tables->listed_gaps, "part").text);

    /* After a crash, a database may be half made, and the WAL finishes or removes it. */
    if (!check->reads_tables)
        findings_add(
            report,
            (finding){.cause = PROBLEM_UNCHECKED, .name = "the tables", .detail = "--skip-tables"});
    else if (report->count == 0 && !tables->names.whole &&
             (check->control.shut_down || tables->names.count == 0))
        findings_add(report,
                     (finding){.cause = PROBLEM_BAD_TABLE, .name = "pg_database or pg_class"});
}

static void report_stray(cluster_check *check, const stray_row *row)
{
    const audit *audited = &check->audited;
    const short_text detail =
        text_format("row (%" PRIu32 ",%" PRIu32 ") has %s %" PRIu32, row->block, row->item,
                    row->is_xmin ? "xmin" : "xmax", row->xid);
    long_text advice;

    snprintf(advice.text, sizeof advice.text,
             "The server may remove the statuses that they need. With it shut down cleanly:\n"
             "    pg_resetwal -u %" PRIu32 " DATA",
             audited->oldest_stray);
    findings_add(&check->report,
                 (finding){.cause = row->cause,
                           .name = table_label(&audited->tables.names, row->path.text).text,
                           .detail = detail.text,
                           .advice = row->cause == PROBLEM_ROW_TOO_OLD ? advice.text : NULL});
}

/* Whether anything more speaks against the statuses than xids that a crash would explain. */
static bool has_signs_of_loss(cluster_check *check)
{
    const audit *audited = &check->audited;

    for (size_t i = 0; i < audited->fault_count; i++) {
        if (audited->faults[i].cause != PROBLEM_CRASH_OR_LOSS)
            return true;
    }
    return findings_touch(&check->report, check->report.first->log.range);
}

static void report_rows(cluster_check *check)
{
    const audit *audited = &check->audited;
    findings *report = &check->report;
    const source *log = &report->first->log;

    /* The command that accepts a crash aborts every undecided xid, the lost ones too. */
    const bool may_be_crash = !has_signs_of_loss(check) && audited->tables.gap_count == 0;

    if (audited->damaged_prepared.text[0] != '\0')
        findings_add(report, (finding){.cause = PROBLEM_BAD_PREPARED,
                                       .name = audited->damaged_prepared.text,
                                       .detail = "so no row was held against its status"});

    /* Damage that the file itself shows needs no second line. */
    for (size_t i = 0; i < audited->fault_count; i++) {
        const audit_fault *fault = &audited->faults[i];
        finding found = {.cause = fault->cause, .log = log, .range = fault->xids};

        if (fault->cause == PROBLEM_CRASH_OR_LOSS && !may_be_crash)
            found.advice = problem_advice(PROBLEM_UNFINISHED, log);
        if (!findings_touch(report, fault->xids))
            findings_add(report, found);
    }
    for (size_t i = 0; i < audited->stray_count; i++)
        report_stray(check, &audited->strays[i]);
    if (audited->stray_rows > audited->stray_count)
        report_note("rows have an xid from outside the log %s in all",
                    text_amount(audited->stray_rows, "time").text);
    if (audited->cut_off > 0 && !findings_touch(report, log->range))
        report_note("rows need %s that the log has in progress, as a crash leaves them; they count "
                    "as rolled back",
                    text_amount(audited->cut_off, "xid").text);
}

/* ---- The whole ---------------------------------------------------------------------------- */

static tool_status judge(cluster_check *check, const char *path)
{
    findings *report = &check->report;
    slru_range filled = {0};

    report->first = check->logs[LOG_STATUSES];
    if (report->first != NULL) {
        check->logs[LOG_STATUSES]->path = path;
        reader_note_state(report->first);
    }
    if (!take_audit(check))
        return TOOL_FAILED;
    findings_begin(report, heading_of(check, path));
    if (!check->has_control)
        findings_add(report, (finding){.cause = PROBLEM_CONTROL, .name = "global/pg_control"});
    server_check_layout(report, check->directory, check->xact_name, &check->control);
    check_logs(check);
    if (check->is_audited) {
        report_foreign_end(check);
        report_wal(check);
        report_rows(check);
        filled = report_filled_end(check);
        report_gaps(check);
    }
    if (check->audited.wal.was_reset && !cluster_was_stopped_in_order(check->directory))
        findings_add(report, (finding){.cause = PROBLEM_WAL_RESET,
                                       .name = cluster_wal_directory(&check->control)});
    if (report->is_packed)
        findings_add(report, (finding){.cause = PROBLEM_UNCHECKED,
                                       .name = "the tables and the WAL",
                                       .detail = "the backup is packed",
                                       .advice = "Only its logs were checked. Unpack or restore it "
                                                 "into a directory, and verify that:\n"
                                                 "    slru-dump verify UNPACKED"});
    findings_begin_ignored(report);

    /* With the true statuses, or the right counters, the other findings may be gone. */
    if (filled.oldest < filled.next)
        findings_overrule(report, status_map_advice_on_filled(&report->first->log, filled).text);
    else if (!check->has_control || findings_have(report, PROBLEM_PAST_END) ||
             findings_have(report, PROBLEM_ROW_AHEAD) ||
             (check->control.shut_down && findings_have(report, PROBLEM_WAL_SHORT)))
        findings_overrule(report, reset_advice(check->directory, check->xact_name, &check->control,
                                               check->options, &check->audited)
                                      .text);
    for (size_t i = 0; i < LOG_COUNT; i++) {
        if (check->logs[i] != NULL)
            verify_list_ignored(report, check->logs[i]);
    }
    return findings_end(report);
}

/* It is an archive, or is compressed file by file. */
static bool is_packed(const cluster_check *check)
{
    const char *suffix = path_find_suffix(path_join(check->directory, "global/pg_control").text);

    return path_is_mounted(check->directory) || (suffix != NULL && suffix[0] != '\0');
}

static bool has_more_than_logs(const cluster_check *check)
{
    return has_directory(check, "base") || has_directory(check, "pg_tblspc") ||
           has_directory(check, "pg_wal") || has_directory(check, "pg_xlog");
}

tool_status run_verify(const invocation *call)
{
    cluster_check check = {
        .options.page_size = call->values[OPTION_PAGE_SIZE],
        .reads_tables = !has_option(call, OPTION_SKIP_TABLES),
        .report = {.json = has_option(call, OPTION_JSON), .whole_cluster = true}};

    if (!location_find_cluster(check.directory, call->operands[0]))
        return TOOL_FAILED;
    if (check.directory[0] == '\0' || has_option(call, OPTION_KIND) ||
        has_option(call, OPTION_OLDEST_XID) || has_option(call, OPTION_NEXT_XID))
        return with_reader(call, verify_one);
    check.report.is_packed = is_packed(&check) && has_more_than_logs(&check);
    check.report.startable = !is_packed(&check) && has_more_than_logs(&check);

    tool_status status =
        read_control(&check) && open_logs(&check) ? judge(&check, call->operands[0]) : TOOL_FAILED;
    if (status == TOOL_FAILED)
        findings_give_up(&check.report);
    audit_free(&check.audited);
    for (size_t i = 0; i < LOG_COUNT; i++) {
        if (check.logs[i] != NULL)
            status = reader_close(check.logs[i], status);
    }
    return status;
}
