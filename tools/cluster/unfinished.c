/* The shape of a run of unfinished xids. */
#include "cluster/unfinished.h"

#define SECTOR_XIDS 2048u

/* One run in a thousand touches the edge of a sector by chance, so a short one proves nothing. */
#define CHANCE_XIDS_MAX 16u

#define LAST_SESSIONS_MAX 4u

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

bool unfinished_is_doubtful(const source *log, const status_map *statuses, slru_range run,
                            run_census census)
{
    const bool is_last = run.next >= source_checkpointed_end(log);
    const uint64_t sessions = is_last ? LAST_SESSIONS_MAX : log->cluster.max_connections;
    const uint64_t without_rows = census.xids - census.with_rows;

    return census.with_rows > 0 &&
           (touches_sector_edge(statuses, run) || census.with_first_command > sessions ||
            without_rows > slru_max(2 * sessions, census.with_rows));
}
