/*
 * Without vectors the other tests pass on plain C alone, so this one says that they were left out.
 */
#include "support/all.h"

#include "cache/search.h"

START_TEST(lookups_can_use_vectors)
{
    expect(slru_vectors_work());
}
END_TEST

void add_tests(Suite *suite)
{
    if (!slru_vectors_work())
        skip_program("this build or this processor has no vector paths to test");
    add_test(suite, lookups_can_use_vectors);
}
