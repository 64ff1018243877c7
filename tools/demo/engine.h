/*
 * A small MVCC engine on libslru: one table of account balances, under snapshot isolation.
 *
 * A write adds a version of a row, stamped with the writer's xid, and nothing is ever undone. Which
 * versions count is decided when they are read, by asking the commit log.
 *
 *   transaction.c  xids, snapshots, savepoints, commit, group commit and abort; settling for the
 * dead table.c        row versions: reading, writing and freezing checkpoint.c   checkpoints and
 * truncation engine.c       creating, starting with recovery, and stopping
 *
 * One process, the server, starts the engine and forks the others. Those may be killed at any
 * instruction. Only the server takes checkpoints: a death inside a checkpoint's fsync may swallow
 * an I/O error, so libslru fails every later checkpoint until recovery, and the server's death
 * leads to recovery anyway.
 *
 * Lock order: a row, xid_lock or leader_lock, then the WAL's locks. libslru is never called under
 * the WAL's.
 */
#ifndef DEMO_ENGINE_H
#define DEMO_ENGINE_H

#include <slru/subtrans.h>

#include "wal.h"

#define ACCOUNTS 20000u
#define ROW_VERSIONS 6u
#define SESSIONS 6u

#define CLOG_DIRECTORY "xact"
#define SUBTRANS_DIRECTORY "subtrans"

#define NO_XID UINT64_C(0)
#define FROZEN_XID UINT64_C(1) /* committed so long ago that the commit log is not asked */
#define FIRST_XID UINT64_C(2)

/* ---- Shared memory ------------------------------------------------------------------------ */

typedef struct row_version {
    _Atomic uint64_t xid; /* NO_XID in a free slot; stored last */
    _Atomic int64_t balance;
} row_version;

/* Of two versions the one with the higher xid is the newer, since writers never overtake. */
typedef struct table_row {
    pthread_mutex_t lock;
    row_version versions[ROW_VERSIONS];
} table_row;

/* A session's transaction, as the others see it. Its owner alone writes it, while it lives. */
typedef struct session_state {
    _Atomic uint64_t xid;  /* or NO_XID; set under xid_lock */
    _Atomic uint64_t xmin; /* of its snapshot, or NO_XID; set under xid_lock */
    _Atomic uint32_t subxid_count;
    uint64_t subxids[SAVEPOINTS_MAX]; /* one for each open savepoint, outermost first */
    _Atomic bool queued;              /* for a group commit; cleared under leader_lock */
} session_state;

typedef struct shared_state {
    pthread_mutex_t xid_lock;
    _Atomic uint64_t next_xid;   /* raised under xid_lock */
    pthread_mutex_t leader_lock; /* its holder commits for every session that is queued */
    _Atomic uint64_t groups;
    _Atomic uint64_t grouped_commits;
    session_state sessions[SESSIONS];
    wal_state wal;
    table_row rows[ACCOUNTS];
} shared_state;

/* ---- Private memory ----------------------------------------------------------------------- */

/* Where recovery starts. */
typedef struct checkpoint_header {
    uint64_t redo_lsn;
    uint64_t oldest_running_xid;
    uint64_t next_xid;
} checkpoint_header;

/* A forked process uses the copy that it inherits. */
typedef struct engine_handle {
    shared_state *shared;
    slru_log *clog;
    slru_log *subtrans;
    int directory;
    checkpoint_header checkpoint; /* the latest; kept up to date in the server only */
} engine_handle;

typedef struct xid_snapshot {
    uint64_t horizon;           /* every snapshot, now or later, sees older xids as finished */
    uint64_t xmin;              /* this one sees older xids as finished */
    uint64_t xmax;              /* and these and newer ones as not begun */
    uint64_t running[SESSIONS]; /* top-level xids, or NO_XID */
} xid_snapshot;

/* One process's connection to the engine. It runs one transaction at a time. */
typedef struct engine_session {
    engine_handle *engine;
    session_state *state;
    slru_client *clog;
    slru_client *subtrans;
    xid_snapshot snapshot;
} engine_session;

/* ---- engine.c ----------------------------------------------------------------------------- */

typedef struct recovery_report {
    uint64_t versions;
    uint64_t commits;
} recovery_report;

/* Both work in the current directory. */
void engine_create(int64_t opening_balance);
recovery_report engine_start(engine_handle *engine);

/* Lets go of the engine in this process. The last one to do so leaves the commit log clean. */
void engine_close(engine_handle *engine);

/* `number` is below SESSIONS, and not in use. */
void session_open(engine_session *session, engine_handle *engine, uint32_t number);
void session_close(engine_session *session);

/* ---- transaction.c ------------------------------------------------------------------------ */

typedef enum commit_mode {
    COMMIT_SYNCHRONOUS, /* durable on return; those that overlap share one flush of the WAL */
    COMMIT_ASYNCHRONOUS /* a crash may lose it, but only as a whole */
} commit_mode;

typedef enum settlement {
    SETTLED_NOTHING,         /* no transaction was unfinished */
    SETTLED_RUNNING,         /* it had not begun to commit, and is aborted */
    SETTLED_DOUBT_COMMITTED, /* it was in doubt, and the WAL has its commit record */
    SETTLED_DOUBT_ABORTED    /* it was in doubt, and the WAL has none */
} settlement;

/* A reader needs only a snapshot. */
void snapshot_take(engine_session *session);
void snapshot_release(engine_session *session);

/* Whether the session sees what `xid` wrote. */
bool snapshot_sees(engine_session *session, uint64_t xid);

/* Takes a snapshot, and returns the new transaction's xid. */
uint64_t transaction_begin(engine_session *session);
void transaction_commit(engine_session *session, commit_mode mode);
void transaction_abort(engine_session *session);

/* The xid that the session's writes carry: that of its innermost savepoint, if it has any. */
uint64_t transaction_current_xid(const engine_session *session);

/* A savepoint that is not rolled back ends with its transaction. */
void savepoint_open(engine_session *session);
void savepoint_roll_back(engine_session *session);

/* In the server: finishes the transaction of session `number`, whose process has died. */
settlement transaction_settle(engine_session *server, uint32_t number);

/* ---- table.c ------------------------------------------------------------------------------ */

int64_t table_read(engine_session *session, uint32_t account);

/* Returns false if another transaction wrote the row first, or old snapshots keep it full. */
bool table_write(engine_session *session, uint32_t account, int64_t balance);

/* Leaves no row with an xid older than `horizon`, which is at most a snapshot's. */
void table_freeze(engine_session *session, uint64_t horizon);

/* ---- checkpoint.c ------------------------------------------------------------------------- */

/* In the server. Returns false if a commit is in doubt or stalled; settle it and try again. */
bool checkpoint_take(engine_session *server);

/* Writes the table to its file, or reads it back, along with engine->checkpoint. */
void checkpoint_save(engine_handle *engine, checkpoint_header header);
void checkpoint_load(engine_handle *engine);

#endif
