/* libslru's logs in the scratch directory, opened so that a failure closes and removes them. */
#ifndef BENCH_LOGS_H
#define BENCH_LOGS_H

#include <slru/subtrans.h>

#include "arena.h"
#include "host.h"

#define SEGMENT_BYTES ((size_t)32 * SLRU_PAGE_BYTES) /* in PostgreSQL's format */

struct scratch_log {
    struct path directory;
    slru_log *log;
    slru_client *client; /* the opening thread's */
    bool disposable;
};

/* Opens the log of config.kind in `directory`. */
void log_open(struct scratch_log *log, const char *directory, slru_config config);

/* Opens a new log or, given a history, a commit log that holds it, with nothing cached. */
void log_create(struct scratch_log *log, slru_config config, const struct history *history);

/* Starts a new commit log with slru_txn_open. The opening thread gets no client. */
void log_create_for_transactions(struct scratch_log *log, slru_config config);

/* Also removes a log that one of those two made. */
void log_close(struct scratch_log *log);

/* Fails, with the client's message, if `result` is an error. */
void log_check(const struct scratch_log *log, int result);

slru_stats log_stats(const struct scratch_log *log);

/* The lookups so far that have read a file. */
uint64_t log_misses(const struct scratch_log *log);

/* Fails unless `answer` is the outcome of `xid` in `history`. */
void log_check_answer(const struct scratch_log *log, const struct history *history, uint64_t xid,
                      int answer);

/* Looks `xid` up, and checks the answer. */
void log_expect(const struct scratch_log *log, const struct history *history, uint64_t xid);

/* Extends the log over the history, and ends each xid from `first_xid` on as that says. */
void log_fill(const struct scratch_log *log, const struct history *history, uint64_t first_xid);

/* The directory of a cleanly closed log that holds `history`, written on first use. */
struct path log_of_history(const struct history *history);

/* Makes a directory in PostgreSQL's format from what packed_history returns. */
void write_pg_xact(const char *directory, const uint8_t *statuses, size_t bytes);

#endif
