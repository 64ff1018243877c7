/* The kinds of log that the tools read: the library's three, and those that only PostgreSQL has. */
#ifndef TOOLS_SOURCE_KIND_H
#define TOOLS_SOURCE_KIND_H

#include <slru/clog.h>

#include "format/control.h"
#include "format/geometry.h"

typedef enum log_kind {
    KIND_XACT = SLRU_KIND_CLOG,
    KIND_SUBTRANS = SLRU_KIND_SUBTRANS,
    KIND_PAGES = SLRU_KIND_PAGES,
    KIND_COMMIT_TS,
    KIND_MULTIXACT, /* the offsets, through which the members are found */
    KIND_MEMBERS,
    KIND_COUNT
} log_kind;

_Static_assert(KIND_COMMIT_TS == SLRU_KINDS, "the library's kinds come first, by their numbers");

typedef struct kind_facts {
    const char *name;        /* for --kind and JSON */
    const char *description; /* "commit log" */
    const char *entry_noun;  /* "xid" */
    const char *directory;   /* inside a PostgreSQL data directory; NULL if it has none */
    uint32_t group_entries;  /* entries are stored in groups of this many, */
    uint32_t group_bytes;    /* which take this much of a page */
    uint32_t lap_first;      /* the first entry that PostgreSQL uses in each lap of 2^32 */
    bool keyed_by_xid;
} kind_facts;

const kind_facts *kind_facts_of(log_kind kind);

/* Takes a kind's name, with or without "pg_", or "clog". Reports a failure. */
bool kind_parse(const char *name, log_kind *kind);

/* "committed", "in-progress" and so on, as the tools print and accept them. */
const char *status_word(slru_status status);

/* "native" or "postgres", likewise. */
const char *format_word(slru_format format);

/* "wal" or "no-wal", for a log that slru_txn_open starts. */
const char *txn_mode_word(slru_txn_mode mode);

/* The library's geometry where it has one; `page_bytes` matters in PostgreSQL's format only. */
slru_geometry kind_geometry(log_kind kind, slru_format format, uint32_t page_bytes);

/* Where the group of the entry at `index` begins on its page. */
static inline uint32_t kind_group_offset(const kind_facts *facts, uint64_t index)
{
    return (uint32_t)index / facts->group_entries * facts->group_bytes;
}

#endif
