/*
 * A stopped cluster's past, as far as its pg_wal and archives still have it.
 *
 * A crashed primary will replay all that its own pg_wal has. Any other cluster may be promoted, or
 * stopped at a recovery target, as soon as it is consistent, and an archive may go on with the WAL
 * of the server that this directory was copied from. What follows `last_lsn` is therefore only a
 * possible future.
 */
#ifndef TOOLS_CLUSTER_PAST_H
#define TOOLS_CLUSTER_PAST_H

#include "cluster/wal.h"
#include "cluster/wal_files.h"

/* WAL that was read without a break. */
typedef struct wal_stretch {
    uint64_t start;
    wal_end end;
} wal_stretch;

typedef struct cluster_past {
    const source *log;
    wal_files files;
    bool replays_all;
    uint64_t last_lsn;  /* no record of the past begins later; UINT64_MAX if it replays all */
    uint64_t cloned_at; /* see timeline_cloned_at */

    /* From the latest reading. */
    wal_stretch *stretches;
    size_t stretch_count;
    bool has_checkpoint;  /* the last stretch has the one at which recovery begins */
    bool was_reset;       /* pg_resetwal wrote that one */
    uint64_t diverges_at; /* where sound WAL does not lead on to this cluster's, or 0 */
} cluster_past;

/* `log` has a pg_control. Reports a failure. It is to be closed either way. */
bool past_open(cluster_past *past, const source *log, const char *const *archives, size_t count);
void past_close(cluster_past *past);

/* `since` is where the record's stretch begins. */
typedef void past_visitor(void *state, const wal_record *record, uint64_t since);

/*
 * Visits the records in order, going on after each gap or damage, with a progress bar. Some of the
 * future follows, and a record may be visited twice.
 */
void past_read(cluster_past *past, past_visitor *visit, void *state);

/* Whether the record is the checkpoint at which recovery begins. */
bool past_is_checkpoint(const cluster_past *past, const wal_record *record);

/* Whether the latest reading found that checkpoint, and in pg_wal. */
bool past_is_replayable(const cluster_past *past);

/* Where the segments begin that pg_wal itself has, without a gap up to recovery's first. */
uint64_t past_own_start(const cluster_past *past);

/* The latest LSN that pg_control shows a cluster to have reached. */
static inline uint64_t position_of(const cluster_control *cluster)
{
    return slru_max(cluster->checkpoint_lsn + 1, cluster->min_recovery_lsn) - 1;
}

typedef enum past_match {
    PAST_UNKNOWN,
    PAST_SAME,
    PAST_DIFFERENT
} past_match;

/* Whether two clusters had the same WAL at `lsn`, and so the same history up to there. */
past_match past_compare(cluster_past *one, cluster_past *other, uint64_t lsn);

#endif
