/* Random work for an engine. */
#include "disk/workload.h"

#include "disk/audit.h"
#include "disk/story.h"
#include "support/all.h"

#include <errno.h>
#include <slru/clog.h>

static uint64_t roll(sim_engine *engine, uint64_t bound)
{
    return random_below(&engine->random, bound);
}

static bool one_in(sim_engine *engine, uint64_t odds)
{
    return roll(engine, odds) == 0;
}

/* One of [first, next), which is not empty; often one of the newest. */
static uint64_t pick_entry(sim_engine *engine, uint64_t first)
{
    const uint64_t next = engine->model.next;
    const uint64_t newest = engine->geometry.page_entries / 128 + 1;
    const uint64_t span = one_in(engine, 3) ? slru_min(next - first, newest) : next - first;
    return next - 1 - roll(engine, span);
}

/* By a few entries, to the very end of a page, by a few pages, or by more than a segment. */
static void step_extend(sim_engine *engine)
{
    const log_model *model = &engine->model;
    const uint64_t page_entries = engine->geometry.page_entries;
    uint64_t next = model->next + 1 + roll(engine, 3 * page_entries);
    if (one_in(engine, 5))
        next = model->next + 1 + roll(engine, page_entries / 128 + 1);
    else if (one_in(engine, 5))
        next = slru_divide_up(next, page_entries) * page_entries;
    else if (one_in(engine, 40))
        next += SLRU_SEGMENT_PAGES * page_entries;
    while (model_is_reserved(model, next - 1))
        next++;
    if (next / page_entries - model->first_page < MODEL_PAGES_MAX - 1)
        engine_change(engine, (wal_record){.type = RECORD_EXTEND, .next = next}, false);
}

static bool is_running(const log_model *model, uint64_t xid)
{
    return xid < model->next && xid != model->prepared && !model_is_reserved(model, xid) &&
           model_status(model, xid) == SLRU_IN_PROGRESS;
}

/* Finishes up to `count` running xids. */
static void finish_running(sim_engine *engine, record_type type, uint64_t count, uint64_t stride)
{
    wal_record record = {.type = type,
                         .entry = pick_entry(engine, engine->model.oldest_running),
                         .stride = (uint32_t)stride};
    while (record.count < count && is_running(&engine->model, record_member(&record, record.count)))
        record.count++;
    if (record.count > 0)
        engine_change(engine, record, one_in(engine, 6));
}

/* A prepared xid stays in progress through checkpoints and recoveries, until the next such step. */
static void prepare_or_commit(sim_engine *engine)
{
    const log_model *model = &engine->model;
    const uint64_t xid = pick_entry(engine, model->oldest_running);
    if (model->prepared)
        engine_change(engine,
                      (wal_record){.type = RECORD_COMMIT, .entry = model->prepared, .count = 1},
                      false);
    else if (is_running(model, xid))
        engine_change(engine, (wal_record){.type = RECORD_PREPARE, .entry = xid}, true);
}

static void change_statuses(sim_engine *engine)
{
    const uint64_t choice = roll(engine, 12);
    const uint64_t stride = 1 + roll(engine, SLRU_CLOG_XIDS_PER_PAGE);
    if (choice < 2)
        finish_running(engine, RECORD_COMMIT, 1, 1);
    else if (choice < 5)
        finish_running(engine, RECORD_COMMIT, RECORD_MEMBERS_MAX, 1); /* enough for the summary */
    else if (choice < 8)
        finish_running(engine, RECORD_COMMIT_TREE, 2 + roll(engine, 8), stride);
    else if (choice < 11)
        finish_running(engine, RECORD_ABORT, 1 + roll(engine, 3), stride);
    else
        prepare_or_commit(engine);
}

/* A parent has no LSN, so its record is flushed first unless losing it loses the xid too. */
static void change_parent(sim_engine *engine)
{
    const log_model *model = &engine->model;
    const bool is_new = one_in(engine, 3);
    const uint64_t xid = is_new ? model->next : pick_entry(engine, model->horizon);
    const uint64_t distance = 1 + roll(engine, 5000);
    if (xid <= distance || model_is_reserved(model, xid) ||
        model_is_reserved(model, xid - distance) || (!is_new && model_parent(model, xid) != 0))
        return;
    const wal_record record = {
        .type = RECORD_PARENT, .entry = xid, .value = distance, .next = xid + 1};
    engine_change(engine, record, !is_new);
}

/* Most ranges span sectors, so that a power cut can tear them. */
static void change_page(sim_engine *engine)
{
    wal_record record = {.type = RECORD_WRITE};
    record.entry = pick_entry(engine, engine->model.horizon);
    record.value = random_next(&engine->random);
    record.bytes = (uint32_t)(sizeof record.value + roll(engine, 4 * SLRU_SECTOR_BYTES));
    record.offset = (uint32_t)roll(engine, SLRU_PAGE_BYTES - record.bytes + 1);
    engine_change(engine, record, one_in(engine, 6));
}

static void step_change(sim_engine *engine)
{
    const log_model *model = &engine->model;
    const bool is_clog = engine->geometry.kind == SLRU_KIND_CLOG;
    if ((is_clog ? model->oldest_running : model->horizon) == model->next)
        step_extend(engine);
    else if (is_clog)
        change_statuses(engine);
    else if (engine->geometry.kind == SLRU_KIND_SUBTRANS)
        change_parent(engine);
    else
        change_page(engine);
}

static void step_look_up(sim_engine *engine)
{
    for (int i = 0; i < 3; i++)
        audit_record(engine, &engine->wal.records[roll(engine, engine->wal.ever_written)]);
}

static void step_checkpoint(sim_engine *engine)
{
    const log_model *model = &engine->model;
    const uint64_t running = model->next - model->oldest_running;
    engine_checkpoint(engine, model->oldest_running + roll(engine, running / 2 + 1));
    audit_durable(engine);
}

static void step_truncate(sim_engine *engine)
{
    const log_model *model = &engine->model;
    const uint64_t limit = model->prepared ? model->prepared : model->next;
    const uint64_t horizon =
        one_in(engine, 5) ? limit : model->horizon + roll(engine, limit - model->horizon + 1);
    if (horizon == model->horizon || model_is_reserved(model, horizon))
        return;
    engine_change(engine, (wal_record){.type = RECORD_TRUNCATE, .entry = horizon}, true);
    audit_segments(engine);
}

static void step_flush_wal(sim_engine *engine)
{
    sim_wal *wal = &engine->wal;
    wal->flushed += (uint32_t)roll(engine, wal->written - wal->flushed + 1);
    slru_wal_flushed(engine->log, wal->flushed);
}

static void step_reopen(sim_engine *engine)
{
    const bool closed = engine_stop(engine);
    engine_start(engine, !closed || one_in(engine, 4));
}

static void step_restart(sim_engine *engine)
{
    engine_restart(engine);
    audit_durable(engine);
    workload_reuse_xids(engine);
}

static void arm_some_fault(sim_engine *engine)
{
    static const fault faults[] = {
        {"a sync that forgets", CALL_SYNC, .system_errno = EIO},
        {"a sync that drops", CALL_SYNC, .system_errno = EIO, .drops_data = true},
        {"a failed directory sync", CALL_SYNC_DIRECTORY, .system_errno = EIO},
        {"a full disk", CALL_WRITE, .system_errno = ENOSPC},
        {"a short write", CALL_WRITE, .short_bytes = 4096},
    };
    const fault *chosen = &faults[roll(engine, COUNT_OF(faults))];
    const uint64_t skip = roll(engine, 3);

    /*
     * A sync can fail in a step that the call could do without, such as loading a page ahead. The
     * next checkpoint then reports it, and that must not be blamed on a later fault.
     */
    if (!(stats_of(engine->log).state & SLRU_STATE_SYNC_FAILED))
        fault_arm(chosen, skip, 1);
}

static void take_step(sim_engine *engine)
{
    static const struct {
        void (*take)(sim_engine *engine);
        uint32_t percent;
    } steps[] = {
        {step_change, 45},    {step_extend, 20},  {step_look_up, 7},
        {step_checkpoint, 8}, {step_truncate, 6}, {engine_write_behind, 5},
        {step_flush_wal, 3},  {step_reopen, 3},   {step_restart, 3},
    };
    size_t chosen = 0;
    for (uint64_t left = roll(engine, 100); left >= steps[chosen].percent; chosen++)
        left -= steps[chosen].percent;
    steps[chosen].take(engine);
}

void workload_run(sim_engine *engine, uint32_t steps, bool with_faults)
{
    for (uint32_t i = 0; i < steps; i++) {
        if (with_faults && one_in(engine, 20))
            arm_some_fault(engine);
        take_step(engine);
    }
}

void workload_change(sim_engine *engine, uint32_t steps)
{
    for (uint32_t i = 0; i < steps; i++)
        step_change(engine);
}

void workload_reuse_xids(sim_engine *engine)
{
    const sim_wal *wal = &engine->wal;
    for (uint32_t i = wal->written; i < wal->ever_written; i++) {
        wal_record record = wal->records[i];
        if (record.type == RECORD_ABORT && record.entry >= engine->model.next) {
            record.type = RECORD_COMMIT_TREE;
            engine_change(engine, record, false);
            return;
        }
    }
}

void workload_finish(sim_engine *engine)
{
    audit_lookups(engine);
    while (!engine_stop(engine))
        engine_start(engine, true);
    audit_durable(engine);
    audit_segments(engine);
    insist(!file_exists(scratch_region_path(engine->config.directory)), "the region is left over");
}
