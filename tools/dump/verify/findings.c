/* Printing what verify finds, with neighbouring damage joined into one range. */
#include "dump/verify/findings.h"

#include <inttypes.h>
#include <string.h>

#include "cli/array.h"
#include "cli/report.h"

/* The files that a finding is in, and where in the first it begins. */
typedef struct whereabouts {
    long_text first;
    long_text last;
    uint64_t offset;
} whereabouts;

/* Every log has files of the same names, so those of any but the first need their directory. */
static long_text qualify(const findings *report, const source *log, const char *name)
{
    const char *directory = "";
    long_text result;

    if (log != NULL && report->whole_cluster && log->kind != KIND_XACT)
        directory = kind_facts_of(log->kind)->directory;
    else if (log != NULL && !report->whole_cluster && report->first->log.kind == KIND_MULTIXACT)
        directory = log->kind == KIND_MEMBERS ? "members" : "offsets";
    snprintf(result.text, sizeof result.text, "%s%s%s", directory, directory[0] != '\0' ? "/" : "",
             name);
    return result;
}

static whereabouts locate(const findings *report, const finding *found)
{
    const source *log = found->log;
    const slru_range range = found->range;
    uint64_t first_page = found->segment * SLRU_SEGMENT_PAGES;
    uint64_t last_page = first_page;
    whereabouts place = {.offset = 0};

    if (found->name != NULL) {
        place.first = place.last = qualify(report, log, found->name);
        return place;
    }
    if (range.oldest < range.next) {
        first_page = source_page_of(log, range.oldest);
        last_page = source_page_of(log, range.next - 1);

        const uint64_t index = range.oldest - source_first_entry(log, first_page);
        place.offset =
            file_offset_of(log, first_page, kind_group_offset(kind_facts_of(log->kind), index));
    }
    place.first =
        qualify(report, log, source_stored_name(log, first_page / SLRU_SEGMENT_PAGES).text);
    place.last = qualify(report, log, source_stored_name(log, last_page / SLRU_SEGMENT_PAGES).text);
    return place;
}

static const char *severity_word(problem cause)
{
    return problem_is_suspicion(cause) ? "suspect" : "damaged";
}

static long_text describe(const finding *found, const whereabouts *place)
{
    const slru_range range = found->range;
    long_text line = {{0}};
    FILE *out = allocated(fmemopen(line.text, sizeof line.text - 1, "w"));

    if (range.oldest < range.next)
        fprintf(out, "%s (%s) in ", describe_range(found->log, range).text,
                text_count(range.next - range.oldest).text);
    fputs(place->first.text, out);
    if (range.oldest < range.next && found->cause != PROBLEM_MISSING &&
        found->cause != PROBLEM_MAYBE_TRUNCATED)
        fprintf(out, " at offset %" PRIu64, place->offset);
    if (strcmp(place->first.text, place->last.text) != 0)
        fprintf(out, " through %s", place->last.text);
    fprintf(out, ": %s", problem_description(found->cause));
    if (found->system_errno != 0)
        fprintf(out, " (%s)", strerror(found->system_errno));
    if (found->detail != NULL)
        fprintf(out, " (%s)", found->detail);
    fclose(out);
    return text_safe(line.text);
}

static void emit_finding(const finding *found, const whereabouts *place)
{
    json_t *object = json_pack(
        "{s:s, s:s, s:o, s:o, s:o, s:s*}", "problem", problem_name(found->cause), "description",
        problem_description(found->cause), "file", emit_text(place->first.text), "last_file",
        emit_text(place->last.text), "offset", emit_number(place->offset), "error",
        found->system_errno != 0 ? strerror(found->system_errno) : NULL);

    json_object_update_new(object, range_json(found->log, found->range));
    if (found->detail != NULL)
        json_object_set_new(object, "detail", emit_text(found->detail));
    json_object_set_new(object, "severity", json_string(severity_word(found->cause)));
    json_object_set_new(object, "kind",
                        found->log != NULL ? json_string(kind_facts_of(found->log->kind)->name)
                                           : json_null());
    emit_item(object);
}

static void advise(findings *report, const char *advice, bool first)
{
    size_t at = 0;

    if (advice == NULL)
        return;
    while (at < report->advice_count && strcmp(report->advice[at], advice) != 0)
        at++;
    if (at == report->advice_count)
        ARRAY_APPEND(report->advice, report->advice_count, allocated(strdup(advice)));
    if (first) {
        char *moved = report->advice[at];

        memmove(report->advice + 1, report->advice, at * sizeof moved);
        report->advice[0] = moved;
    }
}

static void flush(findings *report)
{
    const finding *found = &report->pending;
    const source *log = found->log;

    if (found->cause == PROBLEM_NONE)
        return;

    const whereabouts place = locate(report, found);
    const long_text line = describe(found, &place);
    const bool suspicion = problem_is_suspicion(found->cause);
    const bool is_reason = report->count == (suspicion ? 0 : report->suspect_count);

    progress_hide();
    if (report->json)
        emit_finding(found, &place);
    else
        printf("%s%s%s  %s\n", paint(COLOUR_RED), severity_word(found->cause), paint(COLOUR_OFF),
               line.text);
    if (is_reason)
        report->reason = line;
    advise(report, found->advice != NULL ? found->advice : problem_advice(found->cause, log),
           is_reason);
    if (log != NULL && log->state == SOURCE_LIVE && !source_is_native(log) &&
        log->origin != RANGE_FROM_ENGINE)
        advise(report, "The files of a running server lag: run CHECKPOINT, and verify again.",
               false);
    report->causes |= UINT64_C(1) << found->cause;
    report->count++;
    report->suspect_count += suspicion;
    if (report->first != NULL && log == &report->first->log)
        ARRAY_APPEND(report->affected, report->affected_count, found->range);
    report->pending.cause = PROBLEM_NONE;
}

bool findings_have(findings *report, problem cause)
{
    flush(report);
    return (report->causes >> cause & 1) != 0;
}

bool findings_touch(findings *report, slru_range range)
{
    flush(report);
    for (size_t i = 0; i < report->affected_count; i++) {
        if (slru_max(report->affected[i].oldest, range.oldest) <
            slru_min(report->affected[i].next, range.next))
            return true;
    }
    return false;
}

static void forget_advice(findings *report)
{
    while (report->advice_count > 0)
        free(report->advice[--report->advice_count]);
}

void findings_overrule(findings *report, const char *advice)
{
    flush(report);
    forget_advice(report);
    advise(report, advice, true);
}

void findings_begin(findings *report, json_t *heading)
{
    if (report->json) {
        emit_begin(heading);
        emit_array_begin("findings");
        report->logs = json_object();
    } else {
        json_decref(heading);
    }
}

void findings_begin_log(findings *report, const reader *input)
{
    const source *log = &input->log;

    flush(report);
    if (report->json)
        json_object_set_new(report->logs, kind_facts_of(log->kind)->name,
                            range_json(log, log->range));
    else
        printf("%s: %s, %s\n", text_safe(input->path).text, describe_log(log).text,
               describe_range(log, log->range).text);
}

void findings_add(findings *report, finding found)
{
    finding *pending = &report->pending;

    if (found.cause == pending->cause && found.log == pending->log &&
        found.range.oldest < found.range.next && found.range.oldest == pending->range.next &&
        found.system_errno == pending->system_errno) {
        pending->range.next = found.range.next;
    } else {
        flush(report);
        *pending = found;
    }

    /* Its texts need not outlast this call. */
    if (found.name != NULL || found.detail != NULL || found.advice != NULL)
        flush(report);
}

void findings_begin_ignored(findings *report)
{
    flush(report);
    if (report->json) {
        emit_array_end();
        emit_array_begin("ignored");
    }
}

void findings_ignore(const findings *report, const source *log, const char *name,
                     const char *reason)
{
    const long_text file = qualify(report, log, name);

    if (report->json)
        emit_item(json_pack("{s:o, s:s}", "file", emit_text(file.text), "reason", reason));
    else
        printf("%signored%s  %s: %s\n", paint(COLOUR_DIM), paint(COLOUR_OFF),
               text_safe(file.text).text, reason);
}

/* ---- The verdict -------------------------------------------------------------------------- */

static uint64_t affected_entries(const findings *report)
{
    uint64_t entries = 0;

    for (size_t i = 0; i < report->affected_count; i++)
        entries += report->affected[i].next - report->affected[i].oldest;
    return entries;
}

static const char *answer_of(const findings *report)
{
    return report->count == 0                       ? "yes"
           : report->count == report->suspect_count ? "cannot tell"
                                                    : "no";
}

static const char *reason_of(const findings *report)
{
    if (report->count > 0)
        return report->reason.text;
    return report->proviso.text[0] != '\0' ? report->proviso.text
                                           : "the logs, the WAL and every row agree";
}

/* The first command of the first advice. If that has none, it is to be followed and checked. */
static long_text next_command(const findings *report)
{
    static const char indent[] = "\n    ";
    const bool is_live = report->first != NULL && report->first->log.state == SOURCE_LIVE;
    const char *command = is_live ? "pg_ctl status -D DATA" : "pg_ctl start -D DATA";
    const char *advice = "";
    long_text next;

    if (report->count > 0)
        command = "slru-dump verify DATA";
    if (report->advice_count > 0)
        advice = report->advice[0];
    else if (report->proviso.text[0] != '\0')
        advice = problem_advice(PROBLEM_WAL_ELSEWHERE, NULL);

    const char *indented = strstr(advice, indent);
    if (indented != NULL)
        command = indented + strlen(indent);
    snprintf(next.text, sizeof next.text, "%.*s", (int)strcspn(command, "\n"), command);
    return next;
}

static void print_advice(const findings *report)
{
    const uint64_t entries = affected_entries(report);

    if (report->at_stake != NULL && report->at_stake->count > 0) {
        puts("\nThe rows that depend on this:");
        stakes_print(report->at_stake);
    }
    printf("\n%s%s", paint(COLOUR_BOLD), text_amount(report->count, "finding").text);
    if (entries > 0)
        printf(", affecting %s",
               text_amount(entries, kind_facts_of(report->first->log.kind)->entry_noun).text);
    printf(". What to do next:%s\n", paint(COLOUR_OFF));
    for (size_t i = 0; i < report->advice_count; i++)
        printf("\n%s\n", report->advice[i]);
}

/* It must not be taken for a yes. */
static void print_files_ok(const findings *report)
{
    printf("%sok%s: no damage found in the %s files", paint(COLOUR_GREEN), paint(COLOUR_OFF),
           report->whole_cluster ? "logs'" : "log's");
    if (!source_is_native(&report->first->log))
        fputs(", as far as files without checksums can show; no row and no WAL was read", stdout);
    if (report->guessed > 0)
        printf("; the status of %s is a guess", text_amount(report->guessed, "xid").text);
    putchar('\n');
}

static void print_verdict(const findings *report)
{
    if (report->count > 0)
        print_advice(report);
    if (report->startable || report->is_packed)
        printf("\nSafe to start: %s%s%s, %s. Next: %s\n",
               paint(report->count == 0 ? COLOUR_GREEN : COLOUR_RED), answer_of(report),
               paint(COLOUR_OFF), reason_of(report), next_command(report).text);
    else if (report->count == 0)
        print_files_ok(report);
}

static void emit_verdict(const findings *report)
{
    const source *log = report->first != NULL ? &report->first->log : NULL;
    const char *verdict = report->count == 0                       ? "ok"
                          : report->count == report->suspect_count ? "suspect"
                                                                   : "damaged";
    json_t *last =
        json_pack("{s:o, s:o, s:o, s:o, s:s, s:b}", "checked",
                  range_json(log, log != NULL ? log->range : (slru_range){0}), "logs", report->logs,
                  "affected", emit_number(affected_entries(report)), "guessed",
                  emit_number(report->guessed), "verdict", verdict, "ok", report->count == 0);

    emit_array_end();
    emit_array_begin("advice");
    for (size_t i = 0; i < report->advice_count; i++)
        emit_item(json_string(report->advice[i]));
    emit_array_end();
    if (report->startable || report->is_packed)
        json_object_update_new(
            last, json_pack("{s:o, s:s, s:o, s:s}", "tables",
                            stakes_json(report->at_stake != NULL ? report->at_stake : &(stakes){0}),
                            "safe_to_start", answer_of(report), "reason",
                            emit_text(reason_of(report)), "next", next_command(report).text));
    emit_end(last);
}

void findings_give_up(const findings *report)
{
    if (report->startable && !report->json)
        printf("Safe to start: %scannot tell%s, the error above stopped the check. Next: slru-dump "
               "verify DATA\n",
               paint(COLOUR_RED), paint(COLOUR_OFF));
}

tool_status findings_end(findings *report)
{
    (report->json ? emit_verdict : print_verdict)(report);
    forget_advice(report);
    free(report->advice);
    free(report->affected);
    return report->count == 0 ? TOOL_OK : TOOL_FINDINGS;
}
