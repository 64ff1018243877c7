/*
 * Random operations on a commit log, each compared with a plain array. The xids cross 2^32.
 * SLRU_TEST_ROUNDS multiplies the number of runs.
 */
#include "api/tests.h"

#include <stdlib.h>
#include <string.h>

#define MODEL_XIDS (80 * PAGE_XIDS)
#define FIRST_XID (LAP_XIDS - MODEL_XIDS / 2)

enum {
    STEPS = 4000,
    TREE_MAX = 12,
    GROUP_XIDS = 64 /* neighbours that are often finished together */
};

typedef struct model {
    slru_config config;
    pretend_wal wal;
    test_log test;
    random_source random;
    uint64_t oldest;
    uint64_t next;
    uint64_t lsn;
    uint8_t statuses[MODEL_XIDS];
    uint16_t lsns[MODEL_XIDS];
} model;

static uint64_t below(model *self, uint64_t bound)
{
    return random_below(&self->random, bound);
}

static uint64_t end_of(const model *self)
{
    return (self->next + PAGE_XIDS - 1) / PAGE_XIDS * PAGE_XIDS;
}

static bool is_special(const model *self, uint64_t xid)
{
    return self->config.format == SLRU_FORMAT_POSTGRES && xid % LAP_XIDS < 3;
}

static int model_get(const model *self, uint64_t xid)
{
    if (is_special(self, xid))
        return xid % LAP_XIDS ? SLRU_COMMITTED : SLRU_EINVAL;
    if (xid < self->oldest)
        return SLRU_ETRUNCATED;
    return xid < end_of(self) ? self->statuses[xid - FIRST_XID] : SLRU_EUNASSIGNED;
}

/* What setting `status` would return. */
static int model_verdict(const model *self, uint64_t xid, slru_status status)
{
    const int present = model_get(self, xid);
    if (present < 0)
        return present;
    return present == SLRU_IN_PROGRESS || present == (int)status ? SLRU_OK : SLRU_ECONFLICT;
}

static void model_set(model *self, uint64_t xid, slru_status status, uint64_t lsn)
{
    if (model_get(self, xid) == SLRU_IN_PROGRESS) {
        self->statuses[xid - FIRST_XID] = (uint8_t)status;
        self->lsns[xid - FIRST_XID] = (uint16_t)lsn;
    }
}

/* Mostly recent, mostly from a few groups a page so that operations meet, sometimes at an edge. */
static uint64_t pick_xid(model *self)
{
    const uint64_t edges[] = {self->oldest, end_of(self), LAP_XIDS};
    if (below(self, 20) == 0)
        return edges[below(self, 3)] - 4 + below(self, 8);
    const uint64_t age =
        below(self, below(self, 2) ? 3 : 1 + (self->next - self->oldest) / PAGE_XIDS);
    const uint64_t group = below(self, 8) * (PAGE_XIDS / GROUP_XIDS - 1) / 7;
    return (self->next / PAGE_XIDS - age) * PAGE_XIDS + group * GROUP_XIDS +
           below(self, GROUP_XIDS);
}

static uint64_t pick_lsn(model *self)
{
    return self->config.wal_flush && below(self, 2) ? ++self->lsn : 0;
}

static void set_status(model *self, uint64_t xid, slru_status status)
{
    slru_client *client = self->test.client;
    const uint64_t lsn = status == SLRU_COMMITTED && below(self, 8) == 0 ? pick_lsn(self) : 0;
    const int result = status == SLRU_COMMITTED ? slru_clog_commit(client, xid, lsn)
                                                : slru_clog_abort(client, xid);
    expect_call(client, result, model_verdict(self, xid, status));
    model_set(self, xid, status, lsn);
}

static void step_set(model *self)
{
    set_status(self, pick_xid(self), below(self, 4) ? SLRU_COMMITTED : SLRU_ABORTED);
}

static void step_commit_group(model *self)
{
    const uint64_t first = pick_xid(self) / GROUP_XIDS * GROUP_XIDS;
    for (uint64_t xid = first; xid < first + GROUP_XIDS; xid++)
        set_status(self, xid, SLRU_COMMITTED);
}

static void step_tree(model *self)
{
    const slru_status status = below(self, 3) ? SLRU_COMMITTED : SLRU_ABORTED;
    const size_t count = 1 + (size_t)below(self, TREE_MAX);
    uint64_t xids[TREE_MAX] = {0};
    uint32_t verdicts = 0; /* any member's may be the one reported */
    for (size_t i = 0; i < count; i++) {
        xids[i] = pick_xid(self);
        for (int tries = 0; tries < 3 && model_get(self, xids[i]) != SLRU_IN_PROGRESS; tries++)
            xids[i] = pick_xid(self);
        if (is_special(self, xids[i]) || (i > 0 && xids[i] == xids[0]))
            return;
        verdicts |= UINT32_C(1) << -model_verdict(self, xids[i], status);
    }

    slru_client *client = self->test.client;
    const uint64_t lsn = status == SLRU_COMMITTED ? pick_lsn(self) : 0;
    const int result = status == SLRU_COMMITTED
                           ? slru_clog_commit_tree(client, xids[0], xids + 1, count - 1, lsn)
                           : slru_clog_abort_tree(client, xids[0], xids + 1, count - 1);
    if (verdicts == 1)
        expect_ok(client, result);
    else
        expect(result < 0 && (verdicts >> -result & 1));
    for (size_t i = 0; i < count; i++) {
        if (result == SLRU_OK)
            model_set(self, xids[i], status, lsn);
        expect_status(client, xids[i], model_get(self, xids[i]));
    }
}

static void step_get(model *self)
{
    slru_client *client = self->test.client;
    const uint64_t xid = pick_xid(self);
    const int wanted = model_get(self, xid);
    uint64_t lsn = 0;
    expect_status(client, xid, wanted);
    expect_call(client, slru_clog_get_lsn(client, xid, &lsn), wanted);
    expect_at_most(lsn, self->lsn);
    if (wanted == SLRU_COMMITTED && self->lsns[xid - FIRST_XID] > self->wal.flushed_lsn)
        expect_at_least(lsn, self->lsns[xid - FIRST_XID]);
}

static void step_get_many(model *self)
{
    uint64_t xids[40] = {0};
    int8_t statuses[COUNT_OF(xids)];
    const size_t count = (size_t)below(self, COUNT_OF(xids) + 1);
    int first_error = SLRU_OK;
    for (size_t i = 0; i < count; i++) {
        xids[i] = pick_xid(self);
        if (first_error == SLRU_OK && model_get(self, xids[i]) < 0)
            first_error = model_get(self, xids[i]);
    }
    slru_client *client = self->test.client;
    expect_call(client, slru_clog_get_many(client, xids, count, statuses), first_error);
    for (size_t i = 0; i < count; i++)
        expect_equal(statuses[i], model_get(self, xids[i]));
}

static void step_try_get(model *self)
{
    slru_client *client = self->test.client;
    const uint64_t xid = pick_xid(self);
    const int wanted = model_get(self, xid);
    if (slru_clog_try_get(client, xid, NULL) == SLRU_EUNCACHED)
        expect_call(client, slru_clog_load(client, xid), wanted);
    expect_call(client, slru_clog_try_get(client, xid, NULL), wanted);
}

static void step_scan(model *self)
{
    static int8_t statuses[2 * PAGE_XIDS];
    const uint64_t first = pick_xid(self);
    const size_t count = (size_t)below(self, below(self, 8) ? 200 : COUNT_OF(statuses));
    const unsigned set = 1 + (unsigned)below(self, 15);
    slru_client *client = self->test.client;
    const int result = slru_clog_get_range(client, first, count, statuses);
    int first_error = SLRU_OK;
    int to_find = 0;
    uint64_t due = 0;
    for (size_t i = 0; i < count; i++) {
        const int wanted = model_get(self, first + i);
        expect_equal(statuses[i], wanted);
        if (first_error == SLRU_OK && wanted < 0)
            first_error = wanted;
        if (to_find == 0 && wanted != SLRU_EINVAL && (wanted < 0 || (set >> wanted & 1))) {
            to_find = wanted < 0 ? wanted : 1;
            due = wanted < 0 ? 0 : first + i;
        }
    }
    expect_call(client, result, first_error);
    uint64_t found = 0;
    expect_call(client, slru_clog_find(client, first, first + count, set, &found), to_find);
    expect_equal(found, due);
}

/* Finishes a whole page, with a share of aborts that calls for any of the summary's encodings. */
static void step_finish_page(model *self)
{
    const uint64_t first = pick_xid(self) / PAGE_XIDS * PAGE_XIDS;
    const uint64_t odds = UINT64_C(4) << below(self, 11);
    for (uint64_t xid = first; xid < first + PAGE_XIDS; xid++) {
        const slru_status status = below(self, odds) ? SLRU_COMMITTED : SLRU_ABORTED;
        if (model_get(self, xid) != SLRU_IN_PROGRESS)
            continue;
        if (status == SLRU_COMMITTED)
            must_commit(self->test.client, xid);
        else
            must_abort(self->test.client, xid);
        model_set(self, xid, status, 0);
    }
}

static void step_extend(model *self)
{
    const uint64_t xid = self->next + below(self, (below(self, 10) ? 1 : 6) * PAGE_XIDS);
    if (xid >= FIRST_XID + MODEL_XIDS || is_special(self, xid))
        return;
    must_extend(self->test.client, xid);
    self->next = xid + 1;
}

static void step_truncate(model *self)
{
    self->oldest += below(self, 1 + (self->next - self->oldest) / 4);
    expect_ok(self->test.client, slru_clog_truncate(self->test.client, self->oldest));
}

static void step_checkpoint(model *self)
{
    must_checkpoint(self->test.client);
}

static void reopen(model *self, uint32_t flags)
{
    self->config.flags = flags;
    self->config.oldest_xid = self->oldest;
    self->config.next_xid = self->next;
    test_log_reopen(&self->test, &self->config);
}

static void step_reopen(model *self)
{
    reopen(self, 0);
}

static void step_recover(model *self)
{
    reopen(self, SLRU_RECOVER);
    const uint64_t end = end_of(self);
    self->next -= below(self, 1 + (self->next - self->oldest) / 16);
    const uint64_t oldest_running = self->next - below(self, 20000);
    const uint64_t prepared = pick_xid(self);
    slru_client *client = self->test.client;
    expect_ok(client, slru_clog_rewind(client, oldest_running, self->next, &prepared, 1));

    for (uint64_t xid = oldest_running; xid < self->next; xid++) {
        if (xid != prepared)
            model_set(self, xid, SLRU_ABORTED, 0);
    }
    memset(self->statuses + (self->next - FIRST_XID), 0, (size_t)(end - self->next));
}

static void take_step(model *self)
{
    static const struct {
        void (*run)(model *self);
        uint64_t per_thousand;
    } steps[] = {{step_get, 315},       {step_try_get, 50},       {step_scan, 32},
                 {step_finish_page, 3}, {step_get_many, 100},     {step_set, 250},
                 {step_tree, 70},       {step_commit_group, 130}, {step_extend, 36},
                 {step_truncate, 3},    {step_checkpoint, 7},     {step_reopen, 2},
                 {step_recover, 2}};
    size_t chosen = 0;
    for (uint64_t draw = below(self, 1000); draw >= steps[chosen].per_thousand; chosen++)
        draw -= steps[chosen].per_thousand;
    steps[chosen].run(self);
}

static const uint32_t buffer_counts[] = {4, 5, 13, 32, 1024};

START_TEST(the_log_agrees_with_an_array)
{
    static model self;
    self.random = random_stream((uint64_t)_i);
    self.oldest = self.next = FIRST_XID + 1 + below(&self, PAGE_XIDS);
    self.config = small_config(_i % FORMATS);
    self.config.summary_bytes = _i / FORMATS % 2 ? SLRU_NONE : below(&self, 2) * 1024;
    self.config.buffers = buffer_counts[(size_t)_i / FORMATS / 2 % COUNT_OF(buffer_counts)];
    self.config.banks = (uint32_t)below(&self, 3);
    self.config.pinned_pages = below(&self, 3) ? 0 : SLRU_NONE;
    self.config.cached_files = (uint32_t)below(&self, 3);
    self.config.oldest_xid = self.config.next_xid = self.next;
    if (below(&self, 4))
        use_wal(&self.config, &self.wal);
    self.test = test_log_open(&self.config);
    step_extend(&self);

    for (int step = 0; step < STEPS; step++)
        take_step(&self);
    step_reopen(&self);
    for (uint64_t xid = self.oldest - 1; xid <= end_of(&self); xid++)
        expect_status(self.test.client, xid, model_get(&self, xid));
    test_log_close(self.test);
}
END_TEST

void add_model_tests(Suite *suite)
{
    const char *rounds = getenv("SLRU_TEST_ROUNDS");
    const size_t runs = FORMATS * 2 * COUNT_OF(buffer_counts);
    add_loop_test(suite, the_log_agrees_with_an_array,
                  runs * (rounds ? strtoul(rounds, NULL, 10) : 1));
}
