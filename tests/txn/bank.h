/*
 * A small engine for the checker: accounts with versions, and a WAL, in memory that its processes
 * share. It takes no lock, so any of them may be killed or stopped anywhere. The rows outlast every
 * crash, as if they always reached the disk first. Whatever it finds wrong fails the test.
 */
#ifndef TESTS_TXN_BANK_H
#define TESTS_TXN_BANK_H

#include <slru/txn.h>

#include "support/all.h"

enum {
    ACCOUNTS = 12,
    OPENING_BALANCE = 1000,
    TRANSFERS_MAX = 1 << 18,
    VERSIONS_MAX = TRANSFERS_MAX / 2, /* of an account */
    RECORDS_MAX = 4 * TRANSFERS_MAX,
    CHECKPOINTS_MAX = 1 << 14,
    TELLERS_MAX = 8
};

typedef enum record_type {
    RECORD_ROW = 1, /* the xid has written one */
    RECORD_PREPARE,
    RECORD_COMMIT,
    RECORD_TRUNCATE,
    RECORD_TYPES
} record_type;

typedef struct version {
    _Atomic uint64_t xid; /* 0 past the newest */
    _Atomic int64_t balance;
    _Atomic int hint; /* the xid's status once vacuum has seen it, and until then in progress */
} version;

typedef struct account {
    _Atomic uint32_t vacuumed; /* the versions before this one have their hints */
    _Atomic uint32_t known;    /* there are at least so many */
    version versions[VERSIONS_MAX];
} account;

/* The times are by the bank's clock, and 0 until they have come. */
typedef struct transfer {
    _Atomic uint64_t xid;
    _Atomic uint64_t commit_called;
    _Atomic uint64_t commit_returned;
    _Atomic bool acknowledged; /* as durable */
} transfer;

typedef struct checkpoint_record {
    uint64_t redo_position;
    uint64_t number;
} checkpoint_record;

typedef struct bank {
    bool has_wal;
    _Atomic bool closing;
    _Atomic uint64_t clock;
    _Atomic uint64_t needed;    /* the highest oldest_needed of this start */
    _Atomic uint64_t fresh_xid; /* no start may give out an xid before this */
    _Atomic uint64_t audits;    /* that have passed */
    _Atomic uint64_t
        audits_wanted; /* beyond that the tellers slow down, or they would run out of room */
    _Atomic uint64_t running[TELLERS_MAX]; /* each teller's latest xid */

    _Atomic uint32_t transfer_count;
    transfer transfers[TRANSFERS_MAX];
    account accounts[ACCOUNTS];

    /* A record is its xid times RECORD_TYPES plus its type. Its LSN is its position plus one. */
    _Atomic uint64_t records[RECORDS_MAX];
    _Atomic uint64_t written; /* at least so many */
    _Atomic uint64_t flushed;

    _Atomic uint32_t checkpoint; /* which of the next is in force */
    checkpoint_record checkpoints[CHECKPOINTS_MAX];
} bank;

typedef struct teller {
    bank *bank;
    slru_log *log;
    slru_client *client;
    random_source random;
    unsigned number;
} teller;

bank *bank_create(bool has_wal);

/* For slru_config.wal_flush and slru_txn_open. */
int bank_flush(void *self, uint64_t lsn);
int bank_redo(void *context, slru_client *client);

/* The number of records. */
uint64_t bank_wal_end(bank *self);

void teller_transfer(teller *self);

/* Aborts a page of transactions, so that the newest xids are likely to be in no file. */
void teller_skip_page(teller *self);

void teller_audit(teller *self);

/* Vacuums, checkpoints and truncates, as far as others let it. One teller at a time does so. */
void teller_maintain(teller *self);

/* Ends the transaction of a dead teller as the WAL says, if the library cannot know how. */
void teller_settle(teller *self, uint64_t xid);

/* Commits what redo has left prepared. */
void teller_finish_prepared(teller *self);

/* The status that the xid must have once all is settled, by the WAL. */
slru_status bank_outcome(bank *self, uint64_t xid);

#endif
