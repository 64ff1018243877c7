/* What the storages share: how a new log begins, and the state that a log records. */
#include "store/storage.h"

#include <inttypes.h>

#include "os/host.h"

slru_bounds slru_bounds_empty(const slru_geometry *geometry, slru_range given)
{
    const bool from_next = given.oldest == 0 && geometry->first_entry != 0;
    const uint64_t oldest = slru_max(from_next ? given.next : given.oldest, geometry->first_entry);
    const uint64_t page = oldest / geometry->page_entries;

    return (slru_bounds){.horizon = oldest,
                         .durable_end = page,
                         .end_page = page,
                         .kept_segment = page / SLRU_SEGMENT_PAGES};
}

/* The end comes last, so that a lookup finds no page in range until the rest is in place. */
void slru_bounds_publish(slru_ledger *ledger, slru_bounds bounds)
{
    ledger->first_whole_segment = bounds.first_whole_segment;
    atomic_store(&ledger->kept_segment, bounds.kept_segment);
    atomic_store(&ledger->horizon, bounds.horizon);
    atomic_store(&ledger->durable_end, bounds.durable_end);
    atomic_store(&ledger->end_page, bounds.end_page);
}

/* A log whose range is empty gets no page, even if it begins in the middle of one. */
int slru_storage_plan_new(slru_store *store, const slru_config *config, slru_origin *origin,
                          slru_error *error)
{
    slru_bounds bounds =
        slru_bounds_empty(&store->geometry, (slru_range){config->oldest_xid, config->next_xid});

    if (config->next_xid > bounds.horizon)
        bounds.end_page = slru_divide_up(config->next_xid, store->geometry.page_entries);
    if (bounds.end_page - bounds.durable_end > SLRU_EXTEND_PAGES_MAX)
        return slru_fail(error, SLRU_ELIMIT,
                         "oldest_xid and next_xid are %" PRIu64
                         " pages apart; a new log starts with at most %u",
                         bounds.end_page - bounds.durable_end, SLRU_EXTEND_PAGES_MAX);
    origin->is_new = true;
    slru_bounds_publish(store->ledger, bounds);
    return slru_host_random(store->ledger->identity.uuid, SLRU_UUID_BYTES, error);
}

/*
 * After a crash, valid pages are written too, since after a failed sync they may exist in the
 * kernel's cache only. If there is no room for one, the log ends there, so that it can still be
 * opened and truncated. These pages were never checkpointed, and redo adds them again.
 */
int slru_storage_write_new_pages(slru_store *store, bool is_new, slru_error *error)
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
            result = store->storage->write(store, page, data, &failure);
        if (!is_new && slru_is_disk_full(result, &failure)) {
            atomic_store(&ledger->end_page, page);
            result = 0;
        }
    }
    ledger->first_new_page = UINT64_MAX;
    return slru_pass_on(result, &failure, error);
}

int slru_storage_fail_absent(const slru_store *store, slru_error *error)
{
    return slru_fail(error, SLRU_ENOTFOUND,
                     "there is no %s in %s; restore it, or set SLRU_CREATE for a new one",
                     store->geometry.kind_noun, store->directory.label);
}

int slru_storage_fail_foreign(const slru_store *store, const char *name, slru_error *error)
{
    slru_error_set(error, SLRU_EFORMAT, 0, "%s holds \"%s\", and is not a %s in %s",
                   store->directory.label, name, store->geometry.kind_noun,
                   store->geometry.format_noun);
    slru_error_locate(error, name, 0);
    return SLRU_EFORMAT;
}

int slru_storage_check_kind(const slru_store *store, slru_kind found, slru_error *error)
{
    if (found == store->geometry.kind)
        return 0;
    return slru_fail(error, SLRU_EFORMAT, "%s holds a %s, not a %s", store->directory.label,
                     slru_geometry_of(store->geometry.format, found).kind_noun,
                     store->geometry.kind_noun);
}

/*
 * The numbers are read before the durable end, since a backup does not keep checkpoints away. One
 * in between would otherwise give the copy its numbers, without the pages that it added.
 */
slru_control slru_storage_state(const slru_store *store)
{
    const slru_ledger *ledger = store->ledger;
    slru_control state = {.identity = ledger->identity,
                          .version = SLRU_FORMAT_VERSION,
                          .horizon = atomic_load(&ledger->horizon),
                          .temporary = ledger->temporary,
                          .checkpoint = atomic_load(&ledger->checkpoint),
                          .first_generation = ledger->first_generation,
                          .next_generation = atomic_load(&ledger->generation),
                          .widest_gap = ledger->widest_gap,
                          .txn_mode = ledger->txn_mode,
                          .lease = atomic_load(&ledger->lease),
                          .oldest_running = atomic_load(&ledger->oldest_running)};

    state.horizon =
        slru_max(state.horizon, atomic_load(&ledger->blank_end) * store->geometry.page_entries);
    state.durable_end = atomic_load(&ledger->durable_end);
    for (size_t i = 0; i < SLRU_CUTS_MAX; i++)
        state.cuts[i] = (slru_cut){.page = atomic_load(&ledger->cuts[i].page),
                                   .generation = atomic_load(&ledger->cuts[i].generation)};
    return state;
}

int slru_storage_record(const slru_store *store, slru_control state, slru_error *error)
{
    /* Truncation may pass pages that no checkpoint has reached. */
    state.durable_end = slru_max(state.durable_end, state.horizon / store->geometry.page_entries);
    return store->format->record != NULL ? store->format->record(store, &state, error) : 0;
}
