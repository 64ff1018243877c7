/*
 * PostgreSQL's commit log and subtransaction log, kept by libslru.
 *
 * commit_log.c implements the server's access/clog.h and parents.c its access/subtrans.h. This is
 * what they share. The postmaster opens both logs, every other process inherits them over fork, and
 * each opens a client when it first needs one.
 *
 * The logs open in recovery and without a range. The startup process sets the range once it has
 * read the checkpoint, and ends recovery after redo. If a child crashes, the postmaster abandons
 * the logs and opens them again. writer.c runs the background writers. docs/postgres.md says how to
 * build such a server, and how it differs from a stock one.
 */
#ifndef SLRU_ADAPTER_H
#define SLRU_ADAPTER_H

#include <slru/subtrans.h>

#ifdef PG_VERSION_NUM /* from postgres.h, which comes first */
#if PG_VERSION_NUM / 10000 != 15 && PG_VERSION_NUM / 10000 != 18
#error "the adapter supports PostgreSQL 15 and 18"
#endif
#if defined(EXEC_BACKEND) || BLCKSZ != SLRU_PAGE_BYTES
#error "the adapter needs a server that forks, with pages of 8 KiB"
#endif
#endif

#define ADAPTER_SEGMENT_PAGES UINT64_C(32)
#define ADAPTER_SEGMENT_XIDS (ADAPTER_SEGMENT_PAGES * SLRU_CLOG_XIDS_PER_PAGE) /* of pg_xact */

/* One of the two logs, as this process has it. */
typedef struct adapter_log {
    const char *directory;
    const char *statistics_name; /* its row in pg_stat_slru */
    slru_kind kind;
    uint32_t flags;
    slru_log *log;
    slru_client *client;     /* NULL until adapter_client */
    slru_counters *reported; /* shared: what pg_stat_slru has had. Guard: that view's lock */
} adapter_log;

extern adapter_log adapter_commit_log;
extern adapter_log adapter_parents;

/* ---- logs.c ---- */

/* What a log needs in the server's own shared memory. Its cache is a region of the library's. */
Size adapter_shared_bytes(void);

/* The sizes that the server's settings come to. */
slru_layout adapter_layout(const adapter_log *log);

/* Opens the log, until the server's shared memory is given up. */
void adapter_open(adapter_log *log);

slru_client *adapter_open_client(adapter_log *log);

static inline slru_client *adapter_client(adapter_log *log)
{
    return likely(log->client != NULL) ? log->client : adapter_open_client(log);
}

slru_stats adapter_stats(const adapter_log *log);

/*
 * Reports "libslru cannot ACTION DIRECTORY" at `level`, with the library's message as the detail.
 */
void adapter_report(const adapter_log *log, int level, const char *action, const slru_error *error);

/* Raises the client's error if `result` is one, and otherwise returns it. */
static inline int adapter_check(const adapter_log *log, const char *action, int result)
{
    if (unlikely(result < 0))
        adapter_report(log, ERROR, action, slru_client_error(log->client));
    return result;
}

void adapter_checkpoint(adapter_log *log);

/* ---- xids.c: the server's xids wrap at 2^32, and the library's do not ---- */

Size adapter_xids_bytes(void);
void adapter_xids_init(void);

/* Says that `xid` is among the newest. It must be called at least once in 2^20 xids. */
void adapter_xids_advance(uint64_t xid);

/* The 64-bit xid that is nearest to the newest and has these low bits. */
uint64_t adapter_widen(TransactionId xid);

/* The end of the xids that the server has assigned. */
uint64_t adapter_next_xid(void);

/* ---- gaps.c: segments of pg_xact that are missing when redo wants them ---- */

Size adapter_gaps_bytes(void);
void adapter_gaps_init(void);
bool adapter_is_in_gap(uint64_t xid);

/* Notes that redo cannot store the outcome of `xid`. */
void adapter_pass_over(uint64_t xid);

/* Notes a truncation. Returns false if it falls short of an xid that was passed over. */
bool adapter_explain_gaps(uint64_t horizon);

/* Raises an error if an xid was passed over, and no truncation has explained that. */
void adapter_check_gaps(void);

/* ---- files.c ---- */

/* File access with the server's wait events, descriptor accounting and `fsync` setting. */
slru_io adapter_io(void);

/* ---- statistics.c ---- */

/* Adds to pg_stat_slru what all processes have done since the last call. */
void adapter_report_statistics(const adapter_log *log);

#endif
