/* The statistics, gathered from the region without a lock. */
#include <string.h>

#include "cache/bank.h"
#include "cache/record.h"
#include "cache/sample.h"
#include "txn/txn.h"

_Static_assert(sizeof(slru_counters) == 32 * sizeof(uint64_t), "counters are an array");

static int check_stats_call(const slru_log *log, const void *output)
{
    if (log == NULL || output == NULL)
        return SLRU_EINVAL;
    return slru_log_is_stale(log) ? SLRU_ESTALE : 0;
}

/* Since the region was built. */
static void sum_counters(const slru_parts *parts, uint64_t totals[SLRU_COUNTERS])
{
    const slru_sync_record *sync = &parts->region->ledger.sync;
    const uint64_t used = atomic_load(&parts->region->records_used);

    memset(totals, 0, SLRU_COUNTERS * sizeof *totals);
    for (uint64_t record = 0; record < used; record++) {
        for (size_t i = 0; i < SLRU_COUNTERS; i++)
            totals[i] += atomic_load(&parts->records[record].counters[i]);
    }
    totals[SLRU_COUNTER(syncs)] = atomic_load(&sync->count);
    totals[SLRU_COUNTER(sync_ns)] = atomic_load(&sync->total_ns);
}

/* The baseline is read first, so that a reset in between cannot put it above the totals. */
static void get_counters(const slru_parts *parts, slru_stats *stats)
{
    uint64_t baseline[SLRU_COUNTERS] = {0};
    uint64_t totals[SLRU_COUNTERS];

    for (size_t i = 0; i < SLRU_COUNTERS; i++)
        baseline[i] = atomic_load(&parts->region->tallies.baseline[i]);
    sum_counters(parts, totals);
    for (size_t i = 0; i < SLRU_COUNTERS; i++)
        totals[i] -= baseline[i];
    memcpy(&stats->counters, totals, offsetof(slru_counters, reserved));
    for (size_t stripe = 0; stripe < SLRU_AGE_STRIPES; stripe++) {
        for (size_t i = 0; i < SLRU_AGE_BUCKETS; i++)
            stats->lookups_by_age[i] +=
                atomic_load(&parts->region->tallies.ages[stripe][i]) * SLRU_LOOKUPS_PER_SAMPLE;
    }
}

static uint32_t get_state(const slru_region *region, uint32_t writer_pid)
{
    const uint32_t sync = atomic_load(&region->ledger.sync.state);

    return (atomic_load(&region->recovering) ? SLRU_STATE_RECOVERING : 0U) |
           (sync == SLRU_SYNC_FAILED || sync == SLRU_SYNC_ABANDONED ? SLRU_STATE_SYNC_FAILED : 0U) |
           (region->ledger.temporary ? SLRU_STATE_TEMPORARY : 0U) |
           (atomic_load(&region->readers_only) ? SLRU_STATE_READERS_ONLY : 0U) |
           (writer_pid != 0 && slru_host_process_exists(writer_pid) ? SLRU_STATE_WRITER : 0U);
}

static void count_parts(const slru_parts *parts, slru_stats *stats)
{
    for (const slru_record *record = &parts->records[SLRU_RECORD_FIRST_USER - 1];
         (record = slru_record_next(parts, record)) != NULL;)
        stats->clients += atomic_load(&record->pid) != 0;
    for (uint32_t i = 0; i < parts->layout.banks; i++) {
        stats->lock_waits += atomic_load(&parts->banks[i].lock.waits);
        stats->lock_wait_ns += atomic_load(&parts->banks[i].lock.wait_ns);
    }
    for (uint32_t i = 0; i < parts->layout.buffers; i++) {
        const bool used_slot = atomic_load(&parts->slots[i].page) != SLRU_NO_PAGE;

        stats->cached_pages += used_slot;
        stats->dirty_pages += used_slot && slru_slot_is_dirty(&parts->slots[i]);
    }
}

/* A snapshot that is merely waiting for a transaction is not to blame, so those come last. */
static void blame(slru_stats *stats, slru_holder holder, uint64_t xid, uint32_t pid,
                  uint64_t since_unix_ms)
{
    const bool longer = xid == stats->oldest_needed_xid && holder == stats->holder &&
                        since_unix_ms < stats->held_since_unix_ms;

    if (xid == 0 || !(xid < stats->oldest_needed_xid || longer))
        return;
    stats->oldest_needed_xid = xid;
    stats->holder = holder;
    stats->holder_pid = pid;
    stats->held_since_unix_ms = since_unix_ms;
}

static void get_transactions(const slru_parts *parts, slru_stats *stats)
{
    const slru_txn_shared *shared = &parts->region->txn;
    const slru_record *record = NULL;
    uint64_t begun[SLRU_IN_DOUBT_MAX];

    stats->next_xid = stats->oldest_needed_xid = atomic_load(&shared->next_xid);
    while ((record = slru_record_next(parts, record)) != NULL) {
        const uint64_t xid = atomic_load(&record->txn.xid);

        stats->running += xid != 0;
        blame(stats, SLRU_HELD_BY_TRANSACTION, xid, atomic_load(&record->pid),
              atomic_load(&record->txn.xid_unix_ms));
    }
    for (uint64_t i = 0; i < atomic_load(&shared->detached_end); i++) {
        const uint64_t xid = atomic_load(&shared->detached[i]);

        stats->prepared += xid != 0;
        blame(stats, SLRU_HELD_BY_PREPARED, xid, 0,
              i < SLRU_DETACHED_TIMED
                  ? atomic_load(&shared->detached_unix_seconds[i]) * UINT64_C(1000)
                  : 0);
    }
    for (size_t i = stats->in_doubt > 0 ? slru_list_announced(parts, 0, stats->oldest_needed_xid,
                                                              begun, SLRU_IN_DOUBT_MAX)
                                        : 0;
         i-- > 0;)
        blame(stats, SLRU_HELD_BY_DOUBT, begun[i], 0, 0);
    while ((record = slru_record_next(parts, record)) != NULL)
        blame(stats, SLRU_HELD_BY_SNAPSHOT, atomic_load(&record->txn.bound),
              atomic_load(&record->pid), atomic_load(&record->txn.bound_unix_ms));
}

int slru_stats_get(const slru_log *log, slru_stats *stats)
{
    const int result = check_stats_call(log, stats);

    if (result < 0)
        return result;

    const slru_parts *parts = &log->parts;
    const slru_region *region = parts->region;
    const uint64_t horizon = atomic_load(&region->ledger.horizon);
    const uint64_t end = atomic_load(&region->ledger.end_page) * log->store.geometry.page_entries;

    *stats = (slru_stats){.layout = parts->layout,
                          .since_unix_ms = atomic_load(&region->tallies.since_unix_ms),
                          .oldest_xid = horizon,
                          .end_xid = slru_max(end, horizon),
                          .flushed_lsn = atomic_load(&region->flushed_lsn),
                          .longest_sync_ns = atomic_load(&region->ledger.sync.longest_ns),
                          .writer_step_unix_ms = atomic_load(&region->writer.step_unix_ms),
                          .writer_error = atomic_load(&region->writer.error),
                          .writer_errno = atomic_load(&region->writer.system_errno),
                          .writer_pid = atomic_load(&parts->records[SLRU_RECORD_WRITER].pid),
                          .kind = (uint32_t)log->config.kind,
                          .format = (uint32_t)log->config.format,
                          .in_doubt = atomic_load(&region->doubt_count)};
    stats->durable_end_xid =
        atomic_load(&region->ledger.durable_end) * log->store.geometry.page_entries;
    stats->checkpoint_number = atomic_load(&region->ledger.checkpoint);
    stats->state = get_state(region, stats->writer_pid);
    get_counters(parts, stats);
    count_parts(parts, stats);
    if (atomic_load(&region->txn.started))
        get_transactions(parts, stats);
    return 0;
}

int slru_stats_reset(slru_log *log)
{
    const int result = check_stats_call(log, log);
    uint64_t totals[SLRU_COUNTERS];

    if (result < 0)
        return result;
    if (slru_log_is_read_only(log))
        return SLRU_EREADONLY;

    const slru_parts *parts = &log->parts;
    slru_tallies *tallies = &parts->region->tallies;

    sum_counters(parts, totals);
    for (size_t i = 0; i < SLRU_COUNTERS; i++)
        atomic_store(&tallies->baseline[i], totals[i]);
    for (uint32_t i = 0; i < SLRU_SAMPLES; i++)
        atomic_store(&tallies->samples[i], 0);
    for (size_t stripe = 0; stripe < SLRU_AGE_STRIPES; stripe++) {
        for (size_t i = 0; i < SLRU_AGE_BUCKETS; i++)
            atomic_store(&tallies->ages[stripe][i], 0);
    }
    for (uint32_t i = 0; i < parts->layout.banks; i++) {
        atomic_store(&parts->banks[i].lock.waits, 0);
        atomic_store(&parts->banks[i].lock.wait_ns, 0);
    }
    atomic_store(&parts->region->ledger.sync.longest_ns, 0);
    atomic_store(&tallies->since_unix_ms, slru_unix_ns() / SLRU_NS_PER_MS);
    return 0;
}

int slru_stats_bank(const slru_log *log, uint32_t bank, slru_bank_stats *stats)
{
    const int result = check_stats_call(log, stats);

    if (result < 0 || bank >= log->parts.layout.banks)
        return result < 0 ? result : SLRU_EINVAL;

    const slru_bank found = slru_bank_at(&log->parts, bank);

    *stats = (slru_bank_stats){.first_slot = (uint32_t)(found.first - log->parts.slots),
                               .slots = (uint32_t)(found.end - found.first),
                               .lock_waits = atomic_load(&found.state->lock.waits),
                               .lock_wait_ns = atomic_load(&found.state->lock.wait_ns)};
    return 0;
}

int slru_stats_slot(const slru_log *log, uint32_t slot, slru_slot_stats *stats)
{
    const int result = check_stats_call(log, stats);

    if (result < 0 || slot >= log->parts.layout.buffers)
        return result < 0 ? result : SLRU_EINVAL;

    const slru_slot *found = &log->parts.slots[slot];
    const uint64_t page = atomic_load(&found->page);

    *stats = (slru_slot_stats){0};
    if (page == SLRU_NO_PAGE)
        return 0;
    stats->page = page;
    stats->lsn = slru_slot_highest_lsn(found);
    stats->state = SLRU_SLOT_USED | (slru_slot_is_dirty(found) ? SLRU_SLOT_DIRTY : 0U) |
                   ((atomic_load(&found->flags) & SLRU_WRITING) != 0 ? SLRU_SLOT_WRITING : 0U) |
                   (slru_page_is_pinned(&log->parts, page) ? SLRU_SLOT_PINNED : 0U) |
                   (atomic_load(&found->referenced) != 0 ? SLRU_SLOT_REFERENCED : 0U);
    return 0;
}

int slru_stats_client(const slru_log *log, uint32_t record, slru_client_stats *stats)
{
    const int result = check_stats_call(log, stats);

    if (result < 0 || record >= log->parts.layout.max_clients)
        return result < 0 ? result : SLRU_EINVAL;

    const slru_record *found = &log->parts.records[SLRU_RECORD_FIRST_USER + record];

    *stats = (slru_client_stats){.pid = atomic_load(&found->pid),
                                 .read_only = atomic_load(&found->read_only),
                                 .begun_xid = atomic_load(&found->begun),
                                 .lookups = slru_record_lookups(found),
                                 .changes = atomic_load(&found->counters[SLRU_COUNTER(changes)]),
                                 .xid = atomic_load(&found->txn.xid),
                                 .snapshot_xid = atomic_load(&found->txn.bound)};
    if (stats->xid != 0)
        stats->xid_since_unix_ms = atomic_load(&found->txn.xid_unix_ms);
    if (stats->snapshot_xid != 0)
        stats->snapshot_since_unix_ms = atomic_load(&found->txn.bound_unix_ms);
    return 0;
}
