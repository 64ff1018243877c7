/* Escaping outside text, and spelling numbers. */
#include "cli/text.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

static bool is_harmless(uint32_t code)
{
    const bool control = code < 0x20 || (code >= 0x7F && code < 0xA0);
    const bool reorders = (code >= 0x2028 && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
    const bool no_character =
        (code >= 0xD800 && code <= 0xDFFF) || code == 0xFFFE || code == 0xFFFF || code > 0x10FFFF;

    return !control && !reorders && !no_character;
}

/* The length of the character at `bytes`, or 0 if it is malformed or must be escaped. */
static size_t harmless_length(const unsigned char *bytes)
{
    static const uint32_t lowest[] = {0, 0, 0x80, 0x800, 0x10000};
    size_t length = 0;

    if (bytes[0] < 0x80)
        return is_harmless(bytes[0]) ? 1 : 0;
    while (length < 5 && (bytes[0] & (0x80U >> length)) != 0)
        length++;
    if (length < 2 || length > 4)
        return 0;

    uint32_t code = bytes[0] & (0x7FU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xC0) != 0x80)
            return 0;
        code = code << 6 | (bytes[i] & 0x3FU);
    }
    return code >= lowest[length] && is_harmless(code) ? length : 0;
}

long_text text_safe(const char *outside)
{
    const unsigned char *next = (const unsigned char *)outside;
    long_text safe;
    size_t used = 0;

    while (*next != '\0' && used + sizeof "\\xNN" <= sizeof safe.text) {
        const size_t length = harmless_length(next);

        if (length == 0) {
            used += (size_t)snprintf(safe.text + used, sizeof "\\xNN", "\\x%02X", *next++);
        } else {
            memcpy(safe.text + used, next, length);
            used += length;
            next += length;
        }
    }
    safe.text[used] = '\0';
    return safe;
}

short_text text_format(const char *format, ...)
{
    short_text result;
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(result.text, sizeof result.text, format, arguments);
    va_end(arguments);
    return result;
}

short_text text_count(uint64_t count)
{
    const short_text digits = text_format("%" PRIu64, count);
    const size_t length = strlen(digits.text);
    short_text result = {{0}};
    size_t used = 0;

    for (size_t i = 0; i < length; i++) {
        if (i > 0 && (length - i) % 3 == 0)
            result.text[used++] = ',';
        result.text[used++] = digits.text[i];
    }
    return result;
}

short_text text_amount(uint64_t count, const char *noun)
{
    return text_format("%s %s%s", text_count(count).text, noun, count == 1 ? "" : "s");
}

short_text text_bytes(uint64_t bytes)
{
    static const char *const units[] = {"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    double amount = (double)bytes / 1024;
    size_t unit = 0;

    if (bytes < 1024)
        return text_amount(bytes, "byte");
    for (; amount >= 1024; unit++)
        amount /= 1024;
    return text_format("%.*f %s", amount == (double)(unsigned)amount ? 0 : 1, amount, units[unit]);
}

short_text text_uuid(const uint8_t uuid[TEXT_UUID_BYTES])
{
    short_text result;
    size_t used = 0;

    for (size_t i = 0; i < TEXT_UUID_BYTES; i++) {
        const bool dash = i == 4 || i == 6 || i == 8 || i == 10;

        used +=
            (size_t)snprintf(result.text + used, sizeof "-FF", dash ? "-%02x" : "%02x", uuid[i]);
    }
    return result;
}
