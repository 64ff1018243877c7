/* The parts of the life-cycle program, and what they share. */
#include "life/tests.h"

#include <pthread.h>

slru_config config_with(uint32_t flags)
{
    slru_config config = log_config();

    config.flags |= flags;
    return config;
}

void *in_thread(void *(*body)(void *argument), void *argument)
{
    pthread_t thread;
    void *result;

    expect_equal(pthread_create(&thread, NULL, body, argument), 0);
    expect_equal(pthread_join(thread, &result), 0);
    return result;
}

void add_tests(Suite *suite)
{
    add_stale_tests(suite);
    add_closing_tests(suite);
    add_flag_tests(suite);
}
