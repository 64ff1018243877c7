/* Looking at a failure before passing it on to a caller, whose slru_error may be NULL. */
#ifndef SLRU_STORE_FAILURE_H
#define SLRU_STORE_FAILURE_H

#include <errno.h>
#include <stdbool.h>

#include <slru/slru.h>

static inline bool slru_is_disk_full(int result, const slru_error *failure)
{
    return result == SLRU_EIO &&
           (failure->system_errno == ENOSPC || failure->system_errno == EDQUOT);
}

/* Returns `result`, and if that is a failure copies its details to `error`. */
static inline int slru_pass_on(int result, const slru_error *failure, slru_error *error)
{
    if (result < 0 && error != NULL)
        *error = *failure;
    return result;
}

#endif
