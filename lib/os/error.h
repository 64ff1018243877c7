/* Filling in an slru_error, which may always be NULL. */
#ifndef SLRU_OS_ERROR_H
#define SLRU_OS_ERROR_H

#include <errno.h>

#include <slru/slru.h>

#include "os/base.h"

/*
 * Replaces the whole error, appending the description of a nonzero `system_errno`. Control
 * characters in the message, as from a path, become '?'.
 */
void slru_error_set(slru_error *error, slru_code code, int system_errno, const char *format, ...)
    SLRU_PRINTF(4);

/*
 * The same, as an expression whose value is `code`. These are macros so that static analysis can
 * see that value.
 */
#define slru_fail_errno(error, code, system_errno, ...)                                            \
    (slru_error_set(error, code, system_errno, __VA_ARGS__), (int)(code))
#define slru_fail(error, code, ...) slru_fail_errno(error, code, 0, __VA_ARGS__)

/* Adds to the message of an error that is already filled in. */
void slru_error_append(slru_error *error, const char *format, ...) SLRU_PRINTF(2);

/* Adds the place to an error that is already filled in. */
void slru_error_locate(slru_error *error, const char *file, uint64_t offset);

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
