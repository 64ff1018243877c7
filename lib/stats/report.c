/* The statistics as text for an operator. `slru-dump live` begins with this very report. */
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "cache/client.h"
#include "os/error.h"

/* Text that is cut off where the buffer ends, and counted to its own end. */
typedef struct report_text {
    char *buffer;
    size_t capacity;
    size_t length;
    uint64_t now_unix_ms;
} report_text;

static void put_line(report_text *text, const char *format, ...) SLRU_PRINTF(2);

static void put_line(report_text *text, const char *format, ...)
{
    const size_t at = (size_t)slru_min(text->length, text->capacity);
    va_list arguments;

    va_start(arguments, format);
    text->length += (size_t)vsnprintf(at < text->capacity ? text->buffer + at : NULL,
                                      text->capacity - at, format, arguments);
    va_end(arguments);
}

/* The wall clock can step back. */
static double seconds_ago(const report_text *text, uint64_t unix_ms)
{
    return (double)(text->now_unix_ms - slru_min(unix_ms, text->now_unix_ms)) / 1000;
}

static void report_state(report_text *text, const slru_log *log, const slru_stats *stats)
{
    const slru_geometry *geometry = &log->store.geometry;
    slru_error name; /* whose message is free of control characters */

    slru_error_set(&name, SLRU_OK, 0, "%s", log->store.directory.label);
    put_line(text, "%s: %s, %ss from %" PRIu64 " up to %" PRIu64 "\n", name.message,
             geometry->kind_noun, geometry->entry_noun, stats->oldest_xid, stats->end_xid);
    if ((stats->state & SLRU_STATE_RECOVERING) != 0)
        put_line(text, "in recovery\n");
    if ((stats->state & SLRU_STATE_SYNC_FAILED) != 0)
        put_line(text, "a sync has failed: every checkpoint fails until the log is recovered\n");
    if (stats->in_doubt > 0)
        put_line(text, "%" PRIu32 " commit%s in doubt: checkpoints fail until that is settled\n",
                 stats->in_doubt, stats->in_doubt == 1 ? "" : "s");
}

static void report_horizon(report_text *text, const slru_stats *stats)
{
    put_line(text, "xids       next %" PRIu64 "; %" PRIu32 " running, %" PRIu32 " prepared\n",
             stats->next_xid, stats->running, stats->prepared);
    put_line(text, "horizon    %" PRIu64, stats->oldest_needed_xid);
    if (stats->holder != SLRU_HELD_BY_NOBODY)
        put_line(text, ", %" PRIu64 " behind, held by ",
                 stats->next_xid - stats->oldest_needed_xid);
    if (stats->holder == SLRU_HELD_BY_TRANSACTION || stats->holder == SLRU_HELD_BY_SNAPSHOT)
        put_line(text, "a %s of pid %" PRIu32,
                 stats->holder == SLRU_HELD_BY_SNAPSHOT ? "snapshot" : "transaction",
                 stats->holder_pid);
    else if (stats->holder != SLRU_HELD_BY_NOBODY)
        put_line(text, "%s",
                 stats->holder == SLRU_HELD_BY_PREPARED ? "a prepared transaction"
                                                        : "a commit in doubt");
    if (stats->held_since_unix_ms != 0)
        put_line(text, " for %.1f s", seconds_ago(text, stats->held_since_unix_ms));
    put_line(text, "\n");
}

static void report_cache(report_text *text, const slru_stats *stats)
{
    const slru_layout *layout = &stats->layout;

    put_line(text,
             "cache      %" PRIu32 " of %" PRIu32 " buffers used, %" PRIu32 " dirty, %" PRIu32
             " pinned; summary %" PRIu64 " KiB; %" PRIu64 " KiB in all\n",
             stats->cached_pages, layout->buffers, stats->dirty_pages, layout->pinned_pages,
             layout->summary_bytes / 1024, layout->bytes / 1024);
    if (stats->counters.syncs > 0)
        put_line(text, "syncs      %.2f ms on average, %.2f ms at most\n",
                 (double)stats->counters.sync_ns / (double)stats->counters.syncs / 1e6,
                 (double)stats->longest_sync_ns / 1e6);
}

static void report_writer(report_text *text, const slru_stats *stats)
{
    slru_error failure;

    if ((stats->state & SLRU_STATE_WRITER) == 0) {
        put_line(text, "writer     not running, so clients write pages themselves\n");
        return;
    }
    put_line(text, "writer     pid %" PRIu32, stats->writer_pid);
    if (stats->writer_step_unix_ms != 0)
        put_line(text, ", last active %.1f s ago", seconds_ago(text, stats->writer_step_unix_ms));
    slru_error_set(&failure, SLRU_OK, stats->writer_errno, "failing: %s",
                   slru_strerror(stats->writer_error));
    put_line(text, ", %s\n", stats->writer_error == 0 ? "healthy" : failure.message);
}

static void report_client(report_text *text, uint32_t record, const slru_client_stats *client)
{
    put_line(text, "%6" PRIu32 "%9" PRIu32 "%16" PRIu64 "%14" PRIu64 "%s", record, client->pid,
             client->lookups, client->changes, client->read_only != 0 ? "  read-only" : "");
    if (client->xid != 0)
        put_line(text, "  running %" PRIu64 " for %.1f s", client->xid,
                 seconds_ago(text, client->xid_since_unix_ms));
    if (client->snapshot_xid != 0)
        put_line(text, "  snapshot at %" PRIu64 " for %.1f s", client->snapshot_xid,
                 seconds_ago(text, client->snapshot_since_unix_ms));
    if (client->begun_xid != 0)
        put_line(text, "  committing %" PRIu64, client->begun_xid);
    put_line(text, "\n");
}

/* NOLINTNEXTLINE(readability-non-const-parameter): it is written through `text` */
int slru_stats_report(const slru_log *log, char *buffer, size_t capacity)
{
    report_text text = {buffer, capacity, 0, slru_unix_ns() / SLRU_NS_PER_MS};
    slru_stats stats;
    int result = buffer == NULL && capacity > 0 ? SLRU_EINVAL : slru_stats_get(log, &stats);

    if (result < 0)
        return result;
    report_state(&text, log, &stats);
    if (stats.next_xid != 0)
        report_horizon(&text, &stats);
    report_cache(&text, &stats);
    report_writer(&text, &stats);
    put_line(&text, "\nclient%9s%16s%14s\n", "pid", "lookups", "changes");
    for (uint32_t record = 0; result == 0 && record < stats.layout.max_clients; record++) {
        slru_client_stats client;

        result = slru_stats_client(log, record, &client);
        if (result == 0 && client.pid != 0)
            report_client(&text, record, &client);
    }
    return result < 0 ? result : (int)text.length;
}
