/*
 * Every answer of both logs against an array, while their pages are changed, evicted, handed over,
 * truncated and erased, in summaries from far too small to ample.
 */
#include "lookup/tests.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "os/base.h"

enum {
    PAGES_MAX = 96,
    STEPS = 2500,
    RUN_XIDS = 3000 /* enough for a client to unpack a digest */
};

static const struct sizes {
    uint32_t buffers;
    uint64_t summary_bytes;
} sizes[] = {{4, 700}, {4, 12000}, {8, 400000}, {64, 400000}};

typedef struct mirror {
    slru_config config;
    test_log log;
    slru_client *reader; /* never changes anything, so that what it keeps can grow stale */
    random_source random;
    uint64_t page_xids;
    uint64_t horizon;
    uint64_t end;      /* a multiple of page_xids */
    uint32_t *entries; /* by xid: its status, or its parent */
    uint64_t summary_hits;
} mirror;

static bool is_clog(const mirror *self)
{
    return self->config.kind == SLRU_KIND_CLOG;
}

static uint64_t draw(mirror *self, uint64_t bound)
{
    return random_below(&self->random, bound);
}

static uint64_t draw_live_xid(mirror *self)
{
    return self->horizon + draw(self, self->end - self->horizon);
}

static int64_t wanted_answer(const mirror *self, uint64_t xid)
{
    if (xid < self->horizon)
        return SLRU_ETRUNCATED;
    return xid < self->end ? (int64_t)self->entries[xid] : SLRU_EUNASSIGNED;
}

static void expect_answer(const mirror *self, uint64_t xid, int64_t answer)
{
    if (answer != wanted_answer(self, xid))
        fail_test("xid %" PRIu64 " gives %" PRId64 ", not %" PRId64, xid, answer,
                  wanted_answer(self, xid));
}

static int64_t answer_of(const mirror *self, slru_client *client, uint64_t xid)
{
    uint64_t parent;

    if (is_clog(self))
        return slru_clog_get(client, xid);

    const int result = slru_subtrans_get_parent(client, xid, &parent);

    return result < 0 ? result : (int64_t)parent;
}

static void check(const mirror *self, uint64_t xid)
{
    expect_answer(self, xid, answer_of(self, self->reader, xid));
}

/* Most parents are near. Some are one of a few old xids, and some anywhere. */
static uint64_t draw_parent(mirror *self, uint64_t xid, uint64_t style)
{
    if (style % 4 == 0 && draw(self, 3) == 0)
        return 3 + draw(self, style % 8 == 0 ? 5 : xid - 3);
    return xid - 1 - draw(self, style % 4 == 1 ? 2000 : 100);
}

static void set(mirror *self, uint64_t xid, uint64_t style)
{
    static const uint64_t abort_odds[] = {5000, 100, 20, 2};
    slru_client *client = self->log.client;

    if (self->entries[xid] != 0)
        return;
    if (!is_clog(self)) {
        self->entries[xid] = (uint32_t)draw_parent(self, xid, style);
        expect_ok(client, slru_subtrans_set_parent(client, xid, self->entries[xid]));
    } else if (draw(self, abort_odds[style % 4]) == 0) {
        self->entries[xid] = SLRU_ABORTED;
        must_abort(client, xid);
    } else {
        self->entries[xid] = SLRU_COMMITTED;
        must_commit(client, xid);
    }
}

/* Each page has its own density, so that every encoding occurs. */
static void add_page(mirror *self)
{
    static const uint64_t unset_odds[] = {UINT64_MAX, UINT64_MAX, 8000, 100, 3};
    static const uint64_t child_odds[] = {UINT64_MAX, 100, 50, 10, 1};
    const uint64_t density = draw(self, COUNT_OF(unset_odds));
    const uint64_t style = draw(self, 8);
    slru_client *client = self->log.client;

    if (self->end == PAGES_MAX * self->page_xids)
        return;
    expect_ok(client, is_clog(self) ? slru_clog_extend(client, self->end)
                                    : slru_subtrans_extend(client, self->end));
    for (uint64_t xid = self->end; xid < self->end + self->page_xids; xid++) {
        if (is_clog(self) ? draw(self, unset_odds[density]) != 0
                          : draw(self, child_odds[density]) == 0)
            set(self, xid, style);
    }
    self->end += self->page_xids;
}

/* The reader has just seen the entry unset, and sees it again only after other things. */
static uint64_t set_old_entry(mirror *self)
{
    uint64_t xid = draw_live_xid(self);

    while (xid + 1 < self->end && self->entries[xid] != 0)
        xid++;
    check(self, xid);
    set(self, xid, draw(self, 8));
    return xid;
}

static void check_batch(mirror *self, uint64_t first)
{
    uint64_t xids[100];
    int8_t statuses[COUNT_OF(xids)];
    const size_t count = 1 + (size_t)draw(self, COUNT_OF(xids));

    for (size_t i = 0; i < count; i++)
        xids[i] = i == 0 ? first : draw_live_xid(self);
    (void)slru_clog_get_many(self->reader, xids, count, statuses);
    for (size_t i = 0; i < count; i++)
        expect_answer(self, xids[i], statuses[i]);
    (void)slru_clog_get_range(self->reader, first, count, statuses);
    for (size_t i = 0; i < count; i++)
        expect_answer(self, first + i, statuses[i]);
}

static void check_search(mirror *self)
{
    const uint64_t first = draw_live_xid(self);
    uint64_t wanted = first;
    uint64_t found = self->end;

    while (wanted < self->end && self->entries[wanted] != SLRU_IN_PROGRESS)
        wanted++;
    expect_call(self->reader,
                slru_clog_find(self->reader, first, self->end, 1U << SLRU_IN_PROGRESS, &found),
                wanted < self->end);
    expect_equal(found, wanted);
}

static void truncate_a_little(mirror *self)
{
    slru_client *client = self->log.client;

    self->horizon += draw(self, slru_min(self->page_xids, (self->end - self->horizon) / 8) + 1);
    expect_ok(client, is_clog(self) ? slru_clog_truncate(client, self->horizon)
                                    : slru_subtrans_truncate(client, self->horizon));
}

static void open_mirrored(mirror *self)
{
    self->log = test_log_open(&self->config);
    self->reader = open_client(self->log.log);
}

static void close_mirrored(mirror *self)
{
    self->summary_hits += stats_of(self->log.log).counters.summary_hits;
    slru_client_close(self->reader);
    test_log_close(self->log);
}

/* Recovery ends once in the life of a cache, so the next erasure needs a new one. */
static void erase_and_go_on(mirror *self)
{
    const uint64_t erased_end = self->end;
    const uint64_t next = self->end - draw(self, (self->end - self->horizon) / 2);
    slru_client *client = self->log.client;

    for (uint64_t xid = next; xid < next + RUN_XIDS; xid++)
        check(self, xid);
    expect_ok(client, is_clog(self) ? slru_clog_rewind(client, next, next, NULL, 0)
                                    : slru_subtrans_end_recovery(client, next));
    memset(self->entries + next, 0, (size_t)(erased_end - next) * sizeof *self->entries);
    self->end = slru_divide_up(next, self->page_xids) * self->page_xids;
    for (int round = 0; round < 12; round++) {
        for (uint64_t xid = next - 1; xid < erased_end; xid += self->page_xids / 2 + 1)
            check(self, xid);
        check(self, next);
        add_page(self);
    }
}

static void take_step(mirror *self, uint64_t *watched)
{
    const uint64_t choice = draw(self, 100);
    uint64_t *xid = &watched[draw(self, 16)];

    if (choice < 2)
        add_page(self);
    else if (choice < 25)
        *xid = set_old_entry(self);
    else if (choice < 33)
        must_checkpoint(self->log.client);
    else if (choice < 34)
        truncate_a_little(self);
    else if (choice < 38)
        for (uint64_t at = *xid; at < *xid + RUN_XIDS; at++)
            check(self, at);
    else if (choice < 48 && is_clog(self))
        check_batch(self, *xid);
    else if (choice < 50 && is_clog(self))
        check_search(self);
    else
        for (int i = 0; i < 40; i++)
            check(self, i % 8 == 0 ? watched[draw(self, 16)] : draw_live_xid(self));
}

static mirror new_mirror(int variant, const struct sizes *size)
{
    mirror self = {.config = small_config(variant % FORMATS),
                   .random = random_stream((uint64_t)variant)};

    self.config.kind = variant / FORMATS % 2 == 0 ? SLRU_KIND_CLOG : SLRU_KIND_SUBTRANS;
    self.config.buffers = size->buffers;
    self.config.summary_bytes = size->summary_bytes;
    self.config.flags |= SLRU_NO_SYNC;
    self.page_xids = is_clog(&self) ? PAGE_XIDS : SLRU_SUBTRANS_XIDS_PER_PAGE;
    self.horizon = self.end = self.config.oldest_xid = self.config.next_xid = 2 * self.page_xids;
    self.entries = calloc((size_t)(PAGES_MAX * self.page_xids), sizeof *self.entries);
    expect(self.entries != NULL);
    open_mirrored(&self);
    for (int i = 0; i < 44; i++)
        add_page(&self);
    return self;
}

START_TEST(every_answer_agrees_with_an_array)
{
    mirror self = new_mirror(_i, &sizes[_i / (2 * FORMATS)]);
    uint64_t watched[16];

    for (size_t i = 0; i < COUNT_OF(watched); i++)
        watched[i] = draw_live_xid(&self);
    self.config.flags |= SLRU_RECOVER;
    for (int life = 0; life < 2; life++) {
        close_mirrored(&self);
        self.config.oldest_xid = self.horizon;
        self.config.next_xid = self.end;
        open_mirrored(&self);
        for (int step = 0; step < STEPS / 2; step++) {
            if (step == STEPS / 3)
                erase_and_go_on(&self);
            take_step(&self, watched);
        }
    }
    close_mirrored(&self);
    expect_at_least(self.summary_hits, 100);
    free(self.entries);
}
END_TEST

/* ---- The same with the changes in one thread, and the lookups in others ---- */

enum {
    CHANGES = 3000
};

typedef struct race {
    mirror mirror;
    uint64_t xids[CHANGES];
    _Atomic size_t done; /* so many of them are set, and the one after may be */
} race;

static void *follow_changes(void *argument)
{
    race *self = argument;
    slru_client *client = open_client(self->mirror.log.log);
    random_source random = random_stream((uint64_t)(uintptr_t)client);

    for (size_t done; (done = atomic_load(&self->done)) < CHANGES;) {
        const size_t reach = random_below(&random, 2) ? 8 : CHANGES;
        const size_t at =
            (size_t)((done + CHANGES - reach / 2 + random_below(&random, reach)) % CHANGES);
        const int64_t answer = answer_of(&self->mirror, client, self->xids[at]);

        if (at < done)
            expect_answer(&self->mirror, self->xids[at], answer);
        else if (at > atomic_load(&self->done))
            expect_equal(answer, 0);
    }
    slru_client_close(client);
    return NULL;
}

START_TEST(a_change_shows_at_once_to_clients_that_read_digests)
{
    static race self;
    pthread_t threads[2];

    self.mirror = new_mirror(_i * FORMATS, &(struct sizes){16, 24000});
    for (size_t i = 0; i < CHANGES; i++) {
        do
            self.xids[i] = draw_live_xid(&self.mirror);
        while (self.mirror.entries[self.xids[i]] != 0);
        self.mirror.entries[self.xids[i]] = UINT32_MAX; /* so that it is not drawn again */
    }
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        expect_equal(pthread_create(&threads[i], NULL, follow_changes, &self), 0);
    for (size_t i = 0; i < CHANGES; i++) {
        self.mirror.entries[self.xids[i]] = 0;
        set(&self.mirror, self.xids[i], 2);
        atomic_store(&self.done, i + 1);
    }
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        expect_equal(pthread_join(threads[i], NULL), 0);
    close_mirrored(&self.mirror);
    free(self.mirror.entries);
}
END_TEST

void add_exactness_tests(Suite *suite)
{
    add_loop_test(suite, every_answer_agrees_with_an_array, 2 * FORMATS * COUNT_OF(sizes));
    add_loop_test(suite, a_change_shows_at_once_to_clients_that_read_digests, 2);
}
