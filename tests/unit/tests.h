/* The parts of the unit program, one a file. */
#ifndef TESTS_UNIT_TESTS_H
#define TESTS_UNIT_TESTS_H

#include "support/all.h"

void add_error_tests(Suite *suite);
void add_lock_tests(Suite *suite);
void add_directory_tests(Suite *suite);
void add_native_tests(Suite *suite);
void add_name_tests(Suite *suite);
void add_entry_tests(Suite *suite);
void add_fast_path_tests(Suite *suite);
void add_exhaustion_tests(Suite *suite);

#endif
