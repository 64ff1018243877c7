/* What the parts of the native storage share, with each other and with the tools. */
#ifndef SLRU_STORE_NATIVE_H
#define SLRU_STORE_NATIVE_H

#include "store/storage.h"

/* A store with a ledger of its own, for files that no cache has open. It needs no closing. */
typedef struct slru_view {
    slru_store store;
    slru_ledger ledger;
} slru_view;

/* The directory stays the caller's, and must outlast the view. */
void slru_view_init(slru_view *view, const slru_directory *directory,
                    const slru_identity *identity);

/* ---- startup.c ------------------------------------------------------------------------------ */

/* The native storage's `examine` and `start`. */
int slru_native_examine(slru_store *store, const slru_config *config, slru_origin *origin,
                        slru_error *error);
int slru_native_start(slru_store *store, const slru_origin *origin, slru_error *error);

/*
 * Finds how far a log's files go, which after a crash is further than its control file says, and
 * stores that in the ledger: durable_end, end_page, files_end, checkpoint, generation and journal.
 * That gets the images that a crash left, unless `is_live` is set. It changes no file, and takes a
 * time that does not depend on the length of the log's history.
 *
 * Fails with SLRU_EIO or SLRU_ENOMEM, or with SLRU_ECORRUPT if the control file says that the log
 * was closed and other files have been written since, so that it must be an old copy.
 */
int slru_native_survey(slru_store *store, const slru_control *control, bool is_live,
                       slru_error *error);

/* ---- control.c ------------------------------------------------------------------------------ */

/* Reads it under either name. Fails as decoding does, or with SLRU_ENOTFOUND or SLRU_EIO. */
int slru_control_load(const slru_directory *directory, slru_control *control, slru_error *error);

/* Replaces the file atomically and durably. Like the next, it needs the turn to sync. */
int slru_control_save(const slru_store *store, const slru_control *control, slru_error *error);

/*
 * Makes sure of a spare: a blank file whose disk block lets the control file be replaced on a full
 * disk, as a truncation must do before it can free any room. Returns whether there is one.
 */
bool slru_control_keep_spare(const slru_store *store);

/* ---- receipts.c ----------------------------------------------------------------------------- */

/*
 * Reads the receipts of `count` pages, at most 512 and of one file, through `file`, which it opens
 * if it is closed and leaves open. One that is lost, damaged or unreadable is SLRU_NO_RECEIPT.
 * Fails with SLRU_EIO.
 */
int slru_receipts_read_through(const slru_store *store, slru_file *file, uint64_t page,
                               uint32_t count, uint64_t *receipts, slru_error *error);

/* What to judge a page by: its receipt as it is stored, unless its file was found to be old. */
uint64_t slru_receipt_raised(const slru_journal *journal, uint64_t page, uint64_t stored);

/* Both of those, for one page. In a log without receipts, it is the fingerprint if there is one. */
int slru_receipt_of(slru_store *store, uint64_t page, uint64_t *receipt, slru_error *error);

/* They are in the order of their pages. Creates files if need be, and syncs nothing. */
int slru_receipts_write(const slru_store *store, const slru_receipt *receipts, uint32_t count,
                        slru_error *error);

/* Takes the room for a page's receipt, so that a drain can write it on a full disk. */
int slru_receipts_reserve(slru_store *store, uint64_t page, slru_error *error);

/* Syncs the file that has that receipt, if there is one, and then notes it unless it is 0. */
int slru_receipts_sync(const slru_store *store, slru_receipt latest, slru_sync_manner manner,
                       slru_error *error);

/* The same for all from the durable end up to `end_page`, but for the file of `synced_page`. */
int slru_receipts_sync_new(const slru_store *store, uint64_t end_page, uint64_t synced_page,
                           slru_error *error);

/* Removes the files that hold only receipts below the horizon. */
int slru_receipts_remove_dead(const slru_store *store, const slru_listing *listing,
                              slru_error *error);

/* Sets journal->floors, from the notes in an examined journal of the live pages [first, end). */
int slru_receipts_examine(const slru_store *store, uint64_t first, uint64_t end, slru_error *error);

/*
 * Inside the gate: gives every checkpointed page that lacks a receipt the one that its sectors
 * satisfy. In a log that has no journal yet, it believes none that is there. With `syncs_segments`
 * it syncs those as well.
 */
int slru_receipts_restore(slru_store *store, bool syncs_segments, slru_error *error);

#endif
