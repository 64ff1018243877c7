/*
 * Transactions and snapshots on a commit log: xids that are never reused, visibility, the horizon
 * for vacuum, and prepared transactions. An engine that gives out its own xids uses <slru/clog.h>.
 *
 * The rules in <slru/slru.h> and slru(7) apply to every function here, and the log must be one that
 * slru_txn_open has started. A call out of turn fails with SLRU_EINVAL, and its message names the
 * missing step. So does a call of <slru/clog.h> that would go behind this layer's back. Outside
 * redo, those may look anything up, finish a transaction that is detached or in doubt, and truncate
 * up to slru_txn_oldest_needed.
 */
#ifndef SLRU_TXN_H
#define SLRU_TXN_H

#include <slru/clog.h>
#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

#define SLRU_DETACHED_MAX 1024u /* prepared transactions at once */

typedef struct slru_snapshot slru_snapshot;

/*
 * Starts the log, after a crash or not, as if with SLRU_EXCLUSIVE. It sets *log and calls `redo`,
 * which replays the engine's WAL from its last checkpoint: slru_clog_extend for the xid of every
 * record, which keeps xids unique after a restore, and then slru_clog_commit, slru_clog_abort,
 * slru_clog_truncate or slru_txn_detach as the record says. `redo` also detaches the xids that were
 * prepared at that checkpoint. It may open other clients, but must not close its own. What is still
 * unfinished and not detached after that is aborted. Other processes then inherit the log, or join
 * it with slru_clog_open. With `redo` NULL, the engine has no WAL.
 *
 * The log is in the native format, and may be an existing one. Its control file and its backups
 * record this start, even if `redo` fails, and whether there is a WAL. From then on the first
 * writable open must be this one, and libslru 1.1 refuses the log.
 *
 * Nothing is erased. The next xid is past all that were ever given out or extended to, and at least
 * config->next_xid, so every start skips some, which read as aborted: up to 100,000, and about a
 * million after a crash with a WAL. On failure *log is NULL.
 * Errors: those of slru_clog_open and slru_clog_end_recovery, and SLRU_ENEEDRECOVERY (no `redo`,
 * after a crash with a WAL). If a change by any client failed during `redo`, that error; if it
 * returned nonzero, SLRU_EWAL unless that is an slru_code. In both cases nothing has been aborted.
 */
SLRU_API int slru_txn_open(const slru_config *config,
                           int (*redo)(void *context, slru_client *client), void *context,
                           slru_log **log, slru_error *error);

/*
 * Starts the client's transaction, of which it has one at a time and without subtransactions, and
 * stores an xid that was never given out before, whatever has crashed. Xids are leased ahead on
 * disk. While the background writer keeps up this does no I/O; otherwise one call in many writes
 * and syncs.
 *
 * If the client dies or closes, the next slru_txn_oldest_needed, checkpoint or round of the writer
 * aborts the transaction. After a precommit with a WAL it is in doubt instead: slru_clog_in_doubt
 * lists it, and the engine commits, aborts or detaches it as its WAL says.
 * Errors: SLRU_EBUSY (also during redo), SLRU_ELIMIT (the xids have run out), and those of
 * slru_clog_extend and slru_checkpoint.
 */
SLRU_API int slru_txn_begin(slru_client *client, uint64_t *xid);

/*
 * Call it before writing the commit or prepare record to the WAL. The commit then does no I/O and
 * cannot fail, and checkpoints wait for it. After a failure, repeat the call or abort.
 * Errors: those of slru_clog_reserve and slru_clog_begin_commit.
 */
SLRU_API int slru_txn_precommit(slru_client *client);

/*
 * Commits the client's transaction. With a WAL it follows slru_txn_precommit and the record, and
 * `lsn` is as for slru_clog_commit.
 *
 * With no WAL, the engine syncs its data first and `lsn` is 0. The call returns once the commit is
 * durable, and nobody sees it earlier. That takes one sync, which concurrent commits share, and two
 * more about once in 128 times. From here on the transaction can only commit: repeat the call after
 * an error. If the client dies or closes, the library completes it.
 * Errors: those of slru_clog_commit.
 */
SLRU_API int slru_txn_commit(slru_client *client, uint64_t lsn);

/*
 * Aborts the client's transaction. After a precommit, call it only if no byte of the record was
 * written; otherwise close the client, which leaves the commit in doubt.
 * Errors: those of slru_clog_abort, after which the transaction is still running.
 */
SLRU_API int slru_txn_abort(slru_client *client);

/*
 * Lets a prepared transaction run on with no client, and frees the client for another. The order is
 * slru_txn_precommit, the flushed prepare record, and this. Any client may detach an xid that was
 * left in doubt in between. No start remembers a detach, so redo repeats each; on a finished xid it
 * succeeds. To finish one, any client calls slru_clog_begin_commit, writes the record, and calls
 * slru_clog_finish. It needs a WAL.
 *
 * Detaching an xid drops every doubt about it, even one that a later commit has left. So the engine
 * must not let one client resolve an xid's doubt while another finishes that xid.
 * Errors: SLRU_ELIMIT (beyond SLRU_DETACHED_MAX; nothing has changed), and those of slru_clog_get.
 */
SLRU_API int slru_txn_detach(slru_client *client, uint64_t xid);

/*
 * Stores the horizon for vacuum and truncation: every xid before it is finished, and looks the same
 * to all snapshots, present and future. It never moves back while the log is open. Running and
 * prepared transactions, commits in doubt and snapshots hold it back, and slru_stats_report says
 * which. Dead clients are reaped first, and their transactions aborted. That costs a system call
 * for each client of another process that has a transaction or a snapshot.
 * Errors: SLRU_EBUSY (also during redo), SLRU_ENOMEM, and those of slru_clog_abort.
 */
SLRU_API int slru_txn_oldest_needed(slru_client *client, uint64_t *xid);

/*
 * Takes a snapshot of the commits made by one instant during the call. A client may hold several,
 * with or without a transaction, and through a read-only handle too, and each holds
 * slru_txn_oldest_needed back until it is released. It is used like its client, by one thread at a
 * time, and once the client has ended it can only be released.
 *
 * The call takes no lock, and allocates only to hold more than before. It never gives up or
 * approximates: if commits keep spoiling its attempts, new transactions wait for it, a millisecond
 * at most. A client's first snapshot reads the statuses from the oldest running xid on, and later
 * ones only what may have changed.
 * Errors: SLRU_EBUSY (during redo), SLRU_ENOMEM, those of slru_clog_get.
 */
SLRU_API int slru_snapshot_take(slru_client *client, slru_snapshot **snapshot);

/*
 * Stores whether `xid` had committed when the snapshot was taken, or is the transaction that the
 * snapshot's client is running now. The details of an error are in that client's slru_client_error.
 * Errors: SLRU_EUNASSIGNED (the xid has not been given out), SLRU_EINVAL (the client has ended),
 * and those of slru_clog_get.
 */
SLRU_API int slru_snapshot_sees(slru_snapshot *snapshot, uint64_t xid, bool *seen);

/* The same for each of `xids`. Old ones share reads of a file. After an error all are false. */
SLRU_API int slru_snapshot_sees_many(slru_snapshot *snapshot, const uint64_t *xids, size_t count,
                                     bool *seen);

/* Gives up a snapshot, before or after its client has ended. Never blocks. NULL is ignored. */
SLRU_API void slru_snapshot_release(slru_snapshot *snapshot);

#ifdef __cplusplus
}
#endif

#endif
