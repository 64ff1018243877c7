/*
 * The module that slru-bench compiles and loads into PostgreSQL 15 or later. Its background workers
 * call the server's own commit log and subtransaction log, with no SQL in the way. A whole
 * transaction calls what the server's own do, with no commit record and none of the rest.
 */
#include <postgres.h>

#include <access/clog.h>
#include <access/subtrans.h>
#include <access/transam.h>
#include <fmgr.h>
#include <miscadmin.h>
#include <pgstat.h>
#include <postmaster/bgworker.h>
#include <storage/ipc.h>
#include <storage/proc.h>
#include <storage/procarray.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <utils/snapmgr.h>

#include "worker.h"

#if PG_VERSION_NUM >= 170000
#define CLOG_BUFFERS transaction_buffers
#define CLOG_STATISTICS "transaction"
#define PARENT_BUFFERS subtransaction_buffers
#define PARENT_STATISTICS "subtransaction"
#else
#define CLOG_BUFFERS CLOGShmemBuffers()
#define CLOG_STATISTICS "Xact"
#define PARENT_BUFFERS NUM_SUBTRANS_BUFFERS
#define PARENT_STATISTICS "Subtrans"
#endif

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init(void); /* NOLINT: the server chose the name */
PGDLLEXPORT void slru_bench_worker(Datum index);

static struct arena *server_arena;

static int server_status(void *context, uint64_t xid)
{
    XLogRecPtr lsn;

    (void)context;
    return TransactionIdGetStatus((TransactionId)xid, &lsn);
}

static int server_extend(void *context, uint64_t xid)
{
    (void)context;
    ExtendCLOG((TransactionId)xid);
    return 0;
}

/* The server batches contended commits only for a process that is setting its own xid. */
static int server_commit(void *context, uint64_t xid)
{
    (void)context;
    MyProc->xid = (TransactionId)xid;
    TransactionIdSetTreeStatus((TransactionId)xid, 0, NULL, TRANSACTION_STATUS_COMMITTED,
                               InvalidXLogRecPtr);
    return 0;
}

static int64_t server_parent(void *context, uint64_t xid)
{
    (void)context;
    return SubTransGetParent((TransactionId)xid);
}

static int server_set_parent(void *context, uint64_t xid, uint64_t parent)
{
    (void)context;
    ExtendSUBTRANS((TransactionId)xid);
    if (parent != 0)
        SubTransSetParent((TransactionId)xid, (TransactionId)parent);
    return 0;
}

static int server_checkpoint_parents(void *context)
{
    (void)context;
    CheckPointSUBTRANS();
    return 0;
}

/* One that stays open is entered as a prepared one is, and so needs no process. */
static int server_bare_transaction(struct worker *worker, bool stays_open)
{
    const TransactionId xid = XidFromFullTransactionId(GetNewTransactionId(false));

    (void)worker;
    if (stays_open) {
        static size_t opened;

        PreparedXactProcs[opened].xid = xid;
        ProcArrayAdd(&PreparedXactProcs[opened++]);
    } else {
        TransactionIdCommitTree(xid, 0, NULL);
    }
    ProcArrayEndTransaction(MyProc, xid);
    return 0;
}

static inline int server_transaction(void *context, const uint32_t *ages)
{
    static SnapshotData snapshot = {.snapshot_type = SNAPSHOT_MVCC};
    const TransactionId xid = XidFromFullTransactionId(GetNewTransactionId(false));
    int seen = 0;

    (void)context;
    (void)GetSnapshotData(&snapshot);
    for (size_t i = 0; i < TRANSACTION_CHECKS; i++) {
        const TransactionId asked = xid - 1 - ages[i];

        seen += !XidInMVCCSnapshot(asked, &snapshot) && TransactionIdDidCommit(asked);
    }
    TransactionIdCommitTree(xid, 0, NULL);
    ProcArrayEndTransaction(MyProc, xid);
    return seen;
}

static LINE_ALIGNED bool server_transactions(struct worker *worker, const uint32_t *ages,
                                             uint32_t count)
{
    return run_transactions(worker, server_transaction, ages, count);
}

/* What pg_stat_slru shows as blks_read, once this process has added its own. */
static uint64_t server_misses(void *context)
{
    const char *name =
        server_arena->workload == WORKLOAD_PARENTS ? PARENT_STATISTICS : CLOG_STATISTICS;

    (void)context;
    pgstat_report_stat(true);
    pgstat_clear_snapshot();
    return (uint64_t)pgstat_fetch_slru()[pgstat_get_slru_index(name)].blocks_read;
}

static bool server_run(struct worker *worker, const uint32_t *entries, uint32_t count);

static const struct operations server_operations = {
    .run = server_run,
    .status = server_status,
    .extend = server_extend,
    .commit = server_commit,
    .parent = server_parent,
    .set_parent = server_set_parent,
    .checkpoint_parents = server_checkpoint_parents,
    .transactions = server_transactions,
    .bare_transaction = server_bare_transaction,
    .misses = server_misses,
};

static bool server_run(struct worker *worker, const uint32_t *entries, uint32_t count)
{
    return workload_run(worker, &server_operations, entries, count);
}

/* An error in the server ends the worker without a return to its caller. */
static void report_exit(int code, Datum unused)
{
    (void)code;
    (void)unused;
    arena_fail(server_arena, "a worker exited");
}

void slru_bench_worker(Datum index)
{
    const bool parents = server_arena->workload == WORKLOAD_PARENTS;

    before_shmem_exit(report_exit, 0);
    BackgroundWorkerUnblockSignals();
    if (server_arena->workload == WORKLOAD_TRANSACTIONS)
        InitProcessPhase2();
    if (DatumGetUInt32(index) == 0) {
        server_arena->buffers = (uint32_t)(parents ? PARENT_BUFFERS : CLOG_BUFFERS);
        server_arena->memory_bytes = parents ? SUBTRANSShmemSize() : CLOGShmemSize();
    }
    worker_serve(server_arena, DatumGetUInt32(index), &server_operations, NULL);
}

static struct arena *map_arena(void)
{
    const char *number = getenv(ARENA_VARIABLE);
    const int descriptor = number ? (int)strtol(number, NULL, 10) : -1;
    struct stat file;

    if (descriptor < 0 || fstat(descriptor, &file) != 0 ||
        file.st_size != (off_t)sizeof(struct arena))
        elog(FATAL, "this module needs an slru-bench built for the same ABI as the server");

    void *arena =
        mmap(NULL, sizeof(struct arena), PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    if (arena == MAP_FAILED)
        elog(FATAL, "cannot map the benchmark's memory: %m");
    return arena;
}

void _PG_init(void)
{
    BackgroundWorker worker = {.bgw_name = "slru-bench worker",
                               .bgw_flags = BGWORKER_SHMEM_ACCESS,
                               .bgw_start_time = BgWorkerStart_RecoveryFinished,
                               .bgw_restart_time = BGW_NEVER_RESTART,
                               .bgw_function_name = "slru_bench_worker"};

    server_arena = map_arena();
    strlcpy(worker.bgw_library_name, shared_preload_libraries_string,
            sizeof worker.bgw_library_name);
    for (uint32_t index = 0; index < server_arena->workers; index++) {
        worker.bgw_main_arg = UInt32GetDatum(index);
        RegisterBackgroundWorker(&worker);
    }
}
