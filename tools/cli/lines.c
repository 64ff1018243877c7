/* Reading lines without holding more than one. */
#include "cli/lines.h"

#include <string.h>

static inline int next_unit(const line_reader *lines)
{
    const int first = getc_unlocked(lines->stream);

    if (lines->encoding == ENCODING_BYTES || first == EOF)
        return first;

    const int second = getc_unlocked(lines->stream);
    if (second == EOF)
        return '?';
    return lines->encoding == ENCODING_UTF16_LITTLE ? second * 256 + first : first * 256 + second;
}

static inline void append(line_reader *lines, int unit)
{
    char *end = lines->text + lines->length;

    if (lines->encoding == ENCODING_BYTES || unit < 0x80) {
        *end++ = (char)(unit != '\0' ? unit : '?');
    } else {
        if (unit >= 0x800)
            *end++ = (char)(0xE0 | unit >> 12);
        *end++ = (char)((unit >= 0x800 ? 0x80 : 0xC0) | (unit >> 6 & 0x3F));
        *end++ = (char)(0x80 | (unit & 0x3F));
    }
    lines->length = (size_t)(end - lines->text);
}

static void follow_byte_order_mark(line_reader *lines)
{
    if (memcmp(lines->text, "\xFF\xFE", 2) == 0)
        lines->encoding = ENCODING_UTF16_LITTLE;
    else if (memcmp(lines->text, "\xFE\xFF", 2) == 0)
        lines->encoding = ENCODING_UTF16_BIG;
    else
        return;
    lines->length = 0;
}

bool lines_next(line_reader *lines)
{
    int unit = next_unit(lines);

    if (unit == '\n' && lines->after_return)
        unit = next_unit(lines);
    if (unit == EOF)
        return false;
    lines->number++;
    lines->length = 0;
    while (unit != EOF && unit != '\n' && unit != '\r' && lines->length <= LINE_BYTES_MAX) {
        append(lines, unit);
        if (lines->number == 1 && lines->length == 2)
            follow_byte_order_mark(lines);
        unit = next_unit(lines);
    }
    lines->text[lines->length] = '\0';
    lines->after_return = unit == '\r';
    return true;
}
