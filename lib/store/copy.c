/* Writing a copy of a log into an empty directory. */
#include "store/copy.h"

#include <inttypes.h>
#include <string.h>

#include "os/error.h"
#include "store/receipts.h"

static void count_entry(void *count, const char *name)
{
    *(size_t *)count += strcmp(name, "lost+found") != 0;
}

int slru_copy_begin(slru_copy *copy, const slru_store *store, const char *path, slru_error *error)
{
    size_t entries = 0;

    *copy = (slru_copy){.geometry = store->geometry};

    int result = slru_directory_create(&copy->directory, path, &store->directory.io,
                                       store->directory.no_sync, error);

    if (result < 0)
        return result;
    result = slru_directory_list(&copy->directory, count_entry, &entries, error);
    if (result == 0 && entries > 0)
        result =
            slru_fail(error, SLRU_EINVAL, "%s is not empty; a backup needs a directory of its own",
                      copy->directory.label);
    if (result == 0 &&
        (copy->segment = malloc((size_t)SLRU_SEGMENT_PAGES * SLRU_IMAGE_BYTES)) == NULL)
        result = slru_fail(error, SLRU_ENOMEM, "no memory to copy %s", store->directory.label);
    if (result < 0)
        slru_directory_close(&copy->directory);
    return result;
}

/* Every page of the copy gets one new generation, as if it had all been written at this moment. */
void slru_copy_set_range(slru_copy *copy, const slru_store *store)
{
    slru_ledger *ledger = store->ledger;

    /*
     * These are read before the durable end. Otherwise a checkpoint in between would give the copy
     * its numbers, without the pages that it added.
     */
    const uint64_t checkpoint = atomic_load(&ledger->checkpoint);
    const uint64_t oldest_running = atomic_load(&ledger->oldest_running);

    copy->first_page = copy->next_page = slru_store_horizon_page(store);
    copy->control =
        (slru_control){.identity = ledger->identity,
                       .version = SLRU_FORMAT_VERSION,
                       .horizon = atomic_load(&ledger->horizon),
                       .durable_end = slru_max(atomic_load(&ledger->durable_end), copy->first_page),
                       .checkpoint = checkpoint,
                       .txn_mode = ledger->txn_mode,
                       .lease = atomic_load(&ledger->lease),
                       .oldest_running = oldest_running,
                       .first_generation = atomic_fetch_add(&ledger->generation, 1)};
}

static bool copy_is_native(const slru_copy *copy)
{
    return copy->geometry.format == SLRU_FORMAT_NATIVE;
}

static int compare_with_file(const slru_copy *copy, const slru_file *file, uint64_t offset,
                             slru_error *error)
{
    const size_t page_bytes = copy->geometry.stored_page_bytes;

    for (size_t at = 0; at < copy->pending * page_bytes; at += page_bytes) {
        uint8_t stored[SLRU_IMAGE_BYTES];
        const int64_t got = slru_file_read(file, stored, page_bytes, offset + at, error);

        if (got < 0)
            return (int)got;
        if ((size_t)got != page_bytes || memcmp(stored, copy->segment + at, page_bytes) != 0) {
            slru_error_set(error, SLRU_ECORRUPT, 0,
                           "%s/%s does not read back as it was written, at offset %" PRIu64,
                           copy->directory.label, file->name, offset + at);
            slru_error_locate(error, file->name, offset + at);
            return SLRU_ECORRUPT;
        }
    }
    return 0;
}

static int write_pending_pages(const slru_copy *copy, slru_error *error)
{
    const uint64_t first = copy->next_page - copy->pending;
    const uint64_t offset = slru_geometry_offset(&copy->geometry, first);
    uint64_t receipts[SLRU_SEGMENT_PAGES];
    char name[SLRU_NAME_BYTES];
    slru_file file;

    slru_geometry_name(&copy->geometry, first / SLRU_SEGMENT_PAGES, name);

    int result = slru_file_open(&file, &copy->directory, name, SLRU_IO_CREATE, error);

    if (result == 0)
        result = slru_file_write(&file, copy->segment,
                                 (size_t)copy->pending * copy->geometry.stored_page_bytes, offset,
                                 error);
    if (result == 0)
        result = slru_file_sync(&file, error);
    if (result == 0)
        result = compare_with_file(copy, &file, offset, error);
    result = slru_file_finish(&file, result, error);
    if (result < 0 || !copy_is_native(copy))
        return result;
    for (uint32_t i = 0; i < copy->pending; i++)
        receipts[i] = copy->control.first_generation;
    return slru_receipts_write(&copy->directory, &copy->control.identity, first, copy->pending,
                               receipts, error);
}

int slru_copy_add(slru_copy *copy, const void *data, slru_error *error)
{
    uint8_t *stored = copy->segment + (size_t)copy->pending * copy->geometry.stored_page_bytes;
    const uint64_t segment_end = slru_min(
        (copy->next_page / SLRU_SEGMENT_PAGES + 1) * SLRU_SEGMENT_PAGES, copy->control.durable_end);

    if (data != NULL) {
        if (copy_is_native(copy))
            slru_image_encode(&copy->control.identity, copy->next_page,
                              copy->control.first_generation, data, stored);
        else
            memcpy(stored, data, SLRU_PAGE_BYTES);
        copy->pending++;
        if (++copy->next_page < segment_end)
            return 0;
    }

    const int result = copy->pending > 0 ? write_pending_pages(copy, error) : 0;

    copy->pending = 0;
    copy->next_page = segment_end;
    return result;
}

static int sync_named(const slru_directory *directory, const char *name, slru_error *error)
{
    slru_file file;
    const int result = slru_file_open(&file, directory, name, SLRU_IO_CREATE, error);

    return slru_file_finish(&file, result < 0 ? result : slru_file_sync(&file, error), error);
}

/* The control file comes last, so a copy that was cut short is never taken for a log. */
static int complete_native_copy(const slru_copy *copy, slru_error *error)
{
    slru_journal journal = {.capacity = 0};
    int result = 0;

    for (uint64_t page = copy->first_page - copy->first_page % SLRU_RECEIPTS_PER_FILE;
         result == 0 && page < copy->next_page; page += SLRU_RECEIPTS_PER_FILE) {
        char name[SLRU_NAME_BYTES];

        slru_receipts_name(page, name);
        result = sync_named(&copy->directory, name, error);
    }
    if (result == 0)
        result = slru_journal_reserve(&journal, &copy->directory, SLRU_JOURNAL_FRAMES_MIN, error);
    if (result == 0)
        result = slru_directory_sync(&copy->directory, error);
    return result < 0 ? result : slru_control_save(&copy->directory, &copy->control, error);
}

static void remove_copy(const slru_copy *copy)
{
    static const char *const names[] = {SLRU_CONTROL_NAME, SLRU_CONTROL_DRAFT_NAME,
                                        SLRU_CONTROL_SPARE_NAME, SLRU_JOURNAL_NAME};
    char name[SLRU_NAME_BYTES];

    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        (void)slru_directory_remove(&copy->directory, names[i], NULL);
    for (uint64_t page = copy->first_page - copy->first_page % SLRU_SEGMENT_PAGES;
         page < copy->next_page; page += SLRU_SEGMENT_PAGES) {
        slru_geometry_name(&copy->geometry, page / SLRU_SEGMENT_PAGES, name);
        (void)slru_directory_remove(&copy->directory, name, NULL);
        slru_receipts_name(page, name);
        (void)slru_directory_remove(&copy->directory, name, NULL);
    }
}

int slru_copy_end(slru_copy *copy, int result, slru_error *error)
{
    if (result == 0)
        result = copy_is_native(copy) ? complete_native_copy(copy, error)
                                      : slru_directory_sync(&copy->directory, error);
    if (result == 0)
        result = slru_directory_sync_name(&copy->directory, error);
    if (result < 0)
        remove_copy(copy);
    free(copy->segment);
    slru_directory_close(&copy->directory);
    return result;
}
