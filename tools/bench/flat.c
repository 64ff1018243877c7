/* The limit: every status in one shared array, with no files, bounds or recovery. */
#include <string.h>
#include <sys/mman.h>

#include "draw.h"
#include "entrant.h"
#include "worker.h"

/* Only the part that is touched takes memory. */
#define ARRAY_BYTES ((size_t)((XID_LIMIT + PAGE_XIDS) / 4))

static int flat_status(void *array, uint64_t xid)
{
    _Atomic uint8_t *statuses = array;

    return atomic_load(&statuses[xid / 4]) >> (xid % 4 * 2) & 3;
}

static int flat_extend(void *array, uint64_t xid)
{
    (void)array;
    (void)xid;
    return 0;
}

static int flat_commit(void *array, uint64_t xid)
{
    _Atomic uint8_t *statuses = array;

    atomic_fetch_or(&statuses[xid / 4], (uint8_t)(ANSWER_COMMITTED << (xid % 4 * 2)));
    return 0;
}

static int64_t flat_parent(void *array, uint64_t xid)
{
    _Atomic uint32_t *parents = array;

    return atomic_load(&parents[xid]);
}

static int flat_set_parent(void *array, uint64_t xid, uint64_t parent)
{
    _Atomic uint32_t *parents = array;

    atomic_store(&parents[xid], (uint32_t)parent);
    return 0;
}

static int flat_checkpoint(void *array)
{
    (void)array;
    return 0;
}

static uint64_t flat_misses(void *array)
{
    (void)array;
    return 0;
}

static bool flat_run(struct worker *worker, const uint32_t *entries, uint32_t count);

static const struct operations flat_operations = {
    .run = flat_run,
    .status = flat_status,
    .extend = flat_extend,
    .commit = flat_commit,
    .parent = flat_parent,
    .set_parent = flat_set_parent,
    .checkpoint_parents = flat_checkpoint,
    .misses = flat_misses,
};

static bool flat_run(struct worker *worker, const uint32_t *entries, uint32_t count)
{
    return workload_run(worker, &flat_operations, entries, count);
}

void flat_start(struct entrant *entrant)
{
    const int flags = MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE;
    /* cppcheck-suppress invalidFunctionArg ; an anonymous mapping takes -1 */
    void *array = mmap(NULL, ARRAY_BYTES, PROT_READ | PROT_WRITE, flags, -1, 0);
    size_t bytes = entrant->setup.history.parent_xids * sizeof(uint32_t);
    uint32_t index;

    if (array == MAP_FAILED)
        fail("cannot map the flat array: %m");
    if (entrant->setup.workload != WORKLOAD_PARENTS) {
        const uint8_t *statuses = packed_history(&entrant->setup.history, &bytes);

        memcpy(array, statuses, bytes);
    }
    entrant->arena->memory_bytes = bytes;
    if (entrant_fork_workers(entrant, &index))
        worker_serve(entrant->arena, index, &flat_operations, array);
    munmap(array, ARRAY_BYTES);
}
