/*
 * Power cuts at every I/O of random workloads, and of some of the recoveries that follow.
 * SLRU_CRASH_STATES says how many distinct states of the disk to recover from.
 *
 * A small engine with its own WAL runs on a simulated disk, with every kind of log, change, death
 * and failed sync. The power is cut before every call that follows a change to the disk or to the
 * flushed WAL; file.h, disk.h and wal.h say what a cut may leave. The engine then recovers from
 * each state, assigns the lost xids again and closes the log. audit.h has the checks made on the
 * way, against a model built from the WAL alone, and slru-dump verify must pass a sample of states.
 */
#include "disk/arena.h"
#include "disk/audit.h"
#include "disk/story.h"
#include "disk/verify.h"
#include "disk/workload.h"
#include "support/all.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    DEFAULT_STATES = 12000,
    WORKLOAD_STEPS = 48,
    STEPS_AFTER_RECOVERY = 3,
    CUT_DEPTH_MAX = 3,        /* the workload, its recovery, and the recovery from that */
    RECOVERIES_PER_CUT = 400, /* one in so many is cut in its turn */
    STATES_PER_VERIFICATION = 40,
    STATES_PER_REPORT = 100000
};

/* A set of hashes, by open addressing. */
typedef struct hash_set {
    uint64_t *slots;
    size_t capacity;
    size_t count;
} hash_set;

typedef struct crash_state {
    struct crash_state *next;
    sim_disk *disk;
    sim_wal wal;
    uint64_t call; /* the one that the cut came before */
    bool is_new;   /* no earlier state had this disk */
} crash_state;

typedef struct campaign {
    hash_set disks;
    hash_set disks_with_wal;
    uint64_t workloads;
    uint64_t recoveries;
    uint64_t states_by_depth[CUT_DEPTH_MAX];
    uint64_t states_by_variant[VARIANTS];
    uint64_t verified;
    size_t variant;
    sim_engine *engine;
    const char *copy_path;
} campaign;

/* Collects the crash states of one run, to recover from once the run is over. */
typedef struct cutter {
    campaign *campaign;
    random_source random;
    uint64_t last_progress;
    crash_state *states;
} cutter;

static hash_set set_create(size_t members_max)
{
    hash_set set = {.capacity = 2 * members_max};
    set.slots = shared_memory(set.capacity * sizeof *set.slots);
    return set;
}

/* Returns false if it was a member already. */
static bool set_add(hash_set *set, uint64_t hash)
{
    hash |= 1; /* zero marks a free slot */
    size_t at = (size_t)(hash / 2 % set->capacity);
    for (; set->slots[at] != 0; at = (at + 1) % set->capacity)
        if (set->slots[at] == hash)
            return false;
    expect_at_most(++set->count, set->capacity - 1);
    set->slots[at] = hash;
    return true;
}

static void cut_power(cutter *self, const cut_fate *fate)
{
    campaign *run = self->campaign;
    const sim_engine *engine = run->engine;
    const size_t mark = arena_mark();
    crash_state *state = arena_take(sizeof *state);
    state->disk = disk_cut(engine->disk, fate, &self->random);
    state->wal = engine->wal;
    state->call = engine->disk->calls;
    wal_crash(&state->wal, &self->random);

    const uint64_t key[] = {disk_hash(state->disk), run->workloads, state->wal.written};
    if (!set_add(&run->disks_with_wal, slru_checksum(key, sizeof key))) {
        arena_release(mark);
        return;
    }
    state->is_new = set_add(&run->disks, key[0]);
    state->next = self->states;
    self->states = state;
}

/* All or nothing of each of the contents, the lengths and the names. */
static cut_fate extreme_fate(random_source *random)
{
    const uint64_t bits = random_next(random);
    return (cut_fate){.sector_percent = bits & 1 ? 100 : 0,
                      .length_percent = bits & 2 ? 100 : 0,
                      .name_percent = bits & 4 ? 100 : 0};
}

static cut_fate mixed_fate(random_source *random, slru_format format)
{
    /* Without checksums, nothing can be promised of a disk that leaves noise. */
    return (cut_fate){.sector_percent = (uint32_t)random_below(random, 100),
                      .length_percent = 50,
                      .name_percent = 50,
                      .keeps_between = true,
                      .tears = format == SLRU_FORMAT_NATIVE && random_below(random, 4) != 0};
}

static void before_each_call(void *observer)
{
    cutter *self = observer;
    const sim_engine *engine = self->campaign->engine;

    /* A cut here could leave nothing that one at the call before could not. */
    const uint64_t progress = (engine->disk->changes << 32) + engine->wal.flushed + 1;
    if (progress == self->last_progress)
        return;
    self->last_progress = progress;

    audit_write_ahead(engine);
    const cut_fate extreme = extreme_fate(&self->random);
    const cut_fate mixed = mixed_fate(&self->random, engine->geometry.format);
    cut_power(self, &extreme);
    cut_power(self, &mixed);
}

static void start_cutting(cutter *self, campaign *run)
{
    *self = (cutter){.campaign = run, .random = {random_next(&run->engine->random)}};
    run->engine->disk->observe = before_each_call;
    run->engine->disk->observer = self;
}

static void recover_from(campaign *run, const crash_state *state, bool with_faults)
{
    sim_engine *engine = run->engine;
    const bool verifies = state->is_new && run->recoveries % STATES_PER_VERIFICATION == 0;
    const bool has_promises = state->wal.written > 0 && !engine->temporary;
    if (verifies && has_promises && verify_copy(engine, run->copy_path, "before recovery"))
        run->verified++;
    audit_crashed(engine);

    engine_start(engine, true);
    audit_durable(engine);
    workload_reuse_xids(engine);
    workload_run(engine, STEPS_AFTER_RECOVERY, with_faults);
    workload_finish(engine);
    fault_disarm();
    if (verifies && verify_copy(engine, run->copy_path, "after recovery"))
        run->verified++;
    run->recoveries++;
}

/* NOLINTNEXTLINE(misc-no-recursion): at most CUT_DEPTH_MAX deep */
static void recover_from_all(cutter *cuts, unsigned depth)
{
    campaign *run = cuts->campaign;
    before_each_call(cuts); /* once more, after the last call */
    for (const crash_state *state = cuts->states; state; state = state->next) {
        const size_t memory = arena_mark();
        const size_t story = story_add(", cut before call %" PRIu64, state->call);
        run->states_by_depth[depth] += state->is_new;
        run->states_by_variant[run->variant] += state->is_new;
        engine_attach(run->engine, state->disk, &state->wal);

        cutter again;
        const bool cuts_again =
            depth + 1 < CUT_DEPTH_MAX && random_below(&cuts->random, RECOVERIES_PER_CUT) == 0;
        if (cuts_again)
            start_cutting(&again, run);
        recover_from(run, state, cuts_again);
        if (cuts_again)
            recover_from_all(&again, depth + 1);
        story_rewind(story);
        arena_release(memory);
    }
}

/* Indexes of log_variants. The commit logs have the most ways to go wrong. */
static const size_t turns[] = {0, 1, 2, 0, 3, 0, 5, 1, 0, 2, 4, 0, 1, 6};

static void run_workload(campaign *run, const char *directory)
{
    run->variant = turns[run->workloads % COUNT_OF(turns)];
    const log_variant *variant = &log_variants[run->variant];
    const size_t memory = arena_mark();
    const size_t story = story_add("%s, workload %" PRIu64, variant->name, run->workloads);
    run->engine = engine_create(variant, directory, run->workloads);

    cutter cuts;
    start_cutting(&cuts, run);
    engine_start(run->engine, false);
    workload_run(run->engine, WORKLOAD_STEPS, true);
    workload_finish(run->engine);
    fault_disarm();
    recover_from_all(&cuts, 0);

    story_rewind(story);
    arena_release(memory);
    run->workloads++;
}

static size_t states_wanted(void)
{
    const char *given = getenv("SLRU_CRASH_STATES");
    if (!given)
        return DEFAULT_STATES;
    char *end;
    const unsigned long states = strtoul(given, &end, 10);
    if (*end != '\0' || states < DEFAULT_STATES || states > 100000000) {
        printf("Bail out! SLRU_CRASH_STATES must be from %d to 100000000\n", DEFAULT_STATES);
        exit(EXIT_FAILURE);
    }
    return states;
}

static void report(const campaign *run)
{
    printf("# %zu distinct crash states: %" PRIu64 " in %" PRIu64 " workloads, %" PRIu64
           " in recoveries, %" PRIu64 " in recoveries from those\n",
           run->disks.count, run->states_by_depth[0], run->workloads, run->states_by_depth[1],
           run->states_by_depth[2]);
    for (size_t i = 0; i < VARIANTS; i++)
        printf("#   %s: %" PRIu64 "\n", log_variants[i].name, run->states_by_variant[i]);
    printf("# %" PRIu64 " recoveries; %" PRIu64 " directories checked by slru-dump verify\n",
           run->recoveries, run->verified);
    expect_system(fflush(stdout));
}

START_TEST(redo_repairs_every_power_cut)
{
    const size_t wanted = states_wanted();
    campaign run = {.disks = set_create(2 * wanted),
                    .disks_with_wal = set_create(4 * wanted),
                    .copy_path = scratch_path("copy")};
    const char *directory = scratch_path("log");
    while (run.disks.count < wanted) {
        const size_t goal = (size_t)slru_min(wanted, run.disks.count + STATES_PER_REPORT);
        while (run.disks.count < goal || run.workloads < COUNT_OF(turns))
            run_workload(&run, directory);
        report(&run);
    }

    for (size_t i = 0; i < VARIANTS; i++)
        expect_at_least(run.states_by_variant[i], 1);
    expect_at_least(run.states_by_depth[1], 1);
}
END_TEST

void add_tests(Suite *suite)
{
    tcase_set_timeout(add_test(suite, redo_repairs_every_power_cut), (double)states_wanted() / 20);
}
