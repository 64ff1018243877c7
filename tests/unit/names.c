/* The names of segments, and what can be told from a directory of them. */
#include "unit/tests.h"

#include "store/postgres.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

START_TEST(segments_have_their_known_names)
{
    static const struct {
        slru_format format;
        slru_kind kind;
        uint64_t segment;
        const char *name;
        uint64_t number;
    } rows[] = {{SLRU_FORMAT_NATIVE, SLRU_KIND_CLOG, 0, "0000000000000000.slru", 0},
                {SLRU_FORMAT_NATIVE, SLRU_KIND_CLOG, 0x1ABC, "0000000000001ABC.slru", 0x1ABC},
                {SLRU_FORMAT_NATIVE, SLRU_KIND_PAGES, SLRU_PAGE_MAX / 32, "0080000000000000.slru",
                 SLRU_PAGE_MAX / 32},
                {SLRU_FORMAT_POSTGRES, SLRU_KIND_CLOG, 0xFFF, "0FFF", 0xFFF},
                {SLRU_FORMAT_POSTGRES, SLRU_KIND_CLOG, 0x317D, "017D", 0x17D},
                {SLRU_FORMAT_POSTGRES, SLRU_KIND_SUBTRANS, 0xFFFF, "FFFF", 0xFFFF},
                {SLRU_FORMAT_POSTGRES, SLRU_KIND_SUBTRANS, 0x10000, "0000", 0}};
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        const slru_geometry geometry = slru_geometry_of(rows[i].format, rows[i].kind);
        const uint64_t segment = rows[i].segment;
        char name[SLRU_NAME_BYTES];
        uint64_t number;
        slru_geometry_name(&geometry, segment, name);
        ck_assert_str_eq(name, rows[i].name);
        expect(slru_geometry_parse(&geometry, name, &number));
        expect_equal(number, rows[i].number);
        expect_equal(slru_geometry_unwrap(&geometry, number, segment), segment);
        expect_equal(slru_geometry_unwrap(&geometry, number, segment + 1),
                     segment + geometry.wrap_segments);
    }
}
END_TEST

START_TEST(near_misses_are_not_segments)
{
    static const char *const names[] = {"",
                                        "000",
                                        "00002",
                                        "000a",
                                        "1000",
                                        "0001.bak",
                                        "+001",
                                        "000000000000001",
                                        ".slru",
                                        "0000000000000001",
                                        "000000000000001.slru",
                                        "00000000000000001.slru",
                                        "10000000000000001.slru",
                                        "000000000000000a.slru",
                                        "FFFFFFFFFFFFFFFF.slru"};
    const slru_geometry geometry = slru_geometry_of((slru_format)_i, SLRU_KIND_CLOG);
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        uint64_t number;
        if (slru_geometry_parse(&geometry, names[i], &number))
            fail_test("\"%s\" was taken for a segment", names[i]);
    }
}
END_TEST

/* Each directory has two files. The older begins with two pages of zeroes; the newer has three. */
static const struct {
    const char *older;
    const char *newer;
    slru_range given;
    slru_range wanted;
} inferences[] = {
    {"0000", "0001", {0, 0}, {3, 35 * PAGE_XIDS}},
    {"0003", "0004", {0, 0}, {98 * PAGE_XIDS, 131 * PAGE_XIDS}},
    {"0FFF", "0000", {0, 0}, {LAP_XIDS - 30 * PAGE_XIDS, LAP_XIDS + 3 * PAGE_XIDS}},
    {"0FFF", "0000", {0, 9 * LAP_XIDS + 5}, {9 * LAP_XIDS - 30 * PAGE_XIDS, 9 * LAP_XIDS + 5}},
    {"0FFF", "0000", {9 * LAP_XIDS - 5, 0}, {9 * LAP_XIDS - 5, 9 * LAP_XIDS + 3 * PAGE_XIDS}},
    {"0FFF", "0000", {LAP_XIDS + 5, 0}, {LAP_XIDS + 5, LAP_XIDS + 3 * PAGE_XIDS}},
};

START_TEST(the_ends_of_a_range_that_are_not_given_are_inferred)
{
    const slru_geometry geometry = slru_geometry_of(SLRU_FORMAT_POSTGRES, SLRU_KIND_CLOG);
    slru_directory directory;
    slru_listing listing;
    slru_range range = inferences[_i].given;
    expect_equal(slru_directory_open(&directory, scratch_path("log"), NULL, true, NULL), SLRU_OK);
    file_fill(scratch_path("log/%s", inferences[_i].older), 0x55, 30 * SLRU_PAGE_BYTES,
              2 * SLRU_PAGE_BYTES);
    file_fill(scratch_path("log/%s", inferences[_i].newer), 0x55, 3 * SLRU_PAGE_BYTES, 0);
    file_fill(scratch_path("log/notes"), 'x', 1, 0);

    expect_equal(slru_listing_take(&listing, &directory, &geometry, NULL), SLRU_OK);
    expect_equal(listing.count, 2);
    ck_assert_str_eq(listing.stray, "notes");
    expect_equal(slru_postgres_infer_range(&directory, &geometry, &listing, &range, NULL), SLRU_OK);
    expect_equal(range.oldest, inferences[_i].wanted.oldest);
    expect_equal(range.next, inferences[_i].wanted.next);
    expect_equal(listing.segments[1], range.next / SEGMENT_XIDS);
    expect_equal(listing.segments[0], listing.segments[1] - 1);
    slru_listing_free(&listing);
    slru_directory_close(&directory);
}
END_TEST

static void write_lock_file(const char *path, long pid)
{
    char line[32];
    scratch_remove(path);
    file_write(path, line, (size_t)snprintf(line, sizeof line, "%ld\n/data\n", pid), 0);
}

static void do_nothing(void *argument)
{
    (void)argument;
}

START_TEST(only_a_lock_file_with_a_live_process_bars_writing)
{
    slru_config config = small_config(SLRU_FORMAT_POSTGRES);
    const char *lock_file = scratch_path("data/postmaster.pid");
    config.directory = scratch_path("data/pg_xact/");
    expect_system(mkdir(scratch_path("data"), 0700));
    if (_i) {
        expect_system(mkdir(scratch_path("elsewhere"), 0700));
        expect_system(symlink("../elsewhere", scratch_path("data/pg_xact")));
    }
    const pid_t gone = child_start(do_nothing, NULL);
    child_finish(gone);
    write_lock_file(lock_file, gone);
    const test_log test = test_log_open(&config);
    mark_pages(test.client, 0, 1);
    test_log_close(test);

    write_lock_file(lock_file, getpid());
    expect_open_failure(&config, SLRU_EBUSY, "postmaster.pid");
    write_lock_file(lock_file, -getpid());
    expect_open_failure(&config, SLRU_EBUSY, "postmaster.pid");
    config.flags = SLRU_READ_ONLY;
    close_log(open_log(&config));
}
END_TEST

void add_name_tests(Suite *suite)
{
    add_test(suite, segments_have_their_known_names);
    add_loop_test(suite, near_misses_are_not_segments, FORMATS);
    add_loop_test(suite, the_ends_of_a_range_that_are_not_given_are_inferred, COUNT_OF(inferences));
    add_loop_test(suite, only_a_lock_file_with_a_live_process_bars_writing, 2);
}
