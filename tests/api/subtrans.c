/* The subtransaction log: parents, topmost xids and outcomes. */
#include "api/tests.h"

#include <sys/stat.h>
#include <unistd.h>

#define PARENTS_PER_PAGE ((uint64_t)SLRU_SUBTRANS_XIDS_PER_PAGE)

static slru_config subtrans_config(int format, uint64_t first_xid)
{
    slru_config config = small_config(format);
    config.kind = SLRU_KIND_SUBTRANS;
    config.oldest_xid = config.next_xid = first_xid;
    return config;
}

static void set_parent(slru_client *client, uint64_t xid, uint64_t parent)
{
    expect_ok(client, slru_subtrans_extend(client, xid));
    expect_ok(client, slru_subtrans_set_parent(client, xid, parent));
}

static uint64_t parent_of(slru_client *client, uint64_t xid)
{
    uint64_t parent = UINT64_MAX;
    expect_ok(client, slru_subtrans_get_parent(client, xid, &parent));
    return parent;
}

static uint64_t topmost_of(slru_client *client, uint64_t xid)
{
    uint64_t topmost = 0;
    expect_ok(client, slru_subtrans_get_topmost(client, xid, &topmost));
    return topmost;
}

START_TEST(a_random_forest_across_the_wrap_matches_a_model)
{
    static uint64_t parents[40 * PARENTS_PER_PAGE];
    static uint64_t tops[COUNT_OF(parents)];
    const uint64_t first = 7 * LAP_XIDS - COUNT_OF(parents) / 2;
    slru_config config = subtrans_config(_i, first);
    test_log test = test_log_open(&config);
    random_source random = random_stream(0);
    for (size_t i = 0; i < COUNT_OF(parents); i++) {
        const size_t older = i - 1 - (size_t)random_below(&random, i % 50 ? 20 : 20000);
        tops[i] = first + i;
        if (older >= i || i % 3 == 0 || (first + i) % LAP_XIDS < 3 ||
            (first + older) % LAP_XIDS < 3)
            continue;
        parents[i] = first + older;
        tops[i] = tops[older];
        set_parent(test.client, first + i, parents[i]);
    }

    config.next_xid = first + COUNT_OF(parents);
    test_log_reopen(&test, &config);
    for (size_t i = 0; i < COUNT_OF(parents); i++) {
        if ((first + i) % LAP_XIDS == 0 && _i == SLRU_FORMAT_POSTGRES)
            continue;
        expect_equal(parent_of(test.client, first + i), parents[i]);
        expect_equal(topmost_of(test.client, first + i), tops[i]);
    }
    test_log_close(test);
}
END_TEST

START_TEST(a_parent_is_older_and_set_once)
{
    const uint64_t xid = 5 * LAP_XIDS + 1000;
    const uint64_t oldest = xid - (_i == SLRU_FORMAT_NATIVE ? UINT32_MAX : INT32_MAX);
    const slru_config config = subtrans_config(_i, xid - 10);
    const test_log test = test_log_open(&config);
    slru_client *client = test.client;
    expect_call(client, slru_subtrans_set_parent(client, xid, xid - 1), SLRU_EUNASSIGNED);
    expect_ok(client, slru_subtrans_extend(client, xid));
    expect_call(client, slru_subtrans_set_parent(client, xid, xid), SLRU_EINVAL);
    expect_call(client, slru_subtrans_set_parent(client, xid, xid + 1), SLRU_EINVAL);
    expect_call(client, slru_subtrans_set_parent(client, xid, 0), SLRU_EINVAL);
    expect_call(client, slru_subtrans_set_parent(client, xid, oldest - 1), SLRU_ELIMIT);
    expect_call(client, slru_subtrans_set_parent(client, xid - 11, xid - 12), SLRU_ETRUNCATED);
    expect_equal(parent_of(client, xid), 0);

    set_parent(client, xid, oldest);
    set_parent(client, xid, oldest);
    expect_call(client, slru_subtrans_set_parent(client, xid, xid - 1), SLRU_ECONFLICT);
    expect_equal(parent_of(client, xid), oldest);
    expect_call(client, slru_subtrans_get_parent(client, xid, NULL), SLRU_EINVAL);
    expect_call(client, slru_subtrans_get_topmost(client, xid, NULL), SLRU_EINVAL);
    test_log_close(test);
}
END_TEST

START_TEST(a_parent_that_postgres_would_store_as_none_is_refused)
{
    const slru_config config = subtrans_config(SLRU_FORMAT_POSTGRES, LAP_XIDS - 10);
    const test_log test = test_log_open(&config);
    slru_client *client = test.client;
    expect_ok(client, slru_subtrans_extend(client, LAP_XIDS + 10));
    expect_call(client, slru_subtrans_set_parent(client, LAP_XIDS + 10, LAP_XIDS), SLRU_EINVAL);
    test_log_close(test);
}
END_TEST

START_TEST(a_deep_chain_ends_at_its_top_or_at_the_horizon)
{
    const slru_config config = subtrans_config(_i, 3);
    const test_log test = test_log_open(&config);
    slru_client *client = test.client;
    for (uint64_t xid = 11; xid <= 100000; xid++)
        set_parent(client, xid, xid - 1);
    expect_equal(topmost_of(client, 100000), 10);

    expect_ok(client, slru_subtrans_truncate(client, 70000));
    expect(!file_exists(segment_path(&config, 0)));
    expect_equal(topmost_of(client, 100000), 69999);
    uint64_t found;
    expect_call(client, slru_subtrans_get_parent(client, 69999, &found), SLRU_ETRUNCATED);
    expect_call(client, slru_subtrans_get_topmost(client, 69999, &found), SLRU_ETRUNCATED);
    expect_call(client, slru_subtrans_get_topmost(client, 200000, &found), SLRU_EUNASSIGNED);
    test_log_close(test);
}
END_TEST

/*
 * One page in PostgreSQL's format, with a cycle, a sound chain and an xid that is its own parent.
 */
static test_log open_crafted_parents(void)
{
    static const uint32_t parents[PARENTS_PER_PAGE] = {
        [10] = 11, [11] = 10, [21] = 20, [22] = 21, [25] = 24, [29] = 28, [30] = 30};
    slru_config config = subtrans_config(SLRU_FORMAT_POSTGRES, 0);
    config.directory = scratch_path("parents");
    expect_system(mkdir(config.directory, 0700));
    file_write(segment_path(&config, 0), parents, sizeof parents, 0);
    return test_log_open(&config);
}

START_TEST(a_cycle_is_an_error)
{
    const test_log test = open_crafted_parents();
    slru_client *client = test.client;
    uint64_t found;
    expect_equal(topmost_of(client, 22), 20);
    expect_call(client, slru_subtrans_get_parent(client, 10, &found), SLRU_ECORRUPT);
    expect_call(client, slru_subtrans_get_topmost(client, 11, &found), SLRU_ECORRUPT);
    expect_call(client, slru_subtrans_get_topmost(client, 30, &found), SLRU_ECORRUPT);
    expect_contains(slru_client_error(client)->message, "30");
    test_log_close(test);
}
END_TEST

START_TEST(the_outcome_of_a_sub_committed_xid_is_that_of_its_top)
{
    /* Four xids a byte, the lowest in the low bits. The tops are 20, 24 and 28. */
    static const uint8_t statuses[SLRU_PAGE_BYTES] = {
        [2] = 0xF0, [5] = 0x3D, [6] = 0x0E, [7] = 0x0C, [10] = 0x03};
    const slru_config config = small_config(SLRU_FORMAT_POSTGRES);
    expect_system(mkdir(config.directory, 0700));
    file_write(segment_path(&config, 0), statuses, sizeof statuses, 0);
    const test_log clog = test_log_open(&config);
    const test_log test = open_crafted_parents();

    static const struct {
        uint64_t xid;
        int outcome;
    } rows[] = {{20, SLRU_COMMITTED},   {22, SLRU_COMMITTED},     {25, SLRU_ABORTED},
                {28, SLRU_IN_PROGRESS}, {29, SLRU_IN_PROGRESS},   {11, SLRU_ECORRUPT},
                {40, SLRU_ECORRUPT},    {99999, SLRU_EUNASSIGNED}};
    expect_status(clog.client, 22, SLRU_SUB_COMMITTED);
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        expect_call(test.client, slru_subtrans_get_outcome(test.client, clog.client, rows[i].xid),
                    rows[i].outcome);
    }
    expect_equal(slru_client_error(test.client)->code, SLRU_EUNASSIGNED);
    expect_call(test.client, slru_subtrans_get_outcome(test.client, NULL, 20), SLRU_EINVAL);
    test_log_close(test);
    test_log_close(clog);
}
END_TEST

static void chain_5000_xids(slru_client *client)
{
    for (uint64_t xid = 11; xid < 5000; xid++)
        set_parent(client, xid, xid - 1);
    must_checkpoint(client);
}

START_TEST(recovery_erases_the_parents_of_unassigned_xids)
{
    slru_config config = subtrans_config(_i, 0);
    crash_after(&config, chain_5000_xids);
    config.flags = SLRU_RECOVER;
    test_log test = test_log_open(&config);
    expect_ok(test.client, slru_subtrans_end_recovery(test.client, 3001));

    config.flags = 0;
    test_log_reopen(&test, &config);
    expect_ok(test.client, slru_subtrans_extend(test.client, 5000));
    for (uint64_t xid = 11; xid < 5000; xid++)
        expect_equal(parent_of(test.client, xid), xid < 3001 ? xid - 1 : 0);
    test_log_close(test);
}
END_TEST

START_TEST(temporary_parents_are_gone_after_a_crash)
{
    slru_config config = subtrans_config(_i, 0);
    config.flags |= SLRU_TEMPORARY;
    crash_after(&config, chain_5000_xids);
    config.oldest_xid = 100;
    config.next_xid = 5000;
    const test_log test = test_log_open(&config);
    for (uint64_t xid = 100; xid < 5000; xid++)
        expect_equal(parent_of(test.client, xid), 0);
    test_log_close(test);
}
END_TEST

/* The second is further than one extension reaches, and the third is in a later lap. */
static const uint64_t first_uses[] = {10000000, 140000000, 2 * LAP_XIDS + 10000000};

START_TEST(a_temporary_log_starts_where_it_is_first_used)
{
    const uint64_t first = first_uses[_i / FORMATS];
    const uint64_t older = first - 100 * PARENTS_PER_PAGE;
    slru_config config = subtrans_config(_i % FORMATS, 0);
    uint64_t parent;
    io_spy spy;

    spy_init(&spy);
    config.io = &spy.io;
    config.flags |= SLRU_TEMPORARY;

    const test_log test = test_log_open(&config);

    set_parent(test.client, first, first - 1);
    must_checkpoint(test.client);
    expect_at_most(spy.calls[SPY_WRITE], 8);
    expect_equal(parent_of(test.client, older), 0);
    expect_call(test.client, slru_subtrans_get_parent(test.client, 5, &parent),
                _i < FORMATS ? SLRU_OK : SLRU_ETRUNCATED);

    /* An older xid can still be used, as for a prepared transaction. */
    set_parent(test.client, older, older - 7);
    must_checkpoint(test.client);
    for (uint64_t xid = older + 1; xid < first; xid += 10 * PARENTS_PER_PAGE)
        set_parent(test.client, xid, older);
    must_checkpoint(test.client);
    for (uint64_t xid = older - PARENTS_PER_PAGE; xid < first; xid += PARENTS_PER_PAGE)
        expect_equal(parent_of(test.client, xid), xid == older ? older - 7 : 0);
    expect_equal(parent_of(test.client, first), first - 1);

    /* What has been written is never taken for blank. */
    const uint64_t named = config.format == SLRU_FORMAT_POSTGRES ? older % LAP_XIDS : older;

    expect_system(unlink(segment_path(&config, named / PARENTS_PER_PAGE / SEGMENT_PAGES + 1)));
    expect_call(
        test.client,
        slru_subtrans_get_parent(test.client, older + SEGMENT_PAGES * PARENTS_PER_PAGE, &parent),
        SLRU_ECORRUPT);
    test_log_close(test);
}
END_TEST

void add_subtrans_tests(Suite *suite)
{
    add_loop_test(suite, a_random_forest_across_the_wrap_matches_a_model, FORMATS);
    add_loop_test(suite, a_parent_is_older_and_set_once, FORMATS);
    add_test(suite, a_parent_that_postgres_would_store_as_none_is_refused);
    add_loop_test(suite, a_deep_chain_ends_at_its_top_or_at_the_horizon, FORMATS);
    add_test(suite, a_cycle_is_an_error);
    add_test(suite, the_outcome_of_a_sub_committed_xid_is_that_of_its_top);
    add_loop_test(suite, recovery_erases_the_parents_of_unassigned_xids, FORMATS);
    add_loop_test(suite, temporary_parents_are_gone_after_a_crash, FORMATS);
    add_loop_test(suite, a_temporary_log_starts_where_it_is_first_used,
                  FORMATS * COUNT_OF(first_uses));
}
