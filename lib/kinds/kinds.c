/* The kinds of log by their numbers, for the one call that names a kind and opens no log. */
#include <inttypes.h>

#include "cache/plan.h"
#include "format/geometry.h"
#include "os/error.h"

static const slru_log_kind *const kinds[SLRU_KINDS] = {[SLRU_KIND_CLOG] = &slru_clog_kind,
                                                       [SLRU_KIND_SUBTRANS] = &slru_subtrans_kind,
                                                       [SLRU_KIND_PAGES] = &slru_pages_kind};

int slru_plan(const slru_config *config, slru_layout *layout, slru_error *error)
{
    const uint32_t last = SLRU_KINDS - 1;
    slru_config copy;
    slru_layout planned;

    if (layout == NULL)
        return slru_fail(error, SLRU_EINVAL, "layout is NULL");
    if (slru_config_copy(&copy, config, error) < 0)
        return SLRU_EINVAL;
    if ((uint32_t)copy.kind > last)
        return slru_fail(error, SLRU_EINVAL, "kind is %" PRIu32 "; it must be from 0 to %" PRIu32,
                         (uint32_t)copy.kind, last);
    if (slru_config_plan(&copy, kinds[copy.kind], &planned, error) < 0)
        return SLRU_EINVAL;
    *layout = planned;
    return 0;
}
