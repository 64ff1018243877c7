/*
 * The write-ahead log: records of one size, gathered in shared memory and flushed to one file.
 * An LSN is a position in that file, and a record's LSN is that of its end.
 */
#ifndef DEMO_WAL_H
#define DEMO_WAL_H

#include <stdatomic.h>

#include "system.h"

#define WAL_BUFFER_RECORDS 131072u

/* An abort needs no record: recovery aborts whatever it does not see committed. */
typedef enum wal_type {
    WAL_VERSION = 1,
    WAL_COMMIT = 2
} wal_type;

typedef struct wal_record {
    uint32_t checksum;
    uint32_t type; /* a wal_type */
    uint64_t xid;
    uint32_t account; /* this and the rest are of a WAL_VERSION */
    uint32_t slot;
    int64_t balance;
} wal_record;

/* In shared memory. The append lock is taken before the flush lock. */
typedef struct wal_state {
    int file; /* opened before any fork, so the same in every process */
    pthread_mutex_t append_lock;
    pthread_mutex_t flush_lock;
    _Atomic uint64_t end_lsn;              /* raised under append_lock */
    _Atomic uint64_t flushed_lsn;          /* raised under flush_lock */
    wal_record buffer[WAL_BUFFER_RECORDS]; /* a ring, with what lies between the two */
} wal_state;

/* Opens or creates the file, and makes all that is in it durable. Call wal_resume next. */
void wal_open(wal_state *wal, int directory);

/* Drops whatever follows `lsn` in the file, and appends from there on. */
void wal_resume(wal_state *wal, uint64_t lsn);

/* Returns the record's LSN. It is not durable yet. */
uint64_t wal_append(wal_state *wal, wal_record record);

/* Makes the log durable at least up to `lsn`, and returns how far it is. */
uint64_t wal_flush(wal_state *wal, uint64_t lsn);

/* Gives the disk space before `lsn` back. */
void wal_discard(const wal_state *wal, uint64_t lsn);

/* Start from {.wal = ..., .lsn = ...}. It sees only what has been flushed. */
typedef struct wal_reader {
    const wal_state *wal;
    uint64_t lsn; /* of the latest record returned */
    size_t next;
    size_t count;
    wal_record batch[1024];
} wal_reader;

/* Returns the next record, or NULL at the first that is absent or damaged. */
const wal_record *wal_next(wal_reader *reader);

#endif
