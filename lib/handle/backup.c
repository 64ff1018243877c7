/* slru_backup: a checkpoint, and then a copy of all that it made durable. */

#include <inttypes.h>
#include <string.h>

#include "cache/bank.h"
#include "cache/checkpoint.h"
#include "cache/range.h"
#include "cache/read.h"
#include "os/presence.h"
#include "store/storage.h"

typedef struct backup {
    slru_client *client;
    const slru_store *source;
    slru_directory directory;
    slru_presence presence; /* holds that directory's gate */
    slru_control control;   /* the range to copy, in any format */
    uint64_t first_page;
    uint64_t end_page; /* no later one has been written */
    uint8_t *segment;  /* its pages as they are to be stored */
} backup;

static int back_up(slru_client *client, const char *directory);
static int claim_directory(backup *copy, const char *path, slru_error *error);
static void count_entry(void *count, const char *name);
static int copy_range(backup *copy);
static int copy_segment(backup *copy, uint64_t first, uint64_t end);
static int read_for_backup(slru_client *client, uint64_t page, uint64_t *words, slru_error *error);
static int write_segment(const backup *copy, uint64_t first, size_t bytes, slru_error *error);
static int finish_copy(const backup *copy, slru_error *error);
static void remove_copy(const backup *copy);

int slru_backup(slru_client *client, const char *directory)
{
    int result = slru_client_enter_any(client, SLRU_TO_CHANGE);

    if (result < 0)
        return result;
    if (directory == NULL || directory[0] == '\0')
        return slru_fail(&client->error, SLRU_EINVAL, "directory is not set");
    if (client->log->store.ledger->temporary)
        return slru_fail(&client->error, SLRU_EINVAL,
                         "%s is a temporary log, and a copy of one would open empty",
                         client->log->store.directory.label);

    const int cancel_state = slru_cancel_defer();

    result = back_up(client, directory);
    slru_cancel_restore(cancel_state);
    return result;
}

static int back_up(slru_client *client, const char *directory)
{
    const slru_store *source = &client->log->store;
    backup copy = {.client = client, .source = source, .presence.descriptor = -1};
    int result = claim_directory(&copy, directory, &client->error);

    if (result == 0 &&
        (copy.segment = malloc((size_t)SLRU_SEGMENT_PAGES * SLRU_IMAGE_BYTES)) == NULL)
        result =
            slru_fail(&client->error, SLRU_ENOMEM, "no memory to copy %s", source->directory.label);
    if (result == 0)
        result = slru_cache_lock_range(client);
    if (result == 0) {
        result = slru_cache_unlock_range(client, copy_range(&copy));
        if (result == 0)
            result = finish_copy(&copy, &client->error);
        if (result < 0)
            remove_copy(&copy);
    }
    free(copy.segment);
    slru_presence_close(&copy.presence);
    slru_directory_close(&copy.directory);
    return result;
}

/*
 * A copy that fails removes its files, so all that have those names must be its own. The gate keeps
 * out other backups, and anyone who would create a log here, from before we find it empty.
 */
static int claim_directory(backup *copy, const char *path, slru_error *error)
{
    const slru_directory *source = &copy->source->directory;
    size_t entries = 0;
    int result = slru_directory_open(&copy->directory, path, &source->io,
                                     SLRU_CREATE | (source->no_sync ? SLRU_NO_SYNC : 0U), error);

    if (result == 0)
        result = slru_presence_open(&copy->presence, &copy->directory, error);
    if (result == 0)
        result = slru_presence_enter_gate(&copy->presence, copy->source->timeout_ms, error);
    if (result == 0)
        result = slru_directory_list(&copy->directory, count_entry, &entries, error);
    if (result == 0 && entries > 0)
        result =
            slru_fail(error, SLRU_EINVAL, "%s is not empty; a backup needs a directory of its own",
                      copy->directory.label);
    return result;
}

static void count_entry(void *count, const char *name)
{
    *(size_t *)count += strcmp(name, "lost+found") != 0;
}

/* Every page of the copy gets one new generation, as if it had all been written at this moment. */
static int copy_range(backup *copy)
{
    slru_client *client = copy->client;
    const slru_log_kind *kind = client->parts.kind;
    slru_control *control = &copy->control;
    int result = kind->before_backup != NULL ? kind->before_backup(client) : 0;

    if (result == 0)
        result = slru_cache_checkpoint(client);
    *control = slru_storage_state(copy->source);
    copy->first_page = copy->end_page = slru_store_horizon_page(copy->source);
    control->durable_end = slru_max(control->durable_end, copy->first_page);
    control->first_generation = atomic_fetch_add(&copy->source->ledger->generation, 1);
    while (result == 0 && copy->end_page < control->durable_end) {
        const uint64_t first = copy->end_page;

        copy->end_page =
            slru_min((first / SLRU_SEGMENT_PAGES + 1) * SLRU_SEGMENT_PAGES, control->durable_end);
        result = copy_segment(copy, first, copy->end_page);
    }
    if (kind->after_backup != NULL)
        kind->after_backup(client);
    return result;
}

/* A segment that the engine has allowed to be missing or short may be so in the copy too. */
static int copy_segment(backup *copy, uint64_t first, uint64_t end)
{
    slru_client *client = copy->client;
    const slru_store *source = copy->source;
    size_t bytes = 0;

    for (uint64_t page = first; page < end; page++, bytes += source->geometry.stored_page_bytes) {
        uint64_t words[SLRU_PAGE_WORDS];
        slru_error failure;
        const int result = read_for_backup(client, page, words, &failure);

        if (result == SLRU_ECORRUPT && source->format->copies_gaps &&
            page / SLRU_SEGMENT_PAGES < source->ledger->first_whole_segment)
            break;
        if (result < 0)
            return slru_pass_on(result, &failure, &client->error);
        if (client->parts.kind->edit_backup != NULL)
            client->parts.kind->edit_backup(client, page, words, &copy->control.oldest_running);
        source->format->encode(&copy->control.identity, page, copy->control.first_generation, words,
                               copy->segment + bytes);
    }
    return bytes > 0 ? write_segment(copy, first, bytes, &client->error) : 0;
}

/*
 * Any version of the page that its file has had since the checkpoint will do, and so will a mixture
 * of their sectors, as after a power cut. But a read that meets a write can also fail its checksum.
 * That is damage only if no write was under way when the read began, and none began during it.
 */
static int read_for_backup(slru_client *client, uint64_t page, uint64_t *words, slru_error *error)
{
    const slru_bank bank = slru_bank_of(&client->parts, page);
    slru_deadline deadline = {.timeout_ms = client->log->config.timeout_ms};

    for (;;) {
        slru_watch_begin(client, page);

        const slru_slot *slot = slru_bank_find(&client->parts, &bank, page);
        const bool was_writing = slot != NULL && (atomic_load(&slot->flags) & SLRU_WRITING) != 0;
        const int result =
            slru_store_read(&client->log->store, page, 0, words, SLRU_PAGE_BYTES, false, error);

        if (result == 0)
            return slru_store_check_not_lost(&client->log->store, page, error);
        if (result != SLRU_ECORRUPT || (!was_writing && slru_watch_is_intact(client, page)))
            return result;
        if (!slru_deadline_nap(&deadline))
            return slru_fail(error, SLRU_EBUSY,
                             "a page of %s is never still for long enough to be copied; try again",
                             client->log->store.directory.label);
    }
}

/* Writes the pages from `first` on, syncs them, and reads them back. */
static int write_segment(const backup *copy, uint64_t first, size_t bytes, slru_error *error)
{
    const slru_geometry *geometry = &copy->source->geometry;
    const size_t page_bytes = geometry->stored_page_bytes;
    const uint64_t offset = slru_geometry_offset(geometry, first);
    slru_file file;
    int result = slru_file_open(&file, &copy->directory,
                                SLRU_SEGMENT_NAME(geometry, first / SLRU_SEGMENT_PAGES),
                                SLRU_IO_CREATE, error);

    if (result == 0)
        result = slru_file_write(&file, copy->segment, bytes, offset, error);
    if (result == 0)
        result = slru_file_sync(&file, error);
    for (size_t at = 0; result == 0 && at < bytes; at += page_bytes) {
        uint8_t stored[SLRU_IMAGE_BYTES];
        const int64_t got = slru_file_read(&file, stored, page_bytes, offset + at, error);

        if (got < 0)
            result = (int)got;
        else if ((size_t)got != page_bytes || memcmp(stored, copy->segment + at, page_bytes) != 0)
            result = slru_fail_file(error, SLRU_ECORRUPT, &copy->directory, file.name, offset + at,
                                    "does not read back as it was written, at offset %" PRIu64,
                                    offset + at);
    }
    return slru_file_finish(&file, result, error);
}

static int finish_copy(const backup *copy, slru_error *error)
{
    const slru_storage *format = copy->source->format;
    const int result = format->finish_copy != NULL
                           ? format->finish_copy(&copy->directory, &copy->control, error)
                           : slru_directory_sync(&copy->directory, error);

    return result < 0 ? result : slru_directory_sync_name(&copy->directory, error);
}

static void remove_copy(const backup *copy)
{
    static const char *const names[] = {SLRU_CONTROL_NAME, SLRU_CONTROL_DRAFT_NAME,
                                        SLRU_CONTROL_SPARE_NAME, SLRU_JOURNAL_NAME};
    const slru_directory *directory = &copy->directory;

    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        (void)slru_directory_remove(directory, names[i], NULL);
    for (uint64_t page = copy->first_page - copy->first_page % SLRU_SEGMENT_PAGES;
         page < copy->end_page; page += SLRU_SEGMENT_PAGES) {
        (void)slru_directory_remove(
            directory, SLRU_SEGMENT_NAME(&copy->source->geometry, page / SLRU_SEGMENT_PAGES), NULL);
        (void)slru_directory_remove(directory, SLRU_RECEIPTS_NAME(page), NULL);
    }
}
