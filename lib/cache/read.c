/*
 * Looking up part of a page, wherever it is.
 *
 * A page that is not cached is current in its file until someone begins to write it (I6). So a
 * lookup reads the file with no lock and no slot, and afterwards checks that no write began. A slow
 * or dead reader is in nobody's way.
 */
#include "cache/read.h"

#include <string.h>

#include "cache/replace.h"
#include "os/error.h"
#include "store/durable.h"

enum {
    TRIES_WITHOUT_LOCK = 4,
    RETRY = 1
};

int slru_cache_check_not_lost(const slru_client *client, uint64_t page, slru_error *error)
{
    const slru_store *store = &client->log->store;

    return slru_store_may_have_lost(store, page) ? slru_store_check_syncs(store, error) : 0;
}

/* Hands a page read from its file to the hook and, given a history, to a slot, if it is current. */
static void offer(slru_client *client, const slru_bank *bank, uint64_t page, const uint64_t *words,
                  uint32_t write_count, const uint8_t *history)
{
    const slru_parts *parts = &client->parts;
    const slru_log *log = client->log;

    SLRU_PAUSE("read.offering");
    if (!slru_bank_try_lock(parts, bank))
        return;
    if (slru_bank_find(parts, bank, page) == NULL &&
        atomic_load(slru_write_count(parts, page)) == write_count &&
        page >= slru_store_horizon_page(&log->store) &&
        page < atomic_load(&parts->region->ledger.end_page) &&
        !slru_store_may_have_lost(&log->store, page)) {
        slru_slot *slot = history != NULL ? slru_bank_free_slot(client, bank) : NULL;

        if (slot != NULL)
            slru_bank_install(parts, slot, page, words, *history);
        if (log->hooks.page_stored != NULL)
            log->hooks.page_stored(parts, page, words);
    }
    slru_bank_unlock(bank);
}

static bool read_whole_page(slru_client *client, uint64_t page, uint64_t *words)
{
    if (slru_store_read(&client->log->store, page, 0, words, SLRU_PAGE_BYTES, false, NULL) < 0)
        return false;
    SLRU_COUNT(client, pages_read, 1);
    return true;
}

void slru_cache_show_page(slru_client *client, uint64_t page)
{
    const slru_bank bank = slru_bank_of(&client->parts, page);
    const uint32_t write_count = atomic_load(slru_write_count(&client->parts, page));
    uint64_t words[SLRU_PAGE_WORDS];

    if (slru_bank_find(&client->parts, &bank, page) == NULL && read_whole_page(client, page, words))
        offer(client, &bank, page, words, write_count, NULL);
}

/* Returns false if any of the page is unreadable, though the part that is wanted may not be. */
static bool read_and_admit(slru_client *client, const slru_bank *bank, const slru_read *read,
                           uint32_t write_count, uint8_t history)
{
    const slru_slice *slice = &read->slice;
    uint64_t words[SLRU_PAGE_WORDS];

    if (!read_whole_page(client, slice->page, words))
        return false;
    memcpy(read->buffer, (const char *)words + slice->offset, slice->bytes);
    offer(client, bank, slice->page, words, write_count, &history);
    return true;
}

static bool shows_final(const slru_read *read)
{
    return read->is_final != NULL && read->is_final(read);
}

/* A file that was kept open is quicker, but may have been replaced, and so be out of date. */
static int read_cold(slru_client *client, const slru_read *read, slru_error *error)
{
    slru_store *store = &client->log->store;
    const slru_slice *at = &read->slice;

    if (read->is_final != NULL &&
        slru_store_read(store, at->page, at->offset, read->buffer, at->bytes, true, NULL) == 0 &&
        shows_final(read))
        return 0;
    return slru_store_read(store, at->page, at->offset, read->buffer, at->bytes, false, error);
}

static int read_file(slru_client *client, const slru_bank *bank, slru_read *read,
                     uint32_t write_count)
{
    const uint64_t page = read->slice.page;
    slru_error failure;
    uint8_t history;

    SLRU_PAUSE("read.absent");
    read->lsn = 0;
    read->cold = !slru_replace_admit(client, bank, page, &history) ||
                 !read_and_admit(client, bank, read, write_count, history);

    int result = read->cold ? read_cold(client, read, &failure) : 0;

    SLRU_PAUSE("read.file-read");
    if (result == 0 && !shows_final(read))
        result = slru_cache_check_not_lost(client, page, &failure);
    if (atomic_load(slru_write_count(&client->parts, page)) != write_count)
        return RETRY;

    /* Truncation removes files, and discards dirty pages without writing them. */
    const int range = slru_client_check_entry(client, read->entry, page);

    if (range < 0)
        return range;
    if (result < 0)
        client->error = failure;
    else if (read->cold)
        SLRU_COUNT(client, cold_reads, 1);
    else
        SLRU_COUNT(client, page_misses, 1);
    return result;
}

/* Only slice writes can keep a reader from finishing, and the lock holds them off. */
static int read_slot(slru_client *client, const slru_bank *bank, slru_slot *slot, slru_read *read,
                     uint32_t tries)
{
    const bool locked = tries >= TRIES_WITHOUT_LOCK && bank->undo != NULL;

    if (locked && slru_bank_lock(client, bank) < 0)
        return SLRU_EBUSY;

    const bool copied = slru_slice_read(bank, slot, &read->slice, read->buffer, &read->lsn);

    if (locked)
        slru_bank_unlock(bank);
    if (!copied)
        return RETRY;
    slru_slot_touch(slot);
    read->cold = false;
    SLRU_COUNT(client, hits, 1);
    return 0;
}

int slru_cache_read(slru_client *client, slru_read *read)
{
    const uint64_t page = read->slice.page;
    const slru_bank bank = slru_bank_of(&client->parts, page);
    slru_deadline deadline = {.timeout_ms = client->log->config.timeout_ms};

    for (uint32_t tries = 0;; tries++) {
        const uint32_t write_count = atomic_load(slru_write_count(&client->parts, page));
        slru_slot *slot = slru_bank_find(&client->parts, &bank, page);
        const int result = slot != NULL ? read_slot(client, &bank, slot, read, tries)
                                        : read_file(client, &bank, read, write_count);

        if (result != RETRY)
            return result;
        if (slru_deadline_ends_retries(&deadline, tries))
            return slru_client_fail_busy(client, "a page to stop changing");
    }
}
