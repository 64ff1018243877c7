/* Writing a copy of a log into an empty directory. */
#include "store/copy.h"

#include <inttypes.h>
#include <string.h>

#include "store/storage.h"

static void count_entry(void *count, const char *name);
static int write_pending_pages(const slru_copy *copy, slru_error *error);
static int compare_with_file(const slru_copy *copy, const slru_file *file, uint64_t offset,
                             slru_error *error);
static void remove_copy(const slru_copy *copy);
static void release(slru_copy *copy);

/*
 * A copy that fails removes its files, so all that have those names must be its own. The gate keeps
 * out other backups, and anyone who would create a log here, from before we find it empty.
 */
int slru_copy_begin(slru_copy *copy, const slru_store *source, const char *path, slru_error *error)
{
    size_t entries = 0;

    *copy = (slru_copy){.source = source};

    int result = slru_directory_create(&copy->directory, path, &source->directory.io,
                                       source->directory.no_sync, error);

    if (result < 0)
        return result;
    result = slru_presence_open(&copy->presence, &copy->directory, error);
    if (result == 0)
        result = slru_presence_enter_gate(&copy->presence, source->timeout_ms, error);
    if (result == 0)
        result = slru_directory_list(&copy->directory, count_entry, &entries, error);
    if (result == 0 && entries > 0)
        result =
            slru_fail(error, SLRU_EINVAL, "%s is not empty; a backup needs a directory of its own",
                      copy->directory.label);
    if (result == 0 &&
        (copy->segment = malloc((size_t)SLRU_SEGMENT_PAGES * SLRU_IMAGE_BYTES)) == NULL)
        result = slru_fail(error, SLRU_ENOMEM, "no memory to copy %s", source->directory.label);
    if (result < 0)
        release(copy);
    return result;
}

static void count_entry(void *count, const char *name)
{
    *(size_t *)count += strcmp(name, "lost+found") != 0;
}

/* Every page of the copy gets one new generation, as if it had all been written at this moment. */
void slru_copy_set_range(slru_copy *copy)
{
    copy->control = slru_storage_state(copy->source);
    copy->first_page = copy->next_page = slru_store_horizon_page(copy->source);
    copy->control.durable_end = slru_max(copy->control.durable_end, copy->first_page);
    copy->control.first_generation = atomic_fetch_add(&copy->source->ledger->generation, 1);
}

bool slru_copy_may_skip(const slru_copy *copy)
{
    return copy->source->format->copies_gaps &&
           copy->next_page / SLRU_SEGMENT_PAGES < copy->source->ledger->first_whole_segment;
}

int slru_copy_add(slru_copy *copy, const void *data, slru_error *error)
{
    const slru_store *source = copy->source;
    const uint64_t segment_end = slru_min(
        (copy->next_page / SLRU_SEGMENT_PAGES + 1) * SLRU_SEGMENT_PAGES, copy->control.durable_end);

    if (data != NULL) {
        source->format->encode(
            &copy->control.identity, copy->next_page, copy->control.first_generation, data,
            copy->segment + (size_t)copy->pending++ * source->geometry.stored_page_bytes);
        if (++copy->next_page < segment_end)
            return 0;
    }

    const int result = copy->pending > 0 ? write_pending_pages(copy, error) : 0;

    copy->pending = 0;
    copy->next_page = segment_end;
    return result;
}

static int write_pending_pages(const slru_copy *copy, slru_error *error)
{
    const slru_geometry *geometry = &copy->source->geometry;
    const uint64_t first = copy->next_page - copy->pending;
    const uint64_t offset = slru_geometry_offset(geometry, first);
    char name[SLRU_NAME_BYTES];
    slru_file file;

    slru_geometry_name(geometry, first / SLRU_SEGMENT_PAGES, name);

    int result = slru_file_open(&file, &copy->directory, name, SLRU_IO_CREATE, error);

    if (result == 0)
        result =
            slru_file_write(&file, copy->segment,
                            (size_t)copy->pending * geometry->stored_page_bytes, offset, error);
    if (result == 0)
        result = slru_file_sync(&file, error);
    if (result == 0)
        result = compare_with_file(copy, &file, offset, error);
    return slru_file_finish(&file, result, error);
}

static int compare_with_file(const slru_copy *copy, const slru_file *file, uint64_t offset,
                             slru_error *error)
{
    const size_t page_bytes = copy->source->geometry.stored_page_bytes;

    for (size_t at = 0; at < copy->pending * page_bytes; at += page_bytes) {
        uint8_t stored[SLRU_IMAGE_BYTES];
        const int64_t got = slru_file_read(file, stored, page_bytes, offset + at, error);

        if (got < 0)
            return (int)got;
        if ((size_t)got != page_bytes || memcmp(stored, copy->segment + at, page_bytes) != 0)
            return slru_fail_file(error, SLRU_ECORRUPT, &copy->directory, file->name, offset + at,
                                  "does not read back as it was written, at offset %" PRIu64,
                                  offset + at);
    }
    return 0;
}

int slru_copy_end(slru_copy *copy, int result, slru_error *error)
{
    const slru_storage *format = copy->source->format;

    if (result == 0)
        result = format->finish_copy != NULL
                     ? format->finish_copy(&copy->directory, &copy->control, error)
                     : slru_directory_sync(&copy->directory, error);
    if (result == 0)
        result = slru_directory_sync_name(&copy->directory, error);
    if (result < 0)
        remove_copy(copy);
    release(copy);
    return result;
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
        slru_geometry_name(&copy->source->geometry, page / SLRU_SEGMENT_PAGES, name);
        (void)slru_directory_remove(&copy->directory, name, NULL);
        slru_receipts_name(page, name);
        (void)slru_directory_remove(&copy->directory, name, NULL);
    }
}

static void release(slru_copy *copy)
{
    free(copy->segment);
    slru_presence_close(&copy->presence);
    slru_directory_close(&copy->directory);
}
