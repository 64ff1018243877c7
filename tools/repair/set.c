/* slru-repair set: a status for the xids whose outcome the user knows. */
#include <inttypes.h>
#include <string.h>

#include "cli/array.h"
#include "cli/xid_list.h"
#include "format/status.h"
#include "repair/guess.h"

typedef struct set_job {
    const source *log;
    uint8_t status;
    bool force;
    prepared_xids prepared;
    slru_range *ranges; /* ascending, and apart from each other */
    size_t count;
    size_t current;   /* the first that does not end before the page in hand */
    slru_range hull;  /* of all the ranges */
    bool on_zeroes;   /* one of them is on a page that may have been wiped */
    bool on_prepared; /* one of them would end a prepared transaction */
} set_job;

static bool wants_page(void *state, const source_page *page, bool sound)
{
    set_job *job = state;

    (void)sound;
    while (job->current < job->count && job->ranges[job->current].next <= page->first)
        job->current++;
    if (job->current == job->count || job->ranges[job->current].oldest >= page->end)
        return false;
    job->on_zeroes |= source_page_is_zeroed(job->log, page);
    return true;
}

static void set_xid(set_job *job, page_edit *page, uint64_t xid)
{
    const size_t i = (size_t)(xid - page->first);

    if (page->before[i] == job->status || !xid_is_live(job->log, xid))
        return;

    const bool ends_prepared = job->status != SLRU_IN_PROGRESS && prepared_has(&job->prepared, xid);
    const bool overturns = ends_prepared || slru_status_is_final(page->before[i]);

    job->on_prepared |= ends_prepared;
    page->after[i] = job->status;
    page->action[i] = overturns && !job->force ? ACTION_CONFLICT : ACTION_SET;
}

static bool set_page(void *state, page_edit *page)
{
    set_job *job = state;
    const uint64_t page_end = page->first + PAGE_XIDS;

    for (size_t i = job->current; i < job->count && job->ranges[i].oldest < page_end; i++) {
        const uint64_t end = slru_min(job->ranges[i].next, page_end);

        for (uint64_t xid = slru_max(job->ranges[i].oldest, page->first); xid < end; xid++)
            set_xid(job, page, xid);
    }
    return true;
}

static bool add_listed(set_job *job, char *const *word)
{
    xid_list list = {0};
    bool going = xid_list_gather(&list, "set", word, 1);

    if (going && list.count == 0)
        report_warning("there is no xid on standard input");
    for (size_t i = 0; going && i < list.count; i++) {
        uint64_t xid = 0;

        going = live_xid(job->log, list.xids[i], &xid);
        ARRAY_APPEND(job->ranges, job->count, (slru_range){xid, xid + 1});
    }
    free(list.xids);
    return going;
}

static int compare_ranges(const void *left, const void *right)
{
    return slru_compare(&((const slru_range *)left)->oldest, &((const slru_range *)right)->oldest);
}

static void join_ranges(set_job *job)
{
    slru_range *last = job->ranges;

    if (job->count == 0)
        return;
    qsort(job->ranges, job->count, sizeof *job->ranges, compare_ranges);
    for (const slru_range *range = last + 1; range < job->ranges + job->count; range++) {
        if (range->oldest <= last->next)
            last->next = slru_max(last->next, range->next);
        else
            *++last = *range;
    }
    job->count = (size_t)(last - job->ranges) + 1;
    job->hull = (slru_range){job->ranges[0].oldest, last->next};
}

static bool parse_job(const invocation *call, set_job *job)
{
    bool going = status_argument(call->operands[1], &job->status);

    for (size_t i = 2; going && i < call->operand_count; i++) {
        slru_range range = {0};

        if (strcmp(call->operands[i], "-") == 0) {
            going = add_listed(job, &call->operands[i]);
        } else {
            going = range_argument(job->log, call->operands[i], &range);
            ARRAY_APPEND(job->ranges, job->count, range);
        }
    }
    join_ranges(job);
    return going;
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
        report_failure(job->on_prepared
                           ? "the server would drop a prepared transaction; end it with COMMIT "
                             "PREPARED or ROLLBACK PREPARED instead, or add --force"
                           : "a final status is overturned only with --force");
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
    set_job job = {.log = &target->log, .force = has_option(call, OPTION_FORCE)};
    tool_status status = TOOL_FAILED;

    if (parse_job(call, &job) && prepared_load(&job.prepared, job.log)) {
        target_begin_plan(target, "set");
        status = plan_end(&target->plan, set_in_log(target, &job, assigned));
    }
    free(job.prepared.xids);
    free(job.ranges);
    return status;
}

tool_status command_set(const invocation *call)
{
    return target_run(call, NEED_COMMIT_LOG, set);
}
