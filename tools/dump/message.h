/*
 * The messages in a server's log that concern its status logs. One that names a file or a directory
 * is found in any language, and one that only names an id in English.
 */
#ifndef TOOLS_DUMP_MESSAGE_H
#define TOOLS_DUMP_MESSAGE_H

#include "dump/server_log.h"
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

#endif
