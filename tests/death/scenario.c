/* The scenarios, and setting the stage for one. */
#include "death/scenario.h"

#include "death/marked.h"

static void set(const actor *self, uint64_t page, uint32_t index)
{
    expect_done(self, actor_set(self, (cell){page, index}));
}

/* ---- Preparations ------------------------------------------------------------------------- */

static void dirty_every_buffer(actor *self)
{
    for (uint64_t page = END_PAGE - SLRU_BUFFERS_MIN; page < END_PAGE; page++)
        set(self, page, CELL_OF_PREPARATION);
}

static void dirty_both_segments(actor *self)
{
    expect_done(self, actor_extend(self, END_PAGE + 1));
    set(self, FIRST_PAGE, CELL_OF_PREPARATION);
}

static const uint64_t summarised_xid = OLD_PAGE * PAGE_XIDS + 1024;

/* Loading the other pages evicts OLD_PAGE, which is when it enters the summary. */
static void summarise_a_group(actor *self)
{
    finish_xids(self->client, summarised_xid, summarised_xid + 64, UINT64_MAX);
    expect_done(self, actor_checkpoint(self));
    dirty_every_buffer(self);
}

/* Fills a summary with room for two digests, so that each eviction has to move its tail. */
static void crowd_the_summary(actor *self)
{
    stage *on = self->stage;

    on->config.summary_bytes = 104;
    expect_equal(actor_close(self), SLRU_OK);
    *self = actor_open(on);
    for (uint64_t page = FIRST_PAGE; page < END_PAGE; page++)
        set(self, page, CELL_OF_PREPARATION);
    expect_done(self, actor_checkpoint(self));
}

/* Leaves a page that the end of recovery must erase, both cached and in its file. */
static void begin_recovery(actor *self)
{
    stage *on = self->stage;
    slru_config config = on->config;

    config.flags |= SLRU_RECOVER;
    expect_equal(actor_close(self), SLRU_OK);
    expect_equal(actor_try_open(self, on, &config), SLRU_OK);
    expect_done(self, on->subject->extend(self->client, END_PAGE * on->subject->page_entries));
    expect_done(self, on->subject->set(self->client, (cell){END_PAGE, CELL_OF_SETUP}, 0));
    expect_done(self, actor_checkpoint(self));
}

/* ---- Acts --------------------------------------------------------------------------------- */

static void change_cached(actor *self)
{
    set(self, NEW_PAGE, CELL_OF_VICTIM);
    set(self, NEW_PAGE, CELL_ABORTED_BY_VICTIM);
}

static void change_uncached(actor *self)
{
    set(self, OLD_PAGE, CELL_OF_VICTIM);
}

static void lead_group(actor *self)
{
    expect_done(self, actor_lead(self, (cell){OLD_PAGE, CELL_OF_VICTIM},
                                 (cell){NEW_PAGE, CELL_ABORTED_BY_VICTIM}));
}

static void change_second(actor *self)
{
    set(self, OLD_PAGE, CELL_OF_SECOND_VICTIM);
}

/* The second lookup takes the fast path, and a page that keeps being missed is given a buffer. */
static void look_up(actor *self)
{
    actor_check(self, (cell){NEW_PAGE, CELL_OF_SETUP});
    actor_check(self, (cell){NEW_PAGE, CELL_OF_SETUP});
    for (int i = 0; i < 12 && !is_cached(self->log, OLD_PAGE); i++)
        actor_check(self, (cell){OLD_PAGE, CELL_OF_SETUP});
}

static void look_up_summarised(actor *self)
{
    expect_status(self->client, summarised_xid, SLRU_COMMITTED);
}

static void extend(actor *self)
{
    expect_done(self, actor_extend(self, END_PAGE + 1));
}

static void checkpoint(actor *self)
{
    expect_done(self, actor_checkpoint(self));
}

/* Whether the commit is still begun, in doubt or resolved depends on what others do meanwhile. */
static void checkpoint_behind_commit(actor *self)
{
    const int result = actor_checkpoint(self);

    if (result != SLRU_EBUSY && result != SLRU_EINDOUBT)
        expect_done(self, result);
}

static void truncate_segment(actor *self)
{
    expect_done(self, actor_truncate(self, SEGMENT_PAGES));
}

static void write_in_background(actor *self)
{
    slru_writer *writer;

    expect_equal(slru_writer_open(self->log, &writer), SLRU_OK);
    step_until_idle(writer);
    slru_writer_close(writer);
}

static void resolve_doubts(actor *self)
{
    actor_check(self, (cell){NEW_PAGE, CELL_OF_VICTIM});
    actor_resolve_doubts(self);
}

static void end_recovery(actor *self)
{
    expect_done(self, actor_end_recovery(self));
}

static void visit(actor *self)
{
    actor visitor = actor_open(self->stage);

    extend(&visitor);
    set(&visitor, END_PAGE, CELL_OF_VICTIM);
    expect_equal(actor_close(&visitor), SLRU_OK);
}

static void create(actor *self)
{
    const actor creator = actor_open(self->stage);

    expect_done(&creator, actor_extend(&creator, FIRST_PAGE + 1));
    set(&creator, FIRST_PAGE, CELL_OF_VICTIM);
    expect_equal(actor_close(&creator), SLRU_OK);
}

/* Pushes a new page out to its file, so that recovery finds one past the durable end. */
static void outrun_checkpoint(actor *self)
{
    actor runner = actor_open(self->stage);

    extend(&runner);
    set(&runner, END_PAGE, CELL_OF_PREPARATION);
    checkpoint(&runner);
}

static void recover(actor *self)
{
    const actor redoer = stage_recover(self->stage);

    expect_equal(actor_close(&redoer), SLRU_OK);
}

#define AFTER_DEATH(act, point) .first_act = (act), .first_point = (point)

const scenario scenarios[] = {
    {"change", COMMITS, .act = change_cached},
    {"change", TREES, .act = change_cached},
    {"change", PARENTS, .act = change_cached},
    {"change", RANGES, .act = change_cached},
    {"change", WORDS, .act = change_cached},
    {"group", COMMITS, .act = lead_group},
    {"load", COMMITS, .act = change_uncached, .prepare = dirty_every_buffer},
    {"load", TREES, .act = change_uncached},
    {"load", PARENTS, .act = change_uncached, .prepare = dirty_every_buffer},
    {"load", RANGES, .act = change_uncached, .prepare = dirty_every_buffer},
    {"lookup", COMMITS, .act = look_up},
    {"lookup", RANGES, .act = look_up},
    {"summary", COMMITS, .act = look_up_summarised, .prepare = summarise_a_group},
    {"upkeep of the summary", COMMITS, .act = extend, .prepare = crowd_the_summary},
    {"upkeep of the summary", PARENTS, .act = extend, .prepare = crowd_the_summary},
    {"extension", COMMITS, .act = extend, .prepare = dirty_every_buffer},
    {"checkpoint", COMMITS, .act = checkpoint, .prepare = dirty_both_segments},
    {"truncation", COMMITS, .act = truncate_segment, .prepare = dirty_both_segments},
    {"background writer", PARENTS, .act = write_in_background, .prepare = dirty_every_buffer},
    {"end of recovery", COMMITS, .act = end_recovery, .prepare = begin_recovery},
    {"end of recovery", RANGES, .act = end_recovery, .prepare = begin_recovery},
    {"joining and leaving", COMMITS, .act = visit},

    {"waiting", COMMITS, .act = checkpoint_behind_commit,
     AFTER_DEATH(change_cached, "commit.begun"), .first_lingers = true},
    {"reaping", COMMITS, .act = resolve_doubts, AFTER_DEATH(change_cached, "commit.begun")},
    {"reaping a holder", COMMITS, .act = resolve_doubts, AFTER_DEATH(change_cached, "change.made")},
    {"reaping", TREES, .act = resolve_doubts, AFTER_DEATH(change_cached, "tree.top-committed")},
    {"reaping a leader", TREES, .act = resolve_doubts,
     AFTER_DEATH(lead_group, "tree.top-committed")},
    {"repair of an eviction", COMMITS, .act = change_second,
     AFTER_DEATH(change_uncached, "evict.sealed")},
    {"repair of an extension", COMMITS, .act = extend, AFTER_DEATH(extend, "install.done")},
    {"repair of a write", RANGES, .act = change_second,
     AFTER_DEATH(change_cached, "range.word-written")},

    {"creation", COMMITS, .act = create, .company = FROM_NOTHING},
    {"first in and last out", COMMITS, .act = visit, .company = ALONE},
    {"recovery", COMMITS, .act = recover, .company = ALONE,
     AFTER_DEATH(outrun_checkpoint, "checkpoint.written")},
};

const size_t scenario_count = COUNT_OF(scenarios);

/* ---- Setting the stage -------------------------------------------------------------------- */

typedef struct part {
    const scenario *script;
    stage *stage;
    action *act;
} part;

static void play(void *argument)
{
    const part *given = argument;
    actor player = {.stage = given->stage};
    slru_config config = given->stage->config;

    if (given->script->first_lingers)
        config.timeout_ms = 1;
    if (given->script->company == WITH_SURVIVOR)
        expect_equal(actor_try_open(&player, given->stage, &config), SLRU_OK);
    victim_ready();
    given->act(&player);
}

slru_log *scenario_open_parents(const scenario *script)
{
    return script->subject == TREES ? open_tree_parents(FIRST_PAGE, END_PAGE + 2, SCENARIO_CELLS)
                                    : NULL;
}

static actor make_log(const scenario *script, stage *on)
{
    actor maker = actor_open(on);

    for (uint64_t page = FIRST_PAGE; page < END_PAGE; page++) {
        expect_done(&maker, actor_extend(&maker, page + 1));
        set(&maker, page, CELL_OF_SETUP);
    }
    checkpoint(&maker);
    if (script->prepare != NULL)
        script->prepare(&maker);
    return maker;
}

performance scenario_begin(const scenario *script, slru_format format, slru_log *parents)
{
    performance show = {.stage = stage_create(script->subject, format, SCENARIO_CELLS, parents)};

    if (script->company != FROM_NOTHING)
        show.survivor = make_log(script, show.stage);
    if (script->company == ALONE)
        expect_equal(actor_close(&show.survivor), SLRU_OK);

    /* Opening a client reaps, so a victim with company opens its own before the first one dies. */
    show.victim = victim_start(play, &(part){script, show.stage, script->act});
    if (script->first_act == NULL)
        return show;

    victim *first = victim_start(play, &(part){script, show.stage, script->first_act});

    victim_run_to(first, script->first_point);
    if (script->first_lingers)
        show.lingering = first;
    else
        victim_kill(first);
    return show;
}
