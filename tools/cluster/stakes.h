/*
 * What hangs on the xids in question, table by table: rows that would vanish, return or are lost.
 */
#ifndef TOOLS_CLUSTER_STAKES_H
#define TOOLS_CLUSTER_STAKES_H

#include "cli/emit.h"
#include "cluster/tables.h"

/* What the caller knows of an xid. */
typedef enum xid_standing {
    XID_COMMITTED,
    XID_NOT_COMMITTED,
    XID_UNDECIDED
} xid_standing;

typedef enum stake_kind {
    STAKE_INSERTED, /* the row is there if the undecided committed, and vanishes if not */
    STAKE_DELETED,  /* it is gone if they committed, and returns if not */
    STAKE_BOTH,     /* they both inserted and deleted it, so it shows only under a mixed answer */
    STAKE_MARKED_DEAD,      /* a hint hides it, though its inserter committed or may have */
    STAKE_MARKED_LIVE,      /* a hint shows it, though its deleter committed or may have */
    STAKE_MARKED_COMMITTED, /* a hint says that a transaction committed which did not */
    STAKE_KINDS
} stake_kind;

/* The rows of one kind in one table. */
typedef struct stake {
    uint64_t rows;
    uint64_t xid; /* this and the next two are of the first such row */
    uint32_t first_block;
    uint32_t first_item;
    uint32_t last_block;
} stake;

typedef struct table_stakes {
    char *path;
    char *name; /* NULL if the catalogs have none */
    stake of[STAKE_KINDS];
} table_stakes;

typedef struct stakes {
    table_stakes *tables;
    size_t count;
} stakes;

/* An xid that is not live comes as status_map_widen has it, at or past the end of the range. */
typedef xid_standing xid_judge(void *state, uint64_t xid);

/* Counts a row, from the visitor of a scan. */
void stakes_add(stakes *found, const table_scan *scan, const table_row *row, xid_judge *judge,
                void *state);
void stakes_free(stakes *found);

/* A few lines for each of the first tables, on standard output; nothing if there is none. */
void stakes_print(const stakes *found);

/* An array with every table. */
json_t *stakes_json(const stakes *found);

#endif
