/* The parts of the writer program, one a file. */
#ifndef TESTS_WRITER_TESTS_H
#define TESTS_WRITER_TESTS_H

#include "support/all.h"

void add_wait_tests(Suite *suite);
void add_step_tests(Suite *suite);
void add_running_tests(Suite *suite);

#endif
