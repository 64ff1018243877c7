/* slru-dump rows: where the rows are that a transaction inserted, updated or deleted. */
#include <inttypes.h>

#include "cli/report.h"
#include "cli/xid.h"
#include "cluster/tables.h"
#include "dump/reader.h"

typedef struct row_search {
    table_scan scan;
    bool json;
    slru_range range;
    uint64_t *xids; /* their low 32 bits, ascending; if there are none, the range counts */
    size_t count;
    uint64_t found;
} row_search;

static bool is_wanted(const row_search *search, heap_claim claim)
{
    const uint64_t low = claim.id;
    const uint64_t xid = source_resolve(search->scan.log, (typed_xid){.value = low});

    if (claim.kind == CLAIM_NONE)
        return false;
    if (search->count == 0)
        return xid >= search->range.oldest && xid < search->range.next;
    return bsearch(&low, search->xids, search->count, sizeof low, slru_compare) != NULL;
}

static void show_claim(row_search *search, const table_row *row, heap_claim claim, const char *deed)
{
    const char *name = catalog_name(&search->scan.names, row->path);
    const char *hint = claim.kind == CLAIM_COMMITTED ? "committed"
                       : claim.kind == CLAIM_ABORTED ? "aborted"
                                                     : "none";

    if (!is_wanted(search, claim))
        return;
    search->found++;
    progress_hide();
    if (search->json)
        emit_item(json_pack("{s:o, s:s, s:o?, s:s, s:o, s:o, s:s}", "xid", emit_number(claim.id),
                            "action", deed, "table", name != NULL ? emit_text(name) : NULL,
                            "relation", row->path, "block", emit_number(row->block), "item",
                            emit_number(row->item), "hint", hint));
    else
        printf("%" PRIu32 "\t%s\t%s\t%s\t(%" PRIu32 ",%" PRIu32 ")\t%s\n", claim.id, deed,
               text_safe(name != NULL ? name : row->path).text, row->path, row->block, row->item,
               hint);
}

static void show_row(void *search, const table_row *row)
{
    show_claim(search, row, row->inserter, "inserted");
    show_claim(search, row, row->deleter, "deleted");
}

/*
 * The scan passes over the rows that the map settles, so the map forgets the xids that are sought.
 */
static void unsettle(const row_search *search, status_map *statuses)
{
    for (size_t i = 0; i < search->count; i++)
        status_map_set(statuses, status_map_widen(statuses, (uint32_t)search->xids[i]),
                       SLRU_IN_PROGRESS);
    for (uint64_t xid = slru_max(search->range.oldest, statuses->range.oldest);
         search->count == 0 && xid < slru_min(search->range.next, statuses->range.next); xid++)
        status_map_set(statuses, xid, SLRU_IN_PROGRESS);
}

static tool_status search_tables(reader *input, row_search *search)
{
    table_scan *scan = &search->scan;
    status_map statuses;

    if (!status_map_load(&statuses, &input->log))
        return TOOL_FAILED;
    unsettle(search, &statuses);
    *scan =
        (table_scan){.log = &input->log, .statuses = &statuses, .visit = show_row, .state = search};
    if (!input->log.cluster.shut_down)
        report_note("%s is not shut down, so its newest rows may be in the WAL only", input->path);
    if (search->json) {
        emit_begin(reader_json(input));
        emit_array_begin("rows");
    }

    const bool read = tables_scan(scan);
    if (search->json) {
        emit_array_end();
        emit_end(json_pack("{s:b}", "complete", read && scan->gap_count == 0));
    }
    for (size_t i = 0; i < scan->listed_gaps; i++)
        report_warning("could not read %s", gap_describe(&scan->names, &scan->gaps[i]).text);
    if (read && search->found == 0)
        report_note("no row was found; frozen rows, and rows that were only locked, do not count");

    const tool_status status = !read ? TOOL_FAILED : scan->gap_count > 0 ? TOOL_FINDINGS : TOOL_OK;
    tables_free(scan);
    status_map_free(&statuses);
    return status;
}

static tool_status list_rows(reader *input, const invocation *call)
{
    const bool ranged = has_option(call, OPTION_FROM) || has_option(call, OPTION_TO);
    row_search search = {.json = has_option(call, OPTION_JSON)};
    xid_list list = {0};
    tool_status status = TOOL_FAILED;

    if (!input->log.has_cluster || input->log.kind != KIND_XACT || !tables_exist(&input->log)) {
        report_failure(
            "%s is not a whole PostgreSQL data directory, unpacked and with a sound pg_control",
            input->path);
    } else if (ranged == (call->operand_count > 1)) {
        report_failure("give either xids, or --from and --to");
    } else if (xid_list_gather(&list, "XID", call->operands + 1, call->operand_count - 1)) {
        search.xids = allocated(calloc(list.count + 1, sizeof *search.xids));
        for (; search.count < list.count; search.count++)
            search.xids[search.count] = (uint32_t)list.xids[search.count].value;
        slru_sort(search.xids, search.count);
        search.range.next = ranged ? UINT64_MAX : 0;
        if (narrow_range(&input->log, call, &search.range))
            status = search_tables(input, &search);
    }
    free(search.xids);
    free(list.xids);
    return status;
}

tool_status run_rows(const invocation *call)
{
    return with_reader(call, list_rows);
}
