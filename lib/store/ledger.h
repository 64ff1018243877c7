/* The ledger: the shared record of what is live, and of what needs a sync. */
#ifndef SLRU_STORE_LEDGER_H
#define SLRU_STORE_LEDGER_H

#include "os/directory.h"
#include "store/sector.h"

/* Segments share a bit modulo this, so the set never overflows; sharing costs a needless sync. */
#define SLRU_SEGMENT_SET_BITS 4096u
#define SLRU_SEGMENT_SET_WORDS (SLRU_SEGMENT_SET_BITS / 64)

/* In shared memory. "Control" is the caller's lock that lets one thread at a time use ledger.c. */
typedef struct slru_ledger {
    _Atomic uint64_t horizon;      /* the oldest live entry. Guard: maintenance */
    _Atomic uint64_t end_page;     /* one past the newest page. Guard: the caller's */
    _Atomic uint64_t durable_end;  /* live pages before it are in the files. Guard: maintenance */
    _Atomic uint64_t kept_segment; /* files before it are gone. Guard: maintenance */
    _Atomic uint64_t erasures; /* times that files past the end were removed. Guard: maintenance */
    _Atomic bool awaits_range; /* slru_set_range is still to come. Guard: maintenance */
    uint64_t first_whole_segment; /* older ones may be missing or short. Guard: maintenance */

    /* Constant. */
    uint32_t opening_flags; /* those of the first process in */
    uint64_t unsure_page;   /* from here on, a crash may have left sectors unwritten */
    slru_identity identity;
    slru_format format;
    bool temporary;

    _Alignas(SLRU_CACHE_LINE_BYTES) slru_sync_record sync; /* guard: maintenance */
    _Atomic uint64_t written[SLRU_SEGMENT_SET_WORDS];      /* since they were last owed. No guard */
    _Atomic uint64_t owed[SLRU_SEGMENT_SET_WORDS];         /* a sync, by now. Guard: maintenance */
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

/* Has the next checkpoint sync every live segment. Needs no lock. */
void slru_ledger_note_all_written(slru_ledger *ledger);

#endif
