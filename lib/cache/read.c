/* Reading a page from its file. read.h explains how that needs no lock and no slot. */
#include "cache/read.h"

#include <string.h>

#include "cache/replace.h"
#include "cache/summary.h"
#include "cache/writeback.h"
#include "store/store.h"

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

/* How the latest read of the page ended. */
typedef struct load_attempt {
    int result;
    slru_error failure;
} load_attempt;

static int read_slot(slru_client *client, const slru_bank *bank, slru_slot *slot, slru_read *read,
                     uint32_t tries);
static int read_uncached(slru_client *client, const slru_bank *bank, slru_read *read);
static int read_file(slru_client *client, const slru_bank *bank, const slru_read *read);
static bool choose_destination(slru_client *client, const slru_bank *bank, const slru_read *read,
                               destination *to);
static int read_slice_from_file(slru_client *client, const slru_read *read, slru_error *error);
static bool shows_final(const slru_read *read);
static void copy_from_kept(const slru_client *client, const slru_read *read);
static void offer_kept_page(slru_client *client, const slru_bank *bank, uint64_t page,
                            const destination *to);
static int find_or_install(slru_client *client, const slru_bank *bank, uint64_t page,
                           const load_attempt *attempt, slru_slot **slot);

/* ---- Looking up ------------------------------------------------------------------------------ */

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

/* Returns whether to read the whole page. */
static bool choose_destination(slru_client *client, const slru_bank *bank, const slru_read *read,
                               destination *to)
{
    const uint64_t page = read->slice.page;

    *to = (destination){.history = SLRU_HISTORY_NONE};
    if (read->on_miss == SLRU_READ_SECTORS || read->on_miss == SLRU_READ_IN_PASSING)
        return read->on_miss == SLRU_READ_IN_PASSING;

    const slru_verdict verdict = slru_replace_admit(client, bank, page, &to->history);

    to->summary = slru_summary_wants(client, page);
    to->slot = verdict == SLRU_DESERVES_SLOT || read->on_miss == SLRU_READ_AND_CACHE;
    return to->slot || to->summary || verdict == SLRU_DESERVES_KEEPING;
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

    return result < 0 || shows_final(read)
               ? result
               : slru_store_check_not_lost(&client->log->store, at->page, error);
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
        slru_slot *slot = to->slot ? slru_replace_free_slot(client, bank) : NULL;

        if (slot != NULL)
            slru_bank_install(parts, slot, page, words, to->history);
        else
            slru_summary_offer(client, page, words);
    }
    slru_bank_unlock(bank);
}

/* ---- Loading --------------------------------------------------------------------------------- */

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
    slru_slot_hold_locked(client, *slot);
    slru_bank_unlock(&bank);
    return 0;
}

/*
 * The page is read into the client's kept page with no lock, and copied into a slot under the bank
 * lock if it is still current. So no slot is ever being loaded, and nobody waits for another's
 * read.
 */
int slru_cache_lock_page(slru_client *client, const slru_bank *bank, uint64_t entry, uint64_t page,
                         slru_slot **slot)
{
    slru_deadline deadline = {.timeout_ms = client->log->config.timeout_ms};
    load_attempt attempt;

    if (slru_thread_is_in_hook())
        return slru_client_fail_in_hook(client);
    attempt.result = 0;
    for (uint32_t round = 0;; round++) {
        int result = slru_bank_lock(client, bank);

        if (result < 0)
            return result;
        SLRU_PAUSE("load.locked");
        result = slru_client_check_entry(client, entry, page);
        if (result == 0)
            result = find_or_install(client, bank, page, &attempt, slot);
        if (result == 0 && *slot != NULL)
            return 0;
        slru_bank_unlock(bank);
        if (result == 0 && slru_deadline_ends_retries(&deadline, round))
            result = slru_client_fail_busy(client, "a buffer");
        if (result == 0 && client->reader.kept.watched) {
            result = slru_make_room(client, bank, &deadline);
        } else if (result == 0) {
            attempt.result = slru_kept_read(client, page, &attempt.failure);
            SLRU_PAUSE("load.read");
        }
        if (result < 0)
            return result;
    }
}

/*
 * Under the bank lock. Leaves *slot NULL if no buffer is clean, or if the page has yet to be read;
 * in that case the client now watches it. A read that failed while the page was being written
 * proves nothing, and is repeated.
 */
static int find_or_install(slru_client *client, const slru_bank *bank, uint64_t page,
                           const load_attempt *attempt, slru_slot **slot)
{
    *slot = slru_bank_find(&client->parts, bank, page);
    if (*slot != NULL)
        return 0;
    if (attempt->result < 0 && slru_watch_is_intact(client, page)) {
        client->error = attempt->failure;
        return attempt->result;
    }
    if (!slru_kept_is_current(client, page)) {
        slru_watch_begin(client, page);
        return 0;
    }
    *slot = slru_replace_free_slot(client, bank);
    if (*slot != NULL)
        slru_bank_install(&client->parts, *slot, page, client->reader.kept.words,
                          SLRU_HISTORY_NONE);
    return 0;
}

/*
 * Left clean and without a history, the page would be the first victim in its bank, and the next
 * page that the same caller loads would evict it. So it is marked dirty and given a full history.
 * Other pages may have a full history too, so the bank is aged by one period first, which ranks
 * them lower.
 */
bool slru_cache_expect_change(slru_client *client, uint64_t entry, uint64_t page)
{
    const slru_bank bank = slru_bank_of(&client->parts, page);
    const slru_error earlier = client->error;
    slru_slot *slot;

    slru_replace_end_period(&bank);
    if (slru_cache_hold(client, entry, page, &slot) < 0) {
        client->error = earlier;
        return false;
    }
    atomic_store_explicit(&slot->history, SLRU_HISTORY_FULL, memory_order_relaxed);
    slru_slot_touch(slot);
    atomic_fetch_or(&slot->flags, SLRU_CHANGED);
    slru_slot_let_go(client);
    slru_wake_writer_for(&client->parts, page);
    return true;
}

/* ---- Watches and kept pages ------------------------------------------------------------------ */

int slru_kept_read(slru_client *client, uint64_t page, slru_error *error)
{
    slru_kept_page *kept = &client->reader.kept;

    kept->tag = 0;
    kept->unpacked = false;
    kept->erasures = client->reader.erasures_at_watch;

    int result =
        slru_store_read(&client->log->store, page, 0, kept->words, SLRU_PAGE_BYTES, false, error);

    if (result < 0)
        return result;
    SLRU_COUNT(client, pages_read, 1);
    result = slru_store_check_not_lost(&client->log->store, page, error);

    /*
     * A copy that is out of date already would answer for a hot page, and keep it from a slot. And
     * the page may have been erased between the caller's check of the range and its watch. The file
     * can then still have the old entries, which would pass for ones from after the erasure.
     */
    const bool is_live = page < atomic_load(&client->parts.region->ledger.end_page);

    kept->tag = is_live && slru_watch_is_intact(client, page) ? page + 1 : 0;
    kept->watched = result == 0;
    return result;
}
