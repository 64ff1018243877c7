/* The entries of each kind of log: decoding them, and spelling them as text and as JSON. */
#include "dump/entry.h"

#include <inttypes.h>
#include <string.h>
#include <time.h>

#include "cluster/multixact.h"
#include "format/parent.h"
#include "format/status.h"

/* The years 1970 to 9999, in microseconds since 2000. No clock gives a commit time outside them. */
#define COMMIT_TIME_MIN_US INT64_C(-946684800000000)
#define COMMIT_TIME_END_US INT64_C(252455616000000000)

/* ---- PostgreSQL's multixacts --------------------------------------------------------------- */

#define MODE_BITS 8u
#define DIGEST_MULTIPLIER UINT64_C(0x9E3779B97F4A7C15)

/* As the server calls them. */
static const char *const mode_words[MEMBER_MODES] = {"keysh",  "sh",       "fornokeyupd",
                                                     "forupd", "nokeyupd", "upd"};

static entry member_entry(stored_member member)
{
    if (member.xid == 0)
        return (entry){.state = ENTRY_NONE};
    if (member.mode >= MEMBER_MODES)
        return entry_damaged(PROBLEM_BAD_VALUE);
    return (entry){.state = ENTRY_RECORDED, .value = member.xid, .detail = member.mode};
}

static entry member_at(reader *input, uint32_t offset)
{
    stored_member member;

    return input->has_members && multixact_member_at(&input->members, offset, &member)
               ? member_entry(member)
               : entry_damaged(PROBLEM_BAD_MEMBERS);
}

/* One member of a multixact that was read. It is ENTRY_NONE only for the unused offset 0. */
static entry multixact_member(reader *input, const entry *multixact, uint32_t index)
{
    return member_at(input, multixact->first_member + index);
}

entry multixact_read(reader *input, uint64_t id)
{
    const uint32_t end = multixact_end(&input->log, id);
    const uint32_t start = multixact_start(&input->log, id);
    entry multixact = {.state = ENTRY_RECORDED, .detail = end - start, .first_member = start};

    if (start == 0)
        return entry_damaged(PROBLEM_NO_OFFSET);
    if (end == 0)
        return (entry){.state = ENTRY_END_UNKNOWN, .cause = PROBLEM_END_UNKNOWN};
    if (multixact.detail == 0 || multixact.detail > MEMBERS_MAX)
        return entry_damaged(PROBLEM_BAD_MEMBERS);
    for (uint32_t i = 0; i < multixact.detail; i++) {
        const entry member = multixact_member(input, &multixact, i);

        if (member.state != ENTRY_RECORDED && !(member.state == ENTRY_NONE && start + i == 0))
            return entry_damaged(PROBLEM_BAD_MEMBERS);
        multixact.value =
            (multixact.value + (member.value << MODE_BITS | member.detail)) * DIGEST_MULTIPLIER;
    }
    return multixact;
}

void multixact_drop_unborn(reader *input)
{
    source *log = &input->log;
    const uint64_t last = log->range.next - 1;

    if (log->range.oldest == log->range.next || source_is_lone(log) ||
        multixact_read(input, last).state != ENTRY_END_UNKNOWN)
        return;

    const uint32_t start = multixact_start(log, last);
    const bool follows_members = start == 1 || member_at(input, start - 1).state == ENTRY_RECORDED;

    if (follows_members && member_at(input, start).state != ENTRY_RECORDED)
        log->range.next = last;
}

void multixact_bound_members(reader *input)
{
    source *log = &input->log;

    if (!input->has_members || !input->members.has_cluster)
        return;

    const uint32_t next = (uint32_t)slru_max(log->cluster.next_member, 1);
    const uint32_t start = log->range.oldest < source_checkpointed_end(log)
                               ? multixact_start(log, log->range.oldest)
                               : next;
    if (start != 0)
        source_adopt_range(&input->members, (slru_range){start, (uint64_t)start + (next - start)});
}

/* ---- Any kind ------------------------------------------------------------------------------ */

bool entry_equal(const entry *one, const entry *other)
{
    return one->state == other->state && one->value == other->value &&
           one->detail == other->detail && one->cause == other->cause;
}

unsigned entry_states_of(log_kind kind)
{
    const unsigned damaged = STATE_BIT(ENTRY_DAMAGED);

    if (kind == KIND_XACT)
        return STATE_BIT(ENTRY_IN_PROGRESS) | STATE_BIT(ENTRY_COMMITTED) |
               STATE_BIT(ENTRY_ABORTED) | STATE_BIT(ENTRY_SUB_COMMITTED) | damaged;
    return STATE_BIT(kind == KIND_MULTIXACT ? ENTRY_END_UNKNOWN : ENTRY_NONE) |
           STATE_BIT(ENTRY_RECORDED) | damaged;
}

static entry recorded_if(bool present, uint64_t value, uint32_t detail)
{
    if (!present)
        return (entry){.state = ENTRY_NONE};
    return (entry){.state = ENTRY_RECORDED, .value = value, .detail = detail};
}

static entry read_parent(const source *log, const uint8_t *stored, uint64_t xid)
{
    /* Where the epoch is unknown, a parent may be in the one before. */
    const uint64_t assumed = log->epoch_known ? 0 : XID_LAP;
    uint32_t word;
    uint64_t parent;

    memcpy(&word, stored, sizeof word);
    if (!slru_parent_decode(log->geometry.format, xid + assumed, word, &parent))
        return entry_damaged(PROBLEM_BAD_PARENT);
    return recorded_if(parent != 0, source_shown(log, parent), 0);
}

static entry read_commit_time(const uint8_t *stored)
{
    int64_t time_us;
    uint16_t origin;

    memcpy(&time_us, stored, sizeof time_us);
    memcpy(&origin, stored + sizeof time_us, sizeof origin);
    if (time_us < COMMIT_TIME_MIN_US || time_us >= COMMIT_TIME_END_US)
        return entry_damaged(PROBLEM_BAD_VALUE);
    return recorded_if(time_us != 0, (uint64_t)time_us, origin);
}

entry entry_read(reader *input, const source_piece *piece, uint64_t number)
{
    const source *log = &input->log;
    const source_page *page = piece->page;

    if (piece->fault == FAULT_TRUNCATED)
        return (entry){.state = ENTRY_TRUNCATED};
    if (piece->fault != FAULT_NONE)
        return entry_damaged(problem_of_fault(piece->fault));

    const uint64_t index = number - page->first;
    if (log->kind == KIND_XACT)
        return (entry){.state = (entry_state)slru_status_in_page(page->data, index)};

    const uint8_t *stored = page->data + kind_group_offset(kind_facts_of(log->kind), index);
    switch (log->kind) {
    case KIND_SUBTRANS:
        return read_parent(log, stored, number);
    case KIND_COMMIT_TS:
        return read_commit_time(stored);
    case KIND_MULTIXACT:
        return multixact_read(input, number);
    case KIND_MEMBERS:
        return member_entry(multixact_member_in_page(page, number));
    case KIND_XACT:
    case KIND_PAGES:
    case KIND_COUNT:
        break;
    }
    return recorded_if(!all_zero(stored, log->page_bytes), slru_checksum(stored, log->page_bytes),
                       0);
}

/* Finds where a run of statuses ends a word at a time, since most are long. */
static uint64_t status_run_end(const source_piece *piece, uint64_t xid, entry_state status)
{
    const uint64_t pattern = SLRU_WORD_ALL_COMMITTED * status;

    while (xid < piece->end) {
        uint64_t word;

        memcpy(&word, piece->page->data + (xid - piece->page->first) / SLRU_STATUSES_PER_WORD * 8,
               8);

        const uint64_t different = (le64toh(word) ^ pattern) >> slru_status_shift(xid);
        if (different != 0)
            return slru_min(xid + (uint64_t)__builtin_ctzll(different) / SLRU_STATUS_BITS,
                            piece->end);
        xid += SLRU_STATUSES_PER_WORD - xid % SLRU_STATUSES_PER_WORD;
    }
    return piece->end;
}

entry_run entry_read_run(reader *input, const source_piece *piece, uint64_t first)
{
    entry_run run = {{first, first + 1}, entry_read(input, piece, first)};

    if (piece->fault != FAULT_NONE) {
        run.range.next = piece->end;
    } else if (input->log.kind == KIND_XACT) {
        run.range.next = status_run_end(piece, first, run.value.state);
    } else if (input->log.kind != KIND_MULTIXACT) {
        for (; run.range.next < piece->end; run.range.next++) {
            const entry following = entry_read(input, piece, run.range.next);

            if (!entry_equal(&following, &run.value))
                break;
        }
    }
    return run;
}

uint64_t file_offset_of(const source *log, uint64_t page, uint32_t byte)
{
    if (source_is_native(log))
        byte =
            byte / SLRU_SECTOR_PAYLOAD_BYTES * SLRU_SECTOR_BYTES + byte % SLRU_SECTOR_PAYLOAD_BYTES;
    return slru_geometry_offset(&log->geometry, page) + byte;
}

/* ---- Spelling -------------------------------------------------------------------------------- */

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
    printf("%" PRIu64 ":%s", member->value, mode_words[member->detail]);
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
                     mode_words[member->detail]);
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
