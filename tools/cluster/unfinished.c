/* The evidence for each unfinished xid, and the shape of a run of them. */
#include "cluster/unfinished.h"

#include <stdlib.h>
#include <string.h>

#include "cli/report.h"
#include "cluster/multixact.h"

#define SECTOR_XIDS 2048u

/* One run in a thousand touches the edge of a sector by chance, so a short one proves nothing. */
#define CHANCE_XIDS_MAX 16u

#define LAST_SESSIONS_MAX 4u

static size_t followed_bytes(const crash_judge *judge)
{
    return (size_t)(judge->statuses->count / CHAR_BIT + 1);
}

void unfinished_begin(crash_judge *judge, const source *log, const status_map *statuses)
{
    *judge = (crash_judge){.log = log, .statuses = statuses};
    judge->followed = allocated(calloc(followed_bytes(judge), 1));
    judge->has_times = log->cluster.oldest_commit_ts_xid != 0 &&
                       cluster_log_open(&judge->times, log->place.cluster, KIND_COMMIT_TS);
}

void unfinished_end(crash_judge *judge)
{
    free(judge->followed);
    if (judge->has_times)
        source_close(&judge->times);
}

/* ---- Hearing the WAL ---------------------------------------------------------------------- */

void unfinished_follow(crash_judge *judge, uint64_t xid)
{
    const uint64_t index = xid - judge->statuses->first;

    if (index < judge->statuses->count)
        judge->followed[index / CHAR_BIT] |= (uint8_t)(1u << index % CHAR_BIT);
}

bool unfinished_is_followed(const crash_judge *judge, uint64_t xid)
{
    const uint64_t index = xid - judge->statuses->first;

    return index < judge->statuses->count &&
           (judge->followed[index / CHAR_BIT] >> index % CHAR_BIT & 1) != 0;
}

/*
 * A file that has the outcome of this record was written after it. So the file has every earlier
 * outcome too, and the WAL every later one.
 */
static void hear_xid(crash_judge *judge, const wal_record *record, uint32_t heard)
{
    const uint64_t xid = status_map_widen(judge->statuses, heard);

    if (status_map_get(judge->statuses, xid) == SLRU_IN_PROGRESS)
        unfinished_follow(judge, xid);
    else if (record->kind == WAL_COMMIT || record->kind == WAL_ABORT)
        judge->is_current[heard / XACT_FILE_XIDS] = true;
}

void unfinished_hear(crash_judge *judge, const wal_record *record)
{
    const cluster_control *cluster = &judge->log->cluster;

    if (record->lsn <= judge->heard_lsn || record->lsn + WAL_SAME_LAP_BYTES < cluster->start_lsn)
        return;
    judge->heard_lsn = record->lsn;
    if (record->kind == WAL_RUNNING && record->lsn >= cluster->start_lsn && !judge->has_list) {
        judge->has_list = true;
        judge->lists_savepoints = !record->omits_savepoints;
    }
    if (record->xid != 0 && record->kind < WAL_TRUNCATE_STATUSES)
        hear_xid(judge, record, record->xid);
    for (uint32_t i = 0; i < record->listed_count; i++)
        hear_xid(judge, record, wal_listed_xid(record, i));
}

void unfinished_break_off(crash_judge *judge)
{
    free(judge->followed);
    judge->followed = allocated(calloc(followed_bytes(judge), 1));
    judge->has_list = false;
    memset(judge->is_current, 0, sizeof judge->is_current);
}

/* ---- One xid ------------------------------------------------------------------------------ */

/* A list leaves out all savepoints if one transaction has more than 64. */
static bool may_be_running(const crash_judge *judge, uint64_t xid, bool is_savepoint)
{
    const cluster_control *cluster = &judge->log->cluster;

    return unfinished_is_followed(judge, xid) ||
           (!cluster->shut_down && cluster->oldest_active_xid != 0 &&
            xid >= source_resolve(judge->log, (typed_xid){.value = cluster->oldest_active_xid}) &&
            (!judge->has_list || (!judge->lists_savepoints && is_savepoint)));
}

void unfinished_close_hearing(crash_judge *judge)
{
    const uint64_t end = source_checkpointed_end(judge->log);

    for (uint64_t xid = end; xid-- > judge->statuses->range.oldest;) {
        if (status_map_get(judge->statuses, xid) != SLRU_IN_PROGRESS &&
            !unfinished_is_followed(judge, xid)) {
            judge->is_current[(uint32_t)xid / XACT_FILE_XIDS] = true;
            return;
        }
        if (!may_be_running(judge, xid, true) && !slru_xid_is_reserved(xid))
            return;
    }
}

static bool has_evidence(crash_judge *judge, uint64_t xid, xid_rows rows)
{
    source *times = &judge->times;

    if (!rows.are_unread || may_be_running(judge, xid, !rows.have_first_command))
        return true;
    if (judge->has_times) {
        const uint64_t entry = source_resolve(times, (typed_xid){.value = (uint32_t)xid});
        const source_piece piece = source_read(times, entry, entry + 1);
        const kind_facts *facts = kind_facts_of(KIND_COMMIT_TS);

        if (entry >= times->range.oldest && piece.fault == FAULT_NONE)
            return all_zero(piece.page->data + kind_group_offset(facts, entry - piece.page->first),
                            facts->group_bytes);
    }
    return judge->is_current[(uint32_t)xid / XACT_FILE_XIDS];
}

void unfinished_count(crash_judge *judge, run_census *census, uint64_t xid, xid_rows rows)
{
    census->xids++;
    census->with_rows += rows.exist;
    census->with_first_command += rows.have_first_command;
    census->without_evidence += !has_evidence(judge, xid, rows);
}

/* ---- A run -------------------------------------------------------------------------------- */

slru_range unfinished_run(const status_map *statuses, uint64_t xid, uint64_t end)
{
    slru_range run = {xid, xid + 1};

    while (run.oldest > statuses->range.oldest &&
           status_map_get(statuses, run.oldest - 1) == SLRU_IN_PROGRESS)
        run.oldest--;
    while (run.next < end && status_map_get(statuses, run.next) == SLRU_IN_PROGRESS)
        run.next++;
    return run;
}

/* Before the oldest live xid, the page still has the statuses of those that came before. */
static bool touches_sector_edge(const status_map *statuses, slru_range run)
{
    while (run.oldest > statuses->first &&
           slru_status_in_page(statuses->statuses, run.oldest - 1 - statuses->first) ==
               SLRU_IN_PROGRESS)
        run.oldest--;
    return run.next - run.oldest > CHANCE_XIDS_MAX &&
           (run.oldest % SECTOR_XIDS == 0 || run.next % SECTOR_XIDS == 0);
}

bool unfinished_is_misshapen(const crash_judge *judge, slru_range run, run_census census)
{
    const source *log = judge->log;
    const bool is_last = run.next >= source_checkpointed_end(log);
    const uint64_t sessions = is_last ? LAST_SESSIONS_MAX : log->cluster.max_connections;
    const uint64_t without_rows = census.xids - census.with_rows;

    return census.with_rows > 0 &&
           (touches_sector_edge(judge->statuses, run) || census.with_first_command > sessions ||
            without_rows > slru_max(2 * sessions, census.with_rows));
}
