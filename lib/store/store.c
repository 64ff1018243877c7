/* The store's entry points: choosing a storage, and the steps that are the same for every one. */
#include "store/storage.h"

#include <inttypes.h>

#define STORAGE_OF(name, ...) &slru_##name##_storage,

static const slru_storage *const formats[] = {SLRU_EACH_FORMAT(STORAGE_OF)};

static int fail_lost(const slru_store *store, const slru_config *config, slru_error *error);
static slru_control note_cut(const slru_store *store, uint64_t end_page);

/* ---- Opening and closing ------------------------------------------------------------------ */

int slru_store_open(slru_store *store, const slru_config *config, bool may_create,
                    slru_error *error)
{
    const bool writes = (config->flags & SLRU_READ_ONLY) == 0;
    const bool must_exist = config->checkpoint_number != 0;

    store->format = formats[config->format];
    store->storage =
        writes && (config->flags & SLRU_TEMPORARY) != 0 ? &slru_temporary_storage : store->format;
    store->geometry = slru_geometry_of(config->format, config->kind);
    store->timeout_ms = config->timeout_ms;
    if (must_exist && !store->storage->is_self_contained)
        return slru_fail(error, SLRU_EINVAL,
                         "checkpoint_number is set, and only a durable native log has one");

    const int result = slru_directory_open(
        &store->directory, config->directory, config->io,
        may_create && !must_exist ? SLRU_CREATE | (config->flags & SLRU_NO_SYNC) : 0, error);

    if (result < 0)
        return result == SLRU_ENOTFOUND && must_exist ? fail_lost(store, config, error) : result;
    store->open_files = calloc(config->cached_files, sizeof *store->open_files);
    if (store->open_files == NULL)
        return slru_fail(error, SLRU_ENOMEM, "no memory to open %s", store->directory.label);
    while (store->open_file_count < config->cached_files)
        store->open_files[store->open_file_count++].file.number = -1;
    return writes && store->format->check_writable != NULL
               ? store->format->check_writable(store, config->flags, error)
               : 0;
}

void slru_store_close(slru_store *store)
{
    slru_sync_drop_witness(store);
    (void)slru_store_shed_files(store);
    store->open_file_count = 0;
    free(store->open_files);
    store->open_files = NULL;
    slru_directory_close(&store->directory);
}

/*
 * A thread of the parent may have been in the middle of opening or closing the file that it had
 * borrowed. Its number may then be another file's by now, so it is forgotten rather than closed.
 */
void slru_store_after_fork(slru_store *store)
{
    slru_sync_drop_witness(store);
    for (uint32_t i = 0; i < store->open_file_count; i++) {
        if (atomic_exchange(&store->open_files[i].borrowed, false))
            store->open_files[i].file.number = -1;
    }
}

int slru_store_examine(slru_store *store, const slru_config *config, slru_origin *origin,
                       slru_error *error)
{
    const bool deferred = (config->flags & (SLRU_DEFER_RANGE | SLRU_READ_ONLY)) == SLRU_DEFER_RANGE;

    *origin = (slru_origin){.ledger = {.first_new_page = UINT64_MAX,
                                       .identity.kind = store->geometry.kind,
                                       .format = store->geometry.format,
                                       .awaits_range = deferred,
                                       .txn_mode = store->txn_mode,
                                       .opening_flags = config->flags}};
    store->ledger = &origin->ledger;
    if (deferred && (config->oldest_xid != 0 || config->next_xid != 0))
        return slru_fail(error, SLRU_EINVAL,
                         "flags has SLRU_DEFER_RANGE, which excludes oldest_xid and next_xid");
    if (deferred && store->storage->is_self_contained)
        return slru_fail(error, SLRU_EINVAL,
                         "flags has SLRU_DEFER_RANGE, but a durable native log knows its range");

    const int result = store->storage->examine(store, config, origin, error);

    if (config->checkpoint_number != 0 && (result == SLRU_ENOTFOUND || origin->is_new))
        return fail_lost(store, config, error);
    return result < 0 ? result : slru_store_check_current(store, store->ledger, config, error);
}

static int fail_lost(const slru_store *store, const slru_config *config, slru_error *error)
{
    return slru_fail(error, SLRU_ECORRUPT,
                     "there is no %s in %s, and checkpoint_number says that one reached checkpoint "
                     "%" PRIu64 "; mount or restore it",
                     store->geometry.kind_noun, store->directory.label, config->checkpoint_number);
}

int slru_store_check_current(const slru_store *store, const slru_ledger *ledger,
                             const slru_config *config, slru_error *error)
{
    const uint64_t found = atomic_load(&ledger->checkpoint);

    if (found >= config->checkpoint_number)
        return 0;
    return slru_fail(error, SLRU_ECORRUPT,
                     "%s is an old copy: it is at checkpoint %" PRIu64
                     ", and checkpoint_number is %" PRIu64
                     "; put the current one back, or redo from a checkpoint that this one has",
                     store->directory.label, found, config->checkpoint_number);
}

void slru_store_adopt(slru_store *store, slru_ledger *ledger, bool no_sync)
{
    store->ledger = ledger;
    store->directory.no_sync = no_sync || ledger->temporary;
}

int slru_store_start(slru_store *store, const slru_origin *origin, slru_error *error)
{
    slru_ledger *ledger = store->ledger;
    slru_lock *const locks[] = {&ledger->sync_lock, &ledger->range_lock, &ledger->blank_lock,
                                &ledger->journal.lock, NULL};
    int failure = 0;

    for (size_t i = 0; failure == 0 && locks[i] != NULL; i++)
        failure = slru_lock_init(locks[i]);
    for (size_t i = 0; failure == 0 && i < SLRU_OVERWRITES_MAX; i++)
        failure = slru_lock_init(&ledger->journal.overwrites[i].lock);
    if (failure != 0)
        return slru_fail_errno(error, SLRU_EREGION, failure, "cannot make a robust shared mutex");

    /* Whoever made the directory, it may not be on the disk yet. */
    const int result = origin->is_new ? slru_directory_sync_name(&store->directory, error) : 0;

    return result < 0 ? result : store->storage->start(store, origin, error);
}

/* Raising first_generation makes a later recovery ignore all that is left in the files. */
int slru_store_mark_clean(slru_store *store, slru_error *error)
{
    const int result = slru_journal_close(store, error);
    slru_control state = slru_storage_state(store);

    state.clean = true;
    state.first_generation = state.next_generation;
    state.lease = 0; /* every xid that was given out is before the end */
    return result < 0 ? result : slru_storage_record(store, state, error);
}

/* ---- Writes and checkpoints ----------------------------------------------------------------- */

int slru_store_write(slru_store *store, uint64_t page, const void *data, slru_error *error)
{
    return store->storage->write(store, page, data, error);
}

int slru_store_checkpoint(slru_store *store, uint64_t end_page, slru_error *error)
{
    return store->storage->checkpoint(store, end_page, error);
}

/* Which segments the crashed processes wrote is not known, so all count as written. */
void slru_store_note_crash(slru_store *store)
{
    for (uint32_t i = 0; i < SLRU_SEGMENT_SET_WORDS; i++)
        atomic_store(&store->ledger->written[i], UINT64_MAX);
}

/* ---- Changing the range ------------------------------------------------------------------- */

int slru_store_take_range(slru_store *store, slru_range range, slru_error *error)
{
    int result =
        store->storage->take_range != NULL ? store->storage->take_range(store, range, error) : 1;

    if (result < 0)
        return result;
    if (result > 0)
        slru_bounds_publish(store->ledger, slru_bounds_empty(&store->geometry, range));

    /* A checkpoint since the opening has forgotten the crash, with no range in which to sync. */
    if ((store->ledger->opening_flags & SLRU_RECOVER) != 0)
        slru_store_note_crash(store);
    result = slru_storage_record(store, slru_storage_state(store), error);
    if (result == 0)
        atomic_store(&store->ledger->awaits_range, false);
    return result;
}

/* No more pages stay live than one extension could add, since a change to the first writes all. */
void slru_store_skip_to(slru_store *store, uint64_t page)
{
    slru_ledger *ledger = store->ledger;
    const uint64_t first = page - slru_min(page, SLRU_EXTEND_PAGES_MAX - 1);

    slru_raise(&ledger->horizon, first * store->geometry.page_entries);
    slru_raise(&ledger->kept_segment, first / SLRU_SEGMENT_PAGES);
    slru_raise(&ledger->blank_end, page);
    slru_raise(&ledger->end_page, page);
}

int slru_store_raise_horizon(slru_store *store, uint64_t horizon, slru_error *error)
{
    slru_control state = slru_storage_state(store);

    state.horizon = horizon;

    const int result = slru_storage_record(store, state, error);

    SLRU_PAUSE("truncate.durable");
    if (result == 0)
        atomic_store(&store->ledger->horizon, horizon);
    return result;
}

int slru_store_raise_lease(slru_store *store, uint64_t lease, slru_error *error)
{
    slru_control state = slru_storage_state(store);

    state.lease = lease;

    const int result = slru_storage_record(store, state, error);

    if (result == 0)
        atomic_store(&store->ledger->lease, lease);
    return result;
}

int slru_store_remove_dead(slru_store *store, slru_error *error)
{
    const uint64_t oldest = slru_store_horizon_page(store) / SLRU_SEGMENT_PAGES;

    if (atomic_load(&store->ledger->kept_segment) >= oldest)
        return 0;

    int result = slru_journal_await_drain(store, error);

    if (result == 0)
        result = slru_segments_remove(store, 0, oldest, error);

    /* Where names wrap, extension may reuse those of these segments from now on. */
    if (result == 0)
        atomic_store(&store->ledger->kept_segment, oldest);
    return result;
}

/*
 * The lower durable end is recorded before the pages are removed. In the other order, a crash in
 * between would leave checkpointed pages missing, and the log would look damaged (I12).
 */
int slru_store_erase_past_end(slru_store *store, slru_error *error)
{
    slru_ledger *ledger = store->ledger;
    const uint64_t end_page = atomic_load(&ledger->end_page);
    const uint64_t end_segment = slru_divide_up(end_page, SLRU_SEGMENT_PAGES);
    int result = slru_journal_forget_from(store, end_page, error);

    if (result < 0)
        return result;
    atomic_store(&ledger->durable_end, slru_min(atomic_load(&ledger->durable_end), end_page));
    atomic_store(&ledger->blank_end, slru_min(atomic_load(&ledger->blank_end), end_page));
    result = slru_storage_record(store, note_cut(store, end_page), error);
    if (result == 0 && end_page % SLRU_SEGMENT_PAGES != 0)
        result = slru_segment_shorten(store, end_page, error);
    if (result == 0 && (!ledger->has_journal || atomic_load(&ledger->files_end) > end_segment))
        result = slru_segments_remove(store, end_segment, UINT64_MAX, error);
    atomic_fetch_add(&ledger->erasures, 1);
    return result;
}

/* Returns the log's state with the cut in it. */
static slru_control note_cut(const slru_store *store, uint64_t end_page)
{
    slru_control state = slru_storage_state(store);

    if (!store->ledger->has_journal)
        return state; /* without receipts, nothing could be made of it */
    slru_cuts_add(state.cuts, (slru_cut){.page = slru_max(end_page, 1) - 1,
                                         .generation = state.next_generation});
    for (size_t i = 0; i < SLRU_CUTS_MAX; i++) {
        atomic_store(&store->ledger->cuts[i].page, state.cuts[i].page);
        atomic_store(&store->ledger->cuts[i].generation, state.cuts[i].generation);
    }
    return state;
}
