/* What a PostgreSQL data directory says about its logs, as of its last checkpoint. */
#ifndef TOOLS_CLUSTER_CONTROL_H
#define TOOLS_CLUSTER_CONTROL_H

#include "cli/text.h"
#include "os/base.h"

/* Major versions, written as PG_VERSION_NUM / 100 is: 906, 1000, 1800. */
#define CLUSTER_MAJOR_OLDEST 906u
#define CLUSTER_MAJOR_NEWEST 1800u

typedef enum cluster_state {
    CLUSTER_STARTING,
    CLUSTER_SHUT_DOWN,
    CLUSTER_SHUT_DOWN_IN_RECOVERY,
    CLUSTER_SHUTTING_DOWN,
    CLUSTER_IN_CRASH_RECOVERY,
    CLUSTER_IN_ARCHIVE_RECOVERY,
    CLUSTER_IN_PRODUCTION
} cluster_state;

typedef struct cluster_control {
    uint32_t major;     /* from PG_VERSION, else the first with this layout, else 0 */
    short_text problem; /* why pg_control is of no use, if there is one */
    bool is_foreign;    /* it is sound, but of a layout that is not known */

    uint64_t system_identifier; /* the same in every backup and replica of a cluster */
    uint32_t version;           /* of the file's layout */
    uint32_t catalog_version;
    cluster_state state;
    bool shut_down; /* in order and not as a backup, so the logs end exactly where this says */
    int64_t written_at_s;
    uint32_t max_connections;
    uint32_t page_bytes;
    uint32_t relation_segment_pages;
    uint32_t wal_page_bytes;
    uint32_t wal_segment_bytes;
    uint32_t data_checksum_version;

    uint64_t checkpoint_lsn;
    uint64_t redo_lsn;
    uint32_t timeline;
    uint64_t min_recovery_lsn; /* 0 except in recovery */
    uint32_t min_recovery_timeline;

    uint64_t next_xid; /* with its epoch */
    uint32_t oldest_xid;
    uint32_t oldest_active_xid;
    uint32_t oldest_commit_ts_xid; /* 0 if commit times are not kept */
    uint32_t newest_commit_ts_xid;
    uint32_t next_multixact;
    uint32_t oldest_multixact;
    uint32_t next_member;

    /* Where the server's recovery begins: as above, unless a backup_label says otherwise. */
    uint64_t start_lsn;
    uint64_t start_checkpoint_lsn;
    uint32_t start_timeline;

    bool has_stale_label; /* pg_resetwal has run on a backup, and left its backup_label */
    bool is_backup;       /* then the counters are those of the checkpoint that began it */
    bool ahead_of_logs;   /* or, without the WAL of that, may be newer than its logs */
} cluster_control;

/*
 * Decodes what PostgreSQL 9.6 to 18 wrote on a 64-bit machine of this byte order. Returns NULL, or
 * why the file is of no use; `version` is then still set if it is plausible.
 */
const char *cluster_control_decode(const uint8_t *stored, size_t bytes, cluster_control *control);

/* Takes the values of a checkpoint record of the same `version`. Returns false if it is none. */
bool cluster_checkpoint_decode(const uint8_t *record, size_t bytes, cluster_control *control);

/*
 * Reads PG_VERSION, pg_control and backup_label, which may be compressed or in an archive. Returns
 * false if there is no pg_control or, with `problem` set, if it cannot be used; `major` is then
 * still set.
 */
bool cluster_control_load(const char *data_directory, cluster_control *control);

/* Whether the cluster is known to be of a version whose pg_control cannot be read. */
bool cluster_is_unsupported(const cluster_control *control);

/* Whether the server is told to be a standby, or to recover from an archive. */
bool cluster_fetches_wal(const char *data_directory);

/* For a cluster on which pg_resetwal was the last to run: whether it had no WAL left to replay. */
bool cluster_was_stopped_in_order(const char *data_directory);

/* "pg_wal", or "pg_xlog" before PostgreSQL 10. */
const char *cluster_wal_directory(const cluster_control *control);

/* "9.6", "18" */
short_text cluster_major_text(uint32_t major);

#endif
