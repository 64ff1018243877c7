/* Opening a copy, and deciding how far it can be believed. */
#include "repair/copy.h"

#include <inttypes.h>
#include <string.h>

#include "cluster/wal_line.h"
#include "repair/target.h"
#include "source/manifest.h"

bool copy_has_page(const log_copy *copy, uint64_t number)
{
    const source *log = &copy->log;

    /* Its first segment also has the pages before its oldest xid. Any other may be a leftover. */
    return number / SLRU_SEGMENT_PAGES >=
               source_page_of(log, log->range.oldest) / SLRU_SEGMENT_PAGES &&
           number < source_page_end(log, slru_min(log->range.next, copy->trusted_end));
}

bool copy_statuses(log_copy *copy, uint64_t page, uint8_t statuses[PAGE_XIDS])
{
    size_t trusted = 0;

    if (copy_has_page(copy, page)) {
        statuses_unpack(&copy->log, statuses_read(&copy->log, page), ZERO_PAGE_IS_LOST, statuses);
        trusted = (size_t)slru_min(copy->trusted_end - page * PAGE_XIDS, PAGE_XIDS);
    }
    memset(statuses + trusted, STATUS_LOST, PAGE_XIDS - trusted);
    return source_was_permitted(&copy->log);
}

/*
 * The end of the entries that were settled at a cluster's checkpoint, if that came before the fork.
 * A cluster that was not shut down there may have gone on past the fork and ended, in its own way,
 * any transaction that was then running. Multixacts never change once they are made.
 */
static uint64_t settled_before(const source *log, const cluster_control *cluster, uint64_t fork)
{
    uint32_t end = cluster->state == CLUSTER_SHUT_DOWN && cluster->shut_down
                       ? (uint32_t)cluster->next_xid
                       : cluster->oldest_active_xid;

    if (log->kind == KIND_MULTIXACT)
        end = cluster->next_multixact;
    if (log->kind == KIND_MEMBERS)
        end = (uint32_t)slru_max(cluster->next_member, 1);
    if (cluster->checkpoint_lsn >= fork || end == 0)
        return 0;
    if (!kind_facts_of(log->kind)->keyed_by_xid)
        return source_resolve(log, (typed_xid){.value = end});
    return xid_at_or_before(cluster->next_xid, end);
}

static bool check_lineage(log_copy *copy, const source *log, bool vouched,
                          const wal_files *archives)
{
    const source *theirs = &copy->log;
    const char *path = theirs->place.directory;
    const uint32_t timeline = lineage_timeline(&log->cluster);

    if (!theirs->has_cluster)
        return timeline <= 1 || vouched ||
               report_failure("this cluster is on timeline %" PRIu32
                              ", and %s has no pg_control to "
                              "show that it is not from a server that ran on after the failover. "
                              "Name a whole data directory or backup, or add --trust-copy if you "
                              "know that it is from this cluster's own past",
                              timeline, path);
    if (log->cluster.system_identifier != theirs->cluster.system_identifier)
        return vouched ||
               report_failure("%s is of another cluster: its system identifier is %" PRIu64
                              ", not %" PRIu64 ". If it is the one from which pg_upgrade made this "
                              "cluster, and has not been used since, add --trust-copy",
                              path, theirs->cluster.system_identifier,
                              log->cluster.system_identifier);
    if (!lineage_fork(log, theirs, archives, &copy->fork))
        return false;
    if (copy->fork == 0) {
        copy->fork = NO_FORK;
        return vouched ||
               report_failure("%s is on timeline %" PRIu32 " and this cluster on %" PRIu32
                              ", and no "
                              "history file says where they fork. Put it back in pg_wal, or add "
                              "--trust-copy if you know that the copy is from before the fork",
                              path, lineage_timeline(&theirs->cluster), timeline);
    }
    if (copy->fork != NO_FORK)
        copy->trusted_end = slru_max(settled_before(log, &theirs->cluster, copy->fork),
                                     settled_before(log, &log->cluster, copy->fork));
    return true;
}

static bool is_another_log(const source *copy, const source *log)
{
    struct stat ours;
    struct stat theirs;

    if (copy->kind != log->kind && log->kind != KIND_XACT)
        return report_failure("%s is not named as a %s is; if it is one, add --kind %s",
                              copy->place.directory, kind_facts_of(log->kind)->description,
                              kind_facts_of(log->kind)->name);
    if (!source_is_lone(copy) && fstat(log->directory.descriptor, &ours) == 0 &&
        fstat(copy->directory.descriptor, &theirs) == 0 && same_file(&ours, &theirs))
        return report_failure("%s is the log itself, not a copy", copy->place.directory);
    return require_repairable(copy, log->kind);
}

/*
 * A PostgreSQL directory on its own cannot show that it has lost its oldest or newest files, so an
 * end that was only inferred moves out to that of a copy which it touches.
 */
static void widen_to_copy(const invocation *call, source *log, const source *copy)
{
    slru_range range = log->range;

    if (source_is_native(log) || log->has_cluster || copy->range.next < range.oldest ||
        copy->range.oldest > range.next)
        return;
    if (!has_option(call, OPTION_OLDEST_XID))
        range.oldest =
            slru_max(slru_min(range.oldest, copy->range.oldest), log->geometry.first_entry);
    if (!has_option(call, OPTION_NEXT_XID))
        range.next = slru_max(range.next, copy->range.next);
    if (range.next - range.oldest <= XID_LAP / 2)
        source_adopt_range(log, range);
}

/* The copy's pg_control may have the very oldest xid that the user has just called too new. */
static void reach_back(source *copy, const source *log)
{
    if (!source_is_native(copy) && log->range.oldest < copy->range.oldest &&
        copy->range.next - log->range.oldest <= XID_LAP / 2)
        source_adopt_range(copy, (slru_range){log->range.oldest, copy->range.next});
}

bool copy_open(log_copy *copy, const char *path, source *log, const invocation *call,
               const wal_files *archives)
{
    char cluster[PATH_MAX];

    copy->fork = NO_FORK;
    copy->trusted_end = UINT64_MAX;
    if (!location_find_cluster(cluster, path))
        return false;

    const bool name_kind =
        log->kind != KIND_XACT && (cluster[0] != '\0' || has_option(call, OPTION_KIND));
    const source_options options = {.kind = name_kind ? kind_facts_of(log->kind)->name : NULL};
    if (!source_open(&copy->log, path, &options))
        return false;
    if (is_another_log(&copy->log, log) && manifest_check(copy->log.place.cluster)) {
        source_align(log, &copy->log);
        widen_to_copy(call, log, &copy->log);
        if (has_option(call, OPTION_OLDEST_XID) && copy->log.has_cluster &&
            !source_is_lone(&copy->log))
            reach_back(&copy->log, log);
        if (!log->has_cluster ||
            check_lineage(copy, log, has_option(call, OPTION_TRUST_COPY), archives))
            return true;
    }
    copy_close(copy);
    return false;
}

void copy_close(log_copy *copy)
{
    source_close(&copy->log);
}

bool copy_is_usable(const log_copy *copy, const source *log, const char *remedy)
{
    return copy->trusted_end != 0 ||
           report_failure("%s is on timeline %" PRIu32 " and this cluster on %" PRIu32
                          ". They fork "
                          "at " LSN_FORMAT ", after which the same xids mean other transactions, "
                          "and nothing shows which had ended by then; %s",
                          copy->log.place.directory, lineage_timeline(&copy->log.cluster),
                          lineage_timeline(&log->cluster), LSN_HALVES(copy->fork), remedy);
}

/* The first xid of the copy's files, if they begin before the log's do and the log's range does. */
static uint64_t older_xid(const source *copy, const source *log)
{
    if (log->kind != KIND_XACT || !log->has_cluster || copy->listing.count == 0 ||
        (log->listing.count > 0 && log->listing.segments[0] <= copy->listing.segments[0]))
        return 0;

    const uint64_t first =
        slru_max(source_first_entry(copy, copy->listing.segments[0] * SLRU_SEGMENT_PAGES),
                 log->geometry.first_entry);
    return copy->listing.segments[0] < source_page_of(log, log->range.oldest) / SLRU_SEGMENT_PAGES
               ? first
               : 0;
}

void copy_warn(const log_copy *copy, const source *log, repair_plan *plan)
{
    const uint64_t older = plan->file_count == 0 ? older_xid(&copy->log, log) : 0;

    if (copy->trusted_end < slru_min(copy->log.range.next, log->range.next) &&
        log->kind == KIND_XACT)
        plan_warn(plan,
                  "the copy's timeline forks from this cluster's at " LSN_FORMAT ", so its xids "
                  "from %" PRIu64 " up are ignored",
                  LSN_HALVES(copy->fork), source_shown(log, copy->trusted_end));
    if (older != 0)
        plan_warn(plan,
                  "the copy also has xids before %" PRIu64 ", this log's oldest; if a row still "
                  "needs one, add --oldest-xid %" PRIu64,
                  source_shown(log, log->range.oldest), source_shown(log, older));
}
