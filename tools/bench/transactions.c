/* The scenario that sets whole transactions through <slru/txn.h> against PostgreSQL's own. */
#include <math.h>

#include "entrant.h"
#include "table.h"

static const struct crowd {
    const char *name;
    uint32_t others;
    uint32_t spacing;
    double targets[2]; /* times PostgreSQL's rate */
} crowds[] = {{"None", 0, 0, {2, 2}},
              {"1,000, begun together", 1000, 0, {4, 3}},
              {"1,000, scattered over 10 million xids", 1000, 10000, {1, 1}}};

static void measure(struct table *table, const struct crowd *crowd, uint32_t workers)
{
    struct setup setup = {.workload = WORKLOAD_TRANSACTIONS,
                          .processes = workers,
                          .history = {.next_xid = PAGE_XIDS + 1,
                                      .open_transactions = crowd->others,
                                      .spacing = crowd->spacing}};
    struct entrant *library = entrant_open(&setup);

    setup.contestant = CONTESTANT_POSTGRES;
    setup.config.buffers = POSTGRES_BUFFERS;

    struct entrant *server =
        selected(&options.contestants, CONTESTANT_POSTGRES) ? entrant_open(&setup) : NULL;
    for (uint32_t round = 0; round < options.rounds; round++) {
        entrant_time_round(library);
        if (server)
            entrant_time_round(server);
    }

    const struct result theirs =
        server ? entrant_close(server) : (struct result){.mops = NAN, .cpu_ns = NAN};
    const struct result ours = entrant_close(library);

    table_text(table, "others", "Other transactions open", crowd->name);
    table_count(table, "processes", "Processes", workers);
    table_number(table, "libslru_mops", "libslru, million/s", ours.mops);
    table_number(table, "postgres_mops", "PostgreSQL", theirs.mops);
    table_number(table, "libslru_cpu_ns", "libslru, CPU ns", ours.cpu_ns);
    table_number(table, "postgres_cpu_ns", "PostgreSQL", theirs.cpu_ns);
    table_number(table, "ratio", "Ratio", ours.mops / theirs.mops);
    table_number(table, "target", "Target", crowd->targets[workers - 1]);
    table_verdict(table, ours.mops / theirs.mops - crowd->targets[workers - 1]);
    table_end_row(table);
}

void scenario_transactions(void)
{
    struct table *table =
        table_open("transactions", "Begin, a snapshot, 8 checks of recent xids, and commit");

    for (const struct crowd *crowd = crowds; crowd < crowds + COUNT_OF(crowds); crowd++)
        for (uint32_t workers = 1; workers <= COUNT_OF(crowd->targets); workers++)
            if (row_selected(WORKLOAD_TRANSACTIONS, workers))
                measure(table, crowd, workers);
    table_close(table);
}
