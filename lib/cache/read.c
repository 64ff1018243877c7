/*
 * Looking up part of a page: in its slot, in the client's kept page, or in its file. watch.h
 * explains how a file can be read with no lock and no slot.
 */
#include "cache/read.h"

#include <string.h>

#include "cache/replace.h"
#include "cache/watch.h"

enum {
    TRIES_WITHOUT_LOCK = 4,
    READ_AGAIN = 1
};

/* Where a page that was read whole should go, besides being kept by the client. */
typedef struct destination {
    bool slot;
    uint8_t history; /* for the slot */
    bool summary;    /* if it gets no slot */
} destination;

/*
 * Offers the kept page to the other clients, unless that means waiting. Since it was read, another
 * client may have cached or written the page, or a truncation or the end of recovery may have given
 * it up. None of those can overtake us while we have the bank lock, so we check for them under it.
 */
static void offer_kept_page(slru_client *client, const slru_bank *bank, uint64_t page,
                            const destination *to)
{
    const slru_parts *parts = &client->parts;
    const slru_log *log = client->log;
    const uint64_t *words = client->reader.kept.words;

    SLRU_PAUSE("read.offering");
    if (!slru_bank_try_lock(parts, bank))
        return;
    if (slru_bank_find(parts, bank, page) == NULL && slru_kept_is_current(client, page) &&
        page >= slru_store_horizon_page(&log->store) &&
        page < atomic_load(&parts->region->ledger.end_page)) {
        slru_slot *slot = to->slot ? slru_bank_free_slot(client, bank) : NULL;

        if (slot != NULL)
            slru_bank_install(parts, slot, page, words, to->history);
        else if (log->hooks.page_uncached != NULL)
            log->hooks.page_uncached(client, page, words);
    }
    slru_bank_unlock(bank);
}

/* Returns whether to read the whole page. */
static bool choose_destination(slru_client *client, const slru_bank *bank, const slru_read *read,
                               destination *to)
{
    const slru_hooks *hooks = &client->log->hooks;
    const uint64_t page = read->slice.page;

    *to = (destination){.history = SLRU_HISTORY_NONE};
    if (read->on_miss == SLRU_READ_SECTORS || read->on_miss == SLRU_READ_IN_PASSING)
        return read->on_miss == SLRU_READ_IN_PASSING;

    const slru_verdict verdict = slru_replace_admit(client, bank, page, &to->history);

    to->summary = hooks->page_missed != NULL && hooks->page_missed(client, page);
    to->slot = verdict == SLRU_DESERVES_SLOT || read->on_miss == SLRU_READ_AND_CACHE;
    return to->slot || to->summary || verdict == SLRU_DESERVES_KEEPING;
}

static bool shows_final(const slru_read *read)
{
    return read->is_final != NULL && read->is_final(read);
}

static void copy_from_kept(const slru_client *client, const slru_read *read)
{
    memcpy(read->buffer, (const char *)client->reader.kept.words + read->slice.offset,
           read->slice.bytes);
}

/*
 * A file that was kept open is quicker to read. But an operator may have replaced the file by a
 * restored copy, and later writes go to the new one, so only a final value is believed from it.
 */
static int read_slice_from_file(slru_client *client, const slru_read *read, slru_error *error)
{
    slru_store *store = &client->log->store;
    const slru_slice *at = &read->slice;

    if (read->is_final != NULL &&
        slru_store_read(store, at->page, at->offset, read->buffer, at->bytes, true, NULL) == 0 &&
        shows_final(read))
        return 0;

    const int result =
        slru_store_read(store, at->page, at->offset, read->buffer, at->bytes, false, error);

    return result < 0 || shows_final(read) ? result
                                           : slru_cache_check_not_lost(client, at->page, error);
}

/* The client watches the page, and has found it uncached since the watch began. */
static int read_file(slru_client *client, const slru_bank *bank, const slru_read *read)
{
    const uint64_t page = read->slice.page;
    slru_error failure;
    destination to;
    int result = 0;

    SLRU_PAUSE("read.absent");

    /* If part of the page is damaged, the part that is wanted may still be readable. */
    const bool whole =
        choose_destination(client, bank, read, &to) && slru_kept_read(client, page, &failure) == 0;

    if (whole)
        copy_from_kept(client, read);
    else
        result = read_slice_from_file(client, read, &failure);
    if (whole && (to.slot || to.summary))
        offer_kept_page(client, bank, page, &to);
    SLRU_PAUSE("read.file-read");
    if (!slru_watch_is_intact(client, page))
        return READ_AGAIN;

    /*
     * A truncation may have overtaken us. It removes files and discards dirty pages unwritten, so
     * that a missing file is then no damage, and an old value no answer.
     */
    const int range = slru_client_check_entry(client, read->entry, page);

    if (range < 0)
        return range;
    if (result < 0)
        client->error = failure;
    else if (whole)
        SLRU_COUNT(client, page_misses, 1);
    else
        SLRU_COUNT(client, cold_reads, 1);
    return result;
}

/* The caller has just found the page uncached. */
static int read_uncached(slru_client *client, const slru_bank *bank, slru_read *read)
{
    const uint64_t page = read->slice.page;

    read->lsn = 0;
    if (slru_kept_is_current(client, page)) {
        const int range = slru_client_check_entry(client, read->entry, page);

        copy_from_kept(client, read);
        SLRU_COUNT(client, hits, range == 0);
        return range;
    }
    if (read->on_miss == SLRU_READ_NOTHING)
        return SLRU_EUNCACHED;
    slru_watch_begin(client, page);
    return slru_bank_find(&client->parts, bank, page) != NULL ? READ_AGAIN
                                                              : read_file(client, bank, read);
}

/*
 * In a log of plain pages, a stream of slice writes could spoil every attempt to copy a slice. Each
 * of them holds the bank lock, so after a few attempts we take it too.
 */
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
        return READ_AGAIN;
    if (read->on_miss != SLRU_READ_IN_PASSING)
        slru_slot_touch(slot);
    *slru_spare_hint(&client->reader, read->slice.page) = slru_slot_offset(&client->parts, slot);
    SLRU_COUNT(client, hits, 1);
    return 0;
}

int slru_cache_read(slru_client *client, slru_read *read)
{
    const uint64_t page = read->slice.page;
    const slru_bank bank = slru_bank_of(&client->parts, page);
    slru_deadline deadline = {.timeout_ms = client->log->config.timeout_ms};

    for (uint32_t tries = 0;; tries++) {
        slru_slot *slot = slru_bank_find(&client->parts, &bank, page);
        const int result = slot != NULL ? read_slot(client, &bank, slot, read, tries)
                                        : read_uncached(client, &bank, read);

        if (result != READ_AGAIN)
            return result;
        if (read->on_miss == SLRU_READ_NOTHING)
            return SLRU_EUNCACHED;
        if (slru_deadline_ends_retries(&deadline, tries))
            return slru_client_fail_busy(client, "a page to stop changing");
    }
}
