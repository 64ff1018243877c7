/*
 * The room that lib/txn has in the region, in a record and in a client. In a log that slru_txn_open
 * did not start, all of it stays zero.
 */
#ifndef SLRU_CACHE_TXN_ROOM_H
#define SLRU_CACHE_TXN_ROOM_H

#include <slru/txn.h>

#include "os/lock.h"

#define SLRU_ACTIVE_BITS 4096u

/* Every region has this room, so only the first places, which fill first, say since when. */
#define SLRU_DETACHED_TIMED 64u

typedef struct slru_txn_shared {
    _Alignas(SLRU_CACHE_LINE_BYTES) _Atomic uint64_t next_xid;

    /* Read often and written seldom. The numbers are only raised. */
    _Alignas(SLRU_CACHE_LINE_BYTES) _Atomic bool started; /* redo is over */
    _Atomic bool starving;           /* a snapshot asks new transactions to wait: see snapshot.c */
    _Atomic int32_t redo_failure;    /* the slru_code of a change that failed in redo, or 0 */
    _Atomic uint64_t ready_end;      /* the xids before it are leased, and in the log */
    _Atomic uint64_t oldest_running; /* the xids before it are finished */
    _Atomic uint64_t oldest_needed;  /* the highest that has been reported */
    _Atomic uint64_t cold_end;       /* whoever finishes an xid before it adds to `cold_changes` */
    _Atomic uint64_t detached_end;   /* no later position of `detached` has been used */
    _Alignas(SLRU_CACHE_LINE_BYTES) _Atomic uint64_t cold_changes;

    /*
     * A bit for each record that may have a transaction or a snapshot, by its number modulo
     * SLRU_ACTIVE_BITS. Its client sets it. Guard, for clearing: `active_lock`.
     */
    _Alignas(SLRU_CACHE_LINE_BYTES) slru_lock active_lock;
    _Alignas(SLRU_CACHE_LINE_BYTES) _Atomic uint64_t active[SLRU_ACTIVE_BITS / 64];

    /* The prepared transactions, with 0 where free. An xid may stay a while after it finished. */
    _Atomic uint64_t detached[SLRU_DETACHED_MAX];
    _Atomic uint32_t detached_unix_seconds[SLRU_DETACHED_TIMED];
} slru_txn_shared;

/* Only its client writes it. Freeing the record zeroes `xid` and `bound`. */
typedef struct slru_txn_record {
    _Atomic uint64_t xid;   /* the transaction that it runs or is trying for, or 0 */
    _Atomic uint64_t bound; /* its snapshots see the xids before this as finished; 0 if none */
    _Atomic uint64_t xid_unix_ms; /* since when, for the statistics */
    _Atomic uint64_t bound_unix_ms;
} slru_txn_record;

typedef enum slru_txn_phase {
    SLRU_TXN_IDLE,
    SLRU_TXN_RUNNING,
    SLRU_TXN_PRECOMMITTED,
    SLRU_TXN_COMMITTING, /* with no WAL, once slru_txn_commit is entered */
    SLRU_TXN_STARTING    /* it is the client of slru_txn_open, and redo is over */
} slru_txn_phase;

typedef struct slru_txn_client {
    bool ready[2]; /* by slru_access: it has passed slru_txn_enter, and its fast paths are open */
    slru_txn_phase phase;
    uint32_t number;       /* of its record */
    uint64_t xid;          /* or 0 if idle */
    slru_snapshot *latest; /* held or not: the next is made from it */
    slru_snapshot *oldest_held;
    slru_snapshot *newest_held;
    slru_snapshot *spares;
    slru_snapshot *backup;      /* the instant of the backup that it is making, with no WAL */
    uint64_t checkpoint_oldest; /* the oldest running xid from before its checkpoint */
} slru_txn_client;

#endif
