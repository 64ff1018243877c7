/* Creating the engine's files, starting on them with recovery, and letting go of them. */
#include "engine.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

/* So small that each log gets 8 buffers, and the cache has to work. */
#define SHARED_BUFFERS_BYTES (UINT64_C(32) << 20)

static int flush_wal_for_log(void *wal, uint64_t lsn)
{
    wal_flush(wal, lsn);
    return 0;
}

static void report_writer_error(void *context, const slru_error *error)
{
    (void)context;
    (void)fprintf(stderr, "slru-demo: background writer: %s\n", error->message);
}

static slru_config log_config(const char *directory, uint32_t flags, uint64_t first_xid)
{
    slru_config config = SLRU_CONFIG_INIT;

    config.directory = directory;
    config.flags = flags;
    config.oldest_xid = config.next_xid = first_xid; /* matters to a new log only */
    config.shared_buffers = SHARED_BUFFERS_BYTES;
    config.log_hook = report_writer_error;
    return config;
}

static void open_clog(engine_handle *engine, uint32_t flags)
{
    slru_config config = log_config(CLOG_DIRECTORY, flags, FIRST_XID);
    slru_error error;

    config.wal_flush = flush_wal_for_log;
    config.wal_context = &engine->shared->wal;
    if (slru_clog_open(&config, &engine->clog, &error) != SLRU_OK)
        die("%s", error.message);
}

/* Parents matter only while their transaction runs, so every start begins with none. */
static void open_subtrans(engine_handle *engine)
{
    const slru_config config =
        log_config(SUBTRANS_DIRECTORY, SLRU_CREATE | SLRU_TEMPORARY, engine->shared->next_xid);
    slru_error error;

    if (slru_subtrans_open(&config, &engine->subtrans, &error) != SLRU_OK)
        die("%s", error.message);
}

static void set_up(engine_handle *engine)
{
    shared_state *shared = share_memory(sizeof *shared);

    *engine = (engine_handle){.shared = shared};
    engine->directory =
        must_errno("open the directory", open(".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    lock_init(&shared->xid_lock);
    lock_init(&shared->leader_lock);
    for (uint32_t account = 0; account < ACCOUNTS; account++)
        lock_init(&shared->rows[account].lock);
    wal_open(&shared->wal, engine->directory);
}

void engine_create(int64_t opening_balance)
{
    engine_handle engine;

    set_up(&engine);
    open_clog(&engine, SLRU_CREATE);
    for (uint32_t account = 0; account < ACCOUNTS; account++) {
        engine.shared->rows[account].versions[0].balance = opening_balance;
        engine.shared->rows[account].versions[0].xid = FROZEN_XID;
    }
    checkpoint_save(&engine,
                    (checkpoint_header){.oldest_running_xid = FIRST_XID, .next_xid = FIRST_XID});
    engine_close(&engine);
}

/* Redo makes the same calls as the first time, and repeating what the files have is harmless. */
static void redo(shared_state *shared, slru_client *clog, const wal_record *record)
{
    const size_t count = record->subxid_count;
    const uint64_t newest_xid = count > 0 ? record->subxids[count - 1] : record->xid;

    must(clog, slru_clog_extend(clog, newest_xid));
    if (newest_xid >= shared->next_xid)
        shared->next_xid = newest_xid + 1;

    if (record->type == WAL_COMMIT) {
        must(clog, slru_clog_commit_tree(clog, record->xid, record->subxids, count, 0));
    } else {
        row_version *version = &shared->rows[record->account].versions[record->slot];

        version->balance = record->balance;
        version->xid = record->xid;
    }
}

static recovery_report recover(engine_handle *engine)
{
    shared_state *shared = engine->shared;
    wal_reader reader = {.wal = &shared->wal, .lsn = engine->checkpoint.redo_lsn};
    recovery_report report = {0};
    const wal_record *record;
    slru_client *clog;

    must_code("open a client", slru_client_open(engine->clog, &clog));
    shared->next_xid = engine->checkpoint.next_xid;
    while ((record = wal_next(&reader)) != NULL) {
        redo(shared, clog, record);
        report.commits += record->type == WAL_COMMIT;
        report.versions += record->type == WAL_VERSION;
    }
    wal_resume(&shared->wal, reader.lsn);

    /* What has not committed by now never will, and xids that the WAL never saw are used again. */
    must(clog, slru_clog_end_recovery(clog, engine->checkpoint.oldest_running_xid, shared->next_xid,
                                      NULL, 0));
    slru_client_close(clog);
    return report;
}

recovery_report engine_start(engine_handle *engine)
{
    set_up(engine);
    checkpoint_load(engine);

    /*
     * Every start recovers; after a shutdown there is just nothing to redo. Without SLRU_CREATE, a
     * commit log that has gone missing is an error and not a fresh one.
     */
    open_clog(engine, SLRU_RECOVER);
    const recovery_report report = recover(engine);
    open_subtrans(engine);
    return report;
}

void engine_close(engine_handle *engine)
{
    /* The WAL outlives the commit log, whose last checkpoint may call the hook. */
    must_code("close the subtransaction log", slru_close(engine->subtrans));
    must_code("close the commit log", slru_close(engine->clog));
    must_errno("close the WAL", close(engine->shared->wal.file));
    must_errno("close the directory", close(engine->directory));
    must_errno("unmap shared memory", munmap(engine->shared, sizeof *engine->shared));
}

void session_open(engine_session *session, engine_handle *engine, uint32_t number)
{
    *session = (engine_session){.engine = engine, .state = &engine->shared->sessions[number]};
    must_code("open a client", slru_client_open(engine->clog, &session->clog));
    must_code("open a client", slru_client_open(engine->subtrans, &session->subtrans));
}

void session_close(engine_session *session)
{
    slru_client_close(session->subtrans);
    slru_client_close(session->clog);
}
