/* The ledger: the shared record of what is live, and of what needs a sync. */
#ifndef SLRU_STORE_LEDGER_H
#define SLRU_STORE_LEDGER_H

#include "format/control.h"
#include "os/lock.h"
#include "store/journal.h"

/*
 * A set of segments has a bit for each, modulo this number, so that it never overflows. Segments
 * that share a bit can cost each other a needless sync.
 */
#define SLRU_SEGMENT_SET_BITS 4096u
#define SLRU_SEGMENT_SET_WORDS (SLRU_SEGMENT_SET_BITS / 64)

/* Recovery of a journaled log checks and syncs this many of the newest segments in any case. */
#define SLRU_RECENT_SEGMENTS 4u

/* It is part of the region. Where the guard is "maintenance", that is the cache's lock. */
typedef struct slru_ledger {
    _Atomic uint64_t horizon;      /* the oldest live entry. Guard: maintenance */
    _Atomic uint64_t end_page;     /* one past the newest page. Guard: that page's bank lock */
    _Atomic uint64_t durable_end;  /* live pages before it are in the files. Guard: maintenance */
    _Atomic uint64_t guarded_end;  /* pages before it go through the journal. Guard: maintenance */
    _Atomic uint64_t kept_segment; /* files before it are gone. Guard: maintenance */
    _Atomic uint64_t erasures;     /* steps in which recovery erased something. No guard */
    _Atomic uint64_t checkpoint;   /* the number of the latest one. Guard: maintenance */
    _Atomic bool awaits_range;     /* slru_set_range is still to come. Guard: maintenance */
    uint64_t first_whole_segment;  /* older ones may be missing or short. Guard: maintenance */

    /* These change only inside the gate, while no other handle can write. */
    uint32_t opening_flags; /* those of the first process in */
    /* This and the next are as in the control file: see control.h. */
    uint32_t widest_gap;
    uint64_t first_generation;
    /* From this page on, a crash may have left sectors unwritten, and those read as zeroes. */
    uint64_t unsure_page;
    slru_identity identity;
    slru_format format;
    bool temporary;
    bool journaled; /* it is a durable log in native format 2, with a journal and receipts */

    _Alignas(SLRU_CACHE_LINE_BYTES) _Atomic uint64_t generation; /* of the next write. No guard */
    _Atomic uint64_t files_end; /* no segment from here on has a file, if journaled. No guard */

    /* A segment's bit moves from the first set to the second when a checkpoint takes it on. */
    _Atomic uint64_t written[SLRU_SEGMENT_SET_WORDS]; /* no guard */
    _Atomic uint64_t owed[SLRU_SEGMENT_SET_WORDS];    /* anyone sets; maintenance clears */

    /* As in the control file. Guard: the gate for the mode, and maintenance for the others. */
    slru_txn_mode txn_mode;
    _Atomic uint64_t lease;
    _Atomic uint64_t
        oldest_running; /* it may be ahead of the control file's, until the next save */

    slru_lock range_lock; /* held to give pages up, and by a backup so that nobody does */

    /* The arguments of a slru_set_range that has begun and not succeeded. Guard: range_lock. */
    bool range_unfinished;
    uint64_t given_oldest;
    uint64_t given_next;

    slru_lock sync_lock;
    slru_sync_record sync; /* guard: sync_lock, for writing */

    /* Guard: journal_lock. */
    slru_lock journal_lock;
    uint32_t first_unsynced_frame; /* the next sync makes those from here on durable */
    bool journal_unnoted;          /* it has gained images since the last checkpoint was numbered */
    bool journal_doubted;          /* some images in it may never reach the disk */
    slru_journal journal;
} slru_ledger;

static inline uint64_t slru_segment_word(uint64_t segment)
{
    return segment % SLRU_SEGMENT_SET_BITS / 64;
}

static inline uint64_t slru_segment_bit(uint64_t segment)
{
    return UINT64_C(1) << segment % 64;
}

void slru_ledger_note_written(slru_ledger *ledger, uint64_t segment);

/* Whether the segment may have been written since it was last synced. */
bool slru_ledger_needs_sync(const slru_ledger *ledger, uint64_t segment);

/*
 * The oldest segment that recovery checks and syncs although nothing points to it. In a journaled
 * log, every page that a crash left unsynced is in the journal or past the durable end, so recovery
 * need not go through the rest of history. Of another log, nothing is known, and this is 0.
 */
uint64_t slru_ledger_first_suspect_segment(const slru_ledger *ledger);

/* Has the next checkpoint sync those segments, whether or not they were written. Needs no lock. */
void slru_ledger_note_all_written(slru_ledger *ledger);

#endif
