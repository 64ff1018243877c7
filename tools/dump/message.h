/* An error message of PostgreSQL's, as someone pastes it from psql, a log or a program's output. */
#ifndef TOOLS_DUMP_MESSAGE_H
#define TOOLS_DUMP_MESSAGE_H

#include "source/kind.h"

typedef struct server_message {
    char directory[32]; /* that it names, as in "pg_multixact/offsets"; or empty */
    log_kind kind;      /* of that directory or else of the id; KIND_COUNT if it is no log's */
    bool has_segment;
    uint32_t segment;
    bool has_id;
    uint32_t id; /* what the server calls a transaction, whatever it is */
} server_message;

/*
 * A message that names a file or a directory is understood in any language, and one that only names
 * an id in English. Returns false if it has neither.
 */
bool message_parse(const char *text, server_message *message);

#endif
