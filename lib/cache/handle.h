/* A process's handle on a log. */
#ifndef SLRU_CACHE_HANDLE_H
#define SLRU_CACHE_HANDLE_H

#include "cache/region.h"
#include "os/presence.h"
#include "os/shared.h"

/* What the layer above adds to a kind of log. Any may be NULL. */
typedef struct slru_hooks {
    /* Told that a lookup must read the page's file. Returns whether it wants the whole page. */
    bool (*page_missed)(slru_client *client, uint64_t page);

    /* Shown a page that has lost its slot or got none, as its file has it, under its bank lock. */
    void (*page_uncached)(slru_client *client, uint64_t page, const uint64_t *words);

    /* The room that the page would take in the summary, or 0 if the page is not in memory. */
    uint32_t (*summary_bytes_for)(const slru_parts *parts, uint64_t page);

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
    uint64_t address; /* the region's slru_shared_address, or 0 if it is not in /dev/shm */

    /* Set as the process joins the log, so a forked child gets its own. Guard: `joining`. */
    pthread_mutex_t joining;
    uint64_t token; /* marks the records of this handle's clients: see record.h */
    uint32_t pid;

    /* Guard: the process lock. */
    slru_presence
        presence; /* while not `present`, the thread that opens or closes uses it freely */
    /* The handle has joined the log: it holds its locks on the directory, and has left the gate. */
    _Atomic bool present;
    bool bequeathed;     /* the SLRU_ROLE_FORKED lock has been held since before the first fork */
    bool left_namespace; /* a fork has led into another PID namespace */
    slru_client *clients;
    slru_writer *writer;
    struct slru_writer_thread *writer_thread;
    slru_log *next;
};

static inline bool slru_log_has(const slru_log *log, uint32_t flag)
{
    return (log->config.flags & flag) != 0;
}

static inline bool slru_log_is_read_only(const slru_log *log)
{
    return slru_log_has(log, SLRU_READ_ONLY);
}

/*
 * In the engine's memory, a new region can be built right over the old one, which clears `retired`.
 * Only the id then shows an idle forked child that this is not the region that it inherited.
 */
static inline bool slru_log_is_stale(const slru_log *log)
{
    return atomic_load(&log->parts.region->retired) || log->parts.region->id != log->region_id;
}

#endif
