/* The store's part of a checkpoint, and the control file. */
#include "store/durable.h"

#include "os/pause.h"
#include "store/control.h"
#include "store/failure.h"
#include "store/receipts.h"
#include "store/retire.h"
#include "store/segment.h"

/*
 * Retiring at the end of a checkpoint costs one more sync, for the receipts. Waiting until the
 * journal holds a few checkpoints' worth of images spreads that cost, and keeps the file small.
 */
enum {
    RETIRE_AT_FRAMES = 16,
    RETIRE_AT_CHECKPOINTS = 4
};

void slru_store_guard(slru_store *store, uint64_t end_page)
{
    if (store->ledger->journaled)
        slru_raise(&store->ledger->guarded_end, end_page);
}

int slru_store_begin_saves(slru_store *store, uint32_t count, slru_error *error)
{
    const bool fits = atomic_load(&store->ledger->journal.used) + count <= SLRU_JOURNAL_FRAMES;

    return fits ? 0 : slru_store_lock_and_retire(store, error);
}

static bool adds_pages(const slru_ledger *ledger, const slru_checkpoint_plan *plan)
{
    return plan->end_page > atomic_load(&ledger->durable_end);
}

/*
 * A checkpoint that adds pages replaces the control file, which then carries its number. One that
 * only changes old pages has all of them in the journal by now, so its number goes there too, under
 * the same sync.
 */
int slru_store_end_saves(slru_store *store, const slru_checkpoint_plan *plan, bool is_last_round,
                         slru_error *error)
{
    slru_ledger *ledger = store->ledger;
    int result = slru_store_lock_journal(store, error);

    if (result < 0)
        return result;

    const bool numbers = is_last_round && ledger->journal_unnoted && !adds_pages(ledger, plan);

    if (numbers)
        result =
            slru_journal_note_checkpoint(&ledger->journal, &store->directory, &ledger->identity,
                                         atomic_load(&ledger->checkpoint) + 1, error);
    if (result == 0 &&
        (numbers || ledger->first_unsynced_frame < atomic_load(&ledger->journal.used)))
        result = slru_store_sync_journal(store, SLRU_ON_RECORD, error);
    if (result == 0 && is_last_round)
        ledger->journal_unnoted = false;
    return slru_store_unlock_journal(store, result);
}

static int sync_segment_if_owed(slru_store *store, uint64_t segment, uint64_t end_page,
                                slru_error *error)
{
    const slru_ledger *ledger = store->ledger;
    slru_error failure;
    slru_file file;

    if ((atomic_load(&ledger->owed[slru_segment_word(segment)]) & slru_segment_bit(segment)) == 0)
        return 0;
    SLRU_PAUSE("checkpoint.owed");

    const int result = slru_store_open_segment(store, &file, segment, SLRU_IO_WRITE, &failure);

    if (result == 0)
        return slru_store_sync_file(store, &file, SLRU_ON_RECORD, error);
    if (result == SLRU_ECORRUPT && !slru_store_segment_is_due(store, segment, end_page))
        return 0; /* all its pages are newer than this checkpoint, and still only cached */
    if (result == SLRU_ECORRUPT && segment < ledger->first_whole_segment)
        return 0; /* a gap, which the engine allowed */
    return slru_pass_on(result, &failure, error);
}

/*
 * Stores the segments in [first, end) that have an image in the journal, and returns their number.
 */
static int list_journaled_segments(const slru_store *store, uint64_t first, uint64_t end,
                                   uint64_t *segments, slru_error *error)
{
    const slru_journal *journal = &store->ledger->journal;
    int count = 0;

    if (slru_store_lock_journal(store, error) < 0)
        return SLRU_EBUSY;
    for (uint32_t frame = 0; frame < atomic_load(&journal->used); frame++) {
        const uint64_t segment = atomic_load(&journal->pages[frame]) / SLRU_SEGMENT_PAGES;

        if (segment >= first && segment < end)
            segments[count++] = segment;
    }
    (void)slru_store_unlock_journal(store, 0);
    slru_sort(segments, (size_t)count);
    return count;
}

/*
 * A bit enters `owed` before it leaves `written`, and leaves `owed` only when every segment with
 * that bit has been synced. So if we die part-way, the next checkpoint misses nothing.
 *
 * An old segment of a journaled log can have been written only through the journal, so those are
 * found there, and the time that this takes does not depend on how many others there are.
 */
static int sync_written_segments(slru_store *store, uint64_t end_page, slru_error *error)
{
    slru_ledger *ledger = store->ledger;
    uint64_t older[SLRU_JOURNAL_FRAMES];

    for (uint32_t i = 0; i < SLRU_SEGMENT_SET_WORDS; i++) {
        const uint64_t written = atomic_load(&ledger->written[i]);

        atomic_fetch_or(&ledger->owed[i], written);
        atomic_fetch_and(&ledger->written[i], ~written);
    }

    const uint64_t oldest = slru_store_horizon_page(store) / SLRU_SEGMENT_PAGES;
    const uint64_t first = slru_max(oldest, slru_ledger_first_suspect_segment(ledger));
    const uint64_t end = slru_divide_up(atomic_load(&ledger->end_page), SLRU_SEGMENT_PAGES);
    const int count = list_journaled_segments(store, oldest, first, older, error);
    int result = count < 0 ? count : 0;

    for (int i = 0; result == 0 && i < count; i++) {
        if (i == 0 || older[i] != older[i - 1])
            result = sync_segment_if_owed(store, older[i], end_page, error);
    }
    for (uint64_t segment = first; result == 0 && segment < end; segment++)
        result = sync_segment_if_owed(store, segment, end_page, error);
    return result;
}

/*
 * Under the journal lock, because a process that is retiring the journal marks the segments that it
 * syncs as owed, and they must stay so if that sync fails.
 */
static int settle_journal(slru_store *store, const slru_checkpoint_plan *plan, slru_error *error)
{
    slru_ledger *ledger = store->ledger;
    int result = slru_store_lock_journal(store, error);

    if (result < 0)
        return result;
    result = slru_store_check_syncs(store, error);
    for (uint32_t i = 0; result == 0 && i < SLRU_SEGMENT_SET_WORDS; i++)
        atomic_store(&ledger->owed[i], 0);

    const bool is_long =
        atomic_load(&ledger->journal.used) >=
        slru_max(RETIRE_AT_FRAMES, (uint64_t)RETIRE_AT_CHECKPOINTS * plan->saved_pages);

    if (result == 0 && ledger->journaled && (is_long || ledger->journal_doubted))
        result = slru_store_retire(store, error);
    return slru_store_unlock_journal(store, result);
}

/* The control file as it would be now. */
static slru_control control_of(const slru_store *store)
{
    const slru_ledger *ledger = store->ledger;

    return (slru_control){.identity = ledger->identity,
                          .version = SLRU_FORMAT_VERSION,
                          .horizon = atomic_load(&ledger->horizon),
                          .durable_end = atomic_load(&ledger->durable_end),
                          .temporary = ledger->temporary,
                          .checkpoint = atomic_load(&ledger->checkpoint),
                          .first_generation = ledger->first_generation,
                          .next_generation = atomic_load(&ledger->generation),
                          .widest_gap = ledger->widest_gap,
                          .txn_mode = ledger->txn_mode,
                          .lease = atomic_load(&ledger->lease),
                          .oldest_running = atomic_load(&ledger->oldest_running)};
}

static int save_control(const slru_store *store, slru_control control, slru_error *error)
{
    if (store->geometry.format != SLRU_FORMAT_NATIVE)
        return 0;

    /* Truncation may pass pages that no checkpoint has reached. */
    control.durable_end =
        slru_max(control.durable_end, control.horizon / store->geometry.page_entries);

    const int result = slru_store_begin_syncs(store, error);

    return result < 0
               ? result
               : slru_store_end_syncs(store, slru_control_save(&store->directory, &control, error));
}

/*
 * The new pages' receipts and the new files' names must be durable before we vouch for them (I12).
 */
static int vouch_for_new_pages(slru_store *store, const slru_checkpoint_plan *plan,
                               slru_error *error)
{
    slru_ledger *ledger = store->ledger;
    slru_control control = control_of(store);
    const uint64_t first = slru_max(control.durable_end, slru_store_horizon_page(store));
    int result = 0;

    for (uint64_t page = first - first % SLRU_RECEIPTS_PER_FILE;
         result == 0 && ledger->journaled && page < plan->end_page; page += SLRU_RECEIPTS_PER_FILE)
        result = slru_store_sync_receipts(store, page, SLRU_ON_RECORD, error);
    if (result == 0)
        result = slru_store_sync_directory(store, error);
    SLRU_PAUSE("checkpoint.synced");
    control.durable_end = plan->end_page;
    control.checkpoint += ledger->journaled && !plan->is_opening;
    if (result == 0)
        result = save_control(store, control, error);
    if (result < 0)
        return result;
    atomic_store(&ledger->durable_end, control.durable_end);
    atomic_store(&ledger->checkpoint, control.checkpoint);

    /*
     * The journal's note only serves to expose an old control file that is put back, so it can wait
     * for the journal's next sync, or even be lost.
     */
    if (ledger->journaled)
        (void)slru_journal_note_durable_end(&store->directory, &ledger->identity,
                                            control.durable_end, NULL);
    return 0;
}

int slru_store_make_durable(slru_store *store, const slru_checkpoint_plan *plan, slru_error *error)
{
    slru_ledger *ledger = store->ledger;
    int result = sync_written_segments(store, plan->end_page, error);

    if (result == 0)
        result = settle_journal(store, plan, error);
    if (result < 0)
        return result;
    if (adds_pages(ledger, plan))
        return vouch_for_new_pages(store, plan, error);

    /*
     * PostgreSQL's format has no control file. A crashed process may have created a segment and not
     * synced its name, and nothing would show that, so every checkpoint syncs the directory.
     */
    if (!ledger->journaled)
        return slru_store_sync_directory(store, error);
    slru_raise(&ledger->checkpoint, ledger->journal.checkpoint);
    return 0;
}

/*
 * Opening a clean log does not replay the journal, so that is retired before the log is marked
 * clean. Raising first_generation makes a later recovery ignore the images that remain in it, and
 * any page past the end.
 */
int slru_store_set_clean(slru_store *store, bool clean, slru_error *error)
{
    slru_ledger *ledger = store->ledger;
    slru_control control = control_of(store);

    if (clean && ledger->journaled) {
        const int result = slru_store_lock_and_retire(store, error);

        if (result < 0)
            return result;
        (void)slru_journal_shrink(&ledger->journal, &store->directory, SLRU_JOURNAL_FRAMES_MIN,
                                  NULL);
    }
    if (clean) {
        control.first_generation = atomic_load(&ledger->generation);
        control.lease = 0; /* every xid that was given out is before the end */
    }
    control.clean = clean;
    return save_control(store, control, error);
}

int slru_store_raise_horizon(slru_store *store, uint64_t horizon, slru_error *error)
{
    slru_control control = control_of(store);

    control.horizon = horizon;

    const int result = save_control(store, control, error);

    SLRU_PAUSE("truncate.durable");
    if (result == 0)
        atomic_store(&store->ledger->horizon, horizon);
    return result;
}

int slru_store_raise_lease(slru_store *store, uint64_t lease, slru_error *error)
{
    slru_control control = control_of(store);

    control.lease = lease;

    const int result = save_control(store, control, error);

    if (result == 0)
        atomic_store(&store->ledger->lease, lease);
    return result;
}
