/* Failures that say which of many generated runs they come from. */
#ifndef TESTS_DISK_STORY_H
#define TESTS_DISK_STORY_H

#include "support/expect.h"

#include <stddef.h>

/* Adds to the description of the current run, and returns what story_rewind takes to undo that. */
size_t story_add(const char *format, ...) __attribute__((format(printf, 1, 2)));
void story_rewind(size_t mark);

/* Unless `condition` holds, fails the test with the description and a message as for printf. */
#define insist(condition, ...)                                                                     \
    ((condition) ? (void)0 : story_fail(EXPECT_SITE("failed"), __VA_ARGS__))

_Noreturn void story_fail(expect_site site, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

#endif
