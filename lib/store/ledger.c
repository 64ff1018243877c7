/* Making pages durable and giving them up: syncs, the control file, truncation and erasure. */
#include "store/store.h"

#include "os/error.h"
#include "os/pause.h"
#include "store/control.h"
#include "store/listing.h"

static uint64_t word_of(uint64_t segment)
{
    return segment % SLRU_SEGMENT_SET_BITS / 64;
}

static uint64_t bit_of(uint64_t segment)
{
    return UINT64_C(1) << segment % 64;
}

void slru_ledger_note_written(slru_ledger *ledger, uint64_t segment)
{
    atomic_fetch_or(&ledger->written[word_of(segment)], bit_of(segment));
}

void slru_ledger_note_all_written(slru_ledger *ledger)
{
    for (uint32_t i = 0; i < SLRU_SEGMENT_SET_WORDS; i++)
        atomic_store(&ledger->written[i], UINT64_MAX);
}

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
           (atomic_load(&ledger->owed[word_of(segment)]) & bit_of(segment)) != 0;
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
            atomic_fetch_and(&ledger->owed[i], ~bit_of(bit));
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

int slru_store_remove_segments(slru_store *store, uint64_t first, uint64_t end, slru_error *error)
{
    slru_listing listing;
    int result = slru_listing_take(&listing, &store->directory, &store->geometry, error);

    if (result < 0)
        return result;
    slru_listing_rebase(&listing, &store->geometry, atomic_load(&store->ledger->kept_segment));
    for (size_t i = 0; result == 0 && i < listing.count; i++) {
        char name[SLRU_NAME_BYTES];

        if (listing.segments[i] < first || listing.segments[i] >= end)
            continue;
        slru_geometry_name(&store->geometry, listing.segments[i], name);
        SLRU_PAUSE("truncate.removing");
        result = slru_directory_remove(&store->directory, name, error);
    }
    slru_listing_free(&listing);
    (void)slru_open_files_shed(&store->open_files);
    return result < 0 ? result : slru_directory_sync(&store->directory, error);
}

int slru_store_remove_dead(slru_store *store, slru_error *error)
{
    const uint64_t oldest = slru_store_horizon_page(store) / SLRU_SEGMENT_PAGES;

    if (atomic_load(&store->ledger->kept_segment) >= oldest)
        return 0;

    const int result = slru_store_remove_segments(store, 0, oldest, error);

    /* Only now may extension reuse their names. */
    if (result == 0)
        atomic_store(&store->ledger->kept_segment, oldest);
    return result;
}

/* Shortens the segment of `end_page` to the pages before it. */
static int cut_segment(slru_store *store, uint64_t end_page, slru_error *error)
{
    const uint64_t segment = end_page / SLRU_SEGMENT_PAGES;
    const uint64_t bytes = slru_geometry_offset(&store->geometry, end_page);
    char name[SLRU_NAME_BYTES];
    slru_file file;

    slru_geometry_name(&store->geometry, segment, name);

    int result = slru_file_open(&file, &store->directory, name, SLRU_IO_WRITE, error);

    if (result < 0)
        return result == SLRU_ENOTFOUND ? 0 : result;

    const int64_t length = slru_file_length(&file, error);

    slru_ledger_note_written(store->ledger, segment);
    if (length < 0)
        result = (int)length;
    else if ((uint64_t)length > bytes)
        result = slru_file_resize(&file, bytes, error);
    return slru_file_finish(&file, result, error);
}

int slru_store_erase_past_end(slru_store *store, slru_error *error)
{
    slru_ledger *ledger = store->ledger;
    const uint64_t end_page = atomic_load(&ledger->end_page);

    /* The control file stops vouching for pages before they go. */
    atomic_store(&ledger->durable_end, slru_min(atomic_load(&ledger->durable_end), end_page));

    int result = slru_store_set_clean(store, false, error);

    if (result == 0 && end_page % SLRU_SEGMENT_PAGES != 0)
        result = cut_segment(store, end_page, error);
    if (result == 0)
        result = slru_store_remove_segments(store, slru_divide_up(end_page, SLRU_SEGMENT_PAGES),
                                            UINT64_MAX, error);
    atomic_fetch_add(&ledger->erasures, 1);
    return result;
}
