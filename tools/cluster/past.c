/* Reading a cluster's WAL stretch by stretch, and holding it against a copy's. */
#include "cluster/past.h"

#include "cli/array.h"
#include "cli/report.h"
#include "cluster/checksum.h"

/* The future shows which transactions were running, and most of those end soon. */
#define FUTURE_BYTES (UINT64_C(1) << 30)

static uint64_t segment_of(const cluster_past *past, uint64_t lsn)
{
    return lsn / past->log->cluster.wal_segment_bytes;
}

bool past_open(cluster_past *past, const source *log, const char *const *archives, size_t count)
{
    const cluster_control *cluster = &log->cluster;

    *past = (cluster_past){.log = log,
                           .replays_all = !cluster->shut_down && !cluster->is_backup &&
                                          cluster->min_recovery_lsn == 0 &&
                                          !cluster_fetches_wal(log->place.cluster),
                           .cloned_at = timeline_cloned_at(log->place.cluster, cluster)};
    if (!wal_files_find(&past->files, log, archives, count))
        return false;
    past->last_lsn = past->replays_all ? UINT64_MAX : position_of(cluster);

    const uint64_t end = past->replays_all    ? segment_of(past, cluster->checkpoint_lsn)
                         : cluster->shut_down ? segment_of(past, past->last_lsn) + 2
                                              : segment_of(past, past->last_lsn + FUTURE_BYTES);
    wal_files_end_archives(&past->files, end,
                           past->replays_all ? "recovery will read that segment from pg_wal"
                                             : "it is later than this cluster has come");
    return true;
}

void past_close(cluster_past *past)
{
    wal_files_free(&past->files);
    free(past->stretches);
}

bool past_is_checkpoint(const cluster_past *past, const wal_record *record)
{
    cluster_control found = past->log->cluster;

    return record->kind == WAL_CHECKPOINT && record->lsn == found.start_checkpoint_lsn &&
           cluster_checkpoint_decode(record->data, record->bytes, &found) &&
           found.redo_lsn == past->log->cluster.start_lsn;
}

static bool is_own(const cluster_past *past, uint64_t segment)
{
    const wal_file *file = wal_files_best(&past->files, segment);

    return file != NULL && !file->archived;
}

bool past_is_replayable(const cluster_past *past)
{
    return past->has_checkpoint &&
           is_own(past, segment_of(past, past->log->cluster.start_checkpoint_lsn));
}

uint64_t past_own_start(const cluster_past *past)
{
    uint64_t segment = segment_of(past, past->log->cluster.start_lsn);

    while (segment > 0 && is_own(past, segment - 1))
        segment--;
    return segment * past->log->cluster.wal_segment_bytes;
}

/* ---- Reading ------------------------------------------------------------------------------ */

typedef struct past_reader {
    cluster_past *past;
    past_visitor *visit; /* may be NULL */
    void *state;
    uint64_t doubtful_end; /* the WAL from cloned_at up to here may be another server's */
    uint64_t first;        /* of all the WAL */
    uint64_t since;
    uint64_t latest; /* the start of the last sound record */
} past_reader;

static bool load_segment(void *state, uint64_t segment, file_bytes *loaded)
{
    const past_reader *reader = state;

    progress_update(segment * reader->past->log->cluster.wal_segment_bytes - reader->first);
    return wal_files_load(&reader->past->files, segment, loaded);
}

static bool pass_record(void *state, const wal_record *record)
{
    past_reader *reader = state;
    cluster_past *past = reader->past;
    const cluster_control *cluster = &past->log->cluster;

    /* Whatever went past the checkpoint without it is another history. */
    if (past_is_checkpoint(past, record)) {
        past->has_checkpoint = true;
        past->was_reset = record->is_first;
    }
    if (!past->has_checkpoint && record->end > cluster->start_checkpoint_lsn)
        return false;
    reader->latest = record->lsn;
    if (reader->visit != NULL &&
        (record->lsn < past->cloned_at || record->lsn >= reader->doubtful_end))
        reader->visit(reader->state, record, reader->since);
    return !(cluster->shut_down && past->has_checkpoint);
}

/* An archive may have a sound copy of a segment that is damaged in pg_wal. */
static wal_end read_stretch(past_reader *reader, uint64_t start)
{
    cluster_past *past = reader->past;
    const wal_walk walk = {&past->log->cluster, load_segment, pass_record, reader};
    wal_end end;

    reader->since = reader->latest = start;
    do {
        end = wal_follow(&walk, reader->latest);
    } while (end.reason != NULL && end.reason != wal_unlinked &&
             (!past->has_checkpoint || end.lsn <= past->last_lsn) &&
             (wal_files_replace(&past->files, end.segment, end.reason) ||
              wal_files_replace(&past->files, segment_of(past, end.lsn), end.reason)));

    /* A clone's reading leaves the other history out by itself. */
    if (!past->has_checkpoint && past->cloned_at == NO_FORK &&
        (end.reason == NULL || end.reason == wal_unlinked))
        past->diverges_at = end.lsn;
    return end;
}

/* Where to go on after a break at `lsn`: at the next segment, or at a record that is known. */
static uint64_t next_start(const cluster_past *past, uint64_t lsn)
{
    const cluster_control *cluster = &past->log->cluster;
    const uint64_t segment_bytes = cluster->wal_segment_bytes;
    const uint64_t segment = wal_files_next(&past->files, slru_divide_up(lsn, segment_bytes));
    const uint64_t known =
        lsn <= cluster->start_lsn ? cluster->start_lsn : cluster->start_checkpoint_lsn;

    if (lsn > known)
        return UINT64_MAX;
    return segment <= segment_of(past, known) ? segment * segment_bytes : known;
}

static void read_stretches(past_reader *reader)
{
    cluster_past *past = reader->past;

    past->stretch_count = 0;
    past->has_checkpoint = false;
    reader->first = next_start(past, 0);
    progress_begin("reading the WAL", past->log->cluster.checkpoint_lsn - reader->first);
    for (uint64_t start = reader->first; start != UINT64_MAX && !past->has_checkpoint;) {
        const wal_end end = read_stretch(reader, start);

        if (end.lsn > start || wal_files_best(&past->files, end.segment) != NULL)
            ARRAY_APPEND(past->stretches, past->stretch_count, (wal_stretch){start, end});
        start = next_start(past, slru_max(end.lsn, start + 1));
    }
    progress_end();
}

/*
 * A clone and its original write segments of the same names. So of what follows the cloning, only
 * the stretch that leads to this cluster's checkpoint is known to be its own.
 */
void past_read(cluster_past *past, past_visitor *visit, void *state)
{
    past_reader reader = {.past = past, .state = state};

    if (past->cloned_at != NO_FORK) {
        read_stretches(&reader);
        reader.doubtful_end = past->has_checkpoint ? reader.since : UINT64_MAX;
    }
    reader.visit = visit;
    read_stretches(&reader);
}

/* ---- Comparing ---------------------------------------------------------------------------- */

/* What one cluster has at an LSN. */
typedef struct past_sample {
    cluster_past *past;
    uint64_t lsn;
    bool from_wal;
    uint32_t digest; /* of its segment's records so far, among which commits have their time */
    bool is_checkpoint;
    cluster_control checkpoint;
} past_sample;

static bool load_sampled(void *state, uint64_t segment, file_bytes *loaded)
{
    return wal_files_load(&((past_sample *)state)->past->files, segment, loaded);
}

static bool digest_record(void *state, const wal_record *record)
{
    past_sample *sample = state;
    const uint64_t head[] = {record->lsn, record->end, record->xid, record->kind};

    sample->digest = crc32c_extend(sample->digest, (const uint8_t *)head, sizeof head);
    if (record->bytes > 0)
        sample->digest = crc32c_extend(sample->digest, record->data, record->bytes);
    sample->from_wal = record->end > sample->lsn;
    sample->is_checkpoint =
        record->lsn == sample->lsn && record->kind == WAL_CHECKPOINT &&
        cluster_checkpoint_decode(record->data, record->bytes, &sample->checkpoint);
    return !sample->from_wal;
}

static past_sample take_sample(cluster_past *past, uint64_t lsn)
{
    const cluster_control *cluster = &past->log->cluster;
    past_sample sample = {past, lsn, .checkpoint = *cluster};

    wal_follow(&(wal_walk){cluster, load_sampled, digest_record, &sample},
               lsn - lsn % cluster->wal_segment_bytes);

    /* A backup's counters may be those of an earlier checkpoint. */
    if (!sample.from_wal)
        sample.is_checkpoint =
            lsn == cluster->checkpoint_lsn && lsn == cluster->start_checkpoint_lsn;
    return sample;
}

past_match past_compare(cluster_past *one, cluster_past *other, uint64_t lsn)
{
    const past_sample ours = take_sample(one, lsn);
    const past_sample theirs = take_sample(other, lsn);

    if (ours.from_wal && theirs.from_wal)
        return ours.digest == theirs.digest ? PAST_SAME : PAST_DIFFERENT;
    if (!(ours.from_wal || ours.is_checkpoint) || !(theirs.from_wal || theirs.is_checkpoint))
        return PAST_UNKNOWN;
    return ours.is_checkpoint && theirs.is_checkpoint &&
                   ours.checkpoint.redo_lsn == theirs.checkpoint.redo_lsn &&
                   ours.checkpoint.next_xid == theirs.checkpoint.next_xid &&
                   ours.checkpoint.next_member == theirs.checkpoint.next_member
               ? PAST_SAME
               : PAST_DIFFERENT;
}
