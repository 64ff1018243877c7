/* Opening a read-only handle on a log that an engine is using. */
#include "dump/live/attach.h"

#include <slru/subtrans.h>

#define ATTACH_TIMEOUT_MS 2000

int attach(const source *log, slru_log **handle, slru_error *error)
{
    slru_config config = SLRU_CONFIG_INIT;

    config.directory = log->place.directory;
    config.format = log->geometry.format;
    config.flags = SLRU_READ_ONLY;
    config.timeout_ms = ATTACH_TIMEOUT_MS;
    if (log->kind == KIND_XACT)
        return slru_clog_open(&config, handle, error);
    if (log->kind == KIND_SUBTRANS)
        return slru_subtrans_open(&config, handle, error);
    return slru_pages_open(&config, handle, error);
}

void attach_for_range(source *log)
{
    slru_log *handle;
    slru_stats stats;

    if (!log->has_writer || source_is_native(log) || source_is_lone(log) ||
        attach(log, &handle, NULL) < 0)
        return;
    if (slru_stats_get(handle, &stats) == 0) {
        source_adopt_range(log, (slru_range){stats.oldest_xid, stats.end_xid});
        log->durable_end = source_page_of(log, stats.durable_end_xid);
        log->origin = RANGE_FROM_ENGINE;
        log->epoch_known = true;
    }
    slru_close(handle);
}

bool attach_to_engine(const invocation *call, slru_log **handle)
{
    const source_options options = {.kind = call->values[OPTION_KIND]};
    const char *path = call->operands[0];
    slru_error error;
    source log;
    bool attached = false;

    if (!source_open(&log, path, &options))
        return false;
    if (!log.has_writer && log.state == SOURCE_LIVE)
        report_failure("%s is in use by PostgreSQL, whose cache is its own: see pg_stat_slru",
                       path);
    else if (!log.has_writer)
        report_failure("no engine is running on %s; 'slru-dump info' describes a log at rest",
                       path);
    else if (attach(&log, handle, &error) < 0)
        report_failure("cannot attach to the engine's cache: %s", error.message);
    else
        attached = true;
    source_close(&log);
    return attached;
}
