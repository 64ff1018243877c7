/* The simulated engine. */
#include "disk/engine.h"

#include "disk/arena.h"
#include "disk/story.h"
#include "support/fixture.h"

#include <string.h>

enum {
    FAILURES_BEFORE_REPAIR = 3, /* a persistent fault ends after so many */
    FAILURES_MAX = 40,
    REDOS_PER_RESTART_POINT = 32,
    FILE_CALLS = CALL_ANY_IO & ~(CALL_LIST | CALL_SYNC_DIRECTORY)
};

const log_variant log_variants[VARIANTS] = {
    {"native commit log", SLRU_KIND_CLOG, SLRU_FORMAT_NATIVE, false},
    {"PostgreSQL commit log", SLRU_KIND_CLOG, SLRU_FORMAT_POSTGRES, false},
    {"plain pages", SLRU_KIND_PAGES, SLRU_FORMAT_NATIVE, false},
    {"native subtransaction log", SLRU_KIND_SUBTRANS, SLRU_FORMAT_NATIVE, false},
    {"PostgreSQL subtransaction log", SLRU_KIND_SUBTRANS, SLRU_FORMAT_POSTGRES, false},
    {"temporary native log", SLRU_KIND_SUBTRANS, SLRU_FORMAT_NATIVE, true},
    {"temporary PostgreSQL log", SLRU_KIND_SUBTRANS, SLRU_FORMAT_POSTGRES, true},
};

/* Flushes no further than it is asked to, so that asking for too little shows. */
static int flush_wal(void *context, uint64_t lsn)
{
    sim_engine *engine = context;
    if (engine->disk->halted)
        return -1;
    const fault *strike = fault_meet(CALL_WAL_FLUSH);
    if (strike)
        return strike->system_errno;
    insist(lsn <= engine->wal.written, "asked to flush LSN %" PRIu64 ", which is not written", lsn);
    engine->wal.flushed = (uint32_t)slru_max(engine->wal.flushed, lsn);
    return 0;
}

/* The very first entry, or one a few pages before the end of a segment or of a lap of 2^32. */
static uint64_t choose_start(const slru_geometry *geometry, random_source *random)
{
    const uint64_t choice = random_below(random, 8);
    if (choice == 0)
        return geometry->first_entry;
    const uint64_t boundary =
        choice < 3 ? UINT64_C(1) << 32 : choice * SLRU_SEGMENT_PAGES * geometry->page_entries;
    const uint64_t start = boundary - (1 + random_below(random, 5)) * geometry->page_entries;
    return choice % 2 ? start : start + random_below(random, geometry->page_entries);
}

sim_engine *engine_create(const log_variant *variant, const char *directory, uint64_t stream)
{
    sim_engine *engine = arena_take(sizeof *engine);
    engine->geometry = slru_geometry_of(variant->format, variant->kind);
    engine->temporary = variant->temporary;
    engine->random = random_stream(stream);
    engine->start = choose_start(&engine->geometry, &engine->random);
    engine->log = NULL;
    engine->client = NULL;
    engine->config = (slru_config){
        .size = sizeof(slru_config),
        .directory = directory,
        .kind = variant->kind,
        .format = variant->format,
        .buffers = SLRU_BUFFERS_MIN + (uint32_t)random_below(&engine->random, 2),
        .cached_files = 1 + (uint32_t)random_below(&engine->random, 3),
        .max_clients = 4,
        .timeout_ms = 1000, /* nobody else is running, so any wait is for a lock left held */
        .wal_flush = flush_wal,
        .wal_context = engine,
    };
    engine_attach(engine, disk_create(), NULL);
    return engine;
}

static void rebuild_model(sim_engine *engine)
{
    model_rebuild(&engine->model, &engine->geometry, engine->start, &engine->wal);
}

void engine_attach(sim_engine *engine, sim_disk *disk, const sim_wal *wal)
{
    engine->disk = disk;
    engine->failures = 0;
    if (wal)
        engine->wal = *wal;
    else
        engine->wal.written = engine->wal.flushed = engine->wal.ever_written = 0;
    rebuild_model(engine);
}

uint32_t engine_checkpoint_lsn(const sim_engine *engine)
{
    uint32_t lsn = engine->wal.written;
    while (lsn > 0 && engine->wal.records[lsn - 1].type != RECORD_CHECKPOINT &&
           engine->wal.records[lsn - 1].type != RECORD_RECOVERED)
        lsn--;
    return lsn;
}

static wal_record latest_checkpoint(const sim_engine *engine)
{
    const uint32_t lsn = engine_checkpoint_lsn(engine);
    if (lsn == 0)
        return (wal_record){.entry = engine->start, .next = engine->start};
    return engine->wal.records[lsn - 1];
}

slru_config engine_config(const sim_engine *engine, uint32_t flags)
{
    slru_config config = engine->config;
    config.io = &engine->disk->io;
    config.flags = flags;
    config.oldest_xid = engine->model.horizon;
    config.next_xid = slru_max(latest_checkpoint(engine).next, engine->model.horizon);
    return config;
}

static void append(sim_engine *engine, const wal_record *record, bool flush)
{
    sim_wal *wal = &engine->wal;
    expect_at_most(wal->written, WAL_RECORDS_MAX - 1);
    wal->records[wal->written++] = *record;
    wal->ever_written = (uint32_t)slru_max(wal->ever_written, wal->written);
    if (flush)
        wal->flushed = wal->written;
    model_apply(&engine->model, record);
}

static void append_checkpoint(sim_engine *engine, record_type type, uint64_t oldest_running)
{
    append(engine, &(wal_record){.type = type, .entry = oldest_running, .next = engine->model.next},
           true);
}

static void check_report(int result, const slru_error *error)
{
    const char *message = error ? error->message : slru_strerror(result);
    const fault *cause = fault_struck();
    insist(cause, "nothing went wrong, yet: %s", message);
    const int wanted = cause->calls == CALL_WAL_FLUSH  ? SLRU_EWAL
                       : cause->calls == CALL_ALLOCATE ? SLRU_ENOMEM
                                                       : SLRU_EIO;
    insist(result == wanted, "%s gave code %d: %s", cause->name, result, message);
    if (!error)
        return;
    insist(error->code == result && message[0], "the error for code %d is not filled in", result);
    insist(wanted == SLRU_ENOMEM || error->system_errno == cause->system_errno,
           "%s gave errno %d: %s", cause->name, error->system_errno, message);

    /* A failed opening goes on to close the files that it had kept open. */
    const bool of_directory = fault_last_call() == CALL_CLOSE && strstr(message, "cannot sync");
    insist(!(fault_last_call() & FILE_CALLS) || error->file[0] || of_directory,
           "no file is named: %s", message);
}

bool engine_endure(sim_engine *engine, int result, const slru_error *error)
{
    check_report(result, error);
    insist(++engine->failures < FAILURES_MAX, "the failure outlasts its cause: %s",
           error ? error->message : slru_strerror(result));
    if (engine->failures % FAILURES_BEFORE_REPAIR == 0)
        fault_disarm();
    if (!engine->client || !(stats_of(engine->log).state & SLRU_STATE_SYNC_FAILED))
        return true;
    /* If the sync was part of a begun commit, that is now in doubt, which is reported first. */
    const int refusal = slru_checkpoint(engine->client);
    insist(refusal == SLRU_EIO || refusal == SLRU_EINDOUBT,
           "after a failed sync, a checkpoint gave code %d: %s", refusal,
           slru_client_error(engine->client)->message);
    return false;
}

static bool should_repeat(sim_engine *engine, int result)
{
    return result < 0 && engine_endure(engine, result, slru_client_error(engine->client));
}

static int extend(const sim_engine *engine, uint64_t entry)
{
    if (engine->geometry.kind == SLRU_KIND_PAGES)
        return slru_pages_extend(engine->client, entry);
    if (engine->geometry.kind == SLRU_KIND_SUBTRANS)
        return slru_subtrans_extend(engine->client, entry);
    return slru_clog_extend(engine->client, entry);
}

static int truncate_before(const sim_engine *engine, uint64_t entry)
{
    if (engine->geometry.kind == SLRU_KIND_PAGES)
        return slru_pages_truncate(engine->client, entry);
    if (engine->geometry.kind == SLRU_KIND_SUBTRANS)
        return slru_subtrans_truncate(engine->client, entry);
    return slru_clog_truncate(engine->client, entry);
}

static int end_recovery(const sim_engine *engine, uint64_t oldest_running)
{
    const log_model *model = &engine->model;
    if (engine->geometry.kind == SLRU_KIND_PAGES)
        return slru_pages_end_recovery(engine->client, model->next);
    if (engine->geometry.kind == SLRU_KIND_SUBTRANS)
        return slru_subtrans_end_recovery(engine->client, model->next);
    return slru_clog_end_recovery(engine->client, oldest_running, model->next, &model->prepared,
                                  model->prepared != 0);
}

static int commit_each(slru_client *client, const wal_record *record, uint64_t lsn)
{
    int result = SLRU_OK;
    for (uint32_t i = 0; result == SLRU_OK && i < record->count; i++)
        result = slru_clog_commit(client, record_member(record, i), lsn);
    return result;
}

static int finish_tree(slru_client *client, const wal_record *record, uint64_t lsn)
{
    uint64_t subxids[RECORD_MEMBERS_MAX];
    for (uint32_t i = 0; i < record->count; i++)
        subxids[i] = record_member(record, i + 1);
    if (record->type == RECORD_COMMIT_TREE)
        return slru_clog_commit_tree(client, record->entry, subxids, record->count - 1, lsn);
    if (record->count == 1)
        return slru_clog_abort(client, record->entry);
    return slru_clog_abort_tree(client, record->entry, subxids, record->count - 1);
}

static int write_range(slru_client *client, const wal_record *record, uint64_t lsn)
{
    uint8_t data[SLRU_PAGE_BYTES];
    for (uint32_t i = 0; i < record->bytes; i++)
        data[i] = record_byte(record, i);
    return slru_pages_write(client, record->entry, record->offset, data, record->bytes, lsn);
}

/* Does to the log what a record says. */
static int perform(const sim_engine *engine, const wal_record *record, uint64_t lsn)
{
    const int result = record->next > engine->start ? extend(engine, record->next - 1) : SLRU_OK;
    if (result < 0)
        return result;
    switch (record->type) {
    case RECORD_COMMIT:
        return commit_each(engine->client, record, lsn);
    case RECORD_COMMIT_TREE:
    case RECORD_ABORT:
        return finish_tree(engine->client, record, lsn);
    case RECORD_PARENT:
        return slru_subtrans_set_parent(engine->client, record->entry,
                                        record->entry - record->value);
    case RECORD_WRITE:
        return write_range(engine->client, record, lsn);
    case RECORD_TRUNCATE:
        return truncate_before(engine, record->entry);
    case RECORD_CHECKPOINT:
        return slru_checkpoint(engine->client);
    case RECORD_RECOVERED:
        return end_recovery(engine, record->entry);
    default:
        return SLRU_OK;
    }
}

static bool perform_until_done(sim_engine *engine, const wal_record *record, uint64_t lsn)
{
    int result;
    do
        result = perform(engine, record, lsn);
    while (should_repeat(engine, result));
    return result == SLRU_OK;
}

/* A checkpoint is logged only once it has succeeded. */
static bool try_checkpoint(sim_engine *engine, record_type type, uint64_t oldest_running)
{
    const wal_record record = {.type = type, .entry = oldest_running, .next = engine->model.next};
    if (!perform_until_done(engine, &record, 0))
        return false;
    append(engine, &record, true);
    return true;
}

static bool try_recovery(sim_engine *engine)
{
    const wal_record restart_point = {.type = RECORD_CHECKPOINT}; /* as a replica makes */
    for (uint32_t i = engine_checkpoint_lsn(engine); i < engine->wal.written; i++) {
        const bool rests = random_below(&engine->random, REDOS_PER_RESTART_POINT) == 0;
        if (!perform_until_done(engine, &engine->wal.records[i], 0) ||
            (rests && !perform_until_done(engine, &restart_point, 0)))
            return false;
    }
    const wal_record checkpoint = latest_checkpoint(engine);
    return try_checkpoint(engine, RECORD_RECOVERED,
                          checkpoint.type == RECORD_RECOVERED ? checkpoint.next : checkpoint.entry);
}

static bool try_start(sim_engine *engine, bool recover)
{
    if (engine->temporary) {
        engine->wal.written = engine->wal.flushed = 0;
        rebuild_model(engine);
        recover = false;
    }
    const bool is_new = engine->wal.written == 0;
    const slru_config config =
        engine_config(engine, (is_new ? SLRU_CREATE : 0U) | (recover ? SLRU_RECOVER : 0U) |
                                  (engine->temporary ? SLRU_TEMPORARY : 0U));
    slru_error error;
    int result = try_open(&config, &engine->log, &error);
    if (result < 0) {
        engine_endure(engine, result, &error);
        return false;
    }
    do
        result = slru_client_open(engine->log, &engine->client);
    while (result < 0 && engine_endure(engine, result, NULL));

    if (recover)
        return try_recovery(engine);
    if (is_new)
        append_checkpoint(engine, RECORD_CHECKPOINT, engine->start);
    return true;
}

static int close_handles(sim_engine *engine)
{
    slru_client_close(engine->client);
    const int result = slru_close(engine->log);
    engine->client = NULL;
    engine->log = NULL;
    insist(engine->disk->open_handles == 0, "%u files are still open", engine->disk->open_handles);
    return result;
}

static void die(sim_engine *engine)
{
    engine->disk->halted = true;
    close_handles(engine);
    engine->disk->halted = false;
    wal_crash(&engine->wal, &engine->random);
    rebuild_model(engine);
}

void engine_start(sim_engine *engine, bool recover)
{
    while (!try_start(engine, recover)) {
        die(engine);
        recover = true;
    }
}

bool engine_stop(sim_engine *engine)
{
    engine->wal.flushed = engine->wal.written;
    const int result = close_handles(engine);
    if (result == SLRU_OK)
        append_checkpoint(engine, RECORD_CHECKPOINT, engine->model.oldest_running);
    else
        engine_endure(engine, result, NULL);
    return result == SLRU_OK;
}

void engine_restart(sim_engine *engine)
{
    die(engine);
    engine_start(engine, true);
}

void engine_change(sim_engine *engine, wal_record record, bool flush_first)
{
    record.next = slru_max(record.next, engine->model.next);
    append(engine, &record, flush_first);
    if (!perform_until_done(engine, &record, flush_first ? 0 : engine->wal.written))
        engine_restart(engine);
}

void engine_checkpoint(sim_engine *engine, uint64_t oldest_running)
{
    if (!try_checkpoint(engine, RECORD_CHECKPOINT, oldest_running))
        engine_restart(engine);
}

void engine_write_behind(sim_engine *engine)
{
    slru_writer *writer = NULL;
    int result = slru_writer_open(engine->log, &writer);
    if (result == SLRU_OK) {
        int timeout_ms;
        result = slru_writer_step(writer, &timeout_ms);
        slru_writer_close(writer);
    }
    if (result < 0 && !engine_endure(engine, result, NULL))
        engine_restart(engine);
}
