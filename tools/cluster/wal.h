/*
 * The records of PostgreSQL's WAL, from 9.6 to 18. Each is checked against its checksum and its
 * link to the one before, as the server does, and the first that fails ends the WAL. Which file
 * holds a segment is the caller's business.
 */
#ifndef TOOLS_CLUSTER_WAL_H
#define TOOLS_CLUSTER_WAL_H

#include <inttypes.h>

#include "cluster/control.h"
#include "cluster/words.h"
#include "source/packed.h"

#define LSN_FORMAT "%" PRIX32 "/%" PRIX32
#define LSN_HALVES(lsn) (uint32_t)((lsn) >> 32), (uint32_t)(lsn)

/* Half a lap of transactions that wrote anything cannot fit in this much WAL. */
#define WAL_SAME_LAP_BYTES (UINT64_C(32) << 30)

typedef enum wal_kind {
    WAL_OTHER,
    WAL_COMMIT, /* these three have `xid`, also for a prepared transaction, */
    WAL_ABORT,  /* and list its subtransactions */
    WAL_PREPARE,
    WAL_RUNNING,    /* lists transactions that were running */
    WAL_CHECKPOINT, /* cluster_checkpoint_decode takes its data */
    WAL_BACKUP_END,
    WAL_MULTIXACT, /* the data: id, first member's offset, count, then xid and mode of each member
                    */
    WAL_NEW_OFFSETS_PAGE,
    WAL_TRUNCATE_STATUSES, /* in these three, `xid` is the oldest entry that is kept */
    WAL_TRUNCATE_MULTIXACTS,
    WAL_TRUNCATE_TIMES
} wal_kind;

/* The marks that lie between a record's references to pages and its data. */
enum {
    WAL_MARK_TOP_XID = 252,
    WAL_MARK_ORIGIN = 253,
    WAL_MARK_LONG_DATA = 254,
    WAL_MARK_SHORT_DATA = 255
};

typedef struct wal_record {
    wal_kind kind;
    unsigned type; /* its resource manager, and the high bits of its info */
    uint64_t lsn;
    uint64_t end;  /* where the next begins, but for a page's header */
    bool is_first; /* no record came before it: initdb or pg_resetwal wrote it */
    uint32_t xid;  /* unless said above, of the transaction that wrote it, or 0 */
    uint32_t listed_count;
    const uint8_t *listed;
    bool omits_savepoints; /* from a list of running transactions */

    /* The record's data; for WAL_OTHER, all that follows its header. */
    const uint8_t *data;
    size_t bytes;
} wal_record;

static inline uint32_t wal_listed_xid(const wal_record *record, uint32_t index)
{
    return word_at(record->listed, index * sizeof(uint32_t));
}

typedef struct wal_walk {
    const cluster_control *cluster;

    /* Returns false if there is no file for the segment. The walk frees the data. */
    bool (*load)(void *state, uint64_t segment, file_bytes *loaded);

    /* Returns whether to go on. */
    bool (*visit)(void *state, const wal_record *record);
    void *state;
} wal_walk;

typedef struct wal_end {
    uint64_t lsn;       /* the end of the last sound record, or else where the walk began */
    uint64_t segment;   /* the one that was in hand, or wanted */
    const char *reason; /* "a record's checksum is wrong"; NULL if `visit` stopped the walk */
} wal_end;

/* The reason where a sound record is of another history than the one before. */
extern const char wal_unlinked[];

/* `start` is that of a record, or of a page, where the rest of an earlier record is passed over. */
wal_end wal_follow(const wal_walk *walk, uint64_t start);

/* The name that PostgreSQL gives a segment. */
short_text wal_name(const cluster_control *cluster, uint32_t timeline, uint64_t segment);

#endif
