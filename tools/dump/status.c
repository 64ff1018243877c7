/*
 * slru-dump status: a line for each xid, in the order given. Programs depend on its form. The xids
 * are looked up in ascending order, so that no page is read twice, in the cache of a running engine
 * or else in the files.
 */
#include <inttypes.h>
#include <stdlib.h>

#include <slru/subtrans.h>

#include "cli/report.h"
#include "cli/xid.h"
#include "dump/entry.h"
#include "format/status.h"

/* ---- Looking up ------------------------------------------------------------------------------ */

#define PREFETCH_AHEAD 16 /* answers are stored far apart, in the order of the list */
#define SORT_DIGIT_BITS 11
#define SORT_DIGITS (1U << SORT_DIGIT_BITS)

typedef struct question {
    uint64_t number;
    size_t position; /* in the list */
} question;

typedef struct lookup {
    reader *input;
    slru_log *handle; /* these two are NULL when the files answer */
    slru_client *client;
} lookup;

/* A radix sort over the digits that differ: qsort would take longer than all the reading. */
static question *sorted(question *questions, size_t count)
{
    question *spare = allocated(calloc(count + 1, sizeof *spare));
    uint64_t varying = 0;

    for (size_t i = 1; i < count; i++)
        varying |= questions[i].number ^ questions[0].number;
    for (unsigned shift = 0; shift < 64 && varying >> shift != 0; shift += SORT_DIGIT_BITS) {
        size_t starts[SORT_DIGITS + 1] = {0};
        question *previous = questions;

        for (size_t i = 0; i < count; i++)
            starts[(previous[i].number >> shift) % SORT_DIGITS + 1]++;
        for (size_t digit = 1; digit < SORT_DIGITS; digit++)
            starts[digit] += starts[digit - 1];
        for (size_t i = 0; i < count; i++)
            spare[starts[(previous[i].number >> shift) % SORT_DIGITS]++] = previous[i];
        questions = spare;
        spare = previous;
    }
    free(spare);
    return questions;
}

static entry from_files(lookup *search, uint64_t number)
{
    source *log = &search->input->log;

    if (number < log->range.oldest || number >= log->range.next) {
        if (log->control_error.code != 0 && log->origin == RANGE_FROM_FILES)
            return entry_damaged(PROBLEM_CONTROL); /* its segment may have been lost as well */
        return (entry){.state = number < log->range.oldest ? ENTRY_TRUNCATED : ENTRY_UNASSIGNED};
    }

    const source_piece piece = source_read(log, number, number + 1);
    const entry answer = entry_read(search->input, &piece, number);

    if (answer.state == ENTRY_IN_PROGRESS)
        reader_note_zeroes(search->input, &piece);
    return answer;
}

static void leave_cache(lookup *search)
{
    slru_client_close(search->client);
    slru_close(search->handle);
    search->client = NULL;
    search->handle = NULL;
}

static entry from_cache(lookup *search, uint64_t xid)
{
    const bool is_clog = search->input->log.kind == KIND_XACT;
    uint64_t parent = 0;
    const int result = is_clog ? slru_clog_get(search->client, xid)
                               : slru_subtrans_get_parent(search->client, xid, &parent);

    if (result >= 0 && is_clog)
        return (entry){.state = (entry_state)result};
    if (result >= 0)
        return (entry){.state = parent != 0 ? ENTRY_RECORDED : ENTRY_NONE, .value = parent};
    if (result == SLRU_ETRUNCATED)
        return (entry){.state = ENTRY_TRUNCATED};
    if (result == SLRU_EUNASSIGNED || xid > SLRU_XID_MAX)
        return (entry){.state = ENTRY_UNASSIGNED};
    if (result == SLRU_ECORRUPT || result == SLRU_EIO) {
        const entry stored = from_files(search, xid);

        return stored.state == ENTRY_DAMAGED ? stored : entry_damaged(PROBLEM_UNREADABLE);
    }
    report_note("going on with the files, which may lag: %s",
                slru_client_error(search->client)->message);
    leave_cache(search);
    return from_files(search, xid);
}

static bool enter_cache(lookup *search)
{
    const source *log = &search->input->log;
    slru_error error;
    slru_stats stats;

    if (!log->has_writer || source_is_lone(log) || log->kind == KIND_PAGES)
        return false;
    if (attach(log, &search->handle, &error) < 0) {
        report_note("the engine's cache is out of reach: %s", error.message);
        return false;
    }

    int result = slru_stats_get(search->handle, &stats);
    if (result == 0)
        result = slru_client_open(search->handle, &search->client);
    if (result < 0) {
        report_note("the engine's cache is out of reach: %s", slru_strerror(result));
        leave_cache(search);
        return false;
    }
    if ((stats.state & SLRU_STATE_RECOVERING) != 0)
        report_note("%s is in recovery: \"in progress\" is no verdict until the WAL is replayed",
                    search->input->path);
    return true;
}

static entry answer_for(lookup *search, uint64_t number)
{
    const source *log = &search->input->log;
    const bool reserved = skip_reserved(log, number) != number;

    if (log->kind != KIND_PAGES && log->kind != KIND_MEMBERS &&
        (number == 0 || (reserved && (uint32_t)number == 0)))
        return (entry){.state = ENTRY_UNASSIGNED};
    if (reserved) /* PostgreSQL's bootstrap and frozen xids */
        return (entry){.state = log->kind == KIND_XACT ? ENTRY_COMMITTED : ENTRY_NONE};
    return search->client != NULL ? from_cache(search, number) : from_files(search, number);
}

/* Returns an entry for each xid, in an array that the caller frees. Notes what qualifies them. */
static entry *look_up(reader *input, const xid_list *list)
{
    entry *answers = allocated(calloc(list->count + 1, sizeof *answers));
    question *questions = allocated(calloc(list->count + 1, sizeof *questions));
    lookup search = {.input = input};

    if (!enter_cache(&search))
        reader_note_state(input);
    for (size_t i = 0; i < list->count; i++)
        questions[i] = (question){source_resolve(&input->log, list->xids[i]), i};
    questions = sorted(questions, list->count);
    progress_begin("looking up", list->count);
    for (size_t i = 0; i < list->count; i++) {
        progress_update(i);
        __builtin_prefetch(&answers[questions[slru_min(i + PREFETCH_AHEAD, list->count)].position]);
        answers[questions[i].position] = answer_for(&search, questions[i].number);
    }
    progress_end();
    leave_cache(&search);
    free(questions);
    return answers;
}

/* ---- Answering ------------------------------------------------------------------------------- */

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
