/* Opening and closing logs in a test. Whatever goes wrong fails the test, with the message. */
#ifndef TESTS_FIXTURE_H
#define TESTS_FIXTURE_H

#include <slru/subtrans.h>

enum {
    FORMATS = 2, /* for a loop test over slru_format */
    KINDS = 3,   /* ... over slru_kind */
    SEGMENT_PAGES = 32
};

/* Creates a commit log in scratch_path("log"), with a timeout that a loaded machine stays under. */
slru_config log_config(void);

/* The same in a given format, with the fewest buffers and no summary, so that files get used. */
slru_config small_config(int format);

/* These call the open function of config->kind. */
int try_open(const slru_config *config, slru_log **log, slru_error *error);
slru_log *open_log(const slru_config *config);

/* Opening must fail with `code` and a message that has `words` in it. Returns the error. */
slru_error expect_open_failure(const slru_config *config, slru_code code, const char *words);

slru_client *open_client(slru_log *log);
void close_log(slru_log *log);
slru_stats stats_of(const slru_log *log);

/* What slru_stats_slot says of the slot that holds `page`: all zero if it is not cached. */
slru_slot_stats slot_of(const slru_log *log, uint64_t page);

/* A log with one client. */
typedef struct test_log {
    slru_log *log;
    slru_client *client;
} test_log;

test_log test_log_open(const slru_config *config);
void test_log_close(test_log opened);

/* Closes and opens it again, which empties the cache if nobody else has it open. */
void test_log_reopen(test_log *opened, const slru_config *config);

/* A child opens the log, does `work` (if not NULL) and exits without closing anything. */
void crash_after(const slru_config *config, void (*work)(slru_client *client));

/* The path of a segment's file, in the format and directory of `config`. */
const char *segment_path(const slru_config *config, uint64_t segment);

#endif
