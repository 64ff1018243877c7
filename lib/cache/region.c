/* Laying out, building and recognising a shared region. */
#include "cache/region.h"

#include <stdio.h>
#include <string.h>

#include "os/error.h"
#include "os/presence.h"

enum {
    HINTS_MIN = 256,
    HINTS_PER_BUFFER = 4
};

_Static_assert(ATOMIC_LLONG_LOCK_FREE == 2, "only lock-free atomics work between processes");

_Static_assert(offsetof(slru_region, hints) == sizeof(slru_region), "lay_out relies on it");

/* Offsets from the start of the region. Slots come early, so that theirs fit in 32 bits. */
typedef struct part_offsets {
    uint64_t hint_count;
    uint64_t banks;
    uint64_t records;
    uint64_t taken;
    uint64_t slots;
    uint64_t undos;
    uint64_t own;
    uint64_t summary;
    uint64_t end;
} part_offsets;

static uint64_t place(part_offsets *found, uint64_t count, uint64_t each_bytes)
{
    const uint64_t start = found->end;

    found->end += slru_divide_up(count * each_bytes, SLRU_CACHE_LINE_BYTES) * SLRU_CACHE_LINE_BYTES;
    return start;
}

static part_offsets lay_out(const slru_layout *layout, const slru_log_kind *kind)
{
    part_offsets found = {.hint_count = HINTS_MIN, .end = sizeof(slru_region)};

    while (found.hint_count < (uint64_t)layout->buffers * HINTS_PER_BUFFER)
        found.hint_count *= 2;
    (void)place(&found, found.hint_count, sizeof(uint32_t)); /* slru_region.hints */
    found.banks = place(&found, layout->banks, sizeof(slru_bank_state));
    found.records =
        place(&found, SLRU_RECORD_FIRST_USER + layout->max_clients, sizeof(slru_record));
    found.taken = place(&found, slru_divide_up(SLRU_RECORD_FIRST_USER + layout->max_clients, 64),
                        sizeof(uint64_t));
    found.slots = place(&found, layout->buffers, sizeof(slru_slot));
    found.undos = place(&found, kind->writes_slices ? layout->banks : 0, sizeof(slru_undo));
    found.own = place(&found, kind->own_bytes != NULL ? kind->own_bytes(layout) : 0, 1);
    found.summary = place(&found, slru_summary_room_bytes(layout->summary_bytes), 1);
    return found;
}

uint64_t slru_region_bytes(const slru_layout *layout, const slru_log_kind *kind)
{
    return lay_out(layout, kind).end;
}

void slru_region_locate(slru_parts *parts, slru_region *region, const slru_log_kind *kind)
{
    const part_offsets found = lay_out(&region->layout, kind);
    char *base = (char *)region;

    *parts = (slru_parts){
        .region = region,
        .hint_mask = found.hint_count - 1,
        .banks = (void *)(base + found.banks),
        .records = (void *)(base + found.records),
        .taken = (void *)(base + found.taken),
        .own = base + found.own,
        .kind = kind,
        .slots = (void *)(base + found.slots),
        .undos = kind->writes_slices ? (void *)(base + found.undos) : NULL,
        .summary = slru_summary_locate(base + found.summary, region->layout.summary_bytes),
        .layout = region->layout};
}

static slru_stamp our_stamp(void)
{
    slru_stamp stamp = {{0}};
    char abi[SLRU_ABI_BYTES];

    slru_host_abi(abi);
    (void)snprintf(stamp.text, sizeof stamp.text, "libslru layout %u, %s", SLRU_REGION_VERSION,
                   abi);
    return stamp;
}

/* Returns 0 or an errno. */
static int init_locks(const slru_parts *parts)
{
    int failure = slru_lock_init(&parts->region->maintenance);

    if (failure == 0)
        failure = slru_lock_init(&parts->region->txn.active_lock);
    if (failure == 0)
        failure = slru_lock_init(&parts->summary.ring->lock);
    for (uint32_t i = 0; failure == 0 && i < parts->layout.banks; i++)
        failure = slru_lock_init(&parts->banks[i].lock.robust);
    for (uint32_t i = 0; failure == 0 && i < parts->layout.buffers; i++)
        failure = slru_lock_init(&parts->slots[i].io);
    return failure;
}

int slru_region_build(slru_parts *parts, void *memory, const slru_log_kind *kind,
                      const slru_layout *layout, const slru_ledger *ledger, slru_error *error)
{
    slru_region *region = memory;
    const int result = slru_presence_new_number(&region->id, error);

    if (result < 0)
        return result;
    region->layout = *layout;
    region->ledger = *ledger;
    atomic_init(&region->tallies.since_unix_ms, slru_unix_ns() / SLRU_NS_PER_MS);
    slru_region_locate(parts, region, kind);

    /* Every hint leads to some slot, so a lookup need not check that it does. */
    for (uint64_t i = 0; i <= parts->hint_mask; i++)
        atomic_init(&region->hints[i], (uint32_t)((char *)parts->slots - (char *)region));
    for (uint32_t i = 0; i < layout->buffers; i++)
        atomic_init(&parts->slots[i].page, SLRU_NO_PAGE);

    const int failure = init_locks(parts);

    if (failure != 0)
        return slru_fail_errno(error, SLRU_EREGION, failure, "cannot make a robust shared mutex");
    region->stamp = our_stamp();
    return 0;
}

int slru_region_check(const void *memory, size_t bytes, slru_error *error)
{
    const slru_region *region = memory;
    const slru_stamp ours = our_stamp();

    if (memory == NULL || bytes < sizeof *region || memcmp(region->stamp.text, "libslru", 7) != 0)
        return slru_fail(error, SLRU_EREGION,
                         "its shared region is out of reach: it is in the engine's memory, in "
                         "another /dev/shm, or was removed from this one");
    if (!slru_stamp_is_ours(&region->stamp))
        return slru_fail(error, SLRU_EREGION,
                         "its shared region is of another version or ABI: \"%.*s\", not \"%s\"",
                         (int)sizeof ours.text, region->stamp.text, ours.text);
    if (bytes < region->layout.bytes)
        return slru_fail(error, SLRU_EREGION, "its shared region is larger than memory_size");
    return 0;
}

/*
 * The fast paths do not look at `stale`, but they do check the horizon. Raising that past every
 * entry sends them all to the slow path, which finds the flag.
 */
void slru_region_invalidate(slru_region *region)
{
    atomic_store(&region->stale, true);
    atomic_store(&region->ledger.horizon, UINT64_MAX);
}

bool slru_stamp_is_ours(const slru_stamp *stamp)
{
    const slru_stamp ours = our_stamp();

    return memcmp(stamp, &ours, sizeof ours) == 0;
}
