/* What a WAL record does to the rows of a table. */
#ifndef TOOLS_CLUSTER_WAL_ROWS_H
#define TOOLS_CLUSTER_WAL_ROWS_H

#include "cluster/wal.h"

typedef struct wal_block {
    uint32_t tablespace;
    uint32_t database;
    uint32_t file;
    uint32_t block;
} wal_block;

typedef enum row_change {
    ROW_INSERTED,
    ROW_DELETED, /* an update deletes one row and inserts another */
    ROW_REMOVED, /* by pruning; or that item has no row anyway */
    ROWS_FROZEN, /* these two have no item: the record may have frozen any row of the page, */
    ROWS_PRUNED  /* or removed any, and its image of the page is compressed */
} row_change;

typedef void row_change_visitor(void *state, const wal_record *record, row_change change,
                                wal_block place, uint32_t item);

void wal_visit_rows(const wal_record *record, uint32_t major, row_change_visitor *visit,
                    void *state);

#endif
