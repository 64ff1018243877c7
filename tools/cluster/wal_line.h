/* The lines that pg_waldump prints for commits, aborts and checkpoints, from PostgreSQL 9.6 on. */
#ifndef TOOLS_CLUSTER_WAL_LINE_H
#define TOOLS_CLUSTER_WAL_LINE_H

#include <inttypes.h>

#include "os/base.h"

#define LSN_FORMAT "%" PRIX32 "/%" PRIX32
#define LSN_HALVES(lsn) (uint32_t)((lsn) >> 32), (uint32_t)(lsn)

typedef enum wal_record_kind {
    WAL_NO_RECORD, /* the rest of a name that has a line break in it */
    WAL_GARBLED,   /* it begins as a record of the three kinds that matter, and does not go on so */
    WAL_OTHER,
    WAL_COMMIT,
    WAL_ABORT,
    WAL_CHECKPOINT
} wal_record_kind;

typedef struct wal_record {
    wal_record_kind kind;
    uint64_t lsn;

    /* Of a commit or an abort. */
    uint32_t xid;
    const char *children; /* points into the line; see wal_next_child */

    /* Of a checkpoint. */
    uint64_t redo;
    uint64_t next_xid;       /* with its epoch */
    uint32_t oldest_running; /* every xid before it had ended; 0 if that was not recorded */
} wal_record;

/*
 * The name of a prepared transaction is printed raw, and is long enough to hold a line break and
 * a forged commit. A time always follows the name. So pg_waldump is run in a time zone whose name
 * nobody can have known, and whatever precedes that is part of the name.
 */
typedef struct wal_parser {
    const char *zone;
    bool zone_seen; /* a wrapper around pg_waldump may not pass the zone on */
    bool inside_name;
} wal_parser;

wal_record wal_parse_line(wal_parser *parser, const char *line);

/* Takes the record's next subtransaction, or returns false. */
bool wal_next_child(wal_record *record, uint32_t *xid);

/* Reads "16/B374D848" and moves past it. */
bool lsn_parse(const char **text, uint64_t *lsn);

#endif
