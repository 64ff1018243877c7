/* Lines of text as people save them: UTF-8 or marked UTF-16, ending in LF, CRLF or CR. */
#ifndef TOOLS_CLI_LINES_H
#define TOOLS_CLI_LINES_H

#include <stdbool.h>
#include <stdio.h>

#define LINE_BYTES_MAX 1024
#define LINE_BLOCK_BYTES 4096

/* Begin with `(line_reader){.stream = stdin}`. */
typedef struct line_reader {
    FILE *stream;
    int error;         /* an errno, once the stream cannot be read or converted */
    bool after_return; /* the last line ended in CR, so an LF may still belong to it */
    size_t number;
    size_t length; /* beyond LINE_BYTES_MAX if the line is too long; its rest then comes next */
    char text[LINE_BYTES_MAX + 2];

    /* UTF-16, which Windows PowerShell redirects into a file, is converted a block at a time. */
    const char *encoding; /* as iconv calls it, or NULL */
    size_t raw_bytes;
    size_t converted_bytes;
    size_t taken_bytes;
    char raw[LINE_BLOCK_BYTES];
    char converted[2 * LINE_BLOCK_BYTES];
} line_reader;

/* Reads a line as UTF-8, without its end. Returns false when there is none, or on an error. */
bool lines_next(line_reader *lines);

#endif
