/*
 * Extension, eviction, commits, checkpoints, truncation and the end of recovery, in four buffers.
 */
#include "stepped/scenarios.h"

/* A filled page has an aborted probe, and below KEPT_PAGE a committed one. */
enum {
    ABORTED_PROBE = 0,
    VICTIMS_PROBE = 1,
    COMMITTED_PROBE = 2,
    SURVIVORS_PROBE = 3,
    FILLED_PAGES = 8
};

/* ---- The stage ---------------------------------------------------------------------------- */

static void open_stage(stage *on)
{
    slru_layout layout;

    on->config.memory = NULL;
    on->config.memory_size = 0;
    expect_result(slru_plan(&on->config, &layout, NULL), SLRU_OK, NULL);
    on->config.memory_size = (size_t)layout.bytes;
    on->config.memory = shared_memory(on->config.memory_size);
    on->log = open_log(&on->config);
    on->client = open_client(on->log);
}

void stage_create(stage *on, const scenario *script, slru_format format)
{
    *on = (stage){.config = small_config((int)format), .expected.horizon = start_of_page(0)};
    on->config.oldest_xid = on->config.next_xid = start_of_page(0);
    if (!kernel_proves_syncs())
        on->config.flags |= SLRU_NO_SYNC; /* or a death in a sync would need recovery */
    on->config.max_clients = 8;
    if (script->has_summary)
        on->config.summary_bytes = 0;
    open_stage(on);
    script->prepare(on);
}

void stage_crash(stage *on)
{
    const bool is_native = on->config.format == SLRU_FORMAT_NATIVE;

    slru_abandon(on->log);
    slru_client_close(on->client);
    on->config.flags |= SLRU_RECOVER;
    on->config.flags &= ~(uint32_t)SLRU_CREATE;
    on->config.oldest_xid = is_native ? 0 : on->expected.horizon;
    on->config.next_xid = is_native ? 0 : start_of_page(on->expected.pages);
    open_stage(on);
}

static void extend(stage *on, uint32_t pages)
{
    expect_ok(on->client, slru_clog_extend(on->client, start_of_page(pages - 1)));
    on->expected.pages = pages;
}

static void finish(stage *on, uint32_t page, uint32_t probe, slru_status outcome)
{
    expect_ok(on->client, slru_clog_finish(on->client, probe_xid(page, probe), NULL, outcome, 0));
    on->expected.statuses[page][probe] = (int8_t)outcome;
}

static void checkpoint(const stage *on)
{
    expect_ok(on->client, slru_checkpoint(on->client));
}

static void fill(stage *on, uint32_t pages)
{
    for (uint32_t page = 0; page < pages; page++) {
        extend(on, page + 1);
        finish(on, page, ABORTED_PROBE, SLRU_ABORTED);
        if (page < KEPT_PAGE)
            finish(on, page, COMMITTED_PROBE, SLRU_COMMITTED);
    }
}

static void end_recovery(stage *on, uint64_t oldest_running, uint64_t next_xid)
{
    expect_ok(on->client, slru_clog_rewind(on->client, oldest_running, next_xid, NULL, 0));
    model_end_recovery(&on->expected, oldest_running, next_xid);
}

void stage_churn(stage *on)
{
    extend(on, PAGES);
    for (uint32_t page = 0; page < PAGES; page++) {
        if (model_answer(&on->expected, page, SURVIVORS_PROBE) == SLRU_IN_PROGRESS)
            finish(on, page, SURVIVORS_PROBE, SLRU_COMMITTED);
    }
}

/* Each probe is as before the call or as after it, and must stay as it is now. */
static void accept_what_is_there(stage *on, const model *whole)
{
    expect_either(on->client, &on->expected, whole, 0);
    on->expected.horizon = stats_of(on->log).oldest_xid;
    for (uint32_t page = 0; page < on->expected.pages; page++) {
        for (uint32_t probe = 0; probe < PROBES; probe++)
            on->expected.statuses[page][probe] =
                (int8_t)slru_clog_get(on->client, probe_xid(page, probe));
    }
}

/* ---- Extension ---------------------------------------------------------------------------- */

static void prepare_clean_pages(stage *on)
{
    fill(on, FILLED_PAGES);
    checkpoint(on);
}

static int extend_by_two(slru_client *client)
{
    return slru_clog_extend(client, start_of_page(FILLED_PAGES + 1));
}

static void predict_two_more(model *expected)
{
    expected->pages = FILLED_PAGES + 2;
}

static void extend_to_the_last(stage *on, const model *whole)
{
    (void)whole;
    extend(on, PAGES);
}

static void prepare_redo(stage *on)
{
    fill(on, 1);
    checkpoint(on);
    stage_crash(on);
    extend(on, 2);
    finish(on, 1, ABORTED_PROBE, SLRU_ABORTED);
}

static int extend_in_redo(slru_client *client)
{
    return slru_clog_extend(client, start_of_page(2));
}

static void predict_third_page(model *expected)
{
    expected->pages = 3;
}

/* Whoever tidies up after the extension must not bring back the page that this erases. */
static void end_recovery_below(stage *on, const model *whole)
{
    (void)whole;
    end_recovery(on, probe_xid(0, SURVIVORS_PROBE), probe_xid(0, SURVIVORS_PROBE));
    expect_either(on->client, &on->expected, &on->expected, 0);
}

/* ---- Eviction ----------------------------------------------------------------------------- */

/* Every buffer is changed after a checkpoint, so a native log's eviction needs the journal. */
static void prepare_dirty_pages(stage *on)
{
    prepare_clean_pages(on);
    for (uint32_t page = FILLED_PAGES; page-- > KEPT_PAGE + 1;)
        finish(on, page, COMMITTED_PROBE, SLRU_COMMITTED);
}

static int commit_on_old_page(slru_client *client)
{
    return slru_clog_commit(client, probe_xid(0, VICTIMS_PROBE), 0);
}

static void predict_old_commit(model *expected)
{
    expected->statuses[0][VICTIMS_PROBE] = SLRU_COMMITTED;
}

/* ---- A tree commit ------------------------------------------------------------------------ */

/* The top's page has a member too, and the others are on the next two pages. */
static const struct {
    uint32_t page;
    uint32_t probe;
} tree[] = {{FILLED_PAGES - 3, VICTIMS_PROBE},
            {FILLED_PAGES - 3, COMMITTED_PROBE},
            {FILLED_PAGES - 2, VICTIMS_PROBE},
            {FILLED_PAGES - 1, VICTIMS_PROBE}};

static uint64_t member(size_t index)
{
    return probe_xid(tree[index].page, tree[index].probe);
}

static int commit_tree(slru_client *client)
{
    const uint64_t subxids[] = {member(1), member(2), member(3)};

    return slru_clog_commit_tree(client, member(0), subxids, COUNT_OF(subxids), 0);
}

static void predict_tree(model *expected)
{
    for (size_t i = 0; i < COUNT_OF(tree); i++)
        expected->statuses[tree[i].page][tree[i].probe] = SLRU_COMMITTED;
}

/* A tree is never half visible, and one that is half done is in doubt until it is repeated. */
static void resolve_doubt(stage *on, const model *whole)
{
    unsigned seen = 0;
    uint64_t doubt = 0;

    for (size_t i = 0; i < COUNT_OF(tree); i++) {
        const int status = slru_clog_get(on->client, member(i));

        expect(status >= 0);
        seen |= 1U << status;
    }
    expect(!(seen & 1U << SLRU_COMMITTED) || !(seen & 1U << SLRU_IN_PROGRESS));
    if (slru_clog_in_doubt(on->client, &doubt, 1) != 0) {
        expect_equal(doubt, member(0));
        expect_call(on->client, slru_checkpoint(on->client), SLRU_EINDOUBT);
        expect_ok(on->client, commit_tree(on->client));
        seen = 1U << SLRU_COMMITTED;
    }
    if (seen != 1U << SLRU_IN_PROGRESS) {
        expect_equal(seen, 1U << SLRU_COMMITTED);
        on->expected = *whole;
    }
}

/* ---- A reserved commit -------------------------------------------------------------------- */

static int reserve_and_commit(slru_client *client)
{
    const uint64_t xid = probe_xid(0, VICTIMS_PROBE);
    int result = slru_clog_reserve(client, &xid, 1);

    if (result == SLRU_OK)
        result = slru_clog_begin_commit(client, xid);
    return result == SLRU_OK ? commit_on_old_page(client) : result;
}

/* The dead client's commit keeps nobody from aborting it, and its reservation takes no buffer. */
static void abort_unless_committed(stage *on, const model *whole)
{
    const uint64_t xids[] = {start_of_page(1), start_of_page(2)};

    expect_ok(on->client, slru_clog_reserve(on->client, xids, COUNT_OF(xids)));
    expect_ok(on->client, slru_clog_reserve(on->client, NULL, 0));
    accept_what_is_there(on, whole);
    if (on->expected.statuses[0][VICTIMS_PROBE] != SLRU_COMMITTED)
        finish(on, 0, VICTIMS_PROBE, SLRU_ABORTED);
}

/* ---- A checkpoint ------------------------------------------------------------------------- */

static void predict_no_change(model *expected)
{
    (void)expected;
}

/* ---- Truncation --------------------------------------------------------------------------- */

static uint64_t new_horizon(void)
{
    return probe_xid(KEPT_PAGE + 1, COMMITTED_PROBE);
}

static void prepare_truncation(stage *on)
{
    prepare_clean_pages(on);
    finish(on, 1, VICTIMS_PROBE, SLRU_COMMITTED);
    finish(on, KEPT_PAGE + 1, COMMITTED_PROBE, SLRU_COMMITTED);
}

static int truncate_log(slru_client *client)
{
    return slru_clog_truncate(client, new_horizon());
}

static void predict_horizon(model *expected)
{
    expected->horizon = new_horizon();
}

/* A horizon that was made durable and not yet published may come into force with a checkpoint. */
static void checkpoint_and_accept(stage *on, const model *whole)
{
    checkpoint(on);
    accept_what_is_there(on, whole);
}

/* ---- The end of recovery ------------------------------------------------------------------ */

/* It aborts on two pages, and erases part of a page and all from KEPT_PAGE on. */
static uint64_t oldest_running(void)
{
    return probe_xid(KEPT_PAGE - 2, SURVIVORS_PROBE);
}

static uint64_t next_xid(void)
{
    return probe_xid(KEPT_PAGE - 1, VICTIMS_PROBE) + 1;
}

static void prepare_recovery(stage *on)
{
    fill(on, KEPT_PAGE - 1);
    for (uint32_t page = KEPT_PAGE - 1; page < FILLED_PAGES; page++) {
        extend(on, page + 1);
        finish(on, page, ABORTED_PROBE, SLRU_ABORTED);
        finish(on, page, COMMITTED_PROBE, SLRU_ABORTED);
    }
    checkpoint(on);
    stage_crash(on);
    finish(on, KEPT_PAGE + 1, VICTIMS_PROBE, SLRU_ABORTED);
}

/* Having ended already is SLRU_EINVAL, and the sweep sees to it that the log is not recovering. */
static int end_recovery_early(slru_client *client)
{
    const int result = slru_clog_rewind(client, oldest_running(), next_xid(), NULL, 0);

    return result == SLRU_EINVAL ? SLRU_OK : result;
}

static void predict_recovery(model *expected)
{
    model_end_recovery(expected, oldest_running(), next_xid());
}

/* Redo goes on, over pages that may have been erased. The library may insist on a repetition. */
static void resume_redo(stage *on, const model *whole)
{
    model extended = *whole;

    if (slru_clog_extend(on->client, start_of_page(FILLED_PAGES - 1)) != SLRU_OK) {
        expect_contains(slru_client_error(on->client)->message, "repeat");
        expect_ok(on->client, end_recovery_early(on->client));
        on->expected = *whole;
        return;
    }
    extended.pages = FILLED_PAGES;
    accept_what_is_there(on, &extended);
}

const scenario scenarios[] = {
    {"extension", true, prepare_clean_pages, extend_by_two, predict_two_more, extend_to_the_last},
    {"extension in redo", false, prepare_redo, extend_in_redo, predict_third_page,
     end_recovery_below},
    {"eviction", false, prepare_dirty_pages, commit_on_old_page, predict_old_commit,
     accept_what_is_there},
    {"eviction to the summary", true, prepare_dirty_pages, commit_on_old_page, predict_old_commit,
     accept_what_is_there},
    {"tree commit", false, prepare_clean_pages, commit_tree, predict_tree, resolve_doubt},
    {"reserved commit", false, prepare_clean_pages, reserve_and_commit, predict_old_commit,
     abort_unless_committed},
    {"checkpoint", false, prepare_dirty_pages, slru_checkpoint, predict_no_change,
     accept_what_is_there},
    {"truncation", true, prepare_truncation, truncate_log, predict_horizon, checkpoint_and_accept},
    {"end of recovery", false, prepare_recovery, end_recovery_early, predict_recovery, resume_redo},
    {"end of recovery with a summary", true, prepare_recovery, end_recovery_early, predict_recovery,
     resume_redo},
};

const size_t scenario_count = COUNT_OF(scenarios);
