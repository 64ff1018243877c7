/* The layers of the library, each through its own header. */
#include "unit/tests.h"

void add_tests(Suite *suite)
{
    add_error_tests(suite);
    add_lock_tests(suite);
    add_directory_tests(suite);
    add_native_tests(suite);
    add_name_tests(suite);
    add_entry_tests(suite);
    add_fast_path_tests(suite);
    add_exhaustion_tests(suite);
}
