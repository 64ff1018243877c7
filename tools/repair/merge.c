/* slru-repair merge: what a log has lost, or never learned, from a backup or a replica. */
#include <inttypes.h>
#include <string.h>

#include "repair/guess.h"
#include "xact/status.h"

typedef struct merge_job {
    source *log;
    source copy;
    assigned_end copy_assigned;
    status_guess guess; /* its end is the log's, with or without --fill */
    bool fills;
    uint64_t unfilled;           /* lost xids that the copy does not have */
    uint8_t statuses[PAGE_XIDS]; /* the copy's, for the page in hand */
} merge_job;

/* Its first segment also has the pages before its oldest xid. Any other name may be a leftover. */
static bool copy_has_page(const source *copy, uint64_t number)
{
    return number / SLRU_SEGMENT_PAGES >=
               source_page_of(copy, copy->range.oldest) / SLRU_SEGMENT_PAGES &&
           number < source_page_end(copy, copy->range.next);
}

static bool wants_page(void *state, const source_page *page, bool sound)
{
    merge_job *job = state;

    if (!sound)
        return true;
    return copy_has_page(&job->copy, page->number) &&
           memcmp(page->data, statuses_read(&job->copy, page->number)->data, SLRU_PAGE_BYTES) != 0;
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
    if (xid < job->copy.range.oldest && source_is_native(&job->copy))
        return ACTION_LEAVE_LOST;
    return ACTION_RESTORE_UNFINISHED;
}

static bool merge_lost(merge_job *job, page_edit *page, uint32_t index)
{
    const uint64_t xid = page->first + index;
    const uint8_t theirs = job->statuses[index];
    const plan_action action = judge_lost(job, xid, theirs);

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

    if (copy_has_page(&job->copy, page->number))
        statuses_unpack(&job->copy, statuses_read(&job->copy, page->number), ZERO_PAGE_IS_LOST,
                        job->statuses);
    else
        memset(job->statuses, STATUS_LOST, sizeof job->statuses);
    if (!source_was_permitted(&job->copy))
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
                   xid < slru_min(job->copy.range.next, usable_end(job))) {
            page->after[i] = theirs;
            page->action[i] = slru_status_is_final(ours) ? ACTION_CONFLICT : ACTION_FINISH;
        }
    }
    return true;
}

/*
 * A PostgreSQL directory on its own cannot show that it has lost its oldest or newest files, so an
 * end that was only inferred moves out to that of a copy which it touches.
 */
static void widen_to_copy(const invocation *call, source *log, const source *copy)
{
    slru_range range = log->range;

    if (source_is_native(log) || log->has_cluster || copy->range.next < range.oldest ||
        copy->range.oldest > range.next)
        return;
    if (!has_option(call, OPTION_OLDEST_XID))
        range.oldest =
            slru_max(slru_min(range.oldest, copy->range.oldest), log->geometry.first_entry);
    if (!has_option(call, OPTION_NEXT_XID))
        range.next = slru_max(range.next, copy->range.next);
    if (range.next - range.oldest <= XID_LAP / 2)
        source_adopt_range(log, range);
}

static bool is_copy_of(const repair_target *target, const source *copy)
{
    const source *log = &target->log;
    struct stat ours;
    struct stat theirs;

    if (!source_is_lone(copy) && fstat(log->directory.descriptor, &ours) == 0 &&
        fstat(copy->directory.descriptor, &theirs) == 0 && same_file(&ours, &theirs))
        return report_failure("%s is the log itself, not a copy", copy->place.directory);
    if (log->has_cluster && copy->has_cluster &&
        log->cluster.system_identifier != copy->cluster.system_identifier)
        return report_failure(
            "%s is of another cluster: its system identifier is %" PRIu64 ", not %" PRIu64,
            copy->place.directory, copy->cluster.system_identifier, log->cluster.system_identifier);
    return true;
}

static void warn_of_limits(repair_plan *plan, const merge_job *job)
{
    const source *log = job->log;
    const source *copy = &job->copy;

    if (source_is_native(log) && source_is_native(copy) && plan->file_count > 0 &&
        memcmp(log->control.identity.uuid, copy->control.identity.uuid, SLRU_UUID_BYTES) != 0)
        plan_warn(plan, "the copy has another UUID; that is right for a replica, and wrong for a "
                        "backup");
    if (plan->xids[ACTION_RESTORE_UNFINISHED] > 0)
        plan_warn(plan, "an xid that is unfinished in the copy may have committed after the copy "
                        "was made; merge a newer one too, or look for it in the WAL and use 'set'");
    if (plan->xids[ACTION_RESTORE_UNUSED] > 0 && !job->guess.assigned.exact)
        plan_warn(plan, "the end of the log is lost, so it may have gone further than the copy; "
                        "give the engine's --next-xid to find out");
    if (job->copy_assigned.end > usable_end(job))
        plan_warn(plan, "the copy goes on past this log's last xid, %" PRIu64 "; that is ignored",
                  source_shown(log, usable_end(job) - 1));
    if (plan->xids[ACTION_FILL] > 0)
        guess_warn(plan, job->guess.status);
    if (plan->xids[ACTION_LEAVE_LOST] > 0)
        plan_warn(plan,
                  "damage remains: merge a newer copy, or add --fill STATUS to guess the rest");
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

    plan_detail(&target->plan, "copy", target->call->values[OPTION_FROM]);
    if (!rewrite_log(target, &editor))
        return OUTCOME_FAILED;
    if (target->plan.xids[ACTION_CONFLICT] > 0) {
        report_failure("the two logs have opposite final statuses: the copy has another history, "
                       "or one of them was filled with a guess");
        return OUTCOME_REFUSED;
    }
    warn_of_limits(&target->plan, job);
    return target_apply(target);
}

static tool_status merge(repair_target *target)
{
    const invocation *call = target->call;
    source *log = &target->log;
    merge_job job = {.log = log, .guess.log = log, .fills = has_option(call, OPTION_FILL)};
    tool_status status = TOOL_FAILED;

    if ((job.fills && !status_argument(call->values[OPTION_FILL], &job.guess.status)) ||
        !source_open(&job.copy, call->values[OPTION_FROM], &(source_options){0}))
        return TOOL_FAILED;
    if (require_commit_log(&job.copy) && is_copy_of(target, &job.copy)) {
        source_align(log, &job.copy);
        widen_to_copy(call, log, &job.copy);
        job.guess.assigned = statuses_assigned(log, call->values[OPTION_NEXT_XID]);
        job.copy_assigned = statuses_assigned(&job.copy, NULL);
        target_begin_plan(target, "merge");
        status = plan_end(&target->plan, merge_into_log(target, &job));
    }
    source_close(&job.copy);
    return status;
}

tool_status command_merge(const invocation *call)
{
    if (has_option(call, OPTION_FROM))
        return target_run(call, NEED_COMMIT_LOG, merge);
    report_failure("merge needs --from COPY");
    return TOOL_FAILED;
}
