/* The parts of the concurrent program, one a file. */
#ifndef TESTS_CONCURRENT_TESTS_H
#define TESTS_CONCURRENT_TESTS_H

#include "support/all.h"

void add_stress_tests(Suite *suite);
void add_race_tests(Suite *suite);
void add_stall_tests(Suite *suite);

#endif
