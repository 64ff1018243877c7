/* The parts of PostgreSQL's global/pg_control that bound its logs, as of its last checkpoint. */
#ifndef TOOLS_SOURCE_CLUSTER_H
#define TOOLS_SOURCE_CLUSTER_H

#include "os/base.h"

typedef struct cluster_control {
    uint64_t system_identifier; /* the same in every backup and replica of a cluster */
    uint32_t version;           /* of the file's layout */
    uint32_t page_bytes;
    bool shut_down;    /* in order, so the logs end exactly where this says */
    uint64_t next_xid; /* with its epoch */
    uint32_t oldest_xid;
    uint32_t oldest_commit_ts_xid; /* 0 if commit times are not kept */
    uint32_t next_multixact;
    uint32_t oldest_multixact;
    uint32_t next_member;
} cluster_control;

#define CLUSTER_VERSION_NEWEST 1800u

/*
 * Reads the file that PostgreSQL 15 to 18 wrote on a 64-bit machine of this byte order. Returns
 * false if there is none or, with a note, if it cannot be used; a newer `version` is then still
 * set.
 */
bool cluster_control_load(const char *data_directory, cluster_control *control);

#endif
