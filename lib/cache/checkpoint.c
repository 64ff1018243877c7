/* Checkpoints, and the maintenance lock that they share with truncation and the end of recovery. */
#include "cache/checkpoint.h"

#include "cache/record.h"
#include "cache/writeback.h"
#include "store/store.h"

/* The dirty slots with the lowest pages of some range, in the order of their pages. */
typedef struct save_round {
    uint32_t count;
    uint64_t pages[SLRU_SAVES_PER_ROUND];
    slru_slot *slots[SLRU_SAVES_PER_ROUND];
} save_round;

static int write_unprotected_slots(slru_client *client, uint64_t end_page);
static int write_protected_slots(slru_client *client, uint64_t end_page);
static void choose_round(const slru_client *client, uint64_t first_page, uint64_t end_page,
                         save_round *round);
static int write_round(slru_client *client, const save_round *round, uint64_t end_page);
static int write_slots(slru_client *client, const save_round *round);

int slru_checkpoint(slru_client *client)
{
    const int result = slru_client_enter_any(client, SLRU_TO_CHANGE);

    return result < 0 ? result : slru_cache_checkpoint(client);
}

int slru_cache_checkpoint(slru_client *client)
{
    slru_store *store = &client->log->store;
    const slru_log_kind *kind = client->parts.kind;
    int result = kind->before_checkpoint != NULL ? kind->before_checkpoint(client) : 0;

    SLRU_PAUSE("checkpoint.cleared");
    if (result == 0)
        result = slru_cache_lock_maintenance(client);
    if (result < 0)
        return result;

    /*
     * A new page is dirty from the start. So once we have written the dirty slots, every page
     * before this end is in its file. Pages that are added from now on are left to the next
     * checkpoint.
     */
    const uint64_t end_page = atomic_load(&store->ledger->end_page);

    SLRU_PAUSE("checkpoint.locked");
    slru_mark_held_slots(&client->parts);
    result = write_unprotected_slots(client, end_page);
    if (result == 0)
        result = write_protected_slots(client, end_page);
    SLRU_PAUSE("checkpoint.written");
    if (result == 0)
        result = slru_store_checkpoint(store, end_page, &client->error);
    if (result == 0 && kind->after_checkpoint != NULL)
        result = kind->after_checkpoint(client);
    if (result == 0)
        SLRU_COUNT(client, checkpoints, 1);
    return slru_cache_unlock_maintenance(client, result);
}

/* A page that was added since the last checkpoint needs no journal. */
static int write_unprotected_slots(slru_client *client, uint64_t end_page)
{
    save_round round = {.count = SLRU_SAVES_PER_ROUND};
    int result = 0;

    for (uint64_t first_page = atomic_load(&client->log->store.ledger->protected_end);
         result == 0 && round.count == SLRU_SAVES_PER_ROUND;
         first_page = round.pages[SLRU_SAVES_PER_ROUND - 1] + 1) {
        choose_round(client, first_page, end_page, &round);
        result = write_slots(client, &round);
    }
    return result;
}

/*
 * Other processes go on writing pages while we sync, and a power cut just after we return could
 * tear a page that we have just checkpointed. So all those pages are first protected, which sends
 * every later write of them through the journal (I15). A write that began before that has its slot
 * marked as being written, so we wait for it and write the page again.
 *
 * Pages are saved in rounds, so that one sync of the journal serves many of them.
 */
static int write_protected_slots(slru_client *client, uint64_t end_page)
{
    save_round round = {.count = SLRU_SAVES_PER_ROUND};
    int result = 0;

    if (!slru_store_protect(&client->log->store, end_page))
        return 0;
    for (uint64_t first_page = 0; result == 0 && round.count == SLRU_SAVES_PER_ROUND;
         first_page = round.pages[SLRU_SAVES_PER_ROUND - 1] + 1) {
        choose_round(client, first_page, end_page, &round);
        result = write_round(client, &round, end_page);
    }
    return result;
}

/* Taking pages in order keeps a round within few segments, each of which it may have to sync. */
static void choose_round(const slru_client *client, uint64_t first_page, uint64_t end_page,
                         save_round *round)
{
    const slru_parts *parts = &client->parts;

    round->count = 0;
    for (slru_slot *slot = parts->slots; slot < parts->slots + parts->layout.buffers; slot++) {
        const uint64_t page = slru_slot_is_dirty(slot) ? atomic_load(&slot->page) : SLRU_NO_PAGE;
        const bool is_full = round->count == SLRU_SAVES_PER_ROUND;

        if (page < first_page || page >= end_page ||
            (is_full && page > round->pages[round->count - 1]))
            continue;

        uint32_t at = is_full ? round->count - 1 : round->count++;

        for (; at > 0 && round->pages[at - 1] > page; at--) {
            round->pages[at] = round->pages[at - 1];
            round->slots[at] = round->slots[at - 1];
        }
        round->pages[at] = page;
        round->slots[at] = slot;
    }
}

/*
 * Saves the round's pages in the journal, syncs that once, and then writes them to their segments.
 * A slot may have been given to another page meanwhile. That loses nothing, since only a page that
 * has been written can be evicted.
 */
static int write_round(slru_client *client, const save_round *round, uint64_t end_page)
{
    slru_store *store = &client->log->store;
    int result = slru_store_begin_saves(store, round->count, &client->error);

    for (uint32_t i = 0; result == 0 && i < round->count; i++)
        result = slru_save_slot(client, round->slots[i], round->pages[i]);
    if (result == 0)
        result = slru_store_end_saves(store, end_page, round->count < SLRU_SAVES_PER_ROUND,
                                      &client->error);
    return result < 0 ? result : write_slots(client, round);
}

static int write_slots(slru_client *client, const save_round *round)
{
    int result = 0;

    for (uint32_t i = 0; result == 0 && i < round->count; i++) {
        const slru_bank bank = slru_bank_of(&client->parts, round->pages[i]);

        result = slru_write_slot(client, &bank, round->slots[i], SLRU_FOR_CHECKPOINT);
    }
    return result;
}

/* ---- The maintenance lock -------------------------------------------------------------------- */

/*
 * A holder that died leaves nothing to repair, since each step under this lock can be repeated. But
 * if it died inside a sync, that may have hidden a loss, and the store has to rule it out (I10).
 */
int slru_cache_lock_maintenance(slru_client *client)
{
    slru_lock *lock = &client->parts.region->maintenance;

    if (slru_lock_take(lock, client->log->config.timeout_ms) == SLRU_REFUSED)
        return slru_client_fail_busy(client, "a checkpoint or truncation");

    const int result = slru_store_check_syncs(&client->log->store, &client->error);

    if (result < 0)
        slru_lock_release(lock);
    return result;
}

int slru_cache_unlock_maintenance(const slru_client *client, int result)
{
    slru_lock_release(&client->parts.region->maintenance);
    return result;
}
