/*
 * The native storage: segments of checksummed sectors, with a control file, a journal and receipts.
 * docs/formats.md has the bytes, and startup.c how such a log is opened.
 */
#include "store/native.h"

#include <string.h>

static int read_sectors(slru_store *store, const slru_file *file, const slru_wanted *wanted,
                        slru_error *error);
static int check_current(slru_store *store, const slru_wanted *wanted, uint64_t generation,
                         slru_error *error);
static uint64_t erased_before(const slru_ledger *ledger, uint64_t page);
static int read_and_judge(slru_store *store, const slru_file *file, const slru_wanted *wanted,
                          slru_error *error);
static int read_mended(slru_store *store, const slru_file *file, slru_stored_page *stored,
                       slru_error *error);
static int fail_sectors(const slru_store *store, const slru_stored_page *stored,
                        slru_bad_sectors faults, uint32_t needed, slru_error *error);
static int add_pages(slru_store *store, uint64_t end_page, uint64_t synced_page, slru_error *error);
static int sync_copied_file(const slru_directory *directory, const char *name, slru_error *error);

/* ---- Reading ------------------------------------------------------------------------------ */

static int read_native(slru_store *store, slru_open_file *segment, const slru_wanted *wanted,
                       slru_error *error)
{
    const int is_current = wanted->page < store->ledger->first_new_page
                               ? read_sectors(store, &segment->file, wanted, error)
                               : 0;

    return is_current != 0 ? (is_current < 0 ? is_current : 0)
                           : read_and_judge(store, &segment->file, wanted, error);
}

static uint32_t first_sector_of(const slru_wanted *wanted)
{
    return wanted->offset / SLRU_SECTOR_PAYLOAD_BYTES;
}

static uint32_t sector_count_of(const slru_wanted *wanted)
{
    return (wanted->offset + wanted->bytes - 1) / SLRU_SECTOR_PAYLOAD_BYTES + 1 -
           first_sector_of(wanted);
}

/* The quick way, which reads only the wanted sectors. Returns 1 if they are valid and current. */
static int read_sectors(slru_store *store, const slru_file *file, const slru_wanted *wanted,
                        slru_error *error)
{
    const uint32_t first = first_sector_of(wanted);
    const uint32_t count = sector_count_of(wanted);
    const uint64_t at =
        slru_geometry_offset(&store->geometry, wanted->page) + first * SLRU_SECTOR_BYTES;
    uint8_t image[SLRU_IMAGE_BYTES];

    if (slru_file_read(file, image, count * SLRU_SECTOR_BYTES, at, NULL) !=
        count * SLRU_SECTOR_BYTES)
        return 0;

    const uint64_t generation = slru_sector_generation(image);

    for (uint32_t i = 0; i < count; i++) {
        const uint8_t *stored = image + i * SLRU_SECTOR_BYTES;
        const uint32_t start = (first + i) * SLRU_SECTOR_PAYLOAD_BYTES;
        const uint32_t from = (uint32_t)slru_max(start, wanted->offset);
        const uint32_t to =
            (uint32_t)slru_min(start + SLRU_SECTOR_PAYLOAD_BYTES, wanted->offset + wanted->bytes);

        if (slru_sector_generation(stored) != generation ||
            !slru_sector_valid(&store->ledger->identity, wanted->page, first + i, stored))
            return 0;
        memcpy(wanted->buffer + (from - wanted->offset), stored + (from - start), to - from);
    }
    return check_current(store, wanted, generation, error);
}

/*
 * A final status never changes, unless recovery erases it. So it is right however old its sector
 * is, and most lookups end with one read. A word that has any other is believed only if its sector
 * is as new as the page's latest write.
 */
static int check_current(slru_store *store, const slru_wanted *wanted, uint64_t generation,
                         slru_error *error)
{
    const slru_ledger *ledger = store->ledger;
    uint64_t in_journal;
    uint64_t receipt;

    if (generation >= erased_before(ledger, wanted->page) &&
        !slru_may_have_changed(ledger->identity.kind, wanted->buffer, wanted->bytes))
        return 1;

    /* A drain writes the receipt and then frees the frame, so in this order we cannot miss both. */
    (void)slru_journal_find(&ledger->journal, wanted->page, &in_journal);
    if (slru_receipt_of(store, wanted->page, &receipt, error) < 0)
        return SLRU_EIO;

    const bool needs_hash = (receipt & SLRU_RECEIPT_IS_HASH) != 0 && generation == 0;

    return !needs_hash && generation >= slru_max(in_journal, slru_receipt_generation(receipt));
}

static uint64_t erased_before(const slru_ledger *ledger, uint64_t page)
{
    uint64_t generation = 0;

    for (size_t i = 0; i < SLRU_CUTS_MAX; i++) {
        const slru_cut cut = {.generation = atomic_load(&ledger->cuts[i].generation),
                              .page = atomic_load(&ledger->cuts[i].page)};

        if (cut.generation == 0)
            break;
        generation = slru_max(generation, slru_cut_erased_before(cut, page));
    }
    return generation;
}

/* The thorough way: reads the whole page, mends it from the journal, and judges every sector. */
static int read_and_judge(slru_store *store, const slru_file *file, const slru_wanted *wanted,
                          slru_error *error)
{
    const slru_ledger *ledger = store->ledger;
    slru_stored_page stored = {.page = wanted->page};
    uint8_t data[SLRU_PAGE_BYTES];
    const int result = read_mended(store, file, &stored, error);

    if (result < 0)
        return result;

    const slru_standard standard = {.receipt = stored.receipt,
                                    .erased_before = erased_before(ledger, wanted->page),
                                    .is_new = wanted->page >= ledger->first_new_page,
                                    .first_generation = ledger->first_generation};
    const slru_bad_sectors faults = slru_page_judge(&ledger->identity, wanted->page, stored.image,
                                                    stored.bytes, &standard, data);
    uint32_t needed = ((UINT32_C(1) << sector_count_of(wanted)) - 1) << first_sector_of(wanted);

    if (wanted->bytes == SLRU_PAGE_BYTES)
        needed &= UINT32_MAX << slru_segment_truncated_bytes(store, wanted->page) /
                                    SLRU_SECTOR_PAYLOAD_BYTES;
    if (!standard.is_new && ((faults.invalid | faults.outdated) & needed) != 0)
        return fail_sectors(store, &stored, faults, needed, error);
    memcpy(wanted->buffer, data + wanted->offset, wanted->bytes);
    return 0;
}

/*
 * A drain may complete the page after we have read it, and then free its image before we look for
 * one. The receipt has changed in that case, and we start over.
 */
static int read_mended(slru_store *store, const slru_file *file, slru_stored_page *stored,
                       slru_error *error)
{
    uint64_t receipt;
    uint64_t earlier;

    if (slru_receipt_of(store, stored->page, &receipt, error) < 0)
        return SLRU_EIO;
    do {
        const int64_t got = slru_file_salvage(file, stored->image, sizeof stored->image,
                                              slru_geometry_offset(&store->geometry, stored->page),
                                              &stored->unreadable, error);

        if (got < 0)
            return (int)got;
        stored->bytes = (size_t)got;
        stored->receipt = earlier = receipt;
        if (slru_journal_mend(store, stored, error) < 0 ||
            slru_receipt_of(store, stored->page, &receipt, error) < 0)
            return SLRU_EIO;
    } while (receipt != earlier);
    return 0;
}

/* Reports from the first bad sector to the last. */
static int fail_sectors(const slru_store *store, const slru_stored_page *stored,
                        slru_bad_sectors faults, uint32_t needed, slru_error *error)
{
    const uint32_t invalid = faults.invalid & needed;
    const uint32_t bad = invalid != 0 ? invalid : faults.outdated;
    const uint32_t first = (uint32_t)__builtin_ctz(bad);
    const uint32_t end = 32 - (uint32_t)__builtin_clz(bad);
    slru_fault fault = SLRU_FAULT_CHECKSUM;

    if (invalid == 0)
        fault = SLRU_FAULT_OUTDATED;
    else if (needed >> stored->bytes / SLRU_SECTOR_BYTES != 0)
        fault = SLRU_FAULT_CUT_SHORT;
    else if ((invalid & stored->unreadable) != 0)
        fault = SLRU_FAULT_UNREADABLE;
    return slru_segment_fail(
        store, fault, stored->page, first * SLRU_SECTOR_PAYLOAD_BYTES,
        (uint32_t)slru_min(end * SLRU_SECTOR_PAYLOAD_BYTES, SLRU_PAGE_BYTES),
        slru_geometry_offset(&store->geometry, stored->page) + first * SLRU_SECTOR_BYTES, error);
}

/* A page without a readable label is no evidence, since a temporary log is never synced. */
static bool has_foreign_label(const slru_geometry *geometry, uint64_t page, const uint8_t *stored,
                              size_t bytes)
{
    slru_identity identity;

    return bytes == SLRU_IMAGE_BYTES && slru_image_identify(stored, &identity, &page) &&
           identity.kind != geometry->kind;
}

/* ---- Writing ------------------------------------------------------------------------------ */

/* If a power cut spoils a new page or its receipt, redo makes the page again from nothing. */
static int write_native(slru_store *store, uint64_t page, const void *data, slru_error *error)
{
    if (slru_store_is_protected(store, page))
        return slru_journal_write(store, page, data, error);

    const slru_receipt receipt = {page, atomic_fetch_add(&store->ledger->generation, 1)};
    const int result = slru_segment_write(store, page, receipt.generation, data, error);

    if (result < 0 || !store->ledger->temporary)
        return result < 0 ? result : slru_receipts_write(store, &receipt, 1, error);
    atomic_store(&store->ledger->fingerprints[page % SLRU_FINGERPRINTS],
                 slru_fingerprint_make(page, receipt.generation));
    return 0;
}

/* ---- Checkpoints -------------------------------------------------------------------------- */

static int checkpoint_native(slru_store *store, uint64_t end_page, slru_error *error)
{
    slru_ledger *ledger = store->ledger;
    uint64_t synced_page;
    int result = slru_journal_drain(store, SLRU_DRAIN_FOR_CHECKPOINT, &synced_page, error);

    if (result == 0)
        result = slru_segments_sync(store, end_page, synced_page / SLRU_SEGMENT_PAGES, error);
    if (result < 0)
        return result;
    if (end_page > atomic_load(&ledger->durable_end))
        return add_pages(store, end_page, synced_page, error);
    slru_raise(&ledger->checkpoint, ledger->journal.checkpoint);
    return 0;
}

/*
 * The new pages' receipts and the new files' names must be durable before the end moves (I12).
 * Start-up takes no new number, or an old copy of the directory would pass for a current one.
 */
static int add_pages(slru_store *store, uint64_t end_page, uint64_t synced_page, slru_error *error)
{
    slru_control state = slru_storage_state(store);
    int result = slru_receipts_sync_new(store, end_page, synced_page, error);

    if (result == 0)
        result = slru_sync_directory(store, error);
    SLRU_PAUSE("checkpoint.synced");
    state.durable_end = end_page;
    if (!store->is_starting)
        state.checkpoint = slru_journal_draw_number(store);
    if (result == 0)
        result = slru_storage_record(store, state, error);
    if (result < 0)
        return result;
    atomic_store(&store->ledger->durable_end, end_page);
    atomic_store(&store->ledger->checkpoint, state.checkpoint);
    slru_journal_note_control(store);
    return 0;
}

static int save_control(const slru_store *store, const slru_control *control, slru_error *error)
{
    const int result = slru_sync_begin(store, error);

    return result < 0 ? result : slru_sync_end(store, slru_control_save(store, control, error));
}

/* ---- Truncation and backups --------------------------------------------------------------- */

static int tidy_native(slru_store *store, const slru_listing *listing, slru_error *error)
{
    const int result = slru_receipts_remove_dead(store, listing, error);

    /* A log that was opened on a full disk may have had no room for a spare until now. */
    if (result == 0 && slru_sync_begin(store, NULL) == 0) {
        (void)slru_control_keep_spare(store);
        (void)slru_sync_end(store, 0);
    }
    return result;
}

/* The control file comes last, so a copy that was cut short is never taken for a log. */
static int finish_native_copy(const slru_directory *directory, const slru_control *control,
                              slru_error *error)
{
    slru_receipt receipts[SLRU_SEGMENT_PAGES];
    uint32_t count = 0;
    slru_view copy;
    int result = 0;

    slru_view_init(&copy, directory, &control->identity);
    for (uint64_t page = control->horizon / copy.store.geometry.page_entries;
         result == 0 && page < control->durable_end; page++) {
        const bool is_last = page + 1 == control->durable_end;

        receipts[count++] = (slru_receipt){.page = page, .generation = control->first_generation};
        if (!is_last && (page + 1) % SLRU_SEGMENT_PAGES != 0)
            continue;
        result = slru_receipts_write(&copy.store, receipts, count, error);
        count = 0;
        if (result == 0 && (is_last || page + 1 == slru_receipts_file_end(page)))
            result = sync_copied_file(directory, SLRU_RECEIPTS_NAME(page), error);
    }
    if (result == 0)
        result = slru_journal_provide(&copy.store, error);
    if (result == 0 && slru_control_needs_journal(control))
        result = sync_copied_file(directory, SLRU_JOURNAL_NAME, error);
    if (result == 0)
        result = slru_directory_sync(directory, error);
    return result < 0 ? result : slru_control_save(&copy.store, control, error);
}

static int sync_copied_file(const slru_directory *directory, const char *name, slru_error *error)
{
    slru_file file;
    const int result = slru_file_open(&file, directory, name, SLRU_IO_CREATE, error);

    return slru_file_finish(&file, result < 0 ? result : slru_file_sync(&file, error), error);
}

const slru_storage slru_native_storage = {
    .examine = slru_native_examine,
    .start = slru_native_start,
    .read = read_native,
    .write = write_native,
    .encode = slru_image_encode,
    .is_foreign = has_foreign_label,
    .checkpoint = checkpoint_native,
    .record = save_control,
    .tidy = tidy_native,
    .finish_copy = finish_native_copy,
    .is_self_contained = true,
};
