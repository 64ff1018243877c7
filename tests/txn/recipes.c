/* What the recipes of docs/embedding.md claim. */
#include <pthread.h>
#include <string.h>

#include "txn/tests.h"

static struct {
    uint64_t next_csn;
    uint64_t logged_xid; /* the one commit record of the WAL */
    uint64_t logged_csn;
    void (*after_drawing)(uint64_t xid);
    slru_client *other;
} engine = {.next_csn = 1};

static uint64_t log_commit(uint64_t xid, uint64_t *csn)
{
    *csn = engine.next_csn++;
    engine.after_drawing(xid);
    engine.logged_xid = xid;
    engine.logged_csn = *csn;
    return 0;
}

/* The recipe, as the page has it. */
#define PER_PAGE (SLRU_PAGE_BYTES / 8)
#define RUNNING 0
#define COMMITTING (UINT64_MAX - 1) /* its CSN may be drawn, and is not stored yet */
#define ABORTED UINT64_MAX

/* Returns 1, 0 if the xid was not in the state `from`, or an error. */
static int change(slru_client *client, uint64_t xid, uint64_t from, uint64_t to, uint64_t lsn)
{
    return slru_pages_compare_swap(client, xid / PER_PAGE, xid % PER_PAGE * 8, &from, to, lsn);
}

/* log_commit draws the next CSN, puts it in a commit record, and returns that record's LSN. */
static int commit_with_csn(slru_client *client, uint64_t xid)
{
    uint64_t csn;
    const int won = change(client, xid, RUNNING, COMMITTING, 0);
    const uint64_t lsn = won == 1 ? log_commit(xid, &csn) : 0;

    return won == 1 ? change(client, xid, COMMITTING, csn, lsn) : won;
}

/* Returns 1, 0 or an error. After SLRU_EBUSY, wait for the committer and ask again. */
static int is_visible(slru_client *client, uint64_t xid, uint64_t snapshot)
{
    uint64_t csn;
    const int result = slru_pages_read(client, xid / PER_PAGE, xid % PER_PAGE * 8, &csn, 8);

    return result < 0 ? result : csn == COMMITTING ? SLRU_EBUSY : csn != RUNNING && csn < snapshot;
}
/* The end of the recipe. */

/* A snapshot from now on has to see the commit, so it must not be told that it does not. */
static void race_the_commit(uint64_t xid)
{
    expect_call(engine.other, is_visible(engine.other, xid, engine.next_csn), SLRU_EBUSY);
    expect_call(engine.other, change(engine.other, xid, RUNNING, ABORTED, 0), 0);
    expect_ok(engine.other, slru_checkpoint(engine.other));
}

START_TEST(no_snapshot_falls_between_drawing_a_csn_and_storing_it)
{
    slru_config config = log_config();

    config.kind = SLRU_KIND_PAGES;

    test_log opened = test_log_open(&config);
    slru_client *client = opened.client;

    engine.other = open_client(opened.log);
    engine.after_drawing = race_the_commit;
    expect_ok(client, slru_pages_extend(client, 1));
    expect_call(client, change(client, 6, RUNNING, ABORTED, 0), 1);
    expect_call(client, commit_with_csn(client, 6), 0);
    expect_call(client, change(client, 9, RUNNING, COMMITTING, 0), 1);
    expect_call(client, change(client, PER_PAGE, RUNNING, ABORTED, 0), 1);
    expect_call(client, commit_with_csn(client, 5), 1);
    expect(is_visible(client, 5, 1) == 0 && is_visible(client, 5, 2) == 1);
    expect(is_visible(client, 6, 2) == 0 && is_visible(client, 7, 2) == 0);
    slru_client_close(engine.other);
    crash(opened);

    /* The WAL knows no xid after 5, but only the first of a page is sure to be blank. */
    config.flags = SLRU_RECOVER;
    opened = test_log_open(&config);
    client = opened.client;
    expect_call(client, change(client, engine.logged_xid, COMMITTING, engine.logged_csn, 0), 1);
    expect_ok(client, slru_pages_end_recovery(client, 1));
    expect_call(client, change(client, 9, COMMITTING, ABORTED, 0), 1);
    expect_call(client, is_visible(client, 5, 2), 1);
    expect_ok(client, slru_pages_extend(client, 1));
    expect_call(client, change(client, PER_PAGE, RUNNING, COMMITTING, 0), 1);
    test_log_close(opened);
}
END_TEST

/*
 * A snapshot lists xid 10 as running. That has the children 20 and 30, and commits, which leaves 25
 * as the oldest running xid. Only the snapshot's bound keeps both children with their top.
 */
START_TEST(parents_are_kept_while_a_snapshot_sees_their_top_as_running)
{
    slru_config config = log_config();
    const uint64_t horizon = _i == 0 ? 10 : 25;
    uint64_t top;

    config.kind = SLRU_KIND_SUBTRANS;

    const test_log parents = test_log_open(&config);

    expect_ok(parents.client, slru_subtrans_extend(parents.client, 30));
    expect_ok(parents.client, slru_subtrans_set_parent(parents.client, 20, 10));
    expect_ok(parents.client, slru_subtrans_set_parent(parents.client, 30, 20));
    expect_ok(parents.client, slru_subtrans_truncate(parents.client, horizon));
    expect_ok(parents.client, slru_subtrans_get_topmost_since(parents.client, 30, 10, &top));
    expect_equal(top, horizon == 10 ? 10 : 20);
    test_log_close(parents);
}
END_TEST

static int flush_nothing(void *flushed, uint64_t lsn)
{
    *(uint64_t *)flushed = lsn;
    return 0;
}

START_TEST(a_hint_is_safe_once_no_lsn_is_left)
{
    slru_config config = log_config();
    uint64_t flushed = 0;
    uint64_t lsn;

    config.wal_flush = flush_nothing;
    config.wal_context = &flushed;

    test_log started = start_log(&config, redo_for(WITH_WAL), NULL);
    const uint64_t xid = begin(started.client);

    expect_ok(started.client, slru_txn_precommit(started.client));
    expect_ok(started.client, slru_txn_commit(started.client, 77));
    expect_call(started.client, slru_clog_get_lsn(started.client, xid, &lsn), SLRU_COMMITTED);
    expect_equal(lsn, 77);
    if (_i == 1)
        expect_ok(started.client, slru_checkpoint(started.client));
    expect_call(started.client, slru_clog_get_lsn(started.client, xid, &lsn), SLRU_COMMITTED);
    expect_equal(lsn + flushed, 77);
    crash(started);
    started = start_log(&config, redo_for(WITH_WAL), NULL);
    expect_status(started.client, xid, lsn == 0 ? SLRU_COMMITTED : SLRU_ABORTED);
    test_log_close(started);
}
END_TEST

enum {
    STACK_BYTES = 1 << 20,
    PROMISED_STACK_BYTES = 96 << 10, /* in <slru/slru.h> */
    PAINT = 0xA5
};

/*
 * The deepest calls are those that evict through a full journal, in a start, a backup or a close.
 */
static void *make_deep_calls(void *mode)
{
    const slru_config config = small_config(SLRU_FORMAT_NATIVE);
    test_log started = start_log(&config, redo_for(*(int *)mode), NULL);
    slru_client *clients[8];

    for (size_t i = 0; i < COUNT_OF(clients); i++) {
        clients[i] = open_client(started.log);
        (void)begin(clients[i]);
        skip_pages(started.client, 1);
    }
    expect_ok(started.client, slru_checkpoint(started.client));
    for (int i = 0; i < 300; i++)
        (void)run_one(started.client);
    for (size_t i = 0; i < COUNT_OF(clients); i++) {
        slru_snapshot_release(take(clients[i]));
        if (i % 2 == 0)
            commit(clients[i]);
        slru_client_close(clients[i]);
    }
    expect_ok(started.client, slru_backup(started.client, scratch_path("copy")));
    expect_ok(started.client, slru_clog_truncate(started.client, oldest_needed(started.client)));
    skip_pages(started.client, 8);
    expect(slru_stats_report(started.log, NULL, 0) > 0);
    crash(started);
    test_log_close(start_log(&config, redo_for(*(int *)mode), NULL));
    return __builtin_frame_address(0);
}

START_TEST(a_call_fits_the_promised_stack)
{
    unsigned char *stack = memset(shared_memory(STACK_BYTES), PAINT, STACK_BYTES);
    pthread_attr_t attributes;
    pthread_t thread;
    void *top;

    expect(pthread_attr_init(&attributes) == 0 &&
           pthread_attr_setstack(&attributes, stack, STACK_BYTES) == 0 &&
           pthread_create(&thread, &attributes, make_deep_calls, &_i) == 0 &&
           pthread_join(thread, &top) == 0 && pthread_attr_destroy(&attributes) == 0);
    while (*stack == PAINT)
        stack++;
    expect_at_least((unsigned char *)top - stack, SLRU_PAGE_BYTES);
    expect_at_most((unsigned char *)top - stack, PROMISED_STACK_BYTES);
}
END_TEST

void add_recipe_tests(Suite *suite)
{
    add_test(suite, no_snapshot_falls_between_drawing_a_csn_and_storing_it);
    add_loop_test(suite, parents_are_kept_while_a_snapshot_sees_their_top_as_running, 2);
    add_loop_test(suite, a_hint_is_safe_once_no_lsn_is_left, 2);
    add_loop_test(suite, a_call_fits_the_promised_stack, MODES);
}
