/* Creates, fills and closes the logs that the scenarios measure. */
#include "logs.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include <slru/txn.h>

#include "draw.h"

static void close_handles(void *subject)
{
    struct scratch_log *log = subject;

    slru_client_close(log->client);
    const int result = slru_close(log->log);
    if (result != 0)
        fail("cannot close %s: %s", log->directory.text, slru_strerror(result));
}

void log_open(struct scratch_log *log, const char *directory, slru_config config)
{
    slru_error error;
    int result;

    *log = (struct scratch_log){.directory = path_of("%s", directory)};
    config.size = sizeof config;
    config.directory = log->directory.text;
    if (config.kind == SLRU_KIND_CLOG)
        result = slru_clog_open(&config, &log->log, &error);
    else if (config.kind == SLRU_KIND_SUBTRANS)
        result = slru_subtrans_open(&config, &log->log, &error);
    else
        result = slru_pages_open(&config, &log->log, &error);
    if (result != 0)
        fail("%s", error.message);
    cleanup_add(close_handles, log);
    result = slru_client_open(log->log, &log->client);
    if (result != 0)
        fail("cannot open a client of %s: %s", directory, slru_strerror(result));
}

void log_create(struct scratch_log *log, slru_config config, const struct history *history)
{
    static uint32_t created;
    const struct path directory = scratch_path(path_of("log-%" PRIu32, created++).text);

    if (history)
        copy_directory(log_of_history(history).text, directory.text);
    else
        config.flags |= SLRU_CREATE;
    log_open(log, directory.text, config);
    log->disposable = true;
}

static int redo_nothing(void *context, slru_client *client)
{
    (void)context;
    (void)client;
    return 0;
}

void log_create_for_transactions(struct scratch_log *log, slru_config config)
{
    slru_error error;

    *log = (struct scratch_log){.directory = scratch_path("transactions"), .disposable = true};
    config.size = sizeof config;
    config.directory = log->directory.text;
    config.flags = SLRU_CREATE;
    if (slru_txn_open(&config, redo_nothing, NULL, &log->log, &error) < 0)
        fail("%s", error.message);
    cleanup_add(close_handles, log);
}

void log_close(struct scratch_log *log)
{
    cleanup_run(log);
    if (log->disposable)
        remove_tree(log->directory.text);
}

void log_check(const struct scratch_log *log, int result)
{
    if (result < 0)
        fail("%s: %s", slru_strerror(result), slru_client_error(log->client)->message);
}

slru_stats log_stats(const struct scratch_log *log)
{
    slru_stats stats;

    log_check(log, slru_stats_get(log->log, &stats));
    return stats;
}

uint64_t log_misses(const struct scratch_log *log)
{
    const slru_counters counters = log_stats(log).counters;

    return counters.cold_reads + counters.page_misses;
}

void log_check_answer(const struct scratch_log *log, const struct history *history, uint64_t xid,
                      int answer)
{
    log_check(log, answer);
    if (answer != outcome_of(history, xid))
        fail("libslru: wrong answer for %" PRIu64 ": %d", xid, answer);
}

void log_expect(const struct scratch_log *log, const struct history *history, uint64_t xid)
{
    log_check_answer(log, history, xid, slru_clog_get(log->client, xid));
}

void log_fill(const struct scratch_log *log, const struct history *history, uint64_t first_xid)
{
    for (uint64_t xid = first_xid; xid < history->next_xid; xid++) {
        if (xid == first_xid || xid % PAGE_XIDS == 0) {
            check_interrupt();
            log_check(log, slru_clog_extend(log->client, xid));
        }
        log_check(log, outcome_of(history, xid) == ANSWER_ABORTED
                           ? slru_clog_abort(log->client, xid)
                           : slru_clog_commit(log->client, xid, 0));
    }
}

struct path log_of_history(const struct history *history)
{
    const struct path directory =
        scratch_path(path_of("history-%" PRIu64 "-%" PRIx64 "%s", history->next_xid,
                             history->abort_threshold, history->bursts ? "-bursts" : "")
                         .text);

    if (access(directory.text, F_OK) != 0) {
        struct scratch_log log;

        log_open(&log, directory.text, (slru_config){.flags = SLRU_CREATE});
        log_fill(&log, history, FIRST_XID);
        log_close(&log);
    }
    return directory;
}

void write_pg_xact(const char *directory, const uint8_t *statuses, size_t bytes)
{
    if (mkdir(directory, 0700) != 0)
        fail("cannot create %s: %m", directory);
    for (size_t offset = 0; offset < bytes; offset += SEGMENT_BYTES)
        write_file(path_of("%s/%04zX", directory, offset / SEGMENT_BYTES).text, statuses + offset,
                   bytes - offset < SEGMENT_BYTES ? bytes - offset : SEGMENT_BYTES);
}
