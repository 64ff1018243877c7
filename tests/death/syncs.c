/* A process that dies in a sync forces recovery only if the others cannot rule out a lost write. */
#include "death/marked.h"

#include <errno.h>
#include <signal.h>

enum {
    KILLS = 1000
};

static void expect_refusal(void *log)
{
    slru_client *client = open_client(log);

    expect_call(client, slru_checkpoint(client), SLRU_EIO);
    expect_contains(slru_client_error(client)->message, "died while syncing");
    slru_client_close(client);
}

static void expect_checkpoint(void *log)
{
    slru_client *client = open_client(log);

    must_checkpoint(client);
    slru_client_close(client);
}

static void expect_only_recovery_helps(test_log opened, slru_config *config)
{
    expect(stats_of(opened.log).state & SLRU_STATE_SYNC_FAILED);
    crowd_out(opened.client);
    expect_only_spare(opened.client, NEXT_EVICTED_PAGE);
    slru_client_close(opened.client);
    expect_equal(slru_close(opened.log), SLRU_EIO);
    config->flags = SLRU_RECOVER;
    opened = test_log_open(config);
    commit_cached(opened.client);
    must_checkpoint(opened.client);
    test_log_close(opened);
}

static int wrapped_sync(void *context, int file)
{
    return slru_io_default()->sync(context, file);
}

/* The table leaves the member out, or has the default one only because it began as a copy. */
START_TEST(a_table_with_a_sync_of_its_own_gets_the_cautious_answer)
{
    slru_config config = small_config(SLRU_FORMAT_NATIVE);
    slru_io io = _i == 0 ? (slru_io)SLRU_IO_INIT : *slru_io_default();

    io.sync = wrapped_sync;
    config.io = &io;

    const test_log opened = marked_open(&config);

    commit_cached(opened.client);
    kill_at("sync.running", opened.log, take_checkpoint);
    for (int i = 0; i < 2; i++) {
        child_run(expect_refusal, opened.log);
        expect_refusal(opened.log);
    }
    expect_only_recovery_helps(opened, &config);
}
END_TEST

/* ---- With a proof ------------------------------------------------------------------------- */

static int prove(void *answer, int directory)
{
    (void)directory;
    return *(const int *)answer;
}

/* The default I/O, unless the scratch directory is on a file system where that has no proof. */
static slru_config proving_config(int format)
{
    static int no_error;
    static const slru_io stand_in = {
        .size = sizeof stand_in, .context = &no_error, .sync_file_system = prove};
    slru_config config = small_config(format);

    config.io = kernel_proves_syncs() ? NULL : &stand_in;
    return config;
}

START_TEST(an_error_that_the_proof_reports_is_never_forgotten)
{
    slru_config config = small_config(SLRU_FORMAT_NATIVE);
    int answer = -EIO;
    const slru_io io = {
        .size = sizeof io, .context = &answer, .sync = wrapped_sync, .sync_file_system = prove};

    config.io = &io;

    const test_log opened = marked_open(&config);

    commit_cached(opened.client);
    kill_at("sync.returned", opened.log, take_checkpoint);
    for (int i = 0; i < 2; i++) {
        expect_call(opened.client, slru_checkpoint(opened.client), SLRU_EIO);
        expect_equal(slru_client_error(opened.client)->system_errno, EIO);
        answer = 0;
    }
    expect_only_recovery_helps(opened, &config);
}
END_TEST

/*
 * Each checkpointer is killed on entering or leaving one of its syncs, or in the proof that the
 * previous one left it to give. Between some of them, the first process checkpoints.
 */
START_TEST(a_thousand_kills_in_syncs_need_no_recovery)
{
    static const char *const points[] = {"sync.running", "sync.returned"};
    slru_config config = proving_config(_i);
    random_source random = random_stream((uint64_t)_i);
    test_log opened = test_log_open(&config);
    bool awaits_proof = false;
    uint64_t pages = 0;

    for (uint32_t kills = 0; kills < KILLS / FORMATS;) {
        mark_pages(opened.client, pages, pages + 1);
        must_commit(opened.client, pages / 2 * PAGE_XIDS + 10 + pages % 2);
        pages++;
        if (awaits_proof && random_below(&random, 4) == 0) {
            kill_at("sync.proving", opened.log, take_checkpoint);
            awaits_proof = false; /* the next fork gives it */
            continue;
        }

        /* A checkpoint that adds a page has at least so many syncs. */
        const uint64_t syncs = _i == SLRU_FORMAT_NATIVE ? 5 : 2;
        const char *point = points[random_below(&random, COUNT_OF(points))];
        victim *checkpointer = victim_halted_at(point, opened.log, take_checkpoint);

        for (uint64_t more = random_below(&random, syncs); more > 0; more--)
            victim_run_to(checkpointer, point);
        victim_kill(checkpointer);
        kills++;
        awaits_proof = random_below(&random, 2) == 0;
        if (!awaits_proof)
            must_checkpoint(opened.client);
    }
    must_checkpoint(opened.client);
    expect(!(stats_of(opened.log).state & SLRU_STATE_SYNC_FAILED));
    config.flags = 0;
    test_log_reopen(&opened, &config);
    expect_marks(opened.client, 0, pages);
    for (uint64_t i = 0; i < pages; i++)
        expect_status(opened.client, i / 2 * PAGE_XIDS + 10 + i % 2, SLRU_COMMITTED);
    test_log_close(opened);
}
END_TEST

/* The dead asker may have been told of an error, which a younger descriptor would never be. */
START_TEST(after_a_lost_proof_only_an_older_handle_can_give_one)
{
    const slru_config config = proving_config(SLRU_FORMAT_NATIVE);
    const test_log opened = marked_open(&config);

    commit_cached(opened.client);
    kill_at("sync.running", opened.log, take_checkpoint);
    kill_at("sync.proving", opened.log, take_checkpoint);

    slru_log *younger = open_log(&config);

    expect_refusal(younger);
    expect_checkpoint(opened.log);
    expect_checkpoint(younger);
    close_log(younger);
    marked_finish(opened, &config, NEXT_EVICTED_PAGE);
}
END_TEST

void add_tests(Suite *suite)
{
    add_loop_test(suite, a_table_with_a_sync_of_its_own_gets_the_cautious_answer, 2);
    add_test(suite, an_error_that_the_proof_reports_is_never_forgotten);
    add_loop_test(suite, a_thousand_kills_in_syncs_need_no_recovery, FORMATS);
    add_test(suite, after_a_lost_proof_only_an_older_handle_can_give_one);
}
