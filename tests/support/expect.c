/* Assertions that do nothing while they pass. */
#include "support/expect.h"

#include <check.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void expect_failed(expect_site site, const char *format, ...)
{
    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    /* TAP would take what follows either of these for a directive or for another result. */
    for (char *at = strpbrk(message, "#\n"); at; at = strpbrk(at, "#\n"))
        *at = ' ';
    ck_abort_msg("%s:%d: %s: %s", site.file, site.line, site.expression, message);
    abort();
}

void expect_range(expect_site site, uint64_t actual, uint64_t bound, expect_relation relation)
{
    static const char *const words[] = {"exactly", "at least", "at most"};
    if ((actual < bound && relation != EXPECT_AT_MOST) ||
        (actual > bound && relation != EXPECT_AT_LEAST))
        expect_failed(site, "is %" PRId64 ", wanted %s %" PRId64, (int64_t)actual, words[relation],
                      (int64_t)bound);
}

void expect_substring(expect_site site, const char *text, const char *part)
{
    if (!strstr(text, part))
        expect_failed(site, "\"%s\" lacks \"%s\"", text, part);
}

int expect_no_errno(expect_site site, int64_t result)
{
    if (result < 0)
        expect_failed(site, "%s", strerror(errno));
    return (int)result;
}

void expect_code(expect_site site, int result, int wanted, const slru_error *error)
{
    if (result != wanted)
        expect_failed(site, "returned %d, wanted %d. %s", result, wanted,
                      result < 0 && error ? error->message : "");
}
