/* The summary, the calls for many xids, and what lookups cost in reads and locks. */
#include "lookup/tests.h"

io_spy history_spy;

slru_status status_at_odds(uint64_t xid, uint64_t odds)
{
    uint64_t mixed = xid * UINT64_C(0x9E3779B97F4A7C15);

    mixed = (mixed ^ mixed >> 32) * UINT64_C(0xD6E8FEB86659FD93);
    return xid >= 3 && (uint32_t)(mixed >> 32) % (uint32_t)odds == 0 ? SLRU_ABORTED
                                                                     : SLRU_COMMITTED;
}

test_log open_history(slru_config *config, uint64_t pages, uint64_t odds)
{
    spy_init(&history_spy);
    config->io = &history_spy.io;
    const test_log test = test_log_open(config);
    for (uint64_t xid = 1; xid < pages * PAGE_XIDS; xid++) {
        if (xid % PAGE_XIDS <= 1)
            must_extend(test.client, xid);
        if (status_at_odds(xid, odds) == SLRU_ABORTED)
            must_abort(test.client, xid);
        else
            must_commit(test.client, xid);
    }
    return test;
}

uint64_t reads_for_lookups(slru_client *client, uint64_t first, uint64_t end, uint64_t odds,
                           int count)
{
    const uint64_t before = history_spy.calls[SPY_READ];
    random_source random = random_stream((uint64_t)count + before);
    for (int i = 0; i < count; i++) {
        const uint64_t xid =
            first * PAGE_XIDS + 3 + random_below(&random, (end - first) * PAGE_XIDS - 3);
        expect_status(client, xid, (int)status_at_odds(xid, odds));
    }
    return history_spy.calls[SPY_READ] - before;
}

void add_tests(Suite *suite)
{
    add_digest_tests(suite);
    add_summary_tests(suite);
    add_exactness_tests(suite);
    add_handover_tests(suite);
    add_call_tests(suite);
    add_cliff_tests(suite);
}
