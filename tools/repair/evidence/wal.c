/* Going through the WAL in batches, and turning records into evidence. */
#include "repair/evidence/wal.h"

#include "cli/array.h"
#include "cli/progress.h"
#include "cluster/lineage.h"
#include "cluster/wal_batch.h"
#include "cluster/waldump.h"

/* Half a lap of transactions that wrote anything cannot fit in this much WAL. */
#define SAME_LAP_BYTES (UINT64_C(32) << 30)

#define COMPLAINTS_SHOWN_MAX 10u

typedef struct early_outcome {
    uint32_t xid;
    slru_status status;
} early_outcome;

typedef struct wal_reader {
    evidence *facts;
    const wal_job *job;
    const cluster_control *cluster;
    wal_report *report;
    wal_batch batch;
    waldump dumper;
    uint64_t first_lsn;
    uint64_t last_lsn; /* of the last record that is certainly the cluster's past, or UINT64_MAX */
    unsigned complaints;

    /* Of the stretch in hand. */
    uint64_t complete_from;
    bool reached_checkpoint; /* that of pg_control */

    /*
     * Records have xids of 32 bits, and an archive may go back to an earlier lap of the same
     * numbers. Only checkpoints tell the lap, so outcomes wait for the first after each gap.
     */
    uint64_t nearby_xid; /* 0 until then */
    early_outcome *early;
    size_t early_count;
    uint64_t early_lsn; /* of the first of those */
} wal_reader;

static void hear_outcome(wal_reader *reader, uint32_t xid, slru_status status)
{
    const uint64_t nearby = reader->nearby_xid;

    if (reader->facts->range.next <= XID_LAP)
        evidence_testify(reader->facts, WITNESS_WAL, xid, status);
    else if (nearby != 0)
        evidence_testify(reader->facts, WITNESS_WAL,
                         nearby + (uint64_t)(int64_t)(int32_t)(xid - (uint32_t)nearby), status);
    else
        ARRAY_APPEND(reader->early, reader->early_count, (early_outcome){xid, status});
}

static void learn_lap(wal_reader *reader, uint64_t lsn, uint64_t next_xid)
{
    const size_t count = reader->early_count;

    reader->nearby_xid = slru_max(next_xid, 1);
    reader->early_count = 0;
    if (count > 0 && lsn > reader->early_lsn + SAME_LAP_BYTES) {
        reader->complete_from = UINT64_MAX;
        plan_warn(reader->job->plan,
                  "the WAL at " LSN_FORMAT " is too far from a checkpoint to tell the epoch of its "
                  "xids, and is ignored",
                  LSN_HALVES(reader->early_lsn));
        return;
    }
    for (size_t i = 0; i < count; i++)
        hear_outcome(reader, reader->early[i].xid, reader->early[i].status);
}

static void hear_checkpoint(wal_reader *reader, const wal_record *record)
{
    wal_report *report = reader->report;

    learn_lap(reader, record->lsn, record->next_xid);

    /*
     * The next xid was read after the redo point and before the record was written. A transaction
     * from that xid on can thus have committed between the two, but no earlier.
     */
    if (record->redo >= report->stretches[report->stretch_count - 1].start)
        reader->complete_from = slru_min(reader->complete_from, record->next_xid);
    if (record->lsn < reader->job->fork && record->oldest_running != 0)
        report->settled_at_fork = xid_at_or_before(record->next_xid, record->oldest_running);
    if (record->lsn == reader->cluster->checkpoint_lsn) {
        reader->reached_checkpoint = true;
        reader->facts->complete_from = reader->complete_from;
    }
}

static void hear_record(void *state, wal_record *record)
{
    wal_reader *reader = state;
    const slru_status status = record->kind == WAL_COMMIT ? SLRU_COMMITTED : SLRU_ABORTED;

    if (record->lsn > reader->last_lsn)
        return;
    if (record->kind == WAL_CHECKPOINT) {
        hear_checkpoint(reader, record);
        progress_update(record->lsn - reader->first_lsn);
    }
    if (record->kind != WAL_COMMIT && record->kind != WAL_ABORT)
        return;
    if (reader->early_count == 0)
        reader->early_lsn = record->lsn;
    hear_outcome(reader, record->xid, status);
    for (uint32_t child; wal_next_child(record, &child);)
        hear_outcome(reader, child, status);
}

/* The stretch that goes on at `lsn`, which is a new one if there is a gap before that. */
static wal_stretch *stretch_at(wal_reader *reader, uint64_t lsn)
{
    wal_report *report = reader->report;

    if (report->stretch_count == 0 || report->stretches[report->stretch_count - 1].end < lsn) {
        ARRAY_APPEND(report->stretches, report->stretch_count, (wal_stretch){lsn, lsn});
        reader->complete_from = UINT64_MAX;
        reader->nearby_xid = 0;
    }
    return &report->stretches[report->stretch_count - 1];
}

/* Where to go on after pg_waldump has stopped at the record after the one at `reached`. */
static uint64_t resume_after_damage(wal_reader *reader, wal_stretch *stretch, uint64_t reached)
{
    const uint64_t segment_bytes = reader->job->files->segment_bytes;
    const uint64_t segment = reached / segment_bytes;

    stretch->end = reached;
    if (reader->reached_checkpoint)
        return WAL_NONE;

    /* An archive may have a sound copy of a segment that is damaged in pg_wal. */
    if (wal_batch_replace(&reader->batch, segment) ||
        wal_batch_replace(&reader->batch, segment + 1))
        return reached;
    if (++reader->complaints <= COMPLAINTS_SHOWN_MAX)
        plan_warn(reader->job->plan,
                  "the WAL breaks off after " LSN_FORMAT ", and is read again from the next "
                  "segment (%s)",
                  LSN_HALVES(reached), reader->dumper.complaint);
    return (segment + 1) * segment_bytes;
}

/* Reads the batch from `*lsn`, and moves that to where the next should begin. Reports a failure. */
static bool read_batch(wal_reader *reader, uint64_t *lsn)
{
    const wal_batch *batch = &reader->batch;
    const uint64_t segment_bytes = batch->files->segment_bytes;
    const waldump_request request = {batch->directory, batch->timeline, *lsn,
                                     batch->end,       hear_record,     reader};
    wal_stretch *stretch = stretch_at(reader, *lsn);
    uint64_t reached = 0;
    const waldump_result result = waldump_run(&reader->dumper, &request, &reached);

    if (result == WALDUMP_STOPPED) {
        *lsn = resume_after_damage(reader, stretch, reached);
    } else {
        stretch->end = batch->end;

        /* A record that runs past the end of a batch is not printed, so batches overlap. */
        *lsn = batch->full ? slru_max(reached, (batch->first + batch->count / 2) * segment_bytes)
                           : (batch->first + batch->count) * segment_bytes;
    }
    stretch->end = slru_min(stretch->end, reader->last_lsn);
    if (*lsn > reader->last_lsn || (reader->reached_checkpoint && !batch->full))
        *lsn = WAL_NONE;
    return result != WALDUMP_FAILED;
}

static bool read_batches(wal_reader *reader)
{
    wal_batch *batch = &reader->batch;
    const uint64_t segment_bytes = batch->files->segment_bytes;
    const uint64_t checkpoint_lsn = reader->cluster->checkpoint_lsn;

    /* The last record may run on into the segment after its own. */
    const uint64_t end = reader->last_lsn / segment_bytes + 2;
    bool going = true;

    reader->first_lsn = wal_batch_next(batch, 0) * segment_bytes;
    progress_begin("reading the WAL", checkpoint_lsn - slru_min(reader->first_lsn, checkpoint_lsn));
    for (uint64_t lsn = 0; going && lsn != WAL_NONE;) {
        const uint64_t segment = wal_batch_next(batch, lsn / segment_bytes);

        /* What follows a gap after the checkpoint is never replayed. */
        if (segment == WAL_NONE || (segment * segment_bytes > slru_max(lsn, checkpoint_lsn)))
            break;
        if (!reader->reached_checkpoint && lsn > checkpoint_lsn)
            break;
        lsn = slru_max(lsn, segment * segment_bytes);
        progress_update(lsn - reader->first_lsn);
        going = wal_batch_fill(batch, segment, end);
        if (going && batch->count > 0 && batch->end <= lsn)
            lsn = (segment + 1) * segment_bytes;
        else if (going && batch->count > 0)
            going = read_batch(reader, &lsn);
    }
    progress_end();
    learn_lap(reader, checkpoint_lsn, reader->cluster->next_xid);
    return going;
}

/*
 * A crashed primary will replay all that its own pg_wal has. Anything else may be stopped at a
 * recovery target or promoted, and an archive may go on with the WAL of the server that this
 * directory was copied from. So no more is read than the cluster is known to have lived through.
 */
static void find_last_record(wal_reader *reader)
{
    static const char *const signals[] = {"recovery.signal", "standby.signal", "recovery.conf"};
    const cluster_control *cluster = reader->cluster;
    const uint64_t segment = cluster->checkpoint_lsn / reader->job->files->segment_bytes;
    bool replays_all = !cluster->shut_down && !cluster->is_backup && cluster->min_recovery_lsn == 0;

    for (size_t i = 0; i < sizeof signals / sizeof *signals; i++)
        replays_all &= path_type(path_join(reader->job->log->place.cluster, signals[i]).text) == 0;
    reader->batch.archives_end = segment;
    reader->last_lsn = UINT64_MAX;
    if (replays_all && wal_batch_next(&reader->batch, segment) == segment)
        return;
    reader->batch.archives_end = WAL_NONE;
    reader->last_lsn = slru_max(cluster->checkpoint_lsn + 1, cluster->min_recovery_lsn) - 1;
}

static bool read_along(wal_reader *reader, const timeline_history *history)
{
    const wal_job *job = reader->job;
    wal_batch *batch = &reader->batch;

    batch->files = job->files;
    batch->history = history;
    batch->system_identifier = reader->cluster->system_identifier;
    find_last_record(reader);
    if (wal_batch_next(batch, 0) == WAL_NONE && job->program == NULL)
        return true;
    if (!waldump_find(&reader->dumper, reader->cluster, job->program) || !wal_batch_open(batch))
        return false;

    const bool read = read_batches(reader);
    wal_batch_close(batch);
    if (batch->foreign > 0)
        plan_warn(job->plan, "ignoring %s of another cluster",
                  text_amount(batch->foreign, "WAL file").text);
    return read;
}

bool wal_read(evidence *facts, const wal_job *job, wal_report *report)
{
    wal_reader reader = {
        .facts = facts, .job = job, .cluster = &job->log->cluster, .report = report};
    timeline_span alone = {lineage_timeline(reader.cluster), NO_FORK};
    timeline_history history;

    *report = (wal_report){0};
    if (!lineage_load(&history, job->log, job->files))
        return false;
    if (history.count == 0)
        plan_warn(job->plan,
                  "%08" PRIX32 ".history is missing, so the WAL of earlier timelines is "
                  "not read",
                  alone.timeline);

    const bool read =
        read_along(&reader, history.count > 0 ? &history : &(timeline_history){&alone, 1});
    free(history.spans);
    free(reader.early);
    return read;
}
