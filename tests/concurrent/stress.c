/* An engine's whole life at once: commits, aborts, lookups, checkpoints and truncation. */
#include "concurrent/crew.h"
#include "concurrent/tests.h"

enum {
    TICKETS = 12000,
    RUN_XIDS = 64 /* finished together, so that the summary has something to say */
};

/* Each ticket stands for a run of xids. The runs are spread over 94 pages, across 2^32. */
#define TICKET_XIDS UINT64_C(256)
#define FIRST_XID (LAP_XIDS - TICKETS / 2 * TICKET_XIDS + 128)

typedef struct engine {
    _Atomic uint64_t next_ticket;
    _Atomic uint64_t oldest_ticket; /* raised before the log's horizon is */
    _Atomic bool finished[TICKETS];
} engine;

static uint64_t xid_of(uint64_t ticket)
{
    return FIRST_XID + ticket * TICKET_XIDS;
}

static int fate_of(uint64_t xid)
{
    return xid % 131 == 0 ? SLRU_ABORTED : SLRU_COMMITTED;
}

static void finish_ticket(worker *self, uint64_t ticket)
{
    engine *shared = self->shared;
    slru_client *client = self->client;
    must_extend(client, xid_of(ticket));
    for (uint64_t xid = xid_of(ticket); xid < xid_of(ticket) + RUN_XIDS; xid++) {
        if (xid % 16 == 0)
            expect_ok(client, slru_clog_begin_commit(client, xid));
        if (fate_of(xid) == SLRU_ABORTED)
            must_abort(client, xid);
        else
            expect_ok(client, slru_clog_commit(client, xid, xid % 2 * xid));
    }
    shared->finished[ticket] = true;
}

static void check_ticket(worker *self, uint64_t ticket)
{
    const engine *shared = self->shared;
    const uint64_t xid = xid_of(ticket) + random_below(&self->random, 2 * RUN_XIDS);
    const bool finished = shared->finished[ticket];
    int8_t status = (int8_t)slru_clog_get(self->client, xid);
    if (xid % 4 == 0)
        (void)slru_clog_get_many(self->client, &xid, 1, &status);

    if (status == SLRU_ETRUNCATED)
        expect(ticket < shared->oldest_ticket);
    else if (finished || (status != SLRU_IN_PROGRESS && status != SLRU_EUNASSIGNED))
        expect_call(self->client, status,
                    xid < xid_of(ticket) + RUN_XIDS ? fate_of(xid) : SLRU_IN_PROGRESS);
}

static void truncate_finished(worker *self, uint64_t limit)
{
    engine *shared = self->shared;
    uint64_t oldest = shared->oldest_ticket;
    while (oldest < limit && shared->finished[oldest] && shared->finished[oldest + 1])
        oldest++;
    shared->oldest_ticket = oldest;
    expect_ok(self->client, slru_clog_truncate(self->client, xid_of(oldest)));
}

static void run_engine(worker *self)
{
    engine *shared = self->shared;
    for (uint64_t ticket; (ticket = shared->next_ticket++) < TICKETS;) {
        finish_ticket(self, ticket);
        check_ticket(self, random_below(&self->random, ticket + 1));
        check_ticket(self, ticket - random_below(&self->random, ticket < 600 ? ticket + 1 : 600));
        if (ticket % 700 == 0)
            must_checkpoint(self->client);
        if (self->index == 0 && ticket > 1000 && random_below(&self->random, 200) == 0)
            truncate_finished(self, ticket / 2);
    }
}

START_TEST(every_answer_is_right_under_load)
{
    engine *shared = shared_memory(sizeof *shared);
    slru_config config = log_config();
    config.format = (slru_format)(_i % FORMATS);
    config.buffers = _i % 3 == 0 ? 4 : 13;
    config.summary_bytes = _i < FORMATS ? 0 : SLRU_NONE;
    config.lock_policy = (slru_lock_policy)(_i % POLICIES);
    config.oldest_xid = config.next_xid = FIRST_XID;
    use_wal(&config, shared_memory(sizeof(pretend_wal)));
    use_uneven_io(&config);
    test_log test = test_log_open(&config);
    if (_i % 3 != 1)
        expect_result(slru_writer_start(test.log), SLRU_OK, NULL);
    run_crew(&config, test.log, run_engine, shared);
    expect_equal(stats_of(test.log).counters.changes, TICKETS * RUN_XIDS);
    expect_equal(stats_of(test.log).counters.writer_errors, 0);

    config.oldest_xid = xid_of(shared->oldest_ticket);
    config.next_xid = xid_of(TICKETS - 1) + RUN_XIDS;
    test_log_reopen(&test, &config);
    for (uint64_t xid = config.oldest_xid; xid < config.next_xid; xid++) {
        if ((xid - FIRST_XID) % TICKET_XIDS < RUN_XIDS)
            expect_status(test.client, xid, fate_of(xid));
    }
    test_log_close(test);
}
END_TEST

void add_stress_tests(Suite *suite)
{
    add_crew_test(suite, every_answer_is_right_under_load, 2 * FORMATS);
}
