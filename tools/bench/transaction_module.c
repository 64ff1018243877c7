/*
 * The module of the transactions scenario, for PostgreSQL 15 or later. Its workers call what the
 * server's own transactions call, with no commit record and none of the rest of a transaction.
 */
#include <postgres.h>

#include <access/transam.h>
#include <fmgr.h>
#include <miscadmin.h>
#include <postmaster/bgworker.h>
#include <storage/proc.h>
#include <storage/procarray.h>
#include <sys/mman.h>
#include <utils/snapmgr.h>

#include "transaction_worker.h"

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init(void); /* NOLINT: the server chose the name */
PGDLLEXPORT void slru_bench_transactions(Datum index);

static struct track *server_track;
static size_t opened;

/* One that stays open is entered as a prepared one is, and so needs no process. */
static void run_bare_transaction(bool stays_open)
{
    const TransactionId xid = XidFromFullTransactionId(GetNewTransactionId(false));

    if (stays_open) {
        PreparedXactProcs[opened].xid = xid;
        ProcArrayAdd(&PreparedXactProcs[opened++]);
    } else {
        TransactionIdCommitTree(xid, 0, NULL);
    }
    ProcArrayEndTransaction(MyProc, xid);
}

static inline uint32_t run_transaction(const uint16_t *ages)
{
    static SnapshotData snapshot = {.snapshot_type = SNAPSHOT_MVCC};
    const TransactionId xid = XidFromFullTransactionId(GetNewTransactionId(false));
    uint32_t seen = 0;

    (void)GetSnapshotData(&snapshot);
    for (size_t i = 0; i < TRANSACTION_CHECKS; i++) {
        const TransactionId asked = xid - 1 - ages[i];

        seen += !XidInMVCCSnapshot(asked, &snapshot) && TransactionIdDidCommit(asked);
    }
    TransactionIdCommitTree(xid, 0, NULL);
    ProcArrayEndTransaction(MyProc, xid);
    return seen;
}

void slru_bench_transactions(Datum index)
{
    BackgroundWorkerUnblockSignals();
    InitProcessPhase2();
    serve_track(server_track, DatumGetUInt32(index));
}

void _PG_init(void)
{
    const char *number = getenv(ARENA_VARIABLE);
    BackgroundWorker worker = {.bgw_name = "slru-bench worker",
                               .bgw_flags = BGWORKER_SHMEM_ACCESS,
                               .bgw_start_time = BgWorkerStart_RecoveryFinished,
                               .bgw_restart_time = BGW_NEVER_RESTART,
                               .bgw_function_name = "slru_bench_transactions"};

    if (number == NULL)
        elog(FATAL, "this module is for slru-bench");
    server_track = mmap(NULL, sizeof *server_track, PROT_READ | PROT_WRITE, MAP_SHARED,
                        (int)strtol(number, NULL, 10), 0);
    if (server_track == MAP_FAILED)
        elog(FATAL, "cannot map the benchmark's memory: %m");
    strlcpy(worker.bgw_library_name, shared_preload_libraries_string,
            sizeof worker.bgw_library_name);
    for (uint32_t index = 0; index < server_track->workers; index++) {
        worker.bgw_main_arg = UInt32GetDatum(index);
        RegisterBackgroundWorker(&worker);
    }
}
