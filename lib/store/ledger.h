/* The ledger: what all processes know of a log's files. It is part of the region. */
#ifndef SLRU_STORE_LEDGER_H
#define SLRU_STORE_LEDGER_H

#include "format/control.h"
#include "store/journal.h"

/*
 * A set of segments has a bit for each, modulo this number, so that it never overflows. Segments
 * that share a bit can cost each other a needless sync.
 */
#define SLRU_SEGMENT_SET_BITS 4096u
#define SLRU_SEGMENT_SET_WORDS (SLRU_SEGMENT_SET_BITS / 64)

/*
 * If the kernel cannot write a page back, it may drop it and show the older version, and it says so
 * only at the next sync. So in a log without receipts, an unsynced write leaves a fingerprint: the
 * page's generation or, in a format that has none, a hash. Pages that are a multiple of this number
 * apart share a place, and the top bits of what it holds tell them apart.
 */
#define SLRU_FINGERPRINTS 2048u
#define SLRU_FINGERPRINT_BITS 40u

typedef enum slru_sync_state {
    SLRU_SYNC_SOUND,
    SLRU_SYNC_ABANDONED, /* a sync lost its process, perhaps with the only report of an error */
    SLRU_SYNC_FAILED     /* for good */
} slru_sync_state;

typedef struct slru_sync_mishap {
    int32_t system_errno;
    char name[SLRU_NAME_BYTES]; /* what was being synced */
} slru_sync_mishap;

/* What became of the log's syncs: see sync.c. */
typedef struct slru_sync_record {
    _Atomic uint32_t state; /* an slru_sync_state */
    _Atomic bool running;
    char name[SLRU_NAME_BYTES]; /* of the one that is running */
    _Atomic uint64_t mishaps;
    slru_sync_mishap death;                  /* the one that made the state SLRU_SYNC_ABANDONED */
    slru_sync_mishap failure;                /* the one that made it SLRU_SYNC_FAILED */
    _Atomic uint64_t proofs;                 /* how many have begun */
    _Atomic uint64_t first_unanswered_proof; /* or 0 */
    _Atomic uint64_t count;
    _Atomic uint64_t total_ns;
    _Atomic uint64_t longest_ns;
} slru_sync_record;

/* Where the guard is "maintenance", that is the cache's lock. */
typedef struct slru_ledger {
    _Atomic uint64_t horizon;       /* the oldest live entry. Guard: maintenance */
    _Atomic uint64_t end_page;      /* one past the newest page. Guard: that page's bank lock */
    _Atomic uint64_t durable_end;   /* live pages before it are checkpointed. Guard: maintenance */
    _Atomic uint64_t protected_end; /* pages before it go through the journal. Guard: maintenance */
    _Atomic uint64_t kept_segment;  /* files before it are gone. Guard: maintenance */
    _Atomic uint64_t erasures;      /* steps in which recovery erased something. No guard */
    _Atomic uint64_t checkpoint;    /* the number of the latest one. Guard: maintenance */
    _Atomic bool awaits_range;      /* slru_set_range is still to come. Guard: maintenance */
    uint64_t first_whole_segment;   /* older ones may be missing or short. Guard: maintenance */

    /* These change only inside the gate, while no other handle can write. */
    uint32_t opening_flags; /* those of the first process in */
    /* This and the next are as in the control file: see format/control.h. */
    uint32_t widest_gap;
    uint64_t first_generation;
    /* From this page on, a crash may have left sectors unwritten, and those read as zeroes. */
    uint64_t first_new_page;
    slru_identity identity;
    slru_format format;
    bool temporary;
    bool has_journal; /* and receipts: it is a durable log in native format 2 */

    _Alignas(SLRU_CACHE_LINE_BYTES) _Atomic uint64_t generation; /* of the next write. No guard */
    _Atomic uint64_t files_end; /* with a journal, no later segment has a file. No guard */

    /*
     * The segments that were written without the journal, and need a sync. A segment's bit moves
     * from the first set to the second when a checkpoint takes it on.
     */
    _Atomic uint64_t written[SLRU_SEGMENT_SET_WORDS]; /* no guard */
    _Atomic uint64_t owed[SLRU_SEGMENT_SET_WORDS];    /* guard: maintenance, for clearing */
    _Atomic uint64_t failed[SLRU_SEGMENT_SET_WORDS];  /* those whose sync has failed. No guard */

    _Atomic uint64_t fingerprints[SLRU_FINGERPRINTS]; /* 0 is none. No guard */

    /* As in the control file. Guard: the gate for the mode, and maintenance for the others. */
    slru_txn_mode txn_mode;
    _Atomic uint64_t lease;
    _Atomic uint64_t oldest_running; /* it may be ahead of the file's, until the next save */
    struct {
        _Atomic uint64_t page;
        _Atomic uint64_t generation;
    } cuts[SLRU_CUTS_MAX];

    uint64_t drawn_checkpoint; /* the highest number that any file may have. Guard: maintenance */

    /* Of a temporary log: see temporary.c. */
    _Atomic bool unused;        /* it has never had a page. Guard: maintenance */
    _Atomic uint64_t blank_end; /* pages before it are zeroes, and in no file. Guard: blank_lock */
    slru_lock blank_lock;

    slru_lock range_lock; /* held to give pages up, and by a backup so that nobody does */

    /* The arguments of a slru_set_range that has begun and not succeeded. Guard: range_lock. */
    bool range_unfinished;
    uint64_t given_oldest;
    uint64_t given_next;

    slru_lock sync_lock;
    slru_sync_record sync; /* guard: sync_lock, for writing */

    slru_journal journal;
} slru_ledger;

static inline void slru_segments_add(_Atomic uint64_t *set, uint64_t segment)
{
    atomic_fetch_or(&set[segment / 64 % SLRU_SEGMENT_SET_WORDS], UINT64_C(1) << segment % 64);
}

static inline bool slru_segments_have(const _Atomic uint64_t *set, uint64_t segment)
{
    return (atomic_load(&set[segment / 64 % SLRU_SEGMENT_SET_WORDS]) >> segment % 64 & 1) != 0;
}

static inline uint64_t slru_fingerprint_make(uint64_t page, uint64_t value)
{
    return (page / SLRU_FINGERPRINTS) << SLRU_FINGERPRINT_BITS |
           value % (UINT64_C(1) << SLRU_FINGERPRINT_BITS);
}

/* The value in what the page's place holds, or 0 if that is not the page's. */
static inline uint64_t slru_fingerprint_value(uint64_t page, uint64_t fingerprint)
{
    const uint64_t value = fingerprint ^ slru_fingerprint_make(page, 0);

    return value >> SLRU_FINGERPRINT_BITS == 0 ? value : 0;
}

#endif
