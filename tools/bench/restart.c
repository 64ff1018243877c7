/*
 * The scenarios of a restart. One times opening, a checkpoint and recovery at the end of two long
 * histories, none of which should grow with history that nobody has touched. The other shows how
 * soon lookups then stop reading files.
 */
#include <inttypes.h>
#include <math.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "draw.h"
#include "entrant.h"
#include "table.h"
#include "watch.h"

#define COMMITS 10000u /* before the checkpoint, and again before the crash */
#define BUILD_BUFFERS_MAX 16384u

/* These times are mostly syncs, which vary. A cost that followed the history would grow tenfold. */
#define GROWTH_MAX 1.5

enum phase {
    PHASE_OPEN,
    PHASE_CHECKPOINT,
    PHASE_OPEN_CRASHED,
    PHASE_END_RECOVERY,
    PHASES
};

static const char *const phase_names[PHASES] = {"Opening", "Checkpoint", "Opening after a crash",
                                                "End of recovery"};

struct long_log {
    struct path directory;
    struct history history; /* true of the xids that were added after building */
    uint32_t rounds;
    double times_ms[PHASES][ROUNDS_MAX];
    uint64_t syncs[PHASES]; /* in the latest round */
};

enum {
    SHORTER,
    LONGER,
    LONG_LOGS
};

static struct long_log long_logs[LONG_LOGS];

static void record(struct long_log *subject, enum phase phase, struct stopwatch watch)
{
    const struct timing timing = stopwatch_read(watch, 1);

    subject->times_ms[phase][subject->rounds] = timing.ns / NS_PER_MS;
    subject->syncs[phase] = timing.io.syncs;
}

/*
 * Ending ten billion xids one by one would take minutes. The end of recovery aborts a whole range a
 * word at a time, so the history is made of recoveries, each over as many pages as the cache holds.
 * Every page is then written once and has only final statuses, like any old page.
 */
static void build(struct long_log *subject, uint64_t xids)
{
    const uint64_t pages = xids / PAGE_XIDS;
    const uint32_t buffers =
        pages / 4 < BUILD_BUFFERS_MAX ? (uint32_t)pages / 4 : BUILD_BUFFERS_MAX;
    const uint64_t step = (uint64_t)(buffers - buffers / 8) * PAGE_XIDS;
    slru_config config = {.flags = SLRU_CREATE, .io = unsynced_io()};
    struct scratch_log log;

    subject->directory = scratch_path(path_of("long-%" PRIu64, xids).text);
    subject->history = history_of(xids, ABORT_PERCENT);
    log_open(&log, subject->directory.text, config);
    log_close(&log);
    config.flags = SLRU_RECOVER;
    config.buffers = buffers;
    config.summary_bytes = SLRU_NONE;
    for (uint64_t xid = 0; xid < xids; xid += step) {
        const uint64_t end = xid + step < xids ? xid + step : xids;

        check_interrupt();
        log_open(&log, subject->directory.text, config);
        log_check(&log, slru_clog_end_recovery(log.client, xid > 0 ? xid : 1, end, NULL, 0));
        log_close(&log);
    }
}

static void open_long_log(const struct long_log *subject, struct scratch_log *log, uint32_t flags)
{
    log_open(log, subject->directory.text, (slru_config){.flags = flags, .io = watched_io()});
}

static void run_and_stop(struct long_log *subject)
{
    const uint64_t first_xid = subject->history.next_xid;
    struct scratch_log log;
    struct stopwatch watch = stopwatch_start();

    open_long_log(subject, &log, 0);
    log_check(&log, slru_clog_get(log.client, first_xid - 1));
    record(subject, PHASE_OPEN, watch);

    subject->history.next_xid += COMMITS;
    log_fill(&log, &subject->history, first_xid);
    watch = stopwatch_start();
    log_check(&log, slru_checkpoint(log.client));
    record(subject, PHASE_CHECKPOINT, watch);
    log_close(&log);
}

/* A child commits, and exits without closing the log. */
static void crash(const struct long_log *subject, uint64_t first_xid)
{
    const pid_t child = start_child(SIGKILL);
    int status;

    if (child == 0) {
        struct scratch_log log;

        open_long_log(subject, &log, 0);
        log_fill(&log, &subject->history, first_xid);
        _exit(0);
    }
    if (waitpid(child, &status, 0) != child || status != 0)
        fail("the process that was to leave %s open failed", subject->directory.text);
}

static void crash_and_recover(struct long_log *subject)
{
    const uint64_t first_xid = subject->history.next_xid;
    const uint64_t next_xid = subject->history.next_xid += COMMITS;
    struct scratch_log log;

    crash(subject, first_xid);

    struct stopwatch watch = stopwatch_start();
    open_long_log(subject, &log, SLRU_RECOVER);
    record(subject, PHASE_OPEN_CRASHED, watch);

    log_fill(&log, &subject->history, first_xid);
    watch = stopwatch_start();
    log_check(&log, slru_clog_end_recovery(log.client, first_xid, next_xid, NULL, 0));
    record(subject, PHASE_END_RECOVERY, watch);
    for (uint64_t xid = first_xid - COMMITS; xid < next_xid; xid++)
        log_expect(&log, &subject->history, xid);
    log_close(&log);
}

/* The scenario `cliffs` needs these times too, and the logs are built only once in a run. */
static void measure_once(void)
{
    if (long_logs[SHORTER].rounds > 0)
        return;
    build(&long_logs[SHORTER], options.history_xids * 10);
    build(&long_logs[LONGER], options.history_xids * 100);
    scratch_sync();
    for (uint32_t round = 0; round < options.rounds; round++) {
        for (size_t turn = 0; turn < LONG_LOGS; turn++) {
            struct long_log *subject = &long_logs[(round + turn) % LONG_LOGS];

            run_and_stop(subject);
            crash_and_recover(subject);
            subject->rounds++;
        }
    }
    for (size_t i = 0; i < LONG_LOGS; i++)
        remove_tree(long_logs[i].directory.text);
    scratch_sync();
}

static double median_ms(size_t index, enum phase phase)
{
    struct long_log *subject = &long_logs[index];

    return median(subject->times_ms[phase], subject->rounds);
}

double end_of_recovery_ns(bool longer)
{
    measure_once();
    return median_ms(longer ? LONGER : SHORTER, PHASE_END_RECOVERY) * NS_PER_MS;
}

void scenario_restart(void)
{
    struct table *table = table_open("restart", "With 10 and 100 times the history, untouched");

    measure_once();
    for (enum phase phase = 0; phase < PHASES; phase++) {
        const double growth = median_ms(LONGER, phase) / median_ms(SHORTER, phase);

        table_text(table, "step", "Step", phase_names[phase]);
        table_number(table, "shorter_ms", "Shorter, ms", median_ms(SHORTER, phase));
        table_number(table, "longer_ms", "Longer, ms", median_ms(LONGER, phase));
        table_count(table, "longer_syncs", "Longer, syncs", long_logs[LONGER].syncs[phase]);
        table_number(table, "growth", "Growth", growth);
        table_number(table, "target", "Target", GROWTH_MAX);
        table_verdict(table, GROWTH_MAX - growth);
        table_end_row(table);
    }
    table_close(table);
}

/* ---- Refilling the cache ------------------------------------------------------------------- */

#define WINDOW_LOOKUPS 10000u
#define REFILLED_MISS_SHARE 0.01
#define REFILL_DURATIONS 2u /* a refill is given up after this many times --duration */

struct refill {
    double ms; /* infinite if it was given up */
    double lookups;
    double misses;
};

static uint64_t time_window_ns(const struct scratch_log *log, const struct history *history,
                               uint64_t *state)
{
    static uint32_t entries[WINDOW_LOOKUPS];
    uint64_t lsn;

    for (uint32_t i = 0; i < WINDOW_LOOKUPS; i++)
        entries[i] = draw_entry(state, WORKLOAD_DECAY, history);

    const uint64_t began_ns = now_ns();
    for (uint32_t i = 0; i < WINDOW_LOOKUPS; i++) {
        const int answer = slru_clog_get_lsn(log->client, entry_xid(entries[i]), &lsn);

        if (answer != entry_outcome(entries[i]))
            log_check_answer(log, history, entry_xid(entries[i]), answer);
    }
    return now_ns() - began_ns;
}

/* Looks up until a whole window of lookups hardly reads a file. */
static struct refill time_refill(const struct history *history, slru_config config, uint64_t seed)
{
    struct refill refill = {.ms = INFINITY};
    struct scratch_log log;

    check_interrupt();
    log_open(&log, log_of_history(history).text, config);
    for (uint64_t elapsed_ns = 0;
         isinf(refill.ms) && elapsed_ns < REFILL_DURATIONS * options.duration_ns;) {
        elapsed_ns += time_window_ns(&log, history, &seed);

        const double misses = (double)log_misses(&log);
        if (misses - refill.misses <= REFILLED_MISS_SHARE * WINDOW_LOOKUPS)
            refill.ms = (double)elapsed_ns / NS_PER_MS;
        refill.lookups += WINDOW_LOOKUPS;
        refill.misses = misses;
    }
    log_close(&log);
    return refill;
}

void scenario_refill(void)
{
    /* The summary must have room for what is asked about, or it would never get there. */
    static const struct {
        double abort_percent;
        uint64_t shared_buffers;
    } rows[] = {{ABORT_PERCENT, 128 << 20}, {1, LARGE_SHARED_BUFFERS}, {10, LARGE_SHARED_BUFFERS}};
    struct table *table = table_open("refill", "From a restart until 99% of decay needs no file");

    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        const struct history history = history_of(options.history_xids, rows[i].abort_percent);
        const slru_config config = {.shared_buffers = rows[i].shared_buffers};
        double ms[ROUNDS_MAX];
        double lookups[ROUNDS_MAX];
        double misses[ROUNDS_MAX];

        for (uint32_t round = 0; round < options.rounds; round++) {
            const struct refill refill = time_refill(&history, config, (uint64_t)(round + 1) << 40);

            ms[round] = refill.ms;
            lookups[round] = refill.lookups;
            misses[round] = refill.misses;
        }
        table_number(table, "abort_percent", "Aborts %", rows[i].abort_percent);
        table_count(table, "shared_buffers_mib", "shared_buffers MiB", config.shared_buffers >> 20);
        table_number(table, "ms", "Refill ms", median(ms, options.rounds));
        table_number(table, "lookups", "Lookups", median(lookups, options.rounds));
        table_number(table, "misses", "File reads", median(misses, options.rounds));
        table_end_row(table);
    }
    table_close(table);
}
