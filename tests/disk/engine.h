/*
 * A small engine that uses a log as the manual says to: it writes its WAL first, repeats a call
 * that failed, and recovers when it must. Any failure that the armed fault does not explain, or
 * that is reported vaguely, fails the test.
 */
#ifndef TESTS_DISK_ENGINE_H
#define TESTS_DISK_ENGINE_H

#include "disk/disk.h"
#include "disk/model.h"

typedef struct log_variant {
    const char *name;
    slru_kind kind;
    slru_format format;
    bool temporary;
} log_variant;

enum {
    VARIANTS = 7
};

extern const log_variant log_variants[VARIANTS];

typedef struct sim_engine {
    slru_config config;
    slru_geometry geometry;
    uint64_t start; /* the entry at which the log was created */
    bool temporary;
    random_source random;
    sim_disk *disk;
    slru_log *log; /* NULL unless it is running, like `client` */
    slru_client *client;
    uint32_t failures;
    sim_wal wal;
    log_model model; /* of the written records */
} sim_engine;

/* An engine for a log in `directory`, whose sizes and first entry come from the random stream. */
sim_engine *engine_create(const log_variant *variant, const char *directory, uint64_t stream);

/* Gives a stopped engine a disk, and the WAL that survived with it (NULL: none yet). */
void engine_attach(sim_engine *engine, sim_disk *disk, const sim_wal *wal);

/* The configuration with which it would open the log now. */
slru_config engine_config(const sim_engine *engine, uint32_t flags);

/* Opens the log, creating it if need be. It recovers if asked to, or after a failure. */
void engine_start(sim_engine *engine, bool recover);

/* Closes it in order. Returns false if that failed, so that recovery is needed. */
bool engine_stop(sim_engine *engine);

/* Dies with the power still on, losing some of the unflushed WAL, and recovers. */
void engine_restart(sim_engine *engine);

/* Logs a change and makes it. It is lost again if a sync fails before its record is flushed. */
void engine_change(sim_engine *engine, wal_record record, bool flush_first);

/* Checkpoints, declaring that no xid before `oldest_running` will finish but the prepared one. */
void engine_checkpoint(sim_engine *engine, uint64_t oldest_running);

/* Lets the background writer clean a page. */
void engine_write_behind(sim_engine *engine);

/* Checks a failure (whose `error` may be NULL). Returns false if a retry is of no use. */
bool engine_endure(sim_engine *engine, int result, const slru_error *error);

/* The latest checkpoint in the written WAL, as an LSN; 0 if the log has yet to be created. */
uint32_t engine_checkpoint_lsn(const sim_engine *engine);

#endif
