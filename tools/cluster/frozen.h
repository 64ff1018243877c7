/*
 * How far every database is frozen, from the catalog pg_database.
 *
 * The server truncates its logs by these values, and pg_control only has a copy from the last
 * checkpoint. If the server crashes between a truncation and a checkpoint, recovery does not bring
 * that copy up to date, and it goes on naming xids whose files were removed on purpose.
 */
#ifndef TOOLS_CLUSTER_FROZEN_H
#define TOOLS_CLUSTER_FROZEN_H

#include "cluster/control.h"

/* No row of any database names anything older. */
typedef struct frozen_limits {
    uint32_t xid;
    uint32_t multixact;
} frozen_limits;

/* Returns false, quietly, if the catalog cannot be read or makes no sense. */
bool frozen_load(const char *data_directory, const cluster_control *cluster, frozen_limits *limits);

/* The same for the contents of the catalog's file. */
bool frozen_decode(const uint8_t *table, size_t bytes, const cluster_control *cluster,
                   frozen_limits *limits);

#endif
