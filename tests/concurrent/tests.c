/* Many threads and processes on one log. */
#include "concurrent/tests.h"

void add_tests(Suite *suite)
{
    add_stress_tests(suite);
    add_race_tests(suite);
    add_stall_tests(suite);
}
