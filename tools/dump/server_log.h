/*
 * PostgreSQL's log as text with any prefix, as CSV or as JSON; or what someone has pasted from psql
 * or a program's output. Each line shows its own form, so forms may be mixed.
 */
#ifndef TOOLS_DUMP_SERVER_LOG_H
#define TOOLS_DUMP_SERVER_LOG_H

#include <stdint.h>
#include <stdio.h>

/* Of a longer line or CSV record only this much is read. A statement comes after its message. */
#define SERVER_LOG_RECORD_BYTES_MAX ((size_t)1 << 20)

typedef enum log_role {
    ROLE_ERROR, /* or anything whose label is missing or not English */
    ROLE_NOTE,  /* a LOG, WARNING or the like */
    ROLE_DETAIL
} log_role;

/* Statements, contexts and debugging output are left out, since they may say anything. */
typedef struct log_entry {
    log_role role;
    const char *text; /* without its prefix and label */
    uint64_t line;
} log_entry;

/* Visits the entries in order, and returns 0 or an errno. */
int server_log_read(FILE *stream, void (*visit)(void *state, const log_entry *entry), void *state);

#endif
