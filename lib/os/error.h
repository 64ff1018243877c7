/* Filling in an slru_error. The error may always be NULL, and each function returns the code. */
#ifndef SLRU_OS_ERROR_H
#define SLRU_OS_ERROR_H

#include <slru/slru.h>

#include "os/base.h"

/* Replaces the whole error. Control characters in the message, as from a path, become '?'. */
int slru_fail(slru_error *error, slru_code code, const char *format, ...) SLRU_PRINTF(3);

/* The same, recording `system_errno` and appending its description. */
int slru_fail_errno(slru_error *error, slru_code code, int system_errno, const char *format, ...)
    SLRU_PRINTF(4);

/* Adds to the message of an error that is already filled in. */
void slru_error_append(slru_error *error, const char *format, ...) SLRU_PRINTF(2);

/* Adds the place to an error that is already filled in. */
void slru_error_locate(slru_error *error, const char *file, uint64_t offset);

#endif
