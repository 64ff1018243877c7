/* The background writer and its wait set. */
#include "writer/tests.h"

void add_tests(Suite *suite)
{
    add_wait_tests(suite);
    add_step_tests(suite);
    add_running_tests(suite);
}
