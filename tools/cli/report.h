/* What a tool says and how it ends: exit statuses, messages, colour, progress and lost output. */
#ifndef TOOLS_CLI_REPORT_H
#define TOOLS_CLI_REPORT_H

#include <stdbool.h>
#include <stdio.h>

#include "cli/text.h"

/* In order of gravity. */
typedef enum tool_status {
    TOOL_OK = 0,
    TOOL_FINDINGS = 1, /* damage, differences, an xid without a status */
    TOOL_FAILED = 2    /* bad usage, unreadable input, or output that was not written */
} tool_status;

typedef enum colour {
    COLOUR_OFF,
    COLOUR_BOLD,
    COLOUR_DIM,
    COLOUR_RED,
    COLOUR_GREEN,
    COLOUR_YELLOW,
    COLOUR_BLUE
} colour;

/* Names the program in messages, and lets a closed pipe end it quietly. Call it first. */
void report_start(const char *program);

/* Flushes standard output. Returns `status`, or TOOL_FAILED with a message if output was lost. */
tool_status report_finish(tool_status status);

/* Whether standard output has failed, so that long work can stop early. */
bool output_failed(void);

/* Each writes one line to standard error, made safe for a terminal. A failure returns false. */
void report_note(const char *format, ...) TOOL_PRINTF(1);
void report_warning(const char *format, ...) TOOL_PRINTF(1);
bool report_failure(const char *format, ...) TOOL_PRINTF(1);

/* The escape sequence for standard output; "" unless that is a terminal and colour is wanted. */
const char *paint(colour wanted);

/* Whether `stream` is a terminal that understands escape sequences. */
bool is_terminal(FILE *stream);

/* The width of the terminal on `stream`, else $COLUMNS, else 80. */
unsigned terminal_columns(FILE *stream);

/* Passes on the result of an allocation, or ends the program with TOOL_FAILED if it is NULL. */
void *allocated(void *memory) __attribute__((returns_nonnull));

/* ---- One progress bar, on standard error --------------------------------------------------- */

/* It shows only on a terminal, and only once work proves long. `label` must last until
 * progress_end. */
void progress_begin(const char *label, uint64_t total);

/* Cheap enough to call for every page. Does nothing outside begin and end. */
void progress_update(uint64_t done);

/* Erases the bar for now. Call it before printing to standard output; messages do so themselves. */
void progress_hide(void);

void progress_end(void);

#endif
