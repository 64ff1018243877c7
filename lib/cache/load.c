/* Getting a page into a slot in order to change it. */
#include "cache/load.h"

#include "cache/read.h"
#include "cache/replace.h"
#include "cache/writeback.h"

/* A private copy of a page, current while its write count stands (I6). */
typedef struct page_copy {
    bool taken;
    uint32_t write_count;
    int result;
    slru_error failure;
    uint64_t words[SLRU_PAGE_WORDS];
} page_copy;

static void take_copy(slru_client *client, uint64_t page, page_copy *copy)
{
    copy->taken = true;
    copy->result = slru_store_read(&client->log->store, page, 0, copy->words, SLRU_PAGE_BYTES,
                                   false, &copy->failure);
    if (copy->result == 0) {
        SLRU_COUNT(client, pages_read, 1);
        copy->result = slru_cache_check_not_lost(client, page, &copy->failure);
    }
    SLRU_PAUSE("load.read");
}

/* Under the bank lock. Leaves *slot NULL if the copy must be taken anew or no buffer is clean. */
static int find_or_install(slru_client *client, const slru_bank *bank, uint64_t page,
                           page_copy *copy, slru_slot **slot)
{
    const uint32_t write_count = atomic_load(slru_write_count(&client->parts, page));

    *slot = slru_bank_find(&client->parts, bank, page);
    if (*slot != NULL)
        return 0;
    if (!copy->taken || copy->write_count != write_count) {
        copy->taken = false;
        copy->write_count = write_count;
        return 0;
    }
    if (copy->result < 0) {
        client->error = copy->failure;
        return copy->result;
    }
    *slot = slru_bank_free_slot(client, bank);
    if (*slot != NULL)
        slru_bank_install(&client->parts, *slot, page, copy->words, SLRU_HISTORY_NONE);
    return 0;
}

int slru_cache_lock_page(slru_client *client, const slru_bank *bank, uint64_t entry, uint64_t page,
                         slru_slot **slot)
{
    slru_deadline deadline = {.timeout_ms = client->log->config.timeout_ms};
    page_copy copy;

    copy.taken = false;
    for (uint32_t round = 0;; round++) {
        int result = slru_bank_lock(client, bank);

        if (result < 0)
            return result;
        SLRU_PAUSE("load.locked");
        result = slru_client_check_entry(client, entry, page);
        if (result == 0)
            result = find_or_install(client, bank, page, &copy, slot);
        if (result == 0 && *slot != NULL)
            return 0;
        slru_bank_unlock(bank);
        if (result == 0 && slru_deadline_ends_retries(&deadline, round))
            result = slru_client_fail_busy(client, "a buffer");
        if (result == 0 && copy.taken)
            result = slru_make_room(client, bank, &deadline);
        else if (result == 0)
            take_copy(client, page, &copy);
        if (result < 0)
            return result;
    }
}

int slru_cache_hold(slru_client *client, uint64_t entry, uint64_t page, slru_slot **slot)
{
    const slru_bank bank = slru_bank_of(&client->parts, page);
    int result = slru_client_check_entry(client, entry, page);

    if (result < 0)
        return result;
    *slot = slru_bank_find(&client->parts, &bank, page);
    if (*slot != NULL && slru_slot_try_hold(client, *slot, page))
        return 0;
    result = slru_cache_lock_page(client, &bank, entry, page, slot);
    if (result < 0)
        return result;
    atomic_store(&client->record->held, slru_slot_offset(&client->parts, *slot));
    slru_bank_unlock(&bank);
    return 0;
}
