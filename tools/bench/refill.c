/* The scenario that shows how soon lookups stop reading files after a restart. */
#include <math.h>

#include "draw.h"
#include "entrant.h"
#include "scenarios.h"
#include "table.h"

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
