/* Reading lines without holding more than one. */
#include "cli/lines.h"

#include <errno.h>
#include <iconv.h>
#include <stdint.h>
#include <string.h>

/*
 * Converts the next block. A broken character becomes '?', and one that is cut off waits in `raw`.
 */
static void convert_block(line_reader *lines, iconv_t converter)
{
    char *from = lines->raw;
    char *to = lines->converted;
    size_t room = sizeof lines->converted;
    size_t left = lines->raw_bytes;

    left += fread(from + left, 1, sizeof lines->raw - left, lines->stream);
    while (iconv(converter, &from, &left, &to, &room) == (size_t)-1 &&
           (errno == EILSEQ || feof(lines->stream))) {
        const size_t skipped = left < 2 ? left : 2;

        *to++ = '?';
        room--;
        from += skipped;
        left -= skipped;
    }
    memmove(lines->raw, from, left);
    lines->raw_bytes = left;
    lines->converted_bytes = (size_t)(to - lines->converted);
    lines->taken_bytes = 0;
}

static int next_converted_byte(line_reader *lines)
{
    if (lines->taken_bytes == lines->converted_bytes) {
        iconv_t converter = iconv_open("UTF-8", lines->encoding);

        if ((intptr_t)converter == -1) {
            lines->error = errno;
            return EOF;
        }
        convert_block(lines, converter);
        iconv_close(converter);
    }
    return lines->converted_bytes > 0 ? (unsigned char)lines->converted[lines->taken_bytes++] : EOF;
}

static inline int next_byte(line_reader *lines)
{
    const int byte =
        lines->encoding == NULL ? getc_unlocked(lines->stream) : next_converted_byte(lines);

    if (byte == EOF && ferror(lines->stream))
        lines->error = errno;
    return byte;
}

static void follow_byte_order_mark(line_reader *lines)
{
    if (memcmp(lines->text, "\xFF\xFE", 2) == 0)
        lines->encoding = "UTF-16LE";
    else if (memcmp(lines->text, "\xFE\xFF", 2) == 0)
        lines->encoding = "UTF-16BE";
    else
        return;
    lines->length = 0;
}

bool lines_next(line_reader *lines)
{
    int byte = next_byte(lines);

    if (byte == '\n' && lines->after_return)
        byte = next_byte(lines);
    if (byte == EOF)
        return false;
    lines->number++;
    lines->length = 0;
    while (byte != EOF && byte != '\n' && byte != '\r') {
        lines->text[lines->length++] = (char)(byte != '\0' ? byte : '?');
        if (lines->length > LINE_BYTES_MAX)
            break;
        if (lines->number == 1 && lines->length == 2)
            follow_byte_order_mark(lines);
        byte = next_byte(lines);
    }
    lines->text[lines->length] = '\0';
    lines->after_return = byte == '\r';
    return lines->error == 0;
}
