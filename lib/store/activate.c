/* The first process in: readying the files for writing. */
#include "store/activate.h"

#include "os/clock.h"
#include "os/error.h"
#include "os/pause.h"
#include "store/control.h"
#include "store/durable.h"
#include "store/equip.h"
#include "store/failure.h"
#include "store/removal.h"
#include "store/retire.h"
#include "store/write.h"

/*
 * Generations must keep growing, also past those of writes that we know nothing of: the last ones
 * before a crash, or all since a backup that has been restored. So counting starts well above the
 * highest that is known, and no lower than the time in nanoseconds, which no log's writes outpace.
 *
 * The control file notes the start before any page is written. Otherwise, after an opening that was
 * cut short, the next could start at the same number, and its pages would look older than the
 * receipts that the first one left.
 */
static void start_generations(slru_ledger *ledger)
{
    const uint64_t known = atomic_load(&ledger->generation);

    atomic_store(&ledger->generation,
                 slru_max(known + (UINT64_C(1) << 32),
                          slru_min(slru_unix_ns(), SLRU_GENERATION_MAX / 4 * 3)));
}

static int init_ledger_locks(slru_ledger *ledger, slru_error *error)
{
    int failure = slru_lock_init(&ledger->sync_lock);

    if (failure == 0)
        failure = slru_lock_init(&ledger->journal_lock);
    if (failure == 0)
        failure = slru_lock_init(&ledger->range_lock);
    return failure == 0
               ? 0
               : slru_fail_errno(error, SLRU_EREGION, failure, "cannot make a robust shared mutex");
}

/*
 * The journal and the receipts are in place before a control file of format 2 names the log, so an
 * upgrade that is cut short leaves a log of format 1.
 */
static int provide_side_files(slru_store *store, const slru_origin *origin, slru_error *error)
{
    slru_ledger *ledger = store->ledger;

    if (ledger->format != SLRU_FORMAT_NATIVE)
        return 0;
    (void)slru_control_keep_spare(&store->directory);
    if (ledger->temporary)
        return 0;

    /*
     * A log of format 1 has no journal, and neither has a copy that was made of only the control
     * file and the segments. Unless it is a cleanly closed log of format 1, its segments may never
     * have been synced, so that is done too.
     */
    if (!ledger->journaled || !origin->has_journal)
        return slru_store_equip(store, ledger->journaled || !origin->was_clean, error);
    (void)slru_journal_reserve(&ledger->journal, &store->directory, SLRU_JOURNAL_FRAMES_MIN, NULL);
    return 0;
}

/*
 * Writes every page past the durable end, with zeroes for what the files lack. Valid ones are
 * written too, since after a failed sync they may exist in the kernel's cache only.
 *
 * If a crashed log has no room for one, the log ends there, so that it can still be opened and
 * truncated. No checkpoint has vouched for these pages, and redo adds them again.
 */
static int write_tail(slru_store *store, bool is_new, slru_error *error)
{
    slru_ledger *ledger = store->ledger;
    uint8_t data[SLRU_PAGE_BYTES] = {0};
    slru_error failure;
    int result = 0;

    for (uint64_t page = atomic_load(&ledger->durable_end);
         result == 0 && page < atomic_load(&ledger->end_page); page++) {
        if (!is_new)
            result = slru_store_read(store, page, 0, data, sizeof data, false, &failure);
        if (result == 0)
            result = slru_store_write(store, page, data, &failure);
        if (!is_new && slru_is_disk_full(result, &failure)) {
            atomic_store(&ledger->end_page, page);
            result = 0;
        }
    }
    ledger->unsure_page = UINT64_MAX;
    return slru_pass_on(result, &failure, error);
}

int slru_store_activate(slru_store *store, const slru_origin *origin, slru_error *error)
{
    slru_ledger *ledger = store->ledger;
    const bool has_crashed = ledger->unsure_page != UINT64_MAX;
    int result = init_ledger_locks(ledger, error);

    /* Whoever made the directory, it may not be on the disk yet. */
    if (result == 0 && origin->is_new)
        result = slru_directory_sync_name(&store->directory, error);
    if (result == 0)
        result = provide_side_files(store, origin, error);
    start_generations(ledger);

    const uint64_t first_generation = atomic_load(&ledger->generation);

    if (!has_crashed)
        ledger->first_generation = first_generation;
    if (result == 0)
        result = slru_store_set_clean(store, false, error);
    SLRU_PAUSE("open.marked");
    if (result == 0 && ledger->temporary)
        result = slru_store_remove_segments(store, 0, UINT64_MAX, error);
    if (result == 0 && has_crashed)
        result = slru_store_lock_and_retire(store, error);
    slru_store_guard(store, atomic_load(&ledger->durable_end));
    if (result == 0)
        result = write_tail(store, origin->is_new, error);

    /*
     * Every page that the crash left has now been written to its segment. Raising first_generation
     * makes a later recovery ignore any older image that is still in the journal or past the end.
     */
    const slru_checkpoint_plan plan = {.end_page = atomic_load(&ledger->end_page),
                                       .is_opening = true};

    ledger->first_generation = first_generation;
    slru_store_guard(store, plan.end_page);
    if (result == 0 && plan.end_page > atomic_load(&ledger->durable_end))
        return slru_store_make_durable(store, &plan, error);
    return result == 0 && has_crashed ? slru_store_set_clean(store, false, error) : result;
}
