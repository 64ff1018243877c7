/* What the demo shows of the bank's progress and of the cache. */
#include "report.h"

#include <inttypes.h>
#include <stdio.h>

void report_heading(const char *text)
{
    printf("\n== %s\n", text);
}

void report_progress_columns(void)
{
    printf("%12s %11s %9s %8s %12s %12s\n", "next xid", "committed", "aborted", "audits",
           "checkpoints", "oldest xid");
}

void report_progress(const bank_server *server)
{
    const bank_tally *tally = server->tally;
    const slru_stats stats = engine_stats(&server->engine);

    printf("%12" PRIu64 " %11" PRIu64 " %9" PRIu64 " %8" PRIu64 " %12" PRIu64 " %12" PRIu64 "\n",
           stats.next_xid, atomic_load(&tally->committed), atomic_load(&tally->aborted),
           atomic_load(&tally->audits), stats.counters.checkpoints, stats.oldest_xid);
}

static void print_count(const char *label, uint64_t count)
{
    printf("  %-38s %12" PRIu64 "\n", label, count);
}

void report_cache(const engine_handle *engine)
{
    const slru_stats stats = engine_stats(engine);
    const slru_counters *counters = &stats.counters;
    char text[4096];

    must_code("write a report", slru_stats_report(engine->clog, text, sizeof text));
    printf("\n%s\nsince this start\n", text);
    print_count("times the cache turned over", counters->evictions / stats.layout.buffers);
    print_count("lookups answered from a buffer", counters->hits);
    print_count("                 from the summary", counters->summary_hits);
    print_count("                 from a file", counters->cold_reads + counters->page_misses);
    print_count("pages written in the background", counters->background_writes);
    print_count("              by a checkpoint", counters->checkpoint_writes);
    print_count("              by a waiting teller", counters->foreground_writes);
    print_count("calls of the WAL hook", counters->wal_flushes);
    print_count("dead clients reaped", counters->reaped_clients);
}
