/* Error messages: filling them in, and naming the codes. */
#include "os/error.h"

#include <locale.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

const char *slru_strerror(int code)
{
    static const char *const descriptions[] = {
        [-SLRU_OK] = "success",
        [-SLRU_EINVAL] = "invalid argument or call",
        [-SLRU_ETRUNCATED] = "older than the truncation horizon",
        [-SLRU_EUNASSIGNED] = "not assigned yet",
        [-SLRU_ECONFLICT] = "conflicts with a final value",
        [-SLRU_ECORRUPT] = "a file is missing or damaged",
        [-SLRU_EIO] = "input or output failed",
        [-SLRU_EBUSY] = "busy, try again",
        [-SLRU_EINDOUBT] = "a commit is in doubt",
        [-SLRU_ENEEDRECOVERY] = "the log needs recovery",
        [-SLRU_ESTALE] = "the cache was replaced, open the log again",
        [-SLRU_ENOMEM] = "out of memory",
        [-SLRU_ENOTFOUND] = "no such log",
        [-SLRU_EFORMAT] = "not a log of this kind, format or version",
        [-SLRU_EREGION] = "the shared region cannot be used",
        [-SLRU_EREADONLY] = "the log is open read-only",
        [-SLRU_ELIMIT] = "beyond a limit",
        [-SLRU_EWAL] = "the WAL could not be flushed",
        [-SLRU_EUNCACHED] = "the answer is not in memory",
    };
    const int count = (int)(sizeof descriptions / sizeof descriptions[0]);

    return code <= 0 && code > -count ? descriptions[-code] : "unknown error code";
}

/* Replaces C0 controls, DEL and C1 controls in UTF-8, any of which can steer a terminal. */
static void defuse(char *text)
{
    for (unsigned char *at = (unsigned char *)text; *at != '\0'; at++) {
        if (at[0] == 0xC2 && at[1] >= 0x80 && at[1] <= 0x9F)
            at[0] = at[1] = '?';
        else if (*at < 0x20 || *at == 0x7F)
            *at = '?';
    }
}

static __attribute__((format(printf, 2, 0))) void append(slru_error *error, const char *format,
                                                         va_list arguments)
{
    if (error == NULL)
        return;

    const size_t used = strlen(error->message);

    (void)vsnprintf(error->message + used, sizeof error->message - used, format, arguments);
    defuse(error->message + used);
}

void slru_error_append(slru_error *error, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    append(error, format, arguments);
    va_end(arguments);
}

/* strerror need not be thread-safe, and strerror_r comes in two incompatible forms. */
static void append_errno(slru_error *error, int system_errno)
{
    const locale_t plain = newlocale(LC_MESSAGES_MASK, "C", (locale_t)0);

    if (plain == (locale_t)0) {
        slru_error_append(error, ": errno %d", system_errno);
        return;
    }
    slru_error_append(error, ": %s", strerror_l(system_errno, plain));
    freelocale(plain);
}

void slru_error_set(slru_error *error, slru_code code, int system_errno, const char *format, ...)
{
    va_list arguments;

    if (error == NULL)
        return;
    *error = (slru_error){.code = code, .system_errno = system_errno};
    va_start(arguments, format);
    append(error, format, arguments);
    va_end(arguments);
    if (system_errno != 0)
        append_errno(error, system_errno);
}

void slru_error_locate(slru_error *error, const char *file, uint64_t offset)
{
    if (error == NULL)
        return;
    (void)snprintf(error->file, sizeof error->file, "%s", file);
    error->offset = offset;
}
