/*
 * What the files of this layer share.
 *
 *   open.c         starting a log, and keeping the low-level calls from going behind our back
 *   transaction.c  begin, commit, abort and detach
 *   lease.c        why no xid is given out twice
 *   snapshot.c     taking a snapshot without a lock, and asking it
 *   horizon.c      oldest_needed, and the transactions of dead clients
 *   no_wal.c       commits and backups of an engine that has no WAL
 */
#ifndef SLRU_TXN_TXN_H
#define SLRU_TXN_TXN_H

#include "cache/record.h"
#include "clog/doubt.h"
#include "os/error.h"

/* The running xids of one word of statuses. */
typedef struct slru_running {
    uint64_t first; /* the word's first xid */
    uint64_t mask;  /* the low bit of each one's status */
} slru_running;

/* It sees the committed xids before `next` that are not in `running`. */
struct slru_snapshot {
    slru_client *client; /* NULL once that is closed */
    uint64_t oldest;     /* the first in `running`, or else `next` */
    uint64_t next;
    uint64_t quiet_first; /* none of `quiet_count` xids from here on was running */
    uint64_t quiet_count;
    slru_running *running; /* in order */
    size_t count;
    size_t room;

    /* So many at the start of `running` have not changed while cold_changes has this value. */
    size_t cold_count;
    uint64_t cold_changes;
    uint64_t aged_end; /* the xids before it are the next to turn cold */
    uint32_t takes;

    bool held;
    uint64_t taken_unix_ms;
    slru_snapshot *older; /* in the client's list of those held */
    slru_snapshot *newer; /* the same, or the next spare */
};

SLRU_FAST_PATH slru_txn_shared *slru_txn_of(const slru_client *client)
{
    return &client->parts.region->txn;
}

SLRU_FAST_PATH bool slru_txn_has_wal(const slru_client *client)
{
    return client->parts.region->ledger.txn_mode == SLRU_TXN_WITH_WAL;
}

/*
 * A change that fails during redo fails the start, whatever redo makes of it. A read-only handle
 * can have no part in redo.
 */
static inline void slru_txn_note_result(const slru_client *client, int result)
{
    int32_t none = 0;

    if (result < 0 && !slru_log_is_read_only(client->log) &&
        atomic_load(&client->parts.region->recovering))
        (void)atomic_compare_exchange_strong(&slru_txn_of(client)->redo_failure, &none, result);
}

/* ---- transaction.c ------------------------------------------------------------------------ */

void slru_txn_close_client(slru_client *client);

/* ---- lease.c ------------------------------------------------------------------------------ */

/* slru_client_enter, and then fails unless slru_txn_open has started the log and redo is over. */
int slru_txn_check_started(slru_client *client, slru_access access);

SLRU_FAST_PATH int slru_txn_enter(slru_client *client, slru_access access)
{
    if (SLRU_LIKELY(client != NULL && client->txn.ready[access] &&
                    !atomic_load_explicit(&client->parts.region->stale, memory_order_relaxed)))
        return 0;
    return slru_txn_check_started(client, access);
}

/* Makes sure that `xid` is leased and in the log, and raises ready_end past it. */
int slru_lease_cover(slru_client *client, uint64_t xid);

/* Renews the lease if it is running short. */
int slru_lease_renew(slru_client *client);

/* Has the control file keep the oldest running xid from before a checkpoint that succeeded. */
int slru_lease_after_checkpoint(slru_client *client);

/* ---- snapshot.c --------------------------------------------------------------------------- */

/* Gives the running xids of one instant in a list that is the caller's until it takes another. */
int slru_snapshot_list(slru_client *client, slru_snapshot **list);

/* The word that lists `xid`, or NULL if it is not listed. */
slru_running *slru_snapshot_find(const slru_snapshot *snapshot, uint64_t xid);

/* Frees the client's snapshots, except those held, which can then only be released. */
void slru_snapshot_end_all(slru_client *client);

SLRU_FAST_PATH uint64_t slru_running_bit(uint64_t xid)
{
    return UINT64_C(1) << slru_status_shift(xid);
}

SLRU_FAST_PATH uint64_t slru_running_oldest(const slru_running *word)
{
    return word->first + (uint64_t)__builtin_ctzll(word->mask) / SLRU_STATUS_BITS;
}

/* Call it before setting the status of `xid` and, for a commit, after beginning that. */
SLRU_FAST_PATH void slru_snapshot_warn(const slru_client *client, uint64_t xid)
{
    if (SLRU_UNLIKELY(xid < atomic_load(&slru_txn_of(client)->cold_end)))
        atomic_fetch_add(&slru_txn_of(client)->cold_changes, 1);
}

/* ---- horizon.c ---------------------------------------------------------------------------- */

/*
 * Does the work of slru_txn_oldest_needed if nobody is in the way. A later call reports a failure.
 */
void slru_horizon_try_advance(slru_client *client);

bool slru_is_detached(const slru_txn_shared *shared, uint64_t xid);

/* Frees the places of a detached xid that has finished. */
void slru_forget_detached(slru_txn_shared *shared, uint64_t xid);

/* Call it after storing to the client's record, with a full barrier in between: see horizon.c. */
SLRU_FAST_PATH void slru_txn_mark_active(const slru_client *client)
{
    const uint32_t position = client->txn.number % SLRU_ACTIVE_BITS;
    _Atomic uint64_t *word = &slru_txn_of(client)->active[position / 64];

    if (SLRU_UNLIKELY((atomic_load(word) >> position % 64 & 1) == 0))
        atomic_fetch_or(word, UINT64_C(1) << position % 64);
}

/* ---- no_wal.c ----------------------------------------------------------------------------- */

/* Durably commits `xid`, whose commit is begun or in doubt, and others with it. */
int slru_no_wal_commit(slru_client *client, uint64_t xid);

/* These leave out of a backup the commits that came after its start: see cache/kind.h. */
int slru_no_wal_before_backup(slru_client *client);
void slru_no_wal_edit_backup(const slru_client *client, uint64_t page, uint64_t *words,
                             uint64_t *oldest_running);
void slru_no_wal_after_backup(slru_client *client);

#endif
