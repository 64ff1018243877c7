/* Opening and closing: which directories are logs, and what a handle holds on to. */
#include "api/tests.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

START_TEST(version_and_codes_have_names)
{
    ck_assert_str_eq(slru_version(), SLRU_VERSION);
    /* One below the last code stands for all that are unknown. */
    for (int code = SLRU_OK; code >= SLRU_EWAL - 1; code--) {
        expect_at_least(strlen(slru_strerror(code)), 2);
        for (int other = SLRU_OK; other > code; other--)
            ck_assert_str_ne(slru_strerror(code), slru_strerror(other));
    }
    expect(slru_strerror(INT32_MIN) != NULL);
    expect(slru_strerror(INT32_MAX) != NULL);
}
END_TEST

START_TEST(creating_an_existing_log_opens_it)
{
    slru_config config = small_config(_i);
    test_log test = test_log_open(&config);
    mark_pages(test.client, 0, 3);
    test_log_reopen(&test, &config);
    expect_marks(test.client, 0, 3);
    config.flags = 0;
    test_log_reopen(&test, &config);
    expect_marks(test.client, 0, 3);
    test_log_close(test);
}
END_TEST

START_TEST(a_missing_log_is_an_error_and_stays_missing)
{
    static const uint32_t flags[] = {0, SLRU_RECOVER, SLRU_READ_ONLY};
    slru_config config = small_config(_i);
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        config.flags = flags[i];
        expect_open_failure(&config, SLRU_ENOTFOUND, config.directory);
        expect(!file_exists(config.directory));

        expect_system(mkdir(config.directory, 0700));
        expect_open_failure(&config, SLRU_ENOTFOUND, config.directory);
        expect(!file_exists(scratch_region_path(config.directory)));
        expect_system(rmdir(config.directory));
    }
}
END_TEST

START_TEST(parents_are_made_unless_a_file_is_in_the_way)
{
    slru_config config = log_config();
    config.directory = scratch_path("data/logs//xact/");
    close_log(open_log(&config));

    file_fill(scratch_path("file"), 0, 1, 0);
    config.directory = scratch_path(_i ? "file/log" : "file");
    expect_equal(expect_open_failure(&config, SLRU_ENOTFOUND, "file").system_errno, ENOTDIR);
}
END_TEST

START_TEST(control_characters_in_a_path_stay_out_of_messages)
{
    slru_config config = log_config();
    config.flags = 0;
    config.directory = scratch_path("a\033[2J\n%%s\177z");
    expect_open_failure(&config, SLRU_ENOTFOUND, "a?[2J?%s?z");
}
END_TEST

static void expect_refusal_without_change(const slru_config *config, slru_code code,
                                          const char *words)
{
    const uint64_t digest = directory_digest(config->directory);
    const unsigned descriptors = open_descriptors();
    expect_open_failure(config, code, words);
    expect_equal(directory_digest(config->directory), digest);
    expect_equal(open_descriptors(), descriptors);
    expect(!file_exists(scratch_region_path(config->directory)));
}

START_TEST(a_foreign_directory_is_left_alone)
{
    const slru_config config = small_config(_i);
    expect_system(mkdir(config.directory, 0700));
    file_fill(scratch_path("log/thesis.tex"), 'x', 100, 0);
    expect_refusal_without_change(&config, SLRU_EFORMAT, "thesis.tex");
}
END_TEST

START_TEST(a_log_of_the_other_format_is_left_alone)
{
    slru_config config = small_config(_i);
    test_log test = test_log_open(&config);
    mark_pages(test.client, 0, 1);
    test_log_close(test);
    config.format = (slru_format)!_i;
    expect_refusal_without_change(&config, SLRU_EFORMAT, config.directory);
}
END_TEST

START_TEST(a_log_of_another_kind_is_left_alone)
{
    slru_config config = log_config();
    slru_config other = config;
    config.kind = (slru_kind)_i;
    other.kind = (slru_kind)((_i + 1) % KINDS);
    slru_log *log = open_log(&config);
    expect_open_failure(&other, SLRU_EFORMAT, config.directory);
    close_log(log);
    expect_refusal_without_change(&other, SLRU_EFORMAT, config.directory);
}
END_TEST

START_TEST(a_log_without_its_control_file_is_not_started_afresh)
{
    const slru_config config = log_config();
    test_log test = test_log_open(&config);
    mark_pages(test.client, 0, 1);
    test_log_close(test);
    expect_system(unlink(scratch_path("log/control")));
    expect_refusal_without_change(&config, SLRU_ECORRUPT, "control");
}
END_TEST

START_TEST(several_logs_in_one_process_are_separate)
{
    slru_config config = log_config();
    test_log tests[5];
    for (size_t i = 0; i < COUNT_OF(tests); i++) {
        config.directory = scratch_path("log%zu", i);
        config.format = (slru_format)(i % FORMATS);
        tests[i] = test_log_open(&config);
        must_extend(tests[i].client, 100);
        must_commit(tests[i].client, 10 + i);
    }
    for (size_t i = 0; i < COUNT_OF(tests); i++) {
        for (size_t j = 0; j < COUNT_OF(tests); j++)
            expect_status(tests[i].client, 10 + j, i == j ? SLRU_COMMITTED : SLRU_IN_PROGRESS);
        test_log_close(tests[i]);
    }
}
END_TEST

START_TEST(the_config_is_copied_and_the_directory_held)
{
    char directory[] = "log";
    io_spy spy;
    spy_init(&spy);
    slru_io io = spy.io;
    slru_config config = small_config(SLRU_FORMAT_NATIVE);
    config.directory = directory;
    config.io = &io;
    expect_system(chdir(scratch_path(".")));
    test_log test = test_log_open(&config);

    memset(&config, 0xA5, sizeof config);
    memset(&io, 0xA5, sizeof io);
    memset(directory, 'x', sizeof directory);
    expect_system(chdir("/"));
    mark_pages(test.client, 0, 10);
    test_log_close(test);
    expect_at_least(spy.calls[SPY_WRITE], 10);
    expect(file_exists(scratch_path("log/0000000000000000.slru")));
}
END_TEST

START_TEST(members_left_out_of_an_io_table_are_the_defaults)
{
    io_spy spy;
    spy_init(&spy);
    slru_io io = SLRU_IO_INIT;
    io.context = &spy;
    io.sync_directory = spy.io.sync_directory;
    slru_config config = log_config();
    config.io = &io;
    test_log test = test_log_open(&config);
    mark_pages(test.client, 0, 2);
    test_log_reopen(&test, &config);
    expect_marks(test.client, 0, 2);
    test_log_close(test);
    expect_at_least(spy.calls[SPY_SYNC_DIRECTORY], 1);
}
END_TEST

static unsigned inheritable_descriptors(void)
{
    unsigned count = 0;
    for (int descriptor = 0; descriptor < 1024; descriptor++)
        count += fcntl(descriptor, F_GETFD) == 0;
    return count;
}

START_TEST(descriptors_are_bounded_and_nothing_is_left)
{
    const uint64_t pages = 12 * SEGMENT_PAGES;
    const unsigned before = open_descriptors();
    const unsigned inheritable = inheritable_descriptors();
    slru_config config = small_config(_i);
    config.cached_files = 2;
    test_log test = test_log_open(&config);
    const unsigned fixed = open_descriptors();

    mark_pages(test.client, 0, pages);
    expect_marks(test.client, 0, pages);
    expect_at_most(open_descriptors(), fixed + config.cached_files);
    expect_equal(inheritable_descriptors(), inheritable);

    test_log_close(test);
    expect_equal(open_descriptors(), before);
    expect(!file_exists(scratch_region_path(config.directory)));

    /* A native log has a control file, a spare, a journal and receipts besides its segments. */
    expect_equal(directory_entries(config.directory), _i == SLRU_FORMAT_NATIVE ? 16 : 12);
}
END_TEST

START_TEST(the_region_is_no_more_open_than_the_directory)
{
    static const struct {
        mode_t directory;
        mode_t region_at_most;
    } rows[] = {{0700, 0600}, {0750, 0640}, {0755, 0644}, {0770, 0660}};
    const slru_config config = log_config();
    umask(0);
    close_log(open_log(&config));
    struct stat status;
    expect_system(stat(config.directory, &status));
    expect_equal(status.st_mode & 0777, 0700);

    for (size_t row = 0; row < COUNT_OF(rows); row++) {
        expect_system(chmod(config.directory, rows[row].directory));
        slru_log *log = open_log(&config);
        expect_system(stat(scratch_region_path(config.directory), &status));
        expect_equal(status.st_mode & 07777 & ~rows[row].region_at_most, 0);
        close_log(log);
    }
}
END_TEST

START_TEST(an_open_function_refuses_another_kind_and_too_long_a_start)
{
    slru_config config = log_config();
    slru_log *log;
    config.kind = SLRU_KIND_PAGES;
    expect_result(slru_subtrans_open(&config, &log, NULL), SLRU_EINVAL, NULL);
    config.next_xid = SLRU_EXTEND_PAGES_MAX + 1;
    expect_open_failure(&config, SLRU_ELIMIT, "65536");
    expect(!file_exists(scratch_path("log/control")));
}
END_TEST

static void work_and_fail_in_silence(void *argument)
{
    (void)argument;
    const int output = expect_system(open(scratch_path("output"), O_WRONLY | O_CREAT, 0600));
    expect_system(dup2(output, STDOUT_FILENO));
    expect_system(dup2(output, STDERR_FILENO));
    struct sigaction before[SIGSYS + 1];
    for (int number = 1; number <= SIGSYS; number++)
        expect_system(sigaction(number, NULL, &before[number]));

    const slru_config config = small_config(SLRU_FORMAT_NATIVE);
    const test_log test = test_log_open(&config);
    expect_result(slru_writer_start(test.log), SLRU_OK, NULL);
    mark_pages(test.client, 0, 50);
    must_checkpoint(test.client);
    expect_system(truncate(segment_path(&config, 0), 0));
    expect_status(test.client, mark_of(3), SLRU_ECORRUPT);
    for (int number = 1; number <= SIGSYS; number++) {
        struct sigaction after;
        expect_system(sigaction(number, NULL, &after));
        expect(after.sa_handler == before[number].sa_handler);
    }
    test_log_close(test);
    expect_system(fflush(NULL));
}

START_TEST(the_library_prints_nothing_and_handles_no_signal)
{
    child_run(work_and_fail_in_silence, NULL);
    expect_equal(file_length(scratch_path("output")), 0);
}
END_TEST

void add_opening_tests(Suite *suite)
{
    add_test(suite, version_and_codes_have_names);
    add_loop_test(suite, creating_an_existing_log_opens_it, FORMATS);
    add_loop_test(suite, a_missing_log_is_an_error_and_stays_missing, FORMATS);
    add_loop_test(suite, parents_are_made_unless_a_file_is_in_the_way, 2);
    add_test(suite, control_characters_in_a_path_stay_out_of_messages);
    add_loop_test(suite, a_foreign_directory_is_left_alone, FORMATS);
    add_loop_test(suite, a_log_of_the_other_format_is_left_alone, FORMATS);
    add_loop_test(suite, a_log_of_another_kind_is_left_alone, KINDS);
    add_test(suite, a_log_without_its_control_file_is_not_started_afresh);
    add_test(suite, several_logs_in_one_process_are_separate);
    add_test(suite, the_config_is_copied_and_the_directory_held);
    add_test(suite, members_left_out_of_an_io_table_are_the_defaults);
    add_loop_test(suite, descriptors_are_bounded_and_nothing_is_left, FORMATS);
    add_test(suite, the_region_is_no_more_open_than_the_directory);
    add_test(suite, an_open_function_refuses_another_kind_and_too_long_a_start);
    add_test(suite, the_library_prints_nothing_and_handles_no_signal);
}
