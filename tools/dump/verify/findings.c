/* Printing what verify finds, with neighbouring damage joined into one range. */
#include "dump/verify/findings.h"

#include <inttypes.h>
#include <string.h>

#include "cli/progress.h"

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

static void print_finding(const finding *found, const whereabouts *place)
{
    const slru_range range = found->range;

    progress_hide();
    printf("%s%s%s  ", paint(COLOUR_RED), severity_word(found->cause), paint(COLOUR_OFF));
    if (range.oldest < range.next)
        printf("%s (%s) in ", describe_range(found->log, range).text,
               text_count(range.next - range.oldest).text);
    fputs(text_safe(place->first.text).text, stdout);
    if (range.oldest < range.next && found->cause != PROBLEM_MISSING &&
        found->cause != PROBLEM_MAYBE_TRUNCATED)
        printf(" at offset %" PRIu64, place->offset);
    if (strcmp(place->first.text, place->last.text) != 0)
        printf(" through %s", text_safe(place->last.text).text);
    printf(": %s", problem_description(found->cause));
    if (found->system_errno != 0)
        printf(" (%s)", strerror(found->system_errno));
    putchar('\n');
}

static void emit_finding(const finding *found, const whereabouts *place)
{
    json_t *object = json_pack(
        "{s:s, s:s, s:o, s:o, s:o, s:s*}", "problem", problem_name(found->cause), "description",
        problem_description(found->cause), "file", emit_text(place->first.text), "last_file",
        emit_text(place->last.text), "offset", emit_number(place->offset), "error",
        found->system_errno != 0 ? strerror(found->system_errno) : NULL);

    json_object_update_new(object, range_json(found->log, found->range));
    json_object_set_new(object, "severity", json_string(severity_word(found->cause)));
    json_object_set_new(object, "kind",
                        found->log != NULL ? json_string(kind_facts_of(found->log->kind)->name)
                                           : json_null());
    emit_item(object);
}

void findings_advise(findings *report, const char *advice)
{
    for (size_t i = 0; i < report->advice_count; i++) {
        if (report->advice[i] == advice)
            return;
    }
    if (advice != NULL && report->advice_count < FINDINGS_ADVICE_MAX)
        report->advice[report->advice_count++] = advice;
}

static void flush(findings *report)
{
    const finding *found = &report->pending;
    const source *log = found->log;

    if (found->cause == PROBLEM_NONE)
        return;

    const whereabouts place = locate(report, found);
    (report->json ? emit_finding : print_finding)(found, &place);
    if (log != NULL && log->state == SOURCE_LIVE && !source_is_native(log) &&
        log->origin != RANGE_FROM_ENGINE)
        findings_advise(report,
                        "The files of a running server lag: run CHECKPOINT, and verify again.");
    findings_advise(report, problem_advice(found->cause, log));
    report->causes |= 1U << found->cause;
    report->count++;
    report->suspect_count += problem_is_suspicion(found->cause);
    if (report->first != NULL && log == &report->first->log)
        report->entries += found->range.next - found->range.oldest;
    report->pending.cause = PROBLEM_NONE;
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

static void print_verdict(const findings *report)
{
    if (report->count == 0) {
        printf("%sok%s: no damage found%s\n", paint(COLOUR_GREEN), paint(COLOUR_OFF),
               source_is_native(&report->first->log)
                   ? ""
                   : ", as far as files without checksums can show");
        return;
    }
    printf("\n%s%s", paint(COLOUR_BOLD), text_amount(report->count, "finding").text);
    if (report->entries > 0)
        printf(
            ", affecting %s",
            text_amount(report->entries, kind_facts_of(report->first->log.kind)->entry_noun).text);
    printf(". What to do next:%s\n", paint(COLOUR_OFF));
    for (size_t i = 0; i < report->advice_count; i++)
        printf("\n%s\n", report->advice[i]);
}

static void emit_verdict(const findings *report)
{
    const source *log = report->first != NULL ? &report->first->log : NULL;
    const char *verdict = report->count == 0                       ? "ok"
                          : report->count == report->suspect_count ? "suspect"
                                                                   : "damaged";

    emit_array_end();
    emit_array_begin("advice");
    for (size_t i = 0; i < report->advice_count; i++)
        emit_item(json_string(report->advice[i]));
    emit_array_end();
    emit_end(json_pack("{s:o, s:o, s:o, s:s, s:b}", "checked",
                       range_json(log, log != NULL ? log->range : (slru_range){0}), "logs",
                       report->logs, "affected", emit_number(report->entries), "verdict", verdict,
                       "ok", report->count == 0));
}

tool_status findings_end(const findings *report)
{
    (report->json ? emit_verdict : print_verdict)(report);
    return report->count == 0 ? TOOL_OK : TOOL_FINDINGS;
}
