/*
 * The frame of a test program. The program defines add_tests; the shared main runs each test in a
 * process and a scratch directory of its own, and reports in TAP. CK_RUN_CASE=name runs one test.
 */
#ifndef TESTS_SUITE_H
#define TESTS_SUITE_H

#include <check.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

void add_tests(Suite *suite);

/* Runs the test `count` times, with _i counting from 0. Returns its case, to change the timeout. */
TCase *add_loop_test(Suite *suite, const TTest *test, size_t count);
TCase *add_test(Suite *suite, const TTest *test);

/* For add_tests, where the kernel denies a privilege: reports the program as skipped, and why. */
_Noreturn void skip_program(const char *reason);

#endif
