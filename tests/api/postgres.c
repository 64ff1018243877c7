/* PostgreSQL's format: its bytes, its wrap at 2^32, and directories that a server has left. */
#include "api/tests.h"

#include <sys/stat.h>
#include <unistd.h>

enum {
    SEGMENT_BYTES = SEGMENT_PAGES * SLRU_PAGE_BYTES,
    LAP_SEGMENTS = 4096,
    ALL_COMMITTED = 0x55
};

static slru_config existing_directory(uint64_t oldest_xid, uint64_t next_xid)
{
    slru_config config = small_config(SLRU_FORMAT_POSTGRES);
    config.flags = 0;
    config.oldest_xid = oldest_xid;
    config.next_xid = next_xid;
    expect_system(mkdir(config.directory, 0700));
    return config;
}

static const struct {
    uint64_t xid;
    const char *file;
    uint64_t offset;
    unsigned shift;
} places[] = {{3, "0000", 0, 6},
              {32767, "0000", 8191, 6},
              {32768, "0000", 8192, 0},
              {1048576, "0001", 0, 0},
              {400328315, "017D", 205214, 6},
              {3883960912, "0E78", 8852, 0},
              {4294967295, "0FFF", 262143, 6},
              {5 * LAP_XIDS + 1048577, "0001", 0, 2}};

START_TEST(a_status_goes_where_postgres_keeps_it)
{
    slru_config config = small_config(SLRU_FORMAT_POSTGRES);
    config.oldest_xid = config.next_xid = places[_i].xid;
    const test_log test = test_log_open(&config);
    must_extend(test.client, places[_i].xid);
    must_abort(test.client, places[_i].xid);
    test_log_close(test);

    const char *path = scratch_path("log/%s", places[_i].file);
    expect_equal(file_byte(path, places[_i].offset), SLRU_ABORTED << places[_i].shift);
    expect_equal(file_length(path), (places[_i].offset / SLRU_PAGE_BYTES + 1) * SLRU_PAGE_BYTES);
    expect_equal(directory_entries(config.directory), 1);
}
END_TEST

START_TEST(the_first_three_xids_of_a_lap_are_special)
{
    const uint64_t lap = (uint64_t)_i * LAP_XIDS;
    slru_config config = small_config(SLRU_FORMAT_POSTGRES);
    config.oldest_xid = config.next_xid = _i ? lap - 1 : 0;
    const test_log test = test_log_open(&config);
    slru_client *client = test.client;
    must_extend(client, lap + 3);
    must_commit(client, lap + 3);

    const uint64_t xids[] = {lap + 1, lap + 2, lap};
    int8_t statuses[3];
    uint64_t lsn = 1;
    expect_call(client, slru_clog_get_many(client, xids, 3, statuses), SLRU_EINVAL);
    expect_equal(statuses[0], SLRU_COMMITTED);
    expect_equal(statuses[1], SLRU_COMMITTED);
    expect_status(client, lap, SLRU_EINVAL);
    expect_status(client, lap + 1, SLRU_COMMITTED);
    expect_call(client, slru_clog_get_lsn(client, lap + 2, &lsn), SLRU_COMMITTED);
    expect_equal(lsn, 0);
    must_commit(client, lap + 1);
    expect_call(client, slru_clog_abort(client, lap + 2), SLRU_ECONFLICT);
    expect_call(client, slru_clog_commit(client, lap, 0), SLRU_EINVAL);
    test_log_close(test);
    expect_equal(file_byte(segment_path(&config, 0), 0), 0x40);
}
END_TEST

START_TEST(a_range_is_inferred_across_the_wrap)
{
    slru_config config = existing_directory(0, 0);
    file_fill(scratch_path("log/0FFF"), ALL_COMMITTED, SEGMENT_BYTES, 0);
    file_fill(scratch_path("log/0000"), 0xAA, 2 * SLRU_PAGE_BYTES, 0);
    config.flags = SLRU_READ_ONLY;
    const test_log test = test_log_open(&config);
    expect_equal(stats_of(test.log).oldest_xid, LAP_XIDS - SEGMENT_XIDS);
    expect_equal(stats_of(test.log).end_xid, LAP_XIDS + 2 * PAGE_XIDS);
    expect_status(test.client, LAP_XIDS - 1, SLRU_COMMITTED);
    expect_status(test.client, LAP_XIDS + 3, SLRU_ABORTED);
    expect_status(test.client, 3, SLRU_ETRUNCATED);
    test_log_close(test);
}
END_TEST

START_TEST(extension_zeroes_a_page_left_from_the_last_lap)
{
    slru_config config = existing_directory(LAP_XIDS - 100, LAP_XIDS);
    file_fill(scratch_path("log/0FFF"), ALL_COMMITTED, SEGMENT_BYTES, 0);
    file_fill(scratch_path("log/0000"), ALL_COMMITTED, SEGMENT_BYTES, 0);
    test_log test = test_log_open(&config);
    expect_status(test.client, LAP_XIDS + 5, SLRU_EUNASSIGNED);
    must_extend(test.client, LAP_XIDS + 20 * PAGE_XIDS - 1);
    config.next_xid = LAP_XIDS + 20 * PAGE_XIDS;
    test_log_reopen(&test, &config);
    for (uint64_t page = 0; page < 20; page++)
        expect_status(test.client, LAP_XIDS + mark_of(page), SLRU_IN_PROGRESS);
    test_log_close(test);
}
END_TEST

/* Links to one file, so that billions of xids cost nothing. */
static void make_segments(const slru_config *config, uint64_t first, uint64_t end)
{
    const char *first_path = segment_path(config, first % LAP_SEGMENTS);
    file_fill(first_path, ALL_COMMITTED, SEGMENT_BYTES, 0);
    for (uint64_t segment = first + 1; segment < end; segment++)
        expect_system(link(first_path, segment_path(config, segment % LAP_SEGMENTS)));
}

START_TEST(truncating_half_a_lap_behind_spares_the_newest_segment)
{
    const uint64_t newest_page = _i ? 63 : 40;
    const uint64_t newest = LAP_XIDS + mark_of(newest_page);
    const uint64_t first_segment = LAP_SEGMENTS / 2 + 1;
    const slru_config config = existing_directory(first_segment * SEGMENT_XIDS, newest + 1);
    make_segments(&config, first_segment, LAP_SEGMENTS + 1);
    file_fill(segment_path(&config, 1), 0, (size_t)(newest_page - 31) * SLRU_PAGE_BYTES, 0);

    const test_log test = test_log_open(&config);
    must_commit(test.client, newest);
    must_checkpoint(test.client);
    expect_ok(test.client, slru_clog_truncate(test.client, config.oldest_xid + SEGMENT_XIDS));
    expect(!file_exists(segment_path(&config, first_segment)));
    expect(file_exists(segment_path(&config, 1)));
    expect_equal(directory_entries(config.directory), LAP_SEGMENTS / 2);
    expect_status(test.client, newest, SLRU_COMMITTED);
    test_log_close(test);
}
END_TEST

START_TEST(extension_onto_a_live_name_is_refused)
{
    const uint64_t end = LAP_XIDS + SEGMENT_XIDS;
    const slru_config config = existing_directory(SEGMENT_XIDS + 31 * PAGE_XIDS, end);
    make_segments(&config, 1, LAP_SEGMENTS + 1);
    const test_log test = test_log_open(&config);
    slru_client *client = test.client;
    expect_call(client, slru_clog_extend(client, end), SLRU_ELIMIT);
    expect_contains(slru_client_error(client)->message, "0001");
    expect_status(client, config.oldest_xid, SLRU_COMMITTED);

    expect_ok(client, slru_clog_truncate(client, 2 * SEGMENT_XIDS));
    must_extend(client, end);
    expect_status(client, end, SLRU_IN_PROGRESS);
    test_log_close(test);
    expect_equal(file_length(segment_path(&config, 1)), SLRU_PAGE_BYTES);
}
END_TEST

START_TEST(a_range_longer_than_a_lap_is_refused)
{
    const slru_config config = existing_directory(1000, LAP_XIDS + 2000);
    file_fill(segment_path(&config, 0), ALL_COMMITTED, SLRU_PAGE_BYTES, 0);
    expect_open_failure(&config, SLRU_EINVAL, "next_xid");
}
END_TEST

START_TEST(the_next_xid_needs_its_page_unless_it_is_first_on_it)
{
    slru_config config = existing_directory(3, PAGE_XIDS);
    file_fill(segment_path(&config, 0), ALL_COMMITTED, SLRU_PAGE_BYTES, 0);
    const uint64_t digest = directory_digest(config.directory);
    close_log(open_log(&config));

    config.next_xid++;
    const slru_error error = expect_open_failure(&config, SLRU_ECORRUPT, "0000");
    ck_assert_str_eq(error.file, "0000");
    expect_equal(directory_digest(config.directory), digest);
}
END_TEST

START_TEST(recovery_clears_junk_after_the_next_xid)
{
    slru_config config = existing_directory(3, 1001);
    const char *path = segment_path(&config, 0);
    file_fill(path, 0xFF, SLRU_PAGE_BYTES, 0);
    config.flags = SLRU_RECOVER;
    const test_log test = test_log_open(&config);
    expect_ok(test.client, slru_clog_end_recovery(test.client, 1001, 1001, NULL, 0));

    uint8_t page[SLRU_PAGE_BYTES];
    file_read(path, page, sizeof page, 0);
    for (size_t i = 0; i < sizeof page; i++)
        expect_equal(page[i], i == 250 ? 0x03 : i < 250 ? 0xFF : 0);
    test_log_close(test);
}
END_TEST

START_TEST(a_short_file_is_an_error_until_it_is_restored)
{
    const uint64_t xid = 400328315;
    const slru_config config = existing_directory(0x17D * SEGMENT_XIDS, 0x17E * SEGMENT_XIDS + 1);
    const char *path = segment_path(&config, 0x17D);
    file_fill(path, ALL_COMMITTED, SEGMENT_BYTES, 0);
    file_fill(segment_path(&config, 0x17E), ALL_COMMITTED, SLRU_PAGE_BYTES, 0);
    const test_log test = test_log_open(&config);

    expect_system(truncate(path, 204800));
    expect_status(test.client, xid, SLRU_ECORRUPT);
    const slru_error *error = slru_client_error(test.client);
    ck_assert_str_eq(error->file, "017D");
    expect_equal(error->offset, 204800);
    expect_contains(error->message, "017D");
    expect(error->first <= xid && xid <= error->last);

    /* As a restore from a backup does it: by a new file under the old name. */
    expect_system(unlink(path));
    file_fill(path, ALL_COMMITTED, SEGMENT_BYTES, 0);
    expect_status(test.client, xid, SLRU_COMMITTED);
    test_log_close(test);
}
END_TEST

void add_postgres_tests(Suite *suite)
{
    add_loop_test(suite, a_status_goes_where_postgres_keeps_it, COUNT_OF(places));
    add_loop_test(suite, the_first_three_xids_of_a_lap_are_special, 3);
    add_test(suite, a_range_is_inferred_across_the_wrap);
    add_test(suite, extension_zeroes_a_page_left_from_the_last_lap);
    add_loop_test(suite, truncating_half_a_lap_behind_spares_the_newest_segment, 2);
    add_test(suite, extension_onto_a_live_name_is_refused);
    add_test(suite, a_range_longer_than_a_lap_is_refused);
    add_test(suite, the_next_xid_needs_its_page_unless_it_is_first_on_it);
    add_test(suite, recovery_clears_junk_after_the_next_xid);
    add_test(suite, a_short_file_is_an_error_until_it_is_restored);
}
