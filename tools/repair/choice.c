/* Statuses, xids and ranges as people type them. */
#include "repair/choice.h"

#include <inttypes.h>
#include <string.h>

#include "cli/array.h"
#include "cli/xid.h"

static bool status_argument(const char *text, uint8_t *status)
{
    for (*status = SLRU_IN_PROGRESS; *status <= SLRU_ABORTED; ++*status) {
        if (strcmp(text, status_word((slru_status)*status)) == 0)
            return true;
    }
    return report_failure("'%s' is not a status: say committed, aborted or in-progress", text);
}

static bool live_xid(const source *log, typed_xid typed, uint64_t *xid)
{
    *xid = source_resolve(log, typed);
    if (log->range.oldest == log->range.next)
        return report_failure("%s has no live xids", log->place.directory);
    if (*xid >= log->range.oldest && *xid < log->range.next)
        return true;
    return report_failure("xid %" PRIu64 " is outside the live range, %" PRIu64 "-%" PRIu64 "%s",
                          typed.value, source_shown(log, log->range.oldest),
                          source_shown(log, log->range.next - 1),
                          *xid < log->range.oldest && !source_is_native(log)
                              ? "; if a row still needs it, give an --oldest-xid"
                              : "");
}

static bool live_xid_argument(const source *log, const char *text, size_t length, uint64_t *xid)
{
    typed_xid typed;
    const char *complaint = xid_parse(text, length, &typed);

    if (complaint != NULL)
        return report_failure("'%.*s' %s", (int)length, text, complaint);
    return live_xid(log, typed, xid);
}

static bool range_argument(const source *log, const char *text, slru_range *range)
{
    const char *dash = text[0] != '\0' ? strchr(text + 1, '-') : NULL;
    const char *last_text = dash != NULL ? dash + 1 : text;
    uint64_t last = 0;

    if (!live_xid_argument(log, text, dash != NULL ? (size_t)(dash - text) : strlen(text),
                           &range->oldest) ||
        !live_xid_argument(log, last_text, strlen(last_text), &last))
        return false;
    range->next = last + 1;
    return range->oldest <= last || report_failure("the range %s ends before it begins", text);
}

static bool add_listed(choice *chosen, const source *log, char *const *word)
{
    xid_list list = {0};
    bool going = xid_list_gather(&list, "set", word, 1);

    if (going && list.count == 0)
        report_warning("there is no xid on standard input");
    for (size_t i = 0; going && i < list.count; i++) {
        uint64_t xid = 0;

        going = live_xid(log, list.xids[i], &xid);
        ARRAY_APPEND(chosen->ranges, chosen->count, (slru_range){xid, xid + 1});
    }
    free(list.xids);
    return going;
}

static int compare_ranges(const void *left, const void *right)
{
    return slru_compare(&((const slru_range *)left)->oldest, &((const slru_range *)right)->oldest);
}

static void join_ranges(choice *chosen)
{
    slru_range *last = chosen->ranges;

    if (chosen->count == 0)
        return;
    qsort(chosen->ranges, chosen->count, sizeof *chosen->ranges, compare_ranges);
    for (const slru_range *range = last + 1; range < chosen->ranges + chosen->count; range++) {
        if (range->oldest <= last->next)
            last->next = slru_max(last->next, range->next);
        else
            *++last = *range;
    }
    chosen->count = (size_t)(last - chosen->ranges) + 1;
}

static bool read_named(choice *chosen, const source *log, const invocation *call)
{
    bool going = status_argument(call->operands[1], &chosen->status);

    for (size_t i = 2; going && i < call->operand_count; i++) {
        slru_range range = {0};

        if (strcmp(call->operands[i], "-") == 0) {
            going = add_listed(chosen, log, &call->operands[i]);
        } else {
            going = range_argument(log, call->operands[i], &range);
            ARRAY_APPEND(chosen->ranges, chosen->count, range);
        }
    }
    join_ranges(chosen);
    return going;
}

bool choice_read(choice *chosen, const source *log, const invocation *call,
                 choice_operands operands)
{
    const char *fill = operands == OPERANDS_FILL ? call->operands[1] : call->values[OPTION_FILL];

    *chosen = (choice){.fill_range = fill != NULL ? log->range : (slru_range){0}};
    if (fill != NULL && log->kind != KIND_XACT)
        return report_failure("--fill is for statuses: nothing in a %s can be guessed",
                              kind_facts_of(log->kind)->description);
    if (fill != NULL && !status_argument(fill, &chosen->fill))
        return false;
    if (operands == OPERANDS_FILL && call->operand_count > 2)
        return range_argument(log, call->operands[2], &chosen->fill_range);
    return operands != OPERANDS_SET || read_named(chosen, log, call);
}

bool choice_names(const choice *chosen, uint64_t first, uint64_t end)
{
    size_t low = 0;

    for (size_t high = chosen->count; low < high;) {
        const size_t middle = low + (high - low) / 2;

        if (chosen->ranges[middle].next <= first)
            low = middle + 1;
        else
            high = middle;
    }
    return low < chosen->count && chosen->ranges[low].oldest < end;
}
