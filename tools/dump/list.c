/* slru-dump list: the entries of a range, a line for each run that reads alike. */
#include <string.h>

#include "cli/report.h"
#include "dump/entry.h"

typedef struct listing {
    reader *input;
    unsigned wanted; /* STATE_BITs */
    bool json;
    bool findings;
    entry_run pending; /* it may yet grow; empty at first */
} listing;

static bool parse_states(const char *list, log_kind kind, unsigned *wanted)
{
    char choices[128] = "";

    *wanted = 0;
    for (const char *word = list;; word++) {
        const size_t length = strcspn(word, ",");
        unsigned found = 0;
        size_t used = 0;

        for (entry_state state = 0; state < ENTRY_STATES; state++) {
            const char *name = entry_word(state);

            if ((entry_states_of(kind) & STATE_BIT(state)) == 0)
                continue;
            used += (size_t)snprintf(choices + used, sizeof choices - used, " %s", name);
            if (strlen(name) == length && strncmp(name, word, length) == 0)
                found = STATE_BIT(state);
        }
        if (found == 0)
            return report_failure("--state: '%.*s' is not one of:%s", (int)length, word, choices);
        *wanted |= found;
        word += length;
        if (*word == '\0')
            return true;
    }
}

static void flush(listing *list)
{
    const entry_run *run = &list->pending;
    const source *log = &list->input->log;

    if (run->range.oldest == run->range.next || (list->wanted & STATE_BIT(run->value.state)) == 0)
        return;
    if (list->json) {
        emit_item(entry_json(list->input, &run->value, true, range_json(log, run->range)));
        return;
    }
    progress_hide();
    printf("%s\t", spell_range(log, run->range).text);
    entry_print(list->input, &run->value, true);
    putchar('\n');
}

static void add_run(listing *list, const entry_run *run)
{
    if (run->value.cause != PROBLEM_NONE)
        list->findings = true;
    if (run->range.oldest == list->pending.range.next &&
        entry_equal(&run->value, &list->pending.value)) {
        list->pending.range.next = run->range.next;
    } else {
        flush(list);
        list->pending = *run;
    }
}

static tool_status list_entries(reader *input, const invocation *call)
{
    listing list = {.input = input, .wanted = ~0U, .json = has_option(call, OPTION_JSON)};
    slru_range range = input->log.range;

    if (!narrow_range(&input->log, call, &range) ||
        (has_option(call, OPTION_STATE) &&
         !parse_states(call->values[OPTION_STATE], input->log.kind, &list.wanted)))
        return TOOL_FAILED;
    reader_note_state(input);
    if (list.json) {
        emit_begin(reader_json(input));
        emit_array_begin("runs");
    }
    for (walk path = walk_begin(&input->log, range, "listing"); walk_next(&path);) {
        reader_note_zeroes(input, &path.piece);
        for (uint64_t number = path.piece.first; number < path.piece.end;) {
            const entry_run run = entry_read_run(input, &path.piece, number);

            add_run(&list, &run);
            number = run.range.next;
        }
    }
    flush(&list);
    if (list.json) {
        emit_array_end();
        emit_end(NULL);
    }
    if (list.findings)
        report_note("some entries cannot be read; 'slru-dump verify' says why");
    return list.findings ? TOOL_FINDINGS : TOOL_OK;
}

tool_status run_list(const invocation *call)
{
    return with_reader(call, list_entries);
}
