/* Giving lost xids a status that the user has chosen. */
#include "repair/guess.h"

#include <inttypes.h>

#include "cluster/relations.h"

bool guess_open(status_guess *guess, source *log, const invocation *call, const char *status)
{
    const cluster_control *cluster = &log->cluster;

    *guess = (status_guess){.log = log,
                            .assigned = statuses_assigned(log, call->values[OPTION_NEXT_XID]),
                            .running_from = UINT64_MAX};
    if (log->has_cluster && !cluster->shut_down)
        guess->running_from = cluster->oldest_active_xid != 0
                                  ? xid_at_or_before(cluster->next_xid, cluster->oldest_active_xid)
                                  : cluster->next_xid;
    return (status == NULL || status_argument(status, &guess->status)) &&
           prepared_load(&guess->prepared, log);
}

void guess_close(status_guess *guess)
{
    free(guess->prepared.xids);
    if (guess->has_hints)
        evidence_close(&guess->hints);
}

bool guess_read_hints(status_guess *guess, source *log, repair_plan *plan)
{
    table_report tables;

    if (!relations_exist(log))
        return true;
    guess->has_hints = evidence_open(&guess->hints, log);
    if (!guess->has_hints)
        return false;

    const bool read = tables_read(&guess->hints, log, &tables);
    table_warn(&tables, plan);
    table_report_free(&tables);
    return read;
}

bool guess_follow_hint(const status_guess *guess, page_edit *page, uint32_t index)
{
    const ruling hinted =
        guess->has_hints ? evidence_rule(&guess->hints, page->first + index) : (ruling){0};

    if (hinted.status == SLRU_IN_PROGRESS)
        return false;
    page->after[index] = (uint8_t)hinted.status;
    page->action[index] = hinted.contested ? ACTION_CONFLICT : ACTION_FOLLOW_HINT;
    return true;
}

bool guess_xid(const status_guess *guess, page_edit *page, uint32_t index)
{
    const uint64_t xid = page->first + index;
    const bool assigned = xid < guess->assigned.end;
    const bool prepared = prepared_has(&guess->prepared, xid);

    if (guess_follow_hint(guess, page, index))
        return true;

    /*
     * A transaction that was prepared after the last checkpoint has no file yet. Recovery finds it
     * in the WAL, as it does the end of any other that was running then, and would drop it if it
     * had been given a final status.
     */
    if (prepared || xid >= guess->running_from) {
        page->after[index] = SLRU_IN_PROGRESS;
        page->action[index] = prepared ? ACTION_KEEP_PREPARED : ACTION_LEAVE_TO_RECOVERY;
        return true;
    }
    if (!assigned && !guess->assigned.exact && guess->status != SLRU_IN_PROGRESS)
        return report_failure("the damage reaches the end of the log, where xids from %" PRIu64
                              " up may not have been used yet; give the engine's --next-xid",
                              source_shown(guess->log, xid));
    page->after[index] = assigned ? guess->status : SLRU_IN_PROGRESS;
    page->action[index] = ACTION_FILL;
    return true;
}

void guess_warn(repair_plan *plan, uint8_t status)
{
    static const char *const consequences[] = {
        [SLRU_IN_PROGRESS] = "an engine takes an xid that is in progress and not running as "
                             "aborted: if it had committed, the rows that it wrote vanish and "
                             "those that it deleted come back",
        [SLRU_COMMITTED] = "if any of these had in fact aborted, the rows that it wrote appear, "
                           "half-finished or as duplicates, and those that it deleted vanish",
        [SLRU_ABORTED] = "if any of these had in fact committed, the rows that it wrote vanish and "
                         "those that it deleted come back",
    };

    plan_warn(plan,
              "%s. Once the engine has acted on a status, undo cannot take that back: copy "
              "the whole data directory first",
              consequences[status]);
}
