/* Races over files: creating a segment, truncation, and I/O in a crowded bank. */
#include "death/marked.h"
#include "death/stage.h"

static void extend_past_buffers(slru_client *client)
{
    must_extend(client, (SEGMENT_PAGES + SLRU_BUFFERS_MIN) * PAGE_XIDS);
}

START_TEST(two_processes_create_one_segment)
{
    slru_config config = small_config(_i);

    config.oldest_xid = config.next_xid = SEGMENT_XIDS;

    test_log opened = test_log_open(&config);

    mark_pages(opened.client, SEGMENT_PAGES, SEGMENT_PAGES + SLRU_BUFFERS_MIN);

    victim *first = victim_halted_at("write.wal-flushed", opened.log, extend_past_buffers);
    victim *second = victim_halted_at("write.wal-flushed", opened.log, extend_past_buffers);

    expect(!file_exists(segment_path(&config, 1)));
    victim_run_to(second, "write.written");
    victim_finish(first);
    victim_finish(second);
    expect_equal(stats_of(opened.log).counters.foreground_writes, 2);
    config.oldest_xid = config.next_xid = 0;
    test_log_reopen(&opened, &config);
    expect_marks(opened.client, SEGMENT_PAGES, SEGMENT_PAGES + SLRU_BUFFERS_MIN);
    test_log_close(opened);
}
END_TEST

static test_log open_three_segments(const slru_config *config)
{
    const test_log opened = test_log_open(config);

    mark_pages(opened.client, 0, 2 * SEGMENT_PAGES + 1);
    must_checkpoint(opened.client);
    return opened;
}

static void truncate_one_segment(slru_client *client)
{
    expect_ok(client, slru_clog_truncate(client, SEGMENT_XIDS));
}

static void truncate_two_segments(slru_client *client)
{
    expect_ok(client, slru_clog_truncate(client, 2 * SEGMENT_XIDS));
}

static void expect_one_segment_left(test_log opened, const slru_config *config)
{
    must_checkpoint(opened.client);
    expect(!file_exists(segment_path(config, 0)) && !file_exists(segment_path(config, 1)));
    test_log_reopen(&opened, config);
    expect_status(opened.client, 2 * SEGMENT_XIDS - 1, SLRU_ETRUNCATED);
    expect_marks(opened.client, 2 * SEGMENT_PAGES, 2 * SEGMENT_PAGES + 1);
    test_log_close(opened);
}

static void write_old_page(slru_client *client)
{
    commit_uncached(client);
    must_extend(client, (2 * SEGMENT_PAGES + 2 * SLRU_BUFFERS_MIN) * PAGE_XIDS);
}

static const halt_plan obstacles[] = {{"truncate.removing", truncate_one_segment},
                                      {"write.wal-flushed", write_old_page}};

/* Unlinking under either would let the older horizon, or the file, come back. */
START_TEST(truncation_waits_for_another_and_for_a_late_write)
{
    slru_config config = small_config(SLRU_FORMAT_NATIVE);

    config.timeout_ms = 1;

    const test_log opened = open_three_segments(&config);
    slru_client *client = opened.client;
    victim *obstacle = victim_halted_at(obstacles[_i].point, opened.log, obstacles[_i].work);

    expect_call(client, slru_clog_truncate(client, 2 * SEGMENT_XIDS), SLRU_EBUSY);
    expect(file_exists(segment_path(&config, 0)) && file_exists(segment_path(&config, 1)));
    victim_finish(obstacle);
    truncate_two_segments(client);
    expect_one_segment_left(opened, &config);
}
END_TEST

static void look_up_truncated(slru_client *client)
{
    expect_status(client, mark_of(UNCACHED_PAGE), SLRU_ETRUNCATED);
}

static void commit_truncated(slru_client *client)
{
    expect_call(client, slru_clog_commit(client, spare_xid(UNCACHED_PAGE), 0), SLRU_ETRUNCATED);
}

static const halt_plan latecomers[] = {{"read.absent", look_up_truncated},
                                       {"load.read", commit_truncated}};

START_TEST(file_removed_under_a_call_is_truncation_and_not_damage)
{
    const slru_config config = small_config(SLRU_FORMAT_NATIVE);
    const test_log opened = open_three_segments(&config);
    victim *late = victim_halted_at(latecomers[_i].point, opened.log, latecomers[_i].work);

    truncate_two_segments(opened.client);
    victim_finish(late);
    expect_one_segment_left(opened, &config);
}
END_TEST

enum {
    JOSTLERS = 4,
    JOSTLED_PAGES = 64,
    JOSTLED_CELLS = 8
};

static void jostle(void *argument)
{
    const actor self = actor_open(argument);
    random_source random = random_stream(self.stage->lsn++);

    yield_at_points(random_stream(random_next(&random)), 16);
    for (int i = 0; i < JOSTLED_PAGES * JOSTLED_CELLS / 2; i++) {
        const cell at = {FIRST_PAGE + random_below(&random, JOSTLED_PAGES),
                         (uint32_t)random_below(&random, JOSTLED_CELLS)};

        actor_check(&self, at);
        expect_done(&self, actor_set(&self, at));
    }
    expect_equal(actor_close(&self), SLRU_OK);
}

START_TEST(every_page_keeps_its_own_contents_in_one_crowded_bank)
{
    stage *on = stage_create(RANGES, SLRU_FORMAT_NATIVE, JOSTLED_CELLS, NULL);
    actor owner = actor_open(on);
    pid_t children[JOSTLERS];

    expect_done(&owner, actor_extend(&owner, FIRST_PAGE + JOSTLED_PAGES));
    for (int i = 0; i < JOSTLERS; i++)
        children[i] = child_start(jostle, on);
    for (int i = 0; i < JOSTLERS; i++)
        child_finish(children[i]);
    expect(!actor_wind_up(&owner));
}
END_TEST

void add_tests(Suite *suite)
{
    add_loop_test(suite, two_processes_create_one_segment, FORMATS);
    add_loop_test(suite, truncation_waits_for_another_and_for_a_late_write, COUNT_OF(obstacles));
    add_loop_test(suite, file_removed_under_a_call_is_truncation_and_not_damage,
                  COUNT_OF(latecomers));
    add_test(suite, every_page_keeps_its_own_contents_in_one_crowded_bank);
}
