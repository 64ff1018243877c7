/*
 * Assertions. Unlike Check's own they do nothing while they pass, so they suit hot loops, threads
 * and children that will be killed. A failure in a child makes it exit with a status of 1.
 */
#ifndef TESTS_EXPECT_H
#define TESTS_EXPECT_H

#include <slru/slru.h>

#include <inttypes.h>
#include <stdint.h>

typedef struct expect_site {
    const char *file;
    int line;
    const char *expression;
} expect_site;

#define EXPECT_SITE(expression) ((expect_site){__FILE__, __LINE__, expression})

/* Fails the test, with a message as for printf. */
#define fail_test(...) expect_failed(EXPECT_SITE("failed"), __VA_ARGS__)

#define expect(condition)                                                                          \
    ((condition) ? (void)0 : expect_failed(EXPECT_SITE(#condition), "is false"))

/* These three compare integers of any type as uint64_t. */
#define expect_equal(actual, wanted)                                                               \
    expect_range(EXPECT_SITE(#actual), (uint64_t)(actual), (uint64_t)(wanted), EXPECT_EXACTLY)
#define expect_at_least(actual, least)                                                             \
    expect_range(EXPECT_SITE(#actual), (uint64_t)(actual), (uint64_t)(least), EXPECT_AT_LEAST)
#define expect_at_most(actual, most)                                                               \
    expect_range(EXPECT_SITE(#actual), (uint64_t)(actual), (uint64_t)(most), EXPECT_AT_MOST)

#define expect_contains(text, part) expect_substring(EXPECT_SITE(#text), text, part)

/* A system call must not return a negative number. Gives what it returned. */
#define expect_system(call) expect_no_errno(EXPECT_SITE(#call), call)

/* A call of the library must return `wanted`. If not, the message in `error` (or NULL) is shown. */
#define expect_result(call, wanted, error) expect_code(EXPECT_SITE(#call), call, wanted, error)

/* The same for a call that takes a client. */
#define expect_call(client, call, wanted) expect_result(call, wanted, slru_client_error(client))
#define expect_ok(client, call) expect_call(client, call, SLRU_OK)

/* What the macros expand to. */
typedef enum expect_relation {
    EXPECT_EXACTLY,
    EXPECT_AT_LEAST,
    EXPECT_AT_MOST
} expect_relation;

_Noreturn void expect_failed(expect_site site, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
void expect_range(expect_site site, uint64_t actual, uint64_t bound, expect_relation relation);
void expect_substring(expect_site site, const char *text, const char *part);
int expect_no_errno(expect_site site, int64_t result);
void expect_code(expect_site site, int result, int wanted, const slru_error *error);

#endif
