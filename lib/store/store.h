/*
 * The store: one process's access to a log's files. The layers above see this, and the functions
 * named slru_store_ in journal.h. None of it depends on the format.
 *
 *   storage.h    what a format supplies: native.c (with startup.c), postgres.c and temporary.c
 *   segment.c    the files of pages, in any format
 *   journal.c    how a checkpointed page is overwritten, and mended if that write is torn
 *   receipts.c   how an old copy of a page is told from the current one
 *   sync.c       what a failed sync means, and one whose process died
 */
#ifndef SLRU_STORE_STORE_H
#define SLRU_STORE_STORE_H

#include "store/ledger.h"

typedef struct slru_storage slru_storage;

/* A file that is kept open for reading: see segment.c. */
typedef struct slru_open_file {
    atomic_bool borrowed; /* guards the rest */
    uint64_t number;
    uint64_t epoch;
    uint64_t length; /* the file is known to be at least this long */
    slru_file file;
} slru_open_file;

/* Private to a process, and safe for its threads. */
struct slru_store {
    const slru_storage *storage; /* chosen once, at open */
    const slru_storage *format;  /* the same, unless the log is temporary */
    slru_directory directory;
    slru_geometry geometry;
    slru_open_file *open_files;
    uint32_t open_file_count;
    slru_ledger *ledger;
    slru_txn_mode txn_mode; /* what this handle starts the log as, if it is the first in */
    bool is_starting;       /* the checkpoint under way is part of slru_store_start */
    uint32_t timeout_ms;    /* for the ledger's locks */

    /* This process's own descriptor of the directory, for sync.c. */
    bool has_witness;
    int witness;
    uint64_t proofs_before_witness;
};

/* ---- Opening and closing ------------------------------------------------------------------ */

/*
 * Opens the directory, making it if `may_create` and the configuration allow, and chooses the
 * storage. The store is zeroed but for directory.descriptor, which is -1. It needs closing even if
 * this fails.
 */
int slru_store_open(slru_store *store, const slru_config *config, bool may_create,
                    slru_error *error);
void slru_store_close(slru_store *store);

/* What the first process in found, before it has changed anything. */
typedef struct slru_origin {
    slru_ledger ledger;
    bool is_new;
    bool was_clean;

} slru_origin;

/* For the first process in. Changes nothing, and leaves store->ledger pointing into `origin`. */
int slru_store_examine(slru_store *store, const slru_config *config, slru_origin *origin,
                       slru_error *error);

/* Fails with SLRU_ECORRUPT if the log is older than config->checkpoint_number says. */
int slru_store_check_current(const slru_store *store, const slru_ledger *ledger,
                             const slru_config *config, slru_error *error);

/* Goes on with the region's ledger. */
void slru_store_adopt(slru_store *store, slru_ledger *ledger, bool no_sync);

/*
 * For the first process in, if it writes, once it has adopted a copy of the origin's ledger.
 * Creates the log, upgrades it or mends what a crash has left, and marks it not clean. A cut at any
 * point leaves a log that opens.
 */
int slru_store_start(slru_store *store, const slru_origin *origin, slru_error *error);

/* For the last process out, after a checkpoint: durably records that the log is closed. */
int slru_store_mark_clean(slru_store *store, slru_error *error);

/* In a child that was just forked. */
void slru_store_after_fork(slru_store *store);

/* Closes the files that are open only for speed, and not in use. Returns whether there were any. */
bool slru_store_shed_files(slru_store *store);

/* ---- Reading and writing pages ------------------------------------------------------------ */

static inline uint64_t slru_store_horizon_page(const slru_store *store)
{
    return atomic_load(&store->ledger->horizon) / store->geometry.page_entries;
}

/* Whether the page's whole segment is below the horizon, so that its file must not be touched. */
static inline bool slru_store_is_dead(const slru_store *store, uint64_t page)
{
    return page / SLRU_SEGMENT_PAGES < slru_store_horizon_page(store) / SLRU_SEGMENT_PAGES;
}

/* Whether the page is checkpointed, or about to be, in a log that has a journal. */
static inline bool slru_store_is_protected(const slru_store *store, uint64_t page)
{
    return page < atomic_load(&store->ledger->protected_end);
}

/*
 * Reads part of a page, verifying just the sectors that hold it. If the page is written meanwhile,
 * this can fail or mix two versions, so the caller must notice such a write and read again (I6).
 * In a whole page, what is damaged below the horizon reads as zeroes, so the caller checks its
 * entry against the horizon afterwards.
 *
 * With `kept_open` it goes through a file that stays open between calls. That is quicker, but if a
 * DBA has replaced the segment since, it shows the old file.
 *
 * Fails with SLRU_EIO, or with SLRU_ECORRUPT and the range of entries.
 */
int slru_store_read(slru_store *store, uint64_t page, uint32_t offset, void *buffer, uint32_t bytes,
                    bool kept_open, slru_error *error);

/*
 * Writes a page of a segment that is not dead. The caller holds the I/O lock of the page's slot,
 * and has flushed the WAL for what it passes in.
 */
int slru_store_write(slru_store *store, uint64_t page, const void *data, slru_error *error);

/* ---- Checkpoints -------------------------------------------------------------------------- */

/*
 * From here on, the caller holds the maintenance lock, or is alone inside the gate. Each step can
 * be repeated after a failure or a death.
 */

/* Once every page before `end_page` is in its segment: syncs what was written, and records that. */
int slru_store_checkpoint(slru_store *store, uint64_t end_page, slru_error *error);

/* Has the next checkpoint sync all that a crashed process may have left unsynced. Needs no lock. */
void slru_store_note_crash(slru_store *store);

/* ---- Syncs that fail, or lose their process ------------------------------------------------- */

/*
 * Fails with SLRU_EIO if any sync has failed. If one has lost its process, this first finds out
 * whether that hid a failure, which takes as long as syncing the whole file system.
 */
int slru_store_check_syncs(const slru_store *store, slru_error *error);

/* After a read: fails with SLRU_EIO if a failed sync may have lost a write of the page. */
int slru_store_check_not_lost(const slru_store *store, uint64_t page, slru_error *error);

/* Whenever a writable handle joins, a forked one too: readies it to outlive a death in a sync. */
int slru_store_join(slru_store *store, slru_error *error);

/* In the parent, if the ledger is surely mapped. */
void slru_store_before_fork(const slru_store *store);

/* ---- Changing the range ------------------------------------------------------------------- */

/*
 * Gives a log that awaits its range the bounds that opening with `range` would have, except that a
 * new log gets no pages.
 */
int slru_store_take_range(slru_store *store, slru_range range, slru_error *error);

/* If the ledger says that the log is unused: adds the pages before `page`, without any I/O. */
void slru_store_skip_to(slru_store *store, uint64_t page);

/* Makes a higher horizon durable, and only then known to the other processes. */
int slru_store_raise_horizon(slru_store *store, uint64_t horizon, slru_error *error);

/* The same for the lease of xids, which may also stay as it is. */
int slru_store_raise_lease(slru_store *store, uint64_t lease, slru_error *error);

/* Removes the segments that are wholly below the horizon. No write to them may be in flight. */
int slru_store_remove_dead(slru_store *store, slru_error *error);

/*
 * For the end of recovery: fails with SLRU_ECORRUPT if a segment that a crash could have harmed is
 * too short for its checkpointed pages before `end_page`. Stores how many segments it looked at.
 */
int slru_store_check_segments(slru_store *store, uint64_t end_page, uint64_t *checked,
                              slru_error *error);

/*
 * Cuts the files off at the ledger's end_page, past which nobody is writing any longer. The caller
 * may go on to erase the end of the last page.
 */
int slru_store_erase_past_end(slru_store *store, slru_error *error);

#endif
