/* A process's handle on a log. */
#ifndef SLRU_REGION_HANDLE_H
#define SLRU_REGION_HANDLE_H

#include "os/presence.h"
#include "os/shared.h"
#include "region/region.h"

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

#endif
