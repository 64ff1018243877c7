/*
 * A small MVCC engine on libslru: one table of account balances, under snapshot isolation.
 *
 * A write adds a version of a row, stamped with the writer's xid, and nothing is ever undone. Which
 * versions count is decided when they are read, by asking the commit log.
 *
 *   transaction.c  begin, commit and abort, and settling the commits of the dead
 *   table.c        row versions: reading, writing and freezing
 *   checkpoint.c   checkpoints and truncation
 *   engine.c       creating, starting with redo, and stopping
 *
 * One process, the server, starts the engine, forks the others and takes the checkpoints. The
 * others may be killed at any instruction.
 *
 * Lock order: a row, then the WAL's locks. libslru is never called under the WAL's.
 */
#ifndef DEMO_ENGINE_H
#define DEMO_ENGINE_H

#include <slru/txn.h>

#include "wal.h"

#define ACCOUNTS 20000u
#define ROW_VERSIONS 6u

#define CLOG_DIRECTORY "xact"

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

typedef struct shared_state {
    wal_state wal;
    table_row rows[ACCOUNTS];
} shared_state;

/* ---- Private memory ----------------------------------------------------------------------- */

/* Where recovery starts. */
typedef struct checkpoint_header {
    uint64_t redo_lsn;
    uint64_t log_number; /* by which libslru knows an older copy of the commit log */
} checkpoint_header;

/* A forked process uses the copy that it inherits. */
typedef struct engine_handle {
    shared_state *shared;
    slru_log *clog;
    int directory;
    checkpoint_header checkpoint; /* the latest; kept up to date in the server only */
} engine_handle;

/* One process's connection to the engine. It runs one transaction at a time. */
typedef struct engine_session {
    engine_handle *engine;
    slru_client *clog;
    slru_snapshot *snapshot; /* or NULL */
    uint64_t xid;            /* of its transaction, while it has one */
    uint64_t horizon;        /* every snapshot sees older xids as finished; it may be out of date */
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

slru_stats engine_stats(const engine_handle *engine);

void session_open(engine_session *session, engine_handle *engine);
void session_close(engine_session *session);

/* ---- transaction.c ------------------------------------------------------------------------ */

typedef enum commit_mode {
    COMMIT_SYNCHRONOUS, /* durable on return; those that overlap share one flush of the WAL */
    COMMIT_ASYNCHRONOUS /* a crash may lose it, but only as a whole */
} commit_mode;

/* A reader needs only a snapshot. */
void snapshot_take(engine_session *session);
void snapshot_release(engine_session *session);

/* Whether the session sees what `xid` wrote. */
bool snapshot_sees(engine_session *session, uint64_t xid);

/* Takes a snapshot too. */
void transaction_begin(engine_session *session);
void transaction_commit(engine_session *session, commit_mode mode);
void transaction_abort(engine_session *session);

/* In the server: ends a commit that is in doubt as the WAL says. Returns whether it committed. */
bool transaction_settle(engine_session *server, uint64_t xid);

/* ---- table.c ------------------------------------------------------------------------------ */

int64_t table_read(engine_session *session, uint32_t account);

/* Returns false if another transaction wrote the row first, or old snapshots keep it full. */
bool table_write(engine_session *session, uint32_t account, int64_t balance);

/* Leaves no row with an xid older than `horizon`, which is at most the oldest needed. */
void table_freeze(engine_session *session, uint64_t horizon);

/* ---- checkpoint.c ------------------------------------------------------------------------- */

/* In the server. Returns false if a commit is in doubt or stalled; settle it and try again. */
bool checkpoint_take(engine_session *server);

/* Writes the table to its file, or reads it back, along with engine->checkpoint. */
void checkpoint_save(engine_handle *engine, checkpoint_header header);
void checkpoint_load(engine_handle *engine);

#endif
