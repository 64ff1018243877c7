/*
 * Giving the server's 32-bit xids their epoch.
 *
 * Every xid in use is within 2^31 of the next one to be assigned, so any recent 64-bit xid tells
 * which lap it is in. The server's own counter would serve, but it changes with each transaction,
 * and every lookup would miss the processor's cache for it. This one changes once a page.
 */
#include "postgres.h"

#include "access/transam.h"
#include "port/atomics.h"
#include "storage/shmem.h"

#include "adapter.h"

static pg_atomic_uint64 *recent_xid;

Size adapter_xids_bytes(void)
{
    return CACHELINEALIGN(sizeof *recent_xid);
}

void adapter_xids_init(void)
{
    bool found;

    recent_xid = ShmemInitStruct("libslru recent xid", sizeof *recent_xid, &found);
    pg_atomic_init_u64(recent_xid, 0);
}

void adapter_xids_advance(uint64_t xid)
{
    pg_atomic_write_u64(recent_xid, xid);
}

uint64_t adapter_widen(TransactionId xid)
{
    const uint64_t recent = pg_atomic_read_u64(recent_xid);

    return recent + (uint64_t)(int64_t)(int32_t)(xid - (uint32_t)recent);
}

/*
 * At a wrap the counter jumps over the three special xids, onto a page that does not exist until
 * the next xid is assigned. The assigned xids then end with the lap.
 */
uint64_t adapter_next_xid(void)
{
    const uint64_t next = U64FromFullTransactionId(ReadNextFullTransactionId());
    const bool just_wrapped = next > UINT32_MAX && (TransactionId)next == FirstNormalTransactionId;

    return just_wrapped ? next - FirstNormalTransactionId : next;
}
