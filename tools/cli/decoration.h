/* What psql, spreadsheets and people put around a column of numbers, in any language. */
#ifndef TOOLS_CLI_DECORATION_H
#define TOOLS_CLI_DECORATION_H

#include <stdbool.h>
#include <stddef.h>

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

/* Removes padding, quotes and a table's borders from both ends. */
slice decoration_unwrap(slice part);

/* What an unwrapped line is. */
decoration decoration_of(slice part);

/* Whether a line begins with the side or the corner of a box. */
bool decoration_is_boxed(const char *line);

/* The value of a line that follows DECORATION_RECORD. */
slice decoration_record_value(slice part);

/* Whether it could be a title or a column's name, and not a mistyped number or a missing one. */
bool decoration_could_be_header(slice part);

/* Whether it is beyond doubt the name of a column of xids, such as "xmin" or "transaction id". */
bool decoration_names_xids(slice part);

#endif
