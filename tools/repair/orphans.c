/* slru-repair orphans: the caches that crashed engines have left in /dev/shm. */
#include <string.h>

#include "cli/text.h"
#include "handle/stale.h"
#include "repair/plan.h"

typedef struct orphan_job {
    repair_plan plan;
    uint64_t orphans;
    uint64_t unknown;
    bool failed;
    json_t *regions;
} orphan_job;

static void note_region(void *state, const slru_region_report *region)
{
    static const char *const words[] = {[SLRU_REGION_IN_USE] = "in-use",
                                        [SLRU_REGION_ORPHANED] = "orphaned",
                                        [SLRU_REGION_REMOVED] = "removed",
                                        [SLRU_REGION_UNKNOWN] = "unknown"};
    orphan_job *job = state;

    plan_line(&job->plan, words[region->use], "%s, %s", region->path,
              text_bytes(region->bytes).text);
    json_array_append_new(job->regions,
                          json_pack("{s:o,s:o,s:s}", "path", emit_text(region->path), "bytes",
                                    emit_number(region->bytes), "use", words[region->use]));
    job->orphans += region->use == SLRU_REGION_ORPHANED || region->use == SLRU_REGION_REMOVED;
    job->unknown += region->use == SLRU_REGION_UNKNOWN && region->system_errno == 0;
    if (region->system_errno != 0)
        plan_warn(&job->plan, "%s: %s", region->path, strerror(region->system_errno));
    job->failed |= region->system_errno != 0 && region->use == SLRU_REGION_ORPHANED;
}

tool_status command_orphans(const invocation *call)
{
    const bool apply = has_option(call, OPTION_APPLY);
    orphan_job job = {.regions = allocated(json_array())};
    slru_error error;

    plan_begin(&job.plan, call, "orphans", "/dev/shm", NULL);

    const bool listed = slru_orphans_visit(apply, note_region, &job, &error) == 0 ||
                        report_failure("%s", error.message);
    plan_member(&job.plan, "regions", job.regions);
    if (job.unknown > 0)
        plan_warn(&job.plan, "an unknown region is being made, or was made by libslru 1.0, which "
                             "leaves no sign of its users; remove it yourself when no program on "
                             "1.0 is running");
    if (!listed || job.failed)
        return plan_end(&job.plan, OUTCOME_FAILED);
    if (job.orphans == 0)
        return plan_end(&job.plan, OUTCOME_NOTHING_TO_DO);
    return plan_end(&job.plan, apply ? OUTCOME_APPLIED : OUTCOME_PLANNED);
}
