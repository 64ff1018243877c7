/* The life cycle of handles and clients, through the public interface. */
#ifndef TESTS_LIFE_TESTS_H
#define TESTS_LIFE_TESTS_H

#include "support/all.h"

void add_stale_tests(Suite *suite);
void add_closing_tests(Suite *suite);
void add_flag_tests(Suite *suite);

/* A configuration like log_config, with `flags` added. */
slru_config config_with(uint32_t flags);

/* Runs `body` in a new thread, to its end, and returns what it returned. */
void *in_thread(void *(*body)(void *argument), void *argument);

#endif
