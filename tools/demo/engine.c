/* Creating the engine's files, starting on them with redo, and letting go of them. */
#include "engine.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

/* So small that the log gets 8 buffers, and the cache has to work. */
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

typedef struct redo_state {
    engine_handle *engine;
    recovery_report report;
} redo_state;

/* Redo runs at every start, and repeating what the files have is harmless. */
static int redo(void *context, slru_client *clog)
{
    redo_state *state = context;
    shared_state *shared = state->engine->shared;
    wal_reader reader = {.wal = &shared->wal, .lsn = state->engine->checkpoint.redo_lsn};

    for (const wal_record *record; (record = wal_next(&reader)) != NULL;) {
        must(clog, slru_clog_extend(clog, record->xid));
        if (record->type == WAL_COMMIT) {
            must(clog, slru_clog_commit(clog, record->xid, 0));
            state->report.commits++;
        } else {
            row_version *version = &shared->rows[record->account].versions[record->slot];

            version->balance = record->balance;
            version->xid = record->xid;
            state->report.versions++;
        }
    }
    wal_resume(&shared->wal, reader.lsn);
    return 0;
}

static recovery_report start_clog(engine_handle *engine, uint32_t flags)
{
    slru_config config = SLRU_CONFIG_INIT;
    redo_state state = {.engine = engine};
    slru_error error;

    config.directory = CLOG_DIRECTORY;
    config.flags = flags;
    config.oldest_xid = config.next_xid = FIRST_XID;
    config.checkpoint_number = engine->checkpoint.log_number;
    config.shared_buffers = SHARED_BUFFERS_BYTES;
    config.wal_flush = flush_wal_for_log;
    config.wal_context = &engine->shared->wal;
    config.log_hook = report_writer_error;
    if (slru_txn_open(&config, redo, &state, &engine->clog, &error) != SLRU_OK)
        die("%s", error.message);
    return state.report;
}

static void set_up(engine_handle *engine)
{
    shared_state *shared = share_memory(sizeof *shared);

    *engine = (engine_handle){.shared = shared};
    engine->directory =
        must_errno("open the directory", open(".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    for (uint32_t account = 0; account < ACCOUNTS; account++)
        lock_init(&shared->rows[account].lock);
    wal_open(&shared->wal, engine->directory);
}

void engine_create(int64_t opening_balance)
{
    engine_handle engine;

    set_up(&engine);
    start_clog(&engine, SLRU_CREATE);
    for (uint32_t account = 0; account < ACCOUNTS; account++) {
        engine.shared->rows[account].versions[0].balance = opening_balance;
        engine.shared->rows[account].versions[0].xid = FROZEN_XID;
    }
    checkpoint_save(&engine, (checkpoint_header){0});
    engine_close(&engine);
}

recovery_report engine_start(engine_handle *engine)
{
    set_up(engine);
    checkpoint_load(engine);
    return start_clog(engine, 0);
}

void engine_close(engine_handle *engine)
{
    /* The WAL outlives the commit log, whose last checkpoint may call the hook. */
    must_code("close the commit log", slru_close(engine->clog));
    must_errno("close the WAL", close(engine->shared->wal.file));
    must_errno("close the directory", close(engine->directory));
    must_errno("unmap shared memory", munmap(engine->shared, sizeof *engine->shared));
}

slru_stats engine_stats(const engine_handle *engine)
{
    slru_stats stats;

    must_code("read statistics", slru_stats_get(engine->clog, &stats));
    return stats;
}

void session_open(engine_session *session, engine_handle *engine)
{
    *session = (engine_session){.engine = engine};
    must_code("open a client", slru_client_open(engine->clog, &session->clog));
}

void session_close(engine_session *session)
{
    slru_client_close(session->clog);
}
