/* slru-dump verify: one log, or all that a PostgreSQL data directory has. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "dump/verify/log.h"
#include "dump/verify/reset.h"
#include "dump/verify/server.h"
#include "dump/verify/suspect.h"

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
    short_text parents_name;
    long_text reset_advice;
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

/* pg_subtrans, pg_serial and pg_notify start afresh with the server, so their files do not count.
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

static void check_directories(cluster_check *check)
{
    const char *const names[] = {check->xact_name, "pg_multixact/offsets", "pg_multixact/members",
                                 "pg_commit_ts",   "pg_subtrans",          "pg_notify",
                                 "pg_serial",      "pg_twophase"};
    const char *suffix = path_find_suffix(path_join(check->directory, "global/pg_control").text);

    /* A tool that compresses a backup file by file lists empty directories in a manifest. */
    const size_t count = suffix != NULL && suffix[0] != '\0' ? 3 : sizeof names / sizeof names[0];

    for (size_t i = 0; i < count; i++) {
        const problem cause = server_directory_problem(check->directory, names[i]);

        if (cause != PROBLEM_NONE)
            findings_add(&check->report, (finding){.cause = cause, .name = names[i]});
    }
    if (check->has_control && server_parents_problem(check->directory, &check->control,
                                                     &check->parents_name) != PROBLEM_NONE)
        findings_add(&check->report,
                     (finding){.cause = PROBLEM_NO_ACCESS, .name = check->parents_name.text});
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
        server_check_log(&check->report, input);
        if (i == LOG_TIMES && check->logs[LOG_STATUSES] != NULL)
            suspect_commit_times(&check->report, input, check->logs[LOG_STATUSES]);
    }
}

static tool_status judge(cluster_check *check, const char *path)
{
    findings *report = &check->report;

    report->first = check->logs[LOG_STATUSES];
    if (report->first != NULL) {
        check->logs[LOG_STATUSES]->path = path;
        reader_note_state(report->first);
    }
    findings_begin(report, heading_of(check, path));
    if (!check->has_control)
        findings_add(report, (finding){.cause = PROBLEM_CONTROL, .name = "global/pg_control"});
    check_directories(check);
    check_logs(check);
    findings_begin_ignored(report);
    if (!check->has_control || (report->causes & 1U << PROBLEM_PAST_END) != 0) {
        check->reset_advice =
            reset_advice(check->directory, check->xact_name, check->control.major, check->options);
        report->advice_count = 0; /* with the right counters, the other findings may be gone */
        findings_advise(report, check->reset_advice.text);
    }
    for (size_t i = 0; i < LOG_COUNT; i++) {
        if (check->logs[i] != NULL)
            verify_list_ignored(report, check->logs[i]);
    }
    return findings_end(report);
}

tool_status run_verify(const invocation *call)
{
    cluster_check check = {
        .options.page_size = call->values[OPTION_PAGE_SIZE],
        .report = {.json = has_option(call, OPTION_JSON), .whole_cluster = true}};

    if (!location_find_cluster(check.directory, call->operands[0]))
        return TOOL_FAILED;
    if (check.directory[0] == '\0' || has_option(call, OPTION_KIND) ||
        has_option(call, OPTION_OLDEST_XID) || has_option(call, OPTION_NEXT_XID))
        return with_reader(call, verify_one);

    tool_status status =
        read_control(&check) && open_logs(&check) ? judge(&check, call->operands[0]) : TOOL_FAILED;
    for (size_t i = 0; i < LOG_COUNT; i++) {
        if (check.logs[i] != NULL)
            status = reader_close(check.logs[i], status);
    }
    return status;
}
