/* The server's access/clog.h: pg_xact, and the two WAL records that describe its growth. */
#include "postgres.h"

#include "access/clog.h"
#include "access/transam.h"
#include "access/xlog.h"
#include "access/xloginsert.h"
#include "access/xlogutils.h"
#include "storage/shmem.h"

#include "adapter.h"

#define PAGE_XIDS SLRU_CLOG_XIDS_PER_PAGE
#define SEGMENT_XIDS ADAPTER_SEGMENT_XIDS

StaticAssertDecl(TRANSACTION_STATUS_IN_PROGRESS == SLRU_IN_PROGRESS &&
                     TRANSACTION_STATUS_COMMITTED == SLRU_COMMITTED &&
                     TRANSACTION_STATUS_ABORTED == SLRU_ABORTED &&
                     TRANSACTION_STATUS_SUB_COMMITTED == SLRU_SUB_COMMITTED,
                 "statuses pass between the server and the library unchanged");

/* A page as the WAL names it: counted within the lap. */
#if PG_VERSION_NUM >= 180000
typedef int64 wal_page;
#define STATISTICS_NAME "transaction"
#else
typedef int wal_page;
#define STATISTICS_NAME "Xact"
#endif

/* Gaps come from pg_resetwal, and from a truncation after the checkpoint at which redo starts. */
adapter_log adapter_commit_log = {.directory = "pg_xact",
                                  .statistics_name = STATISTICS_NAME,
                                  .kind = SLRU_KIND_CLOG,
                                  .flags = SLRU_ALLOW_GAPS};

static slru_client *client(void)
{
    return adapter_client(&adapter_commit_log);
}

static int check(const char *action, int result)
{
    return adapter_check(&adapter_commit_log, action, result);
}

/* ---- Statuses ---- */

/*
 * Redo asks about xids that have been truncated since its checkpoint, and a base backup can hold a
 * prepared transaction from after it. Neither had finished at the point that redo has come to, or
 * else the worst is a lock that is held until the next list of running transactions.
 */
XidStatus TransactionIdGetStatus(TransactionId xid, XLogRecPtr *lsn)
{
    const int status = slru_clog_get_lsn(client(), adapter_widen(xid), lsn);

    if (unlikely(status < 0) && InRecovery &&
        (status == SLRU_ETRUNCATED || status == SLRU_EUNASSIGNED ||
         (status == SLRU_ECORRUPT && adapter_is_in_gap(xid)))) {
        *lsn = InvalidXLogRecPtr;
        return TRANSACTION_STATUS_IN_PROGRESS;
    }
    return check("read a status from", status);
}

static bool redo_passes_over(TransactionId xid)
{
    const bool is_missing =
        slru_clog_get(client(), adapter_widen(xid)) == SLRU_ECORRUPT && adapter_is_in_gap(xid);

    if (is_missing)
        adapter_pass_over(adapter_widen(xid));
    return is_missing;
}

/* If part of a tree is in a gap, stores the outcome of the rest one by one, and returns true. */
static bool redo_around_gap(TransactionId top, const TransactionId *children, int count,
                            XidStatus status, XLogRecPtr lsn)
{
    bool meets_gap = redo_passes_over(top);

    for (int i = 0; !meets_gap && i < count; i++)
        meets_gap = redo_passes_over(children[i]);
    for (int i = -1; meets_gap && i < count; i++) {
        const TransactionId xid = i < 0 ? top : children[i];

        if (!redo_passes_over(xid))
            check("store a status in",
                  slru_clog_finish(client(), adapter_widen(xid), NULL, (slru_status)status, lsn));
    }
    return meets_gap;
}

static uint64_t widened_child(void *context, size_t index)
{
    return adapter_widen(((const TransactionId *)context)[index]);
}

/*
 * The server calls this in a critical section, where nothing may be allocated, so the children are
 * widened one at a time. It holds checkpoints back itself, so slru_clog_begin_commit is not needed.
 */
void TransactionIdSetTreeStatus(TransactionId xid, int nsubxids, TransactionId *subxids,
                                XidStatus status, XLogRecPtr lsn)
{
    const slru_subxids children = {(size_t)nsubxids, widened_child, subxids};

    if (unlikely(InRecovery) && redo_around_gap(xid, subxids, nsubxids, status, lsn))
        return;
    check("store a status in",
          slru_clog_finish(client(), adapter_widen(xid), nsubxids > 0 ? &children : NULL,
                           (slru_status)status, lsn));
}

/* ---- Starting and checkpoints ---- */

#if PG_VERSION_NUM < 180000
Size CLOGShmemBuffers(void)
{
    return adapter_layout(&adapter_commit_log).buffers;
}
#endif

Size CLOGShmemSize(void)
{
    return add_size(adapter_shared_bytes(), add_size(adapter_xids_bytes(), adapter_gaps_bytes()));
}

void CLOGShmemInit(void)
{
    adapter_xids_init();
    adapter_gaps_init();
    adapter_open(&adapter_commit_log);
}

/* An empty directory is a log in which no xid has been assigned. */
void BootStrapCLOG(void)
{
}

/*
 * Called before redo, when the next xid is the checkpoint's. The log begins with its oldest file
 * and not with the checkpoint's oldest xid, so that all that a stock server could read is in reach.
 */
void StartupCLOG(void)
{
    const uint64_t next = adapter_next_xid();

    adapter_xids_advance(next);

    int result = slru_set_range(client(), 0, next);

    /* If the newest segment was truncated, so were all before it, and the log starts after it. */
    if ((result == SLRU_ECORRUPT || result == SLRU_ENOTFOUND) && adapter_is_in_gap(next - 1)) {
        const uint64_t after = ((next - 1) / SEGMENT_XIDS + 1) * SEGMENT_XIDS;

        adapter_pass_over(next - 1);
        result = slru_set_range(client(), after, after);
    }
    check("start", result);
}

/* Called after redo. The server takes a crashed xid for aborted by itself, so none is marked. */
void TrimCLOG(void)
{
    const uint64_t next = adapter_next_xid();

    adapter_check_gaps();
    check("end the recovery of", slru_clog_end_recovery(client(), next, next, NULL, 0));
    adapter_check(&adapter_parents, "end the recovery of",
                  slru_subtrans_end_recovery(adapter_client(&adapter_parents), next));
}

void CheckPointCLOG(void)
{
    adapter_check_gaps();
    adapter_checkpoint(&adapter_commit_log);
}

/* The library syncs its own files, so the checkpointer is never asked to. */
int clogsyncfiletag(const FileTag *ftag, char *path)
{
    (void)ftag;
    strlcpy(path, adapter_commit_log.directory, MAXPGPATH);
    errno = ENOTSUP;
    return -1;
}

/* ---- Growing and shrinking ---- */

static wal_page page_of(TransactionId xid)
{
    return (wal_page)(xid / PAGE_XIDS);
}

static uint64_t last_xid_of(wal_page page)
{
    return adapter_widen((TransactionId)page * PAGE_XIDS + (PAGE_XIDS - 1));
}

static XLogRecPtr write_record(uint8 type, void *data, uint16 bytes)
{
    XLogBeginInsert();
    XLogRegisterData(data, bytes);
    return XLogInsert(RM_CLOG_ID, type);
}

static void add_page(wal_page page)
{
    const uint64_t last = last_xid_of(page);

    check("extend", slru_clog_extend(client(), last));
    adapter_xids_advance(last);
}

/* Called for each xid before it is assigned, one at a time. */
void ExtendCLOG(TransactionId newestXact)
{
    wal_page page = page_of(newestXact);

    /* A failure to join is an error here. In the commit it would end the server. */
    (void)client();
    if (newestXact % PAGE_XIDS == 0 || newestXact == FirstNormalTransactionId) {
        add_page(page);
        (void)write_record(CLOG_ZEROPAGE, &page, sizeof page);
    }
}

/* Whole segments only, since the server expects to read any xid whose file is still there. */
static uint64_t horizon_for(const xl_clog_truncate *record)
{
    return last_xid_of(record->pageno) / SEGMENT_XIDS * SEGMENT_XIDS;
}

/* First pg_xact_status learns that the xids are gone, and then they go. */
static void apply_truncation(const xl_clog_truncate *record)
{
    AdvanceOldestClogXid(record->oldestXact);
    if (adapter_explain_gaps(horizon_for(record)))
        check("truncate", slru_clog_truncate(client(), horizon_for(record)));
}

void TruncateCLOG(TransactionId oldestXact, Oid oldestxid_datoid)
{
    xl_clog_truncate record = {
        .pageno = page_of(oldestXact), .oldestXact = oldestXact, .oldestXactDb = oldestxid_datoid};

    if (horizon_for(&record) <= adapter_stats(&adapter_commit_log).oldest_xid)
        return;

    /* The flush also covers the freezing that made these statuses needless. */
    XLogFlush(write_record(CLOG_TRUNCATE, &record, sizeof record));
    apply_truncation(&record);
}

void clog_redo(XLogReaderState *record)
{
    const uint8 type = XLogRecGetInfo(record) & XLR_RMGR_INFO_MASK;
    xl_clog_truncate truncation;
    wal_page page;

    switch (type) {
    case CLOG_ZEROPAGE:
        memcpy(&page, XLogRecGetData(record), sizeof page);
        add_page(page);
        break;
    case CLOG_TRUNCATE:
        memcpy(&truncation, XLogRecGetData(record), sizeof truncation);
        apply_truncation(&truncation);
        break;
    default:
        elog(PANIC, "libslru cannot replay a commit log record of type %#x", type);
    }
}
