/*
 * The scenario that reads the whole history in order, from files that only the kernel has cached.
 */
#include <inttypes.h>

#include "draw.h"
#include "entrant.h"
#include "table.h"

#define FIND_TARGET 2.0 /* billion xids a second */
#define RANGE_XIDS 65536u

/* No xid of the history is in progress, so the search has to read all of it. */
static uint64_t time_find_ns(const struct scratch_log *log, const struct history *history)
{
    const uint64_t began_ns = now_ns();
    uint64_t xid = 0;
    const int found =
        slru_clog_find(log->client, FIRST_XID, history->next_xid, 1u << SLRU_IN_PROGRESS, &xid);
    const uint64_t elapsed_ns = now_ns() - began_ns;

    log_check(log, found);
    if (found)
        fail("libslru: wrong answer for %" PRIu64 ": found in progress", xid);
    return elapsed_ns;
}

/* Checks one answer in every 61, outside the time. */
static uint64_t time_ranges_ns(const struct scratch_log *log, const struct history *history)
{
    static int8_t statuses[RANGE_XIDS];
    uint64_t elapsed_ns = 0;

    for (uint64_t first = FIRST_XID; first < history->next_xid; first += RANGE_XIDS) {
        const uint64_t left = history->next_xid - first;
        const size_t count = left < RANGE_XIDS ? (size_t)left : RANGE_XIDS;
        const uint64_t began_ns = now_ns();

        log_check(log, slru_clog_get_range(log->client, first, count, statuses));
        elapsed_ns += now_ns() - began_ns;
        for (size_t i = 0; i < count; i += 61)
            log_check_answer(log, history, first + i, statuses[i]);
    }
    return elapsed_ns;
}

/* In billions of xids a second. */
static double median_rate(const struct history *history,
                          uint64_t (*time_ns)(const struct scratch_log *, const struct history *))
{
    double rates[ROUNDS_MAX];
    struct scratch_log log;

    for (uint32_t round = 0; round < options.rounds; round++) {
        check_interrupt();
        log_open(&log, log_of_history(history).text, (slru_config){0});
        rates[round] = (double)history->next_xid / (double)time_ns(&log, history);
        log_close(&log);
    }
    return median(rates, options.rounds);
}

void scenario_find(void)
{
    static const double percents[] = {ABORT_PERCENT, 10};
    struct table *table = table_open("find", "Billions of xids a second, from cached files");

    for (size_t i = 0; i < COUNT_OF(percents); i++) {
        const struct history history = history_of(options.history_xids, percents[i]);
        const double find_rate = median_rate(&history, time_find_ns);

        table_number(table, "abort_percent", "Aborts %", percents[i]);
        table_number(table, "get_range_rate", "slru_clog_get_range",
                     median_rate(&history, time_ranges_ns));
        table_number(table, "find_rate", "slru_clog_find", find_rate);
        table_number(table, "target", "Target", FIND_TARGET);
        table_verdict(table, find_rate - FIND_TARGET);
        table_end_row(table);
    }
    table_close(table);
}
