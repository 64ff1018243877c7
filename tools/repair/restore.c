/* slru-repair restore: lost outcomes from the WAL, a copy and the tables' hint bits. */
#include <inttypes.h>
#include <string.h>

#include "cluster/relations.h"
#include "repair/copy.h"
#include "repair/findings.h"
#include "repair/guess.h"

/* A file system loses whole blocks, and no server has this many transactions in a row unfinished.
 */
#define BLOCK_XIDS (4096u * XIDS_PER_BYTE)

typedef struct restore_job {
    repair_target *target;
    source *log;
    wal_files files;
    log_copy copy;
    status_guess guess;
    bool fills;
    bool force;
    restore_findings found;
} restore_job;

/* ---- Gathering ---------------------------------------------------------------------------- */

static bool hear_copy_page(restore_job *job, uint64_t number, uint8_t statuses[PAGE_XIDS])
{
    evidence *facts = &job->found.facts;
    const uint64_t first = number * PAGE_XIDS;
    const uint8_t *logged = facts->statuses + (first - facts->first) / XIDS_PER_BYTE;

    if (!copy_has_page(&job->copy, number) ||
        (!facts->keeps_agreement &&
         memcmp(logged, statuses_read(&job->copy.log, number)->data, SLRU_PAGE_BYTES) == 0))
        return true;
    if (!copy_statuses(&job->copy, number, statuses))
        return false;

    /* A copy that has gone further may have ended a transaction that is still prepared here. */
    for (uint32_t i = 0; i < PAGE_XIDS && first + i < job->copy.log.range.next; i++) {
        if (slru_status_is_final(statuses[i]) && !prepared_has(&job->guess.prepared, first + i))
            evidence_testify(facts, WITNESS_COPY, first + i, statuses[i]);
    }
    return true;
}

static bool hear_copy(restore_job *job)
{
    const evidence *facts = &job->found.facts;
    log_copy *copy = &job->copy;
    uint8_t statuses[PAGE_XIDS];

    copy->trusted_end = slru_max(copy->trusted_end, job->found.wal.settled_at_fork);

    bool going = copy_is_usable(copy, job->log,
                                "give WAL with a checkpoint from before that, or leave out --from");
    for (uint64_t page = 0; going && page < facts->pages; page++)
        going = hear_copy_page(job, facts->first / PAGE_XIDS + page, statuses);
    return going && source_was_permitted(&copy->log);
}

static bool gather(restore_job *job)
{
    restore_findings *found = &job->found;
    const prepared_xids *prepared = &job->guess.prepared;
    const wal_job wal = {.log = job->log,
                         .files = &job->files,
                         .program = job->target->call->values[OPTION_PG_WALDUMP],
                         .fork = found->has_copy ? job->copy.fork : NO_FORK,
                         .plan = &job->target->plan};

    found->facts.keeps_agreement = job->force;
    for (size_t i = 0; i < prepared->count; i++) {
        if (xid_is_live(job->log, prepared->xids[i]))
            evidence_mark(&found->facts, prepared->xids[i], MARK_PREPARED);
    }
    if (!wal_read(&found->facts, &wal, &found->wal) || (found->has_copy && !hear_copy(job)) ||
        !tables_read(&found->facts, job->log, &found->tables))
        return false;
    found->place_is_lost = allocated(calloc(found->tables.place_count + 1, sizeof(bool)));
    return true;
}

/* ---- Deciding ----------------------------------------------------------------------------- */

static bool wants_page(void *state, const source_page *page, bool sound)
{
    const evidence *facts = &((const restore_job *)state)->found.facts;

    return page->end > facts->range.oldest &&
           (!sound || facts->page_is_marked[(page->first - facts->first) / PAGE_XIDS]);
}

/* For a lost xid that no source gives an outcome. Reports a failure. */
static bool leave_open(restore_job *job, page_edit *page, uint32_t index)
{
    restore_findings *found = &job->found;
    const uint64_t xid = page->first + index;
    const uint8_t marks = evidence_marks(&found->facts, xid);
    const row_place *place = marks == MARK_NEEDED ? table_place_of(&found->tables, xid) : NULL;

    if (place != NULL)
        found->place_is_lost[place - found->tables.places] = true;
    page->after[index] = SLRU_IN_PROGRESS;
    if ((marks & MARK_PREPARED) != 0)
        page->action[index] = ACTION_KEEP_PREPARED;
    else if (xid >= found->facts.complete_from)
        page->action[index] = ACTION_UNCOMMITTED;
    else if (job->fills)
        return guess_xid(&job->guess, page, index);
    else
        page->action[index] = marks == MARK_NEEDED ? ACTION_UNDECIDED : ACTION_UNNEEDED;
    return true;
}

static bool restore_xid(restore_job *job, page_edit *page, uint32_t index, bool lost)
{
    restore_findings *found = &job->found;
    const uint64_t xid = page->first + index;
    const ruling ruled = evidence_rule(&found->facts, xid);

    if (ruled.status == SLRU_IN_PROGRESS)
        return !lost || leave_open(job, page, index);

    /* A sound log keeps the xids that a crash cut off in progress, and their rows say aborted. */
    if (!lost && page->before[index] == SLRU_IN_PROGRESS &&
        (evidence_marks(&found->facts, xid) & ~MARK_NEEDED) == mark_of(WITNESS_HINTS, SLRU_ABORTED))
        return true;
    page->after[index] = (uint8_t)ruled.status;
    if (ruled.contested && found->conflict_count < CONFLICTS_LISTED_MAX)
        found->conflicts[found->conflict_count++] = xid;
    if (ruled.contested)
        page->action[index] = job->force ? ACTION_OVERRULE : ACTION_CONFLICT;
    else if (page->before[index] != ruled.status)
        page->action[index] = ACTION_DECIDE;
    return true;
}

static bool restore_page(void *state, page_edit *page)
{
    restore_job *job = state;
    bool wiped = false;

    for (uint32_t i = 0; i < PAGE_XIDS; i++) {
        const uint64_t xid = page->first + i;

        if (i % BLOCK_XIDS == 0)
            wiped = xid + BLOCK_XIDS <= slru_min(job->log->range.next, job->guess.running_from) &&
                    all_zero(page->before + i, BLOCK_XIDS);
        if (xid_is_live(job->log, xid) &&
            !restore_xid(job, page, i, wiped || page->before[i] == STATUS_LOST))
            return false;
    }
    return true;
}

static void warn_of_limits(const restore_job *job, repair_plan *plan)
{
    const table_report *tables = &job->found.tables;
    const slru_range range = job->log->range;
    const bool ran_ahead = tables->needed_after > 0 && job->log->cluster.shut_down;

    if (job->found.has_copy)
        copy_warn(&job->copy, job->log, plan);
    if (tables->needed_before > 0)
        plan_warn(plan,
                  "rows need xids older than this log's oldest, %" PRIu64 "; to restore those too, "
                  "add --oldest-xid %" PRIu32,
                  range.oldest, (uint32_t)range.oldest - tables->needed_before);
    if (ran_ahead)
        plan_warn(plan,
                  "rows have xids up to %" PRIu64 ", which pg_control says were never used, as "
                  "after a pg_resetwal; see 'slru-dump verify' before you start the server",
                  range.next - 1 + tables->needed_after);
    if (plan->xids[ACTION_FILL] > 0)
        guess_warn(plan, job->guess.status);
    if (plan->xids[ACTION_UNDECIDED] > 0)
        plan_warn(plan, "the server takes an undecided xid for aborted, and soon marks its rows so "
                        "for good: what it wrote vanishes, and what it deleted comes back. Before "
                        "you start it, restore again with more --wal or --from, or use 'set' for "
                        "those that you know to have committed");
    plan->incomplete = plan->xids[ACTION_UNDECIDED] > 0 || tables->needed_before > 0 || ran_ahead ||
                       (tables->skipped > 0 && plan->xids[ACTION_UNNEEDED] > 0);
}

static plan_outcome restore_log(restore_job *job)
{
    const page_editor editor = {.range = job->log->range,
                                .zero_pages = ZERO_PAGE_IS_LOST,
                                .state = job,
                                .wants = wants_page,
                                .edit = restore_page};
    repair_plan *plan = &job->target->plan;

    if (job->found.has_copy)
        plan_detail(plan, "copy", job->target->call->values[OPTION_FROM]);
    if (!gather(job))
        return OUTCOME_FAILED;
    findings_show_sources(&job->found, plan);
    if (!rewrite_log(job->target, &editor))
        return OUTCOME_FAILED;
    findings_show_open(&job->found, plan);
    table_warn(&job->found.tables, plan);
    if (plan->xids[ACTION_CONFLICT] > 0) {
        report_failure("the sources contradict each other. Leave out a copy or an archive that has "
                       "another history. If the log was filled with a guess, or the server has run "
                       "on it since the damage, --force follows the WAL, then the copy, then hints "
                       "of commits, then the log");
        return OUTCOME_REFUSED;
    }
    warn_of_limits(job, plan);

    /* The lists above came after the summary, and a plan that was not shown is not applied. */
    fflush(stdout);
    return output_failed() ? OUTCOME_FAILED : target_apply(job->target);
}

static tool_status restore_with_sources(restore_job *job)
{
    const invocation *call = job->target->call;
    restore_findings *found = &job->found;
    tool_status status = TOOL_FAILED;

    if (!guess_open(&job->guess, job->log, call, call->values[OPTION_FILL]))
        return TOOL_FAILED;
    if (evidence_open(&found->facts, job->log)) {
        target_begin_plan(job->target, "restore");
        status = plan_end(&job->target->plan, restore_log(job));
        free(found->place_is_lost);
        free(found->wal.stretches);
        table_report_free(&found->tables);
        evidence_close(&found->facts);
    }
    guess_close(&job->guess);
    return status;
}

static tool_status restore(repair_target *target)
{
    const invocation *call = target->call;
    source *log = &target->log;
    restore_job job = {.target = target,
                       .log = log,
                       .fills = has_option(call, OPTION_FILL),
                       .force = has_option(call, OPTION_FORCE),
                       .found.has_copy = has_option(call, OPTION_FROM)};
    tool_status status = TOOL_FAILED;

    if (!log->has_cluster || !relations_exist(log)) {
        report_failure(
            "restore needs a whole PostgreSQL data directory, with its tables and a sound "
            "pg_control; for %s there is 'merge'",
            call->operands[0]);
        return TOOL_FAILED;
    }
    if (wal_files_find(&job.files, log, call->repeated, call->repeated_count) &&
        (!job.found.has_copy ||
         copy_open(&job.copy, call->values[OPTION_FROM], log, call, &job.files))) {
        status = restore_with_sources(&job);
        if (job.found.has_copy)
            copy_close(&job.copy);
    }
    wal_files_free(&job.files);
    return status;
}

tool_status command_restore(const invocation *call)
{
    return target_run(call, NEED_COMMIT_LOG, restore);
}
