/* Working out a cluster's counters from its logs and its rows. */
#include "dump/verify/reset.h"

#include <inttypes.h>

#include "cluster/multixact.h"

static void note_segment(void *found, const char *name)
{
    const slru_geometry geometry =
        kind_geometry(KIND_MEMBERS, SLRU_FORMAT_POSTGRES, SLRU_PAGE_BYTES);
    uint64_t segment;

    *(bool *)found |= slru_geometry_parse(
        &geometry, text_format("%.*s", (int)packed_stem_length(name), name).text, &segment);
}

bool has_segments(const char *data_directory, const char *name)
{
    bool found = false;

    path_list(path_join(data_directory, name).text, note_segment, &found);
    return found;
}

static uint32_t counter_of(const source *log, uint64_t entry)
{
    return (uint32_t)skip_reserved(log, entry);
}

/*
 * Transactions that were running when the server stopped may have written rows and no status, so
 * the next xid is put past the whole of the newest page that a status or a row is on.
 */
static short_text xid_options(const char *path, const source_options *options, const audit *rows)
{
    reader *input = reader_open_path(path, options);
    short_text text = {{0}};

    if (input != NULL) {
        const source *log = &input->log;
        const uint64_t unused = audit_next_unused(rows, (uint32_t)log->range.next);
        const uint64_t next = source_first_entry(log, source_page_end(log, unused));

        text = text_format(" -x %" PRIu32 " -u %" PRIu32, counter_of(log, next),
                           counter_of(log, log->range.oldest));
        reader_close(input, TOOL_OK);
    }
    return text;
}

/* The last multixact ends where the next member goes, so this one must be exact. */
static uint32_t members_end(source *members)
{
    const uint64_t last = members->listing.segments[members->listing.count - 1];
    uint64_t end = source_used_end(members, source_page_of(members, members->range.oldest), last);
    stored_member member;

    while (end > 0 && multixact_member_at(members, (uint32_t)(end - 1), &member) && member.xid == 0)
        end--;
    return (uint32_t)end;
}

static short_text multixact_options(const char *path, const source_options *options)
{
    reader *input = reader_open_path(path, options);
    short_text text = {{0}};

    if (input == NULL)
        return text;

    source *log = &input->log;
    uint64_t oldest = log->range.oldest;
    while (oldest < log->range.next && multixact_start(log, oldest) == 0)
        oldest++;
    if (input->has_members)
        text =
            text_format(" -m %" PRIu32 ",%" PRIu32 " -O %" PRIu32, counter_of(log, log->range.next),
                        counter_of(log, oldest), members_end(&input->members));
    reader_close(input, TOOL_OK);
    return text;
}

long_text reset_advice(const char *data_directory, const char *xact_name,
                       const cluster_control *control, source_options options, const audit *rows)
{
    const char *offsets = kind_facts_of(KIND_MULTIXACT)->directory;
    short_text xids = {{0}};
    short_text multixacts = {{0}};
    short_text wal = {{0}};
    const uint32_t major = control->major;
    long_text advice;

    options.without_pg_control = true;
    if (has_segments(data_directory, xact_name))
        xids = xid_options(path_join(data_directory, xact_name).text, &options, rows);
    if (has_segments(data_directory, offsets) &&
        has_segments(data_directory, kind_facts_of(KIND_MEMBERS)->directory))
        multixacts = multixact_options(path_join(data_directory, offsets).text, &options);

    /* The server cannot write a page whose last change lies beyond the end of its WAL. */
    if (rows->tables.newest_lsn > rows->wal.end.lsn)
        wal =
            text_format(" -l %s", wal_name(control, control->timeline,
                                           rows->tables.newest_lsn / control->wal_segment_bytes + 1)
                                      .text);
    snprintf(
        advice.text, sizeof advice.text,
        "Do not start the server, and copy the whole data directory. If no backup can be\n"
        "restored, these counters reuse nothing that the files know of:\n"
        "    %s -f%s%s%s DATA\n"
        "The logs do not hold the epoch (-e) or the next OID (-o), and older releases lack -u.\n"
        "Changes that were only in the WAL are lost: dump the data, and load it anew.",
        major != 0 && major < 1000 ? "pg_resetxlog" : "pg_resetwal", xids.text, multixacts.text,
        wal.text);
    return advice;
}
