/* Adding zeroed pages at the end of the log. They start dirty, so no file is touched yet. */
#include "cache/extend.h"

#include <inttypes.h>

#include "cache/replace.h"
#include "cache/writeback.h"
#include "os/error.h"

int slru_cache_fail_no_range(slru_client *client)
{
    return slru_fail(&client->error, SLRU_EINVAL,
                     "%s was opened with SLRU_DEFER_RANGE; call slru_set_range first",
                     client->log->store.directory.label);
}

static int check_extension(slru_client *client, uint64_t entry, uint64_t end_page)
{
    const slru_store *store = &client->log->store;
    const slru_geometry *geometry = &store->geometry;
    const uint64_t page = entry / geometry->page_entries;
    const uint64_t kept = atomic_load(&store->ledger->kept_segment);
    char name[SLRU_NAME_BYTES];

    if (atomic_load(&store->ledger->awaits_range))
        return slru_cache_fail_no_range(client);
    if (entry > geometry->last_entry || page - end_page >= SLRU_EXTEND_PAGES_MAX)
        return slru_fail(&client->error, SLRU_ELIMIT,
                         "%s %" PRIu64 " is %" PRIu64 " pages past the end of %s; one call adds at "
                         "most %u pages, and the last %s is %" PRIu64,
                         geometry->entry_noun, entry, page - end_page + 1, store->directory.label,
                         SLRU_EXTEND_PAGES_MAX, geometry->entry_noun, geometry->last_entry);
    if (geometry->wrap_segments == 0 || page / SLRU_SEGMENT_PAGES - kept < geometry->wrap_segments)
        return 0;
    slru_geometry_name(geometry, kept, name);
    slru_error_set(&client->error, SLRU_ELIMIT, 0,
                   "xid %" PRIu64 " would wrap onto %s/%s, which is still live; truncate first",
                   entry, store->directory.label, name);
    slru_error_locate(&client->error, name, 0);
    return SLRU_ELIMIT;
}

/*
 * Adds `page`, unless another client has done so. If its bank has no clean buffer, this writes one
 * instead, and the caller tries again.
 *
 * The page goes into a slot before the log's end moves past it. If we die in between, `extending`
 * tells the next holder of the bank lock to move the end.
 */
static int add_page(slru_client *client, uint64_t page, slru_deadline *deadline)
{
    const slru_parts *parts = &client->parts;
    const slru_bank bank = slru_bank_of(parts, page);
    _Atomic uint64_t *end_page = &parts->region->ledger.end_page;

    if (slru_bank_lock(client, &bank) < 0)
        return SLRU_EBUSY;

    const bool wanted = atomic_load(end_page) == page;
    /*
     * A page past the end is cached only if the end of recovery lowered the end and then stopped
     * before discarding it. Installing the page again would put it into two slots.
     */
    const bool half_erased = wanted && slru_bank_find(parts, &bank, page) != NULL;
    slru_slot *slot = wanted && !half_erased ? slru_bank_free_slot(client, &bank) : NULL;

    if (slot != NULL) {
        atomic_store(&bank.state->extending, true);
        slru_bank_install(parts, slot, page, NULL, SLRU_HISTORY_FULL);
        atomic_store(end_page, page + 1);
        SLRU_PAUSE("extend.announced");
        atomic_store(&bank.state->extending, false);
        SLRU_COUNT(client, pages_zeroed, 1);
    }
    slru_bank_unlock(&bank);
    if (half_erased)
        return slru_fail(&client->error, SLRU_EINVAL,
                         "the end of recovery of %s was cut short; repeat it first",
                         client->log->store.directory.label);
    if (wanted && slot == NULL)
        return slru_make_room(client, &bank, deadline);
    slru_wake_writer_for(parts, page + 1);
    return 0;
}

int slru_cache_extend(slru_client *client, uint64_t entry)
{
    const uint64_t last_page = entry / client->log->store.geometry.page_entries;
    const _Atomic uint64_t *end_page = &client->parts.region->ledger.end_page;
    uint64_t page = atomic_load(end_page);
    int result = page > last_page ? 0 : check_extension(client, entry, page);

    for (; result == 0 && page <= last_page; page++) {
        slru_deadline deadline = {.timeout_ms = client->log->config.timeout_ms};

        for (uint32_t round = 0; result == 0 && atomic_load(end_page) == page; round++) {
            if (slru_deadline_ends_retries(&deadline, round))
                return slru_client_fail_busy(client, "a buffer");
            result = add_page(client, page, &deadline);
        }
    }
    return result;
}
