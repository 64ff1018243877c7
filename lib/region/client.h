/* A thread's access to a log, and the checks that its calls begin with. */
#ifndef SLRU_REGION_CLIENT_H
#define SLRU_REGION_CLIENT_H

#include "region/handle.h"

#define SLRU_KINDS (SLRU_KIND_PAGES + 1)
#define SLRU_RECENT_MISSES 256u

/* What a client remembers of a page that it did not find: see replace.c. */
typedef struct slru_miss {
    uint64_t page;
    uint32_t clock;  /* the client's count of lookups at the time */
    uint32_t streak; /* misses in quick succession; 0 if this is unused */
} slru_miss;

/* The xids whose pages a client has reserved: see xact/reserve.c. */
typedef struct slru_reservation {
    uint64_t *xids; /* on the heap, and kept for the next reservation */
    size_t room;
    size_t count;
    bool spent; /* one of them has been committed or aborted */
} slru_reservation;

/*
 * Private to its thread. The fast paths check just one of the first two fields, which are kept zero
 * for the wrong kind of log and whenever the client must not be used, so that the slow path gets to
 * say why.
 */
struct slru_client {
    int32_t countdown[SLRU_KINDS]; /* lookups until one takes the slow path, to be sampled */
    bool writable[SLRU_KINDS];
    bool has_wal_hook;
    slru_record *record; /* NULL once the client has none */
    slru_parts parts;    /* a copy of the log's, one load nearer */

    slru_log *log;     /* NULL once the log is closed, and in a forked child */
    slru_client *next; /* guard: the process lock */
    uint32_t thread_id;
    uint32_t random;
    uint32_t sample_position;
    bool sampling;        /* the countdown has run in full since the fast paths were last shut */
    uint32_t group_size;  /* the commits that it has in the table of groups */
    uint32_t group_reach; /* how many positions a search for one of them must try */
    slru_reservation reservation;
    slru_error error;
    slru_miss misses[SLRU_RECENT_MISSES];
};

#define SLRU_COUNT(client, field, amount)                                                          \
    slru_count(&(client)->record->counters[SLRU_COUNTER(field)], amount)

typedef enum slru_access {
    SLRU_TO_READ,
    SLRU_TO_CHANGE
} slru_access;

/* The checks at the start of every call, which the top of <slru/slru.h> lists. */
int slru_client_enter(slru_client *client, slru_kind kind, slru_access access);

/* The same for a call that suits every kind of log. */
int slru_client_enter_any(slru_client *client, slru_access access);

/* Fails with SLRU_ETRUNCATED, SLRU_EUNASSIGNED or SLRU_ESTALE unless the entry is in the log. */
int slru_client_check_entry(slru_client *client, uint64_t entry, uint64_t page);

/* Redo may mention entries that were truncated later, and then has nothing to do. */
static inline bool slru_client_redo_is_moot(const slru_client *client, uint64_t entry)
{
    const slru_region *region = client->parts.region;

    return entry < atomic_load(&region->ledger.horizon) && atomic_load(&region->recovering);
}

/* Fails with SLRU_EWAL if there is an LSN and this process could never flush the WAL to it. */
int slru_client_check_lsn(slru_client *client, uint64_t lsn);

/* Fails with SLRU_EBUSY, saying what the wait was for. */
int slru_client_fail_busy(slru_client *client, const char *awaited);

/* Calls the WAL hook, during which this thread's calls on any log are refused. */
int slru_client_call_wal_hook(slru_client *client, uint64_t lsn);
bool slru_thread_is_in_hook(void);

/* Sends every call of the client to the slow path, and lets changes take the fast one again. */
void slru_client_shut_fast_paths(slru_client *client);
void slru_client_open_fast_paths(slru_client *client);

#endif
