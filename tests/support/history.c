/* Known statuses for a commit log, and a pretend WAL. */
#include "support/history.h"

uint64_t mark_of(uint64_t page)
{
    return page * PAGE_XIDS + 100 + page % 4001 * 7;
}

void mark_pages(slru_client *client, uint64_t first, uint64_t end)
{
    for (uint64_t page = first; page < end; page++) {
        must_extend(client, mark_of(page) + 2);
        must_commit(client, mark_of(page));
        must_abort(client, mark_of(page) + 1);
    }
}

void expect_marks(slru_client *client, uint64_t first, uint64_t end)
{
    for (uint64_t page = first; page < end; page++) {
        expect_status(client, mark_of(page), SLRU_COMMITTED);
        expect_status(client, mark_of(page) + 1, SLRU_ABORTED);
        expect_status(client, mark_of(page) + 2, SLRU_IN_PROGRESS);
    }
}

void finish_xids(slru_client *client, uint64_t first, uint64_t end, uint64_t abort_every)
{
    for (uint64_t xid = first; xid < end; xid++) {
        if (xid == first || xid % PAGE_XIDS == 0)
            must_extend(client, xid);
        if (xid % abort_every == 0)
            must_abort(client, xid);
        else
            must_commit(client, xid);
    }
}

static int flush_wal(void *context, uint64_t lsn)
{
    pretend_wal *wal = context;
    wal->calls++;
    const int failure = wal->failure;
    if (failure)
        return failure;
    uint64_t seen = wal->flushed_lsn;
    while (seen < lsn && !atomic_compare_exchange_weak(&wal->flushed_lsn, &seen, lsn))
        continue;
    return 0;
}

void use_wal(slru_config *config, pretend_wal *wal)
{
    config->wal_flush = flush_wal;
    config->wal_context = wal;
}
