/* Filling a commit log with statuses that any process can check afterwards, and a pretend WAL. */
#ifndef TESTS_HISTORY_H
#define TESTS_HISTORY_H

#include "support/expect.h"

#include <slru/clog.h>

#include <stdatomic.h>

#define PAGE_XIDS ((uint64_t)SLRU_CLOG_XIDS_PER_PAGE)
#define SEGMENT_XIDS (32 * PAGE_XIDS)
#define LAP_XIDS (UINT64_C(1) << 32)

#define expect_status(client, xid, wanted) expect_call(client, slru_clog_get(client, xid), wanted)
#define must_extend(client, xid) expect_ok(client, slru_clog_extend(client, xid))
#define must_commit(client, xid) expect_ok(client, slru_clog_commit(client, xid, 0))
#define must_abort(client, xid) expect_ok(client, slru_clog_abort(client, xid))
#define must_checkpoint(client) expect_ok(client, slru_checkpoint(client))

/* An xid whose place differs from page to page, so that a page taken for another shows. */
uint64_t mark_of(uint64_t page);

/* For each page in [first, end): extends to it, commits its mark and aborts the xid after that. */
void mark_pages(slru_client *client, uint64_t first, uint64_t end);
void expect_marks(slru_client *client, uint64_t first, uint64_t end);

/* Extends over [first, end) and commits it all, except that multiples of `abort_every` abort. */
void finish_xids(slru_client *client, uint64_t first, uint64_t end, uint64_t abort_every);

typedef struct pretend_wal {
    _Atomic uint64_t flushed_lsn;
    _Atomic uint64_t calls;
    _Atomic int failure; /* what the hook returns, flushing nothing, while it is nonzero */
} pretend_wal;

/* Sets the WAL hook of `config`. */
void use_wal(slru_config *config, pretend_wal *wal);

#endif
