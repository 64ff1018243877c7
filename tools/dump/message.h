/*
 * The messages in a server's log that concern its status logs. One that names a file or a directory
 * is found in any language, and one that only names an id in English.
 */
#ifndef TOOLS_DUMP_MESSAGE_H
#define TOOLS_DUMP_MESSAGE_H

#include <stdio.h>

#include "source/kind.h"

/* What a message says is wrong. That decides whether files that can be read refute it. */
typedef enum complaint {
    COMPLAINT_OTHER, /* not understood, or not about the logs alone: they cannot refute it */
    COMPLAINT_UNREADABLE,
    COMPLAINT_READ_AS_ZEROES, /* recovery went on without the file */
    COMPLAINT_NOT_COMMITTED,  /* a row's hint says that the xid committed, and the log does not */
    COMPLAINT_COMMITTED       /* the other way round */
} complaint;

typedef struct server_message {
    uint64_t line;
    complaint complaint;
    char directory[32]; /* that it names, as in "pg_multixact/offsets"; or empty */
    log_kind kind;      /* of that directory or else of the id; KIND_COUNT if it is no log's */
    bool has_segment;
    uint32_t segment;
    bool has_id;
    uint32_t id; /* what the server calls a transaction, whatever it is */
} server_message;

/* Adds the errors that are about something else to `other_errors`. Returns 0 or an errno. */
int messages_find(FILE *stream, void (*visit)(void *state, const server_message *message),
                  void *state, uint64_t *other_errors);

/* ---- The log as entries (server_log.c) ----------------------------------------------------- */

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

/*
 * Reads text with any prefix, CSV or JSON; or what someone has pasted from psql or a program's
 * output. Each line shows its own form, so forms may be mixed. Returns 0 or an errno.
 */
int server_log_read(FILE *stream, void (*visit)(void *state, const log_entry *entry), void *state);

#endif
