/* The server's access/subtrans.h: pg_subtrans, a temporary log that starts empty each time. */
#include "postgres.h"

#include "access/subtrans.h"
#include "access/transam.h"
#include "access/xlogutils.h"
#include "utils/snapmgr.h"

#include "adapter.h"

#define PAGE_XIDS SLRU_SUBTRANS_XIDS_PER_PAGE
#define SEGMENT_XIDS (ADAPTER_SEGMENT_PAGES * PAGE_XIDS)

#if PG_VERSION_NUM >= 180000
#define STATISTICS_NAME "subtransaction"
#else
#define STATISTICS_NAME "Subtrans"
#endif

adapter_log adapter_parents = {.directory = "pg_subtrans",
                               .statistics_name = STATISTICS_NAME,
                               .kind = SLRU_KIND_SUBTRANS,
                               .flags = SLRU_TEMPORARY};

static slru_client *client(void)
{
    return adapter_client(&adapter_parents);
}

static void check(const char *action, int result)
{
    adapter_check(&adapter_parents, action, result);
}

/* ---- Parents ---- */

/* A standby may first hear of a child that wrote no WAL when it sets that child's parent. */
void SubTransSetParent(TransactionId xid, TransactionId parent)
{
    if (unlikely(InRecovery))
        ExtendSUBTRANS(xid);
    check("store a parent in",
          slru_subtrans_set_parent(client(), adapter_widen(xid), adapter_widen(parent)));
}

TransactionId SubTransGetParent(TransactionId xid)
{
    uint64_t parent = InvalidTransactionId;

    if (TransactionIdIsNormal(xid))
        check("read a parent from",
              slru_subtrans_get_parent(client(), adapter_widen(xid), &parent));
    return (TransactionId)parent;
}

/* An ancestor older than TransactionXmin has ended for every snapshot, and may be truncated. */
TransactionId SubTransGetTopmostTransaction(TransactionId xid)
{
    uint64_t top = xid;

    if (TransactionIdIsNormal(xid))
        check("read a parent from",
              slru_subtrans_get_topmost_since(client(), adapter_widen(xid),
                                              adapter_widen(TransactionXmin), &top));
    return (TransactionId)top;
}

/* ---- Starting and checkpoints ---- */

Size SUBTRANSShmemSize(void)
{
    return adapter_shared_bytes();
}

void SUBTRANSShmemInit(void)
{
    adapter_open(&adapter_parents);
}

void BootStrapSUBTRANS(void)
{
}

/* A hot standby calls this before redo, and any other server after it. */
void StartupSUBTRANS(TransactionId oldestActiveXID)
{
    const uint64_t next = adapter_next_xid();
    const uint64_t oldest = Min(adapter_widen(oldestActiveXID), next);

    check("start",
          slru_set_range(client(), Max(oldest / PAGE_XIDS * PAGE_XIDS, FirstNormalTransactionId),
                         next));
}

/* Nothing here has to last, but a clean buffer saves a backend a write. */
void CheckPointSUBTRANS(void)
{
    adapter_checkpoint(&adapter_parents);
}

/* ---- Growing and shrinking ---- */

void ExtendSUBTRANS(TransactionId newestXact)
{
    check("extend", slru_subtrans_extend(client(), adapter_widen(newestXact)));
}

/* A standby can know of xids for which it has added no page yet, or have no range at all. */
void TruncateSUBTRANS(TransactionId oldestXact)
{
    const uint64_t oldest = Min(adapter_widen(oldestXact), adapter_stats(&adapter_parents).end_xid);

    check("truncate", slru_subtrans_truncate(client(), oldest / SEGMENT_XIDS * SEGMENT_XIDS));
}
