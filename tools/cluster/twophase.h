/* The head of a file in pg_twophase, which PostgreSQL keeps for each prepared transaction. */
#ifndef TOOLS_CLUSTER_TWOPHASE_H
#define TOOLS_CLUSTER_TWOPHASE_H

#include "os/base.h"

typedef struct twophase_head {
    uint32_t xid;
    uint32_t child_count;
    const uint8_t *children; /* points into the file: xids in the host's byte order */
} twophase_head;

/*
 * Takes a WAL record's data, or a file without the checksum at its end. `major` is as in
 * cluster_control. Returns false if this is not the whole state, of that version.
 */
bool twophase_parse(const uint8_t *data, size_t bytes, uint32_t major, twophase_head *head);

#endif
