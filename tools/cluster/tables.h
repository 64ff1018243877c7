/*
 * Holding every row of a cluster against a map of statuses. Nearly all rows only repeat what the
 * map has, and cost little; the caller sees the others, and learns what could not be read.
 */
#ifndef TOOLS_CLUSTER_TABLES_H
#define TOOLS_CLUSTER_TABLES_H

#include "cluster/catalog.h"

#define TABLE_GAPS_LISTED_MAX 1024u

typedef struct table_row {
    const char *path; /* of its table, as pg_relation_filepath gives it: base/5/16384 */
    uint32_t block;
    uint32_t item;
    heap_claim inserter;
    heap_claim deleter; /* never a multixact, but its updating member as CLAIM_NEEDED */
    const heap_row *stored;
} table_row;

typedef enum gap_cause {
    GAP_BAD_HEADER, /* these concern a range of blocks, */
    GAP_BAD_ROW,
    GAP_CHECKSUM,
    GAP_UNREADABLE,
    GAP_SHORT,
    GAP_MULTIXACT,
    GAP_MISSING, /* and these a whole table or directory */
    GAP_TABLESPACE,
    GAP_INCREMENTAL,
    GAP_PAGE_SIZE
} gap_cause;

/* Rows that could not be read, and so may need any xid. */
typedef struct table_gap {
    gap_cause cause;
    char *path;
    uint32_t first_block;
    uint32_t last_block;
} table_gap;

typedef struct table_scan {
    /* The caller sets these. */
    const source *log;
    const status_map *statuses;
    void (*visit)(void *state, const table_row *row); /* with each that the map does not settle */
    void *state;

    /* May be NULL. Asked about a multixact that the files lack, as is updaters_find. */
    bool (*find_updater)(void *state, uint32_t multixact, uint32_t *xid);

    /* May be NULL. Hears the LSN of every page of rows. */
    void (*note_lsn)(void *state, uint64_t lsn);

    /* If this is set, only those parts are read in which that scan left a row unsettled. */
    const struct table_scan *earlier;

    /* The rest is the result. */
    catalog names; /* `visit` may use it already */
    uint64_t pages;
    uint64_t total_bytes;
    bool *open_chunks;
    table_gap *gaps;
    size_t listed_gaps;
    uint64_t gap_count;  /* listed or not */
    uint64_t newest_lsn; /* of any page of rows */
    short_text newest_path;
} table_scan;

/* Whether the log is in a data directory that has tables, as a copy of a few files is not. */
bool tables_exist(const source *log);

/* Shows a progress bar. Reports a failure; a gap is none. The result is to be freed either way. */
bool tables_scan(table_scan *scan);
void tables_free(table_scan *scan);

/* Reads one page of a table. One that is not there comes as zeroes. */
void tables_read_page(const source *log, const char *path, uint32_t block,
                      uint8_t page[HEAP_PAGE_BYTES]);

/* "shop.public.orders (base/5/16384)", or the path alone. It is safe for a terminal. */
long_text table_label(const catalog *names, const char *path);

const char *gap_reason(gap_cause cause); /* "the checksum is wrong" */

short_text gap_detail(const table_gap *gap); /* "blocks 3-7: the checksum is wrong" */

/* "shop.public.orders (base/5/16384), blocks 3-7: the checksum is wrong" */
long_text gap_describe(const catalog *names, const table_gap *gap);

#endif
