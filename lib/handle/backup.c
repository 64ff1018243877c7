/* slru_backup: a checkpoint, and then a copy of all that it made durable. */

#include "cache/bank.h"
#include "cache/checkpoint.h"
#include "cache/range.h"
#include "cache/read.h"
#include "os/base.h"
#include "os/error.h"
#include "store/copy.h"

static int back_up(slru_client *client, const char *directory);
static int copy_pages(slru_client *client, slru_copy *copy);
static int read_for_backup(slru_client *client, uint64_t page, uint64_t *words, slru_error *error);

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
    const slru_log_kind *kind = client->parts.kind;
    slru_copy copy;
    int result = slru_copy_begin(&copy, &client->log->store, directory, &client->error);

    if (result < 0)
        return result;
    result = slru_cache_lock_range(client);
    if (result < 0)
        return slru_copy_end(&copy, result, &client->error);
    if (kind->before_backup != NULL)
        result = kind->before_backup(client);
    if (result == 0)
        result = slru_cache_checkpoint(client);
    if (result == 0)
        result = copy_pages(client, &copy);
    if (kind->after_backup != NULL)
        kind->after_backup(client);
    return slru_copy_end(&copy, slru_cache_unlock_range(client, result), &client->error);
}

static int copy_pages(slru_client *client, slru_copy *copy)
{
    const slru_log_kind *kind = client->parts.kind;
    int result = 0;

    slru_copy_set_range(copy);
    while (result == 0 && copy->next_page < copy->control.durable_end) {
        uint64_t words[SLRU_PAGE_WORDS];
        slru_error failure;

        result = read_for_backup(client, copy->next_page, words, &failure);
        if (result == 0 && kind->edit_backup != NULL)
            kind->edit_backup(client, copy->next_page, words, &copy->control.oldest_running);

        const bool is_gap = result == SLRU_ECORRUPT && slru_copy_may_skip(copy);

        if (result == 0 || is_gap)
            result = slru_copy_add(copy, is_gap ? NULL : words, &client->error);
        else
            client->error = failure;
    }
    return result;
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
