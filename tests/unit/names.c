/* The names of segments, and what can be told from a directory of them. */
#include "unit/tests.h"

#include "store/listing.h"

#include <stdio.h>
#include <sys/shm.h>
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
    expect_equal(slru_directory_open(&directory, scratch_path("log"), NULL, SLRU_CREATE, NULL),
                 SLRU_OK);
    file_fill(scratch_path("log/%s", inferences[_i].older), 0x55, 30 * SLRU_PAGE_BYTES,
              2 * SLRU_PAGE_BYTES);
    file_fill(scratch_path("log/%s", inferences[_i].newer), 0x55, 3 * SLRU_PAGE_BYTES, 0);
    file_fill(scratch_path("log/notes"), 'x', 1, 0);

    expect_equal(slru_listing_take(&listing, &directory, &geometry, NULL), SLRU_OK);
    expect_equal(listing.count, 2);
    ck_assert_str_eq(listing.stray, "notes");
    expect_equal(slru_listing_infer_range(&directory, &geometry, &listing, &range, NULL), SLRU_OK);
    expect_equal(range.oldest, inferences[_i].wanted.oldest);
    expect_equal(range.next, inferences[_i].wanted.next);
    expect_equal(listing.segments[1], range.next / SEGMENT_XIDS);
    expect_equal(listing.segments[0], listing.segments[1] - 1);
    slru_listing_free(&listing);
    slru_directory_close(&directory);
}
END_TEST

/* A `key` of 0 leaves out the server's System V segment. */
static void write_lock_file(const char *path, long pid, key_t key, int segment)
{
    char text[128];
    const int bytes =
        snprintf(text, sizeof text, "%ld\n/data\n1\n5432\n\n\n%d %d\n", pid, (int)key, segment);
    scratch_remove(path);
    file_write(path, text, (size_t)bytes, 0);
}

static void do_nothing(void *argument)
{
    (void)argument;
}

START_TEST(a_lock_file_bars_writing_until_its_server_is_surely_gone)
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

    /* The postmaster is gone and a backend is not. Then that goes, and its pid is in use again. */
    const key_t key = 0x51000000 + getpid();
    const int segment = expect_system(shmget(key, 64, IPC_CREAT | IPC_EXCL | 0600));
    const void *attached = shmat(segment, NULL, 0);
    slru_log *log;
    slru_error error;
    write_lock_file(lock_file, gone, key, segment);
    const int while_attached = try_open(&config, &log, &error);
    expect_system(shmdt(attached));
    write_lock_file(lock_file, getpid(), key, segment);
    const int afterwards = try_open(&config, &log, NULL);
    expect_system(shmctl(segment, IPC_RMID, NULL));
    expect_equal(while_attached, SLRU_EBUSY);
    expect_contains(error.message, "1 attached");
    expect_equal(afterwards, SLRU_OK);
    slru_client *client = open_client(log);
    mark_pages(client, 0, 1);
    test_log_close((test_log){log, client});

    write_lock_file(lock_file, gone, 0, 0);
    expect_open_failure(&config, SLRU_EBUSY, "may be running elsewhere");
    write_lock_file(lock_file, getpid(), 0, 0);
    expect_open_failure(&config, SLRU_EBUSY, "postmaster.pid");
    write_lock_file(lock_file, -getpid(), 0, 0);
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
    add_loop_test(suite, a_lock_file_bars_writing_until_its_server_is_surely_gone, 2);
}
