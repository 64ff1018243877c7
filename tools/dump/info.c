/* slru-dump info: what a log is, and how many of its entries are in each state. */
#include <inttypes.h>

#include "dump/entry.h"

typedef struct footprint {
    uint64_t segments;
    uint64_t bytes;
} footprint;

static const struct {
    const char *name;
    const char *phrase;
} origins[] = {
    [RANGE_FROM_FILES] = {"files", "inferred from the files"},
    [RANGE_FROM_OPTIONS] = {"options", "as given"},
    [RANGE_FROM_CONTROL] = {"control", "from the control file"},
    [RANGE_FROM_CLUSTER] = {"pg_control", "from pg_control"},
    [RANGE_FROM_ENGINE] = {"engine", "from the running engine"},
};

static void add_files(footprint *size, const source *log)
{
    for (size_t i = 0; i < log->listing.count; i++) {
        const int64_t bytes = source_segment_bytes(log, log->listing.segments[i]);

        size->segments++;
        size->bytes += bytes > 0 ? (uint64_t)bytes : 0;
    }
}

static const char *describe_state(const source *log)
{
    static const char *const phrases[] = {
        [SOURCE_UNKNOWN] = "unknown: there is no control file to say",
        [SOURCE_CLEAN] = "clean",
        [SOURCE_CRASHED] = "crashed: not closed cleanly, so it needs recovery",
        [SOURCE_LIVE] = "live: in use now",
    };

    if (is_backup(log))
        return "backup: a base backup, which its WAL completes";
    if (is_standby(log))
        return "standby: shut down in order, during recovery";
    if (log->control.temporary)
        return log->state == SOURCE_LIVE ? "live: in use now, and temporary" : "temporary";
    return phrases[log->state];
}

static void print_counts(const source *log, const tally *counts)
{
    static const entry_state order[] = {ENTRY_COMMITTED,     ENTRY_ABORTED,  ENTRY_IN_PROGRESS,
                                        ENTRY_SUB_COMMITTED, ENTRY_RECORDED, ENTRY_NONE,
                                        ENTRY_END_UNKNOWN,   ENTRY_DAMAGED};
    const uint64_t total = tally_total(counts);
    const int width = snprintf(NULL, 0, "%s", text_count(total).text);

    putchar('\n');
    for (size_t i = 0; i < sizeof order / sizeof order[0]; i++) {
        const uint64_t count = counts->of[order[i]];

        if ((entry_states_of(log->kind) & STATE_BIT(order[i])) != 0)
            printf("%s%-15s%s%*s  %6.2f%%\n",
                   paint(count > 0 ? entry_colour(order[i]) : COLOUR_DIM), entry_word(order[i]),
                   paint(COLOUR_OFF), width, text_count(count).text,
                   100 * (double)count / (double)slru_max(total, 1));
    }
}

static void print_info(const reader *input, footprint size, const tally *counts)
{
    const source *log = &input->log;
    const kind_facts *facts = kind_facts_of(log->kind);

    printf("%-15s%s\n", "path", text_safe(input->path).text);
    printf("%-15s%s, pages of %s\n", "format", source_is_native(log) ? "native" : "PostgreSQL",
           text_bytes(log->page_bytes).text);
    printf("%-15s%s (%s)%s\n", "kind", facts->description, facts->name,
           source_is_lone(log) ? ", one segment" : "");
    if (source_is_native(log))
        printf("%-15s%s\n", "uuid", text_uuid(log->control.identity.uuid).text);
    if (source_is_native(log) && log->has_control)
        printf("%-15s%" PRIu32 "\n", "version", log->control.version);
    if (log->control.checkpoint != 0)
        printf("%-15s%" PRIu64 "\n", "checkpoint", log->control.checkpoint);
    if (log->control.txn_mode != SLRU_TXN_OFF)
        printf("%-15sslru_txn_open, with %s WAL\n", "started by",
               log->control.txn_mode == SLRU_TXN_WITH_WAL ? "a" : "no");
    printf("%-15s%s\n", "state", describe_state(log));
    printf("%-15s%s, %s\n", "live range", describe_range(log, log->range).text,
           origins[log->origin].phrase);
    if (!source_is_native(log) && log->epoch_known && log->range.next >= XID_LAP)
        printf("%-15s%" PRIu64 ":%" PRIu32 " up to the next, %" PRIu64 ":%" PRIu32 "\n",
               "as epoch:xid", log->range.oldest / XID_LAP, (uint32_t)log->range.oldest,
               log->range.next / XID_LAP, (uint32_t)log->range.next);
    printf("%-15s%s in %s\n", "size", text_bytes(size.bytes).text,
           text_amount(size.segments, "segment").text);
    print_counts(log, counts);
}

static void emit_info(const reader *input, footprint size, const tally *counts)
{
    const source *log = &input->log;
    const short_text uuid = text_uuid(log->control.identity.uuid);

    emit_begin(reader_json(input));
    emit_end(json_pack(
        "{s:s?, s:b, s:i, s:o, s:o, s:s, s:b, s:o, s:o, s:o, s:o?, s:o?}", "uuid",
        source_is_native(log) ? uuid.text : NULL, "temporary", log->control.temporary, "page_bytes",
        (int)log->page_bytes, "oldest_xid", emit_number(source_shown(log, log->range.oldest)),
        "next_xid", emit_number(source_shown(log, log->range.next)), "range_from",
        origins[log->origin].name, "epoch_known", log->epoch_known, "segments",
        emit_number(size.segments), "bytes", emit_number(size.bytes), "counts",
        tally_json(counts, log->kind), "format_version",
        log->has_control ? emit_number(log->control.version) : NULL, "checkpoint_number",
        source_is_native(log) ? emit_number(log->control.checkpoint) : NULL));
}

static tool_status describe(reader *input, const invocation *call)
{
    footprint size = {0};
    tally counts = {0};

    reader_note_state(input);
    add_files(&size, &input->log);
    if (input->has_members)
        add_files(&size, &input->members);
    for (walk path = walk_begin(&input->log, input->log.range, "counting"); walk_next(&path);) {
        reader_note_zeroes(input, &path.piece);
        tally_add(&counts, input, &path.piece, (slru_range){path.piece.first, path.piece.end});
    }
    if (has_option(call, OPTION_JSON))
        emit_info(input, size, &counts);
    else
        print_info(input, size, &counts);
    if (counts.of[ENTRY_DAMAGED] == 0)
        return TOOL_OK;
    report_note("'slru-dump verify' says where the damage is, and what to do");
    return TOOL_FINDINGS;
}

tool_status run_info(const invocation *call)
{
    return with_reader(call, describe);
}
