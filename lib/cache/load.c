/*
 * Getting a page into a slot in order to change it.
 *
 * The page is read into the client's kept page with no lock, and copied into a slot under the bank
 * lock if it is still current (see watch.h). So no slot is ever being loaded, and nobody waits for
 * another's read.
 */
#include "cache/load.h"

#include "cache/replace.h"
#include "cache/watch.h"
#include "cache/writeback.h"

/* How the latest read of the page ended. */
typedef struct load_attempt {
    int result;
    slru_error failure;
} load_attempt;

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
    *slot = slru_bank_free_slot(client, bank);
    if (*slot != NULL)
        slru_bank_install(&client->parts, *slot, page, client->reader.kept.words,
                          SLRU_HISTORY_NONE);
    return 0;
}

int slru_cache_lock_page(slru_client *client, const slru_bank *bank, uint64_t entry, uint64_t page,
                         slru_slot **slot)
{
    slru_deadline deadline = {.timeout_ms = client->log->config.timeout_ms};
    load_attempt attempt;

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

    /* Evictions need the bank lock, so this hold needs no check for a seal. */
    atomic_store(&client->record->held, slru_slot_offset(&client->parts, *slot));
    slru_bank_unlock(&bank);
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
