/* Calls that break the rules get an error, never a crash or a hang. */
#include "api/tests.h"

#include <string.h>

enum {
    XID = 10
};

/* Every call on a commit log that changes it must give `code`. */
static void expect_clog_changes_fail(slru_client *client, int code)
{
    const uint64_t child = XID + 1;
    expect_result(slru_clog_extend(client, 5 * PAGE_XIDS), code, NULL);
    expect_result(slru_clog_begin_commit(client, XID), code, NULL);
    expect_result(slru_clog_commit(client, XID, 0), code, NULL);
    expect_result(slru_clog_commit_tree(client, XID, &child, 1, 0), code, NULL);
    expect_result(slru_clog_abort(client, XID), code, NULL);
    expect_result(slru_clog_abort_tree(client, XID, &child, 1), code, NULL);
    expect_result(slru_clog_truncate(client, XID), code, NULL);
    expect_result(slru_clog_end_recovery(client, XID, XID, NULL, 0), code, NULL);
    expect_result(slru_clog_rewind(client, XID, XID, NULL, 0), code, NULL);
}

static void expect_clog_calls_fail(slru_client *client, int code)
{
    uint64_t value = XID;
    int8_t status;
    expect_clog_changes_fail(client, code);
    expect_result(slru_clog_get(client, XID), code, NULL);
    expect_result(slru_clog_get_many(client, &value, 1, &status), code, NULL);
    expect_result(slru_clog_get_lsn(client, XID, &value), code, NULL);
    expect_result(slru_clog_in_doubt(client, &value, 1), code, NULL);
}

static void expect_subtrans_changes_fail(slru_client *client, int code)
{
    expect_result(slru_subtrans_extend(client, 5 * PAGE_XIDS), code, NULL);
    expect_result(slru_subtrans_set_parent(client, XID, XID - 1), code, NULL);
    expect_result(slru_subtrans_truncate(client, XID), code, NULL);
    expect_result(slru_subtrans_end_recovery(client, XID), code, NULL);
}

static void expect_subtrans_calls_fail(slru_client *client, int code)
{
    uint64_t value;
    expect_subtrans_changes_fail(client, code);
    expect_result(slru_subtrans_get_parent(client, XID, &value), code, NULL);
    expect_result(slru_subtrans_get_topmost(client, XID, &value), code, NULL);
    expect_result(slru_subtrans_get_outcome(client, client, XID), code, NULL);
}

static void expect_pages_changes_fail(slru_client *client, int code)
{
    expect_result(slru_pages_extend(client, 50), code, NULL);
    expect_result(slru_pages_write(client, 0, 0, "x", 1, 0), code, NULL);
    expect_result(slru_pages_truncate(client, 1), code, NULL);
    expect_result(slru_pages_end_recovery(client, 1), code, NULL);
}

static void expect_pages_calls_fail(slru_client *client, int code)
{
    char byte;
    expect_pages_changes_fail(client, code);
    expect_result(slru_pages_read(client, 0, 0, &byte, 1), code, NULL);
}

/* By slru_kind, like the next. */
static void (*const expect_calls_fail[KINDS])(slru_client *, int) = {
    expect_clog_calls_fail, expect_subtrans_calls_fail, expect_pages_calls_fail};
static void (*const expect_changes_fail[KINDS])(slru_client *, int) = {
    expect_clog_changes_fail, expect_subtrans_changes_fail, expect_pages_changes_fail};

static void expect_unusable(void *client)
{
    for (int kind = 0; kind < KINDS; kind++)
        expect_calls_fail[kind](client, SLRU_EINVAL);
    expect_result(slru_checkpoint(client), SLRU_EINVAL, NULL);
}

/* A log in which XID exists and its page is cached, so that the fast paths are the ones tried. */
static slru_config warm_config(int kind)
{
    slru_config config = log_config();
    config.kind = (slru_kind)kind;
    config.next_xid = 2 * XID;
    config.oldest_xid = kind == SLRU_KIND_PAGES ? 0 : 1;
    return config;
}

static test_log open_warm(const slru_config *config)
{
    test_log test = test_log_open(config);
    uint64_t value;
    if (config->kind == SLRU_KIND_CLOG) {
        must_commit(test.client, XID + 5);
        expect_status(test.client, XID, SLRU_IN_PROGRESS);
    } else if (config->kind == SLRU_KIND_SUBTRANS) {
        expect_ok(test.client, slru_subtrans_set_parent(test.client, XID + 5, XID));
        expect_ok(test.client, slru_subtrans_get_parent(test.client, XID, &value));
    } else {
        expect_ok(test.client, slru_pages_write(test.client, 0, 0, "x", 1, 0));
        expect_ok(test.client, slru_pages_read(test.client, 0, 0, &value, sizeof value));
    }
    return test;
}

START_TEST(a_null_handle_is_refused)
{
    const slru_config config = log_config();
    slru_log *log;
    slru_client *client;
    slru_stats stats;
    slru_advice advice;
    double ratio;
    expect_unusable(NULL);
    expect_result(slru_clog_open(NULL, &log, NULL), SLRU_EINVAL, NULL);
    expect_result(slru_clog_open(&config, NULL, NULL), SLRU_EINVAL, NULL);
    expect_result(slru_client_open(NULL, &client), SLRU_EINVAL, NULL);
    expect_result(slru_stats_get(NULL, &stats), SLRU_EINVAL, NULL);
    expect_result(slru_stats_reset(NULL), SLRU_EINVAL, NULL);
    expect_result(slru_advise(NULL, &advice), SLRU_EINVAL, NULL);
    expect_result(slru_predict(NULL, 0, 0, &ratio), SLRU_EINVAL, NULL);
    expect_result(slru_close(NULL), SLRU_OK, NULL);
    slru_client_close(NULL);
    slru_wal_flushed(NULL, 1);
    expect(!file_exists(config.directory));
}
END_TEST

START_TEST(a_null_argument_is_refused)
{
    const slru_config config = warm_config(SLRU_KIND_CLOG);
    const test_log test = open_warm(&config);
    slru_client *client = test.client;
    const uint64_t xid = XID;
    int8_t status;
    expect_call(client, slru_clog_get_many(client, NULL, 1, &status), SLRU_EINVAL);
    expect_call(client, slru_clog_get_many(client, &xid, 1, NULL), SLRU_EINVAL);
    expect_call(client, slru_clog_get_lsn(client, xid, NULL), SLRU_EINVAL);
    expect_call(client, slru_clog_commit_tree(client, xid, NULL, 1, 0), SLRU_EINVAL);
    expect_call(client, slru_clog_abort_tree(client, xid, NULL, 1), SLRU_EINVAL);
    expect_call(client, slru_clog_in_doubt(client, NULL, 1), SLRU_EINVAL);
    expect_result(slru_client_open(test.log, NULL), SLRU_EINVAL, NULL);
    expect_result(slru_stats_get(test.log, NULL), SLRU_EINVAL, NULL);
    expect_result(slru_stats_bank(test.log, 0, NULL), SLRU_EINVAL, NULL);
    expect_result(slru_stats_slot(test.log, 0, NULL), SLRU_EINVAL, NULL);
    expect_result(slru_stats_client(test.log, 0, NULL), SLRU_EINVAL, NULL);
    expect_result(slru_advise(test.log, NULL), SLRU_EINVAL, NULL);
    expect_result(slru_predict(test.log, 0, 0, NULL), SLRU_EINVAL, NULL);
    expect_status(client, xid, SLRU_IN_PROGRESS);
    test_log_close(test);
}
END_TEST

START_TEST(calls_for_another_kind_are_refused)
{
    const slru_config config = warm_config(_i);
    const test_log test = open_warm(&config);
    expect_calls_fail[(_i + 1) % KINDS](test.client, SLRU_EINVAL);
    expect_calls_fail[(_i + 2) % KINDS](test.client, SLRU_EINVAL);
    expect_equal(stats_of(test.log).counters.changes, 1);
    test_log_close(test);
}
END_TEST

START_TEST(a_client_of_a_closed_log_can_only_be_closed)
{
    const slru_config config = warm_config(_i);
    const test_log test = open_warm(&config);
    close_log(test.log);
    expect_unusable(test.client);
    slru_client_close(test.client);
}
END_TEST

static void try_and_close(void *client)
{
    expect_unusable(client);
    slru_client_close(client);
}

START_TEST(a_client_is_not_inherited_over_fork)
{
    const slru_config config = warm_config(_i);
    const test_log test = open_warm(&config);
    child_run(try_and_close, test.client);
    expect_equal(stats_of(test.log).clients, 1);
    must_checkpoint(test.client);
    test_log_close(test);
}
END_TEST

START_TEST(a_read_only_client_changes_nothing)
{
    slru_config config = warm_config(_i);
    const test_log engine = open_warm(&config);
    config.flags = SLRU_READ_ONLY;
    const test_log reader = test_log_open(&config);
    expect_changes_fail[_i](reader.client, SLRU_EREADONLY);
    expect_call(reader.client, slru_checkpoint(reader.client), SLRU_EREADONLY);
    expect_result(slru_stats_reset(reader.log), SLRU_EREADONLY, NULL);
    slru_wal_flushed(reader.log, 99);
    expect_equal(stats_of(engine.log).flushed_lsn, 0);
    expect_equal(stats_of(engine.log).counters.changes, 1);
    test_log_close(reader);
    test_log_close(engine);
}
END_TEST

static int call_back_in(void *context, uint64_t lsn)
{
    const test_log *test = context;
    const slru_config config = log_config();
    slru_client *client;
    expect_unusable(test->client);
    expect_open_failure(&config, SLRU_EINVAL, "hook");
    expect_result(slru_client_open(test->log, &client), SLRU_EINVAL, NULL);
    expect_result(slru_close(test->log), SLRU_EINVAL, NULL);
    slru_wal_flushed(test->log, lsn + 1000);
    return 0;
}

START_TEST(the_wal_hook_cannot_call_the_library)
{
    test_log test;
    slru_config config = warm_config(SLRU_KIND_CLOG);
    config.wal_flush = call_back_in;
    config.wal_context = &test;
    test = open_warm(&config);
    expect_ok(test.client, slru_clog_commit(test.client, XID + 2, 7));
    must_checkpoint(test.client);
    expect_equal(stats_of(test.log).flushed_lsn, 1007);
    expect_status(test.client, XID, SLRU_IN_PROGRESS);
    test_log_close(test);
}
END_TEST

START_TEST(clients_are_limited_and_records_reused)
{
    slru_config config = log_config();
    static slru_client *clients[3000];
    const uint32_t limit = _i ? 3000 : 3;
    config.max_clients = limit;
    slru_log *log = open_log(&config);
    for (uint32_t i = 0; i < limit; i++)
        clients[i] = open_client(log);

    slru_client *extra = clients[0];
    expect_result(slru_client_open(log, &extra), SLRU_ELIMIT, NULL);
    expect(extra == NULL);
    slru_client_close(clients[1]);
    clients[1] = open_client(log);
    for (uint32_t i = 0; i < limit; i++)
        slru_client_close(clients[i]);
    expect_equal(stats_of(log).clients, 0);
    close_log(log);
}
END_TEST

START_TEST(each_client_keeps_its_latest_failure)
{
    const slru_config config = warm_config(SLRU_KIND_CLOG);
    const test_log test = open_warm(&config);
    slru_client *other = open_client(test.log);
    expect_status(test.client, 987654, SLRU_EUNASSIGNED);
    expect_status(test.client, XID, SLRU_IN_PROGRESS);
    expect_equal(slru_client_error(test.client)->code, SLRU_EUNASSIGNED);
    expect_contains(slru_client_error(test.client)->message, "987654");
    expect_equal(slru_client_error(other)->code, SLRU_OK);
    expect_equal(strlen(slru_client_error(other)->message), 0);
    slru_client_close(other);
    test_log_close(test);
}
END_TEST

void add_misuse_tests(Suite *suite)
{
    add_test(suite, a_null_handle_is_refused);
    add_test(suite, a_null_argument_is_refused);
    add_loop_test(suite, calls_for_another_kind_are_refused, KINDS);
    add_loop_test(suite, a_client_of_a_closed_log_can_only_be_closed, KINDS);
    add_loop_test(suite, a_client_is_not_inherited_over_fork, KINDS);
    add_loop_test(suite, a_read_only_client_changes_nothing, KINDS);
    add_test(suite, the_wal_hook_cannot_call_the_library);
    add_loop_test(suite, clients_are_limited_and_records_reused, 2);
    add_test(suite, each_client_keeps_its_latest_failure);
}
