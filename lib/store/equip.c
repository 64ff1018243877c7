/* Giving a native log the journal and receipts that it lacks. */
#include "store/equip.h"

#include "store/listing.h"
#include "store/receipts.h"
#include "store/segment.h"
#include "store/sync.h"

/*
 * A log that lost only its journal still has receipts, and they are worth more than what its pages
 * say of themselves. Those beside a control file of format 1 are from an upgrade that was cut
 * short, after which an older library may have changed the pages.
 */
static int issue_segment_receipts(slru_store *store, uint64_t segment, bool is_unsynced,
                                  slru_error *error)
{
    slru_ledger *ledger = store->ledger;
    const uint64_t first = segment * SLRU_SEGMENT_PAGES;
    const uint32_t count =
        (uint32_t)slru_min(atomic_load(&ledger->durable_end) - first, SLRU_SEGMENT_PAGES);
    uint64_t receipts[SLRU_SEGMENT_PAGES] = {SLRU_NO_RECEIPT};
    slru_file file = {.handle = -1};
    int result = ledger->journaled ? slru_receipts_read(&store->directory, &ledger->identity, first,
                                                        count, receipts, error)
                                   : 0;

    if (result == 0)
        result = slru_store_open_segment(store, &file, segment,
                                         is_unsynced ? SLRU_IO_WRITE : SLRU_IO_READ, error);
    for (uint32_t i = 0; result == 0 && i < count; i++) {
        uint8_t image[SLRU_IMAGE_BYTES];
        const int64_t got =
            slru_file_read(&file, image, sizeof image, (uint64_t)i * sizeof image, error);

        result = got < 0 ? (int)got : 0;
        if (result == 0 && receipts[i] == SLRU_NO_RECEIPT) {
            uint8_t data[SLRU_PAGE_BYTES];

            receipts[i] = slru_receipt_for(
                image, slru_image_decode(&ledger->identity, first + i, image, (size_t)got, data),
                data);
        }
        slru_raise(&ledger->generation, slru_receipt_generation(receipts[i]) + 1);
    }
    result = result == 0 && is_unsynced ? slru_store_sync_file(store, &file, SLRU_ON_RECORD, error)
                                        : slru_file_finish(&file, result, error);
    return result < 0 ? result
                      : slru_receipts_write(&store->directory, &ledger->identity, first, count,
                                            receipts, error);
}

static int issue_all_receipts(slru_store *store, bool is_unsynced, slru_error *error)
{
    const uint64_t durable_end = atomic_load(&store->ledger->durable_end);
    uint64_t unsynced_page = UINT64_MAX; /* of the file of receipts that is being filled */
    slru_listing listing;
    int result = slru_listing_take(&listing, &store->directory, &store->geometry, error);

    for (size_t i = 0; result == 0 && i < listing.count; i++) {
        const uint64_t page = listing.segments[i] * SLRU_SEGMENT_PAGES;

        if (slru_store_is_dead(store, page) || page >= durable_end)
            continue;
        if (unsynced_page != UINT64_MAX &&
            unsynced_page / SLRU_RECEIPTS_PER_FILE != page / SLRU_RECEIPTS_PER_FILE)
            result = slru_store_sync_receipts(store, unsynced_page, SLRU_ON_RECORD, error);
        if (result == 0)
            result = issue_segment_receipts(store, listing.segments[i], is_unsynced, error);
        unsynced_page = page;
    }
    slru_listing_free(&listing);
    if (result < 0 || unsynced_page == UINT64_MAX)
        return result;
    result = slru_store_sync_receipts(store, unsynced_page, SLRU_ON_RECORD, error);
    return result < 0 ? result : slru_store_sync_directory(store, error);
}

int slru_store_equip(slru_store *store, bool is_unsynced, slru_error *error)
{
    slru_ledger *ledger = store->ledger;
    const bool has_pages = slru_store_horizon_page(store) < atomic_load(&ledger->durable_end);
    int result = slru_directory_remove(&store->directory, SLRU_JOURNAL_NAME, error);

    ledger->journal.capacity = 0;
    ledger->journal.checkpoint = 0;
    if (result == 0 && has_pages)
        result = issue_all_receipts(store, is_unsynced, error);
    if (result == 0)
        result = slru_journal_reserve(&ledger->journal, &store->directory, SLRU_JOURNAL_FRAMES_MIN,
                                      error);
    ledger->journaled = result == 0;
    return result;
}
