/* Reading a list of xids, and deciding which lines before it are its header. */
#include "cli/xid.h"

#include <ctype.h>
#include <regex.h>
#include <string.h>

#include "cli/array.h"
#include "cli/lines.h"

/* ---- What psql, spreadsheets and people put around a column -------------------------------- */

/* It is told by its shape, since psql translates its words. Bytes beyond ASCII count as letters. */
#define LETTER "[^[:cntrl:][:digit:][:punct:] ]"

typedef enum shape {
    SHAPE_FOOTER,
    SHAPE_BRACKETED_NUMBER,
    SHAPE_FILLER,
    SHAPE_MISSING_VALUE,
    SHAPE_XID_NAME,
    SHAPE_COUNT
} shape;

/* Extended regular expressions, in which case does not count. */
static const char *const patterns[SHAPE_COUNT] = {
    /* (2 rows), (2 Zeilen), (2개 행) and （2 行）, but not a spreadsheet's (123) or a ctid. */
    [SHAPE_FOOTER] = "^(\\(|\uFF08)[0-9]+ ?" LETTER "[^0-9]*$",
    [SHAPE_BRACKETED_NUMBER] = "^[^0-9]*[0-9]+\uFF09",

    /* A prompt; Time: 0.512 ms or Temps : 0,512 ms; a spreadsheet's separator; Markdown's fence. */
    [SHAPE_FILLER] =
        "^([^= -]+[=-][*!]*[#>]([^#>]|$)|[^0-9]+: [0-9]+[.,][0-9]* " LETTER "|sep=|```)",
    [SHAPE_MISSING_VALUE] =
        "^(NaN|NULL|\\(null\\)|\\[NULL]|<NA>|None|nil|NA|#?N/A|\\\\N|inf|Infinity|undefined)$",
    [SHAPE_XID_NAME] = "xid|xmin|xmax|xact|transaction|\\?column\\?",
};

/* Part of a line, which goes on to a zero byte. */
typedef struct slice {
    const char *text;
    size_t length;
} slice;

typedef enum decoration {
    DECORATION_NONE,
    DECORATION_FILLER, /* a blank line, a comment, psql's prompt or its timing */
    DECORATION_RULE,
    DECORATION_RECORD, /* "-[ RECORD 1 ]", after which psql prints a name and a value */
    DECORATION_FOOTER  /* "(2 rows)" */
} decoration;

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

/* Removes padding, quotes and a table's borders from both ends. */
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

/* The length of the line, in ASCII or in Unicode's box characters, with which the text begins. */
static size_t rule_length(slice part)
{
    size_t length = 0;

    while (length < part.length) {
        const char *rest = part.text + length;

        if (length + 3 <= part.length &&
            (begins_with(rest, "\xE2\x94") || begins_with(rest, "\xE2\x95")))
            length += 3;
        else if (strchr("-+=| ", *rest) != NULL)
            length++;
        else
            break;
    }
    return length;
}

static bool matches(const char *text, shape wanted)
{
    static regex_t compiled[SHAPE_COUNT];
    static bool is_compiled[SHAPE_COUNT];
    regex_t *pattern = &compiled[wanted];

    if (!is_compiled[wanted])
        allocated(regcomp(pattern, patterns[wanted], REG_EXTENDED | REG_ICASE | REG_NOSUB) == 0
                      ? pattern
                      : NULL);
    is_compiled[wanted] = true;
    return regexec(pattern, text, 0, NULL, 0) == 0;
}

/* What an unwrapped line is. */
static decoration decoration_of(slice part)
{
    const char *text = part.text;
    const size_t ruled = rule_length(part);

    if (part.length == 0)
        return DECORATION_FILLER;
    if (ruled == part.length && part.length > 1)
        return DECORATION_RULE;
    if (begins_with(text + ruled, "[ RECORD ") || begins_with(text + ruled, "* Record "))
        return DECORATION_RECORD;
    if (matches(text, SHAPE_FOOTER) && !matches(text, SHAPE_BRACKETED_NUMBER))
        return DECORATION_FOOTER;
    if (text[0] == '#') /* not #123, nor a spreadsheet's #N/A */
        return part.length == 1 || text[1] == ' ' ? DECORATION_FILLER : DECORATION_NONE;
    return matches(text, SHAPE_FILLER) ? DECORATION_FILLER : DECORATION_NONE;
}

/* Whether a line begins with the side or the corner of a box. */
static bool is_boxed(const char *line)
{
    const char *edge = line + strspn(line, " ");
    const bool is_level =
        *edge == '-' || *edge == '=' || begins_with(edge, "\u2500") || begins_with(edge, "\u2550");

    return !is_level && rule_length((slice){edge, strlen(edge)}) > 0;
}

/* The value of a line that follows DECORATION_RECORD. */
static slice record_value(slice part)
{
    size_t start = part.length;

    while (start > 0 && part.text[start - 1] != ' ')
        start--;
    return (slice){part.text + start, part.length - start};
}

/* Whether it could be a title or a column's name, and not a mistyped number or a missing one. */
static bool could_be_header(slice part)
{
    size_t digits = 0;
    size_t hex_digits = 0;

    for (size_t i = 0; i < part.length; i++) {
        digits += isdigit((unsigned char)part.text[i]) != 0;
        hex_digits += isxdigit((unsigned char)part.text[i]) != 0;
    }
    return !isdigit((unsigned char)part.text[0]) && part.text[0] != '-' && digits <= 1 &&
           hex_digits < part.length &&
           !matches(text_format("%.*s", (int)part.length, part.text).text, SHAPE_MISSING_VALUE);
}

/* Whether it is beyond doubt the name of a column of xids, such as "xmin" or "transaction id". */
static bool names_xids(slice part)
{
    return matches(part.text, SHAPE_XID_NAME) && could_be_header(part);
}

/* ---- The list ------------------------------------------------------------------------------ */

/*
 * Text before the first xid is held until what follows shows what it is. With a rule under it, it
 * is a header whatever it says. Without one, "NaN" between "xid" and "900" must not be dropped as a
 * second line of header: only a first line, or one that plainly names xids, is taken for one.
 */
typedef struct preamble {
    size_t lines;
    size_t last_line;
    bool last_is_boxed;
    size_t doubted_line; /* the first that cannot be accepted so far, or 0 */
    bool doubt_is_final; /* not even a later line that names xids would excuse it */
    long_text complaint; /* about that line */
} preamble;

typedef struct table {
    preamble held;
    bool in_body;   /* the header is over */
    bool expanded;  /* psql prints each row as a record, */
    bool in_record; /* and the value of this one is still to come */
} table;

static bool append(xid_list *list, typed_xid xid)
{
    if (list->count == XID_LIST_MAX)
        return report_failure("more than %u xids: split the list, or use 'list'", XID_LIST_MAX);
    ARRAY_APPEND(list->xids, list->count, xid);
    return true;
}

static void hold(preamble *held, size_t line, slice part, const char *problem)
{
    const bool plausible = could_be_header(part);

    if (names_xids(part) && !held->doubt_is_final) {
        held->doubted_line = 0;
    } else if (!held->doubt_is_final &&
               (!plausible || (held->lines > 0 && held->doubted_line == 0))) {
        held->doubted_line = line;
        held->doubt_is_final = !plausible;
        snprintf(held->complaint.text, sizeof held->complaint.text, "'%.*s' %s",
                 part.length < 80 ? (int)part.length : 80, part.text, problem);
    }
    held->lines++;
    held->last_line = line;
}

/* Decides about text that has no rule under it. */
static bool settle(preamble *held)
{
    if (held->doubted_line != 0)
        return report_failure("line %zu: %s", held->doubted_line, held->complaint.text);
    if (held->lines > 0)
        report_note("the text up to line %zu is taken for a header", held->last_line);
    held->lines = 0;
    return true;
}

static bool take_decoration(table *seen, decoration kind, slice part)
{
    if ((kind == DECORATION_RULE && seen->held.lines > 0) || kind == DECORATION_RECORD) {
        /* Under a title, the first rule of a box is its top, and the header is still to come. */
        seen->in_body =
            kind == DECORATION_RECORD || seen->held.last_is_boxed || !is_boxed(part.text);
        seen->held = (preamble){0};
    }
    if (kind == DECORATION_RECORD)
        seen->expanded = seen->in_record = true;
    if (kind != DECORATION_FOOTER)
        return true;
    seen->in_body = seen->expanded = false; /* the result of another query may follow */
    return settle(&seen->held);
}

static bool take_line(xid_list *list, table *seen, const line_reader *lines)
{
    slice part = unwrap((slice){lines->text, lines->length});
    typed_xid xid;

    if (seen->in_record)
        part = record_value(part);

    const char *problem = xid_parse(part.text, part.length, &xid);
    if (problem == NULL) {
        seen->in_body = true;
        seen->in_record = false;
        return (seen->held.lines == 0 || settle(&seen->held)) && append(list, xid);
    }

    const decoration kind = decoration_of(part);
    if (kind != DECORATION_NONE)
        return take_decoration(seen, kind, part);
    if (seen->expanded && !seen->in_record)
        problem = "is a second column: select only the xids";
    if (seen->in_body)
        return report_failure("line %zu: '%.*s' %s", lines->number,
                              part.length < 80 ? (int)part.length : 80, part.text, problem);
    hold(&seen->held, lines->number, part, problem);
    seen->held.last_is_boxed = is_boxed(lines->text);
    return true;
}

bool xid_list_read(xid_list *list, FILE *stream)
{
    const size_t count_before = list->count;
    line_reader lines = {.stream = stream};
    table seen = {0};

    while (lines_next(&lines)) {
        if (lines.length > LINE_BYTES_MAX)
            return report_failure("line %zu is longer than %d bytes: give one xid a line",
                                  lines.number, LINE_BYTES_MAX);
        if (!take_line(list, &seen, &lines))
            return false;
    }
    if (lines.error != 0)
        return report_failure("cannot read standard input: %s", strerror(lines.error));
    if (seen.held.doubted_line != 0)
        return settle(&seen.held);
    if (seen.held.lines > 0)
        return report_failure("line %zu is not an xid, and none follows it", seen.held.last_line);
    if (list->count == count_before)
        report_note("standard input has no xids");
    return true;
}

bool xid_list_gather(xid_list *list, const char *label, char *const *words, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        typed_xid xid;

        if (strcmp(words[i], "-") == 0 ? !xid_list_read(list, stdin)
                                       : !xid_argument(label, words[i], &xid) || !append(list, xid))
            return false;
    }
    return true;
}
