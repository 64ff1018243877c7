/* Counting rows by table and by what would become of them. */
#include "cluster/stakes.h"

#include <inttypes.h>
#include <string.h>

#include "cli/array.h"

#define TABLES_SHOWN_MAX 20u

static const struct {
    const char *key;
    const char *words;
} kinds[STAKE_KINDS] = {
    [STAKE_INSERTED] = {"vanish_if_aborted", "would vanish if aborted, and stay if committed"},
    [STAKE_DELETED] = {"return_if_aborted",
                       "would return if aborted, and stay deleted if committed"},
    [STAKE_BOTH] = {"gone_either_way", "both written and deleted, so gone under either answer"},
    [STAKE_MARKED_DEAD] = {"marked_dead", "already marked dead by the server"},
    [STAKE_MARKED_LIVE] = {"marked_not_deleted", "already marked as not deleted by the server"},
    [STAKE_MARKED_COMMITTED] = {"marked_committed", "marked with a commit that did not happen"}};

/* The files of one table are read one after the other. */
static void count_row(stakes *found, const table_scan *scan, const table_row *row, stake_kind kind,
                      heap_claim claim)
{
    if (found->count == 0 || strcmp(found->tables[found->count - 1].path, row->path) != 0) {
        const char *name = catalog_name(&scan->names, row->path);

        ARRAY_APPEND(found->tables, found->count,
                     (table_stakes){.path = allocated(strdup(row->path)),
                                    .name = name != NULL ? allocated(strdup(name)) : NULL});
    }

    stake *counted = &found->tables[found->count - 1].of[kind];
    if (counted->rows == 0)
        *counted = (stake){.xid = status_map_widen(scan->statuses, claim.id),
                           .first_block = row->block,
                           .first_item = row->item};
    counted->rows++;
    counted->last_block = row->block;
}

static xid_standing standing_of(const table_scan *scan, heap_claim claim, xid_standing if_none,
                                xid_judge *judge, void *state)
{
    if (claim.kind == CLAIM_NONE)
        return if_none;
    if (slru_xid_is_reserved(claim.id))
        return claim.id != 0 ? XID_COMMITTED : XID_NOT_COMMITTED;

    /* A hint of a commit is proof, where nothing else is known. */
    const xid_standing judged = judge(state, status_map_widen(scan->statuses, claim.id));
    return judged == XID_UNDECIDED && claim.kind == CLAIM_COMMITTED ? XID_COMMITTED : judged;
}

void stakes_add(stakes *found, const table_scan *scan, const table_row *row, xid_judge *judge,
                void *state)
{
    const xid_standing inserted = standing_of(scan, row->inserter, XID_COMMITTED, judge, state);
    const xid_standing deleted = standing_of(scan, row->deleter, XID_NOT_COMMITTED, judge, state);

    if (deleted == XID_COMMITTED && row->deleter.kind != CLAIM_ABORTED)
        return;
    if (inserted == XID_NOT_COMMITTED) {
        if (row->inserter.kind == CLAIM_COMMITTED)
            count_row(found, scan, row, STAKE_MARKED_COMMITTED, row->inserter);
    } else if (row->inserter.kind == CLAIM_ABORTED) {
        if (deleted != XID_COMMITTED)
            count_row(found, scan, row, STAKE_MARKED_DEAD, row->inserter);
    } else if (deleted == XID_NOT_COMMITTED) {
        if (row->deleter.kind == CLAIM_COMMITTED)
            count_row(found, scan, row, STAKE_MARKED_COMMITTED, row->deleter);
        else if (inserted == XID_UNDECIDED)
            count_row(found, scan, row, STAKE_INSERTED, row->inserter);
    } else if (row->deleter.kind == CLAIM_ABORTED) {
        count_row(found, scan, row, STAKE_MARKED_LIVE, row->deleter);
    } else {
        count_row(found, scan, row, inserted == XID_UNDECIDED ? STAKE_BOTH : STAKE_DELETED,
                  row->deleter);
    }
}

void stakes_free(stakes *found)
{
    for (size_t i = 0; i < found->count; i++) {
        free(found->tables[i].path);
        free(found->tables[i].name);
    }
    free(found->tables);
    *found = (stakes){0};
}

static void print_table(const table_stakes *table)
{
    if (table->name != NULL)
        printf("  %s (%s)\n", text_safe(table->name).text, table->path);
    else
        printf("  %s\n", table->path);
    for (stake_kind kind = 0; kind < STAKE_KINDS; kind++) {
        const stake *counted = &table->of[kind];

        if (counted->rows == 0)
            continue;
        printf("    %s %s: from (%" PRIu32 ",%" PRIu32 "), of xid %" PRIu64 ", to block %" PRIu32
               "\n",
               text_amount(counted->rows, "row").text, kinds[kind].words, counted->first_block,
               counted->first_item, counted->xid, counted->last_block);
    }
}

static bool is_catalog(const table_stakes *table)
{
    return table->name != NULL && strstr(table->name, "pg_catalog.") != NULL;
}

/* The owner's own tables come first. */
void stakes_print(const stakes *found)
{
    size_t shown = 0;

    for (int catalogs = false; catalogs <= true; catalogs++) {
        for (size_t i = 0; i < found->count; i++) {
            if (is_catalog(&found->tables[i]) == catalogs && shown++ < TABLES_SHOWN_MAX)
                print_table(&found->tables[i]);
        }
    }
    if (found->count > TABLES_SHOWN_MAX)
        printf("  and %s more; --json lists every one\n",
               text_amount(found->count - TABLES_SHOWN_MAX, "table").text);
}

json_t *stakes_json(const stakes *found)
{
    json_t *tables = allocated(json_array());

    for (size_t i = 0; i < found->count; i++) {
        const table_stakes *table = &found->tables[i];
        json_t *object = allocated(json_pack("{s:o?, s:s}", "table",
                                             table->name != NULL ? emit_text(table->name) : NULL,
                                             "relation", table->path));

        for (stake_kind kind = 0; kind < STAKE_KINDS; kind++) {
            const stake *counted = &table->of[kind];

            if (counted->rows > 0)
                json_object_set_new(object, kinds[kind].key,
                                    json_pack("{s:o, s:o, s:o, s:o, s:o}", "rows",
                                              emit_number(counted->rows), "xid",
                                              emit_number(counted->xid), "block",
                                              emit_number(counted->first_block), "item",
                                              emit_number(counted->first_item), "last_block",
                                              emit_number(counted->last_block)));
        }
        json_array_append_new(tables, object);
    }
    return tables;
}
