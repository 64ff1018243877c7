/* Entries as text and as JSON. */
#include <inttypes.h>
#include <time.h>

#include "dump/entry.h"
#include "dump/multixact.h"

#define YEAR_2000_UNIX_US UINT64_C(946684800000000)

const char *entry_word(entry_state state)
{
    static const char *const words[ENTRY_STATES] = {[ENTRY_NONE] = "none",
                                                    [ENTRY_RECORDED] = "recorded",
                                                    [ENTRY_END_UNKNOWN] = "end-unknown",
                                                    [ENTRY_TRUNCATED] = "truncated",
                                                    [ENTRY_UNASSIGNED] = "unassigned",
                                                    [ENTRY_DAMAGED] = "damaged"};

    return state <= ENTRY_SUB_COMMITTED ? status_word((slru_status)state) : words[state];
}

colour entry_colour(entry_state state)
{
    switch (state) {
    case ENTRY_COMMITTED:
        return COLOUR_GREEN;
    case ENTRY_ABORTED:
        return COLOUR_BLUE;
    case ENTRY_IN_PROGRESS:
    case ENTRY_SUB_COMMITTED:
        return COLOUR_YELLOW;
    case ENTRY_END_UNKNOWN:
    case ENTRY_DAMAGED:
        return COLOUR_RED;
    case ENTRY_RECORDED:
        return COLOUR_OFF;
    default:
        return COLOUR_DIM;
    }
}

/* Where time_t has 32 bits, a time after 2038 is spelled as `date -d` takes it. */
static short_text spell_time(uint64_t since_2000_us)
{
    const uint64_t unix_us = since_2000_us + YEAR_2000_UNIX_US;
    const time_t seconds = (time_t)(unix_us / 1000000);
    const unsigned fraction_us = (unsigned)(unix_us % 1000000);
    char date[sizeof "9999-12-31T23:59:59"];
    struct tm parts;

    if ((uint64_t)seconds != unix_us / 1000000 || gmtime_r(&seconds, &parts) == NULL)
        return text_format("@%" PRIu64 ".%06u", unix_us / 1000000, fraction_us);
    strftime(date, sizeof date, "%Y-%m-%dT%H:%M:%S", &parts);
    return text_format("%s.%06uZ", date, fraction_us);
}

void print_number(uint64_t number)
{
    char digits[sizeof "18446744073709551615"];
    size_t count = 0;

    do {
        digits[count++] = (char)('0' + number % 10);
        number /= 10;
    } while (number != 0);
    while (count > 0)
        putchar_unlocked(digits[--count]);
}

static void print_text(const char *text)
{
    while (*text != '\0')
        putchar_unlocked(*text++);
}

static void print_word(entry_state state)
{
    print_text(paint(entry_colour(state)));
    print_text(entry_word(state));
    print_text(paint(COLOUR_OFF));
}

static uint64_t parent_of(const reader *input, const entry *value, bool wide)
{
    return wide || source_is_native(&input->log) ? value->value : (uint32_t)value->value;
}

static void print_member(const entry *member)
{
    printf("%" PRIu64 ":%s", member->value, member_mode_word(member->detail));
}

static void print_members(reader *input, const entry *multixact)
{
    const char *separator = "";

    for (uint32_t i = 0; i < multixact->detail; i++) {
        const entry member = multixact_member(input, multixact, i);

        if (member.state == ENTRY_RECORDED) {
            fputs(separator, stdout);
            print_member(&member);
            separator = ",";
        }
    }
}

void entry_print(reader *input, const entry *value, bool wide)
{
    const log_kind kind = input->log.kind;

    if (kind == KIND_SUBTRANS && entry_has_answer(value->state))
        print_number(parent_of(input, value, wide));
    else if (value->state != ENTRY_RECORDED || kind == KIND_PAGES)
        print_word(value->state);
    else if (kind == KIND_COMMIT_TS)
        fputs(spell_time(value->value).text, stdout);
    else if (kind == KIND_MULTIXACT)
        print_members(input, value);
    else
        print_member(value);
}

static json_t *member_json(const entry *member)
{
    return json_pack("{s:o, s:s}", "xid", emit_number(member->value), "mode",
                     member_mode_word(member->detail));
}

static json_t *members_json(reader *input, const entry *multixact)
{
    json_t *members = json_array();

    for (uint32_t i = 0; i < multixact->detail; i++) {
        const entry member = multixact_member(input, multixact, i);

        if (member.state == ENTRY_RECORDED)
            json_array_append_new(members, member_json(&member));
    }
    return members;
}

json_t *entry_json(reader *input, const entry *value, bool wide, json_t *object)
{
    const log_kind kind = input->log.kind;

    json_object_set_new(object, "status", json_string(entry_word(value->state)));
    if (value->state == ENTRY_DAMAGED)
        json_object_set_new(object, "problem", json_string(problem_name(value->cause)));
    if (value->state != ENTRY_RECORDED)
        return object;
    if (kind == KIND_SUBTRANS) {
        json_object_set_new(object, "parent", emit_number(parent_of(input, value, wide)));
    } else if (kind == KIND_COMMIT_TS) {
        json_object_set_new(object, "time", json_string(spell_time(value->value).text));
        json_object_set_new(object, "origin", json_integer(value->detail));
    } else if (kind == KIND_MULTIXACT) {
        json_object_set_new(object, "members", members_json(input, value));
    } else if (kind == KIND_MEMBERS) {
        json_object_set_new(object, "member", member_json(value));
    }
    return object;
}
