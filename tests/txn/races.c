/* Races and deaths, forced at the pause points. */
#include "death/victim.h"
#include "txn/tests.h"

/* What a victim has found out, for the test to judge. */
static struct findings {
    uint64_t xid;
    bool seen[2];
    uint64_t asked[2];
} * found;

static test_log start_for_race(int mode)
{
    const slru_config config = log_config();

    found = shared_memory(sizeof *found);
    return start_log(&config, redo_for(mode), NULL);
}

static void take_and_ask(slru_client *client)
{
    slru_snapshot *snapshot = take(client);

    for (size_t i = 0; i < 2; i++)
        found->seen[i] = sees(snapshot, found->asked[i]);
}

/* The taker has read the newer of two words, and both their xids then commit, the newer first. */
START_TEST(a_snapshot_is_of_one_instant)
{
    const test_log started = start_for_race(WITH_WAL);
    slru_client *client = started.client;

    found->asked[0] = prepare_one(client);
    for (int i = 0; i < 40; i++)
        (void)run_one(client);
    found->asked[1] = prepare_one(client);

    victim *taker = victim_halted_at("snapshot.reading", started.log, take_and_ask);

    for (int i = 0; i < _i; i++)
        victim_run_to(taker, "snapshot.reading");
    finish_detached(client, found->asked[1], SLRU_COMMITTED);
    finish_detached(client, found->asked[0], SLRU_COMMITTED);
    victim_finish(taker);
    expect(found->seen[1] || !found->seen[0]);
    test_log_close(started);
}
END_TEST

/* The same, but the xid that commits first is begun after the taker has read the next xid. */
START_TEST(a_snapshot_reads_the_next_xid_again)
{
    const test_log started = start_for_race(WITH_WAL);

    found->asked[0] = prepare_one(started.client);

    victim *taker = victim_halted_at("snapshot.reading", started.log, take_and_ask);

    found->asked[1] = run_one(started.client);
    finish_detached(started.client, found->asked[0], SLRU_COMMITTED);
    victim_finish(taker);
    expect(found->seen[0] && found->seen[1]);
    test_log_close(started);
}
END_TEST

START_TEST(the_horizon_does_not_pass_a_snapshot_that_is_half_taken)
{
    const test_log started = start_for_race(WITH_WAL);

    found->asked[0] = found->asked[1] = begin(started.client);

    victim *taker = victim_halted_at("snapshot.read", started.log, take_and_ask);

    commit(started.client);
    expect_equal(oldest_needed(started.client), found->asked[0]);
    victim_finish(taker);
    expect(!found->seen[0]);
    expect_equal(oldest_needed(started.client), found->asked[0] + 1);
    test_log_close(started);
}
END_TEST

static void find_oldest_needed(slru_client *client)
{
    found->xid = oldest_needed(client);
}

/* The searcher has found our record idle, and goes on or dies once we have a snapshot. */
START_TEST(a_client_that_wakes_up_is_not_overlooked)
{
    const test_log started = start_for_race(WITH_WAL);
    slru_client *other = open_client(started.log);
    const uint64_t xid = begin(other);

    slru_snapshot_release(take(started.client));

    victim *searcher = victim_halted_at("horizon.idle", started.log, find_oldest_needed);
    slru_snapshot *snapshot = take(started.client);

    if (_i == 0) {
        victim_finish(searcher);
    } else {
        victim_run_to(searcher, "horizon.cleared");
        victim_kill(searcher);
    }
    commit(other);
    expect_equal(oldest_needed(other), xid);
    slru_snapshot_release(snapshot);
    slru_client_close(other);
    test_log_close(started);
}
END_TEST

static void run_in_victim(slru_client *client)
{
    found->xid = run_one(client);
}

START_TEST(an_xid_belongs_to_whoever_won_it)
{
    const test_log started = start_for_race(WITH_WAL);
    victim *winner = victim_halted_at("begin.taken", started.log, run_in_victim);

    expect_equal(oldest_needed(started.client), 1);
    victim_finish(winner);
    kill_at("begin.named", started.log, run_in_victim);
    expect_equal(begin(started.client), 2);
    expect_equal(oldest_needed(started.client), 2);
    commit(started.client);
    kill_at("begin.taken", started.log, run_in_victim);
    expect_equal(oldest_needed(started.client), 4);
    test_log_close(started);
}
END_TEST

static void prepare_in_victim(slru_client *client)
{
    (void)prepare_one(client);
}

START_TEST(a_death_in_a_detach_leaves_the_transaction_prepared)
{
    const test_log started = start_for_race(WITH_WAL);

    kill_at(_i == 0 ? "detach.listed" : "txn.ending", started.log, prepare_in_victim);
    expect_equal(oldest_needed(started.client), 1);
    expect_ok(started.client, slru_txn_detach(started.client, 1));
    expect_ok(started.client, slru_checkpoint(started.client));
    finish_detached(started.client, 1, SLRU_COMMITTED);
    expect_equal(stats_of(started.log).prepared, 0);
    test_log_close(started);
}
END_TEST

static void commit_the_oldest(slru_client *client)
{
    finish_detached(client, 1, SLRU_COMMITTED);
}

/* The commit has found its xid warm, and sets the status after a taker would have it cold. */
START_TEST(a_commit_under_way_keeps_its_xid_from_turning_cold)
{
    const test_log started = start_for_race(WITH_WAL);
    slru_client *client = open_client(started.log);

    for (int i = 0; i < 40 * 32; i++)
        (void)(i % 32 == 0 ? prepare_one(started.client) : run_one(started.client));

    victim *committer = victim_halted_at("commit.lsn-raised", started.log, commit_the_oldest);

    for (int i = 0; i < 300; i++)
        slru_snapshot_release(take(client));
    victim_finish(committer);

    slru_snapshot *snapshot = take(client);

    expect(sees(snapshot, 1));

    /* Once the rest are cold, they are read again only when one of them commits. */
    for (int i = 0; i < 300; i++) {
        slru_snapshot_release(snapshot);
        snapshot = take(client);
    }
    finish_detached(started.client, 33, SLRU_COMMITTED);
    expect(!sees(snapshot, 33));
    slru_snapshot_release(snapshot);
    snapshot = take(client);
    expect(sees(snapshot, 33));
    slru_snapshot_release(snapshot);
    slru_client_close(client);
    test_log_close(started);
}
END_TEST

static void keep_taking(slru_client *client)
{
    (void)take(client);
    found->xid = 1;
}

/* Each pass meets a new commit. The taker goes on, and its death holds no transaction up. */
START_TEST(a_snapshot_never_gives_up)
{
    const test_log started = start_for_race(WITH_WAL);

    (void)begin(started.client);

    victim *taker = victim_halted_at("snapshot.reading", started.log, keep_taking);

    for (int i = 0; i < 60; i++) {
        commit(started.client);
        (void)begin(started.client);
        victim_run_to(taker, "snapshot.reading");
    }
    expect_equal(found->xid, 0);
    if (_i == 0)
        victim_finish(taker);
    else
        victim_kill(taker);
    commit(started.client);
    (void)run_one(started.client);
    test_log_close(started);
}
END_TEST

static void live_a_life(void *log)
{
    slru_client *client = open_client(log);

    victim_ready();
    (void)begin(client);
    (void)take(client);
    expect_ok(client, slru_txn_precommit(client));
    found->seen[0] = true;
    expect_ok(client, slru_txn_commit(client, 0));
    found->seen[1] = true;
    (void)oldest_needed(client);
}

START_TEST(a_death_at_any_point_holds_nothing_back)
{
    const test_log started = start_for_race(_i);
    slru_client *client = started.client;
    bool killed = true;

    for (uint32_t points = 1; killed; points++) {
        const uint64_t xid = run_one(client) + 1;
        victim *mortal;
        uint64_t doubt;

        *found = (struct findings){0};
        mortal = victim_start(live_a_life, started.log);
        killed = victim_step(mortal, points) != NULL;
        if (killed)
            victim_kill(mortal);
        if (_i == WITH_WAL && slru_clog_in_doubt(client, &doubt, 1) == 1)
            expect_ok(client, slru_clog_finish(client, doubt, NULL,
                                               found->seen[0] ? SLRU_COMMITTED : SLRU_ABORTED, 0));
        expect_ok(client, slru_checkpoint(client));

        const uint64_t needed = oldest_needed(client);

        expect_equal(needed, run_one(client));
        if (needed > xid && (found->seen[1] || !found->seen[0]))
            expect_status(client, xid, found->seen[1] ? SLRU_COMMITTED : SLRU_ABORTED);
    }
    test_log_close(started);
}
END_TEST

START_TEST(with_no_wal_the_commit_of_a_dead_client_is_completed)
{
    const test_log started = start_for_race(WITHOUT_WAL);

    kill_at(_i == 0 ? "commit.begun" : "no-wal.durable", started.log, run_in_victim);
    expect_equal(oldest_needed(started.client), 2);
    expect_status(started.client, 1, SLRU_COMMITTED);
    test_log_close(started);
}
END_TEST

static void checkpoint_in_victim(slru_client *client)
{
    expect_ok(client, slru_checkpoint(client));
}

/* A begin may have to checkpoint, so it too would fail if this death left a doubt in its way. */
START_TEST(with_no_wal_a_death_fails_no_checkpoint)
{
    const test_log started = start_for_race(WITHOUT_WAL);
    victim *committer = victim_halted_at("commit.begun", started.log, run_in_victim);
    victim *checkpointer = victim_halted_at("horizon.cleared", started.log, checkpoint_in_victim);

    victim_kill(committer);
    victim_finish(checkpointer);
    expect_equal(oldest_needed(started.client), 2);
    expect_status(started.client, 1, SLRU_COMMITTED);
    test_log_close(started);
}
END_TEST

static void commit_until_done(slru_client *client)
{
    int result;

    (void)begin(client);
    while ((result = slru_txn_commit(client, 0)) == SLRU_EBUSY)
        continue;
    expect_ok(client, result);
    (void)run_one(client);
}

static void truncate_in_victim(slru_client *client)
{
    expect_ok(client, slru_clog_truncate(client, 3));
}

/*
 * Another's sync has carried the commit, whose own client then gives way to a truncation past it.
 */
START_TEST(with_no_wal_a_commit_that_is_truncated_meanwhile_succeeds)
{
    const test_log started = start_for_race(WITHOUT_WAL);
    victim *committer = victim_halted_at("announcement.made", started.log, commit_until_done);

    expect_equal(run_one(started.client), 2);
    expect_status(started.client, 1, SLRU_COMMITTED);

    victim *truncator = victim_halted_at("checkpoint.waiting", started.log, truncate_in_victim);

    victim_release(committer);
    victim_finish(truncator);
    victim_await(committer);
    test_log_close(started);
}
END_TEST

void add_race_tests(Suite *suite)
{
    add_loop_test(suite, a_snapshot_is_of_one_instant, 4);
    add_test(suite, a_snapshot_reads_the_next_xid_again);
    add_test(suite, the_horizon_does_not_pass_a_snapshot_that_is_half_taken);
    tcase_set_tags(add_loop_test(suite, a_client_that_wakes_up_is_not_overlooked, 2), "deaths");
    tcase_set_tags(add_test(suite, an_xid_belongs_to_whoever_won_it), "deaths");
    tcase_set_tags(add_loop_test(suite, a_death_in_a_detach_leaves_the_transaction_prepared, 2),
                   "deaths");
    add_test(suite, a_commit_under_way_keeps_its_xid_from_turning_cold);
    tcase_set_tags(add_loop_test(suite, a_snapshot_never_gives_up, 2), "deaths");
    tcase_set_tags(add_loop_test(suite, a_death_at_any_point_holds_nothing_back, MODES), "deaths");
    tcase_set_tags(add_loop_test(suite, with_no_wal_the_commit_of_a_dead_client_is_completed, 2),
                   "deaths");
    tcase_set_tags(add_test(suite, with_no_wal_a_death_fails_no_checkpoint), "deaths");
    add_test(suite, with_no_wal_a_commit_that_is_truncated_meanwhile_succeeds);
}
