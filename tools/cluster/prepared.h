/*
 * The xids of a cluster's prepared transactions, with their subtransactions. These must stay in
 * progress: a starting server drops a prepared transaction that has a final status.
 */
#ifndef TOOLS_CLUSTER_PREPARED_H
#define TOOLS_CLUSTER_PREPARED_H

#include "source/source.h"

typedef struct prepared_xids {
    uint64_t *xids; /* ascending, in the log's numbering; the owner frees it */
    size_t count;
    short_text damaged; /* after a failure, the file whose contents caused it, if any did */
} prepared_xids;

/* There are none outside a data directory. Reports a failure, and then there is nothing to free. */
bool prepared_load(prepared_xids *prepared, const source *log);

bool prepared_has(const prepared_xids *prepared, uint64_t xid);

#endif
