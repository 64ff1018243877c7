/* What a command will do and how it ended, as text or as JSON. */
#include "repair/plan.h"

#include <inttypes.h>
#include <stdarg.h>

#include "cli/progress.h"
#include "cli/text.h"

/* Of each action, and of files. JSON has them all. */
#define LINES_SHOWN_MAX 10u

static const struct {
    const char *name;
    const char *total; /* follows a number of xids, before anything is done to them */
    colour tint;
    bool shows_statuses;
} actions[ACTION_COUNT] = {
    [ACTION_RESTORE] = {"restore", "to restore from the copy", COLOUR_GREEN, false},
    [ACTION_RESTORE_UNFINISHED] = {"restore-unfinished", "to restore as unfinished, as in the copy",
                                   COLOUR_YELLOW, false},
    [ACTION_RESTORE_UNUSED] = {"restore-unused", "to restore as not yet used", COLOUR_YELLOW,
                               false},
    [ACTION_FINISH] = {"finish", "to finish with the copy's final status", COLOUR_GREEN, false},
    [ACTION_FILL] = {"fill", "to fill with a guess", COLOUR_YELLOW, true},
    [ACTION_SET] = {"set", "to set by hand", COLOUR_YELLOW, true},
    [ACTION_LEAVE_LOST] = {"leave-damaged", "to leave damaged", COLOUR_RED, false},
    [ACTION_CONFLICT] = {"conflict", "in conflict", COLOUR_RED, true},
};

static const struct {
    const char *name;
    const char *sentence;
    tool_status status;
} outcomes[] = {
    [OUTCOME_NOTHING_TO_DO] = {"nothing-to-do", "Nothing to change.", TOOL_OK},
    [OUTCOME_PLANNED] = {"planned", "Nothing was changed. Add --apply to do this.", TOOL_OK},
    [OUTCOME_APPLIED] = {"applied", "Done.", TOOL_OK},
    [OUTCOME_REFUSED] = {"refused", "Refused. Nothing was changed.", TOOL_FINDINGS},
    [OUTCOME_FAILED] = {"failed", "Failed.", TOOL_FAILED},
};

static const char *state_word(uint8_t status)
{
    return status == STATUS_LOST ? "damaged" : status_word((slru_status)status);
}

void plan_begin(repair_plan *plan, const invocation *call, const char *command, const char *path,
                const source *log)
{
    *plan = (repair_plan){.json = has_option(call, OPTION_JSON),
                          .log = log,
                          .files = allocated(json_array()),
                          .warnings = allocated(json_array()),
                          .details = allocated(json_object())};
    if (plan->json) {
        emit_begin(json_pack("{s:s,s:o}", "command", command, "path", emit_text(path)));
        emit_array_begin("runs");
    } else {
        printf("%sPlan for %s on %s%s\n", paint(COLOUR_BOLD), command, text_safe(path).text,
               paint(COLOUR_OFF));
    }
}

static void emit_run(const plan_run *run, uint64_t first, uint64_t last)
{
    json_t *item = json_pack("{s:s,s:o,s:o}", "action", actions[run->action].name, "first",
                             emit_number(first), "last", emit_number(last));

    if (actions[run->action].shows_statuses) {
        json_object_set_new(item, "from", json_string(state_word(run->from)));
        json_object_set_new(item, "to", json_string(state_word(run->to)));
    }
    emit_item(item);
}

static void print_run(const plan_run *run, uint64_t first, uint64_t last)
{
    progress_hide();
    printf("  %s%-19s%s", paint(actions[run->action].tint), actions[run->action].name,
           paint(COLOUR_OFF));
    if (first == last)
        printf("xid %" PRIu64, first);
    else
        printf("xids %" PRIu64 "-%" PRIu64, first, last);
    if (actions[run->action].shows_statuses)
        printf(": %s -> %s", state_word(run->from), state_word(run->to));
    putchar('\n');
}

static void finish_run(repair_plan *plan)
{
    const plan_run run = plan->run;

    plan->run.action = ACTION_NONE;
    if (run.action == ACTION_NONE)
        return;
    plan->xids[run.action] += run.end - run.first;
    plan->runs[run.action]++;

    const uint64_t first = source_shown(plan->log, run.first);
    const uint64_t last = source_shown(plan->log, run.end - 1);
    if (plan->json)
        emit_run(&run, first, last);
    else if (plan->runs[run.action] <= LINES_SHOWN_MAX)
        print_run(&run, first, last);
}

void plan_xid(repair_plan *plan, plan_action action, uint64_t xid, uint8_t from, uint8_t to)
{
    plan_run *run = &plan->run;

    if (!actions[action].shows_statuses)
        from = to = 0;
    if (action != run->action || xid != run->end || from != run->from || to != run->to) {
        finish_run(plan);
        *run = (plan_run){.action = action, .first = xid, .from = from, .to = to};
    }
    run->end = xid + 1;
}

void plan_file(repair_plan *plan, const char *name, const char *verb)
{
    if (++plan->file_count <= LINES_SHOWN_MAX || plan->json)
        json_array_append_new(plan->files,
                              json_pack("{s:o,s:s}", "name", emit_text(name), "action", verb));
}

void plan_detail(repair_plan *plan, const char *key, const char *value)
{
    json_object_set_new(plan->details, key, emit_text(value));
    if (plan->json)
        return;
    progress_hide();
    fputs("  ", stdout);
    for (size_t column = 0; column < 19; column++) {
        putchar(*key == '\0' || *key == '_' ? ' ' : *key);
        key += *key != '\0';
    }
    puts(text_safe(value).text);
}

static void print_summary(const repair_plan *plan)
{
    for (size_t i = 0; i < json_array_size(plan->files); i++) {
        const json_t *file = json_array_get(plan->files, i);

        printf("  %-19sfile %s\n", json_string_value(json_object_get(file, "action")),
               text_safe(json_string_value(json_object_get(file, "name"))).text);
    }
    if (plan->file_count > LINES_SHOWN_MAX)
        printf("%s in all; --json lists every one.\n", text_amount(plan->file_count, "file").text);
    for (size_t action = ACTION_NONE + 1; action < ACTION_COUNT; action++) {
        if (plan->runs[action] == 0)
            continue;
        printf("%s %s", text_amount(plan->xids[action], "xid").text, actions[action].total);
        if (plan->runs[action] > LINES_SHOWN_MAX)
            printf(", in %s runs; --json lists every one", text_count(plan->runs[action]).text);
        puts(".");
    }
}

bool plan_summarise(repair_plan *plan)
{
    finish_run(plan);
    if (!plan->json)
        print_summary(plan);
    fflush(stdout);
    return !output_failed();
}

void plan_warn(repair_plan *plan, const char *format, ...)
{
    char message[TEXT_BYTES];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    report_warning("%s", message);
    json_array_append_new(plan->warnings, emit_text(message));
}

static void emit_rest(repair_plan *plan, plan_outcome outcome)
{
    json_t *totals = allocated(json_object());

    for (size_t action = ACTION_NONE + 1; action < ACTION_COUNT; action++) {
        if (plan->xids[action] > 0)
            json_object_set_new(totals, actions[action].name, emit_number(plan->xids[action]));
    }
    emit_array_end();
    json_object_set_new(plan->details, "totals", totals);
    json_object_set(plan->details, "files", plan->files);
    json_object_set(plan->details, "warnings", plan->warnings);
    json_object_set_new(plan->details, "outcome", json_string(outcomes[outcome].name));
    emit_end(json_incref(plan->details));
}

tool_status plan_end(repair_plan *plan, plan_outcome outcome)
{
    const tool_status status = outcomes[outcome].status;
    const bool damage_remains = plan->xids[ACTION_LEAVE_LOST] > 0;

    if (plan->json)
        emit_rest(plan, outcome);
    else
        printf("%s%s%s%s\n", paint(COLOUR_BOLD), outcomes[outcome].sentence,
               outcome == OUTCOME_APPLIED && damage_remains ? " Some damage remains." : "",
               paint(COLOUR_OFF));
    json_decref(plan->files);
    json_decref(plan->warnings);
    json_decref(plan->details);
    return status == TOOL_OK && damage_remains ? TOOL_FINDINGS : status;
}
