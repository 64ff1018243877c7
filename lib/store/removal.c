/* Removing pages from the files, for truncation and the end of recovery. */
#include "store/removal.h"

#include "os/pause.h"
#include "store/control.h"
#include "store/durable.h"
#include "store/listing.h"
#include "store/receipts.h"
#include "store/retire.h"

/* Removes the files of receipts that hold none for `end_page` or a later one. */
static int remove_receipts(const slru_store *store, const slru_listing *listing, uint64_t end_page,
                           slru_error *error)
{
    uint64_t page = listing->first_receipt_page;
    int result = 0;

    for (uint64_t i = 0;
         result == 0 && i < listing->receipt_files && page + SLRU_RECEIPTS_PER_FILE <= end_page;
         i++, page += SLRU_RECEIPTS_PER_FILE) {
        char name[SLRU_NAME_BYTES];

        slru_receipts_name(page, name);
        result = slru_directory_remove(&store->directory, name, error);
    }
    return result;
}

int slru_store_remove_segments(slru_store *store, uint64_t first, uint64_t end, slru_error *error)
{
    slru_listing listing;
    int result = slru_listing_take(&listing, &store->directory, &store->geometry, error);

    if (result < 0)
        return result;
    slru_listing_rebase(&listing, &store->geometry, atomic_load(&store->ledger->kept_segment));
    for (size_t i = 0; result == 0 && i < listing.count; i++) {
        char name[SLRU_NAME_BYTES];

        if (listing.segments[i] < first || listing.segments[i] >= end)
            continue;
        slru_geometry_name(&store->geometry, listing.segments[i], name);
        SLRU_PAUSE("truncate.removing");
        result = slru_directory_remove(&store->directory, name, error);
    }
    if (result == 0 && store->ledger->journaled)
        result = remove_receipts(store, &listing, slru_store_horizon_page(store), error);
    slru_listing_free(&listing);
    (void)slru_open_files_shed(&store->open_files);
    return result < 0 ? result : slru_store_sync_directory(store, error);
}

int slru_store_remove_dead(slru_store *store, slru_error *error)
{
    const uint64_t oldest = slru_store_horizon_page(store) / SLRU_SEGMENT_PAGES;

    if (atomic_load(&store->ledger->kept_segment) >= oldest)
        return 0;

    /*
     * A process that began to retire the journal before the horizon moved may still write to a dead
     * segment, and so create it again (I9). Taking the journal lock waits for that process, and
     * whoever takes it after us sees the new horizon.
     */
    int result = slru_store_lock_journal(store, error);

    if (result == 0)
        result = slru_store_unlock_journal(store, 0);
    if (result == 0)
        result = slru_store_remove_segments(store, 0, oldest, error);
    if (result < 0)
        return result;

    /* In PostgreSQL's format, extension may reuse the names of these segments from now on. */
    atomic_store(&store->ledger->kept_segment, oldest);

    /* A log that was opened on a full disk may have had no room for a spare until now. */
    if (store->geometry.format == SLRU_FORMAT_NATIVE && slru_store_begin_syncs(store, NULL) == 0) {
        (void)slru_control_keep_spare(&store->directory);
        (void)slru_store_end_syncs(store, 0);
    }
    return 0;
}

/* Shortens the segment of `end_page` to the pages before it. */
static int cut_segment(slru_store *store, uint64_t end_page, slru_error *error)
{
    const uint64_t segment = end_page / SLRU_SEGMENT_PAGES;
    const uint64_t bytes = slru_geometry_offset(&store->geometry, end_page);
    char name[SLRU_NAME_BYTES];
    slru_file file;

    slru_geometry_name(&store->geometry, segment, name);

    int result = slru_file_open(&file, &store->directory, name, SLRU_IO_WRITE, error);

    if (result < 0)
        return result == SLRU_ENOTFOUND ? 0 : result;

    const int64_t length = slru_file_length(&file, error);

    slru_ledger_note_written(store->ledger, segment);
    if (length < 0)
        result = (int)length;
    else if ((uint64_t)length > bytes)
        result = slru_file_resize(&file, bytes, error);
    return slru_file_finish(&file, result, error);
}

/*
 * The end of recovery is about to erase pages that the journal may know of. After another crash, an
 * old image could be written over the new page of the same number. The journal's note of the
 * durable end would also make the erased pages look lost. So the journal is retired, and the lower
 * end noted and synced, before any page goes.
 */
static int clear_journal(slru_store *store, uint64_t end_page, slru_error *error)
{
    const uint64_t durable_end = slru_min(atomic_load(&store->ledger->durable_end), end_page);
    int result = slru_store_lock_journal(store, error);

    if (result < 0)
        return result;
    result = slru_store_retire(store, error);
    if (result == 0)
        result = slru_journal_note_durable_end(&store->directory, &store->ledger->identity,
                                               durable_end, error);
    if (result == 0)
        result = slru_store_sync_journal(store, SLRU_ON_RECORD, error);
    return slru_store_unlock_journal(store, result);
}

int slru_store_erase_past_end(slru_store *store, slru_error *error)
{
    slru_ledger *ledger = store->ledger;
    const uint64_t end_page = atomic_load(&ledger->end_page);
    const uint64_t end_segment = slru_divide_up(end_page, SLRU_SEGMENT_PAGES);

    int result =
        atomic_load(&ledger->guarded_end) > end_page ? clear_journal(store, end_page, error) : 0;

    if (result < 0)
        return result;

    /*
     * The control file's durable end is lowered before the pages are removed. In the other order, a
     * crash in between would leave it vouching for pages that are gone, and the log would look
     * damaged (I12).
     */
    atomic_store(&ledger->guarded_end, slru_min(atomic_load(&ledger->guarded_end), end_page));
    atomic_store(&ledger->durable_end, slru_min(atomic_load(&ledger->durable_end), end_page));
    result = slru_store_set_clean(store, false, error);
    if (result == 0 && end_page % SLRU_SEGMENT_PAGES != 0)
        result = cut_segment(store, end_page, error);
    if (result == 0 && (!ledger->journaled || atomic_load(&ledger->files_end) > end_segment))
        result = slru_store_remove_segments(store, end_segment, UINT64_MAX, error);
    atomic_fetch_add(&ledger->erasures, 1);
    return result;
}
