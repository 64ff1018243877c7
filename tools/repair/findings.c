/* Restore's findings, as text and as JSON. */
#include "repair/findings.h"

#include "cluster/wal_line.h"

#define LINES_SHOWN_MAX 20u

static const char *const witness_keys[WITNESS_COUNT] = {
    [WITNESS_HINTS] = "hints", [WITNESS_COPY] = "copy", [WITNESS_WAL] = "wal"};

/* Outcomes that the log does not have. An xid counts for every witness that knows it. */
static void count_outcomes(const evidence *facts, uint64_t counts[WITNESS_COUNT])
{
    for (uint64_t page = 0; page < facts->pages; page++) {
        const uint64_t first = facts->first + page * PAGE_XIDS;

        for (uint64_t xid = first; facts->page_is_marked[page] && xid < first + PAGE_XIDS; xid++) {
            const uint8_t marks =
                evidence_logged(facts, xid) == SLRU_IN_PROGRESS ? evidence_marks(facts, xid) : 0;

            for (witness who = 0; who < WITNESS_COUNT; who++)
                counts[who] += marks_by(marks, who) != 0;
        }
    }
}

static void show_stretches(const wal_report *wal, repair_plan *plan)
{
    json_t *stretches = allocated(json_array());

    for (size_t i = 0; i < wal->stretch_count; i++) {
        const wal_stretch *at = &wal->stretches[i];
        const short_text start = text_format(LSN_FORMAT, LSN_HALVES(at->start));
        const short_text end = text_format(LSN_FORMAT, LSN_HALVES(at->end));

        if (at->start >= at->end)
            continue;
        json_array_append_new(stretches,
                              json_pack("{s:s,s:s}", "start", start.text, "end", end.text));
        if (json_array_size(stretches) <= LINES_SHOWN_MAX)
            plan_line(plan, "read", "WAL from %s to %s", start.text, end.text);
    }
    if (json_array_size(stretches) == 0)
        plan_line(plan, "read", "no WAL");
    plan_member(plan, "wal", stretches);
}

void findings_show_sources(const restore_findings *found, repair_plan *plan)
{
    uint64_t counts[WITNESS_COUNT] = {0};
    json_t *sources = allocated(json_object());

    show_stretches(&found->wal, plan);
    plan_line(plan, "read", "%s", text_amount(found->tables.pages, "table page").text);
    plan_member(plan, "table_pages", emit_number(found->tables.pages));
    plan_member(plan, "skipped_pages", emit_number(found->tables.skipped));
    count_outcomes(&found->facts, counts);
    if (found->has_copy)
        plan_line(plan, "from the copy", "%s", text_amount(counts[WITNESS_COPY], "outcome").text);
    plan_line(plan, "from the WAL", "%s", text_amount(counts[WITNESS_WAL], "outcome").text);
    plan_line(plan, "from hint bits", "%s", text_amount(counts[WITNESS_HINTS], "outcome").text);
    for (witness who = 0; who < WITNESS_COUNT; who++)
        json_object_set_new(sources, witness_keys[who], emit_number(counts[who]));
    plan_member(plan, "sources", sources);
}

static const char *testimony_word(unsigned statuses)
{
    return statuses == (SLRU_COMMITTED | SLRU_ABORTED) ? "both"
                                                       : status_word((slru_status)statuses);
}

/* A hint on a later page may have decided an xid after its place was noted. */
static bool is_open(const restore_findings *found, size_t place, bool lost)
{
    const uint64_t xid = evidence_widen(&found->facts, found->tables.places[place].xid);

    return found->place_is_lost[place] == lost && evidence_marks(&found->facts, xid) == MARK_NEEDED;
}

static json_t *describe_xid(const restore_findings *found, uint64_t xid, const row_place *place)
{
    json_t *item = allocated(json_pack("{s:o}", "xid", emit_number(xid)));

    if (place != NULL) {
        json_object_set_new(item, "relation", emit_text(found->tables.relations[place->relation]));
        json_object_set_new(item, "block", emit_number(place->block));
    }
    return item;
}

static void emit_open(const restore_findings *found, const char *key, bool lost)
{
    emit_array_begin(key);
    for (size_t i = 0; i < found->tables.place_count; i++) {
        const row_place *place = &found->tables.places[i];

        if (is_open(found, i, lost))
            emit_item(describe_xid(found, evidence_widen(&found->facts, place->xid), place));
    }
    emit_array_end();
}

/* What each source says, leaving out those that say nothing. */
static json_t *testimonies(const evidence *facts, uint64_t xid)
{
    json_t *all = allocated(json_object());

    if (evidence_logged(facts, xid) != SLRU_IN_PROGRESS)
        json_object_set_new(all, "log", json_string(status_word(evidence_logged(facts, xid))));
    for (witness who = 0; who < WITNESS_COUNT; who++) {
        const unsigned statuses = marks_by(evidence_marks(facts, xid), who);

        if (statuses != 0)
            json_object_set_new(all, witness_keys[who], json_string(testimony_word(statuses)));
    }
    return all;
}

static void emit_findings(const void *state)
{
    const restore_findings *found = state;
    const table_report *tables = &found->tables;

    emit_open(found, "undecided", true);
    emit_open(found, "unfinished", false);
    emit_array_begin("conflicts");
    for (size_t i = 0; i < found->conflict_count; i++) {
        const uint64_t xid = found->conflicts[i];
        json_t *item = describe_xid(found, xid, table_place_of(tables, xid));

        json_object_update_new(item, testimonies(&found->facts, xid));
        emit_item(item);
    }
    emit_array_end();
    emit_array_begin("skipped");
    for (size_t i = 0; i < tables->skip_count; i++) {
        const skipped_pages *skip = &tables->skips[i];

        emit_item(json_pack("{s:o,s:o,s:o,s:s}", "relation",
                            emit_text(tables->relations[skip->relation]), "first_block",
                            emit_number(skip->first_block), "last_block",
                            emit_number(skip->last_block), "reason", skip->reason));
    }
    emit_array_end();
}

static void print_xid(const restore_findings *found, uint64_t xid, const row_place *place)
{
    printf("  xid %" PRIu64, xid);
    if (place != NULL)
        printf(", in %s block %" PRIu32, text_safe(found->tables.relations[place->relation]).text,
               place->block);
}

static void print_conflicts(const restore_findings *found)
{
    if (found->conflict_count > 0)
        puts("What the sources say of the xids in conflict:");
    for (size_t i = 0; i < slru_min(found->conflict_count, LINES_SHOWN_MAX); i++) {
        const uint64_t xid = found->conflicts[i];
        json_t *all = testimonies(&found->facts, xid);
        const char *separator = ": ";

        print_xid(found, xid, table_place_of(&found->tables, xid));
        for (void *at = json_object_iter(all); at != NULL; at = json_object_iter_next(all, at)) {
            printf("%s%s %s", separator, json_object_iter_key(at),
                   json_string_value(json_object_iter_value(at)));
            separator = ", ";
        }
        putchar('\n');
        json_decref(all);
    }
}

static void print_open(const restore_findings *found, const char *heading, bool lost)
{
    uint64_t count = 0;

    for (size_t i = 0; i < found->tables.place_count; i++) {
        const row_place *place = &found->tables.places[i];

        if (!is_open(found, i, lost) || ++count > LINES_SHOWN_MAX)
            continue;
        if (count == 1)
            puts(heading);
        print_xid(found, evidence_widen(&found->facts, place->xid), place);
        putchar('\n');
    }
    if (count > LINES_SHOWN_MAX)
        printf("  and %s more; --json lists every one\n", text_count(count - LINES_SHOWN_MAX).text);
}

void findings_show_open(const restore_findings *found, repair_plan *plan)
{
    plan->emit_more = emit_findings;
    plan->emit_state = found;
    if (plan->json)
        return;
    print_conflicts(found);
    print_open(found,
               "Lost xids that rows need and nothing decides, each with one such row:", true);
    print_open(
        found,
        "Xids that rows need and the log has in progress, as after a crash or an earlier repair:",
        false);
}
