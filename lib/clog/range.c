/* Giving a log its live range after it was opened with SLRU_DEFER_RANGE. */
#include <inttypes.h>

#include "cache/checkpoint.h"
#include "cache/range.h"
#include "os/error.h"
#include "store/store.h"

static int check_given_range(slru_client *client, slru_range range)
{
    const slru_store *store = &client->log->store;

    if (!atomic_load(&store->ledger->awaits_range))
        return slru_fail(&client->error, SLRU_EINVAL,
                         "%s has its range: it was set before, or the first process to open the "
                         "log did not set SLRU_DEFER_RANGE",
                         store->directory.label);
    if (range.next > store->geometry.last_entry || range.oldest > store->geometry.last_entry ||
        (range.next != 0 && range.oldest > range.next))
        return slru_fail(
            &client->error, SLRU_EINVAL,
            "oldest_xid, %" PRIu64 ", and next_xid, %" PRIu64
            ", are no range; xids are 64-bit, so add the epoch to one that has wrapped",
            range.oldest, range.next);
    return 0;
}

/*
 * Xids from `next` on were assigned after the checkpoint, so redo has all that is true of them. The
 * file may have more: say that xid 100 was aborted, its page was written, and the WAL of the abort
 * was lost. A promoted replica assigns 100 again and commits it, and when this log replays that
 * commit, it would conflict with the abort. Later pages are zeroed by extension; this does the same
 * for the rest of the last one.
 */
static int erase_after_checkpoint(slru_client *client, uint64_t next)
{
    const slru_region *region = client->parts.region;
    const slru_geometry *geometry = &client->log->store.geometry;

    if (!atomic_load(&region->recovering) || next % geometry->page_entries == 0 ||
        next < atomic_load(&region->ledger.horizon) ||
        next / geometry->page_entries >= atomic_load(&region->ledger.end_page))
        return 0;
    return slru_recovery_erase_entries(client, next);
}

/* In steps, since one extension is limited and a temporary log's range is not. */
static int extend_over_range(slru_client *client, uint64_t next)
{
    const slru_store *store = &client->log->store;
    const uint64_t step = (uint64_t)(SLRU_EXTEND_PAGES_MAX - 1) * store->geometry.page_entries;
    int result = 0;

    for (uint64_t end = atomic_load(&store->ledger->horizon); result == 0 && end < next;) {
        end += slru_min(next - end, step);
        result = slru_cache_extend(client, end - 1);
    }
    return result;
}

/*
 * The log needs its range before it can be erased or extended, and either of those can fail. So the
 * arguments are noted, and a call that repeats them goes on with the work that is left.
 */
static int take_or_resume_range(slru_client *client, slru_range range)
{
    slru_store *store = &client->log->store;
    slru_ledger *ledger = store->ledger;

    if (!atomic_load(&ledger->awaits_range) && ledger->range_unfinished) {
        if (range.oldest == ledger->given_oldest && range.next == ledger->given_next)
            return 0;
        return slru_fail(&client->error, SLRU_EINVAL,
                         "setting the range of %s was cut short; repeat it with oldest_xid %" PRIu64
                         " and next_xid %" PRIu64,
                         store->directory.label, ledger->given_oldest, ledger->given_next);
    }

    int result = slru_cache_lock_maintenance(client);

    if (result < 0)
        return result;
    result = check_given_range(client, range);
    if (result == 0) {
        ledger->given_oldest = range.oldest;
        ledger->given_next = range.next;
        ledger->range_unfinished = true;
        result = slru_store_take_range(store, range, &client->error);
    }
    return slru_cache_unlock_maintenance(client, result);
}

/*
 * The range lock is held throughout. Otherwise a second caller could take a call that is under way
 * for one that failed, and erase what redo has written since the first returned.
 */
int slru_set_range(slru_client *client, uint64_t oldest_xid, uint64_t next_xid)
{
    int result = slru_client_enter_any(client, SLRU_TO_CHANGE);

    if (result == 0)
        result = slru_cache_lock_range(client);
    if (result < 0)
        return result;
    result = take_or_resume_range(client, (slru_range){.oldest = oldest_xid, .next = next_xid});
    if (result == 0)
        result = erase_after_checkpoint(client, next_xid);
    if (result == 0)
        result = extend_over_range(client, next_xid);
    if (result == 0)
        client->log->store.ledger->range_unfinished = false;
    return slru_cache_unlock_range(client, result);
}
