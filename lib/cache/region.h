/*
 * The shared region: everything that processes see of each other. It holds no pointers.
 *
 * docs/architecture.md has the numbered invariants that comments cite as (I1) and so on, the lock
 * order, and what a survivor repairs. Atomics are sequentially consistent unless the code says why
 * not. Any change to these structs needs a new SLRU_REGION_VERSION.
 */
#ifndef SLRU_CACHE_REGION_H
#define SLRU_CACHE_REGION_H

#include <slru/clog.h>

#include "cache/kind.h"
#include "cache/ring.h"
#include "cache/txn_room.h"
#include "os/host.h"
#include "os/lock.h"
#include "os/shared.h"
#include "store/store.h"

#define SLRU_REGION_VERSION 3u
#define SLRU_LINE _Alignas(SLRU_CACHE_LINE_BYTES)

#define SLRU_NO_PAGE UINT64_MAX
#define SLRU_PAGE_WORDS (SLRU_PAGE_BYTES / 8)
#define SLRU_LSN_GROUPS 32u
#define SLRU_LSN_GROUP_BYTES (SLRU_PAGE_BYTES / SLRU_LSN_GROUPS)
#define SLRU_SAMPLES 2048u
#define SLRU_RESERVED_WORDS 2u
#define SLRU_AGE_STRIPES 16u

/* A slot is dirty, and so keeps its page, while it has SLRU_CHANGED or SLRU_WRITING. */
typedef enum slru_slot_flag {
    /* The page has changed since the latest write took its copy. */
    SLRU_CHANGED = 1,

    /* A write has taken a copy that may not be in the file yet. If its process dies, this stays. */
    SLRU_WRITING = 2,

    /* An eviction is checking that nobody holds the slot, and no new hold may begin (I4). */
    SLRU_SEALED = 4
} slru_slot_flag;

typedef struct slru_slot {
    SLRU_LINE _Atomic uint64_t page; /* or SLRU_NO_PAGE. Guard: the bank lock, for writing */

    /*
     * Advances before the words are replaced, so that a reader without a lock can tell that it has
     * read one page's words (I3). It is odd while a slice is being written. Guard: as for `page`.
     */
    _Atomic uint64_t sequence;

    _Atomic uint32_t flags;     /* slru_slot_flag; anyone may set SLRU_CHANGED */
    _Atomic uint8_t referenced; /* in the bank's current period. A hint, with no guard */
    _Atomic uint8_t swaps;      /* slru_swaps, for plain pages: see slice.h */
    _Atomic uint8_t history;    /* `referenced` in the last eight periods. Also a hint */

    SLRU_LINE slru_lock io; /* held while the page is being written */

    /* Guard: a hold on the slot (I4), or the bank lock. */
    SLRU_LINE _Atomic uint64_t lsns[SLRU_LSN_GROUPS];
    _Atomic uint64_t words[SLRU_PAGE_WORDS]; /* the page's bytes, in the file's order */
} slru_slot;

typedef struct slru_bank_state {
    SLRU_LINE slru_adaptive_lock lock;
    SLRU_LINE _Atomic uint32_t repeat_misses; /* so far in this period. A hint, with no guard */
} slru_bank_state;

/*
 * The words that a slice write is replacing, one copy for each bank. Readers use them until the
 * write is complete, and if the process that is writing dies they are put back (I5). Guard: the
 * bank lock, for writing.
 */
typedef struct slru_undo {
    SLRU_LINE _Atomic uint32_t first_word;
    _Atomic uint32_t end_word;
    _Atomic uint64_t words[SLRU_PAGE_WORDS]; /* at their positions in the page */
} slru_undo;

/* A record keeps its counters in an array: the fields of slru_counters. */
#define SLRU_COUNTER(field) (offsetof(slru_counters, field) / sizeof(uint64_t))
#define SLRU_COUNTERS SLRU_COUNTER(reserved)

/* The first two records are the library's own, so that the engine's clients cannot use them up. */
enum {
    SLRU_RECORD_GATE,   /* for the checkpoint of the last handle to close */
    SLRU_RECORD_WRITER, /* whoever holds it is the background writer */
    SLRU_RECORD_FIRST_USER
};

/*
 * Flags for what a client has in the region besides its record. A commit that ends, or a reaper,
 * has to release those things, and the flags spare it the search when there are none.
 */
typedef enum slru_duty {
    SLRU_ANNOUNCING = 1, /* announcements that `begun` does not lead to: see clog/doubt.c */
    SLRU_RESERVING = 2   /* bits in `reserved` */
} slru_duty;

/*
 * What a client shows to the others, so that they can finish its work if it dies. Except where a
 * field says otherwise, only that client writes to it or, once it is gone, its reaper: see
 * record.c.
 */
typedef struct slru_record {
    SLRU_LINE _Atomic uint64_t owner; /* the token of the client's handle; 0 if free */
    _Atomic uint32_t pid;             /* for statistics and messages; 0 if free */
    _Atomic uint32_t thread_id;       /* 0 if the client is movable */
    _Atomic bool read_only;
    /*
     * The page that the client is reading from its file, plus one, or 0. Whoever begins to write
     * that page clears it, which tells the client to read again: see cache/read.h.
     */
    _Atomic uint64_t watched;
    slru_txn_record txn;

    SLRU_LINE _Atomic uint32_t held; /* the region offset of the slot that it is changing, or 0 */
    uint32_t duties;                 /* slru_duty flags; only the client and its reaper read them */
    _Atomic uint64_t begun;          /* the xid whose commit it has begun outside a group, or 0 */
    _Atomic uint64_t counters[SLRU_COUNTERS];       /* never reset, so they outlive the client */
    _Atomic uint64_t reserved[SLRU_RESERVED_WORDS]; /* a bit for each slot: see clog/reserve.c */
} slru_record;

/*
 * A duty is set before the first thing that it stands for, and cleared after the last is gone. The
 * fences keep the compiler to that order, since the process may be killed at any instruction.
 */
static inline void slru_record_set_duty(slru_record *record, slru_duty duty, bool set)
{
    atomic_signal_fence(memory_order_seq_cst);
    record->duties = set ? record->duties | duty : record->duties & ~(uint32_t)duty;
    atomic_signal_fence(memory_order_seq_cst);
}

static inline uint64_t slru_record_lookups(const slru_record *record)
{
    uint64_t lookups = 0;

    for (size_t i = SLRU_COUNTER(hits); i <= SLRU_COUNTER(page_misses); i++)
        lookups += atomic_load_explicit(&record->counters[i], memory_order_relaxed);
    return lookups;
}

/* Guard: the writer's record, except for `listening`, which anyone clears. */
typedef struct slru_writer_state {
    SLRU_LINE _Atomic bool listening; /* a client that wants a sweep clears it, and rings */
    _Atomic uint64_t doorbell;
    _Atomic uint64_t step_unix_ms;
    _Atomic int32_t error;
    _Atomic int32_t system_errno;
} slru_writer_state;

/* Statistics that belong to no client. No guard: each value stands alone. */
typedef struct slru_tallies {
    SLRU_LINE _Atomic uint64_t samples[SLRU_SAMPLES]; /* each client overwrites them in turn */
    /* How many samples had each age. Clients use different stripes, so as not to share lines. */
    _Atomic uint64_t ages[SLRU_AGE_STRIPES][SLRU_AGE_BUCKETS];
    _Atomic uint64_t baseline[SLRU_COUNTERS]; /* the totals when they were last reset */
    _Atomic uint64_t since_unix_ms;
    _Atomic uint64_t most_reserved; /* no bank has had more slots reserved at once. Only raised */
} slru_tallies;

/* A region begins with its version and ABI as text, which any other build can read. */
typedef struct slru_stamp {
    char text[32 + SLRU_ABI_BYTES];
} slru_stamp;

/* The start of the region. Banks, records, slots and the rest follow: see region.c. */
typedef struct slru_region {
    /* Constant once the first process leaves the gate. */
    slru_stamp stamp;
    uint64_t id;            /* random; the locks on the directory name the region by it */
    uint64_t pid_namespace; /* of the process that built it, or 0 if unknown */
    slru_layout layout;
    /*
     * The inode of its object in /dev/shm, or 0. If someone replaces the object by a copy, the copy
     * has the same `id`, but the open handles still use the original. This tells the two apart.
     */
    uint64_t inode;
    bool no_sync;

    /* Read often and written seldom. */
    SLRU_LINE _Atomic bool stale; /* replaced, or closed for good. Guard: the gate */
    _Atomic bool readers_only;    /* no writable handle may use it. Guard: the gate */
    _Atomic bool recovering;      /* cleared by the end of recovery */
    _Atomic bool erasing; /* the end has been lowered, and what lay beyond is not all gone */
    _Atomic uint64_t records_used; /* no later record has ever been taken. Only raised */
    _Atomic uint32_t doubt_count;  /* as last counted. No guard */

    SLRU_LINE slru_ledger ledger;    /* its end_page is guarded by the bank lock of that page */
    SLRU_LINE slru_lock maintenance; /* one checkpoint, truncation or erasure at a time */
    SLRU_LINE _Atomic uint64_t flushed_lsn; /* only raised */
    slru_writer_state writer;
    slru_tallies tallies;
    slru_txn_shared txn;

    /* By page: the region offset of the slot that may hold it. */
    SLRU_LINE _Atomic uint32_t hints[];
} slru_region;

/* Where the parts of a region are in this process, with its sizes. Constant. */
typedef struct slru_parts {
    slru_region *region;
    uint64_t hint_mask;
    slru_summary summary;
    slru_bank_state *banks;
    slru_record *records;
    _Atomic uint64_t *taken; /* a bit for each record: see record.h */
    slru_slot *slots;
    const slru_log_kind *kind;
    slru_undo *undos; /* one a bank in a log of plain pages, and otherwise NULL */
    void *own;        /* the kind's own part: see kind.h */
    slru_layout layout;
} slru_parts;

static inline slru_slot *slru_slot_at(const slru_parts *parts, uint32_t offset)
{
    return (void *)((char *)parts->region + offset);
}

static inline uint32_t slru_slot_offset(const slru_parts *parts, const slru_slot *slot)
{
    return (uint32_t)((const char *)slot - (const char *)parts->region);
}

/* The bytes of a region with the other sizes in `layout`. */
uint64_t slru_region_bytes(const slru_layout *layout, const slru_log_kind *kind);

/* Makes a region in zeroed `memory`, and locates its parts. Fails with SLRU_EREGION or SLRU_EIO. */
int slru_region_build(slru_parts *parts, void *memory, const slru_log_kind *kind,
                      const slru_layout *layout, const slru_ledger *ledger, slru_error *error);

/* Whether `memory` holds a whole region of this version and ABI; if not, SLRU_EREGION says why. */
int slru_region_check(const void *memory, size_t bytes, slru_error *error);

void slru_region_locate(slru_parts *parts, slru_region *region, const slru_log_kind *kind);

/* From now on, every call on the region fails with SLRU_ESTALE. */
void slru_region_invalidate(slru_region *region);

/* Whether the stamp is of this version and ABI. Nothing is ever done inside any other region. */
bool slru_stamp_is_ours(const slru_stamp *stamp);

#endif
