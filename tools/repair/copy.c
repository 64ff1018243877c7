/* Opening a copy, and deciding how far it can be believed. */
#include "repair/copy.h"

#include <inttypes.h>
#include <string.h>

#include "source/backup.h"

/* ---- The proof ---------------------------------------------------------------------------- */

/* For what can be shown neither way. */
static bool need_trust(const invocation *call, const char *doubt)
{
    return has_option(call, OPTION_TRUST_COPY) ||
           report_failure("%s %s. Leave out --from, or add --trust-copy if you know that it is "
                          "from this log's own past",
                          call->values[OPTION_FROM], doubt);
}

/* Multixacts never change once they are made. */
uint64_t settled_end(const source *log, const cluster_control *checkpoint)
{
    const uint32_t oldest_running =
        checkpoint->shut_down ? (uint32_t)checkpoint->next_xid : checkpoint->oldest_active_xid;

    if (log->kind == KIND_MULTIXACT)
        return source_resolve(log, (typed_xid){.value = checkpoint->next_multixact});
    if (log->kind == KIND_MEMBERS)
        return source_resolve(log, (typed_xid){.value = slru_max(checkpoint->next_member, 1)});
    return oldest_running != 0 ? xid_at_or_before(checkpoint->next_xid, oldest_running) : 0;
}

static void limit_trust(log_copy *copy, const source *log)
{
    const cluster_control *const checkpoints[] = {&copy->log.cluster, &log->cluster};

    copy->trusted_end = copy->shared_end == NO_FORK ? UINT64_MAX : 0;
    for (size_t i = 0; copy->shared_end != NO_FORK && i < 2; i++) {
        if ((i > 0 || copy->log.has_cluster) && checkpoints[i]->checkpoint_lsn < copy->shared_end)
            copy->trusted_end = slru_max(copy->trusted_end, settled_end(log, checkpoints[i]));
    }
}

/*
 * Whether the target has lived through all that the copy can hold. A copy that was not stopped in
 * order holds more than its pg_control says: that of a primary, anything up to its next checkpoint.
 */
static bool is_behind(const cluster_control *theirs, const cluster_past *ours, uint64_t fork)
{
    const cluster_control *target = &ours->log->cluster;
    const bool stopped =
        theirs->shut_down || (theirs->state == CLUSTER_SHUT_DOWN_IN_RECOVERY && !theirs->is_backup);

    if (stopped)
        return position_of(theirs) < fork && position_of(theirs) <= position_of(target);
    if (is_standby(theirs) && !target->shut_down && !ours->replays_all)
        return false;
    return fork == NO_FORK && position_of(theirs) < target->checkpoint_lsn;
}

/*
 * Where no WAL is left to compare: why the copy might have a history of its own, or NULL. A backup
 * or a standby has only the history of its primary.
 */
static const char *doubt_history(const cluster_past *ours, const cluster_past *theirs)
{
    const cluster_control *copied = &theirs->log->cluster;
    const cluster_control *target = &ours->log->cluster;

    if (!copied->is_backup && !is_standby(copied))
        return "has run as a primary, and no WAL is left to show that it has not used the same "
               "xids for other transactions (--wal may have that)";
    if (ours->cloned_at != theirs->cloned_at &&
        slru_min(ours->cloned_at, theirs->cloned_at) < copied->checkpoint_lsn)
        return "or this cluster comes from a backup that was started on the same timeline, and no "
               "WAL is left to show that they have one history (--wal may have that)";
    if ((target->shut_down || ours->replays_all) && timeline_of(copied) == timeline_of(target) &&
        copied->checkpoint_lsn > target->checkpoint_lsn)
        return "has gone further than this cluster, which is a primary, and no WAL is left to "
               "show that they have one history";
    return NULL;
}

static bool prove_history(log_copy *copy, cluster_past *ours, cluster_past *theirs,
                          const invocation *call)
{
    const cluster_control *copied = &copy->log.cluster;
    const uint64_t reached = position_of(&ours->log->cluster);
    uint64_t fork = timeline_of(copied) == timeline_of(&ours->log->cluster) &&
                            (ours->files.history_is_lost || theirs->files.history_is_lost)
                        ? NO_FORK
                        : wal_files_fork(&ours->files, &theirs->files);

    if (fork == 0 && !need_trust(call, "is on another timeline, and no history file in pg_wal "
                                       "says where the two fork"))
        return false;
    fork = fork == 0 ? NO_FORK : fork;
    if (!is_behind(copied, ours, fork))
        copy->shared_end = slru_min(fork, reached + 1);

    const uint64_t lsn = slru_min(slru_min(copied->checkpoint_lsn, reached), fork - 1);
    const past_match match = past_compare(ours, theirs, lsn);
    if (match == PAST_DIFFERENT)
        return report_failure("%s has another history: its WAL at " LSN_FORMAT " is not this "
                              "cluster's. One of the two was started from a copy, and has used the "
                              "same xids for other transactions. Leave out --from",
                              call->values[OPTION_FROM], LSN_HALVES(lsn));

    copy->may_be_clone = match == PAST_UNKNOWN;

    const char *doubt = match == PAST_SAME ? NULL : doubt_history(ours, theirs);
    return doubt == NULL || need_trust(call, doubt);
}

static bool prove_cluster(log_copy *copy, cluster_past *ours, const invocation *call)
{
    const cluster_control *copied = &copy->log.cluster;
    const cluster_control *target = &ours->log->cluster;
    cluster_past theirs;

    if (!copy->log.has_cluster) {
        /* Nor does anything say where it ends. */
        if (!target->shut_down && !ours->replays_all)
            copy->shared_end = position_of(target) + 1;
        return need_trust(call, "has no readable pg_control to show which cluster it is of");
    }
    if (copied->system_identifier != target->system_identifier)
        return has_option(call, OPTION_TRUST_COPY) ||
               report_failure("%s is of another cluster: its system identifier is %" PRIu64
                              ", not %" PRIu64 ". If it is the one from which pg_upgrade made this "
                              "cluster, and has not been used since, add --trust-copy",
                              call->values[OPTION_FROM], copied->system_identifier,
                              target->system_identifier);

    const bool proved =
        past_open(&theirs, &copy->log, NULL, 0) && prove_history(copy, ours, &theirs, call);
    past_close(&theirs);
    return proved;
}

/* Only a native log has an identity of its own. */
static bool prove_log(log_copy *copy, const source *log, const invocation *call)
{
    const slru_control *theirs = &copy->log.control;

    if (!source_is_native(log) || !source_is_native(&copy->log))
        return need_trust(call, "cannot be shown to be a copy of this log, since PostgreSQL's "
                                "format has no identity without a pg_control");
    if (memcmp(log->control.identity.uuid, theirs->identity.uuid, SLRU_UUID_BYTES) != 0)
        return need_trust(call, "has another UUID, so it is no backup of this log");
    if (!copy->log.has_control || log->control.checkpoint == 0) /* as after rebuild-control */
        return true;
    if (theirs->checkpoint > log->control.checkpoint)
        return need_trust(call,
                          "has gone further than this log, and may have ended its transactions");
    if (copy->log.state == SOURCE_CLEAN && log->state == SOURCE_CLEAN &&
        theirs->checkpoint == log->control.checkpoint &&
        copy->log.range.oldest < copy->log.range.next &&
        statuses_read(&copy->log, source_page_of(log, copy->log.range.next - 1))->damaged == 0)
        copy->twin_end = statuses_assigned(&copy->log, NULL).end;
    return true;
}

/* ---- Opening ------------------------------------------------------------------------------ */

static bool is_another_log(const source *copy, const source *log)
{
    if (copy->kind != log->kind && log->kind != KIND_XACT)
        return report_failure("%s is not named as a %s is; if it is one, add --kind %s",
                              copy->place.directory, kind_facts_of(log->kind)->description,
                              kind_facts_of(log->kind)->name);
    if (!source_is_lone(copy) && source_is_in(copy, log->place.directory))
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

bool copy_open(log_copy *copy, source *log, cluster_past *past, const invocation *call)
{
    const char *path = call->values[OPTION_FROM];
    char cluster[PATH_MAX];

    *copy = (log_copy){.shared_end = NO_FORK};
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
        if ((past != NULL ? prove_cluster(copy, past, call) : prove_log(copy, log, call)) &&
            guesses_load(&copy->guesses, &copy->log)) {
            limit_trust(copy, log);
            return true;
        }
    }
    copy_close(copy);
    return false;
}

bool copy_open_fellow(log_copy *copy, source *log, const log_copy *proved)
{
    const source_options options = {.kind = kind_facts_of(log->kind)->name};

    *copy = (log_copy){.shared_end = proved->shared_end};
    if (!source_open(&copy->log, proved->log.place.cluster, &options))
        return false;
    if (!require_repairable(&copy->log, log->kind)) {
        copy_close(copy);
        return false;
    }
    copy_align(copy, log);
    return true;
}

void copy_align(log_copy *copy, source *log)
{
    source_align(log, &copy->log);
    limit_trust(copy, log);
}

void copy_close(log_copy *copy)
{
    free(copy->guesses.runs);
    source_close(&copy->log);
}

/* ---- Using it ----------------------------------------------------------------------------- */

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
    const uint64_t first = page * PAGE_XIDS;
    size_t trusted = 0;

    if (copy_has_page(copy, page)) {
        statuses_unpack(&copy->log, statuses_read(&copy->log, page), ZERO_PAGE_IS_LOST, statuses);
        trusted =
            (size_t)slru_min(slru_min(copy->trusted_end, copy->log.range.next) - first, PAGE_XIDS);
    }
    memset(statuses + trusted, STATUS_LOST, PAGE_XIDS - trusted);
    for (size_t i = 0; copy->guesses.count > 0 && i < trusted; i++) {
        if (guesses_have(&copy->guesses, first + i))
            statuses[i] = STATUS_LOST;
    }
    return source_was_permitted(&copy->log);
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
                  "the copy forks from this cluster's past, or may go on beyond it, at " LSN_FORMAT
                  "; its xids from %" PRIu64 " up may not have ended by then, and are ignored",
                  LSN_HALVES(copy->shared_end),
                  source_shown(log, slru_max(copy->trusted_end, log->range.oldest)));
    if (older != 0)
        plan_warn(plan,
                  "the copy also has xids before %" PRIu64 ", this log's oldest; if a row still "
                  "needs one, add --oldest-xid %" PRIu64,
                  source_shown(log, log->range.oldest), source_shown(log, older));
}
