/*
 * pg_stat_slru. The library counts for all processes already, so a lookup does nothing for this
 * view: the background writer and each checkpoint add what has been counted since the last time.
 */
#include "postgres.h"

#include "pgstat.h"
#include "utils/pgstat_internal.h"

#include "adapter.h"

/* A total falls if someone has called slru_stats_reset, and is then all new. */
static PgStat_Counter growth(uint64_t now, uint64_t before)
{
    return (PgStat_Counter)(now >= before ? now - before : now);
}

static uint64_t hits(const slru_counters *counters)
{
    return counters->hits + counters->summary_hits;
}

static uint64_t reads(const slru_counters *counters)
{
    return counters->cold_reads + counters->pages_read;
}

static uint64_t writes(const slru_counters *counters)
{
    return counters->foreground_writes + counters->background_writes + counters->checkpoint_writes;
}

void adapter_report_statistics(const adapter_log *log)
{
    PgStatShared_SLRU *view = &pgStatLocal.shmem->slru;
    PgStat_SLRUStats *row = &view->stats[pgstat_get_slru_index(log->statistics_name)];
    const slru_counters *before = log->reported;

    LWLockAcquire(&view->lock, LW_EXCLUSIVE);

    const slru_counters now = adapter_stats(log).counters;

    row->blocks_zeroed += growth(now.pages_zeroed, before->pages_zeroed);
    row->blocks_hit += growth(hits(&now), hits(before));
    row->blocks_read += growth(reads(&now), reads(before));
    row->blocks_written += growth(writes(&now), writes(before));
    row->blocks_exists += growth(now.existence_checks, before->existence_checks);
    row->flush += growth(now.checkpoints, before->checkpoints);
    row->truncate += growth(now.truncations, before->truncations);
    *log->reported = now;
    LWLockRelease(&view->lock);
}
