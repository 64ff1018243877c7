/* The files of receipts. receipts.c has the rules, and format/receipt.h the bytes. */
#ifndef SLRU_STORE_RECEIPTS_H
#define SLRU_STORE_RECEIPTS_H

#include "store/listing.h"
#include "store/store.h"

/*
 * Reads the receipts of `count` pages of one segment, through `file`, which it opens if it is
 * closed and leaves open. One that is lost, damaged or unreadable is SLRU_NO_RECEIPT. Fails with
 * SLRU_EIO.
 */
int slru_receipts_read_through(slru_file *file, const slru_directory *directory,
                               const slru_identity *identity, uint64_t page, uint32_t count,
                               uint64_t *receipts, slru_error *error);

/* What to judge a page by: its receipt as it is stored, unless its file was found to be old. */
uint64_t slru_receipt_raised(const slru_journal *journal, uint64_t page, uint64_t stored);

/* Both of those, for one page. */
int slru_receipt_of(slru_store *store, uint64_t page, uint64_t *receipt, slru_error *error);

/* For pages of one segment. Creates the file if need be, and does not sync it. */
int slru_receipts_write(const slru_directory *directory, const slru_identity *identity,
                        uint64_t page, uint32_t count, const uint64_t *receipts, slru_error *error);

/* Takes the room for a page's receipt, so that a drain can write it on a full disk. */
int slru_receipts_reserve(slru_store *store, uint64_t page, slru_error *error);

/* Syncs the file with the receipt of `page`, if there is one. */
int slru_receipts_sync(const slru_store *store, uint64_t page, slru_sync_manner manner,
                       slru_error *error);

/* The newest receipt from `first` up to `end` or the end of that file, as far as they can be read.
 */
slru_receipt slru_receipts_latest(const slru_store *store, uint64_t first, uint64_t end);

/* Removes the files that hold only receipts below the horizon. */
int slru_receipts_remove_dead(const slru_store *store, const slru_listing *listing,
                              slru_error *error);

/* Sets journal->floors, from the notes in an examined journal of the live pages [first, end). */
int slru_receipts_examine(slru_journal *journal, const slru_directory *directory,
                          const slru_identity *identity, uint64_t first, uint64_t end,
                          slru_error *error);

/*
 * Inside the gate: gives every checkpointed page that lacks a receipt the one that its sectors
 * satisfy. In a log that has no journal yet, it believes none that is there. With `syncs_segments`
 * it syncs those as well.
 */
int slru_receipts_restore(slru_store *store, bool syncs_segments, slru_error *error);

/* After a file of receipts has been synced: notes its newest in the journal's header, which would
 * expose an older file. */
void slru_receipts_note(slru_store *store, slru_receipt receipt);

#endif
