/* Reading a list of xids, and seeing through what surrounds them. */
#include "cli/xid_list.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "cli/report.h"

#define LINE_BYTES_MAX 1024

typedef enum encoding {
    ENCODING_BYTES,
    ENCODING_UTF16_LITTLE, /* what Windows PowerShell redirects into a file */
    ENCODING_UTF16_BIG
} encoding;

typedef struct line_reader {
    encoding encoding;
    bool after_return; /* the last line ended in CR, so an LF may still belong to it */
    size_t number;
    size_t length; /* beyond LINE_BYTES_MAX if the line is too long */
    char text[LINE_BYTES_MAX + 2];
} line_reader;

typedef struct slice {
    const char *text;
    size_t length;
} slice;

static inline int next_character(const line_reader *lines)
{
    const int first = getc_unlocked(stdin);

    if (lines->encoding == ENCODING_BYTES || first == EOF)
        return first;

    const int second = getc_unlocked(stdin);
    const int unit =
        lines->encoding == ENCODING_UTF16_LITTLE ? second * 256 + first : first * 256 + second;
    return second != EOF && unit < 0x80 ? unit : '?';
}

static void detect_utf16(line_reader *lines)
{
    if (memcmp(lines->text, "\xFF\xFE", 2) == 0)
        lines->encoding = ENCODING_UTF16_LITTLE;
    else if (memcmp(lines->text, "\xFE\xFF", 2) == 0)
        lines->encoding = ENCODING_UTF16_BIG;
    else
        return;
    lines->length = 0;
}

static bool next_line(line_reader *lines)
{
    int character = next_character(lines);

    if (character == '\n' && lines->after_return)
        character = next_character(lines);
    if (character == EOF)
        return false;
    lines->number++;
    lines->length = 0;
    while (character != EOF && character != '\n' && character != '\r' &&
           lines->length <= LINE_BYTES_MAX) {
        lines->text[lines->length++] = (char)(character != '\0' ? character : '?');
        if (lines->number == 1 && lines->length == 2)
            detect_utf16(lines);
        character = next_character(lines);
    }
    lines->text[lines->length] = '\0';
    lines->after_return = character == '\r';
    return true;
}

/* The length of the padding, quote or table border with which the text begins, or ends. */
static size_t wrapping_length(slice part, bool at_end)
{
    static const char *const wide[] = {"\uFEFF", "\u00A0", "\u200B", "\u2502", "\u2551",
                                       "\u2018", "\u2019", "\u201C", "\u201D"};
    const unsigned char edge = (unsigned char)part.text[at_end ? part.length - 1 : 0];

    if (edge < 0x80)
        return !isdigit(edge) && strchr(at_end ? " \t\"'|,;\x1A" : " \t\"'|", edge) != NULL;
    for (size_t i = 0; i < sizeof wide / sizeof wide[0]; i++) {
        const size_t length = strlen(wide[i]);

        if (length <= part.length &&
            memcmp(part.text + (at_end ? part.length - length : 0), wide[i], length) == 0)
            return length;
    }
    return 0;
}

static slice unwrap(slice part)
{
    size_t length;

    while (part.length > 0 && (length = wrapping_length(part, true)) > 0)
        part.length -= length;
    while (part.length > 0 && (length = wrapping_length(part, false)) > 0)
        part = (slice){part.text + length, part.length - length};

    /* A spreadsheet's 123.0 or 123.00. With three zeroes it could be thousands, and is refused. */
    for (length = 2; length <= 3 && length < part.length; length++) {
        if (memcmp(part.text + part.length - length, ".00", length) == 0)
            return (slice){part.text, part.length - length};
    }
    return part;
}

/* A line drawn with ASCII or with Unicode's box characters, U+2500 to U+257F. */
static bool is_rule(slice part)
{
    for (size_t i = 0; i < part.length; i++) {
        if (strncmp(part.text + i, "\xE2\x94", 2) == 0 ||
            strncmp(part.text + i, "\xE2\x95", 2) == 0)
            i += 2;
        else if (strchr("-+=| ", part.text[i]) == NULL)
            return false;
    }
    return part.length != 1;
}

static bool is_prompt(slice part)
{
    const size_t name = strcspn(part.text, "=- ");
    const char *rest = part.text + name;

    return name > 0 && (*rest == '=' || *rest == '-') &&
           strspn(rest + 1 + strspn(rest + 1, "*!"), "#>") == 1;
}

static bool is_decoration(slice part)
{
    static const char *const openings[] = {"Time: ", "sep=", "```"}; /* psql, Excel, Markdown */
    const char *text = part.text;

    for (size_t i = 0; i < sizeof openings / sizeof openings[0]; i++) {
        if (strncmp(text, openings[i], strlen(openings[i])) == 0)
            return true;
    }
    if (is_rule(part) || is_prompt(part))
        return true;
    if (text[0] == '#')
        return part.length == 1 || text[1] == ' '; /* not #123, nor a spreadsheet's #N/A */
    return text[0] == '(' && strncmp(text + 1 + strspn(text + 1, "0123456789"), " row", 4) == 0;
}

/* A column's name, such as xid8 or ?column?, and not a mistyped or unmarked hex number. */
static bool is_header(slice part)
{
    size_t digits = 0;
    size_t hex_digits = 0;

    for (size_t i = 0; i < part.length; i++) {
        digits += isdigit((unsigned char)part.text[i]) != 0;
        hex_digits += isxdigit((unsigned char)part.text[i]) != 0;
    }
    return !isdigit((unsigned char)part.text[0]) && part.text[0] != '-' && digits <= 1 &&
           hex_digits < part.length;
}

static bool append(xid_list *list, typed_xid xid)
{
    if (list->count == XID_LIST_MAX)
        return report_failure("more than %u xids: split the list, or use 'list'", XID_LIST_MAX);
    if (list->count == list->capacity) {
        list->capacity = list->capacity * 2 + 64;
        list->xids = allocated(realloc(list->xids, list->capacity * sizeof *list->xids));
    }
    list->xids[list->count++] = xid;
    return true;
}

static bool read_standard_input(xid_list *list)
{
    const size_t count_before = list->count;
    line_reader lines = {0};
    size_t header_line = 0;
    bool ruled = false; /* the header has a line under it, which leaves no doubt that it is one */

    while (next_line(&lines)) {
        if (lines.length > LINE_BYTES_MAX)
            return report_failure("line %zu is longer than %d bytes: give one xid a line",
                                  lines.number, LINE_BYTES_MAX);

        const slice part = unwrap((slice){lines.text, lines.length});
        typed_xid xid;
        const char *problem = xid_parse(part.text, part.length, &xid);

        if (problem == NULL) {
            if (!append(list, xid))
                return false;
        } else if (is_decoration(part)) {
            ruled = ruled || (part.length > 0 && is_rule(part) && list->count == count_before);
        } else if (list->count == count_before && is_header(part)) {
            header_line = lines.number;
            ruled = false;
        } else {
            return report_failure("line %zu: '%.*s' %s", lines.number,
                                  part.length < 80 ? (int)part.length : 80, part.text, problem);
        }
    }
    if (ferror(stdin))
        return report_failure("cannot read standard input: %s", strerror(errno));
    if (header_line != 0 && list->count == count_before && !ruled)
        return report_failure("line %zu is not an xid, and none follows it", header_line);
    if (header_line != 0 && !ruled)
        report_note("the text up to line %zu is taken for a header", header_line);
    if (list->count == count_before)
        report_note("standard input has no xids");
    return true;
}

bool xid_list_gather(xid_list *list, const char *label, char *const *words, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        typed_xid xid;

        if (strcmp(words[i], "-") == 0 ? !read_standard_input(list)
                                       : !xid_argument(label, words[i], &xid) || !append(list, xid))
            return false;
    }
    return true;
}
