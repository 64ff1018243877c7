/* Opening and leaving the two logs, each process's clients, and errors. */
#include "postgres.h"

#include "access/xlog.h"
#include "miscadmin.h"
#include "storage/fd.h"
#include "storage/ipc.h"
#include "storage/proc.h"
#include "storage/shmem.h"
#if PG_VERSION_NUM >= 180000
#include "pgstat.h"
#include "utils/guc_hooks.h"
#endif

#include "adapter.h"

enum {
    SPARE_CLIENTS = 8, /* for slru-dump and other readers */
    CACHED_FILES_MAX = 128
};

/* An error must not jump out through the library, so here it ends the server, as in a commit. */
static int flush_wal(void *context, uint64_t lsn)
{
    (void)context;
    START_CRIT_SECTION();
    XLogFlush(lsn);
    END_CRIT_SECTION();
    return 0;
}

static void log_writer_error(void *context, const slru_error *error)
{
    adapter_report(context, LOG, "write back", error);
}

#if PG_VERSION_NUM >= 180000

static uint32_t buffers_setting(const adapter_log *log)
{
    return (uint32_t)(log->kind == SLRU_KIND_CLOG ? transaction_buffers : subtransaction_buffers);
}

static bool check_buffers(int buffers)
{
    if (buffers == 0 || (uint32_t)buffers >= SLRU_BUFFERS_MIN)
        return true;
    GUC_check_errdetail("libslru needs at least %u buffers, or 0 to choose for itself.",
                        SLRU_BUFFERS_MIN);
    return false;
}

/* The server expects these two from whoever implements the logs. */
bool check_transaction_buffers(int *newval, void **extra, GucSource source)
{
    (void)extra;
    (void)source;
    return check_buffers(*newval);
}

bool check_subtrans_buffers(int *newval, void **extra, GucSource source)
{
    return check_transaction_buffers(newval, extra, source);
}

#else

static uint32_t buffers_setting(const adapter_log *log)
{
    (void)log;
    return 0;
}

#endif

static slru_config configuration(const adapter_log *log)
{
    /*
     * The server lets a third of its descriptors go to code like ours. Lookups of parents are near.
     */
    const int files = max_files_per_process / (log->kind == SLRU_KIND_CLOG ? 8 : 64);
    slru_config config = SLRU_CONFIG_INIT;

    /*
     * The server replays its WAL at every start, if only for zero records, and it is the startup
     * process that learns where from. A server waits for a slow disk for as long as it takes.
     */
    config.flags = log->flags | SLRU_POSTMASTER | SLRU_EXCLUSIVE | SLRU_RECOVER | SLRU_DEFER_RANGE;
    config.timeout_ms = SLRU_NONE;
    config.directory = log->directory;
    config.kind = log->kind;
    config.format = SLRU_FORMAT_POSTGRES;
    config.shared_buffers = (uint64_t)NBuffers * BLCKSZ;
    config.buffers = buffers_setting(log);
    config.max_clients =
        Min((uint32_t)MaxBackends + NUM_AUXILIARY_PROCS + SPARE_CLIENTS, SLRU_CLIENTS_MAX);
    config.cached_files = (uint32_t)Min(Max(files, 1), CACHED_FILES_MAX);
    config.wal_flush = flush_wal;
    return config;
}

Size adapter_shared_bytes(void)
{
    return CACHELINEALIGN(sizeof(slru_counters));
}

slru_layout adapter_layout(const adapter_log *log)
{
    const slru_config config = configuration(log);
    slru_layout layout;
    slru_error error;

    if (slru_plan(&config, &layout, &error) < 0)
        adapter_report(log, FATAL, "size", &error);
    return layout;
}

/*
 * After an orderly stop the checkpointer has written everything and every client is closed, so
 * closing only removes the shared region. After a child's crash it would write pages that cannot be
 * trusted, and for which the postmaster cannot flush the WAL. Then the log is abandoned.
 */
static void leave_log(int code, Datum argument)
{
    adapter_log *log = (adapter_log *)DatumGetPointer(argument);
    slru_stats stats;

    if (code == 0 && slru_stats_get(log->log, &stats) == 0 && stats.clients == 0 &&
        stats.dirty_pages == 0)
        (void)slru_close(log->log);
    else
        slru_abandon(log->log);
    log->log = NULL;
}

void adapter_open(adapter_log *log)
{
    const slru_io io = adapter_io();
    slru_config config = configuration(log);
    slru_error error;
    bool found;

    log->reported = ShmemInitStruct(log->directory, sizeof *log->reported, &found);
    *log->reported = (slru_counters){0};
    config.io = &io;
    config.log_hook = log_writer_error;
    config.log_context = log;
    if ((log->kind == SLRU_KIND_CLOG ? slru_clog_open(&config, &log->log, &error)
                                     : slru_subtrans_open(&config, &log->log, &error)) < 0)
        adapter_report(log, FATAL, "open", &error);
    on_shmem_exit(leave_log, PointerGetDatum(log));
}

static void close_client(int code, Datum argument)
{
    adapter_log *log = (adapter_log *)DatumGetPointer(argument);

    (void)code;
    slru_client_close(log->client);
    log->client = NULL;
}

slru_client *adapter_open_client(adapter_log *log)
{
    slru_error error;

    if (slru_client_open_with_error(log->log, &log->client, &error) < 0)
        adapter_report(log, ERROR, "join", &error);
    on_shmem_exit(close_client, PointerGetDatum(log));
    return log->client;
}

slru_stats adapter_stats(const adapter_log *log)
{
    slru_stats stats;
    const int result = slru_stats_get(log->log, &stats);

    if (result < 0)
        elog(ERROR, "libslru has no statistics of %s: %s", log->directory, slru_strerror(result));
    return stats;
}

static int set_sqlstate(const slru_error *error)
{
    switch (error->code) {
    case SLRU_ECORRUPT:
    case SLRU_ECONFLICT:
    case SLRU_ETRUNCATED:
    case SLRU_EUNASSIGNED:
        return errcode(ERRCODE_DATA_CORRUPTED);
    case SLRU_EIO:
        return errcode(error->system_errno == ENOSPC ? ERRCODE_DISK_FULL : ERRCODE_IO_ERROR);
    case SLRU_ENOMEM:
        return errcode(ERRCODE_OUT_OF_MEMORY);
    default:
        return errcode(ERRCODE_INTERNAL_ERROR);
    }
}

void adapter_report(const adapter_log *log, int level, const char *action, const slru_error *error)
{
    ereport(level, set_sqlstate(error),
            errmsg_internal("libslru cannot %s %s", action, log->directory),
            errdetail_internal("%s", error->message));
}

/* A failed sync may have lost writes, and only replaying the WAL brings them back. */
void adapter_checkpoint(adapter_log *log)
{
    slru_client *client = adapter_client(log);
    const uint64_t writes_before = adapter_stats(log).counters.checkpoint_writes;
    const int result = slru_checkpoint(client);
    const slru_stats stats = adapter_stats(log);
    const int written = (int)(stats.counters.checkpoint_writes - writes_before);

    if (result < 0)
        adapter_report(log, (stats.state & SLRU_STATE_SYNC_FAILED) != 0 ? PANIC : ERROR,
                       "checkpoint", slru_client_error(client));
#if PG_VERSION_NUM >= 180000
    CheckpointStats.ckpt_slru_written += written;
    PendingCheckpointerStats.slru_written += written;
#else
    CheckpointStats.ckpt_bufs_written += written;
#endif
    adapter_report_statistics(log);
}
