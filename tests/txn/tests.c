/* The contract of <slru/txn.h>, row by row. */
#include "txn/tests.h"

void add_tests(Suite *suite)
{
    add_starting_tests(suite);
    add_snapshot_tests(suite);
    add_ending_tests(suite);
    add_no_wal_tests(suite);
    add_race_tests(suite);
    add_watching_tests(suite);
    add_recipe_tests(suite);
}

static int redo_nothing(void *context, slru_client *client)
{
    (void)context;
    (void)client;
    return 0;
}

redo_function *redo_for(int mode)
{
    return mode == WITH_WAL ? redo_nothing : NULL;
}

test_log start_log(const slru_config *config, redo_function *redo, void *context)
{
    slru_error error;
    slru_log *log;

    expect_result(slru_txn_open(config, redo, context, &log, &error), SLRU_OK, &error);
    return (test_log){log, open_client(log)};
}

void expect_start_failure(const slru_config *config, redo_function *redo, void *context,
                          slru_code code, const char *words)
{
    slru_error error;
    slru_log *log;

    expect_result(slru_txn_open(config, redo, context, &log, &error), code, &error);
    expect_equal(error.code, code);
    expect_contains(error.message, words);
    expect(log == NULL);
}

void crash(test_log started)
{
    slru_abandon(started.log);
    slru_client_close(started.client);
}

uint64_t begin(slru_client *client)
{
    uint64_t xid = 0;

    expect_ok(client, slru_txn_begin(client, &xid));
    return xid;
}

void commit(slru_client *client)
{
    expect_ok(client, slru_txn_precommit(client));
    expect_ok(client, slru_txn_commit(client, 0));
}

uint64_t run_one(slru_client *client)
{
    const uint64_t xid = begin(client);

    commit(client);
    return xid;
}

uint64_t prepare_one(slru_client *client)
{
    const uint64_t xid = begin(client);

    expect_ok(client, slru_txn_precommit(client));
    expect_ok(client, slru_txn_detach(client, xid));
    return xid;
}

void skip_pages(slru_client *client, uint64_t pages)
{
    while (pages > 0) {
        pages -= (begin(client) + 1) % SLRU_CLOG_XIDS_PER_PAGE == 0;
        expect_ok(client, slru_txn_abort(client));
    }
}

void finish_detached(slru_client *client, uint64_t xid, slru_status outcome)
{
    expect_ok(client, slru_clog_begin_commit(client, xid));
    expect_ok(client, slru_clog_finish(client, xid, NULL, outcome, 0));
}

slru_snapshot *take(slru_client *client)
{
    slru_snapshot *snapshot;

    expect_ok(client, slru_snapshot_take(client, &snapshot));
    return snapshot;
}

bool sees(slru_snapshot *snapshot, uint64_t xid)
{
    bool seen;
    bool seen_among_many;

    expect_result(slru_snapshot_sees(snapshot, xid, &seen), SLRU_OK, NULL);
    expect_result(slru_snapshot_sees_many(snapshot, &xid, 1, &seen_among_many), SLRU_OK, NULL);
    expect_equal(seen_among_many, seen);
    return seen;
}

uint64_t oldest_needed(slru_client *client)
{
    uint64_t xid = 0;

    expect_ok(client, slru_txn_oldest_needed(client, &xid));
    return xid;
}
