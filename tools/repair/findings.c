/* A restore's findings, as text and as JSON. */
#include "repair/findings.h"

#include <string.h>

#include "cluster/stakes.h"

#define LINES_SHOWN_MAX 10u
#define UNDECIDED_LISTED_MAX 100000u

/* ---- What was read ------------------------------------------------------------------------ */

static void show_stretches(const cluster_past *past, repair_plan *plan)
{
    json_t *stretches = allocated(json_array());

    for (size_t i = 0; i < past->stretch_count; i++) {
        const wal_stretch *at = &past->stretches[i];
        const short_text start = text_format(LSN_FORMAT, LSN_HALVES(at->start));
        const short_text end = text_format(LSN_FORMAT, LSN_HALVES(at->end.lsn));
        const wal_file *file = wal_files_best(&past->files, at->end.segment);
        const bool is_last = past->has_checkpoint && i + 1 == past->stretch_count;

        if (file != NULL && !is_last && at->end.reason != NULL)
            plan_warn(plan, "the WAL breaks off at %s, and the rest of %s is passed over: %s",
                      end.text, file->path, at->end.reason);
        if (at->start >= at->end.lsn)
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

/* pg_wal has files for later use, and of abandoned timelines, which are nobody's loss. */
static const char *why_passed_over(const cluster_past *past, const wal_file *file)
{
    const cluster_control *cluster = &past->log->cluster;
    const bool is_late = file->segment > cluster->checkpoint_lsn / cluster->wal_segment_bytes;

    if (!file->archived)
        return is_late || file->timeline != timeline_of(cluster) ? NULL : file->problem;
    if (file->problem == NULL && is_late && file->segment != NO_SEGMENT &&
        (!past->has_checkpoint ||
         file->segment > past->stretches[past->stretch_count - 1].end.segment))
        return "it is later than this cluster has come";
    return file->problem;
}

/* Files with one reason get one line, which names the first. */
static void show_passed_over(const cluster_past *past, repair_plan *plan)
{
    json_t *by_reason = allocated(json_object());

    for (size_t i = 0; i < past->files.count; i++) {
        const char *reason = why_passed_over(past, &past->files.items[i]);
        const long_text key = text_safe(reason != NULL ? reason : "");

        if (reason != NULL && json_object_get(by_reason, key.text) == NULL)
            json_object_set_new(by_reason, key.text, json_array());
        if (reason != NULL)
            json_array_append_new(json_object_get(by_reason, key.text),
                                  emit_text(past->files.items[i].path));
    }
    for (void *at = json_object_iter(by_reason); at != NULL;
         at = json_object_iter_next(by_reason, at)) {
        const json_t *paths = json_object_iter_value(at);
        const size_t count = json_array_size(paths);

        for (size_t i = 0; i < slru_min(count, LINES_SHOWN_MAX / 2); i++)
            plan_warn(plan, "passing over %s: %s", json_string_value(json_array_get(paths, i)),
                      json_object_iter_key(at));
        if (count > LINES_SHOWN_MAX / 2)
            plan_warn(plan, "and over %s more for that reason; --json lists every one",
                      text_amount(count - LINES_SHOWN_MAX / 2, "file").text);
    }
    plan_member(plan, "passed_over", by_reason);
}

bool findings_show_wal(const cluster_past *past, repair_plan *plan)
{
    const cluster_control *cluster = &past->log->cluster;

    show_stretches(past, plan);
    show_passed_over(past, plan);
    if (past->files.history_is_lost)
        plan_warn(plan,
                  "%08" PRIX32 ".history is missing, so the WAL of earlier timelines is not read",
                  timeline_of(cluster));
    if (!cluster->is_backup && !past_is_replayable(past)) {
        plan_warn(plan,
                  "%s lacks the checkpoint at " LSN_FORMAT ", without which the server does "
                  "not start; put that segment back",
                  cluster_wal_directory(cluster), LSN_HALVES(cluster->start_checkpoint_lsn));
        plan->incomplete = true;
    }
    return past->diverges_at == 0 ||
           report_failure("the WAL before " LSN_FORMAT " is sound, but does not lead on to this "
                          "cluster's: a server that was started from a copy has written it. Leave "
                          "out the --wal that has it",
                          LSN_HALVES(past->diverges_at));
}

void findings_show_sources(const findings *found, const evidence *facts, repair_plan *plan)
{
    if (!facts->in_cluster)
        return;
    plan_line(plan, "read", "%s", text_amount(facts->tables.pages, "table page").text);
    plan_line(plan, "from the WAL", "%s", text_amount(found->from_wal, "outcome").text);
    if (facts->copy != NULL)
        plan_line(plan, "from the copy", "%s", text_amount(found->from_copy, "outcome").text);
    plan_line(plan, "from hint bits", "%s", text_amount(found->from_hints, "outcome").text);
    plan_member(plan, "table_pages", emit_number(facts->tables.pages));
    plan_member(plan, "sources",
                json_pack("{s:o,s:o,s:o}", "hints", emit_number(found->from_hints), "copy",
                          emit_number(found->from_copy), "wal", emit_number(found->from_wal)));
}

/* ---- What was not ------------------------------------------------------------------------- */

/* Returns whether the server might start without an error, and without those rows. */
static bool warn_of_gaps(const table_scan *tables, repair_plan *plan)
{
    json_t *skipped = allocated(json_array());
    bool is_silent = tables->gap_count > tables->listed_gaps;

    for (size_t i = 0; i < tables->listed_gaps; i++) {
        const table_gap *gap = &tables->gaps[i];

        is_silent |= gap->cause >= GAP_MULTIXACT;
        if (i < LINES_SHOWN_MAX)
            plan_warn(plan, "cannot read %s", gap_describe(&tables->names, gap).text);
        json_array_append_new(
            skipped, json_pack("{s:o,s:o,s:o,s:s}", "relation", emit_text(gap->path), "first_block",
                               emit_number(gap->first_block), "last_block",
                               emit_number(gap->last_block), "reason", gap_reason(gap->cause)));
    }
    plan_member(plan, "skipped", skipped);
    if (tables->gap_count > 0)
        plan_warn(plan, "the rows in %s could not be read, and count as needing every xid",
                  text_amount(tables->gap_count, "place").text);
    plan->incomplete |= tables->gap_count > 0;
    return is_silent;
}

/* `remedy` is for the case that the row is sound. */
static void warn_of_stray(const evidence *facts, const stray_row *row, const char *where,
                          const char *remedy, repair_plan *plan)
{
    plan_warn(plan, "the row (%" PRIu32 ",%" PRIu32 ") of %s has xid %" PRIu32 ", %s. %s",
              row->block, row->item, table_label(&facts->tables.names, row->path.text).text,
              row->xid, where, remedy);
}

/* Returns whether the server would start without an error, and without its latest work. */
static bool warn_of_dropped_wal(const evidence *facts, repair_plan *plan)
{
    const cluster_past *past = facts->past;
    const bool is_cut = past->has_checkpoint &&
                        (past->replays_all || past->log->cluster.shut_down) &&
                        facts->tables.newest_lsn > past->stretches[past->stretch_count - 1].end.lsn;
    const bool was_reset =
        past->was_reset && !cluster_was_stopped_in_order(past->log->place.cluster);
    const bool is_unfollowed = wal_files_unfollowed_timeline(&past->files) != 0;

    if (was_reset)
        plan_warn(plan, "pg_resetwal has discarded WAL that recovery may have needed, so rows may "
                        "be lost that no status brings back");
    if (is_unfollowed)
        plan_warn(plan,
                  "pg_control is older than a promotion that %s shows, so the server would "
                  "lose all work since",
                  cluster_wal_directory(&past->log->cluster));
    if (is_cut)
        plan_warn(plan, "%s is newer than the end of the WAL; put the rest of the WAL back",
                  table_label(&facts->tables.names, facts->tables.newest_path.text).text);
    if (facts->unfiled_xid != 0)
        plan_warn(plan,
                  "xid %" PRIu64
                  " is prepared, but has no file in pg_twophase, so the server would "
                  "roll it back; take that file from a copy",
                  source_shown(facts->log, facts->unfiled_xid));
    return was_reset || is_unfollowed || is_cut || facts->unfiled_xid != 0;
}

bool findings_warn_of_rows(const evidence *facts, repair_plan *plan)
{
    const slru_range range = facts->log->range;
    const stray_row *old = &facts->too_old;
    const stray_row *new = &facts->too_new;

    const bool lacks_rows = facts->has_tables && warn_of_gaps(&facts->tables, plan);
    const bool lacks_wal = facts->past != NULL && warn_of_dropped_wal(facts, plan);

    if (old->distance >= range.oldest && facts->log->epoch_known)
        warn_of_stray(facts, old, "which this cluster has never used", "That row is damaged", plan);
    else if (old->distance > 0)
        warn_of_stray(
            facts, old, "which is older than this log's oldest",
            text_format("Unless that row is damaged, add --oldest-xid %" PRIu32, old->xid).text,
            plan);
    if (new->distance > 0)
        warn_of_stray(facts, new, "which pg_control says was never used, as after a pg_resetwal",
                      text_format("Unless that row is damaged, run pg_resetwal -x %" PRIu32
                                  " first",
                                  new->xid + 1)
                          .text,
                      plan);
    return lacks_rows || lacks_wal || old->distance > 0 || new->distance > 0;
}

/* ---- The rows at stake -------------------------------------------------------------------- */

typedef struct row_count {
    findings *found;
    evidence *facts;
    table_scan scan;
    stakes stakes;
    json_t *undecided;
} row_count;

static xid_standing standing_of(void *state, uint64_t xid)
{
    const evidence *facts = state;
    const slru_status status = status_map_get(&facts->known, xid);

    if (status == SLRU_COMMITTED)
        return XID_COMMITTED;
    return status == SLRU_IN_PROGRESS &&
                   (xid >= facts->log->range.next || (evidence_marks(facts, xid) & MARK_SHOWN) != 0)
               ? XID_UNDECIDED
               : XID_NOT_COMMITTED;
}

static int compare_conflicts(const void *xid, const void *listed)
{
    return slru_compare(xid, &((const conflict *)listed)->xid);
}

static json_t *describe_xid(uint64_t xid, const char *path, uint32_t block)
{
    json_t *item = allocated(json_pack("{s:o}", "xid", emit_number(xid)));

    if (path[0] != '\0') {
        json_object_set_new(item, "relation", emit_text(path));
        json_object_set_new(item, "block", emit_number(block));
    }
    return item;
}

/* Notes the first row of an xid that is to be shown, and returns whether it is one. */
static bool place_claim(row_count *count, const table_row *row, heap_claim claim)
{
    const findings *found = count->found;
    const uint64_t xid = status_map_widen(&count->facts->known, claim.id);
    const unsigned marks = claim.kind != CLAIM_NONE ? evidence_marks(count->facts, xid) : 0;

    if ((marks & (MARK_SHOWN | MARK_PLACED)) != MARK_SHOWN)
        return (marks & MARK_SHOWN) != 0;
    evidence_mark(count->facts, xid, MARK_PLACED);

    conflict *listed = found->conflict_count > 0
                           ? bsearch(&xid, found->conflicts, found->conflict_count,
                                     sizeof *found->conflicts, compare_conflicts)
                           : NULL;
    if (listed != NULL)
        *listed = (conflict){xid, listed->said, text_format("%s", row->path), row->block};
    else if (standing_of(count->facts, xid) == XID_UNDECIDED &&
             json_array_size(count->undecided) < UNDECIDED_LISTED_MAX)
        json_array_append_new(count->undecided, describe_xid(xid, row->path, row->block));
    return true;
}

static void count_row(void *state, const table_row *row)
{
    row_count *count = state;
    const bool inserter_is_shown = place_claim(count, row, row->inserter);

    if (place_claim(count, row, row->deleter) || inserter_is_shown)
        stakes_add(&count->stakes, &count->scan, row, standing_of, count->facts);
}

/* Leaves out the sources that say nothing. */
static json_t *describe_testimony(testimony said)
{
    static const char *const keys[] = {"log", "hints", "copy", "wal"};
    const uint8_t statuses[] = {said.log, said.hints, said.copy, said.wal};
    json_t *all = allocated(json_object());

    for (size_t i = 0; i < sizeof statuses; i++) {
        if (statuses[i] != 0)
            json_object_set_new(all, keys[i],
                                json_string(statuses[i] == (SLRU_COMMITTED | SLRU_ABORTED)
                                                ? "both"
                                                : status_word(statuses[i])));
    }
    return all;
}

static void print_conflict(const evidence *facts, const conflict *listed, json_t *said)
{
    const char *separator = ": ";

    printf("  xid %" PRIu64, source_shown(facts->log, listed->xid));
    if (listed->path.text[0] != '\0')
        printf(", in %s block %" PRIu32, table_label(&facts->tables.names, listed->path.text).text,
               listed->block);
    for (void *at = json_object_iter(said); at != NULL; at = json_object_iter_next(said, at)) {
        printf("%s%s %s", separator, json_object_iter_key(at),
               json_string_value(json_object_iter_value(at)));
        separator = ", ";
    }
    putchar('\n');
}

static void show_conflicts(const findings *found, const evidence *facts, repair_plan *plan)
{
    json_t *conflicts = allocated(json_array());

    if (found->conflict_count > 0)
        plan_advise(plan, "What the sources say of the first xids in conflict:\n");
    for (size_t i = 0; i < found->conflict_count; i++) {
        const conflict *listed = &found->conflicts[i];
        json_t *item =
            describe_xid(source_shown(facts->log, listed->xid), listed->path.text, listed->block);
        json_t *said = describe_testimony(listed->said);

        if (i < LINES_SHOWN_MAX && !plan->json)
            print_conflict(facts, listed, said);
        json_object_update_new(item, said);
        json_array_append_new(conflicts, item);
    }
    plan_member(plan, "conflicts", conflicts);
}

bool findings_show_rows(findings *found, evidence *facts, repair_plan *plan)
{
    row_count count = {found, facts, .undecided = allocated(json_array())};

    /* A conflict may have overturned a status that settled rows in the first reading. */
    const table_scan *earlier = found->conflict_count == 0 ? &facts->tables : NULL;
    const bool read =
        found->shown == 0 || evidence_scan(facts, &count.scan, earlier, count_row, &count);

    show_conflicts(found, facts, plan);
    plan_member(plan, "undecided", count.undecided);
    plan_member(plan, "tables", stakes_json(&count.stakes));
    if (count.stakes.count > 0 && !plan->json) {
        puts("The rows at stake ('slru-dump rows DATA XID...' lists them):");
        stakes_print(&count.stakes);
    }
    stakes_free(&count.stakes);
    tables_free(&count.scan);
    return read;
}
