/* The write-ahead log of the simulated engine. A record's LSN is its position, counted from 1. */
#ifndef TESTS_DISK_WAL_H
#define TESTS_DISK_WAL_H

#include "support/random.h"

typedef enum record_type {
    RECORD_EXTEND,
    RECORD_COMMIT,      /* each member on its own */
    RECORD_COMMIT_TREE, /* the first member is the top */
    RECORD_ABORT,
    RECORD_PREPARE,
    RECORD_PARENT, /* `value` is how much older it is */
    RECORD_WRITE,  /* `bytes` at `offset` of a plain page, all made from `value` */
    RECORD_TRUNCATE,
    RECORD_CHECKPOINT, /* `entry` is the oldest running xid */
    RECORD_RECOVERED   /* a checkpoint, after aborting what was unfinished from `entry` up */
} record_type;

/* An entry is an xid or a plain page. The members are `count` entries, `stride` apart. */
typedef struct wal_record {
    record_type type;
    uint32_t count;
    uint32_t stride;
    uint32_t offset;
    uint32_t bytes;
    uint64_t entry;
    uint64_t value;
    uint64_t next; /* the first entry that is not assigned, once this record is written */
} wal_record;

enum {
    RECORD_MEMBERS_MAX = 160,
    WAL_RECORDS_MAX = 192
};

typedef struct sim_wal {
    uint32_t written;
    uint32_t flushed;
    uint32_t ever_written; /* records from `written` up to here were lost in a crash */
    wal_record records[WAL_RECORDS_MAX];
} sim_wal;

static inline uint64_t record_member(const wal_record *record, uint32_t index)
{
    return record->entry + (uint64_t)index * record->stride;
}

/* What a RECORD_WRITE stores at a position within its range. */
static inline uint8_t record_byte(const wal_record *record, uint32_t index)
{
    return (uint8_t)(record->value >> index % 8 * 8);
}

/* Keeps what was flushed and, half the time, some records after that. */
static inline void wal_crash(sim_wal *wal, random_source *random)
{
    if (random_below(random, 2) == 0)
        wal->flushed += (uint32_t)random_below(random, wal->written - wal->flushed + 1);
    wal->written = wal->flushed;
}

#endif
