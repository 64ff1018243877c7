/* Giving lost xids a status that the user has chosen. */
#include "repair/guess.h"

#include <inttypes.h>

bool guess_xid(const status_guess *guess, page_edit *page, uint32_t index)
{
    const uint64_t xid = page->first + index;
    const bool assigned = xid < guess->assigned.end;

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
