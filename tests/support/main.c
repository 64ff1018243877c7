/* The main function of every Check program. */
#include "support/random.h"
#include "support/scratch.h"
#include "support/suite.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* Only there to end a hang, so it allows for a loaded machine and a sanitizer. */
enum {
    TIMEOUT_SECONDS = 120
};

TCase *add_loop_test(Suite *suite, const TTest *test, size_t count)
{
    TCase *test_case = tcase_create(test->name);
    tcase_set_timeout(test_case, TIMEOUT_SECONDS);
    /* The outer pair runs in the parent, so it also cleans up after a test that crashed. */
    tcase_add_unchecked_fixture(test_case, scratch_enter, scratch_leave);
    tcase_add_checked_fixture(test_case, scratch_enter, scratch_leave);
    tcase_add_loop_test(test_case, test, 0, (int)count);
    suite_add_tcase(suite, test_case);
    return test_case;
}

TCase *add_test(Suite *suite, const TTest *test)
{
    return add_loop_test(suite, test, 1);
}

void skip_program(const char *reason)
{
    printf("1..0 # SKIP %s\n", reason);
    _Exit(fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE);
}

int main(void)
{
    printf("# SLRU_TEST_SEED=%" PRIu64 "\n", random_seed());
    if (fflush(stdout) != 0)
        return EXIT_FAILURE;

    Suite *suite = suite_create("slru");
    add_tests(suite);
    SRunner *runner = srunner_create(suite);
    srunner_set_tap(runner, "-");
    srunner_run_all(runner, CK_SILENT);
    int run = srunner_ntests_run(runner);
    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    return run > 0 && failed == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
