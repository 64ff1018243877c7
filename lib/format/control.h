/* The control file of a native log: one checksummed sector. docs/formats.md has the bytes. */
#ifndef SLRU_FORMAT_CONTROL_H
#define SLRU_FORMAT_CONTROL_H

#include "format/sector.h"

#define SLRU_CONTROL_BYTES 512u
#define SLRU_CONTROL_NAME "control"
#define SLRU_CONTROL_DRAFT_NAME "control.new"
#define SLRU_CONTROL_SPARE_NAME "control.spare"

/*
 * A temporary log's control file is never synced, so a power cut can leave it empty. It has a name
 * of its own, which still shows that the segments beside it may be discarded.
 */
#define SLRU_CONTROL_TEMPORARY_NAME "temporary"

/* Whether a commit log is started by slru_txn_open, which then gives out its xids, and how. */
typedef enum slru_txn_mode {
    SLRU_TXN_OFF,
    SLRU_TXN_WITH_WAL,
    SLRU_TXN_WITHOUT_WAL
} slru_txn_mode;

/*
 * A cut is an end of recovery, which erased the log from somewhere in `page` on. Those xids were
 * then given out again, so a final status that was written there before `generation` may be another
 * transaction's.
 */
typedef struct slru_cut {
    uint64_t page;
    uint64_t generation; /* 0 if there is no such cut */
} slru_cut;

#define SLRU_CUTS_MAX 8u

/* Keeps them in the order of their pages. To make room, the two that are closest become one. */
void slru_cuts_add(slru_cut cuts[SLRU_CUTS_MAX], slru_cut cut);

/*
 * The generation before which the cut may have erased what a page's sectors hold. The part of its
 * own page is erased after the cut is recorded, so there no generation is safe.
 */
static inline uint64_t slru_cut_erased_before(slru_cut cut, uint64_t page)
{
    if (cut.generation == 0 || page < cut.page)
        return 0;
    return page == cut.page ? UINT64_MAX : cut.generation;
}

typedef struct slru_control {
    slru_identity identity;
    uint32_t version;     /* of the format */
    uint64_t horizon;     /* the oldest live entry */
    uint64_t durable_end; /* the live pages before this one are checkpointed */
    bool clean;           /* closed in order: the log ends exactly at durable_end */
    bool temporary;

    /* All zero in format 1. */
    uint64_t checkpoint; /* the number of a checkpoint that the files hold */
    /*
     * An image of a lower generation, in the journal or past durable_end, is left over from before
     * the log was last opened, and is ignored.
     */
    uint64_t first_generation;
    uint64_t next_generation; /* as of this file's writing, or 0 if unknown: see store/startup.c */
    uint32_t widest_gap; /* the most segments in a row that can be unwritten before a written one */
    slru_cut cuts[SLRU_CUTS_MAX];

    /* All zero unless the library gives out the xids. */
    slru_txn_mode txn_mode;
    uint64_t lease;          /* no xid from both this and the log's end on was ever given out */
    uint64_t oldest_running; /* every xid before it has a final status in the files */
} slru_control;

/* Whether the journal may be the only record of some commits. */
static inline bool slru_control_needs_journal(const slru_control *control)
{
    return control->txn_mode == SLRU_TXN_WITHOUT_WAL && !control->clean;
}

void slru_control_encode(const slru_control *control, uint8_t stored[SLRU_CONTROL_BYTES]);

/*
 * Fails with SLRU_ECORRUPT, or with SLRU_EFORMAT if the file is valid but needs a newer library.
 * The message lacks its subject, as in "is damaged", and the caller puts the file's name before it.
 */
int slru_control_decode(const uint8_t *stored, size_t bytes, slru_control *control,
                        slru_error *error);

#endif
