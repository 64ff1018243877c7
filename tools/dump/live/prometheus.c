/* A snapshot in Prometheus text format. Every sample has the log's path as its label `log`. */
#include <inttypes.h>

#include "cli/text.h"
#include "dump/live/snapshot.h"

#define SECOND_NS 1e9

static void declare(const char *name, const char *type, const char *help)
{
    printf("# HELP slru_%s %s\n# TYPE slru_%s %s\n", name, help, name, type);
}

/* `labels` is empty, or further labels after a comma. */
static void sample(const snapshot *taken, const char *name, const char *labels, short_text value)
{
    const long_text path = text_safe(taken->path);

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

static void gauge(const snapshot *taken, const char *name, short_text value, const char *help)
{
    declare(name, "gauge", help);
    sample(taken, name, "", value);
}

static void print_counters(const snapshot *taken)
{
    for (const counter *which = counters; which->name != NULL; which++) {
        const short_text name = text_format("%s_total", which->name);

        declare(name.text, "counter", which->help);
        sample(taken, name.text, "", whole(counter_value(&taken->stats.counters, which)));
    }
    declare("sync_seconds_total", "counter", "Time spent in syncs.");
    sample(taken, "sync_seconds_total", "", seconds(taken->stats.counters.sync_ns));
}

static void print_gauges(const snapshot *taken)
{
    const slru_stats *stats = &taken->stats;

    gauge(taken, "buffers", whole(stats->layout.buffers), "Buffers in the cache.");
    gauge(taken, "cached_pages", whole(stats->cached_pages), "Buffers that hold a page.");
    gauge(taken, "dirty_pages", whole(stats->dirty_pages), "Buffers that hold a changed page.");
    gauge(taken, "pinned_pages", whole(stats->layout.pinned_pages), "Newest pages kept cached.");
    gauge(taken, "summary_bytes", whole(stats->layout.summary_bytes), "Size of the summary.");
    gauge(taken, "region_bytes", whole(stats->layout.bytes), "Size of the shared region.");
    gauge(taken, "clients", whole(stats->clients), "Open clients.");
    gauge(taken, "max_clients", whole(stats->layout.max_clients), "Room for clients.");
    gauge(taken, "commits_in_doubt", whole(stats->in_doubt), "Commits begun and never finished.");
    gauge(taken, "oldest_xid", whole(stats->oldest_xid), "The truncation horizon.");
    gauge(taken, "end_xid", whole(stats->end_xid), "The first xid past the last page.");
    gauge(taken, "longest_sync_seconds", seconds(stats->longest_sync_ns), "The longest sync.");
    gauge(taken, "writer_failing", whole(stats->writer_error != 0),
          "Whether the background writer's latest step failed.");
    if (stats->writer_step_unix_ms != 0)
        gauge(taken, "writer_idle_seconds", text_format("%.3f", writer_idle_seconds(taken)),
              "Time since the background writer's latest sign of life.");
    declare("state", "gauge", "Whether the log is in each state.");
    for (const flag_name *flag = state_flags; flag->name != NULL; flag++)
        sample(taken, "state", text_format(",state=\"%s\"", flag->name).text,
               whole((stats->state & flag->flag) != 0));
}

static void print_transactions(const snapshot *taken)
{
    const slru_stats *stats = &taken->stats;

    gauge(taken, "next_xid", whole(stats->next_xid), "The next xid to be given out.");
    gauge(taken, "running_transactions", whole(stats->running), "Transactions with a client.");
    gauge(taken, "prepared_transactions", whole(stats->prepared), "Detached transactions.");
    gauge(taken, "oldest_needed_xid", whole(stats->oldest_needed_xid), "The horizon for vacuum.");
    gauge(taken, "horizon_holder_pid", whole(stats->holder_pid), "Who holds it back, or 0.");
    declare("horizon_held_seconds", "gauge", "The age of what holds it back.");
    sample(taken, "horizon_held_seconds", text_format(",holder=\"%s\"", holder_name(taken)).text,
           text_format("%.3f", held_seconds(taken)));
}

static void print_banks(const snapshot *taken)
{
    declare("bank_lock_waits_total", "counter", "Contended acquisitions of a bank's lock.");
    for (uint32_t i = 0; i < taken->stats.layout.banks; i++)
        sample(taken, "bank_lock_waits_total", text_format(",bank=\"%" PRIu32 "\"", i).text,
               whole(taken->banks[i].lock_waits));
    declare("lock_wait_seconds_total", "counter", "Time spent waiting for the banks' locks.");
    sample(taken, "lock_wait_seconds_total", "", seconds(taken->stats.lock_wait_ns));
}

/* It has no _sum: ages are only known by the bucket. */
static void print_ages(const snapshot *taken)
{
    uint64_t total = 0;

    declare("lookup_age_pages", "histogram",
            "Lookups by pages behind the newest, estimated from samples.");
    for (size_t bucket = 0; bucket < SLRU_AGE_BUCKETS; bucket++) {
        const short_text bound =
            bucket + 1 < SLRU_AGE_BUCKETS ? whole(bucket_age_max(bucket)) : text_format("+Inf");

        total += taken->stats.lookups_by_age[bucket];
        sample(taken, "lookup_age_pages_bucket", text_format(",le=\"%s\"", bound.text).text,
               whole(total));
    }
    sample(taken, "lookup_age_pages_count", "", whole(total));
}

void snapshot_print_prometheus(const snapshot *taken)
{
    print_counters(taken);
    print_gauges(taken);
    if (taken->stats.next_xid != 0)
        print_transactions(taken);
    print_banks(taken);
    print_ages(taken);
}
