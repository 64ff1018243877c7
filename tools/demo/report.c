/* What the demo shows of the bank's progress and of the caches. */
#include "report.h"

#include <inttypes.h>
#include <stdio.h>

static slru_stats stats_of(const slru_log *log)
{
    slru_stats stats;

    must_code("read statistics", slru_stats_get(log, &stats));
    return stats;
}

void report_heading(const char *text)
{
    printf("\n== %s\n", text);
}

void report_progress_columns(void)
{
    printf("%12s %11s %9s %12s %8s %12s %12s\n", "next xid", "committed", "aborted", "rolled back",
           "audits", "checkpoints", "oldest xid");
}

void report_progress(const bank_server *server)
{
    const bank_tally *tally = server->tally;
    const slru_stats stats = stats_of(server->engine.clog);

    printf("%12" PRIu64 " %11" PRIu64 " %9" PRIu64 " %12" PRIu64 " %8" PRIu64 " %12" PRIu64
           " %12" PRIu64 "\n",
           atomic_load(&server->engine.shared->next_xid), atomic_load(&tally->committed),
           atomic_load(&tally->aborted), atomic_load(&tally->rolled_back),
           atomic_load(&tally->audits), stats.counters.checkpoints, stats.oldest_xid);
}

static void print_pair(const char *label, uint64_t clog, uint64_t subtrans)
{
    printf("  %-38s %12" PRIu64 " %16" PRIu64 "\n", label, clog, subtrans);
}

void report_caches(const engine_handle *engine)
{
    const slru_stats clog = stats_of(engine->clog);
    const slru_stats subtrans = stats_of(engine->subtrans);
    const slru_counters *left = &clog.counters;
    const slru_counters *right = &subtrans.counters;

    printf("\n  %-38s %12s %16s\n", "since this start", "commit log", "subtransactions");
    print_pair("buffers", clog.layout.buffers, subtrans.layout.buffers);
    print_pair("shared memory in KiB", clog.layout.bytes / 1024, subtrans.layout.bytes / 1024);
    print_pair("times the cache turned over", left->evictions / clog.layout.buffers,
               right->evictions / subtrans.layout.buffers);
    print_pair("lookups answered from a buffer", left->hits, right->hits);
    print_pair("                 from the summary", left->summary_hits, right->summary_hits);
    print_pair("                 from a file's sector", left->cold_reads, right->cold_reads);
    print_pair("                 from a file's page", left->page_misses, right->page_misses);
    print_pair("pages written in the background", left->background_writes,
               right->background_writes);
    print_pair("              by a checkpoint", left->checkpoint_writes, right->checkpoint_writes);
    print_pair("              by a waiting teller", left->foreground_writes,
               right->foreground_writes);
    print_pair("calls of the WAL hook", left->wal_flushes, right->wal_flushes);
    print_pair("dead clients reaped", left->reaped_clients, right->reaped_clients);
}
