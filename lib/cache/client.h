/*
 * The private side of the cache: a handle, which is one process's access to a log, and a client,
 * which is one thread's or task's. Also the checks that every call of a client begins with.
 */
#ifndef SLRU_CACHE_CLIENT_H
#define SLRU_CACHE_CLIENT_H

#include "cache/region.h"
#include "os/presence.h"

#define SLRU_RECENT_MISSES 256u
#define SLRU_SPARE_HINTS 256u
#define SLRU_WINDOWS 32u

struct slru_log {
    /* Constant once it is open. */
    slru_parts parts;
    slru_store store;
    slru_config config;   /* without the directory and the I/O table, which the store has copied */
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
    void (*writer_after_fork)(slru_log *log); /* has a forked child forget those two, or NULL */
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
 * In the engine's memory, a new region can be built right over the old one, which clears `stale`.
 * Only the id then shows an idle forked child that this is not the region that it inherited.
 */
static inline bool slru_log_is_stale(const slru_log *log)
{
    return atomic_load(&log->parts.region->stale) || log->parts.region->id != log->region_id;
}

/*
 * The last whole page that the client read from a file. It answers when the page can have neither a
 * slot nor room in the summary, as when every buffer is dirty, since a lookup may not write one
 * out. cache/read.h says when it can be trusted. A client that reads on through a digest also
 * unpacks it here: see clog/lookup.c.
 */
typedef struct slru_kept_page {
    uint64_t tag;      /* the page's number plus one, or 0 if there is none */
    uint64_t erasures; /* the ledger's count from before the page was found uncached */
    bool watched;      /* the client has watched the page, and no other, since before that */
    bool unpacked;     /* it came from a digest, so its answers count as the summary's */
    uint64_t words[SLRU_PAGE_WORDS];
} slru_kept_page;

/* By page: see clog/window.c. */
typedef struct slru_windows {
    uint32_t slots[SLRU_WINDOWS]; /* the slot's offset in the region, or 0 if the window is shut */
    uint64_t sequences[SLRU_WINDOWS];
} slru_windows;

/* What a client keeps to itself in order to look things up. It all starts as zeroes. */
typedef struct slru_reader {
    bool asks_summary_first; /* see clog/lookup.c */

    /* For clog/lookup.c: the latest sampled lookup. */
    bool sampled_from_summary;
    uint64_t sampled_xid;

    /* For cache/summary.c, which learns from these what the summary is used for. */
    uint64_t last_summary_xid; /* the latest xid that the summary answered for */
    uint64_t credited_hits;    /* the client's count of summary hits when it last passed them on */
    uint32_t unmet_misses;     /* misses that found the summary full */

    /* The offsets of slots whose page shares its hint with another cached page, or 0. */
    uint32_t spare_hints[SLRU_SPARE_HINTS];
    slru_windows windows;
    uint64_t erasures_at_watch; /* the ledger's count when the latest watch began */
    slru_kept_page kept;
} slru_reader;

/* Pages that share a hint have the same low bits, so this hashes the higher bits in as well. */
SLRU_FAST_PATH uint32_t *slru_spare_hint(slru_reader *reader, uint64_t page)
{
    return &reader->spare_hints[(uint32_t)page * UINT32_C(0x9E3779B1) >> 24];
}

/* What a client remembers of a page that it did not find: see replace.c. */
typedef struct slru_miss {
    uint64_t page;
    uint32_t clock;  /* the client's count of lookups at the time */
    uint32_t streak; /* misses in quick succession; 0 if this is unused */
} slru_miss;

/* The xids whose pages a client has reserved: see clog/reserve.c. */
typedef struct slru_reservation {
    uint64_t *xids; /* on the heap, and kept for the next reservation */
    size_t room;
    size_t count;
    bool spent; /* one of them has been committed or aborted */
} slru_reservation;

/*
 * One thread at a time uses a client. A fast path checks only one of the first two fields. They are
 * kept zero for the wrong kind of log and whenever the client must not be used, which sends the
 * call to the slow path, and slru_client_enter then says why.
 */
struct slru_client {
    int32_t countdown[SLRU_KINDS]; /* lookups until one takes the slow path, to be sampled */
    bool writable[SLRU_KINDS];
    bool has_wal_hook;
    slru_record *record; /* NULL once the client has none */
    slru_parts parts;    /* a copy of the log's, one load nearer */

    /* Guard: the process lock, for writing. See handle/process.h. */
    slru_log *log; /* NULL once the log is closed, and in a forked child */
    slru_client *next;
    slru_client **link; /* what points to this client in the log's list */
    _Atomic bool thread_ended;

    bool in_hook;       /* it is waiting for the WAL hook */
    uint32_t thread_id; /* of the thread that it ends with, or 0 if it is movable */
    uint32_t random;
    uint32_t sample_position;
    bool sampling;       /* the countdown has run in full since the fast paths were last shut */
    uint32_t group_size; /* the commits that it has begun as a group */
    _Atomic uint64_t *begun_announcement; /* of its record's `begun`: see clog/doubt.c */
    slru_reservation reservation;
    slru_txn_client txn;
    slru_error error;
    slru_miss misses[SLRU_RECENT_MISSES];
    slru_reader reader;
};

/* A thread id can be used again, so the clients of a thread that has ended belong to nobody. */
static inline bool slru_client_is_bound_to(const slru_client *client, uint32_t thread_id)
{
    return client->thread_id == thread_id && !atomic_load(&client->thread_ended);
}

/*
 * A read-only handle can outlast the engine, which may then build a new region in the same memory.
 * The place of this client's record then belongs to a client of that region, and is left alone.
 */
static inline bool slru_client_has_record(const slru_client *client)
{
    return client->log != NULL && !atomic_load(&client->thread_ended) &&
           client->parts.region->id == client->log->region_id;
}

#define SLRU_COUNT(client, field, amount)                                                          \
    slru_count(&(client)->record->counters[SLRU_COUNTER(field)], amount)

typedef enum slru_access {
    SLRU_TO_READ,
    SLRU_TO_CHANGE
} slru_access;

/* The checks at the start of every call, which the rules in <slru/slru.h> list. */
int slru_client_enter(slru_client *client, slru_kind kind, slru_access access);

/* The same for a call that suits every kind of log. */
int slru_client_enter_any(slru_client *client, slru_access access);

/* Fails with SLRU_ETRUNCATED, SLRU_EUNASSIGNED or SLRU_ESTALE unless the entry is in the log. */
int slru_client_check_entry(slru_client *client, uint64_t entry, uint64_t page);

/* Redo may set an entry that a later truncation gave up. That is no error, and changes nothing. */
static inline bool slru_client_redo_is_moot(const slru_client *client, uint64_t entry)
{
    const slru_region *region = client->parts.region;

    return entry < atomic_load(&region->ledger.horizon) && atomic_load(&region->recovering);
}

/* Fails with SLRU_EWAL if there is an LSN and this process could never flush the WAL to it. */
int slru_client_check_lsn(slru_client *client, uint64_t lsn);

/* Fails with SLRU_EBUSY, saying what the wait was for. */
int slru_client_fail_busy(slru_client *client, const char *awaited);

/* Fails with SLRU_ESTALE, saying what to do. */
int slru_log_fail_stale(const slru_log *log, slru_error *error);

/* Calls the WAL hook. While it runs, this thread must not change any log, nor use this client. */
int slru_client_call_wal_hook(slru_client *client, uint64_t lsn);
bool slru_thread_is_in_hook(void);
int slru_client_fail_in_hook(slru_client *client);

/* Sends every call of the client to the slow path. */
void slru_client_shut_fast_paths(slru_client *client);

/* Lets changes take the fast path, unless the handle is read-only. */
void slru_client_open_fast_paths(slru_client *client);

#endif
