/* What a command will do and how it ended, as text or as JSON. */
#include "repair/plan.h"

#include <inttypes.h>
#include <stdarg.h>

#include "cli/report.h"
#include "cli/text.h"

/* Of each action, and of files. JSON has them all. */
#define LINES_SHOWN_MAX 10u

static const struct {
    const char *name;
    const char *total; /* follows a number of xids, before anything is done to them */
    colour tint;
    bool shows_statuses;
    bool total_only; /* its runs are too many and too short to tell a reader anything */
} actions[ACTION_COUNT] = {
    [ACTION_RESTORE] = {"restore", "to restore", COLOUR_GREEN, false, false},
    [ACTION_OVERRULE] = {"overrule", "in conflict, to settle by the most reliable source",
                         COLOUR_YELLOW, true, false},
    [ACTION_UNUSED] = {"restore-unused", "to restore as not yet used", COLOUR_GREEN, false, false},
    [ACTION_KEEP_PREPARED] = {"keep-prepared", "of prepared transactions, to keep in progress",
                              COLOUR_GREEN, false, false},
    [ACTION_UNCOMMITTED] = {"uncommitted", "that the WAL shows not to have committed so far",
                            COLOUR_GREEN, false, true},
    [ACTION_UNNEEDED] = {"unneeded", "that nothing decides and no row needs, to leave in progress",
                         COLOUR_GREEN, false, true},
    [ACTION_UNDECIDED] = {"undecided", "that nothing decides and rows need", COLOUR_RED, false,
                          false},
    [ACTION_KEEP_GUESS] = {"guessed", "that an earlier repair guessed, and still nothing decides",
                           COLOUR_YELLOW, false, false},
    [ACTION_FILL] = {"fill", "to fill with a guess", COLOUR_YELLOW, true, false},
    [ACTION_SET] = {"set", "to set by hand", COLOUR_YELLOW, true, false},
    [ACTION_LEAVE_LOST] = {"leave-damaged", "to leave damaged", COLOUR_RED, false, false},
    [ACTION_CONFLICT] = {"conflict", "in conflict", COLOUR_RED, true, false},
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

    if (run->log->kind != KIND_XACT)
        json_object_set_new(item, "kind", json_string(kind_facts_of(run->log->kind)->name));
    if (actions[run->action].shows_statuses && run->log->kind == KIND_XACT) {
        json_object_set_new(item, "from", json_string(state_word(run->from)));
        json_object_set_new(item, "to", json_string(state_word(run->to)));
    }
    emit_item(item);
}

/* "xid" alone would not tell a commit time from a status. */
static const char *noun_of(log_kind kind)
{
    return kind == KIND_COMMIT_TS ? "commit time" : kind_facts_of(kind)->entry_noun;
}

static void print_run(const plan_run *run, uint64_t first, uint64_t last)
{
    progress_hide();
    printf("  %s%-19s%s", paint(actions[run->action].tint), actions[run->action].name,
           paint(COLOUR_OFF));
    if (first == last)
        printf("%s %" PRIu64, noun_of(run->log->kind), first);
    else
        printf("%ss %" PRIu64 "-%" PRIu64, noun_of(run->log->kind), first, last);
    if (actions[run->action].shows_statuses && run->log->kind == KIND_XACT)
        printf(": %s -> %s", state_word(run->from), state_word(run->to));
    putchar('\n');
}

void plan_flush(repair_plan *plan)
{
    const plan_run run = plan->run;

    plan->run.action = ACTION_NONE;
    if (run.action == ACTION_NONE)
        return;

    const log_kind kind = run.log->kind;
    plan->entries[kind][run.action] += run.end - run.first;
    plan->xids[run.action] = plan->entries[KIND_XACT][run.action];
    plan->runs[kind][run.action]++;

    const uint64_t first = source_shown(run.log, run.first);
    const uint64_t last = source_shown(run.log, run.end - 1);
    if (plan->json)
        emit_run(&run, first, last);
    else if (plan->runs[kind][run.action] <= LINES_SHOWN_MAX && !actions[run.action].total_only)
        print_run(&run, first, last);
}

static void extend_run(repair_plan *plan, plan_run next)
{
    plan_run *run = &plan->run;

    if (next.action != run->action || next.log != run->log || next.first != run->end ||
        next.from != run->from || next.to != run->to) {
        plan_flush(plan);
        *run = next;
    }
    run->end = next.end;
}

void plan_xid(repair_plan *plan, plan_action action, uint64_t xid, uint8_t from, uint8_t to)
{
    if (!actions[action].shows_statuses)
        from = to = 0;
    extend_run(plan, (plan_run){action, plan->log, xid, xid + 1, from, to});
}

void plan_entry(repair_plan *plan, const source *log, plan_action action, uint64_t entry)
{
    extend_run(plan, (plan_run){action, log, entry, entry + 1, 0, 0});
}

uint64_t plan_total(const repair_plan *plan, plan_action action)
{
    uint64_t total = 0;

    for (size_t kind = 0; kind < KIND_COUNT; kind++)
        total += plan->entries[kind][action];
    return total;
}

void plan_file(repair_plan *plan, const char *name, const char *verb)
{
    if (++plan->file_count <= LINES_SHOWN_MAX || plan->json)
        json_array_append_new(plan->files,
                              json_pack("{s:o,s:s}", "name", emit_text(name), "action", verb));
}

void plan_line(const repair_plan *plan, const char *label, const char *format, ...)
{
    char value[TEXT_BYTES];
    va_list arguments;

    if (plan->json)
        return;
    va_start(arguments, format);
    vsnprintf(value, sizeof value, format, arguments);
    va_end(arguments);
    progress_hide();
    fputs("  ", stdout);
    for (size_t column = 0; column < 19; column++) {
        putchar(*label == '\0' || *label == '_' ? ' ' : *label);
        label += *label != '\0';
    }
    puts(text_safe(value).text);
}

void plan_member(repair_plan *plan, const char *key, json_t *value)
{
    json_object_set_new(plan->details, key, allocated(value));
}

void plan_detail(repair_plan *plan, const char *key, const char *value)
{
    plan_member(plan, key, emit_text(value));
    plan_line(plan, key, "%s", value);
}

static void print_totals(const repair_plan *plan, log_kind kind)
{
    for (size_t action = ACTION_NONE + 1; action < ACTION_COUNT; action++) {
        const uint64_t runs = plan->runs[kind][action];

        if (runs == 0)
            continue;
        printf("%s %s", text_amount(plan->entries[kind][action], noun_of(kind)).text,
               actions[action].total);
        if (runs > LINES_SHOWN_MAX && !actions[action].total_only)
            printf(", in %s runs; --json lists every one", text_count(runs).text);
        puts(".");
    }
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
    for (size_t kind = 0; kind < KIND_COUNT; kind++)
        print_totals(plan, (log_kind)kind);
}

bool plan_summarise(repair_plan *plan)
{
    plan_flush(plan);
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

void plan_advise(const repair_plan *plan, const char *lines)
{
    if (!plan->json)
        fputs(lines, stdout);
}

static json_t *totals_of(const repair_plan *plan, log_kind kind)
{
    json_t *totals = allocated(json_object());

    for (size_t action = ACTION_NONE + 1; action < ACTION_COUNT; action++) {
        if (plan->entries[kind][action] > 0)
            json_object_set_new(totals, actions[action].name,
                                emit_number(plan->entries[kind][action]));
    }
    return totals;
}

static void emit_rest(repair_plan *plan, plan_outcome outcome)
{
    emit_array_end();
    plan_member(plan, "totals", totals_of(plan, KIND_XACT));
    for (log_kind kind = KIND_COMMIT_TS; kind < KIND_COUNT; kind++) {
        json_t *totals = totals_of(plan, kind);

        if (json_object_size(totals) > 0)
            json_object_set(plan->details, text_format("%s_totals", kind_facts_of(kind)->name).text,
                            totals);
        json_decref(totals);
    }
    json_object_set(plan->details, "files", plan->files);
    json_object_set(plan->details, "warnings", plan->warnings);
    json_object_set_new(plan->details, "outcome", json_string(outcomes[outcome].name));
    emit_end(json_incref(plan->details));
}

tool_status plan_end(repair_plan *plan, plan_outcome outcome)
{
    const tool_status status = outcomes[outcome].status;
    const bool damage_remains = plan_total(plan, ACTION_LEAVE_LOST) > 0;
    const char *remark = damage_remains     ? " Some damage remains."
                         : plan->incomplete ? " Not all is well: see the warnings."
                                            : "";

    if (plan->json)
        emit_rest(plan, outcome);
    else
        printf("%s%s%s%s\n", paint(COLOUR_BOLD), outcomes[outcome].sentence,
               status == TOOL_OK && outcome != OUTCOME_PLANNED ? remark : "", paint(COLOUR_OFF));
    json_decref(plan->files);
    json_decref(plan->warnings);
    json_decref(plan->details);
    return status == TOOL_OK && (damage_remains || plan->incomplete) ? TOOL_FINDINGS : status;
}
