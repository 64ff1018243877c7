/* slru-repair fill: a chosen status for the lost xids that no copy has. */
#include "repair/guess.h"

typedef struct fill_job {
    status_guess guess;
    slru_range range;
} fill_job;

static bool wants_page(void *state, const source_page *page, bool sound)
{
    const fill_job *job = state;

    return !sound && page->end > job->range.oldest && page->first < job->range.next;
}

static bool fill_page(void *state, page_edit *page)
{
    const fill_job *job = state;

    for (uint32_t i = 0; i < PAGE_XIDS; i++) {
        const uint64_t xid = page->first + i;

        if (page->before[i] == STATUS_LOST && xid >= job->range.oldest && xid < job->range.next &&
            xid_is_live(job->guess.log, xid) && !guess_xid(&job->guess, page, i))
            return false;
    }
    return true;
}

static plan_outcome fill_log(repair_target *target, fill_job *job)
{
    const page_editor editor = {.range = job->range,
                                .zero_pages = ZERO_PAGE_IS_LOST,
                                .state = job,
                                .wants = wants_page,
                                .edit = fill_page};
    repair_plan *plan = &target->plan;

    if (!guess_read_hints(&job->guess, &target->log, plan) || !rewrite_log(target, &editor))
        return OUTCOME_FAILED;
    if (plan->xids[ACTION_CONFLICT] > 0) {
        report_failure("hint bits contradict each other; 'slru-repair restore' shows where");
        return OUTCOME_REFUSED;
    }
    if (plan->xids[ACTION_LEAVE_LOST] > 0) {
        report_failure("the range takes only part of a damaged stretch; give all of it, as "
                       "'slru-dump verify' shows it, or no range");
        return OUTCOME_REFUSED;
    }
    if (plan->xids[ACTION_FILL] > 0)
        guess_warn(plan, job->guess.status);
    return target_apply(target);
}

static tool_status fill(repair_target *target)
{
    const invocation *call = target->call;
    source *log = &target->log;
    fill_job job = {.range = log->range};

    if ((call->operand_count > 2 && !range_argument(log, call->operands[2], &job.range)) ||
        !guess_open(&job.guess, log, call, call->operands[1]))
        return TOOL_FAILED;
    target_begin_plan(target, "fill");

    const tool_status status = plan_end(&target->plan, fill_log(target, &job));
    guess_close(&job.guess);
    return status;
}

tool_status command_fill(const invocation *call)
{
    return target_run(call, NEED_COMMIT_LOG, fill);
}
