/* Printing what verify finds, with neighbouring damage joined into one range. */
#include "dump/findings.h"

#include <inttypes.h>
#include <string.h>

#include "cli/progress.h"

/* The files that a finding is in, and where in the first it begins. */
typedef struct whereabouts {
    long_text first;
    long_text last;
    uint64_t offset;
} whereabouts;

/* A multixact log has two directories, with files of the same names. */
static long_text qualify(const reader *input, const source *log, const char *name)
{
    const char *inner = input->log.kind != KIND_MULTIXACT ? ""
                        : log == &input->members          ? "members/"
                                                          : "offsets/";
    long_text result;

    snprintf(result.text, sizeof result.text, "%s%s", inner, name);
    return result;
}

static whereabouts locate(const reader *input, const finding *found)
{
    const source *log = found->log;
    const slru_range range = found->range;
    uint64_t first_page = found->segment * SLRU_SEGMENT_PAGES;
    uint64_t last_page = first_page;
    char name[SLRU_NAME_BYTES];
    whereabouts place = {.offset = 0};

    if (found->cause == PROBLEM_CONTROL) {
        place.first = place.last = qualify(input, log, SLRU_CONTROL_NAME);
        return place;
    }
    if (range.oldest < range.next) {
        first_page = source_page_of(log, range.oldest);
        last_page = source_page_of(log, range.next - 1);

        const uint64_t index = range.oldest - source_first_entry(log, first_page);
        place.offset =
            file_offset_of(log, first_page, kind_group_offset(kind_facts_of(log->kind), index));
    }
    place.first = qualify(input, log, source_file_name(log, first_page, name));
    place.last = qualify(input, log, source_file_name(log, last_page, name));
    return place;
}

static void print_finding(const finding *found, const whereabouts *place)
{
    const slru_range range = found->range;

    progress_hide();
    printf("%s%s%s  ", paint(COLOUR_RED), found->cause == PROBLEM_ZERO_PAGE ? "suspect" : "damaged",
           paint(COLOUR_OFF));
    if (range.oldest < range.next)
        printf("%s (%s) in ", describe_range(found->log, range).text,
               text_count(range.next - range.oldest).text);
    fputs(text_safe(place->first.text).text, stdout);
    if (range.oldest < range.next && found->cause != PROBLEM_MISSING)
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
    emit_item(object);
}

static void flush(findings *report)
{
    const finding *found = &report->pending;

    if (found->cause == PROBLEM_NONE)
        return;

    const whereabouts place = locate(report->input, found);
    (report->json ? emit_finding : print_finding)(found, &place);
    report->causes |= 1U << found->cause;
    report->count++;
    report->entries += found->range.next - found->range.oldest;
    report->pending.cause = PROBLEM_NONE;
}

findings findings_begin(const reader *input, bool json)
{
    const source *log = &input->log;

    if (json) {
        emit_begin(reader_json(input));
        emit_array_begin("findings");
    } else {
        printf("%s: %s, %s\n", text_safe(input->path).text, describe_log(log).text,
               describe_range(log, log->range).text);
    }
    return (findings){.input = input, .json = json};
}

void findings_add(findings *report, finding found)
{
    finding *pending = &report->pending;

    if (found.cause == pending->cause && found.range.oldest < found.range.next &&
        found.range.oldest == pending->range.next && found.system_errno == pending->system_errno) {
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
    const long_text file = qualify(report->input, log, name);

    if (report->json)
        emit_item(json_pack("{s:o, s:s}", "file", emit_text(file.text), "reason", reason));
    else
        printf("%signored%s  %s: %s\n", paint(COLOUR_DIM), paint(COLOUR_OFF),
               text_safe(file.text).text, reason);
}

/* Stores each piece of advice that applies, once. Returns how many there are. */
static size_t gather_advice(const findings *report, const char *advice[PROBLEM_COUNT])
{
    const source *log = &report->input->log;
    size_t count = 0;

    if (report->count > 0 && log->state == SOURCE_LIVE && !source_is_native(log) &&
        log->origin != RANGE_FROM_ENGINE)
        advice[count++] = "The files of a running server lag: run CHECKPOINT, and verify again.";
    for (problem cause = PROBLEM_NONE + 1; cause < PROBLEM_COUNT; cause++) {
        size_t known = 0;

        if ((report->causes & 1U << cause) == 0)
            continue;
        advice[count] = problem_advice(cause, log);
        while (advice[known] != advice[count])
            known++;
        count += known == count;
    }
    return count;
}

static void print_verdict(const findings *report, const char *const *advice, size_t count)
{
    const source *log = &report->input->log;

    if (report->count == 0) {
        printf("%sok%s: no damage found%s\n", paint(COLOUR_GREEN), paint(COLOUR_OFF),
               source_is_native(log) ? "" : ", as far as files without checksums can show");
        return;
    }
    printf("\n%s%s", paint(COLOUR_BOLD), text_amount(report->count, "finding").text);
    if (report->entries > 0)
        printf(", affecting %s",
               text_amount(report->entries, kind_facts_of(log->kind)->entry_noun).text);
    printf(". What to do next:%s\n", paint(COLOUR_OFF));
    for (size_t i = 0; i < count; i++)
        printf("\n%s\n", advice[i]);
}

tool_status findings_end(const findings *report)
{
    const char *advice[PROBLEM_COUNT];
    const size_t count = gather_advice(report, advice);

    if (report->json) {
        emit_array_end();
        emit_array_begin("advice");
        for (size_t i = 0; i < count; i++)
            emit_item(json_string(advice[i]));
        emit_array_end();
        emit_end(json_pack("{s:o, s:o, s:b}", "checked",
                           range_json(&report->input->log, report->input->log.range), "affected",
                           emit_number(report->entries), "ok", report->count == 0));
    } else {
        print_verdict(report, advice, count);
    }
    return report->count == 0 ? TOOL_OK : TOOL_FINDINGS;
}
