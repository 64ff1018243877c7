/* Group commit: what checkpoints wait for, what a leader leaves in doubt, and the limit. */
#include "death/marked.h"

#include "clog/doubt.h"

enum {
    FIRST = PINNED_PAGE * SLRU_CLOG_XIDS_PER_PAGE + 5000,
    MEMBERS = 3,
    CHILD = NEXT_EVICTED_PAGE * SLRU_CLOG_XIDS_PER_PAGE + 5000
};

/* They are a Fibonacci number apart, so their homes in the table are side by side. */
static const uint64_t members[MEMBERS] = {FIRST, FIRST + 6765, FIRST + 2 * 6765};

static void begin_members(slru_client *client)
{
    expect_ok(client, slru_clog_begin_group(client, members, MEMBERS));
}

static void commit_second_as_tree(slru_client *client)
{
    expect_ok(client, slru_clog_commit_tree(client, members[1], &(uint64_t){CHILD}, 1, 0));
}

static void lead(slru_client *client)
{
    begin_members(client);
    must_commit(client, members[0]);
    commit_second_as_tree(client);
    must_abort(client, members[2]);
}

static void expect_doubts(slru_client *client, const uint64_t *wanted, size_t count)
{
    uint64_t listed[MEMBERS];

    expect_call(client, slru_checkpoint(client), count > 0 ? SLRU_EINDOUBT : SLRU_OK);
    expect_call(client, slru_clog_in_doubt(client, listed, MEMBERS), (int)count);
    slru_sort(listed, count);
    for (size_t i = 0; i < count; i++)
        expect_equal(listed[i], wanted[i]);
}

static void expect_group_stored(const slru_config *config)
{
    expect_equal(stored_status(config, members[0]), SLRU_COMMITTED);
    expect_equal(stored_status(config, members[1]), SLRU_COMMITTED);
    expect_equal(stored_status(config, CHILD), SLRU_COMMITTED);
    expect_equal(stored_status(config, members[2]), SLRU_ABORTED);
}

START_TEST(a_checkpoint_waits_for_every_member)
{
    const slru_config config = small_config(SLRU_FORMAT_POSTGRES);
    const test_log opened = marked_open(&config);
    victim *leader = victim_halted_at("announcement.withdrawn", opened.log, lead);
    victim *checkpointer = victim_halted_at("checkpoint.waiting", opened.log, take_checkpoint);

    victim_run_to(leader, "announcement.withdrawn");
    victim_run_to(checkpointer, "checkpoint.waiting");
    victim_finish(leader);
    victim_finish(checkpointer);
    expect_group_stored(&config);
    test_log_close(opened);
}
END_TEST

static const struct {
    const char *point;
    size_t first_in_doubt;
} deaths[] = {{"announcement.coming", MEMBERS},
              {"commit.lsn-raised", 0},
              {"change.made", 1},
              {"announcement.withdrawn", 1},
              {"tree.top-committed", 1}};

START_TEST(a_dead_leader_leaves_the_unfinished_in_doubt)
{
    const slru_config config = small_config(SLRU_FORMAT_POSTGRES);
    const test_log opened = marked_open(&config);
    const size_t first = deaths[_i].first_in_doubt;

    kill_at(deaths[_i].point, opened.log, lead);
    expect_doubts(opened.client, members + first, MEMBERS - first);
    lead(opened.client);
    expect_equal(stats_of(opened.log).in_doubt, 0);
    expect_doubts(opened.client, NULL, 0);
    expect_group_stored(&config);
    test_log_close(opened);
}
END_TEST

START_TEST(a_failed_member_alone_is_in_doubt_and_closing_adds_the_rest)
{
    const slru_config config = small_config(SLRU_FORMAT_POSTGRES);
    const test_log opened = marked_open(&config);
    slru_client *leader = open_client(opened.log);
    uint64_t listed = 0;

    begin_members(leader);
    expect_call(leader, slru_clog_commit(leader, members[1], 7), SLRU_EWAL);
    expect_call(leader, slru_clog_in_doubt(leader, &listed, 1), 1);
    expect_equal(listed, members[1]);
    expect_call(leader, slru_checkpoint(leader), SLRU_EINVAL);
    must_commit(leader, members[0]);
    slru_client_close(leader);
    expect_doubts(opened.client, members + 1, MEMBERS - 1);
    lead(opened.client);
    test_log_close(opened);
}
END_TEST

START_TEST(members_may_repeat_join_later_and_finish_in_any_order)
{
    const slru_config config = small_config(SLRU_FORMAT_NATIVE);
    const test_log opened = marked_open(&config);
    slru_client *client = opened.client;

    expect_ok(client, slru_clog_begin_group(client, (uint64_t[]){FIRST, FIRST}, 2));
    begin_members(client);
    expect_ok(client, slru_clog_begin_commit(client, members[2]));
    for (size_t i = 0; i < MEMBERS; i++) {
        expect_call(client, slru_checkpoint(client), SLRU_EINVAL);
        must_commit(client, members[(i + 2) % MEMBERS]);
    }
    expect_doubts(client, NULL, 0);
    test_log_close(opened);
}
END_TEST

START_TEST(a_group_that_fails_begins_nothing)
{
    const slru_config config = small_config(SLRU_FORMAT_NATIVE);
    const test_log opened = marked_open(&config);
    slru_client *client = opened.client;
    const uint64_t xids[] = {FIRST, FIRST + 1, MARKED_PAGES * PAGE_XIDS};

    expect_call(client, slru_clog_begin_group(client, NULL, 1), SLRU_EINVAL);
    expect_call(client, slru_clog_begin_group(client, (uint64_t[]){FIRST + 1, 0}, 2), SLRU_EINVAL);
    expect_ok(client, slru_clog_begin_group(client, xids, 1));
    expect_call(client, slru_clog_begin_group(client, xids, COUNT_OF(xids)), SLRU_EUNASSIGNED);
    expect_call(client, slru_checkpoint(client), SLRU_EINVAL);
    must_commit(client, FIRST);
    expect_doubts(client, NULL, 0);
    test_log_close(opened);
}
END_TEST

static uint64_t crowd[SLRU_GROUP_COMMITS_MAX + 1];

static void lead_all_but_one(slru_client *client)
{
    expect_ok(client, slru_clog_begin_group(client, crowd, SLRU_GROUP_COMMITS_MAX - 1));
    commit_cached(client);
}

START_TEST(leaders_share_the_limit_and_the_dead_give_way)
{
    const slru_config config = small_config(SLRU_FORMAT_NATIVE);
    const test_log opened = marked_open(&config);
    slru_client *client = opened.client;

    for (size_t i = 0; i < COUNT_OF(crowd); i++)
        crowd[i] = FIRST + 1 + 6 * i;
    expect_call(client, slru_clog_begin_group(client, crowd, COUNT_OF(crowd)), SLRU_ELIMIT);

    victim *leader = victim_halted_at("commit.finishing", opened.log, lead_all_but_one);

    expect_call(client, slru_clog_begin_group(client, members, 2), SLRU_ELIMIT);
    expect_ok(client, slru_clog_begin_group(client, members + 2, 1));
    victim_kill(leader);
    lead(client);
    expect_call(client, slru_clog_in_doubt(client, NULL, 0), SLRU_GROUP_COMMITS_MAX - 1);
    for (size_t i = 0; i < SLRU_GROUP_COMMITS_MAX - 1; i++)
        must_abort(client, crowd[i]);
    expect_equal(stats_of(opened.log).in_doubt, 0);
    test_log_close(opened);
}
END_TEST

/* This leader dies before it has counted its first member out, and leaves two doubts. */
START_TEST(a_death_takes_nothing_from_the_limit)
{
    const slru_config config = small_config(SLRU_FORMAT_NATIVE);
    const test_log opened = marked_open(&config);
    slru_client *client = opened.client;

    kill_at("announcement.withdrawn", opened.log, lead);
    expect_doubts(client, members + 1, MEMBERS - 1);
    for (size_t i = 0; i < SLRU_GROUP_COMMITS_MAX; i++)
        crowd[i] = FIRST + 1 + i;
    expect_ok(client, slru_clog_begin_group(client, crowd, SLRU_GROUP_COMMITS_MAX));
    for (size_t i = 0; i < SLRU_GROUP_COMMITS_MAX; i++)
        must_commit(client, crowd[i]);
    lead(client);
    test_log_close(opened);
}
END_TEST

/* Anything left behind would make every later search longer. */
START_TEST(announcements_that_collided_leave_the_table_as_new)
{
    const slru_config config = small_config(SLRU_FORMAT_NATIVE);
    const test_log opened = marked_open(&config);
    const slru_parts *parts = &opened.log->parts;

    begin_members(opened.client);
    for (size_t i = 0; i < MEMBERS; i++) {
        slru_client *other = open_client(opened.log);

        expect_ok(other, slru_clog_begin_commit(other, members[i]));
        if (i == 0)
            must_commit(other, members[i]);
        slru_client_close(other);
    }
    lead(opened.client);
    for (uint64_t i = 0; i < slru_announcements_bytes(&parts->layout); i++)
        expect_equal(((const uint8_t *)parts->own)[i], 0);
    test_log_close(opened);
}
END_TEST

/* The second time, another client has taken the home of the lone commit. */
START_TEST(a_lone_commit_outlasts_an_abort_and_a_group_of_its_client)
{
    const slru_config config = small_config(SLRU_FORMAT_NATIVE);
    const test_log opened = marked_open(&config);
    slru_client *other = open_client(opened.log);
    const uint64_t lone = FIRST - 1;

    if (_i == 1)
        expect_ok(other, slru_clog_begin_commit(other, lone));
    expect_ok(opened.client, slru_clog_begin_commit(opened.client, lone));
    must_abort(opened.client, FIRST - 2);
    lead(opened.client);
    expect_call(opened.client, slru_checkpoint(opened.client), SLRU_EINVAL);
    must_commit(opened.client, lone);
    expect_equal(opened.client->record->duties, 0);
    expect_equal(slru_is_announced(&opened.log->parts, lone), _i == 1);
    slru_client_close(other);
    expect_doubts(opened.client, NULL, 0);
    test_log_close(opened);
}
END_TEST

void add_tests(Suite *suite)
{
    add_test(suite, a_checkpoint_waits_for_every_member);
    add_loop_test(suite, a_dead_leader_leaves_the_unfinished_in_doubt, COUNT_OF(deaths));
    add_test(suite, a_failed_member_alone_is_in_doubt_and_closing_adds_the_rest);
    add_test(suite, members_may_repeat_join_later_and_finish_in_any_order);
    add_test(suite, a_group_that_fails_begins_nothing);
    add_test(suite, leaders_share_the_limit_and_the_dead_give_way);
    add_test(suite, a_death_takes_nothing_from_the_limit);
    add_test(suite, announcements_that_collided_leave_the_table_as_new);
    add_loop_test(suite, a_lone_commit_outlasts_an_abort_and_a_group_of_its_client, 2);
}
