/* slru-dump diff: where two logs differ, and whether one lags or they contradict each other. */
#include <string.h>

#include "cli/report.h"
#include "dump/entry.h"

typedef enum verdict {
    VERDICT_SAME,
    VERDICT_A_BEHIND,
    VERDICT_B_BEHIND,
    VERDICT_CONTRADICTION,
    VERDICT_DAMAGED,
    VERDICT_COUNT
} verdict;

typedef struct difference {
    verdict verdict;
    slru_range range;
    entry values[2];
} difference;

typedef struct comparison {
    reader *sides[2];
    const source *numbered; /* the side that numbers are typed for and shown as */
    bool json;
    difference pending; /* it may yet grow */
    uint64_t totals[VERDICT_COUNT];
} comparison;

static const char *const verdict_words[VERDICT_COUNT] = {"same", "a-behind", "b-behind",
                                                         "contradiction", "damaged"};

/* An entry only ever moves up through these stages. */
static int stage_of(entry_state state)
{
    switch (state) {
    case ENTRY_COMMITTED:
    case ENTRY_ABORTED:
    case ENTRY_RECORDED:
        return 2;
    case ENTRY_SUB_COMMITTED:
    case ENTRY_END_UNKNOWN:
        return 1;
    default:
        return 0;
    }
}

static verdict judge(const entry *a, const entry *b)
{
    if (a->state == ENTRY_TRUNCATED || b->state == ENTRY_TRUNCATED)
        return VERDICT_SAME;
    if (a->state == ENTRY_DAMAGED || b->state == ENTRY_DAMAGED)
        return VERDICT_DAMAGED;
    if (stage_of(a->state) != stage_of(b->state))
        return stage_of(a->state) < stage_of(b->state) ? VERDICT_A_BEHIND : VERDICT_B_BEHIND;
    return stage_of(a->state) < 2 || entry_equal(a, b) ? VERDICT_SAME : VERDICT_CONTRADICTION;
}

static void print_difference(const comparison *both, const difference *found)
{
    const bool lag = found->verdict == VERDICT_A_BEHIND || found->verdict == VERDICT_B_BEHIND;

    progress_hide();
    printf("%s\t%s%s%s", spell_range(both->numbered, found->range).text,
           paint(lag ? COLOUR_YELLOW : COLOUR_RED), verdict_words[found->verdict],
           paint(COLOUR_OFF));
    for (size_t side = 0; side < 2; side++) {
        putchar('\t');
        if (found->values[side].state == ENTRY_STATES)
            fputs("various", stdout);
        else
            entry_print(both->sides[side], &found->values[side], true);
    }
    putchar('\n');
}

static void emit_difference(const comparison *both, const difference *found)
{
    json_t *object = range_json(both->numbered, found->range);

    json_object_set_new(object, "verdict", json_string(verdict_words[found->verdict]));
    for (size_t side = 0; side < 2; side++) {
        const entry *value = &found->values[side];

        json_object_set_new(object, side == 0 ? "a" : "b",
                            value->state == ENTRY_STATES
                                ? json_pack("{s:s}", "status", "various")
                                : entry_json(both->sides[side], value, true, json_object()));
    }
    emit_item(object);
}

static void flush(const comparison *both)
{
    if (both->pending.verdict != VERDICT_SAME)
        (both->json ? emit_difference : print_difference)(both, &both->pending);
}

/* Lag and damage join into one range whatever the other side says; ENTRY_STATES marks a mixture. */
static void record(comparison *both, slru_range range, const entry *a, const entry *b)
{
    const difference found = {judge(a, b), range, {*a, *b}};
    difference *pending = &both->pending;
    const bool same[2] = {entry_equal(a, &pending->values[0]), entry_equal(b, &pending->values[1])};
    const bool a_decides = found.verdict == VERDICT_A_BEHIND || a->state == ENTRY_DAMAGED;
    const bool b_decides = found.verdict == VERDICT_B_BEHIND || b->state == ENTRY_DAMAGED;
    const bool joins = a_decides == b_decides ? same[0] && same[1] : same[a_decides ? 0 : 1];

    both->totals[found.verdict] += range.next - range.oldest;
    if (!joins || found.verdict != pending->verdict || range.oldest != pending->range.next) {
        flush(both);
        *pending = found;
        return;
    }
    pending->range.next = range.next;
    for (size_t side = 0; side < 2; side++) {
        if (!same[side])
            pending->values[side] = (entry){.state = ENTRY_STATES};
    }
}

/* Past its log's end a side has no page, and is all unassigned. */
static source_piece piece_of(reader *side, uint64_t first, uint64_t end)
{
    if (first >= side->log.range.next)
        return (source_piece){.first = first, .end = end};
    return source_read(&side->log, first, slru_min(end, side->log.range.next));
}

static entry_run run_of(reader *side, const source_piece *piece, uint64_t first)
{
    if (piece->page == NULL)
        return (entry_run){{first, piece->end}, {.state = ENTRY_UNASSIGNED}};
    return entry_read_run(side, piece, first);
}

/* Most pages are equal byte for byte, which settles it wherever the bytes say everything. */
static bool have_equal_bytes(const comparison *both, const source_piece pieces[2])
{
    const source *a = &both->sides[0]->log;
    const source *b = &both->sides[1]->log;

    return (a->kind == KIND_XACT || a->kind == KIND_PAGES) && a->page_bytes == b->page_bytes &&
           pieces[0].page != NULL && pieces[1].page != NULL && pieces[0].fault == FAULT_NONE &&
           pieces[1].fault == FAULT_NONE &&
           memcmp(pieces[0].page->data, pieces[1].page->data, a->page_bytes) == 0;
}

/* Compares as far as both sides' pieces go, and returns where that is. */
static uint64_t compare_pieces(comparison *both, uint64_t first, uint64_t end)
{
    source_piece pieces[2] = {piece_of(both->sides[0], first, end),
                              piece_of(both->sides[1], first, end)};
    entry_run runs[2] = {0};

    end = pieces[0].end = pieces[1].end = slru_min(pieces[0].end, pieces[1].end);
    for (size_t side = 0; side < 2; side++)
        reader_note_zeroes(both->sides[side], &pieces[side]);
    if (have_equal_bytes(both, pieces)) {
        both->totals[VERDICT_SAME] += end - first;
        return end;
    }
    while (first < end) {
        for (size_t side = 0; side < 2; side++) {
            if (runs[side].range.next <= first)
                runs[side] = run_of(both->sides[side], &pieces[side], first);
        }

        const slru_range part = {first, slru_min(runs[0].range.next, runs[1].range.next)};
        record(both, part, &runs[0].value, &runs[1].value);
        first = part.next;
    }
    return end;
}

static void compare_range(comparison *both, slru_range range)
{
    progress_begin("comparing", range.next - range.oldest);
    for (uint64_t number = range.oldest; !output_failed();) {
        number = skip_reserved(&both->sides[0]->log, skip_reserved(&both->sides[1]->log, number));
        if (number >= range.next)
            break;
        progress_update(number - range.oldest);
        number = compare_pieces(both, number, range.next);
    }
    progress_end();
    flush(both);
}

static void print_summary(const comparison *both, slru_range range)
{
    static const char *const phrases[VERDICT_COUNT] = {"the same", "where A is behind",
                                                       "where B is behind", "in contradiction",
                                                       "damaged in A or B"};
    const uint64_t *totals = both->totals;

    printf("compared %s", describe_range(both->numbered, range).text);
    for (size_t i = 0; i < VERDICT_COUNT; i++) {
        if (totals[i] > 0)
            printf("%s %s %s", i == VERDICT_SAME ? ":" : ",", text_count(totals[i]).text,
                   phrases[i]);
    }
    putchar('\n');
    if (totals[VERDICT_CONTRADICTION] > 0)
        puts("They cannot both be right: they have different histories, or one is corrupt.");
    else if (totals[VERDICT_A_BEHIND] + totals[VERDICT_B_BEHIND] > 0)
        puts("That is lag: wherever both have an outcome, they agree.");
}

static void emit_summary(const comparison *both, slru_range range)
{
    json_t *totals = json_object();

    for (size_t i = 0; i < VERDICT_COUNT; i++)
        json_object_set_new(totals, verdict_words[i], emit_number(both->totals[i]));
    emit_array_end();
    emit_end(
        json_pack("{s:o, s:o}", "compared", range_json(both->numbered, range), "counts", totals));
}

static tool_status compare(reader *a, reader *b, const invocation *call)
{
    comparison both = {.sides = {a, b}, .json = has_option(call, OPTION_JSON)};

    if (a->log.kind != b->log.kind) {
        report_failure("cannot compare a %s with a %s", describe_log(&a->log).text,
                       describe_log(&b->log).text);
        return TOOL_FAILED;
    }
    source_align(&a->log, &b->log);
    both.numbered = source_is_native(&a->log) ? &b->log : &a->log;

    slru_range range = {slru_max(a->log.range.oldest, b->log.range.oldest),
                        slru_max(a->log.range.next, b->log.range.next)};
    if (!narrow_range(both.numbered, call, &range))
        return TOOL_FAILED;
    reader_note_state(a);
    reader_note_state(b);
    if (both.json) {
        emit_begin(json_pack("{s:o, s:o}", "a", reader_json(a), "b", reader_json(b)));
        emit_array_begin("differences");
    }
    compare_range(&both, range);
    (both.json ? emit_summary : print_summary)(&both, range);
    for (size_t i = VERDICT_SAME + 1; i < VERDICT_COUNT; i++) {
        if (both.totals[i] > 0)
            return TOOL_FINDINGS;
    }
    return TOOL_OK;
}

tool_status run_diff(const invocation *call)
{
    reader *a = reader_open(call, 0);

    if (a == NULL)
        return TOOL_FAILED;

    reader *b = reader_open(call, 1);
    return reader_close(a, b != NULL ? reader_close(b, compare(a, b, call)) : TOOL_FAILED);
}
