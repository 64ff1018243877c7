/* The scenario that sets this release's everyday costs against those of an earlier one. */
#include <math.h>

#include "draw.h"
#include "entrant.h"
#include "scenarios.h"
#include "table.h"
#include "watch.h"

#define RELEASES 2 /* this one, and then the baseline */
#define NOISE 0.05
#define CHECKPOINT_GROWTH_MAX 2.0
#define DISK_GROWTH_MAX 1.1

/* Less than a page, so that every page is changed again after a checkpoint has written it. */
#define ORDINARY_CHECKPOINT_XIDS 30000u

/* What happens between two checkpoints. */
struct interval {
    const char *name;
    uint64_t new_commits;
    uint32_t old_pages; /* each gets one commit; they are spread evenly over the history */
    bool with_commits;  /* their time counts too, since they write the pages that they evict */
};

static const struct interval ordinary_intervals[] = {
    {"Checkpoint after 10,000 commits, ms", 10000, 0, false},
    {"Checkpoint after 1,000,000 commits, ms", 1000000, 0, false},
};

static const struct interval spread_intervals[] = {
    {"Checkpoint of 16 old pages, ms", 0, 16, false},
    {"Changing 256 old pages and checkpoint, ms", 0, 256, true},
};

/* One release's log, and how far it has got. */
struct subject {
    struct scratch_log log;
    struct history history;
    uint32_t stragglers_ended; /* on each page */
};

static const struct release *release_at(size_t index)
{
    return index == 0 ? &this_release : baseline_release();
}

static void add_cost(struct table *table, const char *name, const double *costs, double allowed,
                     double margin)
{
    table_text(table, "cost", "Cost", name);
    table_number(table, "this_release", "This release", costs[0]);
    table_number(table, "baseline", "Baseline", costs[1]);
    table_number(table, "ratio", "Ratio", costs[0] / costs[1]);
    table_number(table, "target", "Target", allowed);
    table_verdict(table, margin);
    table_end_row(table);
}

static void compare_cached(struct table *table, const char *name, enum workload workload)
{
    struct setup setups[RELEASES];
    struct result results[RELEASES];
    double costs_ns[RELEASES];

    for (size_t i = 0; i < RELEASES; i++) {
        setups[i] = default_setup(workload, 1);
        setups[i].release = release_at(i);
    }
    contest(setups, RELEASES, results);
    for (size_t i = 0; i < RELEASES; i++)
        costs_ns[i] = 1000 / results[i].mops;
    add_cost(table, name, costs_ns, 1 + NOISE, 1 + NOISE - costs_ns[0] / costs_ns[1]);
}

/* Leaves the first `stragglers` xids of each page but the first unfinished. */
static void live_through_history(struct subject *subject, uint32_t stragglers)
{
    const struct scratch_log *log = &subject->log;
    const uint64_t step = stragglers > 0 ? PAGE_XIDS : ORDINARY_CHECKPOINT_XIDS;

    subject->history = history_of(0, ABORT_PERCENT);
    for (uint64_t xid = 0; xid < options.history_xids; xid += step) {
        subject->history.next_xid = xid + step;
        log_fill(log, &subject->history, xid == 0 ? FIRST_XID : xid + stragglers);
        if (stragglers == 0)
            log_check(log, log->release->checkpoint(log->client));
    }
}

/* Builds the log without syncs, and opens it again with them. */
static void subject_open(struct subject *subject, const struct release *release,
                         uint32_t stragglers)
{
    const struct path directory = scratch_path(path_of("%s-lived", release->name).text);

    *subject = (struct subject){0};
    log_open_with(release, &subject->log, directory.text,
                  (slru_config){.flags = SLRU_CREATE, .io = unsynced_io()});
    live_through_history(subject, stragglers);
    log_close(&subject->log);
    scratch_sync();
    log_open_with(release, &subject->log, directory.text, (slru_config){0});
    subject->log.disposable = true;
}

static void commit_stragglers(struct subject *subject, uint64_t pages)
{
    const struct scratch_log *log = &subject->log;
    const uint64_t old_pages = options.history_xids / PAGE_XIDS - HOT_PAGES;

    pages = pages < old_pages ? pages : old_pages;
    for (uint64_t i = 0; i < pages; i++) {
        const uint64_t xid = (1 + i * old_pages / pages) * PAGE_XIDS + subject->stragglers_ended;

        log_check(log, log->release->clog_commit(log->client, xid, 0));
    }
    subject->stragglers_ended++;
}

static double time_interval_ms(struct subject *subject, const struct interval *interval)
{
    const uint64_t first_xid = subject->history.next_xid;
    const uint64_t began_ns = now_ns();

    subject->history.next_xid += interval->new_commits;
    log_fill(&subject->log, &subject->history, first_xid);
    commit_stragglers(subject, interval->old_pages);

    const uint64_t committed_ns = now_ns();
    log_check(&subject->log, subject->log.release->checkpoint(subject->log.client));
    return (double)(now_ns() - (interval->with_commits ? began_ns : committed_ns)) / NS_PER_MS;
}

static void compare_checkpoints(struct table *table, struct subject *subjects,
                                const struct interval *interval)
{
    double times_ms[RELEASES][ROUNDS_MAX];
    double costs_ms[RELEASES];

    for (uint32_t round = 0; round < options.rounds; round++) {
        for (size_t turn = 0; turn < RELEASES; turn++) {
            const size_t i = (round + turn) % RELEASES;

            times_ms[i][round] = time_interval_ms(&subjects[i], interval);
        }
    }
    for (size_t i = 0; i < RELEASES; i++)
        costs_ms[i] = median(times_ms[i], options.rounds);
    add_cost(table, interval->name, costs_ms, CHECKPOINT_GROWTH_MAX,
             scratch_is_on_disk() ? CHECKPOINT_GROWTH_MAX - costs_ms[0] / costs_ms[1] : NAN);
}

/* The space is that of the open log, after its checkpoints: closing might give some back. */
static void compare_ordinary_logs(struct table *table)
{
    struct subject subjects[RELEASES];
    double disk_mib[RELEASES];

    for (size_t i = 0; i < RELEASES; i++)
        subject_open(&subjects[i], release_at(i), 0);
    for (size_t i = 0; i < COUNT_OF(ordinary_intervals); i++)
        compare_checkpoints(table, subjects, &ordinary_intervals[i]);
    for (size_t i = 0; i < RELEASES; i++) {
        disk_mib[i] = (double)directory_bytes(subjects[i].log.directory.text) / (1 << 20);
        log_close(&subjects[i].log);
    }
    add_cost(table, "Disk used, MiB", disk_mib, DISK_GROWTH_MAX,
             DISK_GROWTH_MAX - disk_mib[0] / disk_mib[1]);
}

static void compare_logs_with_stragglers(struct table *table)
{
    struct subject subjects[RELEASES];

    for (size_t i = 0; i < RELEASES; i++)
        subject_open(&subjects[i], release_at(i), COUNT_OF(spread_intervals) * options.rounds);
    for (size_t i = 0; i < COUNT_OF(spread_intervals); i++)
        compare_checkpoints(table, subjects, &spread_intervals[i]);
    for (size_t i = 0; i < RELEASES; i++)
        log_close(&subjects[i].log);
}

void scenario_baseline(void)
{
    struct table *table = table_open("baseline", "Costs against the baseline");
    double io_calls[RELEASES];

    compare_cached(table, "Cached slru_clog_get, ns", WORKLOAD_HOT);
    compare_cached(table, "Commit, ns", WORKLOAD_COMMIT);
    for (size_t i = 0; i < RELEASES; i++)
        io_calls[i] = (double)count_committer_io(release_at(i));
    add_cost(table, "Committer's I/O calls, writer on", io_calls, 0, -io_calls[0]);
    compare_ordinary_logs(table);
    compare_logs_with_stragglers(table);
    table_close(table);
}
