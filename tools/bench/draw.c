/* Draws histories and workloads from fixed seeds. */
#include "draw.h"

#include <math.h>
#include <stdlib.h>

#include "host.h"

#define MIXED_MEAN_AGE 100000.0
#define DECAY_MEAN_SHARE 0.1 /* of the history */

/* Far from every xid, since the same generator decides which of those abort. */
#define SEQUENCE_SEED (UINT64_C(1) << 60)

const char *const workload_names[WORKLOAD_COUNT] = {
    [WORKLOAD_HOT] = "hot",
    [WORKLOAD_BATCH] = "batch",
    [WORKLOAD_DECAY] = "decay",
    [WORKLOAD_UNIFORM] = "uniform",
    [WORKLOAD_COMMIT] = "commit",
    [WORKLOAD_MIXED] = "mixed",
    [WORKLOAD_PARENTS] = "parents",
    [WORKLOAD_WRITES] = "writes",
    [WORKLOAD_BATCH_DECAY] = "batch-decay",
    [WORKLOAD_BURSTS] = "bursts",
    [WORKLOAD_BATCH_UNIFORM] = "batch-uniform",
    [WORKLOAD_TRANSACTIONS] = "transactions",
};

struct history history_of(uint64_t xids, double abort_percent)
{
    const double threshold = ldexp(abort_percent / 100, 64);

    return (struct history){.next_xid = xids,
                            .abort_threshold =
                                abort_percent < 100 ? (uint64_t)threshold : UINT64_MAX};
}

/* The first xid of the newest `pages` pages. */
static uint64_t newest_pages_xid(const struct history *history, uint32_t pages)
{
    return round_up(history->next_xid, PAGE_XIDS) - (uint64_t)pages * PAGE_XIDS;
}

const uint8_t *packed_history(const struct history *history, size_t *bytes)
{
    static struct history packed;
    static uint8_t *statuses;

    *bytes = (size_t)(round_up(history->next_xid, PAGE_XIDS) / 4);
    if (packed.next_xid == history->next_xid &&
        packed.abort_threshold == history->abort_threshold && packed.bursts == history->bursts)
        return statuses;
    free(statuses);
    statuses = allocate(*bytes);
    packed = *history;
    for (uint64_t xid = FIRST_XID; xid < history->next_xid; xid++)
        statuses[xid / 4] |= (uint8_t)(outcome_of(history, xid) << (xid % 4 * 2));
    return statuses;
}

uint64_t draw_between(uint64_t *state, uint64_t first, uint64_t end)
{
    return first + scramble(++*state) % (end - first);
}

static uint64_t draw_by_age(uint64_t *state, const struct history *history, double mean_age)
{
    for (;;) {
        const double above_zero = (double)((scramble(++*state) >> 11) + 1) * 0x1p-53;
        const uint64_t age = (uint64_t)(-mean_age * log(above_zero));

        if (age < history->next_xid - FIRST_XID)
            return history->next_xid - 1 - age;
    }
}

uint32_t draw_entry(uint64_t *state, enum workload workload, const struct history *history)
{
    const uint64_t end = history->next_xid;
    uint64_t xid = 0;

    switch (workload) {
    case WORKLOAD_HOT:
    case WORKLOAD_BATCH:
        xid = draw_between(state, newest_pages_xid(history, HOT_PAGES), end);
        break;
    case WORKLOAD_DECAY:
    case WORKLOAD_BATCH_DECAY:
    case WORKLOAD_BURSTS:
        xid = draw_by_age(state, history, DECAY_MEAN_SHARE * (double)end);
        break;
    case WORKLOAD_UNIFORM:
    case WORKLOAD_BATCH_UNIFORM:
        xid = draw_between(state, FIRST_XID, end);
        break;
    case WORKLOAD_MIXED:
        return (uint32_t)(end - 1 - draw_by_age(state, history, MIXED_MEAN_AGE));
    case WORKLOAD_PARENTS:
        xid = draw_between(state, 0, history->parent_xids);
        return (uint32_t)xid << PARENT_DISTANCE_BITS |
               parent_distance(history, first_child_xid(history) + xid);
    case WORKLOAD_WRITES:
        return (uint32_t)draw_between(state, 0, HOT_PAGES);
    case WORKLOAD_TRANSACTIONS:
        return (uint32_t)draw_between(state, 0, CHECKED_AGE_MAX);
    case WORKLOAD_COMMIT:
    case WORKLOAD_COUNT:
        return 0;
    }
    return entry_of(xid, outcome_of(history, xid));
}

void draw_sequence(struct arena *arena)
{
    /* At the default history and above, far more than a cache or a branch predictor can learn. */
    const uint64_t blocks = arena->history.next_xid / 16 / BLOCK_ENTRIES;
    uint64_t state = SEQUENCE_SEED;

    arena->sequence_blocks = blocks < SEQUENCE_BLOCKS_MAX ? (uint32_t)blocks : SEQUENCE_BLOCKS_MAX;
    if (arena->workload == WORKLOAD_TRANSACTIONS) { /* one block of ages, again and again */
        arena->sequence_blocks = 1;
        state = 0;
    }
    for (uint32_t i = 0; i < arena->sequence_blocks * BLOCK_ENTRIES; i++)
        arena->sequence[i] = draw_entry(&state, arena->workload, &arena->history);
}
