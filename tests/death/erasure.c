/* What the end of recovery erases stays erased, whoever is killed or overtaken meanwhile. */
#include "death/marked.h"

/* On the pinned page, which is the one that these tests erase. */
static uint64_t aborted_xid(void)
{
    return mark_of(PINNED_PAGE) + 1;
}

/* Like marked_open, in recovery and with nothing committed on the pinned page. */
static test_log open_in_recovery(void)
{
    slru_config config = small_config(SLRU_FORMAT_NATIVE);

    config.flags |= SLRU_RECOVER;

    const test_log opened = test_log_open(&config);

    mark_pages(opened.client, 0, PINNED_PAGE);
    must_extend(opened.client, aborted_xid());
    must_abort(opened.client, aborted_xid());
    must_checkpoint(opened.client);
    return opened;
}

static void erase_pinned_page(slru_client *client)
{
    const uint64_t next_xid = PINNED_PAGE * PAGE_XIDS;

    expect_ok(client, slru_clog_end_recovery(client, next_xid, next_xid, NULL, 0));
}

static void expect_reusable(slru_client *client)
{
    must_extend(client, aborted_xid());
    expect_status(client, aborted_xid(), SLRU_IN_PROGRESS);
    must_commit(client, aborted_xid());
}

static void add_a_page(slru_client *client)
{
    must_extend(client, MARKED_PAGES * PAGE_XIDS);
}

static const char *const extension_points[] = {"install.filled", "install.done",
                                               "extend.announced"};

/* The bank is repaired only after the end has been lowered, and must not raise it again. */
START_TEST(a_killed_extension_does_not_undo_the_erasure)
{
    const test_log opened = open_in_recovery();

    kill_at(extension_points[_i], opened.log, add_a_page);
    erase_pinned_page(opened.client);
    expect_status(opened.client, aborted_xid(), SLRU_EUNASSIGNED);
    expect_reusable(opened.client);
    test_log_close(opened);
}
END_TEST

/* At the first, the page is still cached, and at the second it is still in its file. */
static const char *const erasure_points[] = {"evict.sealed", "recovery.discarded"};

START_TEST(an_extension_completes_a_killed_erasure)
{
    const test_log opened = open_in_recovery();

    kill_at(erasure_points[_i], opened.log, erase_pinned_page);
    expect_reusable(opened.client);
    test_log_close(opened);
}
END_TEST

/* Its commit is only there to halt at. */
static void scan_twice(slru_client *client)
{
    int8_t status;

    expect_call(client, slru_clog_get_range(client, aborted_xid(), 1, &status), SLRU_EUNASSIGNED);
    expect_status(client, aborted_xid(), SLRU_EUNASSIGNED);
    must_commit(client, mark_of(UNCACHED_PAGE));
    expect_status(client, aborted_xid(), SLRU_IN_PROGRESS);
}

/*
 * The reader checks the range, and is then overtaken: the end is lowered and the slot reused, while
 * the file still has the abort. It must not keep what it would find there.
 */
START_TEST(no_kept_page_outlives_the_erasure)
{
    const test_log opened = open_in_recovery();
    victim *reader = victim_halted_at("read.found", opened.log, scan_twice);
    victim *eraser = victim_halted_at("recovery.discarded", opened.log, erase_pinned_page);

    commit_uncached(opened.client);
    victim_run_to(reader, "commit.finishing");
    if (_i == 0)
        victim_kill(eraser);
    else
        victim_finish(eraser);
    must_extend(opened.client, aborted_xid());
    crowd_out(opened.client);
    expect(!is_cached(opened.log, PINNED_PAGE));
    victim_finish(reader);
    test_log_close(opened);
}
END_TEST

void add_tests(Suite *suite)
{
    add_loop_test(suite, a_killed_extension_does_not_undo_the_erasure, COUNT_OF(extension_points));
    add_loop_test(suite, an_extension_completes_a_killed_erasure, COUNT_OF(erasure_points));
    add_loop_test(suite, no_kept_page_outlives_the_erasure, 2);
}
