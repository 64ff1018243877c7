/* Making pages durable: syncs, and the control file. */
#include "store/durable.h"

#include "os/error.h"
#include "os/pause.h"
#include "store/control.h"

int slru_store_check_syncs(const slru_store *store, slru_error *error)
{
    slru_sync_record *record = &store->ledger->sync;
    uint32_t running = SLRU_SYNC_RUNNING;

    /* The caller holds the maintenance lock, so the sync that is running has no process. */
    (void)atomic_compare_exchange_strong(&record->state, &running, SLRU_SYNC_ABANDONED);

    const uint32_t state = atomic_load(&record->state);

    if (state == SLRU_SYNC_IDLE)
        return 0;
    slru_error_set(error, SLRU_EIO, record->failed_errno, "%s %s/%s",
                   state == SLRU_SYNC_FAILED ? "an earlier attempt failed to sync"
                                             : "a process died while syncing",
                   store->directory.label, record->name);
    slru_error_append(error,
                      "; close the log everywhere, open it with SLRU_RECOVER and replay WAL");
    slru_error_locate(error, record->name, 0);
    return SLRU_EIO;
}

/* Not after an abandoned sync: that almost surely lost nothing, and a kill must stop nobody. */
bool slru_store_may_have_lost(const slru_store *store, uint64_t page)
{
    const slru_ledger *ledger = store->ledger;
    const uint64_t segment = page / SLRU_SEGMENT_PAGES;

    return atomic_load(&ledger->sync.state) == SLRU_SYNC_FAILED &&
           (atomic_load(&ledger->owed[slru_segment_word(segment)]) & slru_segment_bit(segment)) !=
               0;
}

/* Syncs the live segments that share bit number `bit` of the set. */
static int sync_segments(slru_store *store, uint64_t bit, uint64_t end_page, slru_error *error)
{
    const uint64_t oldest = slru_store_horizon_page(store) / SLRU_SEGMENT_PAGES;
    const uint64_t end = slru_divide_up(atomic_load(&store->ledger->end_page), SLRU_SEGMENT_PAGES);
    int result = 0;

    for (uint64_t segment = oldest + (bit - oldest) % SLRU_SEGMENT_SET_BITS;
         result == 0 && segment < end; segment += SLRU_SEGMENT_SET_BITS) {
        slru_error failure;
        slru_file file;

        result = slru_store_open_segment(store, &file, segment, SLRU_IO_WRITE, &failure);
        if (result == 0)
            result = slru_file_finish(&file, slru_file_sync(&file, &failure), &failure);
        else if (result == SLRU_ECORRUPT && !slru_store_segment_is_due(store, segment, end_page))
            result = 0; /* all its pages are newer than this checkpoint, and still only cached */
        else if (result == SLRU_ECORRUPT && segment < store->ledger->first_whole_segment)
            result = 0; /* a gap, which the engine allowed */
        if (result < 0 && error != NULL)
            *error = failure;
    }
    return result;
}

/* A bit enters `owed` before it leaves `written`, and leaves only when synced, so death loses none.
 */
static int sync_written(slru_store *store, uint64_t end_page, slru_error *error)
{
    slru_ledger *ledger = store->ledger;

    for (uint64_t i = 0; i < SLRU_SEGMENT_SET_WORDS; i++) {
        const uint64_t written = atomic_load(&ledger->written[i]);
        uint64_t owed = atomic_fetch_or(&ledger->owed[i], written) | written;

        atomic_fetch_and(&ledger->written[i], ~written);
        for (; owed != 0; owed &= owed - 1) {
            const uint64_t bit = i * 64 + (uint64_t)__builtin_ctzll(owed);

            SLRU_PAUSE("checkpoint.owed");

            const int result = sync_segments(store, bit, end_page, error);

            if (result < 0)
                return result;
            atomic_fetch_and(&ledger->owed[i], ~slru_segment_bit(bit));
        }
    }
    return 0;
}

static int save_control(slru_store *store, uint64_t horizon, uint64_t durable_end, bool clean,
                        slru_error *error)
{
    const uint64_t horizon_page = horizon / store->geometry.page_entries;
    const slru_control control = {.identity = store->ledger->identity,
                                  .horizon = horizon,
                                  .durable_end = slru_max(durable_end, horizon_page),
                                  .clean = clean,
                                  .temporary = store->ledger->temporary};

    if (store->geometry.format != SLRU_FORMAT_NATIVE)
        return 0;
    return slru_control_save(&store->directory, &control, error);
}

int slru_store_set_clean(slru_store *store, bool clean, slru_error *error)
{
    return save_control(store, atomic_load(&store->ledger->horizon),
                        atomic_load(&store->ledger->durable_end), clean, error);
}

int slru_store_make_durable(slru_store *store, uint64_t end_page, slru_error *error)
{
    slru_ledger *ledger = store->ledger;
    int result = sync_written(store, end_page, error);

    /* Always, since whoever made a file may have died; and before the control file relies on it. */
    if (result == 0)
        result = slru_directory_sync(&store->directory, error);
    SLRU_PAUSE("checkpoint.synced");
    if (result < 0 || end_page <= atomic_load(&ledger->durable_end))
        return result;
    result = save_control(store, atomic_load(&ledger->horizon), end_page, false, error);
    if (result == 0)
        atomic_store(&ledger->durable_end, end_page);
    return result;
}

int slru_store_raise_horizon(slru_store *store, uint64_t horizon, slru_error *error)
{
    const int result =
        save_control(store, horizon, atomic_load(&store->ledger->durable_end), false, error);

    SLRU_PAUSE("truncate.durable");
    if (result == 0)
        atomic_store(&store->ledger->horizon, horizon);
    return result;
}
