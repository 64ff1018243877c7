/* slru-repair undo: the files as they were before the latest repair. */
#include "cli/report.h"
#include "cli/text.h"
#include "repair/target.h"

typedef struct undo_job {
    repair_target *target;
    uint64_t changed_since; /* files that are not as the repair found or left them */
} undo_job;

static bool plan_undoing(void *state, const file_change *entry, const file_image *current)
{
    undo_job *job = state;

    /* A repair that was cut short did not get to every file. */
    if (file_image_equal(current, &entry->before))
        return true;
    if (file_image_equal(current, &entry->after)) {
        plan_file(&job->target->plan, entry->name, change_verb(current, &entry->before));
    } else {
        plan_file(&job->target->plan, entry->name, "conflict");
        job->changed_since++;
    }
    return true;
}

static plan_outcome take_back(repair_target *target, uint32_t older)
{
    undo_records *undo = &target->undo;
    undo_job job = {.target = target};

    plan_detail(&target->plan, "repair", undo->title);
    plan_detail(&target->plan, "earlier_repairs", text_count(older).text);
    progress_begin("planning", undo->entries);
    const bool planned = undo_walk(undo, plan_undoing, &job);
    progress_end();
    if (!planned || !plan_summarise(&target->plan))
        return OUTCOME_FAILED;
    if (job.changed_since > 0) {
        report_failure("%s changed since the repair, and undoing it would lose what was written",
                       text_amount(job.changed_since, "file").text);
        return OUTCOME_REFUSED;
    }
    if (!has_option(target->call, OPTION_APPLY))
        return OUTCOME_PLANNED;
    return undo_play(undo, UNDO_BACKWARDS) && undo_mark_undone(undo) ? OUTCOME_APPLIED
                                                                     : OUTCOME_FAILED;
}

static tool_status undo_newest(repair_target *target)
{
    uint32_t older = 0;

    if (!undo_open_newest(&target->undo, &older))
        return TOOL_FAILED;
    target_begin_plan(target);
    return plan_end(&target->plan, take_back(target, older));
}

tool_status command_undo(const invocation *call)
{
    return target_run(call, "undo", NEED_DIRECTORY, undo_newest);
}
