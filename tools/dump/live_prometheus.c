/* A snapshot in Prometheus text format. Every sample has the log's path as its label `log`. */
#include <inttypes.h>

#include "common/text.h"
#include "dump/snapshot.h"

#define SECOND_NS 1e9

static void declare(const char *name, const char *type, const char *help)
{
    printf("# HELP slru_%s %s\n# TYPE slru_%s %s\n", name, help, name, type);
}

/* `labels` is empty, or further labels after a comma. */
static void sample(const snapshot *view, const char *name, const char *labels, short_text value)
{
    const long_text path = text_safe(view->path);

    printf("slru_%s{log=\"", name);
    for (const char *next = path.text; *next != '\0'; next++) {
        if (*next == '"' || *next == '\\')
            putchar('\\');
        putchar(*next);
    }
    printf("\"%s} %s\n", labels, value.text);
}

static short_text whole(uint64_t value)
{
    return text_format("%" PRIu64, value);
}

static short_text seconds(uint64_t time_ns)
{
    return text_format("%.9f", (double)time_ns / SECOND_NS);
}

static void gauge(const snapshot *view, const char *name, short_text value, const char *help)
{
    declare(name, "gauge", help);
    sample(view, name, "", value);
}

static void print_counters(const snapshot *view)
{
    for (const counter *which = counters; which->name != NULL; which++) {
        const short_text name = text_format("%s_total", which->name);

        declare(name.text, "counter", which->help);
        sample(view, name.text, "", whole(counter_value(&view->stats.counters, which)));
    }
    declare("sync_seconds_total", "counter", "Time spent in syncs.");
    sample(view, "sync_seconds_total", "", seconds(view->stats.counters.sync_ns));
}

static void print_gauges(const snapshot *view)
{
    const slru_stats *stats = &view->stats;

    gauge(view, "buffers", whole(stats->layout.buffers), "Buffers in the cache.");
    gauge(view, "cached_pages", whole(stats->cached_pages), "Buffers that hold a page.");
    gauge(view, "dirty_pages", whole(stats->dirty_pages), "Buffers that hold a changed page.");
    gauge(view, "pinned_pages", whole(stats->layout.pinned_pages), "Newest pages kept cached.");
    gauge(view, "summary_bytes", whole(stats->layout.summary_bytes), "Size of the summary.");
    gauge(view, "region_bytes", whole(stats->layout.bytes), "Size of the shared region.");
    gauge(view, "clients", whole(stats->clients), "Open clients.");
    gauge(view, "max_clients", whole(stats->layout.max_clients), "Room for clients.");
    gauge(view, "commits_in_doubt", whole(stats->in_doubt), "Commits begun and never finished.");
    gauge(view, "oldest_xid", whole(stats->oldest_xid), "The truncation horizon.");
    gauge(view, "end_xid", whole(stats->end_xid), "The first xid past the last page.");
    gauge(view, "longest_sync_seconds", seconds(stats->longest_sync_ns), "The longest sync.");
    gauge(view, "writer_failing", whole(stats->writer_error != 0),
          "Whether the background writer's latest step failed.");
    if (stats->writer_step_unix_ms != 0)
        gauge(view, "writer_idle_seconds", text_format("%.3f", writer_idle_seconds(view)),
              "Time since the background writer's latest sign of life.");
    declare("state", "gauge", "Whether the log is in each state.");
    for (const flag_name *flag = state_flags; flag->name != NULL; flag++)
        sample(view, "state", text_format(",state=\"%s\"", flag->name).text,
               whole((stats->state & flag->flag) != 0));
}

static void print_banks(const snapshot *view)
{
    declare("bank_lock_waits_total", "counter", "Contended acquisitions of a bank's lock.");
    for (uint32_t i = 0; i < view->stats.layout.banks; i++)
        sample(view, "bank_lock_waits_total", text_format(",bank=\"%" PRIu32 "\"", i).text,
               whole(view->banks[i].lock_waits));
    declare("lock_wait_seconds_total", "counter", "Time spent waiting for the banks' locks.");
    sample(view, "lock_wait_seconds_total", "", seconds(view->stats.lock_wait_ns));
}

/* It has no _sum: ages are only known by the bucket. */
static void print_ages(const snapshot *view)
{
    uint64_t total = 0;

    declare("lookup_age_pages", "histogram",
            "Lookups by pages behind the newest, estimated from samples.");
    for (size_t bucket = 0; bucket < SLRU_AGE_BUCKETS; bucket++) {
        const short_text bound =
            bucket + 1 < SLRU_AGE_BUCKETS ? whole(bucket_age_max(bucket)) : text_format("+Inf");

        total += view->stats.lookups_by_age[bucket];
        sample(view, "lookup_age_pages_bucket", text_format(",le=\"%s\"", bound.text).text,
               whole(total));
    }
    sample(view, "lookup_age_pages_count", "", whole(total));
}

void snapshot_print_prometheus(const snapshot *view)
{
    print_counters(view);
    print_gauges(view);
    print_banks(view);
    print_ages(view);
}
