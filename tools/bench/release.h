/*
 * A release of libslru, as a table of its calls. That lets one process measure the library that it
 * is linked with and an earlier one, the baseline, by turns and with the same code.
 */
#ifndef BENCH_RELEASE_H
#define BENCH_RELEASE_H

#include <slru/clog.h>

/* The calls, without their prefix. Release 1.0 has every one. */
/* clang-format off */
#define RELEASE_CALLS(CALL) \
    CALL(version) CALL(close) CALL(client_open) CALL(client_close) CALL(client_error) \
    CALL(checkpoint) CALL(writer_start) CALL(stats_get) CALL(stats_reset) CALL(clog_open) \
    CALL(clog_extend) CALL(clog_get) CALL(clog_commit) CALL(clog_abort) CALL(clog_end_recovery)
/* clang-format on */

struct release {
    const char *name; /* for its scratch files */
/* NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a member's name */
#define MEMBER(call) __typeof__(slru_##call) *call;
    RELEASE_CALLS(MEMBER)
#undef MEMBER
};

extern const struct release this_release;

/* Loads the baseline from the libslru.so at `path`, or fails. */
void baseline_load(const char *path);

/* NULL unless one was loaded. */
const struct release *baseline_release(void);

#endif
