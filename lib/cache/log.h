/* A process's handle on a log: opening it, sharing its region, and what fork does to it. */
#ifndef SLRU_CACHE_LOG_H
#define SLRU_CACHE_LOG_H

#include "cache/region.h"
#include "os/presence.h"
#include "os/shared.h"

/* What the layer above adds to a kind of log. Either may be NULL. */
typedef struct slru_hooks {
    /* Shown a page as its file has it, under the page's bank lock. */
    void (*page_stored)(const slru_parts *parts, uint64_t page, const uint64_t *words);

    /* Removes the doubts that have been resolved. */
    int (*settle_doubts)(slru_client *client);
} slru_hooks;

struct slru_log {
    /* Constant once it is open. */
    slru_parts parts;
    slru_store store;
    slru_config config; /* without the directory and the I/O table, which the store has copied */
    slru_hooks hooks;
    slru_mapping mapping; /* NULL in memory that the engine owns */
    uint64_t region_id;
    slru_role role;

    pthread_mutex_t joining; /* lets one thread of a forked child join */

    /* Guard: the process lock. */
    slru_presence presence; /* the thread that is opening, joining or closing uses it freely */
    bool present;           /* announced, and outside the gate */
    slru_client *clients;
    slru_writer *writer;
    struct slru_writer_thread *writer_thread;
    slru_log *next;
};

static inline bool slru_log_is_read_only(const slru_log *log)
{
    return (log->config.flags & SLRU_READ_ONLY) != 0;
}

/* The id matters in the engine's memory, where a new region can be built over the old. */
static inline bool slru_log_is_stale(const slru_log *log)
{
    return atomic_load(&log->parts.region->retired) || log->parts.region->id != log->region_id;
}

/* ---- log.c -------------------------------------------------------------------------------- */

int slru_log_open(const slru_config *config, slru_kind kind, const slru_hooks *hooks,
                  slru_log **log, slru_error *error);

/* In a forked child, makes the process one of the log's. Anywhere else it does nothing. */
int slru_log_join_inherited(slru_log *log, slru_error *error);

/* ---- attach.c: the caller holds the gate --------------------------------------------------- */

/* Joins the live region, or builds one, and announces this handle. */
int slru_attach(slru_log *log, const slru_layout *layout, slru_error *error);

/* Announces a forked child, if the region that it inherited is still the log's. */
int slru_reattach(slru_log *log, slru_error *error);

/* If this is the last handle that can write, checkpoints; if it is the last, removes the region. */
int slru_detach(slru_log *log);

/* ---- process.c ---------------------------------------------------------------------------- */

/* Held briefly, and over every fork. */
void slru_process_lock(void);
void slru_process_unlock(void);

/* Makes a log known to the fork handlers. Fails with SLRU_ENOMEM. */
int slru_process_add(slru_log *log, slru_error *error);

/* Closes the log's presence too, so that no child can inherit it unnoticed. */
void slru_process_remove(slru_log *log);

#endif
