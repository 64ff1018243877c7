/* The first process in: working out what the directory holds, without changing it. */
#include "store/startup.h"

#include <inttypes.h>

#include "os/error.h"
#include "os/host.h"
#include "store/bounds.h"
#include "store/control.h"
#include "store/disposable.h"
#include "store/durable.h"
#include "store/failure.h"
#include "store/tail.h"

static void set_bounds(const slru_store *store, uint64_t horizon, uint64_t durable_end,
                       uint64_t end_page)
{
    atomic_store(&store->ledger->horizon, horizon);
    atomic_store(&store->ledger->durable_end, durable_end);
    atomic_store(&store->ledger->end_page, end_page);
}

static int fail_foreign(const slru_store *store, const char *name, slru_error *error)
{
    slru_error_set(error, SLRU_EFORMAT, 0, "%s holds \"%s\", and is not a %s in %s format",
                   store->directory.label, name, store->geometry.kind_noun,
                   store->geometry.format == SLRU_FORMAT_NATIVE ? "the native" : "PostgreSQL's");
    slru_error_locate(error, name, 0);
    return SLRU_EFORMAT;
}

static slru_range configured_range(const slru_config *config)
{
    return (slru_range){.oldest = config->oldest_xid, .next = config->next_xid};
}

/*
 * Plans a new log. If its range is empty it gets no page, even if it begins in the middle of one.
 */
static int plan_new(slru_store *store, const slru_config *config, slru_origin *origin,
                    slru_error *error)
{
    const slru_range range = slru_range_of_new_log(&store->geometry, configured_range(config));
    const uint64_t first_page = range.oldest / store->geometry.page_entries;
    const uint64_t end_page = range.next == range.oldest
                                  ? first_page
                                  : slru_divide_up(range.next, store->geometry.page_entries);

    if (end_page - first_page > SLRU_EXTEND_PAGES_MAX)
        return slru_fail(error, SLRU_ELIMIT,
                         "oldest_xid and next_xid are %" PRIu64
                         " pages apart; a new log starts with at most %u",
                         end_page - first_page, SLRU_EXTEND_PAGES_MAX);
    origin->is_new = true;
    set_bounds(store, range.oldest, first_page, end_page);
    atomic_store(&store->ledger->kept_segment, first_page / SLRU_SEGMENT_PAGES);
    return slru_host_random(store->ledger->identity.uuid, SLRU_UUID_BYTES, error);
}

/* Fails unless a directory without segments may be taken for a new log. */
static int check_may_be_new(const slru_store *store, slru_range range, uint32_t flags,
                            slru_error *error)
{
    /*
     * A temporary log need not leave any file behind, and neither does one in PostgreSQL's format
     * that has no live xid. An empty directory is then no sign that files were lost.
     */
    const bool traceless =
        store->ledger->temporary ||
        (store->geometry.format == SLRU_FORMAT_POSTGRES && range.next != 0 &&
         (range.oldest == range.next || range.next <= store->geometry.first_entry));

    if ((flags & SLRU_CREATE) != 0 || traceless)
        return 0;
    return slru_fail(error, SLRU_ENOTFOUND,
                     "there is no %s in %s; restore it, or set SLRU_CREATE for a new one",
                     store->geometry.kind_noun, store->directory.label);
}

static int examine_absent(slru_store *store, const slru_config *config, const slru_listing *listing,
                          slru_origin *origin, slru_error *error)
{
    if (listing->stray[0] != '\0')
        return fail_foreign(store, listing->stray, error);

    const int result = check_may_be_new(store, configured_range(config), config->flags, error);

    return result < 0 ? result : plan_new(store, config, origin, error);
}

static int examine_tail(slru_store *store, const slru_control *control, slru_origin *origin,
                        slru_error *error)
{
    slru_ledger *ledger = store->ledger;
    slru_tail tail;
    const int result =
        slru_tail_find(&store->directory, control, false, &tail, &ledger->journal, error);

    if (result < 0)
        return result;
    origin->has_journal = tail.has_journal;
    origin->was_clean = control->clean;
    ledger->journaled = control->version > 1;
    ledger->first_generation = control->first_generation;

    /*
     * The images that a crash left in the journal may be only in the kernel's cache, after a sync
     * that failed. A later sync would then succeed without writing them, so it must not count them
     * as durable.
     */
    ledger->first_unsynced_frame = atomic_load(&ledger->journal.used);
    atomic_store(&ledger->durable_end, tail.durable_end);
    atomic_store(&ledger->end_page, tail.end_page);
    atomic_store(&ledger->files_end, tail.files_end);
    atomic_store(&ledger->checkpoint, tail.checkpoint);
    atomic_store(&ledger->generation, tail.generation);
    if (!control->clean) {
        ledger->unsure_page = tail.durable_end;
        ledger->widest_gap = (uint32_t)slru_max(ledger->widest_gap, control->widest_gap);
    }
    return 0;
}

static int check_kind(const slru_store *store, const slru_control *control, slru_error *error)
{
    if (control->identity.kind == store->geometry.kind)
        return 0;
    return slru_fail(error, SLRU_EFORMAT, "%s holds a %s, not a %s", store->directory.label,
                     slru_geometry_of(SLRU_FORMAT_NATIVE, control->identity.kind).kind_noun,
                     store->geometry.kind_noun);
}

/*
 * An engine that gave out xids of its own would repeat those of the lease. And without redo, the
 * commits that a crash left only in the WAL would be aborted.
 */
static int adopt_txn_fields(slru_store *store, const slru_config *config,
                            const slru_control *control, slru_error *error)
{
    atomic_store(&store->ledger->lease, control->lease);
    atomic_store(&store->ledger->oldest_running, control->oldest_running);
    if ((config->flags & SLRU_READ_ONLY) != 0) {
        store->ledger->txn_mode = control->txn_mode;
        return 0;
    }
    if (store->txn_mode == SLRU_TXN_OFF && control->txn_mode != SLRU_TXN_OFF)
        return slru_fail(error, SLRU_EINVAL,
                         "%s gives out its own xids; start it with slru_txn_open, after which "
                         "other processes can join",
                         store->directory.label);
    if (store->txn_mode == SLRU_TXN_WITHOUT_WAL && control->txn_mode != SLRU_TXN_WITHOUT_WAL &&
        !control->clean)
        return slru_fail(error, SLRU_ENEEDRECOVERY,
                         "%s was not closed cleanly by an engine with a WAL; pass slru_txn_open a "
                         "redo that replays it",
                         store->directory.label);
    return 0;
}

static int examine_control(slru_store *store, const slru_config *config,
                           const slru_control *control, slru_origin *origin, slru_error *error)
{
    if (control->temporary && (config->flags & SLRU_READ_ONLY) == 0)
        return slru_fail(error, SLRU_EINVAL,
                         "%s holds a temporary log, and flags lacks SLRU_TEMPORARY",
                         store->directory.label);
    if (check_kind(store, control, error) < 0)
        return SLRU_EFORMAT;

    const int result = adopt_txn_fields(store, config, control, error);

    if (result < 0)
        return result;
    store->ledger->identity = control->identity;
    store->ledger->temporary = control->temporary;
    set_bounds(store, control->horizon, control->durable_end, control->durable_end);
    if ((config->flags & SLRU_ALLOW_GAPS) != 0 && control->durable_end > 0)
        store->ledger->first_whole_segment = (control->durable_end - 1) / SLRU_SEGMENT_PAGES;
    if (control->temporary && control->clean)
        return 0;
    if (control->temporary) {
        const uint64_t first_page = slru_store_horizon_page(store);

        set_bounds(store, control->horizon, first_page, first_page);
        return 0;
    }
    if (!control->clean && (config->flags & (SLRU_RECOVER | SLRU_READ_ONLY)) == 0)
        return slru_fail(error, SLRU_ENEEDRECOVERY,
                         "%s was not closed cleanly; open it with SLRU_RECOVER and replay WAL",
                         store->directory.label);
    return examine_tail(store, control, origin, error);
}

/* Opening a temporary log removes its segments, so they must be known not to be another log's. */
static int examine_temporary(slru_store *store, const slru_config *config,
                             const slru_listing *listing, slru_origin *origin, slru_error *error)
{
    slru_control control;

    if (listing->has_control)
        return slru_fail(error, SLRU_EINVAL,
                         "flags has SLRU_TEMPORARY, which would empty the durable log in %s",
                         store->directory.label);
    if (!listing->has_temporary) {
        const int result = slru_store_check_disposable(store, listing, error);

        return result < 0 ? result : examine_absent(store, config, listing, origin, error);
    }
    if (slru_control_load(&store->directory, &control, NULL) == 0 &&
        check_kind(store, &control, error) < 0)
        return SLRU_EFORMAT;
    return plan_new(store, config, origin, error);
}

static int examine_uncontrolled(slru_store *store, const slru_config *config,
                                const slru_listing *listing, slru_origin *origin, slru_error *error)
{
    if (listing->count == 0)
        return examine_absent(store, config, listing, origin, error);
    slru_error_set(error, SLRU_ECORRUPT, 0, "%s/%s is missing; slru-repair can rebuild it",
                   store->directory.label, SLRU_CONTROL_NAME);
    slru_error_locate(error, SLRU_CONTROL_NAME, 0);
    return SLRU_ECORRUPT;
}

static int examine_postgres(slru_store *store, const slru_config *config, slru_listing *listing,
                            slru_origin *origin, slru_error *error)
{
    const slru_range range = configured_range(config);
    slru_bounds bounds = slru_bounds_empty(&store->geometry, store->geometry.first_entry);
    int result = 0;

    if (listing->count == 0 && listing->stray[0] != '\0')
        return fail_foreign(store, listing->stray, error);
    if (!atomic_load(&store->ledger->awaits_range)) {
        if (slru_postgres_is_new(&store->geometry, listing, range, config->flags))
            return examine_absent(store, config, listing, origin, error);
        result = slru_bounds_of_postgres(store, listing, range, config->flags, &bounds, error);
    }
    if (result == 0)
        slru_bounds_publish(store->ledger, &bounds);
    return result;
}

static int examine_names(slru_store *store, const slru_config *config, slru_origin *origin,
                         slru_error *error)
{
    const bool native = store->geometry.format == SLRU_FORMAT_NATIVE;
    slru_listing listing;
    int result = slru_listing_take(&listing, &store->directory, &store->geometry, error);

    if (result < 0)
        return result;
    if (!native && (listing.has_control || listing.has_temporary))
        result = fail_foreign(
            store, listing.has_control ? SLRU_CONTROL_NAME : SLRU_CONTROL_TEMPORARY_NAME, error);
    else if (store->ledger->temporary)
        result = examine_temporary(store, config, &listing, origin, error);
    else if (native)
        result = examine_uncontrolled(store, config, &listing, origin, error);
    else
        result = examine_postgres(store, config, &listing, origin, error);
    slru_listing_free(&listing);
    return result;
}

static int check_deferral(const slru_store *store, const slru_config *config, slru_error *error)
{
    if (config->oldest_xid != 0 || config->next_xid != 0)
        return slru_fail(error, SLRU_EINVAL,
                         "flags has SLRU_DEFER_RANGE, which excludes oldest_xid and next_xid");
    if (store->geometry.format == SLRU_FORMAT_NATIVE && !store->ledger->temporary)
        return slru_fail(error, SLRU_EINVAL,
                         "flags has SLRU_DEFER_RANGE, but a durable native log knows its range");
    return 0;
}

/*
 * The directory is listed only if there is no control file to go by, so that opening a clean log
 * costs the same however long it is.
 */
int slru_store_examine(slru_store *store, const slru_config *config, slru_origin *origin,
                       slru_error *error)
{
    const bool emptied = (config->flags & (SLRU_TEMPORARY | SLRU_READ_ONLY)) == SLRU_TEMPORARY;
    const bool deferred = (config->flags & (SLRU_DEFER_RANGE | SLRU_READ_ONLY)) == SLRU_DEFER_RANGE;
    slru_control control;
    slru_error failure;

    *origin = (slru_origin){.ledger = {.unsure_page = UINT64_MAX,
                                       .identity.kind = store->geometry.kind,
                                       .format = store->geometry.format,
                                       .temporary = emptied,
                                       .awaits_range = deferred,
                                       .txn_mode = store->txn_mode,
                                       .widest_gap = slru_tail_widest_gap(config->buffers),
                                       .opening_flags = config->flags}};
    store->ledger = &origin->ledger;
    if (deferred && check_deferral(store, config, error) < 0)
        return SLRU_EINVAL;
    if (store->geometry.format != SLRU_FORMAT_NATIVE || emptied)
        return examine_names(store, config, origin, error);

    const int result = slru_control_load(&store->directory, &control, &failure);

    if (result == 0)
        return examine_control(store, config, &control, origin, error);
    if (result == SLRU_ENOTFOUND)
        return examine_names(store, config, origin, error);
    return slru_pass_on(result, &failure, error);
}

static int find_deferred_bounds(slru_store *store, slru_range range, slru_bounds *bounds,
                                slru_error *error)
{
    const slru_geometry *geometry = &store->geometry;
    const uint32_t flags = store->ledger->opening_flags;
    slru_listing listing;

    *bounds = slru_bounds_empty(geometry, slru_range_of_new_log(geometry, range).oldest);
    if (store->ledger->temporary)
        return 0;

    int result = slru_listing_take(&listing, &store->directory, geometry, error);

    if (result < 0)
        return result;
    if (slru_postgres_is_new(geometry, &listing, range, flags))
        result = check_may_be_new(store, range, flags, error);
    else
        result = slru_bounds_of_postgres(store, &listing, range, flags, bounds, error);
    slru_listing_free(&listing);
    return result;
}

int slru_store_take_range(slru_store *store, slru_range range, slru_error *error)
{
    slru_bounds bounds;
    int result = find_deferred_bounds(store, range, &bounds, error);

    if (result < 0)
        return result;
    slru_bounds_publish(store->ledger, &bounds);

    /*
     * Opening for recovery marked every segment as needing a sync. But a checkpoint since then will
     * have cleared those marks without syncing anything, as the log had no range yet. So they are
     * set again.
     */
    if ((store->ledger->opening_flags & SLRU_RECOVER) != 0)
        slru_ledger_note_all_written(store->ledger);
    result = slru_store_set_clean(store, false, error);
    if (result == 0)
        atomic_store(&store->ledger->awaits_range, false);
    return result;
}
