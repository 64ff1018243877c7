/* Lines of text as people save them: UTF-8 or marked UTF-16, ending in LF, CRLF or CR. */
#ifndef TOOLS_CLI_LINES_H
#define TOOLS_CLI_LINES_H

#include <stdbool.h>
#include <stdio.h>

#define LINE_BYTES_MAX 1024

typedef enum line_encoding {
    ENCODING_BYTES,
    ENCODING_UTF16_LITTLE, /* what Windows PowerShell redirects into a file */
    ENCODING_UTF16_BIG
} line_encoding;

/* Begin with `(line_reader){.stream = stdin}`. */
typedef struct line_reader {
    FILE *stream;
    line_encoding encoding;
    bool after_return; /* the last line ended in CR, so an LF may still belong to it */
    size_t number;
    size_t length; /* beyond LINE_BYTES_MAX if the line is too long */
    char text[LINE_BYTES_MAX + 4];
} line_reader;

/* Reads a line as UTF-8, without its end. Returns false when there is none, or on an error. */
bool lines_next(line_reader *lines);

#endif
