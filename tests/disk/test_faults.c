/*
 * Fails the Nth call of a workload for every N, once and then persistently. The engine checks each
 * report and repeats the call, which would time out on a lock left held. The log must then equal
 * the model, and nothing may have leaked.
 */
#include "disk/arena.h"
#include "disk/audit.h"
#include "disk/heap.h"
#include "disk/story.h"
#include "disk/workload.h"
#include "support/all.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

enum {
    STEPS = 8, /* in each of the script's three stretches */
    INTERRUPTIONS = 5,
    SPACE_CALLS = CALL_OPEN | CALL_WRITE | CALL_RESIZE | CALL_RENAME | CALL_SYNC
};

typedef struct sweep {
    fault fault;
    bool is_absorbed; /* the library carries on, and no call fails */
} sweep;

static const sweep sweeps[] = {
    {{"EIO", CALL_ANY_IO, .system_errno = EIO}, false},
    {{"a sync that drops", CALL_SYNC, .system_errno = EIO, .drops_data = true}, false},
    {{"ENOSPC", SPACE_CALLS, .system_errno = ENOSPC}, false},
    {{"ENOSPC part-way", CALL_WRITE, .system_errno = ENOSPC, .short_bytes = 4096}, false},
    {{"EMFILE", CALL_OPEN | CALL_LIST, .system_errno = EMFILE}, false},
    {{"a failed WAL hook", CALL_WAL_FLUSH, .system_errno = EDQUOT}, false},
    {{"a failed allocation", CALL_ALLOCATE, .system_errno = ENOMEM}, false},
    {{"EINTR", CALL_ANY_IO, .system_errno = EINTR}, true},
    {{"a short transfer", CALL_READ | CALL_WRITE, .short_bytes = 300}, true},
};

typedef struct resources {
    int64_t heap_blocks;
    unsigned descriptors;
    unsigned regions;
} resources;

/* Mappings of any log's region. */
static unsigned mapped_regions(void)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    expect(maps != NULL);
    unsigned count = 0;
    for (char line[512]; fgets(line, sizeof line, maps);)
        count += strstr(line, "/dev/shm/slru-") != NULL;
    expect_system(fclose(maps));
    return count;
}

static resources resources_held(void)
{
    return (resources){heap_blocks(), open_descriptors(), mapped_regions()};
}

static void expect_no_leak(const resources *before)
{
    const resources after = resources_held();
    expect_equal(after.heap_blocks, before->heap_blocks);
    expect_equal(after.descriptors, before->descriptors);
    expect_equal(after.regions, before->regions);
}

/* Seven pages across the end of a segment, more than there are buffers. */
static void spread_out(sim_engine *engine)
{
    const wal_record record = {.type = RECORD_EXTEND,
                               .next = engine->model.next + 7 * engine->geometry.page_entries};
    engine_change(engine, record, true);
}

/* Whatever the random steps are, every kind of call is made. */
static void run_script(sim_engine *engine)
{
    const log_model *model = &engine->model;
    engine_start(engine, false);
    spread_out(engine);
    workload_change(engine, STEPS);
    engine_checkpoint(engine, model->oldest_running);
    audit_durable(engine);

    workload_change(engine, STEPS);
    engine_write_behind(engine);
    engine_restart(engine);
    audit_durable(engine);
    audit_lookups(engine);

    engine_start(engine, !engine_stop(engine));
    spread_out(engine);
    workload_run(engine, STEPS, false);
    if (model->prepared == 0)
        engine_change(engine, (wal_record){.type = RECORD_TRUNCATE, .entry = model->next}, true);
    workload_finish(engine);
}

static void check_write_ahead(void *engine)
{
    audit_write_ahead(engine);
}

/* Returns how many runs the fault struck. */
static uint64_t run_sweep(size_t variant, const sweep *plan, uint64_t times, uint64_t *failures)
{
    const char *directory = scratch_path("log");
    const resources before = resources_held();
    uint64_t skip = 0;
    for (bool struck = true; struck; skip += struck) {
        const size_t memory = arena_mark();
        const size_t story =
            story_add("%s, %s %s at call %" PRIu64, log_variants[variant].name, plan->fault.name,
                      times == 1 ? "once" : "again and again", skip + 1);
        sim_engine *engine = engine_create(&log_variants[variant], directory, variant);
        if (plan->fault.calls == CALL_WAL_FLUSH) {
            engine->disk->observe = check_write_ahead;
            engine->disk->observer = engine;
        }
        fault_arm(&plan->fault, skip, times);
        run_script(engine);
        fault_disarm();

        struck = fault_struck() != NULL;
        insist(!plan->is_absorbed || engine->failures == 0, "a call failed");
        insist(heap_blocks() == before.heap_blocks, "memory has leaked");
        *failures += engine->failures;
        story_rewind(story);
        arena_release(memory);
    }
    expect_no_leak(&before);
    return skip;
}

static bool can_strike(const fault *armed, const log_variant *variant)
{
    if (armed->calls == CALL_WAL_FLUSH)
        return variant->kind != SLRU_KIND_SUBTRANS;
    return armed->calls != CALL_SYNC || !variant->temporary;
}

START_TEST(every_call_may_fail)
{
    const size_t variant = (size_t)_i;
    uint64_t runs = 0;
    for (const sweep *plan = sweeps; plan < sweeps + COUNT_OF(sweeps); plan++) {
        if (!can_strike(&plan->fault, &log_variants[variant]))
            continue;
        const uint64_t persistent =
            plan->fault.system_errno == EINTR ? INTERRUPTIONS : FAULT_FOR_EVER;
        uint64_t failures = 0;
        const uint64_t struck = run_sweep(variant, plan, 1, &failures) +
                                run_sweep(variant, plan, persistent, &failures);
        insist(struck > 0 && (plan->is_absorbed || failures > 0), "%s had no effect on a %s",
               plan->fault.name, log_variants[variant].name);
        runs += struck;
    }
    printf("# %s: %" PRIu64 " runs with a fault\n", log_variants[variant].name, runs);
    expect_system(fflush(stdout));
}
END_TEST

/* On real files, and for the descriptors that do not go through the I/O table. */
START_TEST(opening_may_run_out_of_descriptors)
{
    slru_config config = small_config(_i);
    test_log opened = test_log_open(&config);
    mark_pages(opened.client, 0, 6);
    test_log_close(opened);

    const resources before = resources_held();
    const unsigned first_free = lowest_free_descriptor();
    unsigned refusals = 0;
    for (;; refusals++) {
        slru_error error;
        limit_descriptors(first_free + refusals);
        const int result = try_open(&config, &opened.log, &error);
        unlimit_descriptors();
        if (result == SLRU_OK)
            break;
        expect_equal(error.system_errno, EMFILE);
        expect(result == SLRU_EIO || result == SLRU_EREGION);
        expect_no_leak(&before);
        expect(!file_exists(scratch_region_path(config.directory)));
    }
    expect_at_least(refusals, 3);
    opened.client = open_client(opened.log);
    expect_marks(opened.client, 0, 6);
    test_log_close(opened);
}
END_TEST

void add_tests(Suite *suite)
{
    add_loop_test(suite, every_call_may_fail, VARIANTS);
    add_loop_test(suite, opening_may_run_out_of_descriptors, FORMATS);
}
