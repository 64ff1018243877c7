/* Opening a log for a command, in its files or its cache, describing it, and walking over it. */
#include "dump/reader.h"

#include <inttypes.h>
#include <stdlib.h>

#include <slru/subtrans.h>

#include "cli/report.h"
#include "dump/entry.h"

/* ---- A running engine's cache -------------------------------------------------------------- */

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

/*
 * A directory in PostgreSQL's format does not know its epoch, its range, or which pages are only in
 * the cache so far and would look lost. Takes all that from the engine, if there is one in reach.
 */
static void attach_for_range(source *log)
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

/* ---- The files ----------------------------------------------------------------------------- */

/* Without pg_control, a file that is too long is the only sign of a larger page size. */
static bool warn_of_page_size(const source *log)
{
    if (source_is_native(log) || log->has_cluster)
        return false;
    for (size_t i = 0; i < log->listing.count; i++) {
        const uint64_t segment = log->listing.segments[i];

        if (source_is_oversized(log, segment)) {
            char name[SLRU_NAME_BYTES];

            report_note("%s/%s is longer than 32 pages of %" PRIu32 " bytes; if the server has "
                        "larger pages, every answer is wrong without --page-size",
                        log->place.directory,
                        source_file_name(log, segment * SLRU_SEGMENT_PAGES, name), log->page_bytes);
            return true;
        }
    }
    return false;
}

/* The members are beside the offsets. Without them, every multixact reads as damaged. */
static void open_members(reader *input, bool without_pg_control)
{
    const short_text page_size = text_format("%" PRIu32, input->log.page_bytes);
    const source_options options = {.kind = kind_facts_of(KIND_MEMBERS)->name,
                                    .page_size = page_size.text,
                                    .without_pg_control = without_pg_control};
    const source *log = &input->log;
    const long_text path =
        log->place.cluster[0] != '\0'
            ? path_join(log->place.cluster, kind_facts_of(KIND_MEMBERS)->directory)
            : path_join(log->place.directory, "../members");

    input->has_members = source_open(&input->members, path.text, &options);
    if (input->has_members)
        multixact_drop_unborn(input);
    else
        input->suspect = true;
}

reader *reader_open(const invocation *call, size_t operand)
{
    const source_options options = {.kind = call->values[OPTION_KIND],
                                    .page_size = call->values[OPTION_PAGE_SIZE],
                                    .oldest_xid = call->values[OPTION_OLDEST_XID],
                                    .next_xid = call->values[OPTION_NEXT_XID]};

    return reader_open_path(call->operands[operand], &options);
}

reader *reader_open_path(const char *path, const source_options *options)
{
    reader *input = allocated(calloc(1, sizeof *input));
    const source *log = &input->log;

    input->path = path;
    if (!source_open(&input->log, path, options)) {
        free(input);
        return NULL;
    }
    attach_for_range(&input->log);
    if ((log->has_control || log->origin == RANGE_FROM_ENGINE) &&
        (options->oldest_xid != NULL || options->next_xid != NULL))
        report_note("%s knows its own range, so the one given is not used for it", input->path);
    if (log->control_error.code != 0 && !log->control.temporary) {
        report_note("%s; the live range is a guess from the segments", log->control_error.message);
        input->suspect = true;
    }
    if (warn_of_page_size(log))
        input->suspect = true;
    if (log->kind == KIND_MULTIXACT)
        open_members(input, options->without_pg_control || !log->has_cluster);
    return input;
}

tool_status reader_close(reader *input, tool_status status)
{
    if (status == TOOL_OK && input->suspect)
        status = TOOL_FINDINGS;
    if (!source_was_permitted(&input->log) || !source_was_permitted(&input->members))
        status = TOOL_FAILED;
    if (input->has_members)
        source_close(&input->members);
    source_close(&input->log);
    free(input);
    return status;
}

tool_status with_reader(const invocation *call,
                        tool_status (*work)(reader *input, const invocation *call))
{
    reader *input = reader_open(call, 0);

    return input != NULL ? reader_close(input, work(input, call)) : TOOL_FAILED;
}

bool is_backup(const source *log)
{
    return log->state == SOURCE_CRASHED && log->has_cluster && log->cluster.is_backup;
}

bool is_standby(const source *log)
{
    return log->state == SOURCE_CRASHED && log->has_cluster &&
           log->cluster.state == CLUSTER_SHUT_DOWN_IN_RECOVERY;
}

void reader_note_state(const reader *input)
{
    const source *log = &input->log;

    if (log->state == SOURCE_LIVE)
        report_note("%s is in use, and its files may lag as far back as its last checkpoint",
                    input->path);
    else if (log->control.temporary)
        report_note("%s is temporary: it was never synced, and is emptied when next opened",
                    input->path);
    else if (log->state == SOURCE_CRASHED)
        report_note("%s %s: %s until the WAL is replayed", input->path,
                    is_backup(log)    ? "is a base backup"
                    : is_standby(log) ? "is a standby that was shut down in order"
                                      : "was not closed cleanly",
                    log->kind == KIND_XACT ? "\"in progress\" is no verdict"
                                           : "recent entries may be absent");
    if (is_backup(log) && log->cluster.ahead_of_logs)
        report_note("a checkpoint ran during the backup, and the WAL that it began with is not in "
                    "it, so a loss of the newest files would not show");
}

void reader_note_zeroes(reader *input, const source_piece *piece)
{
    if (input->noted_zeroes || input->log.kind != KIND_XACT || piece->page == NULL ||
        !source_page_is_zeroed(&input->log, piece->page))
        return;
    report_note("%s has xid %" PRIu64 " on a page of zeroes, which may have been lost: run "
                "'slru-dump verify'",
                input->path, source_shown(&input->log, piece->first));
    input->noted_zeroes = true;
}

bool narrow_range(const source *log, const invocation *call, slru_range *range)
{
    uint64_t first = 0;
    uint64_t last = UINT64_MAX;
    typed_xid xid;

    if (has_option(call, OPTION_FROM)) {
        if (!xid_argument("--from", call->values[OPTION_FROM], &xid))
            return false;
        first = source_resolve(log, xid);
    }
    if (has_option(call, OPTION_TO)) {
        if (!xid_argument("--to", call->values[OPTION_TO], &xid))
            return false;
        last = source_resolve(log, xid);
    }
    if (first > last)
        return report_failure("--from is after --to");
    if (range->oldest < range->next && (first >= range->next || last < range->oldest))
        report_note("the range asked for is outside %s", describe_range(log, *range).text);
    if (last < range->next)
        range->next = last + 1;
    range->oldest = slru_min(slru_max(range->oldest, first), range->next);
    return true;
}

const char *state_word(const source *log)
{
    static const char *const words[] = {[SOURCE_UNKNOWN] = "unknown",
                                        [SOURCE_CLEAN] = "clean",
                                        [SOURCE_CRASHED] = "crashed",
                                        [SOURCE_LIVE] = "live"};

    return is_backup(log) ? "backup" : is_standby(log) ? "standby" : words[log->state];
}

short_text describe_log(const source *log)
{
    return text_format("%s %s", source_is_native(log) ? "native" : "PostgreSQL",
                       kind_facts_of(log->kind)->description);
}

short_text describe_range(const source *log, slru_range range)
{
    const char *noun = kind_facts_of(log->kind)->entry_noun;
    const uint64_t first = source_shown(log, range.oldest);

    if (range.oldest == range.next)
        return text_format("no %ss", noun);
    if (range.oldest + 1 == range.next)
        return text_format("%s %" PRIu64, noun, first);
    return text_format("%ss %" PRIu64 " to %" PRIu64, noun, first,
                       source_shown(log, range.next - 1));
}

short_text spell_range(const source *log, slru_range range)
{
    const uint64_t first = source_shown(log, range.oldest);

    if (range.oldest + 1 == range.next)
        return text_format("%" PRIu64, first);
    return text_format("%" PRIu64 "-%" PRIu64, first, source_shown(log, range.next - 1));
}

json_t *reader_json(const reader *input)
{
    const source *log = &input->log;

    return json_pack("{s:o, s:s, s:s, s:s}", "path", emit_text(input->path), "format",
                     format_word(log->geometry.format), "kind", kind_facts_of(log->kind)->name,
                     "state", state_word(log));
}

json_t *range_json(const source *log, slru_range range)
{
    const bool empty = range.oldest == range.next;

    return json_pack("{s:o?, s:o?, s:o}", "first",
                     empty ? NULL : emit_number(source_shown(log, range.oldest)), "last",
                     empty ? NULL : emit_number(source_shown(log, range.next - 1)), "count",
                     emit_number(range.next - range.oldest));
}

uint64_t skip_reserved(const source *log, uint64_t number)
{
    const uint32_t lap_first = kind_facts_of(log->kind)->lap_first;

    if (source_is_native(log) || (uint32_t)number >= lap_first)
        return number;
    return number - (uint32_t)number + lap_first;
}

walk walk_begin(source *log, slru_range range, const char *label)
{
    progress_begin(label, range.next - range.oldest);
    return (walk){.log = log, .range = range, .piece.end = range.oldest};
}

bool walk_next(walk *path)
{
    const uint64_t number = skip_reserved(path->log, path->piece.end);
    uint64_t end = path->range.next;

    if (number >= end || output_failed()) {
        progress_end();
        return false;
    }
    if (!source_is_native(path->log))
        end = number + slru_min(end - number, XID_LAP - (uint32_t)number);
    progress_update(number - path->range.oldest);
    path->piece = source_read(path->log, number, end);
    return true;
}
