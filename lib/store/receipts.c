/*
 * Receipts: how an old copy of a page is told from the current one.
 *
 * A checksum cannot tell a current sector from one that was valid last week, as after a write that
 * the device dropped, or a segment restored from an old backup. So the generation of each page's
 * latest write is kept in a second file, and a sector that is older than that receipt is outdated.
 * A receipt is written after its page: at once for a new page, and when the journal is drained for
 * a protected one.
 *
 * Receipts can themselves be lost, or put back. Start-up rebuilds lost ones from the pages. An old
 * file is exposed by the journal's header, which notes one recent receipt for each of the newest
 * files. Say that the note is generation 90 for page 7, and the file has 60. Then any of its pages
 * may have been written up to generation 90 without the file knowing. So 90 becomes the "floor" of
 * all its receipts: an older sector is believed only where no later write could have changed it.
 */
#include "store/receipts.h"

#include "os/error.h"
#include "store/segment.h"

static int64_t read_stored(slru_file *file, const slru_directory *directory, uint64_t page,
                           uint32_t count, uint8_t *stored, slru_error *error);
static int open_receipts(slru_file *file, const slru_directory *directory, uint64_t page,
                         slru_io_mode mode, slru_error *error);
static bool ends_before(const slru_directory *directory, uint64_t page);
static uint64_t receipt_from_page(const slru_directory *directory, const slru_identity *identity,
                                  uint64_t page);
static uint64_t receipt_from_segment(const slru_file *file, const slru_identity *identity,
                                     uint64_t page);
static int lacks_any(slru_store *store, slru_error *error);
static int withdraw_notes(slru_store *store, slru_error *error);
static int write_note(slru_store *store, slru_receipt receipt, bool durably, slru_error *error);
static int raise_noted_receipts(slru_store *store, slru_error *error);
static void renew_notes(slru_store *store);
static int survey(const slru_store *store, uint64_t first, uint64_t end, slru_receipt *latest,
                  slru_error *error);
static int restore_segment(slru_store *store, uint64_t segment, bool syncs, slru_error *error);

/* ---- Reading and writing ------------------------------------------------------------------ */

int slru_receipt_of(slru_store *store, uint64_t page, uint64_t *receipt, slru_error *error)
{
    slru_file own = {.handle = -1};
    slru_open_file *kept =
        slru_open_files_borrow_receipts(&store->open_files, page / SLRU_RECEIPTS_PER_FILE);
    const int result =
        slru_receipts_read_through(kept != NULL ? &kept->file : &own, &store->directory,
                                   &store->ledger->identity, page, 1, receipt, error);

    if (kept != NULL)
        slru_open_files_return(kept);
    (void)slru_file_finish(&own, 0, NULL);
    if (result == 0)
        *receipt = slru_receipt_raised(&store->ledger->journal, page, *receipt);
    return result;
}

uint64_t slru_receipt_raised(const slru_journal *journal, uint64_t page, uint64_t stored)
{
    const uint64_t floor = slru_noted_generation(journal->floors, page);

    return floor > slru_receipt_generation(stored) ? floor : stored;
}

/* The one at `index`, of the `got` that were read. */
static uint64_t decode(const slru_identity *identity, uint64_t page, const uint8_t *stored,
                       uint32_t index, int64_t got)
{
    return index < got ? slru_number_decode(identity, page, stored + index * SLRU_NUMBER_BYTES)
                       : SLRU_NO_RECEIPT;
}

int slru_receipts_read_through(slru_file *file, const slru_directory *directory,
                               const slru_identity *identity, uint64_t page, uint32_t count,
                               uint64_t *receipts, slru_error *error)
{
    uint8_t stored[SLRU_SEGMENT_PAGES * SLRU_NUMBER_BYTES];

    SLRU_ASSERT(page % SLRU_SEGMENT_PAGES + count <= SLRU_SEGMENT_PAGES);

    const int64_t got = read_stored(file, directory, page, count, stored, error);

    for (uint32_t i = 0; i < count; i++)
        receipts[i] = decode(identity, page + i, stored, i, got);
    return got < 0 ? (int)got : 0;
}

/* Returns how many of the receipts the file has room for. */
static int64_t read_stored(slru_file *file, const slru_directory *directory, uint64_t page,
                           uint32_t count, uint8_t *stored, slru_error *error)
{
    uint32_t unreadable;
    slru_error failure;
    int64_t got =
        file->handle < 0 ? open_receipts(file, directory, page, SLRU_IO_READ, &failure) : 0;

    if (got == 0)
        got = slru_file_salvage(file, stored, (size_t)count * SLRU_NUMBER_BYTES,
                                slru_receipt_offset(page), &unreadable, &failure);
    if (got == SLRU_ENOTFOUND)
        return 0;
    return got < 0 ? slru_pass_on((int)got, &failure, error) : got / SLRU_NUMBER_BYTES;
}

static int read_receipts(const slru_directory *directory, const slru_identity *identity,
                         uint64_t page, uint32_t count, uint64_t *receipts, slru_error *error)
{
    slru_file file = {.handle = -1};
    const int result =
        slru_receipts_read_through(&file, directory, identity, page, count, receipts, error);

    (void)slru_file_finish(&file, 0, NULL);
    return result;
}

int slru_receipts_write(const slru_directory *directory, const slru_identity *identity,
                        uint64_t page, uint32_t count, const uint64_t *receipts, slru_error *error)
{
    uint8_t stored[SLRU_SEGMENT_PAGES * SLRU_NUMBER_BYTES];
    slru_file file;

    SLRU_ASSERT(page % SLRU_SEGMENT_PAGES + count <= SLRU_SEGMENT_PAGES);
    for (uint32_t i = 0; i < count; i++)
        slru_number_encode(identity, page + i, receipts[i], stored + i * SLRU_NUMBER_BYTES);

    int result = open_receipts(&file, directory, page, SLRU_IO_CREATE, error);

    if (result == 0)
        result = slru_file_write(&file, stored, (size_t)count * SLRU_NUMBER_BYTES,
                                 slru_receipt_offset(page), error);
    return slru_file_finish(&file, result, error);
}

static int open_receipts(slru_file *file, const slru_directory *directory, uint64_t page,
                         slru_io_mode mode, slru_error *error)
{
    char name[SLRU_NAME_BYTES];

    slru_receipts_name(page, name);
    return slru_file_open(file, directory, name, mode, error);
}

/* Only a page whose very first write goes through the journal has none yet. */
int slru_receipts_reserve(slru_store *store, uint64_t page, slru_error *error)
{
    const slru_identity *identity = &store->ledger->identity;
    uint64_t receipt = SLRU_NO_RECEIPT;

    if (page < atomic_load(&store->ledger->durable_end))
        return 0;

    const int result = read_receipts(&store->directory, identity, page, 1, &receipt, error);

    if (result < 0 || receipt != SLRU_NO_RECEIPT)
        return result;
    return slru_receipts_write(&store->directory, identity, page, 1, &receipt, error);
}

/* ---- Checkpoints and truncation ----------------------------------------------------------- */

slru_receipt slru_receipts_latest(const slru_store *store, uint64_t first, uint64_t end)
{
    slru_receipt latest;

    (void)survey(store, first, end, &latest, NULL);
    return latest;
}

int slru_receipts_sync(const slru_store *store, uint64_t page, slru_sync_manner manner,
                       slru_error *error)
{
    slru_error failure;
    slru_file file;
    const int result = open_receipts(&file, &store->directory, page, SLRU_IO_WRITE, &failure);

    if (result < 0)
        return result == SLRU_ENOTFOUND ? 0 : slru_pass_on(result, &failure, error);
    return slru_sync_file(store, &file, manner, error);
}

int slru_receipts_remove_dead(const slru_store *store, const slru_listing *listing,
                              slru_error *error)
{
    uint64_t page = listing->first_receipt_page;
    int result = 0;

    for (uint64_t i = 0; result == 0 && i < listing->receipt_files &&
                         slru_receipts_file_end(page) <= slru_store_horizon_page(store);
         i++, page = slru_receipts_file_end(page)) {
        char name[SLRU_NAME_BYTES];

        slru_receipts_name(page, name);
        result = slru_directory_remove(&store->directory, name, error);
    }
    return result;
}

/* ---- Start-up ----------------------------------------------------------------------------- */

/*
 * A file that ends before the noted receipt is from before that page was added. If the receipt is
 * damaged, or the whole file lost, the page speaks for itself.
 */
int slru_receipts_examine(slru_journal *journal, const slru_directory *directory,
                          const slru_identity *identity, uint64_t first, uint64_t end,
                          slru_error *error)
{
    for (size_t i = 0; i < SLRU_RECEIPT_NOTES; i++) {
        const slru_receipt *note = &journal->found.receipts[i];
        uint64_t receipt;

        if (note->generation == 0 || note->page < first || note->page >= end)
            continue;
        if (read_receipts(directory, identity, note->page, 1, &receipt, error) < 0)
            return SLRU_EIO;
        if (receipt == SLRU_NO_RECEIPT && ends_before(directory, note->page))
            journal->floors[i] = *note;
        else if (receipt == SLRU_NO_RECEIPT)
            receipt = receipt_from_page(directory, identity, note->page);
        if (receipt != SLRU_NO_RECEIPT && slru_receipt_generation(receipt) < note->generation)
            journal->floors[i] = *note;
    }
    return 0;
}

/* Whether the page's file has some whole receipts, and not yet one for it. */
static bool ends_before(const slru_directory *directory, uint64_t page)
{
    slru_file file;
    const int64_t length = open_receipts(&file, directory, page, SLRU_IO_READ, NULL) == 0
                               ? slru_file_length(&file, NULL)
                               : 0;

    (void)slru_file_finish(&file, 0, NULL);
    return length > 0 && length % SLRU_NUMBER_BYTES == 0 &&
           (uint64_t)length <= slru_receipt_offset(page);
}

/* A page that cannot be read gets none, until an opening at which it can. */
static uint64_t receipt_from_page(const slru_directory *directory, const slru_identity *identity,
                                  uint64_t page)
{
    const slru_geometry geometry = slru_geometry_of(SLRU_FORMAT_NATIVE, identity->kind);
    char name[SLRU_NAME_BYTES];
    slru_file file;

    slru_geometry_name(&geometry, page / SLRU_SEGMENT_PAGES, name);
    if (slru_file_open(&file, directory, name, SLRU_IO_READ, NULL) < 0)
        return SLRU_NO_RECEIPT;

    const uint64_t receipt = receipt_from_segment(&file, identity, page);

    (void)slru_file_finish(&file, 0, NULL);
    return receipt;
}

static uint64_t receipt_from_segment(const slru_file *file, const slru_identity *identity,
                                     uint64_t page)
{
    uint8_t image[SLRU_IMAGE_BYTES];
    uint32_t unreadable;
    const int64_t got = slru_file_salvage(
        file, image, sizeof image, page % SLRU_SEGMENT_PAGES * sizeof image, &unreadable, NULL);

    return got < 0 ? SLRU_NO_RECEIPT : slru_receipt_for(identity, page, image, (size_t)got);
}

/* It goes by a listing, so that the time does not depend on the width of any gap. */
int slru_receipts_restore(slru_store *store, bool syncs_segments, slru_error *error)
{
    const uint64_t durable_end = atomic_load(&store->ledger->durable_end);
    uint64_t unsynced_page = UINT64_MAX; /* of the file of receipts that is being filled */
    slru_listing listing;
    int result = syncs_segments || !store->ledger->has_journal ? 1 : lacks_any(store, error);

    if (result <= 0 || slru_store_horizon_page(store) >= durable_end)
        return result < 0 ? result : 0;
    result = withdraw_notes(store, error);
    if (result < 0)
        return result;
    result = slru_listing_take(&listing, &store->directory, &store->geometry, error);
    for (size_t i = 0; result >= 0 && i < listing.count; i++) {
        const uint64_t page = listing.segments[i] * SLRU_SEGMENT_PAGES;

        if (slru_store_is_dead(store, page) || page >= durable_end)
            continue;
        if (unsynced_page != UINT64_MAX && page >= slru_receipts_file_end(unsynced_page)) {
            result = slru_receipts_sync(store, unsynced_page, SLRU_IF_ALL_IS_WELL, error);
            unsynced_page = UINT64_MAX;
        }
        if (result >= 0)
            result = restore_segment(store, listing.segments[i], syncs_segments, error);
        if (result > 0)
            unsynced_page = page;
    }
    slru_listing_free(&listing);
    if (result >= 0 && unsynced_page != UINT64_MAX)
        result = slru_receipts_sync(store, unsynced_page, SLRU_IF_ALL_IS_WELL, error);
    if (result >= 0)
        result = slru_sync_directory(store, error);
    if (result == 0)
        result = raise_noted_receipts(store, error);
    if (result == 0)
        renew_notes(store);
    return result;
}

/* Whether the note is on a live page, and has not shown its file to be old. */
static bool is_satisfied(const slru_store *store, const slru_receipt *note)
{
    const slru_ledger *ledger = store->ledger;

    return ledger->has_journal && note->generation != 0 &&
           note->page >= slru_store_horizon_page(store) &&
           note->page < atomic_load(&ledger->durable_end) &&
           slru_receipt_raised(&ledger->journal, note->page, SLRU_NO_RECEIPT) == SLRU_NO_RECEIPT;
}

/*
 * A lost file that is half rebuilt ends before its noted receipt, just as an old one does. If we
 * got no further, the next opening would give it a floor, and sound pages would read as outdated.
 * So such a file has no note until it is whole again.
 */
static int withdraw_notes(slru_store *store, slru_error *error)
{
    int result = 0;

    for (size_t i = 0; result == 0 && i < SLRU_RECEIPT_NOTES; i++) {
        const slru_receipt *note = &store->ledger->journal.found.receipts[i];
        uint64_t receipt;

        if (!is_satisfied(store, note))
            continue;
        result = read_receipts(&store->directory, &store->ledger->identity, note->page, 1, &receipt,
                               error);
        if (result == 0 && receipt == SLRU_NO_RECEIPT)
            result = write_note(store, (slru_receipt){.page = note->page}, true, error);
    }
    return result;
}

/*
 * Only the noted receipt shows that a file is old. So restore_segment leaves it just below the
 * floor, and it is raised once all the others are durable.
 */
static int raise_noted_receipts(slru_store *store, slru_error *error)
{
    const slru_identity *identity = &store->ledger->identity;
    int result = 0;

    for (size_t i = 0; result == 0 && i < SLRU_RECEIPT_NOTES; i++) {
        const slru_receipt *floor = &store->ledger->journal.floors[i];
        uint64_t receipt;

        if (floor->generation == 0)
            continue;
        result = read_receipts(&store->directory, identity, floor->page, 1, &receipt, error);
        if (result < 0 || receipt != floor->generation - 1)
            continue;
        result = slru_receipts_write(&store->directory, identity, floor->page, 1,
                                     &floor->generation, error);
        if (result == 0)
            result = slru_receipts_sync(store, floor->page, SLRU_IF_ALL_IS_WELL, error);
    }
    return result;
}

/* A receipt that is still absent is left to the drain, which notes its own. */
static void renew_notes(slru_store *store)
{
    for (size_t i = 0; i < SLRU_RECEIPT_NOTES; i++) {
        const slru_receipt *note = &store->ledger->journal.found.receipts[i];
        uint64_t receipt;

        if (is_satisfied(store, note) &&
            read_receipts(&store->directory, &store->ledger->identity, note->page, 1, &receipt,
                          NULL) == 0 &&
            slru_receipt_generation(receipt) >= note->generation)
            slru_receipts_note(store, *note);
    }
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
 * Reads the receipts from `first` up to `end` or the end of their file, and stores the newest.
 * Returns 1 if any is absent.
 */
static int survey(const slru_store *store, uint64_t first, uint64_t end, slru_receipt *latest,
                  slru_error *error)
{
    uint8_t stored[SLRU_PAGE_BYTES];
    slru_file file = {.handle = -1};
    int result = 0;

    *latest = (slru_receipt){0};
    end = slru_min(end, slru_receipts_file_end(first));
    for (uint64_t page = first; result >= 0 && page < end;) {
        const uint32_t count = (uint32_t)slru_min(end - page, sizeof stored / SLRU_NUMBER_BYTES);
        const int64_t got = read_stored(&file, &store->directory, page, count, stored, error);

        for (uint32_t i = 0; i < count; i++, page++) {
            const uint64_t receipt = decode(&store->ledger->identity, page, stored, i, got);

            if (receipt == SLRU_NO_RECEIPT)
                result = got < 0 ? (int)got : 1;
            if (slru_receipt_generation(receipt) > latest->generation)
                *latest = (slru_receipt){.page = page, .generation = receipt};
        }
    }
    (void)slru_file_finish(&file, 0, NULL);
    return result;
}

/*
 * Returns 1 if it has written any. Receipts beside a control file of format 1 are from an upgrade
 * that was cut short, after which an older library may have changed the pages.
 */
static int restore_segment(slru_store *store, uint64_t segment, bool syncs, slru_error *error)
{
    slru_ledger *ledger = store->ledger;
    const uint64_t first = segment * SLRU_SEGMENT_PAGES;
    const uint32_t count =
        (uint32_t)slru_min(atomic_load(&ledger->durable_end) - first, SLRU_SEGMENT_PAGES);
    const slru_receipt *floor =
        &ledger->journal.floors[first / SLRU_RECEIPTS_PER_FILE % SLRU_RECEIPT_NOTES];
    uint64_t receipts[SLRU_SEGMENT_PAGES] = {SLRU_NO_RECEIPT};
    slru_file file = {.handle = -1};
    int result = ledger->has_journal ? read_receipts(&store->directory, &ledger->identity, first,
                                                     count, receipts, error)
                                     : 0;
    uint32_t changed = ledger->has_journal ? 0 : UINT32_MAX;

    if (result == 0)
        result =
            slru_segment_open(store, &file, segment, syncs ? SLRU_IO_WRITE : SLRU_IO_READ, error);
    for (uint32_t i = 0; result == 0 && i < count; i++) {
        uint64_t receipt = receipts[i];

        if (receipt == SLRU_NO_RECEIPT)
            receipt = receipt_from_segment(&file, &ledger->identity, first + i);
        receipt = slru_receipt_raised(&ledger->journal, first + i, receipt);
        slru_raise(&ledger->generation, slru_receipt_generation(receipt) + 1);
        if (floor->generation != 0 && floor->page == first + i)
            receipt = floor->generation - 1; /* see raise_noted_receipts */
        changed |= (uint32_t)(receipt != receipts[i]) << i;
        receipts[i] = receipt;
    }
    result = result == 0 && syncs ? slru_sync_file(store, &file, SLRU_IF_ALL_IS_WELL, error)
                                  : slru_file_finish(&file, result, error);

    /* In runs, since a power cut in a write may spoil all that it covers. */
    for (uint32_t i = 0, run; result == 0 && i < count; i += run + 1) {
        for (run = 0; i + run < count && (changed >> (i + run) & 1) != 0;)
            run++;
        if (run > 0)
            result = slru_receipts_write(&store->directory, &ledger->identity, first + i, run,
                                         receipts + i, error);
    }
    return result < 0 ? result : changed != 0;
}

void slru_receipts_note(slru_store *store, slru_receipt receipt)
{
    if (receipt.generation != 0)
        (void)write_note(store, receipt, false, NULL);
}

/* The caller has the journal's lock, or is alone in the log. A generation of 0 is no note. */
static int write_note(slru_store *store, slru_receipt receipt, bool durably, slru_error *error)
{
    uint8_t note[2 * SLRU_NUMBER_BYTES];
    const uint64_t offset = slru_note_receipt(&store->ledger->identity, receipt, note);
    slru_file file;
    int result = slru_file_open(&file, &store->directory, SLRU_JOURNAL_NAME, SLRU_IO_WRITE, error);

    if (result == 0)
        result = slru_file_write(&file, note, sizeof note, offset, error);
    return result == 0 && durably ? slru_sync_file(store, &file, SLRU_IF_ALL_IS_WELL, error)
                                  : slru_file_finish(&file, result, error);
}
