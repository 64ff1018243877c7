/* Reading a list of xids, and deciding which lines before it are its header. */
#include "cli/xid_list.h"

#include <stdlib.h>
#include <string.h>

#include "cli/decoration.h"
#include "cli/lines.h"
#include "cli/report.h"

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
    if (list->count == list->capacity) {
        list->capacity = list->capacity * 2 + 64;
        list->xids = allocated(realloc(list->xids, list->capacity * sizeof *list->xids));
    }
    list->xids[list->count++] = xid;
    return true;
}

static void hold(preamble *held, size_t line, slice part, const char *problem)
{
    const bool plausible = decoration_could_be_header(part);

    if (decoration_names_xids(part) && !held->doubt_is_final) {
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
        seen->in_body = kind == DECORATION_RECORD || seen->held.last_is_boxed ||
                        !decoration_is_boxed(part.text);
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
    slice part = decoration_unwrap((slice){lines->text, lines->length});
    typed_xid xid;

    if (seen->in_record)
        part = decoration_record_value(part);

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
    seen->held.last_is_boxed = decoration_is_boxed(lines->text);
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
