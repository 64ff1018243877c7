/* Xids and other numbers as people type them, and lists of xids as they save or paste them. */
#ifndef TOOLS_CLI_XID_H
#define TOOLS_CLI_XID_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#define XID_LAP (UINT64_C(1) << 32) /* PostgreSQL's xids repeat after this many: one epoch */

/* An xid as it was typed. source_resolve tells which entry of a log it means. */
typedef struct typed_xid {
    uint64_t value;
    bool has_epoch; /* it was epoch:xid or beyond 32 bits, so it names one lap only */
} typed_xid;

/*
 * Parses decimal (leading zeros do not make it octal), 0x hex, or epoch:xid. Returns NULL, or else
 * a predicate that says what is wrong: "does not fit in 64 bits".
 */
const char *xid_parse(const char *text, size_t length, typed_xid *xid);

/* The same for a word of the command line, reporting a failure under `label` ("--from"). */
bool xid_argument(const char *label, const char *text, typed_xid *xid);

/* A decimal or 0x number in [lowest, highest], reporting a failure likewise. */
bool number_argument(const char *label, const char *text, uint64_t lowest, uint64_t highest,
                     uint64_t *number);

/* ---- Lists (xid_list.c) -------------------------------------------------------------------- */

#define XID_LIST_MAX 20000000u

typedef struct xid_list {
    typed_xid *xids; /* the caller frees it */
    size_t count;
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
