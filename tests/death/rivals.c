/*
 * Two calls that must not both have their way. For every pair of their pause points, one is run to
 * its point and then the other, after which they finish in the same order. Then they change places.
 */
#include "death/marked.h"

#include "os/base.h"

enum {
    XID = NEXT_EVICTED_PAGE * SLRU_CLOG_XIDS_PER_PAGE + 2000
};

/* In shared memory. */
typedef struct tally {
    _Atomic uint32_t wins[2];
    _Atomic uint32_t inside; /* rivals that have what only one may have */
} tally;

/* Returns whether it had its way. */
typedef bool rival_call(slru_client *client);

typedef struct rivalry {
    rival_call *calls[2];
    victim_work *prepare; /* or NULL */
} rivalry;

static tally *score;

static bool got_its_way(slru_client *client, int result, slru_code refusal)
{
    if (result != SLRU_OK && result != SLRU_EBUSY)
        expect_call(client, result, refusal);
    return result == SLRU_OK;
}

/* Once a commit is begun the WAL may have its record, so nothing may stop it. */
static bool commit_if_begun(slru_client *client, int result)
{
    if (!got_its_way(client, result, result == SLRU_ETRUNCATED ? result : SLRU_ECONFLICT))
        return false;
    must_commit(client, XID);
    return true;
}

static bool begin_alone(slru_client *client)
{
    return commit_if_begun(client, slru_clog_begin_commit(client, XID));
}

static bool begin_in_group(slru_client *client)
{
    return commit_if_begun(client, slru_clog_begin_group(client, &(uint64_t){XID}, 1));
}

static bool abort_alone(slru_client *client)
{
    return got_its_way(client, slru_clog_abort(client, XID), SLRU_ECONFLICT);
}

static bool abort_as_child(slru_client *client)
{
    return got_its_way(client, slru_clog_abort_tree(client, XID - 1, &(uint64_t){XID}, 1),
                       SLRU_ECONFLICT);
}

static bool truncate_past(slru_client *client)
{
    return got_its_way(client, slru_clog_truncate(client, XID + 1), SLRU_EBUSY);
}

static slru_log *current_log;

/* The beginning is there for its pause points, at which the rival can do its worst. */
static bool reserve_and_commit(slru_client *client)
{
    if (!got_its_way(client, slru_clog_reserve(client, &(uint64_t){XID}, 1), SLRU_EBUSY))
        return false;
    expect_ok(client, slru_clog_begin_commit(client, XID));
    expect(is_cached(current_log, NEXT_EVICTED_PAGE));
    must_commit(client, XID);
    return true;
}

static bool evict(slru_client *client)
{
    return got_its_way(client, slru_clog_extend(client, MARKED_PAGES * PAGE_XIDS), SLRU_EBUSY);
}

static void leave_a_mark(slru_client *client)
{
    expect_ok(client, slru_clog_reserve(client, &(uint64_t){XID}, 1));
    expect_ok(client, slru_clog_reserve(client, NULL, 0));
    must_checkpoint(client);
}

/* Four buffers allow two reserved pages. */
static void leave_one_to_reserve(slru_client *client)
{
    leave_a_mark(client);
    expect_ok(client, slru_clog_reserve(client, &(uint64_t){spare_xid(PINNED_PAGE)}, 1));
}

static bool reserve_the_last(slru_client *client, uint64_t xid)
{
    if (!got_its_way(client, slru_clog_reserve(client, &xid, 1), SLRU_ELIMIT))
        return false;
    expect_equal(score->inside++, 0);
    expect_ok(client, slru_clog_begin_commit(client, xid));
    score->inside--;
    must_commit(client, xid);
    return true;
}

static bool reserve_marked_page(slru_client *client)
{
    return reserve_the_last(client, XID);
}

static bool reserve_next_page(slru_client *client)
{
    return reserve_the_last(client, XID + PAGE_XIDS);
}

static const rivalry rivalries[] = {
    {{begin_alone, abort_alone}, NULL},
    {{begin_in_group, abort_as_child}, NULL},
    {{begin_alone, truncate_past}, NULL},
    {{reserve_and_commit, evict}, NULL},
    {{reserve_and_commit, evict}, leave_a_mark},
    {{reserve_marked_page, reserve_next_page}, leave_one_to_reserve},
};

typedef struct part {
    const rivalry *of;
    size_t side;
} part;

static void play(void *argument)
{
    const part *given = argument;
    slru_client *client = open_client(current_log);

    victim_ready();
    score->wins[given->side] += given->of->calls[given->side](client);
}

/* Stores whether each rival had that many points. */
static void run_trial(const rivalry *of, size_t first, const uint32_t steps[2], bool halted[2])
{
    slru_config config = small_config(SLRU_FORMAT_POSTGRES);
    victim *rivals[2];

    config.flags |= SLRU_NO_SYNC;
    config.timeout_ms = 1;

    const test_log opened = marked_open(&config);

    current_log = opened.log;
    if (of->prepare != NULL)
        of->prepare(opened.client);
    for (size_t i = 0; i < 2; i++)
        rivals[i] = victim_start(play, &(part){of, (first + i) % 2});
    for (size_t i = 0; i < 2; i++)
        halted[i] = victim_step(rivals[i], steps[i]) != NULL;
    for (size_t i = 0; i < 2; i++) {
        if (halted[i])
            victim_finish(rivals[i]);
    }

    /* This fails if the loser has left a commit begun. */
    test_log_close(opened);
    scratch_remove(config.directory);
}

START_TEST(rivals_never_both_have_their_way)
{
    bool halted[2] = {true, true};

    score = shared_memory(sizeof *score);
    for (uint32_t steps[2] = {1, 1}; halted[0]; steps[0]++) {
        for (steps[1] = 1, halted[1] = true; halted[1]; steps[1]++)
            run_trial(&rivalries[_i / 2], (size_t)_i % 2, steps, halted);
    }
    expect_at_least(slru_min(score->wins[0], score->wins[1]), 1);
}
END_TEST

static void abort_xid(slru_client *client)
{
    must_abort(client, XID);
}

static void truncate_past_xid(slru_client *client)
{
    expect_ok(client, slru_clog_truncate(client, XID + 1));
}

static const halt_plan dying_rivals[] = {{"announcement.made", abort_xid},
                                         {"truncate.durable", truncate_past_xid}};

/* A dead abort is no doubt either, or the log would not close. */
START_TEST(a_rival_keeps_a_commit_from_beginning_only_while_it_lives)
{
    const slru_config config = small_config(SLRU_FORMAT_POSTGRES);
    const test_log opened = marked_open(&config);
    slru_client *client = opened.client;
    victim *rival = victim_halted_at(dying_rivals[_i].point, opened.log, dying_rivals[_i].work);

    expect_call(client, slru_clog_begin_commit(client, XID), SLRU_EBUSY);
    expect_contains(slru_client_error(client)->message, _i == 0 ? "abort" : "truncation");
    victim_kill(rival);
    expect_ok(client, slru_clog_begin_commit(client, XID));
    expect_call(client, slru_clog_in_doubt(client, NULL, 0), 0);
    must_commit(client, XID);
    test_log_close(opened);
}
END_TEST

static void begin_too_late(slru_client *client)
{
    expect_call(client, slru_clog_begin_commit(client, XID), SLRU_ETRUNCATED);
}

/* The second truncation fails, and withdraws the coming horizon that the first had left. */
START_TEST(a_beginning_notices_a_truncation_that_has_come_and_gone)
{
    const slru_config config = small_config(SLRU_FORMAT_POSTGRES);
    const test_log opened = marked_open(&config);
    slru_client *client = opened.client;
    victim *latecomer = victim_halted_at("announcement.coming", opened.log, begin_too_late);

    truncate_past_xid(client);
    expect_ok(client, slru_clog_begin_commit(client, XID + 1));
    expect_call(client, slru_clog_truncate(client, XID + 2), SLRU_EINVAL);
    victim_finish(latecomer);
    must_commit(client, XID + 1);
    test_log_close(opened);
}
END_TEST

void add_tests(Suite *suite)
{
    add_loop_test(suite, rivals_never_both_have_their_way, 2 * COUNT_OF(rivalries));
    add_loop_test(suite, a_rival_keeps_a_commit_from_beginning_only_while_it_lives,
                  COUNT_OF(dying_rivals));
    add_test(suite, a_beginning_notices_a_truncation_that_has_come_and_gone);
}
