/* Keeping the journal of promises, and holding the log to it. */
#include "death/stage.h"

#include "os/base.h"

#include <dirent.h>
#include <stdlib.h>
#include <sys/stat.h>

enum {
    DOUBTS_AT_ONCE = 256
};

stage *stage_create(subject_id id, slru_format format, uint32_t cells, slru_log *parents)
{
    stage *self = shared_memory(sizeof *self);

    self->subject = &subjects[id];
    self->parents = id == TREES ? parents : NULL;
    self->cells = cells;
    self->end_page = self->attempted_horizon = self->horizon = FIRST_PAGE;
    self->config = log_config();
    self->config.kind = self->subject->kind;
    self->config.format = format;
    self->config.buffers = SLRU_BUFFERS_MIN;
    self->config.max_clients = 32;
    use_wal(&self->config, &self->wal);
    return self;
}

int actor_try_open(actor *self, stage *on, const slru_config *config)
{
    slru_config ranged = *config;
    slru_error error;

    /* Once there are files, the range would override what PostgreSQL's format infers from them. */
    if (on->end_page == FIRST_PAGE)
        ranged.oldest_xid = ranged.next_xid = FIRST_PAGE * on->subject->page_entries;
    *self = (actor){.stage = on};

    const int result = try_open(&ranged, &self->log, &error);

    if (result == SLRU_EBUSY || result == SLRU_ENEEDRECOVERY)
        return result;
    expect_result(result, SLRU_OK, &error);
    self->client = open_client(self->log);
    if (on->parents != NULL)
        self->parents = open_client(on->parents);
    return SLRU_OK;
}

static actor open_with(stage *on, const slru_config *config)
{
    actor opened;

    expect_result(actor_try_open(&opened, on, config), SLRU_OK, NULL);
    return opened;
}

actor actor_open(stage *on)
{
    return open_with(on, &on->config);
}

int actor_close(const actor *self)
{
    slru_client_close(self->parents);
    slru_client_close(self->client);
    return slru_close(self->log);
}

static _Atomic uint64_t *promise_of(stage *on, cell at)
{
    return &on->promises[at.page][at.index];
}

/* Moves to the next cell in use. Start from {FIRST_PAGE, 0}, and stop at the end page. */
static cell next_cell(const stage *on, cell at)
{
    return at.index + 1 < on->cells ? (cell){at.page, at.index + 1} : (cell){at.page + 1, 0};
}

#define FOR_EACH_CELL(at, on)                                                                      \
    for (cell at = {FIRST_PAGE, 0}; (at).page < (on)->end_page; (at) = next_cell(on, at))

int actor_set(const actor *self, cell at)
{
    stage *on = self->stage;

    slru_raise(promise_of(on, at), ATTEMPTED);

    const int result = on->subject->set(self->client, at, ++on->lsn);

    if (result == SLRU_OK)
        slru_raise(promise_of(on, at), SET);
    return result == SLRU_ETRUNCATED && at.page < on->attempted_horizon ? SLRU_OK : result;
}

int actor_lead(const actor *self, cell first, cell second)
{
    const uint64_t xids[] = {xid_of(first), xid_of(second)};
    int result = slru_clog_reserve(self->client, xids, COUNT_OF(xids));

    slru_raise(promise_of(self->stage, first), ATTEMPTED);
    slru_raise(promise_of(self->stage, second), ATTEMPTED);
    if (result == SLRU_OK)
        result = slru_clog_begin_group(self->client, xids, COUNT_OF(xids));
    if (result == SLRU_OK)
        result = actor_set(self, first);
    return result == SLRU_OK ? actor_set(self, second) : result;
}

/* Leaves the end of the last page unassigned, for the end of recovery to erase. */
static uint64_t next_entry(const subject *kind, uint64_t end_page)
{
    return (end_page + kind->reach) * kind->page_entries - kind->page_entries / 8;
}

int actor_extend(const actor *self, uint64_t end_page)
{
    stage *on = self->stage;
    const int result = on->subject->extend(self->client, next_entry(on->subject, end_page) - 1);

    if (result == SLRU_OK)
        slru_raise(&on->end_page, end_page);
    return result;
}

int actor_truncate(const actor *self, uint64_t oldest_page)
{
    stage *on = self->stage;

    slru_raise(&on->attempted_horizon, oldest_page);

    const int result = on->subject->truncate(self->client, oldest_page * on->subject->page_entries);

    if (result == SLRU_OK)
        slru_raise(&on->horizon, oldest_page);
    return result;
}

int actor_checkpoint(const actor *self)
{
    stage *on = self->stage;
    bool covered[PAGES_MAX][CELLS_MAX] = {{false}};

    FOR_EACH_CELL(at, on)
    covered[at.page][at.index] = *promise_of(on, at) == SET;

    const int result = slru_checkpoint(self->client);

    FOR_EACH_CELL(at, on)
    {
        if (result == SLRU_OK && covered[at.page][at.index])
            slru_raise(promise_of(on, at), DURABLE);
    }
    return result;
}

int actor_end_recovery(const actor *self)
{
    const stage *on = self->stage;

    return on->subject->end_recovery(self->client, next_entry(on->subject, on->end_page));
}

void actor_check(const actor *self, cell at)
{
    stage *on = self->stage;
    const uint64_t horizon = on->horizon;
    const uint64_t promised = *promise_of(on, at);
    const int found = on->subject->get(self->client, self->parents, at);

    /* PostgreSQL's format keeps no horizon, so what was truncated may come back in any state. */
    if (at.page < on->attempted_horizon &&
        (found == SLRU_ETRUNCATED || on->config.format == SLRU_FORMAT_POSTGRES))
        return;
    if (found < 0 || at.page < horizon)
        expect_call(self->client, found, at.page < horizon ? SLRU_ETRUNCATED : SLRU_OK);
    if (found ? *promise_of(on, at) == UNTOUCHED : promised >= SET)
        fail_test("cell %" PRIu32 " of page %" PRIu64 " %s", at.index, at.page,
                  found ? "is set, and nobody set it" : "was lost");
    if (found)
        slru_raise(promise_of(on, at), SET);
}

void actor_check_all(const actor *self, promise least)
{
    FOR_EACH_CELL(at, self->stage)
    {
        if (*promise_of(self->stage, at) >= least)
            actor_check(self, at);
    }
}

void actor_resolve_doubts(const actor *self)
{
    uint64_t xids[DOUBTS_AT_ONCE];

    if (self->stage->subject->kind != SLRU_KIND_CLOG)
        return;

    const int count = slru_clog_in_doubt(self->client, xids, DOUBTS_AT_ONCE);

    expect_at_most(count, DOUBTS_AT_ONCE);
    for (int i = 0; i < count; i++) {
        expect_at_least(*promise_of(self->stage, cell_of_xid(xids[i])), ATTEMPTED);
        expect_done(self, actor_set(self, cell_of_xid(xids[i])));
    }
}

bool actor_sees_state(const actor *self, uint32_t state)
{
    return (stats_of(self->log).state & state) != 0;
}

static void copy_log(void)
{
    DIR *listing = opendir(scratch_path("log"));

    expect(listing != NULL);
    expect_system(mkdir(scratch_path("copy"), 0700));
    for (const struct dirent *entry; (entry = readdir(listing)) != NULL;) {
        if (entry->d_name[0] == '.')
            continue;

        const char *source = scratch_path("log/%s", entry->d_name);
        const size_t bytes = (size_t)file_length(source);
        void *contents = malloc(bytes + 1);

        expect(contents != NULL);
        file_read(source, contents, bytes, 0);
        file_write(scratch_path("copy/%s", entry->d_name), contents, bytes, 0);
        free(contents);
    }
    expect_system(closedir(listing));
}

/* Parents do not outlast a crash, so each member of a tree must answer for itself. */
static void check_without_parents(const actor *self, promise least)
{
    actor_check_all(&(actor){self->stage, self->log, self->client, NULL}, least);
}

void stage_check_files(stage *self)
{
    slru_config config = self->config;

    copy_log();
    config.directory = scratch_path("copy");
    config.flags = SLRU_READ_ONLY;

    const actor reader = open_with(self, &config);

    check_without_parents(&reader, DURABLE);
    expect_equal(actor_close(&reader), SLRU_OK);
    scratch_remove(config.directory);
}

actor stage_recover(stage *self)
{
    slru_config config = self->config;

    config.flags |= SLRU_RECOVER;

    const actor redoer = open_with(self, &config);

    check_without_parents(&redoer, DURABLE);
    expect_done(&redoer, actor_extend(&redoer, slru_max(self->end_page, FIRST_PAGE + 1)));
    FOR_EACH_CELL(at, self)
    {
        if (*promise_of(self, at) == ATTEMPTED || *promise_of(self, at) == SET)
            expect_done(&redoer, actor_set(&redoer, at));
    }
    expect_done(&redoer, actor_end_recovery(&redoer));
    return redoer;
}

void stage_check_closed(stage *self)
{
    const actor reopened = actor_open(self);

    check_without_parents(&reopened, UNTOUCHED);
    expect_equal(actor_close(&reopened), SLRU_OK);
}

bool actor_wind_up(actor *self)
{
    actor_resolve_doubts(self);
    actor_check_all(self, UNTOUCHED);

    const int result = actor_checkpoint(self);

    if (result != SLRU_OK) {
        expect_call(self->client, result, SLRU_EIO);
        expect_contains(slru_client_error(self->client)->message, "died while syncing");
        expect_equal(actor_close(self), SLRU_EIO);
        *self = stage_recover(self->stage);
    }
    expect_equal(actor_close(self), SLRU_OK);
    stage_check_closed(self->stage);
    return result != SLRU_OK;
}
