/* Reading pg_wal as the server would: plain files only, along its timeline's history. */
#include "dump/verify/replay.h"

#include <errno.h>

#include "cli/report.h"
#include "cluster/wal_files.h"

typedef struct replay_reader {
    replay *wal;
    const source *log;
    const replay_listener *listener;
    wal_files files;
    uint64_t first_lsn;
    uint64_t stretch_lsn; /* since which nothing is missing */
    bool backup_ended;
    bool makes_offsets_page;
    bool denied;
} replay_reader;

/* A new timeline begins with a copy of the segment in which it forks. */
static short_text file_of(const replay_reader *reader, uint64_t segment)
{
    const cluster_control *cluster = &reader->log->cluster;
    const timeline_history *history = &reader->files.history;
    uint32_t timeline = timeline_of(cluster);

    for (size_t i = history->count; i-- > 0;) {
        if (segment < history->spans[i].end / cluster->wal_segment_bytes)
            timeline = history->spans[i].timeline;
    }
    return text_format("%s/%s", cluster_wal_directory(cluster),
                       wal_name(cluster, timeline, segment).text);
}

static long_text path_of(const replay_reader *reader, uint64_t segment)
{
    return path_join(reader->log->place.cluster, file_of(reader, segment).text);
}

static bool load_segment(void *state, uint64_t segment, file_bytes *loaded)
{
    replay_reader *reader = state;
    const uint32_t segment_bytes = reader->log->cluster.wal_segment_bytes;
    const long_text path = path_of(reader, segment);
    const int result =
        path_type(path.text) == 0 ? -errno : path_load(path.text, segment_bytes, loaded);

    progress_update(segment * segment_bytes - reader->first_lsn);
    if (result == -EACCES)
        reader->denied = !report_failure("permission to read %s is denied, which is not damage: "
                                         "run this as its owner",
                                         path.text);

    /* The server refuses a segment of another size, even if all its records are there. */
    return result == 0 && !loaded->was_compressed && loaded->bytes == segment_bytes;
}

static void note_xid(replay *wal, uint32_t xid)
{
    const int32_t ahead = (int32_t)(xid - (uint32_t)wal->next_xid);

    if (xid != 0 && ahead >= 0)
        wal->next_xid += (uint64_t)ahead + 1;
}

/*
 * A checkpoint reads the next xid after it has fixed its redo point. A transaction from that xid on
 * can thus have committed before the checkpoint's record, but not before that point.
 */
static void hear_checkpoint(const replay_reader *reader, const wal_record *record)
{
    replay *wal = reader->wal;
    cluster_control then = reader->log->cluster;

    if (!cluster_checkpoint_decode(record->data, record->bytes, &then))
        return;
    if (then.redo_lsn >= reader->stretch_lsn)
        wal->covered_from = slru_min(wal->covered_from, then.next_xid);
    wal->next_xid = slru_max(wal->next_xid, then.next_xid);
    if (record->lsn == reader->log->cluster.start_checkpoint_lsn) {
        wal->has_checkpoint = true;
        wal->was_reset = record->is_first;
    }
}

static bool hear_record(void *state, const wal_record *record)
{
    replay_reader *reader = state;
    replay *wal = reader->wal;
    const uint64_t start = reader->log->cluster.start_lsn;

    reader->makes_offsets_page |= record->kind == WAL_NEW_OFFSETS_PAGE && record->lsn >= start;
    wal->reads_next_offset |= record->kind == WAL_MULTIXACT && record->lsn >= start &&
                              !reader->makes_offsets_page &&
                              word_at(record->data, 0) == reader->log->cluster.next_multixact;
    if (record->kind == WAL_CHECKPOINT) {
        hear_checkpoint(reader, record);
    } else if (record->kind == WAL_BACKUP_END) {
        reader->backup_ended |=
            record->bytes >= sizeof start && long_word_at(record->data, 0) == start;
    } else if (record->kind >= WAL_TRUNCATE_STATUSES) {
        wal->oldest_kept[record->kind == WAL_TRUNCATE_STATUSES ? KIND_XACT
                         : record->kind == WAL_TRUNCATE_TIMES  ? KIND_COMMIT_TS
                                                               : KIND_MULTIXACT] = record->xid;
    } else {
        note_xid(wal, record->xid);
        for (uint32_t i = 0; i < record->listed_count; i++)
            note_xid(wal, wal_listed_xid(record, i));
        reader->listener->hear(reader->listener->state, record, record->lsn >= start);
    }
    return true;
}

/* The files on either side of the one where recovery begins, as far as they follow each other. */
static slru_range segments_at_hand(const replay_reader *reader)
{
    const cluster_control *cluster = &reader->log->cluster;
    const uint64_t start = cluster->start_lsn / cluster->wal_segment_bytes;
    slru_range segments = {start, start + 1};

    while (segments.oldest > 0 &&
           (start - segments.oldest) * cluster->wal_segment_bytes < WAL_SAME_LAP_BYTES &&
           path_type(path_of(reader, segments.oldest - 1).text) != 0)
        segments.oldest--;
    while (path_type(path_of(reader, segments.next).text) != 0)
        segments.next++;
    return segments;
}

/* A break before the point where recovery begins does no harm, so reading goes on after it. */
static void read_stretches(replay_reader *reader)
{
    const cluster_control *cluster = &reader->log->cluster;
    const uint64_t segment_bytes = cluster->wal_segment_bytes;
    const slru_range segments = segments_at_hand(reader);
    const wal_walk walk = {cluster, load_segment, hear_record, reader};
    replay *wal = reader->wal;

    reader->first_lsn = reader->stretch_lsn = segments.oldest * segment_bytes;
    progress_begin("reading the WAL", (segments.next - segments.oldest) * segment_bytes);
    for (;;) {
        wal->covered_from = UINT64_MAX;
        wal->end = wal_follow(&walk, reader->stretch_lsn);
        if (wal->end.lsn > cluster->start_lsn || reader->stretch_lsn == cluster->start_lsn ||
            reader->denied)
            break;
        reader->listener->break_off(reader->listener->state);
        reader->stretch_lsn =
            slru_min(cluster->start_lsn, (wal->end.lsn / segment_bytes + 1) * segment_bytes);
    }
    progress_end();
}

bool replay_read(replay *wal, const source *log, const replay_listener *listener)
{
    const cluster_control *cluster = &log->cluster;
    replay_reader reader = {.wal = wal, .log = log, .listener = listener};

    *wal = (replay){.next_xid = cluster->next_xid};
    if (!wal_files_find(&reader.files, log, NULL, 0)) {
        wal_files_free(&reader.files);
        return false;
    }
    read_stretches(&reader);

    /* A backup of a standby has no record of its end, which is its pg_control's recovery point. */
    wal->complete = wal->has_checkpoint && wal->end.lsn >= cluster->min_recovery_lsn &&
                    (!cluster->is_backup || cluster->min_recovery_lsn != 0 || reader.backup_ended);
    wal->unfollowed_timeline = wal_files_unfollowed_timeline(&reader.files);
    wal->first_file = file_of(&reader, cluster->start_lsn / cluster->wal_segment_bytes);
    wal->last_file = file_of(&reader, wal->end.segment);
    wal_files_free(&reader.files);
    return !reader.denied;
}
