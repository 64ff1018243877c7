/* Writing dirty pages to their files, WAL first, and asking the background writer to. */
#include "cache/writeback.h"

#include <inttypes.h>

#include "cache/record.h"
#include "cache/replace.h"
#include "os/doorbell.h"
#include "os/error.h"
#include "store/store.h"

enum {
    SLOTS_SAVED_AHEAD = 32
};

void slru_wake_writer(const slru_parts *parts)
{
    slru_writer_state *writer = &parts->region->writer;

    if (atomic_exchange(&writer->listening, false))
        slru_doorbell_ring(atomic_load(&writer->doorbell));
}

/*
 * The writer is needed once half of the bank's unpinned slots are dirty. We count them here,
 * because a running count of dirty slots would be one more cache line for all committers to fight
 * over.
 */
void slru_wake_writer_for(const slru_parts *parts, uint64_t page)
{
    if (!atomic_load(&parts->region->writer.listening))
        return;

    const slru_bank bank = slru_bank_of(parts, page);
    uint32_t dirty = 0;
    uint32_t clean = 0;

    for (const slru_slot *slot = bank.first; slot < bank.end; slot++) {
        const uint64_t cached = atomic_load(&slot->page);

        if (cached != SLRU_NO_PAGE && slru_page_is_pinned(parts, cached))
            continue;
        if (slru_slot_is_dirty(slot))
            dirty++;
        else
            clean++;
    }
    if (dirty >= clean)
        slru_wake_writer(parts);
}

void slru_slot_finish_change(const slru_client *client, slru_slot *slot)
{
    const uint64_t page = atomic_load(&slot->page);
    const bool was_marked = slru_slot_is_marked(slot);

    SLRU_ASSERT(atomic_load(&client->record->held) ==
                slru_slot_offset(&client->parts, slot)); /* (I4) */
    if (!was_marked) {
        atomic_fetch_or(&slot->flags, SLRU_CHANGED);
        SLRU_PAUSE("change.marked");
    }
    slru_slot_finish_marked_change(client, slot);
    if (!was_marked)
        slru_wake_writer_for(&client->parts, page);
}

void slru_wal_flushed(slru_log *log, uint64_t lsn)
{
    if (log != NULL && !slru_log_is_read_only(log) && !slru_log_is_stale(log))
        slru_raise(&log->parts.region->flushed_lsn, lsn);
}

static int flush_wal(slru_client *client, uint64_t page, uint64_t lsn)
{
    _Atomic uint64_t *flushed_lsn = &client->parts.region->flushed_lsn;
    const char *label = client->log->store.directory.label;

    SLRU_ASSERT(slru_thread_may_wait());
    if (lsn <= atomic_load(flushed_lsn))
        return 0;
    if (!client->has_wal_hook)
        return slru_fail(&client->error, SLRU_EWAL,
                         "page %" PRIu64 " of %s needs the WAL flushed to LSN %" PRIu64
                         ", and this process has no wal_flush",
                         page, label, lsn);
    SLRU_COUNT(client, wal_flushes, 1);

    const int failure = slru_client_call_wal_hook(client, lsn);

    if (failure != 0)
        return slru_fail_errno(&client->error, SLRU_EWAL, abs(failure),
                               "wal_flush failed for LSN %" PRIu64 ", which page %" PRIu64
                               " of %s needs",
                               lsn, page, label);
    slru_raise(flushed_lsn, lsn);
    return 0;
}

/*
 * Under the bank lock. The first fence keeps the copy after any store to the slot's flags. The
 * second keeps it before the caller's reading of the LSNs, which therefore cover every change in
 * the copy (I7).
 */
static void copy_slot(const slru_slot *slot, uint64_t *words)
{
    atomic_thread_fence(memory_order_seq_cst);
    for (uint32_t i = 0; i < SLRU_PAGE_WORDS; i++)
        words[i] = atomic_load_explicit(&slot->words[i], memory_order_relaxed);
    atomic_thread_fence(memory_order_acquire);
}

/*
 * The caller has the slot's I/O lock, so a dirty slot stays dirty and keeps its page throughout.
 * Unless it `may_flush` the WAL, a page that is ahead of the WAL is passed over.
 */
static int save_locked(slru_client *client, slru_slot *slot, uint64_t page, bool may_flush)
{
    slru_store *store = &client->log->store;
    const slru_bank bank = slru_bank_of(&client->parts, page);
    uint64_t words[SLRU_PAGE_WORDS];

    if (slru_bank_lock(client, &bank) < 0)
        return SLRU_EBUSY;

    const bool wanted = atomic_load(&slot->page) == page && slru_slot_is_dirty(slot) &&
                        !slru_store_is_dead(store, page);

    if (wanted)
        copy_slot(slot, words);
    slru_bank_unlock(&bank);

    const uint64_t lsn = slru_slot_highest_lsn(slot);

    if (!wanted || (!may_flush && lsn > atomic_load(&client->parts.region->flushed_lsn)))
        return 0;

    const int result = flush_wal(client, page, lsn);

    return result < 0 ? result : slru_store_save(store, page, words, &client->error);
}

int slru_save_slot(slru_client *client, slru_slot *slot, uint64_t page)
{
    if (slru_lock_take(&slot->io, client->log->config.timeout_ms) == SLRU_REFUSED)
        return slru_client_fail_busy(client, "a page write");

    const int result = save_locked(client, slot, page, true);

    slru_lock_release(&slot->io);
    return result;
}

/*
 * The first write of an old page after a checkpoint has to sync the journal, which takes many times
 * as long as the write. Other dirty pages will soon need the same, so they are saved beforehand and
 * share that sync. If that fails, the write that follows meets the same failure and reports it.
 */
static void save_others_ahead(slru_client *client, const slru_slot *written)
{
    const slru_parts *parts = &client->parts;
    slru_store *store = &client->log->store;
    const slru_error earlier = client->error;
    const size_t start = (size_t)(written - parts->slots);
    int result = 0;

    for (size_t i = 1; result == 0 && i < slru_min(parts->layout.buffers, SLOTS_SAVED_AHEAD); i++) {
        slru_slot *slot = &parts->slots[(start + i) % parts->layout.buffers];
        const uint64_t page = atomic_load(&slot->page);

        if (page == SLRU_NO_PAGE || !slru_slot_is_dirty(slot) ||
            !slru_store_write_would_sync(store, page) || slru_lock_try(&slot->io) == SLRU_REFUSED)
            continue;
        result = save_locked(client, slot, page, false);
        slru_lock_release(&slot->io);
    }
    client->error = earlier;
}

/*
 * Under the bank lock: starts a write and copies the page. Returns its number, or SLRU_NO_PAGE if
 * there is nothing to write.
 *
 * Commits on the page go on while we copy it, so the copy may miss one. We clear SLRU_CHANGED
 * before copying, and a commit looks at that flag after its change. A commit that we miss therefore
 * finds the flag clear and sets it again, and the slot stays dirty.
 */
static uint64_t begin_write(const slru_client *client, slru_slot *slot, uint64_t *words)
{
    const uint64_t page = atomic_load(&slot->page);

    SLRU_ASSERT(slru_lock_is_mine(&slot->io));
    if (page == SLRU_NO_PAGE || slru_store_is_dead(&client->log->store, page)) {
        atomic_store(&slot->flags, 0);
        return SLRU_NO_PAGE;
    }
    if (!slru_slot_is_dirty(slot))
        return SLRU_NO_PAGE;
    atomic_store(&slot->flags, SLRU_WRITING);
    slru_watches_end(&client->parts, page);
    SLRU_PAUSE("write.begun");
    copy_slot(slot, words);
    return page;
}

/*
 * The caller has the slot's I/O lock. The bank lock is held only for the copy: from then on
 * SLRU_WRITING makes the slot count as dirty, so the page cannot be evicted before it is in its
 * file.
 */
static int write_locked(slru_client *client, const slru_bank *bank, slru_slot *slot,
                        slru_cause cause)
{
    slru_log *log = client->log;
    uint64_t words[SLRU_PAGE_WORDS];

    if (slru_bank_lock(client, bank) < 0)
        return SLRU_EBUSY;

    const uint64_t page = begin_write(client, slot, words);

    slru_bank_unlock(bank);
    if (page == SLRU_NO_PAGE)
        return 0;
    SLRU_PAUSE("write.copied");

    const uint64_t lsn = slru_slot_highest_lsn(slot);
    int result = flush_wal(client, page, lsn);

    SLRU_PAUSE("write.wal-flushed");
    SLRU_ASSERT(atomic_load(&slot->page) == page);                                     /* (I6) */
    SLRU_ASSERT(result < 0 || lsn <= atomic_load(&client->parts.region->flushed_lsn)); /* (I7) */
    if (result == 0)
        result = slru_store_write(&log->store, page, words, &client->error);
    SLRU_PAUSE("write.recorded");
    if (result < 0)
        atomic_fetch_or(&slot->flags, SLRU_CHANGED);
    else
        slru_count(&client->record->counters[cause], 1);
    atomic_fetch_and(&slot->flags, ~(uint32_t)SLRU_WRITING);
    SLRU_PAUSE("write.done");
    return result;
}

/*
 * A process that died while writing the slot needs no repair. It left SLRU_WRITING set, which
 * counts as dirty, so the page is simply written again.
 */
int slru_write_slot(slru_client *client, const slru_bank *bank, slru_slot *slot, slru_cause cause)
{
    if (cause != SLRU_FOR_CHECKPOINT) {
        if (slru_store_write_would_sync(&client->log->store, atomic_load(&slot->page)))
            save_others_ahead(client, slot);
        if (slru_lock_try(&slot->io) == SLRU_REFUSED)
            return SLRU_WRITE_IN_FLIGHT;
    } else if (slru_lock_take(&slot->io, client->log->config.timeout_ms) == SLRU_REFUSED) {
        return slru_client_fail_busy(client, "a page write");
    }

    const int result = write_locked(client, bank, slot, cause);

    slru_lock_release(&slot->io);
    return result;
}

static bool is_candidate(const slru_client *client, const slru_slot *slot, bool may_wait)
{
    const slru_parts *parts = &client->parts;
    const uint64_t page = atomic_load(&slot->page);

    return page != SLRU_NO_PAGE && !slru_page_is_pinned(parts, page) &&
           !slru_slot_is_held(parts, slot) && !slru_slot_must_stay(parts, slot) &&
           (may_wait || !slru_store_write_would_wait(&client->log->store, page));
}

/*
 * Tries to write the least valuable dirty slot, and then the others, since one page may be
 * unwritable (its segment is missing, say) while others are fine. Returns 0 once one is clean, and
 * otherwise a failure or SLRU_WRITE_IN_FLIGHT.
 */
static int clean_any(slru_client *client, const slru_bank *bank, bool may_wait)
{
    slru_slot *start = slru_replace_choose(client, bank, SLRU_AMONG_DIRTY);
    slru_slot *slot = start;
    int outcome = SLRU_WRITE_IN_FLIGHT;

    if (start == NULL)
        return 0;
    do {
        const int result = is_candidate(client, slot, may_wait)
                               ? slru_write_slot(client, bank, slot, SLRU_FOR_ROOM)
                               : SLRU_WRITE_IN_FLIGHT;

        if (result == 0 || result == SLRU_EBUSY)
            return result;
        if (result < 0)
            outcome = result;
        slot = slot + 1 < bank->end ? slot + 1 : bank->first;
    } while (slot != start);
    return outcome;
}

int slru_make_room(slru_client *client, const slru_bank *bank, slru_deadline *deadline)
{
    const slru_parts *parts = &client->parts;
    const slru_error earlier = client->error;

    slru_wake_writer(parts);

    /* Whoever has the journal may be slow or stopped, so pages that do not need it go first. */
    int result = clean_any(client, bank, false);

    if (result == SLRU_WRITE_IN_FLIGHT)
        result = clean_any(client, bank, true);

    /*
     * A dead client may hold or have reserved the only slot that could be evicted. Writing that
     * slot succeeds every time and frees nothing, so a caller that keeps coming back reaps as well.
     */
    if (result != 0 || slru_deadline_is_running(deadline))
        slru_reap_all(client);

    /* A process without a WAL hook can leave the pages that need one to the background writer. */
    const bool writer_can_help = result == SLRU_EWAL && !client->has_wal_hook &&
                                 atomic_load(&parts->records[SLRU_RECORD_WRITER].pid) != 0;

    if (result < 0 && !writer_can_help)
        return result;
    client->error = earlier;
    if (result != 0 && !slru_deadline_nap(deadline))
        return slru_client_fail_busy(client, "a buffer");
    return 0;
}
