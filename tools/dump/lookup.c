/* Answering a list of xids. They are looked up in order, so that no page is read twice. */
#include "dump/lookup.h"

#include <stdlib.h>

#include <slru/subtrans.h>

#include "cli/progress.h"
#include "dump/live/attach.h"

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

entry *look_up(reader *input, const xid_list *list)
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
