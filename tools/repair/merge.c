/* slru-repair merge: what a log has lost, or never learned, from a backup or a replica. */
#include <inttypes.h>
#include <string.h>

#include "format/status.h"
#include "repair/copy.h"
#include "repair/entries.h"
#include "repair/guess.h"

typedef struct merge_job {
    source *log;
    log_copy copy;
    assigned_end copy_assigned;
    status_guess guess; /* its end is the log's, with or without --fill */
    bool fills;
    uint64_t unfilled;           /* lost xids that the copy does not have */
    uint8_t statuses[PAGE_XIDS]; /* the copy's, for the page in hand */
} merge_job;

static bool wants_page(void *state, const source_page *page, bool sound)
{
    merge_job *job = state;

    if (!sound)
        return true;
    return copy_has_page(&job->copy, page->number) &&
           memcmp(page->data, statuses_read(&job->copy.log, page->number)->data, SLRU_PAGE_BYTES) !=
               0;
}

/* Where the xids end that may have been used here. The copy's later outcomes are not this log's. */
static uint64_t usable_end(const merge_job *job)
{
    const assigned_end assigned = job->guess.assigned;

    return assigned.exact ? slru_min(assigned.end, job->log->range.next) : job->log->range.next;
}

/* What the copy is worth for an xid that the log has lost. */
static plan_action judge_lost(const merge_job *job, uint64_t xid, uint8_t theirs)
{
    if (theirs == STATUS_LOST)
        return ACTION_LEAVE_LOST;
    if (xid >= usable_end(job))
        return ACTION_RESTORE_UNUSED;

    /* The copy had not reached it, so its zeroes are no news if the log is known to have. */
    if (xid >= job->copy_assigned.end)
        return xid < job->guess.assigned.end ? ACTION_LEAVE_LOST : ACTION_RESTORE_UNUSED;
    if (slru_status_is_final(theirs))
        return ACTION_RESTORE;

    /* libslru does not trouble to write what is behind its horizon. */
    if (xid < job->copy.log.range.oldest && source_is_native(&job->copy.log))
        return ACTION_LEAVE_LOST;
    return ACTION_RESTORE_UNFINISHED;
}

static bool merge_lost(merge_job *job, page_edit *page, uint32_t index)
{
    const uint64_t xid = page->first + index;
    const uint8_t theirs = job->statuses[index];
    const plan_action action = judge_lost(job, xid, theirs);

    /* A copy that has gone further may have ended a transaction that is still prepared here. */
    if (prepared_has(&job->guess.prepared, xid))
        return guess_xid(&job->guess, page, index);
    if (action == ACTION_RESTORE_UNFINISHED && guess_follow_hint(&job->guess, page, index))
        return true;
    if (action == ACTION_LEAVE_LOST && job->fills)
        return guess_xid(&job->guess, page, index);
    page->action[index] = (uint8_t)action;
    if (action == ACTION_LEAVE_LOST)
        job->unfilled++;
    else
        page->after[index] = action == ACTION_RESTORE_UNUSED ? SLRU_IN_PROGRESS : theirs;
    return true;
}

static bool merge_page(void *state, page_edit *page)
{
    merge_job *job = state;

    if (!copy_statuses(&job->copy, page->number, job->statuses))
        return false;

    for (uint32_t i = 0; i < PAGE_XIDS; i++) {
        const uint64_t xid = page->first + i;
        const uint8_t ours = page->before[i];
        const uint8_t theirs = job->statuses[i];

        if (!xid_is_live(job->log, xid)) {
            if (ours == STATUS_LOST && xid < job->log->range.oldest)
                page->after[i] = theirs;
        } else if (ours == STATUS_LOST) {
            if (!merge_lost(job, page, i))
                return false;
        } else if (ours != theirs && slru_status_is_final(theirs) &&
                   xid < slru_min(job->copy.log.range.next, usable_end(job)) &&
                   !prepared_has(&job->guess.prepared, xid)) {
            page->after[i] = theirs;
            page->action[i] = slru_status_is_final(ours) ? ACTION_CONFLICT : ACTION_FINISH;
        }
    }
    return true;
}

static void warn_of_limits(repair_plan *plan, const merge_job *job)
{
    const source *log = job->log;
    const source *copy = &job->copy.log;

    if (source_is_native(log) && source_is_native(copy) && plan->file_count > 0 &&
        memcmp(log->control.identity.uuid, copy->control.identity.uuid, SLRU_UUID_BYTES) != 0)
        plan_warn(plan, "the copy has another UUID; that is right for a replica, and wrong for a "
                        "backup");
    if (plan->xids[ACTION_RESTORE_UNFINISHED] > 0)
        plan_warn(plan,
                  "an xid that is unfinished in the copy may have committed after the copy "
                  "was made; merge a newer one too, or look for it in the WAL%s",
                  log->has_cluster ? " with 'restore'" : " and use 'set'");
    if (plan->xids[ACTION_RESTORE_UNUSED] > 0 && !job->guess.assigned.exact)
        plan_warn(plan, "the end of the log is lost, so it may have gone further than the copy; "
                        "give the engine's --next-xid to find out");
    if (slru_min(job->copy_assigned.end, job->copy.trusted_end) > usable_end(job))
        plan_warn(plan, "the copy goes on past this log's last xid, %" PRIu64 "; that is ignored",
                  source_shown(log, usable_end(job) - 1));
    if (plan->xids[ACTION_FILL] > 0)
        guess_warn(plan, job->guess.status);
    if (plan->xids[ACTION_LEAVE_LOST] > 0)
        plan_warn(plan,
                  "damage remains: %smerge a newer copy, or add --fill STATUS to guess the rest",
                  log->has_cluster ? "use 'restore', " : "");
    if (plan->xids[ACTION_LEAVE_LOST] > job->unfilled)
        plan_warn(plan,
                  "the copy has %" PRIu64 " of the xids left damaged, which cannot be written "
                  "without their neighbours; 'merge --fill' keeps them, and plain 'fill' does not",
                  plan->xids[ACTION_LEAVE_LOST] - job->unfilled);
}

static plan_outcome merge_into_log(repair_target *target, merge_job *job)
{
    const page_editor editor = {.range = job->log->range,
                                .zero_pages = ZERO_PAGE_IS_LOST,
                                .state = job,
                                .wants = wants_page,
                                .edit = merge_page};
    repair_plan *plan = &target->plan;

    if (!entries_merge_fellows(target) ||
        (job->fills && !guess_read_hints(&job->guess, job->log, plan)) ||
        !rewrite_log(target, &editor))
        return OUTCOME_FAILED;
    if (plan->xids[ACTION_CONFLICT] > 0) {
        report_failure("the two logs have opposite final statuses%s: the copy has another history, "
                       "or one of them was filled with a guess",
                       job->guess.has_hints ? ", or hint bits do" : "");
        return OUTCOME_REFUSED;
    }
    warn_of_limits(plan, job);
    copy_warn(&job->copy, job->log, plan);
    return entries_conclude(target);
}

static void begin_plan(repair_target *target)
{
    target_begin_plan(target, "merge");
    plan_detail(&target->plan, "copy", target->call->values[OPTION_FROM]);
}

static tool_status merge_statuses(repair_target *target)
{
    const invocation *call = target->call;
    source *log = &target->log;
    merge_job job = {.log = log, .fills = has_option(call, OPTION_FILL)};
    tool_status status = TOOL_FAILED;

    if (!copy_open(&job.copy, call->values[OPTION_FROM], log, call, NULL))
        return TOOL_FAILED;
    if (copy_is_usable(&job.copy, log, "use 'restore', which looks for that in the WAL") &&
        guess_open(&job.guess, log, call, call->values[OPTION_FILL])) {
        job.copy_assigned = statuses_assigned(&job.copy.log, NULL);
        begin_plan(target);
        status = plan_end(&target->plan, merge_into_log(target, &job));
        guess_close(&job.guess);
    }
    copy_close(&job.copy);
    return status;
}

static tool_status merge(repair_target *target)
{
    if (target->log.kind == KIND_XACT)
        return merge_statuses(target);
    if (has_option(target->call, OPTION_FILL)) {
        report_failure("--fill is for statuses: nothing in a %s can be guessed",
                       kind_facts_of(target->log.kind)->description);
        return TOOL_FAILED;
    }
    begin_plan(target);

    const bool planned =
        entries_merge(target) && entries_merge_fellows(target) && plan_summarise(&target->plan);
    return plan_end(&target->plan, planned ? entries_conclude(target) : OUTCOME_FAILED);
}

tool_status command_merge(const invocation *call)
{
    if (has_option(call, OPTION_FROM))
        return target_run(call, NEED_DURABLE_LOG, merge);
    report_failure("merge needs --from COPY");
    return TOOL_FAILED;
}
