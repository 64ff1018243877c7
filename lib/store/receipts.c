/*
 * Receipts: how an old copy of a page is told from the current one.
 *
 * A checksum cannot tell a current sector from one that was valid last week, as after a write that
 * the device dropped, or a segment restored from an old backup. So the generation of each page's
 * latest write is kept in a second file, and a sector that is older than that receipt is outdated.
 * A receipt is written after its page: at once for a new page, and when the journal is drained for
 * a protected one.
 *
 * Receipts can themselves be lost, or put back. Start-up rebuilds lost ones from the pages, which
 * is all that can be done: nothing else says which writes there were. An old file is exposed by the
 * journal's header, which notes one recent receipt for each of the newest files. Say that the note
 * is generation 90 for page 7, and the file has 60. Then any of its pages may have been written up
 * to generation 90 without the file knowing. So 90 becomes the "floor" of all its receipts: an
 * older sector is believed only where no later write could have changed it.
 */
#include "store/native.h"

enum {
    RECEIPTS_PER_READ = 512
};

static bool ends_before(const slru_store *store, uint64_t page);
static uint64_t receipt_from_page(const slru_store *store, uint64_t page);
static int lacks_any(slru_store *store, slru_error *error);
static int write_noted(slru_store *store, bool are_durable, slru_error *error);
static int withdraw_note(const slru_store *store, uint64_t page, slru_error *error);
static int restore_segment(slru_store *store, uint64_t first, bool syncs, bool *has_written,
                           slru_error *error);

/* ---- Reading ------------------------------------------------------------------------------ */

int slru_receipt_of(slru_store *store, uint64_t page, uint64_t *receipt, slru_error *error)
{
    if (!store->ledger->has_journal) {
        *receipt = slru_fingerprint_value(
            page, atomic_load(&store->ledger->fingerprints[page % SLRU_FINGERPRINTS]));
        return 0;
    }

    slru_open_file own;
    slru_open_file *place = slru_store_borrow(store, ~(page / SLRU_RECEIPTS_PER_FILE), 0, &own);
    const int result = slru_receipts_read_through(store, &place->file, page, 1, receipt, error);

    slru_store_give_back(place, place != &own);
    *receipt = slru_receipt_raised(&store->ledger->journal, page, *receipt);
    return result;
}

uint64_t slru_receipt_raised(const slru_journal *journal, uint64_t page, uint64_t stored)
{
    const uint64_t floor = slru_noted_generation(journal->floors, page);

    return floor > slru_receipt_generation(stored) ? floor : stored;
}

int slru_receipts_read_through(const slru_store *store, slru_file *file, uint64_t page,
                               uint32_t count, uint64_t *receipts, slru_error *error)
{
    uint8_t stored[RECEIPTS_PER_READ][SLRU_NUMBER_BYTES];
    slru_error failure;
    int64_t got = 0;

    SLRU_ASSERT(count <= RECEIPTS_PER_READ && page + count <= slru_receipts_file_end(page));
    if (file->number < 0)
        got = slru_file_open(file, &store->directory, SLRU_RECEIPTS_NAME(page), SLRU_IO_READ,
                             &failure);
    if (got == 0)
        got = slru_file_salvage(file, stored, count * sizeof *stored, slru_receipt_offset(page),
                                NULL, &failure);
    for (uint32_t i = 0; i < count; i++)
        receipts[i] = i < got / SLRU_NUMBER_BYTES
                          ? slru_number_decode(&store->ledger->identity, page + i, stored[i])
                          : SLRU_NO_RECEIPT;
    return got >= 0 || got == SLRU_ENOTFOUND ? 0 : slru_pass_on((int)got, &failure, error);
}

static int read_receipts(const slru_store *store, uint64_t page, uint32_t count, uint64_t *receipts,
                         slru_error *error)
{
    slru_file file = {.number = -1};
    const int result = slru_receipts_read_through(store, &file, page, count, receipts, error);

    (void)slru_file_finish(&file, 0, NULL);
    return result;
}

/*
 * Reads the receipts from `first` up to `end` or the end of their file, and stores the newest.
 * Returns 1 if any is absent.
 */
static int survey(const slru_store *store, uint64_t first, uint64_t end, slru_receipt *latest,
                  slru_error *error)
{
    uint64_t receipts[RECEIPTS_PER_READ];
    slru_file file = {.number = -1};
    bool lacks_some = false;
    int result = 0;

    *latest = (slru_receipt){.page = first};
    end = slru_min(end, slru_receipts_file_end(first));
    for (uint64_t page = first; result == 0 && page < end;) {
        const uint32_t count = (uint32_t)slru_min(end - page, RECEIPTS_PER_READ);

        result = slru_receipts_read_through(store, &file, page, count, receipts, error);
        for (uint32_t i = 0; i < count; i++, page++) {
            lacks_some |= receipts[i] == SLRU_NO_RECEIPT;
            if (slru_receipt_generation(receipts[i]) > latest->generation)
                *latest = (slru_receipt){.page = page, .generation = receipts[i]};
        }
    }
    (void)slru_file_finish(&file, 0, NULL);
    return result < 0 ? result : lacks_some;
}

/* ---- Writing ------------------------------------------------------------------------------ */

/* Only neighbours in one segment share a write, since a power cut may spoil all that it covers. */
int slru_receipts_write(const slru_store *store, const slru_receipt *receipts, uint32_t count,
                        slru_error *error)
{
    uint8_t stored[SLRU_SEGMENT_PAGES][SLRU_NUMBER_BYTES];
    int result = 0;

    for (uint32_t i = 0, run = 0; result == 0 && i < count; i++) {
        const uint64_t page = receipts[i].page;

        slru_number_encode(&store->ledger->identity, page, receipts[i].generation, stored[run++]);
        if (i + 1 < count && receipts[i + 1].page == page + 1 &&
            (page + 1) % SLRU_SEGMENT_PAGES != 0)
            continue;
        result = slru_write_at(&store->directory, SLRU_RECEIPTS_NAME(page), SLRU_IO_CREATE, stored,
                               run * sizeof *stored, slru_receipt_offset(page + 1 - run), error);
        run = 0;
    }
    return result;
}

/* Only a page whose very first write goes through the journal has none yet. */
int slru_receipts_reserve(slru_store *store, uint64_t page, slru_error *error)
{
    slru_receipt blank = {.page = page};

    if (page < atomic_load(&store->ledger->durable_end))
        return 0;

    const int result = read_receipts(store, page, 1, &blank.generation, error);

    if (result < 0 || blank.generation != SLRU_NO_RECEIPT)
        return result;
    return slru_receipts_write(store, &blank, 1, error);
}

/* The note only serves to expose an old file, so it can wait for the journal's next sync. */
int slru_receipts_sync(const slru_store *store, slru_receipt latest, slru_sync_manner manner,
                       slru_error *error)
{
    uint8_t note[2 * SLRU_NUMBER_BYTES];
    const uint64_t offset = slru_note_receipt(&store->ledger->identity, latest, note);
    slru_error failure;
    slru_file file;
    int result = slru_file_open(&file, &store->directory, SLRU_RECEIPTS_NAME(latest.page),
                                SLRU_IO_WRITE, &failure);

    if (result < 0)
        return result == SLRU_ENOTFOUND ? 0 : slru_pass_on(result, &failure, error);
    result = slru_sync_file(store, &file, manner, error);
    if (result == 0 && latest.generation != 0)
        (void)slru_write_at(&store->directory, SLRU_JOURNAL_NAME, SLRU_IO_WRITE, note, sizeof note,
                            offset, NULL);
    return result;
}

int slru_receipts_sync_new(const slru_store *store, uint64_t end_page, uint64_t synced_page,
                           slru_error *error)
{
    int result = 0;

    for (uint64_t page =
             slru_max(atomic_load(&store->ledger->durable_end), slru_store_horizon_page(store));
         result == 0 && page < end_page; page = slru_receipts_file_end(page)) {
        slru_receipt latest;

        if (page / SLRU_RECEIPTS_PER_FILE == synced_page / SLRU_RECEIPTS_PER_FILE)
            continue;

        /* This comes first, since a receipt that is written after our sync may not be durable. */
        (void)survey(store, page, end_page, &latest, NULL);
        result = slru_receipts_sync(store, latest, SLRU_IF_ALL_IS_WELL, error);
    }
    return result;
}

int slru_receipts_remove_dead(const slru_store *store, const slru_listing *listing,
                              slru_error *error)
{
    uint64_t page = listing->first_receipt_page;
    int result = 0;

    for (uint64_t i = 0; result == 0 && i < listing->receipt_files &&
                         slru_receipts_file_end(page) <= slru_store_horizon_page(store);
         i++, page = slru_receipts_file_end(page))
        result = slru_directory_remove(&store->directory, SLRU_RECEIPTS_NAME(page), error);
    return result;
}

/* ---- Start-up ----------------------------------------------------------------------------- */

/*
 * A file that ends before the noted receipt is from before that page was added. If the receipt is
 * damaged, or the whole file lost, the page speaks for itself.
 */
int slru_receipts_examine(const slru_store *store, uint64_t first, uint64_t end, slru_error *error)
{
    slru_journal *journal = &store->ledger->journal;

    for (size_t i = 0; i < SLRU_RECEIPT_NOTES; i++) {
        const slru_receipt *note = &journal->found.receipts[i];
        uint64_t receipt;

        if (note->generation == 0 || note->page < first || note->page >= end)
            continue;
        if (read_receipts(store, note->page, 1, &receipt, error) < 0)
            return SLRU_EIO;
        if (receipt == SLRU_NO_RECEIPT && ends_before(store, note->page))
            journal->floors[i] = *note;
        else if (receipt == SLRU_NO_RECEIPT)
            receipt = receipt_from_page(store, note->page);
        if (receipt != SLRU_NO_RECEIPT && slru_receipt_generation(receipt) < note->generation)
            journal->floors[i] = *note;
    }
    return 0;
}

/* Whether the page's file has some whole receipts, and not yet one for it. */
static bool ends_before(const slru_store *store, uint64_t page)
{
    const int64_t length = slru_length_of(&store->directory, SLRU_RECEIPTS_NAME(page), NULL);

    return length > 0 && length % SLRU_NUMBER_BYTES == 0 &&
           (uint64_t)length <= slru_receipt_offset(page);
}

/* A page that cannot be read gets none, until an opening at which it can. */
static uint64_t receipt_from_page(const slru_store *store, uint64_t page)
{
    uint8_t image[SLRU_IMAGE_BYTES];
    slru_file file;
    int64_t got = slru_file_open(&file, &store->directory,
                                 SLRU_SEGMENT_NAME(&store->geometry, page / SLRU_SEGMENT_PAGES),
                                 SLRU_IO_READ, NULL);

    if (got == 0)
        got = slru_file_salvage(&file, image, sizeof image,
                                slru_geometry_offset(&store->geometry, page), NULL, NULL);
    (void)slru_file_finish(&file, 0, NULL);
    return got < 0 ? SLRU_NO_RECEIPT
                   : slru_receipt_for(&store->ledger->identity, page, image, (size_t)got);
}

/* It goes by a listing, so that the time does not depend on the width of any gap. */
int slru_receipts_restore(slru_store *store, bool syncs_segments, slru_error *error)
{
    const uint64_t durable_end = atomic_load(&store->ledger->durable_end);
    slru_listing listing = {0};
    bool has_written = false; /* to the file of receipts that is being filled */
    int result = syncs_segments || !store->ledger->has_journal ? 1 : lacks_any(store, error);

    if (result <= 0 || slru_store_horizon_page(store) >= durable_end)
        return result < 0 ? result : 0;
    result = write_noted(store, false, error);
    if (result == 0)
        result = slru_listing_take(&listing, &store->directory, &store->geometry, error);
    for (size_t i = 0; result == 0 && i < listing.count; i++) {
        const uint64_t page = listing.segments[i] * SLRU_SEGMENT_PAGES;

        if (!slru_store_is_dead(store, page) && page < durable_end)
            result = restore_segment(store, page, syncs_segments, &has_written, error);
        if (result == 0 && has_written &&
            (i + 1 == listing.count ||
             listing.segments[i + 1] * SLRU_SEGMENT_PAGES >= slru_receipts_file_end(page))) {
            result =
                slru_receipts_sync(store, (slru_receipt){.page = page}, SLRU_IF_ALL_IS_WELL, error);
            has_written = false;
        }
    }
    slru_listing_free(&listing);
    if (result == 0)
        result = slru_sync_directory(store, error);
    return result < 0 ? result : write_noted(store, true, error);
}

/*
 * Returns 1 if some receipt needs writing. The files that the journal has notes for are read. Of
 * older ones only the last receipt is, so that a long history costs three calls for 4,096 pages.
 */
static int lacks_any(slru_store *store, slru_error *error)
{
    const slru_ledger *ledger = store->ledger;
    const uint64_t end = atomic_load(&ledger->durable_end);

    for (uint64_t page = slru_store_horizon_page(store); page < end;
         page = slru_receipts_file_end(page)) {
        const bool is_old = end - page > (uint64_t)SLRU_RECEIPT_NOTES * SLRU_RECEIPTS_PER_FILE;
        slru_receipt latest;
        const int lacking =
            survey(store, is_old ? slru_receipts_file_end(page) - 1 : page, end, &latest, error);

        if (lacking != 0)
            return lacking;
        if (slru_receipt_raised(&ledger->journal, page, SLRU_NO_RECEIPT) != SLRU_NO_RECEIPT)
            return 1;
    }
    return 0;
}

/*
 * If we are cut short, the next opening must judge each file as this one did, and it goes by the
 * noted receipt. So that one is written first if it is absent, or a file that is half rebuilt would
 * end before it, just as an old one does. In an old file it stays below the floor until the rest
 * `are_durable`.
 */
static int write_noted(slru_store *store, bool are_durable, slru_error *error)
{
    const slru_ledger *ledger = store->ledger;
    int result = 0;

    for (size_t i = 0; result == 0 && ledger->has_journal && i < SLRU_RECEIPT_NOTES; i++) {
        const uint64_t floor = ledger->journal.floors[i].generation;
        const slru_receipt note = ledger->journal.found.receipts[i];
        const slru_receipt wanted = {note.page, floor == 0 || are_durable ? floor : floor - 1};
        uint64_t stored = SLRU_NO_RECEIPT;

        if (note.generation == 0 || note.page < slru_store_horizon_page(store) ||
            note.page >= atomic_load(&ledger->durable_end) || (are_durable && floor == 0))
            continue;
        if (!are_durable)
            result = read_receipts(store, note.page, 1, &stored, error);
        if (result < 0 || stored != SLRU_NO_RECEIPT)
            continue;

        slru_error failure;

        result = slru_receipts_write(store, &wanted, 1, &failure);
        if (floor == 0 && slru_is_disk_full(result, &failure))
            result = withdraw_note(store, note.page, &failure);
        else if (result == 0)
            result = slru_receipts_sync(store, (slru_receipt){.page = note.page},
                                        SLRU_IF_ALL_IS_WELL, &failure);
        result = slru_pass_on(result, &failure, error);
    }
    return result;
}

/* The log opens on a full disk all the same, and may later write only receipts before that one. */
static int withdraw_note(const slru_store *store, uint64_t page, slru_error *error)
{
    uint8_t note[2 * SLRU_NUMBER_BYTES];
    const uint64_t offset =
        slru_note_receipt(&store->ledger->identity, (slru_receipt){.page = page}, note);
    slru_file file;
    int result = slru_file_open(&file, &store->directory, SLRU_JOURNAL_NAME, SLRU_IO_WRITE, error);

    if (result == 0)
        result = slru_file_write(&file, note, sizeof note, offset, error);
    return result < 0 ? slru_file_finish(&file, result, error)
                      : slru_sync_file(store, &file, SLRU_IF_ALL_IS_WELL, error);
}

/*
 * Receipts beside a control file of format 1 are from an upgrade that was cut short, after which an
 * older library may have changed the pages.
 */
static int restore_segment(slru_store *store, uint64_t first, bool syncs, bool *has_written,
                           slru_error *error)
{
    slru_ledger *ledger = store->ledger;
    const uint32_t count =
        (uint32_t)slru_min(atomic_load(&ledger->durable_end) - first, SLRU_SEGMENT_PAGES);
    const slru_receipt *floor =
        &ledger->journal.floors[first / SLRU_RECEIPTS_PER_FILE % SLRU_RECEIPT_NOTES];
    uint64_t stored[SLRU_SEGMENT_PAGES] = {SLRU_NO_RECEIPT};
    slru_receipt changed[SLRU_SEGMENT_PAGES];
    uint32_t changes = 0;
    int result = ledger->has_journal ? read_receipts(store, first, count, stored, error) : 0;

    for (uint32_t i = 0; result == 0 && i < count; i++) {
        const uint64_t page = first + i;
        const uint64_t receipt = slru_receipt_raised(
            &ledger->journal, page,
            stored[i] != SLRU_NO_RECEIPT ? stored[i] : receipt_from_page(store, page));
        const bool shows_age = floor->generation != 0 && floor->page == page; /* see write_noted */

        slru_raise(&ledger->generation, slru_receipt_generation(receipt) + 1);
        if (!shows_age && (receipt != stored[i] || !ledger->has_journal))
            changed[changes++] = (slru_receipt){.page = page, .generation = receipt};
    }
    if (result == 0 && syncs)
        result =
            slru_segment_sync(store, first / SLRU_SEGMENT_PAGES, SLRU_IF_ALL_IS_WELL, false, error);
    *has_written |= changes > 0;
    return result < 0 ? result : slru_receipts_write(store, changed, changes, error);
}
