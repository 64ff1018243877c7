/* Reading pages in either format, and telling sound sectors from damaged and outdated ones. */
#include "store/store.h"

#include <string.h>

#include "store/receipts.h"
#include "store/segment.h"

enum {
    JUDGE_AGAIN = 1
};

/* Which bytes of which page are wanted, and where they go. */
typedef struct wanted_bytes {
    uint64_t page;
    uint32_t offset;
    uint32_t bytes;
    uint8_t *buffer;
} wanted_bytes;

/*
 * Without checksums, a file that ends inside a page is the only sign of damage, so the whole page
 * must be there however little of it is wanted. `known_length` saves asking each time.
 */
static int read_raw(const slru_store *store, const slru_file *file, const wanted_bytes *wanted,
                    uint64_t *known_length, slru_error *error)
{
    const uint64_t page_at = slru_geometry_offset(&store->geometry, wanted->page);
    const uint64_t page_end = page_at + SLRU_PAGE_BYTES;
    const bool reads_to_end = wanted->offset + wanted->bytes == SLRU_PAGE_BYTES;

    if (!reads_to_end && *known_length < page_end) {
        const int64_t length = slru_file_length(file, error);

        if (length < 0)
            return (int)length;
        *known_length = (uint64_t)length;
    }

    const int64_t got =
        reads_to_end || *known_length >= page_end
            ? slru_file_read(file, wanted->buffer, wanted->bytes, page_at + wanted->offset, error)
            : 0;

    if (got < 0)
        return (int)got;
    return got == wanted->bytes ? 0
                                : slru_store_fail_absent(store, "is cut short in the page",
                                                         wanted->page, 0, page_at, error);
}

static int read_receipt(slru_store *store, uint64_t page, uint64_t *receipt, slru_error *error)
{
    const slru_identity *identity = &store->ledger->identity;
    slru_open_file *place =
        slru_open_files_borrow_receipts(&store->open_files, page / SLRU_RECEIPTS_PER_FILE);

    if (place == NULL)
        return slru_receipts_read(&store->directory, identity, page, 1, receipt, error);

    const int result = slru_receipts_read_through(&place->file, &store->directory, identity, page,
                                                  1, receipt, error);

    slru_open_files_return(place);
    return result;
}

static uint32_t first_sector_of(const wanted_bytes *wanted)
{
    return wanted->offset / SLRU_SECTOR_PAYLOAD_BYTES;
}

static uint32_t sector_count_of(const wanted_bytes *wanted)
{
    return (wanted->offset + wanted->bytes - 1) / SLRU_SECTOR_PAYLOAD_BYTES + 1 -
           first_sector_of(wanted);
}

/* The thorough way: reads the whole page, mends it from the journal, and judges it by `receipt`. */
static int read_judged(slru_store *store, const slru_file *file, const wanted_bytes *wanted,
                       uint64_t *receipt, slru_error *error)
{
    const slru_ledger *ledger = store->ledger;
    const uint32_t sectors = ((UINT32_C(1) << sector_count_of(wanted)) - 1)
                             << first_sector_of(wanted);
    slru_stored_page stored = {.page = wanted->page, .receipt = *receipt};
    uint8_t data[SLRU_PAGE_BYTES];
    const int64_t got = slru_file_read(file, stored.image, sizeof stored.image,
                                       slru_geometry_offset(&store->geometry, wanted->page), error);

    if (got < 0)
        return (int)got;
    stored.bytes = (size_t)got;
    if (slru_journal_mend(&ledger->journal, &store->directory, &ledger->identity, &stored, error) <
        0)
        return SLRU_EIO;

    /*
     * If the journal was retired just now, it may have completed the page after we read it, and
     * then forgotten it. The receipt has changed in that case.
     */
    const uint64_t earlier = *receipt;

    if (ledger->journaled && read_receipt(store, wanted->page, receipt, error) < 0)
        return SLRU_EIO;
    if (*receipt != earlier)
        return JUDGE_AGAIN;

    const uint32_t invalid =
        slru_image_decode(&ledger->identity, wanted->page, stored.image, stored.bytes, data);
    const uint32_t outdated =
        slru_image_outdated(ledger->identity.kind, stored.image, invalid, data, stored.receipt);

    if ((invalid & sectors) != 0) {
        const bool cut = sectors >> stored.bytes / SLRU_SECTOR_BYTES != 0;

        return slru_store_fail_sectors(store, wanted->page, invalid & sectors,
                                       cut ? SLRU_SECTORS_CUT_OFF : SLRU_SECTORS_INVALID, error);
    }
    if ((outdated & sectors) != 0)
        return slru_store_fail_sectors(store, wanted->page, outdated, SLRU_SECTORS_OUTDATED, error);
    memcpy(wanted->buffer, data + wanted->offset, wanted->bytes);
    return 0;
}

/*
 * Copies what is wanted out of its sectors, with zeroes for those that are absent, invalid or of a
 * generation before `earliest`. Stores their oldest generation, and returns how many were zeroed.
 */
static int copy_sectors(const slru_store *store, const slru_file *file, const wanted_bytes *wanted,
                        uint64_t earliest, uint64_t *oldest, slru_error *error)
{
    const uint32_t first = first_sector_of(wanted);
    const uint32_t count = sector_count_of(wanted);
    const uint64_t at =
        slru_geometry_offset(&store->geometry, wanted->page) + first * SLRU_SECTOR_BYTES;
    uint8_t image[SLRU_IMAGE_BYTES];
    const int64_t got = slru_file_read(file, image, count * SLRU_SECTOR_BYTES, at, error);
    int zeroed = 0;

    *oldest = UINT64_MAX;
    for (uint32_t i = 0; got >= 0 && i < count; i++) {
        const uint8_t *stored = image + i * SLRU_SECTOR_BYTES;
        const uint32_t start = (first + i) * SLRU_SECTOR_PAYLOAD_BYTES;
        const uint32_t from = (uint32_t)slru_max(start, wanted->offset);
        const uint32_t to =
            (uint32_t)slru_min(start + SLRU_SECTOR_PAYLOAD_BYTES, wanted->offset + wanted->bytes);

        if (got >= (i + 1) * SLRU_SECTOR_BYTES && slru_sector_generation(stored) >= earliest &&
            slru_sector_valid(&store->ledger->identity, wanted->page, first + i, stored)) {
            memcpy(wanted->buffer + (from - wanted->offset), stored + (from - start), to - from);
            *oldest = slru_min(*oldest, slru_sector_generation(stored));
        } else {
            memset(wanted->buffer + (from - wanted->offset), 0, to - from);
            zeroed++;
        }
    }
    return got < 0 ? (int)got : zeroed;
}

/*
 * A final status never changes, so it is right however old its sector is, and most lookups end with
 * one read. Anything else is believed only if its sector is as new as the page's latest write.
 */
static int read_sectors(slru_store *store, const slru_file *file, const wanted_bytes *wanted,
                        slru_error *error)
{
    const slru_ledger *ledger = store->ledger;
    const bool unsure = wanted->page >= ledger->unsure_page;
    uint64_t receipt = SLRU_NO_RECEIPT;
    uint64_t journaled = 0;
    uint64_t oldest;
    const int zeroed =
        copy_sectors(store, file, wanted, unsure ? ledger->first_generation : 0, &oldest, error);

    if (zeroed < 0 || unsure)
        return zeroed < 0 ? zeroed : 0;
    if (zeroed == 0 && !(ledger->journaled && slru_may_have_changed(ledger->identity.kind,
                                                                    wanted->buffer, wanted->bytes)))
        return 0;

    /*
     * The generation of the page's latest write is in the journal or in its receipt. Retiring
     * writes the receipt and then empties the journal, so we look in the opposite order and cannot
     * miss both.
     */
    (void)slru_journal_find(&ledger->journal, wanted->page, &journaled);
    if (ledger->journaled && read_receipt(store, wanted->page, &receipt, error) < 0)
        return SLRU_EIO;

    const bool by_hash = (receipt & SLRU_RECEIPT_IS_HASH) != 0 && oldest == 0;

    if (zeroed == 0 && !by_hash && oldest >= slru_max(journaled, slru_receipt_generation(receipt)))
        return 0;

    int result;

    do
        result = read_judged(store, file, wanted, &receipt, error);
    while (result == JUDGE_AGAIN);
    return result;
}

int slru_store_read(slru_store *store, uint64_t page, uint32_t offset, void *buffer, uint32_t bytes,
                    bool kept_open, slru_error *error)
{
    const wanted_bytes wanted = {.page = page, .offset = offset, .bytes = bytes, .buffer = buffer};
    slru_open_file own = {.file.handle = -1};
    slru_open_file *kept =
        kept_open ? slru_open_files_borrow(&store->open_files, page / SLRU_SEGMENT_PAGES,
                                           atomic_load(&store->ledger->erasures))
                  : NULL;
    slru_open_file *place = kept != NULL ? kept : &own;
    int result = 0;

    SLRU_ASSERT(slru_thread_may_wait());
    if (place->file.handle < 0)
        result = slru_store_open_segment(store, &place->file, page / SLRU_SEGMENT_PAGES,
                                         SLRU_IO_READ, error);
    if (result == SLRU_ECORRUPT && page >= store->ledger->unsure_page) {
        memset(buffer, 0, bytes);
        result = 0;
    } else if (result == 0) {
        result = store->geometry.format == SLRU_FORMAT_NATIVE
                     ? read_sectors(store, &place->file, &wanted, error)
                     : read_raw(store, &place->file, &wanted, &place->length, error);
    }

    /* Failing to close a file that was only read loses nothing. */
    if (result < 0 || kept == NULL)
        (void)slru_file_finish(&place->file, 0, NULL);
    if (kept != NULL)
        slru_open_files_return(kept);
    return result;
}
