/* A copy of a running engine's statistics, and the three forms in which `live` prints one. */
#ifndef TOOLS_DUMP_LIVE_SNAPSHOT_H
#define TOOLS_DUMP_LIVE_SNAPSHOT_H

#include <slru/slru.h>

#include "dump/dump.h"

typedef struct snapshot {
    const char *path;
    slru_stats stats;
    slru_bank_stats *banks; /* as many of these three as stats.layout says */
    slru_slot_stats *slots;
    slru_client_stats *clients;
    char *report; /* from slru_stats_report */
    uint64_t taken_unix_ms;
    slru_counters recent; /* the counts of the last `recent_seconds` */
    double recent_seconds;
} snapshot;

typedef struct counter {
    const char *name;
    size_t offset; /* in slru_counters */
    const char *help;
} counter;

/* Every counter but sync_ns, which is a time. The last has a NULL name. */
extern const counter counters[];

/* A name for each SLRU_STATE_ or SLRU_SLOT_ flag. The last has a NULL name. */
typedef struct flag_name {
    uint32_t flag;
    const char *name;
} flag_name;

extern const flag_name state_flags[];
extern const flag_name slot_flags[];

uint64_t counter_value(const slru_counters *values, const counter *which);
double counter_rate(const snapshot *taken, const counter *which);
uint64_t lookups_in(const slru_counters *values);

/* The share of recent lookups that read no file; 1 if there were none. */
double hit_ratio(const snapshot *taken);

/* The oldest age, in pages, that a bucket of lookups_by_age holds. The last has no limit. */
uint64_t bucket_age_max(size_t bucket);

/* The name of the slru_holder in force, and for how long it has been. */
const char *holder_name(const snapshot *taken);
double held_seconds(const snapshot *taken);

/* How long ago the writer last showed a sign of life. */
double writer_idle_seconds(const snapshot *taken);

void snapshot_print(const snapshot *taken);
void snapshot_print_json(const snapshot *taken);
void snapshot_print_prometheus(const snapshot *taken);

#endif
