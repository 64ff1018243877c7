/*
 * One page of a PostgreSQL table: its rows, and what they say of the transactions that wrote them.
 */
#ifndef TOOLS_CLUSTER_HEAP_H
#define TOOLS_CLUSTER_HEAP_H

#include "os/base.h"

#define HEAP_PAGE_BYTES 8192u
#define HEAP_ROWS_MAX 291u /* as many line pointers and bare row headers as fit */

typedef enum heap_claim_kind {
    CLAIM_NONE,
    CLAIM_COMMITTED,       /* a hint bit says so */
    CLAIM_ABORTED,         /* likewise; a transaction that a crash cut off gets this hint too */
    CLAIM_NEEDED,          /* there is no hint, so whether the row is visible depends on the log */
    CLAIM_NEEDED_MULTIXACT /* the id is a multixact's, and the same goes for its updating member */
} heap_claim_kind;

typedef struct heap_claim {
    uint32_t id;
    uint32_t kind; /* a heap_claim_kind */
} heap_claim;

/* The statuses that a page is held against, packed as in a commit log. */
typedef struct heap_statuses {
    const uint8_t *packed;
    uint32_t oldest; /* the first xid that it has, */
    uint32_t index;  /* at this index */
    uint32_t count;  /* the index after the last says "in progress", for every xid outside */
} heap_statuses;

typedef enum heap_verdict {
    HEAP_SETTLED, /* every row's transactions have a final status, and no hint says otherwise */
    HEAP_ROWS,    /* the page is sound, but that may not hold */
    HEAP_NEW,     /* all zeroes, as after the table was extended */
    HEAP_FOREIGN, /* of an index or a sequence */
    HEAP_BAD_HEADER,
    HEAP_BAD_ROW
} heap_verdict;

typedef struct heap_row {
    heap_claim inserter;     /* xmin */
    heap_claim deleter;      /* xmax; an update deletes the old version */
    bool from_first_command; /* of the transaction that last wrote it, the deleter if any */
    const uint8_t *columns;
    size_t column_bytes;
} heap_row;

/* Whether the page has an item of this number. Items count from 1, as in a ctid. */
bool heap_has_item(const uint8_t *page, size_t page_bytes, uint32_t item);

/* Whether it has that item, and as a row. Only the header and the line pointers are read. */
bool heap_has_row(const uint8_t *page, size_t page_bytes, uint32_t item);

/* Returns false if that item is no row, or a damaged one. The page may be of any size. */
bool heap_row_at(const uint8_t *page, size_t page_bytes, uint32_t item, heap_row *row);

/* The end of the last WAL record that changed the page. */
uint64_t heap_page_lsn(const uint8_t *page);

heap_verdict heap_page_check(const uint8_t page[HEAP_PAGE_BYTES], const heap_statuses *statuses);

/* On a page of HEAP_ROWS: the first item after `item` whose row may not be settled, or 0. */
uint32_t heap_next_open(const uint8_t page[HEAP_PAGE_BYTES], const heap_statuses *statuses,
                        uint32_t item);

/* For a cluster with data checksums. `block` counts from the start of the relation. */
bool heap_page_checksum_holds(const uint8_t page[HEAP_PAGE_BYTES], uint32_t block);

#endif
