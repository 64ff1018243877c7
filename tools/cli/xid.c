/* Parsing one xid or number. */
#include "cli/xid.h"

#include <inttypes.h>
#include <string.h>

#include "cli/report.h"

static const char not_an_xid[] = "is not an xid: write decimal digits, 0x and hex, or epoch:xid";

static unsigned digit_value(char digit)
{
    const int lower = digit | 0x20;

    if (digit >= '0' && digit <= '9')
        return (unsigned)(digit - '0');
    return lower >= 'a' && lower <= 'f' ? (unsigned)(lower - 'a') + 10 : 16;
}

static const char *parse_number(const char *text, size_t length, uint64_t *number)
{
    const bool hex = length > 2 && text[0] == '0' && (text[1] == 'x' || text[1] == 'X');
    const unsigned base = hex ? 16 : 10;

    *number = 0;
    for (size_t i = hex ? 2 : 0; i < length; i++) {
        const unsigned digit = digit_value(text[i]);

        if (digit >= base)
            return not_an_xid;
        if (__builtin_mul_overflow(*number, base, number) ||
            __builtin_add_overflow(*number, digit, number))
            return "does not fit in 64 bits";
    }
    return length == 0 ? not_an_xid : NULL;
}

/* Says what a spreadsheet or a second column has probably done to a number. */
static const char *diagnose(const char *text, size_t length)
{
    if (length > 1 && text[0] == '-' && digit_value(text[1]) < 10)
        return "is negative";
    if (length == 0 || digit_value(text[0]) >= 10)
        return not_an_xid;
    for (size_t i = 1; i + 1 < length; i++) {
        if ((text[i] == 'e' || text[i] == 'E') && text[i + 1] == '+')
            return "has an exponent, so it may be rounded: save the xids as text";
    }
    for (size_t i = 1; i < length; i++) {
        if (text[i] != '\0' && strchr(",.;|' \t", text[i]) != NULL)
            return "is ambiguous: give one xid at a time, without separators or other columns";
    }
    return not_an_xid;
}

const char *xid_parse(const char *text, size_t length, typed_xid *xid)
{
    const char *colon = memchr(text, ':', length);
    const size_t skipped = colon != NULL ? (size_t)(colon - text) + 1 : 0;
    const char *problem = parse_number(text + skipped, length - skipped, &xid->value);
    uint64_t epoch = 0;

    if (problem == NULL && colon != NULL)
        problem = parse_number(text, skipped - 1, &epoch);
    if (problem != NULL)
        return problem == not_an_xid ? diagnose(text, length) : problem;
    if (colon != NULL && (epoch >= XID_LAP || xid->value >= XID_LAP))
        return "overflows: each half of epoch:xid has 32 bits";
    xid->value += epoch * XID_LAP;
    xid->has_epoch = colon != NULL || xid->value >= XID_LAP;
    return NULL;
}

bool xid_argument(const char *label, const char *text, typed_xid *xid)
{
    const char *problem = xid_parse(text, strlen(text), xid);

    return problem == NULL || report_failure("%s: '%.80s' %s", label, text, problem);
}

bool number_argument(const char *label, const char *text, uint64_t lowest, uint64_t highest,
                     uint64_t *number)
{
    if (parse_number(text, strlen(text), number) == NULL && *number >= lowest && *number <= highest)
        return true;
    return report_failure("%s: '%.80s' is not a number from %" PRIu64 " to %" PRIu64, label, text,
                          lowest, highest);
}
