/*
 * The store: a log's pages in segment files, and the shared record of what is live and durable.
 *
 * store.c moves pages, ledger.c makes them durable and gives them up, and startup.c works out what
 * the first process in has found.
 */
#ifndef SLRU_STORE_STORE_H
#define SLRU_STORE_STORE_H

#include "store/open_files.h"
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

    /* Constant. */
    uint64_t unsure_page; /* from here on, a crash may have left sectors unwritten */
    slru_identity identity;
    slru_format format;
    bool temporary;

    _Alignas(SLRU_CACHE_LINE_BYTES) slru_sync_record sync; /* guard: maintenance */
    _Atomic uint64_t written[SLRU_SEGMENT_SET_WORDS];      /* since they were last owed. No guard */
    _Atomic uint64_t owed[SLRU_SEGMENT_SET_WORDS];         /* a sync, by now. Guard: maintenance */
} slru_ledger;

/* Private to a process, and safe for its threads. */
typedef struct slru_store {
    slru_directory directory;
    slru_geometry geometry;
    slru_open_files open_files;
    slru_ledger *ledger;
} slru_store;

static inline uint64_t slru_store_horizon_page(const slru_store *store)
{
    return atomic_load(&store->ledger->horizon) / store->geometry.page_entries;
}

/* Whether the page's whole segment is below the horizon, so that its file must not be touched. */
static inline bool slru_store_is_dead(const slru_store *store, uint64_t page)
{
    return page / SLRU_SEGMENT_PAGES < slru_store_horizon_page(store) / SLRU_SEGMENT_PAGES;
}

/* ---- store.c ------------------------------------------------------------------------------ */

/*
 * Reads part of a page, verifying just the sectors that hold it. A concurrent write of the page can
 * make it fail or mix two versions, which the caller must rule out. With `kept_open` it goes
 * through a file that stays open, which may since have been replaced by a restored copy. Fails with
 * SLRU_EIO, or with SLRU_ECORRUPT and the range of entries.
 */
int slru_store_read(slru_store *store, uint64_t page, uint32_t offset, void *buffer, uint32_t bytes,
                    bool kept_open, slru_error *error);

/* Writes a page of a segment that is not dead, and records that it needs a sync. */
int slru_store_write(slru_store *store, uint64_t page, const void *data, slru_error *error);

/* Fails with SLRU_ECORRUPT unless the segment's file is long enough for its pages before
 * `end_page`. */
int slru_store_check_length(slru_store *store, uint64_t segment, uint64_t end_page,
                            slru_error *error);

/* Opens a segment's file. A missing one is SLRU_ECORRUPT, with ENOENT and its range of entries. */
int slru_store_open_segment(slru_store *store, slru_file *file, uint64_t segment, slru_io_mode mode,
                            slru_error *error);

/* Whether the segment must already exist, because it has a live page before `end_page`. */
bool slru_store_segment_is_due(const slru_store *store, uint64_t segment, uint64_t end_page);

/* ---- ledger.c: the caller holds the maintenance lock, and every step can be repeated after its
 * death ---- */

void slru_ledger_note_written(slru_ledger *ledger, uint64_t segment);

/* Has the next checkpoint sync every live segment. Needs no lock. */
void slru_ledger_note_all_written(slru_ledger *ledger);

/* Fails with SLRU_EIO if a sync has ever failed, or its process died in it. */
int slru_store_check_syncs(const slru_store *store, slru_error *error);

/* Whether a failed sync may have lost writes to the segment of `page`. Needs no lock. */
bool slru_store_may_have_lost(const slru_store *store, uint64_t page);

/* Syncs what has been written, which includes every live page before `end_page`, and records that.
 */
int slru_store_make_durable(slru_store *store, uint64_t end_page, slru_error *error);

/* Durably records whether the log is closed. */
int slru_store_set_clean(slru_store *store, bool clean, slru_error *error);

/* Makes a higher horizon durable, and then known. */
int slru_store_raise_horizon(slru_store *store, uint64_t horizon, slru_error *error);

/* Removes the files of segments [first, end), the oldest first, and syncs the directory. */
int slru_store_remove_segments(slru_store *store, uint64_t first, uint64_t end, slru_error *error);

/* Removes the dead segments, to which nobody is writing any longer. */
int slru_store_remove_dead(slru_store *store, slru_error *error);

/* Cuts the files off at the ledger's end_page, past which nobody is writing any longer. */
int slru_store_erase_past_end(slru_store *store, slru_error *error);

/* ---- startup.c: the caller is the first process in, and holds the gate --------------------- */

/* What the first process found, before it has changed anything. */
typedef struct slru_origin {
    slru_ledger ledger;
    bool is_new;
} slru_origin;

/* Changes nothing. Leaves store->ledger pointing into `origin`. */
int slru_store_examine(slru_store *store, const slru_config *config, slru_origin *origin,
                       slru_error *error);

/* Readies the files for writing: creates the log or mends its tail, and marks it not clean. */
int slru_store_activate(slru_store *store, bool is_new, slru_error *error);

#endif
