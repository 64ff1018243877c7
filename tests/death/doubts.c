/* Commits that a death leaves in doubt: listing and resolving them, and what checkpoints do. */
#include "death/marked.h"

#include <string.h>

enum {
    TOP = NEXT_EVICTED_PAGE * SLRU_CLOG_XIDS_PER_PAGE + 2000,
    CHILDREN = 2
};

static const uint64_t children[CHILDREN] = {TOP + 1, TOP + PAGE_XIDS};

static void begin_top(slru_client *client)
{
    expect_ok(client, slru_clog_begin_commit(client, TOP));
}

static void commit_tree(slru_client *client)
{
    expect_ok(client, slru_clog_commit_tree(client, TOP, children, CHILDREN, 0));
}

static void expect_in_doubt(slru_client *client, uint64_t xid)
{
    uint64_t listed = 0;

    expect_call(client, slru_checkpoint(client), SLRU_EINDOUBT);
    expect_call(client, slru_clog_in_doubt(client, &listed, 1), 1);
    expect_equal(listed, xid);
}

static void expect_resolved(const test_log *opened)
{
    must_checkpoint(opened->client);
    expect_call(opened->client, slru_clog_in_doubt(opened->client, NULL, 0), 0);
    expect_equal(stats_of(opened->log).in_doubt, 0);
}

static void expect_tree_stored(const slru_config *config, slru_status status)
{
    expect_equal(stored_status(config, TOP), status);
    for (size_t i = 0; i < CHILDREN; i++)
        expect_equal(stored_status(config, children[i]), status);
}

START_TEST(commit_is_resolved_either_way_before_or_after_reaping)
{
    const bool reaped_first = _i % 2 == 0;
    const slru_status verdict = _i / 2 == 0 ? SLRU_COMMITTED : SLRU_ABORTED;
    const uint64_t xid = spare_xid(NEXT_EVICTED_PAGE);
    const slru_config config = small_config(SLRU_FORMAT_POSTGRES);
    const test_log opened = marked_open(&config);

    kill_at("commit.lsn-raised", opened.log, begin_and_commit);
    if (reaped_first)
        expect_in_doubt(opened.client, xid);
    if (verdict == SLRU_COMMITTED)
        must_commit(opened.client, xid);
    else
        must_abort(opened.client, xid);
    /* An abort must find out that the client which began the commit is dead. */
    expect_equal(stats_of(opened.log).counters.reaped_clients,
                 reaped_first || verdict == SLRU_ABORTED);
    expect_resolved(&opened);
    expect_equal(stored_status(&config, xid), verdict);
    test_log_close(opened);
}
END_TEST

START_TEST(commit_whose_status_was_set_resolves_itself)
{
    const slru_config config = small_config(SLRU_FORMAT_POSTGRES);
    const test_log opened = marked_open(&config);

    kill_at("change.made", opened.log, begin_and_commit);
    expect_resolved(&opened);
    expect_equal(stored_status(&config, spare_xid(NEXT_EVICTED_PAGE)), SLRU_COMMITTED);
    test_log_close(opened);
}
END_TEST

static const char *const tree_points[] = {"commit.begun", "tree.children-marked",
                                          "tree.top-committed", "tree.children-committed"};

START_TEST(tree_needs_the_whole_tree_repeated)
{
    const bool reaped_first = _i % 2 == 0;
    const slru_config config = small_config(SLRU_FORMAT_POSTGRES);
    const test_log opened = marked_open(&config);

    kill_at(tree_points[_i / 2], opened.log, commit_tree);
    must_commit(opened.client, TOP);
    if (reaped_first)
        expect_in_doubt(opened.client, TOP);
    commit_tree(opened.client);
    expect_resolved(&opened);
    expect_tree_stored(&config, SLRU_COMMITTED);
    test_log_close(opened);
}
END_TEST

START_TEST(tree_whose_top_never_committed_can_be_aborted)
{
    const slru_config config = small_config(SLRU_FORMAT_POSTGRES);
    const test_log opened = marked_open(&config);

    kill_at("tree.children-marked", opened.log, commit_tree);
    expect_in_doubt(opened.client, TOP);
    expect_ok(opened.client, slru_clog_abort_tree(opened.client, TOP, children, CHILDREN));
    expect_resolved(&opened);
    expect_tree_stored(&config, SLRU_ABORTED);
    test_log_close(opened);
}
END_TEST

START_TEST(checkpoint_waits_for_a_begun_commit)
{
    const slru_config config = small_config(SLRU_FORMAT_POSTGRES);
    const test_log opened = marked_open(&config);
    victim *committer = victim_halted_at("tree.top-committed", opened.log, commit_tree);
    victim *checkpointer = victim_halted_at("checkpoint.waiting", opened.log, take_checkpoint);

    victim_finish(committer);
    victim_finish(checkpointer);
    expect_tree_stored(&config, SLRU_COMMITTED);
    test_log_close(opened);
}
END_TEST

static void checkpoint_in_doubt(slru_client *client)
{
    expect_call(client, slru_checkpoint(client), SLRU_EINDOUBT);
}

static void look_then_commit_tree(slru_client *client)
{
    expect_status(client, TOP, SLRU_IN_PROGRESS);
    commit_tree(client);
}

/*
 * The first client dies before the library has heard of its children. The checkpoint is already
 * past the record of the client that repeats the tree, so the doubt alone can hold it back.
 */
START_TEST(checkpoint_does_not_pass_a_tree_that_is_being_repeated)
{
    const slru_config config = small_config(SLRU_FORMAT_POSTGRES);
    const test_log opened = marked_open(&config);
    victim *repeater = victim_halted_at("lookup.found", opened.log, look_then_commit_tree);

    kill_at("commit.begun", opened.log, begin_top);

    victim *laggard = victim_halted_at("commit.begun", opened.log, begin_and_commit);
    victim *checkpointer = victim_halted_at("checkpoint.waiting", opened.log, checkpoint_in_doubt);

    victim_run_to(repeater, "tree.top-committed");
    victim_finish(laggard);
    victim_finish(checkpointer);
    victim_finish(repeater);
    expect_resolved(&opened);
    expect_tree_stored(&config, SLRU_COMMITTED);
    test_log_close(opened);
}
END_TEST

/* The older doubt knows of no children, and the committed top would resolve it. */
START_TEST(a_tree_that_joins_a_doubt_makes_it_a_trees)
{
    const slru_config config = small_config(SLRU_FORMAT_POSTGRES);
    const test_log opened = marked_open(&config);
    victim *committer = victim_halted_at("tree.top-committed", opened.log, commit_tree);
    slru_client *quitter = open_client(opened.log);

    begin_top(quitter);
    slru_client_close(quitter);
    victim_kill(committer);
    expect_in_doubt(opened.client, TOP);
    commit_tree(opened.client);
    expect_resolved(&opened);
    test_log_close(opened);
}
END_TEST

static void recover_and_close(slru_config *config, victim_work *redo)
{
    (void)expect_open_failure(config, SLRU_ENEEDRECOVERY, "SLRU_RECOVER");
    config->flags |= SLRU_RECOVER;

    const test_log opened = test_log_open(config);

    redo(opened.client);
    expect_ok(opened.client, slru_clog_end_recovery(opened.client, MARKED_PAGES * PAGE_XIDS,
                                                    MARKED_PAGES * PAGE_XIDS, NULL, 0));
    expect_resolved(&opened);
    config->flags = 0;
    marked_finish(opened, config, NEXT_EVICTED_PAGE);
}

START_TEST(log_with_a_doubt_does_not_close_clean)
{
    slru_config config = small_config(SLRU_FORMAT_NATIVE);
    const test_log opened = marked_open(&config);

    kill_at("commit.begun", opened.log, begin_and_commit);
    slru_client_close(opened.client);
    expect_equal(slru_close(opened.log), SLRU_EINDOUBT);
    recover_and_close(&config, commit_cached);
}
END_TEST

/* Closing a client leaves its commit in doubt as a death does, and is quicker. */
START_TEST(one_doubt_too_many_needs_recovery)
{
    const uint64_t first = PINNED_PAGE * PAGE_XIDS + 10000;
    slru_config config = small_config(SLRU_FORMAT_NATIVE);
    const test_log opened = marked_open(&config);
    slru_client *client = opened.client;

    for (uint64_t xid = first; xid < first + SLRU_IN_DOUBT_MAX; xid++) {
        slru_client *quitter = open_client(opened.log);

        expect_ok(quitter, slru_clog_begin_commit(quitter, xid));
        slru_client_close(quitter);
    }
    expect_call(client, slru_clog_in_doubt(client, NULL, 0), SLRU_IN_DOUBT_MAX);
    kill_at("commit.begun", opened.log, begin_and_commit);
    expect_call(client, slru_checkpoint(client), SLRU_EINDOUBT);
    finish_xids(client, first, first + SLRU_IN_DOUBT_MAX, 2);
    expect_call(client, slru_checkpoint(client), SLRU_EINDOUBT);
    expect_contains(slru_client_error(client)->message, "SLRU_RECOVER");
    slru_client_close(client);
    expect_equal(slru_close(opened.log), SLRU_EINDOUBT);
    recover_and_close(&config, commit_cached);
}
END_TEST

static void begin_top_as_group(slru_client *client)
{
    expect_ok(client, slru_clog_begin_group(client, &(uint64_t){TOP}, 1));
    commit_tree(client);
}

static const halt_plan unfinished_trees[] = {{"commit.begun", begin_top},
                                             {"tree.children-marked", commit_tree},
                                             {"tree.top-committed", commit_tree},
                                             {"commit.begun", begin_top_as_group}};

/* Each plan is tried with the committer dead, and with it only stopped. */
START_TEST(recovery_does_not_end_over_an_unfinished_commit)
{
    const halt_plan *plan = &unfinished_trees[_i / 2];
    const uint64_t next_xid = spare_xid(PINNED_PAGE - 1);
    slru_config config = small_config(SLRU_FORMAT_POSTGRES);

    config.flags |= SLRU_RECOVER;

    const test_log opened = marked_open(&config);
    slru_client *client = opened.client;
    victim *committer = victim_halted_at(plan->point, opened.log, plan->work);
    const int child_status = slru_clog_get(client, children[0]);

    if (_i % 2 == 0)
        victim_kill(committer);
    expect_call(client, slru_clog_end_recovery(client, TOP, next_xid, NULL, 0), SLRU_EINDOUBT);
    expect_call(client, slru_clog_rewind(client, TOP, next_xid, NULL, 0), SLRU_EINDOUBT);
    expect_status(client, children[0], child_status);
    expect_status(client, TOP + 2, SLRU_IN_PROGRESS);
    expect_marks(client, 0, MARKED_PAGES);
    if (_i % 2 != 0)
        victim_kill(committer);
    commit_tree(client);
    expect_ok(client, slru_clog_rewind(client, TOP, next_xid, NULL, 0));
    expect_tree_stored(&config, SLRU_COMMITTED);
    expect_status(client, TOP + 2, SLRU_ABORTED);
    test_log_close(opened);
}
END_TEST

static void commit_others(void *argument)
{
    slru_client *client = open_client(argument);

    victim_ready();
    must_commit(client, TOP + SLRU_IN_DOUBT_MAX);
    must_abort(client, TOP + 2);
    expect_ok(client, slru_clog_commit_tree(client, TOP + 3, children, CHILDREN, 0));
}

static void list_doubts(void *argument)
{
    slru_client *client = open_client(argument);

    victim_ready();
    expect_call(client, slru_clog_in_doubt(client, NULL, 0), 1);
}

START_TEST(other_commits_neither_remove_a_doubt_nor_wait_for_its_reaper)
{
    const slru_config config = small_config(SLRU_FORMAT_NATIVE);
    const test_log opened = marked_open(&config);
    victim *committer = victim_start(commit_others, opened.log);
    victim *reaper = victim_start(list_doubts, opened.log);

    kill_at("commit.begun", opened.log, begin_top);
    if (_i == 0)
        victim_finish(reaper);
    else
        victim_run_to(reaper, "doubt.made");
    for (const char *point; (point = victim_step(committer, 1)) != NULL;)
        expect(strcmp(point, "doubt.removed") != 0);
    if (_i != 0)
        victim_finish(reaper);
    must_abort(opened.client, TOP);
    expect_equal(stats_of(opened.log).in_doubt, 0);
    test_log_close(opened);
}
END_TEST

void add_tests(Suite *suite)
{
    add_loop_test(suite, commit_is_resolved_either_way_before_or_after_reaping, 4);
    add_test(suite, commit_whose_status_was_set_resolves_itself);
    add_loop_test(suite, tree_needs_the_whole_tree_repeated, 2 * COUNT_OF(tree_points));
    add_test(suite, tree_whose_top_never_committed_can_be_aborted);
    add_test(suite, checkpoint_waits_for_a_begun_commit);
    add_test(suite, checkpoint_does_not_pass_a_tree_that_is_being_repeated);
    add_test(suite, a_tree_that_joins_a_doubt_makes_it_a_trees);
    add_test(suite, log_with_a_doubt_does_not_close_clean);
    add_test(suite, one_doubt_too_many_needs_recovery);
    add_loop_test(suite, recovery_does_not_end_over_an_unfinished_commit,
                  2 * COUNT_OF(unfinished_trees));
    add_loop_test(suite, other_commits_neither_remove_a_doubt_nor_wait_for_its_reaper, 2);
}
