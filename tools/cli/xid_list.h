/* Lists of xids, from the command line and as people save or paste them. */
#ifndef TOOLS_CLI_XID_LIST_H
#define TOOLS_CLI_XID_LIST_H

#include <stdio.h>

#include "cli/xid.h"

#define XID_LIST_MAX 20000000u

typedef struct xid_list {
    typed_xid *xids; /* the caller frees it */
    size_t count;
    size_t capacity;
} xid_list;

/*
 * Appends the xids that `words` give; "-" stands for standard input, which has one xid a line.
 * Around them it may have a byte-order mark, any line ends, blank lines, # comments, quotes, a
 * header, and what psql prints around a column. Reports a failure, with its line number or,
 * for a word, under `label`.
 */
bool xid_list_gather(xid_list *list, const char *label, char *const *words, size_t count);

/* The part of that which reads standard input. */
bool xid_list_read(xid_list *list, FILE *stream);

#endif
