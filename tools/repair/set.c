/* slru-repair set: a status for the xids whose outcome the user knows. */
#include <inttypes.h>
#include <stdlib.h>

#include "repair/guess.h"
#include "xact/status.h"

typedef struct set_job {
    const source *log;
    uint8_t status;
    bool force;
    slru_range *ranges;
    size_t count;
    slru_range hull; /* of all the ranges */
    bool on_zeroes;  /* one of them is on a page that may have been wiped */
} set_job;

static bool wants_page(void *state, const source_page *page, bool sound)
{
    set_job *job = state;

    (void)sound;
    for (size_t i = 0; i < job->count; i++) {
        if (page->end > job->ranges[i].oldest && page->first < job->ranges[i].next) {
            job->on_zeroes |= source_page_is_zeroed(job->log, page);
            return true;
        }
    }
    return false;
}

static bool set_page(void *state, page_edit *page)
{
    const set_job *job = state;

    for (const slru_range *range = job->ranges; range < job->ranges + job->count; range++) {
        const uint64_t end = slru_min(range->next, page->first + PAGE_XIDS);

        for (uint64_t xid = slru_max(range->oldest, page->first); xid < end; xid++) {
            const size_t i = (size_t)(xid - page->first);

            if (page->before[i] == job->status || !xid_is_live(job->log, xid))
                continue;
            page->after[i] = job->status;
            page->action[i] =
                slru_status_is_final(page->before[i]) && !job->force ? ACTION_CONFLICT : ACTION_SET;
        }
    }
    return true;
}

static bool parse_job(const repair_target *target, set_job *job)
{
    const invocation *call = target->call;

    if (!status_argument(call->operands[1], &job->status))
        return false;
    job->hull = (slru_range){UINT64_MAX, 0};
    for (size_t i = 0; i < job->count; i++) {
        if (!range_argument(&target->log, call->operands[i + 2], &job->ranges[i]))
            return false;
        job->hull.oldest = slru_min(job->hull.oldest, job->ranges[i].oldest);
        job->hull.next = slru_max(job->hull.next, job->ranges[i].next);
    }
    return true;
}

static plan_outcome set_in_log(repair_target *target, set_job *job, assigned_end assigned)
{
    const page_editor editor = {.range = job->hull,
                                .zero_pages = ZERO_PAGE_IS_UNFINISHED,
                                .state = job,
                                .wants = wants_page,
                                .edit = set_page};
    repair_plan *plan = &target->plan;

    if (!rewrite_log(target, &editor))
        return OUTCOME_FAILED;
    if (plan->xids[ACTION_CONFLICT] > 0) {
        report_failure("a final status is overturned only with --force");
        return OUTCOME_REFUSED;
    }
    if (plan->xids[ACTION_LEAVE_LOST] > 0) {
        report_failure("these xids lie among others that are damaged; merge or fill those first");
        return OUTCOME_REFUSED;
    }
    if (plan->xids[ACTION_SET] > 0)
        guess_warn(plan, job->status);
    if (plan->xids[ACTION_SET] > 0 && job->on_zeroes)
        plan_warn(plan, "these xids are on a page of zeroes, which may have been lost; after this, "
                        "'verify' and 'fill' take it for sound, so merge any copy first");
    if (job->hull.next > assigned.end && job->status != SLRU_IN_PROGRESS)
        plan_warn(plan,
                  "nothing shows that the xids from %" PRIu64 " up were ever assigned; if the "
                  "engine has yet to use one, that transaction will find its outcome decided",
                  source_shown(&target->log, assigned.end));
    return target_apply(target);
}

static tool_status set(repair_target *target)
{
    const invocation *call = target->call;
    const assigned_end assigned = statuses_assigned(&target->log, call->values[OPTION_NEXT_XID]);
    set_job job = {.log = &target->log,
                   .force = has_option(call, OPTION_FORCE),
                   .count = call->operand_count - 2};
    tool_status status = TOOL_FAILED;

    job.ranges = allocated(calloc(job.count, sizeof *job.ranges));
    if (parse_job(target, &job)) {
        target_begin_plan(target, "set");
        status = plan_end(&target->plan, set_in_log(target, &job, assigned));
    }
    free(job.ranges);
    return status;
}

tool_status command_set(const invocation *call)
{
    return target_run(call, NEED_COMMIT_LOG, set);
}
