/*
 * The scenario that gives the same lookups to libslru, with its summary off, and to a simulated
 * strict LRU of the same size. It counts misses and times nothing.
 */
#include <string.h>

#include "draw.h"
#include "logs.h"
#include "options.h"
#include "scenarios.h"
#include "table.h"
#include "watch.h"

#define BUFFERS 32
#define MEAN_AGE 500000.0
#define OLD_PAGE_ONE_IN 50u /* lookups that go to the hot old page */
#define WORKING_PAGES 24u
#define SCAN_STRIDE_XIDS 64u

struct trial {
    struct scratch_log log;
    struct history history;
    uint64_t random_state;
    uint64_t phase_lookups;      /* to warm up, and again to measure */
    uint64_t lru_pages[BUFFERS]; /* the latest used first */

    /* Of the lookups that count. */
    uint64_t lookups;
    uint64_t misses;
    uint64_t lru_misses;
};

static void trial_open(struct trial *trial)
{
    *trial = (struct trial){.history = history_of(options.history_xids, ABORT_PERCENT),
                            .phase_lookups = options.duration_ns / 1000};
    memset(trial->lru_pages, 0xff, sizeof trial->lru_pages);
    log_create(&trial->log,
               (slru_config){.buffers = BUFFERS, .summary_bytes = SLRU_NONE, .io = watched_io()},
               &trial->history);
}

/* Returns whether the page was missing. */
static bool lru_use(uint64_t *pages, uint64_t page)
{
    size_t place = 0;

    while (place < BUFFERS - 1 && pages[place] != page)
        place++;

    const bool missing = pages[place] != page;
    memmove(pages + 1, pages, place * sizeof *pages);
    pages[0] = page;
    return missing;
}

static void look_up(struct trial *trial, uint64_t xid, bool counted)
{
    const uint64_t reads = watched_counts().reads;
    const bool lru_missed = lru_use(trial->lru_pages, xid / PAGE_XIDS);

    check_interrupt();
    log_expect(&trial->log, &trial->history, xid);
    if (counted) {
        trial->lookups++;
        trial->misses += watched_counts().reads != reads;
        trial->lru_misses += lru_missed;
    }
}

static double percent_of_lookups(const struct trial *trial, uint64_t count)
{
    return 100 * (double)count / (double)trial->lookups;
}

static void trial_close(struct trial *trial, struct table *table, const char *name,
                        double allowed_percent)
{
    const double miss_percent = percent_of_lookups(trial, trial->misses);

    table_text(table, "lookups", "Lookups", name);
    table_number(table, "libslru_miss_percent", "libslru miss %", miss_percent);
    table_number(table, "lru_miss_percent", "Strict LRU miss %",
                 percent_of_lookups(trial, trial->lru_misses));
    table_number(table, "allowed_percent", "Allowed", allowed_percent);
    table_verdict(table, allowed_percent - miss_percent);
    table_end_row(table);
    log_close(&trial->log);
}

static void try_ages(struct table *table, const char *name, double mean_age)
{
    struct trial trial;

    trial_open(&trial);
    for (uint64_t i = 0; i < 2 * trial.phase_lookups; i++)
        look_up(&trial, draw_by_age(&trial.random_state, &trial.history, mean_age),
                i >= trial.phase_lookups);
    trial_close(&trial, table, name, 0.8 * percent_of_lookups(&trial, trial.lru_misses));
}

static void try_hot_old_page(struct table *table)
{
    struct trial trial;

    trial_open(&trial);
    for (uint64_t i = 0; i < 2 * trial.phase_lookups; i++) {
        if (draw_between(&trial.random_state, 0, OLD_PAGE_ONE_IN) == 0)
            look_up(&trial, draw_between(&trial.random_state, FIRST_XID, PAGE_XIDS),
                    i >= trial.phase_lookups);
        else
            look_up(&trial, draw_by_age(&trial.random_state, &trial.history, MEAN_AGE), false);
    }
    trial_close(&trial, table, "on a hot old page", 1);
}

static void try_scan(struct table *table)
{
    struct trial trial;

    trial_open(&trial);

    const uint64_t first_xid = newest_pages_xid(&trial.history, WORKING_PAGES);
    const uint64_t end_xid = trial.history.next_xid;
    for (uint64_t i = 0; i < trial.phase_lookups; i++)
        look_up(&trial, draw_between(&trial.random_state, first_xid, end_xid), false);
    /* It stops short of the working set, which it would otherwise load again itself. */
    for (uint64_t xid = FIRST_XID; xid < first_xid; xid += SCAN_STRIDE_XIDS)
        look_up(&trial, xid, false);
    for (uint64_t xid = first_xid; xid < end_xid; xid += PAGE_XIDS)
        look_up(&trial, xid, true);
    trial_close(&trial, table, "on the working set after a scan", 25);
}

void scenario_replacement(void)
{
    struct table *table = table_open("replacement", "Replacement at 32 buffers, summary off");

    try_ages(table, "of mean age 0.5M", MEAN_AGE);
    try_ages(table, "of mean age 1M", 2 * MEAN_AGE);
    try_hot_old_page(table);
    try_scan(table);
    table_close(table);
}
