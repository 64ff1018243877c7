/*
 * The commit log: the status of every transaction id (xid), two bits each.
 *
 * Xids run from 1 to SLRU_XID_MAX and never wrap. In PostgreSQL's format, those that are 1 or 2
 * modulo 2^32 are always committed, and multiples of 2^32 are invalid like 0. The rules on results,
 * threads and blocking in <slru/slru.h> and slru(7) apply to every function here.
 */
#ifndef SLRU_CLOG_H
#define SLRU_CLOG_H

#include <slru/slru.h>

#ifdef __cplusplus
extern "C" {
#endif

#define SLRU_CLOG_XIDS_PER_PAGE 32768u
#define SLRU_IN_DOUBT_MAX 2048u      /* with more at once, checkpoints fail until recovery */
#define SLRU_GROUP_COMMITS_MAX 1024u /* begun at once, in the groups of all clients */

typedef enum slru_status {
    SLRU_IN_PROGRESS = 0,
    SLRU_COMMITTED = 1,
    SLRU_ABORTED = 2,
    SLRU_SUB_COMMITTED = 3 /* its tree is being committed, and the top decides */
} slru_status;

/* Opens a commit log, in every other way like slru_pages_open. */
SLRU_API int slru_clog_open(const slru_config *config, slru_log **log, slru_error *error);

/*
 * Declares the xids up to `xid` assigned; repeating it is harmless and cheap. A new page takes a
 * bank lock, and I/O only for an eviction.
 * Errors: SLRU_ELIMIT (more than SLRU_EXTEND_PAGES_MAX pages ahead or, in PostgreSQL's format, onto
 * a file name that is still live), SLRU_EIO, SLRU_EWAL, SLRU_ECORRUPT, SLRU_EBUSY.
 */
SLRU_API int slru_clog_extend(slru_client *client, uint64_t xid);

/*
 * Returns an slru_status. Never waits for a lock, writes a file or calls the WAL hook; reads the
 * file if neither the cache nor the summary has the answer.
 * Errors: SLRU_ETRUNCATED, SLRU_EUNASSIGNED, SLRU_ECORRUPT, SLRU_EIO, SLRU_EBUSY (the page was
 * rewritten under every read for timeout_ms).
 */
SLRU_API int slru_clog_get(slru_client *client, uint64_t xid);

/*
 * Stores what slru_clog_get returns for each xid, errors included, and returns 0 or the first error
 * in the array. The xids are looked up in no particular order. For each 262,144 of them it reads a
 * sector at most once, unless it finds damage or has to confirm an unfinished status.
 */
SLRU_API int slru_clog_get_many(slru_client *client, const uint64_t *xids, size_t count,
                                int8_t *statuses);

/*
 * Like slru_clog_get; the status is durable once the WAL is flushed to *lsn. That may be the later
 * LSN of a neighbour, since 1,024 xids share one, and is 0 if the WAL is known to be flushed that
 * far.
 */
SLRU_API int slru_clog_get_lsn(slru_client *client, uint64_t xid, uint64_t *lsn);

/*
 * Like slru_clog_get_lsn, but makes no system call and never waits, so that it suits a caller who
 * holds a page latch. `lsn` may be NULL.
 * Errors: SLRU_EUNCACHED (the status is not in memory, or its page is just being replaced),
 * SLRU_ETRUNCATED, SLRU_EUNASSIGNED.
 */
SLRU_API int slru_clog_try_get(slru_client *client, uint64_t xid, uint64_t *lsn);

/*
 * Like slru_clog_get, but if the status is not in memory it brings in the whole page. This client's
 * slru_clog_try_get then succeeds for the page that was brought in, unless part of it is damaged.
 * That lasts at least until the page is evicted, or the client uses another page in any call but
 * slru_clog_try_get.
 */
SLRU_API int slru_clog_load(slru_client *client, uint64_t xid);

/*
 * Like slru_clog_get_many for the xids from `first` on. It reads an undamaged page at most once and
 * displaces nothing from the cache or the summary. The result is not one instant's snapshot. In the
 * statistics each page counts as one lookup.
 * Errors: also SLRU_EINVAL (the range would pass 2^64 - 1).
 */
SLRU_API int slru_clog_get_range(slru_client *client, uint64_t first, size_t count,
                                 int8_t *statuses);

/*
 * Looks for the first xid in [from, to) whose status is in the set `statuses`, which has the bit
 * `1u << status` for each. Returns 1 and stores it in *xid, or returns 0 if there is none. It reads
 * like slru_clog_get_range, and in PostgreSQL's format passes over multiples of 2^32.
 * Errors: those of slru_clog_get, for the first xid that it comes to and cannot read; SLRU_EINVAL
 * (`from` is 0 or past `to`, or the set is empty or has other bits).
 */
SLRU_API int slru_clog_find(slru_client *client, uint64_t from, uint64_t to, unsigned statuses,
                            uint64_t *xid);

/*
 * Call it before writing a commit or abort record to the WAL: it loads the pages of `xids`,
 * subtransactions included, and keeps them cached. This client's next commit or abort of those xids
 * then does no I/O, calls no hook and cannot fail, short of a conflict or a wrong argument. It
 * blocks like slru_clog_commit.
 *
 * The client's first commit or abort of one of `xids` releases the reservation or, while it has a
 * group begun, the call that ends the group. So do its end and its next reservation, even one that
 * fails or is of no xids. Nothing ever waits for a reservation, checkpoints and truncations
 * included.
 *
 * All clients together can reserve, in each bank, its buffers less its share of the pinned pages
 * (rounded up) less one. Clients can share a page. A failure reserves nothing.
 * Errors: SLRU_ELIMIT (at once, beyond that; try again later, commit without a reservation, or
 * abort), SLRU_ENOMEM, and those of slru_clog_commit.
 */
SLRU_API int slru_clog_reserve(slru_client *client, const uint64_t *xids, size_t count);

/*
 * Call it before writing the commit record to the WAL, and write that only if it succeeds. Until
 * this client commits or aborts `xid`, checkpoints and truncations past it wait, and no other
 * client can abort it. If that commit or abort fails, or the client dies or closes, the commit is
 * in doubt. Engines with their own interlocks skip it. It is a full memory fence, as is the start
 * of a checkpoint, and blocks only as slru_clog_get does.
 * Errors: those of slru_clog_get, SLRU_ECONFLICT (it has aborted), SLRU_EBUSY (it is being aborted
 * or truncated; both calls may fail, and either can be repeated), SLRU_EINVAL (another commit is
 * begun), SLRU_ELIMIT (it is more than 2^43 xids old).
 */
SLRU_API int slru_clog_begin_commit(slru_client *client, uint64_t xid);

/*
 * Begins many commits, for the leader of a group commit, and adds them to any that it began this
 * way before. Each is then like one of slru_clog_begin_commit, and this client commits or aborts
 * them in any order, alone or as trees. A failure begins none.
 * Errors: also SLRU_ELIMIT (beyond SLRU_GROUP_COMMITS_MAX).
 */
SLRU_API int slru_clog_begin_group(slru_client *client, const uint64_t *xids, size_t count);

/*
 * Marks `xid` committed; repeating it succeeds. The status reaches a file only once the WAL is
 * flushed to `lsn` (0: it is already). Until then the commit is asynchronous: lookups see it at
 * once, but a crash can take it back. On a cached page it takes no lock and never blocks, unless
 * that page is being evicted. Otherwise it reads the page, and may evict another.
 * Errors: SLRU_ECONFLICT, SLRU_EWAL (also for an LSN without a hook), and those of slru_clog_get,
 * of which SLRU_EBUSY, SLRU_ECORRUPT and SLRU_EIO can come from the eviction too.
 */
SLRU_API int slru_clog_commit(slru_client *client, uint64_t xid, uint64_t lsn);

/*
 * Commits `xid` and its subtransactions, on any number of pages, as one: no member reads as
 * committed while another reads as in progress. It is fastest with `subxids` in order, and implies
 * slru_clog_begin_commit. Errors: those of slru_clog_commit. An aborted or out-of-range member
 * changes nothing; after any other failure the commit is in doubt.
 */
SLRU_API int slru_clog_commit_tree(slru_client *client, uint64_t xid, const uint64_t *subxids,
                                   size_t count, uint64_t lsn);

/*
 * Marks `xid` aborted, like slru_clog_commit with an LSN of 0. See also slru_clog_finish.
 * Errors: also SLRU_EBUSY, at once, if another client that lives has begun its commit.
 */
SLRU_API int slru_clog_abort(slru_client *client, uint64_t xid);

/*
 * Aborts `xid` and then its subtransactions. Errors: those of slru_clog_abort. A committed, begun
 * or out-of-range member changes nothing; after any other failure, repeat the call.
 */
SLRU_API int slru_clog_abort_tree(slru_client *client, uint64_t xid, const uint64_t *subxids,
                                  size_t count);

/*
 * A transaction's subtransactions, however the engine keeps them. `at` returns the one at `index`,
 * which goes up from 0 to count - 1, as many as three times over. It must give the same answers
 * each time, and must not call the library.
 */
typedef struct slru_subxids {
    size_t count;
    uint64_t (*at)(void *context, size_t index);
    void *context;
} slru_subxids;

/*
 * The general form of the four calls above: gives `xid` and its `subxids` (NULL: none) the
 * `outcome`, SLRU_COMMITTED or SLRU_ABORTED, which reaches a file only once the WAL is flushed to
 * `lsn`. An abort needs its record's LSN if the xid could still commit were that record lost: if it
 * is prepared, or if a replica that lacks the record could be promoted and assign it again.
 * Otherwise the abort may reach the disk first, and redo of the commit fails with SLRU_ECONFLICT.
 * None of the five allocates memory. Blocking and errors are those of the call that it stands for,
 * which without subtransactions is not a tree's; any other `outcome` is SLRU_EINVAL.
 */
SLRU_API int slru_clog_finish(slru_client *client, uint64_t xid, const slru_subxids *subxids,
                              slru_status outcome, uint64_t lsn);

/*
 * Returns how many commits are in doubt, and stores up to `capacity` of them in `xids`.
 * Checkpoints, and truncations past them, fail until the engine, going by its WAL, repeats each
 * commit (the whole tree, if it was one) or aborts it, from any client. One whose status cannot be
 * read stays listed.
 * Errors: SLRU_EBUSY.
 */
SLRU_API int slru_clog_in_doubt(slru_client *client, uint64_t *xids, size_t capacity);

/*
 * Durably gives up the xids before `oldest_xid`, and removes the segments that hold nothing else.
 * The horizon never moves back. Waits for the begun commits of those xids, for a checkpoint, a
 * backup or another truncation, and for I/O.
 * Errors: SLRU_EINDOUBT (one of them is in doubt), SLRU_EINVAL (this client or thread has begun
 * one), SLRU_EUNASSIGNED, SLRU_EIO (also after a failed sync), SLRU_EBUSY.
 */
SLRU_API int slru_clog_truncate(slru_client *client, uint64_t oldest_xid);

/*
 * Ends recovery, after redo by the ordinary extend, commit and abort (which, in recovery, succeed
 * without effect below the horizon). Aborts what is unfinished in [oldest_running, next_xid) except
 * the `prepared` xids, erases everything from next_xid up, and makes the whole log durable. No
 * other client may be changing the log. Blocks like a checkpoint and a truncation, and can be
 * repeated if it fails.
 * Errors that change no status: SLRU_ECONFLICT (it would erase a commit: next_xid is too low, or
 * redo stopped short), SLRU_EINDOUBT (a commit is begun or in doubt), SLRU_ECORRUPT (the range or a
 * later page is damaged or outdated, or a segment is missing or short), SLRU_EINVAL (not in
 * recovery, or the end is below the horizon), SLRU_ENOMEM. Also those of slru_checkpoint and of
 * extension. Before the range, a native log has only its newest four segments checked, and with
 * SLRU_ALLOW_GAPS any log only its newest.
 */
SLRU_API int slru_clog_end_recovery(slru_client *client, uint64_t oldest_running, uint64_t next_xid,
                                    const uint64_t *prepared, size_t count);

/*
 * The same for an engine that goes back in time on purpose, as in point-in-time recovery. It erases
 * the xids from next_xid up without reading them, commits too.
 */
SLRU_API int slru_clog_rewind(slru_client *client, uint64_t oldest_running, uint64_t next_xid,
                              const uint64_t *prepared, size_t count);

#ifdef __cplusplus
}
#endif

#endif
