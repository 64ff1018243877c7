/* slru-dump status: a line for each xid, in the order given. Programs depend on its form. */
#include <inttypes.h>
#include <stdlib.h>

#include "dump/lookup.h"
#include "format/status.h"

/* Where an entry is, or would be, stored. */
typedef struct position {
    const char *file;
    char proper_name[SLRU_NAME_BYTES];
    uint64_t page;
    uint64_t offset;
    uint32_t shift; /* of a status within its byte */
} position;

/* Returns false for an xid that a lone segment does not hold, or that no log can. */
static bool locate(const source *log, typed_xid xid, position *place)
{
    const uint64_t number = source_resolve(log, xid);
    const uint64_t page = source_page_of(log, number);

    if (number > log->geometry.last_entry ||
        (source_is_lone(log) && page / SLRU_SEGMENT_PAGES != log->listing.segments[0]))
        return false;

    const uint64_t index = number - source_first_entry(log, page);
    place->file = source_file_name(log, page, place->proper_name);
    place->page = source_is_native(log) ? page : source_page_of(log, (uint32_t)number);
    place->offset = file_offset_of(log, page, kind_group_offset(kind_facts_of(log->kind), index));
    place->shift = slru_status_shift(index % 4);
    return true;
}

static void print_explanation(const source *log, const position *place, const entry *value)
{
    const unsigned bits = value->state;

    printf("\tfile %s, page %" PRIu64 ", offset %" PRIu64, text_safe(place->file).text, place->page,
           place->offset);
    if (log->kind == KIND_XACT)
        printf(", bits %" PRIu32 "-%" PRIu32, place->shift, place->shift + 1);
    if (value->state <= ENTRY_SUB_COMMITTED)
        printf(" = %u%u", bits >> 1, bits & 1);
    if (value->cause != PROBLEM_NONE)
        printf(": %s", problem_description(value->cause));
}

static void print_answer(reader *input, typed_xid xid, const entry *value, const position *place)
{
    print_number(xid.value);
    putchar_unlocked('\t');
    entry_print(input, value, xid.has_epoch);
    if (place != NULL)
        print_explanation(&input->log, place, value);
    putchar_unlocked('\n');
}

static void emit_answer(reader *input, typed_xid xid, const entry *value, const position *place)
{
    /* A bare status needs no escaping, and building an object for each takes most of the time. */
    if (place == NULL && value->state <= ENTRY_SUB_COMMITTED) {
        emit_item_begin();
        printf("{\"xid\": \"%" PRIu64 "\", \"status\": \"%s\"}", xid.value,
               entry_word(value->state));
        return;
    }

    json_t *object = json_pack("{s:o}", "xid", emit_number(xid.value));

    entry_json(input, value, xid.has_epoch, object);
    if (place != NULL) {
        json_object_set_new(object, "file", emit_text(place->file));
        json_object_set_new(object, "page", emit_number(place->page));
        json_object_set_new(object, "offset", emit_number(place->offset));
        if (input->log.kind == KIND_XACT)
            json_object_set_new(object, "shift", json_integer(place->shift));
    }
    emit_item(object);
}

/* Says once, of the first xid that it applies to, what a word alone does not. */
static void note_answers(const reader *input, const xid_list *list, const entry *answers)
{
    const source *log = &input->log;
    unsigned states = 0;
    unsigned causes = 1U << PROBLEM_NONE;

    for (size_t i = 0; i < list->count; i++) {
        states |= STATE_BIT(answers[i].state);
        if ((causes & 1U << answers[i].cause) == 0)
            report_note("%s %" PRIu64 ": %s; see 'slru-dump verify'",
                        kind_facts_of(log->kind)->entry_noun, list->xids[i].value,
                        problem_description(answers[i].cause));
        causes |= 1U << answers[i].cause;
    }
    if ((states & (STATE_BIT(ENTRY_TRUNCATED) | STATE_BIT(ENTRY_UNASSIGNED))) != 0 &&
        log->state != SOURCE_LIVE)
        report_note("%s holds %s%s", input->path, describe_range(log, log->range).text,
                    source_is_lone(log) ? "; other segments may have the rest" : "");
    if ((states & STATE_BIT(ENTRY_TRUNCATED)) != 0 && log->origin == RANGE_FROM_CLUSTER)
        report_note("that start is pg_control's; --oldest-xid reads what the files have before it");
    if ((states & STATE_BIT(ENTRY_UNASSIGNED)) != 0 && log->state == SOURCE_CRASHED)
        report_note("\"unassigned\" is no verdict either: the WAL may go further than the files");
    if ((states & STATE_BIT(ENTRY_UNASSIGNED)) != 0 && log->state == SOURCE_LIVE &&
        !log->has_writer)
        report_note(
            "an xid newer than the files reads as unassigned: run CHECKPOINT, and ask again");
    if ((states & STATE_BIT(ENTRY_IN_PROGRESS)) == 0)
        return;
    if (log->state == SOURCE_UNKNOWN)
        report_note("if the engine crashed or still runs, \"in progress\" is no verdict until the "
                    "WAL is replayed");
    else if (log->state == SOURCE_CLEAN && !source_is_native(log))
        report_note("the server is shut down, so an xid in progress is prepared, or else was cut "
                    "off by a crash and counts as aborted");
}

static tool_status answer_all(reader *input, const invocation *call, const xid_list *list)
{
    entry *answers = look_up(input, list);
    const bool json = has_option(call, OPTION_JSON);
    tool_status status = TOOL_OK;

    if (json) {
        emit_begin(reader_json(input));
        emit_array_begin("xids");
    }
    for (size_t i = 0; i < list->count && !output_failed(); i++) {
        position place;
        const bool explain =
            has_option(call, OPTION_EXPLAIN) && locate(&input->log, list->xids[i], &place);

        (json ? emit_answer : print_answer)(input, list->xids[i], &answers[i],
                                            explain ? &place : NULL);
        if (!entry_has_answer(answers[i].state))
            status = TOOL_FINDINGS;
    }
    if (json) {
        emit_array_end();
        emit_end(NULL);
    }
    note_answers(input, list, answers);
    free(answers);
    return status;
}

/* The list comes first: it may be slow to arrive, and the log should be seen as it is after. */
tool_status run_status(const invocation *call)
{
    xid_list list = {0};
    tool_status status = TOOL_FAILED;

    if (xid_list_gather(&list, "status", call->operands + 1, call->operand_count - 1)) {
        reader *input = reader_open(call, 0);

        if (input != NULL)
            status = reader_close(input, answer_all(input, call, &list));
    }
    free(list.xids);
    return status;
}
