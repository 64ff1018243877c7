/* Filling in an slru_error. */
#include "unit/tests.h"

#include "os/error.h"

#include <errno.h>
#include <string.h>

START_TEST(a_failure_replaces_the_whole_error)
{
    slru_error error;
    memset(&error, 0xA5, sizeof error);
    expect_equal(slru_fail_errno(&error, SLRU_EIO, ENOSPC, "page %d", 7), SLRU_EIO);
    slru_error_append(&error, "; try %s", "again");
    slru_error_locate(&error, "0001", 8192);
    ck_assert_str_eq(error.message, "page 7: No space left on device; try again");
    ck_assert_str_eq(error.file, "0001");
    expect_equal(error.system_errno, ENOSPC);
    expect_equal(error.offset, 8192);
    expect_equal(error.first | error.last, 0);

    expect_equal(slru_fail(&error, SLRU_EBUSY, "busy"), SLRU_EBUSY);
    expect_equal(error.code, SLRU_EBUSY);
    expect(error.system_errno == 0 && error.offset == 0 && error.file[0] == '\0');
}
END_TEST

START_TEST(a_message_is_one_bounded_line_of_text)
{
    slru_error error;
    slru_error_set(&error, SLRU_EIO, 0, "%s",
                   "a\tb\xC2\x9B"
                   "c\xC3\xA9");
    ck_assert_str_eq(error.message, "a?b??c\xC3\xA9");

    char long_text[2 * sizeof error.message] = "";
    memset(long_text, 'x', sizeof long_text - 1);
    slru_error_append(&error, "%s", long_text);
    slru_error_append(&error, "more");
    slru_error_locate(&error, long_text, 0);
    expect_equal(strlen(error.message), sizeof error.message - 1);
    expect_equal(strlen(error.file), sizeof error.file - 1);
}
END_TEST

void add_error_tests(Suite *suite)
{
    add_test(suite, a_failure_replaces_the_whole_error);
    add_test(suite, a_message_is_one_bounded_line_of_text);
}
